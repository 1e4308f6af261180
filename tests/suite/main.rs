//! The integration tests, in one binary because each would link all of Burn.

mod checkpoints;
mod commands;
mod conformance;
mod devices;
mod networks;
mod reading;
mod sandbox;
mod splits;
mod studies;
mod tables;
