//! The split scan by brute force in f64, and the check of a device against it.

use std::sync::Arc;

use super::{Level, MISSING, OpenNode, Ranks, Rules, Word};
use crate::Result;
use crate::numeric::random::Stream;
use crate::tensor::check::Finding;
use crate::tensor::{Device, Search};

const ROWS: usize = 70;

/// The gain of one cut of one node, if the rules allow it.
fn gain(
    level: &Level,
    node: &OpenNode,
    feature: usize,
    rank: u16,
    missing_left: bool,
) -> Option<f64> {
    let rules = &level.rules;
    let goes_left = |row: usize| {
        if level.ranks.columns[feature][row] == MISSING {
            missing_left
        } else {
            level.ranks.columns[feature][row] <= rank
        }
    };
    // The weight, value and score of the rows on one side, or on both.
    let side = |left: Option<bool>| {
        let rows = level.rows[node.span.clone()]
            .iter()
            .map(|&row| row as usize)
            .filter(|&row| left.is_none_or(|left| goes_left(row) == left));
        let words = rows.map(|row| {
            (f64::from(level.words[row].gradient()), f64::from(level.words[row].weight()))
        });
        let (sum, weight, squares) = words
            .fold((0.0, 0.0, 0.0), |(sum, weight, squares), (g, w)| {
                (sum + g, weight + w, squares + g * g)
            });
        let shrunk = (f64::abs(sum) - f64::from(rules.alpha)).max(0.0).copysign(sum);
        let value = shrunk / (weight + f64::from(rules.lambda));
        let spread =
            || libm::pow(squares / weight - value * value, 1.0 / f64::from(rules.variance_root));
        (weight, value, if rules.variance_root == 0 { shrunk * value } else { -weight * spread() })
    };
    let (left, right, sign) = (
        side(Some(true)),
        side(Some(false)),
        rules.signs.get(feature).map_or(0.0, |&sign| f64::from(sign)),
    );
    (left.0.min(right.0) >= f64::from(node.least_weight) && (right.1 - left.1) * sign >= 0.0)
        .then(|| left.2 + right.2 - side(None).2)
}

/// Asks about a root, and then about the halves that its first feature's cut gives.
struct Trial {
    level: Level,
    is_forced: bool,
    /// Per answer: the gain that the op reported and the true gain of its cut; and the best gain.
    found: Vec<f64>,
    expected: Vec<f64>,
}

impl Trial {
    fn open(&mut self, spans: &[std::ops::Range<usize>], middle: usize) {
        let level = &mut self.level;
        let node = |span: &std::ops::Range<usize>| {
            let words = || level.rows[span.clone()].iter().map(|&row| level.words[row as usize]);
            OpenNode {
                span: span.clone(),
                gradient: words().map(Word::gradient).sum(),
                weight: words().map(Word::weight).sum(),
                squares: words().map(|word| word.gradient() as f32 * word.gradient() as f32).sum(),
                least_weight: 4,
                parent: (0, [0, middle, level.rows.len()]),
            }
        };
        level.nodes = spans.iter().map(node).collect();
        level.forced = (0..level.answers() * usize::from(self.is_forced))
            .map(|answer| 2 + answer as u16 % 3)
            .collect();
    }

    fn grade(&mut self) {
        let (level, features) = (&self.level, self.level.ranks.features());
        for (answer, candidate) in level.candidates.iter().enumerate() {
            let (node, feature) = (answer / features, answer % features);
            let total = |rank: u16, missing_left: bool| match level.rules.oblivious {
                true => Some(
                    level
                        .nodes
                        .iter()
                        .filter_map(|node| gain(level, node, feature, rank, missing_left))
                        .sum(),
                )
                .filter(|&sum| sum > 0.0),
                false => gain(level, &level.nodes[node], feature, rank, missing_left),
            };
            // A cut leaves some value above it: in the node or, where nodes share the cut, in the table.
            let column = &level.ranks.columns[feature];
            let own =
                level.rows[level.nodes[node].span.clone()].iter().map(|&row| &column[row as usize]);
            let top = *if level.rules.oblivious { column.iter().max() } else { own.max() }
                .unwrap_or(&MISSING);
            let ranks = level.forced.get(answer).map_or(0..top, |&rank| rank..rank + 1);
            let best = ranks
                .flat_map(|rank| [total(rank, true), total(rank, false)])
                .flatten()
                .reduce(f64::max);
            let own = candidate.exists().then(|| {
                [
                    f64::from(candidate.gain),
                    total(candidate.rank(), candidate.missing_goes_left()).unwrap_or(f64::NAN),
                ]
            });
            self.found.extend(own.unwrap_or_default());
            self.expected.extend([best.unwrap_or(0.0); 2]);
        }
    }
}

impl Search for Trial {
    type Question = Level;

    fn advance(&mut self) -> bool {
        let rows = self.level.rows.len();
        if self.level.nodes.is_empty() {
            self.open(std::slice::from_ref(&(0..rows)), 0);
            return true;
        }
        self.grade();
        self.level.depth += 1;
        if self.level.depth == 1 {
            let (middle, ..) =
                self.level.part(0..rows, 0, self.level.candidates[0], &mut [0; ROWS]);
            self.open(&[0..middle, middle..rows], middle);
        }
        self.level.depth == 1
    }

    fn question(&mut self) -> &mut Level {
        &mut self.level
    }
}

pub(in crate::tensor) fn check(device: &Device, stream: &mut Stream) -> Result<Finding> {
    let penalised =
        Rules { lambda: 2.0, alpha: 3e4, signs: vec![0.0, 1.0, -1.0], ..Rules::default() };
    let mut trials = Vec::new();
    // The rules, the features, and whether values are missing and cuts forced.
    for (rules, features, gaps, is_forced) in [
        (Rules::default(), 11, false, false),
        (Rules::default(), 5, false, true),
        (penalised.clone(), 3, true, false),
        (Rules { histograms: true, ..Rules::default() }, 9, false, false),
        (Rules { histograms: true, ..penalised.clone() }, 6, true, false),
        (
            Rules { histograms: true, oblivious: true, lambda: 3.0, ..Rules::default() },
            10,
            true,
            false,
        ),
        (Rules { variance_root: 2, ..Rules::default() }, 2, true, false),
        (Rules { variance_root: 5, ..Rules::default() }, 8, false, false),
    ] {
        let mut value = |feature: usize| {
            if gaps && stream.below(6) == 0 {
                f64::NAN
            } else {
                stream.below(7 + 3 * feature) as f64
            }
        };
        let columns: Vec<Vec<f64>> =
            (0..features).map(|feature| (0..ROWS).map(|_| value(feature)).collect()).collect();
        let mut level =
            Level::new(Arc::new(Ranks::new(ROWS, columns.into_iter(), usize::MAX)), rules);
        for (row, word) in level.words.iter_mut().enumerate() {
            let weight = if level.rules.variance_root > 0 { 1 } else { stream.below(4) as u8 };
            *word = Word::new(1e5 * stream.normal() * f64::from(weight), weight);
            level.rows.extend((weight > 0).then_some(row as u32));
        }
        trials.push(Trial { level, is_forced, found: Vec::new(), expected: Vec::new() });
    }
    super::run(device, &mut trials)?;
    let (found, expected): (Vec<_>, Vec<_>) =
        trials.into_iter().map(|trial| (trial.found, trial.expected)).unzip();
    Ok(Finding::new("trees", "split scan", &found, &expected))
}
