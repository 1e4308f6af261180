//! Scaling, imputing and encoding, fitted on one member's training rows alone.

use serde::{Deserialize, Serialize};

use super::{Column, Inputs};
use crate::numeric::stats::{mean, quantile, sorted, variance};

/// How a model wants its inputs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Encoding {
    /// Columns to put first, in this order.
    pub leading: Vec<usize>,
    /// Bounds standard scores softly to ±3, so that one wild cell cannot swamp a network.
    pub bounded: bool,
    /// Adds to each number this many ramps between its quantiles (Gorishniy et al. 2022).
    pub pieces: usize,
}

/// Turns a row into numbers, a run of *slots* per column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Encoder {
    bounded: bool,
    codings: Vec<(usize, Coding)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Coding {
    /// `(x - centre) scale`, a ramp between each two knots, and, if `flagged`, 1 where x is
    /// missing. A missing x is taken as `median`.
    Number { median: f64, centre: f64, scale: f64, knots: Vec<f64>, flagged: bool },
    /// Per level met, with `None` for a missing cell: 1 for that level, less its share of the rows.
    /// So a level never met, which is all zeros, stands for the average one.
    Category { levels: Vec<(Option<usize>, f64)> },
}

fn level(value: f64) -> Option<usize> {
    (!value.is_nan()).then_some(value as usize)
}

impl Coding {
    fn fit(column: &Column, rows: &[usize], pieces: usize) -> Self {
        if column.levels.is_some() {
            let mut met: Vec<Option<usize>> = column.at(rows).map(level).collect();
            met.sort_unstable();
            let share = |run: &[Option<usize>]| (run[0], run.len() as f64 / rows.len() as f64);
            return Self::Category { levels: met.chunk_by(|a, b| a == b).map(share).collect() };
        }
        let values = sorted(column.at(rows));
        if values.is_empty() {
            return Self::Number {
                median: 0.0,
                centre: 0.0,
                scale: 0.0,
                knots: Vec::new(),
                flagged: false,
            };
        }
        let mut knots: Vec<f64> =
            (0..=pieces).map(|piece| values[(values.len() - 1) * piece / pieces.max(1)]).collect();
        knots.dedup();
        if knots.len() < 3 {
            knots.clear();
        }
        let deviation = variance(&values).sqrt();
        Self::Number {
            median: quantile(&values, 0.5),
            centre: mean(&values),
            scale: if deviation > 0.0 { 1.0 / deviation } else { 0.0 },
            knots,
            flagged: values.len() < rows.len(),
        }
    }

    fn width(&self) -> usize {
        match self {
            Self::Number { knots, flagged, .. } => knots.len().max(1) + usize::from(*flagged),
            Self::Category { levels } => levels.len(),
        }
    }

    fn encode(&self, value: f64, bounded: bool, put: &mut impl FnMut(f64)) {
        match self {
            Self::Number { median, centre, scale, knots, flagged } => {
                let known = if value.is_nan() { *median } else { value };
                let score = ((known - centre) * scale).clamp(-1e100, 1e100);
                put(if bounded { score / (1.0 + score * score / 9.0).sqrt() } else { score });
                for pair in knots.windows(2) {
                    put(((known - pair[0]) / (pair[1] - pair[0])).clamp(0.0, 1.0) - 0.5);
                }
                if *flagged {
                    put(f64::from(value.is_nan()));
                }
            }
            Self::Category { levels } => {
                let own = level(value);
                let met = levels.iter().any(|&(other, _)| other == own);
                levels.iter().for_each(|&(other, share)| {
                    put(if met { f64::from(other == own) - share } else { 0.0 })
                });
            }
        }
    }
}

impl Encoder {
    pub fn fit(inputs: &Inputs, rows: &[usize], encoding: &Encoding) -> Self {
        let rest = (0..inputs.columns.len()).filter(|column| !encoding.leading.contains(column));
        let order = encoding.leading.iter().copied().chain(rest);
        let codings = order
            .map(|column| (column, Coding::fit(&inputs.columns[column], rows, encoding.pieces)));
        Self { bounded: encoding.bounded, codings: codings.collect() }
    }

    /// The slots of each column, in the order of encoding.
    pub fn widths(&self) -> impl Iterator<Item = usize> {
        self.codings.iter().map(|(_, coding)| coding.width())
    }

    pub fn width(&self) -> usize {
        self.widths().sum()
    }

    /// Hands each slot of a row to `put`, in order.
    pub fn encode(&self, inputs: &Inputs, row: usize, mut put: impl FnMut(f64)) {
        for (column, coding) in &self.codings {
            coding.encode(inputs.columns[*column].values[row], self.bounded, &mut put);
        }
    }

    /// Whether an encoder from a file can read that many columns.
    pub fn suits(&self, columns: usize) -> bool {
        self.codings.len() == columns
            && self.codings.iter().all(|(column, coding)| *column < columns && coding.width() > 0)
    }
}
