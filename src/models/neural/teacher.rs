//! Each network's own rows, and the teacher that it may start from.
//!
//! A teacher never sees the rows that its network stops by, or they would always favour the start.

use rayon::prelude::*;

use super::ensemble::Ensemble;
use super::{Blueprint, waves};
use crate::Result;
use crate::models::{Cohort, Fitted, Member, Silent};
use crate::numeric::stats::variance;

/// One network's positions among its member's rows, and its teacher.
pub(super) struct Class {
    pub train: Vec<u32>,
    pub valid: Vec<u32>,
    pub teacher: Option<Fitted>,
}

fn rows(member: &Member, positions: &[u32]) -> Vec<usize> {
    positions.iter().map(|&position| member.rows[position as usize]).collect()
}

/// For networks given by their member and their place in its ensemble. The teachers are one cohort.
pub(super) fn classes(
    cohort: &Cohort,
    blueprint: Blueprint,
    networks: &[(&Member, usize)],
) -> Result<Vec<Class>> {
    let split = |&(member, network): &(&Member, usize)| {
        let (train, valid) = match member.params.count("patience") {
            0 => ((0..member.rows.len() as u32).collect(), Vec::new()),
            _ => cohort.inner_split(member, member.params.real("validation"), network),
        };
        Class { train, valid, teacher: None }
    };
    let mut classes: Vec<Class> = networks.par_iter().map(split).collect();
    let (mut kind, mut teachers, mut taught) = (None, Vec::new(), Vec::new());
    for (&(member, network), class) in networks.iter().zip(&mut classes) {
        if let Some(recipe) = (blueprint.teacher)(&member.params).transpose()? {
            kind = Some(recipe.kind);
            teachers.push(Member {
                rows: rows(member, &class.train).into(),
                params: recipe.params,
                seed: member.seed.child("teacher", network),
                labels: member.labels.clone(),
            });
            taught.push(class);
        }
    }
    if let Some(kind) = kind {
        for (class, teacher) in taught.into_iter().zip(kind.fit_labels(&Cohort {
            members: &teachers,
            observer: &Silent::observer(),
            ..*cohort
        })?) {
            class.teacher = Some(teacher?);
        }
    }
    Ok(classes)
}

/// How closely a member's networks follow their teachers.
#[derive(Clone, Default)]
pub(super) struct Fidelity {
    taught: Vec<f64>,
    squared_gap: f64,
}

impl Fidelity {
    pub fn r2(&self) -> Option<f64> {
        Some(1.0 - self.squared_gap / self.taught.len() as f64 / variance(&self.taught))
            .filter(|r2| r2.is_finite())
    }
}

/// Compares networks, each given with its member's number, with their teachers: on the rows that
/// neither learned from, or without such rows on all.
pub(super) fn examine(
    cohort: &Cohort,
    students: &[(usize, Ensemble, &Class)],
    fidelities: &mut [Fidelity],
) -> Result<()> {
    let exam = |(member, _, class): &(usize, Ensemble, &Class)| {
        rows(
            &cohort.members[*member],
            if class.valid.is_empty() { &class.train } else { &class.valid },
        )
    };
    let exams: Vec<Vec<usize>> = students.iter().map(exam).collect();
    let asked: Vec<_> =
        students.iter().zip(&exams).map(|((_, student, _), rows)| (student, &rows[..])).collect();
    let keys: Vec<_> = students
        .iter()
        .zip(&exams)
        .filter_map(|((.., class), rows)| Some((class.teacher.as_ref()?, &rows[..])))
        .collect();
    let Some((first, _)) = keys.first() else { return Ok(()) };
    let (inputs, device) = (&cohort.data.inputs, cohort.device);
    let pairs = waves::predict(&asked, inputs, device)?
        .into_iter()
        .zip(first.kind.predict(&keys, inputs, device)?);
    for ((member, ..), (answers, key)) in students.iter().zip(pairs) {
        fidelities[*member].squared_gap +=
            answers.iter().zip(&key).map(|(a, b)| (a - b) * (a - b)).sum::<f64>();
        fidelities[*member].taught.extend(key);
    }
    Ok(())
}
