//! The typed columns of one job: which is the target, which are inputs, which rows belong together.

use std::collections::HashMap;

use super::cell::Cell;
use super::{Column, Inputs, Table};
use crate::{Error, Result};

/// Text is an id or a remark when more than this share of its cells is distinct.
const DISTINCT_TEXT: f64 = 0.9;

/// The role of each column.
#[derive(Clone, Debug, Default, clap::Args, serde::Serialize, serde::Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Selection {
    /// The column to predict; required except for built-in tables
    #[arg(long, value_name = "COL")]
    pub target: Option<String>,
    /// The inputs, in the order that the LSTM reads them [default: every other column]
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    pub features: Vec<String>,
    /// Columns to leave out of the inputs
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    pub ignore: Vec<String>,
    /// Columns whose cells are labels even where they look like numbers
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    pub categories: Vec<String>,
    /// A column that gives each row's fold; it is not an input
    #[arg(long, value_name = "COL")]
    pub fold_column: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Dataset {
    /// The table's name, which says so if it is synthetic.
    pub name: String,
    pub synthetic: bool,
    pub inputs: Inputs,
    /// Numbers, none missing.
    pub target: Column,
    /// Per row, the number of its block: rows that no split may part, such as replicate specimens.
    pub blocks: Vec<usize>,
    /// The user's folds, as a category.
    pub folds: Option<Column>,
    /// Per row, its place among the table's rows.
    pub origins: Vec<usize>,
    /// What was left out or assumed.
    pub notices: Vec<String>,
}

impl Dataset {
    pub fn new(table: &Table, selection: &Selection) -> Result<Self> {
        let Some(name) =
            selection.target.as_deref().or(table.builtin.map(|builtin| builtin.target))
        else {
            return Err(table.fault(format!(
                "name the column to predict with --target, from {}",
                table.headers.join(", ")
            )));
        };
        let target = table.require(name, "--target")?;
        let mut notices = table.notices.clone();
        let origins: Vec<usize> = (0..table.rows())
            .filter(|&row| Cell::read(table.cell(row, target)) != Cell::Missing)
            .collect();
        if origins.is_empty() {
            return Err(table.fault(format!("no row has a value of `{name}`")));
        }
        if origins.len() < table.rows() {
            notices.push(format!(
                "left out {} of {} rows, which have no `{name}`",
                table.rows() - origins.len(),
                table.rows()
            ));
        }
        let fold_column = selection
            .fold_column
            .as_ref()
            .map(|name| table.require(name, "--fold-column"))
            .transpose()?;
        if fold_column == Some(target) {
            return Err(Error::Usage(format!(
                "`{name}` cannot be both the target and the fold column"
            )));
        }
        let roles = Roles {
            table,
            selection,
            rows: &origins,
            target,
            reserved: fold_column.into_iter().collect(),
        };
        let target = table.numbers(target, &origins)?;
        let columns = roles.inputs(&mut notices)?;
        Ok(Self {
            name: table.name.clone(),
            synthetic: table.builtin.is_some_and(|builtin| builtin.synthetic),
            blocks: number_tuples(&columns.iter().collect::<Vec<_>>(), origins.len()),
            inputs: Inputs { columns, rows: origins.len() },
            target,
            folds: fold_column.map(|column| labels(table, column, &origins)).transpose()?,
            origins,
            notices,
        })
    }

    pub fn rows(&self) -> usize {
        self.inputs.rows
    }
}

/// Numbers the distinct tuples of some columns in order of appearance, and gives each row's.
pub(super) fn number_tuples(columns: &[&Column], rows: usize) -> Vec<usize> {
    let mut numbers = HashMap::new();
    let number = |row: usize| {
        let (tuple, next): (Vec<u64>, _) =
            (columns.iter().map(|column| column.values[row].to_bits()).collect(), numbers.len());
        *numbers.entry(tuple).or_insert(next)
    };
    (0..rows).map(number).collect()
}

/// A column that sorts rows into sets, as a category. Numbers go by value, so 2 precedes 10.
fn labels(table: &Table, column: usize, rows: &[usize]) -> Result<Column> {
    let mut labels = table.numbers(column, rows).unwrap_or_else(|_| table.category(column, rows));
    if let Some(index) = labels.values.iter().position(|value| value.is_nan()) {
        return Err(table.cell_fault(
            rows[index],
            column,
            "the cell is empty, so the row belongs nowhere".into(),
        ));
    }
    if labels.levels.is_none() {
        let mut distinct = crate::numeric::stats::sorted(labels.values.iter().copied());
        distinct.dedup();
        labels
            .values
            .iter_mut()
            .for_each(|value| *value = distinct.partition_point(|other| other < value) as f64);
        labels.levels = Some(distinct.iter().map(f64::to_string).collect());
    }
    Ok(labels)
}

struct Roles<'a> {
    table: &'a Table,
    selection: &'a Selection,
    rows: &'a [usize],
    target: usize,
    /// Columns that are inputs only by name.
    reserved: Vec<usize>,
}

impl Roles<'_> {
    fn resolve(&self, names: &[impl AsRef<str>], option: &str) -> Result<Vec<usize>> {
        names.iter().map(|name| self.table.require(name.as_ref(), option)).collect()
    }

    fn inputs(&self, notices: &mut Vec<String>) -> Result<Vec<Column>> {
        let (table, selection) = (self.table, self.selection);
        let named = self.resolve(&selection.features, "--features")?;
        let ignored = self.resolve(&selection.ignore, "--ignore")?;
        let categories = self.resolve(&selection.categories, "--categories")?;
        for (position, column) in named.iter().enumerate() {
            let clash = match column {
                _ if *column == self.target => "is the target",
                _ if named[..position].contains(column) => "is named twice",
                _ => continue,
            };
            return Err(Error::Usage(format!("--features: `{}` {clash}", table.headers[*column])));
        }
        let mut candidates = match table.builtin {
            _ if !named.is_empty() => named.clone(),
            Some(builtin) => self.resolve(builtin.features, "--features")?,
            None => (0..table.headers.len()).collect(),
        };
        let is_spare = |column: &usize| {
            *column != self.target && !ignored.contains(column) && !self.reserved.contains(column)
        };
        candidates.retain(|column| named.contains(column) || is_spare(column));

        let mut columns = Vec::new();
        for index in candidates {
            let is_label = categories.contains(&index);
            let column = if is_label {
                table.category(index, self.rows)
            } else {
                table.typed(index, self.rows)?
            };
            match self.unfit(index, &column).filter(|_| !named.contains(&index) && !is_label) {
                Some(reason) => notices
                    .push(format!("left out `{}`: {reason}; --features can name it", column.name)),
                None => columns.push(column),
            }
        }
        if columns.is_empty() {
            return Err(table.fault(
                format!("no column is left as an input. {}", notices.join(". ")).trim_end().into(),
            ));
        }
        for column in columns.iter().filter(|column| column.missing() > 0) {
            notices.push(format!(
                "`{}` is missing in {} rows; each fit imputes it from its own rows",
                column.name,
                column.missing()
            ));
        }
        Ok(columns)
    }

    /// Why a column is no input unless asked for.
    fn unfit(&self, index: usize, column: &Column) -> Option<&'static str> {
        let present = self.rows.len() - column.missing();
        let counts_rows = || {
            let steps = column.values.windows(2).filter(|pair| pair[1] - pair[0] == 1.0).count();
            let distinct = number_tuples(&[column], present).last() == Some(&(present - 1));
            distinct
                && column.values.iter().all(|value| value.fract() == 0.0)
                && 10 * steps >= 9 * (present - 1)
        };
        match &column.levels {
            _ if present == 0 => Some("it is empty"),
            _ if !self.table.is_named(index) => Some("it has no name"),
            Some(levels)
                if present >= 10 && levels.len() as f64 > DISTINCT_TEXT * present as f64 =>
            {
                Some("nearly every cell differs, as in an id or a remark")
            }
            None if present >= 10 && self.table.headers.len() > 2 && counts_rows() => {
                Some("it numbers the rows")
            }
            _ => None,
        }
    }
}
