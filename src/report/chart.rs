//! What all figures share: colours, axes and the step from a plot to SVG.

use kuva::prelude::*;
use kuva::render::render::{Primitive, Scene};

use crate::numeric::random::Seed;
use crate::numeric::stats::{range, sorted};

/// Okabe and Ito's colours, which colour-blind readers can tell apart.
pub const COLOURS: [&str; 8] =
    ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#222222", "#b8a900"];
pub const BLUE: &str = COLOURS[0];
pub const ORANGE: &str = COLOURS[1];
pub const RED: &str = COLOURS[5];
pub const GREY: &str = "#888888";

/// Widths and heights.
pub const SMALL: [f64; 2] = [360.0, 270.0];
pub const USUAL: [f64; 2] = [560.0, 380.0];
pub const WIDE: [f64; 2] = [1100.0, 380.0];

const MOST_POINTS: usize = 1000;
const MOST_BINS: usize = 25;
const LONGEST_NAME: usize = 28;

pub struct Figure {
    pub title: String,
    pub caption: String,
    scene: Scene,
}

/// Plots on one pair of axes.
pub struct Chart {
    plots: Vec<Plot>,
    layout: Layout,
}

/// The width that the longest name takes beside an axis.
fn margin(names: &[String]) -> usize {
    7 * names.iter().map(|name| name.chars().count()).max().unwrap_or(0)
}

impl Chart {
    pub fn new(plots: Vec<Plot>, [x, y]: [&str; 2], [width, height]: [f64; 2]) -> Self {
        let mut layout = Layout::auto_from_plots(&plots)
            .with_width(width)
            .with_height(height)
            .with_ticks(4)
            .with_label_size(13)
            .with_tick_size(11)
            .with_body_size(11)
            .with_legend_box(false)
            .with_font_family("Arial, Helvetica, sans-serif");
        layout.x_label = (!x.is_empty()).then(|| shortened(x, width as usize / 9));
        layout.y_label = (!y.is_empty()).then(|| shortened(y, height as usize / 9));
        // Ticks on the edges of bins are seldom round.
        layout.x_bin_width = None;
        Self { plots, layout }
    }

    /// With a row per name, from the bottom up, at heights 1, 2 and so on.
    pub fn of_rows(plots: Vec<Plot>, names: Vec<String>, x: &str) -> Self {
        let rows = names.len() as f64;
        let x = shortened(x, (USUAL[0] as usize - margin(&names)) / 9);
        Self::new(plots, [&x, ""], [USUAL[0], 110.0 + 24.0 * rows]).with(|layout| {
            layout.with_y_categories(names).with_y_axis_min(0.5).with_y_axis_max(rows + 0.5)
        })
    }

    /// Horizontal bars, the first on top, each with its error.
    pub fn bars(
        bars: impl DoubleEndedIterator<Item = (String, f64, Option<f64>)>,
        x: &str,
    ) -> Self {
        let bars: Vec<_> =
            bars.rev().map(|(name, value, error)| (short(&name), value, error)).collect();
        let mut plot = BarPlot::new()
            .with_bars(bars.iter().map(|(name, value, _)| (name.clone(), *value)))
            .with_color(BLUE)
            .with_horizontal(true);
        if let Some(errors) = bars.iter().map(|bar| bar.2).collect::<Option<Vec<f64>>>() {
            plot = plot.with_error(errors);
        }
        Self::of_rows(vec![plot.into()], bars.into_iter().map(|bar| bar.0).collect(), x)
    }

    /// A matrix with its first row on top, and names along both sides.
    pub fn matrix(names: &[String], values: &[Vec<f64>], colours: ColorMap, scale: &str) -> Self {
        let names: Vec<String> = names.iter().map(|name| short(name)).collect();
        let side = (20.0 * names.len() as f64).max(280.0) + margin(&names) as f64;
        let rows = Vec::from_iter(values.iter().rev().cloned());
        let upwards = names.iter().rev().cloned().collect();
        Self::grid(rows, [names, upwards], colours, ["", "", scale], [side + 110.0, side + 50.0])
    }

    /// Coloured cells, with the first row at the bottom. The titles are of x, y and the colours.
    pub fn grid(
        rows: Vec<Vec<f64>>,
        [across, up]: [Vec<String>; 2],
        colours: ColorMap,
        [x, y, scale]: [&str; 3],
        size: [f64; 2],
    ) -> Self {
        let ends = [&across, &up].map(|ticks| ticks.len() as f64 + 0.5);
        Self::new(vec![Heatmap::new().with_data(rows).with_color_map(colours).into()], [x, y], size)
            .with(|layout| {
                let layout = layout
                    .with_x_categories(across)
                    .with_y_categories(up)
                    .with_x_tick_rotate(-90.0)
                    .with_title(shortened(scale, 50))
                    .with_title_size(13);
                layout
                    .with_x_axis_min(0.5)
                    .with_x_axis_max(ends[0])
                    .with_y_axis_min(0.5)
                    .with_y_axis_max(ends[1])
            })
    }

    pub fn with(self, change: impl FnOnce(Layout) -> Layout) -> Self {
        Self { layout: change(self.layout), ..self }
    }

    pub fn titled(self, title: impl Into<String>, caption: impl Into<String>) -> Figure {
        Figure::new(render_multiple(self.plots, self.layout), title, caption)
    }
}

impl Figure {
    pub fn new(scene: Scene, title: impl Into<String>, caption: impl Into<String>) -> Self {
        Self { title: title.into(), caption: caption.into(), scene }
    }

    pub fn width(&self) -> f64 {
        self.scene.width
    }

    /// `name` makes its ids its own, since a page holds many.
    pub fn into_svg(mut self, name: &str) -> String {
        for element in &mut self.scene.elements {
            match element {
                // The library reads dollars as the ends of mathematics, and XML has no control characters.
                Primitive::Text { content, .. } => {
                    *content = content.replace('$', "\\$").replace(char::is_control, " ")
                }
                Primitive::ClipStart { id, .. } => {
                    let own = format!("{id}-{name}");
                    self.scene.defs.iter_mut().for_each(|def| {
                        *def = def.replace(&format!("\"{id}\""), &format!("\"{own}\""))
                    });
                    *id = own;
                }
                _ => {}
            }
        }
        let opening = format!(
            "<svg viewBox=\"0 0 {} {}\" role=\"img\" ",
            self.scene.width, self.scene.height
        );
        SvgBackend.render_scene(&self.scene).replacen("<svg ", &opening, 1)
    }
}

/// Cut in the middle, since names that start alike tend to differ at the end.
pub fn shortened(text: &str, most: usize) -> String {
    let all: Vec<char> = text.chars().collect();
    if all.len() <= most {
        text.into()
    } else {
        all[..most / 2].iter().chain(&['…']).chain(&all[all.len() - (most - 1) / 2..]).collect()
    }
}

pub fn short(name: &str) -> String {
    shortened(name, LONGEST_NAME)
}

/// Which of that many points to draw.
pub fn thinned(count: usize) -> Vec<usize> {
    Seed(0).sample(&Vec::from_iter(0..count), MOST_POINTS)
}

pub fn points(all: impl IntoIterator<Item = (f64, f64)>, colour: &str) -> ScatterPlot {
    let all: Vec<(f64, f64)> =
        all.into_iter().filter(|(x, y)| x.is_finite() && y.is_finite()).collect();
    ScatterPlot::new()
        .with_data(thinned(all.len()).into_iter().map(|place| all[place]))
        .with_color(colour)
        .with_size(2.6)
        .with_marker_opacity(0.65)
}

pub fn curve(all: impl IntoIterator<Item = (f64, f64)>, colour: &str) -> LinePlot {
    LinePlot::new()
        .with_data(all.into_iter().filter(|(x, y)| x.is_finite() && y.is_finite()))
        .with_color(colour)
        .with_stroke_width(1.6)
}

/// The colour and the marker of the nth series.
pub fn style(series: usize) -> (&'static str, MarkerShape) {
    use MarkerShape::{Circle, Diamond, Square, Triangle};
    (
        COLOURS[series % COLOURS.len()],
        [Circle, Square, Triangle, Diamond][(series + series / COLOURS.len()) % 4],
    )
}

pub fn legend(
    entries: impl IntoIterator<Item = (&'static str, String, LegendShape)>,
) -> Vec<LegendEntry> {
    entries
        .into_iter()
        .map(|(label, color, shape)| LegendEntry {
            label: label.into(),
            color,
            shape,
            dasharray: None,
        })
        .collect()
}

/// Counts in equal bins. The outer bins are centred on the extremes, so that even doses get one each.
pub fn histogram(values: &[f64]) -> Histogram {
    let ([low, high], mut distinct) = (range(values), sorted(values.iter().copied()));
    distinct.dedup();
    let bins = if distinct.len() <= MOST_BINS { distinct.len() } else { values.len().isqrt() }
        .clamp(5, MOST_BINS);
    let margin =
        if low < high { (high - low) / (2 * bins - 2) as f64 } else { 0.5 * low.abs().max(1.0) };
    Histogram::new()
        .with_data(values.iter().copied())
        .with_range((low - margin, high + margin))
        .with_bins(bins)
        .with_color(BLUE)
}
