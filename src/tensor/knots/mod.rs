//! The knot scan of MARS: for a parent term b and a predictor x, the knot t at which adding `b x`
//! and `c = b max(0, x - t)` lowers the residual sum of squares most.
//!
//! The model so far is an orthonormal basis Q and a residual r. As t falls from one row's x to the
//! next, `Qᵀc`, `c·r`, `c·bx` and `c·c` each change by running sums, so no knot needs a refit
//! (Friedman 1991, section 3.9).

mod cpu;
#[cfg(feature = "gpu")]
mod gpu;

#[cfg(feature = "gpu")]
use super::launch::Gpu;
use super::{Device, Search, search};
use crate::Result;

/// The basis is stored in runs of this many columns.
pub const RUN: usize = 8;

/// A predictor's rows from its greatest value down.
#[derive(Clone, Debug)]
pub struct Descending {
    pub rows: Vec<u32>,
    /// In that order, on a scale near 1.
    pub values: Vec<f64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Pair {
    pub parent: usize,
    pub predictor: usize,
    /// Rows where the parent is not 0. The spans count these.
    pub covered: usize,
    /// Rows between knots, and rows that a knot leaves on either side, at least.
    pub min_span: usize,
    pub end_span: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Knot {
    pub gain: f64,
    /// In the predictor's order. `None` where no knot adds to the linear term.
    pub position: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Scan {
    pub predictors: Vec<Descending>,
    /// Each term's value per row, on a scale near 1.
    pub terms: Vec<Vec<f64>>,
    /// `[row, stride]`, of which the first `terms.len()` columns are Q and the rest 0.
    pub basis: Vec<f64>,
    /// A multiple of [`RUN`].
    pub stride: usize,
    pub residual: Vec<f64>,
    pub pairs: Vec<Pair>,
    /// The answer, per pair.
    pub knots: Vec<Knot>,
}

/// Runs forward passes to their end.
pub fn run<S: Search<Question = Scan>>(device: &Device, searches: &mut [S]) -> Result<()> {
    #[cfg(feature = "gpu")]
    if let Some(gpu) = Gpu::of(device) {
        return search::in_step(searches, |scans| gpu::scan(&gpu, scans));
    }
    search::one_by_one(searches, |scan, (): &mut ()| scan.knots = cpu::scan(scan));
    Ok(())
}
