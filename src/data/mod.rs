//! From a file to numbers: reading, typing, encoding and splitting a table.
//!
//! A file becomes a grid of text cells, in which a [`Table`] finds the header and the rows. A
//! [`Dataset`] holds the typed columns that a job uses, and an [`Encoder`] turns them into the
//! inputs of one member.

pub mod builtin;
mod cell;
mod column;
mod dataset;
pub mod describe;
mod encode;
mod families;
mod grid;
pub mod limits;
mod outline;
mod predictor;
mod prepare;
mod roles;
mod schema;
mod screen;
pub mod split;
pub mod synthetic;
mod table;
mod terms;
mod transform;
mod workbook;
mod write;

pub use cell::Decimal;
pub use column::{Column, Inputs};
pub use dataset::{Dataset, Selection};
pub use encode::{Cut, Encoder, Encoding};
pub use families::Families;
pub use predictor::{Predictor, level};
pub use prepare::Preparation;
pub use roles::LeftOut;
pub use schema::{Bound, Feature, Schema};
pub use table::{Reading, Table};
pub use transform::Transform;
pub use write::{CsvText, figure_cell, json_bytes, read_json, write_atomically, write_new};
