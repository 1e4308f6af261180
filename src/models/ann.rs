//! The feedforward network.

use burn::module::Module;
use burn::tensor::Tensor;
use burn::tensor::activation::{relu, silu, tanh};

use super::neural::{self, Architecture, Dense, Optimiser, Start};
use super::{Description, Domain, Hyperparameter, Params};
use crate::data::{Encoder, Encoding, Inputs};
use crate::tensor::{Activation, Dropout, Form, Network};

#[derive(Module, Debug)]
pub struct Ann {
    layers: Vec<Dense>,
    head: Dense,
    #[module(skip)]
    activation: Activation,
}

impl Ann {
    fn new(form: Form, mut matrices: Vec<Tensor<3>>) -> Self {
        let Form::Ann { activation } = form else { unreachable!("`network` below sets the form") };
        let head = Dense::head(&mut matrices);
        Self { layers: matrices.into_iter().map(Dense::new).collect(), head, activation }
    }

    /// `[members, rows, inputs]` to `[members, rows, 1]`.
    pub fn forward(&self, mut values: Tensor<3>, dropout: &Dropout) -> Tensor<3> {
        for (index, layer) in self.layers.iter().enumerate() {
            let sums = layer.forward(values); // [members, rows, hidden]
            let first_unit = index * sums.dims()[2];
            let activated = match self.activation {
                Activation::Relu => relu(sums),
                Activation::Tanh => tanh(sums),
                Activation::Silu => silu(sums),
            };
            values = dropout.apply(activated, first_unit);
        }
        self.head.forward(values)
    }
}

impl Architecture for Ann {
    const DESCRIPTION: Description = Description {
        name: "ann",
        summary: "A feedforward network",
        version: 1,
        paths: neural::PATHS,
        hyperparameters: &[
            neural::HIDDEN,
            neural::LAYERS.or("2"),
            Hyperparameter::new(
                "activation",
                "relu",
                Domain::Choice(&["relu", "tanh", "silu"]),
                "The function after each hidden layer",
            ),
            neural::PIECES.named("embedding"),
            Hyperparameter::new(
                "optimizer",
                "adamw",
                Domain::Choice(&["adamw", "lm"]),
                "lm is Levenberg-Marquardt, for up to 2,000 weights on the CPU: an epoch is one step on all rows, without rate or dropout",
            ),
            neural::EPOCHS,
            neural::BATCH_SIZE,
            neural::LEARNING_RATE.or("0.005"),
            neural::SCHEDULE,
            neural::BETA2,
            neural::WEIGHT_DECAY,
            neural::DROPOUT.or("0.03"),
            neural::PATIENCE,
            neural::VALIDATION,
            neural::ENSEMBLE,
        ],
        space: r#"
            hidden = { min = 16, max = 128, log = true }
            layers = { min = 1, max = 3 }
            activation = ["relu", "tanh", "silu"]
            embedding = [0, 4, 8]
            learning_rate = { min = 0.001, max = 0.05, log = true }
            weight_decay = { min = 0.001, max = 0.5, log = true }
            dropout = { min = 0.0, max = 0.2 }
        "#,
    };

    fn encoding(params: &Params, _: &Inputs) -> Encoding {
        Encoding { bounded: true, pieces: params.count("embedding"), ..Encoding::default() }
    }

    fn network(params: &Params, encoder: &Encoder) -> Network {
        let (inputs, hidden) = (encoder.width(), params.count("hidden"));
        let activation = match params.text("activation") {
            "relu" => Activation::Relu,
            "tanh" => Activation::Tanh,
            _ => Activation::Silu,
        };
        let layer = |index| {
            (format!("layer{index}"), [1 + if index == 0 { inputs } else { hidden }, hidden])
        };
        let shapes = (0..params.count("layers")).map(layer).chain([neural::head(hidden)]).collect();
        Network::new(inputs, Form::Ann { activation }, shapes, |form, matrices, inputs, dropout| {
            Self::new(form, matrices).forward(inputs, dropout)
        })
    }

    fn optimiser(params: &Params) -> Optimiser {
        if params.text("optimizer") == "lm" {
            Optimiser::LevenbergMarquardt
        } else {
            Optimiser::AdamW
        }
    }

    fn initialise(start: &mut Start) {
        for matrix in &start.network.matrices {
            start.uniform_by_fan_in(matrix);
        }
    }
}
