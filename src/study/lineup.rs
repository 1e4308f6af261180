//! From `--model`, `--set`, `--space` and `--tune` to recipes.

use std::path::Path;
use std::sync::Arc;

use super::{Options, Study, Tuning};
use crate::error::unknown;
use crate::models::{KINDS, Kind, Recipe};
use crate::tune::{Ranges, Space, Tuner};
use crate::{Error, Result};

/// `MODEL.KEY=VALUE`.
struct Setting<'a> {
    model: &'a str,
    key: &'a str,
    value: &'a str,
}

/// One of `--model`: `[NAME=]KIND[|KIND...]`.
pub(super) struct Entry {
    /// As it was written.
    pub spelling: String,
    pub name: String,
    /// What it may be, each with what a search would vary.
    pub choices: Vec<(Recipe, Ranges)>,
    pub is_tuned: bool,
}

impl<'a> Setting<'a> {
    fn read(text: &'a str) -> Option<Self> {
        let (path, value) = text.split_once('=')?;
        let (model, key) = path.split_once('.')?;
        Some(Self { model: model.trim(), key: key.trim(), value: value.trim() })
    }

    /// What it spells if that is no single value: `16,32`, `2..7` or `0.01..0.3:log`.
    fn range(&self, kind: &Kind) -> Option<toml::Value> {
        kind.description
            .hyperparameters
            .iter()
            .find(|own| own.name == self.key && !own.domain.is_list())?;
        let (span, log) =
            self.value.strip_suffix(":log").map_or((self.value, false), |span| (span, true));
        match span.split_once("..").and_then(|(min, max)| {
            min.trim().parse::<f64>().ok().zip(max.trim().parse::<f64>().ok())
        }) {
            Some((min, max)) => Some(toml::toml! { min = min max = max log = log }.into()),
            None => self
                .value
                .contains(',')
                .then(|| self.value.split(',').map(str::trim).collect::<Vec<_>>().into()),
        }
    }
}

/// The tables of every `--space`, which is a file or one `MODEL.KEY=RANGE` in the same notation.
fn spaces(sources: &[String]) -> Result<toml::Table> {
    let mut all = toml::Table::new();
    for source in sources {
        let is_inline = Setting::read(source).is_some() && !Path::new(source).is_file();
        let text = if is_inline {
            source.clone()
        } else {
            std::fs::read_to_string(source).map_err(Error::reading(source.as_ref()))?
        };
        for (model, ranges) in text
            .parse::<toml::Table>()
            .map_err(|cause| Error::Usage(format!("--space {source}: {cause}")))?
        {
            match (all.entry(&model).or_insert_with(|| Ranges::new().into()), ranges) {
                (toml::Value::Table(held), toml::Value::Table(more)) => held.extend(more),
                _ => {
                    return Err(Error::Usage(format!(
                        "--space {source}: put `{model}` under its model, such as [xgb]"
                    )));
                }
            }
        }
    }
    Ok(all)
}

/// A kind under a name, with the settings of both.
fn choice(
    name: &str,
    kind: &'static Kind,
    settings: &[Setting],
    spaces: &toml::Table,
    is_tuned: bool,
) -> Result<(Recipe, Ranges)> {
    let written = spaces.get(name).or(spaces.get(kind.name())).and_then(toml::Value::as_table);
    let (mut ranges, mut fixed) = (written.cloned().unwrap_or_default(), Vec::new());
    let of = |model| settings.iter().filter(move |own: &&Setting| own.model == model);
    for setting in of(kind.name()).chain(of(name)) {
        match setting.range(kind) {
            Some(range) => drop(ranges.insert(setting.key.into(), range)),
            None => {
                // A kind's own value gives way to a range that was written for a tuned copy of it.
                ranges.retain(|key, _| key != setting.key || setting.model != name);
                fixed.push((setting.key, setting.value));
            }
        }
    }
    if let Some(setting) = of(name).find(|own| !is_tuned && own.range(kind).is_some()) {
        let problem = kind
            .params([(setting.key, setting.value)])
            .err()
            .map(|own| own.to_string())
            .unwrap_or_default();
        return Err(Error::Usage(format!("{problem}; several values need `tune` or --tune")));
    }
    if written.is_none() && ranges.is_empty() {
        ranges = kind
            .description
            .space
            .parse()
            .map_err(|cause| Error::Failed(format!("the space of {}: {cause}", kind.name())))?;
        ranges.retain(|key, _| fixed.iter().all(|(own, _)| *own != key));
    }
    Ok((Recipe { name: name.into(), ..Recipe::new(kind.name(), fixed)? }, ranges))
}

fn name_and_kinds(spelling: &str) -> Result<(String, Vec<&'static Kind>)> {
    let (name, kinds) = spelling
        .split_once('=')
        .map_or((None, spelling), |(name, kinds)| (Some(name.trim()), kinds));
    let kinds: Vec<&Kind> =
        kinds.split('|').map(|kind| Kind::named(kind.trim())).collect::<Result<_>>()?;
    // A name becomes that of a file.
    let is_plain = |name: &str| {
        !name.is_empty()
            && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
    };
    match name {
        None => Ok((kinds.iter().map(|kind| kind.name()).collect::<Vec<_>>().join("-or-"), kinds)),
        Some(name) if is_plain(name) && Kind::named(name).is_err() => Ok((name.into(), kinds)),
        Some(name) => Err(Error::Usage(format!(
            "--model: `{name}` must be letters, digits and dashes, and no model's own name"
        ))),
    }
}

/// The models asked for, or else `defaults`. Settings of other models are checked and not used, so
/// that one list can serve several commands. Gives the notices too.
pub(super) fn entries(
    options: &Options,
    defaults: &[&str],
    tunes_all: bool,
) -> Result<(Vec<Entry>, Vec<String>)> {
    let (modelling, spaces) = (&options.modelling, spaces(&options.tuning.space)?);
    // A sweep's folder stands for its winner's file.
    let file = modelling
        .params
        .as_ref()
        .map(|path| if path.is_dir() { path.join(super::sweep::BEST) } else { path.clone() });
    let earlier =
        file.map(|file| Study::read(&file)).transpose()?.unwrap_or_default().options.modelling;
    let spellings = [&modelling.model, &earlier.model].into_iter().find(|list| !list.is_empty());
    let spellings: Vec<&str> =
        spellings.map_or(defaults.into(), |list| list.iter().map(|own| own.trim()).collect());
    let named: Vec<_> =
        spellings.iter().map(|spelling| name_and_kinds(spelling)).collect::<Result<_>>()?;
    let names = || named.iter().map(|(name, _)| name.as_str());

    let (mut settings, mut notices) = (Vec::new(), Vec::new());
    for text in earlier.set.iter().chain(&modelling.set) {
        let setting = Setting::read(text).ok_or_else(|| {
            Error::Usage(format!(
                "--set takes MODEL.KEY=VALUE, such as ann.hidden=32, not `{text}`"
            ))
        })?;
        match named.iter().find(|(name, _)| name == setting.model) {
            Some((name, kinds)) if kinds.len() > 1 => {
                return Err(Error::Usage(format!(
                    "--set {text}: `{name}` is a choice of models, so name one of those"
                )));
            }
            Some(_) => {}
            None => {
                let kind = Kind::named(setting.model)?;
                setting.range(kind).map_or_else(
                    || kind.params([(setting.key, setting.value)]).map(drop),
                    |_| Ok(()),
                )?;
                let is_used = named
                    .iter()
                    .flat_map(|(_, kinds)| kinds)
                    .any(|own| own.name() == setting.model);
                notices.extend(
                    (!is_used).then(|| {
                        format!("--set {text} is not used, since that model is not fitted")
                    }),
                );
            }
        }
        settings.push(setting);
    }
    let known = || names().chain(KINDS.iter().map(|kind| -> &str { kind.name() }));
    if let Some(model) = spaces.keys().find(|model| !known().any(|name| name == *model)) {
        return Err(Error::Usage(format!("--space: {}", unknown("model", model, known()))));
    }
    let tuned = &options.tuning.tune;
    if let Some(name) =
        tuned.iter().find(|own| *own != Tuning::ALL && !names().any(|name| name == *own))
    {
        return Err(Error::Usage(format!("--tune: {}", unknown("model", name, names()))));
    }
    let entry = |(place, (name, kinds)): (usize, &(String, Vec<&'static Kind>))| {
        if names().take(place).any(|other| other == name) {
            return Err(Error::Usage(format!("--model names `{name}` twice")));
        }
        let is_tuned = tunes_all
            || kinds.len() > 1
            || tuned.iter().any(|own| own == name || own == Tuning::ALL);
        let choices = kinds
            .iter()
            .map(|kind| choice(name, kind, &settings, &spaces, is_tuned))
            .collect::<Result<_>>()?;
        Ok(Entry { spelling: spellings[place].into(), name: name.clone(), choices, is_tuned })
    };
    Ok((named.iter().enumerate().map(entry).collect::<Result<_>>()?, notices))
}

/// The space in which any of the entries may be chosen.
pub(super) fn space<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Result<Space> {
    let mut space = Space::default();
    entries
        .into_iter()
        .flat_map(|entry| &entry.choices)
        .try_for_each(|(recipe, ranges)| space.add(recipe, ranges))?;
    Ok(space)
}

impl Entry {
    /// With a search around it, if it is tuned and has anything to choose.
    pub fn recipe(&self, options: &Options, by_family: bool) -> Result<Recipe> {
        let plain = self.choices[0].0.clone();
        let Some(space) =
            self.is_tuned.then(|| space([self])).transpose()?.filter(Space::has_choice)
        else {
            return Ok(plain);
        };
        let tuner = Tuner {
            sweep: options.tuning.sweep(space, 0, false)?,
            folds: options.tuning.inner_folds()?,
            by_family,
        };
        Ok(Recipe { wrapper: Some(Arc::new(tuner)), ..plain })
    }

    /// Every value and every range, as `--set` and `--space` would give them.
    pub fn resolved(&self) -> (Vec<String>, Vec<String>) {
        let (mut values, mut spans) = (Vec::new(), Vec::new());
        for (recipe, ranges) in &self.choices {
            let model = if self.choices.len() > 1 { recipe.kind.name() } else { &self.name };
            let fixed = recipe
                .params
                .iter()
                .filter(|(key, _)| !self.is_tuned || !ranges.contains_key(*key));
            values.extend(fixed.map(|(key, value)| format!("{model}.{key}={value}")));
            spans.extend(
                ranges
                    .iter()
                    .filter(|_| self.is_tuned)
                    .map(|(key, range)| format!("{model}.{key}={range}")),
            );
        }
        (values, spans)
    }
}
