//! Saved models, old and damaged.

use std::collections::HashMap;
use std::path::Path;

use safetensors::SafeTensors;
use subgrade::checkpoint::{Checkpoint, FORMAT_VERSION};
use subgrade::data::{Reading, Table};
use subgrade::models::{Fitted, KINDS};
use subgrade::tensor::Device;

use crate::sandbox::{Sandbox, numbers};

pub const REFERENCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/checkpoints/reference");

/// The expected numbers are what the release that wrote each file printed.
#[test]
fn every_reference_checkpoint_predicts_what_it_always_did() {
    let table =
        Table::open(&Path::new(REFERENCE).join("specimens.csv"), &Reading::default()).unwrap();
    for version in 1..=FORMAT_VERSION {
        let folder = Path::new(REFERENCE).join(format!("v{version}"));
        let files = std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
        let mut kinds = Vec::new();
        for path in
            files.filter(|path| path.extension().is_some_and(|ending| ending == "safetensors"))
        {
            let checkpoint = Checkpoint::load(&path).unwrap();
            let printed = std::fs::read_to_string(path.with_extension("csv")).unwrap();
            let expected = ["prediction", "lower", "upper"].map(|name| numbers(&printed, name));
            let found = checkpoint.predict(&table, &Device::cpu()).unwrap();
            let tolerance =
                if subgrade::tensor::instruction_set().starts_with("no") { 1e-4 } else { 0.0 };
            let found =
                found.iter().map(|row| [row.prediction, row.lower.unwrap(), row.upper.unwrap()]);
            assert_eq!(found.len(), expected[0].len());
            for (row, found) in found.enumerate() {
                assert!(
                    (0..3).all(|part| (found[part] - expected[part][row]).abs() <= tolerance),
                    "{path:?}"
                );
            }
            kinds.push(checkpoint.model.kind.name());
        }
        let lacking: Vec<_> =
            KINDS.iter().map(|kind| kind.name()).filter(|name| !kinds.contains(name)).collect();
        assert!(
            version < FORMAT_VERSION || lacking.is_empty(),
            "run checkpoints/reference/add.sh for {lacking:?}"
        );
    }
}

fn reference() -> Vec<u8> {
    std::fs::read(Path::new(REFERENCE).join("v1/ann.safetensors")).unwrap()
}

fn with_metadata(change: impl FnOnce(&mut HashMap<String, String>)) -> Vec<u8> {
    let bytes = reference();
    let mut metadata = SafeTensors::read_metadata(&bytes).unwrap().1.metadata().clone().unwrap();
    change(&mut metadata);
    safetensors::serialize(SafeTensors::deserialize(&bytes).unwrap().tensors(), Some(metadata))
        .unwrap()
}

#[test]
fn a_file_that_cannot_be_trusted_gets_a_plain_error() {
    let mut flipped = reference();
    *flipped.last_mut().unwrap() ^= 1;
    for (bytes, message) in [
        (reference()[..reference().len() - 9].to_vec(), "cut short"),
        (b"a,b\n1,2\n".to_vec(), "no safetensors file"),
        (flipped, "damaged"),
        (
            with_metadata(|metadata| drop(metadata.insert("format_version".into(), "99".into()))),
            "format version is 99",
        ),
        (with_metadata(HashMap::clear), "subgrade did not write it"),
    ] {
        Sandbox::new().with("m", bytes).run("predict m cbr").refused_with(message);
    }
}

#[test]
fn a_state_that_contradicts_itself_is_refused() {
    for kind in KINDS {
        let path =
            Path::new(REFERENCE).join(format!("v{FORMAT_VERSION}/{}.safetensors", kind.name()));
        let checkpoint = Checkpoint::load(&path).unwrap();
        let (state, columns) = (checkpoint.model.state(), checkpoint.schema.features.len());
        for name in state.arrays.keys() {
            let mut lacking = state.clone();
            lacking.arrays.remove(name);
            assert!(Fitted::from_state(&lacking, columns).unwrap_err().contains(name.as_str()));
        }
        let later = subgrade::models::State { version: state.version + 1, ..state.clone() };
        assert!(Fitted::from_state(&later, columns).unwrap_err().contains("upgrade"));
    }
}
