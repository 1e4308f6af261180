//! Monotone constraints, as a last pass over a tree.

use crate::tensor::forest::Node;

/// Clamps the leaves under each constrained split to their own side of its children's midpoint.
/// The scan only looks at a split's two children, which its grandchildren could still overturn.
pub(super) fn make_monotone(tree: &mut [Node], signs: &[f32]) {
    let mut means: Vec<f64> = tree.iter().map(|node| node.value).collect();
    for (index, node) in tree.iter().enumerate().rev().filter(|(_, node)| !node.is_leaf()) {
        let left = node.left as usize;
        means[index] = means[left]
            + (means[left + 1] - means[left]) * f64::from(tree[left + 1].cover)
                / f64::from(node.cover.max(1));
    }
    let mut ranges = vec![[f64::MIN, f64::MAX]; tree.len()];
    for (index, node) in tree.iter_mut().enumerate() {
        let ([low, high], left) = (ranges[index], node.left as usize);
        if node.is_leaf() {
            node.value = node.value.max(low).min(high);
            continue;
        }
        let middle = means[left].midpoint(means[left + 1]).max(low).min(high);
        let children = match signs[node.feature as usize] {
            1.0 => [[low, middle], [middle, high]],
            -1.0 => [[middle, high], [low, middle]],
            _ => [[low, high]; 2],
        };
        ranges[left..left + 2].copy_from_slice(&children);
    }
}
