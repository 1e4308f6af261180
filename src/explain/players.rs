//! What gets a share: a column, however it is encoded, or several that are explained as one.

use crate::data::Inputs;
use crate::numeric::random::Seed;
use crate::numeric::solve::least_squares;
use crate::numeric::stats::{dot, mean, median, variance};
use crate::{Error, Result};

/// Inputs go together above this correlation, or where others leave under this share of one's variance.
const STRONG: f64 = 0.9;
const DETERMINED: f64 = 0.005;
/// The standardised slope by which an input takes part in determining another.
const INVOLVED: f64 = 0.1;
const MOST_ROWS: usize = 1000;
const MOST_REGRESSED: usize = 60;

#[derive(Clone, Debug)]
pub struct Players {
    pub names: Vec<String>,
    /// Per column, its player.
    pub of_columns: Vec<usize>,
}

impl Players {
    /// A player per column, but for each set in `joined`.
    pub fn new(inputs: &Inputs, joined: &[Vec<String>]) -> Result<Self> {
        let mut sets = vec![None; inputs.columns.len()];
        for (set, name) in joined
            .iter()
            .enumerate()
            .flat_map(|(set, names)| names.iter().map(move |name| (set, name)))
        {
            if sets[inputs.place(name.trim())?].replace(set).is_some() {
                return Err(Error::Usage(format!("--join names `{name}` twice")));
            }
        }
        let mut players = Self { names: Vec::new(), of_columns: Vec::new() };
        for (column, set) in inputs.columns.iter().zip(&sets) {
            let first = sets.iter().position(|other| set.is_some() && other == set);
            match first.and_then(|first| players.of_columns.get(first).copied()) {
                Some(player) => {
                    players.names[player] += &format!("+{}", column.name);
                    players.of_columns.push(player);
                }
                None => {
                    players.of_columns.push(players.names.len());
                    players.names.push(column.name.clone());
                }
            }
        }
        Ok(players)
    }

    pub fn count(&self) -> usize {
        self.names.len()
    }

    /// Adds up a figure of the columns.
    pub(super) fn totals(&self, of_columns: impl IntoIterator<Item = (usize, f64)>) -> Vec<f64> {
        let mut totals = vec![0.0; self.count()];
        of_columns.into_iter().for_each(|(column, part)| totals[self.of_columns[column]] += part);
        totals
    }
}

/// Sets of number inputs that correlate strongly or determine each other, as LL, PL and PI do.
pub fn correlated(inputs: &Inputs) -> Vec<Vec<String>> {
    let rows = Seed(0).sample(&inputs.all_rows(), MOST_ROWS);
    let (mut names, mut scores) = (Vec::new(), Vec::<Vec<f64>>::new());
    for column in inputs.columns.iter().filter(|column| column.levels.is_none()) {
        let middle = median(column.at(&rows)).unwrap_or(0.0);
        let values: Vec<f64> =
            column.at(&rows).map(|value| if value.is_nan() { middle } else { value }).collect();
        let (centre, length) = (mean(&values), (variance(&values) * rows.len() as f64).sqrt());
        if length > 0.0 {
            names.push(&column.name);
            scores.push(values.iter().map(|value| (value - centre) / length).collect());
        }
    }
    let mut sets: Vec<usize> = (0..scores.len()).collect();
    for (own, score) in scores.iter().enumerate() {
        let overlaps: Vec<f64> = scores[..own].iter().map(|other| dot(other, score)).collect();
        let mut partners: Vec<usize> =
            (0..own).filter(|&other| overlaps[other].abs() >= STRONG).collect();
        // With few rows, any input follows from the others.
        if own < MOST_REGRESSED.min(rows.len() / 3) {
            let slopes = least_squares(scores[..own].into(), score.clone());
            if 1.0 - dot(&slopes, &overlaps) < DETERMINED {
                partners.extend((0..own).filter(|&other| slopes[other].abs() > INVOLVED));
            }
        }
        for partner in partners {
            let (from, to) = (sets[own].max(sets[partner]), sets[own].min(sets[partner]));
            sets.iter_mut().filter(|set| **set == from).for_each(|set| *set = to);
        }
    }
    let members = |set: usize| {
        names
            .iter()
            .zip(&sets)
            .filter(|(_, own)| **own == set)
            .map(|(name, _)| (*name).clone())
            .collect()
    };
    (0..sets.len()).map(members).filter(|set: &Vec<String>| set.len() > 1).collect()
}
