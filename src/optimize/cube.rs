//! The unit cube with its discrete and conditional axes, and what the model-based searches share.

use std::collections::HashSet;

use super::{Optimiser, Point};
use crate::numeric::random::{Seed, Stream};

/// Trials that are spread over the cube before any is guided.
const OPENING: usize = 10;

#[derive(Clone, Debug, Default)]
pub struct Dimension {
    /// Where one value ends and the next begins. `None` for a continuum.
    pub cuts: Option<Vec<f64>>,
    /// Whether its values have no order.
    pub is_choice: bool,
    /// Earlier dimensions, each with the cells in which this one matters.
    pub needs: Vec<(usize, Vec<usize>)>,
    /// The places that a grid visits.
    pub steps: Vec<f64>,
}

impl Dimension {
    pub fn choice(count: usize) -> Self {
        let at = |place: f64| place / count as f64;
        Self {
            cuts: Some((1..count).map(|cell| at(cell as f64)).collect()),
            is_choice: true,
            needs: Vec::new(),
            steps: (0..count).map(|cell| at(cell as f64 + 0.5)).collect(),
        }
    }

    pub fn cells(&self) -> usize {
        self.cuts.as_ref().map_or(0, |cuts| cuts.len() + 1)
    }

    pub fn cell(&self, place: f64) -> usize {
        self.cuts.as_ref().map_or(0, |cuts| cuts.partition_point(|&cut| cut <= place))
    }

    /// The middle of a place's cell.
    fn snapped(&self, place: f64) -> f64 {
        let (Some(cuts), cell) = (&self.cuts, self.cell(place)) else { return place };
        cell.checked_sub(1)
            .map_or(0.0, |before| cuts[before])
            .midpoint(*cuts.get(cell).unwrap_or(&1.0))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Cube(pub Vec<Dimension>);

/// A point's places, snapped to their cells, with `None` in the dimensions that do not matter.
pub(super) type Effective = Vec<Option<f64>>;

impl Cube {
    /// Of a point, or of its first places.
    pub fn effective(&self, point: &[f64]) -> Effective {
        let mut places = Effective::new();
        for (dimension, &place) in self.0.iter().zip(point) {
            let is_met = |(parent, cells): &(usize, Vec<usize>)| {
                places[*parent].is_some_and(|own| cells.contains(&self.0[*parent].cell(own)))
            };
            places.push(dimension.needs.iter().all(is_met).then(|| dimension.snapped(place)));
        }
        places
    }

    pub(super) fn draw(&self, stream: &mut Stream) -> Point {
        self.0.iter().map(|_| stream.unit()).collect()
    }
}

/// What a guided search knows.
pub(super) struct History {
    pub cube: Cube,
    /// From the least error up.
    pub tried: Vec<(Effective, f64)>,
    /// This generation's, so far.
    pub pending: Vec<Effective>,
    seen: HashSet<Vec<Option<u64>>>,
    pub stream: Stream,
    /// Whatever the search keeps between proposals.
    pub memory: Vec<f64>,
}

fn bits(point: &Effective) -> Vec<Option<u64>> {
    point.iter().map(|place| place.map(f64::to_bits)).collect()
}

impl History {
    /// The candidate of the highest merit, among the new ones if any is.
    pub fn best(&self, candidates: Vec<Point>, merit: impl Fn(&Effective) -> f64) -> Point {
        let rated = candidates.into_iter().map(|point| {
            let effective = self.cube.effective(&point);
            (!self.seen.contains(&bits(&effective)), merit(&effective), point)
        });
        rated
            .max_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)))
            .map(|best| best.2)
            .unwrap_or_default()
    }
}

/// Opens with a Latin hypercube, then asks what `propose` makes of the history.
pub(super) struct Guided {
    history: History,
    opening: Vec<Point>,
    generation: usize,
    propose: fn(&mut History) -> Point,
}

impl Guided {
    pub fn new(
        cube: Cube,
        generation: usize,
        seed: Seed,
        propose: fn(&mut History) -> Point,
    ) -> Self {
        let (mut stream, count) = (seed.stream(), OPENING.next_multiple_of(generation));
        let (mut opening, mut strata) = (vec![Point::new(); count], Vec::from_iter(0..count));
        for _ in &cube.0 {
            stream.shuffle(&mut strata);
            opening
                .iter_mut()
                .zip(&strata)
                .for_each(|(point, &own)| point.push((own as f64 + stream.unit()) / count as f64));
        }
        let history = History {
            cube,
            tried: Vec::new(),
            pending: Vec::new(),
            seen: HashSet::new(),
            stream,
            memory: Vec::new(),
        };
        Self { history, opening, generation, propose }
    }
}

impl Optimiser for Guided {
    fn ask(&mut self) -> Vec<Point> {
        let history = &mut self.history;
        let next = |_| {
            let point = self.opening.pop().unwrap_or_else(|| {
                let has_score = history.tried.first().is_some_and(|best| best.1.is_finite());
                if has_score {
                    (self.propose)(history)
                } else {
                    history.cube.draw(&mut history.stream)
                }
            });
            let effective = history.cube.effective(&point);
            history.seen.insert(bits(&effective));
            history.pending.push(effective);
            point
        };
        (0..self.generation).map(next).collect()
    }

    fn tell(&mut self, errors: &[f64]) {
        let History { tried, pending, .. } = &mut self.history;
        tried.extend(pending.drain(..).zip(errors.iter().copied()));
        tried.sort_by(|a, b| a.1.total_cmp(&b.1));
    }
}
