//! A saved model's predictions with their bounds, adjusted to the families that have known specimens.

use std::collections::BTreeMap;

use super::Checkpoint;
use crate::data::{Bound, Inputs, Table};
use crate::evaluate::known::{Adjustment, Specimen};
use crate::tensor::Device;
use crate::{Error, Result};

/// Of one family. Their process costs the cube of this.
const MOST_SPECIMENS: usize = 200;

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Prediction {
    pub prediction: f64,
    pub lower: Option<f64>,
    pub upper: Option<f64>,
    /// Why this row deserves less trust, and what it was adjusted by. Empty if there is nothing to say.
    pub note: String,
}

/// Tested specimens, by their family.
pub struct Known {
    adjustment: Adjustment,
    /// Whether families go by the columns that name them, and not by their constant inputs.
    by_name: bool,
    families: BTreeMap<Vec<String>, Vec<Specimen>>,
}

impl Known {
    fn keys(&self, table: &Table, inputs: &Inputs) -> Result<Vec<Vec<String>>> {
        let Adjustment { columns, constants, .. } = &self.adjustment;
        if self.by_name {
            return table.keys(columns);
        }
        let key = |row| {
            constants
                .iter()
                .filter_map(|&column| inputs.columns.get(column))
                .map(|column| column.text(row))
                .collect()
        };
        Ok((0..inputs.rows).map(key).collect())
    }

    /// The inputs of the specimens of a table's first row's family.
    pub fn tested(&self, table: &Table, inputs: &Inputs) -> Result<Vec<&[f64]>> {
        let own = self.keys(table, inputs)?.first().and_then(|key| self.families.get(key));
        Ok(own.into_iter().flatten().map(|own| &own.inputs[..]).collect())
    }
}

impl Checkpoint {
    /// Reads the specimens in `tests`, to adjust predictions for `table` by.
    pub fn known(&self, tests: &Table, table: &Table, device: &Device) -> Result<Known> {
        let adjustment = self.adjustment.clone().ok_or_else(|| {
            Error::Usage(
                "--known needs a model that was cross-validated on at least 4 unseen families of 20 rows in all; \
                 train it again, with --group if its families are not found"
                    .into(),
            )
        })?;
        let has_names =
            |own: &Table| adjustment.columns.iter().all(|name| own.find(name).is_some());
        let by_name = self.schema.families.is_none() && has_names(tests) && has_names(table);
        if !by_name && adjustment.constants.is_empty() {
            return Err(Error::Usage(format!(
                "--known: both tables need {}, which names the family",
                adjustment.columns.join(", ")
            )));
        }
        let mut known = Known { adjustment, by_name, families: BTreeMap::new() };
        let inputs = self.schema.bind(tests)?.inputs;
        let observed = tests
            .numbers(tests.require(&self.schema.target, "--known")?, &tests.all_rows())?
            .values;
        let (predicted, keys) =
            (self.model.predict(&inputs, &inputs.all_rows(), device)?, known.keys(tests, &inputs)?);
        for (row, key) in keys.into_iter().enumerate().filter(|(row, _)| !observed[*row].is_nan()) {
            known.families.entry(key).or_default().push(Specimen::new(
                &inputs,
                row,
                predicted[row],
                observed[row],
            ));
        }
        if known.families.is_empty() {
            return Err(Error::Usage(format!(
                "--known: no row has a value of {}",
                self.schema.target
            )));
        } else if known.families.values().any(|own| own.len() > MOST_SPECIMENS) {
            return Err(Error::Usage(format!(
                "--known takes up to {MOST_SPECIMENS} specimens of a family; with more, train on them"
            )));
        }
        Ok(known)
    }

    /// A prediction for each row of a table, whose columns are matched by name.
    pub fn predict(&self, table: &Table, device: &Device) -> Result<Vec<Prediction>> {
        self.estimate(table, self.schema.bind(table)?, None, device)
    }

    /// The same for a table that is bound already, adjusted by `known`.
    pub fn estimate(
        &self,
        table: &Table,
        bound: Bound,
        known: Option<&Known>,
        device: &Device,
    ) -> Result<Vec<Prediction>> {
        let Bound { inputs, mut notes, is_new } = bound;
        let values = self.model.predict(&inputs, &table.all_rows(), device)?;
        let mut adjusted = vec![None; values.len()];
        if let Some(known) = known {
            let mut families = BTreeMap::<_, Vec<usize>>::new();
            known
                .keys(table, &inputs)?
                .into_iter()
                .enumerate()
                .for_each(|(row, key)| families.entry(key).or_default().push(row));
            for (key, rows) in families {
                let (specimens, is_trained) = (
                    known.families.get(&key).map_or(&[][..], Vec::as_slice),
                    self.schema.families.is_some() && !is_new[rows[0]],
                );
                let own: Vec<Specimen> = rows
                    .iter()
                    .map(|&row| Specimen::new(&inputs, row, values[row], f64::NAN))
                    .collect();
                let (all, note) = match known.adjustment.apply(specimens, &own) {
                    _ if is_trained => {
                        (Vec::new(), "not adjusted, since its family was in training".into())
                    }
                    None => (
                        Vec::new(),
                        "not adjusted, since no known specimen is of its family".into(),
                    ),
                    Some(all) => {
                        (all, format!("adjusted to {} known of its family", specimens.len()))
                    }
                };
                rows.iter().for_each(|&row| notes[row].push(String::clone(&note)));
                rows.iter().zip(all).for_each(|(&row, own)| adjusted[row] = Some(own));
            }
        }
        let row = |(row, mut notes): (usize, Vec<String>)| {
            let usual = || {
                self.intervals
                    .as_ref()?
                    .around(values[row], is_new[row])
                    .map_err(|reason| notes.push(reason))
                    .ok()
            };
            let bounds = adjusted[row].map(|[_, low, high]: [f64; 3]| [low, high]).or_else(usual);
            Prediction {
                prediction: adjusted[row].map_or(values[row], |own| own[0]),
                lower: bounds.map(|[low, _]| low),
                upper: bounds.map(|[_, high]| high),
                note: notes.join("; "),
            }
        };
        Ok(notes.into_iter().enumerate().map(row).collect())
    }
}
