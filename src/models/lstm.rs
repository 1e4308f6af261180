//! Stacked LSTM cells that read a row's features, one a step, as a pseudo-sequence.

use burn::module::Module;
use burn::tensor::Tensor;
use burn::tensor::activation::{sigmoid, tanh};

use super::neural::{self, Architecture, Dense, Start};
use super::{Description, Domain, Hyperparameter, Params};
use crate::data::{Encoder, Encoding, Inputs};
use crate::tensor::{Dropout, Form, Network};

#[derive(Module, Debug)]
pub struct Lstm {
    /// One per step, so that a cell knows which feature it reads. None in the plain scalar form.
    embeddings: Vec<Dense>,
    /// Each maps `[below, h]` to the input, forget, candidate and output gates.
    cells: Vec<Dense>,
    head: Dense,
}

impl Lstm {
    fn new(form: Form, mut matrices: Vec<Tensor<3>>) -> Self {
        let head = Dense::head(&mut matrices);
        let mut embeddings: Vec<Dense> = matrices.into_iter().map(Dense::new).collect();
        let cells = embeddings.split_off(if let Form::Lstm { steps, embedded: true } = form {
            steps
        } else {
            0
        });
        Self { embeddings, cells, head }
    }

    /// `[members, rows, inputs]` to a token per step, each `[members, rows, embedding or 1]`.
    fn tokens(&self, inputs: Tensor<3>) -> Vec<Tensor<3>> {
        if self.embeddings.is_empty() {
            return inputs.split(1, 2);
        }
        let features =
            inputs.split_with_sizes(self.embeddings.iter().map(Dense::inputs).collect(), 2);
        self.embeddings
            .iter()
            .zip(features)
            .map(|(embedding, slots)| embedding.forward(slots))
            .collect()
    }

    /// `[members, rows, inputs]` to `[members, rows, 1]`.
    pub fn forward(&self, inputs: Tensor<3>, dropout: &Dropout) -> Tensor<3> {
        let ([members, rows, _], hidden) = (inputs.dims(), self.head.inputs());
        let zeros = Tensor::zeros([members, rows, hidden], &inputs.device());
        let mut sequence = self.tokens(inputs);
        let steps = sequence.len();
        for (layer, cell) in self.cells.iter().enumerate() {
            let (mut output, mut memory) = (zeros.clone(), zeros.clone()); // [members, rows, hidden]
            for (step, value) in sequence.iter_mut().enumerate() {
                let gates = cell.forward(Tensor::cat(vec![value.clone(), output], 2));
                let gate = |index: usize| gates.clone().narrow(2, index * hidden, hidden);
                memory = sigmoid(gate(1)) * memory + sigmoid(gate(0)) * tanh(gate(2));
                output = sigmoid(gate(3)) * tanh(memory.clone());
                *value = dropout.apply(output.clone(), (layer * steps + step) * hidden);
            }
        }
        self.head.forward(sequence.swap_remove(steps - 1))
    }
}

impl Architecture for Lstm {
    const DESCRIPTION: Description = Description {
        name: "lstm",
        summary: "Stacked LSTM cells that read the features one at a time, in a fixed order",
        version: 1,
        paths: neural::PATHS,
        hyperparameters: &[
            neural::HIDDEN.or("16"),
            neural::LAYERS,
            Hyperparameter::new(
                "embedding",
                "8",
                Domain::Count(0, 256),
                "Width of the learned token per feature; 0 feeds the plain scalar, and a step per level of a category",
            ),
            neural::PIECES,
            Hyperparameter::new(
                "order",
                "",
                Domain::Columns,
                "Inputs to read first; the rest follow in the order of --features",
            ),
            neural::EPOCHS.or("120"),
            neural::BATCH_SIZE,
            neural::LEARNING_RATE.or("0.02"),
            neural::SCHEDULE,
            neural::BETA2,
            neural::WEIGHT_DECAY,
            neural::DROPOUT,
            neural::PATIENCE,
            neural::VALIDATION,
            neural::ENSEMBLE,
        ],
        space: "
            hidden = { min = 8, max = 48, log = true }
            pieces = [0, 4, 8]
            learning_rate = { min = 0.003, max = 0.06, log = true }
            weight_decay = { min = 0.001, max = 0.5, log = true }
            dropout = { min = 0.0, max = 0.25 }
        ",
    };

    fn encoding(params: &Params, inputs: &Inputs) -> Encoding {
        let place = |name: &str| inputs.columns.iter().position(|column| column.name == name);
        let pieces = if params.count("embedding") == 0 { 0 } else { params.count("pieces") };
        Encoding {
            leading: params.names("order").filter_map(place).collect(),
            bounded: true,
            pieces,
        }
    }

    fn network(params: &Params, encoder: &Encoder) -> Network {
        let (hidden, embedding) = (params.count("hidden"), params.count("embedding"));
        let mut shapes = Vec::new();
        if embedding > 0 {
            shapes.extend(
                encoder
                    .widths()
                    .enumerate()
                    .map(|(step, slots)| (format!("embedding{step}"), [1 + slots, embedding])),
            );
        }
        let form = Form::Lstm {
            steps: if embedding > 0 { shapes.len() } else { encoder.width() },
            embedded: embedding > 0,
        };
        for layer in 0..params.count("layers") {
            let below = if layer == 0 { embedding.max(1) } else { hidden };
            shapes.push((format!("cell{layer}"), [1 + below + hidden, 4 * hidden]));
        }
        shapes.push(neural::head(hidden));
        Network::new(encoder.width(), form, shapes, |form, matrices, inputs, dropout| {
            Self::new(form, matrices).forward(inputs, dropout)
        })
    }

    fn initialise(start: &mut Start) {
        for matrix in &start.network.matrices {
            start.uniform_by_fan_in(matrix);
            if matrix.name.starts_with("cell") {
                let hidden = matrix.columns / 4;
                // A narrow token is scaled by its own width, or the state would drown it.
                let below = matrix.rows - 1 - hidden;
                let boost = ((below + hidden) as f32 / below as f32).sqrt();
                start.weights[matrix.at(1, 0)..matrix.at(1 + below, 0)]
                    .iter_mut()
                    .for_each(|weight| *weight *= boost);
                // Forget gates start open, so that the first features reach the head.
                start.weights[matrix.at(0, hidden)..][..hidden].fill(1.0);
            }
        }
    }
}
