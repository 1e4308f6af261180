//! A short hash of results, to tell at a glance whether a run reproduced.

use sha2::{Digest, Sha256};

use crate::data::Dataset;

/// Holds no time, path or thread count: only what is added.
#[derive(Default)]
pub struct Fingerprint(Sha256);

impl Fingerprint {
    pub fn of_text(text: &str) -> String {
        Self::of_values(text, &[])
    }

    pub fn of_values(name: &str, values: &[f64]) -> String {
        let mut fingerprint = Self::default();
        fingerprint.add(name, values);
        fingerprint.finish()
    }

    /// Of each column that a job reads, as it was read, so that a line ending changes none.
    pub fn of_data(data: &Dataset) -> Vec<(String, String)> {
        let named = data
            .families
            .iter()
            .filter(|families| families.named)
            .flat_map(|families| &families.columns);
        let columns =
            [&data.target].into_iter().chain(&data.inputs.columns).chain(named).chain(&data.folds);
        columns
            .map(|own| {
                (
                    own.name.clone(),
                    Self::of_values(
                        &own.levels
                            .iter()
                            .flatten()
                            .fold(String::new(), |all, next| all + "\0" + next),
                        &own.values,
                    ),
                )
            })
            .collect()
    }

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
