//! A search as a model: each member is tuned on folds of its own rows, and then fitted on them all.

use rayon::prelude::*;

use super::{Folds, Shard, Store, Sweep};
use crate::data::split::{Plan, gather};
use crate::models::{Cohort, Fitted, Member, Observer, Recipe, Wrapper, fit_mixed};
use crate::tensor::Path;
use crate::{Error, Result};

#[derive(Debug)]
pub struct Tuner {
    pub sweep: Sweep,
    pub folds: usize,
    /// Whether the inner folds hold out whole families, where the table has them.
    pub by_family: bool,
}

/// One search's part of a cohort's progress.
struct Part<'a>(&'a dyn Observer, f64);

impl Observer for Part<'_> {
    fn advance(&self, share: f64) {
        self.0.advance(share * self.1);
    }
}

impl Tuner {
    /// The best recipe for a member, and each trial's figure.
    fn choose(&self, cohort: &Cohort, member: &Member) -> Result<(Recipe, Vec<Option<f64>>)> {
        let (data, seed) = (cohort.data, member.seed.child("tuning", 0));
        let count = self.folds.min(gather(&data.blocks, &member.rows).len());
        if count < 2 {
            return Err(Error::Failed("its training rows are one family or one set of replicates, and cannot be split for tuning".into()));
        }
        let folds = Plan::random(count, 1, seed).folds(data, &member.rows)?;
        let judge = Folds {
            data,
            folds: &folds,
            labels: member.labels.clone(),
            seed,
            device: cohort.device,
        };
        let (sweep, part) = (
            Sweep { seed: seed.0, ..self.sweep.clone() },
            Part(&**cohort.observer, 1.0 / cohort.members.len() as f64),
        );
        let findings =
            sweep.run(folds.len(), &judge, &mut Store::default(), (Shard::WHOLE, None), &part)?;
        let figures = findings.trials.iter().map(|trial| trial.figure(sweep.metric)).collect();
        Ok((findings.best()?.score.configuration.recipe()?, figures))
    }
}

impl Wrapper for Tuner {
    fn fit(&self, cohort: &Cohort) -> Result<Vec<Result<Fitted>>> {
        let families = cohort.data.by_family().filter(|_| self.by_family);
        let inner = Cohort { data: families.as_ref().unwrap_or(cohort.data), ..*cohort };
        // A GPU takes one search at a time.
        let together = if cohort.device.path() == Path::Gpu { usize::MAX } else { 1 };
        let choices: Vec<_> = cohort
            .members
            .par_iter()
            .with_min_len(together)
            .map(|member| self.choose(&inner, member))
            .collect();
        if let Some(lost) = choices.iter().find_map(|own| {
            own.as_ref().err().filter(|failure| matches!(failure, Error::Device(_)))
        }) {
            return Err(lost.clone());
        }
        let winners = choices.iter().zip(cohort.members).filter_map(|(choice, member)| {
            choice.as_ref().ok().map(|(recipe, _)| {
                (recipe.kind, Member { params: recipe.params.clone(), ..member.clone() })
            })
        });
        let winners: Vec<_> = winners.collect();
        // An observer knows members by their place, which a failed search would shift.
        let observer = if winners.len() == choices.len() {
            cohort.observer.clone()
        } else {
            crate::models::Silent::observer()
        };
        let mut fits = fit_mixed(cohort.data, &winners, cohort.device, &observer)?.into_iter();
        let fitted = |choice: Result<(Recipe, _)>| {
            let (_, search) = choice?;
            let mut fit =
                fits.next().unwrap_or_else(|| Err(Error::Failed("no model was fitted".into())))?;
            fit.search = search;
            Ok(fit)
        };
        Ok(choices.into_iter().map(fitted).collect())
    }
}
