//! Families of rows: found unasked, named by `--group`, and scored unseen.

use std::collections::{HashMap, HashSet};

use subgrade::numeric::random::Seed;

use crate::sandbox::{Sandbox, column};
use crate::tables::{dataset, from_law};

/// Soils at six doses each, whose strength is mostly a trait that no column explains.
pub fn soils(count: usize, seed: u64) -> String {
    let (mut stream, mut text) = (Seed(seed).stream(), String::from("LL,PL,fines,dose,y\n"));
    for _ in 0..count {
        let ([a, b, c], hidden) =
            ([(); 3].map(|()| stream.between(10.0, 60.0)), 10.0 * stream.normal());
        for dose in 0..6 {
            text += &format!(
                "{a:.1},{b:.1},{c:.1},{dose},{:.2}\n",
                50.0 + hidden + 0.3 * f64::from(dose) + 0.5 * stream.normal()
            );
        }
    }
    text
}

fn named(count: usize) -> String {
    soils(count, 1)
        .lines()
        .enumerate()
        .map(|(row, line)| {
            if row == 0 { format!("site,{line}\n") } else { format!("S{},{line}\n", (row - 1) / 6) }
        })
        .collect()
}

/// Whether each family lies in one fold of each repeat of a split.
fn is_whole(predictions: &str, split: &str) -> bool {
    let [splits, repeats, families, folds] =
        ["split", "repeat", "family", "fold"].map(|name| column(predictions, name));
    let mut seen: HashMap<_, HashSet<_>> = HashMap::new();
    (0..folds.len()).filter(|&line| splits[line] == split).for_each(|line| {
        _ = seen.entry((&repeats[line], &families[line])).or_default().insert(&folds[line])
    });
    !seen.is_empty() && seen.values().all(|folds| folds.len() == 1)
}

#[test]
fn cv_finds_the_soils_and_prints_the_unseen_score_beside_the_usual_one() {
    let sandbox = Sandbox::new().with("t.csv", soils(25, 1));
    let report = sandbox.json("cv t.csv --target y --model xgb --out o");
    let (model, families) = (&report["models"][0], &report["families"]);
    assert!(
        families["count"] == 25 && families["columns"] == serde_json::json!(["LL", "PL", "fines"]),
        "{families}"
    );
    let [usual, unseen] = ["cv", "cv_unseen_group"].map(|key| model[key]["r2"].as_f64().unwrap());
    let interval = [0, 1].map(|end| model["unseen_interval"]["r2"][end].as_f64().unwrap());
    assert!(
        usual > 0.95 && unseen < 0.2 && interval[0] < unseen && unseen < interval[1],
        "{model}"
    );
    let predictions = sandbox.read("o/predictions.csv");
    assert!(is_whole(&predictions, "unseen") && !is_whole(&predictions, "cv"));

    let text = sandbox.run("cv t.csv --target y --model xgb").succeeds();
    for part in [
        "unseen R²",
        "25 families with equal LL, PL, fines",
        "what to expect on a new family",
        "xgb does not clearly beat the mean",
    ] {
        assert!(text.contains(part), "{text}");
    }
}

#[test]
fn a_model_that_carries_over_to_new_soils_draws_no_warning() {
    let report = Sandbox::new().json("cv cbr --model linear");
    assert!(
        report["warning"].is_null() && report["models"][0]["unseen_interval"]["beats_mean"] == true
    );
}

#[test]
fn independent_rows_form_no_family() {
    assert!(from_law(300, 6, |x, _| x[0] + x[1]).families.is_none());
    for seed in 0..20 {
        let mut stream = Seed(seed).stream();
        let row = |_| {
            [3, 5, 8, 40, 200, 1000].map(|levels| stream.below(levels).to_string()).join(",") + "\n"
        };
        assert!(
            dataset(format!("a,b,c,d,e,y\n{}", (0..40 + 20 * seed).map(row).collect::<String>()))
                .unwrap()
                .families
                .is_none(),
            "{seed}"
        );
    }
    let grid: String = (0..60)
        .map(|row| format!("{},{},{},{}\n", row % 3, row / 3 % 4, row / 12, row * 7 % 11))
        .collect();
    assert!(dataset(format!("a,b,c,y\n{grid}")).unwrap().families.is_none());
}

#[test]
fn named_families_cross_no_split_and_are_no_input() {
    let sandbox = Sandbox::new().with("t.csv", named(8));
    let report = sandbox.json("run --data t.csv --target y --model tree --group site --out o");
    assert!(
        report["test_rows"] == 12
            && report["folds"] == 6
            && report["features"].as_array().unwrap().len() == 4,
        "{report}"
    );
    assert_eq!(report["models"][0]["cv"], report["models"][0]["cv_unseen_group"]);
    let predictions = sandbox.read("o/predictions.csv");
    let pairs: HashSet<_> =
        column(&predictions, "family").into_iter().zip(column(&predictions, "fold")).collect();
    assert!(pairs.len() == 8 && pairs.iter().any(|(family, _)| family == "S3"));
    sandbox
        .run("cv t.csv --target y --group site --folds 9")
        .refused_with("9 folds need as many families, but there are 8");
    sandbox
        .run("cv t.csv --target y --group site --split sklearn")
        .refused_with("cannot go with --group");
    Sandbox::new()
        .with("t.csv", named(8).replacen("S2,", ",", 1))
        .run("cv t.csv --target y --group site")
        .refused_with("row 14, column `site`: the cell is empty");
}

#[test]
fn group_none_and_a_fold_column_score_nothing_else() {
    let sandbox = Sandbox::new().with("t.csv", soils(12, 1));
    for option in ["--group none", "--fold-column dose"] {
        let report = sandbox.json(&format!("cv t.csv --target y --model linear {option}"));
        assert!(report["families"].is_null() && report["models"][0]["cv_unseen_group"].is_null());
        sandbox
            .run(&format!("cv t.csv --target y --rank-by unseen {option}"))
            .refused_with("--rank-by unseen needs");
    }
}

#[test]
fn ranking_by_the_unseen_score_can_change_the_winner() {
    let sandbox = Sandbox::new().with("t.csv", soils(25, 1));
    let winner = |by: &str| {
        sandbox.json(&format!("cv t.csv --target y --model tree,mean --rank-by {by}"))["winner"]
            .clone()
    };
    assert_eq!([winner("cv"), winner("unseen")], ["tree", "mean"]);
}
