//! Repeating a run from its lock, and naming the first thing that differs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::compare::Contest;
use super::lock::{Lock, ModelLock, PartLock, early_loss, essence};
use super::run::Prepared;
use super::stages::Stages;
use super::trial::Losses;
use super::{Compute, Progress, Study, folder};
use crate::error::unknown;
use crate::evaluate::{Fingerprint, cross_validate};
use crate::models::{Cohort, Configuration, Fitted, Member, Observer, Recipe, Wrapper, fit_mixed};
use crate::numeric::figure;
use crate::numeric::stats::sample_deviation;
use crate::tensor::DeviceChoice;
use crate::{Error, Result};

/// A score from another device may lie this many deviations over seeds from the recorded one. A
/// model that no seed moves may differ by this share, as single precision can tip a choice.
const DEVIATIONS: f64 = 5.0;
const LEAST_SHARE: f64 = 0.02;
const EARLY_SHARE: f64 = 0.01;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Verifying {
    /// Only these of the run's models [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', conflicts_with = "update")]
    pub model: Vec<String>,
    /// The table, if it has moved [default: where the lock says]
    #[arg(long, value_name = "DATA")]
    pub data: Option<PathBuf>,
    /// Changes a hyperparameter first, to see whether the results notice
    #[arg(long, value_name = "MODEL.KEY=VALUE", conflicts_with = "update")]
    pub set: Vec<String>,
    /// Accepts the present data, study and results, and rewrites the lock
    #[arg(long)]
    pub update: bool,
    #[command(flatten)]
    pub compute: Compute,
}

#[derive(Clone, Debug, Serialize)]
pub struct Checked {
    pub part: Option<String>,
    pub model: String,
    /// How it agrees.
    pub verdict: String,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Verdict {
    pub lock: PathBuf,
    pub made_by: String,
    pub made_on: String,
    pub updated: bool,
    pub checked: Vec<Checked>,
    /// The first thing that differs, after which nothing was checked.
    pub difference: Option<String>,
}

/// Gives each fold what a search once chose for it.
#[derive(Debug)]
struct Recorded(Vec<Configuration>);

impl Wrapper for Recorded {
    fn fit(&self, cohort: &Cohort) -> Result<Vec<Result<Fitted>>> {
        let member = |(member, own): (&Member, &Configuration)| {
            own.recipe().map(|own| (own.kind, Member { params: own.params, ..member.clone() }))
        };
        let members: Vec<_> =
            cohort.members.iter().zip(self.0.iter().cycle()).map(member).collect::<Result<_>>()?;
        fit_mixed(cohort.data, &members, cohort.device, cohort.observer)
    }
}

/// The first key at which two studies differ.
fn first_difference(ours: &toml::Table, theirs: &toml::Table) -> Option<String> {
    let shown = |value: Option<&toml::Value>| value.map_or("not set".into(), ToString::to_string);
    ours.keys().chain(theirs.keys()).find_map(|key| match (ours.get(key), theirs.get(key)) {
        (Some(toml::Value::Table(ours)), Some(toml::Value::Table(theirs))) => {
            first_difference(ours, theirs).map(|rest| format!("{key}.{rest}"))
        }
        (ours, theirs) => {
            (ours != theirs).then(|| format!("{key} is {}, and was {}", shown(theirs), shown(ours)))
        }
    })
}

fn data_difference(locked: &PartLock, contest: &Contest) -> Option<String> {
    let (data, columns) = (&contest.job.data, Fingerprint::of_data(&contest.job.data));
    if data.rows() != locked.rows {
        return Some(format!("it has {} usable rows, and had {}", data.rows(), locked.rows));
    }
    let odd = locked
        .columns
        .iter()
        .find(|own| !columns.contains(own))
        .or_else(|| columns.iter().find(|own| !locked.columns.contains(own)));
    odd.map(|(name, _)| format!("column `{name}` has changed"))
}

/// How a model agrees with its record, or else how it differs.
fn check(
    contest: &Contest,
    recipe: &Recipe,
    locked: &ModelLock,
) -> Result<std::result::Result<String, String>> {
    let job = contest.job;
    if let (Some(recorded), Some(deviation)) =
        (locked.rmse, sample_deviation(&[&locked.rmse_by_seed, locked.rmse.as_slice()].concat()))
    {
        let wrapper = (!locked.chosen.is_empty())
            .then(|| Arc::new(Recorded(locked.chosen.clone())) as Arc<dyn Wrapper>);
        let (recipe, allowed) = (
            Recipe { wrapper, ..recipe.clone() },
            (DEVIATIONS * deviation).max(LEAST_SHARE * recorded),
        );
        let losses = Arc::new(Losses::default());
        let observer: Arc<dyn Observer> =
            Arc::new([job.progress.fitting(&recipe.name), losses.clone()]);
        let again = cross_validate(
            &job.data,
            &recipe,
            &contest.protocol.folds,
            job.seed,
            &contest.device,
            &observer,
        )?;
        let both = locked.early_loss.zip(early_loss(&losses.take()));
        if let Some((before, now)) =
            both.filter(|(before, now)| (now - before).abs() > EARLY_SHARE * before)
        {
            let [now, before] = [now, before].map(|own| figure(Some(own)));
            return Ok(Err(format!(
                "its training loss early in the first fold is {now}, and was {before}"
            )));
        }
        return Ok(again.pooled(&job.data).map_err(|failure| failure.to_string()).and_then(|cv| {
            let [now, before, margin] = [cv.rmse, recorded, allowed].map(|own| figure(Some(own)));
            let words = format!(
                "its RMSE is {now} against {before}, where the spread over seeds allows ±{margin}"
            );
            if (cv.rmse - recorded).abs() <= allowed { Ok(words) } else { Err(words) }
        }));
    }
    let again = ModelLock::new(&contest.score(recipe, None, true)?);
    for (split, folds) in crate::report::HeldOut::SPLITS.into_iter().zip(contest.protocol.splits())
    {
        let [then, now] = [locked, &again].map(|own| {
            own.hashes.get(split).map_or(Vec::new(), |words| words.split(' ').collect())
        });
        if let Some(place) =
            (0..then.len().max(now.len())).find(|&place| then.get(place) != now.get(place))
        {
            let fold = folds.get(place).map_or(format!("fold {}", place + 1), |own| {
                format!("repeat {}, fold {}", own.repeat + 1, own.label)
            });
            let [now, before] = [again.rmse, locked.rmse].map(figure);
            return Ok(Err(format!(
                "its predictions differ in the {split} split, {fold}; its RMSE is {now}, and was {before}"
            )));
        }
    }
    Ok(Ok("the same bits".into()))
}

/// `run` is a run's folder, or its lock.
pub fn verify(run: &Path, options: &Verifying, progress: &dyn Progress) -> Result<Verdict> {
    let path = if run.is_dir() { run.join(folder::LOCK) } else { run.into() };
    if run.is_dir() && !path.exists() && run.join(folder::STUDY).exists() {
        return Err(Error::Usage(format!(
            "{0} has no lock: it is unfinished, or older than locks. `subgrade run {0}/study.toml` repeats it",
            run.display()
        )));
    }
    let (lock, home) = (
        Lock::load(&path)?,
        path.parent().filter(|own| !own.as_os_str().is_empty()).unwrap_or(Path::new(".")),
    );
    let mut verdict = Verdict {
        lock: path.clone(),
        made_by: lock.subgrade.clone(),
        made_on: lock.device.clone(),
        ..Verdict::default()
    };
    let differs = |verdict, text| Ok(Verdict { difference: Some(text), ..verdict });

    let beside =
        Some(home.join(folder::STUDY)).filter(|own| own.is_file() && path.ends_with(folder::LOCK));
    let beside = beside.map(|file| Study::read(&file)).transpose()?;
    let locked = Study::parse(&lock.study.to_string())
        .map_err(|problem| Error::Usage(format!("{}: {problem}", path.display())))?;
    let edit = beside
        .as_ref()
        .map(|own| Ok::<_, Error>(first_difference(&essence(&locked)?, &essence(own)?)))
        .transpose()?
        .flatten();
    let edit = edit.or_else(|| {
        (Lock::hash(&lock.study) != lock.study_hash)
            .then(|| "the study in the lock was edited".into())
    });
    if let Some(edit) = edit.filter(|_| !options.update) {
        return differs(verdict, format!("config: {edit}"));
    }
    let mut study = beside.filter(|_| options.update).unwrap_or(locked);
    let places =
        lock.data.first().map(|own| home.join(own)).into_iter().chain(lock.data.iter().cloned());
    study.data = options
        .data
        .clone()
        .or(places.into_iter().find(|own| own.is_file()))
        .or(lock.data.last().cloned());
    study.options.modelling.set.extend(options.set.iter().cloned());
    study.scrutiny.predictions.clear();
    let recorded_device = study.options.compute.device;
    study.options.compute.device = options
        .compute
        .device
        .filter(|&own| own != DeviceChoice::Auto)
        .or(recorded_device.filter(|_| options.update))
        .or(Some(DeviceChoice::Cpu));

    let prepared = Prepared::new(&study, progress)?;
    let jobs = match prepared.jobs(progress) {
        Err(cause @ (Error::Table { .. } | Error::Cell { .. })) if !options.update => {
            return differs(verdict, format!("data: {cause}"));
        }
        jobs => jobs?,
    };
    let contests = prepared.contests(&jobs)?;
    if options.update {
        let mut all = Vec::new();
        for (contest, part) in contests.iter().zip(&prepared.parts) {
            all.push(crate::report::Comparison {
                part: part.name.clone(),
                ..contest.rank(None, &Stages(None), true)?
            });
        }
        // A study that was edited by hand stays as it was written, so that it still equals its file.
        let stored = Study { data: prepared.resolved(&contests)?.data, ..study.clone() };
        Lock::new(
            &stored,
            home,
            all.iter().zip(&jobs).map(|(own, job)| (own, Fingerprint::of_data(&job.data))),
        )?
        .save(&path)?;
        return Ok(Verdict { updated: true, ..verdict });
    }

    let names = || jobs[0].recipes.iter().map(|recipe| recipe.name.as_str());
    if let Some(name) = options.model.iter().find(|name| !names().any(|own| own == *name)) {
        return Err(Error::Usage(format!(
            "--model: {}",
            unknown("model of this run", name, names())
        )));
    } else if lock.parts.len() != contests.len() {
        return differs(
            verdict,
            format!(
                "config: the study has {} parts, and the lock {}",
                contests.len(),
                lock.parts.len()
            ),
        );
    } else if let Some(difference) = lock
        .parts
        .iter()
        .zip(&contests)
        .find_map(|(locked, contest)| data_difference(locked, contest))
    {
        return differs(verdict, format!("data: {difference}"));
    }
    for (part, contest) in lock.parts.iter().zip(&contests) {
        for recipe in contest
            .job
            .recipes
            .iter()
            .filter(|own| options.model.is_empty() || options.model.contains(&own.name))
        {
            let title = part
                .name
                .as_ref()
                .map_or(recipe.name.clone(), |part| format!("{} ({part})", recipe.name));
            let Some(locked) = part.models.iter().find(|own| own.model == recipe.name) else {
                return differs(verdict, format!("model {title}: the lock has no record of it"));
            };
            if locked.rmse_by_seed.is_empty()
                && recipe.kind.device(&recipe.params, &contest.device).adapter().is_some()
            {
                return Err(Error::Usage(format!(
                    "{title} ran on a CPU, and is verified on one; leave out --device"
                )));
            }
            match check(contest, recipe, locked)? {
                Ok(words) => verdict.checked.push(Checked {
                    part: part.name.clone(),
                    model: recipe.name.clone(),
                    verdict: words,
                }),
                Err(words) => return differs(verdict, format!("model {title}: {words}")),
            }
        }
    }
    Ok(verdict)
}
