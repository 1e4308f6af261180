//! The fused ops, as a Burn backend extension. `cpu` and `gpu` implement them.

use std::ops::Range;
use std::sync::Arc;

#[cfg(feature = "gpu")]
#[allow(unused_imports, reason = "the macro below names the back ends")]
use burn::backend::Cube;
use burn::backend::tensor::{FloatTensor, IntTensor};
#[allow(unused_imports, reason = "the macro below names the back ends")]
use burn::backend::{Backend, Dispatch, Flex, backend_extension};

use super::training::Batches;
use super::{Epoch, Network, Settings};

/// Floats that close a trainee's state. The first is its lowest validation loss.
pub(super) const RECORD: usize = 16;

/// Floats that `train_epoch` reports per order: the summed squared errors in training and in
/// validation, 1 if the latter is a record, and the number of samples met.
pub(super) const REPORT: usize = 4;

/// What an output holds until a kernel writes it.
pub(super) const UNWRITTEN: f32 = f32::MIN;

/// Where one network's share lies in the flat tensors that a cohort's networks have in common.
#[derive(Clone, Debug)]
pub struct Seat {
    pub network: Arc<Network>,
    pub settings: Settings,
    /// The weights. In training they are followed by AdamW's two moments, the record and, with
    /// validation samples, the best weights.
    pub state: Range<usize>,
    /// Where its samples start.
    pub samples: usize,
    /// Its part of the list of sample numbers. To predict, `valid` lists what is asked for.
    pub train: Range<usize>,
    pub valid: Range<usize>,
}

impl Seat {
    pub(super) fn batches(&self) -> Batches {
        Batches::new(self.train.len(), self.settings.batch_size)
    }
}

#[backend_extension(Flex, Cube: cfg(feature = "gpu"))]
pub trait NetworkOps: Backend {
    /// For each order: every mini-batch gradient and AdamW step of an epoch, then the validation
    /// loss, keeping the weights if it is the lowest so far. Returns the state and the reports.
    ///
    /// The op spans an epoch because a step of a small network takes less time than a dispatch.
    fn train_epoch(
        state: FloatTensor<Self>,
        samples: FloatTensor<Self>,
        numbers: IntTensor<Self>,
        seats: &[Seat],
        epochs: &[Epoch],
    ) -> (FloatTensor<Self>, FloatTensor<Self>);

    /// Each seat's outputs, padded to whole tiles.
    fn predict(
        state: FloatTensor<Self>,
        samples: FloatTensor<Self>,
        numbers: IntTensor<Self>,
        seats: &[Seat],
    ) -> FloatTensor<Self>;
}
