//! A study's findings in plain words.

use super::{Exhibit, ModelResult, RankBy, listed};
use crate::evaluate::Metrics;
use crate::explain::correlated;
use crate::numeric::{figure, ratio};

const MOST_DRIVERS: usize = 3;
/// An error on unseen families this many times the usual one is a trap.
const FLATTERY: f64 = 1.5;

impl Exhibit<'_> {
    fn error(&self, metrics: Metrics) -> String {
        let unit =
            self.unit(&self.comparison.target).map(|unit| format!(" {unit}")).unwrap_or_default();
        format!("RMSE {}{unit} (R² {})", figure(Some(metrics.rmse)), ratio(metrics.r2))
    }

    fn errors(&self, best: &ModelResult) -> Vec<String> {
        let mut lines = Vec::new();
        match &self.comparison.families {
            Some(families) if best.held_out.unseen.is_some() => {
                lines.extend(best.cv.map(|cv| {
                    format!(
                        "On a new mix of a soil that is in the table, expect {}.",
                        self.error(cv)
                    )
                }));
                lines.extend(best.cv_unseen_group.map(|cv| format!("On a soil that it has not seen, expect {}. A soil here is one of the {} families of rows with equal {}.", self.error(cv), families.count, listed(&families.columns))));
            }
            Some(families) if self.data.folds_hold_out_families() => {
                lines.extend(best.cv.map(|cv| {
                    format!(
                        "On a {} that it has not seen, expect {}.",
                        listed(&families.columns),
                        self.error(cv)
                    )
                }))
            }
            _ => lines.extend(best.cv.map(|cv| {
                format!("On a new row like those in the table, expect {}.", self.error(cv))
            })),
        }
        lines.extend(best.test.map(|test| {
            format!(
                "On the {} rows set aside as a test, it had {}.",
                self.comparison.test_rows,
                self.error(test)
            )
        }));
        lines.extend(
            best.intervals.as_ref().and_then(|own| Some(format!("Its {}.", own.sentence()?))),
        );
        lines
    }

    /// The best model, how far to trust it, and what drives it.
    pub(super) fn answer(&self) -> Vec<String> {
        let own = &self.comparison;
        let Some(best) = own.best() else {
            return vec![format!("No model could be scored for {}.", own.target)];
        };
        let judged = if own.rank_by == RankBy::Unseen {
            "its error on unseen families"
        } else {
            "its cross-validated error"
        };
        let mut lines =
            vec![format!("The best model for {} is {}, by {judged}.", own.target, best.model)];
        lines.extend(self.errors(best));
        lines.extend(own.paired_tests.first().and_then(|test| {
            let ([first, second], p) = (&test.models, test.corrected?.p_value);
            let verdict = if test.is_clear() { "is real" } else { "may be chance" };
            Some(format!(
                "The lead of {first} over {second} {verdict} (corrected paired t-test, p = {}).",
                figure(Some(p))
            ))
        }));
        if let Some(explanation) =
            own.explanations.iter().find(|own| own.model == best.model).or(own.explanations.first())
        {
            let total: f64 = explanation.ranking.iter().map(|own| own.mean_abs_shap).sum();
            let leaders =
                explanation.ranking.iter().take(MOST_DRIVERS).map(|own| {
                    format!("{} ({:.0}%)", own.feature, 100.0 * own.mean_abs_shap / total)
                });
            lines.extend((total > 0.0).then(|| {
                format!(
                    "The predictions of {} are driven most by {}.",
                    explanation.model,
                    listed(&leaders.collect::<Vec<_>>())
                )
            }));
        }
        lines
    }

    pub(super) fn traps(&self) -> Vec<String> {
        let (own, replicates) = (&self.comparison, &self.summary.replicates);
        let mut lines = Vec::from_iter(own.synthetic.then(|| {
            "The table is synthetic, so none of this says anything about real specimens.".to_owned()
        }));
        lines.extend(own.warning.iter().map(|warning| format!("{warning}.")));
        let ratio_unseen = own
            .best()
            .and_then(|best| Some(best.cv_unseen_group?.rmse / best.cv?.rmse))
            .filter(|&times| times > FLATTERY);
        lines.extend(ratio_unseen.map(|times| format!("The usual score flatters: on an unseen family the error is {times:.1} times as large.")));
        lines.extend((own.cv_twins + own.test_twins > 0).then(|| format!("{} rows in the folds and {} test rows have a twin with equal inputs in training, which flatters the scores.", own.cv_twins, own.test_twins)));
        lines.extend(replicates.noise_rmse.map(|noise| format!("{} rows are replicates. They differ by RMSE {}, which no model can expect to beat.", replicates.rows, figure(Some(noise)))));
        lines.extend(correlated(&self.data.inputs).iter().map(|set| {
            format!("{} move together, so their importances cannot be told apart.", listed(set))
        }));
        lines.extend(own.notices.iter().map(|notice| format!("Note: {notice}.")));
        lines.extend(own.models.iter().filter_map(|result| {
            Some(format!("{} failed: {}.", result.model, result.error.as_ref()?))
        }));
        lines
    }
}
