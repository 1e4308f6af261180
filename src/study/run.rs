//! A whole study: each part's contest and explanations, then the report and the lock.

use std::path::Path;

use super::compare::Contest;
use super::folder::{self, RunFolder};
use super::job::{self, Job};
use super::lineup::Entry;
use super::lock::Lock;
use super::parts::Part;
use super::stages::Stages;
use super::{Explaining, Measure, Progress, Splitting, Study, methods};
use crate::checkpoint::Checkpoint;
use crate::data::describe::Summary;
use crate::data::split::Scheme;
use crate::data::{Table, Transform, json_bytes, write_atomically};
use crate::evaluate::Fingerprint;
use crate::explain::{Explainer, Players, Stability, permutation_importance, reduce};
use crate::models::{DEFAULT_COMPARISON, Recipe, WORKHORSE};
use crate::report::{Comparison, Exhibit, Explanation, Page, reduction_table};
use crate::tensor::DeviceChoice;
use crate::{Error, Result};

const DEFAULT_TEST_SHARE: f64 = 0.25;

/// Rows that a study explains with trees and with coalitions, and the latter's background.
const TREE_ROWS: usize = 1000;
const COALITION_ROWS: usize = 120;
const BACKGROUND_ROWS: usize = 24;
/// Inputs up to which a tree model's interactions are computed.
const MOST_PAIRED: usize = 50;

/// A study with its table read and its parts laid out.
pub(super) struct Prepared {
    pub study: Study,
    pub table: Table,
    pub parts: Vec<Part>,
    entries: Vec<Entry>,
    recipes: Vec<Recipe>,
}

impl Prepared {
    pub fn new(study: &Study, progress: &dyn Progress) -> Result<Self> {
        let source = study.data.as_deref().ok_or_else(|| {
            Error::Usage("the study names no table; give it `data`, or pass --data".into())
        })?;
        let (mut study, table) = (study.deepened(), Table::open(source, &study.options.reading)?);
        if let Some(flags) = study.overrides_of_built_in.take() {
            study.adapt(&table, &flags)?.iter().for_each(|notice| progress.notice(notice));
        }
        let (entries, recipes) =
            job::recipes(&study.options, DEFAULT_COMPARISON, study.scrutiny.rank_by, progress)?;
        super::compare::check_names("--explain", &study.explain, &recipes)?;
        Ok(Self { parts: study.parts(&table)?, study, table, entries, recipes })
    }

    pub fn jobs<'a>(&'a self, progress: &'a dyn Progress) -> Result<Vec<Job<'a>>> {
        self.parts
            .iter()
            .map(|part| Job::on(&self.table, &part.options, self.recipes.clone(), progress))
            .collect()
    }

    fn test_share(&self, job: &Job) -> Option<f64> {
        let has_own_parts = job.data.folds.is_some()
            || self.study.options.splitting.split == Some(Scheme::ThreeWay);
        self.study.scrutiny.test_share.or((!has_own_parts).then_some(DEFAULT_TEST_SHARE))
    }

    /// All on the device that the first part decides.
    pub fn contests<'a>(&'a self, jobs: &'a [Job<'a>]) -> Result<Vec<Contest<'a>>> {
        let mut all = Vec::<Contest>::new();
        for job in jobs {
            all.push(Contest::new(
                job,
                &self.study.scrutiny,
                self.test_share(job),
                all.first().map(|first| first.device.clone()),
            )?);
        }
        Ok(all)
    }

    /// The study with nothing left to a default, so that it repeats when defaults change.
    pub fn resolved(&self, contests: &[Contest]) -> Result<Study> {
        let (first, mut resolved) = (&contests[0], self.study.clone());
        let (job, plan) = (first.job, first.protocol.plan);
        for path in resolved
            .data
            .iter_mut()
            .filter(|_| self.table.builtin.is_none())
            .chain(&mut resolved.scrutiny.predictions)
        {
            *path = path.canonicalize().unwrap_or(path.clone());
        }
        resolved.scrutiny.test_share = self.test_share(job);
        if resolved.explain.is_empty() {
            resolved.explain = self
                .recipes
                .iter()
                .map(|own| own.name.as_str())
                .filter(|name| *name == WORKHORSE)
                .chain(["winner"])
                .map(String::from)
                .collect();
        }
        let options = &mut resolved.options;
        options.selection.target =
            resolved.targets.is_empty().then(|| job.data.target.name.clone());
        if contests.len() == 1 && resolved.feature_sets.is_empty() {
            options.selection.features = job.data.inputs.names();
        }
        let is_shared = contests.iter().all(|own| own.protocol.plan.folds == plan.folds)
            && !plan.count_is_fixed(&job.data);
        options.splitting = Splitting {
            split: Some(plan.scheme),
            folds: is_shared.then_some(plan.folds),
            repeats: Some(plan.repeats),
            seed: Some(job.seed.0),
        };
        (options.calibration.intervals, options.calibration.level) =
            (Some(options.calibration.method()), Some(options.calibration.level()?));
        let (values, ranges): (Vec<_>, Vec<_>) = self.entries.iter().map(Entry::resolved).unzip();
        options.modelling.model = self.entries.iter().map(|entry| entry.spelling.clone()).collect();
        (options.modelling.set, options.modelling.params, options.tuning.space) =
            (values.concat(), None, ranges.concat());
        if self.entries.iter().any(|entry| entry.is_tuned) {
            options.tuning = options.tuning.resolved()?;
        }
        // Under `auto` only some models take a GPU, which no other choice would repeat.
        let is_mixed = first.device.is_automatic() && first.device.adapter().is_some();
        (options.compute.device, options.compute.threads, options.out) =
            (Some(if is_mixed { DeviceChoice::Auto } else { first.device.choice() }), None, None);
        Ok(resolved)
    }
}

/// What `run` would do, as a study file.
pub fn resolve(study: &Study, progress: &dyn Progress) -> Result<String> {
    let prepared = Prepared::new(study, progress)?;
    prepared.resolved(&prepared.contests(&prepared.jobs(progress)?)?)?.to_toml()
}

/// Of a part's final model, on the part's rows.
fn explain(contest: &Contest, name: &str, checkpoint: &Checkpoint) -> Result<Explanation> {
    let (Job { data, seed, progress, .. }, model) = (contest.job, &checkpoint.model);
    let players = Players::new(&data.inputs, &[])?;
    let has_trees = model.trees().is_some() && model.transform == Transform::None;
    let options = Explaining {
        rows: Some(if has_trees { TREE_ROWS } else { COALITION_ROWS }),
        background_rows: Some(BACKGROUND_ROWS),
        evaluations: Some(BACKGROUND_ROWS << 6),
        interactions: has_trees && players.count() <= MOST_PAIRED,
        importance: [Measure::Sensitivity]
            .into_iter()
            .chain(model.trees().map(|_| Measure::Gain))
            .collect(),
        ..Explaining::default()
    };
    let (explainer, pool) = (
        Explainer { model, players: &players, seed: *seed, device: &contest.device },
        data.inputs.select(contest.protocol.final_rows()),
    );
    let mut explanation =
        options.describe(explainer, &data.target.name, [&data.inputs, &pool], *progress)?;
    let leaders = explanation
        .attribution
        .ranking()
        .into_iter()
        .filter(|&column| pool.columns[column].missing() < pool.rows);
    if let pair @ [_, _] = &leaders.take(2).collect::<Vec<_>>()[..] {
        let rows = pool.select(&seed.sample(&pool.all_rows(), COALITION_ROWS / 2));
        explanation.dependence.push(explainer.dependence(&rows, &pool, pair, false)?);
    }
    if let Some(test) = &contest.protocol.test {
        explanation.add_permutation(&permutation_importance(&[(explainer, &test.test)], data)?);
    }
    explanation.rows.iter_mut().for_each(|row| *row = data.origins[*row - 1] + 1);
    Ok(Explanation { model: name.into(), ..explanation })
}

/// Takes one part through its stages, and gives its final models too.
fn hold(
    study: &Study,
    contest: &Contest,
    out: &Path,
    stages: &Stages,
) -> Result<(Comparison, Vec<(String, Checkpoint)>)> {
    let (mut comparison, job) = (contest.hold(Some(out), stages)?, contest.job);
    let players = Players::new(&job.data.inputs, &[])?;
    let (counts, beyond): (Vec<usize>, Vec<usize>) =
        study.reduce.iter().partition(|&&count| count < players.count());
    beyond.iter().for_each(|count| {
        job.progress.notice(&format!(
            "no reduction to {count} inputs, since there are only {}",
            players.count()
        ))
    });
    let mut checkpoints = Vec::new();
    for (place, recipe) in job.recipes.iter().enumerate() {
        let (name, result) = (&recipe.name, &comparison.models[place]);
        if result.error.is_some() {
            continue;
        }
        let (checkpoint, fixed) =
            (Checkpoint::load(&folder::model(out, name))?, contest.fixed(recipe, result)?);
        let mut more = || {
            if super::compare::is_named(&study.explain, name, &comparison) {
                let explanation = stages
                    .once(&format!("explain-{name}"), || explain(contest, name, &checkpoint))?;
                explanation.tables(&[]).into_iter().try_for_each(|(table, text)| {
                    text.save(&out.join("explanations").join(format!("{name}-{table}.csv")))
                })?;
                comparison.explanations.push(explanation);
            }
            if !counts.is_empty() {
                let work = || {
                    reduce(
                        &contest.subject(&fixed, "reduced"),
                        &players,
                        &contest.protocol.folds,
                        &counts,
                    )
                };
                comparison.reduction.push(stages.once(&format!("reduce-{name}"), work)?);
            }
            Ok(())
        };
        match more() {
            Err(Error::Failed(cause)) => comparison.models[place].error = Some(cause),
            other => other?,
        }
        checkpoints.push((name.clone(), checkpoint));
    }
    comparison.stability = Stability::of(&comparison.reduction);
    reduction_table(&comparison.reduction)
        .map(|text| text.save(&out.join("reduction.csv")))
        .transpose()?;
    Ok((comparison, checkpoints))
}

/// For each part: sets a test part aside, cross-validates on the rest, then fits the rest, looks
/// at the test part once and explains. Everything goes to a new folder, or to one that the same
/// study left unfinished.
pub fn run(study: &Study, progress: &dyn Progress) -> Result<Comparison> {
    let prepared = Prepared::new(study, progress)?;
    let jobs = prepared.jobs(progress)?;
    let contests = prepared.contests(&jobs)?;
    let resolved = prepared.resolved(&contests)?;
    let (config, hashes) = (
        resolved.to_toml()?,
        Vec::from_iter(jobs.iter().map(|job| Fingerprint::of_data(&job.data))),
    );
    let identity =
        Fingerprint::of_text(&format!("{} {config} {hashes:?}", env!("CARGO_PKG_VERSION")));
    let folder = RunFolder::take(
        study.options.out.as_deref(),
        study.name.as_deref().unwrap_or("study"),
        &identity,
    )?;
    if folder.is_resumed {
        progress.notice(&format!("resuming the unfinished run in {}", folder.path.display()));
    }
    write_atomically(&folder.path.join(folder::STUDY), config.as_bytes())?;

    let units: Vec<(&str, &str)> = prepared
        .table
        .builtin
        .iter()
        .flat_map(|own| own.units())
        .map(|(column, unit)| -> (&str, &str) { (column, unit) })
        .chain(resolved.unit.iter().filter_map(|own| own.split_once('=')))
        .collect();
    let mut exhibits = Vec::new();
    for (number, (part, contest)) in prepared.parts.iter().zip(&contests).enumerate() {
        let out = folder.part(number, part.name.as_deref());
        let (comparison, checkpoints) = hold(&resolved, contest, &out, &folder.stages(number))?;
        let summary = Summary::new(&prepared.table, &part.options.selection)?;
        summary
            .tables()
            .into_iter()
            .try_for_each(|(name, text)| text.save(&out.join(format!("{name}.csv"))))?;
        exhibits.push(Exhibit {
            comparison: Comparison { part: part.name.clone(), ..comparison },
            data: &contest.job.data,
            summary,
            checkpoints,
            units: units.clone(),
        });
    }
    let page = Page::new(
        resolved.name.as_deref().unwrap_or("study"),
        &exhibits,
        methods::describe(&resolved, &exhibits),
    );
    for (path, text) in page.files()? {
        write_atomically(&folder.path.join(path), text.as_bytes())?;
    }
    let mut all: Vec<Comparison> = exhibits.into_iter().map(|own| own.comparison).collect();
    Lock::new(&resolved, &folder.path, all.iter().zip(hashes))?
        .save(&folder.path.join(folder::LOCK))?;

    let (parts, mut whole) = (all.split_off(1), all.remove(0));
    for part in &parts {
        part.out
            .iter()
            .try_for_each(|out| write_atomically(&out.join(folder::RESULTS), &json_bytes(part)?))?;
        whole.fingerprint = Fingerprint::of_text(&(whole.fingerprint + &part.fingerprint));
    }
    whole.parts = parts;
    folder.finish(&whole).map(|()| whole)
}
