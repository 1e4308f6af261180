//! A study file: the options of `run`, kept as TOML.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::{Options, Scrutiny};
use crate::error::unknown;
use crate::{Error, Result};

const BUILT_IN: [(&str, &str); 1] = [("cbr", include_str!("../../configs/cbr.toml"))];

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Study {
    /// The table: a file, `-` for standard input, or a built-in name
    #[arg(long, value_name = "DATA")]
    pub data: Option<PathBuf>,
    /// The run's folder under runs/ [default: the study's name]
    #[arg(long)]
    pub name: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    pub options: Options,
    #[command(flatten, next_help_heading = "Scrutiny")]
    #[serde(flatten)]
    pub scrutiny: Scrutiny,
}

impl Study {
    /// Reads a file or a built-in study, and lets `flags` override it.
    pub fn open(source: &Path, flags: &Self) -> Result<Self> {
        let built_in = BUILT_IN.iter().find(|(name, _)| source == *name && !source.is_file());
        let text = match built_in {
            Some((_, text)) => (*text).into(),
            None if source.extension().is_none() && !source.is_file() => {
                return Err(Error::Usage(unknown(
                    "study",
                    &source.to_string_lossy(),
                    BUILT_IN.map(|(name, _)| name),
                )));
            }
            None => std::fs::read_to_string(source).map_err(Error::reading(source))?,
        };
        let mut study = Self::parse(&text)
            .map_err(|problem| Error::Usage(format!("{}: {problem}", source.display())))?;
        // A file's data lies beside it, wherever the command runs.
        for path in study.data.iter_mut().chain(&mut study.scrutiny.predictions) {
            if let Some(beside) =
                source.parent().map(|folder| folder.join(&*path)).filter(|beside| beside.is_file())
            {
                *path = beside;
            }
        }
        study
            .name
            .get_or_insert_with(|| source.file_stem().unwrap_or_default().to_string_lossy().into());
        study.overridden(flags)
    }

    fn parse(text: &str) -> std::result::Result<Self, String> {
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

    fn overridden(self, flags: &Self) -> Result<Self> {
        let mut table = self.table()?;
        table.extend(flags.table()?);
        let mut merged =
            Self::deserialize(table).map_err(|cause| Error::Usage(cause.to_string()))?;
        // Assignments add to the file's, key by key.
        let (ours, theirs) = (self.options, flags.options.clone());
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

    pub fn to_toml(&self) -> Result<String> {
        Ok(self.table()?.to_string())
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
