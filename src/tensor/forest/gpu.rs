//! A thread takes one row through one forest.

use cubecl::prelude::*;

use super::{Node, Ranked};
use crate::Result;
use crate::tensor::launch::{Gpu, fields, thread};

fields!(0, COLUMN, CUT, LEFT, VALUE, NODE_FIELDS);
fields!(0, RANKS, FIRST_TREE, LAST_TREE, ROW_FIELDS);

/// f32 has few digits and a small range. So a leaf is sent as its gap to its tree's last leaf, in
/// units near the forest's largest gap.
fn origin(tree: &[Node]) -> f64 {
    tree[tree.len() - 1].value
}

fn unit(ranked: &Ranked) -> f64 {
    let leaves = ranked.lookup.forest.iter().flat_map(|tree| {
        tree.iter().filter(|node| node.is_leaf()).map(|node| node.value - origin(tree))
    });
    // A power of two, so that whole numbers stay exact.
    f64::from_bits(leaves.map(f64::abs).fold(f64::MIN_POSITIVE, f64::max).to_bits() & (0x7ff << 52))
}

#[cube(launch)]
fn descend(
    rows: &[u32],
    roots: &[u32],
    nodes: &[u32],
    ranks: &[u32],
    sums: &mut [f32],
    count: u32,
) {
    if thread() < count as usize {
        let row = thread() * ROW_FIELDS;
        let mut sum = 0.0f32;
        for tree in rows[row + FIRST_TREE]..rows[row + LAST_TREE] {
            let root = roots[tree as usize] as usize;
            let mut at = root;
            loop {
                let goes_right =
                    ranks[(rows[row + RANKS] + nodes[at + COLUMN]) as usize] > nodes[at + CUT];
                let next = root
                    + (nodes[at + LEFT] + select(goes_right, 1u32, 0u32)) as usize * NODE_FIELDS;
                if next == at {
                    break;
                }
                at = next;
            }
            sum += f32::reinterpret(nodes[at + VALUE]);
        }
        sums[thread()] = sum;
    }
}

pub(super) fn sum_leaves(gpu: &Gpu, all: &[Ranked]) -> Result<Vec<Vec<f64>>> {
    let (mut rows, mut roots, mut nodes, mut ranks) =
        (Vec::<u32>::new(), Vec::new(), Vec::new(), Vec::<u32>::new());
    let (units, mut turns): (Vec<f64>, _) = (all.iter().map(unit).collect(), 0);
    for (ranked, unit) in all.iter().zip(&units) {
        let (first, width, mut path) = (roots.len(), 2 * ranked.lookup.features.len(), 0);
        for tree in ranked.lookup.forest {
            roots.push(nodes.len() as u32);
            let mut depths = vec![2; tree.len()];
            for (at, (step, node)) in ranked.steps(tree).zip(tree).enumerate() {
                nodes.extend([
                    step.column,
                    step.cut,
                    step.left,
                    (((node.value - origin(tree)) / unit) as f32).to_bits(),
                ]);
                if !node.is_leaf() {
                    let below = depths[at] + 1;
                    depths[node.left as usize..][..2].fill(below);
                }
            }
            path += depths.into_iter().max().unwrap_or(0);
        }
        turns = turns.max(path);
        rows.extend((0..ranked.lookup.rows).flat_map(|row| {
            [ranks.len() + row * width, first, roots.len()].map(|word| word as u32)
        }));
        ranks.extend(&ranked.ranks);
    }
    let count = rows.len() / ROW_FIELDS;
    let (groups, size) = gpu.grid(count, turns)?;
    let ([rows, roots, nodes, ranks], sums) =
        ([rows, roots, nodes, ranks].map(|words| gpu.write(&words)), gpu.empty(count));
    descend::launch(
        &gpu.client,
        groups,
        size,
        rows.arg(),
        roots.arg(),
        nodes.arg(),
        ranks.arg(),
        sums.arg(),
        count as u32,
    );
    let mut sums = gpu.read::<f32>(sums)?.into_iter();
    let read = |(ranked, unit): (&Ranked, f64)| {
        let origins: f64 = ranked.lookup.forest.iter().map(|tree| origin(tree)).sum();
        sums.by_ref().take(ranked.lookup.rows).map(|sum| origins + f64::from(sum) * unit).collect()
    };
    Ok(all.iter().zip(units).map(read).collect())
}
