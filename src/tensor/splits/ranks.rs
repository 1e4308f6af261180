//! A table's values as small whole numbers in the same order, which is all that a split needs.

use std::sync::OnceLock;

use super::LANES;
use crate::numeric::stats::order_key;

/// The rank of a missing value. Those of the others start at 1.
pub const MISSING: u16 = 0;

#[derive(Debug)]
pub struct Ranks {
    pub rows: usize,
    /// Per feature, each row's rank.
    pub columns: Vec<Vec<u16>>,
    /// Per feature and rank, the least and the greatest value that has it.
    pub bounds: Vec<Vec<[f64; 2]>>,
    pub has_missing: bool,
    sorted: OnceLock<Vec<[u32; LANES]>>,
    by_row: OnceLock<Vec<[u16; LANES]>>,
}

fn rank(values: &[f64], most: usize) -> (Vec<u16>, Vec<[f64; 2]>) {
    let present = values.iter().enumerate().filter(|(_, value)| !value.is_nan());
    let mut order: Vec<(u64, u32)> =
        present.map(|(row, &value)| (order_key(value), row as u32)).collect();
    order.sort_unstable_by_key(|&(key, _)| key);
    let runs = || order.chunk_by(|a, b| a.0 == b.0);
    let is_exact = order.len() <= most || runs().count() <= most;
    let (mut ranks, mut bounds) = (vec![MISSING; values.len()], vec![[f64::MIN; 2]]);
    let (mut left, mut room) = (order.len(), 0);
    for run in runs() {
        let value = values[run[0].1 as usize];
        // A bin takes an equal share of the rows that are left, so a crowded value costs just one.
        if is_exact || (2 * room <= run.len() && bounds.len() <= most) {
            room = left.div_ceil(most + 1 - bounds.len());
            bounds.push([value; 2]);
        }
        (left, room) = (left - run.len(), room.saturating_sub(run.len()));
        let last = bounds.len() - 1;
        bounds[last][1] = value;
        run.iter().for_each(|&(_, row)| ranks[row as usize] = last as u16);
    }
    (ranks, bounds)
}

impl Ranks {
    /// Each distinct value gets its own rank where there are at most `most_bins`; else values share
    /// ranks by quantile. A rank and a row share 32 bits, which also bounds the bins above 65,535 rows.
    pub fn new(rows: usize, features: impl Iterator<Item = Vec<f64>>, most_bins: usize) -> Self {
        let most = most_bins.min((1 << (32 - Self::row_bits(rows))) - 1);
        let (columns, bounds): (Vec<_>, Vec<_>) =
            features.map(|values| rank(&values, most)).unzip();
        let has_missing = columns.iter().any(|ranks| ranks.contains(&MISSING));
        Self {
            rows,
            columns,
            bounds,
            has_missing,
            sorted: OnceLock::new(),
            by_row: OnceLock::new(),
        }
    }

    pub fn features(&self) -> usize {
        self.columns.len()
    }

    pub(super) fn groups(&self) -> usize {
        self.features().div_ceil(LANES)
    }

    pub(super) fn row_bits(rows: usize) -> u32 {
        rows.next_power_of_two().ilog2().max(16)
    }

    /// `[group of features, position, lane]`: each feature's `rank << row_bits | row`, ascending.
    /// Spare lanes hold 0.
    pub(super) fn sorted(&self) -> &[[u32; LANES]] {
        self.sorted.get_or_init(|| {
            let mut lists = vec![[0; LANES]; self.groups() * self.rows];
            for (feature, ranks) in self.columns.iter().enumerate() {
                let mut places = vec![0; self.bounds[feature].len() + 1];
                ranks.iter().for_each(|&rank| places[usize::from(rank) + 1] += 1);
                places[0] = feature / LANES * self.rows;
                (1..places.len()).for_each(|rank| places[rank] += places[rank - 1]);
                for (row, &rank) in ranks.iter().enumerate() {
                    lists[places[usize::from(rank)]][feature % LANES] =
                        (u32::from(rank) << Self::row_bits(self.rows)) | row as u32;
                    places[usize::from(rank)] += 1;
                }
            }
            lists
        })
    }

    /// Per feature, the least and greatest rank of the rows that have a value.
    pub fn ranges(&self, rows: &[u32]) -> impl Iterator<Item = [usize; 2]> {
        let (table, groups) = (self.by_row(), self.groups());
        let of_group = move |group: usize| {
            // Less 1, a missing value's rank wraps round to the greatest.
            let (mut below, mut high) = ([u16::MAX; LANES], [MISSING; LANES]);
            for &row in rows {
                for (lane, rank) in table[row as usize * groups + group].into_iter().enumerate() {
                    (below[lane], high[lane]) =
                        (below[lane].min(rank.wrapping_sub(1)), high[lane].max(rank));
                }
            }
            (0..LANES).map(move |lane| [usize::from(below[lane]) + 1, usize::from(high[lane])])
        };
        (0..groups).flat_map(of_group).take(self.features())
    }

    /// `[row, group of features, lane]`. Spare lanes hold 0.
    pub(super) fn by_row(&self) -> &[[u16; LANES]] {
        self.by_row.get_or_init(|| {
            let mut table = vec![[MISSING; LANES]; self.rows * self.groups()];
            for (feature, ranks) in self.columns.iter().enumerate() {
                for (own, &rank) in table.chunks_exact_mut(self.groups()).zip(ranks) {
                    own[feature / LANES][feature % LANES] = rank;
                }
            }
            table
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_values_keep_their_own_ranks_and_many_share_them_evenly() {
        assert_eq!(rank(&[3.0, f64::NAN, -1.0, 3.0, 0.0, -0.0], 3).0, [3, MISSING, 1, 3, 2, 2]);
        let crowded: Vec<f64> = (0..100).map(|row| f64::from(row.max(70))).collect();
        let (_, bounds) = rank(&crowded, 4);
        assert_eq!(bounds[1..], [[70.0, 70.0], [71.0, 80.0], [81.0, 90.0], [91.0, 99.0]]);
    }
}
