//! Figures of how a score moves: with epochs, trials, rows, folds, inputs and shuffled targets.

use kuva::prelude::{Plot, ReferenceLine};

use super::chart::{
    BLUE, Chart, Figure, GREY, ORANGE, RED, USUAL, curve, histogram, points, short, style,
};
use super::{Exhibit, ModelResult};
use crate::numeric::ratio;
use crate::numeric::stats::range;
use crate::tune::Metric;

fn trials(scores: &[Option<f64>], metric: Metric) -> Chart {
    let all = Vec::from_iter(
        scores.iter().zip(1..).filter_map(|(score, trial)| Some((f64::from(trial), (*score)?))),
    );
    let leaders = all.iter().scan(None::<f64>, |best, &(trial, score)| {
        *best =
            best.filter(|&best| metric.distance(best) <= metric.distance(score)).or(Some(score));
        Some((trial, (*best)?))
    });
    let plots = vec![
        points(all.iter().copied(), GREY).with_legend("trial").into(),
        curve(leaders, BLUE).with_legend("best so far").into(),
    ];
    Chart::new(plots, ["Trial", &metric.to_string()], USUAL)
}

/// A sweep's curve as SVG.
pub fn convergence(scores: &[Option<f64>], metric: Metric) -> String {
    trials(scores, metric).titled("", "").into_svg("convergence")
}

/// A marked line for each model that has points.
fn lines<'a>(
    all: impl Iterator<Item = (&'a str, Vec<(f64, f64)>)>,
    axes: [&str; 2],
) -> Option<Chart> {
    let mut plots = Vec::<Plot>::new();
    for (series, (name, mut own)) in all.filter(|(_, own)| !own.is_empty()).enumerate() {
        let (colour, marker) = style(series);
        own.sort_by(|a, b| a.0.total_cmp(&b.0));
        plots.extend([
            curve(own.clone(), colour).into(),
            points(own, colour)
                .with_marker(marker)
                .with_size(4.0)
                .with_marker_opacity(1.0)
                .with_legend(short(name))
                .into(),
        ]);
    }
    (!plots.is_empty()).then(|| Chart::new(plots, axes, USUAL))
}

fn losses(result: &ModelResult, rmse: &str) -> Option<Figure> {
    let over = |loss: fn(&(f64, Option<f64>)) -> Option<f64>| {
        Vec::from_iter(
            result
                .losses
                .iter()
                .zip(1..)
                .filter_map(|(own, epoch)| Some((f64::from(epoch), loss(own)?.sqrt()))),
        )
    };
    let all =
        [(over(|own| Some(own.0)), BLUE, "training"), (over(|own| own.1), ORANGE, "validation")];
    let plots = Vec::from_iter(
        all.into_iter()
            .filter(|own| own.0.len() > 1)
            .map(|(own, colour, name)| curve(own, colour).with_legend(name).into()),
    );
    (!plots.is_empty()).then(|| {
        Chart::new(plots, ["Epoch", rmse], USUAL).titled(
            format!("Loss curve of {}", result.model),
            "Of the first network of the first fold.",
        )
    })
}

fn null(result: &ModelResult) -> Option<Figure> {
    let (test, real) = (result.permutation_test.as_ref()?, result.cv?.r2?);
    let shuffled: Vec<f64> = test.null_r2.iter().copied().collect::<Option<_>>()?;
    let [low, high] = range(&[&shuffled[..], &[real]].concat());
    let margin = 0.08 * (high - low).max(0.1);
    let chart = Chart::new(
        vec![histogram(&shuffled).into()],
        ["R² out of fold", "Runs with shuffled targets"],
        USUAL,
    );
    let chart = chart.with(|layout| {
        layout.with_x_axis_min(low - margin).with_x_axis_max(high + margin).with_reference_line(
            ReferenceLine::vertical(real).with_color(RED).with_stroke_width(2.0),
        )
    });
    Some(chart.titled(
        format!("Permutation null of {}", result.model),
        format!(
            "The dashed line is the real R², {}; p = {}.",
            ratio(Some(real)),
            ratio(Some(test.p_value))
        ),
    ))
}

impl Exhibit<'_> {
    pub(super) fn curves(&self) -> Vec<Figure> {
        let (models, rmse) =
            (self.scored(), format!("RMSE of {}", self.label(&self.comparison.target)));
        let by = |axis: &str, own: fn(&ModelResult) -> Vec<(f64, f64)>| {
            lines(models.iter().map(|result| (&*result.model, own(result))), [axis, &rmse])
        };
        let folds = by("Folds", |own| {
            own.fold_counts.iter().map(|count| (count.folds as f64, count.cv.rmse)).collect()
        });
        let rows = by("Training rows", |own| {
            own.learning_curve.iter().map(|point| (point.training_rows, point.cv.rmse)).collect()
        });
        let tuning = |own: &&ModelResult| {
            let tuned =
                own.tuned.as_ref().filter(|tuned| tuned.trials.iter().any(Option::is_some))?;
            Some(trials(&tuned.trials, tuned.metric).titled(
                format!("Tuning curve of {}", own.model),
                format!(
                    "Scores on inner folds, which flatter the winner. It chose {}.",
                    tuned.summary(&own.params)
                ),
            ))
        };
        let mut all = Vec::from_iter(folds.map(|chart| {
            chart.titled(
                "Choice of k",
                "More folds train on more rows; they do not make a better model.",
            )
        }));
        all.extend(rows.map(|chart| {
            chart.titled(
                "Learning curve",
                "A curve that still falls says that more tests would help.",
            )
        }));
        all.extend(
            models
                .iter()
                .filter_map(|own| losses(own, &rmse))
                .chain(models.iter().filter_map(tuning))
                .chain(models.iter().filter_map(|own| null(own))),
        );
        all
    }

    pub(super) fn reduction(&self) -> Option<Figure> {
        let all = self.comparison.reduction.iter().map(|own| {
            let reduced = own.reduced.iter().map(|part| (part.k as f64, part.cv.rmse));
            (&*own.model, reduced.chain([(own.features.len() as f64, own.cv.rmse)]).collect())
        });
        let chart = lines(
            all,
            ["Inputs kept", &format!("RMSE of {}", self.label(&self.comparison.target))],
        )?;
        Some(chart.titled("Feature reduction", "Each fold ranks the inputs on its own training rows. reduction.csv has the paired tests."))
    }
}
