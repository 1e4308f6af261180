//! Fitted trees: how they predict and how they are saved.

use rayon::prelude::*;

use crate::data::{Column, Inputs, Predictor};
use crate::formula::Expression;
use crate::formula::Operation::If;
use crate::models::{Request, State, Values};
use crate::tensor::forest::{self, Lookup, Node};
use crate::tensor::{Device, Path};
use crate::{Error, Result};

/// Rows that go through a forest at a time, at least. A large forest takes more, since its
/// thresholds are ranked anew for each lot.
const LOT: usize = 4096;
/// Nodes and cells in one call of the op, unless a single lot has more.
const CALL: usize = 8 << 20;

/// Predicts `base + Σ leaves / divisor`.
pub struct Ensemble {
    pub predictors: Vec<Predictor>,
    pub base: f64,
    pub divisor: f64,
    pub trees: Vec<Vec<Node>>,
    pub diagnostics: Vec<(&'static str, f64)>,
}

impl Ensemble {
    /// As boosting would have left it after that many trees.
    pub(super) fn first(&self, trees: usize) -> Self {
        Self {
            predictors: self.predictors.clone(),
            trees: self.trees.iter().take(trees).cloned().collect(),
            diagnostics: Vec::new(),
            ..*self
        }
    }

    /// The first tree from a node on, as nested `if`s around what `leaf` makes of each value.
    pub(in crate::models) fn rules(
        &self,
        at: usize,
        columns: &[Column],
        leaf: &impl Fn(f64) -> Expression,
    ) -> Expression {
        let node = self.trees[0][at];
        if node.is_leaf() {
            return leaf(node.value);
        }
        let [left, right] = [0, 1].map(|side| self.rules(node.left as usize + side, columns, leaf));
        If.of([
            self.predictors[node.feature as usize].at_most(columns, node.value, node.missing_left),
            left,
            right,
        ])
    }

    pub fn if_finite(self) -> Result<Self> {
        let is_finite = self.trees.iter().flatten().all(|node| node.value.is_finite());
        if is_finite {
            Ok(self)
        } else {
            Err(Error::Failed("boosting diverged; try a lower learning_rate".into()))
        }
    }

    pub fn predict(
        requests: &[Request<Self>],
        inputs: &Inputs,
        device: &Device,
    ) -> Result<Vec<Vec<f64>>> {
        let mut lots = Vec::new();
        for (index, &(model, rows)) in requests.iter().enumerate() {
            let nodes: usize = model.trees.iter().map(Vec::len).sum();
            let size = LOT.max(4 * nodes / model.trees.len().max(1));
            let load = |rows: &[usize]| if device.path() == Path::Gpu { nodes } else { 0 } + rows.len() * model.predictors.len();
            lots.extend(rows.chunks(size).map(|rows| (index, rows, load(rows))));
        }
        let mut all = vec![Vec::new(); requests.len()];
        for call in
            lots.chunks((CALL / lots.iter().map(|lot| lot.2).max().unwrap_or(1).max(1)).max(1))
        {
            let lookup = |&(index, rows, _): &(usize, &[usize], usize)| {
                let model = requests[index].0;
                let features = model
                    .predictors
                    .iter()
                    .map(|predictor| predictor.raw_at(inputs, rows))
                    .collect();
                Lookup { forest: &model.trees, features, rows: rows.len() }
            };
            for (&(index, ..), sums) in call
                .iter()
                .zip(forest::sum_leaves(device, &call.par_iter().map(lookup).collect::<Vec<_>>())?)
            {
                let model = requests[index].0;
                all[index].extend(sums.into_iter().map(|sum| model.base + sum / model.divisor));
            }
        }
        Ok(all)
    }

    /// `nodes` has a row `[left child, feature, 1 if missing goes left, cover]` per node.
    pub fn save(&self, state: State) -> State {
        let nodes = || self.trees.iter().flatten();
        let links = nodes()
            .flat_map(|node| [node.left, node.feature, node.missing_left.into(), node.cover])
            .collect();
        state
            .with_detail("predictors", &self.predictors)
            .with_array("base_and_divisor", &[2], Values::F64(vec![self.base, self.divisor]))
            .with_array(
                "sizes",
                &[self.trees.len()],
                Values::U32(self.trees.iter().map(|tree| tree.len() as u32).collect()),
            )
            .with_array("nodes", &[nodes().count(), 4], Values::U32(links))
            .with_array(
                "values",
                &[nodes().count()],
                Values::F64(nodes().map(|node| node.value).collect()),
            )
    }

    pub fn load(state: &State, columns: usize) -> std::result::Result<Self, String> {
        let (predictors, scalars) =
            (state.predictors(columns)?, state.f64s("base_and_divisor", &[2])?);
        let sizes = state.u32s("sizes", &[state.length("sizes")])?;
        let count = sizes.iter().map(|&size| size as usize).sum();
        let links = state
            .u32s("nodes", &[count, 4])?
            .as_chunks()
            .0
            .iter()
            .zip(state.f64s("values", &[count])?);
        let mut nodes = links.map(|(&[left, feature, missing, cover], &value)| Node {
            value,
            left,
            feature,
            missing_left: missing == 1,
            cover,
        });
        let trees: Vec<Vec<Node>> =
            sizes.iter().map(|&size| nodes.by_ref().take(size as usize).collect()).collect();
        let is_sound = |tree: &Vec<Node>| {
            let leads_on = |at: usize, node: &Node| {
                (at + 1..tree.len() - 1).contains(&(node.left as usize))
                    && (node.feature as usize) < predictors.len()
            };
            !tree.is_empty()
                && tree.iter().enumerate().all(|(at, node)| node.is_leaf() || leads_on(at, node))
        };
        if predictors.is_empty() || !trees.iter().all(is_sound) {
            return Err("its nodes do not form trees".into());
        }
        Ok(Self {
            predictors,
            base: scalars[0],
            divisor: scalars[1],
            trees,
            diagnostics: Vec::new(),
        })
    }
}
