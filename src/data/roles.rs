//! Which of a table's columns are inputs.

use rayon::prelude::*;

use super::cell::Cell;
use super::screen::{self, Verdict};
use super::{Column, Selection, Table, limits};
use crate::{Error, Result};

/// A column that is no input unless `--features` names it.
#[derive(Clone, Debug, serde::Serialize)]
pub struct LeftOut {
    pub column: String,
    pub reason: String,
}

pub(super) struct Roles<'a> {
    pub table: &'a Table,
    pub selection: &'a Selection,
    pub rows: &'a [usize],
    /// Its place in the table, and its values.
    pub target: Option<(usize, &'a Column)>,
    /// The columns of folds and groups.
    pub reserved: Vec<usize>,
}

impl Roles<'_> {
    /// The columns that `--features` names, in its order.
    fn named(&self) -> Result<Vec<usize>> {
        let named = self.table.require_all(&self.selection.features, "--features")?;
        for (position, column) in named.iter().enumerate() {
            let clash = match column {
                _ if self.target.is_some_and(|(target, _)| target == *column) => "is the target",
                _ if named[..position].contains(column) => "is named twice",
                _ => continue,
            };
            return Err(Error::Usage(format!(
                "--features: `{}` {clash}",
                self.table.headers[*column]
            )));
        }
        Ok(named)
    }

    fn spare(&self) -> Result<Vec<usize>> {
        let (table, mut others) =
            (self.table, self.table.require_all(&self.selection.ignore, "--ignore")?);
        others.extend(self.reserved.iter().chain(self.target.as_ref().map(|(target, _)| target)));
        let mut all: Vec<usize> = (0..table.headers.len()).collect();
        if let Some(builtin) = table.builtin {
            all = table.require_all(builtin.features, "--features")?;
            all.extend(table.added_columns());
        }
        all.retain(|column| !others.contains(column));
        Ok(all)
    }

    /// The inputs, and the columns that were screened out.
    pub fn inputs(&self, notices: &mut Vec<String>) -> Result<(Vec<Column>, Vec<LeftOut>)> {
        let (table, named, spare) = (self.table, self.named()?, self.spare()?);
        let categories = table.require_all(&self.selection.categories, "--categories")?;
        let descendants = self
            .target
            .map(|(_, target)| self.selection.preparation.descendants(&target.name))
            .transpose()?
            .unwrap_or_default();
        let candidates = if named.is_empty() { &spare } else { &named };
        let examine = |&index: &usize| -> Result<_> {
            let is_label = categories.contains(&index);
            let column = if is_label {
                table.category(index, self.rows)
            } else {
                table.typed(index, self.rows)?
            };
            let reason = match &column {
                _ if !table.is_named(index) => Some("it has no name"),
                _ if descendants.iter().any(|name| table.find(name) == Some(index)) => {
                    Some("it is computed from the target")
                }
                // The only candidate is the input, whatever it looks like.
                Column { levels: None, .. }
                    if candidates.len() == 1 && column.missing() < self.rows.len() =>
                {
                    None
                }
                _ => screen::bookkeeping(&column).filter(|_| !is_label && named.is_empty()),
            };
            let verdict = reason
                .map(|reason| Verdict::LeaveOut(reason.into()))
                .or_else(|| screen::leak(&column, self.target?.1));
            Ok((index, column, verdict))
        };

        // Collected twice, so that the error is the first column's on any number of threads.
        let examined: Vec<_> = candidates.par_iter().map(examine).collect();
        let examined: Vec<_> = examined.into_iter().collect::<Result<_>>()?;
        let is_piece =
            |column: &Column| self.target.is_some_and(|(_, own)| screen::is_piece(column, own));
        let pieces = examined.iter().filter(|(_, column, _)| is_piece(column)).count();

        let (mut columns, mut left_out) = (Vec::new(), Vec::new());
        for (index, column, mut verdict) in examined {
            if pieces > 1 && is_piece(&column) && !matches!(verdict, Some(Verdict::LeaveOut(_))) {
                let reason = "it is one of several columns that the target takes its values from";
                verdict = Some(Verdict::LeaveOut(reason.into()));
            }
            let name = &column.name;
            match verdict {
                Some(Verdict::LeaveOut(reason)) if named.is_empty() => {
                    notices.push(format!("left out `{name}`: {reason}; --features can name it"));
                    left_out.push(LeftOut { column: column.name, reason });
                    continue;
                }
                Some(Verdict::LeaveOut(reason)) => {
                    notices.push(format!("`{name}` is an input as asked, although {reason}"))
                }
                Some(Verdict::PointOut(remark)) => notices.push(format!("`{name}` {remark}")),
                None => {}
            }
            let levels = column.levels.as_ref().map_or(0, Vec::len);
            limits::check(levels, limits::LEVELS, "levels").map_err(|problem| {
                table.fault(format!("column `{name}`: {problem}; pass --ignore"))
            })?;
            notices.extend(self.assumptions(index, &column));
            columns.push(column);
        }
        Ok((columns, left_out))
    }

    /// What was assumed of an input's cells.
    fn assumptions(&self, index: usize, column: &Column) -> impl Iterator<Item = String> {
        let (name, missing, is_number) = (&column.name, column.missing(), column.levels.is_none());
        let non_plastic = self
            .rows
            .iter()
            .zip(&column.values)
            .filter(|&(&row, &value)| {
                is_number && value == 0.0 && self.table.read(row, index) == Cell::NonPlastic
            })
            .count();
        let gaps = match is_number {
            true => format!(
                "`{name}` is missing in {missing} rows, which are taken as unknown; if a blank means none, pass --fill \"{name}=0\""
            ),
            false => {
                format!("`{name}` is missing in {missing} rows, which form a level of their own")
            }
        };
        [
            (missing > 0).then_some(gaps),
            (non_plastic > 0).then(|| {
                format!("`{name}` is non-plastic in {non_plastic} rows, which are taken as 0")
            }),
        ]
        .into_iter()
        .flatten()
    }
}
