//! Summaries of a sample.

/// NaN for no values. Summed around the first value, so that a constant is its own mean.
pub fn mean(values: &[f64]) -> f64 {
    let Some(&origin) = values.first() else { return f64::NAN };
    origin + values.iter().map(|value| value - origin).sum::<f64>() / values.len() as f64
}

/// The population variance.
pub fn variance(values: &[f64]) -> f64 {
    let centre = mean(values);
    values.iter().map(|value| (value - centre) * (value - centre)).sum::<f64>()
        / values.len() as f64
}

/// The least and the greatest value.
pub fn range(values: &[f64]) -> [f64; 2] {
    values
        .iter()
        .fold([f64::MAX, f64::MIN], |[low, high], &value| [low.min(value), high.max(value)])
}

/// The third standardised moment. `None` for a constant.
pub fn skewness(values: &[f64]) -> Option<f64> {
    let (centre, spread) = (mean(values), variance(values).sqrt());
    let cubes =
        values.iter().map(|value| (value - centre) / spread).map(|score| score * score * score);
    Some(cubes.sum::<f64>() / values.len() as f64).filter(|skew| skew.is_finite())
}

/// A whole number that orders as the value does, with -0 as 0. Sorting by it is the faster way.
#[inline(always)]
pub fn order_key(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    bits ^ (((bits as i64 >> 63) as u64) | 1 << 63)
}

/// Of the values that are not missing.
pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut present: Vec<f64> = values.into_iter().filter(|value| !value.is_nan()).collect();
    (!present.is_empty()).then(|| select_quantile(&mut present, 0.5))
}

/// As [`quantile`], in linear time, of values in any order. There must be one.
pub fn select_quantile(values: &mut [f64], share: f64) -> f64 {
    let position = share * (values.len() - 1) as f64;
    let (_, &mut below, above) =
        values.select_nth_unstable_by_key(position as usize, |&value| order_key(value));
    below + (above.iter().copied().reduce(f64::min).unwrap_or(below) - below) * position.fract()
}

/// The values that are not missing, in ascending order.
pub fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut present: Vec<f64> = values.into_iter().filter(|value| !value.is_nan()).collect();
    present.sort_unstable_by_key(|&value| order_key(value));
    present
}

/// The quantile of sorted values with linear interpolation, as NumPy's default. NaN for none.
pub fn quantile(sorted: &[f64], share: f64) -> f64 {
    let Some(last) = sorted.len().checked_sub(1) else { return f64::NAN };
    let position = share * last as f64;
    let below = position as usize;
    sorted[below] + (sorted[(below + 1).min(last)] - sorted[below]) * (position - below as f64)
}

/// A dot product in a fixed order that a compiler can vectorise.
#[inline(always)]
pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    let ((left, left_tail), (right, right_tail)) = (left.as_chunks::<8>(), right.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (left, right) in left.iter().zip(right) {
        for lane in 0..8 {
            sums[lane] += left[lane] * right[lane];
        }
    }
    sums.iter().sum::<f64>() + left_tail.iter().zip(right_tail).map(|(a, b)| a * b).sum::<f64>()
}

/// With n - 1 in the denominator.
pub fn sample_deviation(values: &[f64]) -> Option<f64> {
    (values.len() > 1)
        .then(|| (variance(values) * values.len() as f64 / (values.len() - 1) as f64).sqrt())
}

/// The population covariance.
pub fn covariance(a: &[f64], b: &[f64]) -> f64 {
    let centres = (mean(a), mean(b));
    a.iter().zip(b).map(|(a, b)| (a - centres.0) * (b - centres.1)).sum::<f64>() / a.len() as f64
}

/// `None` where either side is constant.
pub fn pearson(a: &[f64], b: &[f64]) -> Option<f64> {
    Some(covariance(a, b) / (variance(a).sqrt() * variance(b).sqrt()))
        .filter(|r| r.is_finite())
        .map(|r| r.clamp(-1.0, 1.0))
}

/// Counted from 1, with equal values sharing their mean rank.
pub fn ranks(values: &[f64]) -> Vec<f64> {
    let mut order: Vec<(u64, usize)> =
        values.iter().map(|&value| order_key(value)).zip(0..).collect();
    order.sort_unstable();
    let (mut ranks, mut passed) = (vec![0.0; values.len()], 0);
    for run in order.chunk_by(|a, b| a.0 == b.0) {
        run.iter()
            .for_each(|&(_, index)| ranks[index] = passed as f64 + (run.len() + 1) as f64 / 2.0);
        passed += run.len();
    }
    ranks
}

pub fn spearman(a: &[f64], b: &[f64]) -> Option<f64> {
    pearson(&ranks(a), &ranks(b))
}

/// The intercept and slope of the least-squares line of `y` on `x`. `None` where `x` is constant.
pub fn line(x: &[f64], y: &[f64]) -> Option<(f64, f64)> {
    let slope = covariance(x, y) / variance(x);
    slope.is_finite().then(|| (mean(y) - slope * mean(x), slope))
}
