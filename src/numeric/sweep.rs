//! Least squares on changing subsets of terms, by the sweep operator (Goodnight 1979).

use super::cholesky::Dense;

/// A term is dependent when less than this share of its squared length is new.
const TOLERANCE: f64 = 1e-10;

/// The cross-products of some terms and, last, a target, with the terms in the model swept.
#[derive(Clone, Debug)]
pub struct Sweep {
    size: usize,
    matrix: Vec<f64>,
    lengths: Vec<f64>,
    entered: Vec<bool>,
}

impl Sweep {
    /// From the lower triangle of the cross-products. No term is in the model.
    pub fn new(gram: &Dense) -> Self {
        let size = gram.rows;
        let matrix =
            (0..size).flat_map(|i| (0..size).map(move |j| gram.row(i.max(j))[i.min(j)])).collect();
        Self {
            size,
            matrix,
            lengths: (0..size).map(|i| gram.row(i)[i]).collect(),
            entered: vec![false; size - 1],
        }
    }

    /// With every term entered that earlier ones do not span.
    pub fn full(gram: &Dense) -> Self {
        let mut sweep = Self::new(gram);
        for term in 0..sweep.size - 1 {
            if sweep.at(term, term) > TOLERANCE * sweep.lengths[term] {
                sweep.toggle(term);
            }
        }
        sweep
    }

    fn at(&self, row: usize, column: usize) -> f64 {
        self.matrix[row * self.size + column]
    }

    /// Enters a term, or takes it out.
    pub fn toggle(&mut self, term: usize) {
        let (pivot, sign) = (self.at(term, term), if self.entered[term] { -1.0 } else { 1.0 });
        let own = self.matrix[term * self.size..][..self.size].to_vec();
        for (row, factor) in
            self.matrix.chunks_exact_mut(self.size).zip(own.iter().map(|value| value / pivot))
        {
            row.iter_mut().zip(&own).for_each(|(entry, value)| *entry -= factor * value);
            row[term] = sign * factor;
        }
        self.matrix[term * self.size..]
            .iter_mut()
            .zip(&own)
            .for_each(|(entry, value)| *entry = sign * value / pivot);
        self.matrix[term * self.size + term] = -1.0 / pivot;
        self.entered[term] ^= true;
    }

    pub fn terms(&self) -> impl Iterator<Item = usize> {
        (0..self.size - 1).filter(|&term| self.entered[term])
    }

    /// 0 for a term that is not in the model.
    pub fn coefficient(&self, term: usize) -> f64 {
        if self.entered[term] { self.at(term, self.size - 1) } else { 0.0 }
    }

    /// What the residual would rise by without a term of the model.
    pub fn loss(&self, term: usize) -> f64 {
        self.coefficient(term) * self.coefficient(term) / -self.at(term, term)
    }

    /// The residual sum of squares, kept above the rounding of the target's own.
    pub fn residual(&self) -> f64 {
        self.at(self.size - 1, self.size - 1).max(1e-13 * self.lengths[self.size - 1])
    }

    /// Takes out, one at a time, the term that is missed least, but never term 0. Returns the model
    /// along the way with the least `cost(residual, terms)`, and of equals the smallest.
    pub fn prune(mut self, cost: impl Fn(f64, usize) -> f64) -> Self {
        let (mut best, mut lowest) = (self.clone(), f64::INFINITY);
        loop {
            let own = cost(self.residual(), self.terms().count());
            if own <= lowest {
                (best, lowest) = (self.clone(), own);
            }
            match self
                .terms()
                .filter(|&term| term > 0)
                .min_by(|&a, &b| self.loss(a).total_cmp(&self.loss(b)))
            {
                Some(term) => self.toggle(term),
                None => return best,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pruning_finds_the_terms_of_an_exact_law() {
        let mut rows = Dense::zeros(5, 6);
        let x = [1.0, 2.0, 3.0, 5.0, 8.0, 13.0];
        for (row, term) in [|_| 1.0, |x| x, |x: f64| x * x, |x| 2.0 * x, |x: f64| 4.0 - 3.0 * x * x]
            .iter()
            .enumerate()
        {
            rows.row_mut(row).copy_from_slice(&x.map(term));
        }
        let full = Sweep::full(&rows.gram());
        assert_eq!(full.terms().collect::<Vec<_>>(), [0, 1, 2]);
        let pruned = full.prune(|residual, terms| residual * terms as f64);
        assert_eq!(pruned.terms().collect::<Vec<_>>(), [0, 2]);
        assert!(
            (pruned.coefficient(0) - 4.0).abs() < 1e-9
                && (pruned.coefficient(2) + 3.0).abs() < 1e-9
        );
    }
}
