//! Scores as the terminal and the page show them.

use super::{Comparison, Coverages, ModelResult};
use crate::evaluate::Metrics;
use crate::evaluate::intervals::Coverage;
use crate::numeric::{figure, ratio};

impl Comparison {
    /// The ranking as a table, with its header first.
    pub fn standings(&self) -> Vec<Vec<String>> {
        let has_unseen = self.models.iter().any(|result| result.held_out.unseen.is_some());
        let has_interval = self.models.iter().any(|result| result.unseen_interval.is_some());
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
            ("fold SD", self.folds > 1, &|result| {
                figure(result.cv_spread.as_ref().and_then(|spread| spread["rmse"].sd))
            }),
            ("MAE", true, &|result| figure(result.cv.map(|metrics| metrics.mae))),
            ("R²", true, &|result| r2(result.cv)),
            ("unseen RMSE", has_unseen, &|result| rmse(result.cv_unseen_group)),
            ("unseen R²", has_unseen, &|result| r2(result.cv_unseen_group)),
            ("95% over families", has_interval, &interval),
            ("test RMSE", self.test_rows > 0, &|result| rmse(result.test)),
            ("test R²", self.test_rows > 0, &|result| r2(result.test)),
            ("score", self.models.len() > 1, &|result| {
                result.rank_score.map_or("-".into(), |score| score.to_string())
            }),
            ("seconds", true, &|result| {
                result.seconds.map_or("-".into(), |seconds| format!("{seconds:.2}"))
            }),
        ];
        let shown = || columns.iter().filter(|(_, is_shown, _)| *is_shown);
        let rows = self.ranked().into_iter().enumerate().map(|(rank, result)| {
            let rank = result
                .scored(self.rank_by)
                .map_or(if result.error.is_some() { "failed" } else { "-" }.into(), |_| {
                    (rank + 1).to_string()
                });
            [rank, result.model.clone()]
                .into_iter()
                .chain(shown().map(|(.., cell)| cell(result)))
                .collect()
        });
        let header = ["rank", "model"].into_iter().chain(shown().map(|(name, ..)| *name));
        [header.map(String::from).collect()].into_iter().chain(rows).collect()
    }
}

impl Coverages {
    /// How intervals did on held-out rows.
    pub fn sentence(&self) -> Option<String> {
        let splits = [
            ("held-out rows", self.cv),
            ("rows of unseen families", self.unseen),
            ("test rows", self.test),
        ];
        let part = |(rows, own): (&str, Option<Coverage>)| {
            own.map(|own| {
                format!(
                    "{:.0}% of {rows} (mean width {})",
                    100.0 * own.coverage,
                    figure(Some(own.width))
                )
            })
        };
        let parts = splits.into_iter().filter_map(part).reduce(|all, next| all + ", " + &next)?;
        Some(format!("{}% intervals held {parts}", (1000.0 * self.level).round() / 10.0))
    }
}
