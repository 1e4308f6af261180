//! A short hash of results, to tell at a glance whether a run reproduced.

use sha2::{Digest, Sha256};

/// Holds no time, path or thread count: only what is added.
#[derive(Default)]
pub struct Fingerprint(Sha256);

impl Fingerprint {
    pub fn add(&mut self, name: &str, values: &[f64]) {
        for length in [name.len(), values.len()] {
            self.0.update((length as u64).to_le_bytes());
        }
        self.0.update(name);
        self.0.update(values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>());
    }

    pub fn finish(self) -> String {
        self.0.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
    }
}
