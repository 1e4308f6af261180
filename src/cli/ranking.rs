//! What `cv` and `run` print.

use super::output::{self, figure};
use crate::data::split::Scheme;
use crate::study::{Comparison, ModelResult, RankBy};
use crate::{Error, Result};

fn heading(comparison: &Comparison) -> String {
    let Comparison { data, rows, test_rows, target, folds, repeats, seed, device, .. } = comparison;
    let scheme = match comparison.split {
        Scheme::ThreeWay => "one validation part".into(),
        Scheme::Loo => "leave-one-out cross-validation".into(),
        Scheme::Random => format!("{folds}-fold cross-validation"),
        other => format!("{folds}-fold cross-validation ({})", format!("{other:?}").to_lowercase()),
    };
    let repeated =
        if *repeats > 1 { format!(", repeated {repeats} times,") } else { String::new() };
    let parts = if *test_rows > 0 {
        format!(" of {} rows, with {test_rows} set aside as a test,", rows - test_rows)
    } else {
        String::new()
    };
    format!(
        "{data}: {rows} rows, {target} from {}\n{scheme}{repeated}{parts} on {device} with seed {seed}\n",
        comparison.features.join(", ")
    )
}

fn table(comparison: &Comparison) -> String {
    let mut rows = comparison.standings();
    let header = rows.remove(0);
    output::table(&header.iter().map(String::as_str).collect::<Vec<_>>(), rows, 2)
}

/// What the scores mean, and how far to trust the winner.
fn verdict(comparison: &Comparison) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(families) = comparison
        .families
        .as_ref()
        .filter(|_| comparison.models.iter().any(|result| result.cv_unseen_group.is_some()))
    {
        let (count, columns) = (families.count, families.columns.join(", "));
        if families.named {
            lines.push(format!(
                "Every score is on unseen families: no split parts any of the {count} in {columns}."
            ));
        } else {
            lines.push(format!("The rows form {count} families with equal {columns}."));
            lines.push(
                "The usual score is what to expect on a new row of a family that is in the table."
                    .into(),
            );
            lines.push(
                "The unseen score holds whole families out, and is what to expect on a new family."
                    .into(),
            );
        }
    }
    lines.extend(comparison.warning.iter().map(|warning| format!("Warning: {warning}.")));
    if let Some(test) = comparison.paired_tests.first().filter(|test| test.plain.is_some()) {
        let [plain, corrected] =
            [test.plain, test.corrected].map(|own| own.map_or(1.0, |own| own.p_value));
        let (lead, score) = (
            if test.is_clear() { "clear" } else { "not clear" },
            if comparison.rank_by == RankBy::Unseen { "unseen RMSE" } else { "RMSE" },
        );
        let [plain, corrected] = [plain, corrected]
            .map(|p| if p < 0.001 { "p < 0.001".into() } else { format!("p = {p:.3}") });
        let [first, second] = &test.models;
        lines.push(format!("The lead of {first} over {second} in {score} is {lead}: {corrected} corrected, {plain} plain."));
    }
    lines.extend(comparison.best().and_then(|winner| {
        Some(format!("{}: {}", winner.model, winner.intervals.as_ref()?.sentence()?))
    }));
    lines
}

/// A model's diagnostics and the studies that were asked for.
fn details(result: &ModelResult) -> impl Iterator<Item = String> {
    let list = |title: &str, parts: Vec<String>| {
        (!parts.is_empty()).then(|| format!("{}: {title}{}", result.model, parts.join(", ")))
    };
    let shuffled = result.permutation_test.iter().map(|test| {
        format!("p = {:.4} against {} runs with shuffled targets", test.p_value, test.null_r2.len())
    });
    let lines = [
        list(
            "",
            result
                .diagnostics
                .iter()
                .map(|(name, value)| format!("{name} {}", figure(Some(*value))))
                .collect(),
        ),
        list(
            "tuned within each fold; one search chose ",
            result.tuned.iter().map(|own| own.summary(&result.params)).collect(),
        ),
        list("", shuffled.collect()),
        list(
            "RMSE by training rows: ",
            result
                .learning_curve
                .iter()
                .map(|point| {
                    format!("{} at {:.0}", figure(Some(point.cv.rmse)), point.training_rows)
                })
                .collect(),
        ),
        list(
            "RMSE by folds: ",
            result
                .fold_counts
                .iter()
                .map(|count| format!("{} at {}", figure(Some(count.cv.rmse)), count.folds))
                .collect(),
        ),
    ];
    lines.into_iter().flatten()
}

fn text(comparison: &Comparison) -> String {
    let mut lines = vec![heading(comparison), table(comparison)];
    lines.extend(verdict(comparison).into_iter().chain(comparison.models.iter().flat_map(details)));
    for own in &comparison.explanations {
        let leaders: Vec<&str> =
            own.ranking.iter().take(5).map(|own| own.feature.as_str()).collect();
        lines.push(format!("{}: driven most by {}", own.model, leaders.join(", ")));
    }
    lines.extend(
        comparison
            .reduction
            .iter()
            .map(|own| format!("\n{}", super::explain::reduction(own).trim_end())),
    );
    lines.join("\n") + "\n"
}

/// Prints what there is, and then fails if a model did.
pub fn print(comparison: &Comparison, json: bool) -> Result<()> {
    let parts: Vec<String> = comparison
        .all_parts()
        .map(|own| {
            own.part.iter().map(|name| format!("== {name} ==\n")).collect::<String>() + &text(own)
        })
        .collect();
    let mut text = format!("{}fingerprint {}\n", parts.join("\n"), comparison.fingerprint);
    text.extend(comparison.out.iter().map(|out| format!("results in {}\n", out.display())));
    text.extend(
        comparison
            .out
            .iter()
            .map(|out| out.join("report.html"))
            .filter(|own| own.exists())
            .map(|own| format!("open {}\n", own.display())),
    );
    if json { output::print_json(comparison) } else { output::print(text) }?;
    let failures = comparison
        .all_parts()
        .flat_map(|own| &own.models)
        .filter_map(|result| Some(format!("{}: {}", result.model, result.error.as_ref()?)));
    failures
        .reduce(|all, next| all + "\n" + &next)
        .map_or(Ok(()), |failures| Err(Error::Failed(failures)))
}
