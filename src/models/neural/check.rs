//! Holding one device's ops against another's, on networks of awkward shapes.
//!
//! `subgrade devices` compares each device with the CPU this way, and the tests compare the
//! kernels with the plain modules under autodiff.

use std::sync::Arc;

use super::{Architecture, Start};
use crate::Result;
use crate::data::{Column, Encoder, Inputs};
use crate::models::Params;
use crate::models::ann::Ann;
use crate::models::lstm::Lstm;
use crate::models::soft_gbdt::SoftGbdt;
use crate::numeric::random::Seed;
use crate::tensor::check::Finding;
use crate::tensor::{self, Device, Epoch, Query, Samples, Settings, Trainee};

const VALID_ROWS: usize = 37;

/// A network to check: hyperparameters as `key=value` words, columns, training rows.
pub type Case<'a> = (&'a str, usize, usize);

/// Every op of every network, each on a cohort of mixed shapes.
pub fn compare(device: &Device, reference: &Device) -> Result<Vec<Finding>> {
    let ann = [
        ("hidden=17 layers=3 activation=silu dropout=0.2 embedding=0", 5, 45),
        ("hidden=1 layers=1 activation=tanh batch_size=1 embedding=0", 1, 3),
        ("hidden=40 layers=2 activation=relu batch_size=100 embedding=3 dropout=0", 9, 70),
    ];
    let lstm = [
        ("hidden=7 layers=2 embedding=3 pieces=2 dropout=0.3", 4, 45),
        ("hidden=1 layers=1 embedding=0 batch_size=5 dropout=0", 1, 9),
        ("hidden=19 layers=3 embedding=0 batch_size=100 dropout=0.1", 3, 70),
    ];
    let soft_gbdt = [
        ("trees=5 depth=3 dropout=0.25", 6, 45),
        ("trees=1 depth=1 batch_size=7", 1, 13),
        ("trees=18 depth=5 batch_size=100 dropout=0 embedding=0", 11, 70),
    ];
    let findings = [
        compare_cohort::<Ann>(device, reference, &ann)?,
        compare_cohort::<Lstm>(device, reference, &lstm)?,
        compare_cohort::<SoftGbdt>(device, reference, &soft_gbdt)?,
    ];
    Ok(findings.concat())
}

fn trainee<A: Architecture>(&(settings, columns, rows): &Case) -> Result<Trainee> {
    let settings = settings.split(' ').filter_map(|setting| setting.split_once('='));
    let params = Params::new(A::DESCRIPTION.name, A::DESCRIPTION.hyperparameters, settings)
        .map_err(crate::Error::Usage)?;
    let (mut stream, all) = (Seed(rows as u64).stream(), rows + VALID_ROWS);
    let column = |_| Column {
        name: String::new(),
        levels: None,
        values: (0..all).map(|_| stream.normal()).collect(),
    };
    let inputs = Inputs { columns: (0..columns).map(column).collect(), rows: all };
    let encoder =
        Encoder::fit(&inputs, &(0..all).collect::<Vec<_>>(), &A::encoding(&params, &inputs));
    let network = A::network(&params, &encoder);
    let samples = Samples::new(all, network.inputs, |_, slots| {
        slots.fill_with(|| stream.normal() as f32);
        slots[0] + stream.normal() as f32
    });
    let train: Vec<u32> = (0..rows as u32).collect();
    // Every weight is drawn, since a model's own start has zeros that would hide a wrong gradient.
    let mut start = Start {
        network: &network,
        params: &params,
        samples: &samples,
        train: &train,
        teacher: None,
        stream,
        weights: vec![0.0; network.size()],
    };
    network.matrices.iter().for_each(|matrix| start.uniform_by_fan_in(matrix));
    let settings = Settings {
        batch_size: params.count("batch_size"),
        dropout: params.real("dropout") as f32,
        weight_decay: 0.5,
        beta2: 0.9,
    };
    let (weights, valid) = (start.weights, (rows as u32..all as u32).collect());
    Ok(Trainee {
        network: Arc::new(network),
        weights,
        samples: Arc::new(samples),
        train,
        valid,
        settings,
    })
}

const OPS: [&str; 5] = ["prediction", "gradient", "loss", "optimiser step", "early stopping"];

/// Per op, runs of numbers that should agree.
fn measure(device: &Device, trainees: &[Trainee]) -> Result<[Vec<Vec<f32>>; OPS.len()]> {
    let train = |trainees: Vec<Trainee>, rates: &[[f32; 2]]| {
        let count = trainees.len();
        let mut trainer = tensor::trainer(device, trainees)?;
        let mut losses = Vec::new();
        for (index, &rates) in rates.iter().enumerate() {
            let epochs: Vec<_> = (0..count)
                .map(|trainee| Epoch { trainee, index, key: (7 * index + trainee) as u32, rates })
                .collect();
            losses.extend(trainer.run(&epochs)?);
        }
        Ok((losses, trainer.finish()?))
    };
    let by_matrix = |value: &dyn Fn(usize, usize) -> f32| -> Vec<Vec<f32>> {
        let matrices = trainees.iter().enumerate().flat_map(|(index, own)| {
            own.network.matrices.iter().map(move |matrix| (index, matrix))
        });
        matrices
            .map(|(index, matrix)| matrix.entries().map(|at| value(index, at)).collect())
            .collect()
    };
    let queries: Vec<_> = trainees
        .iter()
        .map(|own| Query {
            network: own.network.clone(),
            weights: &own.weights,
            samples: own.samples.clone(),
        })
        .collect();

    // At a rate of 0 the weights stay, and the momentum is a weighted sum of the batches' gradients.
    let (losses, still) = train(trainees.to_vec(), &[[0.0; 2]])?;
    let unwatched = trainees.iter().map(|own| Trainee { valid: Vec::new(), ..own.clone() });
    let (_, moved) = train(unwatched.collect(), &[[0.004, 0.002], [0.002, 0.0]])?;
    // A negative rate climbs, so the second epoch must not be kept.
    let (verdicts, kept) = train(trainees.to_vec(), &[[0.0; 2], [-0.05; 2]])?;
    let mut stopping = by_matrix(&|index, at| {
        if verdicts[trainees.len() + index].improved { 1.0 } else { kept[index].weights[at] }
    });
    stopping.push(verdicts.iter().map(|losses| f32::from(losses.improved)).collect());
    // Adam scales a gradient near 0 up to a full step, so steps are compared by what they do.
    let after: Vec<_> = queries
        .iter()
        .zip(&moved)
        .map(|(query, own)| Query { weights: &own.weights, ..query.clone() })
        .collect();
    Ok([
        tensor::predict(device, &queries)?,
        by_matrix(&|index, at| still[index].momentum[at]),
        losses.iter().map(|losses| vec![losses.train, losses.valid]).collect(),
        tensor::predict(device, &after)?,
        stopping,
    ])
}

fn compare_cohort<A: Architecture>(
    device: &Device,
    reference: &Device,
    cases: &[Case],
) -> Result<Vec<Finding>> {
    let trainees: Vec<Trainee> = cases.iter().map(trainee::<A>).collect::<Result<_>>()?;
    let (found, expected) = (measure(device, &trainees)?, measure(reference, &trainees)?);
    let wide = |runs: &[Vec<f32>]| {
        runs.iter().map(|run| run.iter().copied().map(f64::from).collect()).collect::<Vec<_>>()
    };
    let finding = |(index, op): (usize, &'static str)| {
        Finding::new(A::DESCRIPTION.name, op, &wide(&found[index]), &wide(&expected[index]))
    };
    Ok(OPS.into_iter().enumerate().map(finding).collect())
}
