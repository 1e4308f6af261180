//! Multivariate adaptive regression splines (Friedman 1991), with earth's hyperparameter names.
//!
//! The model is a sum of products of hinges in raw units. `forward` adds them in pairs, and this
//! file prunes them by generalised cross-validation.

mod forward;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Cohort, Description, Domain, Hyperparameter, Model, Params, Request, State, Values};
use crate::Result;
use crate::data::{Column, Inputs, Predictor};
use crate::formula::Expression;
use crate::formula::Operation::{Max, Subtract};
use crate::numeric::cholesky::Dense;
use crate::numeric::stats::{mean, range, variance};
use crate::numeric::sweep::Sweep;
use crate::tensor::{Device, Path, knots};
use forward::Forward;

/// `max(0, x - knot)` if `rising`, else `max(0, knot - x)`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Hinge {
    predictor: usize,
    knot: f64,
    rising: bool,
}

impl Hinge {
    fn at(self, x: f64) -> f64 {
        if self.rising { x - self.knot } else { self.knot - x }.max(0.0)
    }
}

/// A product of hinges. With none it is the intercept.
type Term = Vec<Hinge>;

pub struct Mars {
    predictors: Vec<Predictor>,
    /// Per predictor, what its values are clamped to.
    ranges: Vec<[f64; 2]>,
    terms: Vec<Term>,
    coefficients: Vec<f64>,
    /// What predictions are clamped to.
    limits: [f64; 2],
}

/// The generalised cross-validation score of a fit with that many terms.
fn gcv(residual: f64, terms: usize, rows: usize, penalty: f64) -> f64 {
    let slack = 1.0 - (terms as f64 + penalty * (terms - 1) as f64 / 2.0) / rows as f64;
    if slack > 0.0 { residual / (rows as f64 * slack * slack) } else { f64::INFINITY }
}

fn prune(forward: Forward, params: &Params) -> Mars {
    let (rows, centre, mut columns) =
        (forward.targets.len(), mean(&forward.targets), forward.scan.terms);
    columns.push(forward.targets.iter().map(|target| target - centre).collect());
    let mut model = Sweep::full(&Dense::from_rows(&columns).gram());
    let (penalty, most) = (params.real("penalty"), params.limit("nprune"));
    if params.text("pmethod") == "backward" {
        model = model.prune(|residual, terms| {
            if terms > most { f64::INFINITY } else { gcv(residual, terms, rows, penalty) }
        });
    }
    let coefficient = |term: usize| {
        model.coefficient(term) / forward.sizes[term] + if term == 0 { centre } else { 0.0 }
    };
    let (is_clamped, open) = (params.text("extrapolation") == "flat", [f64::MIN, f64::MAX]);
    let ([low, high], margin) = (range(&forward.targets), 0.5 * variance(&forward.targets).sqrt());
    Mars {
        ranges: forward
            .columns
            .iter()
            .map(|values| if is_clamped { range(values) } else { open })
            .collect(),
        limits: if is_clamped { [low - margin, high + margin] } else { open },
        terms: model.terms().map(|term| forward.terms[term].clone()).collect(),
        coefficients: model.terms().map(coefficient).collect(),
        predictors: forward.predictors,
    }
}

impl Mars {
    fn at(&self, inputs: &Inputs, row: usize) -> f64 {
        let hinge = |hinge: &Hinge| {
            let [low, high] = self.ranges[hinge.predictor];
            hinge.at(self.predictors[hinge.predictor].filled(inputs, row).max(low).min(high))
        };
        let terms = self
            .terms
            .iter()
            .zip(&self.coefficients)
            .map(|(term, coefficient)| coefficient * term.iter().map(hinge).product::<f64>());
        terms.sum::<f64>().max(self.limits[0]).min(self.limits[1])
    }
}

impl Model for Mars {
    const DESCRIPTION: Description = Description {
        name: "mars",
        summary: "Multivariate adaptive regression splines: a pruned sum of products of hinges",
        version: 1,
        paths: &[Path::Cpu, Path::Gpu],
        hyperparameters: &[
            Hyperparameter::new("degree", "2", Domain::Count(1, 10), "Hinges in a term, at most"),
            Hyperparameter::new(
                "nk",
                "41",
                Domain::Count(0, 1001),
                "Terms before pruning; 0 is earth's rule, twice the inputs within 21 to 201",
            ),
            Hyperparameter::new(
                "thresh",
                "0.0003",
                Domain::Real(0.0, 1.0),
                "The gain in R² below which the forward pass stops",
            ),
            Hyperparameter::new(
                "minspan",
                "0",
                Domain::Count(0, 1_000_000),
                "Rows between knots; 0 is Friedman's rule",
            ),
            Hyperparameter::new(
                "endspan",
                "0",
                Domain::Count(0, 1_000_000),
                "Rows that a knot leaves on each side; 0 is Friedman's rule",
            ),
            Hyperparameter::new(
                "adjust_endspan",
                "1",
                Domain::Real(1.0, 10.0),
                "What endspan is multiplied by in an interaction",
            ),
            Hyperparameter::new(
                "fast_k",
                "20",
                Domain::Count(0, 1001),
                "Parent terms tried at each step; 0 for all",
            ),
            Hyperparameter::new(
                "pmethod",
                "backward",
                Domain::Choice(&["backward", "none"]),
                "How terms are pruned",
            ),
            Hyperparameter::new(
                "penalty",
                "3",
                Domain::Real(0.0, 100.0),
                "The cost of a knot in generalised cross-validation",
            ),
            Hyperparameter::new(
                "nprune",
                "0",
                Domain::Count(0, 1001),
                "Terms after pruning, at most; 0 for no limit",
            ),
            Hyperparameter::new(
                "extrapolation",
                "flat",
                Domain::Choice(&["flat", "linear"]),
                "flat holds inputs to their training range, and predictions to the targets' plus half a standard deviation",
            ),
        ],
        space: "
            degree = { min = 1, max = 3 }
            nk = { min = 11, max = 81, log = true }
            penalty = { min = 1.0, max = 6.0 }
            endspan = { min = 1, max = 16, log = true }
        ",
    };

    const HAS_FORMULA: bool = true;

    fn fit(cohort: &Cohort) -> Result<Vec<Result<Self>>> {
        cohort.in_waves(
            |_| 8,
            |members| {
                let mut passes: Vec<Forward> =
                    members.par_iter().map(|member| Forward::new(cohort, member)).collect();
                knots::run(cohort.device, &mut passes)?;
                Ok(passes
                    .into_par_iter()
                    .zip(members)
                    .map(|(forward, member)| prune(forward, &member.params))
                    .collect())
            },
        )
    }

    fn predict(requests: &[Request<Self>], inputs: &Inputs, _: &Device) -> Result<Vec<Vec<f64>>> {
        Ok(super::in_blocks(requests, |model, rows| {
            rows.iter().map(|&row| model.at(inputs, row)).collect()
        }))
    }

    fn parameters(&self) -> Option<usize> {
        Some(self.terms.len())
    }

    fn formula(&self, columns: &[Column]) -> Option<Expression> {
        let hinge = |hinge: &Hinge| {
            let (x, knot) = (
                self.predictors[hinge.predictor].held(columns, self.ranges[hinge.predictor]),
                Expression::Number(hinge.knot),
            );
            Max.of([
                Expression::Number(0.0),
                Subtract.of(if hinge.rising { [x, knot] } else { [knot, x] }),
            ])
        };
        let term = |(number, (term, &coefficient)): (usize, (&Term, &f64))| {
            let basis =
                Expression::product(1.0, term.iter().map(hinge)).named(format!("BF{number}"));
            Expression::product(coefficient, (!term.is_empty()).then_some(basis))
        };
        let sum = Expression::sum(self.terms.iter().zip(&self.coefficients).enumerate().map(term));
        Some(if self.limits == [f64::MIN, f64::MAX] {
            sum
        } else {
            sum.named("sum").clamped(self.limits)
        })
    }

    fn save(&self, state: State) -> State {
        state
            .with_detail("predictors", &self.predictors)
            .with_detail("terms", &self.terms)
            .with_array(
                "ranges",
                &[self.ranges.len(), 2],
                Values::F64(self.ranges.as_flattened().into()),
            )
            .with_array("limits", &[2], Values::F64(self.limits.into()))
            .with_array("coefficients", &[self.terms.len()], Values::F64(self.coefficients.clone()))
    }

    fn load(state: &State, _: &Params, columns: usize) -> std::result::Result<Self, String> {
        let (predictors, terms): (_, Vec<Term>) =
            (state.predictors(columns)?, state.detail("terms")?);
        if terms.iter().flatten().any(|hinge| hinge.predictor >= predictors.len()) {
            return Err("its terms do not match its predictors".into());
        }
        Ok(Self {
            ranges: state.f64s("ranges", &[predictors.len(), 2])?.as_chunks().0.into(),
            limits: state.f64s("limits", &[2])?.as_chunks().0[0],
            coefficients: state.f64s("coefficients", &[terms.len()])?.into(),
            predictors,
            terms,
        })
    }

    fn diagnostics(&self) -> Vec<(&'static str, f64)> {
        vec![("terms", self.terms.len() as f64)]
    }
}
