//! A table of text cells with named columns.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;
use std::sync::OnceLock;

use super::builtin::{self, BuiltIn};
use super::cell::{Cell, Decimal, fold_name};
use super::grid::Grid;
use super::outline::Outline;
use crate::error::unknown;
use crate::{Error, Result};

/// Options that settle what a file leaves open.
#[derive(Clone, Debug, Default, clap::Args, serde::Serialize, serde::Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Reading {
    /// The decimal mark, for a file in which 1,234 could mean either [default: as the cells show]
    #[arg(long, value_name = "MARK")]
    pub decimal: Option<Decimal>,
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
    grid: Grid,
    header: usize,
    /// The grid's rows and columns that make the table.
    rows: Vec<usize>,
    columns: Vec<usize>,
    evidence: OnceLock<Option<Decimal>>,
}

impl Table {
    /// Reads a file, `-` for standard input, or a built-in table. A file wins over a built-in name.
    pub fn open(source: &Path, reading: &Reading) -> Result<Self> {
        if source == "-" {
            let mut bytes = Vec::new();
            std::io::stdin()
                .read_to_end(&mut bytes)
                .map_err(Error::reading(Path::new("standard input")))?;
            return Self::from_bytes("standard input", &bytes, reading);
        }
        match builtin::ALL.iter().find(|table| source == table.name && !source.is_file()) {
            Some(builtin) => {
                let table = Self::from_bytes(
                    &builtin.label(),
                    (builtin.csv)().as_bytes(),
                    &Reading::default(),
                )?;
                Ok(Self { builtin: Some(builtin), ..table })
            }
            None => {
                let bytes = std::fs::read(source).map_err(Error::reading(source))?;
                Self::from_bytes(&source.display().to_string(), &bytes, reading)
            }
        }
    }

    pub fn from_bytes(name: &str, bytes: &[u8], reading: &Reading) -> Result<Self> {
        let fault = |problem| Error::Table { table: name.into(), problem };
        let grid = Grid::from_csv(bytes).map_err(fault)?;
        let Outline { header, rows, notices } = Outline::find(&grid).map_err(fault)?;
        let is_used = |&column: &usize| {
            std::iter::once(&header).chain(&rows).any(|&row| !grid.cell(row, column).is_empty())
        };
        let columns: Vec<usize> = (0..grid.width(header)).filter(is_used).collect();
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
            evidence,
        };
        table.check_shape()?;
        Ok(table)
    }

    fn check_shape(&self) -> Result<()> {
        let mut seen = HashMap::new();
        for (name, column) in self.headers.iter().zip(&self.columns) {
            if let Some(first) = seen.insert(name, column) {
                let (first, second) = (first + 1, column + 1);
                return Err(self.fault(format!(
                    "columns {first} and {second} are both named `{name}`; rename one"
                )));
            }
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

    pub fn cell(&self, row: usize, column: usize) -> &str {
        self.grid.cell(self.rows[row], self.columns[column])
    }

    /// The number that a spreadsheet shows beside a row.
    pub fn row_number(&self, row: usize) -> usize {
        self.grid.number(self.rows[row])
    }

    pub(super) fn is_named(&self, column: usize) -> bool {
        !self.grid.cell(self.header, self.columns[column]).is_empty()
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

    /// The decimal mark that the table's cells prove, if they agree on one.
    pub(super) fn decimal(&self) -> Option<Decimal> {
        *self.evidence.get_or_init(|| {
            let cells = self.rows.iter().flat_map(|&row| self.grid.cells(row));
            let mut marks = cells.filter_map(|cell| Cell::read(cell).evidence());
            marks.next().filter(|&first| marks.all(|mark| mark == first))
        })
    }

    pub fn separator(&self) -> Option<char> {
        self.grid.separator
    }

    pub fn encoding(&self) -> Option<&'static str> {
        self.grid.encoding
    }

    pub(super) fn fault(&self, problem: String) -> Error {
        Error::Table { table: self.name.clone(), problem }
    }

    pub(super) fn cell_fault(&self, row: usize, column: usize, problem: String) -> Error {
        Error::Cell {
            table: self.name.clone(),
            row: self.row_number(row),
            column: self.headers[column].clone(),
            problem,
        }
    }
}
