//! The one list of models.

use super::neural::Neural;
use super::trees::{self, Trees};
use super::{
    Kind, ann, auto, gaussian_process, knn, linear, lstm, lwp, m5p, mars, mean, quadratic, ridge,
    soft_gbdt, symbolic,
};

/// A line here enrols a model in every command and in the conformance suite.
pub static KINDS: &[Kind] = &[
    Kind::of::<Neural<lstm::Lstm>>(),
    Kind::of::<Neural<ann::Ann>>(),
    Kind::of::<Neural<soft_gbdt::SoftGbdt>>(),
    Kind::of::<Trees<trees::Cart>>(),
    Kind::of::<Trees<trees::RandomForest>>(),
    Kind::of::<Trees<trees::ExtraTrees>>(),
    Kind::of::<Trees<trees::Gb>>(),
    Kind::of::<Trees<trees::Xgb>>(),
    Kind::of::<Trees<trees::Catb>>(),
    Kind::of::<m5p::ModelTree>(),
    Kind::of::<mars::Mars>(),
    Kind::of::<lwp::Lwp>(),
    Kind::of::<knn::Knn>(),
    Kind::of::<gaussian_process::GaussianProcess>(),
    Kind::of::<symbolic::Symbolic>(),
    Kind::of::<quadratic::Quadratic>(),
    Kind::of::<ridge::Ridge>(),
    Kind::of::<linear::Linear>(),
    Kind::of::<mean::Mean>(),
    Kind::of::<auto::Auto>(),
];

/// What `cv` compares and what `train` fits unless told otherwise, and what both are held against.
pub const DEFAULT_COMPARISON: &[&str] = &["lstm", "ann", "soft-gbdt", "xgb"];
pub const DEFAULT_MODEL: &str = "auto";
/// The quickest of the strong models: what `tune` searches, and what a study always explains.
pub const WORKHORSE: &str = "xgb";
pub const YARDSTICK: &str = "mean";
