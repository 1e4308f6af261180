//! A member's rows as the split scan reads them.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::data::{Dataset, Predictor, level};
use crate::numeric::random::Seed;
use crate::numeric::stats::mean;
use crate::tensor::forest::{self, Node};
use crate::tensor::splits::Ranks;

pub(in crate::models) struct Design<'a> {
    pub data: &'a Dataset,
    /// Per row of the dataset.
    pub labels: &'a [f64],
    /// The engine calls a place in this list a row.
    pub rows: Vec<usize>,
    pub targets: Vec<f64>,
    pub predictors: Vec<Predictor>,
    pub ranks: Arc<Ranks>,
    /// A random order of the rows, for ordered statistics and ordered boosting.
    pub order: Vec<usize>,
}

/// Codes a category by the mean target of each level, shrunk by one row towards the overall mean.
/// A training row sees only those before it in `order`, so that its code does not hold its own
/// target (Prokhorenkova et al. 2018).
fn ordered_statistic(
    column: usize,
    values: &[f64],
    targets: &[f64],
    order: &[usize],
) -> (Predictor, Vec<f64>) {
    let (prior, mut sums) = (mean(targets), BTreeMap::new());
    let mut codes = vec![0.0; values.len()];
    for &row in order {
        let (sum, count) = sums.entry(level(values[row])).or_insert((prior, 1.0));
        codes[row] = *sum / *count;
        (*sum, *count) = (*sum + targets[row], *count + 1.0);
    }
    let levels = sums.into_iter().map(|(level, (sum, count))| (level, sum / count)).collect();
    (Predictor::Statistic { column, levels, otherwise: prior }, codes)
}

impl<'a> Design<'a> {
    pub fn new(
        data: &'a Dataset,
        labels: &'a [f64],
        rows: Vec<usize>,
        most_bins: usize,
        most_levels: usize,
        seed: Seed,
    ) -> Self {
        let (inputs, targets): (_, Vec<f64>) =
            (&data.inputs, rows.iter().map(|&row| labels[row]).collect());
        let mut order: Vec<usize> = (0..rows.len()).collect();
        seed.child("order", 0).stream().shuffle(&mut order);
        let (mut predictors, mut codes) = (Vec::new(), BTreeMap::new());
        for of_column in Predictor::all(inputs, &rows).chunk_by(|a, b| a.column() == b.column()) {
            if of_column.len() > most_levels.max(1) {
                let column = of_column[0].column();
                let (predictor, own) = ordered_statistic(
                    column,
                    &inputs.columns[column].at(&rows).collect::<Vec<_>>(),
                    &targets,
                    &order,
                );
                codes.insert(column, own);
                predictors.push(predictor);
            } else {
                predictors.extend_from_slice(of_column);
            }
        }
        let values = |predictor: &Predictor| {
            codes.remove(&predictor.column()).unwrap_or_else(|| predictor.raw_at(inputs, &rows))
        };
        let ranks = Arc::new(Ranks::new(rows.len(), predictors.iter().map(values), most_bins));
        Self { data, labels, rows, targets, predictors, ranks, order }
    }

    /// Per predictor, the direction that the named inputs are held to.
    pub fn signs<'n>(&self, directions: impl Iterator<Item = (&'n str, i8)>) -> Vec<f32> {
        let directions: BTreeMap<&str, i8> = directions.collect();
        let sign = |predictor: &Predictor| {
            directions
                .get(self.data.inputs.columns[predictor.column()].name.as_str())
                .map_or(0.0, |&sign| sign.into())
        };
        self.predictors.iter().map(sign).collect()
    }

    /// A tree's value for a row of the dataset.
    #[inline]
    pub fn value(&self, tree: &[Node], row: usize) -> f64 {
        tree[forest::leaf(tree, |feature| self.predictors[feature].raw(&self.data.inputs, row))]
            .value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rows_statistic_holds_only_earlier_targets() {
        // The prior is 4. Row 2 comes first, and row 0 then sees (4 + 8) / 2.
        let (predictor, codes) =
            ordered_statistic(0, &[0.0, 1.0, 0.0], &[1.0, 3.0, 8.0], &[2, 0, 1]);
        assert_eq!(codes, [6.0, 4.0, 4.0]);
        assert_eq!(
            predictor,
            Predictor::Statistic {
                column: 0,
                levels: vec![(Some(0), 13.0 / 3.0), (Some(1), 3.5)],
                otherwise: 4.0
            }
        );
    }
}
