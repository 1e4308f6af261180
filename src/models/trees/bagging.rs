//! Trees grown apart from each other and averaged.

use std::ops::Range;

use super::{Design, Ensemble, Grower, Growth};
use crate::numeric::random::Seed;
use crate::tensor::forest::Node;
use crate::tensor::splits::{Level, MOST_WEIGHT};

/// Trees that one search grows in turn. A forest is many searches, so that it fills the device.
const RUN: usize = 10;

pub(super) struct Bagging {
    pub trees: usize,
    /// Each tree draws this share of the rows with replacement. `None` gives it every row.
    pub bootstrap: Option<f64>,
}

impl Bagging {
    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let trees = self.trees;
        (0..trees).step_by(RUN).map(move |first| first..trees.min(first + RUN))
    }
}

pub(super) struct Bagger<'a> {
    design: &'a Design<'a>,
    growth: &'a Growth,
    bagging: &'a Bagging,
    seed: Seed,
    waiting: Range<usize>,
    /// Held only while the run lasts, since runs are many.
    grower: Option<Grower<'a>>,
    trees: Vec<Vec<Node>>,
    /// Per row, the sum and the number of the predictions of trees that did not draw it.
    out_of_bag: Vec<(f64, u32)>,
}

impl<'a> Bagger<'a> {
    pub fn new(
        design: &'a Design,
        growth: &'a Growth,
        bagging: &'a Bagging,
        waiting: Range<usize>,
        seed: Seed,
    ) -> Self {
        Self {
            design,
            growth,
            bagging,
            seed,
            waiting,
            grower: None,
            trees: Vec::new(),
            out_of_bag: Vec::new(),
        }
    }

    fn start(&self, grower: &mut Grower, tree: usize) -> bool {
        let mut stream = self.seed.child("tree", tree).stream();
        if let Some(share) = self.bagging.bootstrap {
            let rows = grower.weights.len();
            grower.weights.fill(0);
            for _ in 0..((share * rows as f64).round() as usize).max(1) {
                let weight = &mut grower.weights[stream.below(rows)];
                *weight = MOST_WEIGHT.min(*weight + 1);
            }
        }
        grower.start(stream)
    }

    fn harvest(&mut self, grower: &Grower) {
        let tree = grower.tree(|rows| {
            let weight = |&row: &u32| f64::from(grower.weights[row as usize]);
            let origin = grower.targets[rows[0] as usize];
            origin
                + rows
                    .iter()
                    .map(|row| weight(row) * (grower.targets[*row as usize] - origin))
                    .sum::<f64>()
                    / rows.iter().map(weight).sum::<f64>()
        });
        if self.bagging.bootstrap.is_some() {
            self.out_of_bag.resize(grower.weights.len(), (0.0, 0));
            for row in (0..grower.weights.len()).filter(|&row| grower.weights[row] == 0) {
                let (sum, count) = self.out_of_bag[row];
                self.out_of_bag[row] =
                    (sum + self.design.value(&tree, self.design.rows[row]), count + 1);
            }
        }
        self.trees.push(tree);
    }

    pub fn advance(&mut self) -> bool {
        let is_growing = self.grower.is_some();
        if self.grower.as_mut().is_some_and(Grower::advance) {
            return true;
        }
        let mut grower =
            self.grower.take().unwrap_or_else(|| Grower::new(self.design, self.growth));
        if is_growing {
            self.harvest(&grower);
        }
        while let Some(tree) = self.waiting.next() {
            if self.start(&mut grower, tree) {
                self.grower = Some(grower);
                return true;
            }
            self.harvest(&grower);
        }
        false
    }

    pub fn question(&mut self) -> &mut Level {
        &mut self.grower.get_or_insert_with(|| Grower::new(self.design, self.growth)).level
    }
}

/// Joins a member's runs.
pub(super) fn finish(design: &Design, runs: Vec<Bagger>) -> Ensemble {
    let squared_error = |(row, target): (usize, &f64)| {
        let parts = runs.iter().filter_map(|run| run.out_of_bag.get(row));
        let (sum, count) =
            parts.fold((0.0, 0), |(sum, count), part| (sum + part.0, count + part.1));
        let error = sum / f64::from(count) - target;
        (count > 0).then_some(error * error)
    };
    let errors: Vec<f64> = design.targets.iter().enumerate().filter_map(squared_error).collect();
    let diagnostics =
        (!errors.is_empty()).then(|| ("oob_rmse", crate::numeric::stats::mean(&errors).sqrt()));
    let trees: Vec<_> = runs.into_iter().flat_map(|run| run.trees).collect();
    Ensemble {
        predictors: design.predictors.clone(),
        base: 0.0,
        divisor: trees.len() as f64,
        trees,
        diagnostics: Vec::from_iter(diagnostics),
    }
}
