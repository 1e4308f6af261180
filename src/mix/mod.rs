//! The cheapest recipe whose prediction bounds meet a specification. `docs/mixes.md` describes it.

mod brief;
mod region;
mod search;

pub use brief::{Brief, Mixing};
pub use search::{Advice, Estimate, Recipe};
