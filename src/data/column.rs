//! Typed columns, and how a column of text becomes one.

use std::collections::{BTreeMap, HashMap};

use super::Table;
use super::cell::{Cell, Decimal, fold_name};
use crate::Result;

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub name: String,
    /// A category's levels, in sorted order. `None` for a number.
    pub levels: Option<Vec<String>>,
    /// A number, or the index of a level. NaN where missing.
    pub values: Vec<f64>,
}

/// The columns that a model reads.
#[derive(Clone, Debug)]
pub struct Inputs {
    pub columns: Vec<Column>,
    pub rows: usize,
}

impl Inputs {
    /// The same columns with other values, given by each column's place.
    pub fn with_values(&self, rows: usize, mut values: impl FnMut(usize) -> Vec<f64>) -> Self {
        let column = |(place, own): (usize, &Column)| Column {
            name: own.name.clone(),
            levels: own.levels.clone(),
            values: values(place),
        };
        Self { columns: self.columns.iter().enumerate().map(column).collect(), rows }
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        self.with_values(rows.len(), |place| self.columns[place].at(rows).collect())
    }

    pub fn all_rows(&self) -> Vec<usize> {
        (0..self.rows).collect()
    }

    pub fn names(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.name.clone()).collect()
    }
}

impl Column {
    pub fn at<'a>(&'a self, rows: &'a [usize]) -> impl Iterator<Item = f64> + 'a {
        rows.iter().map(|&row| self.values[row])
    }

    /// The levels that some rows of a category have, in order, with how many have each.
    pub fn level_counts(&self, rows: &[usize]) -> Vec<(Option<usize>, usize)> {
        let mut counts = BTreeMap::new();
        self.at(rows).for_each(|value| *counts.entry(super::level(value)).or_default() += 1);
        counts.into_iter().collect()
    }

    /// A row's number or level, and nothing where it is missing or unknown.
    pub fn text(&self, row: usize) -> String {
        match (self.values[row], &self.levels) {
            (value, _) if value.is_nan() => String::new(),
            (code, Some(levels)) => levels.get(code as usize).cloned().unwrap_or_default(),
            (value, None) => value.to_string(),
        }
    }

    pub fn missing(&self) -> usize {
        self.values.iter().filter(|value| value.is_nan()).count()
    }
}

/// Numbers the distinct tuples of some columns in order of appearance, and gives each row's.
pub(super) fn number_tuples(columns: &[&Column], rows: usize) -> Vec<usize> {
    let bits: Vec<u64> = (0..rows)
        .flat_map(|row| columns.iter().map(move |column| column.values[row].to_bits()))
        .collect();
    let mut numbers = HashMap::with_capacity(rows);
    let number = |row: usize| {
        let next = numbers.len();
        *numbers.entry(&bits[row * columns.len()..][..columns.len()]).or_insert(next)
    };
    (0..rows).map(number).collect()
}

impl Table {
    /// A column that sorts rows into sets, as a category. Numbers go by value, so 2 precedes 10.
    pub(super) fn labels(&self, column: usize, rows: &[usize]) -> Result<Column> {
        let is_plain = |&row: &usize| {
            matches!(
                self.read(row, column),
                Cell::Number { unit: "", .. } | Cell::Missing | Cell::Formula
            )
        };
        let mut labels = if rows.iter().all(is_plain) {
            self.numbers(column, rows)?
        } else {
            self.category(column, rows)
        };
        if let Some(index) = labels.values.iter().position(|value| value.is_nan()) {
            return Err(self.cell_fault(
                rows[index],
                column,
                "the cell is empty, so the row belongs to no fold or family".into(),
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

    /// Whether a column holds numbers. A few stray cells do not make it a category: they are errors.
    pub(super) fn holds_numbers(&self, column: usize, rows: &[usize]) -> bool {
        let (mut numbers, mut words) = (0, 0);
        let mut units = HashMap::new();
        for &row in rows {
            match self.read(row, column) {
                Cell::Number { unit: "", .. } | Cell::NonPlastic | Cell::Formula => numbers += 1,
                Cell::Number { unit, .. } => *units.entry(unit_key(unit)).or_insert(0) += 1,
                Cell::Text => words += 1,
                Cell::Missing => {}
            }
        }
        // `5 RHA` beside `5 lime` names a recipe, where `7 days` beside `28 days` is a number.
        let commonest = units.values().max().copied().unwrap_or(0);
        let others = units.values().sum::<usize>() - commonest;
        numbers + commonest >= words + 4 * others
    }

    /// The listed rows of a column, as whichever type they show.
    pub fn typed(&self, column: usize, rows: &[usize]) -> Result<Column> {
        if self.holds_numbers(column, rows) {
            self.numbers(column, rows)
        } else {
            Ok(self.category(column, rows))
        }
    }

    /// Levels that differ only in case or spaces are one, under its commonest spelling.
    pub fn category(&self, column: usize, rows: &[usize]) -> Column {
        let mut counts: HashMap<&str, usize> = HashMap::new();
        rows.iter().for_each(|&row| *counts.entry(self.cell(row, column)).or_default() += 1);
        let mut spellings: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for &text in counts.keys().filter(|text| Cell::read(text) != Cell::Missing) {
            spellings.entry(fold_name(text)).or_default().push(text);
        }
        let (mut levels, mut codes) = (Vec::new(), HashMap::new());
        for mut alike in spellings.into_values() {
            alike.sort_by_key(|text| (std::cmp::Reverse(counts[text]), *text));
            codes.extend(alike.iter().map(|&text| (text, levels.len() as f64)));
            levels.push(alike[0].to_owned());
        }
        let values = rows
            .iter()
            .map(|&row| codes.get(self.cell(row, column)).copied().unwrap_or(f64::NAN))
            .collect();
        Column { name: self.headers[column].clone(), levels: Some(levels), values }
    }

    pub fn numbers(&self, column: usize, rows: &[usize]) -> Result<Column> {
        let cells: Vec<Cell> = rows.iter().map(|&row| self.read(row, column)).collect();
        let fault = |index: usize, problem: &str| {
            self.cell_fault(
                rows[index],
                column,
                format!("`{}` {problem}", self.cell(rows[index], column)),
            )
        };
        if let Some(index) = cells.iter().position(|&cell| cell == Cell::Text) {
            return Err(fault(
                index,
                "is not a number; correct or empty the cell, or name the column in --ignore or --categories",
            ));
        }
        if let Some(index) = cells.iter().position(|&cell| cell == Cell::Formula) {
            return Err(fault(
                index,
                "is a formula with no stored value; open the workbook in a spreadsheet and save it again",
            ));
        }
        check_units(&cells).map_err(|(index, problem)| fault(index, &problem))?;
        let mark = self.reading.decimal.or_else(|| self.mark(&cells));
        let value = |(index, cell): (usize, &Cell)| match (*cell, mark) {
            (Cell::NonPlastic, _) => Ok(0.0),
            (Cell::Number { point: Some(value), .. }, Some(Decimal::Point))
            | (Cell::Number { comma: Some(value), .. }, Some(Decimal::Comma)) => Ok(value),
            (Cell::Number { .. }, Some(_)) => {
                Err(fault(index, "does not have the decimal mark that --decimal names"))
            }
            (Cell::Number { point: Some(point), comma: Some(comma), .. }, None)
                if point != comma =>
            {
                Err(fault(
                    index,
                    &format!(
                        "could be {point} or {comma}; settle it with --decimal point or --decimal comma"
                    ),
                ))
            }
            (Cell::Number { point, comma, .. }, None) => Ok(point.or(comma).unwrap_or(f64::NAN)),
            (Cell::Missing | Cell::Text | Cell::Formula, _) => Ok(f64::NAN),
        };
        let values = cells.iter().enumerate().map(value).collect::<Result<_>>()?;
        Ok(Column { name: self.headers[column].clone(), levels: None, values })
    }

    /// The decimal mark that a column proves, else that the table proves. `None` leaves each cell
    /// to speak for itself.
    fn mark(&self, cells: &[Cell]) -> Option<Decimal> {
        let mut marks = cells.iter().filter_map(|cell| cell.evidence());
        if let Some(first) = marks.next() {
            return marks.all(|mark| mark == first).then_some(first);
        }
        let readings = |cell: &Cell| match *cell {
            Cell::Number { point: Some(point), comma: Some(comma), .. } if point != comma => {
                Some((point, comma))
            }
            _ => None,
        };
        let open: Vec<_> = cells.iter().filter_map(readings).collect();
        // Unless semicolons or other cells hint at decimal commas, 1.234 is no thousand and more.
        let only_points = open.iter().all(|(point, comma)| point.abs() < comma.abs());
        if open.is_empty()
            || (only_points && self.separator() != Some(';') && self.decimal().is_none())
        {
            return Some(Decimal::Point);
        }
        self.decimal()
    }
}

/// `day` and `Days` are one unit.
fn unit_key(unit: &str) -> String {
    let folded = unit.to_lowercase();
    folded.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(&folded).into()
}

/// Refuses a column whose cells are not all on one scale, by the index of the first at odds.
fn check_units(cells: &[Cell]) -> std::result::Result<(), (usize, String)> {
    let numbers = || {
        cells.iter().enumerate().filter_map(|(index, cell)| match *cell {
            Cell::Number { point, comma, unit } => Some((index, point.or(comma)?, unit)),
            _ => None,
        })
    };
    let Some((_, _, first)) = numbers().find(|(.., unit)| !unit.is_empty()) else { return Ok(()) };
    if let Some((index, ..)) =
        numbers().find(|(.., unit)| !unit.is_empty() && unit_key(unit) != unit_key(first))
    {
        return Err((index, format!("is not in {first}, as the cells above it are")));
    }
    let mut bare = numbers().filter(|&(_, value, unit)| unit.is_empty() && value != 0.0).peekable();
    let percentages =
        first == "%" && numbers().any(|(_, value, unit)| unit == "%" && value.abs() > 1.0);
    match bare.peek().copied() {
        Some((index, ..)) if percentages && bare.all(|(_, value, _)| value.abs() < 1.0) => Err((
            index,
            "could be a fraction or a percentage, among cells with a % sign; write them alike"
                .into(),
        )),
        _ => Ok(()),
    }
}
