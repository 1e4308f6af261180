//! Scoring cuts of one node for eight features at once.

use fearless_simd::{f32x8, i32x8, mask32x8, prelude::*};

use super::{Candidate, LANES, Level, OpenNode};

/// What a scan must attend to. Each is compiled apart, so that the common one does least.
pub(super) const PLAIN: u8 = 0;
/// Missing values, α, signs and forced cuts.
pub(super) const FULL: u8 = 1;
/// All that, and a root of the variance as the score.
pub(super) const VARIANCE: u8 = 2;

pub(super) fn mode(level: &Level) -> u8 {
    let rules = &level.rules;
    let is_plain = !level.ranks.has_missing
        && rules.alpha == 0.0
        && level.forced.is_empty()
        && rules.signs.iter().all(|&sign| sign == 0.0);
    match rules.variance_root {
        0 if is_plain => PLAIN,
        0 => FULL,
        _ => VARIANCE,
    }
}

#[derive(Clone, Copy)]
pub(super) struct Sums<S: Simd> {
    pub gradient: i32x8<S>,
    pub weight: i32x8<S>,
    pub squares: f32x8<S>,
}

impl<S: Simd> Sums<S> {
    #[inline(always)]
    pub fn splat(simd: S, gradient: i32, weight: i32, squares: f32) -> Self {
        Self {
            gradient: i32x8::splat(simd, gradient),
            weight: i32x8::splat(simd, weight),
            squares: f32x8::splat(simd, squares),
        }
    }

    #[inline(always)]
    pub fn less(self, other: Self) -> Self {
        Self {
            gradient: self.gradient - other.gradient,
            weight: self.weight - other.weight,
            squares: self.squares - other.squares,
        }
    }

    /// `self` in the lanes of `mask`, and `other` in the rest.
    #[inline(always)]
    pub fn blend(self, mask: mask32x8<S>, other: Self) -> Self {
        Self {
            gradient: mask.select(self.gradient, other.gradient),
            weight: mask.select(self.weight, other.weight),
            squares: mask.select(self.squares, other.squares),
        }
    }
}

/// The lanes of one group of features, with `spare` past the last.
#[inline(always)]
pub(super) fn lanes_of<T: Copy>(per_feature: &[T], group: usize, spare: T) -> [T; LANES] {
    std::array::from_fn(|lane| per_feature.get(group * LANES + lane).copied().unwrap_or(spare))
}

pub(super) struct Scorer<S: Simd, const MODE: u8> {
    simd: S,
    total: Sums<S>,
    least_weight: i32,
    lambda: f32,
    alpha: f32,
    root: u32,
    signs: f32x8<S>,
    /// The node's own score.
    unsplit: f32x8<S>,
}

impl<S: Simd, const MODE: u8> Scorer<S, MODE> {
    #[inline(always)]
    pub fn new(simd: S, level: &Level, node: &OpenNode, group: usize) -> Self {
        let (rules, zero) = (&level.rules, f32x8::splat(simd, 0.0));
        let mut scorer = Self {
            simd,
            total: Sums::splat(simd, node.gradient, node.weight, node.squares),
            least_weight: node.least_weight,
            lambda: rules.lambda,
            alpha: rules.alpha,
            root: rules.variance_root,
            signs: if MODE == PLAIN {
                zero
            } else {
                f32x8::load_array(simd, lanes_of(&rules.signs, group, 0.0))
            },
            unsplit: zero,
        };
        scorer.unsplit = scorer.side(scorer.total).0;
        scorer
    }

    /// A side's score and its value.
    #[inline(always)]
    fn side(&self, sums: Sums<S>) -> (f32x8<S>, f32x8<S>) {
        let (mut gradient, weight): (f32x8<S>, f32x8<S>) =
            (sums.gradient.to_float(), sums.weight.to_float());
        if MODE == FULL {
            gradient = (gradient.abs() - self.alpha).max(0.0).copysign(gradient);
        }
        let value = gradient / (weight + self.lambda);
        if MODE != VARIANCE {
            return (gradient * value, value);
        }
        let variance = (sums.squares / weight - value * value).max(1e-6);
        (-weight * if self.root == 2 { variance.sqrt() } else { fifth_root(variance) }, value)
    }

    /// The gain of sending `left` left, and the lanes in which the rules allow that.
    #[inline(always)]
    pub fn gain(&self, left: Sums<S>) -> (f32x8<S>, mask32x8<S>) {
        let right = self.total.less(left);
        let ((left_score, left_value), (right_score, right_value)) =
            (self.side(left), self.side(right));
        let mut allowed = left.weight.min(right.weight).simd_gt(self.least_weight - 1);
        if MODE != PLAIN {
            allowed &=
                ((right_value - left_value) * self.signs).simd_ge(f32x8::splat(self.simd, 0.0));
        }
        (left_score + right_score - self.unsplit, allowed)
    }
}

/// Newton's method from a fifth of the exponent, in arithmetic that every processor rounds alike.
#[inline(always)]
fn fifth_root<S: Simd>(x: f32x8<S>) -> f32x8<S> {
    let exponent: f32x8<S> = x.bitcast::<i32x8<S>>().to_float();
    let mut root: f32x8<S> =
        (exponent * 0.2 + 0.8 * (127 << 23) as f32).to_int::<i32x8<S>>().bitcast();
    for _ in 0..4 {
        root = (root * 4.0 + x / (root * root * root * root)) * 0.2;
    }
    root
}

/// The best cut so far of each feature of a group.
pub(super) struct Best<S: Simd> {
    gain: f32x8<S>,
    code: i32x8<S>,
}

impl<S: Simd> Best<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { gain: f32x8::splat(simd, Candidate::NONE.gain), code: i32x8::splat(simd, 0) }
    }

    #[inline(always)]
    pub fn offer(
        &mut self,
        (gain, allowed): (f32x8<S>, mask32x8<S>),
        possible: mask32x8<S>,
        rank: i32x8<S>,
        missing_right: bool,
    ) {
        // Only the maximum waits on the last offer, which keeps the scan's chain short.
        let gain = (allowed & possible).select(gain, f32x8::splat(gain.simd, Candidate::NONE.gain));
        let better = gain.simd_gt(self.gain);
        self.gain = self.gain.max(gain);
        self.code = better.select(rank + rank + i32::from(missing_right), self.code);
    }

    #[inline(always)]
    pub fn store(self, per_feature: &mut [Candidate], group: usize) {
        let (gains, codes) = (self.gain.to_array(), self.code.to_array());
        for (lane, candidate) in per_feature[group * LANES..].iter_mut().take(LANES).enumerate() {
            *candidate = Candidate { gain: gains[lane], code: codes[lane] as u32 };
        }
    }
}
