//! Finding recipes: a spread of candidates from the training data, then steps around the best.

use std::collections::BTreeSet;

use serde::Serialize;

use super::brief::{Brief, tidy};
use crate::checkpoint::Prediction;
use crate::data::Table;
use crate::models::Value;
use crate::numeric::random::{Seed, Stream};
use crate::{Error, Result};

const OPENING: usize = 3000;
const ROUNDS: usize = 8;
const STEPS_PER_ROUND: usize = 300;
const TRADE_OFFS: usize = 8;
/// A test teaches about the recipes within this share of the ranges.
const TAUGHT: f64 = 0.3;

#[derive(Clone, Debug, Serialize)]
pub struct Estimate {
    pub target: String,
    #[serde(flatten)]
    pub prediction: Prediction,
}

#[derive(Clone, Debug, Serialize)]
pub struct Recipe {
    #[serde(serialize_with = "as_map")]
    pub values: Vec<(String, Value)>,
    pub cost: f64,
    /// One per model.
    pub predictions: Vec<Estimate>,
}

fn as_map<S: serde::Serializer>(
    values: &[(String, Value)],
    out: S,
) -> std::result::Result<S::Ok, S::Error> {
    out.collect_map(values.iter().map(|(name, value)| (name, value)))
}

/// For one soil.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Advice {
    /// Of the soils' table, from 1.
    pub row: usize,
    /// The cheapest that qualifies.
    pub recipe: Option<Recipe>,
    /// Why none does.
    pub reason: Option<String>,
    /// From the cheapest up, those that no cheaper one beats on the first requirement.
    pub trade_off: Vec<Recipe>,
    /// The specimens whose tests would teach most.
    pub test_next: Vec<Recipe>,
}

struct Candidate {
    values: Vec<f64>,
    /// In the first model's region.
    point: Vec<f64>,
    cost: f64,
    predictions: Vec<Prediction>,
    /// Per requirement, by how much its bound clears it.
    margins: Vec<f64>,
}

impl Candidate {
    fn qualifies(&self) -> bool {
        self.margins.iter().all(|&margin| margin >= 0.0)
    }
}

/// Of candidates in order of cost, each that beats all cheaper ones on the first requirement. Those
/// that fail another one count only if all do.
fn front(all: &[Candidate]) -> Vec<&Candidate> {
    let meets_rest = |own: &Candidate| own.margins[1..].iter().all(|&margin| margin >= 0.0);
    let (is_strict, mut best) = (all.iter().any(meets_rest), f64::NEG_INFINITY);
    let eligible = all.iter().filter(|own| !is_strict || meets_rest(own));
    let improves = |own: &&Candidate| {
        let is_better = own.margins[0] > best;
        best = best.max(own.margins[0]);
        is_better
    };
    eligible.filter(improves).collect()
}

impl Brief<'_> {
    fn table(&self, soil: usize, recipes: &[Vec<f64>]) -> Table {
        let mut table = self.soils.repeated(soil, recipes.len());
        for (place, own) in self.variables.iter().enumerate() {
            table.set_texts(&own.name, recipes.iter().map(|values| own.text(values[place])));
        }
        table
    }

    /// The training recipes, blends of two of them, and draws from the whole box.
    fn opening(&self, stream: &mut Stream) -> Vec<Vec<f64>> {
        let training = self.models[0].checkpoint.training.as_ref();
        let draw = |turn: usize| {
            let rows = [(); 2].map(|()| stream.below(training.map_or(1, |own| own.rows)));
            let (share, stretch) =
                ([0.0, stream.unit(), 0.0, 0.0][turn % 4], [0.0, 0.0, 0.4, 1.0][turn % 4]);
            let value = |own: &super::brief::Variable| {
                let column = training
                    .and_then(|all| Some(&all.columns[all.place(&own.name).ok()?]))
                    .filter(|_| stretch < 1.0);
                let tried = column.map(|column| match &own.levels {
                    Some(levels) => levels
                        .iter()
                        .position(|level| *level == column.text(rows[0]))
                        .map_or(f64::NAN, |place| place as f64),
                    None => {
                        ((1.0 - share) * column.values[rows[0]] + share * column.values[rows[1]])
                            * stream.between(1.0 - stretch, 1.0 + stretch)
                    }
                });
                own.snapped(tried.filter(|value| !value.is_nan()).unwrap_or_else(|| {
                    stream.between(own.range[0] - own.step / 2.0, own.range[1] + own.step / 2.0)
                }))
            };
            self.variables.iter().map(value).collect()
        };
        (0..OPENING).map(draw).collect()
    }

    /// Moves one variable or two, by a step or by many.
    fn neighbour(&self, values: &[f64], stream: &mut Stream) -> Vec<f64> {
        let mut moved = values.to_vec();
        for _ in 0..1 + stream.below(2) {
            let place = stream.below(moved.len());
            let own = &self.variables[place];
            let reach =
                own.step.max((own.range[1] - own.range[0]) * [0.0, 0.02, 0.1][stream.below(3)]);
            moved[place] = own.snapped(moved[place] + reach * 1.5 * stream.normal());
        }
        moved
    }

    /// Completes recipes by their equations, and keeps those that meet every constraint.
    fn admissible(&self, soil: usize, mut recipes: Vec<Vec<f64>>) -> Result<Vec<Vec<f64>>> {
        let values = |formula, recipes: &[Vec<f64>]| {
            self.table(soil, recipes).evaluate(formula, "--constraint")
        };
        for (gap, pivot) in &self.balances {
            let [low, high] = self.variables[*pivot].range;
            let mut at = |value: f64| {
                recipes.iter_mut().for_each(|own| own[*pivot] = value);
                values(gap, &recipes)
            };
            // Exact for an equation that is linear in its pivot. Others are checked, and seldom pass.
            let (below, above) = (at(low)?, at(high + 1.0)?);
            for (own, (below, above)) in recipes.iter_mut().zip(below.iter().zip(&above)) {
                // Tidied beside the range's end, so that a remainder of nothing is exactly 0.
                own[*pivot] =
                    tidy(tidy(low + (high + 1.0 - low) * below / (below - above) + high) - high);
            }
            recipes.retain(|own| (low..=high).contains(&own[*pivot]));
            let mut gaps = values(gap, &recipes)?.into_iter();
            recipes
                .retain(|_| gaps.next().is_some_and(|gap| gap.abs() < 1e-7 * (1.0 + high.abs())));
        }
        for condition in &self.conditions {
            let mut truths = values(condition, &recipes)?.into_iter();
            recipes
                .retain(|_| truths.next().is_some_and(|truth| truth != 0.0 && truth.is_finite()));
        }
        Ok(recipes)
    }

    /// Those that every model's training data covers, with their predictions.
    fn appraised(&self, soil: usize, mut recipes: Vec<Vec<f64>>) -> Result<Vec<Candidate>> {
        for model in &self.models {
            let (inputs, mut rows) =
                (model.checkpoint.schema.bind(&self.table(soil, &recipes))?.inputs, 0..);
            recipes.retain(|_| rows.next().is_some_and(|row| model.region.covers(&inputs, row)));
        }
        let table = self.table(soil, &recipes);
        let new = |(values, cost)| Candidate {
            values,
            point: Vec::new(),
            cost: tidy(cost),
            predictions: Vec::new(),
            margins: Vec::new(),
        };
        let mut all: Vec<Candidate> =
            recipes.into_iter().zip(table.evaluate(&self.cost, "--cost")?).map(new).collect();
        for model in &self.models {
            let bound = model.checkpoint.schema.bind(&table)?;
            all.iter_mut()
                .enumerate()
                .filter(|(_, own)| own.predictions.is_empty())
                .for_each(|(row, own)| own.point = model.region.point(&bound.inputs, row));
            let predictions =
                model.checkpoint.estimate(&table, bound, model.known.as_ref(), self.device)?;
            all.iter_mut()
                .zip(predictions)
                .for_each(|(own, prediction)| own.predictions.push(prediction));
        }
        for own in &mut all {
            for requirement in &self.requirements {
                let prediction = &own.predictions[requirement.model];
                let bound = if requirement.sign > 0.0 { prediction.lower } else { prediction.upper }.ok_or_else(|| {
                    let target = &self.models[requirement.model].checkpoint.schema.target;
                    Error::Usage(format!("the model of {target} has no prediction intervals, which `mix` needs; train it with them, on more rows"))
                })?;
                own.margins.push(requirement.sign * (bound - requirement.value));
            }
        }
        all.retain(|own| own.cost.is_finite());
        Ok(all)
    }

    /// Tests are worth most where the interval is wide, the requirement is in doubt, the recipe
    /// would be cheaper than the present one, and nothing similar has been tested.
    fn lessons<'c>(&self, soil: usize, all: &'c [Candidate]) -> Result<Vec<&'c Candidate>> {
        let (model, requirement, table) =
            (&self.models[0], &self.requirements[0], self.table(soil, &[all[0].values.clone()]));
        let inputs = model.checkpoint.schema.bind(&table)?.inputs;
        let tested = model.known.as_ref().map(|known| known.tested(&table, &inputs)).transpose()?;
        let mut tested: Vec<Vec<f64>> =
            tested.into_iter().flatten().map(|values| model.region.projected(values)).collect();
        let cheaper =
            &all[..all.iter().position(Candidate::qualifies).map_or(all.len(), |best| best + 1)];
        let mut chosen = Vec::new();
        for _ in 0..self.options.suggest.min(cheaper.len()) {
            let worth = |own: &Candidate| {
                let Prediction { prediction, lower, upper, .. } =
                    own.predictions[requirement.model];
                let width = upper.zip(lower).map_or(0.0, |(upper, lower)| upper - lower);
                let doubt = 1.0 / (1.0 + (4.0 * (prediction - requirement.value) / width).powi(2));
                let novelty = |other: &Vec<f64>| {
                    -libm::expm1(-(model.region.distance(&own.point, other) / TAUGHT).powi(2))
                };
                width * doubt * tested.iter().map(novelty).product::<f64>()
            };
            let Some((_, best)) = cheaper
                .iter()
                .map(|own| (worth(own), own))
                .filter(|own| own.0 > 0.0)
                .max_by(|a, b| a.0.total_cmp(&b.0))
            else {
                break;
            };
            tested.push(best.point.clone());
            chosen.push(best);
        }
        Ok(chosen)
    }

    fn recipe(&self, own: &Candidate) -> Recipe {
        let value = |(variable, &value): (&super::brief::Variable, &f64)| {
            (
                variable.name.clone(),
                if variable.levels.is_some() {
                    Value::Text(variable.text(value))
                } else {
                    Value::Real(value)
                },
            )
        };
        let estimates = self.models.iter().zip(&own.predictions).map(|(model, own)| Estimate {
            target: model.checkpoint.schema.target.clone(),
            prediction: own.clone(),
        });
        Recipe {
            values: self.variables.iter().zip(&own.values).map(value).collect(),
            cost: own.cost,
            predictions: estimates.collect(),
        }
    }

    /// For a row of the soils.
    pub fn advise(&self, soil: usize) -> Result<Advice> {
        let refusal = |reason: String| {
            Ok(Advice { row: soil + 1, reason: Some(reason), ..Advice::default() })
        };
        let (mut stream, mut seen, mut all) =
            (Seed(0).stream(), BTreeSet::new(), Vec::<Candidate>::new());
        let mut proposed = self.opening(&mut stream);
        for model in &self.models {
            let table = self.table(soil, &proposed[..1]);
            let inputs = model.checkpoint.schema.bind(&table)?.inputs;
            let tested =
                model.known.as_ref().map(|known| known.tested(&table, &inputs)).transpose()?;
            let strangers =
                model.region.strangers(&inputs, 0, tested.is_some_and(|all| !all.is_empty()));
            if !strangers.is_empty() && !self.options.extrapolate {
                return refusal(format!(
                    "the training data does not cover this soil's {}; --extrapolate answers anyway",
                    strangers.join(", ")
                ));
            }
        }
        for round in 0..=ROUNDS {
            let mut recipes = self.admissible(soil, proposed)?;
            if round == 0 && recipes.is_empty() {
                return refusal("no recipe within the ranges meets the constraints".into());
            }
            recipes
                .retain(|own| seen.insert(Vec::from_iter(own.iter().map(|value| value.to_bits()))));
            all.extend(self.appraised(soil, recipes)?);
            if all.is_empty() {
                return refusal(
                    "the training data covers no recipe within these ranges and constraints".into(),
                );
            }
            all.sort_by(|a, b| {
                a.cost.total_cmp(&b.cost).then(b.margins[0].total_cmp(&a.margins[0]))
            });
            let front = front(&all);
            let best =
                front.iter().position(|own| own.margins[0] >= 0.0).unwrap_or(front.len() - 1);
            // Most steps start near where the front crosses the requirement.
            let step = |turn: usize| {
                let from = if turn.is_multiple_of(4) {
                    stream.below(front.len())
                } else {
                    best.saturating_sub(stream.below(3))
                };
                self.neighbour(&front[from].values, &mut stream)
            };
            proposed = (0..STEPS_PER_ROUND).map(step).collect();
        }

        let (front, best) = (front(&all), all.iter().find(|own| own.qualifies()));
        let (cheapest, dearest) = (front[0].cost, front[front.len() - 1].cost);
        let at = |step: usize| {
            front
                .partition_point(|own| {
                    own.cost
                        < cheapest + (dearest - cheapest) * step as f64 / (TRADE_OFFS - 1) as f64
                })
                .min(front.len() - 1)
        };
        let shown: BTreeSet<usize> =
            (0..TRADE_OFFS).map(at).chain(front.iter().position(|own| own.qualifies())).collect();
        let shortfall = |(place, requirement): (usize, &super::brief::Requirement)| {
            let (margin, target) = (
                all.iter().map(|own| own.margins[place]).fold(f64::MIN, f64::max),
                &self.models[requirement.model].checkpoint.schema.target,
            );
            let (side, bound) = (
                if requirement.sign > 0.0 { "highest lower" } else { "lowest upper" },
                requirement.value + requirement.sign * margin,
            );
            (margin < 0.0).then(|| {
                format!(
                    "the {side} bound of {target} is {}, against {}",
                    crate::numeric::figure(Some(bound)),
                    requirement.value
                )
            })
        };
        let reason = || {
            self.requirements
                .iter()
                .enumerate()
                .find_map(shortfall)
                .unwrap_or("each requirement can be met, but not all at once".into())
        };
        Ok(Advice {
            row: soil + 1,
            recipe: best.map(|own| self.recipe(own)),
            reason: best.is_none().then(reason),
            trade_off: shown.into_iter().map(|place| self.recipe(front[place])).collect(),
            test_next: self.lessons(soil, &all)?.into_iter().map(|own| self.recipe(own)).collect(),
        })
    }
}
