//! Writing tables and files.

use std::borrow::Cow;
use std::io::{ErrorKind, Write};
use std::path::Path;

use tempfile::NamedTempFile;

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
    let persist =
        |file: NamedTempFile| file.persist(path).map(drop).map_err(|failure| failure.error);
    staged(path, bytes).and_then(persist).map_err(Error::writing(path))
}

/// The same, but refuses a path that is taken.
pub fn write_new(path: &Path, bytes: &[u8]) -> Result<()> {
    let persist = |file: NamedTempFile| {
        file.persist_noclobber(path).map(drop).map_err(|failure| failure.error)
    };
    staged(path, bytes).and_then(persist).map_err(|cause| match cause.kind() {
        ErrorKind::AlreadyExists if path.exists() => {
            Error::Usage(format!("{} exists; choose another --out, or remove it", path.display()))
        }
        _ => Error::writing(path)(cause),
    })
}

pub fn json_bytes(value: &impl serde::Serialize) -> Result<Vec<u8>> {
    let text = serde_json::to_string_pretty(value)
        .map_err(|cause| Error::Failed(format!("cannot write JSON: {cause}")))?;
    Ok((text + "\n").into_bytes())
}

pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = std::fs::read(path).map_err(Error::reading(path))?;
    serde_json::from_slice(&bytes)
        .map_err(|cause| Error::Usage(format!("{} is damaged: {cause}", path.display())))
}

fn staged(path: &Path, bytes: &[u8]) -> std::io::Result<NamedTempFile> {
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    // Opened as any new file is, so that it gets the user's usual permissions.
    let mut file =
        tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    file.as_file_mut().write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file)
}

/// A figure in a CSV file, blank where it is undefined.
pub fn figure_cell(figure: Option<f64>) -> String {
    figure.map(|figure| figure.to_string()).unwrap_or_default()
}
