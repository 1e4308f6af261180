//! The settings by which the tree models differ.

/// The rules of growth. Sizes count rows by their weight.
#[derive(Clone, Debug)]
pub(in crate::models) struct Growth {
    pub max_depth: usize,
    pub max_leaves: usize,
    pub min_split: usize,
    pub min_leaf: usize,
    /// Each side also needs the node's rows divided by this.
    pub leaf_divisor: usize,
    /// A node whose targets have a smaller standard deviation is a leaf. Needs `recentre`.
    pub min_deviation: f64,
    /// A split must gain this much at once.
    pub min_gain: f64,
    /// A split must gain this much, or lead to one that does.
    pub gamma: f64,
    pub lambda: f64,
    pub alpha: f64,
    pub signs: Vec<f32>,
    pub variance_root: u32,
    /// Shares of the features offered to a tree, to each of its levels, and to each node there.
    pub shares: [f64; 3],
    /// One cut per feature is drawn, uniformly over its range in the node.
    pub random_cuts: bool,
    /// Of features that tie, a random one wins and not the first.
    pub random_ties: bool,
    /// Each node's targets are centred and scaled anew, which keeps deep trees precise. Only where
    /// gains do not depend on the centre, so without λ, α or histograms.
    pub recentre: bool,
    pub oblivious: bool,
    pub histograms: bool,
    /// A value equal to a threshold goes right, as in XGBoost.
    pub strict: bool,
}

impl Default for Growth {
    /// CART, grown in full.
    fn default() -> Self {
        Self {
            max_depth: usize::MAX,
            max_leaves: usize::MAX,
            min_split: 2,
            min_leaf: 1,
            leaf_divisor: usize::MAX,
            min_deviation: 0.0,
            min_gain: 0.0,
            gamma: 0.0,
            lambda: 0.0,
            alpha: 0.0,
            signs: Vec::new(),
            variance_root: 0,
            shares: [1.0; 3],
            random_cuts: false,
            random_ties: false,
            recentre: true,
            oblivious: false,
            histograms: false,
            strict: false,
        }
    }
}
