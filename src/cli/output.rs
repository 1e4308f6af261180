//! Results to stdout; notices and progress to stderr.

use std::io::{ErrorKind, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use comfy_table::{CellAlignment, presets};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::models::Observer;
pub use crate::numeric::{figure, ratio};
use crate::study::Progress;
use crate::{Error, Result};

/// A reader that has gone, such as `head`, is no error.
pub fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut out = std::io::stdout().lock();
    match out.write_all(bytes.as_ref()).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Error::writing(Path::new("standard output"))(cause))
        }
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(crate::data::json_bytes(value)?)
}

pub fn remark(label: &str, text: &str) {
    // With stderr gone there is nowhere to complain.
    writeln!(std::io::stderr(), "{label}: {text}").ok();
}

/// Aligned columns, of which the first `words` are flush left and the rest flush right.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>, words: usize) -> String {
    let mut table = comfy_table::Table::new();
    table.load_preset(presets::NOTHING).set_header(header).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_cell_alignment(if index < words {
            CellAlignment::Left
        } else {
            CellAlignment::Right
        });
    }
    table.trim_fmt() + "\n"
}

/// Notices as lines, and a bar per model where stderr is a terminal.
pub struct Terminal;

struct Bar {
    bar: ProgressBar,
    done: Mutex<f64>,
}

const BAR_STEPS: u64 = 1000;

impl Progress for Terminal {
    fn notice(&self, text: &str) {
        remark("note", text);
    }

    fn fitting(&self, model: &str) -> Arc<dyn Observer> {
        let style = ProgressStyle::with_template("{prefix:>16} {wide_bar} {percent:>3}% {eta:>4}")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::new(BAR_STEPS)
            .with_style(style)
            .with_prefix(model.to_owned())
            .with_finish(ProgressFinish::AndClear);
        Arc::new(Bar { bar, done: Mutex::new(0.0) })
    }
}

impl Observer for Bar {
    fn advance(&self, share: f64) {
        let mut done = self.done.lock().unwrap_or_else(PoisonError::into_inner);
        *done += share;
        self.bar.set_position((*done * BAR_STEPS as f64) as u64);
    }
}
