//! Hyperparameters: declared once per model, checked before any fit.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::unknown;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    Count(usize),
    Real(f64),
    Text(String),
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Count(count) => count.fmt(out),
            Self::Real(real) => real.fmt(out),
            Self::Text(text) => text.fmt(out),
        }
    }
}

/// The values that a hyperparameter takes. Bounds are inclusive.
#[derive(Clone, Copy, Debug)]
pub enum Domain {
    Count(usize, usize),
    Real(f64, f64),
    Choice(&'static [&'static str]),
    /// Names of inputs, parted by commas.
    Columns,
}

impl Domain {
    fn parse(self, text: &str) -> Option<Value> {
        match self {
            Self::Count(low, high) => {
                text.parse().ok().filter(|count| (low..=high).contains(count)).map(Value::Count)
            }
            Self::Real(low, high) => {
                text.parse().ok().filter(|real| (low..=high).contains(real)).map(Value::Real)
            }
            Self::Choice(choices) => choices.contains(&text).then(|| Value::Text(text.into())),
            Self::Columns => Some(Value::Text(text.into())),
        }
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Count(low, high) => write!(out, "a whole number from {low} to {high}"),
            Self::Real(low, high) => write!(out, "a number from {low} to {high}"),
            Self::Choice(choices) => write!(out, "one of {}", choices.join(", ")),
            Self::Columns => out.write_str("a list of inputs"),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Hyperparameter {
    pub name: &'static str,
    /// As `--set` would spell it.
    pub default: &'static str,
    pub domain: Domain,
    pub help: &'static str,
}

impl Hyperparameter {
    pub const fn new(
        name: &'static str,
        default: &'static str,
        domain: Domain,
        help: &'static str,
    ) -> Self {
        Self { name, default, domain, help }
    }

    /// The same hyperparameter with another model's default.
    pub const fn or(self, default: &'static str) -> Self {
        Self { default, ..self }
    }
}

/// A checked value for every hyperparameter of one model.
///
/// The getters take names that the model itself declared, so a wrong one is a bug and panics.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Params(BTreeMap<&'static str, Value>);

impl Params {
    /// The defaults, then each setting in turn.
    pub(super) fn new<'a>(
        model: &str,
        declared: &[Hyperparameter],
        settings: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, String> {
        let mut values = BTreeMap::new();
        let mut all: Vec<(&str, &str)> =
            declared.iter().map(|own| (own.name, own.default)).collect();
        all.extend(settings.into_iter().map(|(name, text)| (name.trim(), text.trim())));
        for (name, text) in all {
            let Some(own) = declared.iter().find(|own| own.name == name) else {
                return Err(unknown(
                    &format!("hyperparameter of {model}"),
                    name,
                    declared.iter().map(|own| own.name),
                ));
            };
            let value = own
                .domain
                .parse(text)
                .ok_or_else(|| format!("{model}.{name} must be {}, not `{text}`", own.domain))?;
            values.insert(own.name, value);
        }
        Ok(Self(values))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &Value)> {
        self.0.iter().map(|(&name, value)| (name, value))
    }

    pub fn count(&self, name: &str) -> usize {
        match self.0.get(name) {
            Some(Value::Count(count)) => *count,
            other => unreachable!("{name} is declared as a count, but holds {other:?}"),
        }
    }

    pub fn real(&self, name: &str) -> f64 {
        match self.0.get(name) {
            Some(Value::Real(real)) => *real,
            other => unreachable!("{name} is declared as a number, but holds {other:?}"),
        }
    }

    pub fn text(&self, name: &str) -> &str {
        match self.0.get(name) {
            Some(Value::Text(text)) => text,
            other => unreachable!("{name} is declared as text, but holds {other:?}"),
        }
    }

    /// The names in a list of inputs.
    pub(super) fn names(&self, name: &str) -> impl Iterator<Item = &str> {
        self.text(name).split(',').map(str::trim).filter(|name| !name.is_empty())
    }
}
