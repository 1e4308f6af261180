//! Ordinary least squares.

use super::{Cohort, Description, Model, Params, Request, State, Values};
use crate::Result;
use crate::data::{Encoder, Encoding, Inputs};
use crate::numeric::solve::least_squares;
use crate::tensor::{Device, Path};

pub struct Linear {
    encoder: Encoder,
    /// The intercept, then one per encoded slot.
    coefficients: Vec<f64>,
}

impl Linear {
    fn at(&self, inputs: &Inputs, row: usize) -> f64 {
        let (mut sum, mut slot) = (self.coefficients[0], 0);
        self.encoder.encode(inputs, row, |value| {
            slot += 1;
            sum += self.coefficients[slot] * value;
        });
        sum
    }
}

impl Model for Linear {
    const DESCRIPTION: Description = Description {
        name: "linear",
        summary: "Ordinary least squares; an input that earlier ones determine gets no weight",
        version: 1,
        paths: &[Path::Cpu],
        hyperparameters: &[],
    };

    fn fit(cohort: &Cohort) -> Result<Vec<Result<Self>>> {
        let inputs = &cohort.data.inputs;
        cohort.each(|member| {
            let encoder = Encoder::fit(inputs, &member.rows, &Encoding::default());
            let mut design = vec![vec![1.0; member.rows.len()]; 1 + encoder.width()];
            for (position, &row) in member.rows.iter().enumerate() {
                let mut slot = 0;
                encoder.encode(inputs, row, |value| {
                    slot += 1;
                    design[slot][position] = value;
                });
            }
            Ok(Self { coefficients: least_squares(design, cohort.targets(member)), encoder })
        })
    }

    fn predict(requests: &[Request<Self>], inputs: &Inputs, _: &Device) -> Result<Vec<Vec<f64>>> {
        Ok(requests
            .iter()
            .map(|(model, rows)| rows.iter().map(|&row| model.at(inputs, row)).collect())
            .collect())
    }

    fn save(&self, state: State) -> State {
        let coefficients = Values::F64(self.coefficients.clone());
        state.with_detail("encoder", &self.encoder).with_array(
            "coefficients",
            &[self.coefficients.len()],
            coefficients,
        )
    }

    fn load(state: &State, _: &Params, columns: usize) -> std::result::Result<Self, String> {
        let encoder = state.encoder(columns)?;
        Ok(Self {
            coefficients: state.f64s("coefficients", &[1 + encoder.width()])?.into(),
            encoder,
        })
    }
}
