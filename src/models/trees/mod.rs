//! One tree engine, and the six models that differ only in how they set it.
//!
//! `grower` grows a tree through the split scan; `bagging` and `boosting` grow many. Each model's
//! file turns its peer's hyperparameter names into a [`Plan`].

mod bagging;
mod boosting;
mod catboost;
mod design;
mod ensemble;
mod grower;
mod growth;
mod loss;
mod monotone;
mod scikit;
mod sharing;
mod xgboost;

use std::collections::BTreeMap;
use std::marker::PhantomData;

use rayon::prelude::*;

pub use catboost::Catb;
pub(super) use design::Design;
pub use ensemble::Ensemble;
pub(super) use grower::Grower;
pub(super) use growth::Growth;
pub use scikit::{Cart, ExtraTrees, Gb, RandomForest};
pub use xgboost::Xgb;

use super::{Cohort, Description, Domain, Hyperparameter, Member, Model, Params, Request, State};
use crate::Result;
use crate::data::{Column, Inputs};
use crate::formula::Expression;
use crate::tensor::splits::{self, Level};
use crate::tensor::{Device, Path, Search};
use bagging::{Bagger, Bagging};
use boosting::{Booster, Boosting};

pub(super) const PATHS: &[Path] = &[Path::Cpu, Path::Gpu];

/// Up to this many rows a booster's splits are exact, unless it is told otherwise.
const EXACT_ROWS: usize = 2000;
/// Deeper trees keep their rows sorted, since a histogram per node would cost more.
const HISTOGRAM_DEPTH: usize = 10;

const TREES: Hyperparameter =
    Hyperparameter::new("n_estimators", "100", Domain::Count(1, 100_000), "Trees");
const MAX_DEPTH: Hyperparameter = Hyperparameter::new(
    "max_depth",
    "0",
    Domain::Count(0, 10_000),
    "Levels of a tree; 0 for no limit",
);
const MAX_LEAVES: Hyperparameter = Hyperparameter::new(
    "max_leaf_nodes",
    "0",
    Domain::Count(0, 1_000_000),
    "Leaves of a tree, spent level by level on the best splits; 0 for no limit",
);
const RATE: Hyperparameter = Hyperparameter::new(
    "learning_rate",
    "0.1",
    Domain::Real(0.0, 2.0),
    "The share of each tree's values that is added",
);
const SUBSAMPLE: Hyperparameter = Hyperparameter::new(
    "subsample",
    "1",
    Domain::SHARE,
    "Share of the rows that each tree is grown on",
);
const MONOTONE: Hyperparameter = Hyperparameter::new(
    "monotone_constraints",
    "",
    Domain::Directions,
    "Inputs with which the prediction may only rise (1) or fall (-1)",
);
const PATIENCE: Hyperparameter = Hyperparameter::new(
    "early_stopping_rounds",
    "0",
    Domain::Count(0, 100_000),
    "Trees without a better inner loss before boosting stops at its best; 0 grows all, on all rows",
);
const VALIDATION: Hyperparameter = Hyperparameter::new(
    "validation_fraction",
    "0.1",
    Domain::Real(0.01, 0.5),
    "Share of the training rows that early stopping watches",
);

/// How a member is fitted.
pub struct Plan {
    growth: Growth,
    most_bins: usize,
    /// A category with more levels is coded by target statistics.
    most_levels: usize,
    /// The hyperparameter that holds the monotone constraints.
    directions: &'static str,
    method: Method,
}

enum Method {
    Bagging(Bagging),
    Boosting(Boosting),
}

impl Plan {
    /// A booster's, with exact splits or with histograms of `bins`.
    fn boosting(mut growth: Growth, boosting: Boosting, bins: Option<usize>) -> Self {
        growth.histograms = bins.is_some() && growth.max_depth <= HISTOGRAM_DEPTH;
        growth.recentre &= !growth.histograms;
        let most_bins = bins.unwrap_or(usize::MAX);
        Self {
            growth,
            most_bins,
            most_levels: usize::MAX,
            directions: MONOTONE.name,
            method: Method::Boosting(boosting),
        }
    }
}

/// A kind of tree model.
pub trait Family: 'static {
    const DESCRIPTION: Description;
    /// Only a single tree is short enough.
    const HAS_FORMULA: bool = false;

    /// For a member of that many rows.
    fn plan(params: &Params, rows: usize) -> Plan;
}

/// A run of trees of one member.
enum Planter<'a> {
    Bagger(Box<Bagger<'a>>),
    Booster(Box<Booster<'a>>),
}

impl Search for Planter<'_> {
    type Question = Level;

    fn advance(&mut self) -> bool {
        match self {
            Self::Bagger(bagger) => bagger.advance(),
            Self::Booster(booster) => booster.advance(),
        }
    }

    fn question(&mut self) -> &mut Level {
        match self {
            Self::Bagger(bagger) => bagger.question(),
            Self::Booster(booster) => booster.question(),
        }
    }
}

/// Whether an exact scan is faster over a bin per value than over sorted rows. Both find the same cuts.
fn histograms_are_cheaper(growth: &Growth, design: &Design) -> bool {
    let bins = design.ranks.bounds.iter().map(Vec::len).max().unwrap_or(0);
    !growth.recentre
        && growth.max_depth <= HISTOGRAM_DEPTH
        && bins << growth.max_depth < 4 * design.rows.len() * growth.max_depth
}

fn fit_wave<'a>(
    cohort: &Cohort<'a>,
    members: &'a [Member],
    plan: fn(&Params, usize) -> Plan,
) -> Result<Vec<Ensemble>> {
    let prepare = |member: &'a Member| {
        let mut plan = plan(&member.params, member.rows.len());
        let (learning, watched) = match &plan.method {
            Method::Boosting(Boosting { stopping: Some((_, share)), .. }) => {
                cohort.inner_split(member, *share, 0)
            }
            _ => ((0..member.rows.len() as u32).collect(), Vec::new()),
        };
        let rows = |positions: Vec<u32>| {
            positions.into_iter().map(|position| member.rows[position as usize]).collect()
        };
        let design = Design::new(
            cohort.data,
            cohort.labels(member),
            rows(learning),
            plan.most_bins,
            plan.most_levels,
            member.seed,
        );
        plan.growth.signs = design.signs(member.params.directions(plan.directions));
        plan.growth.histograms |= histograms_are_cheaper(&plan.growth, &design);
        (plan, design, rows(watched))
    };
    let prepared: Vec<(Plan, Design, Vec<usize>)> = members.par_iter().map(prepare).collect();
    let (mut planters, mut counts) = (Vec::new(), Vec::new());
    for (member, (plan, design, watched)) in members.iter().zip(&prepared) {
        let before = planters.len();
        match &plan.method {
            Method::Bagging(bagging) => {
                planters.extend(bagging.runs().map(|trees| {
                    Planter::Bagger(
                        Bagger::new(design, &plan.growth, bagging, trees, member.seed).into(),
                    )
                }));
            }
            Method::Boosting(boosting) => planters.push(Planter::Booster(
                Booster::new(design, watched, &plan.growth, boosting, member.seed).into(),
            )),
        }
        counts.push(planters.len() - before);
    }
    splits::run(cohort.device, &mut planters)?;

    let mut planters = planters.into_iter();
    let gather = |((_, design, _), count): (&(Plan, Design, _), usize)| {
        let mut baggers = Vec::new();
        for planter in planters.by_ref().take(count) {
            match planter {
                Planter::Bagger(bagger) => baggers.push(*bagger),
                Planter::Booster(booster) => return booster.finish(),
            }
        }
        bagging::finish(design, baggers)
    };
    Ok(prepared.iter().zip(counts).map(gather).collect())
}

pub struct Trees<F>(pub(super) Ensemble, PhantomData<fn() -> F>);

impl<F: Family> Model for Trees<F> {
    const DESCRIPTION: Description = F::DESCRIPTION;

    const HAS_FORMULA: bool = F::HAS_FORMULA;

    fn fit(cohort: &Cohort) -> Result<Vec<Result<Self>>> {
        let copies = |member: &Member| match F::plan(&member.params, member.rows.len()).method {
            Method::Bagging(bagging) => bagging.runs().count(),
            Method::Boosting(_) => 1,
        };
        let donors = sharing::donors(cohort.members, F::plan);
        let own = || (0..donors.len()).filter(|&member| donors[member].0 == member);
        let members: Vec<Member> = own().map(|member| cohort.members[member].clone()).collect();
        let cohort = &Cohort { members: &members, ..*cohort };
        let mut fits: BTreeMap<usize, Result<Ensemble>> = own()
            .zip(cohort.in_waves(copies, |members| fit_wave(cohort, members, F::plan))?)
            .collect();
        for (member, &(donor, trees)) in
            donors.iter().enumerate().filter(|(member, own)| own.0 != *member)
        {
            let first = fits[&donor].as_ref().map(|whole| whole.first(trees.unwrap_or(usize::MAX)));
            fits.insert(member, first.map_err(Clone::clone));
        }
        Ok(fits
            .into_values()
            .map(|ensemble| Ok(Self(ensemble?.if_finite()?, PhantomData)))
            .collect())
    }

    fn predict(
        requests: &[Request<Self>],
        inputs: &Inputs,
        device: &Device,
    ) -> Result<Vec<Vec<f64>>> {
        Ensemble::predict(
            &requests.iter().map(|&(model, rows)| (&model.0, rows)).collect::<Vec<_>>(),
            inputs,
            device,
        )
    }

    fn formula(&self, columns: &[Column]) -> Option<Expression> {
        let Ensemble { base, divisor, trees, .. } = &self.0;
        (F::HAS_FORMULA && trees.len() == 1)
            .then(|| self.0.rules(0, columns, &|leaf| Expression::Number(base + leaf / divisor)))
    }

    fn trees(&self) -> Option<&Ensemble> {
        Some(&self.0)
    }

    fn save(&self, state: State) -> State {
        self.0.save(state)
    }

    fn load(state: &State, _: &Params, columns: usize) -> std::result::Result<Self, String> {
        Ok(Self(Ensemble::load(state, columns)?, PhantomData))
    }

    fn diagnostics(&self) -> Vec<(&'static str, f64)> {
        self.0.diagnostics.clone()
    }
}
