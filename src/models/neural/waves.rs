//! Taking a cohort's networks through a device in waves, each as large as the device holds.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::ensemble::{Ensemble, TargetScale};
use super::learner::learn;
use super::marquardt::{self, Marquardt};
use super::schedule::Course;
use super::teacher::{self, Class, Fidelity};
use super::{Blueprint, Optimiser, Start, Teacher};
use crate::data::{Encoder, Inputs};
use crate::models::{Cohort, Member, Request};
use crate::tensor::{self, Device, Load, Network, Query, Samples, Settings, Trainee};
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
            .entry((
                Arc::as_ptr(&member.rows),
                cohort.labels(member).as_ptr(),
                (blueprint.encoding)(&member.params, inputs),
            ))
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
        (Ensemble { encoder, target, network, weights: Vec::new(), fidelity: None }, twin)
    };
    members.iter().zip(&twins).map(ensemble).collect()
}

fn enrol(
    member: &Member,
    blueprint: Blueprint,
    task: &Task,
    ensemble: &Ensemble,
    samples: &Arc<Samples>,
    class: &Class,
) -> (Trainee, Course) {
    let (params, network, seed) =
        (&member.params, &ensemble.network, member.seed.child("network", task.network));
    let (TargetScale { centre, spread }, stream) =
        (ensemble.target, seed.child("weights", 0).stream());
    let teacher = class.teacher.as_ref().map(|model| Teacher {
        model,
        encoder: &ensemble.encoder,
        centre,
        spread,
    });
    let mut start = Start {
        network,
        params,
        samples,
        train: &class.train,
        teacher,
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
    let course = Course::new(
        [task.ensemble, task.network],
        params,
        seed,
        spread * spread,
        !class.valid.is_empty(),
    );
    let (train, valid) = (class.train.clone(), class.valid.clone());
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

/// What one of a member's networks takes of the device, unless it is too large.
fn admit(
    device: &Device,
    member: &Member,
    network: &Network,
    optimiser: Optimiser,
) -> Result<Load> {
    let weights: usize = network.matrices.iter().map(|matrix| matrix.rows * matrix.columns).sum();
    if optimiser == Optimiser::LevenbergMarquardt && weights > marquardt::MOST_WEIGHTS {
        return Err(Error::Usage(format!(
            "Levenberg-Marquardt takes up to {} weights, and this network has {weights}; try hidden=10, layers=1 and embedding=0",
            marquardt::MOST_WEIGHTS
        )));
    }
    match member.params.count("ensemble") * weights {
        all if all > MOST_WEIGHTS => Err(Error::Usage(format!(
            "these hyperparameters give an ensemble of {all} weights, and the limit is {MOST_WEIGHTS}"
        ))),
        _ => Load::of_network(
            device,
            network,
            member.rows.len().min(member.params.count("batch_size")),
        ),
    }
}

pub(super) fn fit(cohort: &Cohort, blueprint: Blueprint) -> Result<Vec<Result<Ensemble>>> {
    let (device, members, prepared) = (cohort.device, cohort.members, prepare(cohort, blueprint));
    let optimiser = |task: &Task| (blueprint.optimiser)(&members[task.ensemble].params);
    let (mut tasks, mut results) = (Vec::new(), Vec::new());
    for (index, (member, (ensemble, twin))) in members.iter().zip(&prepared).enumerate() {
        results.push(
            admit(device, member, &ensemble.network, (blueprint.optimiser)(&member.params)).map(
                |load| {
                    let samples_load =
                        Load::of_samples(device, member.rows.len(), ensemble.network.inputs);
                    let task = |network| Task {
                        ensemble: index,
                        network,
                        samples: *twin,
                        load,
                        samples_load,
                    };
                    tasks.extend((0..member.params.count("ensemble")).map(task));
                    ensemble.clone()
                },
            ),
        );
    }
    tasks.sort_by_key(|task| optimiser(task) as usize);

    let mut fidelities = vec![Fidelity::default(); members.len()];
    for wave in tasks.chunk_by(|a, b| optimiser(a) == optimiser(b)).flat_map(waves) {
        let samples = samples_of(wave, |task| {
            let (member, ensemble) = (&members[task.ensemble], &prepared[task.ensemble].0);
            let targets = cohort.targets(member);
            ensemble.samples(&cohort.data.inputs, &member.rows, |position| {
                ensemble.target.score(targets[position])
            })
        });
        let classes = teacher::classes(
            cohort,
            blueprint,
            &wave.iter().map(|task| (&members[task.ensemble], task.network)).collect::<Vec<_>>(),
        )?;
        let enrol = |(task, class): (&Task, _)| {
            enrol(
                &members[task.ensemble],
                blueprint,
                task,
                &prepared[task.ensemble].0,
                &samples[&task.samples],
                class,
            )
        };
        let (trainees, courses) = wave.par_iter().zip(&classes).map(enrol).unzip();
        drop(samples);
        let trainer = match optimiser(&wave[0]) {
            Optimiser::AdamW => tensor::trainer(device, trainees)?,
            Optimiser::LevenbergMarquardt => Box::new(Marquardt::new(trainees)),
        };
        let mut students = Vec::new();
        for ((task, class), weights) in wave.iter().zip(&classes).zip(learn(
            trainer,
            courses,
            cohort.observer,
            1.0 / tasks.len() as f64,
        )?) {
            match (&mut results[task.ensemble], weights) {
                (Ok(ensemble), Ok(weights)) => {
                    if class.teacher.is_some() {
                        students.push((
                            task.ensemble,
                            Ensemble {
                                weights: vec![weights.clone()],
                                ..prepared[task.ensemble].0.clone()
                            },
                            class,
                        ));
                    }
                    ensemble.weights.push(weights);
                }
                (result @ Ok(_), Err(failure)) => *result = Err(failure),
                (Err(_), _) => {}
            }
        }
        teacher::examine(cohort, &students, &mut fidelities)?;
    }
    Ok(results
        .into_iter()
        .zip(fidelities)
        .map(|(ensemble, fidelity)| Ok(Ensemble { fidelity: fidelity.r2(), ..ensemble? }))
        .collect())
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
