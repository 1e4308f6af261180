//! A second-order polynomial in the standardised inputs, with its terms chosen stepwise: added
//! while the criterion falls, then taken out again where that lowers it.

use super::{
    Cohort, Description, Domain, Hyperparameter, Member, Model, Params, Request, State, Values,
};
use crate::Result;
use crate::data::{Column, Encoder, Encoding, Inputs};
use crate::formula::Expression;
use crate::numeric::cholesky::Dense;
use crate::numeric::solve::project_out;
use crate::numeric::stats::{dot, mean};
use crate::numeric::sweep::Sweep;
use crate::tensor::{Device, Path};

/// Two factors, each 0 for the number 1 or else a slot counted from 1.
type Term = [usize; 2];

/// A term is new if this share of its squared length lies outside the model.
const TOLERANCE: f64 = 1e-8;
/// Terms that the forward pass tries beyond its best, since two may help where one does not.
const LOOK_AHEAD: usize = 3;

pub struct Quadratic {
    encoder: Encoder,
    terms: Vec<Term>,
    coefficients: Vec<f64>,
}

fn values(factors: &[Vec<f64>], [a, b]: Term) -> Vec<f64> {
    factors[a].iter().zip(&factors[b]).map(|(a, b)| a * b).collect()
}

/// The dot product of `vector` with every term, in the order of their list.
fn overlaps(factors: &[Vec<f64>], vector: &[f64]) -> Vec<f64> {
    let with_factor = |(index, factor): (usize, &Vec<f64>)| {
        let weighted: Vec<f64> = factor.iter().zip(vector).map(|(a, b)| a * b).collect();
        factors[..=index].iter().map(move |other| dot(other, &weighted))
    };
    factors.iter().enumerate().flat_map(with_factor).collect()
}

/// The terms in the order that forward selection takes them, from the constant on.
fn select(
    factors: &[Vec<f64>],
    mut residual: Vec<f64>,
    most: usize,
    cost: impl Fn(f64, usize) -> f64,
) -> Vec<Term> {
    let all: Vec<Term> = (0..factors.len()).flat_map(|a| (0..=a).map(move |b| [a, b])).collect();
    let squared: Vec<Vec<f64>> =
        (0..factors.len()).map(|factor| values(factors, [factor; 2])).collect();
    let lengths = overlaps(&squared, &factors[0]);
    // Per term: its squared length outside the model, and its product with the residual.
    let (mut outside, mut reach) = (lengths.clone(), overlaps(factors, &residual));
    let (mut chosen, mut basis, mut next, mut best) =
        (Vec::new(), Vec::new(), Some(0), (0, f64::INFINITY));
    let floor = 1e-13 * dot(&residual, &residual);
    while let Some(term) =
        next.filter(|_| chosen.len() < most && chosen.len() <= best.0 + LOOK_AHEAD)
    {
        let mut new = values(factors, all[term]);
        project_out(&basis, &mut new);
        let length = dot(&new, &new).sqrt();
        new.iter_mut().for_each(|value| *value /= length);
        let explained = project_out(std::slice::from_ref(&new), &mut residual)[0];
        for ((outside, reach), overlap) in
            outside.iter_mut().zip(&mut reach).zip(overlaps(factors, &new))
        {
            (*outside, *reach) = (*outside - overlap * overlap, *reach - overlap * explained);
        }
        basis.push(new);
        chosen.push(all[term]);
        let own = cost(dot(&residual, &residual).max(floor), chosen.len());
        if own <= best.1 {
            best = (chosen.len(), own);
        }
        // Of terms that tie but for rounding, the earlier and so the simpler one wins.
        let gain = |term: usize| reach[term] * reach[term] / outside[term];
        let open = (0..all.len()).filter(|&term| outside[term] > TOLERANCE * lengths[term]);
        next = open
            .reduce(|best, term| if gain(term) > gain(best) * (1.0 + 1e-9) { term } else { best });
    }
    chosen
}

fn fit(cohort: &Cohort, member: &Member) -> Quadratic {
    let (inputs, rows, params) = (&cohort.data.inputs, member.rows.len() as f64, &member.params);
    let (encoder, mut targets) =
        (Encoder::fit(inputs, &member.rows, &Encoding::default()), cohort.targets(member));
    let centre = mean(&targets);
    targets.iter_mut().for_each(|target| *target -= centre);
    let factors: Vec<Vec<f64>> = [vec![1.0; targets.len()]]
        .into_iter()
        .chain(encoder.columns(inputs, &member.rows))
        .collect();
    let price = match params.text("criterion") {
        "bic" => Some(libm::log(rows).max(2.0)),
        "aic" => Some(2.0),
        _ => None,
    };
    // With Hurvich and Tsai's correction, which keeps the terms well short of the rows.
    let cost = |residual: f64, terms: usize| match (price, rows - terms as f64 - 1.0) {
        (None, _) => -(terms as f64),
        (Some(price), freedom @ 1.0..) => {
            rows * libm::log(residual) + price * terms as f64 * rows / freedom
        }
        (Some(_), _) => f64::INFINITY,
    };
    let terms =
        select(&factors, targets.clone(), params.count("max_terms").min(targets.len()), cost);
    let columns: Vec<Vec<f64>> =
        terms.iter().map(|&term| values(&factors, term)).chain([targets]).collect();
    let model = Sweep::full(&Dense::from_rows(&columns).gram()).prune(cost);
    let coefficients = model
        .terms()
        .map(|term| model.coefficient(term) + if term == 0 { centre } else { 0.0 })
        .collect();
    Quadratic { encoder, terms: model.terms().map(|term| terms[term]).collect(), coefficients }
}

impl Model for Quadratic {
    const DESCRIPTION: Description = Description {
        name: "quadratic",
        summary: "A second-order polynomial with its terms chosen stepwise",
        version: 1,
        paths: &[Path::Cpu],
        hyperparameters: &[
            Hyperparameter::new(
                "criterion",
                "bic",
                Domain::Choice(&["bic", "aic", "none"]),
                "What decides on a term; none keeps them all",
            ),
            Hyperparameter::new(
                "max_terms",
                "100",
                Domain::Count(1, 1000),
                "Terms at most, with the constant",
            ),
        ],
        space: r#"
            criterion = ["bic", "aic"]
            max_terms = { min = 4, max = 100, log = true }
        "#,
    };

    const HAS_FORMULA: bool = true;

    fn fit(cohort: &Cohort) -> Result<Vec<Result<Self>>> {
        cohort.each(|member| Ok(fit(cohort, member)))
    }

    fn predict(requests: &[Request<Self>], inputs: &Inputs, _: &Device) -> Result<Vec<Vec<f64>>> {
        Ok(super::in_blocks(requests, |model, rows| {
            let factors =
                [vec![vec![1.0; rows.len()]], model.encoder.columns(inputs, rows)].concat();
            let terms = model.terms.iter().zip(&model.coefficients);
            let at = |row: usize| {
                terms
                    .clone()
                    .map(|(&[a, b], coefficient)| coefficient * factors[a][row] * factors[b][row])
                    .sum()
            };
            (0..rows.len()).map(at).collect()
        }))
    }

    fn parameters(&self) -> Option<usize> {
        Some(self.terms.len())
    }

    fn formula(&self, columns: &[Column]) -> Option<Expression> {
        let mut factors = vec![(1.0, Expression::Number(1.0))];
        factors.extend(self.encoder.expressions(columns));
        let term = |(term, coefficient): (&Term, &f64)| {
            let [(a, first), (b, second)] = term.map(|factor| factors[factor].clone());
            Expression::product(coefficient * a * b, [first, second])
        };
        Some(Expression::sum(self.terms.iter().zip(&self.coefficients).map(term)))
    }

    fn save(&self, state: State) -> State {
        let coefficients = Values::F64(self.coefficients.clone());
        state.with_detail("encoder", &self.encoder).with_detail("terms", &self.terms).with_array(
            "coefficients",
            &[self.terms.len()],
            coefficients,
        )
    }

    fn load(state: &State, _: &Params, columns: usize) -> std::result::Result<Self, String> {
        let (encoder, terms): (_, Vec<Term>) = (state.encoder(columns)?, state.detail("terms")?);
        if terms.as_flattened().iter().any(|&factor| factor > encoder.width()) {
            return Err("its terms do not match its encoder".into());
        }
        Ok(Self {
            coefficients: state.f64s("coefficients", &[terms.len()])?.into(),
            encoder,
            terms,
        })
    }

    fn diagnostics(&self) -> Vec<(&'static str, f64)> {
        vec![("terms", self.terms.len() as f64)]
    }
}
