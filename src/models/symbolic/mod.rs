//! Symbolic regression: genetic programming over sums of terms, with their numbers refined.
//!
//! A formula's size is its number of nodes, where an input with its coefficient is one and the
//! intercept is free, as in Operon. An analytic quotient counts as two.

mod candidate;
mod evolution;
mod program;
mod refine;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Cohort, Description, Domain, Hyperparameter, Member, Model, Params, Request, State};
use crate::data::{Column, Inputs, Predictor};
use crate::formula::Expression;
use crate::numeric::solve::least_squares;
use crate::numeric::stats::{mean, range, variance};
use crate::optimize::Species;
use crate::tensor::{Device, Path};
use crate::{Error, Result};
use candidate::{Candidate, Problem};
use evolution::Evolution;
use program::{Node, OPERATORS};
use refine::Refiner;

/// The search sees this many rows at most. The coefficients are then fitted to all.
const SEARCHED_ROWS: usize = 2000;

#[derive(Clone, Serialize, Deserialize)]
struct Sum {
    intercept: f64,
    terms: Vec<(f64, Vec<Node>)>,
}

/// A formula that no smaller one beat.
#[derive(Clone, Serialize, Deserialize)]
struct Point {
    size: usize,
    /// On the training rows.
    rmse: f64,
    chosen: bool,
    formula: String,
}

pub struct Symbolic {
    predictors: Vec<Predictor>,
    /// Per predictor, where the formula is proven finite.
    ranges: Vec<[f64; 2]>,
    is_held: bool,
    sum: Sum,
    front: Vec<Point>,
}

impl Sum {
    fn new(candidate: &Candidate, columns: &[Vec<f64>], targets: &[f64]) -> Self {
        let (centre, stack) = (mean(targets), &mut Vec::new());
        let values: Vec<Vec<f64>> = candidate
            .terms
            .iter()
            .map(|term| program::evaluate(&term.nodes, columns, stack))
            .collect();
        let centres: Vec<f64> = values.iter().map(|own| mean(own)).collect();
        let less =
            |values: &[f64], centre: f64| values.iter().map(|value| value - centre).collect();
        let slopes = least_squares(
            values.iter().zip(&centres).map(|(own, &centre)| less(own, centre)).collect(),
            less(targets, centre),
        );
        Self {
            intercept: centre
                - slopes.iter().zip(centres).map(|(slope, centre)| slope * centre).sum::<f64>(),
            terms: slopes
                .into_iter()
                .zip(&candidate.terms)
                .map(|(slope, term)| (slope, term.nodes.clone()))
                .collect(),
        }
    }

    fn expression(&self, inputs: &[Expression]) -> Expression {
        let term = |(slope, nodes): &(f64, Vec<Node>)| {
            program::spelled(nodes, inputs)
                .map(|(factor, part)| Expression::product(slope * factor, [part]))
        };
        Expression::sum(
            [Expression::Number(self.intercept)]
                .into_iter()
                .chain(self.terms.iter().filter_map(term)),
        )
    }
}

fn fit(cohort: &Cohort, member: &Member) -> Symbolic {
    let (inputs, params, targets) = (&cohort.data.inputs, &member.params, cohort.targets(member));
    let predictors = Predictor::all(inputs, &member.rows);
    let columns: Vec<Vec<f64>> =
        predictors.iter().map(|own| own.filled_at(inputs, &member.rows)).collect();
    let searched =
        member.seed.child("searched", 0).sample(&Vec::from_iter(0..targets.len()), SEARCHED_ROWS);
    let part =
        |values: &Vec<f64>| searched.iter().map(|&place| values[place]).collect::<Vec<f64>>();
    let (centre, spread) = (mean(&part(&targets)), variance(&part(&targets)).sqrt());
    let problem = Problem {
        ranges: columns.iter().map(|values| range(values)).collect(),
        columns: columns.iter().map(part).collect(),
        targets: part(&targets)
            .iter()
            .map(|target| (target - centre) / (spread * (searched.len() as f64).sqrt()))
            .collect(),
        ones: vec![1.0; searched.len()],
        max_size: params.count("max_size").into(),
        parsimony: params.real("parsimony"),
        reach: params.real("reach"),
        evaluations: 0.into(),
        stack: Vec::new().into(),
    };
    let refiner = match params.text("refine") {
        "lm" => Refiner::Marquardt,
        "doa" => Refiner::Swarm(Species::Dingo),
        "ooa" => Refiner::Swarm(Species::Osprey),
        "rime" => Refiner::Swarm(Species::Rime),
        _ => Refiner::None,
    };
    let operators =
        OPERATORS.iter().filter(|(name, _)| params.names("operators").any(|own| own == *name));
    let operators: Vec<Node> = operators.map(|&(_, node)| node).collect();
    let evolution =
        Evolution::new(&problem, &operators, refiner, member.seed.child("evolution", 0).stream());
    let front = evolution.run(
        params.count("population"),
        if spread > 0.0 { params.count("evaluations") } else { 0 },
    );

    let chosen = problem.choose(&front);
    let names: Vec<Expression> =
        predictors.iter().map(|own| own.expression(&inputs.columns).for_complete_rows()).collect();
    let point = |(place, own): (usize, &Candidate)| Point {
        size: own.size,
        rmse: spread * own.error.sqrt(),
        chosen: place == chosen,
        formula: Sum::new(own, &problem.columns, &part(&targets)).expression(&names).text(Some(6)),
    };
    Symbolic {
        front: front.iter().enumerate().map(point).collect(),
        sum: Sum::new(&front[chosen], &columns, &targets),
        is_held: params.text("extrapolation") == "flat",
        ranges: problem.ranges.clone(),
        predictors,
    }
}

impl Symbolic {
    fn at(&self, inputs: &Inputs, rows: &[usize]) -> Vec<f64> {
        let held = |(own, &[low, high]): (&Predictor, &[f64; 2])| {
            rows.iter().map(|&row| own.filled(inputs, row).max(low).min(high)).collect()
        };
        let columns: Vec<Vec<f64>> = self.predictors.iter().zip(&self.ranges).map(held).collect();
        let (mut sums, stack) = (vec![self.sum.intercept; rows.len()], &mut Vec::new());
        for (slope, nodes) in &self.sum.terms {
            sums.iter_mut()
                .zip(program::evaluate(nodes, &columns, stack))
                .for_each(|(sum, value)| *sum += slope * value);
        }
        sums
    }

    /// Beyond the ranges nothing is proven, so the formula is worked out with every check.
    fn beyond(&self, inputs: &Inputs, rows: &[usize]) -> Result<Vec<f64>> {
        let mut own = inputs.select(rows);
        own.columns
            .iter_mut()
            .enumerate()
            .for_each(|(place, column)| column.name = place.to_string());
        let values =
            self.formula(&own.columns).map_or(Ok(Vec::new()), |formula| formula.evaluate(&own))?;
        match values.iter().position(|value| !value.is_finite()) {
            Some(place) => Err(Error::Failed(format!(
                "the formula is undefined for row {} of the data, which lies outside the training ranges",
                rows[place] + 1
            ))),
            None => Ok(values),
        }
    }
}

impl Model for Symbolic {
    const DESCRIPTION: Description = Description {
        name: "symbolic",
        summary: "A short formula, found by genetic programming and proven finite over the training ranges",
        version: 1,
        paths: &[Path::Cpu],
        hyperparameters: &[
            Hyperparameter::new(
                "max_size",
                "30",
                Domain::Count(1, 200),
                "Nodes at most; an input with its coefficient is one, and the intercept is free",
            ),
            Hyperparameter::new(
                "evaluations",
                "150000",
                Domain::Count(1, 1_000_000_000),
                "Terms that are tried, those of refinement included",
            ),
            Hyperparameter::new(
                "population",
                "60",
                Domain::Count(2, 100_000),
                "Formulas alive at a time",
            ),
            Hyperparameter::new(
                "operators",
                "add,sub,mul,div,aq,square,sqrt,log,exp",
                Domain::Set(&[
                    "add", "sub", "mul", "div", "aq", "square", "sqrt", "log", "exp", "tanh",
                    "sin", "cos", "abs",
                ]),
                "What a formula may use",
            ),
            Hyperparameter::new(
                "refine",
                "lm",
                Domain::Choice(&["lm", "doa", "ooa", "rime", "none"]),
                "What fits the numbers inside the terms: Levenberg-Marquardt, or the dingo, osprey or rime-ice optimiser",
            ),
            Hyperparameter::new(
                "parsimony",
                "2",
                Domain::Real(0.0, 1e6),
                "The price of a node, in rows × ln(squared error)",
            ),
            Hyperparameter::new(
                "reach",
                "30",
                Domain::Real(2.0, 1e30),
                "Standard deviations that a term may stray from its mean anywhere within the ranges",
            ),
            Hyperparameter::new(
                "extrapolation",
                "flat",
                Domain::Choice(&["flat", "formula"]),
                "flat holds inputs to their training range; formula follows it beyond, and fails where it is undefined",
            ),
        ],
        space: "
            max_size = { min = 10, max = 60, log = true }
            parsimony = { min = 0.3, max = 6.0, log = true }
            reach = { min = 5.0, max = 100.0, log = true }
        ",
    };

    const HAS_FORMULA: bool = true;

    fn fit(cohort: &Cohort) -> Result<Vec<Result<Self>>> {
        cohort.each(|member| Ok(fit(cohort, member)))
    }

    fn predict(requests: &[Request<Self>], inputs: &Inputs, _: &Device) -> Result<Vec<Vec<f64>>> {
        let answer = |request @ &(model, rows): &Request<Self>| match model.is_held {
            true => Ok(super::in_blocks(&[*request], |own, rows| own.at(inputs, rows)).remove(0)),
            false => model.beyond(inputs, rows),
        };
        requests.par_iter().map(answer).collect()
    }

    fn formula(&self, columns: &[Column]) -> Option<Expression> {
        let input = |(own, &range): (&Predictor, &[f64; 2])| match self.is_held {
            true => own.held(columns, range),
            false => own.expression(columns),
        };
        Some(
            self.sum.expression(
                &self.predictors.iter().zip(&self.ranges).map(input).collect::<Vec<_>>(),
            ),
        )
    }

    fn save(&self, state: State) -> State {
        let state =
            state.with_detail("predictors", &self.predictors).with_detail("ranges", &self.ranges);
        state.with_detail("sum", &self.sum).with_detail("front", &self.front)
    }

    fn load(state: &State, params: &Params, columns: usize) -> std::result::Result<Self, String> {
        let (predictors, ranges, sum): (_, Vec<[f64; 2]>, Sum) =
            (state.predictors(columns)?, state.detail("ranges")?, state.detail("sum")?);
        let is_sound = |(_, nodes): &(f64, Vec<Node>)| {
            nodes.len() <= params.count("max_size") && program::bounds(nodes, &ranges).is_some()
        };
        if predictors.is_empty()
            || ranges.len() != predictors.len()
            || !sum.terms.iter().all(is_sound)
        {
            return Err("its formula does not match its predictors".into());
        }
        Ok(Self {
            predictors,
            ranges,
            is_held: params.text("extrapolation") == "flat",
            sum,
            front: state.detail("front")?,
        })
    }

    fn diagnostics(&self) -> Vec<(&'static str, f64)> {
        self.front
            .iter()
            .filter(|point| point.chosen)
            .map(|point| ("size", point.size as f64))
            .collect()
    }
}
