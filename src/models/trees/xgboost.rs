//! Regularised boosting after Chen and Guestrin (2016), with XGBoost's hyperparameter names.

use super::boosting::Boosting;
use super::loss::Loss;
use super::{
    EXACT_ROWS, Family, Growth, MAX_DEPTH, MAX_LEAVES, MONOTONE, PATHS, PATIENCE, Plan, RATE,
    SUBSAMPLE, TREES, VALIDATION,
};
use crate::models::{Description, Domain, Hyperparameter, Params};

const PENALTY: Domain = Domain::Real(0.0, 1e30);

pub struct Xgb;

impl Family for Xgb {
    const DESCRIPTION: Description = Description {
        name: "xgb",
        summary: "Boosted trees with second-order gains and L1 and L2 penalties, as in XGBoost",
        version: 1,
        paths: PATHS,
        hyperparameters: &[
            TREES,
            RATE.or("0.3"),
            MAX_DEPTH.or("6"),
            MAX_LEAVES.named("max_leaves"),
            Hyperparameter::new(
                "min_child_weight",
                "1",
                Domain::Real(0.0, 1e6),
                "Rows that a leaf needs, since each has a Hessian of 1",
            ),
            Hyperparameter::new(
                "gamma",
                "0",
                PENALTY,
                "The gain that a split needs, unless one beneath it has that",
            ),
            Hyperparameter::new("reg_lambda", "1", PENALTY, "The L2 penalty on leaf values"),
            Hyperparameter::new("reg_alpha", "0", PENALTY, "The L1 penalty on leaf values"),
            SUBSAMPLE,
            Hyperparameter::new(
                "colsample_bytree",
                "1",
                Domain::SHARE,
                "Share of the features offered to a tree",
            ),
            Hyperparameter::new(
                "colsample_bylevel",
                "1",
                Domain::SHARE,
                "Share of those offered to a level",
            ),
            Hyperparameter::new(
                "colsample_bynode",
                "1",
                Domain::SHARE,
                "Share of those offered to a node",
            ),
            Hyperparameter::new(
                "objective",
                "reg:squarederror",
                Domain::Choice(&[
                    "reg:squarederror",
                    "reg:absoluteerror",
                    "reg:hubererror",
                    "reg:quantileerror",
                ]),
                "What is minimised",
            ),
            Hyperparameter::new(
                "huber_slope",
                "1",
                Domain::Real(1e-30, 1e30),
                "The residual at which Huber's loss turns linear",
            ),
            Hyperparameter::new(
                "quantile_alpha",
                "0.5",
                Domain::Real(0.001, 0.999),
                "The quantile to predict",
            ),
            MONOTONE,
            PATIENCE,
            VALIDATION,
            Hyperparameter::new(
                "tree_method",
                "auto",
                Domain::Choice(&["auto", "exact", "hist"]),
                "auto is exact up to 2,000 rows",
            ),
            Hyperparameter::new(
                "max_bin",
                "256",
                Domain::Count(2, 65_535),
                "Bins per feature of hist",
            ),
        ],
        space: "
            n_estimators = { min = 50, max = 600, log = true }
            learning_rate = { min = 0.02, max = 0.4, log = true }
            max_depth = { min = 2, max = 7 }
            min_child_weight = { min = 1.0, max = 16.0, log = true }
            reg_lambda = { min = 0.1, max = 30.0, log = true }
            subsample = { min = 0.5, max = 1.0 }
            colsample_bynode = { min = 0.25, max = 1.0 }
        ",
    };

    fn plan(params: &Params, rows: usize) -> Plan {
        let growth = Growth {
            max_depth: params.limit("max_depth"),
            max_leaves: params.limit("max_leaves"),
            min_leaf: params.real("min_child_weight").ceil().max(1.0) as usize,
            gamma: params.real("gamma"),
            lambda: params.real("reg_lambda"),
            alpha: params.real("reg_alpha"),
            shares: ["colsample_bytree", "colsample_bylevel", "colsample_bynode"]
                .map(|name| params.real(name)),
            recentre: false,
            strict: true,
            ..Growth::default()
        };
        let loss = match params.text("objective") {
            "reg:squarederror" => Loss::Squared,
            "reg:absoluteerror" => Loss::ABSOLUTE,
            "reg:hubererror" => Loss::Huber(params.real("huber_slope")),
            _ => Loss::Quantile(params.real("quantile_alpha")),
        };
        let is_binned = params.text("tree_method") == "hist"
            || (params.text("tree_method") == "auto" && rows > EXACT_ROWS);
        Plan::boosting(
            growth,
            Boosting::new(params, ["n_estimators", PATIENCE.name], loss),
            is_binned.then(|| params.count("max_bin")),
        )
    }
}
