//! Ordinary least squares, and the straight-line form that `ridge` shares.

use super::{Cohort, Description, Model, Params, Request, State, Values};
use crate::Result;
use crate::data::{Column, Encoder, Encoding, Inputs};
use crate::formula::Expression;
use crate::numeric::solve::least_squares;
use crate::tensor::{Device, Path};

pub struct Linear {
    pub(super) encoder: Encoder,
    /// The intercept, then one per encoded slot.
    pub(super) coefficients: Vec<f64>,
}

impl Linear {
    pub(super) fn at(&self, inputs: &Inputs, rows: &[usize]) -> Vec<f64> {
        let mut sums = vec![self.coefficients[0]; rows.len()];
        self.encoder.encode(inputs, rows, |slot, values| {
            let slope = self.coefficients[1 + slot];
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += slope * value);
        });
        sums
    }
}

impl Model for Linear {
    const DESCRIPTION: Description = Description {
        name: "linear",
        summary: "Ordinary least squares; an input that earlier ones determine gets no weight",
        version: 1,
        paths: &[Path::Cpu],
        hyperparameters: &[],
        space: "",
    };

    const HAS_FORMULA: bool = true;

    fn fit(cohort: &Cohort) -> Result<Vec<Result<Self>>> {
        let inputs = &cohort.data.inputs;
        cohort.each(|member| {
            let encoder = Encoder::fit(inputs, &member.rows, &Encoding::default());
            let design = [vec![1.0; member.rows.len()]]
                .into_iter()
                .chain(encoder.columns(inputs, &member.rows))
                .collect();
            Ok(Self { coefficients: least_squares(design, cohort.targets(member)), encoder })
        })
    }

    fn predict(requests: &[Request<Self>], inputs: &Inputs, _: &Device) -> Result<Vec<Vec<f64>>> {
        Ok(super::in_blocks(requests, |model, rows| model.at(inputs, rows)))
    }

    fn parameters(&self) -> Option<usize> {
        Some(1 + self.coefficients[1..].iter().filter(|&&slope| slope != 0.0).count())
    }

    fn formula(&self, columns: &[Column]) -> Option<Expression> {
        Some(self.encoder.line(columns, self.coefficients[0], &self.coefficients[1..]))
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
