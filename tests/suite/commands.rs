//! The contract of `cv`, `train`, `predict` and `models`, through the binary.

use std::io::Read;

use crate::sandbox::{BRIEF, Sandbox, column, numbers};
use crate::tables::lab_csv;

fn lab() -> Sandbox {
    Sandbox::new().with("t.csv", lab_csv(60))
}

#[test]
fn cv_reports_the_models_in_the_order_asked_and_creates_no_file() {
    let sandbox = lab();
    let report = sandbox.json(&format!("cv t.csv --target y --model linear,lstm {BRIEF}"));
    assert_eq!(
        (&report["rows"], &report["folds"], &report["seed"]),
        (&60.into(), &10.into(), &42.into())
    );
    let [linear, lstm] = &report["models"].as_array().unwrap()[..] else { panic!("{report}") };
    assert!(linear["model"] == "linear" && linear["cv"]["r2"].as_f64().unwrap() > 0.8);
    assert!(
        lstm["params"]["epochs"] == 3
            && lstm["device"] == "cpu"
            && lstm["seconds"].as_f64().unwrap() > 0.0
    );
    assert!(lstm["cv"]["mae"].is_f64() && lstm.get("cv_unseen_group").unwrap().is_null());
    assert_eq!(sandbox.list(""), ["t.csv"]);
}

#[test]
fn the_table_is_ranked_adds_the_mean_and_calls_synthetic_data_so() {
    let outcome = Sandbox::new().run("cv cbr --model linear");
    assert!(!outcome.err.contains('%'), "a bar was drawn without a terminal");
    let text = outcome.succeeds();
    assert!(text.starts_with("cbr (synthetic): 335 rows"));
    let ranks: Vec<Vec<&str>> =
        text.lines().map(|line| line.split_whitespace().take(2).collect()).collect();
    assert!(ranks.contains(&vec!["1", "linear"]) && ranks.contains(&vec!["2", "mean"]), "{text}");
}

#[test]
fn the_fingerprint_follows_the_results_and_not_the_threads_or_the_path() {
    let sandbox = lab().with("copy.csv", lab_csv(60));
    let fingerprint = |options: &str| {
        sandbox.json(&format!("cv --target y {BRIEF} --set ann.ensemble=3 {options}"))["fingerprint"].clone()
    };
    let first = fingerprint("t.csv --threads 1");
    assert_eq!(
        [fingerprint("t.csv --threads 2"), fingerprint("copy.csv --threads 7")],
        [first.clone(), first.clone()]
    );
    assert_ne!(fingerprint("t.csv --seed 1"), first);
    assert_ne!(fingerprint("t.csv --set lstm.learning_rate=0.021"), first);
}

#[test]
fn cv_pools_the_users_folds_exactly() {
    // Each fold is predicted by the other's mean: 15 and 2, so the errors are 14, 12, 8 and 18.
    let sandbox = Sandbox::new().with("t.csv", "x,y,k\n1,1,2\n2,3,2\n3,10,10\n5,20,10\n");
    let report = sandbox.json("cv t.csv --target y --fold-column k --model mean --out o");
    assert_eq!(
        (&report["models"][0]["cv"]["mae"], &report["features"]),
        (&13.0.into(), &serde_json::json!(["x"]))
    );
    let predictions = sandbox.read("o/predictions.csv");
    assert!(
        predictions.starts_with(
            "row,model,repeat,split,fold,family,observed,predicted\n1,mean,1,cv,2,,1,15\n"
        ),
        "{predictions}"
    );
    assert_eq!(numbers(&sandbox.read("o/folds.csv"), "mae"), [13.0, 13.0]);
    sandbox
        .run("cv t.csv --target y --fold-column k --model mean --out o")
        .refused_with("already holds");
    assert_eq!(sandbox.read("o/predictions.csv"), predictions);
}

#[test]
fn a_failed_model_is_listed_and_the_rest_go_on() {
    let outcome = lab().run(&format!(
        "cv t.csv --target y --model ann,linear {BRIEF} --set ann.learning_rate=1e8 --json"
    ));
    assert_eq!(outcome.code, Some(1));
    assert!(
        outcome.err.contains("ann: 10 of 10 folds failed; in fold 1, training diverged"),
        "{}",
        outcome.err
    );
    let report: serde_json::Value = serde_json::from_str(&outcome.out).unwrap();
    assert!(report["models"][0]["cv"].is_null() && report["models"][1]["cv"]["rmse"].is_f64());
}

#[test]
fn bad_usage_refused_with_its_cause() {
    let sandbox = lab();
    for (options, message) in [
        ("", "--target"),
        ("--target yy", "unknown column `yy`; did you mean `y`?"),
        ("--target soil", "row 2, column `soil`"),
        ("--target y --model lstn", "did you mean `lstm`?"),
        ("--target y --model ann,ann", "twice"),
        ("--target y --set ann.hiden=3", "did you mean `hidden`?"),
        (
            "--target y --set ann.hidden=0",
            "ann.hidden must be a whole number from 1 to 4096, not `0`",
        ),
        ("--target y --set ann.dropout=NaN", "ann.dropout must be"),
        ("--target y --set hidden=3", "MODEL.KEY=VALUE"),
        ("--target y --set lstm.order=sol", "lstm.order: unknown input `sol`"),
        ("--target y --model ann --set ann.hidden=4096 --set ann.layers=60", "the limit is"),
        ("--target y --features a,y", "`y` is the target"),
        ("--target y --ignore a,b,soil", "no column is left"),
        ("--target y --folds 1", "at least 2"),
        ("--target y --folds 61", "there are 60"),
        ("--target y --fold-column b", "row 30, column `b`: the cell is empty"),
        ("--target y --threads 0", "--threads"),
        ("--target y --device gpus", "did you mean `gpu`?"),
    ] {
        sandbox.run(&format!("cv t.csv {options}")).refused_with(message);
    }
    sandbox.run("cv absent.csv --target y").refused_with("cannot read absent.csv");
}

#[test]
fn predict_matches_columns_by_name_and_keeps_the_input() {
    let sandbox = Sandbox::new();
    let law = "a,b,y\n1,0,2\n0,1,-1\n2,2,2\n3,1,5\n";
    sandbox.pipe("train - --target y --model linear --out m", law).succeeds();
    let text = sandbox.pipe("predict m -", "b,a,id\n1,2,=cmd\n").succeeds();
    assert!(text.starts_with("b,a,id,prediction,lower,upper,note\n1,2,'=cmd,"), "{text}");
    assert!((numbers(&text, "prediction")[0] - 3.0).abs() < 1e-9, "y = 2a - b");
    assert!(sandbox.pipe("predict m -", &text).succeeds().starts_with("b,a,id,input_prediction,"));
    sandbox.pipe("predict m -", "a\n1\n").refused_with("the model needs `b`");
    sandbox.pipe("predict m -", "a,b\n1,2\n3,x\n").refused_with("row 3, column `b`");
}

#[test]
fn a_level_is_coded_the_same_whatever_else_the_file_holds() {
    let sandbox = lab();
    sandbox.run(&format!("train t.csv --target y --model ann --out m {BRIEF}")).succeeds();
    let last = |csv: &str| {
        column(&sandbox.pipe("predict m -", csv).succeeds(), "prediction").pop().unwrap()
    };
    let silt = last("a,b,soil\n1,1,silt\n");
    assert_eq!(last("a,b,soil\n1,1,clay\n1,1,peat\n1,1, SILT\n"), silt);
    assert_ne!(last("a,b,soil\n1,1,clay\n"), silt);
}

#[test]
fn train_never_overwrites_by_default_and_never_anything_but_a_model() {
    let sandbox = lab();
    for _ in 0..2 {
        sandbox.run("train t.csv --target y --model mean").succeeds();
        sandbox.run("train t.csv --target y --model mean --out deep/m").succeeds();
    }
    assert_eq!(sandbox.list("checkpoints"), ["t-mean-2.safetensors", "t-mean.safetensors"]);
    assert_eq!(sandbox.list("deep"), ["m"]);
    sandbox
        .run("train t.csv --target y --model mean --out t.csv")
        .refused_with("is not a saved model");
    assert_eq!(sandbox.read("t.csv"), lab_csv(60));
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let sandbox = Sandbox::new().with("t.csv", lab_csv(5000));
    sandbox.run("train t.csv --target y --model mean --out m").succeeds();
    let mut child = sandbox.command("predict m t.csv").spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
fn models_lists_every_model_with_its_defaults() {
    let sandbox = Sandbox::new();
    let listed = sandbox.json("models");
    assert_eq!(listed["models"].as_array().unwrap().len(), subgrade::models::KINDS.len());
    assert!(
        listed["models"][0]["name"] == "lstm" && listed["models"][0]["params"]["batch_size"] == 32
    );
    assert!(sandbox.run("models ann").succeeds().contains("weight_decay"));
}
