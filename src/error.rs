//! The library's one error type.

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// An option, a hyperparameter or a study file is wrong.
    #[error("{0}")]
    Usage(String),
    #[error("{table}: {problem}")]
    Table { table: String, problem: String },
    /// `row` is the one that a spreadsheet shows, so the header is usually row 1.
    #[error("{table}: row {row}, column `{column}`: {problem}")]
    Cell { table: String, row: usize, column: String, problem: String },
    #[error("cannot load the model {}: {problem}", path.display())]
    Checkpoint { path: PathBuf, problem: String },
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: Arc<std::io::Error> },
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: Arc<std::io::Error> },
    /// A device failed after it was opened.
    #[error("{0}")]
    Device(String),
    #[error("training diverged in epoch {epoch}; try a lower learning_rate")]
    Diverged { epoch: usize },
    /// What `verify` found.
    #[error("the run does not reproduce. First difference, in the {0}")]
    Differs(String),
    /// A model, or a check of one, gave no usable result.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// Whether the caller's input is at fault, and not the run.
    pub fn is_bad_input(&self) -> bool {
        !matches!(
            self,
            Self::Write { .. } | Self::Device(_) | Self::Diverged { .. } | Self::Failed(_)
        )
    }

    /// For `map_err` on a read of `path`.
    pub fn reading(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::Read { path: path.into(), cause: Arc::new(cause) }
    }

    /// For `map_err` on a write to `path`.
    pub fn writing(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::Write { path: path.into(), cause: Arc::new(cause) }
    }
}

/// Words an unknown name: with the nearest known one if any is near, else with all of them.
pub(crate) fn unknown<'a>(
    what: &str,
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> String {
    const LISTED: usize = 40;
    let known: Vec<&str> = known.into_iter().collect();
    let likeness = |other: &str| strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase());
    let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let hint = match nearest {
        None => "there are none".into(),
        Some(nearest) if likeness(nearest) > 0.75 => format!("did you mean `{nearest}`?"),
        Some(_) if known.len() > LISTED => {
            format!("choose from {}, ...", known[..LISTED].join(", "))
        }
        Some(_) => format!("choose from {}", known.join(", ")),
    };
    format!("unknown {what} `{name}`; {hint}")
}
