//! Choosing devices, and their agreement.

use subgrade::tensor::{Device, DeviceChoice, JobSize, Path, adapters};

use crate::sandbox::{BRIEF, Outcome, Sandbox};
use crate::tables::{gpu, lab_csv};

fn scores(sandbox: &Sandbox, options: &str) -> Vec<f64> {
    let report = sandbox.json(&format!(
        "cv t.csv --target y --folds 3 --model lstm,ann,soft-gbdt {BRIEF} {options}"
    ));
    report["models"]
        .as_array()
        .unwrap()
        .iter()
        .map(|model| model["cv"]["rmse"].as_f64().unwrap())
        .collect()
}

fn assert_scores_match_the_cpu(device: &str) {
    let sandbox = Sandbox::new().with("t.csv", lab_csv(100));
    let (cpu, other) =
        (scores(&sandbox, "--device cpu"), scores(&sandbox, &format!("--device {device}")));
    assert_ne!(cpu, other, "{device} gave the CPU's very bits, so it did not run");
    assert!(
        cpu.iter().zip(&other).all(|(cpu, other)| (cpu / other - 1.0).abs() < 1e-3),
        "{cpu:?} {other:?}"
    );
}

#[test]
fn each_op_matches_its_plain_definition_on_each_device() {
    for device in [Device::cpu()].into_iter().chain(gpu()) {
        let findings = subgrade::tensor::check::against_definitions(&device).unwrap();
        assert!(
            findings.len() == 5 && findings.iter().all(|finding| finding.passed),
            "{findings:#?}"
        );
    }
}

#[test]
fn the_baselines_score_on_the_gpu_as_on_the_cpu() {
    let Some(_) = gpu() else { return };
    let sandbox = Sandbox::new().with("t.csv", lab_csv(150));
    let few = "--set forest.n_estimators=15 --set extra-trees.n_estimators=15 --set gb.n_estimators=30 --set xgb.n_estimators=20 --set catb.iterations=30";
    let [cpu, gpu] = ["cpu", "gpu"].map(|device| {
        sandbox.json(&format!("cv t.csv --target y --folds 3 --model tree,forest,extra-trees,gb,xgb,catb,m5p,mars,knn,lwp {few} --device {device}"))
    });
    for (cpu, gpu) in
        cpu["models"].as_array().unwrap().iter().zip(gpu["models"].as_array().unwrap())
    {
        let ratio = gpu["cv"]["rmse"].as_f64().unwrap() / cpu["cv"]["rmse"].as_f64().unwrap();
        assert!(gpu["device"] == "gpu" && (ratio - 1.0).abs() < 0.02, "{cpu} {gpu}");
    }
}

#[test]
fn a_few_epochs_on_the_gpu_score_as_on_the_cpu() {
    gpu().inspect(|_| assert_scores_match_the_cpu("gpu"));
}

#[test]
fn ndarray_scores_as_the_cpu_or_says_how_to_get_it() {
    if cfg!(feature = "ndarray") {
        assert_scores_match_the_cpu("ndarray");
    } else {
        Sandbox::new().run("cv cbr --device ndarray").refused_with("--features ndarray");
    }
}

#[test]
fn a_long_gpu_run_repeats_and_lies_within_the_spread_over_seeds() {
    let Some(_) = gpu() else { return };
    let sandbox = Sandbox::new().with("t.csv", lab_csv(100));
    let long =
        "--set lstm.epochs=60 --set ann.epochs=60 --set soft-gbdt.epochs=60 --set ann.hidden=16";
    let on_gpu = scores(&sandbox, &format!("{long} --device gpu:0"));
    assert_eq!(on_gpu, scores(&sandbox, &format!("{long} --device gpu --threads 1")));
    let seeds = [42, 1, 2, 3].map(|seed| scores(&sandbox, &format!("{long} --seed {seed}")));
    for (model, on_gpu) in on_gpu.iter().enumerate() {
        let spread =
            subgrade::numeric::stats::variance(&seeds.each_ref().map(|scores| scores[model]))
                .sqrt();
        assert!((on_gpu - seeds[0][model]).abs() < spread, "{on_gpu} against {seeds:?}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn without_a_driver_auto_takes_the_cpu_and_gpu_is_a_plain_error() {
    let sandbox = Sandbox::new();
    let bare = |line: &str| {
        Outcome::of(
            sandbox.command(line).env("VK_ICD_FILENAMES", "/none").env("VK_DRIVER_FILES", "/none"),
            "",
        )
    };
    let large =
        bare("cv cbr --model ann --set ann.ensemble=20 --set ann.epochs=1 --json").succeeds();
    assert!(large.contains(r#""device": "cpu""#));
    let cause = if cfg!(feature = "gpu") { "no GPU adapter was found" } else { "no GPU code" };
    bare("cv cbr --device gpu").refused_with(cause);
    assert!(bare("devices").succeeds().contains("passed"));
}

#[test]
fn auto_takes_only_a_hardware_gpu_and_only_for_a_large_job() {
    let path =
        |members, rows| Device::open(DeviceChoice::Auto, JobSize { members, rows }).unwrap().path();
    let large = if adapters().first().is_some_and(|adapter| adapter.hardware) {
        Path::Gpu
    } else {
        Path::Cpu
    };
    assert_eq!(
        [path(199, 19_999), path(0, 50_000), path(200, 10), path(1, 20_000)],
        [Path::Cpu, Path::Cpu, large, large]
    );
}

#[test]
fn devices_checks_each_adapter_and_a_model_without_a_path_says_so() {
    let Some(_) = gpu() else { return };
    let sandbox = Sandbox::new();
    let entry = &sandbox.json("devices")["devices"][1];
    assert!(
        entry["device"] == "gpu:0"
            && entry["passed"] == true
            && entry["checks"].as_array().unwrap().len() >= 19
    );
    sandbox.run("cv cbr --device gpu:99").refused_with("there is no gpu:99");
    let linear = sandbox.run("cv cbr --model linear --device gpu --json");
    assert!(linear.err.contains("linear has no gpu path, and runs on the CPU"));
    sandbox
        .run("cv cbr --model lstm --set lstm.hidden=2000 --set lstm.ensemble=1 --device gpu")
        .refused_with("too large for the GPU");
}
