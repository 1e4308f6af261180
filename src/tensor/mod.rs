//! The tensor core: the devices, and the heavy loops that run on them.
//!
//! Each op is a folder with its vocabulary, a SIMD kernel and a CubeCL kernel.

#![cfg_attr(
    not(feature = "gpu"),
    allow(dead_code, unused, reason = "only the GPU kernels need them")
)]

mod adapter;
pub mod check;
#[cfg(feature = "gpu")]
mod connection;
mod device;
pub mod forest;
pub mod knots;
#[cfg(feature = "gpu")]
mod launch;
pub mod neighbours;
mod neural;
mod search;
pub mod shapley;
pub mod splits;

pub use adapter::{Adapter, adapters};
pub use device::{Device, DeviceChoice, JobSize, Path};
pub use neural::*;
pub use search::Search;
