//! Metrics and tests against SciPy, statsmodels and scikit-learn, and the studies built on them.
//! `benches/oracle_statistics.py` writes the fixture.

use serde_json::{Value, json};
use subgrade::evaluate::Metrics;
use subgrade::evaluate::contrast::rank_scores;
use subgrade::numeric::inference::{Test, breusch_pagan, paired_t};

use crate::sandbox::{Sandbox, column, numbers};
use crate::tables::{dataset, lab_csv};

fn fixture() -> Value {
    serde_json::from_str(include_str!("../fixtures/statistics.json")).unwrap()
}

#[track_caller]
fn assert_close(found: &Value, expected: &Value) {
    match expected {
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| assert_close(&found[index], item))
        }
        Value::Object(entries) => {
            entries.iter().for_each(|(key, entry)| assert_close(&found[key], entry))
        }
        _ => assert!(
            (found.as_f64().unwrap() / expected.as_f64().unwrap() - 1.0).abs() < 1e-8,
            "{found} is not {expected}"
        ),
    }
}

#[test]
fn metrics_and_tests_equal_the_peers() {
    let fixture = fixture();
    let [predicted, differences]: [Vec<f64>; 2] = ["predicted", "differences"]
        .map(|key| serde_json::from_value(fixture[key].clone()).unwrap());
    let observed = dataset(fixture["csv"].as_str().unwrap()).unwrap().target.values;
    let metrics = Metrics::new(&observed, &predicted);
    assert_close(&json!(metrics), &fixture["metrics"]);
    assert_close(
        &json!(metrics.figures()),
        &json!(Metrics::NAMES.map(|name| &fixture["metrics"][name])),
    );
    let tests = [
        ("plain_t", paired_t(&differences, 0.0)),
        ("corrected_t", paired_t(&differences, 1.0 / 9.0)),
        ("breusch_pagan", breusch_pagan(&observed, &predicted)),
    ];
    for (key, Test { statistic, p_value }) in tests.map(|(key, test)| (key, test.unwrap())) {
        assert_close(&json!([statistic, p_value]), &fixture[key]);
    }
}

#[test]
fn describe_and_the_information_criteria_equal_the_peers() {
    let fixture = fixture();
    let sandbox = Sandbox::new().with("t.csv", fixture["csv"].as_str().unwrap());
    let summary = sandbox.json("describe t.csv --target y");
    let columns = &summary["columns"];
    assert_close(&json!([0, 1, 2].map(|index| &columns[index]["vif"])), &fixture["vif"]);
    assert_close(
        &json!(["sd", "q25", "median", "q75", "skewness"].map(|key| &columns[3][key])),
        &fixture["column_y"],
    );
    ["pearson", "spearman"]
        .into_iter()
        .for_each(|key| assert_close(&summary["correlations"][key], &fixture[key]));
    for fit in [
        &summary["linear_fit"],
        &sandbox.json("cv t.csv --target y --model linear")["models"][0]["information"],
    ] {
        assert_close(&json!([fit["aic"], fit["bic"]]), &fixture["information"]);
    }
}

#[test]
fn score_ranking_sums_the_ranks_on_four_metrics() {
    // The second has the lower squared error, the first the lower absolute and relative ones.
    let observed = [10.0, 20.0, 30.0];
    let all = [[10.0, 20.0, 35.0], [12.0, 22.0, 32.0], [0.0, 0.0, 0.0]]
        .map(|predicted| Metrics::new(&observed, &predicted));
    assert_eq!(rank_scores(&all), [10.0, 10.0, 4.0]);
}

#[test]
fn paired_tests_use_the_folds_errors_and_the_corrected_one_is_the_more_cautious() {
    let sandbox = Sandbox::new().with("t.csv", lab_csv(100));
    let test =
        &sandbox.json("cv t.csv --target y --model linear,quadratic --out o")["paired_tests"][0];
    let rmse = numbers(&sandbox.read("o/folds.csv"), "rmse");
    let differences: Vec<f64> = (0..10).map(|fold| rmse[10 + fold] - rmse[fold]).collect();
    assert_eq!(test["models"], json!(["quadratic", "linear"]));
    assert_close(&test["corrected"], &json!(paired_t(&differences, 1.0 / 9.0)));
    assert!(test["corrected"]["p_value"].as_f64() > test["plain"]["p_value"].as_f64());
}

#[test]
fn the_permutation_test_tells_signal_from_noise() {
    let noise: String = lab_csv(80)
        .lines()
        .enumerate()
        .map(|(row, line)| {
            format!(
                "{line},{}\n",
                if row == 0 { "z".into() } else { (row * row * 31 % 97).to_string() }
            )
        })
        .collect();
    let sandbox = Sandbox::new().with("t.csv", noise);
    let test = |options: &str| {
        sandbox.json(&format!("cv t.csv --model linear,gb,ann --set gb.n_estimators=20 --set ann.ensemble=1 --set ann.epochs=10 --folds 3 --permutations 19 {options}"))["models"].clone()
    };
    for model in test("--target y --ignore z").as_array().unwrap() {
        let null: Vec<f64> =
            serde_json::from_value(model["permutation_test"]["null_r2"].clone()).unwrap();
        assert!(
            model["permutation_test"]["p_value"] == 0.05
                && null.len() == 19
                && null.iter().all(|r2| *r2 < 0.3)
                && null[0] != null[1],
            "{model}"
        );
    }
    assert!(
        test("--target z --ignore y")[0]["permutation_test"]["p_value"].as_f64().unwrap() > 0.1
    );
}

#[test]
fn the_learning_curve_and_the_fold_counts_end_at_the_usual_score() {
    let sandbox = Sandbox::new().with("t.csv", lab_csv(100));
    let model = &sandbox
        .json("cv t.csv --target y --model gb --learning-curve --compare-folds 2,5,10 --out o")["models"]
        [0];
    assert!(
        model["learning_curve"][4]["cv"] == model["cv"]
            && model["fold_counts"][2]["cv"] == model["cv"]
    );
    let (curve, counts) = (sandbox.read("o/learning-curve.csv"), sandbox.read("o/fold-counts.csv"));
    assert_eq!(numbers(&curve, "training_rows"), [18.0, 36.0, 54.0, 72.0, 90.0]);
    assert!(
        numbers(&curve, "rmse")[0] > 1.5 * numbers(&curve, "rmse")[4]
            && numbers(&counts, "rmse")[0] > numbers(&counts, "rmse")[2]
    );
}

#[test]
fn another_tools_predictions_are_scored_on_our_folds_or_refused() {
    let sandbox = Sandbox::new().with("t.csv", lab_csv(40));
    let ours = sandbox.json("cv t.csv --target y --model linear --out o");
    let written = sandbox.read("o/predictions.csv");
    let bare: String = column(&written, "row")
        .iter()
        .zip(column(&written, "predicted"))
        .map(|(row, value)| format!("{value},{row}\n"))
        .collect();
    let sandbox = sandbox
        .with("theirs.csv", format!("predicted,row\n{bare}"))
        .with("short.csv", "row,predicted\n1,5\n2,6\n");
    let report = sandbox.json(
        "cv t.csv --target y --model mean --predictions theirs.csv --predictions o/predictions.csv",
    );
    assert!(report["models"][1]["model"] == "theirs" && report["models"][2]["model"] == "linear");
    assert!([1, 2].iter().all(|&index| report["models"][index]["cv"] == ours["models"][0]["cv"]));
    sandbox
        .run("cv t.csv --target y --predictions short.csv")
        .refused_with("short has no prediction of row");
    sandbox
        .run("cv t.csv --target y --predictions o/predictions.csv --seed 1")
        .refused_with("is in our fold");
    sandbox
        .run("cv t.csv --target a --predictions o/predictions.csv")
        .refused_with("do not line up");
}
