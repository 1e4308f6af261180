//! The forward pass of MARS: the op scores each parent with each predictor, and the best pair of
//! mirrored hinges joins the model.

use super::{Hinge, Term, range};
use crate::data::Predictor;
use crate::models::{Cohort, Member, Params};
use crate::numeric::solve::project_out;
use crate::numeric::stats::{dot, mean, order_key};
use crate::tensor::Search;
use crate::tensor::knots::{Descending, Pair, RUN, Scan};

/// A term is new if this share of its squared length lies outside the model.
const TOLERANCE: f64 = 1e-8;

/// Pairs whose gains agree to this share tie, and the first wins. It is wider than any device's
/// rounding, so that equivalent terms are spelt alike on all.
const TIE: f64 = 1e-4;

pub(super) struct Forward<'a> {
    params: &'a Params,
    pub predictors: Vec<Predictor>,
    pub columns: Vec<Vec<f64>>,
    pub targets: Vec<f64>,
    pub terms: Vec<Term>,
    /// What each term's values in the scan were divided by.
    pub sizes: Vec<f64>,
    pub scan: Scan,
    /// The scan's basis, by column.
    basis: Vec<Vec<f64>>,
    /// Per term, its best gain as a parent and the step at which that was found.
    standings: Vec<(f64, usize)>,
    step: usize,
    most_terms: usize,
}

fn descending(values: &[f64]) -> Descending {
    let mut rows: Vec<u32> = (0..values.len() as u32).collect();
    rows.sort_by_cached_key(|&row| !order_key(values[row as usize]));
    let (centre, [low, high]) = (mean(values), range(values));
    let scale = if high > low { 1.0 / (high - low) } else { 0.0 };
    Descending {
        values: rows.iter().map(|&row| (values[row as usize] - centre) * scale).collect(),
        rows,
    }
}

impl<'a> Forward<'a> {
    pub fn new(cohort: &Cohort, member: &'a Member) -> Self {
        let (inputs, rows) = (&cohort.data.inputs, member.rows.len());
        let (predictors, targets) = (Predictor::all(inputs, &member.rows), cohort.targets(member));
        let columns: Vec<_> =
            predictors.iter().map(|predictor| predictor.filled_at(inputs, &member.rows)).collect();
        let most_terms = Some(member.params.count("nk"))
            .filter(|&most| most > 0)
            .unwrap_or((2 * predictors.len()).clamp(20, 200) + 1);
        // The residual starts at length 1, so that a gain is one in R².
        let centre = mean(&targets);
        let mut residual: Vec<f64> = targets.iter().map(|target| target - centre).collect();
        let length = dot(&residual, &residual).sqrt().max(f64::MIN_POSITIVE);
        residual.iter_mut().for_each(|value| *value /= length);
        let stride = most_terms.min(rows).next_multiple_of(RUN);
        let scan = Scan {
            predictors: columns.iter().map(|values| descending(values)).collect(),
            basis: vec![0.0; rows * stride],
            stride,
            residual,
            ..Scan::default()
        };
        let (terms, sizes, basis, standings) = Default::default();
        let mut forward = Self {
            params: &member.params,
            predictors,
            columns,
            targets,
            terms,
            sizes,
            scan,
            basis,
            standings,
            step: 0,
            most_terms,
        };
        forward.add(Term::new(), vec![1.0; rows], 1.0);
        forward
    }

    /// Adds a term, whose values are `size` times those given, unless the model spans it.
    fn add(&mut self, term: Term, mut values: Vec<f64>, size: f64) {
        let largest = range(&values)[1];
        values.iter_mut().for_each(|value| *value /= largest);
        let mut new = values.clone();
        project_out(&self.basis, &mut new);
        let length = dot(&new, &new);
        if length > TOLERANCE * dot(&values, &values)
            && self.terms.len() < self.most_terms.min(values.len())
        {
            let scale = 1.0 / length.sqrt();
            new.iter_mut().for_each(|value| *value *= scale);
            self.scan
                .basis
                .chunks_exact_mut(self.scan.stride)
                .zip(&new)
                .for_each(|(row, &value)| row[self.terms.len()] = value);
            project_out(std::slice::from_ref(&new), &mut self.scan.residual);
            self.basis.push(new);
            self.terms.push(term);
            self.sizes.push(size * largest);
            self.scan.terms.push(values);
            self.standings.push((f64::INFINITY, self.step));
        }
    }

    /// Adds the best pair of the last scan. False if it gains too little.
    fn extend(&mut self) -> bool {
        let mut best = 0;
        for (index, (pair, knot)) in self.scan.pairs.iter().zip(&self.scan.knots).enumerate() {
            let standing = &mut self.standings[pair.parent];
            *standing = (
                if standing.1 == self.step { standing.0.max(knot.gain) } else { knot.gain },
                self.step,
            );
            if knot.gain > self.scan.knots[best].gain * (1.0 + TIE) {
                best = index;
            }
        }
        let (Pair { parent, predictor, .. }, knot, before) =
            (self.scan.pairs[best], self.scan.knots[best], self.terms.len());
        if knot.gain < self.params.real("thresh").max(1e-12) {
            return false;
        }
        // A linear term is the rising hinge at the least value, whose mirror is 0.
        let order = &self.scan.predictors[predictor].rows;
        let knot =
            self.columns[predictor][order[knot.position.unwrap_or(order.len() - 1)] as usize];
        for hinge in [true, false].map(|rising| Hinge { predictor, knot, rising }) {
            let values = self.scan.terms[parent]
                .iter()
                .zip(&self.columns[predictor])
                .map(|(b, &x)| b * hinge.at(x))
                .collect();
            self.add([&self.terms[parent][..], &[hinge]].concat(), values, self.sizes[parent]);
        }
        self.terms.len() > before
    }

    /// The terms to try as parents: by the rank of their last gain, less a step's wait each (Friedman 1993).
    fn parents(&self) -> Vec<usize> {
        let mut parents: Vec<usize> = (0..self.terms.len())
            .filter(|&term| self.terms[term].len() < self.params.count("degree"))
            .collect();
        parents.sort_by(|&a, &b| self.standings[b].0.total_cmp(&self.standings[a].0));
        let mut queue: Vec<(usize, usize)> = parents
            .iter()
            .enumerate()
            .map(|(rank, &term)| (rank + self.standings[term].1, term))
            .collect();
        queue.sort_unstable();
        let mut chosen: Vec<usize> =
            queue.into_iter().take(self.params.limit("fast_k")).map(|(_, term)| term).collect();
        chosen.sort_unstable();
        chosen
    }

    fn pose(&mut self) {
        let (params, predictors) = (self.params, self.predictors.len());
        // Friedman's equations 43 and 45, at his significance of 0.05.
        let or_rule = |name: &str, rule: f64| {
            Some(params.count(name)).filter(|&span| span > 0).unwrap_or(rule.max(1.0) as usize)
        };
        let end_span = or_rule("endspan", 7.321_93 + libm::log2(predictors as f64));
        self.scan.pairs.clear();
        for parent in self.parents() {
            let covered = self.scan.terms[parent].iter().filter(|&&value| value != 0.0).count();
            let min_span =
                or_rule("minspan", (2.9702 + libm::log((predictors * covered) as f64)) / 1.7329);
            let end_span = if parent == 0 {
                end_span
            } else {
                (end_span as f64 * params.real("adjust_endspan")).round() as usize
            };
            let unused = (0..predictors).filter(|&predictor| {
                self.terms[parent].iter().all(|hinge| hinge.predictor != predictor)
            });
            self.scan.pairs.extend(unused.map(|predictor| Pair {
                parent,
                predictor,
                covered,
                min_span,
                end_span,
            }));
        }
    }
}

impl Search for Forward<'_> {
    type Question = Scan;

    fn advance(&mut self) -> bool {
        if self.step > 0 && !self.extend() {
            return false;
        }
        self.step += 1;
        self.pose();
        // Like earth, each step counts as two terms, though it may add one.
        let is_unfinished = 2 * self.step < self.most_terms
            && dot(&self.scan.residual, &self.scan.residual) > self.params.real("thresh");
        is_unfinished && !self.scan.pairs.is_empty()
    }

    fn question(&mut self) -> &mut Scan {
        &mut self.scan
    }
}
