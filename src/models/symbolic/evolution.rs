//! Steady-state genetic programming, with an archive of the best formula of each size.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::candidate::{Candidate, EXACT, Problem, Term};
use super::program::{self, Node};
use super::refine::Refiner;
use crate::numeric::random::Stream;
use crate::numeric::stats::{dot, variance};

const TOURNAMENT: usize = 3;
/// Of the operators that are added, the share that centre an input on some row's value.
const LOCAL_SHARE: f64 = 0.25;
/// Per island, the largest size that it may reach. Small ones find a short law before a sum of
/// rough terms hides it.
const ISLANDS: [usize; 5] = [6, 10, usize::MAX, usize::MAX, usize::MAX];
/// The share of the evaluations that the islands get.
const APART: f64 = 0.6;
/// Steps of refinement for a promising child, and for each formula on the final front.
const BRIEF_STEPS: usize = 3;
const FINAL_STEPS: usize = 30;

pub(super) struct Evolution<'a> {
    problem: &'a Problem,
    binary: Vec<Node>,
    unary: Vec<Node>,
    /// Whether a formula may have several terms.
    adds: bool,
    refiner: Refiner,
    /// Per predictor, the reciprocal of its typical size.
    scales: Vec<f64>,
    stream: Stream,
    deviations: Vec<f64>,
    archive: BTreeMap<usize, Candidate>,
}

impl<'a> Evolution<'a> {
    pub fn new(problem: &'a Problem, operators: &[Node], refiner: Refiner, stream: Stream) -> Self {
        let with = |arity| operators.iter().copied().filter(|own| own.arity() == arity).collect();
        let scale =
            |column: &Vec<f64>| (column.len() as f64 / dot(column, column)).sqrt().min(1e100);
        Self {
            problem,
            binary: with(2),
            unary: with(1),
            adds: operators.contains(&Node::Add) || operators.contains(&Node::Sub),
            refiner,
            scales: problem.columns.iter().map(scale).collect(),
            stream,
            deviations: problem.columns.iter().map(|own| variance(own).sqrt()).collect(),
            archive: BTreeMap::from([(0, problem.constant())]),
        }
    }

    fn input(&mut self) -> Node {
        let input = self.stream.below(self.scales.len());
        Node::Input(input, self.scales[input] * self.factor())
    }

    fn factor(&mut self) -> f64 {
        let size = self.stream.between(0.3, 1.7);
        size * size * if self.stream.below(4) == 0 { -1.0 } else { 1.0 }
    }

    /// Puts an operator above a subtree. Products are favoured, since the sum of terms adds anyway.
    fn wrap(&mut self, mut own: Vec<Node>, depth: usize) -> Vec<Node> {
        if self.stream.unit() < LOCAL_SHARE
            && self.binary.contains(&Node::Add)
            && self.binary.contains(&Node::Mul)
        {
            return self.localise(own);
        }
        let is_unary =
            self.binary.is_empty() || (!self.unary.is_empty() && self.stream.unit() < 0.35);
        let from = if is_unary { &self.unary } else { &self.binary };
        let Some(&drawn) = from.get(self.stream.below(from.len())) else { return own };
        let operator = if drawn == Node::Sub
            && self.binary.contains(&Node::Mul)
            && self.binary.contains(&Node::Add)
        {
            Node::Mul
        } else {
            drawn
        };
        if !is_unary {
            let is_shift = matches!(operator, Node::Add | Node::Sub) && self.stream.below(2) == 0;
            let is_reciprocal = operator == Node::Div && self.stream.below(4) == 0;
            let other = match is_shift || is_reciprocal {
                true => vec![Node::Constant(self.factor() * [-1.0, 1.0][self.stream.below(2)])],
                false => self.grow(depth),
            };
            let at = if is_reciprocal || (!is_shift && self.stream.below(3) == 0) {
                0
            } else {
                own.len()
            };
            own.splice(at..at, other);
        }
        own.push(operator);
        own
    }

    /// An input in standard deviations from its value in some row, times a factor.
    fn contrast(&mut self, row: usize) -> [Node; 3] {
        let input = self.stream.below(self.scales.len());
        let weight = 2.0 * self.factor().powi(2) / self.deviations[input].max(1e-100);
        [
            Node::Input(input, weight),
            Node::Constant(-weight * self.problem.columns[input][row]),
            Node::Add,
        ]
    }

    /// Narrows a subtree to the rows near one, or makes it follow an input's distance from it.
    fn localise(&mut self, mut own: Vec<Node>) -> Vec<Node> {
        let size = |row: &usize| self.problem.targets[*row].abs();
        let row = [(); 2]
            .map(|()| self.stream.below(self.problem.targets.len()))
            .into_iter()
            .max_by(|a, b| size(a).total_cmp(&size(b)))
            .unwrap_or(0);
        own.extend(self.contrast(row));
        own.push(if self.binary.contains(&Node::Aq) && self.stream.below(4) > 0 {
            Node::Aq
        } else {
            Node::Mul
        });
        own
    }

    fn grow(&mut self, depth: usize) -> Vec<Node> {
        let leaf = vec![if self.stream.unit() < LOCAL_SHARE / 2.0 {
            Node::Constant(1.0)
        } else {
            self.input()
        }];
        (0..depth).fold(leaf, |own, _| {
            if self.stream.below(2) == 0 { self.wrap(own, depth - 1) } else { own }
        })
    }

    fn subtree<'n>(&mut self, nodes: &'n [Node]) -> &'n [Node] {
        let end = self.stream.below(nodes.len());
        &nodes[program::start(nodes, end)..=end]
    }

    /// One change to a term. `donor` is a term of another formula.
    fn vary(&mut self, nodes: &[Node], donor: &[Node]) -> Vec<Node> {
        let end = self.stream.below(nodes.len()).max(if self.stream.below(4) == 0 {
            nodes.len() - 1
        } else {
            0
        });
        let start = program::start(nodes, end);
        let mut part = nodes[start..=end].to_vec();
        match self.stream.below(20) {
            0..7 => part = self.wrap(part, 1),
            7..10 => part = self.subtree(donor).into(),
            10..12 if self.binary.contains(&Node::Mul) => {
                part.extend(self.subtree(donor).iter().chain([&Node::Mul]))
            }
            10..14 => part = self.grow(2),
            14..16 => part = self.subtree(&part).into(),
            _ => {
                let (factor, input, is_new) =
                    (self.factor(), self.input(), self.stream.below(2) == 0);
                let leaf = [input];
                let alike = [&leaf[..], &self.unary, &self.binary][nodes[end].arity()];
                part[end - start] = match nodes[end] {
                    Node::Constant(value) if !is_new => Node::Constant(value * factor),
                    Node::Input(input, weight) if !is_new => Node::Input(input, weight * factor),
                    _ => alike[self.stream.below(alike.len())],
                };
            }
        }
        [&nodes[..start], &part, &nodes[end + 1..]].concat()
    }

    fn term(&self, nodes: &[Node]) -> Option<Rc<Term>> {
        let nodes = program::simplified(nodes);
        let may_divide = nodes.contains(&Node::Aq) && self.binary.contains(&Node::Div);
        self.problem.term(if may_divide {
            program::plainer(nodes, &self.problem.ranges)
        } else {
            nodes
        })
    }

    fn child(&mut self, parent: &Candidate, mate: &Candidate) -> Option<Candidate> {
        let mut pick = |own: &Candidate| own.terms.get(self.stream.below(own.terms.len())).cloned();
        let (own, theirs, mut terms) = (pick(parent), pick(mate), parent.terms.clone());
        let new = match (self.stream.below(10), own, theirs) {
            (0, _, Some(theirs)) => theirs,
            (turn @ 2.., Some(own), theirs) => {
                // Mostly the changed term takes the old one's place. Otherwise least squares picks.
                terms.retain(|term| turn < 5 || !Rc::ptr_eq(term, &own));
                let nodes = self.vary(&own.nodes, &theirs.as_ref().unwrap_or(&own).nodes);
                self.term(&nodes)?
            }
            _ => {
                let nodes = self.grow(3);
                self.term(&nodes)?
            }
        };
        terms.retain(|term| self.adds && !Rc::ptr_eq(term, &new));
        terms.push(new.clone());
        let child = self.problem.sum(parent, &terms);
        let is_kept = child.terms.last().is_some_and(|last| Rc::ptr_eq(last, &new));
        let is_promising = is_kept && (child.cost < parent.cost || self.stream.below(12) == 0);
        let first = if self.stream.below(4) == 0 { 0 } else { child.terms.len().saturating_sub(1) };
        Some(if is_promising {
            self.problem.refine(self.refiner, child, first, BRIEF_STEPS, &mut self.stream)
        } else {
            child
        })
    }

    fn tournament(&mut self, population: &[Candidate], sign: f64) -> usize {
        let drawn = (0..TOURNAMENT).map(|_| self.stream.below(population.len()));
        drawn
            .min_by(|&a, &b| (sign * population[a].cost).total_cmp(&(sign * population[b].cost)))
            .unwrap_or(0)
    }

    fn record(&mut self, candidate: &Candidate) {
        if self.archive.get(&candidate.size).is_none_or(|held| candidate.cost < held.cost) {
            self.archive.insert(candidate.size, candidate.clone());
        }
    }

    /// Evolves a population until `end` evaluations are spent.
    fn evolve(&mut self, population: &mut [Candidate], mut end: usize) {
        let spent = &self.problem.evaluations;
        while spent.get() < end {
            let before = spent.get();
            let [parent, mate] = [(); 2].map(|()| self.tournament(population, 1.0));
            if let Some(child) = self.child(&population[parent], &population[mate]) {
                self.record(&child);
                if child.error <= EXACT {
                    // What is left to find is a shorter form.
                    end = end.min(spent.get() + 40 * population.len());
                }
                // A child that differs little from a living formula competes with that one.
                let twin = population.iter().position(|own| (own.cost - child.cost).abs() < 0.05);
                let loser = twin.unwrap_or_else(|| self.tournament(population, -1.0));
                if child.cost < population[loser].cost
                    || (twin.is_none() && population[loser].terms.is_empty())
                {
                    population[loser] = child;
                }
            }
            spent.set(spent.get().max(before + 1));
        }
    }

    /// The formulas that no smaller one beats, from the constant up. Islands evolve apart and then
    /// together, since one population soon agrees on its terms.
    pub fn run(mut self, size: usize, evaluations: usize) -> Vec<Candidate> {
        let (mut all, largest) = (Vec::new(), self.problem.max_size.get());
        for (limit, island) in ISLANDS.into_iter().zip(1..) {
            let mut population = vec![self.problem.constant(); size];
            self.problem.max_size.set(limit.min(largest));
            self.evolve(
                &mut population,
                (evaluations as f64 * APART) as usize * island / ISLANDS.len(),
            );
            population.sort_by(|a, b| a.cost.total_cmp(&b.cost));
            all.extend(population.into_iter().take(size.div_ceil(ISLANDS.len())));
        }
        all.extend(self.front());
        self.evolve(&mut all, evaluations - evaluations / 20);
        for candidate in self.front().into_iter().rev() {
            let steps = if self.problem.evaluations.get() < evaluations { FINAL_STEPS } else { 0 };
            let polished = self.problem.refine(
                if steps > 0 { self.refiner } else { Refiner::None },
                candidate,
                0,
                steps,
                &mut self.stream,
            );
            self.record(&polished);
        }
        self.front()
    }

    fn front(&self) -> Vec<Candidate> {
        let mut least = f64::INFINITY;
        let improves = |own: &&Candidate| {
            let before = least;
            least = least.min(own.error.max(EXACT));
            least < before
        };
        self.archive.values().filter(improves).cloned().collect()
    }
}
