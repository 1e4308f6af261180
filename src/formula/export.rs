//! A model as an expression, with what its user must know of the inputs.

use super::Expression;

/// Where an input was in the training data.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Validity {
    Range([f64; 2]),
    Levels(Vec<String>),
    /// As for a column that the model meets only through a derived one.
    Unknown,
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct Input {
    pub name: String,
    pub is_text: bool,
    pub validity: Validity,
}

#[derive(Clone, Debug)]
pub struct Formula {
    pub target: String,
    /// In the user's columns and their units.
    pub expression: Expression,
    pub inputs: Vec<Input>,
}

impl Input {
    pub(super) fn example(&self) -> String {
        match &self.validity {
            Validity::Range([low, high]) => super::print::decimal(low.midpoint(*high), Some(6)),
            Validity::Levels(levels) => levels.first().cloned().unwrap_or_default(),
            Validity::Unknown => String::new(),
        }
    }
}
