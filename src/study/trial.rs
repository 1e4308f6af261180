//! One model taken through a protocol: its held-out predictions, its final fit and its intervals.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use super::job::Job;
use super::protocol::Protocol;
use super::{Coverages, HeldOut, folder};
use crate::Result;
use crate::checkpoint::Checkpoint;
use crate::data::Dataset;
use crate::data::split::Fold;
use crate::evaluate::intervals::{Coverage, Intervals, Method, Residual};
use crate::evaluate::known::Adjustment;
use crate::evaluate::{Metrics, Validation};
use crate::models::{Configuration, EpochReport, Fitted, Member, Observer, Recipe, fold_members};
use crate::numeric::inference::InformationCriteria;
use crate::report::Tuned;
use crate::tensor::Device;
use crate::tensorboard::Board;

pub(super) struct Trial<'a> {
    pub job: &'a Job<'a>,
    pub protocol: &'a Protocol,
    pub recipe: &'a Recipe,
    pub device: &'a Device,
    /// The folder of results, for the logs.
    pub out: Option<&'a Path>,
}

pub(super) struct Outcome {
    pub held_out: HeldOut,
    /// The final model, if one was wanted and could be fitted.
    pub checkpoint: Option<Result<Checkpoint>>,
    pub coverages: Coverages,
    pub information: Option<InformationCriteria>,
    pub tuned: Option<Tuned>,
    pub losses: Vec<(f64, Option<f64>)>,
    /// Spent on fits and on predictions of held-out rows.
    pub seconds: f64,
}

/// Keeps the losses of a cohort's first network.
#[derive(Default)]
pub(super) struct Losses(Mutex<Vec<(f64, Option<f64>)>>);

impl Losses {
    /// Per epoch, in training and in validation.
    pub fn take(&self) -> Vec<(f64, Option<f64>)> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Observer for Losses {
    fn epoch(&self, reports: &[EpochReport]) {
        let first = reports.iter().filter(|report| (report.member, report.network) == (0, 0));
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extend(first.map(|report| (report.train_loss, report.valid_loss)));
    }
}

fn run_name(prefix: &str, fold: &Fold) -> String {
    let repeat =
        if fold.repeat > 0 { format!("repeat-{}-", fold.repeat + 1) } else { String::new() };
    format!("{prefix}{repeat}fold-{:02}", fold.index + 1)
}

impl Trial<'_> {
    fn final_member(&self) -> Member {
        Member {
            rows: self.protocol.final_rows().into(),
            params: self.recipe.params.clone(),
            seed: self.job.seed.child("final", 0),
            labels: None,
        }
    }

    /// Fits the folds, and then the final model if asked, as one cohort.
    fn cohort(
        &self,
        data: &Dataset,
        folds: &[Fold],
        prefix: &str,
        with_final: bool,
        losses: Arc<Losses>,
    ) -> Result<(Validation, Vec<Result<Fitted>>)> {
        let (recipe, name) = (self.recipe, &self.recipe.name);
        let runs = folds
            .iter()
            .map(|fold| run_name(prefix, fold))
            .chain(with_final.then(|| "final".into()));
        let board = self.out.map(|out| {
            Arc::new(Board::new(
                runs.map(|run| out.join(folder::LOGS).join(name).join(run)),
                &recipe.configuration(),
            ))
        });
        let mut observer: Arc<dyn Observer> =
            Arc::new([self.job.progress.fitting(&format!("{prefix}{name}")), losses]);
        if let Some(board) = &board {
            observer = Arc::new([observer, board.clone() as Arc<dyn Observer>]);
        }
        let mut members = fold_members(folds, &recipe.params, self.job.seed);
        members.extend(with_final.then(|| self.final_member()));
        let fits = recipe.fit(data, &members, self.device, &observer)?;
        let validation = Validation::new(data, folds, &fits[..folds.len()], self.device)?;
        let scores = folds
            .iter()
            .zip(&validation.predictions)
            .map(|(fold, own)| Some(Metrics::of_rows(data, &fold.test, own.as_ref().ok()?)));
        board.map(|board| board.finish(scores)).transpose()?;
        Ok((validation, fits))
    }

    /// A model's targets and its predictions of them.
    fn in_sample(&self, model: &Fitted, rows: &[usize]) -> Result<(Vec<f64>, Vec<f64>)> {
        Ok((
            self.job.data.target.at(rows).collect(),
            model.predict(&self.job.data.inputs, rows, self.device)?,
        ))
    }

    fn bootstrap(&self, model: &Fitted, rows: &[usize]) -> Result<Intervals> {
        let (observed, fitted) = self.in_sample(model, rows)?;
        let residuals: Vec<f64> =
            observed.iter().zip(fitted).map(|(observed, fitted)| observed - fitted).collect();
        Ok(Intervals::bootstrap(&residuals, self.job.options.calibration.level()?, self.job.seed))
    }

    /// How each fold's bootstrap intervals cover its own test rows.
    fn bootstrap_coverage(
        &self,
        validation: &Validation,
        fits: &[Result<Fitted>],
    ) -> Result<Option<Coverage>> {
        let fitted = validation
            .folds
            .iter()
            .zip(fits)
            .filter_map(|(fold, fit)| Some((fold, fit.as_ref().ok()?)));
        let own: Vec<(usize, Intervals)> = fitted
            .map(|(fold, model)| Ok((fold.test.len(), self.bootstrap(model, &fold.train)?)))
            .collect::<Result<_>>()?;
        let per_row =
            own.iter().flat_map(|(rows, intervals)| std::iter::repeat_n(intervals, *rows));
        Ok(Coverage::new(Residual::all(&self.job.data, validation).iter().zip(per_row)))
    }

    /// Of a least-squares model, fitted to the final rows unless it already is.
    fn information(
        &self,
        fits: &[Result<Fitted>],
        last: Option<&Fitted>,
    ) -> Result<Option<InformationCriteria>> {
        if last.or(fits.iter().flatten().next()).and_then(Fitted::parameters).is_none() {
            return Ok(None);
        }
        let members: Vec<Member> =
            last.is_none().then(|| self.final_member()).into_iter().collect();
        let own = self.recipe.fit(
            &self.job.data,
            &members,
            self.device,
            &crate::models::Silent::observer(),
        )?;
        let Some((model, parameters)) = last
            .or(own.iter().flatten().next())
            .and_then(|model| Some((model, model.parameters()?)))
        else {
            return Ok(None);
        };
        let (observed, fitted) = self.in_sample(model, self.protocol.final_rows())?;
        Ok(InformationCriteria::new(&observed, &fitted, parameters))
    }

    pub fn run(&self, wants_model: bool) -> Result<Outcome> {
        let (job, data, protocol, started) =
            (self.job, &self.job.data, self.protocol, std::time::Instant::now());
        let losses = Arc::new(Losses::default());
        let (cv, mut fits) = self.cohort(
            data,
            &protocol.folds,
            "",
            wants_model || protocol.test.is_some(),
            losses.clone(),
        )?;
        let last = fits.split_off(protocol.folds.len());
        let unseen = protocol
            .unseen
            .as_ref()
            .map(|(data, folds)| self.cohort(data, folds, "unseen-", false, Arc::default()))
            .transpose()?;
        let test = protocol
            .test
            .as_ref()
            .map(|test| Validation::new(data, std::slice::from_ref(test), &last, self.device))
            .transpose()?;
        let (seconds, model) =
            (started.elapsed().as_secs_f64(), last.first().and_then(|fit| fit.as_ref().ok()));

        let (method, level) = (job.options.calibration.method(), job.options.calibration.level()?);
        let residuals = |validation: Option<&Validation>| {
            validation.map(|own| Residual::all(data, own)).unwrap_or_default()
        };
        let (usual, of_families) =
            (residuals(Some(&cv)), residuals(unseen.as_ref().map(|(own, _)| own)));
        let (intervals, on_cv, on_unseen) = match method {
            Method::Conformal => {
                let crossed =
                    |judged: &[Residual]| Coverage::crossed(judged, &usual, &of_families, level);
                (
                    Some(Intervals::conformal(usual.iter(), of_families.iter(), level)),
                    crossed(&usual),
                    crossed(&of_families),
                )
            }
            Method::Bootstrap => (
                model.map(|model| self.bootstrap(model, protocol.final_rows())).transpose()?,
                self.bootstrap_coverage(&cv, &fits)?,
                unseen
                    .as_ref()
                    .map(|(own, fits)| self.bootstrap_coverage(own, fits))
                    .transpose()?
                    .flatten(),
            ),
            Method::None => (None, None, None),
        };
        let on_test = intervals.as_ref().and_then(|intervals| {
            Coverage::new(residuals(test.as_ref()).iter().map(|residual| (residual, intervals)))
        });
        let information = self.information(&fits, model)?;
        let held_out = HeldOut { cv, unseen: unseen.map(|(own, _)| own), test };
        let tuned = model
            .or(fits.iter().flatten().next())
            .filter(|own| !own.search.is_empty())
            .map(|own| Tuned {
                chosen: Configuration::new(own.kind, &own.params),
                metric: job.options.tuning.metric.unwrap_or_default(),
                trials: own.search.clone(),
                folds: held_out
                    .splits()
                    .map(|(split, own)| (split.into(), own.chosen.clone()))
                    .collect(),
            });
        let by_family =
            held_out.unseen.as_ref().or(data.folds_hold_out_families().then_some(&held_out.cv));
        let save = |fit: Result<Fitted>| {
            Ok(Checkpoint {
                intervals,
                adjustment: by_family
                    .and_then(|own| Adjustment::calibrate(data, own, level, job.seed)),
                ..Checkpoint::new(fit?, data, protocol.final_rows(), job.seed.0, self.device)?
            })
        };
        Ok(Outcome {
            checkpoint: last.into_iter().next().filter(|_| wants_model).map(save),
            held_out,
            tuned,
            losses: losses.take(),
            coverages: Coverages { method, level, cv: on_cv, unseen: on_unseen, test: on_test },
            information,
            seconds,
        })
    }
}
