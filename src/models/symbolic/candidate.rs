//! A formula as a sum of terms, whose coefficients come from least squares (linear scaling).
//!
//! A term keeps its values and a formula the products of its terms, so a change to one term costs
//! one short program and a dot product per term.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::program::{self, Node};
use crate::numeric::cholesky::Dense;
use crate::numeric::simd::with_simd;
use crate::numeric::solve::project_out;
use crate::numeric::stats::{dot, variance};
use crate::numeric::sweep::Sweep;

/// Of a unit of each term's squared length. It keeps near copies from cancelling at huge coefficients.
const RIDGE: f64 = 1e-12;
/// An error this small, as a share of the target's variance, counts as exact.
pub(super) const EXACT: f64 = 1e-11;

/// The price of a squared coefficient per unit of its term's swing. Terms that cancel each other on
/// the training rows need not cancel between them.
const RISK: f64 = 0.33;
/// A larger formula must gain more than a standard error, and then the lesser of this share of the
/// target's variance and these further standard errors. The search itself finds some chance gain.
const NEGLIGIBLE: f64 = 5e-4;
const DOUBT: f64 = 1.5;

pub(super) struct Problem {
    pub columns: Vec<Vec<f64>>,
    pub ranges: Vec<[f64; 2]>,
    /// Centred, and of length 1.
    pub targets: Vec<f64>,
    pub ones: Vec<f64>,
    pub max_size: Cell<usize>,
    pub parsimony: f64,
    /// A term's bounds may lie this many standard deviations from its mean.
    pub reach: f64,
    pub evaluations: Cell<usize>,
    pub stack: RefCell<Vec<f64>>,
}

pub(super) struct Term {
    pub nodes: Vec<Node>,
    /// Centred, and of length 1.
    pub values: Vec<f64>,
    overlap: f64,
    /// How far it can stray within the ranges, in its standard deviations.
    swing: f64,
    /// The places of the numbers that are worth refining.
    pub free: Vec<usize>,
    /// Its nodes, its plus sign, and its coefficient unless a leaf takes that.
    size: usize,
}

#[derive(Clone)]
pub(super) struct Candidate {
    pub terms: Vec<Rc<Term>>,
    /// The lower triangle of the terms' products, row after row.
    products: Vec<f64>,
    pub coefficients: Vec<f64>,
    /// `1 - R²`.
    pub error: f64,
    pub size: usize,
    /// The part of its cost that is for large coefficients on terms that can stray far.
    pub risk: f64,
    pub cost: f64,
}

impl Problem {
    /// `None` for a program that is constant, too large, or unsafe somewhere in the ranges.
    pub fn term(&self, nodes: Vec<Node>) -> Option<Rc<Term>> {
        self.evaluations.set(self.evaluations.get() + 1);
        let [low, high] = program::bounds(&nodes, &self.ranges)?;
        let (free, is_carried) = program::freedom(&nodes);
        let size = Some(
            nodes.len()
                + nodes.iter().filter(|node| **node == Node::Aq).count()
                + if is_carried { 1 } else { 3 },
        )
        .filter(|size| size - 1 <= self.max_size.get())?;
        let mut values = program::evaluate(&nodes, &self.columns, &mut self.stack.borrow_mut());
        let rows = values.len() as f64;
        let (centre, length, overlap) = with_simd!(_simd => {
            let centre = dot(&values, &self.ones) / rows;
            values.iter_mut().for_each(#[inline(always)] |value| *value -= centre);
            let length = dot(&values, &values).sqrt();
            let scale = 1.0 / length;
            values.iter_mut().for_each(#[inline(always)] |value| *value *= scale);
            (centre, length, dot(&values, &self.targets))
        });
        let deviation = length / rows.sqrt();
        let swing = (high - centre).max(centre - low) / deviation;
        let is_tame = nodes.len() == 1 || swing < self.reach;
        (is_tame && deviation > 1e-6 * centre.abs() && overlap.is_finite())
            .then(|| Rc::new(Term { nodes, values, overlap, swing, free, size }))
    }

    /// What is minimised: an information criterion with a price per node.
    pub fn cost(&self, error: f64, size: usize) -> f64 {
        self.targets.len() as f64 * libm::log(error.max(EXACT)) + self.parsimony * size as f64
    }

    pub fn constant(&self) -> Candidate {
        Candidate {
            terms: Vec::new(),
            products: Vec::new(),
            coefficients: Vec::new(),
            error: 1.0,
            size: 0,
            risk: 0.0,
            cost: 0.0,
        }
    }

    /// The best sum of some of `terms`, within the size. Products that `parent` has are not made again.
    pub fn sum(&self, parent: &Candidate, terms: &[Rc<Term>]) -> Candidate {
        let places: Vec<Option<usize>> = terms
            .iter()
            .map(|term| parent.terms.iter().position(|own| Rc::ptr_eq(own, term)))
            .collect();
        let (count, mut gram) = (terms.len(), Dense::zeros(terms.len() + 1, terms.len() + 1));
        with_simd!(_simd => for (a, term) in terms.iter().enumerate() {
            for b in 0..a {
                gram.row_mut(a)[b] = match (places[a], places[b]) {
                    (Some(x), Some(y)) => parent.products[x.max(y) * (x.max(y) + 1) / 2 + x.min(y)],
                    _ => dot(&term.values, &terms[b].values),
                };
            }
            gram.row_mut(a)[a] = 1.0 + RIDGE;
            gram.row_mut(count)[a] = term.overlap;
        });
        gram.row_mut(count)[count] = 1.0;
        let mut model = Sweep::full(&gram);
        let mut size: usize = model.terms().map(|term| terms[term].size).sum();
        let worth = |model: &Sweep, term: usize| model.loss(term) / terms[term].size as f64;
        while let Some(least) =
            model.terms().min_by(|&a, &b| worth(&model, a).total_cmp(&worth(&model, b)))
        {
            let gain =
                self.targets.len() as f64 * worth(&model, least) / model.residual().max(EXACT);
            if size - 1 <= self.max_size.get()
                && gain > 0.5 * self.parsimony
                && 2 * model.terms().count() <= self.targets.len()
            {
                break;
            }
            model.toggle(least);
            size -= terms[least].size;
        }
        let (kept, size) = (Vec::from_iter(model.terms()), size.saturating_sub(1));
        let risk = RISK
            * kept
                .iter()
                .map(|&term| model.coefficient(term).powi(2) * terms[term].swing)
                .sum::<f64>();
        Candidate {
            terms: kept.iter().map(|&term| terms[term].clone()).collect(),
            products: kept
                .iter()
                .enumerate()
                .flat_map(|(place, &a)| kept[..=place].iter().map(move |&b| (a, b)))
                .map(|(a, b)| gram.row(a)[b])
                .collect(),
            coefficients: kept.iter().map(|&term| model.coefficient(term)).collect(),
            error: model.residual(),
            size,
            risk,
            cost: self.cost(model.residual(), size) + risk,
        }
    }

    /// The place of the smallest formula that is as good as the best on rows left out.
    pub fn choose(&self, front: &[Candidate]) -> usize {
        let misses = Vec::from_iter(front.iter().map(|own| self.left_out_errors(own)));
        let error = |place: usize| misses[place].iter().sum::<f64>();
        let cost = |place: usize| self.cost(error(place), front[place].size) + front[place].risk;
        let best = (0..front.len()).min_by(|&a, &b| cost(a).total_cmp(&cost(b))).unwrap_or(0);
        let is_as_good = |&place: &usize| {
            let gaps = Vec::from_iter(
                misses[place].iter().zip(&misses[best]).map(|(own, best)| own - best),
            );
            let chance = (variance(&gaps) * gaps.len() as f64).sqrt();
            error(place) - error(best) <= chance + NEGLIGIBLE.min(DOUBT * chance)
        };
        (0..best).find(is_as_good).unwrap_or(best)
    }

    /// Each row's squared error when it is left out of the fit of the coefficients.
    fn left_out_errors(&self, candidate: &Candidate) -> Vec<f64> {
        let (mut basis, mut residual) = (Vec::<Vec<f64>>::new(), self.targets.clone());
        for term in &candidate.terms {
            let mut new = term.values.clone();
            project_out(&basis, &mut new);
            let length = dot(&new, &new).sqrt();
            basis.push(new.iter().map(|value| value / length).collect());
        }
        project_out(&basis, &mut residual);
        let left_out = |(row, residual): (usize, &f64)| {
            let leverage = 1.0 / self.targets.len() as f64
                + basis.iter().map(|own| own[row] * own[row]).sum::<f64>();
            residual / (1.0 - leverage).max(1e-3)
        };
        residual.iter().enumerate().map(left_out).map(|error| error * error).collect()
    }
}
