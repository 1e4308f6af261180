//! `tune`, `merge` and nested tuning.

use std::collections::BTreeSet;

use serde_json::Value;
use subgrade::models::KINDS;
use subgrade::numeric::random::Seed;
use subgrade::optimize::{Cube, Dimension, Search};

use crate::conformance::SMALL;
use crate::sandbox::{Sandbox, column, numbers};
use crate::tables::lab_csv;

const SWEEP: &str = "tune t.csv --target y --folds 3 --set xgb.n_estimators=15";

fn lab() -> Sandbox {
    Sandbox::new().with("t.csv", lab_csv(60))
}

#[test]
fn threads_and_shards_give_one_fingerprint() {
    let (sandbox, line) = (lab(), format!("{SWEEP} --search random --trials 22"));
    let whole = sandbox.json(&format!("{line} --threads 1"));
    assert_eq!(sandbox.json(&format!("{line} --threads 7"))["fingerprint"], whole["fingerprint"]);
    assert_ne!(sandbox.json(&format!("{line} --seed 1"))["fingerprint"], whole["fingerprint"]);
    for shard in 0..4 {
        sandbox.run(&format!("{line} --shard {shard}/4 --out s{shard}")).succeeds();
        sandbox.run(&format!("{line} --shard {shard}/4 --out all")).succeeds();
    }
    for merged in ["merge s3 s0 s2 s1 --out m", "merge all"].map(|line| sandbox.json(line)) {
        assert!(["fingerprint", "best", "trials"].iter().all(|key| merged[key] == whole[key]));
    }
    sandbox.run("merge s0 s1 s3").refused_with("shard 2/4 is missing");
    sandbox.run(&format!("{line} --seed 1 --shard 2/4 --out odd")).succeeds();
    sandbox.run("merge s0 s1 odd s3").refused_with("odd is foreign to s0: its seed is 1");
    let manifest = sandbox.read("s2/sweep.json").replace("\"cpu\"", "\"gpu (a card)\"");
    sandbox.with("s2/sweep.json", manifest).run("merge s0 s1 s2 s3").refused_with("its device is");
}

#[test]
fn a_killed_sweep_resumes_and_loses_nothing() {
    let (sandbox, line) = (lab(), "tune t.csv --target y --trials 60 --threads 1");
    let whole = sandbox.json(line);
    let stored = || std::fs::read_dir(sandbox.path("o/scores")).map_or(0, Iterator::count);
    sandbox.kill_when(&format!("{line} --out o"), || stored() > 3);
    let resumed = sandbox.json(&format!("{line} --out o"));
    assert_eq!(resumed["fingerprint"], whole["fingerprint"]);
    assert!((1..=54).contains(&resumed["fitted"].as_u64().unwrap()), "{resumed}");
    assert_eq!(sandbox.json(&format!("{line} --out o"))["fitted"], 0);
    let before = sandbox.read("o/trials.csv");
    sandbox.run(&format!("{line} --metric mae --out o")).refused_with("another sweep: its metric");
    assert_eq!(sandbox.read("o/trials.csv"), before);
}

#[test]
fn the_winner_scores_the_same_in_cv_and_train_takes_it() {
    let sandbox = lab();
    let swept = sandbox.json(&format!("{SWEEP} --trials 12 --out o"));
    assert!(swept["note"].as_str().unwrap().contains("optimistic"));
    assert_eq!(
        sandbox.json("cv t.csv --target y --folds 3 --params o")["models"][0]["cv"],
        swept["best"]["cv"]
    );
    assert_eq!(
        sandbox.json("train t.csv --target y --params o/best.toml")["params"],
        swept["best"]["params"]
    );
    assert_eq!(
        swept["best"]["cv"]["rmse"],
        numbers(&sandbox.read("o/convergence.csv"), "best")[11]
    );
    assert!(
        sandbox.read("o/convergence.svg").contains("best so far")
            && sandbox.list("o/tensorboard").len() == 12
    );
}

#[test]
fn trials_that_share_their_trees_score_as_they_would_alone() {
    for (model, key, extra) in [
        ("xgb", "n_estimators", "xgb.subsample=0.7"),
        ("gb", "n_estimators", "gb.max_features=0.5"),
        ("catb", "iterations", "catb.depth=3"),
        ("forest", "n_estimators", "forest.max_depth=4"),
    ] {
        let (sandbox, line) = (
            lab(),
            format!(
                "tune t.csv --target y --folds 3 --search grid --model {model} --set {model}.{key}=3,9,20 --set {extra}"
            ),
        );
        let [together, apart] =
            [3, 1].map(|size| sandbox.json(&format!("{line} --generation {size}")));
        assert_eq!(together["fingerprint"], apart["fingerprint"], "{model}");
    }
}

#[test]
fn a_space_file_takes_every_kind_of_range() {
    let space = "[xgb]\nn_estimators = { min = 2, max = 40, log = true }\nmax_depth = { min = 2, max = 4 }\n\
        learning_rate = { min = 0.01, max = 0.3, log = true }\ntree_method = ['exact', 'hist']\n\
        subsample = { min = 0.5, max = 0.9, when = { tree_method = 'hist' } }\n[knn]\nn_neighbors = [1, 3]\n";
    let sandbox = lab().with("s.toml", space);
    let swept = sandbox.json("tune t.csv --target y --folds 3 --model xgb,knn --space s.toml --search random --trials 60 --out o");
    let (text, cells) =
        (sandbox.read("o/trials.csv"), |text: &str, name| BTreeSet::from_iter(column(text, name)));
    assert_eq!(cells(&text, "model"), ["knn", "xgb"].map(String::from).into());
    assert_eq!(cells(&text, "max_depth"), ["", "2", "3", "4"].map(String::from).into());
    for (method, share) in column(&text, "tree_method").iter().zip(column(&text, "subsample")) {
        assert_eq!(method == "hist", share.parse().is_ok_and(|share: f64| share < 1.0));
    }
    let others = column(&text, "model").iter().filter(|model| *model == "xgb").count();
    assert_eq!(swept["fitted"], others + 2, "knn has two configurations");
    for (bad, message) in [
        ("[xgb]\nmax_dept = [1]", "did you mean `max_depth`?"),
        ("[xgb]\ngamma = { min = 0, max = 1, log = true }", "above 0"),
        ("[xgb]\nmax_depth = { min = 5, max = 2 }", "below max"),
        ("[xgbb]", "did you mean `xgb`?"),
    ] {
        lab().with("s.toml", bad).run("tune t.csv --target y --space s.toml").refused_with(message);
    }
}

#[test]
fn every_model_but_the_simplest_has_a_space_that_works() {
    let sandbox = lab();
    for kind in KINDS.iter().filter(|kind| !["mean", "linear"].contains(&kind.name())) {
        let has = |word: &&str| {
            kind.description
                .hyperparameters
                .iter()
                .any(|own| word.starts_with(&format!("{}=", own.name)))
        };
        let small: String = SMALL
            .split(' ')
            .filter(has)
            .map(|word| format!(" --set {}.{word}", kind.name()))
            .collect();
        let swept = sandbox.json(&format!(
            "tune t.csv --target y --folds 2 --trials 6 --model {}{small}",
            kind.name()
        ));
        assert!(swept["failed"] == 0 && swept["fitted"].as_u64() > Some(1), "{swept}");
    }
}

#[test]
fn a_failed_trial_is_recorded_and_the_sweep_goes_on() {
    let sandbox = lab();
    let swept = sandbox.json("tune t.csv --target y --folds 2 --model ann --set ann.epochs=3 --set ann.learning_rate=1e8,0.01 --search grid --out o");
    assert!(swept["failed"] == 1 && swept["best"]["params"]["learning_rate"] == 0.01);
    assert!(column(&sandbox.read("o/trials.csv"), "error")[0].contains("diverged"));
}

#[test]
fn halving_prunes_and_a_time_budget_stops_between_generations() {
    let (sandbox, line) =
        (lab(), "tune t.csv --target y --folds 9 --set xgb.n_estimators=10 --search random");
    let halved = sandbox.json(&format!("{line} --trials 9 --generation 9 --halving --out o"));
    assert!(halved["pruned"] == 8 && halved["best"]["folds"] == 9);
    assert_eq!(
        sandbox.json("cv t.csv --target y --folds 9 --params o")["models"][0]["cv"],
        halved["best"]["cv"]
    );
    let timed = sandbox.json(&format!("{line} --time 0 --generation 5"));
    assert_eq!(timed["fingerprint"], sandbox.json(&format!("{line} --trials 5"))["fingerprint"]);
}

#[test]
fn a_nested_search_does_not_see_its_folds_test_rows() {
    let table = |spoilt: bool| {
        let row = |(row, line): (usize, &str)| match row {
            0 => format!("k,{line}\n"),
            _ => format!("{},{line}{}\n", row % 3, if spoilt && row % 3 == 0 { "e2" } else { "" }),
        };
        lab_csv(60).lines().enumerate().map(row).collect::<String>()
    };
    let [clean, spoilt] = [false, true].map(|spoilt| -> Value {
        let report = Sandbox::new()
            .with("t.csv", table(spoilt))
            .json("cv t.csv --target y --fold-column k --model ridge --tune --trials 12");
        report["models"][0]["tuned"]["folds"]["cv"].clone()
    });
    assert!(clean[0].is_object() && clean[0] == spoilt[0] && clean[1] != spoilt[1]);
}

#[test]
fn every_guided_search_beats_random_search_on_a_bowl() {
    let least = |search: Search| {
        let of_seed = |seed| {
            let (mut optimiser, mut least) =
                (search.start(Cube(vec![Dimension::default(); 4]), 120, 10, Seed(seed)), f64::MAX);
            for _ in 0..12 {
                let error = |point: &Vec<f64>| {
                    point.iter().zip([0.3, 0.7, 0.4, 0.6]).map(|(x, at)| (x - at).powi(2)).sum()
                };
                let errors: Vec<f64> = optimiser.ask().iter().map(error).collect();
                optimiser.tell(&errors);
                least = errors.into_iter().fold(least, f64::min);
            }
            least.ln()
        };
        (0..8).map(of_seed).sum::<f64>()
    };
    for search in [Search::Tpe, Search::Bayes, Search::Ssa, Search::Doa, Search::Ooa, Search::Rime]
    {
        assert!(least(search) < least(Search::Random), "{search:?}");
    }
}
