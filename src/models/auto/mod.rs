//! A blend of a small portfolio, weighted by its out-of-fold errors within the training rows.
//!
//! Skewed positive inputs enter as logarithms, and some parts learn the target's logarithm, so the
//! weights also choose the scale. They are shrunk towards equal, since a small table cannot tell
//! close models apart.

mod portfolio;
mod scales;

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;

use super::{
    Cohort, Description, Domain, Fitted, Hyperparameter, Member, Model, Params, Request, Silent,
    State,
};
use crate::data::{Dataset, Inputs, Transform, split};
use crate::numeric::solve::simplex_weights;
use crate::numeric::stats::dot;
use crate::tensor::{Device, Path};
use crate::{Error, Result};
use portfolio::{MANY_ROWS, PORTFOLIO, recipe};
use scales::Scales;

const LEAST_WEIGHT: f64 = 0.02;

pub struct Auto {
    scales: Scales,
    /// Each with its name and its weight.
    parts: Vec<(String, f64, Fitted)>,
}

/// A member with what it needs of the table.
struct Student<'a> {
    member: &'a Member,
    scales: Scales,
    logs: Arc<[f64]>,
    /// In rows. Those of one block count as one piece of evidence.
    shrinkage: f64,
    /// Rows to fit on, and rows to weigh by.
    folds: Vec<(Arc<[usize]>, Vec<usize>)>,
}

impl<'a> Student<'a> {
    fn new(cohort: &Cohort, member: &'a Member) -> Self {
        let (scales, rows) = (Scales::new(cohort, member), &member.rows);
        let blocks = split::gather(&cohort.data.blocks, rows).len();
        let count = member.params.count("folds").min(blocks);
        let dealt = split::deal(&cohort.data.blocks, rows, count, member.seed.child("blend", 0))
            .filter(|_| count > 1);
        let fold = |dealt: &Vec<usize>, fold: usize| {
            let side = |held: bool| {
                rows.iter()
                    .zip(dealt)
                    .filter(move |(_, own)| (**own == fold) == held)
                    .map(|(&row, _)| row)
            };
            (side(false).collect(), side(true).collect())
        };
        let used = if rows.len() > MANY_ROWS { 1 } else { count };
        Self {
            member,
            shrinkage: member.params.real("shrinkage") * rows.len() as f64 / blocks as f64,
            logs: cohort
                .labels(member)
                .iter()
                .map(|label| libm::log(label + scales.shift))
                .collect(),
            folds: dealt
                .iter()
                .flat_map(|dealt| (0..used).map(move |own| fold(dealt, own)))
                .collect(),
            scales,
        }
    }

    /// Per entry of the portfolio, given its errors on the held-out rows if it could be fitted.
    fn weights(&self, errors: &[Option<Vec<f64>>]) -> Vec<f64> {
        let fitted: Vec<&Vec<f64>> = errors.iter().flatten().collect();
        let rows = fitted.first().map_or(0, |own| own.len()) as f64;
        let least = fitted
            .iter()
            .map(|own| dot(own, own) / rows.max(1.0))
            .fold(f64::MAX, f64::min)
            .max(1e-300);
        let entry = |a: usize, b: usize| {
            dot(fitted[a], fitted[b]) / least + if a == b { self.shrinkage } else { 0.0 }
        };
        let products: Vec<Vec<f64>> =
            (0..fitted.len()).map(|a| (0..fitted.len()).map(|b| entry(a, b)).collect()).collect();
        let mut weights = simplex_weights(&products).into_iter();
        errors
            .iter()
            .map(|own| {
                own.as_ref()
                    .and_then(|_| weights.next())
                    .filter(|&weight| weight >= LEAST_WEIGHT)
                    .unwrap_or(0.0)
            })
            .collect()
    }
}

/// Fits one entry of the portfolio for some students, each on its folds or on all its rows.
fn fit_entry(
    cohort: &Cohort,
    number: usize,
    students: &[&Student],
    is_final: bool,
) -> Result<Vec<Result<Fitted>>> {
    let (entry, mut members) = (&PORTFOLIO[number], Vec::new());
    for student in students {
        let params = recipe(entry, student.member, is_final)?.params;
        let labels =
            if entry.3 { Some(student.logs.clone()) } else { student.member.labels.clone() };
        let sets = if is_final {
            vec![&student.member.rows]
        } else {
            student.folds.iter().map(|fold| &fold.0).collect()
        };
        members.extend(sets.into_iter().enumerate().map(|(fold, rows)| Member {
            rows: rows.clone(),
            params: params.clone(),
            seed: student.member.seed.child(entry.0, fold),
            labels: labels.clone(),
        }));
    }
    let mut fits = super::Kind::named(entry.1)?.fit_labels(&Cohort {
        members: &members,
        observer: &Silent::observer(),
        ..*cohort
    })?;
    fits.iter_mut().flatten().filter(|_| entry.3).for_each(|fit| fit.transform = Transform::Log);
    cohort
        .observer
        .advance(students.len() as f64 / (2 * PORTFOLIO.len() * cohort.members.len()) as f64);
    Ok(fits)
}

/// Runs `work` for each entry: side by side on the CPU, and in turn on a GPU.
fn for_entries<T: Send>(
    device: &Device,
    work: impl Fn(usize) -> Result<T> + Send + Sync,
) -> Result<Vec<T>> {
    (0..PORTFOLIO.len())
        .into_par_iter()
        .with_min_len(if device.path() == Path::Gpu { usize::MAX } else { 1 })
        .map(work)
        .collect()
}

/// Of students that share the cohort's scaled table.
fn fit_alike(cohort: &Cohort, students: &[&Student]) -> Result<Vec<Result<Auto>>> {
    let errors = for_entries(cohort.device, |number| {
        let mut fits = fit_entry(cohort, number, students, false)?.into_iter();
        let of_student = |student: &&Student| {
            let own: Vec<Fitted> = fits.by_ref().take(student.folds.len()).flatten().collect();
            let requests: Vec<Request<Fitted>> =
                own.iter().zip(&student.folds).map(|(fit, fold)| (fit, &fold.1[..])).collect();
            let (predicted, labels) = (
                Fitted::predict_mixed(&requests, &cohort.data.inputs, cohort.device)?,
                cohort.labels(student.member),
            );
            let errors = requests.iter().zip(predicted).flat_map(|(&(fit, rows), predicted)| {
                rows.iter()
                    .zip(predicted)
                    .map(move |(&row, own)| student.scales.restored(fit, own) - labels[row])
            });
            Ok((own.len() == student.folds.len()).then(|| errors.collect::<Vec<f64>>()))
        };
        students.iter().map(of_student).collect::<Result<Vec<_>>>()
    })?;
    let weigh = |(place, student): (usize, &&Student)| {
        student.weights(&errors.iter().map(|all| all[place].clone()).collect::<Vec<_>>())
    };
    let weights: Vec<Vec<f64>> = students.iter().enumerate().map(weigh).collect();
    let users = |number: usize| {
        Vec::from_iter((0..students.len()).filter(|&place| weights[place][number] > 0.0))
    };
    let finals = for_entries(cohort.device, |number| {
        fit_entry(
            cohort,
            number,
            &Vec::from_iter(users(number).iter().map(|&place| students[place])),
            true,
        )
    })?;

    let mut blends: Vec<Auto> = students
        .iter()
        .map(|student| Auto { scales: student.scales.clone(), parts: Vec::new() })
        .collect();
    for (number, fits) in finals.into_iter().enumerate() {
        for (place, fit) in users(number).into_iter().zip(fits) {
            blends[place]
                .parts
                .extend(fit.map(|fit| (PORTFOLIO[number].0.into(), weights[place][number], fit)));
        }
    }
    let normalised = |mut blend: Auto| {
        let total: f64 = blend.parts.iter().map(|part| part.1).sum();
        blend.parts.iter_mut().for_each(|part| part.1 /= total);
        if total > 0.0 {
            Ok(blend)
        } else {
            Err(Error::Failed("no model of the portfolio could be fitted".into()))
        }
    };
    Ok(blends.into_iter().map(normalised).collect())
}

impl Model for Auto {
    const DESCRIPTION: Description = Description {
        name: "auto",
        summary: "A blend of networks, Gaussian processes, trees and formulas, weighted out of fold",
        version: 1,
        paths: &[Path::Cpu, Path::Gpu],
        hyperparameters: &[
            Hyperparameter::new(
                "folds",
                "5",
                Domain::Count(2, 100),
                "Of the cross-validation that weighs the parts",
            ),
            Hyperparameter::new(
                "shrinkage",
                "60",
                Domain::Real(1e-6, 1e9),
                "The pull of the weights towards equal, in mixes or named families",
            ),
            Hyperparameter::new(
                "effort",
                "1",
                Domain::Real(0.001, 16.0),
                "Scales the ensembles and the formula search and, below 1, the epochs and trees",
            ),
        ],
        space: "shrinkage = { min = 3.0, max = 300.0, log = true }",
    };

    fn fit(cohort: &Cohort) -> Result<Vec<Result<Self>>> {
        let students: Vec<Student> =
            cohort.members.par_iter().map(|member| Student::new(cohort, member)).collect();
        let (mut alike, mut blends) = (BTreeMap::<_, Vec<usize>>::new(), BTreeMap::new());
        for (place, student) in students.iter().enumerate() {
            alike
                .entry(Vec::from_iter(
                    student.scales.floors.iter().map(|floor| floor.map(f64::to_bits)),
                ))
                .or_default()
                .push(place);
        }
        for places in alike.into_values() {
            let own: Vec<&Student> = places.iter().map(|&place| &students[place]).collect();
            let data = Dataset {
                inputs: own[0].scales.apply(&cohort.data.inputs, &cohort.data.all_rows()),
                ..cohort.data.clone()
            };
            blends.extend(
                places.into_iter().zip(fit_alike(&Cohort { data: &data, ..*cohort }, &own)?),
            );
        }
        Ok(blends.into_values().collect())
    }

    fn predict(
        requests: &[Request<Self>],
        inputs: &Inputs,
        device: &Device,
    ) -> Result<Vec<Vec<f64>>> {
        let answer = |&(Self { scales, parts }, rows): &Request<Self>| {
            let (scaled, mut sums) =
                (scales.apply(inputs, rows), vec![scales.limits[0]; rows.len()]);
            for (_, weight, part) in parts {
                let predicted = part.predict(&scaled, &scaled.all_rows(), device)?;
                // Summed from the lower limit, so that a constant target comes back exactly.
                sums.iter_mut().zip(predicted).for_each(|(sum, own)| {
                    *sum += weight * (scales.restored(part, own) - scales.limits[0])
                });
            }
            Ok(sums)
        };
        requests
            .par_iter()
            .with_min_len(if device.path() == Path::Gpu { usize::MAX } else { 1 })
            .map(answer)
            .collect()
    }

    fn save(&self, state: State) -> State {
        let weights: Vec<_> = self.parts.iter().map(|(name, weight, _)| (name, weight)).collect();
        let state = state.with_detail("scales", &self.scales).with_detail("weights", &weights);
        State { children: self.parts.iter().map(|(.., part)| part.state()).collect(), ..state }
    }

    fn load(state: &State, _: &Params, columns: usize) -> std::result::Result<Self, String> {
        let (scales, weights): (Scales, Vec<(String, f64)>) =
            (state.detail("scales")?, state.detail("weights")?);
        if scales.floors.len() != columns || weights.len() != state.children.len() {
            return Err("its parts do not match its weights and columns".into());
        }
        let part =
            |((name, weight), child)| Ok((name, weight, Fitted::from_state(child, columns)?));
        Ok(Self {
            scales,
            parts: weights
                .into_iter()
                .zip(&state.children)
                .map(part)
                .collect::<std::result::Result<_, String>>()?,
        })
    }

    fn breadth(_: &Params) -> usize {
        8
    }

    fn diagnostics(&self) -> Vec<(&'static str, f64)> {
        let weight =
            |name: &str| self.parts.iter().find(|part| part.0 == name).map_or(0.0, |part| part.1);
        PORTFOLIO.iter().map(|entry| (entry.0, weight(entry.0))).collect()
    }
}
