//! Figures of the table itself.

use std::sync::Arc;

use kuva::prelude::{BoxPlot, ColorMap, HexbinPlot};

use super::Exhibit;
use super::chart::{BLUE, Chart, Figure, SMALL, histogram, short, thinned};
use crate::data::Column;
use crate::numeric::stats::{mean, range, variance};

const MOST_COLUMNS: usize = 48;
const MOST_HEXBINS: usize = 12;
const MOST_LEVELS: usize = 8;

fn present(column: &Column) -> Vec<f64> {
    column.values.iter().copied().filter(|value| !value.is_nan()).collect()
}

impl Exhibit<'_> {
    /// The target and the inputs that have a value.
    fn columns(&self) -> impl Iterator<Item = &Column> {
        let all = [&self.data.target].into_iter().chain(&self.data.inputs.columns);
        all.filter(|column| column.missing() < column.values.len()).take(MOST_COLUMNS)
    }

    pub(super) fn histograms(&self) -> Vec<Figure> {
        let draw = |column: &Column| {
            let chart = match &column.levels {
                None => Chart::new(
                    vec![histogram(&present(column)).into()],
                    [&self.label(&column.name), "Rows"],
                    SMALL,
                ),
                Some(levels) => {
                    let mut counts = column.level_counts(&self.data.all_rows());
                    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
                    let bar = |&(level, count): &(Option<usize>, usize)| {
                        (
                            level.map_or("(blank)".into(), |level| levels[level].clone()),
                            count as f64,
                            None,
                        )
                    };
                    Chart::bars(counts.iter().take(MOST_LEVELS).map(bar), "Rows")
                        .with(|layout| layout.with_width(SMALL[0]).with_height(SMALL[1]))
                }
            };
            chart.titled(format!("Histogram of {}", column.name), "")
        };
        self.columns().map(draw).collect()
    }

    pub(super) fn box_plots(&self) -> Figure {
        let (mut plot, mut names) =
            (BoxPlot::new().with_color(BLUE).with_horizontal(true), Vec::new());
        for column in Vec::from_iter(self.columns().filter(|column| column.levels.is_none()))
            .into_iter()
            .rev()
        {
            let values = present(column);
            let (centre, spread) = (mean(&values), variance(&values).sqrt().max(f64::MIN_POSITIVE));
            plot = plot.with_group(
                short(&column.name),
                thinned(values.len()).into_iter().map(|row| (values[row] - centre) / spread),
            );
            names.push(short(&column.name));
        }
        Chart::of_rows(vec![plot.into()], names, "Standard deviations from the mean")
            .titled("Box plots", "Each box spans the middle half of a column.")
    }

    pub(super) fn correlations(&self) -> Option<Figure> {
        let own = &self.summary.correlations;
        // The target is the last, and stays.
        let kept = Vec::from_iter(
            (0..own.columns.len())
                .filter(|&place| place + 1 < MOST_COLUMNS || place + 1 == own.columns.len()),
        );
        let values: Vec<Vec<f64>> = kept
            .iter()
            .map(|&a| kept.iter().map(|&b| own.pearson[a][b].unwrap_or(0.0)).collect())
            .collect();
        let [low, high] = range(&values.concat());
        // The library spreads its colours over the values that occur, but white must mean 0.
        let colours = ColorMap::Custom(Arc::new(move |share| {
            ColorMap::RedBlue.map(0.5 - (low + share * (high - low)) / 2.0)
        }));
        let names = Vec::from_iter(kept.iter().map(|&place| own.columns[place].clone()));
        (low < high).then(|| {
            Chart::matrix(&names, &values, colours, "Pearson r").titled(
                "Correlations",
                "Red columns rise together; blue ones go against each other.",
            )
        })
    }

    /// Of the inputs that correlate most with the target.
    pub(super) fn hexbins(&self) -> Vec<Figure> {
        let (own, target) = (&self.summary.correlations, &self.data.target);
        let strength = |column: &Column| {
            Some(
                own.spearman.last()?[own.columns.iter().position(|name| *name == column.name)?]?
                    .abs(),
            )
        };
        let mut inputs = Vec::from_iter(
            self.data.inputs.columns.iter().filter_map(|column| Some((strength(column)?, column))),
        );
        inputs.sort_by(|a, b| b.0.total_cmp(&a.0));
        let draw = |&(_, column): &(f64, &Column)| {
            let (x, y): (Vec<f64>, Vec<f64>) =
                column.values.iter().zip(&target.values).filter(|(x, _)| !x.is_nan()).unzip();
            // Room for the hexagons on the rim.
            let [across, up] = [&x, &y].map(|values| {
                let [low, high] = range(values);
                [low - 0.06 * (high - low), high + 0.06 * (high - low)]
            });
            let plot = HexbinPlot::new()
                .with_data(x, y)
                .with_n_bins(12)
                .with_color_map(ColorMap::Viridis)
                .with_colorbar_label("Rows");
            Chart::new(
                vec![plot.into()],
                [&self.label(&column.name), &self.label(&target.name)],
                [SMALL[0] + 80.0, SMALL[1] + 40.0],
            )
            .with(|layout| {
                layout
                    .with_x_axis_min(across[0])
                    .with_x_axis_max(across[1])
                    .with_y_axis_min(up[0])
                    .with_y_axis_max(up[1])
            })
            .titled(format!("Hexbin of {} against {}", target.name, column.name), "")
        };
        inputs.iter().take(MOST_HEXBINS).map(draw).collect()
    }
}
