//! Every way of dealing rows.

use std::collections::HashSet;
use std::sync::Mutex;

use serde_json::{Value, json};
use subgrade::data::Dataset;
use subgrade::data::split::{self, Fold, Plan, Scheme};
use subgrade::numeric::random::Seed;
use subgrade::numeric::stats::{mean, sorted, variance};

use crate::sandbox::{Sandbox, column, numbers};
use crate::tables::{from_law, lab_csv, unscreened};

fn plan(scheme: Scheme, folds: usize, repeats: usize, seed: u64) -> Plan {
    Plan { scheme, folds, repeats, seed: Seed(seed) }
}

#[test]
fn every_scheme_covers_each_row_once_and_keeps_replicates_together() {
    for (seed, scheme) in (0..120).zip(
        [Scheme::Random, Scheme::Stratified, Scheme::Systematic, Scheme::Loo].into_iter().cycle(),
    ) {
        let mut stream = Seed(seed).stream();
        let (mixes, count, share) =
            (10 + stream.below(40), 2 + stream.below(9), stream.between(0.15, 0.5));
        let mut mix_of: Vec<usize> =
            (0..mixes).flat_map(|mix| vec![mix; 1 + stream.below(3)]).collect();
        stream.shuffle(&mut mix_of);
        let lines: String =
            mix_of.iter().map(|mix| format!("{mix},{}\n", stream.below(100))).collect();
        let data = unscreened(format!("x,y\n{lines}"));

        let folds = plan(scheme, count, 2, seed).folds(&data, &data.all_rows()).unwrap();
        let part =
            split::hold_out(&data, &data.all_rows(), scheme, share, Seed(seed), "test").unwrap();
        for Fold { train, test, .. } in folds.iter().chain([&part]) {
            let trained: HashSet<usize> = train.iter().map(|&row| mix_of[row]).collect();
            assert!(test.iter().all(|&row| !trained.contains(&mix_of[row])));
            assert_eq!(train.len() + test.len(), data.rows());
        }
        assert!((part.test.len() as f64 - share * data.rows() as f64).abs() <= 3.0, "{scheme:?}");
        let (first, second) = folds.split_at(if scheme == Scheme::Loo { mixes } else { count });
        let mut tested: Vec<usize> = first.iter().flat_map(|fold| fold.test.clone()).collect();
        tested.sort_unstable();
        assert_eq!(tested, data.all_rows());
        let sizes = sorted(first.iter().map(|fold| fold.test.len() as f64));
        assert!(sizes[sizes.len() - 1] - sizes[0] <= 3.0, "{sizes:?}");
        let is_redealt = first.iter().zip(second).any(|(first, second)| first.test != second.test);
        assert_eq!(is_redealt, matches!(scheme, Scheme::Random | Scheme::Stratified));
    }
}

#[test]
fn systematic_takes_every_kth_row_and_stratified_evens_out_the_target() {
    let data = from_law(200, 1, |_, noise| noise.exp());
    let folds = |scheme| plan(scheme, 10, 1, 1).folds(&data, &data.all_rows()).unwrap();
    assert!(folds(Scheme::Systematic)[2].test.iter().copied().eq((2..200).step_by(10)));
    let part =
        split::hold_out(&data, &data.all_rows(), Scheme::Systematic, 0.2, Seed(1), "test").unwrap();
    assert!(part.test.into_iter().eq((4..200).step_by(5)));
    let unevenness = |scheme| {
        variance(
            &folds(scheme)
                .iter()
                .map(|fold| mean(&data.target.at(&fold.test).map(f64::ln).collect::<Vec<_>>()))
                .collect::<Vec<_>>(),
        )
    };
    assert!(unevenness(Scheme::Stratified) < 0.1 * unevenness(Scheme::Random));
}

#[test]
fn the_sklearn_split_deals_scikit_learns_very_rows() {
    let fixture: Value = serde_json::from_str(include_str!("../fixtures/statistics.json")).unwrap();
    for case in fixture["splits"].as_array().unwrap() {
        let [rows, folds, seed] = ["rows", "folds", "seed"].map(|key| case[key].as_u64().unwrap());
        let data = from_law(rows as usize, 1, |_, noise| noise);
        let tests = |rows: &[usize], repeats| {
            json!(
                plan(Scheme::Sklearn, folds as usize, repeats, seed)
                    .folds(&data, rows)
                    .unwrap()
                    .iter()
                    .map(|fold| &fold.test)
                    .collect::<Vec<_>>()
            )
        };
        let part =
            split::hold_out(&data, &data.all_rows(), Scheme::Sklearn, 0.25, Seed(seed), "test")
                .unwrap();
        assert_eq!(
            [json!(&part.train[..]), json!(part.test)],
            ["train", "test"].map(|key| case[key].clone())
        );
        assert_eq!(
            [tests(&part.train, 1), tests(&data.all_rows(), 2)],
            ["folds_of_train", "repeated"].map(|key| case[key].clone())
        );
    }
}

#[test]
fn replicates_of_a_random_target_flatter_only_the_sklearn_split_which_says_so() {
    let mut stream = Seed(3).stream();
    let mix =
        |_| format!("{:.3},{:.3},{:.3}\n", stream.unit(), stream.unit(), stream.normal()).repeat(3);
    let sandbox =
        Sandbox::new().with("t.csv", format!("a,b,y\n{}", (0..20).map(mix).collect::<String>()));
    let line = "cv t.csv --target y --model knn --set knn.n_neighbors=1";
    assert!(sandbox.json(line)["models"][0]["cv"]["r2"].as_f64().unwrap() <= 0.0);
    let flattered = sandbox.json(&format!("{line} --split sklearn"));
    assert!(
        flattered["models"][0]["cv"]["r2"].as_f64().unwrap() > 0.9
            && flattered["cv_twins"].as_u64().unwrap() > 55
    );
    assert!(
        sandbox
            .run(&format!("{line} --split sklearn --test-share 0.25"))
            .err
            .contains("of 15 test rows have a twin")
    );
}

#[test]
fn three_way_fits_70_ranks_on_15_and_tests_on_15() {
    let sandbox = Sandbox::new().with("t.csv", lab_csv(200));
    sandbox.run("run --data t.csv --target y --model mean --split three-way --out o").succeeds();
    let folds = sandbox.read("o/folds.csv");
    assert!(
        column(&folds, "fold") == ["validation", "test"] && numbers(&folds, "rows") == [30.0, 30.0],
        "{folds}"
    );
    assert_eq!(
        subgrade::checkpoint::Checkpoint::load(&sandbox.path("o/models/mean.safetensors"))
            .unwrap()
            .origin
            .rows,
        140
    );
}

#[test]
fn leave_one_out_has_a_pooled_r2_and_none_per_fold() {
    let rows: String = (0..12).map(|row| format!("{},{}\n", row * row, row % 4 * row)).collect();
    let report = Sandbox::new()
        .with("t.csv", format!("x,y\n{rows}"))
        .json("cv t.csv --target y --model linear --split loo");
    let model = &report["models"][0];
    assert!(
        report["folds"] == 12
            && model["cv"]["r2"].is_f64()
            && model["cv_spread"]["rmse"]["sd"].is_f64()
    );
    // The target also has zeros, so relative errors are undefined.
    for undefined in [
        &model["cv_per_fold"][0]["r2"],
        &model["cv_spread"]["r2"]["mean"],
        &model["cv"]["mre"],
        &model["cv"]["a20"],
    ] {
        assert_eq!(undefined, &Value::Null);
    }
}

/// Notes which rows of a member move its training loss and which its validation loss.
#[derive(Default)]
struct Losses(Mutex<Vec<(f64, f64)>>);

impl subgrade::models::Observer for Losses {
    fn epoch(&self, reports: &[subgrade::models::EpochReport]) {
        self.0
            .lock()
            .unwrap()
            .extend(reports.iter().map(|report| (report.train_loss, report.valid_loss.unwrap())));
    }
}

#[test]
fn no_family_crosses_an_inner_split() {
    // Each soil has its own level and nothing else varies with the target, so a network that
    // validated on rows of its training soils would do as well there as in training.
    let mut stream = Seed(1).stream();
    let row = |row: usize| {
        format!(
            "{0},{1},{2},{3}\n",
            row % 5,
            (row % 5) * (row % 5) % 3,
            stream.unit(),
            [0, 9, 1, 8, 2][row % 5]
        )
    };
    let data = unscreened(format!("LL,PL,dose,y\n{}", (0..100).map(row).collect::<String>()));
    let ratio = |data: &Dataset| {
        let (kind, losses) =
            (subgrade::models::Kind::named("ann").unwrap(), std::sync::Arc::new(Losses::default()));
        let members = [crate::tables::member(
            kind,
            0..100,
            "ensemble=1 validation=0.2 epochs=60 dropout=0",
            1,
        )];
        kind.fit(data, &members, &subgrade::tensor::Device::cpu(), &(losses.clone() as _)).unwrap();
        let (train, valid) = *losses.0.lock().unwrap().last().unwrap();
        valid / train
    };
    let (mixed, apart) = (ratio(&data), ratio(&data.by_family().unwrap()));
    assert!(apart > 100.0 * mixed, "{mixed} and {apart}");
}
