//! Folds, and the built-in tables that they are dealt from.

use std::collections::HashSet;

use subgrade::data::{Dataset, Reading, Selection, Table, split};
use subgrade::numeric::random::Seed;
use subgrade::numeric::stats::{mean, sorted};

use crate::tables::{all_rows, dataset};

#[test]
fn folds_cover_each_row_once_and_keep_replicates_together() {
    for seed in 0..50 {
        let mut stream = Seed(seed).stream();
        let (mixes, count) = (10 + stream.below(40), 2 + stream.below(9));
        let mut mix_of: Vec<usize> =
            (0..mixes).flat_map(|mix| vec![mix; 1 + stream.below(3)]).collect();
        stream.shuffle(&mut mix_of);
        let lines: String =
            mix_of.iter().map(|mix| format!("{},{}\n", 2 * mix, stream.below(100))).collect();
        let data = dataset(format!("x,y\n{lines}")).unwrap();

        let folds = split::folds(&data, &all_rows(&data), count, 2, Seed(seed)).unwrap();
        let (rest, test) = split::hold_out(&data, 0.25, Seed(seed)).unwrap();
        for (train, test) in
            folds.iter().map(|fold| (&fold.train[..], &fold.test)).chain([(&rest[..], &test)])
        {
            let trained: HashSet<usize> = train.iter().map(|&row| mix_of[row]).collect();
            assert!(test.iter().all(|&row| !trained.contains(&mix_of[row])));
            assert_eq!(train.len() + test.len(), data.rows());
        }
        let mut tested: Vec<usize> =
            folds[..count].iter().flat_map(|fold| fold.test.clone()).collect();
        tested.sort_unstable();
        assert_eq!(tested, all_rows(&data));
        let sizes = sorted(folds.iter().map(|fold| fold.test.len() as f64));
        assert!(sizes[sizes.len() - 1] - sizes[0] <= 5.0, "{sizes:?}");
        assert!(
            folds[..count]
                .iter()
                .zip(&folds[count..])
                .any(|(first, second)| first.test != second.test)
        );
    }
}

fn builtin(name: &str, features: &str) -> Dataset {
    let selection = Selection {
        features: features.split_whitespace().map(String::from).collect(),
        ..Selection::default()
    };
    Dataset::new(&Table::open(name.as_ref(), &Reading::default()).unwrap(), &selection).unwrap()
}

/// The ranges are those that the CBR study states for its own 335 tests.
#[test]
fn the_synthetic_table_has_both_feature_sets_within_the_studys_ranges() {
    let data = builtin("cbr", "");
    assert!(data.synthetic && data.rows() == 335);
    #[rustfmt::skip]
    let ranges = [(20., 60.), (15., 30.), (5., 30.), (10., 30.), (1.4, 1.8), (0., 8.), (0., 60.), (0., 12.), (0., 12.), (0., 20.), (0., 20.), (0., 35.), (2., 67.)];
    assert_eq!(data.inputs.columns.len(), 12);
    for (column, (low, high)) in data.inputs.columns.iter().chain([&data.target]).zip(ranges) {
        let values = sorted(column.values.iter().copied());
        assert!(
            values[0] >= low && values[334] <= high && values[334] - values[0] > 0.5 * (high - low),
            "{}",
            column.name
        );
    }
    let reduced = builtin("cbr", "ToA SM LL PL PI OMC MDD");
    assert!(reduced.inputs.columns[0].levels.as_ref().unwrap().contains(&"None".into()));
    assert_eq!(builtin("cbr", "LL PL").blocks.iter().max(), Some(&29), "30 soils");
}

/// Yeh's data set has a mean strength of 35.82 MPa.
#[test]
fn the_concrete_table_is_whole() {
    let data = builtin("concrete", "");
    assert!(!data.synthetic && data.rows() == 1030 && data.inputs.columns.len() == 8);
    assert!((mean(&data.target.values) - 35.818).abs() < 1e-3);
}
