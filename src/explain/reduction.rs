//! Fewer inputs: each fold ranks them by mean |SHAP| on its own training rows and refits on the best.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Explainer, Players, Settings};
use crate::data::split::Fold;
use crate::data::{Dataset, Inputs};
use crate::evaluate::contrast::PairedTest;
use crate::evaluate::stress::Subject;
use crate::evaluate::{Metrics, Validation};
use crate::models::{Fitted, Member, Recipe, Silent, fold_members};
use crate::numeric::stats::{mean, spearman};
use crate::{Error, Result};

/// Training rows that a fold explains with trees, and with coalitions; and the latter's background.
const TREE_ROWS: usize = 1000;
const COALITION_ROWS: usize = 48;
const BACKGROUND_ROWS: usize = 16;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reduction {
    pub model: String,
    pub features: Vec<String>,
    /// With every input.
    pub cv: Metrics,
    /// Per input, its mean rank over the folds, from 1.
    pub mean_rank: Vec<f64>,
    /// The mean Spearman correlation between two folds' rankings.
    pub fold_agreement: Option<f64>,
    pub reduced: Vec<Reduced>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reduced {
    pub k: usize,
    pub cv: Metrics,
    /// Of its RMSE against that with every input.
    pub test: PairedTest,
    /// Per input, the share of the folds that kept it.
    pub kept: Vec<f64>,
}

/// How far two models agree on the ranking.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stability {
    pub models: [String; 2],
    pub spearman: Option<f64>,
}

impl Stability {
    pub fn of(all: &[Reduction]) -> Vec<Self> {
        let pair = |[a, b]: [&Reduction; 2]| Self {
            models: [a.model.clone(), b.model.clone()],
            spearman: spearman(&a.mean_rank, &b.mean_rank),
        };
        pairs(all).map(pair).collect()
    }
}

fn pairs<T>(items: &[T]) -> impl Iterator<Item = [&T; 2]> {
    (0..items.len()).flat_map(move |a| items[a + 1..].iter().map(move |b| [&items[a], b]))
}

/// Each player's rank by a fold's model, from 1.
fn ranks(
    subject: &Subject,
    players: &Players,
    model: &Fitted,
    member: &Member,
) -> Result<Vec<f64>> {
    let sample = |purpose, most| {
        subject.data.inputs.select(&member.seed.child(purpose, 0).sample(&member.rows, most))
    };
    let has_trees =
        model.trees().is_some() && subject.data.transform == crate::data::Transform::None;
    let rows = sample("explained", if has_trees { TREE_ROWS } else { COALITION_ROWS });
    let explainer = Explainer { model, players, seed: member.seed, device: subject.device };
    let settings = Settings { evaluations: 0, ..Settings::default() };
    let ranking =
        explainer.shap(&rows, &sample("background", BACKGROUND_ROWS), settings, &Silent)?.ranking();
    let mut ranks = vec![0.0; ranking.len()];
    ranking.into_iter().zip(1..).for_each(|(player, rank)| ranks[player] = f64::from(rank));
    Ok(ranks)
}

/// Folds that keep the same columns are one cohort.
fn refit(
    subject: &Subject,
    folds: &[Fold],
    fits: &[(Fitted, Member)],
    columns: Vec<Vec<usize>>,
) -> Result<Validation> {
    let mut cohorts = BTreeMap::<Vec<usize>, Vec<usize>>::new();
    columns
        .into_iter()
        .enumerate()
        .for_each(|(fold, kept)| cohorts.entry(kept).or_default().push(fold));
    let fit = |(kept, places): (Vec<usize>, Vec<usize>)| {
        let columns =
            kept.iter().map(|&column| subject.data.inputs.columns[column].clone()).collect();
        let data = Dataset {
            inputs: Inputs { columns, rows: subject.data.rows() },
            ..subject.data.clone()
        };
        let member = |&fold: &usize| {
            let (model, member) = &fits[fold];
            let params = model
                .params
                .restricted(model.kind.description.hyperparameters, &data.inputs.names());
            (model.kind, Member { params, ..member.clone() })
        };
        let members: Vec<_> = places.iter().map(member).collect();
        let refitted =
            crate::models::fit_mixed(&data, &members, subject.device, &Silent::observer())?;
        let own: Vec<Fold> = places.iter().map(|&fold| folds[fold].clone()).collect();
        let predictions = Validation::new(&data, &own, &refitted, subject.device)?.predictions;
        Ok(places.into_iter().zip(predictions).collect::<Vec<_>>())
    };
    let all: Vec<_> = cohorts.into_par_iter().map(fit).collect::<Result<_>>()?;
    let ordered: BTreeMap<_, _> = all.into_iter().flatten().collect();
    Ok(Validation::of(folds, ordered.into_values().collect()))
}

/// Cross-validates with every input and with the best k, for each of `counts`.
pub fn reduce(
    subject: &Subject,
    players: &Players,
    folds: &[Fold],
    counts: &[usize],
) -> Result<Reduction> {
    let (data, Recipe { name, params, .. }) = (subject.data, subject.recipe);
    if let Some(count) = counts.iter().find(|count| !(1..players.count()).contains(count)) {
        return Err(Error::Usage(format!(
            "--reduce {count}: keep at least 1 and fewer than all {} inputs",
            players.count()
        )));
    }
    let members = fold_members(folds, params, subject.seed);
    let fits = subject.recipe.fit(data, &members, subject.device, &subject.observer)?;
    let whole = Validation::new(data, folds, &fits, subject.device)?;
    let (cv, fits) = (whole.pooled(data)?, Vec::from_iter(fits.into_iter().flatten().zip(members)));
    let ranks: Vec<Vec<f64>> = fits
        .par_iter()
        .map(|(model, member)| ranks(subject, players, model, member))
        .collect::<Result<_>>()?;
    let over_folds = |figure: &dyn Fn(f64) -> f64| {
        (0..players.count())
            .map(|player| mean(&ranks.iter().map(|own| figure(own[player])).collect::<Vec<_>>()))
            .collect()
    };
    let reduced = |&k: &usize| {
        let kept = |ranks: &Vec<f64>| {
            (0..players.of_columns.len())
                .filter(|&column| ranks[players.of_columns[column]] <= k as f64)
                .collect()
        };
        let validation = refit(subject, folds, &fits, ranks.iter().map(kept).collect())?;
        Ok(Reduced {
            k,
            cv: validation.pooled(data)?,
            test: PairedTest::new(data, [(&format!("top {k}"), &validation), ("all", &whole)]),
            kept: over_folds(&|rank| (rank <= k as f64).into()),
        })
    };
    // Leave-one-out has too many pairs of folds to take them all.
    let agreements: Option<Vec<f64>> =
        pairs(&ranks[..ranks.len().min(100)]).map(|[a, b]| spearman(a, b)).collect();
    Ok(Reduction {
        model: name.clone(),
        features: players.names.clone(),
        cv,
        mean_rank: over_folds(&|rank| rank),
        fold_agreement: agreements.filter(|all| !all.is_empty()).map(|all| mean(&all)),
        reduced: counts.iter().map(reduced).collect::<Result<_>>()?,
    })
}
