//! From a file to numbers: reading, typing, encoding and splitting a table.
//!
//! A file becomes a grid of text cells, in which a [`Table`] finds the header and the rows. A
//! [`Dataset`] holds the typed columns that a job uses, and an [`Encoder`] turns them into the
//! inputs of one member.

pub mod builtin;
mod cell;
mod column;
mod dataset;
mod encode;
mod grid;
mod outline;
mod predictor;
mod schema;
pub mod split;
mod synthetic;
mod table;
mod write;

pub use cell::Decimal;
pub use column::{Column, Inputs};
pub use dataset::{Dataset, Selection};
pub use encode::{Cut, Encoder, Encoding};
pub use predictor::{Predictor, level};
pub use schema::{Feature, Schema};
pub use table::{Reading, Table};
pub use write::{CsvText, write_atomically};
