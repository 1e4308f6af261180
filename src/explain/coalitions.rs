//! Interventional SHAP of any model, from its predictions for blends of two rows.
//!
//! The game is the mean of one game per background row, in which only the players that differ
//! take part. Each is enumerated where its share of the evaluations allows. Otherwise it gets
//! random orders of its own, each with its reverse, which errs far less than one order for all.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;

use super::Explainer;
use super::shap::{Method, Settings, Sums, credit};
use crate::data::Inputs;
use crate::models::Observer;
use crate::numeric::stats::mean;
use crate::tensor::Path;
use crate::{Error, Result};

/// Blends in one call of the model, unless one game has more.
const CPU_BATCH: usize = 1 << 13;
const GPU_BATCH: usize = 1 << 18;
const MOST_ENUMERATED: usize = 22;
/// Two rounds are the fewest that give a standard error.
const FEWEST_ROUNDS: usize = 2;
/// Bits of a coalition that vary within one tile of a network's kernel.
const TILE_BITS: usize = 5;

/// The games of some rows against one background row. Only rows that differ from it in the same
/// players, and are sampled, share one.
struct Duel {
    rows: Vec<usize>,
    other: usize,
    /// The players that differ. Where it is enumerated, the nth has bit n of a coalition.
    among: Vec<usize>,
    /// Per round and place in `among`, its turn to join. Empty where it is enumerated.
    turns: Vec<usize>,
}

impl Duel {
    fn all(
        explainer: &Explainer,
        [rows, background]: [&Inputs; 2],
        lot: Range<usize>,
        other: usize,
        share: usize,
    ) -> Vec<Self> {
        let mut alike = BTreeMap::<Vec<usize>, Vec<usize>>::new();
        for row in lot {
            let columns =
                rows.columns.iter().zip(&background.columns).zip(&explainer.players.of_columns);
            let differing = columns.filter(|((own, theirs), _)| {
                own.values[row].to_bits() != theirs.values[other].to_bits()
            });
            let mut among: Vec<usize> = differing.map(|(_, &player)| player).collect();
            among.sort_unstable();
            among.dedup();
            alike.entry(among).or_default().push(row);
        }
        let mut duels = Vec::new();
        for (mut among, rows) in alike {
            let (count, mut turns) = (among.len(), Vec::new());
            let round = 2 * count.saturating_sub(1);
            if count <= MOST_ENUMERATED && 1 << count <= share.max(FEWEST_ROUNDS * round + 2) {
                // From tile to tile the last inputs then change most often, and an LSTM keeps its first steps.
                among[TILE_BITS.min(count)..].reverse();
                duels.extend(rows.into_iter().map(|row| Self {
                    rows: vec![row],
                    other,
                    among: among.clone(),
                    turns: Vec::new(),
                }));
                continue;
            }
            let mut stream = explainer.seed.child("background", other).child("orders", 0).stream();
            for _ in 0..FEWEST_ROUNDS.max(share / round) {
                let first = turns.len();
                turns.extend(0..count);
                stream.shuffle(&mut turns[first..]);
            }
            duels.push(Self { rows, other, among, turns });
        }
        duels
    }

    /// An order's two ends are the rows themselves, which need no blend.
    fn blends(&self) -> usize {
        match self.among.len() {
            count if self.turns.is_empty() => 1 << count,
            count => 2 * (count - 1) * (self.turns.len() / count) * self.rows.len(),
        }
    }

    /// Adds a column's value in each blend, given it in the background row and in each of the rows.
    /// Rows lie side by side, so a tile of them differs from the last in one player, and an LSTM
    /// keeps its steps before that.
    fn blend(&self, player: usize, absent: f64, present: &[f64], values: &mut Vec<f64>) {
        let count = self.among.len();
        match self.among.iter().position(|&own| own == player) {
            None => values.resize(values.len() + self.blends(), absent),
            Some(place) if self.turns.is_empty() => {
                values.extend((0..self.blends()).map(|set| [absent, present[0]][set >> place & 1]))
            }
            Some(place) => {
                for turn in self
                    .turns
                    .chunks(count)
                    .flat_map(|turns| [turns[place], count - 1 - turns[place]])
                {
                    values.resize(values.len() + turn * present.len(), absent);
                    (turn + 1..count).for_each(|_| values.extend_from_slice(present));
                }
            }
        }
    }

    /// Adds each player's mean gain on joining, and that mean's variance.
    fn estimate(
        &self,
        worth: &[f64],
        ends: [f64; 2],
        weight: f64,
        sums: &mut [f64],
        variances: &mut [f64],
    ) {
        let count = self.among.len();
        let rounds = (self.turns.len() / count) as f64;
        let gain = |order: &[f64], turn: usize| {
            order.get(turn).unwrap_or(&ends[1])
                - turn.checked_sub(1).map_or(ends[0], |before| order[before])
        };
        for (place, &player) in self.among.iter().enumerate() {
            let (mut sum, mut squares) = (0.0, 0.0);
            for (turns, orders) in self.turns.chunks(count).zip(worth.chunks(2 * (count - 1))) {
                let (forward, backward) = orders.split_at(count - 1);
                let both =
                    gain(forward, turns[place]).midpoint(gain(backward, count - 1 - turns[place]));
                (sum, squares) = (sum + both, squares + both * both);
            }
            sums[player] += weight * sum / rounds;
            variances[player] += weight * weight * (squares - sum * sum / rounds).max(0.0)
                / (rounds * (rounds - 1.0));
        }
    }
}

pub(super) fn sums(
    explainer: &Explainer,
    tables: [&Inputs; 2],
    settings: Settings,
    width: usize,
    observer: &dyn Observer,
) -> Result<Sums> {
    let ([rows, background], players) = (tables, explainer.players.count());
    let (own_ends, other_ends) = (explainer.predict(rows)?, explainer.predict(background)?);
    let (share, weight) = (settings.evaluations / background.rows, 1.0 / background.rows as f64);
    let is_gpu =
        explainer.model.kind.device(&explainer.model.params, explainer.device).path() == Path::Gpu;
    let batch = if is_gpu { GPU_BATCH } else { CPU_BATCH };
    // A tile of rows at a time, unless that would leave a thread idle.
    let tile =
        if rows.rows >= rayon::current_num_threads() << TILE_BITS { 1 << TILE_BITS } else { 1 };
    let lot = (batch / settings.evaluations.max(1)).max(1).next_multiple_of(tile);

    let of_lot = |(number, (values, variances)): (usize, (&mut [f64], &mut [f64]))| {
        let own = number * lot..number * lot + values.len() / width;
        let mut duels: Vec<Duel> = (0..background.rows)
            .flat_map(|other| Duel::all(explainer, tables, own.clone(), other, share))
            .collect();
        let sampled =
            duels.iter().filter(|duel| !duel.turns.is_empty()).map(|duel| duel.among.len()).max();
        if let (Some(count), true) = (sampled, settings.interactions) {
            return Err(Error::Usage(format!(
                "this model's interactions need every coalition of {count} inputs: give --evaluations {}, or fewer --background-rows",
                2f64.powi(count as i32) * background.rows as f64
            )));
        }
        // Larger tables first, so that each starts on a tile.
        duels.sort_by_key(|duel| (!duel.turns.is_empty(), std::cmp::Reverse(duel.among.len())));
        let mut waiting = &duels[..];
        while !waiting.is_empty() {
            let totals = waiting
                .iter()
                .scan(0, |total, duel| Some(std::mem::replace(total, *total + duel.blends())));
            let taken;
            (taken, waiting) =
                waiting.split_at(totals.take_while(|&before| before < batch).count());
            let count = taken.iter().map(Duel::blends).sum();
            let blends = rows.with_values(count, |column| {
                let mut values = Vec::with_capacity(count);
                for duel in taken {
                    let present = Vec::from_iter(rows.columns[column].at(&duel.rows));
                    let absent = background.columns[column].values[duel.other];
                    duel.blend(explainer.players.of_columns[column], absent, &present, &mut values);
                }
                values
            });
            let predicted = explainer.predict(&blends)?;
            let mut rest = &predicted[..];
            for duel in taken {
                let worth;
                (worth, rest) = rest.split_at(duel.blends());
                for (place, &row) in duel.rows.iter().enumerate() {
                    let sums = &mut values[row % lot * width..][..width];
                    if duel.turns.is_empty() {
                        credit(sums, players, &duel.among, worth, weight);
                    } else {
                        let worth =
                            Vec::from_iter(worth[place..].iter().step_by(duel.rows.len()).copied());
                        let ends = [other_ends[duel.other], own_ends[row]];
                        duel.estimate(
                            &worth,
                            ends,
                            weight,
                            sums,
                            &mut variances[row % lot * players..],
                        );
                    }
                }
            }
        }
        observer.advance((values.len() / width) as f64 / rows.rows as f64);
        Ok(sampled.is_some())
    };
    let (mut values, mut variances) =
        (vec![0.0; rows.rows * width], vec![0.0; rows.rows * players]);
    let lots =
        values.par_chunks_mut(lot * width).zip(variances.par_chunks_mut(lot * players)).enumerate();
    // A GPU takes one lot at a time.
    let sampled: Vec<bool> = lots
        .with_min_len(if is_gpu { usize::MAX } else { 1 })
        .map(of_lot)
        .collect::<Result<_>>()?;
    let errors = sampled.contains(&true).then(|| {
        variances
            .chunks(players)
            .map(|row| row.iter().map(|variance| variance.sqrt()).collect())
            .collect()
    });
    let method = if errors.is_some() { Method::Sampled } else { Method::Exact };
    Ok(Sums { method, base: mean(&other_ends), values, errors })
}
