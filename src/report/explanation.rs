//! What `explain` found, which is also its JSON, and the same as CSV.

use serde::{Deserialize, Serialize};

use crate::data::{CsvText, figure_cell as cell};
use crate::explain::{Attribution, Dependence, Importance, Reduction, Stability};
use crate::models::Gradients;

/// A row of the ranked table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ranked {
    pub feature: String,
    pub mean_abs_shap: f64,
    pub permutation: Option<Importance>,
    /// Per cent, as is `sensitivity`.
    pub gain: Option<f64>,
    pub sensitivity: Option<f64>,
    pub gradient: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Explanation {
    pub model: String,
    pub target: String,
    #[serde(flatten)]
    pub attribution: Attribution,
    /// The explained rows, from 1 below the header.
    pub rows: Vec<usize>,
    pub background_rows: usize,
    pub ranking: Vec<Ranked>,
    pub correlated: Vec<Vec<String>>,
    /// Per row, the slope in each of the model's columns.
    pub gradients: Option<Gradients>,
    pub dependence: Vec<Dependence>,
    pub reduction: Vec<Reduction>,
    pub stability: Vec<Stability>,
    /// Spent on the SHAP values.
    pub seconds: f64,
}

pub fn reduction_table(all: &[Reduction]) -> Option<CsvText> {
    let lead = ["model", "k", "rmse", "mae", "r2", "p_corrected", "p_plain"].map(String::from);
    let mut text = CsvText::new(
        lead.into_iter().chain(all.first()?.features.iter().map(|name| format!("kept_{name}"))),
    );
    for own in all {
        let whole = (own.features.len(), own.cv, [None; 2], vec![1.0; own.features.len()]);
        let parts = own.reduced.iter().map(|part| {
            (part.k, part.cv, [part.test.corrected, part.test.plain], part.kept.clone())
        });
        for (k, cv, tests, kept) in [whole].into_iter().chain(parts) {
            let figures = [Some(k as f64), Some(cv.rmse), Some(cv.mae), cv.r2]
                .into_iter()
                .chain(tests.map(|test| test.map(|test| test.p_value)));
            text.row(
                [own.model.clone()]
                    .into_iter()
                    .chain(figures.chain(kept.into_iter().map(Some)).map(cell)),
            );
        }
    }
    Some(text)
}

impl Explanation {
    /// Only the rankings, for a study's JSON.
    pub(super) fn briefly<S: serde::Serializer>(all: &[Self], out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(all.iter().map(|own| serde_json::json!({ "model": own.model, "method": own.attribution.method, "ranking": own.ranking })))
    }

    /// `all` is in the order of the features.
    pub fn add_permutation(&mut self, all: &[Importance]) {
        self.ranking
            .iter_mut()
            .zip(self.attribution.ranking())
            .for_each(|(own, player)| own.permutation = Some(all[player]));
    }

    /// A row per explained row: its prediction, the base, and its SHAP values.
    pub fn shap_table(&self) -> CsvText {
        let Attribution { predictions, base_value, shap, features, .. } = &self.attribution;
        let mut text = CsvText::new(
            ["row", "prediction", "base_value"]
                .map(String::from)
                .into_iter()
                .chain(features.iter().map(|name| format!("shap_{name}"))),
        );
        for ((&row, prediction), shap) in self.rows.iter().zip(predictions).zip(shap) {
            text.row([row as f64, *prediction, *base_value].iter().chain(shap).map(f64::to_string));
        }
        text
    }

    /// Every table that has rows, by name. `columns` names the gradients.
    pub fn tables(&self, columns: &[String]) -> Vec<(&'static str, CsvText)> {
        let features = &self.attribution.features;
        let mut ranking = CsvText::new([
            "feature",
            "mean_abs_shap",
            "permutation",
            "permutation_sd",
            "gain",
            "sensitivity",
            "gradient",
        ]);
        for own in &self.ranking {
            let (mean, sd) = own.permutation.map_or((None, None), |own| (Some(own.mean), own.sd));
            ranking.row(
                [own.feature.clone()].into_iter().chain(
                    [Some(own.mean_abs_shap), mean, sd, own.gain, own.sensitivity, own.gradient]
                        .map(cell),
                ),
            );
        }
        let mut tables = vec![("shap", self.shap_table()), ("importance", ranking)];
        for (name, header, all) in [
            ("shap-errors", &features[..], &self.attribution.standard_error),
            ("gradients", columns, &self.gradients),
        ] {
            let mut text =
                CsvText::new(["row"].into_iter().chain(header.iter().map(String::as_str)));
            for (&row, values) in self.rows.iter().zip(all.iter().flatten()) {
                text.row([row as f64].iter().chain(values).map(f64::to_string));
            }
            tables.extend(all.is_some().then_some((name, text)));
        }
        if let Some(all) = &self.attribution.interactions {
            let mut text = CsvText::new(
                ["row", "feature"].into_iter().chain(features.iter().map(String::as_str)),
            );
            for (row, matrix) in self.rows.iter().zip(all) {
                for (feature, values) in features.iter().zip(matrix) {
                    text.row(
                        [row.to_string(), feature.clone()]
                            .into_iter()
                            .chain(values.iter().map(f64::to_string)),
                    );
                }
            }
            tables.push(("interactions", text));
        }
        let mut curves = CsvText::new([
            "feature",
            "value",
            "second_feature",
            "second_value",
            "row",
            "prediction",
        ]);
        for own in &self.dependence {
            let rows = self.rows.iter().map(usize::to_string).zip(own.ice.iter().flatten());
            for (row, curve) in [("mean".into(), &own.average)].into_iter().chain(rows) {
                for (point, prediction) in curve.iter().enumerate() {
                    let mut cells: Vec<String> = own
                        .axes
                        .iter()
                        .zip(own.places(point))
                        .flat_map(|(axis, place)| [axis.feature.clone(), axis.label(place)])
                        .collect();
                    cells.resize(4, String::new());
                    curves.row(cells.into_iter().chain([row.clone(), prediction.to_string()]));
                }
            }
        }
        tables.extend((!self.dependence.is_empty()).then_some(("dependence", curves)));
        tables.extend(reduction_table(&self.reduction).map(|text| ("reduction", text)));
        tables
    }
}
