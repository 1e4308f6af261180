//! `verify`, and the folders of released versions.

use crate::sandbox::{Outcome, Sandbox, numbers};
use crate::tables::{gpu, lab_csv};

const RUN: &str = "run --data t.csv --target y --model xgb,ann --folds 3 --explain none --set ann.epochs=20 --set ann.ensemble=2 --out o";

#[track_caller]
fn differs(outcome: Outcome, part: &str) {
    assert!(
        outcome.code == Some(3) && outcome.err.contains(part),
        "`{part}` is not in: {}",
        outcome.err
    );
}

#[test]
fn verify_names_the_first_thing_that_differs() {
    let sandbox = Sandbox::new().with("t.csv", lab_csv(60));
    sandbox.run(RUN).succeeds();
    assert_eq!(sandbox.json("verify o --threads 1")["checked"][1]["verdict"], "the same bits");
    assert_eq!(sandbox.json("verify o --model ann")["checked"].as_array().unwrap().len(), 1);
    differs(
        sandbox.run("verify o --set xgb.learning_rate=0.03"),
        "model xgb: its predictions differ in the cv split, repeat 1, fold 1",
    );

    // The lock alone suffices, wherever it lies and whichever version wrote it.
    let lock = sandbox.read("o/subgrade.lock");
    let elsewhere = Sandbox::new()
        .with("t.csv", lab_csv(60))
        .with("my.lock", lock.replace(env!("CARGO_PKG_VERSION"), "0.0.1"));
    assert_eq!(elsewhere.json("verify my.lock")["made_by"], "0.0.1");
    let elsewhere = elsewhere.with("t.csv", lab_csv(60).replacen("clay", "sand", 1));
    differs(elsewhere.run("verify my.lock"), "data: column `soil` has changed");
    elsewhere.run("verify my.lock --update").succeeds();
    elsewhere.run("verify my.lock").succeeds();

    let study = sandbox.read("o/study.toml").replace("epochs = 20", "epochs = 21");
    let sandbox = sandbox.with("o/study.toml", study);
    differs(sandbox.run("verify o"), "config: set.ann.epochs is 21, and was 20");
    sandbox.run("verify o --update").succeeds();
    sandbox.run("verify o").succeeds();
}

#[test]
fn a_lock_from_a_gpu_verifies_on_the_cpu_and_still_notices_a_wrong_rate() {
    let (Some(_), sandbox) = (gpu(), Sandbox::new().with("t.csv", lab_csv(60))) else { return };
    sandbox.run(&format!("{RUN} --model gb --set gb.n_estimators=12 --device gpu --set ann.hidden=8 --set ann.embedding=0 --set xgb.n_estimators=12 --tune=xgb --set xgb.max_depth=2,4 --search grid")).succeeds();
    let verdict = sandbox.json("verify o --device cpu");
    assert!(
        (0..3).all(|model| verdict["checked"][model]["verdict"]
            .as_str()
            .unwrap()
            .contains("spread over seeds")),
        "{verdict}"
    );
    let rate = subgrade::models::Recipe::new("ann", []).unwrap().params.real("learning_rate");
    for wrong in [rate / 10.0, rate * 10.0] {
        differs(
            sandbox.run(&format!("verify o --set ann.learning_rate={wrong}")),
            "model ann: its training loss",
        );
    }
    differs(sandbox.run("verify o --set gb.learning_rate=0.01"), "model gb: its RMSE");
}

/// `checkpoints/reference/add.sh` made these. They are copied, since resuming a sweep writes to it.
#[test]
fn the_reference_lock_verifies_and_the_reference_sweep_resumes() {
    let sandbox = Sandbox::new().with_folder(crate::checkpoints::REFERENCE.as_ref(), "".as_ref());
    let results: serde_json::Value =
        serde_json::from_str(&sandbox.read("v1/sweep/results.json")).unwrap();
    let resumed = sandbox
        .json("tune specimens.csv --target CBR --model knn --trials 6 --folds 3 --out v1/sweep");
    assert!(resumed["fitted"] == 0 && resumed["fingerprint"] == results["fingerprint"]);
    if !subgrade::tensor::instruction_set().starts_with("no") {
        assert!(sandbox.json("verify v1/subgrade.lock")["checked"].as_array().unwrap().len() >= 20);
    }
}

/// The first release wrote these two files of a run folder.
#[test]
fn the_study_of_an_earlier_run_folder_repeats_its_scores() {
    let sandbox = Sandbox::new().with_folder(crate::checkpoints::REFERENCE.as_ref(), "".as_ref());
    sandbox.run("run v1/run/study.toml --out again").succeeds();
    let [then, now] = ["v1/run", "again"]
        .map(|folder| numbers(&sandbox.read(&format!("{folder}/ranking.csv")), "cv_rmse"));
    assert!(
        then.len() == now.len()
            && then.iter().zip(now).all(|(then, now)| (now / then - 1.0).abs() < 1e-4)
    );
}
