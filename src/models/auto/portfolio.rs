//! The models that a blend chooses among, and their settings.

use crate::Result;
use crate::models::{Member, Recipe, Value};

/// Its name among the diagnostics, its model, its settings, and whether it learns the logarithm.
pub(super) type Entry = (&'static str, &'static str, &'static str, bool);

const SHALLOW: &str =
    "n_estimators=400 learning_rate=0.05 max_depth=4 subsample=0.7 colsample_bynode=0.4";
const DEEP: &str = "n_estimators=600 learning_rate=0.04 max_depth=6 subsample=0.6 colsample_bynode=0.25 min_child_weight=2";
pub(super) const PORTFOLIO: &[Entry] = &[
    ("weight_ann", "ann", "", false),
    ("weight_ann_log", "ann", "hidden=64 learning_rate=0.01", true),
    ("weight_fine_ann", "ann", "embedding=24", false),
    ("weight_soft_gbdt", "soft-gbdt", "", false),
    ("weight_gaussian_process", "gaussian-process", "subset=500", false),
    ("weight_gaussian_process_log", "gaussian-process", "subset=500", true),
    ("weight_xgb", "xgb", DEEP, false),
    ("weight_xgb_log", "xgb", SHALLOW, true),
    ("weight_catb", "catb", "depth=4 learning_rate=0.08", false),
    ("weight_extra_trees", "extra-trees", "max_features=0.7", false),
    ("weight_ridge", "ridge", "", false),
    ("weight_symbolic", "symbolic", "evaluations=15000", false),
];

/// What `effort` scales.
const COUNTS: [&str; 5] = ["ensemble", "epochs", "n_estimators", "iterations", "evaluations"];
/// Networks in an ensemble whose only purpose is to be weighed.
const WEIGHED_ENSEMBLE: usize = 2;
/// With more rows one fold suffices to weigh by, and the networks take larger batches and fewer epochs.
pub(super) const MANY_ROWS: usize = 2000;

pub(super) fn recipe(
    &(_, model, settings, _): &Entry,
    member: &Member,
    is_final: bool,
) -> Result<Recipe> {
    let recipe =
        Recipe::new(model, settings.split_whitespace().filter_map(|word| word.split_once('=')))?;
    let (effort, bulk) = (
        member.params.real("effort"),
        (member.rows.len() as f64 / MANY_ROWS as f64).max(1.0).sqrt(),
    );
    let scaled = recipe.params.iter().filter_map(|(name, value)| {
        let Value::Count(count) = *value else { return None };
        let factor = match name {
            "ensemble" if !is_final => effort * WEIGHED_ENSEMBLE as f64 / count as f64,
            "epochs" => effort.min(1.0) / bulk,
            "batch_size" => bulk,
            "ensemble" | "evaluations" => effort,
            _ if COUNTS.contains(&name) => effort.min(1.0),
            _ => return None,
        };
        Some((name, Value::Count(((count as f64 * factor).round() as usize).max(1))))
    });
    recipe.with(scaled)
}
