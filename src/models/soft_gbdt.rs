//! An additive ensemble of soft oblivious trees, trained by gradient descent.
//!
//! All nodes of one level of a tree share a gate, as in NODE (Popov et al. 2019). The gate is the
//! cubic step of TEL (Hazimeh et al. 2020), which is exactly 0 or 1 outside its band. It starts on
//! one input at a training value, and learns its threshold, its width and a tilt towards others.

use burn::module::Module;
use burn::tensor::Tensor;

use super::neural::{self, Architecture, Dense, Start};
use super::{Description, Domain, Hyperparameter, Params};
use crate::data::{Encoder, Encoding, Inputs};
use crate::tensor::{Dropout, Form, Network};

#[derive(Module, Debug)]
pub struct SoftGbdt {
    /// To `(x - threshold) / width` for each level of each tree.
    splits: Dense,
    /// From each leaf's share of a row.
    leaves: Dense,
    depth: usize,
}

impl SoftGbdt {
    fn new(form: Form, mut matrices: Vec<Tensor<3>>) -> Self {
        let Form::SoftGbdt { depth } = form else { unreachable!("`network` below sets the form") };
        Self { leaves: Dense::head(&mut matrices), splits: Dense::new(matrices.remove(0)), depth }
    }

    /// `[members, rows, inputs]` to `[members, rows, 1]`.
    pub fn forward(&self, inputs: Tensor<3>, dropout: &Dropout) -> Tensor<3> {
        let ([members, rows, _], device) = (inputs.dims(), inputs.device());
        let trees = self.leaves.inputs() >> self.depth;
        let band = (self.splits.forward(inputs) + 0.5).clamp(0.0, 1.0);
        let gates = band.clone().square() * (band * -2.0 + 3.0);
        let gates = gates.reshape([members * rows * trees, self.depth, 1]);
        // Dividing by √trees keeps the size of a step in the output the same for any number of them.
        let roots = Tensor::full([members, rows, trees], 1.0 / (trees as f32).sqrt(), &device);
        let mut shares = dropout.apply(roots, 0).reshape([members * rows * trees, 1, 1]);
        for level in 0..self.depth {
            let right = shares.clone() * gates.clone().narrow(1, level, 1);
            let children = Tensor::cat(vec![shares - right.clone(), right], 2);
            shares = children.reshape([members * rows * trees, 2 << level, 1]);
        }
        self.leaves.forward(shares.reshape([members, rows, trees << self.depth]))
    }
}

impl Architecture for SoftGbdt {
    const DESCRIPTION: Description = Description {
        name: "soft-gbdt",
        summary: "A sum of soft oblivious trees, trained by gradient descent",
        version: 1,
        paths: neural::PATHS,
        hyperparameters: &[
            Hyperparameter::new("trees", "32", Domain::Count(1, 4096), "Trees in the sum"),
            Hyperparameter::new("depth", "3", Domain::Count(1, 8), "Levels of each tree"),
            Hyperparameter::new(
                "band",
                "3",
                Domain::Real(0.001, 100.0),
                "Starting width of a gate, in standard deviations of its input",
            ),
            Hyperparameter { name: "embedding", ..neural::PIECES },
            neural::EPOCHS,
            neural::BATCH_SIZE,
            neural::LEARNING_RATE,
            neural::SCHEDULE,
            neural::BETA2,
            neural::WEIGHT_DECAY,
            neural::DROPOUT,
            neural::PATIENCE,
            neural::VALIDATION,
            neural::ENSEMBLE,
        ],
    };

    fn encoding(params: &Params, _: &Inputs) -> Encoding {
        Encoding { bounded: true, pieces: params.count("embedding"), ..Encoding::default() }
    }

    fn network(params: &Params, encoder: &Encoder) -> Network {
        let (trees, depth) = (params.count("trees"), params.count("depth"));
        let shapes = vec![
            ("splits".into(), [1 + encoder.width(), trees * depth]),
            neural::head(trees << depth),
        ];
        Network::new(
            encoder.width(),
            Form::SoftGbdt { depth },
            shapes,
            |form, matrices, inputs, dropout| Self::new(form, matrices).forward(inputs, dropout),
        )
    }

    /// Leaves start at zero.
    fn initialise(start: &mut Start) {
        let (splits, steepness) =
            (&start.network.matrices[0], 1.0 / start.params.real("band") as f32);
        for gate in 0..splits.columns {
            let input = start.stream.below(start.network.inputs);
            let row = start.train[start.stream.below(start.train.len())];
            start.weights[splits.at(1 + input, gate)] = steepness;
            start.weights[splits.at(0, gate)] =
                -steepness * start.samples.row(row as usize).0[input];
        }
    }
}
