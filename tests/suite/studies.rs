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
    let files = "columns.csv correlations.csv explanations figures folds.csv models parts predictions.csv \
        ranking.csv report.html results.json study.toml subgrade.lock tensorboard";
    assert_eq!(sandbox.list("runs/cbr").join(" "), files);
    assert_eq!(
        [&report, &report["parts"][0]].map(|part| part["features"].as_array().unwrap().len()),
        [12, 7]
    );
    let page = sandbox.read("runs/cbr/report.html");
    let winner = format!("The best model for CBR is {}", report["winner"].as_str().unwrap());
    for words in [
        &winner,
        "a soil that it has not seen",
        "is synthetic",
        "Observed CBR (%)",
        "SHAP beeswarm of xgb",
        "The formula of mars",
        "Nadeau",
    ] {
        assert!(page.contains(words), "{words}");
    }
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

#[test]
fn every_other_built_in_study_runs_on_its_synthetic_table() {
    for (study, options, parts, figure) in [
        (
            "ucs-reduction",
            "--set catb.iterations=20 --set forest.n_estimators=10",
            0,
            "Feature reduction",
        ),
        (
            "ucs-sparrow",
            "--trials 4 --generation 2 --inner-folds 2 --group none",
            0,
            "Tuning curve of xgb-ssa",
        ),
        ("housing", "--trials 2 --inner-folds 2 --folds 2 --group none", 3, "Loss curve of ann"),
        ("sludge", "--set symbolic.evaluations=1000 --permutations 5", 0, "Permutation null of gb"),
    ] {
        let sandbox = Sandbox::new();
        let report = sandbox.json(&format!("run {study} {options}"));
        assert!(report["synthetic"] == true && report["parts"].as_array().unwrap().len() == parts);
        assert!(sandbox.read(&format!("runs/{study}/report.html")).contains(figure), "{study}");
    }
}

#[test]
fn a_printed_config_runs_as_its_flags_do() {
    let sandbox = Sandbox::new().with("t.csv", lab_csv(60));
    let line = "run --data t.csv --target y --model knn,linear --folds 3 --thorough";
    let config = sandbox.run(&format!("{line} --print-config")).succeeds();
    assert_eq!(sandbox.list(""), ["t.csv"]);
    let sandbox = sandbox.with("mine.toml", config);
    let report = sandbox.json("run mine.toml");
    assert_eq!(report["fingerprint"], sandbox.json(line)["fingerprint"]);
    assert!(
        report["models"][0]["tuned"].is_object()
            && sandbox.read("runs/cbr/report.html").contains("Choice of k")
    );
}

#[test]
fn a_killed_run_resumes_without_fitting_its_finished_models_again() {
    let sandbox = Sandbox::new().with("t.csv", lab_csv(60));
    let line = "run --data t.csv --target y --model linear,ann --explain none";
    let finished = || sandbox.path("runs/cbr/tensorboard/ann").exists();
    sandbox.kill_when(line, finished);
    let modified = || {
        sandbox.path("runs/cbr/models/linear.safetensors").metadata().unwrap().modified().unwrap()
    };
    let (before, resumed) = (modified(), sandbox.json(line));
    assert!(resumed["out"] == "runs/cbr" && modified() == before);
    let fresh = sandbox.json(line);
    assert!(fresh["out"] == "runs/cbr-2" && fresh["fingerprint"] == resumed["fingerprint"]);
    let [resumed, fresh] =
        ["cbr", "cbr-2"].map(|run| sandbox.read(&format!("runs/{run}/report.html")));
    // Only the ranking's seconds differ.
    assert!(resumed.split_once("</table>").unwrap().1 == fresh.split_once("</table>").unwrap().1);
}

#[test]
fn the_report_lists_a_failed_model_and_escapes_the_users_text() {
    let sandbox = Sandbox::new().with("t.csv", lab_csv(60).replacen("a,", "<img/src=x>,", 1));
    let outcome = sandbox
        .run("run --data t.csv --target y --model ann,linear --set ann.learning_rate=1e8 --out o");
    let page = sandbox.read("o/report.html");
    assert!(
        outcome.code == Some(1)
            && page.contains("ann failed: ")
            && page.contains("The best model for y is linear")
    );
    assert!(!page.contains("<img") && page.contains("&lt;img/src=x&gt;"));
}
