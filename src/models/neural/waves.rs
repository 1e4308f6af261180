//! Taking a cohort's networks through a device in waves, each as large as the device holds.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::ensemble::{Ensemble, TargetScale};
use super::learner::learn;
use super::schedule::Course;
use super::{Blueprint, Start};
use crate::data::{Encoder, Inputs, split};
use crate::models::{Cohort, Member, Request};
use crate::tensor::{self, Device, Load, Query, Samples, Settings, Trainee};
use crate::{Error, Result};

/// Weights in one member's networks, at most. Training takes five times their 4 bytes.
const MOST_WEIGHTS: usize = 250_000_000;

/// Rows that one network predicts in one go, which keeps memory flat on a long file.
const PREDICTED_ROWS: usize = 8192;

/// One network of one ensemble on one set of samples.
#[derive(Clone, Copy)]
struct Task {
    ensemble: usize,
    network: usize,
    /// Tasks with the same number share their samples.
    samples: usize,
    load: Load,
    samples_load: Load,
}

/// Cuts tasks into runs that fit on the device together. A task too large goes alone.
fn waves(tasks: &[Task]) -> Vec<&[Task]> {
    let (mut all, mut start, mut load) = (Vec::new(), 0, Load::default());
    // Per set of samples, the start of the last wave that holds it.
    let mut held = HashMap::new();
    for (index, task) in tasks.iter().enumerate() {
        let alone = task.load + task.samples_load;
        load = load + if held.get(&task.samples) == Some(&start) { task.load } else { alone };
        if !load.fits() && index > start {
            all.push(&tasks[start..index]);
            (start, load) = (index, alone);
        }
        held.insert(task.samples, start);
    }
    all.extend(Some(&tasks[start..]).filter(|last| !last.is_empty()));
    all
}

/// Encodes each set of samples that a wave needs, once.
fn samples_of(
    wave: &[Task],
    encode: impl Fn(&Task) -> Arc<Samples> + Sync,
) -> HashMap<usize, Arc<Samples>> {
    let distinct: HashMap<usize, &Task> = wave.iter().map(|task| (task.samples, task)).collect();
    distinct.into_par_iter().map(|(number, task)| (number, encode(task))).collect()
}

/// Each member's ensemble without weights, and the first member whose samples are the same.
fn prepare(cohort: &Cohort, blueprint: Blueprint) -> Vec<(Ensemble, usize)> {
    let (inputs, members) = (&cohort.data.inputs, cohort.members);
    let mut firsts = HashMap::new();
    let first = |(index, member): (usize, &Member)| {
        *firsts
            .entry((Arc::as_ptr(&member.rows), (blueprint.encoding)(&member.params, inputs)))
            .or_insert(index)
    };
    let twins: Vec<usize> = members.iter().enumerate().map(first).collect();
    let fit = |(index, member): (usize, &Member)| {
        (twins[index] == index).then(|| {
            let encoder =
                Encoder::fit(inputs, &member.rows, &(blueprint.encoding)(&member.params, inputs));
            (index, (Arc::new(encoder), TargetScale::fit(&cohort.targets(member))))
        })
    };
    let fitted: HashMap<_, _> = members.par_iter().enumerate().filter_map(fit).collect();
    let ensemble = |(member, &twin): (&Member, &usize)| {
        let (encoder, target) = fitted[&twin].clone();
        let network = Arc::new((blueprint.network)(&member.params, &encoder));
        (Ensemble { encoder, target, network, weights: Vec::new() }, twin)
    };
    members.iter().zip(&twins).map(ensemble).collect()
}

/// A network's samples to learn from and to validate on. An ensemble's networks take turns at the
/// parts of one deal, so that between them they learn from every row.
fn inner_split(cohort: &Cohort, member: &Member, network: usize) -> (Vec<u32>, Vec<u32>) {
    let positions = 0..member.rows.len() as u32;
    let parts = (1.0 / member.params.real("validation")).round() as usize;
    let deal = || {
        split::deal(
            &cohort.data.blocks,
            &member.rows,
            parts,
            member.seed.child("validation", network / parts),
        )
    };
    match (member.params.count("patience") > 0).then(deal) {
        Some(Ok(dealt)) => {
            positions.partition(|&position| dealt[position as usize] != network % parts)
        }
        _ => (positions.collect(), Vec::new()),
    }
}

fn enrol(
    cohort: &Cohort,
    blueprint: Blueprint,
    task: &Task,
    ensemble: &Ensemble,
    samples: &Arc<Samples>,
) -> (Trainee, Course) {
    let member = &cohort.members[task.ensemble];
    let (params, network, seed) =
        (&member.params, &ensemble.network, member.seed.child("network", task.network));
    let (train, valid) = inner_split(cohort, member, task.network);
    let stream = seed.child("weights", 0).stream();
    let mut start = Start {
        network,
        params,
        samples,
        train: &train,
        stream,
        weights: vec![0.0; network.size()],
    };
    (blueprint.initialise)(&mut start);
    let settings = Settings {
        batch_size: params.count("batch_size"),
        dropout: params.real("dropout") as f32,
        weight_decay: params.real("weight_decay") as f32,
        beta2: params.real("beta2") as f32,
    };
    let variance = ensemble.target.spread * ensemble.target.spread;
    let course =
        Course::new([task.ensemble, task.network], params, seed, variance, !valid.is_empty());
    (
        Trainee {
            network: network.clone(),
            weights: start.weights,
            samples: samples.clone(),
            train,
            valid,
            settings,
        },
        course,
    )
}

pub(super) fn fit(cohort: &Cohort, blueprint: Blueprint) -> Result<Vec<Result<Ensemble>>> {
    let (device, prepared) = (cohort.device, prepare(cohort, blueprint));
    let (mut tasks, mut results) = (Vec::new(), Vec::new());
    for (index, (member, (ensemble, twin))) in cohort.members.iter().zip(&prepared).enumerate() {
        let (count, rows) = (member.params.count("ensemble"), member.rows.len());
        let load = match count * ensemble.network.size() {
            weights if weights > MOST_WEIGHTS => Err(Error::Usage(format!(
                "these hyperparameters give an ensemble of {weights} weights, and the limit is {MOST_WEIGHTS}"
            ))),
            _ => Load::of_network(
                device,
                &ensemble.network,
                rows.min(member.params.count("batch_size")),
            ),
        };
        results.push(load.map(|load| {
            let samples_load = Load::of_samples(device, rows, ensemble.network.inputs);
            tasks.extend((0..count).map(|network| Task {
                ensemble: index,
                network,
                samples: *twin,
                load,
                samples_load,
            }));
            ensemble.clone()
        }));
    }

    for wave in waves(&tasks) {
        let samples = samples_of(wave, |task| {
            let (member, ensemble) = (&cohort.members[task.ensemble], &prepared[task.ensemble].0);
            let targets = cohort.targets(member);
            ensemble.samples(&cohort.data.inputs, &member.rows, |position| {
                ensemble.target.score(targets[position])
            })
        });
        let enrol = |task: &Task| {
            enrol(cohort, blueprint, task, &prepared[task.ensemble].0, &samples[&task.samples])
        };
        let (trainees, courses) = wave.par_iter().map(enrol).unzip();
        drop(samples);
        for (task, weights) in wave.iter().zip(learn(
            device,
            trainees,
            courses,
            cohort.observer,
            1.0 / tasks.len() as f64,
        )?) {
            match (&mut results[task.ensemble], weights) {
                (Ok(ensemble), Ok(weights)) => ensemble.weights.push(weights),
                (result @ Ok(_), Err(failure)) => *result = Err(failure),
                (Err(_), _) => {}
            }
        }
    }
    Ok(results)
}

pub(super) fn predict(
    requests: &[Request<Ensemble>],
    inputs: &Inputs,
    device: &Device,
) -> Result<Vec<Vec<f64>>> {
    let (mut tasks, mut spans) = (Vec::new(), Vec::<Range<usize>>::new());
    for (index, (ensemble, rows)) in requests.iter().enumerate() {
        for start in (0..rows.len()).step_by(PREDICTED_ROWS) {
            let span = start..rows.len().min(start + PREDICTED_ROWS);
            let load = Load::of_network(device, &ensemble.network, span.len())?;
            let (samples, samples_load) =
                (spans.len(), Load::of_samples(device, span.len(), ensemble.network.inputs));
            tasks.extend((0..ensemble.weights.len()).map(|network| Task {
                ensemble: index,
                network,
                samples,
                load,
                samples_load,
            }));
            spans.push(span);
        }
    }

    let mut sums: Vec<Vec<f64>> = requests.iter().map(|(_, rows)| vec![0.0; rows.len()]).collect();
    for wave in waves(&tasks) {
        let samples = samples_of(wave, |task| {
            let (ensemble, rows) = requests[task.ensemble];
            ensemble.samples(inputs, &rows[spans[task.samples].clone()], |_| 0.0)
        });
        let query = |task: &Task| {
            let ensemble = requests[task.ensemble].0;
            Query {
                network: ensemble.network.clone(),
                weights: &ensemble.weights[task.network],
                samples: samples[&task.samples].clone(),
            }
        };
        for (task, outputs) in
            wave.iter().zip(tensor::predict(device, &wave.iter().map(query).collect::<Vec<_>>())?)
        {
            let sums = &mut sums[task.ensemble][spans[task.samples].clone()];
            sums.iter_mut().zip(outputs).for_each(|(sum, output)| *sum += f64::from(output));
        }
    }
    for ((ensemble, _), sums) in requests.iter().zip(&mut sums) {
        let TargetScale { centre, spread } = ensemble.target;
        sums.iter_mut()
            .for_each(|sum| *sum = centre + spread * *sum / ensemble.weights.len() as f64);
    }
    Ok(sums)
}
