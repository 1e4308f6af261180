//! What is asked for: the requirements, what may vary, at what cost and under which constraints.

use std::path::PathBuf;

use super::region::Region;
use crate::checkpoint::{Checkpoint, Known};
use crate::data::{Feature, Reading, Table};
use crate::error::unknown;
use crate::formula::{Expression, Operation};
use crate::tensor::Device;
use crate::{Error, Result};

/// A range has at least this many steps, unless one is given.
const STEPS: f64 = 50.0;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Mixing {
    /// What must hold: a least value of the first model's target, or such as "MDD>=1.7" or "OMC<=18"; may be repeated
    #[arg(
        long,
        value_name = "BOUND",
        value_delimiter = ',',
        required = true,
        allow_negative_numbers = true
    )]
    pub require: Vec<String>,
    /// The inputs that may vary: OPC, or with a range and a step, OPC=2..8:0.5 [default range: the training data's]
    #[arg(long, value_name = "COLS", value_delimiter = ',', required = true)]
    pub vary: Vec<String>,
    /// The fixed inputs, such as LL=42,PL=20; or a file with a soil in each row
    #[arg(long, value_name = "COL=VALUE", value_delimiter = ',')]
    pub given: Vec<String>,
    /// The price or CO₂ of a unit of each input, such as OPC=120,RHA=30, or a formula [default: 1 each]
    #[arg(long, value_name = "COL=FACTOR")]
    pub cost: Vec<String>,
    /// A formula that must be true, such as "soil + cement + lime == 100"; may be repeated
    #[arg(long, value_name = "FORMULA")]
    pub constraint: Vec<String>,
    /// Tested specimens of the same soils, with their results
    #[arg(long, value_name = "DATA")]
    pub known: Option<PathBuf>,
    /// Answers even for a soil whose fixed inputs lie outside the training ranges
    #[arg(long)]
    pub extrapolate: bool,
    /// Specimens to suggest testing next
    #[arg(long, value_name = "N", default_value_t = 3)]
    pub suggest: usize,
    #[command(flatten)]
    pub reading: Reading,
}

pub(super) struct Requirement {
    /// Among the models.
    pub model: usize,
    /// 1 for at least, -1 for at most.
    pub sign: f64,
    pub value: f64,
}

/// An input that may vary. A category takes the places of its levels.
pub(super) struct Variable {
    pub name: String,
    pub range: [f64; 2],
    pub step: f64,
    pub levels: Option<Vec<String>>,
}

pub(super) struct Model<'a> {
    pub checkpoint: &'a Checkpoint,
    pub known: Option<Known>,
    pub region: Region<'a>,
}

pub struct Brief<'a> {
    pub(super) options: &'a Mixing,
    pub(super) models: Vec<Model<'a>>,
    pub(super) requirements: Vec<Requirement>,
    pub(super) variables: Vec<Variable>,
    pub(super) cost: Expression,
    pub(super) conditions: Vec<Expression>,
    /// Each must be 0, and is solved for its variable.
    pub(super) balances: Vec<(Expression, usize)>,
    pub(super) device: &'a Device,
    /// A soil in each row.
    pub soils: Table,
    pub notices: Vec<String>,
}

fn parse(text: &str, option: &str) -> Result<Expression> {
    text.parse().map_err(|problem| Error::Usage(format!("{option} \"{text}\": {problem}")))
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

impl Requirement {
    fn read(text: &str, checkpoints: &[Checkpoint]) -> Result<Vec<Self>> {
        let (name, bound) = text.split_at(text.rfind(['<', '>']).unwrap_or(0));
        let value = number(bound.trim_start_matches(['<', '>', '=']));
        let value = value.ok_or_else(|| {
            Error::Usage(format!("--require takes a number, or such as \"UCS>=2\", not `{text}`"))
        })?;
        let (name, targets) =
            (name.trim(), || checkpoints.iter().map(|own| own.schema.target.as_str()));
        let models = targets().enumerate().filter(|(place, target)| {
            if name.is_empty() { *place == 0 } else { target.eq_ignore_ascii_case(name) }
        });
        let all: Vec<Self> = models
            .map(|(model, _)| Self {
                model,
                sign: if bound.starts_with('<') { -1.0 } else { 1.0 },
                value,
            })
            .collect();
        if all.is_empty() {
            Err(Error::Usage(format!("--require: {}", unknown("target", name, targets()))))
        } else {
            Ok(all)
        }
    }
}

impl Variable {
    fn read(text: &str, checkpoints: &[Checkpoint]) -> Result<Self> {
        let (name, span) = text
            .split_once('=')
            .map_or((text.trim(), None), |(name, span)| (name.trim(), Some(span)));
        let fault = |problem: &str| Error::Usage(format!("--vary {text}: {problem}"));
        let features = || checkpoints.iter().flat_map(|own| &own.schema.features);
        let sources: Vec<String> = checkpoints
            .iter()
            .map(|own| own.schema.sources())
            .collect::<Result<Vec<_>>>()?
            .concat();
        let name = sources
            .iter()
            .find(|own| *own == name)
            .or(sources.iter().find(|own| own.eq_ignore_ascii_case(name)))
            .ok_or_else(|| fault(&unknown("input", name, sources.iter().map(String::as_str))))?;
        let (range, step) = match (span, features().find(|own| own.name() == name)) {
            (None, Some(Feature::Category { levels, .. })) => {
                let levels: Vec<String> = levels.iter().flatten().cloned().collect();
                return Ok(Self {
                    name: name.clone(),
                    range: [0.0, levels.len() as f64 - 1.0],
                    step: 1.0,
                    levels: Some(levels),
                });
            }
            (Some(_), Some(Feature::Category { .. })) => {
                return Err(fault("a category takes no range; narrow it with --constraint"));
            }
            (None, Some(Feature::Number { range: Some(range), .. })) => (*range, None),
            (None, _) => {
                return Err(fault("the model keeps no range of it, so give one, such as =0..10"));
            }
            (Some(span), _) => {
                let read = || {
                    let (ends, step) = span
                        .split_once(':')
                        .map_or((span, None), |(ends, step)| (ends, Some(step)));
                    let (low, high) = ends.split_once("..")?;
                    let step = step.map_or(Some(None), |step| {
                        number(step).filter(|&step| step > 0.0).map(Some)
                    })?;
                    Some(([number(low)?, number(high)?], step))
                        .filter(|([low, high], _)| low <= high)
                };
                read().ok_or_else(|| fault("a range is LOW..HIGH or LOW..HIGH:STEP"))?
            }
        };
        let usual =
            libm::pow(10.0, libm::log10(((range[1] - range[0]) / STEPS).max(1e-300)).floor());
        Ok(Self { name: name.clone(), range, step: step.unwrap_or(usual), levels: None })
    }

    /// The nearest multiple of the step within the range, or an end of it.
    pub fn snapped(&self, value: f64) -> f64 {
        tidy((value / self.step).round() * self.step).max(self.range[0]).min(self.range[1])
    }

    pub fn text(&self, value: f64) -> String {
        self.levels
            .as_ref()
            .and_then(|levels| levels.get(value as usize).cloned())
            .unwrap_or_else(|| value.to_string())
    }
}

/// To 12 digits, which removes what arithmetic adds to a round dose.
pub(super) fn tidy(value: f64) -> f64 {
    format!("{value:.11e}").parse().unwrap_or(value) + 0.0
}

impl Mixing {
    fn soils(&self) -> Result<Table> {
        let (fixed, files): (Vec<_>, Vec<_>) = self
            .given
            .iter()
            .partition(|own| own.contains('=') && !std::path::Path::new(own).is_file());
        let mut soils = match files[..] {
            [] => Table::one_row("--given"),
            [file] => Table::open(file.as_ref(), &self.reading)?,
            _ => {
                return Err(Error::Usage(format!(
                    "--given takes COL=VALUE and at most one file, not `{}`",
                    files[1]
                )));
            }
        };
        for (name, value) in fixed.iter().filter_map(|own| own.split_once('=')) {
            soils.set_texts(name.trim(), std::iter::repeat_n(value.trim().into(), soils.rows()));
        }
        Ok(soils)
    }

    fn cost(&self, variables: &[Variable]) -> Result<Expression> {
        let priced = |(name, factor): (&str, f64)| {
            Expression::product(factor, [Expression::Column(name.trim().into())])
        };
        let part = |text: &String| {
            let factors = text.split(',').map(|own| {
                own.rsplit_once('=')
                    .filter(|(name, _)| !name.ends_with(['=', '<', '>', '!']))
                    .and_then(|(name, factor)| Some((name, number(factor)?)))
            });
            factors.collect::<Option<Vec<_>>>().map_or_else(
                || parse(text, "--cost"),
                |all| Ok(Expression::sum(all.into_iter().map(priced))),
            )
        };
        let doses = variables
            .iter()
            .filter(|own| own.levels.is_none() && self.cost.is_empty())
            .map(|own| Ok(priced((&own.name, 1.0))));
        Ok(Expression::sum(self.cost.iter().map(part).chain(doses).collect::<Result<Vec<_>>>()?))
    }
}

impl<'a> Brief<'a> {
    pub fn new(
        checkpoints: &'a [Checkpoint],
        options: &'a Mixing,
        device: &'a Device,
    ) -> Result<Self> {
        let requirements: Vec<_> = options
            .require
            .iter()
            .map(|text| Requirement::read(text, checkpoints))
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect();
        let variables: Vec<Variable> = options
            .vary
            .iter()
            .map(|text| Variable::read(text, checkpoints))
            .collect::<Result<_>>()?;
        for (place, own) in variables.iter().enumerate() {
            let is_given = options.given.iter().any(|given| {
                given
                    .split_once('=')
                    .is_some_and(|(name, _)| name.trim().eq_ignore_ascii_case(&own.name))
            });
            if is_given || variables[..place].iter().any(|other| other.name == own.name) {
                return Err(Error::Usage(format!(
                    "`{}` is named twice in --vary and --given",
                    own.name
                )));
            }
        }
        let (mut conditions, mut balances) = (Vec::new(), Vec::<(Expression, usize)>::new());
        for text in &options.constraint {
            match parse(text, "--constraint")? {
                Expression::Apply(Operation::Equal, sides) => {
                    let gap = Expression::Apply(Operation::Subtract, sides);
                    let reads = |gap: &Expression, own: &Variable| {
                        gap.columns().iter().any(|name| name.eq_ignore_ascii_case(&own.name))
                    };
                    let free = (0..variables.len()).filter(|&place| {
                        let own = &variables[place];
                        own.levels.is_none()
                            && reads(&gap, own)
                            && !balances.iter().any(|(earlier, _)| reads(earlier, own))
                    });
                    // The largest part, such as the soil, makes up the rest.
                    let pivot = free
                        .max_by(|&a, &b| variables[a].range[1].total_cmp(&variables[b].range[1]));
                    let pivot = pivot.ok_or_else(|| Error::Usage(format!("--constraint \"{text}\" needs a varied input that no earlier equation has")))?;
                    balances.push((gap, pivot));
                }
                condition => conditions.push(condition),
            }
        }
        let (soils, tests) = (
            options.soils()?,
            options.known.as_ref().map(|path| Table::open(path, &options.reading)).transpose()?,
        );
        if soils.rows() == 0 {
            return Err(Error::Usage("--given: the table has no rows".into()));
        }
        let mut notices = soils.notices.clone();
        notices.extend(tests.iter().flat_map(|own| own.notices.clone()));
        notices.extend(
            options
                .cost
                .is_empty()
                .then(|| "without --cost, a unit of each varied input costs 1".into()),
        );
        let mut models = Vec::new();
        for (place, checkpoint) in checkpoints.iter().enumerate() {
            let target = &checkpoint.schema.target;
            if requirements.iter().all(|own| own.model != place) {
                return Err(Error::Usage(format!(
                    "the model of {target} has no requirement; add --require \"{target}>=VALUE\""
                )));
            }
            notices.extend(checkpoint.training.is_none().then(|| format!("the model of {target} keeps no training rows, so only each input's own range is held; train it again")));
            // The tests may be of only some of the targets.
            let has_results = |tests: &Table| {
                tests.find(target).is_some_and(|column| {
                    (0..tests.rows()).any(|row| !tests.cell(row, column).is_empty())
                })
            };
            let tests = tests.as_ref().filter(|tests| place == 0 || has_results(tests));
            let known = tests.map(|tests| checkpoint.known(tests, &soils, device)).transpose()?;
            let region = Region::new(checkpoint, &variables)?;
            notices.extend(region.blanks().map(|own| {
                format!("`{0}` is blank in {1} training rows, which cover no recipe; if a blank means none, train with --fill \"{0}=0\"", own.name, own.missing())
            }));
            models.push(Model { checkpoint, known, region });
        }
        Ok(Self {
            options,
            models,
            requirements,
            cost: options.cost(&variables)?,
            variables,
            conditions,
            balances,
            device,
            soils,
            notices,
        })
    }
}
