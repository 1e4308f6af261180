//! Figures that set the models side by side.

use std::f64::consts::{FRAC_PI_2, PI};

use kuva::prelude::{Plot, RadarPlot, TextAnnotation};

use super::Exhibit;
use super::chart::{COLOURS, Chart, Figure, GREY, curve, points, short, style};
use crate::evaluate::Metrics;
use crate::numeric::stats::{range, variance};

const RAYS: [f64; 7] = [0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 0.99];
/// Of the Taylor diagram's quadrant, which must be square.
const SIDE: f64 = 360.0;
const MOST_ON_RADAR: usize = 8;

impl Exhibit<'_> {
    pub(super) fn taylor(&self) -> Option<Figure> {
        let mut places = Vec::new();
        for result in self.scored() {
            let (observed, predicted): (Vec<f64>, Vec<f64>) = self
                .held_out(&result.held_out.cv)
                .iter()
                .map(|own| (own.observed, own.predicted))
                .unzip();
            let spread = (variance(&predicted) / variance(&observed)).sqrt();
            places.extend(result.cv?.r.map(|r| (short(&result.model), spread, r.acos())));
        }
        let reach = places.iter().map(|own| own.1).reduce(f64::max)?.max(1.0) * 1.15;
        let opening = if places.iter().any(|own| own.2 > FRAC_PI_2) { PI } else { FRAC_PI_2 };
        let at = |radius: f64, angle: f64| (radius * angle.cos(), radius * angle.sin());
        let arc = |centre: f64, radius: f64, end: f64| {
            (0..=90)
                .map(move |step| at(radius, end * f64::from(step) / 90.0))
                .map(move |(x, y)| (centre + x, y))
                .filter(|&(x, y)| x.hypot(y) <= 1.001 * reach && (x >= -1e-9 || opening == PI))
        };
        let mut plots: Vec<Plot> = [1.0, reach]
            .map(|radius| curve(arc(0.0, radius, opening), GREY).with_stroke_width(0.8).into())
            .into();
        plots.extend([0.25, 0.5, 0.75].map(|radius| {
            curve(arc(1.0, radius, PI), GREY).with_stroke_width(0.8).with_dashed().into()
        }));
        plots.extend(RAYS.map(|r| {
            curve([(0.0, 0.0), at(reach, r.acos())], "#cccccc").with_stroke_width(0.8).into()
        }));
        plots.push(
            points([(1.0, 0.0)], GREY)
                .with_size(6.0)
                .with_marker_opacity(1.0)
                .with_legend("observed")
                .into(),
        );
        for (series, (name, radius, angle)) in places.into_iter().enumerate() {
            let (colour, marker) = style(series);
            plots.push(
                points([at(radius, angle)], colour)
                    .with_marker(marker)
                    .with_size(5.0)
                    .with_marker_opacity(0.9)
                    .with_legend(name)
                    .into(),
            );
        }
        let (axis, edge) = ("Standard deviation, relative to observed", 1.17 * reach);
        let chart =
            Chart::new(plots, [axis, axis], [SIDE * opening / FRAC_PI_2 + 290.0, SIDE + 70.0])
                .with(|layout| {
                    let label = |r: f64| {
                        TextAnnotation::new(
                            r.to_string(),
                            at(1.07 * reach, r.acos()).0,
                            at(1.02 * reach, r.acos()).1,
                        )
                        .with_font_size(11)
                    };
                    let layout = RAYS
                        .into_iter()
                        .map(label)
                        .fold(layout, |layout, label| layout.with_annotation(label));
                    layout
                        .with_show_grid(false)
                        .with_force_margins(70.0, 220.0)
                        .with_force_margins_y(15.0, 55.0)
                        .with_x_axis_min(if opening == PI { -edge } else { 0.0 })
                        .with_x_axis_max(edge)
                        .with_y_axis_min(0.0)
                        .with_y_axis_max(edge)
                });
        Some(chart.titled("Taylor diagram", "Rays mark the correlation. Dashed arcs mark centred RMSEs of 0.25, 0.5 and 0.75 standard deviations. Near the observed point is good."))
    }

    pub(super) fn radar(&self) -> Option<Figure> {
        type Merit = fn(&Metrics) -> Option<f64>;
        let merits: [(&str, Merit); 6] = [
            ("RMSE", |own| Some(-own.rmse)),
            ("MAE", |own| Some(-own.mae)),
            ("R²", |own| own.r2),
            ("MRE", |own| Some(-own.mre?)),
            ("U95", |own| Some(-own.u95)),
            ("a20", |own| own.a20),
        ];
        let models = Vec::from_iter(self.scored().into_iter().take(MOST_ON_RADAR));
        let axis = |(name, merit): (&'static str, Merit)| {
            Some((name, models.iter().map(|own| merit(&own.cv?)).collect::<Option<Vec<f64>>>()?))
        };
        let axes = Vec::from_iter(merits.into_iter().filter_map(axis));
        let mut plot = RadarPlot::new(axes.iter().map(|own| own.0))
            .with_range(0.0, 1.0)
            .with_legend(true)
            .with_axis_ticks(false);
        for (place, own) in models.iter().enumerate() {
            let share = |(_, all): &(&str, Vec<f64>)| {
                let [low, high] = range(all);
                if low < high { 0.2 + 0.8 * (all[place] - low) / (high - low) } else { 1.0 }
            };
            plot =
                plot.with_series_color(axes.iter().map(share), short(&own.model), COLOURS[place]);
        }
        (models.len() > 1).then(|| Chart::new(vec![plot.into()], ["", ""], [SIDE + 290.0, SIDE + 70.0]).titled("Radar of the metrics", "On each axis the best model is at the rim, and the worst at a fifth of the way out."))
    }

    pub(super) fn scores(&self) -> Option<Figure> {
        let mut bars = Vec::from_iter(
            self.scored()
                .into_iter()
                .filter_map(|own| Some((own.model.clone(), own.rank_score?, None))),
        );
        bars.sort_by(|a, b| b.1.total_cmp(&a.1));
        (!bars.is_empty()).then(|| {
            Chart::bars(bars.into_iter(), "Sum of ranks").titled(
                "Score ranking",
                "Ranks on R², MAE, MSE and MRE, added up. Higher is better.",
            )
        })
    }
}
