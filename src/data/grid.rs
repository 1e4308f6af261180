//! A file's cells as text, before anything is known of their meaning.

use super::cell::Cell;
use super::limits;

/// Text that the dialect is judged on.
const SNIFFED_BYTES: usize = 4096;

/// What a workbook knows of a cell beyond its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stored {
    Text,
    /// Written with a decimal point, and not open to any other reading.
    Number,
    /// Without a value.
    Formula,
}

impl Stored {
    pub fn read(self, text: &str) -> Cell<'_> {
        match (self, Cell::read(text)) {
            (Self::Formula, _) => Cell::Formula,
            (Self::Number, Cell::Number { point, .. }) => {
                Cell::Number { point, comma: point, unit: "" }
            }
            (_, cell) => cell,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Grid {
    /// Every cell, trimmed, one after another.
    text: String,
    cell_ends: Vec<usize>,
    stored: Vec<Stored>,
    /// Per row that is not blank: where its cells end, and its number in a spreadsheet.
    rows: Vec<(usize, usize)>,
    pub separator: Option<char>,
    pub encoding: Option<&'static str>,
    pub sheet: Option<String>,
}

impl Grid {
    pub fn from_csv(bytes: &[u8]) -> Result<Self, String> {
        let label = csv_nose::detect_encoding(bytes).name;
        let encoding =
            encoding_rs::Encoding::for_label(label.as_bytes()).unwrap_or(encoding_rs::UTF_8);
        let (text, ..) = encoding.decode(bytes);
        if text.contains('\0') {
            return Err("this is not a text file; save the table as CSV".into());
        }
        if text.trim().is_empty() {
            return Err("the file is empty".into());
        }
        let separator = separator(&text)?;
        let mut grid = Self {
            separator: Some(separator.into()),
            encoding: Some(encoding.name()),
            ..Self::default()
        };
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        let (mut record, mut number) = (csv::StringRecord::new(), 0);
        loop {
            // The reader skips empty lines, which a spreadsheet counts.
            let start = reader.position().byte() as usize;
            let gap = text[start..].bytes().take_while(|byte| b"\r\n".contains(byte));
            let closes_last_row = start > 0 && text.as_bytes()[start - 1..].starts_with(b"\r\n");
            number += 1 + gap.filter(|&byte| byte == b'\n').count() - usize::from(closes_last_row);
            if !reader.read_record(&mut record).map_err(|cause| cause.to_string())? {
                return Ok(grid);
            }
            let raw = &text[start..reader.position().byte() as usize];
            if record.as_slice().contains('\n') && raw.matches('"').count() % 2 == 1 {
                return Err(format!("row {number} opens a quotation mark that is never closed"));
            }
            grid.push(number, record.iter().map(|text| (Stored::Text, text)))?;
        }
    }

    /// Adds a row, unless it is blank or passes a limit.
    pub fn push<'a>(
        &mut self,
        number: usize,
        cells: impl Iterator<Item = (Stored, &'a str)>,
    ) -> Result<(), String> {
        let (length, count) = (self.text.len(), self.cell_ends.len());
        for (column, (stored, cell)) in cells.enumerate() {
            let text = cell
                .trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}'));
            // Spreadsheets pad rows with empty cells, which do not count.
            if column >= limits::COLUMNS && text.is_empty() {
                continue;
            }
            limits::check(column + 1, limits::COLUMNS, "columns")?;
            self.text.push_str(text);
            self.cell_ends.push(self.text.len());
            self.stored.push(stored);
        }
        if self.text.len() == length {
            self.cell_ends.truncate(count);
            self.stored.truncate(count);
        } else {
            self.rows.push((self.cell_ends.len(), number));
        }
        // The header is not a row of data.
        limits::check(self.rows.len().saturating_sub(1), limits::ROWS, "rows")?;
        limits::check(self.cell_ends.len(), limits::CELLS, "cells")
    }

    pub fn height(&self) -> usize {
        self.rows.len()
    }

    pub fn number(&self, row: usize) -> usize {
        self.rows[row].1
    }

    fn start(&self, row: usize) -> usize {
        if row == 0 { 0 } else { self.rows[row - 1].0 }
    }

    pub fn width(&self, row: usize) -> usize {
        self.rows[row].0 - self.start(row)
    }

    /// Empty past the row's end.
    pub fn cell(&self, row: usize, column: usize) -> &str {
        if column >= self.width(row) {
            return "";
        }
        let at = self.start(row) + column;
        &self.text[if at == 0 { 0 } else { self.cell_ends[at - 1] }..self.cell_ends[at]]
    }

    pub fn stored(&self, row: usize, column: usize) -> Stored {
        if column < self.width(row) { self.stored[self.start(row) + column] } else { Stored::Text }
    }

    pub fn read(&self, row: usize, column: usize) -> Cell<'_> {
        self.stored(row, column).read(self.cell(row, column))
    }

    pub fn cells(&self, row: usize) -> impl Iterator<Item = &str> {
        (0..self.width(row)).map(move |column| self.cell(row, column))
    }
}

fn separator(text: &str) -> Result<u8, String> {
    let lines = text.split_inclusive(['\n', '\r']);
    let length = lines.enumerate().fold(0, |length, (index, line)| {
        if length < SNIFFED_BYTES || index < 8 { length + line.len() } else { length }
    });
    // The sniffer takes 20 ms to start, which is most of a `predict`.
    if !text[..length].contains([';', '\t', '|']) {
        return Ok(b',');
    }
    let sniffed = csv_nose::Sniffer::new().sniff_bytes(&text.as_bytes()[..length]);
    let found =
        sniffed.map_err(|cause| format!("this does not look like CSV: {cause}"))?.dialect.delimiter;
    // Any other guess is a character from within the cells of a single column.
    Ok(if b",;\t|".contains(&found) { found } else { b',' })
}
