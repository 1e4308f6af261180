//! Holding a device's ops against plain definitions, on synthetic inputs of awkward shapes.
//! `subgrade devices` and the tests both run these.

use super::forest::{self, Lookup, Node};
use super::knots::{self, Descending, Pair, Scan};
use super::neighbours::{self, Metric, Probe};
use super::shapley::{self, Game};
use super::{Device, Search, splits};
use crate::Result;
use crate::numeric::games;
use crate::numeric::random::{Seed, Stream};
use crate::numeric::solve::project_out;
use crate::numeric::stats::dot;

/// The largest difference that passes, as a share of the largest value compared.
pub const TOLERANCE: f64 = 5e-4;

const FEATURES: usize = 6;

#[derive(Clone, Debug, serde::Serialize)]
pub struct Finding {
    pub model: &'static str,
    pub op: &'static str,
    pub difference: f64,
    pub passed: bool,
}

impl Finding {
    /// Compares runs of numbers, each against its own largest. NaN counts as infinitely far.
    pub fn new(
        model: &'static str,
        op: &'static str,
        found: &[Vec<f64>],
        expected: &[Vec<f64>],
    ) -> Self {
        let same_shape = found.iter().map(Vec::len).eq(expected.iter().map(Vec::len));
        let mut difference = if same_shape { 0.0 } else { f64::INFINITY };
        for (found, expected) in found.iter().zip(expected) {
            let largest =
                expected.iter().fold(1e-6, |largest: f64, value| largest.max(value.abs()));
            for gap in found.iter().zip(expected).map(|(a, b)| (a - b).abs() / largest) {
                difference = if gap.is_nan() { f64::INFINITY } else { gap.max(difference) };
            }
        }
        Self { model, op, difference, passed: difference <= TOLERANCE }
    }
}

/// Every op but the networks', whose definitions are their modules.
pub fn against_definitions(device: &Device) -> Result<Vec<Finding>> {
    let stream = &mut Seed(5).stream();
    Ok(vec![
        splits::definition::check(device, stream)?,
        check_forest(device, stream)?,
        check_knots(device, stream)?,
        check_neighbours(device, stream)?,
        check_shapley(device, stream)?,
    ])
}

fn threshold(stream: &mut Stream) -> f64 {
    stream.below(5) as f64 / 10.0
}

/// Per feature, values on the thresholds, one float to either side of them, or missing.
fn awkward_rows(stream: &mut Stream, rows: usize) -> Vec<Vec<f64>> {
    let mut value = |_| {
        let near = threshold(stream);
        [near, near.next_up(), near.next_down(), f64::NAN][stream.below(4)]
    };
    (0..FEATURES).map(|_| (0..rows).map(&mut value).collect()).collect()
}

fn tree(stream: &mut Stream, splits: u32) -> Vec<Node> {
    let node = |at: u32| Node {
        value: if at < splits { threshold(stream) } else { stream.normal() },
        left: if at < splits { 2 * at + 1 } else { 0 },
        feature: stream.below(FEATURES) as u32,
        missing_left: stream.below(2) == 0,
        cover: 1 + stream.below(9) as u32,
    };
    (0..=2 * splits).map(node).collect()
}

/// The definition takes every coalition. The last two features are one player.
fn check_shapley(device: &Device, stream: &mut Stream) -> Result<Finding> {
    const PLAYERS: usize = FEATURES - 1;
    fn worth(
        game: &Game,
        tree: &[Node],
        at: usize,
        (row, set, other): (usize, usize, usize),
    ) -> f64 {
        let (node, feature) = (tree[at], tree[at].feature as usize);
        let below = |right: bool| {
            worth(game, tree, node.left as usize + usize::from(right), (row, set, other))
        };
        match &game.background {
            _ if node.is_leaf() => node.value,
            _ if set >> game.owners[feature] & 1 == 1 => {
                below(node.sends_right(game.lookup.features[feature][row]))
            }
            Some(background) => below(node.sends_right(background[feature][other])),
            None => {
                let [left, right] =
                    [0, 1].map(|side| f64::from(tree[node.left as usize + side].cover));
                (left * below(false) + right * below(true)) / (left + right)
            }
        }
    }
    let (forest, mut found, mut expected) =
        ([0, 40, 5].map(|splits| tree(stream, splits)), Vec::new(), Vec::new());
    for (others, pairs) in [(1, true), (1, false), (7, true)] {
        let game = Game {
            lookup: Lookup { forest: &forest, features: awkward_rows(stream, 19), rows: 19 },
            owners: (0..FEATURES).map(|feature| feature.min(PLAYERS - 1)).collect(),
            players: PLAYERS,
            background: (others > 1).then(|| awkward_rows(stream, others)),
            pairs,
        };
        let (base, sums) = shapley::attribute(device, &game)?;
        for (row, sums) in sums.chunks(game.width()).enumerate() {
            let of_set = |set| {
                let each =
                    forest.iter().flat_map(|tree| (0..others).map(move |other| (tree, other)));
                each.map(|(tree, other)| worth(&game, tree, 0, (row, set, other))).sum::<f64>()
                    / others as f64
            };
            let table: Vec<f64> = (0..1 << PLAYERS).map(of_set).collect();
            let couples =
                || (0..PLAYERS).flat_map(|a| (0..a).map(move |b| [a, b])).filter(|_| pairs);
            let both = couples()
                .map(|[a, b]| sums[(1 + a) * PLAYERS + b].midpoint(sums[(1 + b) * PLAYERS + a]));
            found.push(sums[..PLAYERS].iter().copied().chain(both).chain([base]).collect());
            let both = couples().map(|couple| games::interaction(&table, couple));
            expected
                .push(games::shapley(&table).into_iter().chain(both).chain([table[0]]).collect());
        }
    }
    Ok(Finding::new("trees", "TreeSHAP", &found, &expected))
}

fn check_forest(device: &Device, stream: &mut Stream) -> Result<Finding> {
    let forests = [[0, 20, 5].map(|splits| tree(stream, splits)).into(), vec![tree(stream, 1)]];
    let lookups = [(0, 77), (1, 1)].map(|(index, rows)| Lookup {
        forest: &forests[index],
        features: awkward_rows(stream, rows),
        rows,
    });
    let plainly = |lookup: &Lookup| {
        let sum = |row: usize| {
            lookup
                .forest
                .iter()
                .map(|tree| tree[forest::leaf(tree, |feature| lookup.features[feature][row])].value)
                .sum()
        };
        (0..lookup.rows).map(sum).collect()
    };
    Ok(Finding::new(
        "trees",
        "forest prediction",
        &forest::sum_leaves(device, &lookups)?,
        &lookups.each_ref().map(plainly),
    ))
}

/// A search of one question.
struct Once(Scan, bool);

impl Search for Once {
    type Question = Scan;

    fn advance(&mut self) -> bool {
        !std::mem::replace(&mut self.1, true)
    }

    fn question(&mut self) -> &mut Scan {
        &mut self.0
    }
}

/// Adds a column to an orthonormal basis.
fn orthonormalise(basis: &mut Vec<Vec<f64>>, mut column: Vec<f64>) {
    project_out(basis, &mut column);
    let length = dot(&column, &column).sqrt();
    basis.push(column.iter().map(|value| value / length).collect());
}

/// The definition refits at every knot.
fn check_knots(device: &Device, stream: &mut Stream) -> Result<Finding> {
    const ROWS: usize = 45;
    const END_SPAN: usize = 3;
    let columns: Vec<Vec<f64>> =
        (0..2).map(|_| (0..ROWS).map(|_| stream.below(25) as f64 / 25.0 - 0.5).collect()).collect();
    let terms: Vec<Vec<f64>> = (0..5)
        .map(|term| {
            (0..ROWS)
                .map(|_| if term == 0 { 1.0 } else { stream.between(-0.3, 1.0).max(0.0) })
                .collect()
        })
        .collect();
    let (mut basis, mut residual): (_, Vec<f64>) =
        (Vec::new(), (0..ROWS).map(|_| stream.normal()).collect());
    terms.iter().for_each(|term| orthonormalise(&mut basis, term.clone()));
    project_out(&basis, &mut residual);
    let descending = |column: &Vec<f64>| {
        let mut rows: Vec<u32> = (0..ROWS as u32).collect();
        rows.sort_by(|&a, &b| column[b as usize].total_cmp(&column[a as usize]));
        Descending { values: rows.iter().map(|&row| column[row as usize]).collect(), rows }
    };
    let covered = |parent: usize| {
        terms[parent].iter().enumerate().filter(|(_, value)| **value != 0.0).map(|(row, _)| row)
    };
    let pair = |index: usize| Pair {
        parent: index / 2,
        predictor: index % 2,
        covered: covered(index / 2).count(),
        min_span: 1,
        end_span: END_SPAN,
    };
    let scan = Scan {
        predictors: columns.iter().map(descending).collect(),
        basis: (0..ROWS * 8)
            .map(|at| basis.get(at % 8).map_or(0.0, |column| column[at / 8]))
            .collect(),
        stride: 8,
        terms: terms.clone(),
        residual: residual.clone(),
        pairs: (0..10).map(pair).collect(),
        knots: Vec::new(),
    };
    let mut searches = [Once(scan.clone(), false), Once(scan, false)];
    knots::run(device, &mut searches)?;

    let (scan, mut found, mut expected) = (&searches[1].0, Vec::new(), Vec::new());
    for (pair, knot) in scan.pairs.iter().zip(&scan.knots) {
        let (parent, x) = (&terms[pair.parent], &columns[pair.predictor]);
        let gain = |knot: f64| {
            let mut grown = basis.clone();
            orthonormalise(&mut grown, parent.iter().zip(x).map(|(b, x)| b * x).collect());
            orthonormalise(
                &mut grown,
                parent.iter().zip(x).map(|(b, x)| b * (x - knot).max(0.0)).collect(),
            );
            grown[basis.len()..]
                .iter()
                .map(|column| dot(column, &residual) * dot(column, &residual))
                .sum::<f64>()
        };
        let values = || covered(pair.parent).map(|row| x[row]);
        let is_allowed = |&knot: &f64| {
            (END_SPAN..pair.covered - END_SPAN).contains(&values().filter(|&x| x > knot).count())
                && values().any(|x| x < knot)
        };
        let best = values().filter(is_allowed).map(gain).fold(0.0, f64::max);
        found.push(vec![
            knot.gain,
            knot.position
                .map_or(0.0, |position| gain(scan.predictors[pair.predictor].values[position])),
        ]);
        expected.push(vec![best; 2]);
    }
    Ok(Finding::new("mars", "knot scan", &found, &expected))
}

/// Points on a grid, so that distances tie, and enough of them to fill several boxes.
fn check_neighbours(device: &Device, stream: &mut Stream) -> Result<Finding> {
    let mut grid =
        |count: usize| (0..count).map(|_| stream.below(9) as f64 * 0.1).collect::<Vec<_>>();
    let points = [grid(3 * 700), grid(5)];
    let probes = [
        (0, 3, Metric::Euclidean, 6),
        (0, 3, Metric::Manhattan, 300),
        (1, 1, Metric::Euclidean, 5),
    ]
    .map(|(index, dimensions, metric, count)| Probe {
        points: &points[index],
        queries: grid(7 * dimensions),
        dimensions,
        metric,
        count,
    });
    let found = neighbours::nearest(device, &probes, |_, _, nearest| {
        nearest.iter().map(|own| own.point as f64 + own.distance).collect::<Vec<_>>()
    })?;
    let mut expected = Vec::new();
    for (probe, query) in probes
        .iter()
        .flat_map(|probe| probe.queries.chunks(probe.dimensions).map(move |query| (probe, query)))
    {
        let part = |(a, b): (&f64, &f64)| {
            if probe.metric == Metric::Manhattan { (a - b).abs() } else { (a - b) * (a - b) }
        };
        let mut all: Vec<(usize, f64)> = probe
            .points
            .chunks(probe.dimensions)
            .map(|point| point.iter().zip(query).map(part).sum())
            .enumerate()
            .collect();
        all.sort_by(|a, b| a.1.total_cmp(&b.1));
        let entry = |&(point, sum): &(usize, f64)| {
            point as f64 + if probe.metric == Metric::Manhattan { sum } else { sum.sqrt() }
        };
        expected.push(all[..probe.count].iter().map(entry).collect());
    }
    Ok(Finding::new("knn, lwp", "distances", &found.concat(), &expected))
}
