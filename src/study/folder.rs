//! A folder of results. `docs/formats.md` specifies it. Earlier results are never overwritten.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::job::Job;
use super::{Comparison, ModelResult};
use crate::data::split::Fold;
use crate::data::{CsvText, write_atomically};
use crate::evaluate::Metrics;
use crate::{Error, Result};

/// Of the folder as a whole, and stated in `results.json`.
pub(super) const FORMAT_VERSION: u32 = 1;

pub(super) const LOGS: &str = "tensorboard";
pub(super) const MODELS: &str = "models";
pub(super) const STUDY: &str = "study.toml";
const RESULTS: &str = "results.json";
const RANKING: &str = "ranking.csv";
const FOLDS: &str = "folds.csv";
const PREDICTIONS: &str = "predictions.csv";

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
    if let Some(name) = [RESULTS, RANKING, FOLDS, PREDICTIONS, STUDY, MODELS]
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

const SCORES: [&str; 3] = ["rmse", "mae", "r2"];

fn scores(metrics: Option<Metrics>) -> [String; SCORES.len()] {
    let figures = metrics.map_or([None; SCORES.len()], |metrics| {
        [Some(metrics.rmse), Some(metrics.mae), metrics.r2]
    });
    figures.map(|figure| figure.map(|figure| figure.to_string()).unwrap_or_default())
}

/// Each set of held-out rows that a model predicted, under the name of its split.
fn held_out(result: &ModelResult) -> impl Iterator<Item = (&'static str, &Fold, &[f64])> {
    let splits = [("cv", Some(&result.validation)), ("test", result.trial.as_ref())];
    splits.into_iter().flat_map(|(split, own)| {
        own.into_iter().flat_map(|own| own.fitted()).map(move |(fold, own)| (split, fold, own))
    })
}

pub(super) fn write(folder: &Path, job: &Job, comparison: &Comparison) -> Result<()> {
    let prefixed = |prefix: &'static str| SCORES.map(|score| format!("{prefix}_{score}"));
    let mut ranking = CsvText::new(
        ["rank", "model"]
            .map(String::from)
            .into_iter()
            .chain(prefixed("cv"))
            .chain(prefixed("test")),
    );
    for (rank, result) in comparison.ranked().into_iter().enumerate() {
        ranking.row(
            [(rank + 1).to_string(), result.model.into()]
                .into_iter()
                .chain(scores(result.cv))
                .chain(scores(result.test)),
        );
    }
    let mut folds =
        CsvText::new(["model", "repeat", "split", "fold", "rows"].into_iter().chain(SCORES));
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
    for result in &comparison.models {
        for (split, fold, predicted) in held_out(result) {
            let place = [
                result.model.into(),
                (fold.repeat + 1).to_string(),
                split.into(),
                fold.label.clone(),
            ];
            let metrics = Metrics::of_rows(&job.data, &fold.test, predicted);
            folds.row(
                place.iter().chain([&fold.test.len().to_string()]).chain(&scores(Some(metrics))),
            );
            for (&row, predicted) in fold.test.iter().zip(predicted) {
                let values =
                    [String::new(), job.data.target.values[row].to_string(), predicted.to_string()];
                predictions.row(
                    [&(job.data.origins[row] + 1).to_string()]
                        .into_iter()
                        .chain(&place)
                        .chain(&values),
                );
            }
        }
    }
    ranking.save(&folder.join(RANKING))?;
    folds.save(&folder.join(FOLDS))?;
    predictions.save(&folder.join(PREDICTIONS))?;
    // Last, so that a folder with this file is whole.
    write_atomically(
        &folder.join(RESULTS),
        format!("{:#}\n", serde_json::json!(comparison)).as_bytes(),
    )
}
