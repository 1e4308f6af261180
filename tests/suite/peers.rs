//! Our models against what scikit-learn, XGBoost, R and Weka gave. `benches/oracle_models.py` writes the fixture.

use serde_json::{Value, json};
use subgrade::data::Dataset;
use subgrade::models::{Fitted, Kind};
use subgrade::tensor::Device;

use crate::tables::{dataset, fit, gpu, member};

/// Of a case whose table is in `fixture`.
pub fn table_and_settings(fixture: &Value, case: &Value) -> (Dataset, String) {
    let table = fixture["tables"][case["table"].as_str().unwrap()].as_str().unwrap();
    let settings = case["settings"].as_object().unwrap().iter();
    (
        dataset(table).unwrap(),
        settings.map(|(key, value)| format!("{key}={value} ").replace('"', "")).collect(),
    )
}

/// Fits each of a model's cases on each device, checks its predictions, and hands it on.
fn check(name: &str, inspect: impl Fn(&Value, &Fitted)) {
    let fixture: Value = serde_json::from_str(include_str!("../fixtures/peers.json")).unwrap();
    let (kind, train) = (Kind::named(name).unwrap(), fixture["train"].as_u64().unwrap() as usize);
    let cases: Vec<&Value> =
        fixture["cases"].as_array().unwrap().iter().filter(|case| case["model"] == name).collect();
    assert!(!cases.is_empty());
    for (case, device) in cases
        .iter()
        .flat_map(|case| [Device::cpu()].into_iter().chain(gpu()).map(move |device| (case, device)))
    {
        let (data, settings) = table_and_settings(&fixture, case);
        let model = fit(kind, &data, &[member(kind, 0..train, &settings, 1)], &device).remove(0);
        inspect(case, &model);
        let found = model
            .predict(&data.inputs, &(train..data.rows()).collect::<Vec<_>>(), &device)
            .unwrap();
        let expected: Vec<f64> = serde_json::from_value(case["predicted"].clone()).unwrap();
        // A GPU sums leaves in f32.
        let tolerance = case["tolerance"].as_f64().unwrap().max(if device.adapter().is_some() {
            1e-4
        } else {
            0.0
        });
        let gaps: Vec<f64> =
            found.iter().zip(&expected).map(|(found, expected)| (found - expected).abs()).collect();
        assert!(
            gaps.len() == 30 && gaps.iter().all(|gap| *gap <= tolerance),
            "{settings}on {device}: {gaps:?}"
        );
    }
}

#[test]
fn tree_gb_knn_and_ridge_equal_scikit_learn() {
    ["tree", "gb", "knn", "ridge"].into_iter().for_each(|name| check(name, |_, _| {}));
}

#[test]
fn xgb_equals_xgboosts_exact_method() {
    check("xgb", |_, _| {});
}

#[test]
fn lwp_equals_loess() {
    check("lwp", |_, _| {});
}

#[test]
fn mars_finds_earths_hinges() {
    check("mars", |case, model| {
        let terms: Vec<Vec<Value>> = model.state().detail("terms").unwrap();
        let hinges: Vec<Value> = terms
            .iter()
            .flatten()
            .map(|hinge| json!([hinge["predictor"], hinge["knot"], hinge["rising"]]))
            .collect();
        assert_eq!(json!(hinges), case["hinges"]);
    });
}

#[test]
fn m5p_finds_wekas_splits() {
    check("m5p", |case, model| {
        let state = model.state();
        let (nodes, values) =
            (state.u32s("nodes", &[3, 4]).unwrap(), state.f64s("values", &[3]).unwrap());
        assert_eq!(json!([[nodes[1], (values[0] * 1000.0).round() / 1000.0]]), case["splits"]);
    });
}
