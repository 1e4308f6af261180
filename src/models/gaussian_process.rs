//! A Gaussian process with a Matérn 5/2 kernel. Its length per input and its noise maximise the
//! marginal likelihood, under weak priors that keep them finite where the data says nothing.

use rayon::prelude::*;

use super::memory::Memory;
use super::{
    Cohort, Description, Domain, Hyperparameter, Member, Model, Params, Request, State, Values,
};
use crate::data::Inputs;
use crate::numeric::gaussian::{Scaled, fit_lengths};
use crate::numeric::minimise::Minimiser;
use crate::numeric::stats::{dot, mean, variance};
use crate::tensor::{Device, Path};
use crate::{Error, Result};

/// Normal priors on logs, as mean and deviation: of a length over √inputs, and of the noise's
/// variance over the signal's.
const LENGTH_PRIOR: (f64, f64) = (0.5, 1.5);
const NOISE_PRIOR: (f64, f64) = (-5.0, 3.0);

/// A search on more rows than this starts on half of them, where a step costs an eighth.
const WARM_UP_ROWS: usize = 200;

pub struct GaussianProcess {
    /// The points and their weights.
    memory: Memory,
    centre: f64,
    lengths: Vec<f64>,
}

fn scaled(memory: &Memory, points: &[usize], lengths: &[f64]) -> Scaled {
    Scaled::new(points.iter().map(|&point| memory.point(point)), lengths)
}

/// The lengths, then the noise, that suit `points` best.
fn search(memory: &Memory, points: &[usize], most_calls: usize) -> Vec<f64> {
    let inputs = memory.dimensions();
    let length_prior = (LENGTH_PRIOR.0 + 0.5 * libm::log(inputs as f64), LENGTH_PRIOR.1);
    let priors: Vec<(f64, f64)> =
        std::iter::repeat_n(length_prior, inputs).chain([NOISE_PRIOR]).collect();
    let mut minimiser = Minimiser::new(priors.iter().map(|prior| prior.0).collect(), 10.0);
    let counts: Vec<usize> = std::iter::successors(Some(points.len()), |&count| {
        (count > WARM_UP_ROWS).then_some(count / 2)
    })
    .collect();
    for &count in counts.iter().rev() {
        let targets: Vec<f64> = points[..count].iter().map(|&point| memory.values[point]).collect();
        let points = points[..count].iter().map(|&point| memory.point(point));
        fit_lengths(&mut minimiser, points, &targets, &priors, most_calls);
    }
    minimiser.point.into_iter().map(libm::exp).collect()
}

fn fit(cohort: &Cohort, member: &Member) -> Result<GaussianProcess> {
    let (mut memory, params) = (Memory::new(cohort, member), &member.params);
    let (centre, spread) = (mean(&memory.values), variance(&memory.values).sqrt());
    memory
        .values
        .iter_mut()
        .for_each(|value| *value = (*value - centre) / spread.max(f64::MIN_POSITIVE));
    let mut points: Vec<usize> = (0..member.rows.len()).collect();
    member.seed.child("subset", 0).stream().shuffle(&mut points);
    let subset = &points[..points.len().min(params.count("subset"))];
    let mut lengths = search(&memory, subset, params.count("max_iter"));
    let noise = lengths.pop().unwrap_or(1.0);

    let (all, targets): (_, Vec<f64>) = (
        scaled(&memory, &points, &lengths),
        points.iter().map(|&point| memory.values[point]).collect(),
    );
    let is_exact = points.len() <= params.count("exact_rows");
    let kept = if is_exact { &points } else { subset };
    let solve = |noise| {
        if is_exact {
            all.weights(&targets, noise)
        } else {
            scaled(&memory, subset, &lengths).induced_weights(&all, &targets, noise)
        }
    };
    let weights = [1.0, 1e2, 1e4].into_iter().find_map(|more| solve(more * noise));
    let weights = weights
        .ok_or_else(|| Error::Failed("the kernel matrix is not positive definite".into()))?;
    memory.points = kept.iter().flat_map(|&point| memory.point(point)).copied().collect();
    memory.values = weights.into_iter().map(|weight| weight * spread).collect();
    Ok(GaussianProcess { memory, centre, lengths })
}

impl Model for GaussianProcess {
    const DESCRIPTION: Description = Description {
        name: "gaussian-process",
        summary: "A Gaussian process (Matérn 5/2) with a length per input, fitted by marginal likelihood",
        version: 1,
        paths: &[Path::Cpu],
        hyperparameters: &[
            Hyperparameter::new(
                "max_iter",
                "60",
                Domain::Count(0, 10_000),
                "Evaluations of the likelihood per stage of the search, at most",
            ),
            Hyperparameter::new(
                "subset",
                "1000",
                Domain::Count(2, 10_000),
                "Random rows on which the lengths are fitted, and which induce the approximation",
            ),
            Hyperparameter::new(
                "exact_rows",
                "4000",
                Domain::Count(1, 20_000),
                "With more rows the mean is approximated by the subset of regressors",
            ),
        ],
        space: "
            max_iter = [3, 10, 60]
        ",
    };

    fn fit(cohort: &Cohort) -> Result<Vec<Result<Self>>> {
        cohort.each(|member| fit(cohort, member))
    }

    fn predict(requests: &[Request<Self>], inputs: &Inputs, _: &Device) -> Result<Vec<Vec<f64>>> {
        let answer = |&(Self { memory, centre, lengths }, rows): &Request<Self>| {
            let points = Scaled::new(memory.points.chunks(lengths.len()), lengths);
            let queries = Scaled::new(memory.queries(inputs, rows).chunks(lengths.len()), lengths);
            let at = |kernels: &mut Vec<f64>, query| {
                points.kernel(&queries, query, kernels);
                centre + dot(kernels, &memory.values)
            };
            (0..rows.len())
                .into_par_iter()
                .with_min_len(64)
                .map_init(|| vec![0.0; memory.values.len()], at)
                .collect()
        };
        Ok(requests.par_iter().map(answer).collect())
    }

    fn save(&self, state: State) -> State {
        self.memory.save(state).with_detail("centre", &self.centre).with_array(
            "lengths",
            &[self.lengths.len()],
            Values::F64(self.lengths.clone()),
        )
    }

    fn load(state: &State, _: &Params, columns: usize) -> std::result::Result<Self, String> {
        let memory = Memory::load(state, columns)?;
        Ok(Self {
            centre: state.detail("centre")?,
            lengths: state.f64s("lengths", &[memory.dimensions()])?.into(),
            memory,
        })
    }
}
