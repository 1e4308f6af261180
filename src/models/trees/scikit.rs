//! The tree models whose hyperparameters follow scikit-learn's.

use super::bagging::Bagging;
use super::boosting::Boosting;
use super::loss::Loss;
use super::{
    EXACT_ROWS, Family, Growth, MAX_DEPTH, MAX_LEAVES, MONOTONE, Method, PATHS, PATIENCE, Plan,
    RATE, SUBSAMPLE, TREES, VALIDATION,
};
use crate::models::{Description, Domain, Hyperparameter, Params};

const MIN_SPLIT: Hyperparameter = Hyperparameter::new(
    "min_samples_split",
    "2",
    Domain::Count(2, 1_000_000),
    "Rows that a node needs to be split",
);
const MIN_LEAF: Hyperparameter = Hyperparameter::new(
    "min_samples_leaf",
    "1",
    Domain::Count(1, 1_000_000),
    "Rows that a leaf needs",
);
const MIN_DECREASE: Hyperparameter = Hyperparameter::new(
    "min_impurity_decrease",
    "0",
    Domain::Real(0.0, 1e100),
    "The fall in the tree's mean squared error that a split needs",
);
const FEATURES: Hyperparameter = Hyperparameter::new(
    "max_features",
    "1",
    Domain::SHARE,
    "Share (not number) of the features tried at each node",
);
const DIRECTIONS: Hyperparameter = MONOTONE.named("monotonic_cst");
const BOOTSTRAP: Hyperparameter = Hyperparameter::new(
    "bootstrap",
    "true",
    Domain::FLAG,
    "Whether each tree draws its rows with replacement, which also gives an out-of-bag error",
);
const SAMPLES: Hyperparameter = Hyperparameter::new(
    "max_samples",
    "1",
    Domain::SHARE,
    "A bootstrap's size, as a share of the rows",
);

fn growth(params: &Params, rows: usize) -> Growth {
    Growth {
        max_depth: params.limit("max_depth"),
        max_leaves: params.limit("max_leaf_nodes"),
        min_split: params.count("min_samples_split"),
        min_leaf: params.count("min_samples_leaf"),
        min_gain: params.real("min_impurity_decrease") * rows as f64,
        shares: [1.0, 1.0, params.real("max_features")],
        ..Growth::default()
    }
}

fn averaged(growth: Growth, bagging: Bagging) -> Plan {
    Plan {
        growth,
        most_bins: usize::MAX,
        most_levels: usize::MAX,
        directions: DIRECTIONS.name,
        method: Method::Bagging(bagging),
    }
}

fn bagging(params: &Params) -> Bagging {
    Bagging {
        trees: params.count("n_estimators"),
        bootstrap: params.flag("bootstrap").then(|| params.real("max_samples")),
    }
}

pub struct Cart;

impl Family for Cart {
    const HAS_FORMULA: bool = true;
    const DESCRIPTION: Description = Description {
        name: "tree",
        summary: "One regression tree (CART)",
        version: 1,
        paths: PATHS,
        hyperparameters: &[
            MAX_DEPTH,
            MAX_LEAVES,
            MIN_SPLIT,
            MIN_LEAF,
            MIN_DECREASE,
            FEATURES,
            DIRECTIONS,
        ],
        space: "
            max_depth = { min = 2, max = 32, log = true }
            min_samples_leaf = { min = 1, max = 20, log = true }
            min_samples_split = { min = 2, max = 20, log = true }
        ",
    };

    fn plan(params: &Params, rows: usize) -> Plan {
        averaged(growth(params, rows), Bagging { trees: 1, bootstrap: None })
    }
}

pub struct RandomForest;

impl Family for RandomForest {
    const DESCRIPTION: Description = Description {
        name: "forest",
        summary: "A random forest, or with all features plain bagging",
        version: 1,
        paths: PATHS,
        hyperparameters: &[
            TREES,
            BOOTSTRAP,
            SAMPLES,
            MAX_DEPTH,
            MAX_LEAVES,
            MIN_SPLIT,
            MIN_LEAF,
            MIN_DECREASE,
            FEATURES,
            DIRECTIONS,
        ],
        space: "
            min_samples_leaf = { min = 1, max = 10, log = true }
            max_features = { min = 0.2, max = 1.0 }
            max_depth = { min = 4, max = 32, log = true }
        ",
    };

    fn plan(params: &Params, rows: usize) -> Plan {
        averaged(Growth { random_ties: true, ..growth(params, rows) }, bagging(params))
    }
}

pub struct ExtraTrees;

impl Family for ExtraTrees {
    const DESCRIPTION: Description = Description {
        name: "extra-trees",
        summary: "Extremely randomised trees: the best of one random cut per feature",
        version: 1,
        paths: PATHS,
        hyperparameters: &[
            TREES,
            BOOTSTRAP.or("false"),
            SAMPLES,
            MAX_DEPTH,
            MAX_LEAVES,
            MIN_SPLIT,
            MIN_LEAF,
            MIN_DECREASE,
            FEATURES,
            DIRECTIONS,
        ],
        space: "
            min_samples_leaf = { min = 1, max = 10, log = true }
            max_features = { min = 0.2, max = 1.0 }
            max_depth = { min = 4, max = 32, log = true }
        ",
    };

    fn plan(params: &Params, rows: usize) -> Plan {
        averaged(
            Growth { random_ties: true, random_cuts: true, ..growth(params, rows) },
            bagging(params),
        )
    }
}

pub struct Gb;

impl Family for Gb {
    const DESCRIPTION: Description = Description {
        name: "gb",
        summary: "Friedman's gradient boosting, which with squared error is LSBoost",
        version: 1,
        paths: PATHS,
        hyperparameters: &[
            TREES,
            RATE,
            Hyperparameter::new(
                "loss",
                "squared_error",
                Domain::Choice(&["squared_error", "absolute_error", "huber", "quantile"]),
                "What is minimised",
            ),
            Hyperparameter::new(
                "alpha",
                "0.9",
                Domain::Real(0.001, 0.999),
                "The quantile to predict, or of the residuals where Huber's loss turns linear",
            ),
            SUBSAMPLE,
            MAX_DEPTH.or("3"),
            MAX_LEAVES,
            MIN_SPLIT,
            MIN_LEAF,
            MIN_DECREASE,
            FEATURES,
            DIRECTIONS,
            PATIENCE.named("n_iter_no_change"),
            VALIDATION,
            Hyperparameter::new(
                "max_bins",
                "0",
                Domain::Count(0, 65_535),
                "Bins per feature; 0 is exact up to 2,000 rows and 255 above",
            ),
        ],
        space: "
            n_estimators = { min = 50, max = 600, log = true }
            learning_rate = { min = 0.02, max = 0.4, log = true }
            max_depth = { min = 2, max = 7 }
            min_samples_leaf = { min = 1, max = 16, log = true }
            subsample = { min = 0.5, max = 1.0 }
            max_features = { min = 0.25, max = 1.0 }
        ",
    };

    fn plan(params: &Params, rows: usize) -> Plan {
        let loss = match params.text("loss") {
            "squared_error" => Loss::Squared,
            "absolute_error" => Loss::ABSOLUTE,
            "huber" => Loss::AdaptiveHuber(params.real("alpha")),
            _ => Loss::Quantile(params.real("alpha")),
        };
        let boosting = Boosting::new(params, ["n_estimators", "n_iter_no_change"], loss);
        let bins = Some(params.count("max_bins"))
            .filter(|&bins| bins > 0)
            .or((rows > EXACT_ROWS).then_some(255));
        Plan { directions: DIRECTIONS.name, ..Plan::boosting(growth(params, rows), boosting, bins) }
    }
}
