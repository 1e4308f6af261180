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
    /// Some of these, parted by commas.
    Set(&'static [&'static str]),
    /// Names of inputs, parted by commas.
    Columns,
    /// The same with a direction each: `cement:1,PI:-1`.
    Directions,
}

fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|entry| !entry.is_empty())
}

fn direction(entry: &str) -> Option<(&str, i8)> {
    let (name, sign) = entry.rsplit_once(':')?;
    Some((name.trim(), sign.trim().parse().ok().filter(|sign| (-1..=1).contains(sign))?))
}

impl Domain {
    pub const FLAG: Self = Self::Choice(&["true", "false"]);
    /// Of rows or of features.
    pub const SHARE: Self = Self::Real(0.001, 1.0);

    /// Whether one value is a list, so that commas in it part no choices.
    pub fn is_list(self) -> bool {
        matches!(self, Self::Set(_) | Self::Columns | Self::Directions)
    }

    pub fn parse(self, text: &str) -> Option<Value> {
        match self {
            // The peers spell "no limit" so.
            Self::Count(0, _) if text.eq_ignore_ascii_case("none") => Some(Value::Count(0)),
            Self::Count(low, high) => {
                text.parse().ok().filter(|count| (low..=high).contains(count)).map(Value::Count)
            }
            Self::Real(low, high) => {
                text.parse().ok().filter(|real| (low..=high).contains(real)).map(Value::Real)
            }
            Self::Choice(choices) => choices
                .iter()
                .find(|choice| choice.eq_ignore_ascii_case(text))
                .map(|&choice| Value::Text(choice.into())),
            Self::Directions => entries(text)
                .all(|entry| direction(entry).is_some())
                .then(|| Value::Text(text.into())),
            Self::Set(all) => {
                entries(text).all(|entry| all.contains(&entry)).then(|| Value::Text(text.into()))
            }
            Self::Columns => Some(Value::Text(text.into())),
        }
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Count(low, high) => write!(out, "a whole number from {low} to {high}"),
            Self::Real(low, high) => {
                // Debug turns to an exponent where Display would write a hundred zeros.
                let [low, high] = [low, high].map(|end| format!("{end:?}"));
                let [low, high] = [&low, &high].map(|end| end.trim_end_matches(".0"));
                write!(out, "a number from {low} to {high}")
            }
            Self::Choice(choices) => write!(out, "one of {}", choices.join(", ")),
            Self::Set(all) => write!(out, "a list from {}", all.join(", ")),
            Self::Columns => out.write_str("a list of inputs"),
            Self::Directions => out.write_str("a list such as cement:1,PI:-1"),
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

    /// The same hyperparameter under the name that another model's peer has for it.
    pub const fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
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

    /// The same without the entries of lists that name inputs other than `kept`.
    pub fn restricted(&self, declared: &[Hyperparameter], kept: &[String]) -> Self {
        let mut restricted = self.clone();
        for own in
            declared.iter().filter(|own| matches!(own.domain, Domain::Columns | Domain::Directions))
        {
            let is_kept = |entry: &&str| {
                kept.iter().any(|name| {
                    name == entry || direction(entry).is_some_and(|(own, _)| own == name)
                })
            };
            let list: Vec<&str> = self.names(own.name).filter(is_kept).collect();
            restricted.0.insert(own.name, Value::Text(list.join(",")));
        }
        restricted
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
        entries(self.text(name))
    }

    pub(super) fn directions(&self, name: &str) -> impl Iterator<Item = (&str, i8)> {
        entries(self.text(name)).filter_map(direction)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.text(name) == "true"
    }

    /// A count whose 0 means no limit.
    pub fn limit(&self, name: &str) -> usize {
        Some(self.count(name)).filter(|&limit| limit > 0).unwrap_or(usize::MAX)
    }
}
