//! Inputs as expressions in the user's column names, and expressions evaluated on inputs.

use super::cell::fold_name;
use super::{Column, Feature, Inputs, Predictor, Schema, Table};
use crate::error::unknown;
use crate::formula::Operation::{If, LessOrEqual, Missing, Not, Or};
use crate::formula::{Columns, Expression, Formula, Input, Validity};
use crate::{Error, Result};

impl Column {
    pub fn expression(&self) -> Expression {
        Expression::Column(self.name.clone())
    }

    /// The number, with `stand_in` where it is missing.
    pub(super) fn filled(&self, stand_in: f64) -> Expression {
        If.of([Missing.of([self.expression()]), Expression::Number(stand_in), self.expression()])
            .named(format!("{}_filled", self.name))
    }

    /// 1 for a level, where `None` is a missing cell.
    pub(super) fn indicator(&self, level: Option<usize>) -> Expression {
        match level {
            None => Missing.of([self.expression()]),
            Some(level) => Expression::Is {
                column: self.name.clone(),
                text: self.levels.iter().flatten().nth(level).cloned().unwrap_or_default(),
            },
        }
    }
}

impl Predictor {
    /// As [`Self::filled`].
    pub fn expression(&self, columns: &[Column]) -> Expression {
        let column = &columns[self.column()];
        match self {
            Self::Number { median, .. } => column.filled(*median),
            Self::Level { level, .. } => column.indicator(*level),
            Self::Statistic { levels, otherwise, .. } => {
                levels.iter().fold(Expression::Number(*otherwise), |rest, &(level, code)| {
                    If.of([column.indicator(level), Expression::Number(code), rest])
                })
            }
        }
    }

    /// The same, held to a range.
    pub fn held(&self, columns: &[Column], range: [f64; 2]) -> Expression {
        let own = self.expression(columns);
        match self {
            Self::Level { .. } if range[0] <= 0.0 && range[1] >= 1.0 => own,
            Self::Number { column, .. } => {
                own.clamped(range).named(format!("{}_held", columns[*column].name))
            }
            _ => own.clamped(range),
        }
    }

    /// Whether a tree's split sends a row left.
    pub fn at_most(&self, columns: &[Column], threshold: f64, missing_left: bool) -> Expression {
        let column = &columns[self.column()];
        let bounded = |value| LessOrEqual.of([value, Expression::Number(threshold)]);
        match self {
            Self::Number { .. } => {
                let (is_missing, is_low) =
                    (Missing.of([column.expression()]), bounded(column.expression()));
                match (missing_left, threshold < f64::MAX) {
                    (true, _) if threshold <= f64::MIN => is_missing,
                    (true, _) => Or.of([is_missing, is_low]),
                    (false, true) => If.of([is_missing, Expression::Number(0.0), is_low]),
                    (false, false) => Not.of([is_missing]),
                }
            }
            Self::Level { level, .. } if (0.0..1.0).contains(&threshold) => {
                Not.of([column.indicator(*level)])
            }
            _ => bounded(self.expression(columns)),
        }
    }
}

impl Schema {
    /// A model's expression in the prepared columns, as a formula in those of the user's table.
    pub fn formula(&self, model: &Expression) -> Result<Formula> {
        let expression = self.preparation.undone(model)?;
        let (texts, mut inputs) = (std::cell::RefCell::new(Vec::new()), Vec::<Input>::new());
        // Spelled as the model's columns are, since a derivation may name them in another case.
        let mut names: Vec<String> =
            self.features.iter().map(|feature| feature.name().into()).collect();
        names.extend(expression.columns().into_iter().map(String::from));
        let spelled = |name: &String| {
            names
                .iter()
                .find(|own| {
                    *own == name && self.features.iter().any(|feature| feature.name() == name)
                })
                .or_else(|| names.iter().find(|own| fold_name(own) == fold_name(name)))
                .unwrap_or(name)
                .clone()
        };
        let expression = expression.rewritten(&|part| match part {
            Expression::Column(name) => Some(Expression::Column(spelled(name))),
            Expression::Is { column, text } => {
                texts.borrow_mut().push(spelled(column));
                Some(Expression::Is { column: spelled(column), text: text.clone() })
            }
            _ => None,
        });
        let read = expression.columns();
        for name in &names {
            if !read.contains(&name.as_str()) || inputs.iter().any(|input| input.name == *name) {
                continue;
            }
            let is_derived = self.preparation.descendants(name)?.contains(name);
            let validity =
                match self.features.iter().find(|feature| feature.name() == name && !is_derived) {
                    Some(Feature::Number { range: Some(range), .. }) => Validity::Range(*range),
                    Some(Feature::Category { levels, .. }) => {
                        Validity::Levels(levels.iter().flatten().cloned().collect())
                    }
                    _ => Validity::Unknown,
                };
            let is_text = matches!(validity, Validity::Levels(_)) || texts.borrow().contains(name);
            inputs.push(Input { name: name.clone(), is_text, validity });
        }
        Ok(Formula { target: self.target.clone(), expression, inputs })
    }
}

impl Table {
    /// Per row, a formula's inputs as they were read: plain numbers, labels, or nothing.
    pub fn specimens(&self, inputs: &[Input]) -> Result<Vec<Vec<String>>> {
        let rows = self.all_rows();
        let read = |input: &Input| {
            let place = self.require(&input.name, "the formula")?;
            if input.is_text { Ok(self.category(place, &rows)) } else { self.numbers(place, &rows) }
        };
        let columns: Vec<Column> = inputs.iter().map(read).collect::<Result<_>>()?;
        Ok(rows
            .iter()
            .map(|&row| columns.iter().map(|column| column.text(row)).collect())
            .collect())
    }
}

impl Inputs {
    /// The column of that name, in any case.
    pub fn place(&self, name: &str) -> Result<usize> {
        let names = || self.columns.iter().map(|column| column.name.as_str());
        let found = names().position(|own| own == name);
        let found = found.or_else(|| names().position(|own| fold_name(own) == fold_name(name)));
        found.ok_or_else(|| Error::Usage(unknown("input", name, names())))
    }
}

/// A missing cell holds no level, so that a model's formula has a value for it.
impl Columns for Inputs {
    type Error = Error;

    fn rows(&self) -> usize {
        self.rows
    }

    fn numbers(&self, name: &str) -> Result<Vec<f64>> {
        Ok(self.columns[self.place(name)?].values.clone())
    }

    fn holds(&self, name: &str, text: &str) -> Result<Vec<f64>> {
        let (column, folded) = (&self.columns[self.place(name)?], fold_name(text));
        let code = column.levels.iter().flatten().position(|level| fold_name(level) == folded);
        Ok(column
            .values
            .iter()
            .map(|&value| (code.is_some() && super::level(value) == code).into())
            .collect())
    }
}
