//! Four swarm optimisers, as their authors define them, but moving a whole generation at a time.
//!
//! Their rules depend on where the origin is, so agents live in `[-1, 1]`. A move is clipped to
//! that, and kept only where it improves its agent.

use std::f64::consts::PI;

use super::{Optimiser, Point};
use crate::numeric::random::{Seed, Stream};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Species {
    /// Xue and Shen 2020.
    Sparrow,
    /// Peraza-Vázquez et al. 2021.
    Dingo,
    /// Dehghani and Trojovský 2023.
    Osprey,
    /// Su et al. 2023.
    Rime,
}

pub struct Swarm {
    species: Species,
    /// Positions and errors, from the best down.
    agents: Vec<(Point, f64)>,
    moves: Vec<Point>,
    /// Generations told, and those that the budget holds after the first.
    turn: usize,
    turns: usize,
    /// The dingoes' two factors, and the size of their pack.
    pack: (f64, f64, usize),
    stream: Stream,
}

fn sign(stream: &mut Stream) -> f64 {
    [-1.0, 1.0][stream.below(2)]
}

impl Swarm {
    pub fn new(
        species: Species,
        dimensions: usize,
        agents: usize,
        budget: usize,
        seed: Seed,
    ) -> Self {
        let mut stream = seed.stream();
        let size = (2.0 + (agents as f64 / 2.0 - 2.0) * stream.unit()).round() as usize;
        let pack = (stream.between(-2.0, 2.0), stream.between(-1.0, 1.0), size.max(1));
        let agent =
            |_| ((0..dimensions).map(|_| stream.between(-1.0, 1.0)).collect(), f64::INFINITY);
        let (turns, agents) =
            (budget.div_ceil(agents).max(2) - 1, (0..agents).map(agent).collect());
        Self { species, agents, moves: Vec::new(), turn: 0, turns, pack, stream }
    }

    /// Starts one agent in the middle of the cube, for a search around a known point.
    pub fn around_centre(mut self) -> Self {
        self.agents[0].0.fill(0.0);
        self
    }

    fn sparrow(&mut self, agent: usize, is_safe: bool) -> Point {
        let (all, stream, rank) = (&self.agents, &mut self.stream, (agent + 1) as f64);
        let ((x, error), (best, _), (worst, worst_error)) =
            (&all[agent], &all[0], &all[all.len() - 1]);
        let each = |step: &mut dyn FnMut(usize) -> f64| (0..x.len()).map(step).collect();
        let (is_scout, z) = (stream.unit() < 0.15, stream.normal());
        if is_scout && agent == 0 {
            let k = stream.between(-1.0, 1.0) / (error - worst_error - 1e-50);
            each(&mut |j| x[j] + k * (x[j] - worst[j]).abs())
        } else if is_scout {
            each(&mut |j| best[j] + stream.normal() * (x[j] - best[j]).abs())
        } else if agent < all.len().div_ceil(5) {
            let shrink = libm::exp(-rank / ((1.0 - stream.unit()) * self.turns as f64));
            each(&mut |j| if is_safe { x[j] * shrink } else { x[j] + z })
        } else if 2 * (agent + 1) > all.len() {
            each(&mut |j| z * libm::exp((worst[j] - x[j]) / (rank * rank)))
        } else {
            let shift =
                x.iter().zip(best).map(|(x, best)| sign(stream) * (x - best).abs()).sum::<f64>()
                    / x.len() as f64;
            each(&mut |j| best[j] + shift)
        }
    }

    fn dingo(&mut self, agent: usize) -> Point {
        let (all, stream, (b1, b2, size)) = (&self.agents, &mut self.stream, self.pack);
        let ((x, error), (best, least), most) = (&all[agent], &all[0], all[all.len() - 1].1);
        let pack: Vec<&Point> = (0..size.max(2)).map(|_| &all[stream.below(all.len())].0).collect();
        let (s, chance, growth) = (sign(stream), stream.unit(), libm::exp(b2));
        // Where all tie the ratio is 0/0, and no agent counts as starving.
        let is_starving = (most - error) / (most - least) <= 0.3 || error.is_infinite();
        let at = |j: usize| match chance {
            _ if is_starving => best[j] + (pack[0][j] - s * pack[1][j]) / 2.0,
            ..0.35 => {
                b1 * pack[..size].iter().map(|other| other[j] - x[j]).sum::<f64>() / size as f64
                    - best[j]
            }
            0.35..0.5 => best[j] + b1 * growth * (pack[0][j] - x[j]),
            _ => (growth * pack[0][j] - s * x[j]) / 2.0,
        };
        (0..x.len()).map(at).collect()
    }

    /// An iteration is two generations: the dive, and carrying the fish.
    fn osprey(&mut self, agent: usize) -> Point {
        let (x, stream, iteration) =
            (&self.agents[agent].0, &mut self.stream, self.turn.div_ceil(2) as f64);
        if self.turn.is_multiple_of(2) {
            return x.iter().map(|x| x + stream.between(-1.0, 1.0) / iteration).collect();
        }
        let fish = &self.agents[if stream.unit() < 0.5 { 0 } else { stream.below(agent) }].0;
        x.iter()
            .zip(fish)
            .map(|(x, fish)| x + stream.unit() * (fish - (1 + stream.below(2)) as f64 * x))
            .collect()
    }

    fn rime(&mut self, agent: usize, factor: f64) -> Point {
        let ((x, error), best, stream) = (&self.agents[agent], &self.agents[0].0, &mut self.stream);
        let norm = self
            .agents
            .iter()
            .filter(|own| own.1.is_finite())
            .map(|own| own.1 * own.1)
            .sum::<f64>()
            .sqrt();
        let attachment = (self.turn as f64 / self.turns as f64).sqrt();
        let at = |(x, best): (&f64, &f64)| {
            let soft = if stream.unit() < attachment {
                best + factor * stream.between(-1.0, 1.0)
            } else {
                *x
            };
            if stream.unit() < error / norm { *best } else { soft }
        };
        x.iter().zip(best).map(at).collect()
    }
}

impl Optimiser for Swarm {
    fn ask(&mut self) -> Vec<Point> {
        let (chance, time) = (self.stream.unit(), self.turn as f64 / self.turns as f64);
        let factor =
            (2.0 * chance - 1.0) * libm::cos(10.0 * PI * time) * (1.0 - (5.0 * time).round() / 5.0);
        let count = self.agents.len();
        let step =
            |agent: usize| {
                let moved = match self.species {
                    _ if self.turn == 0 => self.agents[agent].0.clone(),
                    Species::Sparrow => self.sparrow(agent, chance < 0.8),
                    Species::Dingo => self.dingo(agent),
                    Species::Osprey => self.osprey(agent),
                    Species::Rime => self.rime(agent, factor),
                };
                moved
                    .into_iter()
                    .map(|x| {
                        if x.is_nan() { self.stream.between(-1.0, 1.0) } else { x.clamp(-1.0, 1.0) }
                    })
                    .collect()
            };
        self.moves = (0..count).map(step).collect();
        self.moves.iter().map(|point| point.iter().map(|x| x.midpoint(1.0)).collect()).collect()
    }

    fn tell(&mut self, errors: &[f64]) {
        for (agent, moved) in
            self.agents.iter_mut().zip(self.moves.drain(..).zip(errors.iter().copied()))
        {
            if moved.1 < agent.1 || agent.1.is_infinite() {
                *agent = moved;
            }
        }
        self.agents.sort_by(|a, b| a.1.total_cmp(&b.1));
        self.turn += 1;
    }
}
