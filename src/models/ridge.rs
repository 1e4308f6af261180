//! Least squares with an L2 penalty on the slopes of the standardised inputs.

use super::linear::Linear;
use super::{Cohort, Description, Domain, Hyperparameter, Model, Params, Request, State};
use crate::Result;
use crate::data::{Column, Encoder, Encoding, Inputs};
use crate::formula::Expression;
use crate::numeric::cholesky::Dense;
use crate::numeric::stats::mean;
use crate::numeric::sweep::Sweep;
use crate::tensor::{Device, Path};

pub struct Ridge(Linear);

impl Model for Ridge {
    const DESCRIPTION: Description = Description {
        name: "ridge",
        summary: "Least squares with an L2 penalty, in standardised inputs",
        version: 1,
        paths: &[Path::Cpu],
        hyperparameters: &[Hyperparameter::new(
            "alpha",
            "1",
            Domain::Real(0.0, 1e30),
            "The penalty on the squared slopes",
        )],
        space: "
            alpha = { min = 0.001, max = 1000.0, log = true }
        ",
    };

    const HAS_FORMULA: bool = true;

    fn fit(cohort: &Cohort) -> Result<Vec<Result<Self>>> {
        let inputs = &cohort.data.inputs;
        cohort.each(|member| {
            let (encoder, mut targets) =
                (Encoder::fit(inputs, &member.rows, &Encoding::default()), cohort.targets(member));
            let (centre, slots) = (mean(&targets), encoder.width());
            targets.iter_mut().for_each(|target| *target -= centre);
            let rows = [vec![1.0; targets.len()]]
                .into_iter()
                .chain(encoder.columns(inputs, &member.rows))
                .chain([targets]);
            let mut gram = Dense::from_rows(&rows.collect::<Vec<_>>()).gram();
            (1..=slots).for_each(|slot| gram.row_mut(slot)[slot] += member.params.real("alpha"));
            let model = Sweep::full(&gram);
            let coefficients = (0..=slots)
                .map(|term| model.coefficient(term) + if term == 0 { centre } else { 0.0 })
                .collect();
            Ok(Self(Linear { encoder, coefficients }))
        })
    }

    fn predict(requests: &[Request<Self>], inputs: &Inputs, _: &Device) -> Result<Vec<Vec<f64>>> {
        Ok(super::in_blocks(requests, |model, rows| model.0.at(inputs, rows)))
    }

    fn formula(&self, columns: &[Column]) -> Option<Expression> {
        self.0.formula(columns)
    }

    fn save(&self, state: State) -> State {
        self.0.save(state)
    }

    fn load(state: &State, params: &Params, columns: usize) -> std::result::Result<Self, String> {
        Linear::load(state, params, columns).map(Self)
    }
}
