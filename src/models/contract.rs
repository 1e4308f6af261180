//! What a model implements.

use std::any::Any;

use super::{Cohort, Ensemble, Hyperparameter, Params, State};
use crate::Result;
use crate::data::{Column, Inputs};
use crate::formula::Expression;
use crate::tensor::{Device, Path};

#[derive(Clone, Copy, Debug)]
pub struct Description {
    pub name: &'static str,
    pub summary: &'static str,
    /// Of its saved state.
    pub version: u32,
    /// The devices that it has code for. On any other it runs on the CPU.
    pub paths: &'static [Path],
    pub hyperparameters: &'static [Hyperparameter],
    /// What `tune` searches unless told otherwise, as the model's table in a space file.
    pub space: &'static str,
}

/// A fitted model and the rows to predict.
pub type Request<'a, M> = (&'a M, &'a [usize]);

/// A type whose values are fitted models.
pub trait Model: Any + Send + Sync + Sized {
    const DESCRIPTION: Description;

    /// Whether [`Self::formula`] has an answer.
    const HAS_FORMULA: bool = false;

    /// One result per member. The outer error is for what stops them all, such as a lost device.
    fn fit(cohort: &Cohort) -> Result<Vec<Result<Self>>>;

    /// A row's prediction must not depend on the other rows or requests.
    fn predict(
        requests: &[Request<Self>],
        inputs: &Inputs,
        device: &Device,
    ) -> Result<Vec<Vec<f64>>>;

    /// Adds the details, arrays and children.
    fn save(&self, state: State) -> State;

    /// Must refuse whatever `predict` could not use on that many columns.
    fn load(state: &State, params: &Params, columns: usize) -> std::result::Result<Self, String>;

    /// How many members a fit counts as for `--device auto`. With 0, `auto` keeps it on the CPU.
    fn breadth(_params: &Params) -> usize {
        0
    }

    /// The devices on which these hyperparameters can be fitted.
    fn paths(_params: &Params) -> &'static [Path] {
        Self::DESCRIPTION.paths
    }

    /// The coefficients that a least-squares model fitted, which information criteria count.
    fn parameters(&self) -> Option<usize> {
        None
    }

    /// Figures that the fit found out about itself, by name.
    fn diagnostics(&self) -> Vec<(&'static str, f64)> {
        Vec::new()
    }

    /// The prediction as an expression in these columns, whose values are not read.
    fn formula(&self, _columns: &[Column]) -> Option<Expression> {
        None
    }

    /// The trees whose sum is the prediction.
    fn trees(&self) -> Option<&Ensemble> {
        None
    }

    /// Per row, the prediction's slope in each input, if the model is differentiable.
    fn input_gradients(&self, _inputs: &Inputs, _rows: &[usize]) -> Option<Result<Gradients>> {
        None
    }
}

/// Per row and input.
pub type Gradients = Vec<Vec<f64>>;
