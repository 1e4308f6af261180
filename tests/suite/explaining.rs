//! SHAP values against their definition and against XGBoost's, and the rest of `explain`.

use serde_json::Value;
use subgrade::data::{Dataset, Inputs, Transform};
use subgrade::explain::{Attribution, Explainer, Method, Players, Settings, TreeShap};
use subgrade::models::{Fitted, KINDS, Silent};
use subgrade::numeric::random::Seed;
use subgrade::numeric::stats::mean;
use subgrade::tensor::Device;

use crate::conformance::SMALL;
use crate::sandbox::{Sandbox, numbers};
use crate::tables::{dataset, fit, fitted, from_law, gpu, lab_csv, member};

const INTERVENTIONAL: Settings =
    Settings { trees: TreeShap::Interventional, evaluations: 1 << 16, interactions: true };

fn shap(
    model: &Fitted,
    [rows, background]: [&Inputs; 2],
    settings: Settings,
    device: &Device,
) -> Attribution {
    let players = Players::new(rows, &[]).unwrap();
    Explainer { model, players: &players, seed: Seed(1), device }
        .shap(rows, background, settings, &Silent)
        .unwrap()
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert!(
        found.len() == expected.len()
            && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance),
        "{found:?} against {expected:?}"
    );
}

fn assert_adds_up(own: &Attribution, tolerance: f64) {
    let sums = Vec::from_iter(own.shap.iter().map(|row| own.base_value + row.iter().sum::<f64>()));
    assert_close(&sums, &own.predictions, tolerance);
}

/// The mean prediction with a coalition's columns from the row, and the rest from the background.
fn worth(model: &Fitted, [rows, background]: [&Inputs; 2], row: usize, coalition: usize) -> f64 {
    let blend = background.with_values(background.rows, |column| match coalition >> column & 1 {
        1 => vec![rows.columns[column].values[row]; background.rows],
        _ => background.columns[column].values.clone(),
    });
    mean(&model.predict(&blend, &blend.all_rows(), &Device::cpu()).unwrap())
}

/// Shapley's weights for three players are 1/3, 1/6, 1/6 and 1/3.
fn assert_equals_brute_force(model: &Fitted, data: &Dataset) -> Method {
    let (rows, background) =
        (data.inputs.select(&[3, 28, 40]), data.inputs.select(&[0, 1, 2, 3, 9, 57]));
    let found = shap(model, [&rows, &background], INTERVENTIONAL, &Device::cpu());
    for row in 0..rows.rows {
        let v = |coalition| worth(model, [&rows, &background], row, coalition);
        let value = |own: usize| {
            let others = (0..8_usize).filter(|set| set & own == 0);
            others
                .map(|set| (v(set | own) - v(set)) / if set.count_ones() == 1 { 6.0 } else { 3.0 })
                .sum()
        };
        assert_close(&found.shap[row], &[1, 2, 4].map(value), 2e-5);
        let pair = [0, 4].map(|set| v(set | 3) - v(set | 1) - v(set | 2) + v(set));
        assert_close(
            &[found.interactions.as_ref().unwrap()[row][0][1]],
            &[(pair[0] + pair[1]) / 4.0],
            2e-5,
        );
    }
    assert_adds_up(
        &shap(model, [&data.inputs, &background], Settings::default(), &Device::cpu()),
        2e-5,
    );
    found.method
}

#[test]
fn every_model_equals_brute_force_and_adds_up_to_its_prediction() {
    let plain = dataset(lab_csv(80)).unwrap();
    let logged = Dataset { transform: Transform::Log, ..plain.clone() };
    for kind in KINDS {
        println!("{}", kind.name());
        let [method, of_logs] = [&plain, &logged].map(|data| {
            assert_equals_brute_force(
                &fit(kind, data, &[member(kind, 0..80, SMALL, 1)], &Device::cpu())[0],
                data,
            )
        });
        assert!(of_logs == Method::Exact || kind.name() == "mean");
        match kind.name() {
            "tree" | "forest" | "extra-trees" | "gb" | "xgb" | "catb" => {
                assert_eq!(method, Method::TreeInterventional)
            }
            "linear" | "ridge" | "quadratic" => assert_eq!(method, Method::ClosedForm),
            _ => {}
        }
    }
}

/// `benches/oracle_shap.py` writes the fixture. XGBoost works in f32.
#[test]
fn values_and_interactions_equal_xgboosts() {
    let [peers, cases] =
        [include_str!("../fixtures/peers.json"), include_str!("../fixtures/shap.json")]
            .map(|text| serde_json::from_str::<Value>(text).unwrap());
    assert_eq!(cases.as_array().unwrap().len(), 3);
    for case in cases.as_array().unwrap() {
        let (data, settings) = crate::peers::table_and_settings(&peers, case);
        let (model, rows) = (
            fitted("xgb", &data, 0..160, &settings),
            data.inputs.select(&Vec::from_iter(182..190)),
        );
        let found = shap(
            &model,
            [&rows; 2],
            Settings { interactions: true, ..Settings::default() },
            &Device::cpu(),
        );
        let values: Vec<Vec<f64>> = serde_json::from_value(case["shap"].clone()).unwrap();
        let pairs: Vec<Vec<Vec<f64>>> =
            serde_json::from_value(case["interactions"].clone()).unwrap();
        for (ours, theirs) in found.shap.iter().zip(values) {
            assert_close(&[&ours[..], &[found.base_value]].concat(), &theirs, 1e-4);
        }
        assert_close(
            &found.interactions.unwrap().concat().concat(),
            &pairs.concat().concat(),
            1e-4,
        );
    }
}

/// Each row stands out in a column of its own, so the tree peels them off one by one.
#[test]
fn a_tree_of_depth_eighty_still_adds_up() {
    let header: String = (0..80).map(|column| format!("x{column},")).collect();
    let row = |row: i32| {
        (0..80).map(|column| format!("{},", u8::from(column == row))).collect::<String>()
            + &format!("{}\n", 1.1f64.powi(row))
    };
    let data = crate::tables::unscreened(header + "y\n" + &(0..81).map(row).collect::<String>());
    let model = fitted("tree", &data, 0..81, "");
    for trees in [TreeShap::PathDependent, TreeShap::Interventional] {
        assert_adds_up(
            &shap(
                &model,
                [&data.inputs; 2],
                Settings { trees, ..Settings::default() },
                &Device::cpu(),
            ),
            1e-8,
        );
    }
}

#[test]
fn the_gpu_agrees_with_the_cpu() {
    let (Some(gpu), data) = (gpu(), dataset(lab_csv(70)).unwrap()) else { return };
    let background = data.inputs.select(&[1, 5, 28, 33]);
    for (name, settings) in [
        ("xgb", "n_estimators=9"),
        ("forest", "n_estimators=3"),
        ("lstm", "epochs=3 ensemble=1 hidden=5"),
    ] {
        for trees in [TreeShap::PathDependent, TreeShap::Interventional] {
            let model = fitted(name, &data, 0..70, settings);
            let [ours, theirs] = [&Device::cpu(), &gpu].map(|device| {
                shap(
                    &model,
                    [&data.inputs, &background],
                    Settings { trees, ..INTERVENTIONAL },
                    device,
                )
            });
            assert_close(&ours.shap.concat(), &theirs.shap.concat(), 1e-3);
            assert_close(
                &ours.interactions.unwrap().concat().concat(),
                &theirs.interactions.unwrap().concat().concat(),
                1e-3,
            );
        }
    }
}

#[test]
fn sampled_values_lie_within_their_standard_errors_of_the_exact_ones() {
    let data = from_law(200, 10, |x, _| 9.0 * x[0] * x[1] * x[2] + x[3]);
    let model = fitted("knn", &data, 0..200, "");
    let tables = [&data.inputs.select(&[0, 1, 2, 3]), &data.inputs.select(&Vec::from_iter(10..30))];
    let [exact, sampled] = [1 << 16, 2000].map(|evaluations| {
        shap(&model, tables, Settings { evaluations, ..Settings::default() }, &Device::cpu())
    });
    assert_eq!((exact.method, sampled.method), (Method::Exact, Method::Sampled));
    assert_adds_up(&sampled, 1e-9);
    let gaps = exact.shap.concat().into_iter().zip(sampled.shap.concat()).map(|(a, b)| a - b);
    let squares = Vec::from_iter(
        gaps.zip(sampled.standard_error.unwrap().concat())
            .map(|(gap, error)| (gap / error).powi(2)),
    );
    assert!((0.4..2.5).contains(&mean(&squares)), "{squares:?}");
}

/// In the generator cement matters most, and then the soil, through its plasticity and density.
#[test]
fn the_ranking_finds_the_generators_drivers_and_puts_noise_last() {
    let (sandbox, mut stream) = (Sandbox::new(), Seed(3).stream());
    sandbox.run("train cbr --model mean --out m").succeeds();
    let noisy = |(row, line): (usize, &str)| {
        format!("{},{line}\n", if row == 0 { "noise".into() } else { stream.unit().to_string() })
    };
    let table: String =
        sandbox.run("predict m cbr").succeeds().lines().enumerate().map(noisy).collect();
    let sandbox = sandbox.with("t.csv", table);
    sandbox.run("train t.csv --target CBR --features LL,PL,PI,OMC,MDD,OPC,CA,BA,GA,SDA,QD,RHA,noise --model gaussian-process --intervals none --out m").succeeds();
    let report = sandbox
        .json("explain m t.csv --join correlated --rows 60 --background-rows 30 --evaluations 0");
    let ranking = Vec::from_iter(
        report["ranking"].as_array().unwrap().iter().map(|own| own["feature"].as_str().unwrap()),
    );
    assert!(
        ranking[0] == "OPC" && ranking[1].contains("LL+PL+PI") && ranking.last() == Some(&"noise"),
        "{ranking:?}"
    );
}

/// y = 3a + b, with `c` as noise.
fn straight() -> Sandbox {
    let mut stream = Seed(5).stream();
    let rows = (0..60)
        .map(|_| [(); 3].map(|()| stream.below(1000) as f64))
        .map(|[a, b, c]| format!("{a},{b},{c},{}\n", 3.0 * a + b));
    Sandbox::new().with("t.csv", rows.fold("a,b,c,y\n".to_owned(), |all, row| all + &row))
}

#[test]
fn every_measure_follows_a_known_law() {
    let sandbox = straight();
    for (model, measures) in [
        ("xgb", ["permutation", "gain"]),
        ("ann --set ann.embedding=0", ["sensitivity", "gradient"]),
    ] {
        sandbox
            .run(&format!(
                "train t.csv --target y --features a,b,c --model {model} --intervals none --out m"
            ))
            .succeeds();
        let ranking = &sandbox
            .json(&format!("explain m t.csv --importance {}", measures.join(",")))["ranking"];
        for measure in measures {
            let sizes = [0, 1, 2].map(|place| {
                ranking[place][measure]
                    .as_f64()
                    .or(ranking[place][measure]["mean"].as_f64())
                    .unwrap()
            });
            assert!(sizes[0] > 2.0 * sizes[1] && sizes[1] > 2.0 * sizes[2], "{measure}: {sizes:?}");
        }
    }
    sandbox.run("train t.csv --target y --features a,b,c --model linear --out m").succeeds();
    let report = sandbox.json(
        "explain m t.csv --dependence a --dependence a,b --ice --reduce 2,1 --model ridge --out o",
    );
    let (curve, reduced) = (&report["dependence"][0], &report["reduction"][0]["reduced"]);
    let rise = |all: &Value| all[1].as_f64().unwrap() - all[0].as_f64().unwrap();
    assert_close(
        &[rise(&curve["average"]), rise(&curve["ice"][7])],
        &[3.0 * rise(&curve["axes"][0]["values"]); 2],
        1e-6,
    );
    assert_eq!(report["dependence"][1]["average"].as_array().unwrap().len(), 400);
    assert_eq!(reduced[0]["kept"], serde_json::json!([1.0, 1.0, 0.0]));
    assert!(
        reduced[0]["cv"]["rmse"].as_f64() < Some(1e-6)
            && reduced[1]["test"]["corrected"]["p_value"].as_f64() < Some(0.01)
    );
    assert_eq!(report["stability"][0]["spearman"], 1.0);
    assert_eq!(numbers(&sandbox.read("o/shap.csv"), "shap_a")[4], report["shap"][4][0]);
    assert_eq!(sandbox.run("explain m t.csv --csv").succeeds(), sandbox.read("o/shap.csv"));
    sandbox.run("explain m t.csv --importance gain").refused_with("gain");
    sandbox.run("explain m t.csv --dependence aa").refused_with("did you mean `a`?");
}

/// Only one fold's rows say that `b` matters, so the fold that holds them out must not keep it.
#[test]
fn a_folds_ranking_does_not_see_its_test_rows() {
    let row = |row: usize| {
        let (a, b) = (row % 7, row % 5);
        format!("{a},{b},{},{}\n", row % 3, if row.is_multiple_of(3) { 900 * b } else { a })
    };
    let sandbox = Sandbox::new()
        .with("t.csv", "a,b,k,y\n".to_owned() + &(0..90).map(row).collect::<String>());
    sandbox.run("train t.csv --target y --features a,b --model linear --out m").succeeds();
    let report = sandbox.json("explain m t.csv --reduce 1 --fold-column k");
    assert_close(
        &[report["reduction"][0]["reduced"][0]["kept"][1].as_f64().unwrap()],
        &[2.0 / 3.0],
        1e-12,
    );
}
