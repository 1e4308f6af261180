//! Comparing models on the same folds: `cv`, and `run`, which adds a test part and saves them.

use std::path::{Path, PathBuf};

use super::job::Job;
use super::protocol::Protocol;
use super::trial::{HeldOut, Trial};
use super::{Comparison, ModelResult, Options, Progress, RankBy, Scrutiny, Study, folder};
use crate::data::describe::FamilySummary;
use crate::data::split::{self, Scheme};
use crate::data::{Reading, Table, write_atomically};
use crate::evaluate::contrast::{FamilyInterval, PairedTest, rank_scores};
use crate::evaluate::stress::Subject;
use crate::evaluate::{Fingerprint, read_predictions};
use crate::models::{DEFAULT_COMPARISON, Recipe, YARDSTICK};
use crate::tensor::{Device, DeviceChoice};
use crate::{Error, Result};

const DEFAULT_TEST_SHARE: f64 = 0.25;

/// Cross-validates and ranks. Writes nothing unless `options.out` names a folder.
pub fn cv(
    source: &Path,
    options: &Options,
    scrutiny: &Scrutiny,
    progress: &dyn Progress,
) -> Result<Comparison> {
    let job = Job::new(source, options, DEFAULT_COMPARISON, progress)?;
    let contest = Contest::new(&job, scrutiny, scrutiny.test_share)?;
    options.out.as_deref().map(folder::open).transpose()?;
    contest.hold(options.out.clone(), false)
}

/// Sets a test part aside, cross-validates on the rest, then fits the rest and looks at the test
/// part once. Everything goes to a new folder.
pub fn run(study: &Study, progress: &dyn Progress) -> Result<Comparison> {
    let source = study.data.as_deref().ok_or_else(|| {
        Error::Usage("the study names no table; give it `data`, or pass --data".into())
    })?;
    let job = Job::new(source, &study.options, DEFAULT_COMPARISON, progress)?;
    let has_own_parts =
        job.data.folds.is_some() || study.options.splitting.split == Some(Scheme::ThreeWay);
    let share = study.scrutiny.test_share.or((!has_own_parts).then_some(DEFAULT_TEST_SHARE));
    let contest = Contest::new(&job, &study.scrutiny, share)?;
    let resolved = contest.resolve(study, share)?.to_toml()?;
    let out = match &study.options.out {
        Some(out) => out.clone(),
        None => folder::claim("runs", study.name.as_deref().unwrap_or("study"), "", |path| {
            std::fs::create_dir(path)
        })?,
    };
    folder::open(&out)?;
    write_atomically(&out.join(folder::STUDY), resolved.as_bytes())?;
    contest.hold(Some(out), true)
}

struct Contest<'a> {
    job: &'a Job<'a>,
    scrutiny: &'a Scrutiny,
    protocol: Protocol,
    device: Device,
    /// Other tools' entries.
    guests: Vec<ModelResult>,
}

impl<'a> Contest<'a> {
    /// Finds every fault of the options before anything is fitted or written.
    fn new(job: &'a Job, scrutiny: &'a Scrutiny, test_share: Option<f64>) -> Result<Self> {
        scrutiny.check()?;
        let (data, protocol) = (&job.data, Protocol::new(job, test_share, false)?);
        if scrutiny.rank_by == Some(RankBy::Unseen)
            && protocol.unseen.is_none()
            && !data.folds_hold_out_families()
        {
            return Err(Error::Usage("--rank-by unseen needs a score on unseen families: name them with --group, without --fold-column".into()));
        }
        if !scrutiny.compare_folds.is_empty() && protocol.plan.count_is_fixed(data) {
            return Err(Error::Usage(
                "--compare-folds needs a split whose number of folds is free".into(),
            ));
        }
        scrutiny.compare_folds.iter().try_for_each(|&folds| {
            split::Plan { folds, ..protocol.plan }.folds(data, &protocol.rows).map(drop)
        })?;

        let folds = [
            &protocol.folds[..],
            protocol.unseen.as_ref().map_or(&[], |(_, folds)| folds),
            protocol.test.as_slice(),
        ];
        let splits: Vec<_> = HeldOut::SPLITS.into_iter().zip(folds).collect();
        let mut guests = Vec::<ModelResult>::new();
        for path in &scrutiny.predictions {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            for (mut name, validations) in
                read_predictions(&Table::open(path, &Reading::default())?, data, &splits, &stem)?
            {
                while name == YARDSTICK
                    || job.recipes.iter().any(|recipe| recipe.kind.name() == name)
                    || guests.iter().any(|guest| guest.model == name)
                {
                    name = format!("{stem}:{name}");
                }
                let mut validations =
                    validations.into_iter().map(|own| own.filter(|own| !own.folds.is_empty()));
                if let [Some(cv), unseen, test] = [(); 3].map(|()| validations.next().flatten()) {
                    guests.push(ModelResult::new(name, data, HeldOut { cv, unseen, test }));
                }
            }
        }
        let device = job.device(protocol.fits() * scrutiny.permutations.unwrap_or(1))?;
        Ok(Self { job, scrutiny, protocol, device, guests })
    }

    /// The study with nothing left to a default, so that it repeats when defaults change.
    fn resolve(&self, study: &Study, test_share: Option<f64>) -> Result<Study> {
        let (job, plan, mut resolved) = (self.job, self.protocol.plan, study.clone());
        for path in resolved
            .data
            .iter_mut()
            .filter(|_| !job.is_builtin)
            .chain(&mut resolved.scrutiny.predictions)
        {
            *path = path.canonicalize().unwrap_or(path.clone());
        }
        resolved.scrutiny.test_share = test_share;
        let options = &mut resolved.options;
        (options.selection.target, options.selection.features) =
            (Some(job.data.target.name.clone()), job.data.inputs.names());
        options.splitting = super::Splitting {
            split: Some(plan.scheme),
            folds: (!plan.count_is_fixed(&job.data)).then_some(plan.folds),
            repeats: Some(plan.repeats),
            seed: Some(job.seed.0),
        };
        (options.calibration.intervals, options.calibration.level) =
            (Some(options.calibration.method()), Some(options.calibration.level()?));
        options.modelling.model =
            job.recipes.iter().map(|recipe| recipe.kind.name().into()).collect();
        let settings = job.recipes.iter().flat_map(|recipe| {
            recipe.params.iter().map(|(key, value)| format!("{}.{key}={value}", recipe.kind.name()))
        });
        options.modelling.set = settings.collect();
        // Under `auto` only some models take a GPU, which no other choice would repeat.
        let is_mixed = self.device.is_automatic() && self.device.adapter().is_some();
        (options.compute.device, options.compute.threads, options.out) =
            (Some(if is_mixed { DeviceChoice::Auto } else { self.device.choice() }), None, None);
        Ok(resolved)
    }

    fn score(&self, recipe: &Recipe, out: Option<&Path>, saves: bool) -> Result<ModelResult> {
        let (job, name) = (self.job, recipe.kind.name());
        let outcome = Trial { job, protocol: &self.protocol, recipe, device: &self.device, out }
            .run(saves)?;
        if let (Some(out), Some(Ok(checkpoint))) = (out, &outcome.checkpoint) {
            checkpoint.save(&out.join(folder::MODELS).join(format!("{name}.safetensors")))?;
        }
        let result = ModelResult::new(name.into(), &job.data, outcome.held_out);
        Ok(ModelResult {
            params: recipe.params.clone(),
            device: Some(recipe.kind.device(&recipe.params, &self.device).to_string()),
            seconds: Some(outcome.seconds),
            intervals: Some(outcome.coverages).filter(|_| result.error.is_none()),
            information: outcome.information,
            error: result
                .error
                .clone()
                .or(outcome.checkpoint.and_then(Result::err).map(|failure| failure.to_string())),
            ..result
        })
    }

    /// Adds the studies that were asked for. A fit that fails in one fails only this model.
    fn stress(&self, recipe: &Recipe, result: &mut ModelResult) -> Result<()> {
        let (job, protocol, Some(real)) = (self.job, &self.protocol, result.cv) else {
            return Ok(());
        };
        let (name, scrutiny) = (recipe.kind.name(), self.scrutiny);
        let mut studies = || {
            let subject = |study: &str| Subject {
                data: &job.data,
                recipe,
                seed: job.seed,
                device: &self.device,
                observer: job.progress.fitting(&format!("{name} {study}")),
            };
            result.permutation_test = scrutiny
                .permutations
                .map(|runs| subject("shuffled").permutation_test(&protocol.folds, &real, runs))
                .transpose()?;
            if scrutiny.learning_curve {
                result.learning_curve = subject("curve").learning_curve(&protocol.folds)?;
            }
            if !scrutiny.compare_folds.is_empty() {
                result.fold_counts = subject("folds").fold_counts(
                    protocol.plan,
                    &protocol.rows,
                    &scrutiny.compare_folds,
                )?;
            }
            Ok(())
        };
        match studies() {
            Err(Error::Failed(cause)) => result.error = Some(cause),
            other => other?,
        }
        Ok(())
    }

    fn hold(mut self, out: Option<PathBuf>, saves: bool) -> Result<Comparison> {
        let (job, data, mut models) = (self.job, &self.job.data, Vec::new());
        for recipe in &job.recipes {
            let mut result = self.score(recipe, out.as_deref(), saves)?;
            self.stress(recipe, &mut result)?;
            models.push(result);
        }
        models.append(&mut self.guests);
        let yardstick = self.score(&Recipe::new(YARDSTICK, [])?, None, false)?;
        let mut fingerprint = Fingerprint::default();
        for result in &mut models {
            for (fold, predicted) in
                result.held_out.splits().flat_map(|(_, validation)| validation.fitted())
            {
                fingerprint.add("observed", &data.target.at(&fold.test).collect::<Vec<_>>());
                fingerprint.add(&result.model, predicted);
            }
            if let (Some(families), Some((_, ours)), Some((_, mean))) =
                (&data.families, result.scored(RankBy::Unseen), yardstick.scored(RankBy::Unseen))
            {
                result.unseen_interval =
                    Some(FamilyInterval::new(data, &families.of_rows, ours, mean, job.seed));
            }
        }
        let (protocol, replicates) = (&self.protocol, data.replicates());
        let mut comparison = Comparison {
            format_version: folder::FORMAT_VERSION,
            data: data.name.clone(),
            synthetic: data.synthetic,
            rows: data.rows(),
            test_rows: protocol.test.as_ref().map_or(0, |fold| fold.test.len()),
            target: data.target.name.clone(),
            features: data.inputs.names(),
            left_out: data.left_out.clone(),
            families: FamilySummary::of(data),
            split: protocol.plan.scheme,
            folds: protocol.first_repeat().len(),
            repeats: protocol.plan.repeats,
            cv_twins: split::twins(&replicates, protocol.first_repeat()),
            test_twins: split::twins(&replicates, protocol.test.as_slice()),
            seed: job.seed.0,
            device: self.device.to_string(),
            notices: [&data.notices[..], &protocol.notices].concat(),
            fingerprint: fingerprint.finish(),
            rank_by: self.scrutiny.rank_by.unwrap_or_default(),
            winner: None,
            warning: None,
            yardstick: models.iter().all(|result| result.model != YARDSTICK).then_some(yardstick),
            models,
            paired_tests: Vec::new(),
            out,
        };
        judge(&mut comparison, job);
        comparison.out.as_deref().map(|out| folder::write(out, data, &comparison)).transpose()?;
        Ok(comparison)
    }
}

/// Names the winner, and says how sure its lead is.
fn judge(comparison: &mut Comparison, job: &Job) {
    let by = comparison.rank_by;
    let mut scored: Vec<&mut ModelResult> =
        comparison.models.iter_mut().filter(|result| result.scored(by).is_some()).collect();
    let scores = rank_scores(
        &scored.iter().filter_map(|result| Some(result.scored(by)?.0)).collect::<Vec<_>>(),
    );
    scored.iter_mut().zip(scores).for_each(|(result, score)| result.rank_score = Some(score));

    let ranked = comparison.ranked();
    let entries: Vec<_> = ranked
        .iter()
        .filter_map(|result| Some((result.model.as_str(), result.scored(by)?.1)))
        .collect();
    let pairs = (0..entries.len())
        .flat_map(|better| (better + 1..entries.len()).map(move |worse| (better, worse)));
    let tests = pairs
        .map(|(better, worse)| PairedTest::new(&job.data, [entries[better], entries[worse]]))
        .collect();
    let winner = ranked.into_iter().find(|result| result.rank_score.is_some());
    let doubtful = winner.filter(|winner| {
        winner.model != YARDSTICK
            && winner.unseen_interval.is_some_and(|interval| !interval.beats_mean)
    });
    let warning = doubtful.map(|winner| {
        format!(
            "{} does not clearly beat the mean on unseen families; do not rely on it for a new one",
            winner.model
        )
    });
    (comparison.winner, comparison.warning, comparison.paired_tests) =
        (winner.map(|winner| winner.model.clone()), warning, tests);
}
