//! What `cv` and `run` print.

use super::output::{self, figure, ratio};
use crate::data::split::Scheme;
use crate::evaluate::Metrics;
use crate::study::{Comparison, Coverages, ModelResult, RankBy};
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
    let has_unseen = comparison.models.iter().any(|result| result.held_out.unseen.is_some());
    let has_interval = comparison.models.iter().any(|result| result.unseen_interval.is_some());
    let rmse = |metrics: Option<Metrics>| figure(metrics.map(|metrics| metrics.rmse));
    let r2 = |metrics: Option<Metrics>| ratio(metrics.and_then(|metrics| metrics.r2));
    let interval = |result: &ModelResult| {
        result
            .unseen_interval
            .and_then(|own| own.r2)
            .map_or("-".into(), |ends| ends.map(|end| ratio(Some(end))).join(" to "))
    };
    type Column<'a> = (&'a str, bool, &'a dyn Fn(&ModelResult) -> String);
    let columns: [Column; 11] = [
        ("RMSE", true, &|result| rmse(result.cv)),
        ("fold SD", comparison.folds > 1, &|result| {
            figure(result.cv_spread.as_ref().and_then(|spread| spread["rmse"].sd))
        }),
        ("MAE", true, &|result| figure(result.cv.map(|metrics| metrics.mae))),
        ("R²", true, &|result| r2(result.cv)),
        ("unseen RMSE", has_unseen, &|result| rmse(result.cv_unseen_group)),
        ("unseen R²", has_unseen, &|result| r2(result.cv_unseen_group)),
        ("95% over families", has_interval, &interval),
        ("test RMSE", comparison.test_rows > 0, &|result| rmse(result.test)),
        ("test R²", comparison.test_rows > 0, &|result| r2(result.test)),
        ("score", comparison.models.len() > 1, &|result| {
            result.rank_score.map_or("-".into(), |score| score.to_string())
        }),
        ("seconds", true, &|result| {
            result.seconds.map_or("-".into(), |seconds| format!("{seconds:.2}"))
        }),
    ];
    let shown = || columns.iter().filter(|(_, is_shown, _)| *is_shown);
    let rows = comparison.ranked().into_iter().enumerate().map(|(rank, result)| {
        let rank = result
            .scored(comparison.rank_by)
            .map_or(if result.error.is_some() { "failed" } else { "-" }.into(), |_| {
                (rank + 1).to_string()
            });
        [rank, result.model.clone()]
            .into_iter()
            .chain(shown().map(|(.., cell)| cell(result)))
            .collect()
    });
    output::table(
        &["rank", "model"].into_iter().chain(shown().map(|(name, ..)| *name)).collect::<Vec<_>>(),
        rows,
        2,
    )
}

/// How intervals did on held-out rows.
pub fn coverage(intervals: &Coverages) -> Option<String> {
    let splits = [
        ("held-out rows", intervals.cv),
        ("rows of unseen families", intervals.unseen),
        ("test rows", intervals.test),
    ];
    let part = |(rows, own): (&str, Option<crate::evaluate::intervals::Coverage>)| {
        own.map(|own| {
            format!(
                "{:.0}% of {rows} (mean width {})",
                100.0 * own.coverage,
                figure(Some(own.width))
            )
        })
    };
    let parts = splits.into_iter().filter_map(part).reduce(|all, next| all + ", " + &next)?;
    Some(format!("{}% intervals held {parts}", (1000.0 * intervals.level).round() / 10.0))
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
            if corrected < 0.05 { "clear" } else { "not clear" },
            if comparison.rank_by == RankBy::Unseen { "unseen RMSE" } else { "RMSE" },
        );
        let [plain, corrected] = [plain, corrected]
            .map(|p| if p < 0.001 { "p < 0.001".into() } else { format!("p = {p:.3}") });
        let [first, second] = &test.models;
        lines.push(format!("The lead of {first} over {second} in {score} is {lead}: {corrected} corrected, {plain} plain."));
    }
    let winner =
        comparison.models.iter().find(|result| Some(&result.model) == comparison.winner.as_ref());
    lines.extend(winner.and_then(|winner| {
        Some(format!("{}: {}", winner.model, coverage(winner.intervals.as_ref()?)?))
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
    lines.push(format!("fingerprint {}", comparison.fingerprint));
    lines.extend(comparison.out.iter().map(|out| format!("results in {}", out.display())));
    lines.join("\n") + "\n"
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
