//! A study's parts, one per target and feature set, and fitting a built-in study to a user's table.

use super::{Options, Study};
use crate::data::Table;
use crate::{Error, Result};

pub(super) struct Part {
    /// `None` where the study has no other.
    pub name: Option<String>,
    pub options: Options,
}

/// Each set's name and columns, from the largest down. No columns stand for the default inputs.
fn sets(study: &Study) -> Result<Vec<(&str, Vec<String>)>> {
    let mut all = Vec::new();
    for text in &study.feature_sets {
        let (name, list) = text
            .split_once('=')
            .ok_or_else(|| Error::Usage(format!("--feature-sets takes NAME=COLS, not `{text}`")))?;
        all.push((
            name.trim(),
            Vec::from_iter(list.split(',').filter(|own| !own.is_empty()).map(String::from)),
        ));
    }
    all.sort_by_key(|(_, columns)| std::cmp::Reverse(columns.len().wrapping_sub(1)));
    Ok(all)
}

/// The column of that name or else the only one whose first word it is, as `UCS` is of `UCS (kPa)`.
fn counterpart(table: &Table, name: &str) -> Option<String> {
    let starts = |header: &&String| {
        header
            .split(|c: char| !c.is_alphanumeric())
            .next()
            .is_some_and(|word| word.eq_ignore_ascii_case(name))
    };
    let mut alike = table.headers.iter().filter(starts);
    table
        .find(name)
        .map(|column| &table.headers[column])
        .or_else(|| alike.next().filter(|_| alike.next().is_none()))
        .cloned()
}

impl Study {
    /// Renames a built-in study's columns to a table's, and drops what the table lacks. `flags` are
    /// the user's own words, which stand as they are. Gives the notices.
    pub(super) fn adapt(&mut self, table: &Table, flags: &Self) -> Result<Vec<String>> {
        let mut notices = Vec::new();
        let mut find = |name: &String| {
            let found = counterpart(table, name);
            let notice = found
                .iter()
                .filter(|own| *own != name)
                .map(|own| format!("the study's `{name}` is taken to be `{own}`"));
            notices.extend(notice.filter(|own| !notices.contains(own)).collect::<Vec<_>>());
            found
        };
        let mut lacking = Vec::new();
        if flags.options.selection.target.is_none() && flags.targets.is_empty() {
            self.options.selection.target =
                self.options.selection.target.as_ref().and_then(&mut find);
            let found: Vec<Option<String>> = self.targets.iter().map(&mut find).collect();
            lacking.extend(
                self.targets
                    .iter()
                    .zip(&found)
                    .filter(|own| own.1.is_none())
                    .map(|(name, _)| format!("its target `{name}`")),
            );
            self.targets = found.into_iter().flatten().collect();
        }
        if flags.feature_sets.is_empty() {
            let mut kept = Vec::new();
            for (place, (name, columns)) in sets(self)?.into_iter().enumerate() {
                let is_whole = columns.iter().all(|own| counterpart(table, own).is_some());
                lacking.extend(
                    (!is_whole)
                        .then(|| format!("its feature set `{name}` ({})", columns.join(", "))),
                );
                // The table's own inputs stand in for the largest set.
                match is_whole {
                    true => kept.push(format!(
                        "{name}={}",
                        columns.iter().filter_map(&mut find).collect::<Vec<_>>().join(",")
                    )),
                    false => kept.extend((place == 0).then(|| "all=".into())),
                }
            }
            self.feature_sets = if kept == ["all="] { Vec::new() } else { kept };
        }
        notices.extend(
            lacking.into_iter().map(|what| {
                format!("the study goes without {what}, since the table lacks a column")
            }),
        );
        Ok(notices)
    }

    /// One target is never an input for another, unless a set names it.
    pub(super) fn parts(&self, table: &Table) -> Result<Vec<Part>> {
        let (sets, mut parts) = (sets(self)?, Vec::new());
        let targets: Vec<_> = if self.targets.is_empty() {
            vec![self.options.selection.target.clone()]
        } else {
            self.targets.iter().cloned().map(Some).collect()
        };
        for target in &targets {
            let place = target.as_ref().and_then(|name| table.find(name));
            let holds_target = |columns: &[String]| {
                place.is_some() && columns.iter().any(|name| table.find(name) == place)
            };
            let mut usable: Vec<_> =
                sets.iter().filter(|(_, columns)| !holds_target(columns)).map(Some).collect();
            if usable.is_empty() && !sets.is_empty() {
                return Err(Error::Usage(format!(
                    "every feature set holds the target `{}`",
                    target.as_deref().unwrap_or_default()
                )));
            }
            usable.extend(sets.is_empty().then_some(None));
            for set in usable {
                let mut options = self.options.clone();
                options.selection.target = target.clone();
                options.selection.ignore.extend(
                    self.targets.iter().filter(|other| Some(*other) != target.as_ref()).cloned(),
                );
                set.iter().for_each(|(_, columns)| options.selection.features.clone_from(columns));
                let words = target
                    .as_deref()
                    .filter(|_| targets.len() > 1)
                    .into_iter()
                    .chain(set.filter(|_| sets.len() > 1).map(|own| own.0));
                parts.push(Part {
                    name: words.map(String::from).reduce(|target, set| format!("{target} {set}")),
                    options,
                });
            }
        }
        Ok(parts)
    }
}
