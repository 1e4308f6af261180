//! Writing tables and files.

use std::borrow::Cow;
use std::io::Write;
use std::path::Path;

use super::cell::Cell;
use crate::{Error, Result};

/// A CSV file built in memory.
pub struct CsvText(csv::Writer<Vec<u8>>);

impl CsvText {
    pub fn new(header: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut text = Self(csv::WriterBuilder::new().flexible(true).from_writer(Vec::new()));
        text.row(header);
        text
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        // Writing to memory cannot fail.
        cells.into_iter().for_each(|cell| drop(self.0.write_field(&*inert(cell.as_ref()))));
        drop(self.0.write_record(None::<&[u8]>));
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0.into_inner().unwrap_or_default()
    }

    pub fn save(self, path: &Path) -> Result<()> {
        write_atomically(path, &self.into_bytes())
    }
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula.
fn inert(text: &str) -> Cow<'_, [u8]> {
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) && Cell::read(text) == Cell::Text {
        format!("'{text}").into_bytes().into()
    } else {
        text.as_bytes().into()
    }
}

/// Writes the whole file or leaves what was there, making its folder if need be.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let write = || {
        std::fs::create_dir_all(folder)?;
        // Opened as any new file is, so that it gets the user's usual permissions.
        let mut file =
            tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(Error::writing(path))
}
