//! Training rows kept as points, for the models that predict from their neighbours.

use super::{Cohort, Member, State, Values};
use crate::data::{Encoder, Encoding, Inputs};
use crate::tensor::neighbours::{Metric, Probe};

pub(super) struct Memory {
    pub encoder: Encoder,
    /// Row-major, in standard scores.
    pub points: Vec<f64>,
    /// One per point.
    pub values: Vec<f64>,
}

impl Memory {
    /// A member's rows with their targets.
    pub fn new(cohort: &Cohort, member: &Member) -> Self {
        let encoder = Encoder::fit(&cohort.data.inputs, &member.rows, &Encoding::default());
        Self {
            points: encoder.matrix(&cohort.data.inputs, &member.rows),
            values: cohort.targets(member),
            encoder,
        }
    }

    pub fn dimensions(&self) -> usize {
        self.points.len() / self.values.len()
    }

    pub fn point(&self, index: usize) -> &[f64] {
        let dimensions = self.dimensions();
        &self.points[index * dimensions..][..dimensions]
    }

    /// Asks for up to `count` neighbours of each query.
    pub fn probe(&self, queries: Vec<f64>, metric: Metric, count: usize) -> Probe<'_> {
        Probe {
            points: &self.points,
            queries,
            dimensions: self.dimensions(),
            metric,
            count: count.clamp(1, self.values.len()),
        }
    }

    pub fn queries(&self, inputs: &Inputs, rows: &[usize]) -> Vec<f64> {
        self.encoder.matrix(inputs, rows)
    }

    pub fn save(&self, state: State) -> State {
        state
            .with_detail("encoder", &self.encoder)
            .with_array(
                "points",
                &[self.values.len(), self.dimensions()],
                Values::F64(self.points.clone()),
            )
            .with_array("values", &[self.values.len()], Values::F64(self.values.clone()))
    }

    pub fn load(state: &State, columns: usize) -> Result<Self, String> {
        let (encoder, count) = (state.encoder(columns)?, state.length("values").max(1));
        let values = state.f64s("values", &[count])?.into();
        let points = state.f64s("points", &[count, encoder.width()])?;
        if points.iter().any(|value| value.is_nan()) {
            return Err("its array `points` holds an undefined number".into());
        }
        Ok(Self { values, points: points.into(), encoder })
    }
}
