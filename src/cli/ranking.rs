//! The ranked table that `cv` and `run` print.

use super::output::{self, figure};
use crate::evaluate::Metrics;
use crate::study::Comparison;
use crate::{Error, Result};

fn scores(metrics: Option<Metrics>) -> [String; 3] {
    let r2 = metrics.and_then(|metrics| metrics.r2);
    let r2 = r2.filter(|r2| *r2 > -100.0).map_or_else(|| figure(r2), |r2| format!("{r2:.3}"));
    [figure(metrics.map(|metrics| metrics.rmse)), figure(metrics.map(|metrics| metrics.mae)), r2]
}

fn text(comparison: &Comparison) -> String {
    let Comparison {
        data, rows, test_rows, target, folds, repeats, seed, device, fingerprint, ..
    } = comparison;
    let mut text =
        format!("{data}: {rows} rows, {target} from {}\n", comparison.features.join(", "));
    text += &format!("{folds}-fold cross-validation");
    if *repeats > 1 {
        text += &format!(", repeated {repeats} times,");
    }
    if *test_rows > 0 {
        text += &format!(" of {} rows, with {test_rows} set aside as a test,", rows - test_rows);
    }
    text += &format!(" on {device} with seed {seed}\n\n");

    let mut header = vec!["rank", "model", "RMSE", "MAE", "R²"];
    if *test_rows > 0 {
        header.extend(["test RMSE", "test MAE", "test R²"]);
    }
    header.push("seconds");
    let rows = comparison.ranked().into_iter().enumerate().map(|(rank, result)| {
        let mut cells = vec![
            result.cv.map_or("failed".into(), |_| (rank + 1).to_string()),
            result.model.into(),
        ];
        cells.extend(scores(result.cv));
        if *test_rows > 0 {
            cells.extend(scores(result.test));
        }
        cells.push(format!("{:.2}", result.seconds));
        cells
    });
    text += &output::table(&header, rows, 2);
    for result in &comparison.models {
        for (name, value) in &result.diagnostics {
            text += &format!("{}: {name} {}\n", result.model, figure(Some(*value)));
        }
    }
    text += &format!("\nfingerprint {fingerprint}\n");
    if let Some(out) = &comparison.out {
        text += &format!("results in {}\n", out.display());
    }
    text
}

/// Prints what there is, and then fails if a model did.
pub fn print(comparison: &Comparison, json: bool) -> Result<()> {
    if json { output::print_json(comparison) } else { output::print(text(comparison)) }?;
    let failures = comparison
        .models
        .iter()
        .filter_map(|result| Some(format!("{}: {}", result.model, result.error.as_ref()?)));
    failures
        .reduce(|all, next| all + "\n" + &next)
        .map_or(Ok(()), |failures| Err(Error::Failed(failures)))
}
