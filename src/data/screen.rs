//! Columns that look like inputs and are none: ids, remarks, and the target under another name.

use super::Column;
use crate::numeric::stats::{pearson, sorted, spearman};

/// With fewer rows none of these patterns can be told from chance.
const LEAST_ROWS: usize = 10;
/// Text is an id when more than this share of its cells is distinct.
const DISTINCT_TEXT: f64 = 0.9;
/// Text is prose when its levels have this many words on average.
const PROSE_WORDS: usize = 8;
const SUSPECT_CORRELATION: f64 = 0.95;
const LEAST_EQUAL: usize = 3;

/// The leading digits of factors between units: SI prefixes, psi, kgf/cm² or g, psf, and tsf.
const UNIT_FACTORS: [f64; 5] = [1.0, 6.894_757, 9.806_65, 4.788_026, 9.576_052];

pub(super) enum Verdict {
    LeaveOut(String),
    PointOut(String),
}

/// Why a column is no measurement.
pub(super) fn bookkeeping(column: &Column) -> Option<&'static str> {
    let present = column.values.len() - column.missing();
    let counts_rows = || {
        let values = sorted(column.values.iter().copied());
        let steps = || values.windows(2).map(|pair| pair[1] - pair[0]);
        values[0].fract() == 0.0
            && steps().all(|step| step >= 1.0 && step.fract() == 0.0)
            && 10 * steps().filter(|&step| step == 1.0).count() >= 9 * (present - 1)
    };
    match &column.levels {
        _ if present == 0 => Some("it is empty"),
        _ if present < LEAST_ROWS => None,
        Some(levels) if levels.len() as f64 > DISTINCT_TEXT * present as f64 => {
            Some("nearly every cell differs, as in an id or a remark")
        }
        Some(levels)
            if levels.iter().map(|level| level.split_whitespace().count()).sum::<usize>()
                >= PROSE_WORDS * levels.len() =>
        {
            Some("it is free text")
        }
        None if counts_rows() => Some("it numbers the rows"),
        _ => None,
    }
}

/// Whether the first word of the target's name is a word of the column's.
fn is_named_like(column: &str, target: &str) -> bool {
    let words = |name: &str| {
        name.split(|c: char| !c.is_alphabetic())
            .filter(|word| !word.is_empty())
            .map(str::to_lowercase)
            .collect::<Vec<_>>()
    };
    words(target).first().is_some_and(|first| words(column).contains(first))
}

fn is_unit_factor(factor: f64) -> bool {
    let is_near = |ratio: f64| (libm::log10(ratio) - libm::log10(ratio).round()).abs() < 1e-3;
    UNIT_FACTORS.iter().any(|unit| is_near(factor / unit) || is_near(factor * unit))
}

/// Whether a column is named like the target and equals it on some rows. Several such are the
/// pieces of a target such as "the strength at the latest age tested".
pub(super) fn is_piece(column: &Column, target: &Column) -> bool {
    let pairs = column.values.iter().zip(&target.values);
    column.levels.is_none()
        && is_named_like(&column.name, &target.name)
        && pairs.filter(|(ours, theirs)| ours == theirs && **ours != 0.0).count() >= LEAST_EQUAL
}

/// Whether a number column gives the target away.
pub(super) fn leak(column: &Column, target: &Column) -> Option<Verdict> {
    let shared = column
        .values
        .iter()
        .zip(&target.values)
        .filter(|(value, _)| column.levels.is_none() && !value.is_nan());
    let (ours, theirs): (Vec<f64>, Vec<f64>) = shared.unzip();
    let named_alike = is_named_like(&column.name, &target.name);
    if ours.len() < LEAST_ROWS {
        let is_suspect = named_alike && !ours.is_empty() && target.values.len() >= 2 * LEAST_ROWS;
        return is_suspect.then(|| {
            Verdict::LeaveOut(
                "it is named like the target, and has too few values to clear it".into(),
            )
        });
    }
    // Zeros and the commonest value agree by chance.
    let ordered = sorted(theirs.iter().copied());
    let commonest = ordered
        .chunk_by(|a, b| a == b)
        .max_by_key(|run| run.len())
        .filter(|run| run.len() > 1)
        .map(|run| run[0]);
    let telling = ours
        .iter()
        .zip(&theirs)
        .filter(|(_, target)| **target != 0.0 && Some(**target) != commonest);
    let ratios = sorted(telling.map(|(value, target)| value / target));
    let share = |factor: f64, slack: f64| {
        ratios.iter().filter(|ratio| (*ratio / factor - 1.0).abs() <= slack).count() as f64
            / ratios.len() as f64
    };
    if ratios.len() >= LEAST_ROWS / 2 {
        if share(1.0, 1e-9) >= 0.5 {
            return Some(Verdict::LeaveOut(format!(
                "it is a copy of the target on {:.0}% of its rows",
                100.0 * share(1.0, 1e-9)
            )));
        }
        let factor = ratios[ratios.len() / 2];
        if is_unit_factor(factor)
            && share(factor, 0.01) >= 0.9
            && pearson(&ours, &theirs) > Some(0.999)
        {
            return Some(Verdict::LeaveOut("it is the target, rounded or in other units".into()));
        }
    }
    let correlation = [pearson(&ours, &theirs), spearman(&ours, &theirs)]
        .into_iter()
        .flatten()
        .map(f64::abs)
        .fold(0.0, f64::max);
    (correlation >= SUSPECT_CORRELATION).then(|| match named_alike {
        true => Verdict::LeaveOut(format!("it is named like the target and correlates with it at {correlation:.3}")),
        false => Verdict::PointOut(format!("correlates with the target at {correlation:.3}; if it is known only after the test, pass --ignore")),
    })
}
