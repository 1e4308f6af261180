//! A folder of results. `docs/formats.md` specifies it. Earlier results are never overwritten.

use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::stages::Stages;
use super::{Comparison, HeldOut};
use crate::data::figure_cell as cell;
use crate::data::{CsvText, Dataset, json_bytes, write_atomically};
use crate::evaluate::Metrics;
use crate::{Error, Result};

/// Of the folder as a whole, and stated in `results.json`.
pub(super) const FORMAT_VERSION: u32 = 1;

pub(super) const LOGS: &str = "tensorboard";
const MODELS: &str = "models";
pub(super) const STUDY: &str = "study.toml";
pub(super) const LOCK: &str = "subgrade.lock";
const STAGES: &str = "unfinished";
pub(super) const RESULTS: &str = "results.json";
const RANKING: &str = "ranking.csv";
const FOLDS: &str = "folds.csv";
const PREDICTIONS: &str = "predictions.csv";
const CURVE: &str = "learning-curve.csv";
const COUNTS: &str = "fold-counts.csv";

/// Creates the first of `stem`, `stem-2`, ... that is free. `create` must fail on a taken path, so
/// that two processes cannot claim the same.
pub(super) fn claim(
    parent: &str,
    stem: &str,
    ending: &str,
    create: impl Fn(&Path) -> std::io::Result<()>,
) -> Result<PathBuf> {
    let parent = Path::new(parent);
    std::fs::create_dir_all(parent).map_err(Error::writing(parent))?;
    let mut path = parent.join(format!("{stem}{ending}"));
    for number in 2.. {
        match create(&path) {
            Ok(()) => break,
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
                path = parent.join(format!("{stem}-{number}{ending}"))
            }
            Err(cause) => return Err(Error::writing(&path)(cause)),
        }
    }
    Ok(path)
}

/// Takes a folder for results, making it if need be.
pub(super) fn open(folder: &Path) -> Result<()> {
    let taken = |name: &str| {
        Error::Usage(format!(
            "{} already holds {name}; choose another --out, or remove it",
            folder.display()
        ))
    };
    if let Some(name) = [
        RESULTS,
        RANKING,
        FOLDS,
        PREDICTIONS,
        CURVE,
        COUNTS,
        STUDY,
        MODELS,
        LOCK,
        "report.html",
        "figures",
        "parts",
        "explanations",
        "columns.csv",
        "correlations.csv",
        "reduction.csv",
        STAGES,
    ]
    .into_iter()
    .find(|name| folder.join(name).exists())
    {
        return Err(taken(name));
    }
    std::fs::create_dir_all(folder).map_err(Error::writing(folder))?;
    // Only one process can make this, which settles a race for the folder.
    std::fs::create_dir(folder.join(LOGS)).map_err(|cause| match cause.kind() {
        ErrorKind::AlreadyExists => taken(LOGS),
        _ => Error::writing(folder)(cause),
    })
}

/// Refuses a folder that holds anything but hidden files.
pub(super) fn require_empty(folder: &Path) -> Result<()> {
    let mut entries =
        std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
    match entries.find(|name| !name.as_encoded_bytes().starts_with(b".")) {
        Some(name) => Err(Error::Usage(format!(
            "{} already holds {}; choose another --out, or remove it",
            folder.display(),
            name.display()
        ))),
        None => Ok(()),
    }
}

pub(super) fn model(folder: &Path, name: &str) -> PathBuf {
    folder.join(MODELS).join(format!("{name}.safetensors"))
}

/// The folder of a run under way.
pub(super) struct RunFolder {
    pub path: PathBuf,
    pub is_resumed: bool,
    /// The system holds its lock for as long as this process lives.
    _guard: File,
}

impl RunFolder {
    /// `identity` tells this run from every other. Without `out` it takes the first folder under
    /// runs/ that the same run left unfinished, or else a new one.
    pub fn take(out: Option<&Path>, name: &str, identity: &str) -> Result<Self> {
        let mark = |path: &Path| path.join(STAGES).join(identity);
        let is_ours = |path: &Path| mark(path).is_file() && !path.join(RESULTS).exists();
        let hold = |path: &Path, is_resumed: bool| {
            let file = std::fs::create_dir_all(path.join(STAGES))
                .and_then(|()| File::options().create(true).append(true).open(mark(path)));
            let file = file.map_err(Error::writing(path))?;
            // Some network file systems have no locks, which should not stop a run.
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                return Err(Error::Usage(format!(
                    "another subgrade is running this study in {}",
                    path.display()
                )));
            }
            Ok(Self { path: path.into(), is_resumed, _guard: file })
        };
        let path = match out {
            Some(out) if is_ours(out) => return hold(out, true),
            Some(out) => out.into(),
            None => {
                let numbered = (1..).map(|number| {
                    Path::new("runs").join(if number == 1 {
                        name.into()
                    } else {
                        format!("{name}-{number}")
                    })
                });
                if let Some(idle) = numbered
                    .take_while(|path| path.exists())
                    .filter(|path| is_ours(path))
                    .find_map(|path| hold(&path, true).ok())
                {
                    return Ok(idle);
                }
                claim("runs", name, "", |path| std::fs::create_dir(path))?
            }
        };
        open(&path).and_then(|()| hold(&path, false))
    }

    /// The first part lies in the folder itself.
    pub fn part(&self, number: usize, name: Option<&str>) -> PathBuf {
        if number == 0 {
            self.path.clone()
        } else {
            self.path.join("parts").join(crate::report::slug(number, name.unwrap_or_default()))
        }
    }

    pub fn stages(&self, part: usize) -> Stages {
        Stages(Some(self.path.join(STAGES).join(format!("part-{part}"))))
    }

    /// Writes the file that says that the folder is whole.
    pub fn finish(self, comparison: &Comparison) -> Result<()> {
        write_atomically(&self.path.join(RESULTS), &json_bytes(comparison)?)?;
        drop(self._guard);
        std::fs::remove_dir_all(self.path.join(STAGES)).map_err(Error::writing(&self.path))
    }
}

pub(super) fn scores(metrics: Option<Metrics>) -> [String; Metrics::NAMES.len()] {
    metrics.map(|metrics| metrics.figures()).unwrap_or_default().map(cell)
}

/// The tables of the studies that were asked for.
fn write_studies(folder: &Path, comparison: &Comparison) -> Result<()> {
    let table = |file: &str, lead: &str, rows: Vec<(&str, f64, Metrics)>| {
        let mut text = CsvText::new(["model", lead].into_iter().chain(Metrics::NAMES));
        rows.iter().for_each(|&(model, value, metrics)| {
            text.row([model.into(), value.to_string()].into_iter().chain(scores(Some(metrics))))
        });
        if rows.is_empty() { Ok(()) } else { text.save(&folder.join(file)) }
    };
    let models = || comparison.models.iter();
    table(
        CURVE,
        "training_rows",
        models()
            .flat_map(|own| {
                own.learning_curve.iter().map(|point| (&*own.model, point.training_rows, point.cv))
            })
            .collect(),
    )?;
    table(
        COUNTS,
        "folds",
        models()
            .flat_map(|own| {
                own.fold_counts.iter().map(|count| (&*own.model, count.folds as f64, count.cv))
            })
            .collect(),
    )
}

pub(super) fn write(folder: &Path, data: &Dataset, comparison: &Comparison) -> Result<()> {
    let prefixed = HeldOut::SPLITS
        .into_iter()
        .flat_map(|split| Metrics::NAMES.map(|name| format!("{split}_{name}")));
    let mut ranking =
        CsvText::new(["rank", "model", "rank_score"].map(String::from).into_iter().chain(prefixed));
    for (rank, result) in comparison.ranked().into_iter().enumerate() {
        let lead = [(rank + 1).to_string(), result.model.clone(), cell(result.rank_score)];
        ranking.row(
            lead.into_iter().chain(
                [result.cv, result.cv_unseen_group, result.test].into_iter().flat_map(scores),
            ),
        );
    }
    let mut folds = CsvText::new(
        ["model", "repeat", "split", "fold", "rows"].into_iter().chain(Metrics::NAMES),
    );
    let mut predictions = CsvText::new([
        "row",
        "model",
        "repeat",
        "split",
        "fold",
        "family",
        "observed",
        "predicted",
    ]);
    for (result, (split, validation)) in comparison
        .models
        .iter()
        .flat_map(|result| result.held_out.splits().map(move |own| (result, own)))
    {
        for (fold, predicted) in validation.fitted() {
            let place = [
                result.model.clone(),
                (fold.repeat + 1).to_string(),
                split.into(),
                fold.label.clone(),
            ];
            let metrics = Metrics::of_rows(data, &fold.test, predicted);
            folds.row(
                place.iter().chain([&fold.test.len().to_string()]).chain(&scores(Some(metrics))),
            );
            for (&row, predicted) in fold.test.iter().zip(predicted) {
                let family =
                    data.families.as_ref().map(|families| families.label(row)).unwrap_or_default();
                let values = [family, data.target.values[row].to_string(), predicted.to_string()];
                predictions.row(
                    [&(data.origins[row] + 1).to_string()].into_iter().chain(&place).chain(&values),
                );
            }
        }
    }
    ranking.save(&folder.join(RANKING))?;
    folds.save(&folder.join(FOLDS))?;
    predictions.save(&folder.join(PREDICTIONS))?;
    write_studies(folder, comparison)
}
