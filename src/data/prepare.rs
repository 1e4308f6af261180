//! Changes to a table before it is used: filled blanks, derived columns and a filter on rows.

use serde::{Deserialize, Serialize};

use super::Table;
use super::cell::{Cell, fold_name};
use crate::formula::Operation::{Equal, If, Missing, Tidy};
use crate::formula::{Columns, Expression};
use crate::{Error, Result};

/// A saved model keeps these, and does the same to each table that it predicts.
#[derive(Clone, Debug, Default, PartialEq, clap::Args, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Preparation {
    /// What a blank cell of a column means, such as lime=0
    #[arg(long, value_name = "COL=VALUE", value_delimiter = ',')]
    pub fill: Vec<String>,
    /// A column computed from others, such as "PI=LL - PL"; may be repeated
    #[arg(long, value_name = "COL=FORMULA")]
    pub derive: Vec<String>,
}

/// A derived column.
struct Derivation<'a> {
    entry: &'a String,
    name: &'a str,
    formula: Expression,
}

fn assignment<'a>(entry: &'a str, option: &str) -> Result<(&'a str, &'a str)> {
    let parts = entry
        .split_once('=')
        .map(|(name, value)| (name.trim(), value.trim()))
        .filter(|(name, value)| !name.is_empty() && !value.is_empty());
    parts.ok_or_else(|| Error::Usage(format!("{option} takes COL=..., not `{entry}`")))
}

fn parse(text: &str, option: &str) -> Result<Expression> {
    text.parse().map_err(|problem| Error::Usage(format!("{option} \"{text}\": {problem}")))
}

fn same(a: &str, b: &str) -> bool {
    fold_name(a) == fold_name(b)
}

/// A table as an expression reads it.
struct Source<'a> {
    table: &'a Table,
    option: &'a str,
}

impl Columns for Source<'_> {
    type Error = Error;

    fn rows(&self) -> usize {
        self.table.rows()
    }

    fn numbers(&self, name: &str) -> Result<Vec<f64>> {
        Ok(self
            .table
            .numbers(self.table.require(name, self.option)?, &self.table.all_rows())?
            .values)
    }

    fn holds(&self, name: &str, text: &str) -> Result<Vec<f64>> {
        let (column, folded) = (self.table.require(name, self.option)?, fold_name(text));
        let holds = |row| {
            if self.table.read(row, column) == Cell::Missing {
                f64::NAN
            } else {
                (fold_name(self.table.cell(row, column)) == folded).into()
            }
        };
        Ok((0..self.rows()).map(holds).collect())
    }
}

impl Preparation {
    /// Each comes after those that it reads. One that reads its own name reads the table's column.
    fn derivations(&self) -> Result<Vec<Derivation<'_>>> {
        let (mut waiting, mut ordered) = (Vec::<Derivation>::new(), Vec::new());
        for entry in &self.derive {
            let (name, formula) = assignment(entry, "--derive")?;
            waiting.retain(|earlier| !same(earlier.name, name));
            waiting.push(Derivation { entry, name, formula: parse(formula, "--derive")? });
        }
        while let Some(first) = waiting.first() {
            let is_ready = |own: &Derivation| {
                own.formula.columns().iter().all(|read| {
                    same(read, own.name) || !waiting.iter().any(|other| same(other.name, read))
                })
            };
            let ready = waiting.iter().position(is_ready);
            let ready = ready.ok_or_else(|| {
                Error::Usage(format!(
                    "--derive: the formulas that `{}` needs refer to each other in a circle",
                    first.name
                ))
            })?;
            ordered.push(waiting.remove(ready));
        }
        Ok(ordered)
    }

    pub fn apply(&self, table: &Table) -> Result<Table> {
        let mut table = table.clone();
        for entry in &self.fill {
            let (name, value) = assignment(entry, "--fill")?;
            let column = table.require(name, "--fill")?;
            let own = |row| {
                if table.read(row, column) == Cell::Missing {
                    Table::stored(value)
                } else {
                    table.stored_cell(row, column)
                }
            };
            let cells: Vec<_> = (0..table.rows()).map(own).collect();
            table.set_column(&table.headers[column].clone(), cells);
        }
        for Derivation { name, formula, .. } in self.derivations()? {
            let values = table.evaluate(&Tidy.of([formula]), "--derive")?;
            if let Some(row) = values.iter().position(|value| value.abs() > 1e100) {
                let problem = "its formula is undefined here, as in a division by 0 or the log of 0; if(...) can guard it".into();
                return Err(Error::Cell {
                    table: table.name.clone(),
                    row: table.row_number(row),
                    column: name.into(),
                    problem,
                });
            }
            let text = |value: &f64| {
                if value.is_nan() { String::new() } else { value.to_string() }
            };
            table
                .set_column(name, values.iter().map(|value| Table::stored(&text(value))).collect());
        }
        Ok(table)
    }

    /// An expression in the prepared columns, as one in the table's own.
    pub fn undone(&self, expression: &Expression) -> Result<Expression> {
        use Expression::{Column, Is, Number};
        let mut undone = expression.clone();
        for Derivation { name, formula, .. } in self.derivations()?.into_iter().rev() {
            let value =
                If.of([formula.is_missing(), Number(f64::NAN), Tidy.of([formula])]).named(name);
            undone = undone.rewritten(&|part| match part {
                Column(column) if same(column, name) => Some(value.clone()),
                Is { column, text } if same(column, name) => Some(
                    text.parse()
                        .map_or(Number(0.0), |label| Equal.of([value.clone(), Number(label)])),
                ),
                _ => None,
            });
        }
        for entry in self.fill.iter().rev() {
            let (name, filling) = assignment(entry, "--fill")?;
            let is_blank = |column: &String| Missing.of([Column(column.clone())]);
            undone = undone.rewritten(&|part| match (part, Cell::read(filling)) {
                (Expression::Apply(Missing, inner), _) if matches!(&inner[0], Column(column) if same(column, name)) => {
                    Some(Number(0.0))
                }
                (Column(column), cell) if same(column, name) => {
                    let number = if let Cell::Number { point, comma, .. } = cell { point.or(comma) } else { None };
                    let value = If.of([is_blank(column), Number(number.unwrap_or(0.0)), part.clone()]);
                    Some(value.named(format!("{column}_or_fill")))
                }
                (Is { column, text }, _) if same(column, name) => {
                    Some(If.of([is_blank(column), Number(same(text, filling).into()), part.clone()]))
                }
                _ => None,
            });
        }
        Ok(undone)
    }

    /// The derived columns into which a column flows.
    pub fn descendants(&self, name: &str) -> Result<Vec<String>> {
        let mut found: Vec<String> = Vec::new();
        for own in self.derivations()? {
            if own
                .formula
                .columns()
                .iter()
                .any(|read| same(read, name) || found.iter().any(|other| same(other, read)))
            {
                found.push(own.name.into());
            }
        }
        Ok(found)
    }

    /// Only what the named columns need, and the names of the table's own columns that they read.
    pub(super) fn narrowed(&self, names: Vec<String>) -> Result<(Self, Vec<String>)> {
        let (mut needed, mut kept) = (names, Self::default());
        for own in self.derivations()?.into_iter().rev() {
            if needed.extract_if(.., |name| same(name, own.name)).count() > 0 {
                needed.extend(own.formula.columns().into_iter().map(String::from));
                kept.derive.insert(0, own.entry.clone());
            }
        }
        let is_needed = |entry: &&String| {
            assignment(entry, "")
                .is_ok_and(|(name, _)| needed.iter().any(|other| same(other, name)))
        };
        kept.fill = self.fill.iter().filter(is_needed).cloned().collect();
        Ok((kept, needed))
    }
}

impl Table {
    /// A formula's value in each row. An error names `option`.
    pub fn evaluate(&self, formula: &Expression, option: &str) -> Result<Vec<f64>> {
        formula.evaluate(&Source { table: self, option })
    }
}

/// The rows for which a formula is true.
pub(super) fn filter(table: &Table, formula: &str) -> Result<Vec<usize>> {
    let values = table.evaluate(&parse(formula, "--filter")?, "--filter")?;
    Ok((0..table.rows()).filter(|&row| values[row] != 0.0 && values[row].is_finite()).collect())
}
