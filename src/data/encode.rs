//! Scaling, imputing and encoding, fitted on one member's training rows alone.

use serde::{Deserialize, Serialize};

use super::{Column, Inputs, Predictor, level};
use crate::formula::Expression;
use crate::formula::Operation::Subtract;
use crate::numeric::simd::with_simd;
use crate::numeric::stats::{mean, median, sorted, variance};

/// Rows that are encoded together, so that their slots stay in the cache.
const BLOCK: usize = 128;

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

/// Where a test on a raw column lies among the slots.
#[derive(Clone, Copy, Debug)]
pub struct Cut {
    pub slot: usize,
    pub threshold: f64,
    /// The slot that flags a missing number, and the score that stands in for one.
    pub missing: Option<(usize, f64)>,
}

/// The bounded score and its slope.
#[inline(always)]
fn bound(score: f64) -> (f64, f64) {
    let stretch = 1.0 + score * score / 9.0;
    (score / stretch.sqrt(), 1.0 / (stretch * stretch.sqrt()))
}

impl Coding {
    fn fit(column: &Column, rows: &[usize], pieces: usize) -> Self {
        if column.levels.is_some() {
            let share = |(level, count)| (level, count as f64 / rows.len() as f64);
            return Self::Category {
                levels: column.level_counts(rows).into_iter().map(share).collect(),
            };
        }
        let values: Vec<f64> = column.at(rows).filter(|value| !value.is_nan()).collect();
        let Some(median) = median(values.iter().copied()) else {
            return Self::Number {
                median: 0.0,
                centre: 0.0,
                scale: 0.0,
                knots: Vec::new(),
                flagged: false,
            };
        };
        let mut knots = Vec::new();
        if pieces > 1 {
            let ordered = sorted(values.iter().copied());
            knots.extend((0..=pieces).map(|piece| ordered[(ordered.len() - 1) * piece / pieces]));
            knots.dedup();
            knots.truncate(if knots.len() < 3 { 0 } else { knots.len() });
        }
        let deviation = variance(&values).sqrt();
        let scale = if deviation > 0.0 { 1.0 / deviation } else { 0.0 };
        Self::Number {
            median,
            centre: mean(&values),
            scale,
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

    /// Hands each of its slots to `put`, for all of `values` at once. `slot` is room to work in.
    fn encode(
        &self,
        values: &[f64],
        bounded: bool,
        slot: &mut Vec<f64>,
        put: &mut impl FnMut(&[f64]),
    ) {
        slot.resize(values.len(), 0.0);
        match *self {
            Self::Number { median, centre, scale, ref knots, flagged } => {
                let known = move |value: f64| if value.is_nan() { median } else { value };
                put(mapped(
                    values,
                    slot,
                    #[inline(always)]
                    move |value| {
                        let score = ((known(value) - centre) * scale).clamp(-1e100, 1e100);
                        if bounded { bound(score).0 } else { score }
                    },
                ));
                for &[low, high] in knots.array_windows() {
                    put(mapped(
                        values,
                        slot,
                        #[inline(always)]
                        move |value| ((known(value) - low) / (high - low)).clamp(0.0, 1.0) - 0.5,
                    ));
                }
                if flagged {
                    put(mapped(values, slot, |value| f64::from(value.is_nan())));
                }
            }
            Self::Category { ref levels } => {
                let place = |&value: &f64| {
                    levels
                        .iter()
                        .position(|own| own.0 == level(value))
                        .map_or(f64::NAN, |place| place as f64)
                };
                let places: Vec<f64> = values.iter().map(place).collect();
                for (own, &(_, share)) in levels.iter().enumerate() {
                    put(mapped(&places, slot, move |place| {
                        if place.is_nan() { 0.0 } else { f64::from(place == own as f64) - share }
                    }));
                }
            }
        }
    }
}

fn mapped<'a>(values: &[f64], slot: &'a mut [f64], map: impl Fn(f64) -> f64) -> &'a [f64] {
    with_simd!(_simd => for (own, &value) in slot.iter_mut().zip(values) {
        *own = map(value);
    });
    slot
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

    /// Hands `put` each slot's place, and its values in the rows.
    pub fn encode(&self, inputs: &Inputs, rows: &[usize], mut put: impl FnMut(usize, &[f64])) {
        let (mut values, mut slot, mut places) = (Vec::new(), Vec::new(), 0..);
        for (column, coding) in &self.codings {
            values.clear();
            values.extend(inputs.columns[*column].at(rows));
            coding.encode(&values, self.bounded, &mut slot, &mut |own| {
                put(places.next().unwrap_or(0), own)
            });
        }
    }

    /// The rows' slots, row-major.
    pub fn matrix(&self, inputs: &Inputs, rows: &[usize]) -> Vec<f64> {
        let width = self.width();
        let mut all = vec![0.0; rows.len() * width];
        for (rows, block) in rows.chunks(BLOCK).zip(all.chunks_mut(BLOCK * width.max(1))) {
            self.encode(inputs, rows, |slot, values| {
                block
                    .chunks_exact_mut(width)
                    .zip(values)
                    .for_each(|(row, &value)| row[slot] = value)
            });
        }
        all
    }

    /// The rows' values of each slot.
    pub fn columns(&self, inputs: &Inputs, rows: &[usize]) -> Vec<Vec<f64>> {
        let mut slots = Vec::new();
        self.encode(inputs, rows, |_, values| slots.push(values.into()));
        slots
    }

    /// Each column's coding and its first slot.
    fn placed(&self) -> impl Iterator<Item = (usize, &Coding, usize)> {
        self.codings.iter().scan(0, |end, (column, coding)| {
            *end += coding.width();
            Some((*column, coding, *end - coding.width()))
        })
    }

    /// The test `predictor > threshold` as one on a slot. `None` if no slot carries the predictor.
    pub fn cut(&self, predictor: &Predictor, threshold: f64) -> Option<Cut> {
        let (_, coding, first) =
            self.placed().find(|(column, ..)| *column == predictor.column())?;
        let score = |value: f64| {
            let mut own = None;
            coding.encode(&[value], self.bounded, &mut Vec::new(), &mut |slot| {
                _ = own.get_or_insert(slot[0])
            });
            own.unwrap_or(0.0)
        };
        match (coding, predictor) {
            (Coding::Number { flagged, .. }, Predictor::Number { .. }) => {
                let missing = flagged.then(|| (first + coding.width() - 1, score(f64::NAN)));
                Some(Cut { slot: first, threshold: score(threshold), missing })
            }
            (Coding::Category { levels }, Predictor::Level { level, .. }) => {
                let place = levels.iter().position(|(other, _)| other == level)?;
                Some(Cut {
                    slot: first + place,
                    threshold: threshold - levels[place].1,
                    missing: None,
                })
            }
            _ => None,
        }
    }

    /// Each slot as a factor and an expression. Only for an encoder without bounds or ramps.
    pub fn expressions(&self, columns: &[Column]) -> Vec<(f64, Expression)> {
        let mut slots = Vec::new();
        for (column, coding) in
            self.codings.iter().map(|(column, coding)| (&columns[*column], coding))
        {
            match coding {
                Coding::Number { median, centre, scale, flagged, .. } => {
                    slots.push((
                        *scale,
                        Subtract.of([column.filled(*median), Expression::Number(*centre)]),
                    ));
                    slots.extend(flagged.then(|| (1.0, column.indicator(None))));
                }
                Coding::Category { levels } => {
                    let is_met =
                        Expression::sum(levels.iter().map(|&(level, _)| column.indicator(level)))
                            .named(format!("{}_known", column.name));
                    slots.extend(levels.iter().map(|&(level, share)| {
                        (
                            1.0,
                            Subtract.of([
                                column.indicator(level),
                                Expression::product(share, [is_met.clone()]),
                            ]),
                        )
                    }));
                }
            }
        }
        slots
    }

    /// `intercept + Σ slope × slot`, multiplied out, for such an encoder.
    pub fn line(&self, columns: &[Column], mut intercept: f64, slopes: &[f64]) -> Expression {
        let mut terms = Vec::new();
        for (column, coding, first) in self.placed() {
            let (column, slopes) = (&columns[column], &slopes[first..]);
            match coding {
                Coding::Number { median, centre, scale, flagged, .. } => {
                    intercept -= slopes[0] * scale * centre;
                    terms.push((slopes[0] * scale, column.filled(*median)));
                    terms.extend(flagged.then(|| (slopes[1], column.indicator(None))));
                }
                Coding::Category { levels } => {
                    let average: f64 =
                        levels.iter().zip(slopes).map(|((_, share), slope)| share * slope).sum();
                    terms.extend(
                        levels
                            .iter()
                            .zip(slopes)
                            .map(|(&(level, _), slope)| (slope - average, column.indicator(level))),
                    );
                }
            }
        }
        let terms = terms.into_iter().map(|(slope, term)| Expression::product(slope, [term]));
        Expression::sum([Expression::Number(intercept)].into_iter().chain(terms))
    }

    /// Carries a gradient in a row's slots back to its columns. It is 0 for a category or a missing cell.
    pub fn pull_back(&self, inputs: &Inputs, row: usize, slots: &[f64]) -> Vec<f64> {
        let mut gradient = vec![0.0; self.codings.len()];
        for (column, coding, first) in self.placed() {
            let value = inputs.columns[column].values[row];
            if let (Coding::Number { centre, scale, knots, .. }, false) = (coding, value.is_nan()) {
                gradient[column] = slots[first]
                    * scale
                    * if self.bounded { bound((value - centre) * scale).1 } else { 1.0 };
                if let Some(ramp) =
                    knots.windows(2).position(|pair| (pair[0]..pair[1]).contains(&value))
                {
                    gradient[column] += slots[first + 1 + ramp] / (knots[ramp + 1] - knots[ramp]);
                }
            }
        }
        gradient
    }

    /// Whether an encoder from a file can read that many columns.
    pub fn suits(&self, columns: usize) -> bool {
        self.codings.len() == columns
            && self.codings.iter().all(|(column, coding)| *column < columns && coding.width() > 0)
    }
}
