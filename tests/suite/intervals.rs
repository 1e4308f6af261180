//! Prediction intervals, from `train` to `predict`.

use subgrade::numeric::random::Seed;
use subgrade::numeric::stats::mean;

use crate::families::soils;
use crate::sandbox::{Sandbox, column, numbers};

/// The noise grows tenfold from x = 0 to x = 10.
fn widening(rows: usize, seed: u64) -> String {
    let mut stream = Seed(seed).stream();
    let row = |_| {
        let x = stream.between(0.0, 10.0);
        format!("{x},{}\n", 10.0 * x + (0.5 + 0.45 * x) * stream.normal())
    };
    format!("x,y\n{}", (0..rows).map(row).collect::<String>())
}

/// The coverage and the mean width on the predicted rows that `keep` passes.
fn judge(predicted: &str, keep: impl Fn(usize) -> bool) -> (f64, f64) {
    let [y, lower, upper] = ["y", "lower", "upper"].map(|name| numbers(predicted, name));
    let rows = (0..y.len()).filter(|&row| keep(row));
    let (hits, widths): (Vec<f64>, Vec<f64>) = rows
        .map(|row| {
            (f64::from(lower[row] <= y[row] && y[row] <= upper[row]), upper[row] - lower[row])
        })
        .unzip();
    (mean(&hits), mean(&widths))
}

#[test]
fn conformal_intervals_cover_their_level_and_widen_with_the_errors() {
    let sandbox =
        Sandbox::new().with("t.csv", widening(1000, 1)).with("new.csv", widening(4000, 2));
    for level in [0.95, 0.8] {
        let report =
            sandbox.json(&format!("train t.csv --target y --model linear --level {level} --out m"));
        assert!((report["intervals"]["cv"]["coverage"].as_f64().unwrap() - level).abs() < 0.02);
        let predicted = sandbox.run("predict m new.csv").succeeds();
        let x = numbers(&predicted, "x");
        let (calm, noisy) =
            (judge(&predicted, |row| x[row] < 3.0), judge(&predicted, |row| x[row] > 7.0));
        assert!(
            (calm.0 - level).abs() < 0.05
                && (noisy.0 - level).abs() < 0.05
                && noisy.1 > 2.5 * calm.1,
            "{calm:?} {noisy:?}"
        );
    }
}

#[test]
fn a_new_family_gets_a_note_and_an_interval_wide_enough() {
    let sandbox = Sandbox::new().with("t.csv", soils(60, 1)).with("new.csv", soils(150, 2));
    sandbox.run("train t.csv --target y --model extra-trees --out m").succeeds();
    let [known, new] =
        ["t.csv", "new.csv"].map(|file| sandbox.run(&format!("predict m {file}")).succeeds());
    assert!(column(&known, "note").iter().all(String::is_empty));
    assert!(column(&new, "note").iter().all(|note| {
        note.contains("a new family: no training row has these values of LL, PL, fines")
    }));
    let (known, new) = (judge(&known, |_| true), judge(&new, |_| true));
    assert!(new.0 > 0.88 && new.1 > 8.0 * known.1, "{known:?} {new:?}");
}

#[test]
fn the_residual_bootstrap_suits_a_line_and_is_shown_too_narrow_for_a_tree() {
    let sandbox = Sandbox::new().with("t.csv", widening(400, 1)).with("new.csv", widening(1000, 2));
    for (model, expected) in [("linear", 0.92..0.98), ("tree", 0.0..0.1)] {
        let report = sandbox
            .json(&format!("train t.csv --target y --model {model} --intervals bootstrap --out m"));
        assert!(
            expected.contains(&report["intervals"]["cv"]["coverage"].as_f64().unwrap()),
            "{report}"
        );
        assert!(
            expected.contains(&judge(&sandbox.run("predict m new.csv").succeeds(), |_| true).0)
        );
    }
}

#[test]
fn too_few_rows_give_no_bound_and_say_how_many_are_needed() {
    for (rows, options, has_bounds, note) in [
        (8, "", false, "needs at least 19 training rows"),
        (18, "--repeats 5", false, "19"),
        (1, "", false, "19"),
        (19, "", true, ""),
        (30, "--intervals none", false, ""),
    ] {
        let sandbox = Sandbox::new().with("t.csv", widening(rows, 1));
        sandbox.run(&format!("train t.csv --target y --model mean --out m {options}")).succeeds();
        let predicted = sandbox.run("predict m t.csv").succeeds();
        assert!(
            column(&predicted, "upper")[0].is_empty() != has_bounds
                && column(&predicted, "note")[0].contains(note),
            "{predicted}"
        );
    }
}

#[test]
fn a_run_reports_coverage_on_each_split_and_saves_its_intervals() {
    let sandbox = Sandbox::new();
    let intervals = &sandbox.json("run --model xgb --out o")["models"][0]["intervals"];
    for split in ["cv", "unseen", "test"] {
        assert!(
            intervals[split]["coverage"].as_f64().unwrap() > 0.88
                && intervals[split]["width"].as_f64().unwrap() > 0.0,
            "{intervals}"
        );
    }
    assert_eq!(
        numbers(&sandbox.run("predict o/models/xgb.safetensors cbr").succeeds(), "lower").len(),
        335
    );
}
