//! Fitting the numbers inside the terms: by Levenberg-Marquardt, or by a swarm.

use super::candidate::{Candidate, Problem};
use crate::numeric::cholesky::Dense;
use crate::numeric::random::{Seed, Stream};
use crate::numeric::sweep::Sweep;
use crate::optimize::{Optimiser, Species, Swarm};

/// Of a number, in a finite difference.
const NUDGE: f64 = 1e-7;
const AGENTS: usize = 6;
/// A swarm looks this many times a number's size to either side of it.
const SPAN: f64 = 1.5;

#[derive(Clone, Copy)]
pub(super) enum Refiner {
    None,
    Marquardt,
    Swarm(Species),
}

/// A term and a place in its nodes.
type Slot = (usize, usize);

impl Problem {
    /// With each slot's number multiplied by its factor.
    fn scaled(&self, candidate: &Candidate, slots: &[Slot], factors: &[f64]) -> Option<Candidate> {
        let (mut terms, mut factors) = (candidate.terms.clone(), factors.iter());
        for of_term in slots.chunk_by(|a, b| a.0 == b.0) {
            let mut nodes = terms[of_term[0].0].nodes.clone();
            for (&(_, place), factor) in of_term.iter().zip(&mut factors) {
                *nodes[place].number()? *= factor;
            }
            terms[of_term[0].0] = self.term(nodes)?;
        }
        Some(self.sum(candidate, &terms))
    }

    /// One step that lowers the cost, if a few dampings find one.
    fn step(&self, candidate: &Candidate, slots: &[Slot], damping: &mut f64) -> Option<Candidate> {
        let (count, rows) = (candidate.terms.len(), self.targets.len());
        let mut design = Dense::zeros(count + slots.len() + 1, rows);
        candidate
            .terms
            .iter()
            .enumerate()
            .for_each(|(row, term)| design.row_mut(row).copy_from_slice(&term.values));
        for (row, &(term, place)) in (count..).zip(slots) {
            let (own, scale) = (&candidate.terms[term], candidate.coefficients[term] / NUDGE);
            let mut nodes = own.nodes.clone();
            *nodes[place].number()? *= 1.0 + NUDGE;
            let nudged = self.term(nodes)?;
            design
                .row_mut(row)
                .iter_mut()
                .zip(nudged.values.iter().zip(&own.values))
                .for_each(|(slope, (new, old))| *slope = scale * (new - old));
        }
        design.row_mut(count + slots.len()).copy_from_slice(&self.targets);
        let gram = design.gram();
        for _ in 0..3 {
            let mut damped = gram.clone();
            (count..count + slots.len())
                .for_each(|row| damped.row_mut(row)[row] += *damping * candidate.error);
            let model = Sweep::full(&damped);
            let factors: Vec<f64> =
                (count..count + slots.len()).map(|row| 1.0 + model.coefficient(row)).collect();
            if let Some(better) =
                self.scaled(candidate, slots, &factors).filter(|own| own.cost < candidate.cost)
            {
                *damping *= 0.2;
                return Some(better);
            }
            *damping *= 15.0;
        }
        None
    }

    /// Refines the terms from `first` on, for about that many `steps`.
    pub fn refine(
        &self,
        refiner: Refiner,
        mut best: Candidate,
        first: usize,
        steps: usize,
        stream: &mut Stream,
    ) -> Candidate {
        let of_terms = best.terms.iter().enumerate().skip(first);
        let slots: Vec<Slot> = of_terms
            .flat_map(|(term, own)| own.free.iter().map(move |&place| (term, place)))
            .collect();
        match refiner {
            _ if slots.is_empty() => {}
            Refiner::None => {}
            Refiner::Marquardt => {
                let mut damping = 0.003;
                for _ in 0..steps {
                    let Some(better) = self.step(&best, &slots, &mut damping) else { break };
                    let is_settled =
                        better.terms.len() != best.terms.len() || best.cost - better.cost < 0.05;
                    best = better;
                    if is_settled {
                        break;
                    }
                }
            }
            Refiner::Swarm(species) => {
                let start = best.clone();
                let mut swarm = Swarm::new(
                    species,
                    slots.len(),
                    AGENTS,
                    AGENTS * (steps + 1),
                    Seed(stream.bits()),
                )
                .around_centre();
                for _ in 0..=steps {
                    let error = |point: &Vec<f64>| {
                        let factors: Vec<f64> =
                            point.iter().map(|place| 1.0 + SPAN * (2.0 * place - 1.0)).collect();
                        let Some(moved) = self.scaled(&start, &slots, &factors) else {
                            return f64::INFINITY;
                        };
                        let error = moved.error;
                        if moved.cost < best.cost {
                            best = moved;
                        }
                        error
                    };
                    let errors: Vec<f64> = swarm.ask().iter().map(error).collect();
                    swarm.tell(&errors);
                }
            }
        }
        best
    }
}
