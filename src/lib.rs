//! Cross-validation, tuning and explanation of regression models on small laboratory tables.
//!
//! Folds, repeats and ensemble seeds are all *members* of one *cohort*, which a model fits at once.
//! `ARCHITECTURE.md` maps the modules.
//!
//! ```
//! use subgrade::data::{Dataset, Reading, Selection, Table, split};
//! use subgrade::evaluate::cross_validate;
//! use subgrade::models::{Recipe, Silent};
//! use subgrade::numeric::random::Seed;
//! use subgrade::tensor::Device;
//!
//! let table = Table::open("concrete".as_ref(), &Reading::default())?;
//! let data = Dataset::new(&table, &Selection::default())?;
//! let folds = split::Plan::random(5, 1, Seed(42)).folds(&data, &data.all_rows())?;
//! let recipe = Recipe::new("ann", [("epochs", "20")])?;
//! let validation = cross_validate(&data, &recipe, &folds, Seed(42), &Device::cpu(), &Silent::observer())?;
//! assert!(validation.pooled(&data)?.r2.is_some_and(|r2| r2 > 0.8));
//! # Ok::<(), subgrade::Error>(())
//! ```

#![deny(unsafe_code)]

pub mod checkpoint;
pub mod cli;
pub mod data;
mod error;
pub mod evaluate;
pub mod executor;
pub mod explain;
pub mod formula;
pub mod mix;
pub mod models;
pub mod numeric;
pub mod optimize;
pub mod report;
pub mod study;
#[allow(unsafe_code, reason = "the kernels' inner loops and launches, each with its reason")]
pub mod tensor;
pub mod tensorboard;
pub mod tune;

pub use error::{Error, Result};
