//! Another tool's out-of-fold predictions, laid on our folds.

use std::collections::{BTreeMap, HashMap};

use super::Validation;
use crate::data::split::Fold;
use crate::data::{Dataset, Table};
use crate::{Error, Result};

/// Reads a table shaped like our own `predictions.csv`, of which only `row` and `predicted` are
/// required. `splits` gives the folds of each split by its name, and the first must be covered.
/// Returns each model's validation per split, or `None` where it has no row of a split.
pub fn read_predictions(
    table: &Table,
    data: &Dataset,
    splits: &[(&str, &[Fold])],
    unnamed: &str,
) -> Result<Vec<(String, Vec<Option<Validation>>)>> {
    let lines = table.all_rows();
    let numbers = |column: usize| table.numbers(column, &lines).map(|column| column.values);
    let (row_column, predicted_column) =
        (table.require("row", "--predictions")?, table.require("predicted", "--predictions")?);
    let (rows, predicted) = (numbers(row_column)?, numbers(predicted_column)?);
    let [repeats, observed] =
        ["repeat", "observed"].map(|name| table.find(name).map(numbers).transpose());
    let (repeats, observed, [model, split, fold]) =
        (repeats?, observed?, ["model", "split", "fold"].map(|name| table.find(name)));

    // Per model: the line of each (split, repeat, row).
    let mut models: BTreeMap<&str, HashMap<(&str, u64, u64), usize>> = BTreeMap::new();
    for line in lines.iter().copied() {
        let text = |column: Option<usize>, otherwise| {
            column.map_or(otherwise, |column| table.cell(line, column))
        };
        let key = (
            text(split, splits[0].0),
            repeats.as_ref().map_or(1.0, |repeats| repeats[line]).to_bits(),
            rows[line].to_bits(),
        );
        if models.entry(text(model, unnamed)).or_default().insert(key, line).is_some() {
            return Err(table.cell_fault(
                line,
                row_column,
                format!("row {} is predicted twice", rows[line]),
            ));
        }
    }
    let predict = |name: &str, known: &HashMap<_, usize>, split: &str, own: &Fold, row: usize| {
        let number = data.origins[row] + 1;
        let lacking = || Error::Table {
            table: table.name.clone(),
            problem: format!(
                "{name} has no prediction of row {number} in repeat {} of split `{split}`; rows count from 1, below the header",
                own.repeat + 1
            ),
        };
        let line = *known
            .get(&(split, ((own.repeat + 1) as f64).to_bits(), (number as f64).to_bits()))
            .ok_or_else(lacking)?;
        let (target, fault) = (data.target.values[row], |column: usize, problem: String| {
            Err(table.cell_fault(line, column, problem))
        });
        match fold {
            _ if predicted[line].is_nan() => fault(predicted_column, "the cell is empty".into()),
            _ if observed
                .as_ref()
                .is_some_and(|observed| (observed[line] - target).abs() > 1e-4 * target.abs()) =>
            {
                fault(
                    row_column,
                    format!(
                        "row {number} of the data has the target {target}, so the rows do not line up"
                    ),
                )
            }
            Some(column) if table.cell(line, column) != own.label => fault(
                column,
                format!(
                    "row {number} is in our fold {}; predict with the folds that `cv --out` writes",
                    own.label
                ),
            ),
            _ => Ok(predicted[line]),
        }
    };
    let mut all = Vec::new();
    for (name, known) in &models {
        let mut validations = Vec::new();
        for (index, &(split, folds)) in splits.iter().enumerate() {
            let of_fold = |own: &Fold| {
                own.test
                    .iter()
                    .map(|&row| predict(name, known, split, own, row))
                    .collect::<Result<Vec<f64>>>()
                    .map(Ok)
            };
            let predictions = (index == 0 || known.keys().any(|key| key.0 == split))
                .then(|| folds.iter().map(of_fold).collect::<Result<_>>())
                .transpose()?;
            validations.push(predictions.map(|predictions| Validation::of(folds, predictions)));
        }
        all.push(((*name).into(), validations));
    }
    Ok(all)
}
