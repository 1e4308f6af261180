//! Comparing models on the same folds: `cv`, and `run`, which adds a test part and saves them.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::job::Job;
use super::{Comparison, ModelResult, Options, Progress, Study, folder};
use crate::checkpoint::Checkpoint;
use crate::data::split::{self, Fold};
use crate::data::write_atomically;
use crate::evaluate::{Fingerprint, Metrics, Validation};
use crate::models::{DEFAULT_COMPARISON, Observer, Recipe, YARDSTICK, fold_members};
use crate::tensor::{Device, DeviceChoice};
use crate::tensorboard::Board;
use crate::{Error, Result};

const DEFAULT_TEST_SHARE: f64 = 0.25;

/// Cross-validates and ranks. Writes nothing unless `options.out` names a folder.
pub fn cv(source: &Path, options: &Options, progress: &dyn Progress) -> Result<Comparison> {
    let job = Job::new(source, options, DEFAULT_COMPARISON, progress)?;
    let folds = job.folds(&job.all_rows())?;
    let device = job.device(folds.len())?;
    options.out.as_deref().map(folder::open).transpose()?;
    Contest { job: &job, folds, test: None, device, out: options.out.clone() }.hold()
}

/// Sets a test part aside, cross-validates on the rest, then fits the rest and looks at the test
/// part once. Everything goes to a new folder.
pub fn run(study: &Study, progress: &dyn Progress) -> Result<Comparison> {
    let source = study.data.as_deref().ok_or_else(|| {
        Error::Usage("the study names no table; give it `data`, or pass --data".into())
    })?;
    let share = study.test_share.unwrap_or(DEFAULT_TEST_SHARE);
    if !(share > 0.0 && share < 1.0) {
        return Err(Error::Usage(format!("--test-share must lie between 0 and 1, not {share}")));
    }
    let job = Job::new(source, &study.options, DEFAULT_COMPARISON, progress)?;
    let (train, test) = split::hold_out(&job.data, share, job.seed)?;
    let folds = job.folds(&train)?;
    let device = job.device(folds.len() + 1)?;
    let resolved = resolve(study, &job, share, &device).to_toml()?;
    let out = match &study.options.out {
        Some(out) => out.clone(),
        None => folder::claim("runs", study.name.as_deref().unwrap_or("study"), "", |path| {
            std::fs::create_dir(path)
        })?,
    };
    folder::open(&out)?;
    write_atomically(&out.join(folder::STUDY), resolved.as_bytes())?;
    let test = Fold { repeat: 0, index: 0, label: "test".into(), train: train.into(), test };
    Contest { job: &job, folds, test: Some(test), device, out: Some(out) }.hold()
}

/// The study with nothing left to a default, so that it repeats when defaults change.
fn resolve(study: &Study, job: &Job, share: f64, device: &Device) -> Study {
    let mut resolved = Study { test_share: Some(share), ..study.clone() };
    if job.table.builtin.is_none() {
        resolved.data = resolved.data.map(|data| data.canonicalize().unwrap_or(data));
    }
    let options = &mut resolved.options;
    options.selection.target = Some(job.data.target.name.clone());
    options.selection.features = job.data.inputs.names();
    options.splitting.seed = Some(job.seed.0);
    options.splitting.folds = options.splitting.folds().ok().filter(|_| job.data.folds.is_none());
    options.splitting.repeats = options.splitting.repeats().ok();
    options.modelling.model = job.recipes.iter().map(|recipe| recipe.kind.name().into()).collect();
    let settings = job.recipes.iter().flat_map(|recipe| {
        recipe.params.iter().map(|(key, value)| format!("{}.{key}={value}", recipe.kind.name()))
    });
    options.modelling.set = settings.collect();
    (options.compute.device, options.compute.threads, options.out) = (
        Some(if device.is_automatic() && device.adapter().is_some() {
            DeviceChoice::Auto
        } else {
            device.choice()
        }),
        None,
        None,
    );
    resolved
}

struct Contest<'a> {
    job: &'a Job<'a>,
    folds: Vec<Fold>,
    test: Option<Fold>,
    device: Device,
    out: Option<PathBuf>,
}

impl Contest<'_> {
    fn hold(self) -> Result<Comparison> {
        let (job, data) = (self.job, &self.job.data);
        let models: Vec<_> = job
            .recipes
            .iter()
            .map(|recipe| self.score(recipe, self.out.as_deref()))
            .collect::<Result<_>>()?;
        let has_yardstick = models.iter().any(|result| result.model == YARDSTICK);
        let yardstick =
            (!has_yardstick).then(|| self.score(&Recipe::new(YARDSTICK, [])?, None)).transpose()?;
        let mut fingerprint = Fingerprint::default();
        for result in &models {
            for (fold, predicted) in
                result.validation.fitted().chain(result.trial.iter().flat_map(Validation::fitted))
            {
                fingerprint.add("observed", &data.target.at(&fold.test).collect::<Vec<_>>());
                fingerprint.add(result.model, predicted);
            }
        }
        let repeats = job.options.splitting.repeats()?;
        let comparison = Comparison {
            format_version: folder::FORMAT_VERSION,
            data: data.name.clone(),
            synthetic: data.synthetic,
            rows: data.rows(),
            test_rows: self.test.as_ref().map_or(0, |fold| fold.test.len()),
            target: data.target.name.clone(),
            features: data.inputs.names(),
            folds: self.folds.len() / repeats,
            repeats,
            seed: job.seed.0,
            device: self.device.to_string(),
            notices: data.notices.clone(),
            fingerprint: fingerprint.finish(),
            models,
            yardstick,
            out: self.out.clone(),
        };
        self.out.as_deref().map(|out| folder::write(out, job, &comparison)).transpose()?;
        Ok(comparison)
    }

    /// The name of each member's TensorBoard run.
    fn run_names(&self) -> impl Iterator<Item = String> {
        let name = |fold: &Fold| match fold.repeat {
            0 => format!("fold-{:02}", fold.index + 1),
            repeat => format!("repeat-{}-fold-{:02}", repeat + 1, fold.index + 1),
        };
        self.folds.iter().map(name).chain(self.test.iter().map(|_| "final".into()))
    }

    /// Fits the folds and the final model as one cohort, with logs and the model saved in `out`.
    fn score(&self, recipe: &Recipe, out: Option<&Path>) -> Result<ModelResult> {
        let (job, data, name, started) =
            (self.job, &self.job.data, recipe.kind.name(), Instant::now());
        let board = out.map(|out| {
            Arc::new(Board::new(
                self.run_names().map(|run| out.join(folder::LOGS).join(name).join(run)),
                recipe,
            ))
        });
        let mut observer = job.progress.fitting(name);
        if let Some(board) = &board {
            observer = Arc::new([observer, board.clone() as Arc<dyn Observer>]);
        }
        let mut members = fold_members(&self.folds, &recipe.params, job.seed);
        members.extend(self.test.iter().map(|test| job.final_member(recipe, &test.train)));
        let mut fits = recipe.kind.fit(data, &members, &self.device, &observer)?;
        let last = fits.split_off(self.folds.len());
        let validation = Validation::new(data, recipe, &self.folds, &fits, &self.device)?;
        let trial = self
            .test
            .as_ref()
            .map(|test| {
                Validation::new(data, recipe, std::slice::from_ref(test), &last, &self.device)
            })
            .transpose()?;
        let seconds = started.elapsed().as_secs_f64();

        if let Some(board) = board {
            let held_out = [&validation]
                .into_iter()
                .chain(&trial)
                .flat_map(|own| own.folds.iter().zip(&own.predictions));
            board.finish(
                held_out.map(|(fold, own)| {
                    Some(Metrics::of_rows(data, &fold.test, own.as_ref().ok()?))
                }),
            )?;
        }
        if let (Some(out), Some(test), Some(Ok(model))) = (out, &self.test, last.into_iter().next())
        {
            let path = out.join(folder::MODELS).join(format!("{name}.safetensors"));
            Checkpoint::new(model, data, &test.train, job.seed.0, &self.device).save(&path)?;
        }
        let (cv, test) =
            (validation.pooled(data), trial.as_ref().map(|trial| trial.pooled(data)).transpose());
        Ok(ModelResult {
            model: name,
            params: recipe.params.clone(),
            device: recipe.kind.device(&recipe.params, &self.device).to_string(),
            seconds,
            error: cv.as_ref().err().or(test.as_ref().err()).map(Error::to_string),
            cv: cv.ok(),
            cv_unseen_group: None,
            test: test.ok().flatten(),
            diagnostics: validation.diagnostics.clone(),
            validation,
            trial,
        })
    }
}
