use std::path::PathBuf;

use super::output::{self, Terminal, figure, ratio};
use crate::Result;
use crate::explain::{Dependence, Reduction};
use crate::numeric::stats::mean;
use crate::study::{self, Explaining, Explanation, Ranked};

const SHOWN_PAIRS: usize = 5;

/// Attribute a saved model's predictions to its inputs: SHAP values, importances and dependence
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  subgrade explain cbr.safetensors tests.csv --importance permutation --dependence OPC"
)]
pub struct Arguments {
    /// A file that `train` or `run` saved
    model: PathBuf,
    /// A file, `-` for standard input, or a built-in table; columns are matched by name
    data: PathBuf,
    /// Prints each row's SHAP values as CSV instead of the ranking
    #[arg(long, conflicts_with = "json", help_heading = "Output")]
    csv: bool,
    #[command(flatten)]
    options: Explaining,
}

fn ranking(explanation: &Explanation) -> String {
    let total: f64 = explanation.ranking.iter().map(|own| own.mean_abs_shap).sum();
    let share = |share: f64| if share.is_finite() { format!("{share:.1}%") } else { "-".into() };
    type Column<'a> = (&'a str, &'a dyn Fn(&Ranked) -> Option<String>);
    let columns: [Column; 7] = [
        ("input", &|own| Some(own.feature.clone())),
        ("mean |SHAP|", &|own| Some(figure(Some(own.mean_abs_shap)))),
        ("share", &|own| Some(share(100.0 * own.mean_abs_shap / total))),
        ("RMSE rise if shuffled", &|own| {
            own.permutation.map(|own| format!("{} ± {}", figure(Some(own.mean)), figure(own.sd)))
        }),
        ("gain", &|own| own.gain.map(share)),
        ("sensitivity", &|own| own.sensitivity.map(share)),
        ("|slope| × SD", &|own| own.gradient.map(|own| figure(Some(own)))),
    ];
    let header: Vec<&str> = columns
        .iter()
        .filter(|(_, cell)| cell(&explanation.ranking[0]).is_some())
        .map(|own| own.0)
        .collect();
    output::table(
        &header,
        explanation
            .ranking
            .iter()
            .map(|own| columns.iter().filter_map(|(_, cell)| cell(own)).collect()),
        1,
    )
}

fn dependence(own: &Dependence) -> String {
    let label = |axis: usize, place: usize| {
        let axis = &own.axes[axis];
        if axis.levels.is_some() { axis.label(place) } else { figure(Some(axis.values[place])) }
    };
    let across = own.axes.get(1).map_or(1, |axis| axis.values.len());
    let header: Vec<String> = match &own.axes[..] {
        [first, second] => [format!("{} \\ {}", first.feature, second.feature)]
            .into_iter()
            .chain((0..across).map(|place| label(1, place)))
            .collect(),
        _ => vec![own.axes[0].feature.clone(), "mean prediction".into()],
    };
    let rows = own.average.chunks(across).enumerate().map(|(place, values)| {
        [label(0, place)]
            .into_iter()
            .chain(values.iter().map(|&value| figure(Some(value))))
            .collect()
    });
    output::table(&header.iter().map(String::as_str).collect::<Vec<_>>(), rows, 1)
}

pub fn reduction(own: &Reduction) -> String {
    let whole = ["all".into(), String::new(), figure(Some(own.cv.rmse)), ratio(own.cv.r2)];
    let rows = own.reduced.iter().map(|part| {
        let kept = own.features.iter().zip(&part.kept).filter(|(_, share)| **share > 0.0);
        let kept = kept.map(|(name, &share)| {
            if share < 1.0 { format!("{name} ({:.0}%)", 100.0 * share) } else { name.clone() }
        });
        let tests =
            [part.test.corrected, part.test.plain].map(|test| ratio(test.map(|test| test.p_value)));
        let lead = [
            part.k.to_string(),
            kept.collect::<Vec<_>>().join(", "),
            figure(Some(part.cv.rmse)),
            ratio(part.cv.r2),
        ];
        lead.into_iter().chain(tests).collect()
    });
    format!(
        "{} with fewer inputs; the folds' rankings agree at a Spearman correlation of {}\n{}",
        own.model,
        ratio(own.fold_agreement),
        output::table(
            &["k", "kept (share of folds)", "RMSE", "R²", "p corrected", "p plain"],
            [whole.into()].into_iter().chain(rows),
            2
        )
    )
}

fn text(explanation: &Explanation) -> String {
    let (Explanation { model, target, rows, .. }, own) = (explanation, &explanation.attribution);
    let mut parts = vec![
        format!(
            "{model} for {target}: {} on {} rows, from a base value of {}\n",
            own.method,
            rows.len(),
            figure(Some(own.base_value))
        ),
        ranking(explanation),
    ];
    let mut lines = Vec::from_iter(own.standard_error.as_ref().map(|errors| {
        format!(
            "A value's standard error is {} on average; more --evaluations lower it.\n",
            figure(Some(mean(&errors.concat())))
        )
    }));
    for set in explanation
        .correlated
        .iter()
        .filter(|set| set.iter().any(|name| own.features.contains(name)))
    {
        lines.push(format!("{} move together, so their shares are not separable; --join {} explains them as one.\n", set.join(", "), set.join(",")));
    }
    parts.extend((!lines.is_empty()).then(|| lines.concat()));
    if let Some(means) = own.mean_interactions() {
        let mut pairs: Vec<(usize, usize)> =
            (0..means.len()).flat_map(|a| (0..a).map(move |b| (a, b))).collect();
        pairs.sort_by(|x, y| means[y.0][y.1].total_cmp(&means[x.0][x.1]));
        let row = |&(a, b): &(usize, usize)| {
            vec![
                format!("{} × {}", own.features[b], own.features[a]),
                figure(Some(2.0 * means[a][b])),
            ]
        };
        parts.push(output::table(
            &["strongest pairs", "mean |interaction|"],
            pairs.iter().take(SHOWN_PAIRS).map(row),
            1,
        ));
    }
    parts.extend(
        explanation
            .dependence
            .iter()
            .map(dependence)
            .chain(explanation.reduction.iter().map(reduction)),
    );
    let agreements = explanation.stability.iter().map(|own| {
        format!(
            "{} rank the inputs with a Spearman correlation of {}\n",
            own.models.join(" and "),
            ratio(own.spearman)
        )
    });
    parts.extend(agreements.reduce(|all, next| all + &next));
    parts.join("\n")
}

impl Arguments {
    pub fn run(self, json: bool) -> Result<()> {
        let explanation = self
            .options
            .compute
            .install(|| study::explain(&self.model, &self.data, &self.options, &Terminal))?;
        match (json, self.csv) {
            (true, _) => output::print_json(&explanation),
            (_, true) => output::print(explanation.shap_table().into_bytes()),
            _ => output::print(text(&explanation)),
        }
    }
}
