//! The layer that the networks are built of, and the drawing of first weights.

use burn::module::{Module, Param, ParamId};
use burn::tensor::Tensor;

use crate::data::Encoder;
use crate::models::{Fitted, Params};
use crate::numeric::random::Stream;
use crate::tensor::{Matrix, Network, Samples};

/// The name and shape of a head over that many units.
pub fn head(units: usize) -> (String, [usize; 2]) {
    ("head".into(), [1, 1 + units])
}

/// An affine map with a member axis.
#[derive(Module, Debug)]
pub struct Dense {
    /// `[members, 1, outputs]`
    bias: Param<Tensor<3>>,
    /// `[members, inputs, outputs]`
    weight: Param<Tensor<3>>,
}

impl Dense {
    /// A view of a matrix `[members, 1 + inputs, outputs]`, to which gradients flow back.
    pub fn new(matrix: Tensor<3>) -> Self {
        let view = |start, length| {
            Param::initialized(ParamId::from(start as u64), matrix.clone().narrow(1, start, length))
        };
        Self { bias: view(0, 1), weight: view(1, matrix.dims()[1] - 1) }
    }

    /// Takes the head, `[members, 1, 1 + inputs]`, off the end of a network's matrices.
    pub fn head(matrices: &mut Vec<Tensor<3>>) -> Self {
        Self::new(matrices.remove(matrices.len() - 1).swap_dims(1, 2))
    }

    pub fn inputs(&self) -> usize {
        self.weight.dims()[1]
    }

    /// `[members, rows, inputs]` to `[members, rows, outputs]`.
    pub fn forward(&self, inputs: Tensor<3>) -> Tensor<3> {
        inputs.matmul(self.weight.val()) + self.bias.val()
    }
}

#[derive(Clone, Copy)]
pub struct Teacher<'a> {
    pub model: &'a Fitted,
    pub encoder: &'a Encoder,
    /// The network learns `(target - centre) / spread`.
    pub centre: f64,
    pub spread: f64,
}

/// A network whose first weights are being drawn. They come from our own generator, since Burn's
/// seed is global to the process.
pub struct Start<'a> {
    pub network: &'a Network,
    pub params: &'a Params,
    pub samples: &'a Samples,
    /// The samples that it will learn from.
    pub train: &'a [u32],
    /// The teacher fitted on those, with what relates its inputs and outputs to the network's.
    pub teacher: Option<Teacher<'a>>,
    pub stream: Stream,
    pub weights: Vec<f32>,
}

impl Start<'_> {
    /// Uniform within `±1 / √inputs`.
    pub fn uniform_by_fan_in(&mut self, matrix: &Matrix) {
        let inputs = if matrix.rows == 1 { matrix.columns } else { matrix.rows } - 1;
        let bound = 1.0 / (inputs as f64).sqrt();
        for row in 0..matrix.rows {
            for weight in &mut self.weights[matrix.at(row, 0)..][..matrix.columns] {
                *weight = self.stream.between(-bound, bound) as f32;
            }
        }
    }
}
