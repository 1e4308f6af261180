//! An additive ensemble of soft oblivious trees, trained by gradient descent.
//!
//! All nodes of one level of a tree share a gate, as in NODE (Popov et al. 2019). The gate is the
//! cubic step of TEL (Hazimeh et al. 2020), which is exactly 0 or 1 outside its band. It starts as
//! a split of a fitted `catb`, and learns its threshold, its width and a tilt towards others.

use burn::module::Module;
use burn::tensor::Tensor;

use super::neural::{self, Architecture, Dense, Start, Teacher};
use super::trees::{Catb, Trees};
use super::{Description, Domain, Hyperparameter, Params, Recipe};
use crate::data::{Encoder, Encoding, Inputs};
use crate::tensor::forest::Node;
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
                Domain::Real(1e-5, 100.0),
                "Starting width of a gate, in standard deviations of its input",
            ),
            Hyperparameter::new(
                "init",
                "catb",
                Domain::Choice(&["catb", "random"]),
                "catb starts each network from boosted trees fitted on its rows",
            ),
            Hyperparameter::new(
                "teacher_rate",
                "0.2",
                Domain::Real(0.001, 1.0),
                "The learning rate of those trees",
            ),
            neural::PIECES.named("embedding"),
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
        space: "
            trees = { min = 16, max = 96, log = true }
            depth = { min = 2, max = 4 }
            band = { min = 0.5, max = 8.0, log = true }
            learning_rate = { min = 0.002, max = 0.05, log = true }
            weight_decay = { min = 0.001, max = 0.5, log = true }
            dropout = { min = 0.0, max = 0.2 }
        ",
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

    fn teacher(params: &Params) -> Option<crate::Result<Recipe>> {
        let (trees, depth) = (params.count("trees").to_string(), params.count("depth").to_string());
        let rate = params.real("teacher_rate").to_string();
        // Levels are never merged into a statistic, since a gate reads one slot.
        let settings = [
            ("iterations", &*trees),
            ("depth", &*depth),
            ("learning_rate", &*rate),
            ("one_hot_max_size", "1000000"),
        ];
        (params.text("init") == "catb").then(|| Recipe::new("catb", settings))
    }

    fn initialise(start: &mut Start) {
        match start.teacher {
            Some(teacher) => copy_teacher(start, teacher),
            None => draw_gates(start),
        }
    }
}

/// Puts each gate on a random slot at a training row's value. Leaves stay at zero.
fn draw_gates(start: &mut Start) {
    let (splits, steepness) = (&start.network.matrices[0], 1.0 / start.params.real("band") as f32);
    for gate in 0..splits.columns {
        let input = start.stream.below(start.network.inputs);
        let row = start.train[start.stream.below(start.train.len())];
        start.weights[splits.at(1 + input, gate)] = steepness;
        start.weights[splits.at(0, gate)] = -steepness * start.samples.row(row as usize).0[input];
    }
}

/// Copies the teacher's splits and leaves. As the band narrows, the copy becomes the teacher.
fn copy_teacher(start: &mut Start, teacher: Teacher) {
    let ensemble = &teacher.model.typed::<Trees<Catb>>().0;
    let [splits, head] = [0, 1].map(|index| &start.network.matrices[index]);
    let (depth, steepness) = (start.params.count("depth"), 1.0 / start.params.real("band"));
    let unit = if teacher.spread > 0.0 { 1.0 / teacher.spread } else { 0.0 };
    let leaf_scale = unit * (start.params.count("trees") as f64).sqrt();
    start.weights[head.at(0, 0)] = ((ensemble.base - teacher.centre) * unit) as f32;
    for (index, tree) in ensemble.trees.iter().enumerate() {
        // The teacher's node at each place of the level. A leaf stands for all beneath it.
        let mut level = vec![tree[0]];
        for gate in index * depth..(index + 1) * depth {
            let split = level.iter().find(|node| !node.is_leaf());
            if let Some((node, cut)) = split.and_then(|node| {
                Some((
                    node,
                    teacher.encoder.cut(&ensemble.predictors[node.feature as usize], node.value)?,
                ))
            }) {
                start.weights[splits.at(1 + cut.slot, gate)] = steepness as f32;
                start.weights[splits.at(0, gate)] = (-steepness * cut.threshold) as f32;
                // The flag moves a missing value from its stand-in to the edge of the band, on its side.
                if let Some((flag, stand_in)) = cut.missing {
                    let edge = if node.missing_left { -0.5 } else { 0.5 };
                    start.weights[splits.at(1 + flag, gate)] =
                        (edge - steepness * (stand_in - cut.threshold)) as f32;
                }
            }
            let children = |node: &Node| {
                if node.is_leaf() {
                    [*node; 2]
                } else {
                    [tree[node.left as usize], tree[node.left as usize + 1]]
                }
            };
            level = level.iter().flat_map(children).collect();
        }
        for (leaf, node) in level.into_iter().enumerate() {
            start.weights[head.at(0, 1 + (index << depth) + leaf)] =
                (node.value * leaf_scale) as f32;
        }
    }
}
