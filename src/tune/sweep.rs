//! The loop of a search: ask, score what is new, tell.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{Judge, Score, Space, Store, Task};
use crate::evaluate::{Fingerprint, Metrics};
use crate::models::{Configuration, Observer};
use crate::numeric::random::Seed;
use crate::optimize::Search;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Metric {
    #[default]
    Rmse,
    Mae,
    Mse,
    Mre,
    U95,
    /// Maximised, as are r, vaf and a20
    R2,
    R,
    Vaf,
    A20,
}

impl Metric {
    pub fn of(self, cv: &Metrics) -> Option<f64> {
        match self {
            Self::Rmse => Some(cv.rmse),
            Self::Mae => Some(cv.mae),
            Self::Mse => Some(cv.mse),
            Self::Mre => cv.mre,
            Self::U95 => Some(cv.u95),
            Self::R2 => cv.r2,
            Self::R => cv.r,
            Self::Vaf => cv.vaf,
            Self::A20 => cv.a20,
        }
    }

    /// The distance from a perfect score. Infinite without one.
    pub fn error(self, cv: Option<&Metrics>) -> f64 {
        cv.and_then(|cv| self.of(cv)).map_or(f64::INFINITY, |figure| self.distance(figure))
    }

    pub fn distance(self, figure: f64) -> f64 {
        match self {
            Self::R2 | Self::R => 1.0 - figure,
            Self::Vaf | Self::A20 => 100.0 - figure,
            _ => figure,
        }
    }
}

impl std::fmt::Display for Metric {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&format!("{self:?}").to_uppercase())
    }
}

/// The trials whose number, from 0, leaves `index` when divided by `count`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 0, count: 1 };
}

impl std::str::FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let shard = text.split_once('/').and_then(|(index, count)| {
            Some(Self { index: index.parse().ok()?, count: count.parse().ok()? })
        });
        shard
            .filter(|own| own.index < own.count)
            .ok_or("a shard is I/N with I from 0 to N - 1, such as 0/4")
    }
}

/// All that decides which trials a search makes, given their scores.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sweep {
    pub space: Space,
    pub search: Search,
    pub metric: Metric,
    pub trials: usize,
    pub generation: usize,
    /// One in this many of a generation goes on to that many times the folds.
    pub halving: Option<usize>,
    pub seed: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    /// From 1.
    pub trial: usize,
    #[serde(flatten)]
    pub score: Score,
    /// Whether halving stopped it short of all folds.
    pub pruned: bool,
}

pub struct Findings {
    pub trials: Vec<Trial>,
    pub metric: Metric,
    /// Configurations that this run had to score.
    pub fitted: usize,
}

impl Trial {
    /// Its figure on all folds.
    pub fn figure(&self, metric: Metric) -> Option<f64> {
        metric.of(self.score.cv.as_ref().filter(|_| !self.pruned)?)
    }
}

impl Findings {
    /// After each trial, the best so far. Of equals the first stays.
    pub fn leaders(&self) -> impl Iterator<Item = Option<&Trial>> {
        let error =
            |trial: &Trial| self.metric.error(trial.score.cv.as_ref().filter(|_| !trial.pruned));
        self.trials.iter().scan(None, move |leader: &mut Option<&Trial>, trial| {
            if error(trial) < leader.map_or(f64::INFINITY, error) {
                *leader = Some(trial);
            }
            Some(*leader)
        })
    }

    pub fn best(&self) -> Result<&Trial> {
        self.leaders().last().flatten().ok_or_else(|| {
            match self.trials.iter().find_map(|trial| trial.score.error.as_ref()) {
                Some(cause) => Error::Failed(format!("every trial failed; in the first, {cause}")),
                None => Error::Usage(
                    "--metric is undefined on this table, as a relative error is for a target of 0"
                        .into(),
                ),
            }
        })
    }

    pub fn fingerprint(&self) -> String {
        let mut fingerprint = Fingerprint::default();
        for Trial { trial, score, .. } in &self.trials {
            let figures = score.cv.iter().flat_map(|cv| [cv.rmse, cv.mae, cv.u95]);
            fingerprint.add(
                &score.configuration.to_string(),
                &figures.chain([*trial as f64, score.folds as f64]).collect::<Vec<_>>(),
            );
        }
        fingerprint.finish()
    }
}

/// A sweep under way.
struct Course<'a> {
    sweep: &'a Sweep,
    /// The folds of each rung of halving, ending with all.
    rungs: Vec<usize>,
    judge: &'a dyn Judge,
    store: &'a mut Store,
    fitted: usize,
}

impl Course<'_> {
    /// Each configuration's last score, and its error as the optimiser is told it.
    fn climb(
        &mut self,
        configurations: &[&Configuration],
        rung: usize,
    ) -> Result<Vec<(Score, f64)>> {
        let (folds, mut asked) = (self.rungs[rung], BTreeSet::new());
        let new = configurations
            .iter()
            .filter(|own| self.store.get(own, folds).is_none() && asked.insert(own.to_string()));
        let task = |&configuration: &&Configuration| {
            let earlier = rung
                .checked_sub(1)
                .and_then(|below| self.store.get(configuration, self.rungs[below]));
            Task {
                configuration: configuration.clone(),
                folds,
                earlier: earlier.map(|own| own.predictions.clone()).unwrap_or_default(),
            }
        };
        let tasks: Vec<Task> = new.map(task).collect();
        if !tasks.is_empty() {
            self.judge.judge(&tasks, self.store)?;
            self.fitted += if rung == 0 { tasks.len() } else { 0 };
        }
        let scored = |own: &&Configuration| {
            let score = self
                .store
                .get(own, folds)
                .ok_or_else(|| Error::Failed(format!("no score came back for {own}")))?;
            Ok((score.clone(), self.sweep.metric.error(score.cv.as_ref())))
        };
        let mut all: Vec<(Score, f64)> =
            configurations.iter().map(scored).collect::<Result<_>>()?;
        let (Some(factor), true) = (self.sweep.halving, rung + 1 < self.rungs.len()) else {
            return Ok(all);
        };

        let mut order: Vec<usize> =
            (0..all.len()).filter(|&place| all[place].0.cv.is_some()).collect();
        order.sort_by(|&a, &b| all[a].1.total_cmp(&all[b].1));
        let (promoted, pruned) = order.split_at(order.len().div_ceil(factor));
        let higher = self.climb(
            &promoted.iter().map(|&place| configurations[place]).collect::<Vec<_>>(),
            rung + 1,
        )?;
        // The pruned rank behind all that went on, each by as much as it missed the cut.
        let worst =
            higher.iter().map(|own| own.1).filter(|error| error.is_finite()).fold(0.0, f64::max);
        let cut = promoted.last().map_or(0.0, |&place| all[place].1.min(f64::MAX));
        pruned.iter().for_each(|&place| all[place].1 += worst - cut);
        promoted.iter().zip(higher).for_each(|(&place, own)| all[place] = own);
        Ok(all)
    }
}

impl Sweep {
    /// Scores what the store lacks. With `time`, no generation starts once that has passed, but
    /// for those that the store answers.
    pub fn run(
        &self,
        folds: usize,
        judge: &dyn Judge,
        store: &mut Store,
        (shard, time): (Shard, Option<Duration>),
        observer: &dyn Observer,
    ) -> Result<Findings> {
        let (cube, started, mut rungs) = (self.space.cube(), Instant::now(), vec![folds]);
        let mut width = self.generation;
        while let Some(factor) = self.halving.filter(|&factor| width >= factor && rungs[0] > 1) {
            width /= factor;
            rungs.insert(0, (rungs[0] / factor).max(1));
        }
        let mut optimiser = self.search.start(
            cube.clone(),
            self.trials,
            self.generation,
            Seed(self.seed).child("search", 0),
        );
        let (mut course, mut trials, mut asked) =
            (Course { sweep: self, rungs, judge, store, fitted: 0 }, Vec::new(), 0);
        // A shard's part of as many generations makes a cohort of the usual size.
        while let points @ [_, ..] = &(0..shard.count.min(self.trials))
            .flat_map(|_| optimiser.ask())
            .take(self.trials - asked)
            .collect::<Vec<_>>()[..]
        {
            let own =
                (asked..).zip(points).filter(|(number, _)| number % shard.count == shard.index);
            let (numbers, configurations): (Vec<usize>, Vec<_>) =
                own.map(|(number, point)| (number, self.space.at(&cube, point))).unzip();
            let is_new = |own| course.store.get(own, course.rungs[0]).is_none();
            if time.is_some_and(|time| asked > 0 && started.elapsed() >= time)
                && configurations.iter().any(is_new)
            {
                break;
            }
            let (scores, errors): (Vec<Score>, Vec<f64>) =
                course.climb(&Vec::from_iter(&configurations), 0)?.into_iter().unzip();
            optimiser.tell(&errors);
            trials.extend(numbers.into_iter().zip(scores).map(|(number, score)| Trial {
                trial: number + 1,
                pruned: score.folds < folds && score.cv.is_some(),
                score: Score { predictions: Vec::new(), ..score },
            }));
            asked += points.len();
            observer.advance(points.len() as f64 / self.trials as f64);
        }
        Ok(Findings { trials, metric: self.metric, fitted: course.fitted })
    }
}
