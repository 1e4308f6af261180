//! What a search may choose: a model, and a range for some of its hyperparameters.

use serde::{Deserialize, Serialize};

use crate::error::unknown;
use crate::models::{Configuration, Domain, Recipe, Value};
use crate::optimize::{Cube, Dimension};
use crate::{Error, Result};

/// Of a grid along a range, unless the range says otherwise or has this few whole numbers.
const STEPS: usize = 3;
const ALL_STEPS: usize = 8;
/// More whole numbers than this are searched as a continuum.
const MOST_CELLS: usize = 4096;

/// One model's table of a space file.
pub type Ranges = toml::Table;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Range {
    Choice(Vec<Value>),
    Span { min: f64, max: f64, log: bool, whole: bool, steps: usize },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Parameter {
    /// Among the space's models.
    model: usize,
    name: String,
    range: Range,
    /// Earlier parameters, each with the places of the values under which this one is searched.
    when: Vec<(usize, Vec<usize>)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Space {
    /// Each with the values of what is not searched.
    models: Vec<Configuration>,
    parameters: Vec<Parameter>,
}

/// A range as a file spells it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    min: Option<f64>,
    max: Option<f64>,
    log: bool,
    steps: Option<usize>,
    values: Option<Vec<toml::Value>>,
    when: toml::Table,
}

fn value(domain: Domain, written: &toml::Value) -> std::result::Result<Value, String> {
    let text = written.as_str().map_or_else(|| written.to_string(), String::from);
    domain.parse(text.trim()).ok_or_else(|| format!("each value must be {domain}, not `{text}`"))
}

fn listed(written: &toml::Value) -> &[toml::Value] {
    written.as_array().map_or(std::slice::from_ref(written), Vec::as_slice)
}

impl Written {
    fn read(entry: &toml::Value) -> std::result::Result<Self, String> {
        match entry {
            toml::Value::Table(_) => {
                entry.clone().try_into().map_err(|cause: toml::de::Error| cause.message().into())
            }
            other => Ok(Self { values: Some(listed(other).into()), ..Self::default() }),
        }
    }

    fn range(&self, domain: Domain) -> std::result::Result<Range, String> {
        match (&self.values, self.min, self.max, domain) {
            (Some(values), None, None, _) if !values.is_empty() => Ok(Range::Choice(
                values
                    .iter()
                    .map(|own| value(domain, own))
                    .collect::<std::result::Result<_, _>>()?,
            )),
            (None, Some(min), Some(max), Domain::Count(..) | Domain::Real(..)) => {
                [min, max]
                    .iter()
                    .try_for_each(|end| value(domain, &end.to_string().into()).map(drop))?;
                let whole = matches!(domain, Domain::Count(..));
                let all = Some((max - min) as usize + 1).filter(|&all| whole && all <= ALL_STEPS);
                match self.steps.or(all).unwrap_or(STEPS) {
                    _ if min >= max => Err(format!("min ({min}) must be below max ({max})")),
                    _ if self.log && min <= 0.0 => Err("a log range needs a min above 0".into()),
                    steps @ 2..=1000 => Ok(Range::Span { min, max, log: self.log, whole, steps }),
                    _ => Err("steps must be from 2 to 1000".into()),
                }
            }
            _ => Err(format!(
                "give a list of values or, for a number, both min and max; it takes {domain}"
            )),
        }
    }
}

impl Range {
    /// The scale on which a span is even. Each whole number owns half a step to either side.
    fn scale(&self) -> (impl Fn(f64) -> f64, impl Fn(f64) -> f64) {
        let (min, max, log, margin) = match *self {
            Self::Span { min, max, log, whole, .. } => {
                (min, max, log, if whole { 0.5 } else { 0.0 })
            }
            Self::Choice(_) => (0.0, 1.0, false, 0.0),
        };
        let bend = move |value: f64| if log { libm::log(value) } else { value };
        let (low, length) = (bend(min - margin), bend(max + margin) - bend(min - margin));
        (
            move |value| (bend(value) - low) / length,
            move |place: f64| {
                if log { libm::exp(low + place * length) } else { low + place * length }
            },
        )
    }

    fn dimension(&self) -> Dimension {
        let (min, max, whole, steps) = match *self {
            Self::Span { min, max, whole, steps, .. } => (min, max, whole, steps),
            Self::Choice(ref values) => return Dimension::choice(values.len()),
        };
        let (place, _) = self.scale();
        let cuts = (whole && max - min < MOST_CELLS as f64)
            .then(|| (min as usize..max as usize).map(|below| place(below as f64 + 0.5)).collect());
        let mut steps: Vec<f64> = match (max - min) as usize + 1 {
            all if whole && all <= steps => (0..all).map(|step| place(min + step as f64)).collect(),
            _ => (0..steps)
                .map(|step| {
                    place(min) + (place(max) - place(min)) * step as f64 / (steps - 1) as f64
                })
                .collect(),
        };
        steps.dedup_by_key(|&mut step| self.at(step));
        Dimension { cuts, steps, ..Dimension::default() }
    }

    fn at(&self, place: f64) -> Value {
        let exact = self.scale().1(place);
        match *self {
            Self::Choice(ref values) => {
                values[((place * values.len() as f64) as usize).min(values.len() - 1)].clone()
            }
            Self::Span { min, max, whole: true, .. } => {
                Value::Count(exact.round().clamp(min, max) as usize)
            }
            // Four digits read well, and a search that has converged then repeats itself for free.
            Self::Span { min, max, .. } => {
                Value::Real(format!("{exact:.3e}").parse().unwrap_or(exact).clamp(min, max))
            }
        }
    }
}

impl Space {
    /// Adds a model to choose from.
    pub fn add(&mut self, recipe: &Recipe, ranges: &Ranges) -> Result<()> {
        let (model, declared) = (self.models.len(), recipe.kind.description.hyperparameters);
        self.models.push(recipe.configuration());
        let domain = |name: &str| {
            let found = declared.iter().find(|own| own.name == name).map(|own| own.domain);
            found
                .ok_or_else(|| unknown("hyperparameter", name, declared.iter().map(|own| own.name)))
        };
        let fault = |name: &str, problem| {
            Error::Usage(format!("the space of {}.{name}: {problem}", recipe.name))
        };
        let read = |(name, entry)| {
            Ok((
                name,
                Written::read(entry).map_err(|problem| fault(String::as_str(name), problem))?,
            ))
        };
        let mut waiting: Vec<(&String, Written)> =
            ranges.iter().map(read).collect::<Result<_>>()?;
        while let Some((first, _)) = waiting.first() {
            let is_ready = |(_, own): &(_, Written)| {
                waiting.iter().all(|(other, _)| !own.when.contains_key(*other))
            };
            let ready = waiting
                .iter()
                .position(is_ready)
                .ok_or_else(|| fault(first, "its `when` leads in a circle".into()))?;
            let (name, written) = waiting.remove(ready);
            let mut add = || {
                let (range, mut when, mut is_possible) =
                    (written.range(domain(name)?)?, Vec::new(), true);
                for (parent, wanted) in &written.when {
                    let wanted: Vec<Value> = listed(wanted)
                        .iter()
                        .map(|own| value(domain(parent)?, own))
                        .collect::<std::result::Result<_, _>>()?;
                    match self
                        .parameters
                        .iter()
                        .enumerate()
                        .find(|(_, own)| own.model == model && own.name == *parent)
                    {
                        Some((place, Parameter { range: Range::Choice(values), .. })) => {
                            when.push((
                                place,
                                (0..values.len())
                                    .filter(|&cell| wanted.contains(&values[cell]))
                                    .collect(),
                            ));
                        }
                        Some(_) => {
                            return Err(format!("`when` needs {parent} to be a list of values"));
                        }
                        None => is_possible &= wanted.contains(&self.models[model].params[parent]),
                    }
                }
                self.parameters.extend(is_possible.then(|| Parameter {
                    model,
                    name: name.clone(),
                    range,
                    when,
                }));
                Ok(())
            };
            add().map_err(|problem| fault(name, problem))?;
        }
        Ok(())
    }

    pub fn has_choice(&self) -> bool {
        self.models.len() > 1 || !self.parameters.is_empty()
    }

    /// The names of what is searched, each once.
    pub fn searched(&self) -> Vec<&str> {
        let names: std::collections::BTreeSet<&str> =
            self.parameters.iter().map(|own| own.name.as_str()).collect();
        names.into_iter().collect()
    }

    /// The model, where it is a choice, and then each parameter.
    pub fn cube(&self) -> Cube {
        let lead = usize::from(self.models.len() > 1);
        let dimension = |own: &Parameter| {
            let parents = own.when.iter().map(|(parent, cells)| (lead + parent, cells.clone()));
            Dimension {
                needs: parents.chain((lead == 1).then(|| (0, vec![own.model]))).collect(),
                ..own.range.dimension()
            }
        };
        Cube(
            (lead == 1)
                .then(|| Dimension::choice(self.models.len()))
                .into_iter()
                .chain(self.parameters.iter().map(dimension))
                .collect(),
        )
    }

    /// `cube` is this space's.
    pub(super) fn at(&self, cube: &Cube, point: &[f64]) -> Configuration {
        let (lead, places) = (usize::from(self.models.len() > 1), cube.effective(point));
        let mut chosen = self.models[if lead == 1 { cube.0[0].cell(point[0]) } else { 0 }].clone();
        let values = self
            .parameters
            .iter()
            .zip(&places[lead..])
            .filter_map(|(own, place)| Some((own.name.clone(), own.range.at((*place)?))));
        chosen.params.extend(values);
        chosen
    }
}
