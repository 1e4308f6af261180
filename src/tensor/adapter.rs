//! The graphics adapters of this machine.

use std::sync::OnceLock;

use crate::{Error, Result};

#[derive(Debug, serde::Serialize)]
pub struct Adapter {
    pub name: String,
    pub api: String,
    pub driver: String,
    /// False for a driver that emulates a GPU on the CPU.
    pub hardware: bool,
    #[cfg(feature = "gpu")]
    #[serde(skip)]
    pub(super) link: super::connection::Link,
}

/// The adapters that `gpu:N` counts: discrete cards first and software last.
pub fn adapters() -> &'static [Adapter] {
    static FOUND: OnceLock<Vec<Adapter>> = OnceLock::new();
    FOUND.get_or_init(|| {
        cfg_select! {
            feature = "gpu" => { super::connection::find() }
            _ => { Vec::new() }
        }
    })
}

impl Adapter {
    pub(super) fn numbered(index: usize) -> Result<&'static Self> {
        adapters().get(index).ok_or_else(|| {
            Error::Usage(match adapters().len() {
                0 => {
                    "no GPU adapter was found; install a driver for your card, or use --device cpu"
                        .into()
                }
                count => {
                    format!("there is no gpu:{index}; `subgrade devices` lists the {count} found")
                }
            })
        })
    }
}
