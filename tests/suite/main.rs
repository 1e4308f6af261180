//! The integration tests, in one binary because each would link all of Burn.

mod checkpoints;
mod commands;
mod conformance;
mod devices;
mod networks;
mod peers;
mod reading;
mod sandbox;
mod smooth;
mod splits;
mod studies;
mod surrogate;
mod tables;
mod trees;
