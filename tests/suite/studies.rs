//! `run` and study files.

use crate::sandbox::{BRIEF, Sandbox, column, numbers};
use crate::tables::lab_csv;

#[test]
fn run_does_the_main_job_in_any_folder() {
    let sandbox = Sandbox::new();
    let report = sandbox.json(&format!("run {BRIEF}"));
    assert!(
        report["synthetic"] == true
            && report["test_rows"] == 84
            && report["folds"] == 10
            && report["out"] == "runs/cbr"
    );
    assert_eq!(
        sandbox.list("runs/cbr"),
        [
            "folds.csv",
            "models",
            "predictions.csv",
            "ranking.csv",
            "results.json",
            "study.toml",
            "tensorboard"
        ]
    );
    assert_eq!(
        sandbox.list("runs/cbr/tensorboard/lstm").len(),
        10 + 30 + 1,
        "folds, unseen folds and the final fit"
    );
    assert!(numbers(&sandbox.read("runs/cbr/ranking.csv"), "cv_rmse").is_sorted());

    // Each row is held out once, and the saved model is the one that the test part scored.
    let text = sandbox.read("runs/cbr/predictions.csv");
    let (models, splits, rows, predicted) = (
        column(&text, "model"),
        column(&text, "split"),
        numbers(&text, "row"),
        numbers(&text, "predicted"),
    );
    let own: Vec<usize> =
        (0..rows.len()).filter(|&line| models[line] == "ann" && splits[line] != "unseen").collect();
    let mut seen: Vec<usize> = own.iter().map(|&line| rows[line] as usize).collect();
    seen.sort_unstable();
    assert!(seen.into_iter().eq(1..=335));
    let again = sandbox.run("predict runs/cbr/models/ann.safetensors cbr");
    assert!(again.err.contains("synthetic"));
    let again = numbers(&again.succeeds(), "prediction");
    let tested: Vec<_> = own.into_iter().filter(|&line| splits[line] == "test").collect();
    assert!(
        tested.len() == 84
            && tested.iter().all(|&line| again[rows[line] as usize - 1] == predicted[line])
    );
}

#[test]
fn the_stored_study_repeats_its_run_in_a_new_folder() {
    let sandbox = Sandbox::new().with("t.csv", lab_csv(60));
    let first = sandbox.json(&format!("run --data t.csv --target y --folds 3 --seed 5 {BRIEF}"));
    let second = sandbox.json("run runs/cbr/study.toml");
    assert!(first["fingerprint"] == second["fingerprint"] && second["out"] == "runs/cbr-2");
}

#[test]
fn the_test_part_has_no_say_in_the_cross_validation() {
    let line = "run --data t.csv --target y --model linear --out o";
    let sandbox = Sandbox::new().with("t.csv", lab_csv(60));
    let before = sandbox.json(line);
    let test_row: usize =
        column(&sandbox.read("o/predictions.csv"), "row").pop().unwrap().parse().unwrap();
    let spoil =
        |(row, line): (usize, &str)| format!("{line}{}\n", if row == test_row { "e3" } else { "" });
    let after = Sandbox::new()
        .with("t.csv", lab_csv(60).lines().enumerate().map(spoil).collect::<String>())
        .json(line);
    assert_eq!(before["models"][0]["cv"], after["models"][0]["cv"]);
    assert_ne!(before["models"][0]["test"], after["models"][0]["test"]);
}

#[test]
fn flags_override_a_study_file_whose_data_lies_beside_it() {
    let study = "data = 't.csv'\ntarget = 'y'\nmodel = 'ann'\nfolds = 4\nseed = 3\n[set.ann]\nepochs = 2\nhidden = 5\n";
    let sandbox = Sandbox::new().with("lab/mine.toml", study).with("lab/t.csv", lab_csv(40));
    let report = sandbox.json("run lab/mine.toml --folds 2 --set ann.hidden=7");
    let params = &report["models"][0]["params"];
    assert!(
        report["folds"] == 2 && report["seed"] == 3 && report["out"] == "runs/mine",
        "{report}"
    );
    assert!(params["epochs"] == 2 && params["hidden"] == 7);
}

#[test]
fn a_bad_study_is_refused_before_anything_is_written() {
    for (study, message) in [
        ("data = 'cbr'\nfold = 3", "unknown key `fold`; did you mean `folds`?"),
        ("data = 'cbr'\nfolds = 'many'", "`folds`"),
        ("data = 'cbr'\ntest-share = 1.5", "between 0 and 1"),
        ("folds = 3", "names no table"),
        ("data = ", "line 1"),
    ] {
        let sandbox = Sandbox::new().with("s.toml", study);
        sandbox.run("run s.toml").refused_with(message);
        assert_eq!(sandbox.list(""), ["s.toml"]);
    }
    Sandbox::new().run("run cbrr").refused_with("did you mean `cbr`?");
}
