//! The built-in tables.

use subgrade::data::{Dataset, Reading, Selection, Table};
use subgrade::numeric::stats::{mean, sorted};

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
    let soils = data.families.unwrap();
    assert!(soils.count == 30 && soils.names() == ["LL", "PL", "PI", "OMC", "MDD"]);
}

/// Yeh's data set has a mean strength of 35.82 MPa.
#[test]
fn the_concrete_table_is_whole() {
    let data = builtin("concrete", "");
    assert!(!data.synthetic && data.rows() == 1030 && data.inputs.columns.len() == 8);
    assert!((mean(&data.target.values) - 35.818).abs() < 1e-3);
}
