//! The mean target of the nearest training rows, in standardised inputs.

use super::memory::Memory;
use super::{Cohort, Description, Domain, Hyperparameter, Model, Params, Request, State};
use crate::Result;
use crate::data::Inputs;
use crate::tensor::neighbours::{self, Metric, Neighbour};
use crate::tensor::{Device, Path};

pub struct Knn {
    memory: Memory,
    count: usize,
    metric: Metric,
    by_distance: bool,
}

impl Knn {
    fn new(memory: Memory, params: &Params) -> Self {
        let metric = if params.count("p") == 1 { Metric::Manhattan } else { Metric::Euclidean };
        Self {
            memory,
            count: params.count("n_neighbors"),
            metric,
            by_distance: params.text("weights") == "distance",
        }
    }

    fn average(&self, nearest: &[Neighbour]) -> f64 {
        let weight = |neighbour: &Neighbour| match nearest[0].distance {
            _ if !self.by_distance => 1.0,
            // Rows at the very spot outweigh all others.
            0.0 => f64::from(neighbour.distance == 0.0),
            least => least / neighbour.distance,
        };
        let sum: f64 = nearest
            .iter()
            .map(|neighbour| weight(neighbour) * self.memory.values[neighbour.point])
            .sum();
        sum / nearest.iter().map(weight).sum::<f64>()
    }
}

impl Model for Knn {
    const DESCRIPTION: Description = Description {
        name: "knn",
        summary: "The mean of the nearest training rows, in standardised inputs",
        version: 1,
        paths: &[Path::Cpu, Path::Gpu],
        hyperparameters: &[
            Hyperparameter::new(
                "n_neighbors",
                "5",
                Domain::Count(1, 1_000_000),
                "Rows averaged; of rows equally far, the earlier",
            ),
            Hyperparameter::new(
                "weights",
                "distance",
                Domain::Choice(&["uniform", "distance"]),
                "distance weighs a row by 1 / its distance",
            ),
            Hyperparameter::new(
                "p",
                "2",
                Domain::Count(1, 2),
                "1 for the Manhattan distance, 2 for the Euclidean",
            ),
        ],
        space: r#"
            n_neighbors = { min = 1, max = 30, log = true }
            weights = ["uniform", "distance"]
            p = [1, 2]
        "#,
    };

    fn fit(cohort: &Cohort) -> Result<Vec<Result<Self>>> {
        cohort.each(|member| Ok(Self::new(Memory::new(cohort, member), &member.params)))
    }

    fn predict(
        requests: &[Request<Self>],
        inputs: &Inputs,
        device: &Device,
    ) -> Result<Vec<Vec<f64>>> {
        let probes: Vec<_> = requests
            .iter()
            .map(|(model, rows)| {
                model.memory.probe(model.memory.queries(inputs, rows), model.metric, model.count)
            })
            .collect();
        neighbours::nearest(device, &probes, |request, _, nearest| {
            requests[request].0.average(nearest)
        })
    }

    fn save(&self, state: State) -> State {
        self.memory.save(state)
    }

    fn load(state: &State, params: &Params, columns: usize) -> std::result::Result<Self, String> {
        Ok(Self::new(Memory::load(state, columns)?, params))
    }
}
