//! SHAP in closed form, for a formula that is a sum of products of functions of one player each.
//!
//! A coalition's worth in such a product is the row's own factors times the background's mean of
//! the rest, so the cost is rows plus background and not their product.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::Explainer;
use super::shap::{Method, Sums, credit};
use crate::Result;
use crate::data::Inputs;
use crate::formula::Expression;

const MOST_FACTORS: usize = 8;

/// A product's factors by their player, with the constant ones under `None`.
type Product = BTreeMap<Option<usize>, Expression>;

fn product(explainer: &Explainer, inputs: &Inputs, factors: Vec<Expression>) -> Option<Product> {
    let mut product = Product::from([(None, Expression::Number(1.0))]);
    for factor in factors {
        let columns = factor.columns().into_iter().map(|name| inputs.place(name).ok());
        let owners: Vec<usize> = columns
            .map(|column| Some(explainer.players.of_columns[column?]))
            .collect::<Option<_>>()?;
        if owners.iter().any(|&owner| owner != owners[0]) {
            return None;
        }
        let earlier = product.remove(&owners.first().copied());
        product.insert(
            owners.first().copied(),
            Expression::product(1.0, earlier.into_iter().chain([factor])),
        );
    }
    (product.len() <= 1 + MOST_FACTORS).then_some(product)
}

/// Per coalition, the product of its members' factors.
fn products(first: f64, factors: &[Vec<f64>], row: usize) -> Vec<f64> {
    factors.iter().fold(vec![first], |sets, factor| {
        sets.iter().copied().chain(sets.iter().map(|set| set * factor[row])).collect()
    })
}

/// `None` unless the model has such a formula.
pub(super) fn sums(
    explainer: &Explainer,
    rows: &Inputs,
    background: &Inputs,
    width: usize,
) -> Result<Option<Sums>> {
    let terms = explainer.model.formula(&rows.columns, "").and_then(|formula| {
        formula
            .terms()
            .into_iter()
            .map(|factors| product(explainer, rows, factors))
            .collect::<Option<Vec<_>>>()
    });
    let Some(terms) = terms else { return Ok(None) };
    let (mut base, mut values) = (0.0, vec![0.0; rows.rows * width]);
    for term in terms {
        let on = |inputs: &Inputs| {
            term.values().map(|factor| factor.evaluate(inputs)).collect::<Result<Vec<_>>>()
        };
        let (own, others, among) =
            (on(rows)?, on(background)?, Vec::from_iter(term.keys().flatten().copied()));
        let mut absent = vec![0.0; 1 << among.len()];
        for row in 0..background.rows {
            let parts = products(others[0][row] / background.rows as f64, &others[1..], row);
            absent.iter_mut().rev().zip(parts).for_each(|(mean, part)| *mean += part);
        }
        base += absent[0];
        values.par_chunks_mut(width).enumerate().with_min_len(256).for_each(|(row, sums)| {
            let worth: Vec<f64> = products(1.0, &own[1..], row)
                .iter()
                .zip(&absent)
                .map(|(own, rest)| own * rest)
                .collect();
            credit(sums, explainer.players.count(), &among, &worth, 1.0);
        });
    }
    Ok(Some(Sums { method: Method::ClosedForm, base, values, errors: None }))
}
