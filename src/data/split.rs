//! Dealing rows into folds and test parts, without parting a block.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::Arc;

use super::Dataset;
use crate::numeric::random::Seed;
use crate::numeric::stats::mean;
use crate::{Error, Result};

/// How rows are dealt.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    clap::ValueEnum,
    serde::Serialize,
    serde::Deserialize,
)]
#[serde(rename_all = "kebab-case")]
pub enum Scheme {
    /// At random
    #[default]
    Random,
    /// At random within each band of the target, so that every part spans its range
    Stratified,
    /// In turn, down the table
    Systematic,
    /// Each row, with its replicates or its named family, is a fold
    #[value(alias = "leave-one-out")]
    #[serde(alias = "leave-one-out")]
    Loo,
    /// One split at random: 70% to fit, 15% to rank by, 15% to test
    ThreeWay,
    /// Exactly as scikit-learn's train_test_split and shuffled KFold, which part replicates
    Sklearn,
}

/// Rows to fit on, and rows to score on.
#[derive(Clone, Debug)]
pub struct Fold {
    pub repeat: usize,
    /// Its place in the repeat, and what the user calls it.
    pub index: usize,
    pub label: String,
    pub train: Arc<[usize]>,
    pub test: Vec<usize>,
}

/// Positions in `rows`, gathered by block. The order depends on those rows alone.
pub fn gather(blocks: &[usize], rows: &[usize]) -> Vec<Vec<usize>> {
    let (mut places, mut gathered) = (HashMap::with_capacity(rows.len()), Vec::<Vec<usize>>::new());
    for (position, &row) in rows.iter().enumerate() {
        let place = *places.entry(blocks[row]).or_insert(gathered.len());
        gathered.resize_with(gathered.len().max(place + 1), Vec::new);
        gathered[place].push(position);
    }
    gathered
}

/// The fold of each position: blocks go in turn to the fold with the fewest rows.
fn deal_in_order(gathered: &[Vec<usize>], folds: usize) -> Vec<usize> {
    let mut sizes: BinaryHeap<_> = (0..folds).map(|fold| Reverse((0, fold))).collect();
    let mut dealt = vec![0; gathered.iter().map(Vec::len).sum()];
    for block in gathered {
        if let Some(mut smallest) = sizes.peek_mut() {
            let Reverse((size, fold)) = &mut *smallest;
            block.iter().for_each(|&position| dealt[position] = *fold);
            *size += block.len();
        }
    }
    dealt
}

/// The fold of each of `rows`, at random. `None` with fewer blocks than folds.
pub fn deal(blocks: &[usize], rows: &[usize], folds: usize, seed: Seed) -> Option<Vec<usize>> {
    let mut gathered = gather(blocks, rows);
    seed.stream().shuffle(&mut gathered);
    (gathered.len() >= folds).then(|| deal_in_order(&gathered, folds))
}

/// The blocks in the order that a scheme takes them. A stratum is `band` blocks.
fn arrange(
    data: &Dataset,
    rows: &[usize],
    scheme: Scheme,
    band: usize,
    seed: Seed,
) -> Vec<Vec<usize>> {
    let (mut gathered, mut stream) = (gather(&data.blocks, rows), seed.stream());
    match scheme {
        Scheme::Systematic | Scheme::Loo => {}
        Scheme::Stratified => {
            let level = |block: &Vec<usize>| {
                mean(
                    &block
                        .iter()
                        .map(|&position| data.target.values[rows[position]])
                        .collect::<Vec<_>>(),
                )
            };
            gathered.sort_by_cached_key(|block| crate::numeric::stats::order_key(level(block)));
            gathered.chunks_mut(band.max(1)).for_each(|stratum| stream.shuffle(stratum));
        }
        _ => stream.shuffle(&mut gathered),
    }
    gathered
}

/// NumPy's legacy `RandomState`, which scikit-learn makes of a seed.
struct Legacy(rand_mt::Mt);

impl Legacy {
    fn new(seed: Seed) -> Result<Self> {
        let narrow = u32::try_from(seed.0).map_err(|_| {
            Error::Usage("--split sklearn needs a seed below 2³², as scikit-learn does".into())
        })?;
        Ok(Self(rand_mt::Mt::new(narrow)))
    }

    fn permutation(&mut self, count: usize) -> Vec<usize> {
        let mut items: Vec<usize> = (0..count).collect();
        for last in (1..count).rev() {
            // Draws are masked to the bits of `last`, and rejected while above it.
            let draws = std::iter::repeat_with(|| {
                self.0.next_u32() as usize & ((last + 1).next_power_of_two() - 1)
            });
            items.swap(last, draws.into_iter().find(|&draw| draw <= last).unwrap_or(last));
        }
        items
    }

    /// The fold of each position. The first folds take the rows that do not divide.
    fn deal(&mut self, rows: usize, folds: usize) -> Vec<usize> {
        let turns = (0..folds).flat_map(|fold| {
            std::iter::repeat_n(fold, rows / folds + usize::from(fold < rows % folds))
        });
        let mut dealt = vec![0; rows];
        self.permutation(rows)
            .into_iter()
            .zip(turns)
            .for_each(|(position, fold)| dealt[position] = fold);
        dealt
    }
}

fn folds_of(rows: &[usize], dealt: &[usize], labels: &[String], repeat: usize) -> Vec<Fold> {
    let side = |index: usize, held: bool| {
        rows.iter()
            .zip(dealt)
            .filter(move |&(_, &fold)| (fold == index) == held)
            .map(|(&row, _)| row)
    };
    let fold = |(index, label): (usize, &String)| Fold {
        repeat,
        index,
        label: label.clone(),
        train: side(index, false).collect(),
        test: side(index, true).collect(),
    };
    labels.iter().enumerate().map(fold).filter(|fold| !fold.test.is_empty()).collect()
}

/// A cross-validation: its scheme, its folds and its repeats.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub scheme: Scheme,
    pub folds: usize,
    pub repeats: usize,
    pub seed: Seed,
}

/// Rows in the training sets of all folds together, at most: each takes 8 bytes.
const MOST_LISTED: usize = 200_000_000;

impl Plan {
    pub fn random(folds: usize, repeats: usize, seed: Seed) -> Self {
        Self { scheme: Scheme::Random, folds, repeats, seed }
    }

    /// Whether the user's folds or the scheme decide the number of folds, and not `folds`.
    pub fn count_is_fixed(self, data: &Dataset) -> bool {
        data.folds.is_some() || matches!(self.scheme, Scheme::Loo | Scheme::ThreeWay)
    }

    /// The folds that cross-validate `rows`: the user's if the dataset has them, else dealt ones.
    pub fn folds(self, data: &Dataset, rows: &[usize]) -> Result<Vec<Fold>> {
        let units = if self.scheme == Scheme::Sklearn {
            rows.len()
        } else {
            gather(&data.blocks, rows).len()
        };
        let given = data.folds.as_ref().and_then(|column| Some((column, column.levels.as_ref()?)));
        let count = given
            .map_or(if self.scheme == Scheme::Loo { units } else { self.folds }, |(_, labels)| {
                labels.len()
            });
        if given.is_none() && units < count {
            let what = if data.is_grouped() { "families" } else { "rows with distinct inputs" };
            return Err(Error::Usage(format!(
                "{count} folds need as many {what}, but there are {units}; lower --folds"
            )));
        }
        if count.saturating_mul(self.repeats).saturating_mul(rows.len()) > MOST_LISTED {
            return Err(Error::Usage(format!(
                "{count} folds × {} repeats of {} rows are too many; use fewer",
                self.repeats,
                rows.len()
            )));
        }
        let labels = given.map_or_else(
            || (1..=count).map(|number| number.to_string()).collect(),
            |(_, labels)| labels.clone(),
        );
        let (mut legacy, mut all) = (
            (self.scheme == Scheme::Sklearn).then(|| Legacy::new(self.seed)).transpose()?,
            Vec::new(),
        );
        for repeat in 0..self.repeats {
            let dealt = match (given, &mut legacy) {
                (Some((column, _)), _) => column.at(rows).map(|code| code as usize).collect(),
                (None, Some(legacy)) => legacy.deal(rows.len(), count),
                (None, None) => deal_in_order(
                    &arrange(data, rows, self.scheme, count, self.seed.child("folds", repeat)),
                    count,
                ),
            };
            all.extend(folds_of(rows, &dealt, &labels, repeat));
        }
        if all.iter().any(|fold| fold.train.is_empty()) {
            return Err(Error::Usage(
                "cross-validation needs at least 2 folds, but every row is in the same one".into(),
            ));
        }
        Ok(all)
    }
}

/// Sets aside about `share` of `rows`, in whole blocks, as a fold of that name.
pub fn hold_out(
    data: &Dataset,
    rows: &[usize],
    scheme: Scheme,
    share: f64,
    seed: Seed,
    label: &str,
) -> Result<Fold> {
    let (train, test): (Vec<usize>, Vec<usize>) = if scheme == Scheme::Sklearn {
        let mut test: Vec<usize> = Legacy::new(seed)?
            .permutation(rows.len())
            .into_iter()
            .map(|position| rows[position])
            .collect();
        (test.split_off((share * rows.len() as f64).ceil() as usize), test)
    } else {
        let is_spread = matches!(scheme, Scheme::Stratified | Scheme::Systematic);
        let gathered = arrange(
            data,
            rows,
            if is_spread { scheme } else { Scheme::Random },
            (1.0 / share).round() as usize,
            seed.child(label, 0),
        );
        let (mut held, mut count, mut passed) = (vec![false; rows.len()], 0, gathered[0].len());
        // The first block always trains. A spread part takes a block whenever it falls behind its share.
        for block in &gathered[1..] {
            passed += block.len();
            let due = if is_spread {
                share * passed as f64 - block.len() as f64 + 1e-9
            } else {
                share * rows.len() as f64 - 1e-9
            };
            if (count as f64) < due {
                block.iter().for_each(|&position| held[position] = true);
                count += block.len();
            }
        }
        let side = |wanted: bool| {
            rows.iter()
                .zip(&held)
                .filter(|(_, held)| **held == wanted)
                .map(|(&row, _)| row)
                .collect()
        };
        (side(false), side(true))
    };
    if train.is_empty() || test.is_empty() {
        return Err(Error::Usage(format!(
            "there are too few distinct rows or families to set {:.0}% aside",
            100.0 * share
        )));
    }
    Ok(Fold { repeat: 0, index: 0, label: label.into(), train: train.into(), test })
}

/// How many of the folds' test rows have a row with the same number in their training rows.
pub fn twins(numbers: &[usize], folds: &[Fold]) -> usize {
    let in_fold = |fold: &Fold| {
        let trained: std::collections::HashSet<usize> =
            fold.train.iter().map(|&row| numbers[row]).collect();
        fold.test.iter().filter(|&&row| trained.contains(&numbers[row])).count()
    };
    folds.iter().map(in_fold).sum()
}
