//! Attributing predictions to the user's columns. `docs/explaining.md` has the definitions.

mod closed;
mod coalitions;
mod dependence;
mod importance;
mod players;
mod reduction;
mod shap;

pub use dependence::{Axis, Dependence};
pub use importance::{Importance, permutation_importance};
pub use players::{Players, correlated};
pub use reduction::{Reduced, Reduction, Stability, reduce};
pub use shap::{Attribution, DEFAULT_BACKGROUND, Method, Settings, TreeShap};

use crate::Result;
use crate::data::Inputs;
use crate::models::Fitted;
use crate::numeric::random::Seed;
use crate::tensor::Device;

/// A model under study.
#[derive(Clone, Copy)]
pub struct Explainer<'a> {
    pub model: &'a Fitted,
    pub players: &'a Players,
    pub seed: Seed,
    pub device: &'a Device,
}

impl Explainer<'_> {
    fn predict(&self, inputs: &Inputs) -> Result<Vec<f64>> {
        self.model.predict(inputs, &inputs.all_rows(), self.device)
    }

    /// Predicts `rows` with one player's columns taken from the rows `from` of `source`.
    fn predict_swapped(
        &self,
        rows: &Inputs,
        player: usize,
        source: &Inputs,
        from: &[usize],
    ) -> Result<Vec<f64>> {
        self.predict(&rows.with_values(rows.rows, |column| {
            if self.players.of_columns[column] == player {
                source.columns[column].at(from).collect()
            } else {
                rows.columns[column].values.clone()
            }
        }))
    }
}
