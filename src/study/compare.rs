//! Comparing models on the same folds: `cv`, and each part of a study.

use std::path::Path;

use super::job::Job;
use super::protocol::Protocol;
use super::stages::Stages;
use super::trial::Trial;
use super::{Comparison, HeldOut, ModelResult, Options, Progress, RankBy, Scrutiny, folder};
use crate::data::describe::FamilySummary;
use crate::data::{Reading, Table, json_bytes, split, write_atomically};
use crate::error::unknown;
use crate::evaluate::contrast::{FamilyInterval, PairedTest, rank_scores};
use crate::evaluate::stress::Subject;
use crate::evaluate::{Fingerprint, cross_validate, read_predictions};
use crate::models::{DEFAULT_COMPARISON, Recipe, YARDSTICK};
use crate::tensor::Device;
use crate::{Error, Result};

/// With which a study on a GPU measures how far a score moves by chance.
const OTHER_SEEDS: usize = 4;

/// Cross-validates and ranks. Writes nothing unless `options.out` names a folder.
pub fn cv(
    source: &Path,
    options: &Options,
    scrutiny: &Scrutiny,
    progress: &dyn Progress,
) -> Result<Comparison> {
    let job = Job::new(source, options, DEFAULT_COMPARISON, scrutiny.rank_by, progress)?;
    let (contest, out) =
        (Contest::new(&job, scrutiny, scrutiny.test_share, None)?, options.out.as_deref());
    out.map(folder::open).transpose()?;
    let comparison = contest.hold(out, &Stages(None))?;
    // Last, so that a folder with this file is whole.
    out.map(|out| write_atomically(&out.join(folder::RESULTS), &json_bytes(&comparison)?))
        .transpose()?;
    Ok(comparison)
}

/// Refuses a list of models that names one which is not fitted.
pub(super) fn check_names(option: &str, names: &[String], recipes: &[Recipe]) -> Result<()> {
    let known = || recipes.iter().map(|own| own.name.as_str()).chain(["winner", "all", "none"]);
    let odd = names.iter().find(|name| !known().any(|own| own == *name));
    odd.map_or(Ok(()), |name| {
        Err(Error::Usage(format!("{option}: {}", unknown("model", name, known()))))
    })
}

pub(super) fn is_named(names: &[String], model: &String, comparison: &Comparison) -> bool {
    names.iter().any(|own| {
        own == model
            || own == "all"
            || (own == "winner" && comparison.winner.as_ref() == Some(model))
    })
}

pub(super) struct Contest<'a> {
    pub job: &'a Job<'a>,
    scrutiny: &'a Scrutiny,
    pub protocol: Protocol,
    pub device: Device,
    /// Other tools' entries.
    guests: Vec<ModelResult>,
}

impl<'a> Contest<'a> {
    /// Finds every fault of the options before anything is fitted or written.
    pub fn new(
        job: &'a Job,
        scrutiny: &'a Scrutiny,
        test_share: Option<f64>,
        device: Option<Device>,
    ) -> Result<Self> {
        scrutiny.check()?;
        check_names("--scrutinise", &scrutiny.scrutinise, &job.recipes)?;
        let (data, protocol) = (&job.data, Protocol::new(job, test_share, false)?);
        protocol.check(data, scrutiny.rank_by)?;
        if !scrutiny.compare_folds.is_empty() && protocol.plan.count_is_fixed(data) {
            return Err(Error::Usage(
                "--compare-folds needs a split whose number of folds is free".into(),
            ));
        }
        scrutiny.compare_folds.iter().try_for_each(|&folds| {
            split::Plan { folds, ..protocol.plan }.folds(data, &protocol.rows).map(drop)
        })?;

        let splits: Vec<_> = HeldOut::SPLITS.into_iter().zip(protocol.splits()).collect();
        let mut guests = Vec::<ModelResult>::new();
        for path in &scrutiny.predictions {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            for (mut name, validations) in
                read_predictions(&Table::open(path, &Reading::default())?, data, &splits, &stem)?
            {
                while name == YARDSTICK
                    || job.recipes.iter().any(|recipe| recipe.name == name)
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
        let device = device
            .map_or_else(|| job.device(protocol.fits() * scrutiny.permutations.unwrap_or(1)), Ok)?;
        Ok(Self { job, scrutiny, protocol, device, guests })
    }

    /// In a study, which saves the final model if it has a folder, even a refusal fails only this model.
    pub fn score(
        &self,
        recipe: &Recipe,
        out: Option<&Path>,
        is_study: bool,
    ) -> Result<ModelResult> {
        let (job, name, device) =
            (self.job, &recipe.name, recipe.kind.device(&recipe.params, &self.device));
        let bare = ModelResult {
            model: name.clone(),
            params: recipe.configuration().params,
            device: Some(device.to_string()),
            ..ModelResult::default()
        };
        // What an interrupted run had logged of it would show as a second curve.
        out.inspect(|out| drop(std::fs::remove_dir_all(out.join(folder::LOGS).join(name))));
        let outcome =
            match (Trial { job, protocol: &self.protocol, recipe, device: &self.device, out })
                .run(is_study && out.is_some())
            {
                Err(failure @ (Error::Usage(_) | Error::Failed(_))) if is_study => {
                    return Ok(ModelResult { error: Some(failure.to_string()), ..bare });
                }
                outcome => outcome?,
            };
        if let (Some(out), Some(Ok(checkpoint))) = (out, &outcome.checkpoint) {
            checkpoint.save(&folder::model(out, name))?;
        }
        let result = ModelResult::new(name.clone(), &job.data, outcome.held_out);
        let reseeded = |turn: usize| {
            let seed = job.seed.child("spread", turn);
            let again = cross_validate(
                &job.data,
                recipe,
                &self.protocol.folds,
                seed,
                &self.device,
                &job.progress.fitting(&format!("{name} reseeded")),
            )?;
            Ok(again.pooled(&job.data).ok().map(|cv| cv.rmse))
        };
        let turns = if is_study && device.adapter().is_some() && result.error.is_none() {
            OTHER_SEEDS
        } else {
            0
        };
        Ok(ModelResult {
            params: bare.params,
            device: bare.device,
            seconds: Some(outcome.seconds),
            intervals: Some(outcome.coverages).filter(|_| result.error.is_none()),
            information: outcome.information,
            tuned: outcome.tuned,
            losses: outcome.losses,
            rmse_by_seed: (0..turns)
                .map(reseeded)
                .filter_map(Result::transpose)
                .collect::<Result<_>>()?,
            error: result
                .error
                .clone()
                .or(outcome.checkpoint.and_then(Result::err).map(|failure| failure.to_string())),
            ..result
        })
    }

    /// A tuned model with the hyperparameters that its search chose, for the studies that refit it often.
    pub fn fixed(&self, recipe: &Recipe, result: &ModelResult) -> Result<Recipe> {
        let chosen = result.tuned.as_ref().map(|tuned| tuned.chosen.recipe()).transpose()?;
        Ok(Recipe { name: recipe.name.clone(), ..chosen.unwrap_or_else(|| recipe.clone()) })
    }

    pub fn subject<'s>(&'s self, recipe: &'s Recipe, study: &str) -> Subject<'s> {
        let Job { data, seed, progress, .. } = self.job;
        Subject {
            data,
            recipe,
            seed: *seed,
            device: &self.device,
            observer: progress.fitting(&format!("{} {study}", recipe.name)),
        }
    }

    /// Adds the studies that were asked for. A fit that fails in one fails only this model.
    fn stress(&self, recipe: &Recipe, result: &mut ModelResult, stages: &Stages) -> Result<()> {
        let (protocol, scrutiny, Some(real)) = (&self.protocol, self.scrutiny, result.cv) else {
            return Ok(());
        };
        let recipe = &self.fixed(recipe, result)?;
        let studies = || {
            let shuffled = scrutiny.permutations.map(|runs| {
                self.subject(recipe, "shuffled").permutation_test(&protocol.folds, &real, runs)
            });
            let curve = scrutiny
                .learning_curve
                .then(|| self.subject(recipe, "curve").learning_curve(&protocol.folds));
            let counts = (!scrutiny.compare_folds.is_empty()).then(|| {
                self.subject(recipe, "folds").fold_counts(
                    protocol.plan,
                    &protocol.rows,
                    &scrutiny.compare_folds,
                )
            });
            Ok((
                shuffled.transpose()?,
                curve.transpose()?.unwrap_or_default(),
                counts.transpose()?.unwrap_or_default(),
            ))
        };
        match stages.once(&format!("stress-{}", recipe.name), studies) {
            Err(Error::Failed(cause)) => result.error = Some(cause),
            found => (result.permutation_test, result.learning_curve, result.fold_counts) = found?,
        }
        Ok(())
    }

    /// Ranks the models, scrutinises them, and writes the tables. With stages it is part of a study.
    pub fn hold(&self, out: Option<&Path>, stages: &Stages) -> Result<Comparison> {
        let (mut comparison, names) =
            (self.rank(out, stages, stages.0.is_some())?, &self.scrutiny.scrutinise);
        for (place, recipe) in self.job.recipes.iter().enumerate() {
            if names.is_empty() || is_named(names, &recipe.name, &comparison) {
                self.stress(recipe, &mut comparison.models[place], stages)?;
            }
        }
        out.map(|out| folder::write(out, &self.job.data, &comparison)).transpose()?;
        Ok(comparison)
    }

    pub fn rank(&self, out: Option<&Path>, stages: &Stages, is_study: bool) -> Result<Comparison> {
        let (job, data) = (self.job, &self.job.data);
        let score = |recipe: &Recipe| {
            stages.model(&recipe.name, &self.protocol, || self.score(recipe, out, is_study))
        };
        let mut models: Vec<ModelResult> = job.recipes.iter().map(score).collect::<Result<_>>()?;
        models.extend(self.guests.iter().cloned());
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
            out: out.map(Into::into),
            part: None,
            parts: Vec::new(),
            explanations: Vec::new(),
            reduction: Vec::new(),
            stability: Vec::new(),
        };
        judge(&mut comparison, job);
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
