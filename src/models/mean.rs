//! The yardstick: always the mean of the training targets.

use super::{Cohort, Description, Model, Params, Request, State, Values};
use crate::Result;
use crate::data::{Column, Inputs};
use crate::formula::Expression;
use crate::numeric::stats::mean;
use crate::tensor::{Device, Path};

pub struct Mean(f64);

impl Model for Mean {
    const DESCRIPTION: Description = Description {
        name: "mean",
        summary: "The mean of the training targets: what any model must beat",
        version: 1,
        paths: &[Path::Cpu],
        hyperparameters: &[],
        space: "",
    };

    const HAS_FORMULA: bool = true;

    fn fit(cohort: &Cohort) -> Result<Vec<Result<Self>>> {
        cohort.each(|member| Ok(Self(mean(&cohort.targets(member)))))
    }

    fn predict(requests: &[Request<Self>], _: &Inputs, _: &Device) -> Result<Vec<Vec<f64>>> {
        Ok(requests.iter().map(|(model, rows)| vec![model.0; rows.len()]).collect())
    }

    fn parameters(&self) -> Option<usize> {
        Some(1)
    }

    fn formula(&self, _: &[Column]) -> Option<Expression> {
        Some(Expression::Number(self.0))
    }

    fn save(&self, state: State) -> State {
        state.with_array("mean", &[1], Values::F64(vec![self.0]))
    }

    fn load(state: &State, _: &Params, _: usize) -> std::result::Result<Self, String> {
        Ok(Self(state.f64s("mean", &[1])?[0]))
    }
}
