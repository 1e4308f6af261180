//! A table of text cells with named columns.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::builtin::{self, BuiltIn};
use super::cell::{Cell, Decimal, fold_name};
use super::describe::HowRead;
use super::grid::{Grid, Stored};
use super::outline::Outline;
use super::{limits, workbook};
use crate::error::unknown;
use crate::{Error, Result};

/// Options that settle what a file leaves open.
#[derive(Clone, Debug, Default, clap::Args, serde::Serialize, serde::Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Reading {
    /// The decimal mark, for a file in which 1,234 could mean either [default: as the cells show]
    #[arg(long, value_name = "MARK")]
    pub decimal: Option<Decimal>,
    /// A workbook's sheet, by name or number [default: the only one with a table]
    #[arg(long, value_name = "SHEET")]
    pub sheet: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Table {
    /// The file's name, or a built-in table's, as messages show it.
    pub name: String,
    pub builtin: Option<&'static BuiltIn>,
    pub headers: Vec<String>,
    /// What was skipped, and why.
    pub notices: Vec<String>,
    pub(super) reading: Reading,
    grid: Arc<Grid>,
    header: usize,
    /// The grid's rows and columns that make the table.
    rows: Vec<usize>,
    columns: Vec<usize>,
    /// Columns that were filled or derived. They replace the grid's, or follow them.
    changed: HashMap<usize, Vec<(Stored, String)>>,
    evidence: OnceLock<Option<Decimal>>,
}

impl Table {
    /// Reads a file, `-` for standard input, or a built-in table. A file wins over a built-in name.
    pub fn open(source: &Path, reading: &Reading) -> Result<Self> {
        let load = |name: &Path, stream: &mut dyn Read| {
            let mut bytes = Vec::new();
            stream.take(limits::BYTES + 1).read_to_end(&mut bytes).map_err(Error::reading(name))?;
            Self::from_bytes(&name.display().to_string(), &bytes, reading)
        };
        match builtin::ALL.iter().find(|table| source == table.name && !source.is_file()) {
            Some(builtin) => {
                let table = Self::from_bytes(
                    &builtin.label(),
                    (builtin.csv)().as_bytes(),
                    &Reading::default(),
                )?;
                Ok(Self { builtin: Some(builtin), ..table })
            }
            None if source == "-" => load(Path::new("standard input"), &mut std::io::stdin()),
            None => load(source, &mut std::fs::File::open(source).map_err(Error::reading(source))?),
        }
    }

    pub fn from_bytes(name: &str, bytes: &[u8], reading: &Reading) -> Result<Self> {
        let fault = |problem| Error::Table { table: name.into(), problem };
        limits::check(bytes.len(), limits::BYTES as usize, "bytes").map_err(fault)?;
        let grid = match (workbook::is_workbook(bytes), reading.sheet.as_deref()) {
            (true, sheet) => workbook::read(bytes, sheet),
            (false, None) => Grid::from_csv(bytes),
            (false, Some(_)) => Err("--sheet is for workbooks, and this is text".into()),
        };
        let grid = Arc::new(grid.map_err(fault)?);
        let Outline { header, rows, notices } = Outline::find(&grid).map_err(fault)?;
        let is_used = |&column: &usize| {
            std::iter::once(&header).chain(&rows).any(|&row| !grid.cell(row, column).is_empty())
        };
        // A sheet's rows end at their last value, and a remark may stand beyond the header's.
        let widths = rows
            .iter()
            .filter(|_| grid.sheet.is_some())
            .chain([&header])
            .map(|&row| grid.width(row));
        let columns: Vec<usize> = (0..widths.max().unwrap_or(0)).filter(is_used).collect();
        let title = |&column: &usize| match grid.cell(header, column) {
            "" => format!("column {}", column + 1),
            text => text.split_whitespace().collect::<Vec<_>>().join(" "),
        };
        let headers = columns.iter().map(title).collect();
        let (name, reading, evidence) = (name.into(), reading.clone(), OnceLock::new());
        let table = Self {
            name,
            builtin: None,
            headers,
            notices,
            reading,
            grid,
            header,
            rows,
            columns,
            changed: HashMap::new(),
            evidence,
        };
        table.check_shape()?;
        Ok(table)
    }

    /// One row without columns, to which some are then added.
    pub fn one_row(name: &str) -> Self {
        let mut grid = Grid::default();
        drop(grid.push(1, [(Stored::Text, name)].into_iter()));
        Self {
            name: name.into(),
            builtin: None,
            headers: Vec::new(),
            notices: Vec::new(),
            reading: Reading::default(),
            grid: Arc::new(grid),
            header: 0,
            rows: vec![0],
            columns: Vec::new(),
            changed: HashMap::new(),
            evidence: OnceLock::new(),
        }
    }

    /// That many copies of one row.
    pub fn repeated(&self, row: usize, count: usize) -> Self {
        let changed = self
            .changed
            .iter()
            .map(|(&column, cells)| (column, vec![cells[row].clone(); count]))
            .collect();
        Self {
            evidence: self.decimal().into(),
            rows: vec![self.rows[row]; count],
            changed,
            ..self.clone()
        }
    }

    /// Replaces the column of that name, or adds one, with cells that do not come from the file.
    pub fn set_texts(&mut self, name: &str, texts: impl Iterator<Item = String>) {
        self.set_column(name, texts.map(|text| Self::stored(&text)).collect());
    }

    /// Per row, its cells in the named columns, without what tells equal labels apart.
    pub fn keys(&self, names: &[String]) -> Result<Vec<Vec<String>>> {
        let columns = self.require_all(names, "--group")?;
        Ok((0..self.rows())
            .map(|row| columns.iter().map(|&column| fold_name(self.cell(row, column))).collect())
            .collect())
    }

    fn check_shape(&self) -> Result<()> {
        let mut seen = HashMap::new();
        let repeats: Vec<_> = self
            .headers
            .iter()
            .zip(&self.columns)
            .filter_map(|(name, column)| Some((name, seen.insert(name, column)? + 1, column + 1)))
            .collect();
        if let Some((name, first, second)) = repeats.first() {
            let advice = if 2 * repeats.len() >= self.headers.len() {
                "this is not one table but several side by side; stack them under one header"
            } else {
                "rename one"
            };
            return Err(self
                .fault(format!("columns {first} and {second} are both named `{name}`: {advice}")));
        }
        if self.grid.sheet.is_some() {
            return Ok(());
        }
        let (width, needed) =
            (self.grid.width(self.header), self.columns.last().map_or(0, |last| last + 1));
        for (index, &row) in self.rows.iter().enumerate() {
            let found = self.grid.width(row);
            if found < needed {
                let column = self.columns.partition_point(|&column| column < found);
                let problem =
                    format!("the row ends before this column, with {found} of {needed} cells");
                return Err(self.cell_fault(index, column, problem));
            }
            if self.grid.cells(row).skip(width).any(|cell| !cell.is_empty()) {
                return Err(self.fault(format!(
                    "row {} has {found} cells, but the header has {width}; quote any cell that holds the separator",
                    self.grid.number(row)
                )));
            }
        }
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.rows.len()
    }

    pub fn all_rows(&self) -> Vec<usize> {
        (0..self.rows()).collect()
    }

    fn entry(&self, row: usize, column: usize) -> (Stored, &str) {
        match self.changed.get(&column) {
            Some(cells) => (cells[row].0, &cells[row].1),
            None => (
                self.grid.stored(self.rows[row], self.columns[column]),
                self.grid.cell(self.rows[row], self.columns[column]),
            ),
        }
    }

    pub fn cell(&self, row: usize, column: usize) -> &str {
        self.entry(row, column).1
    }

    pub(super) fn read(&self, row: usize, column: usize) -> Cell<'_> {
        let (stored, text) = self.entry(row, column);
        stored.read(text)
    }

    pub(super) fn stored_cell(&self, row: usize, column: usize) -> (Stored, String) {
        let (stored, text) = self.entry(row, column);
        (stored, text.into())
    }

    /// A cell that does not come from the file, so that a number in it has a decimal point.
    pub(super) fn stored(text: &str) -> (Stored, String) {
        (if text.parse::<f64>().is_ok() { Stored::Number } else { Stored::Text }, text.into())
    }

    /// Replaces the column of that name, or adds one.
    pub(super) fn set_column(&mut self, name: &str, cells: Vec<(Stored, String)>) {
        let column = self.find(name).unwrap_or_else(|| {
            self.headers.push(name.into());
            self.headers.len() - 1
        });
        self.changed.insert(column, cells);
    }

    pub(super) fn added_columns(&self) -> std::ops::Range<usize> {
        self.columns.len()..self.headers.len()
    }

    /// The number that a spreadsheet shows beside a row.
    pub fn row_number(&self, row: usize) -> usize {
        self.grid.number(self.rows[row])
    }

    pub(super) fn is_named(&self, column: usize) -> bool {
        self.columns.get(column).is_none_or(|&own| !self.grid.cell(self.header, own).is_empty())
    }

    /// The column of that name or, failing that, the only one that differs just in case and spaces.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.headers.iter().position(|header| header == name).or_else(|| {
            let folded = fold_name(name);
            let mut alike = (0..self.headers.len())
                .filter(|&column| fold_name(&self.headers[column]) == folded);
            alike.next().filter(|_| alike.next().is_none())
        })
    }

    /// As [`Self::find`], with an error that names the option at fault.
    pub fn require(&self, name: &str, option: &str) -> Result<usize> {
        let known = self.headers.iter().map(String::as_str);
        self.find(name)
            .ok_or_else(|| self.fault(format!("{option}: {}", unknown("column", name, known))))
    }

    pub(super) fn require_all(
        &self,
        names: &[impl AsRef<str>],
        option: &str,
    ) -> Result<Vec<usize>> {
        // A list is cut at commas, which a name may also hold.
        let (mut found, mut rest) = (Vec::new(), names);
        while let Some(first) = rest.first() {
            let joined = |count: usize| {
                self.find(&rest[..count].iter().map(AsRef::as_ref).collect::<Vec<_>>().join(","))
                    .map(|column| (count, column))
            };
            let (count, column) = (1..=rest.len().min(4)).find_map(joined).map_or_else(
                || self.require(first.as_ref(), option).map(|column| (1, column)),
                Ok,
            )?;
            found.push(column);
            rest = &rest[count..];
        }
        Ok(found)
    }

    /// The decimal mark that the table's cells prove, if they agree on one.
    pub(super) fn decimal(&self) -> Option<Decimal> {
        *self.evidence.get_or_init(|| {
            let cells = self.rows.iter().flat_map(|&row| {
                self.columns.iter().map(move |&column| self.grid.read(row, column))
            });
            let mut marks = cells.filter_map(Cell::evidence);
            marks.next().filter(|&first| marks.all(|mark| mark == first))
        })
    }

    pub(super) fn separator(&self) -> Option<char> {
        self.grid.separator
    }

    pub(super) fn how_read(&self) -> HowRead {
        let Grid { sheet, encoding, separator, .. } = &*self.grid;
        let decimal = self.reading.decimal.or(self.decimal());
        HowRead {
            sheet: sheet.clone(),
            encoding: *encoding,
            separator: *separator,
            decimal,
            header_row: self.grid.number(self.header),
        }
    }

    pub(super) fn fault(&self, problem: String) -> Error {
        Error::Table { table: self.name.clone(), problem }
    }

    pub(crate) fn cell_fault(&self, row: usize, column: usize, problem: String) -> Error {
        Error::Cell {
            table: self.name.clone(),
            row: self.row_number(row),
            column: self.headers[column].clone(),
            problem,
        }
    }
}
