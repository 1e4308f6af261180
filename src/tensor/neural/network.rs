//! What the core knows of a network: where its weights lie, and which kernel computes it.

use burn::tensor::Tensor;

use super::Dropout;

/// Rows of weights and of samples are padded to this many floats, so kernels need no tail loop.
pub(super) const PAD: usize = 8;

/// Rows that a kernel takes through a network at once.
pub(super) const TILE: usize = 32;

/// Kernels take tanh x as `x (1 + a₀x² + a₁x⁴ + a₂x⁶) / (1 + b₀x² + b₁x⁴ + b₂x⁶)`, with x clamped
/// to the limit. This minimax fit is within 2e-6, cannot overflow, and needs no system library.
pub(super) const TANH_LIMIT: f32 = 7.0;
pub(super) const TANH_ABOVE: [f32; 3] = [0.123_217_06, 2.292_675_4e-3, 3.993_744e-6];
pub(super) const TANH_BELOW: [f32; 3] = [0.456_543_68, 2.114_988_3e-2, 1.439_367_6e-4];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activation {
    Relu,
    Tanh,
    Silu,
}

/// The kernel that computes a network. The last matrix is always the head, `[1, 1 + units]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A matrix `[1 + below, hidden]` per layer.
    Ann { activation: Activation },
    /// If `embedded`, a matrix `[1 + its inputs, embedding]` per step; else each input is a step.
    /// Then a matrix `[1 + below + hidden, 4 hidden]` per layer.
    Lstm { steps: usize, embedded: bool },
    /// One matrix of gates, `[1 + inputs, trees × depth]`.
    SoftGbdt { depth: usize },
    /// No kernel: `forward` runs under autodiff.
    Plain,
}

/// A network in plain tensor ops: matrices `[members, rows, columns]` and inputs
/// `[members, samples, inputs]` give outputs `[members, samples, 1]`.
pub type Forward = fn(Form, Vec<Tensor<3>>, Tensor<3>, &Dropout) -> Tensor<3>;

/// A row-major matrix within a network's flat weights. Biases come first: row 0 of a layer,
/// column 0 of a head.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Matrix {
    pub name: String,
    pub rows: usize,
    pub columns: usize,
    pub(super) stride: usize,
    pub(super) offset: usize,
}

impl Matrix {
    /// Where an entry lies in the flat weights.
    pub fn at(&self, row: usize, column: usize) -> usize {
        self.offset + row * self.stride + column
    }

    /// Where every entry lies, row by row.
    pub fn entries(&self) -> impl Iterator<Item = usize> {
        (0..self.rows).flat_map(|row| self.at(row, 0)..self.at(row, self.columns))
    }

    pub(super) fn range(&self) -> std::ops::Range<usize> {
        self.offset..self.at(self.rows, 0)
    }
}

#[derive(Clone, Debug)]
pub struct Network {
    pub inputs: usize,
    pub form: Form,
    pub matrices: Vec<Matrix>,
    pub forward: Forward,
}

impl Network {
    /// Lays out matrices, each given as a name and `[rows, columns]`.
    pub fn new(
        inputs: usize,
        form: Form,
        shapes: Vec<(String, [usize; 2])>,
        forward: Forward,
    ) -> Self {
        let mut end = 0;
        let place = |(name, [rows, columns]): (String, [usize; 2])| {
            let mut stride = columns.next_multiple_of(PAD);
            // At such strides a column of the matrix falls into a few cache sets.
            if rows > 1 && stride.is_multiple_of(128) {
                stride += PAD;
            }
            let matrix = Matrix { name, rows, columns, stride, offset: end };
            end += rows * stride;
            matrix
        };
        Self { inputs, form, matrices: shapes.into_iter().map(place).collect(), forward }
    }

    /// The length of the flat weights, padding included.
    pub fn size(&self) -> usize {
        self.head().range().end.next_multiple_of(2 * PAD)
    }

    pub(super) fn head(&self) -> &Matrix {
        &self.matrices[self.matrices.len() - 1]
    }

    /// The matrices that embed an LSTM's steps, and those of the layers.
    pub(super) fn body(&self) -> (&[Matrix], &[Matrix]) {
        let embeddings = match self.form {
            Form::Lstm { steps, embedded: true } => steps,
            _ => 0,
        };
        self.matrices[..self.matrices.len() - 1].split_at(embeddings)
    }

    /// How many values a kernel keeps per sample between its forward and backward passes.
    pub(super) fn activations(&self) -> usize {
        let (embeddings, layers) = self.body();
        let head = self.head().columns;
        match self.form {
            Form::Lstm { steps, .. } => {
                let frames: usize = layers.iter().map(|layer| layer.rows + 6 * (head - 1)).sum();
                embeddings.iter().map(|step| step.rows).sum::<usize>() + (steps + 1) * frames + head
            }
            Form::SoftGbdt { .. } => 2 * layers[0].columns + head,
            _ => layers.iter().map(|layer| 1 + 2 * layer.columns).sum(),
        }
    }

    /// Roughly the floating-point operations in the gradient of one tile.
    pub(super) fn tile_cost(&self) -> usize {
        let passes = if let Form::Lstm { steps, .. } = self.form { steps } else { 1 };
        let layers: usize = self.body().1.iter().map(|layer| layer.rows * layer.columns).sum();
        6 * TILE * (passes * layers + self.activations())
    }
}

/// Encoded rows as kernels read them: a 1 for the biases, the inputs, the target, then padding.
#[derive(Clone, Debug)]
pub struct Samples {
    pub(super) inputs: usize,
    pub(super) values: Vec<f32>,
}

impl Samples {
    pub(super) fn stride(inputs: usize) -> usize {
        (inputs + 2).next_multiple_of(PAD)
    }

    /// `fill` writes a row's inputs and returns its target.
    pub fn new(rows: usize, inputs: usize, mut fill: impl FnMut(usize, &mut [f32]) -> f32) -> Self {
        let mut values = vec![0.0; rows * Self::stride(inputs)];
        for (row, sample) in values.chunks_exact_mut(Self::stride(inputs)).enumerate() {
            sample[0] = 1.0;
            sample[1 + inputs] = fill(row, &mut sample[1..=inputs]);
        }
        Self { inputs, values }
    }

    pub fn rows(&self) -> usize {
        self.values.len() / Self::stride(self.inputs)
    }

    /// A row's inputs and its target.
    pub fn row(&self, row: usize) -> (&[f32], f32) {
        let sample = &self.values[row * Self::stride(self.inputs) + 1..];
        (&sample[..self.inputs], sample[self.inputs])
    }
}
