//! Finding the table in a grid: its header, its rows, and what people put around them.

use std::collections::HashSet;

use super::cell::{Cell, fold_name};
use super::grid::Grid;

/// Rows that decide the table's width and which of its columns hold numbers.
const SURVEYED: usize = 200;

#[rustfmt::skip]
const SUMMARIES: [&str; 22] = [
    "mean", "means", "average", "averages", "avg", "median", "total", "totals", "grandtotal", "sum",
    "min", "minimum", "max", "maximum", "sd", "std", "stdev", "stddev", "standarddeviation",
    "variance", "count", "subtotal",
];

pub(super) struct Outline {
    pub header: usize,
    pub rows: Vec<usize>,
    pub notices: Vec<String>,
}

struct Survey<'a> {
    grid: &'a Grid,
    /// The filled cells of a typical row.
    breadth: usize,
    number_columns: Vec<usize>,
}

fn filled(grid: &Grid, row: usize) -> usize {
    grid.cells(row).filter(|cell| !cell.is_empty()).count()
}

impl<'a> Survey<'a> {
    fn new(grid: &'a Grid) -> Self {
        let mut counts: Vec<usize> =
            (0..grid.height().min(SURVEYED)).map(|row| filled(grid, row)).collect();
        counts.sort_unstable();
        let breadth = counts[counts.len() * 3 / 4];
        let broad: Vec<usize> =
            (0..counts.len()).filter(|&row| 2 * filled(grid, row) > breadth).collect();
        let body = &broad[1.min(broad.len() - 1)..];
        let holds_numbers = |&column: &usize| {
            let cells = || body.iter().map(|&row| grid.read(row, column));
            let numbers = cells().filter(|cell| cell.is_number()).count();
            numbers > 0 && numbers >= cells().filter(|&cell| cell == Cell::Text).count()
        };
        let width = body.iter().map(|&row| grid.width(row)).max().unwrap_or(0);
        Self { grid, breadth, number_columns: (0..width).filter(holds_numbers).collect() }
    }

    fn is_broad(&self, row: usize) -> bool {
        2 * filled(self.grid, row) > self.breadth
    }

    /// The cells of number columns that are words, and those that are numbers, even mistyped.
    fn words_and_numbers(&self, row: usize) -> (usize, usize) {
        let cells = self
            .number_columns
            .iter()
            .map(|&column| (self.grid.cell(row, column), self.grid.read(row, column)));
        cells.fold((0, 0), |(words, numbers), (text, cell)| match cell {
            Cell::Missing => (words, numbers),
            Cell::Text
                if text.contains(|c: char| c.is_alphabetic() || c == '%')
                    || !text.contains(char::is_numeric) =>
            {
                (words + 1, numbers)
            }
            _ => (words, numbers + 1),
        })
    }

    /// The header and the first row of data.
    fn top(&self) -> Result<(usize, usize), String> {
        let grid = self.grid;
        let first = (0..grid.height()).find(|&row| self.is_broad(row)).unwrap_or(0);
        if self.words_and_numbers(first).0 == 0
            && grid.cells(first).all(|cell| Cell::read(cell) != Cell::Text)
        {
            return Err(format!(
                "row {} holds only numbers; the table needs a header that names its columns",
                grid.number(first)
            ));
        }
        let is_data = |&row: &usize| {
            let (words, numbers) = self.words_and_numbers(row);
            self.is_broad(row) && numbers > 0 && (numbers > words || words == 1)
        };
        let Some(data) = (first + 1..grid.height()).find(is_data) else {
            return Ok((first, first + 1));
        };
        // Names are all different, where a row of units or of headings repeats itself or has gaps.
        let variety = |&row: &usize| {
            grid.cells(row)
                .filter(|&cell| Cell::read(cell) != Cell::Missing)
                .collect::<HashSet<_>>()
                .len()
        };
        let header = (first..data).rev().max_by_key(variety).unwrap_or(first);
        let is_units = |&row: &usize| matches!(self.words_and_numbers(row), (1.., 0));
        Ok((header, (header + 1..data).find(|row| !is_units(row)).unwrap_or(data)))
    }

    /// A lone remark where a row should be.
    fn is_note(&self, row: usize, header: usize) -> bool {
        let first = self.grid.cells(header).position(|cell| !cell.is_empty()).unwrap_or(0);
        let text = self.grid.cell(row, first);
        let is_prose = text.contains(char::is_alphabetic) && Cell::read(text) == Cell::Text;
        is_prose && self.breadth > 1 && (filled(self.grid, row) == 1 || text.starts_with("# "))
    }

    /// Whether a row is labelled as a summary, by a word that few rows above it have in that place.
    fn is_labelled_summary(&self, row: usize, above: &[usize]) -> bool {
        let Some((column, label)) =
            self.grid.cells(row).enumerate().find(|(_, cell)| !cell.is_empty())
        else {
            return false;
        };
        let is_summary =
            |text: &str| SUMMARIES.contains(&fold_name(text).replace(['.', ':'], "").as_str());
        let is_level = || above.iter().any(|&other| self.grid.cell(other, column) == label);
        is_summary(label) && (self.number_columns.contains(&column) || !is_level())
    }

    /// Whether each number of a row is the rounded mean of its column.
    fn holds_means(&self, row: usize, above: &[usize]) -> bool {
        let value = |row: usize, column: usize| match self.grid.read(row, column) {
            Cell::Number { point, comma, .. } => {
                if self.grid.separator == Some(';') {
                    comma.or(point)
                } else {
                    point.or(comma)
                }
            }
            _ => None,
        };
        let mut telling = 0;
        for &column in &self.number_columns {
            let Some(stated) = value(row, column) else { continue };
            let values: Vec<f64> = above.iter().filter_map(|&other| value(other, column)).collect();
            let decimals = self
                .grid
                .cell(row, column)
                .rsplit_once(['.', ','])
                .map_or(0, |(_, digits)| digits.len());
            let rounding = (0.51 * libm::exp10(-(decimals as f64))).max(1e-9 * stated.abs());
            if values.is_empty() || (crate::numeric::stats::mean(&values) - stated).abs() > rounding
            {
                return false;
            }
            // A design's centre point also sits at the means, but its response does so only roughly.
            telling += usize::from(
                !values.contains(&stated)
                    && rounding < 0.01 * crate::numeric::stats::variance(&values).sqrt(),
            );
        }
        telling >= 2
    }
}

impl Outline {
    pub fn find(grid: &Grid) -> Result<Self, String> {
        if grid.height() == 0 {
            return Err("every cell is empty".into());
        }
        let survey = Survey::new(grid);
        let (header, data) = survey.top()?;
        let mut notices = Vec::new();
        if header > 0 {
            notices.push(format!(
                "took row {} as the header, and skipped what is above it",
                grid.number(header)
            ));
        }
        let mut skip = |row: usize, what: &str| {
            notices.push(format!("skipped row {}: {what}", grid.number(row)))
        };
        (header + 1..data).for_each(|row| skip(row, "units or a second header"));
        let mut rows = Vec::new();
        for row in data..grid.height() {
            if grid.cells(row).eq(grid.cells(header)) {
                skip(row, "the header again");
            } else if survey.is_note(row, header) && survey.number_columns.contains(&0) {
                skip(row, "a remark");
            } else {
                rows.push(row);
            }
        }
        while let Some((&last, above)) = rows.split_last().filter(|(_, above)| above.len() > 2) {
            if survey.is_note(last, header) {
                skip(last, "a remark");
            } else if survey.is_labelled_summary(last, above) || survey.holds_means(last, above) {
                skip(last, "a summary of the rows above");
            } else {
                break;
            }
            rows.pop();
        }
        Ok(Self { header, rows, notices })
    }
}
