//! A study file: the options of `run`, kept as TOML.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::{Options, Scrutiny, Tuning};
use crate::data::split::Scheme;
use crate::error::unknown;
use crate::models::{Kind, WORKHORSE};
use crate::{Error, Result};

/// The first is the default.
const BUILT_IN: [(&str, &str); 5] = [
    ("cbr", include_str!("../../configs/cbr.toml")),
    ("ucs-reduction", include_str!("../../configs/ucs-reduction.toml")),
    ("ucs-sparrow", include_str!("../../configs/ucs-sparrow.toml")),
    ("housing", include_str!("../../configs/housing.toml")),
    ("sludge", include_str!("../../configs/sludge.toml")),
];

const THOROUGH_PERMUTATIONS: usize = 100;
const THOROUGH_TRIALS: usize = 20;
const THOROUGH_FOLDS: [usize; 4] = [2, 3, 5, 10];

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Study {
    /// The table: a file, `-` for standard input, or a built-in name
    #[arg(long, value_name = "DATA")]
    pub data: Option<PathBuf>,
    /// The run's folder under runs/ [default: the study's name]
    #[arg(long)]
    pub name: Option<String>,
    /// Several columns to predict, each in a part of its own
    #[arg(long, value_name = "COLS", value_delimiter = ',', conflicts_with = "target")]
    pub targets: Vec<String>,
    /// A named set of inputs, which gets a part of its own; may be repeated
    #[arg(long, value_name = "NAME=COLS", conflicts_with = "features")]
    pub feature_sets: Vec<String>,
    /// The models to explain; also `winner`, `all` or `none` [default: xgb,winner]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub explain: Vec<String>,
    /// Also cross-validates each model with only its best k inputs, for each k, such as 8,5
    #[arg(long, value_name = "KS", value_delimiter = ',')]
    pub reduce: Vec<usize>,
    /// A column's unit, for the report's axes
    #[arg(long, value_name = "COL=UNIT", value_delimiter = ',')]
    pub unit: Vec<String>,
    /// Adds tuning in 20 trials and, for xgb and the winner, the choice of k, learning curves and a permutation test
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub thorough: bool,
    /// Set for a built-in study, whose column names then give way to the table's.
    #[arg(skip)]
    #[serde(skip)]
    pub overrides_of_built_in: Option<Box<Study>>,
    #[command(flatten)]
    #[serde(flatten)]
    pub options: Options,
    #[command(flatten, next_help_heading = "Scrutiny")]
    #[serde(flatten)]
    pub scrutiny: Scrutiny,
}

impl Study {
    /// Reads a file or a built-in study, and lets `flags` override it.
    pub fn open(source: Option<&Path>, flags: &Self) -> Result<Self> {
        let name = source.unwrap_or(BUILT_IN[0].0.as_ref());
        let built_in = BUILT_IN.iter().find(|(own, _)| name == *own && !name.is_file());
        let mut study = match built_in {
            Some((_, text)) => Self::parse(text).map_err(Error::Failed)?,
            None if name.extension().is_none() && !name.is_file() => {
                return Err(Error::Usage(unknown(
                    "study",
                    &name.to_string_lossy(),
                    BUILT_IN.map(|(name, _)| name),
                )));
            }
            None => Self::read(name)?,
        };
        study
            .name
            .get_or_insert_with(|| name.file_stem().unwrap_or_default().to_string_lossy().into());
        // Whoever names no study wants all of their own table, and none of a paper's columns.
        if source.is_none() && built_in.is_some() && flags.data.is_some() {
            (study.feature_sets, study.options.selection.target) = (Vec::new(), None);
        }
        Ok(Self {
            overrides_of_built_in: built_in.map(|_| flags.clone().into()),
            ..study.overridden(flags, built_in.is_some())?
        })
    }

    pub(super) fn read(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path).map_err(Error::reading(path))?;
        let mut study = Self::parse(&text)
            .map_err(|problem| Error::Usage(format!("{}: {problem}", path.display())))?;
        // What a file names lies beside it, wherever the command runs.
        let beside = |own: &Path| {
            path.parent()
                .map(|folder| folder.join(own))
                .filter(|own| own.exists())
                .unwrap_or(own.into())
        };
        for own in study
            .data
            .iter_mut()
            .chain(&mut study.scrutiny.predictions)
            .chain(&mut study.options.modelling.params)
        {
            *own = beside(own);
        }
        study
            .options
            .tuning
            .space
            .iter_mut()
            .for_each(|own| *own = beside(own.as_ref()).to_string_lossy().into());
        Ok(study)
    }

    /// With what `thorough` stands for spelled out.
    pub(super) fn deepened(&self) -> Self {
        let mut study = Self { thorough: false, ..self.clone() };
        if self.thorough {
            let (tuning, scrutiny) = (&mut study.options.tuning, &mut study.scrutiny);
            tuning.tune.extend(tuning.tune.is_empty().then(|| Tuning::ALL.into()));
            tuning.trials.get_or_insert(THOROUGH_TRIALS);
            scrutiny.permutations.get_or_insert(THOROUGH_PERMUTATIONS);
            scrutiny.learning_curve = true;
            let has_free_folds = self.options.selection.fold_column.is_none()
                && self.options.selection.group.iter().all(|own| own == "none")
                && !matches!(self.options.splitting.split, Some(Scheme::Loo | Scheme::ThreeWay));
            scrutiny.compare_folds.extend(
                THOROUGH_FOLDS
                    .iter()
                    .filter(|_| has_free_folds && self.scrutiny.compare_folds.is_empty()),
            );
            let workhorse =
                self.options.modelling.model.iter().filter(|own| *own == WORKHORSE).cloned();
            scrutiny.scrutinise.extend(
                workhorse.chain(["winner".into()]).filter(|_| self.scrutiny.scrutinise.is_empty()),
            );
        }
        study
    }

    pub(super) fn parse(text: &str) -> std::result::Result<Self, String> {
        let command = <Self as clap::Args>::augment_args(clap::Command::new(""));
        let mut table = Table::new();
        for (key, value) in text.parse::<Table>().map_err(|cause| cause.to_string())? {
            let key = key.replace('_', "-");
            let Some(flag) = command.get_arguments().find(|flag| flag.get_long() == Some(&key))
            else {
                return Err(unknown(
                    "key",
                    &key,
                    command.get_arguments().filter_map(clap::Arg::get_long),
                ));
            };
            let value = match value {
                Value::Table(models) if key == "space" => {
                    let of_model = |(model, ranges): (&String, &Value)| match ranges {
                        Value::Table(ranges) => ranges
                            .iter()
                            .map(|(key, range)| format!("{model}.{key}={range}"))
                            .collect(),
                        other => vec![format!("{model}={other}")],
                    };
                    models.iter().flat_map(of_model).collect::<Vec<_>>().into()
                }
                Value::Boolean(is_on) if key == "tune" => {
                    Vec::from_iter(is_on.then_some(Tuning::ALL)).into()
                }
                Value::Table(entries) => assignments("", &entries).into(),
                Value::String(list) if flag.get_value_delimiter().is_some() => {
                    list.split(',').collect::<Vec<_>>().into()
                }
                Value::String(one) if matches!(flag.get_action(), clap::ArgAction::Append) => {
                    vec![one].into()
                }
                Value::Integer(number) if key == "sheet" => number.to_string().into(),
                other => other,
            };
            // Read alone first, because an error from the whole would not name its key.
            Self::deserialize(Table::from_iter([(key.clone(), value.clone())]))
                .map_err(|cause| format!("`{key}`: {}", cause.message()))?;
            table.insert(key, value);
        }
        Self::deserialize(table).map_err(|cause| cause.to_string())
    }

    /// The keys that have a value.
    fn table(&self) -> Result<Table> {
        let mut table = Table::try_from(self).map_err(|cause| {
            Error::Usage(format!("the options do not fit a study file: {cause}"))
        })?;
        table.retain(|_, value| value.as_array().is_none_or(|list| !list.is_empty()));
        Ok(table)
    }

    fn overridden(mut self, flags: &Self, is_built_in: bool) -> Result<Self> {
        let (own, theirs) = (&mut self.options.selection, &flags.options.selection);
        self.targets.retain(|_| theirs.target.is_none());
        self.feature_sets.retain(|_| theirs.features.is_empty());
        own.features.retain(|_| flags.feature_sets.is_empty());
        if !flags.options.modelling.model.is_empty() {
            // What the study says of the models that the flag leaves out lapses with them.
            let name = |spelling: &String| {
                spelling.split('=').next().unwrap_or_default().trim().to_owned()
            };
            let kept: Vec<String> = flags.options.modelling.model.iter().map(name).collect();
            let gone: Vec<String> = self
                .options
                .modelling
                .model
                .iter()
                .map(name)
                .filter(|own| !kept.contains(own))
                .collect();
            let stays = |own: &String| !gone.iter().any(|name| own.split('.').next() == Some(name));
            let is_copy = |own: &String| {
                !stays(own)
                    && (is_built_in
                        || own.split('.').next().is_some_and(|model| Kind::named(model).is_err()))
            };
            self.options.modelling.set.retain(|own| !is_copy(own));
            self.options.tuning.space.retain(|own| !is_copy(own));
            self.options.tuning.tune.retain(stays);
            for list in [&mut self.explain, &mut self.scrutiny.scrutinise] {
                list.iter_mut().filter(|own| !stays(own)).for_each(|own| *own = "winner".into());
            }
        }
        let mut table = self.table()?;
        table.extend(flags.table()?);
        let mut merged =
            Self::deserialize(table).map_err(|cause| Error::Usage(cause.to_string()))?;
        // Assignments add to the file's, key by key.
        let (ours, theirs) = (self.options, flags.options.clone());
        merged.options.tuning.space = [ours.tuning.space, theirs.tuning.space].concat();
        merged.options.modelling.set = [ours.modelling.set, theirs.modelling.set].concat();
        let (ours, theirs, preparation) = (
            ours.selection.preparation,
            theirs.selection.preparation,
            &mut merged.options.selection.preparation,
        );
        // The first fill of a column leaves no blank for a later one.
        (preparation.derive, preparation.fill) =
            ([ours.derive, theirs.derive].concat(), [theirs.fill, ours.fill].concat());
        Ok(merged)
    }

    /// The keys that have a value, with a table per model for its settings and for its ranges.
    pub(super) fn document(&self) -> Result<Table> {
        let mut table = self.table()?;
        for (key, entries) in
            [("set", &self.options.modelling.set), ("space", &self.options.tuning.space)]
        {
            let mut models = Table::new();
            let add = |entry: &String| {
                let (model, (name, text)) = entry
                    .split_once('.')
                    .and_then(|(model, rest)| Some((model, rest.split_once('=')?)))?;
                let typed = text.parse().ok().filter(|own: &Value| {
                    key == "space" || own.is_integer() || own.is_float() || own.is_bool()
                });
                models
                    .entry(model)
                    .or_insert_with(|| Table::new().into())
                    .as_table_mut()?
                    .insert(name.into(), typed.unwrap_or_else(|| text.into()));
                Some(())
            };
            if entries.iter().try_for_each(add).is_some() && !models.is_empty() {
                table.insert(key.into(), models.into());
            }
        }
        Ok(table)
    }

    pub fn to_toml(&self) -> Result<String> {
        Ok(self.document()?.to_string())
    }
}

/// Spells nested tables as their flags would be: `[set.ann] hidden = 8` as `ann.hidden=8`.
fn assignments(prefix: &str, entries: &Table) -> Vec<String> {
    fn plain(value: &Value) -> String {
        match value {
            Value::String(text) => text.clone(),
            Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(","),
            other => other.to_string(),
        }
    }
    let spell = |(key, value): (&String, &Value)| match value {
        Value::Table(inner) => assignments(&format!("{prefix}{key}."), inner),
        value => vec![format!("{prefix}{key}={}", plain(value))],
    };
    entries.iter().flat_map(spell).collect()
}
