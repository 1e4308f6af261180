//! Dealing rows into folds without parting a block.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::Arc;

use super::Dataset;
use crate::numeric::random::Seed;
use crate::{Error, Result};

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
fn gather(blocks: &[usize], rows: &[usize]) -> Vec<Vec<usize>> {
    let (mut places, mut gathered) = (HashMap::new(), Vec::<Vec<usize>>::new());
    for (position, &row) in rows.iter().enumerate() {
        let place = *places.entry(blocks[row]).or_insert(gathered.len());
        gathered.resize_with(gathered.len().max(place + 1), Vec::new);
        gathered[place].push(position);
    }
    gathered
}

/// The fold of each of `rows`: shuffled blocks go in turn to the fold with the fewest rows.
/// The error is the number of blocks, where they are fewer than the folds.
pub fn deal(
    blocks: &[usize],
    rows: &[usize],
    folds: usize,
    seed: Seed,
) -> std::result::Result<Vec<usize>, usize> {
    let mut gathered = gather(blocks, rows);
    if gathered.len() < folds {
        return Err(gathered.len());
    }
    seed.stream().shuffle(&mut gathered);
    let mut sizes: BinaryHeap<_> = (0..folds).map(|fold| Reverse((0, fold))).collect();
    let mut dealt = vec![0; rows.len()];
    for block in gathered {
        if let Some(mut smallest) = sizes.peek_mut() {
            let Reverse((size, fold)) = &mut *smallest;
            block.iter().for_each(|&position| dealt[position] = *fold);
            *size += block.len();
        }
    }
    Ok(dealt)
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

/// The folds that cross-validate `rows`: the user's if the dataset has them, else dealt ones.
pub fn folds(
    data: &Dataset,
    rows: &[usize],
    count: usize,
    repeats: usize,
    seed: Seed,
) -> Result<Vec<Fold>> {
    let mut all = Vec::new();
    for repeat in 0..repeats {
        let (dealt, labels) = match &data.folds {
            Some(column) => (
                column.at(rows).map(|code| code as usize).collect(),
                column.levels.clone().unwrap_or_default(),
            ),
            None => {
                let dealt = deal(&data.blocks, rows, count, seed.child("folds", repeat)).map_err(|distinct| {
                    Error::Usage(format!("{count} folds need as many rows with distinct inputs, but there are {distinct}; lower --folds"))
                })?;
                (dealt, (1..=count).map(|number| number.to_string()).collect())
            }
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

/// Sets aside about `share` of the rows, in whole blocks. Returns the rest, then those.
pub fn hold_out(data: &Dataset, share: f64, seed: Seed) -> Result<(Vec<usize>, Vec<usize>)> {
    let rows: Vec<usize> = (0..data.rows()).collect();
    let mut gathered = gather(&data.blocks, &rows);
    seed.child("test", 0).stream().shuffle(&mut gathered);
    let (mut held, mut count) = (vec![false; rows.len()], 0);
    for block in &gathered[1..] {
        if (count as f64) < share * rows.len() as f64 {
            block.iter().for_each(|&row| held[row] = true);
            count += block.len();
        }
    }
    if count == 0 {
        return Err(Error::Usage(
            "every row has the same inputs, so none can be set aside for a test".into(),
        ));
    }
    Ok(rows.into_iter().partition(|&row| !held[row]))
}
