//! Figures of held-out predictions against observations.

use std::collections::HashSet;

use kuva::prelude::{BandPlot, LegendShape, Plot, ReferenceLine, ScatterPlot, ViolinPlot};

use super::chart::{
    BLUE, COLOURS, Chart, Figure, GREY, ORANGE, RED, USUAL, WIDE, curve, legend, points, short,
    thinned,
};
use super::{Exhibit, ModelResult};
use crate::evaluate::{Metrics, Validation};
use crate::numeric::stats::range;
use crate::numeric::{figure, ratio};

/// Test rows that get an interval's bar.
const MOST_BARS: usize = 100;

/// A held-out row.
#[derive(Clone, Copy)]
pub(super) struct Point {
    row: usize,
    pub observed: f64,
    pub predicted: f64,
}

impl Exhibit<'_> {
    /// Those of the first repeat.
    pub(super) fn held_out(&self, validation: &Validation) -> Vec<Point> {
        let rows = validation
            .fitted()
            .filter(|(fold, _)| fold.repeat == 0)
            .flat_map(|(fold, own)| fold.test.iter().zip(own));
        rows.map(|(&row, &predicted)| Point {
            row,
            observed: self.data.target.values[row],
            predicted,
        })
        .collect()
    }

    fn test_part(&self, result: &ModelResult) -> Option<ScatterPlot> {
        let test = result.held_out.test.as_ref()?;
        let all = self.held_out(test);
        let shown = Vec::from_iter(all.iter().step_by(all.len().div_ceil(MOST_BARS).max(1)));
        let plot = points(shown.iter().map(|own| (own.observed, own.predicted)), ORANGE)
            .with_marker_opacity(1.0);
        let families = self.data.families.as_ref().filter(|families| !families.named);
        let trained: HashSet<usize> = families
            .iter()
            .flat_map(|families| test.folds[0].train.iter().map(|&row| families.of_rows[row]))
            .collect();
        let reach = |own: &&Point| {
            let is_new =
                families.is_some_and(|families| !trained.contains(&families.of_rows[own.row]));
            let [low, high] = self
                .checkpoint(&result.model)?
                .intervals
                .as_ref()?
                .around(own.predicted, is_new)
                .ok()?;
            Some((own.predicted - low, high - own.predicted))
        };
        Some(match shown.iter().map(reach).collect::<Option<Vec<_>>>() {
            Some(reaches) => plot.with_y_err_asymmetric(reaches),
            None => plot,
        })
    }

    fn parity(
        &self,
        title: String,
        (metrics, validation): (Metrics, &Validation),
        test: Option<ScatterPlot>,
    ) -> Figure {
        let (all, target) = (self.held_out(validation), self.label(&self.comparison.target));
        let [low, high] = range(&self.data.target.values);
        let ends = [low, 0f64.clamp(low, high), high];
        let band = |share: f64| {
            let edge = |side: f64| ends.map(|end| end + side * share * end.abs());
            BandPlot::new(ends, edge(-1.0), edge(1.0))
                .with_color(if share > 0.1 { "#cccccc" } else { GREY })
                .with_opacity(0.35)
                .into()
        };
        let mut plots: Vec<Plot> = vec![
            band(0.2),
            band(0.1),
            curve(ends.map(|end| (end, end)), COLOURS[6]).with_stroke_width(0.8).into(),
        ];
        let mut entries = vec![("out of fold", BLUE, LegendShape::Circle)];
        entries.extend(test.as_ref().map(|_| ("test", ORANGE, LegendShape::Circle)));
        entries.extend([
            ("fitted line", RED, LegendShape::Line),
            ("±10%", "#cacaca", LegendShape::Rect),
            ("±20%", "#ededed", LegendShape::Rect),
        ]);
        let entries =
            legend(entries.into_iter().map(|(label, colour, shape)| (label, colour.into(), shape)));
        let bars = if test.is_some() { " Bars are prediction intervals." } else { "" };
        plots.extend(test.map(Plot::from));
        plots.push(points(all.iter().map(|own| (own.observed, own.predicted)), BLUE).into());
        let line = metrics.slope.zip(metrics.intercept);
        plots.extend(line.map(|(slope, intercept)| {
            curve(ends.map(|end| (end, intercept + slope * end)), RED).with_dashed().into()
        }));
        let caption = format!(
            "Out of fold: RMSE {}, R² {}. The fitted line has slope {} and intercept {}.{bars}",
            figure(Some(metrics.rmse)),
            ratio(metrics.r2),
            ratio(metrics.slope),
            figure(metrics.intercept)
        );
        Chart::new(plots, [&format!("Observed {target}"), &format!("Predicted {target}")], USUAL)
            .with(|layout| layout.with_legend_entries(entries))
            .titled(title, caption)
    }

    pub(super) fn parities(&self) -> Vec<Figure> {
        let usual = |own: &ModelResult| {
            Some(self.parity(
                format!("Parity plot of {}", own.model),
                (own.cv?, &own.held_out.cv),
                self.test_part(own),
            ))
        };
        let unseen = |own: &ModelResult| {
            Some(self.parity(
                format!("Parity plot of {} on unseen families", own.model),
                (own.cv_unseen_group?, own.held_out.unseen.as_ref()?),
                None,
            ))
        };
        let mut all = Vec::from_iter(self.scored().into_iter().filter_map(usual));
        all.splice(all.len().min(1)..all.len().min(1), self.comparison.best().and_then(unseen));
        all
    }

    /// The winner's, and every model's violin.
    pub(super) fn residuals(&self) -> Vec<Figure> {
        let Some(best) = self.comparison.best() else { return Vec::new() };
        let (mut all, target) =
            (self.held_out(&best.held_out.cv), self.label(&self.comparison.target));
        all.sort_by_key(|own| own.row);
        let by_row = |value: fn(&Point) -> f64| {
            all.iter().map(move |own| (self.data.origins[own.row] as f64 + 1.0, value(own)))
        };
        let rows = vec![
            points(by_row(|own| own.observed), BLUE).with_legend("observed").into(),
            points(by_row(|own| own.predicted), ORANGE).with_legend("predicted").into(),
            points(by_row(|own| own.observed - own.predicted), GREY)
                .with_size(1.8)
                .with_legend("error")
                .into(),
        ];
        let (residual, zero) =
            (format!("Residual of {target}"), ReferenceLine::horizontal(0.0).with_color(GREY));
        let cloud =
            points(all.iter().map(|own| (own.predicted, own.observed - own.predicted)), BLUE);
        let spread = best
            .breusch_pagan
            .map(|test| {
                format!(
                    " Breusch-Pagan test that their spread is even: p = {}.",
                    figure(Some(test.p_value))
                )
            })
            .unwrap_or_default();
        let (mut violins, mut names) =
            (ViolinPlot::new().with_color(COLOURS[4]).with_horizontal(true), Vec::new());
        for own in self.scored().into_iter().rev() {
            let all = self.held_out(&own.held_out.cv);
            violins = violins.with_group(
                short(&own.model),
                thinned(all.len())
                    .into_iter()
                    .map(|place| all[place].observed - all[place].predicted),
            );
            names.push(short(&own.model));
        }
        let height = 110.0 + 40.0 * names.len() as f64;
        vec![
            Chart::new(rows, ["Row of the table", &target], WIDE).titled(
                format!("Observed, predicted and error by row for {}", best.model),
                "Each row is predicted by a fit that did not see it.",
            ),
            Chart::new(vec![cloud.into()], [&format!("Predicted {target}"), &residual], USUAL)
                .with(|layout| layout.with_reference_line(zero))
                .titled(
                    format!("Residuals of {}", best.model),
                    format!("Observed less predicted, out of fold.{spread}"),
                ),
            Chart::of_rows(vec![violins.into()], names, &residual)
                .with(|layout| layout.with_height(height))
                .titled("Violins of the residuals", "Narrow and centred on 0 is good."),
        ]
    }
}
