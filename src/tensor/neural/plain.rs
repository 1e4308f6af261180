//! Training in plain tensor ops under autodiff: the definition that the kernels are held to, and
//! the path of any device or network without one.

use burn::tensor::{Tensor, s};

use super::counter::{Shuffle, draw, drop_threshold, sample_key};
use super::training::{BETA1, Batches, EPSILON, Step};
use super::{Device, Epoch, Losses, Network, Query, Samples, Trained, Trainee, Trainer};
use crate::Result;

/// Samples evaluated at once outside training, which keeps memory flat.
const CHUNK: usize = 1024;

/// The dropout masks of a batch, the same that a kernel draws.
#[derive(Debug, Default)]
pub struct Dropout {
    /// The key and rate of each sample of each member. Empty outside training.
    samples: Vec<(u32, f32)>,
}

impl Dropout {
    /// Drops from `values`, `[members, samples, units]`, whose units are numbered from `first`.
    pub fn apply(&self, values: Tensor<3>, first: usize) -> Tensor<3> {
        if self.samples.iter().all(|&(_, rate)| rate == 0.0) {
            return values;
        }
        let shape = values.dims();
        let factors = |&(key, rate): &(u32, f32)| {
            let kept = move |unit| draw(key, unit as u32) >= drop_threshold(rate);
            (first..first + shape[2])
                .map(move |unit| if kept(unit) { 1.0 / (1.0 - rate) } else { 0.0 })
        };
        let mask: Vec<f32> = self.samples.iter().flat_map(factors).collect();
        let mask = Tensor::from_data(burn::tensor::TensorData::new(mask, shape), &values.device());
        values * mask
    }
}

/// `weights` is `[members, size]`, `inputs` `[members, samples, inputs]`; gives `[members, samples]`.
fn evaluate(
    network: &Network,
    weights: Tensor<2>,
    inputs: Tensor<3>,
    dropout: &Dropout,
) -> Tensor<2> {
    let members = weights.dims()[0];
    let view = |matrix: &super::Matrix| {
        let padded = weights.clone().slice(s![.., matrix.range()]);
        padded.reshape([members, matrix.rows, matrix.stride]).slice(s![.., .., 0..matrix.columns])
    };
    let matrices = network.matrices.iter().map(view).collect();
    (network.forward)(network.form, matrices, inputs, dropout).squeeze_dim(2)
}

/// `[1, rows, inputs]`
fn inputs_of(device: &Device, samples: &Samples, rows: &[u32]) -> Tensor<3> {
    let inputs = rows.iter().flat_map(|&row| samples.row(row as usize).0).copied().collect();
    device.upload(inputs, [1, rows.len(), samples.inputs])
}

fn outputs(
    device: &Device,
    network: &Network,
    weights: &Tensor<2>,
    samples: &Samples,
    rows: &[u32],
) -> Result<Vec<f32>> {
    let mut all = Vec::with_capacity(rows.len());
    for chunk in rows.chunks(CHUNK) {
        let inputs = inputs_of(device, samples, chunk);
        all.extend(device.download(evaluate(
            network,
            weights.clone(),
            inputs,
            &Dropout::default(),
        ))?);
    }
    Ok(all)
}

pub(super) fn predict(device: &Device, query: &Query) -> Result<Vec<f32>> {
    let weights = device.upload(query.weights.to_vec(), [1, query.weights.len()]);
    let rows: Vec<u32> = (0..query.samples.rows() as u32).collect();
    outputs(device, &query.network, &weights, &query.samples, &rows)
}

pub(super) fn input_gradients(device: &Device, query: &Query) -> Result<Vec<f32>> {
    let weights = device.upload(query.weights.to_vec(), [1, query.weights.len()]);
    let (rows, mut all): (Vec<u32>, _) = ((0..query.samples.rows() as u32).collect(), Vec::new());
    for chunk in rows.chunks(CHUNK) {
        let inputs = inputs_of(device, &query.samples, chunk).autodiff().require_grad();
        let outputs = evaluate(
            &query.network,
            weights.clone().autodiff(),
            inputs.clone(),
            &Dropout::default(),
        );
        let gradient = inputs.grad(&outputs.sum_dim(1).backward());
        all.extend(device.download(gradient.unwrap_or_else(|| inputs.zeros_like()))?);
    }
    Ok(all)
}

/// One trainee. Each tensor is `[1, size]`.
struct Pupil {
    trainee: Trainee,
    weights: Tensor<2>,
    moments: [Tensor<2>; 2],
    best: Option<(f32, Tensor<2>)>,
}

impl Pupil {
    fn batches(&self) -> Batches {
        Batches::new(self.trainee.train.len(), self.trainee.settings.batch_size)
    }

    /// Only pupils that need no padding on each other's account are stacked, so that a pupil's
    /// sums are the same in any company.
    fn stacks_with(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.trainee.network, &other.trainee.network);
        let batches = |pupil: &Self| (pupil.batches().count, pupil.batches().longest());
        ours.form == theirs.form
            && ours.matrices == theirs.matrices
            && batches(self) == batches(other)
    }

    fn validate(&mut self, device: &Device) -> Result<(f32, bool)> {
        let Trainee { network, samples, valid, .. } = &self.trainee;
        if valid.is_empty() {
            return Ok((0.0, false));
        }
        let outputs = outputs(device, network, &self.weights, samples, valid)?;
        let errors =
            outputs.iter().zip(valid).map(|(output, &row)| output - samples.row(row as usize).1);
        let loss = errors.map(|error| error * error).sum::<f32>() / valid.len() as f32;
        let improved = loss < self.best.as_ref().map_or(f32::MAX, |best| best.0);
        if improved {
            self.best = Some((loss, self.weights.clone()));
        }
        Ok((loss, improved))
    }
}

pub(super) struct PlainTrainer {
    device: Device,
    pupils: Vec<Pupil>,
}

/// One step's samples for a stack, padded to its longest batch.
struct Batch {
    inputs: Tensor<3>,
    targets: Tensor<2>,
    /// 1 for a sample, 0 for padding.
    present: Tensor<2>,
    dropout: Dropout,
}

impl PlainTrainer {
    pub fn new(device: &Device, trainees: Vec<Trainee>) -> Self {
        let enrol = |trainee: Trainee| {
            let weights = device.upload(trainee.weights.clone(), [1, trainee.weights.len()]);
            let moments = [weights.zeros_like(), weights.zeros_like()];
            Pupil { trainee, weights, moments, best: None }
        };
        Self { device: device.clone(), pupils: trainees.into_iter().map(enrol).collect() }
    }

    fn batch(&self, stack: &[Epoch], shuffles: &[Vec<u32>], step: usize) -> Batch {
        let first = &self.pupils[stack[0].trainee];
        let shape = [stack.len(), first.batches().longest()];
        let (mut inputs, mut targets, mut present) = (Vec::new(), Vec::new(), Vec::new());
        let mut dropout = Dropout::default();
        for (epoch, shuffle) in stack.iter().zip(shuffles) {
            let pupil = &self.pupils[epoch.trainee];
            let positions = pupil.batches().positions(step);
            for position in positions.start..positions.start + shape[1] {
                let row = shuffle[position.min(positions.end - 1)];
                let (values, target) = pupil.trainee.samples.row(row as usize);
                inputs.extend(values);
                targets.push(target);
                present.push(f32::from(positions.contains(&position)));
                dropout
                    .samples
                    .push((sample_key(epoch.key, position as u32), pupil.trainee.settings.dropout));
            }
        }
        Batch {
            inputs: self.device.upload(inputs, [shape[0], shape[1], first.trainee.network.inputs]),
            targets: self.device.upload(targets, shape),
            present: self.device.upload(present, shape),
            dropout,
        }
    }

    /// One epoch of pupils that stack. Returns each one's summed squared error.
    fn train(&mut self, stack: &[Epoch]) -> Result<Vec<f32>> {
        let pupils: Vec<&Pupil> = stack.iter().map(|epoch| &self.pupils[epoch.trainee]).collect();
        let stacked = |part: fn(&Pupil) -> &Tensor<2>| {
            Tensor::cat(pupils.iter().map(|pupil| part(pupil).clone()).collect(), 0)
        };
        let column = |values: Vec<f32>| self.device.upload(values, [stack.len(), 1]);
        let mut weights = stacked(|pupil| &pupil.weights);
        let mut mean = stacked(|pupil| &pupil.moments[0]);
        let mut square = stacked(|pupil| &pupil.moments[1]);
        let beta2 = column(pupils.iter().map(|pupil| pupil.trainee.settings.beta2).collect());
        let count = pupils[0].batches().count;
        let (mut shuffles, mut steps) = (vec![Vec::new(); stack.len()], Vec::new());
        for ((epoch, pupil), shuffle) in stack.iter().zip(&pupils).zip(&mut shuffles) {
            Shuffle::new(pupil.trainee.train.len()).apply(epoch.key, &pupil.trainee.train, shuffle);
            steps.push(epoch.steps(pupil.trainee.settings, count).collect::<Vec<_>>());
        }

        let mut total = column(vec![0.0; stack.len()]);
        for step in 0..count {
            let batch = self.batch(stack, &shuffles, step);
            let tracked = weights.clone().autodiff().require_grad();
            let outputs = evaluate(
                &pupils[0].trainee.network,
                tracked.clone(),
                batch.inputs.autodiff(),
                &batch.dropout,
            );
            let errors = ((outputs - batch.targets) * batch.present.clone()).square().sum_dim(1);
            let gradients = (errors.clone() / batch.present.sum_dim(1)).sum_dim(0).backward();
            let gradient = tracked.grad(&gradients).unwrap_or_else(|| weights.zeros_like());
            total = total + errors.without_autodiff();

            let scalar =
                |part: fn(&Step) -> f32| column(steps.iter().map(|own| part(&own[step])).collect());
            mean = mean * BETA1 + gradient.clone() * (1.0 - BETA1);
            square = square * beta2.clone() + gradient.square() * (1.0 - beta2.clone());
            let spread = square.clone().sqrt() * scalar(|step| step.boost) + EPSILON;
            weights = weights * scalar(|step| step.shrink)
                - mean.clone() * scalar(|step| step.size) / spread;
        }

        for (index, epoch) in stack.iter().enumerate() {
            let own = |all: &Tensor<2>| all.clone().narrow(0, index, 1);
            let pupil = &mut self.pupils[epoch.trainee];
            (pupil.weights, pupil.moments) = (own(&weights), [own(&mean), own(&square)]);
        }
        self.device.download(total)
    }
}

impl Trainer for PlainTrainer {
    fn run(&mut self, epochs: &[Epoch]) -> Result<Vec<Losses>> {
        let mut totals = vec![0.0; self.pupils.len()];
        let mut waiting = epochs.to_vec();
        while let Some(&first) = waiting.first() {
            let alike = |epoch: &mut Epoch| {
                self.pupils[epoch.trainee].stacks_with(&self.pupils[first.trainee])
            };
            let stack: Vec<Epoch> = waiting.extract_if(.., alike).collect();
            for (epoch, total) in stack.iter().zip(self.train(&stack)?) {
                totals[epoch.trainee] = total;
            }
        }
        let report = |epoch: &Epoch| {
            let pupil = &mut self.pupils[epoch.trainee];
            let (valid, improved) = pupil.validate(&self.device)?;
            Ok(Losses {
                train: totals[epoch.trainee] / pupil.trainee.train.len() as f32,
                valid,
                improved,
            })
        };
        epochs.iter().map(report).collect()
    }

    fn finish(&mut self) -> Result<Vec<Trained>> {
        let read = |pupil: &Pupil| {
            let weights = pupil.best.as_ref().map_or(&pupil.weights, |best| &best.1);
            Ok(Trained {
                weights: self.device.download(weights.clone())?,
                momentum: self.device.download(pupil.moments[0].clone())?,
            })
        };
        self.pupils.iter().map(read).collect()
    }
}
