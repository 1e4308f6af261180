//! Figures of what drives a model.

use std::collections::HashMap;

use kuva::prelude::{ColorMap, LegendShape, Plot, ReferenceLine};

use super::chart::{
    BLUE, Chart, Figure, GREY, RED, SMALL, USUAL, curve, legend, points, short, shortened, thinned,
};
use super::{Exhibit, Explanation};
use crate::data::Column;
use crate::explain::{Axis, Dependence};
use crate::numeric::figure;
use crate::numeric::stats::{range, ranks};

const MOST_RANKED: usize = 20;
const MOST_STEPS: usize = 10;
const MOST_DEPENDENCES: usize = 6;
const MOST_LEVELS: usize = 12;
/// Places along a swarm's axis, within which points are stacked.
const SWARM_BINS: f64 = 60.0;

struct Drivers<'a> {
    model: &'a str,
    target: String,
    explanation: &'a Explanation,
    /// The inputs of the explained rows, which are the players.
    columns: Vec<Column>,
    ranking: Vec<usize>,
}

impl Drivers<'_> {
    fn values(&self, player: usize) -> impl Iterator<Item = f64> {
        self.explanation.attribution.shap.iter().map(move |row| row[player])
    }

    fn bars(&self) -> Vec<Figure> {
        let (top, own) = (
            &self.explanation.ranking[..self.ranking.len().min(MOST_RANKED)],
            &self.explanation.attribution,
        );
        let shap = Chart::bars(
            top.iter().map(|own| (own.feature.clone(), own.mean_abs_shap, None)),
            &format!("Mean |SHAP| of {}", self.target),
        );
        let mut all = vec![shap.titled(
            format!("SHAP bars of {}", self.model),
            format!("By {}, on {} rows.", own.method, own.shap.len()),
        )];
        if let Some(rises) = top
            .iter()
            .map(|own| own.permutation.map(|rise| (own.feature.clone(), rise.mean, rise.sd)))
            .collect::<Option<Vec<_>>>()
        {
            all.push(
                Chart::bars(rises.into_iter(), &format!("Rise in RMSE of {}", self.target)).titled(
                    format!("Permutation importance of {}", self.model),
                    "On the test part, with the standard deviation over shuffles.",
                ),
            );
        }
        if let Some(shares) = top
            .iter()
            .map(|own| Some((own.feature.clone(), own.sensitivity?, None)))
            .collect::<Option<Vec<_>>>()
        {
            all.push(Chart::bars(shares.into_iter(), "Share of the change (%)").titled(
                format!("Sensitivity of {}", self.model),
                "How far the prediction moves when one input varies.",
            ));
        }
        all
    }

    fn beeswarm(&self) -> Figure {
        let top = Vec::from_iter(self.ranking.iter().copied().take(MOST_RANKED).rev());
        let ([low, high], mut plots) =
            (range(&self.explanation.attribution.shap.concat()), Vec::<Plot>::new());
        for (&player, height) in top.iter().zip(1..) {
            let (column, values, mut stacks) = (
                &self.columns[player],
                Vec::from_iter(self.values(player)),
                HashMap::<i64, u32>::new(),
            );
            let (order, rows) = (ranks(&column.values), thinned(values.len()));
            let mut stacked = |row: &usize| {
                let count = stacks
                    .entry((SWARM_BINS * (values[*row] - low) / (high - low)) as i64)
                    .or_default();
                *count += 1;
                f64::from(*count / 2) * if *count % 2 == 0 { 1.0 } else { -1.0 }
            };
            let lifts = Vec::from_iter(rows.iter().map(&mut stacked));
            let step = 0.38 / range(&lifts)[1].max(5.0);
            let colour = |&row: &usize| {
                if column.levels.is_some() || column.values[row].is_nan() {
                    GREY.into()
                } else {
                    ColorMap::Viridis.map(0.9 * order[row] / values.len() as f64)
                }
            };
            let swarm = points(
                rows.iter()
                    .zip(lifts)
                    .map(|(&row, lift)| (values[row], f64::from(height) + step * lift)),
                GREY,
            );
            plots.push(
                swarm
                    .with_colors(rows.iter().map(colour))
                    .with_size(1.8)
                    .with_marker_opacity(0.85)
                    .into(),
            );
        }
        let entries = legend(
            [("high", 0.9), ("middle", 0.45), ("low", 0.0)]
                .map(|(label, share)| (label, ColorMap::Viridis.map(share), LegendShape::Circle)),
        );
        Chart::of_rows(
            plots,
            top.iter().map(|&player| short(&self.columns[player].name)).collect(),
            &format!("SHAP value of {}", self.target),
        )
        .with(|layout| {
            layout
                .with_legend_entries(entries)
                .with_reference_line(ReferenceLine::vertical(0.0).with_color(GREY))
        })
        .titled(
            format!("SHAP beeswarm of {}", self.model),
            "A point per row, coloured by the input's value; grey for a category or a blank.",
        )
    }

    /// Of the row with the highest prediction.
    fn waterfall(&self) -> Option<Figure> {
        let own = &self.explanation.attribution;
        let row = (0..own.predictions.len())
            .max_by(|&a, &b| own.predictions[a].total_cmp(&own.predictions[b]))?;
        let name = |column: &Column| {
            format!(
                "{} = {}",
                short(&column.name),
                if column.levels.is_some() {
                    shortened(&column.text(row), 10)
                } else {
                    figure(Some(column.values[row]))
                }
            )
        };
        let mut steps =
            Vec::from_iter(self.columns.iter().map(name).zip(own.shap[row].iter().copied()));
        steps.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        if steps.len() > MOST_STEPS {
            let rest = steps.split_off(MOST_STEPS - 1);
            steps.push((format!("{} others", rest.len()), rest.iter().map(|step| step.1).sum()));
        }
        steps.reverse();
        let (mut total, mut plots) = (own.base_value, Vec::<Plot>::new());
        for (&(_, step), height) in steps.iter().zip((1..).map(f64::from)) {
            let bar = curve(
                [(total, height), (total + step, height)],
                if step < 0.0 { BLUE } else { RED },
            )
            .with_stroke_width(15.0);
            total += step;
            plots.extend([
                curve([(total, height - 0.3), (total, height + 1.3)], GREY)
                    .with_stroke_width(0.6)
                    .into(),
                bar.into(),
            ]);
        }
        let chart = Chart::of_rows(
            plots,
            steps.into_iter().map(|step| step.0).collect(),
            &format!("Predicted {}", self.target),
        );
        let caption = format!(
            "From the base value {} at the bottom to the highest prediction, {}. Red raises it, and blue lowers it.",
            figure(Some(own.base_value)),
            figure(Some(total))
        );
        Some(chart.titled(
            format!("SHAP waterfall of {} for row {}", self.model, self.explanation.rows[row]),
            caption,
        ))
    }

    fn dependence(&self, player: usize, label: &str) -> Option<Figure> {
        let (column, shap) = (&self.columns[player], format!("SHAP value of {}", self.target));
        let pairs = column.values.iter().copied().zip(self.values(player));
        let chart = match &column.levels {
            _ if column.missing() == column.values.len() => return None,
            Some(levels) if levels.len() > MOST_LEVELS => return None,
            Some(levels) => Chart::of_rows(
                vec![points(pairs.map(|(code, value)| (value, code + 1.0)), BLUE).into()],
                levels.iter().map(|level| shortened(level, 14)).collect(),
                &shortened(&shap, 30),
            )
            .with(|layout| layout.with_width(SMALL[0]).with_height(SMALL[1])),
            None => Chart::new(vec![points(pairs, BLUE).into()], [label, &shap], SMALL),
        };
        Some(chart.titled(format!("SHAP dependence of {} on {}", self.model, column.name), ""))
    }

    fn interactions(&self) -> Option<Figure> {
        let (means, top) = (
            self.explanation.attribution.mean_interactions()?,
            &self.ranking[..self.ranking.len().min(MOST_RANKED)],
        );
        let values = Vec::from_iter(top.iter().map(|&a| {
            Vec::from_iter(top.iter().map(|&b| if a == b { 0.0 } else { 2.0 * means[a][b] }))
        }));
        let names = Vec::from_iter(top.iter().map(|&player| self.columns[player].name.clone()));
        let caption = format!(
            "The mean size of what each pair adds to {} beyond its two inputs alone. The diagonal is left empty.",
            self.target
        );
        (range(&values.concat())[1] > 0.0).then(|| {
            Chart::matrix(&names, &values, ColorMap::Blues, "Mean |interaction|")
                .titled(format!("SHAP interaction matrix of {}", self.model), caption)
        })
    }
}

impl Exhibit<'_> {
    fn surface(&self, model: &str, own: &Dependence) -> Option<Figure> {
        let [up, across] = &own.axes[..] else { return None };
        let target = self.label(&self.comparison.target);
        let rows = own.average.chunks(across.values.len()).map(Vec::from).collect();
        let ticks = |axis: &Axis| {
            Vec::from_iter((0..axis.values.len()).map(|place| {
                axis.levels.as_ref().map_or_else(
                    || figure(Some(axis.values[place])),
                    |levels| shortened(&levels[place], 12),
                )
            }))
        };
        let titles = [
            self.label(&across.feature),
            self.label(&up.feature),
            format!("Mean predicted {target}"),
        ];
        let chart = Chart::grid(
            rows,
            [ticks(across), ticks(up)],
            ColorMap::Viridis,
            titles.each_ref().map(|own| &**own),
            [USUAL[0], 520.0],
        );
        let is_legible = own.axes.iter().all(|axis| axis.values.len() <= 2 * MOST_LEVELS);
        is_legible.then(|| chart.titled(format!("Partial dependence of {model} on {} and {}", up.feature, across.feature), "The mean prediction with both inputs set. Some pairs may not occur in any real specimen."))
    }

    /// The figures of the whole model, and those of single inputs.
    pub(super) fn drivers(&self, explanation: &Explanation) -> [Vec<Figure>; 2] {
        let rows = Vec::from_iter(
            explanation
                .rows
                .iter()
                .filter_map(|row| self.data.origins.binary_search(&(row - 1)).ok()),
        );
        let own = Drivers {
            model: &explanation.model,
            target: self.label(&explanation.target),
            explanation,
            columns: self.data.inputs.select(&rows).columns,
            ranking: explanation.attribution.ranking(),
        };
        let mut all = own.bars();
        all.insert(1, own.beeswarm());
        all.extend(
            own.waterfall().into_iter().chain(own.interactions()).chain(
                explanation.dependence.iter().filter_map(|pair| self.surface(own.model, pair)),
            ),
        );
        [
            all,
            own.ranking
                .iter()
                .take(MOST_DEPENDENCES)
                .filter_map(|&player| {
                    own.dependence(player, &self.label(&own.columns[player].name))
                })
                .collect(),
        ]
    }
}
