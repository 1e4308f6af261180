//! Boosted oblivious trees after Prokhorenkova et al. (2018), with CatBoost's hyperparameter names.

use super::boosting::Boosting;
use super::loss::Loss;
use super::{
    Family, Growth, HISTOGRAM_DEPTH, MONOTONE, PATHS, PATIENCE, Plan, RATE, SUBSAMPLE, TREES,
    VALIDATION,
};
use crate::models::{Description, Domain, Hyperparameter, Params};

pub struct Catb;

/// More rows bear longer steps, and more trees need shorter ones.
fn automatic_rate(rows: usize, trees: usize) -> f64 {
    (0.017 * libm::pow(rows as f64, 0.16) * libm::pow(1000.0 / trees as f64, 0.6)).min(0.5)
}

impl Family for Catb {
    const DESCRIPTION: Description = Description {
        name: "catb",
        summary: "Boosted oblivious trees with ordered target statistics, as in CatBoost",
        version: 1,
        paths: PATHS,
        hyperparameters: &[
            TREES.named("iterations").or("1000"),
            Hyperparameter {
                help: "The share of each tree's values that is added; 0 sets it from the rows and iterations",
                ..RATE.or("0")
            },
            Hyperparameter::new(
                "depth",
                "6",
                Domain::Count(1, HISTOGRAM_DEPTH),
                "Levels of a tree",
            ),
            Hyperparameter::new(
                "l2_leaf_reg",
                "3",
                Domain::Real(0.0, 1e30),
                "The L2 penalty on leaf values",
            ),
            Hyperparameter::new("border_count", "254", Domain::Count(1, 4095), "Cuts per feature"),
            Hyperparameter::new(
                "random_strength",
                "1",
                Domain::Real(0.0, 1000.0),
                "Scales the noise on the scores of early trees' splits",
            ),
            SUBSAMPLE.or("0.8"),
            Hyperparameter::new(
                "rsm",
                "1",
                Domain::SHARE,
                "Share of the features offered to a level",
            ),
            Hyperparameter::new(
                "boosting_type",
                "Plain",
                Domain::Choice(&["Plain", "Ordered"]),
                "Ordered takes a row's gradient from a model that has not seen it",
            ),
            Hyperparameter::new(
                "one_hot_max_size",
                "10",
                Domain::Count(1, 1_000_000),
                "A category with more levels is coded by ordered target statistics",
            ),
            Hyperparameter::new(
                "loss_function",
                "RMSE",
                Domain::Choice(&["RMSE", "MAE", "Huber", "Quantile"]),
                "What is minimised",
            ),
            Hyperparameter::new(
                "delta",
                "1",
                Domain::Real(1e-30, 1e30),
                "The residual at which Huber's loss turns linear",
            ),
            Hyperparameter::new(
                "alpha",
                "0.5",
                Domain::Real(0.001, 0.999),
                "The quantile to predict",
            ),
            MONOTONE,
            PATIENCE,
            VALIDATION,
        ],
        space: "
            learning_rate = { min = 0.01, max = 0.25, log = true }
            depth = { min = 2, max = 7 }
            l2_leaf_reg = { min = 0.3, max = 30.0, log = true }
            random_strength = { min = 0.1, max = 10.0, log = true }
            subsample = { min = 0.5, max = 1.0 }
        ",
    };

    fn plan(params: &Params, rows: usize) -> Plan {
        let growth = Growth {
            max_depth: params.count("depth"),
            lambda: params.real("l2_leaf_reg"),
            shares: [1.0, params.real("rsm"), 1.0],
            oblivious: true,
            ..Growth::default()
        };
        let loss = match params.text("loss_function") {
            "RMSE" => Loss::Squared,
            "MAE" => Loss::ABSOLUTE,
            "Huber" => Loss::Huber(params.real("delta")),
            _ => Loss::Quantile(params.real("alpha")),
        };
        let plain = Boosting::new(params, ["iterations", PATIENCE.name], loss);
        let boosting = Boosting {
            rate: if plain.rate > 0.0 { plain.rate } else { automatic_rate(rows, plain.trees) },
            random_strength: params.real("random_strength"),
            ordered: params.text("boosting_type") == "Ordered",
            ..plain
        };
        Plan {
            most_levels: params.count("one_hot_max_size"),
            ..Plan::boosting(growth, boosting, Some(params.count("border_count") + 1))
        }
    }
}
