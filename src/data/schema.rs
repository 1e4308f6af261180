//! What a saved model remembers of its columns, and how a new table is matched to them.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::cell::fold_name;
use super::{Column, Dataset, Inputs, Table};
use crate::Result;

/// The code of a level that the model never met: no level's index, and not a missing cell.
const UNSEEN: f64 = u32::MAX as f64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub target: String,
    pub features: Vec<Feature>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Feature {
    /// `range` is that of the training rows, and absent if they had no value.
    Number { name: String, range: Option<[f64; 2]> },
    /// A level's index is its code. Those that no training row had are `None`.
    Category { name: String, levels: Vec<Option<String>> },
}

impl Feature {
    pub fn name(&self) -> &str {
        let (Self::Number { name, .. } | Self::Category { name, .. }) = self;
        name
    }

    fn of(column: &Column, rows: &[usize]) -> Self {
        let name = column.name.clone();
        let present = || column.at(rows).filter(|value| !value.is_nan());
        let Some(all) = &column.levels else {
            return Self::Number {
                name,
                range: present().reduce(f64::min).zip(present().reduce(f64::max)).map(Into::into),
            };
        };
        let mut levels = vec![None; all.len()];
        for code in present().map(|code| code as usize) {
            levels[code].get_or_insert_with(|| all[code].clone());
        }
        Self::Category { name, levels }
    }

    /// Reads the feature from a table, and adds to each row's notes what its reader should know.
    fn read(&self, table: &Table, index: usize, notes: &mut [Vec<String>]) -> Result<Column> {
        let (name, rows): (_, Vec<usize>) = (self.name(), (0..table.rows()).collect());
        let mut column;
        match self {
            Self::Number { range, .. } => {
                column = table.numbers(index, &rows)?;
                let [low, high] = range.unwrap_or([f64::MIN, f64::MAX]);
                for (value, notes) in column
                    .values
                    .iter()
                    .zip(&mut *notes)
                    .filter(|(value, _)| **value < low || **value > high)
                {
                    notes.push(format!(
                        "{name} = {value} is outside the training range {low} to {high}"
                    ));
                }
            }
            Self::Category { levels, .. } => {
                column = table.category(index, &rows);
                let known: HashMap<String, usize> = levels
                    .iter()
                    .enumerate()
                    .filter_map(|(code, level)| Some((fold_name(level.as_ref()?), code)))
                    .collect();
                let codes: Vec<_> = column
                    .levels
                    .iter()
                    .flatten()
                    .map(|level| known.get(&fold_name(level)))
                    .collect();
                for (row, value) in
                    column.values.iter_mut().enumerate().filter(|(_, value)| !value.is_nan())
                {
                    *value = codes[*value as usize].map_or(UNSEEN, |&code| code as f64);
                    if *value == UNSEEN {
                        notes[row].push(format!(
                            "{name} = {} was not in training and is taken as an average level",
                            table.cell(row, index)
                        ));
                    }
                }
                column.levels =
                    Some(levels.iter().map(|level| level.clone().unwrap_or_default()).collect());
            }
        }
        for (_, notes) in column.values.iter().zip(notes).filter(|(value, _)| value.is_nan()) {
            notes.push(format!("{name} is missing and was imputed"));
        }
        Ok(column)
    }
}

impl Schema {
    /// Of a model fitted on `rows`.
    pub fn new(data: &Dataset, rows: &[usize]) -> Self {
        let features = data.inputs.columns.iter().map(|column| Feature::of(column, rows)).collect();
        Self { target: data.target.name.clone(), features }
    }

    /// Finds the inputs in a table by name. Also gives each row's notes.
    pub fn bind(&self, table: &Table) -> Result<(Inputs, Vec<Vec<String>>)> {
        let names = || self.features.iter().map(Feature::name);
        let absent: Vec<String> = names()
            .filter(|name| table.find(name).is_none())
            .map(|name| format!("`{name}`"))
            .collect();
        if !absent.is_empty() {
            return Err(table
                .fault(format!("the model needs {}, which the table lacks", absent.join(", "))));
        }
        let mut notes = vec![Vec::new(); table.rows()];
        let found = self.features.iter().zip(names().filter_map(|name| table.find(name)));
        let columns = found
            .map(|(feature, index)| feature.read(table, index, &mut notes))
            .collect::<Result<_>>()?;
        Ok((Inputs { columns, rows: table.rows() }, notes))
    }
}
