//! The typed columns of one job: the target, the inputs, and which rows belong together.

use super::cell::Cell;
use super::column::number_tuples;
use super::roles::{LeftOut, Roles};
use super::{Column, Families, Inputs, Preparation, Table, Transform, prepare};
use crate::{Error, Result};

/// What to make of each column.
#[derive(Clone, Debug, Default, clap::Args, serde::Serialize, serde::Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Selection {
    /// The column to predict; required except for built-in tables
    #[arg(long, value_name = "COL")]
    pub target: Option<String>,
    /// The inputs, in the order that the LSTM reads them [default: all but ids, remarks and copies of the target]
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    pub features: Vec<String>,
    /// Columns to leave out of the inputs
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    pub ignore: Vec<String>,
    /// Columns whose cells are labels even where they look like numbers
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    pub categories: Vec<String>,
    /// Columns that name families of rows, which no split then parts; `none` stops the search for families
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    pub group: Vec<String>,
    /// A column that gives each row's fold; nothing else is then scored
    #[arg(long, value_name = "COL")]
    pub fold_column: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    pub preparation: Preparation,
    /// Keeps the rows for which a formula is true, such as "days >= 7"
    #[arg(long, value_name = "FORMULA")]
    pub filter: Option<String>,
    /// The scale on which models learn the target; scores stay in its own units [default: none]
    #[arg(long, value_name = "SCALE")]
    pub transform: Option<Transform>,
}

#[derive(Clone, Debug)]
pub struct Dataset {
    /// The table's name, which says so if it is synthetic.
    pub name: String,
    pub synthetic: bool,
    pub inputs: Inputs,
    /// Numbers, none missing.
    pub target: Column,
    pub transform: Transform,
    pub preparation: Preparation,
    /// Per row, the number of its block: rows that no split may part. These are the families that
    /// the user named, or else rows with equal inputs.
    pub blocks: Vec<usize>,
    pub families: Option<Families>,
    /// The user's folds, as a category.
    pub folds: Option<Column>,
    /// Per row, its place among the table's rows.
    pub origins: Vec<usize>,
    pub left_out: Vec<LeftOut>,
    /// What was left out or assumed, in words.
    pub notices: Vec<String>,
}

impl Selection {
    pub(super) fn target_name<'a>(&'a self, table: &'a Table) -> Option<&'a str> {
        self.target.as_deref().or(table.builtin.map(|builtin| builtin.target))
    }
}

/// The rows that pass the filter and have a target.
fn usable_rows(
    table: &Table,
    selection: &Selection,
    target: Option<usize>,
    notices: &mut Vec<String>,
) -> Result<Vec<usize>> {
    let mut rows = table.all_rows();
    if let Some(formula) = &selection.filter {
        rows = prepare::filter(table, formula)?;
        if rows.is_empty() {
            return Err(table.fault(format!("no row passes --filter \"{formula}\"")));
        }
        notices.push(format!("--filter keeps {} of {} rows", rows.len(), table.rows()));
    }
    let Some(target) = target else {
        return if rows.is_empty() {
            Err(table.fault("it has a header and no rows".into()))
        } else {
            Ok(rows)
        };
    };
    let (before, name) = (rows.len(), &table.headers[target]);
    rows.retain(|&row| table.read(row, target) != Cell::Missing);
    if rows.is_empty() {
        return Err(table.fault(format!("no row has a value of `{name}`")));
    }
    if rows.len() < before {
        notices.push(format!(
            "left out {} of {before} rows, which have no `{name}`",
            before - rows.len()
        ));
    }
    Ok(rows)
}

fn targets(table: &Table, column: usize, rows: &[usize], transform: Transform) -> Result<Column> {
    let target = table.numbers(column, rows)?;
    match target.values.iter().position(|&value| !transform.apply(value).is_finite()) {
        Some(index) => {
            let problem =
                format!("{} has no logarithm; --transform log1p takes zeros", target.values[index]);
            Err(table.cell_fault(rows[index], column, problem))
        }
        None => Ok(target),
    }
}

impl Dataset {
    pub fn new(table: &Table, selection: &Selection) -> Result<Self> {
        if selection.target_name(table).is_none() {
            return Err(table.fault(format!(
                "name the column to predict with --target, from {}",
                table.headers.join(", ")
            )));
        }
        let data = Self::assemble(&selection.preparation.apply(table)?, selection)?;
        if data.inputs.columns.is_empty() {
            return Err(table.fault(
                format!("no column is left as an input. {}", data.notices.join(". "))
                    .trim_end()
                    .into(),
            ));
        }
        Ok(data)
    }

    /// From a prepared table. Without a target, as `describe` allows, its column has no values.
    pub(super) fn assemble(table: &Table, selection: &Selection) -> Result<Self> {
        let (mut notices, transform) =
            (table.notices.clone(), selection.transform.unwrap_or_default());
        let place =
            selection.target_name(table).map(|name| table.require(name, "--target")).transpose()?;
        let origins = usable_rows(table, selection, place, &mut notices)?;
        let target = place.map(|column| targets(table, column, &origins, transform)).transpose()?;
        let is_off = selection.group == ["none"] && table.find("none").is_none();
        let group = table.require_all(if is_off { &[] } else { &selection.group }, "--group")?;
        let fold_column = selection
            .fold_column
            .as_ref()
            .map(|name| table.require(name, "--fold-column"))
            .transpose()?;
        let reserved: Vec<usize> = group.iter().copied().chain(fold_column).collect();
        if let Some(target) = place.filter(|target| reserved.contains(target)) {
            return Err(Error::Usage(format!(
                "`{}` is the target, so it cannot also sort the rows into folds or families",
                table.headers[target]
            )));
        }
        let labels = |&column: &usize| table.labels(column, &origins);
        let (group, folds) = (
            group.iter().map(labels).collect::<Result<Vec<_>>>()?,
            fold_column.iter().map(labels).next().transpose()?,
        );

        let roles = Roles {
            table,
            selection,
            rows: &origins,
            target: place.zip(target.as_ref()),
            reserved,
        };
        let (columns, left_out) = roles.inputs(&mut notices)?;
        let mut blocks = number_tuples(&columns.iter().collect::<Vec<_>>(), origins.len());
        let families = if !group.is_empty() {
            Some(Families::new(group, true))
                .inspect(|families| blocks.clone_from(&families.of_rows))
        } else if is_off || folds.is_some() {
            None
        } else {
            Families::find(&columns, &blocks)
        };
        Ok(Self {
            name: table.name.clone(),
            synthetic: table.builtin.is_some_and(|builtin| builtin.synthetic),
            inputs: Inputs { columns, rows: origins.len() },
            target: target.unwrap_or(Column {
                name: String::new(),
                levels: None,
                values: Vec::new(),
            }),
            transform,
            preparation: selection.preparation.clone(),
            blocks,
            families,
            folds,
            origins,
            left_out,
            notices,
        })
    }

    pub fn rows(&self) -> usize {
        self.inputs.rows
    }

    pub fn all_rows(&self) -> Vec<usize> {
        (0..self.rows()).collect()
    }

    /// Whether the user named the families, which makes them the blocks.
    pub fn is_grouped(&self) -> bool {
        self.families.as_ref().is_some_and(|families| families.named)
    }

    /// Whether the usual folds hold out whole families, so that their score is the unseen one.
    pub fn folds_hold_out_families(&self) -> bool {
        self.is_grouped() && self.folds.is_none()
    }

    /// Per row, the number of its set of rows with equal inputs.
    pub fn replicates(&self) -> Vec<usize> {
        number_tuples(&self.inputs.columns.iter().collect::<Vec<_>>(), self.rows())
    }

    /// The same data with the families that were found as its blocks, so that no split parts one,
    /// not even a model's inner one.
    pub fn by_family(&self) -> Option<Self> {
        let families = self.families.as_ref().filter(|families| !families.named)?;
        Some(Self { blocks: families.of_rows.clone(), ..self.clone() })
    }
}
