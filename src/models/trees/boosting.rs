//! Gradient boosting: each tree is grown on the loss's negative gradient, and its leaves are then
//! fitted to the residuals.

use super::loss::Loss;
use super::{Design, Ensemble, Grower, Growth};
use crate::models::Params;
use crate::numeric::random::Seed;
use crate::numeric::stats::dot;
use crate::tensor::forest::Node;
use crate::tensor::splits::Level;

/// Rows that the smallest supporting model of ordered boosting learns from.
const FIRST_PREFIX: usize = 8;

pub(super) struct Boosting {
    pub trees: usize,
    /// The hyperparameter that gave `trees`.
    pub counted_by: &'static str,
    pub rate: f64,
    pub loss: Loss,
    pub subsample: f64,
    /// The patience, and the share of the rows that it watches.
    pub stopping: Option<(usize, f64)>,
    /// Scales the noise on an oblivious tree's scores.
    pub random_strength: f64,
    /// A row's gradient comes from a model that has not seen it (Prokhorenkova et al. 2018).
    pub ordered: bool,
}

impl Boosting {
    /// Plain boosting, given what a model calls its number of trees and its patience.
    pub fn new(params: &Params, [trees, patience]: [&'static str; 2], loss: Loss) -> Self {
        Self {
            trees: params.count(trees),
            counted_by: trees,
            rate: params.real("learning_rate"),
            loss,
            subsample: params.real("subsample"),
            stopping: Some((params.count(patience), params.real("validation_fraction")))
                .filter(|&(patience, _)| patience > 0),
            random_strength: 0.0,
            ordered: false,
        }
    }
}

/// A supporting model of ordered boosting: the same trees, with leaves fitted to the first `prefix`
/// rows of a random order. It supplies the gradients of as many rows again.
struct Support {
    prefix: usize,
    /// By place in that order, for twice the prefix.
    residuals: Vec<f64>,
}

pub(super) struct Booster<'a> {
    design: &'a Design<'a>,
    growth: &'a Growth,
    boosting: &'a Boosting,
    seed: Seed,
    grower: Grower<'a>,
    is_growing: bool,
    /// This round's.
    loss: Loss,
    base: f64,
    trees: Vec<Vec<Node>>,
    residuals: Vec<f64>,
    supports: Vec<Support>,
    /// Each row's place in the design's order.
    places: Vec<usize>,
    /// Rows of the dataset that decide when to stop, their residuals, and the best count of trees.
    watched: &'a [usize],
    watched_residuals: Vec<f64>,
    watched_loss: Loss,
    best: (usize, f64),
    room: Vec<f64>,
}

impl<'a> Booster<'a> {
    pub fn new(
        design: &'a Design,
        watched: &'a [usize],
        growth: &'a Growth,
        boosting: &'a Boosting,
        seed: Seed,
    ) -> Self {
        let (base, rows) = (boosting.loss.base(&design.targets), design.rows.len());
        let residuals: Vec<f64> = design.targets.iter().map(|target| target - base).collect();
        let prefixes = std::iter::successors(Some(FIRST_PREFIX), |prefix| Some(2 * prefix))
            .take_while(|&prefix| boosting.ordered && prefix < rows);
        let support = |prefix| Support {
            prefix,
            residuals: design.order.iter().take(2 * prefix).map(|&row| residuals[row]).collect(),
        };
        let mut places = vec![0; rows];
        design.order.iter().enumerate().for_each(|(place, &row)| places[row] = place);
        Self {
            design,
            growth,
            boosting,
            seed,
            grower: Grower::new(design, growth),
            is_growing: false,
            loss: boosting.loss,
            base,
            trees: Vec::new(),
            supports: prefixes.map(support).collect(),
            places,
            watched,
            watched_residuals: watched.iter().map(|&row| design.labels[row] - base).collect(),
            watched_loss: boosting.loss.settled(&residuals),
            best: (0, f64::INFINITY),
            residuals,
            room: Vec::new(),
        }
    }

    fn start(&mut self) -> bool {
        let (grower, boosting, rows) = (&mut self.grower, self.boosting, self.residuals.len());
        let mut stream = self.seed.child("tree", self.trees.len()).stream();
        self.loss = boosting.loss.settled(&self.residuals);
        grower.targets.copy_from_slice(&self.residuals);
        // Each row takes the largest support that has not seen it, so those go last.
        for Support { prefix, residuals } in &self.supports {
            let unseen = self.design.order.iter().zip(residuals).skip(if *prefix == FIRST_PREFIX {
                0
            } else {
                *prefix
            });
            unseen.for_each(|(&row, &residual)| grower.targets[row] = residual);
        }
        self.loss.descend(&mut grower.targets);
        if boosting.subsample < 1.0 {
            let mut wanted = ((boosting.subsample * rows as f64).round() as usize).max(1);
            for (passed, weight) in grower.weights.iter_mut().enumerate() {
                *weight = u8::from(stream.below(rows - passed) < wanted);
                wanted -= usize::from(*weight);
            }
        }
        if boosting.random_strength > 0.0 {
            // The noise fades once the summed rates pass the log of the rows, as in CatBoost.
            let youth = rows as f64 * libm::exp(-(self.trees.len() as f64) * boosting.rate);
            grower.noise = boosting.random_strength
                * (dot(&grower.targets, &grower.targets) / rows as f64).sqrt()
                * youth
                / (1.0 + youth);
        }
        grower.start(stream)
    }

    fn harvest(&mut self) {
        let (grower, loss, rate, penalties) =
            (&self.grower, self.loss, self.boosting.rate, [self.growth.lambda, self.growth.alpha]);
        let tree = grower.tree(|rows| {
            rate * loss.leaf(
                rows.iter().map(|&row| self.residuals[row as usize]),
                penalties,
                &mut self.room,
            )
        });
        for (twig, node) in grower.twigs.iter().zip(&tree).filter(|(_, node)| node.is_leaf()) {
            let rows = grower.rows(twig);
            rows.iter().for_each(|&row| self.residuals[row as usize] -= node.value);
            for Support { prefix, residuals } in &mut self.supports {
                let places = || rows.iter().map(|&row| self.places[row as usize]);
                let value = rate
                    * loss.leaf(
                        places().filter(|place| place < prefix).map(|place| residuals[place]),
                        penalties,
                        &mut self.room,
                    );
                places()
                    .filter(|place| *place < 2 * *prefix)
                    .for_each(|place| residuals[place] -= value);
            }
        }
        if grower.level.rows.len() < self.residuals.len() {
            for row in (0..self.residuals.len()).filter(|&row| grower.weights[row] == 0) {
                self.residuals[row] -= self.design.value(&tree, self.design.rows[row]);
            }
        }
        let mut cost = 0.0;
        for (residual, &row) in self.watched_residuals.iter_mut().zip(self.watched) {
            *residual -= self.design.value(&tree, row);
            cost += self.watched_loss.cost(*residual);
        }
        self.trees.push(tree);
        if cost < self.best.1 || self.watched.is_empty() {
            self.best = (self.trees.len(), cost);
        }
    }

    pub fn advance(&mut self) -> bool {
        if self.is_growing {
            if self.grower.advance() {
                return true;
            }
            self.harvest();
        }
        let patience = self.boosting.stopping.map_or(usize::MAX, |(patience, _)| patience);
        while self.trees.len() < self.boosting.trees && self.trees.len() - self.best.0 < patience {
            self.is_growing = self.start();
            if self.is_growing {
                return true;
            }
            self.harvest();
        }
        false
    }

    pub fn question(&mut self) -> &mut Level {
        &mut self.grower.level
    }

    pub fn finish(mut self) -> Ensemble {
        self.trees.truncate(self.best.0);
        let diagnostics =
            Vec::from_iter(self.boosting.stopping.map(|_| ("trees_kept", self.trees.len() as f64)));
        Ensemble {
            predictors: self.design.predictors.clone(),
            base: self.base,
            divisor: 1.0,
            trees: self.trees,
            diagnostics,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Dataset, Reading, Selection, Table};
    use crate::models::Kind;
    use crate::models::trees::{Catb, Family, Method, Planter};
    use crate::numeric::stats::variance;
    use crate::tensor::{Device, splits};

    /// On pure noise a model's own residuals shrink. Ordered ones hardly do: a row has a say in the
    /// cuts, but none in the leaves that predict it.
    #[test]
    fn ordered_gradients_come_from_models_that_never_saw_the_row() {
        let mut stream = Seed(1).stream();
        let rows: String = (0..200)
            .map(|_| format!("{},{},{}\n", stream.unit(), stream.unit(), stream.normal()))
            .collect();
        let table = Table::from_bytes("", format!("a,b,y\n{rows}").as_bytes(), &Reading::default())
            .unwrap();
        let data =
            Dataset::new(&table, &Selection { target: Some("y".into()), ..Selection::default() })
                .unwrap();
        let left = ["Plain", "Ordered"].map(|kind| {
            let params = Kind::named("catb")
                .unwrap()
                .params([("iterations", "100"), ("boosting_type", kind)])
                .unwrap();
            let (plan, design) = (
                Catb::plan(&params, 200),
                Design::new(&data, &data.target.values, (0..200).collect(), 255, 2, Seed(1)),
            );
            let Method::Boosting(boosting) = &plan.method else { unreachable!() };
            let mut planters = [Planter::Booster(
                Booster::new(&design, &[], &plan.growth, boosting, Seed(1)).into(),
            )];
            splits::run(&Device::cpu(), &mut planters).unwrap();
            let [Planter::Booster(booster)] = planters else { unreachable!() };
            variance(&booster.grower.targets) / variance(&design.targets)
        });
        assert!(left[0] < 0.4 && left[1] > 0.8, "{left:?}");
    }
}
