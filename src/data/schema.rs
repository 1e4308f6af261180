//! What a saved model remembers of its columns, and how a new table is matched to them.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::cell::fold_name;
use super::split::gather;
use super::{Column, Dataset, Inputs, Preparation, Table};
use crate::Result;

/// The code of a level that the model never met: no level's index, and not a missing cell.
const UNSEEN: f64 = u32::MAX as f64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub target: String,
    pub features: Vec<Feature>,
    pub preparation: Preparation,
    /// The families that the model was trained on, if the inputs define them.
    pub families: Option<KnownFamilies>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KnownFamilies {
    /// Places among the features.
    features: Vec<usize>,
    /// Each family's values in those, with `None` where missing.
    tuples: Vec<Vec<Option<f64>>>,
}

/// A table matched to a model.
pub struct Bound {
    pub inputs: Inputs,
    /// Per row: why it deserves less trust, and whether its family is new to the model.
    pub notes: Vec<Vec<String>>,
    pub is_new: Vec<bool>,
}

fn tuple(inputs: &Inputs, features: &[usize], row: usize) -> Vec<Option<f64>> {
    features
        .iter()
        .map(|&feature| {
            Some(inputs.columns.get(feature)?.values[row]).filter(|value| !value.is_nan())
        })
        .collect()
}

impl KnownFamilies {
    fn of(data: &Dataset, rows: &[usize]) -> Option<Self> {
        let families = data.families.as_ref().filter(|families| !families.named)?;
        let features: Vec<usize> = families
            .columns
            .iter()
            .filter_map(|own| data.inputs.columns.iter().position(|input| input.name == own.name))
            .collect();
        let tuples = gather(&families.of_rows, rows)
            .iter()
            .map(|family| tuple(&data.inputs, &features, rows[family[0]]))
            .collect();
        Some(Self { features, tuples })
    }

    fn are_new(&self, inputs: &Inputs) -> Vec<bool> {
        let bits = |tuple: &[Option<f64>]| {
            tuple.iter().map(|value| value.map(f64::to_bits)).collect::<Vec<_>>()
        };
        let known: HashSet<_> = self.tuples.iter().map(|own| bits(own)).collect();
        (0..inputs.rows)
            .map(|row| !known.contains(&bits(&tuple(inputs, &self.features, row))))
            .collect()
    }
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
        let (name, rows) = (self.name(), table.all_rows());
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
            notes.push(format!("{name} is missing"));
        }
        Ok(column)
    }
}

impl Schema {
    /// Of a model fitted on `rows`.
    pub fn new(data: &Dataset, rows: &[usize]) -> Result<Self> {
        Ok(Self {
            target: data.target.name.clone(),
            features: data.inputs.columns.iter().map(|column| Feature::of(column, rows)).collect(),
            preparation: data.preparation.narrowed(data.inputs.names())?.0,
            families: KnownFamilies::of(data, rows),
        })
    }

    /// The model's columns, without rows.
    pub fn columns(&self) -> Inputs {
        let column = |feature: &Feature| Column {
            name: feature.name().into(),
            levels: match feature {
                Feature::Number { .. } => None,
                Feature::Category { levels, .. } => {
                    Some(levels.iter().map(|level| level.clone().unwrap_or_default()).collect())
                }
            },
            values: Vec::new(),
        };
        Inputs { columns: self.features.iter().map(column).collect(), rows: 0 }
    }

    /// The columns that a table must have.
    pub fn sources(&self) -> Result<Vec<String>> {
        Ok(self
            .preparation
            .narrowed(self.features.iter().map(|feature| feature.name().into()).collect())?
            .1)
    }

    /// Prepares a table as the training one was, and finds the inputs in it by name.
    pub fn bind(&self, table: &Table) -> Result<Bound> {
        let absent: BTreeSet<String> = self
            .sources()?
            .iter()
            .filter(|name| table.find(name).is_none())
            .map(|name| format!("`{name}`"))
            .collect();
        if !absent.is_empty() {
            return Err(table.fault(format!(
                "the model needs {}, which the table lacks",
                Vec::from_iter(absent).join(", ")
            )));
        }
        let (table, mut notes) = (self.preparation.apply(table)?, vec![Vec::new(); table.rows()]);
        let read = |feature: &Feature| {
            feature.read(&table, table.require(feature.name(), "the model")?, &mut notes)
        };
        let inputs = Inputs {
            columns: self.features.iter().map(read).collect::<Result<_>>()?,
            rows: table.rows(),
        };
        let mut is_new = vec![false; table.rows()];
        if let Some(families) = &self.families {
            is_new = families.are_new(&inputs);
            let names: Vec<&str> = families
                .features
                .iter()
                .filter_map(|&feature| Some(self.features.get(feature)?.name()))
                .collect();
            for (notes, _) in notes.iter_mut().zip(&is_new).filter(|(_, is_new)| **is_new) {
                notes.push(format!(
                    "a new family: no training row has these values of {}",
                    names.join(", ")
                ));
            }
        }
        Ok(Bound { inputs, notes, is_new })
    }
}
