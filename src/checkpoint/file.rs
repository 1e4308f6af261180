//! A checkpoint as safetensors: arrays as tensors, and the rest as JSON in the metadata.

use std::collections::{BTreeMap, HashMap};

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use sha2::{Digest, Sha256};

use super::Checkpoint;
use crate::data::Schema;
use crate::models::{Array, Fitted, State, Values};

pub const FORMAT_VERSION: u32 = 1;

type Metadata = BTreeMap<String, String>;
type Tensors<'a> = BTreeMap<String, TensorView<'a>>;

/// Names each array by its path: `model.head`, or `model.0.head` within the first child.
fn flatten<'a>(state: &'a State, prefix: &str, arrays: &mut Vec<(String, &'a Array)>) {
    arrays.extend(state.arrays.iter().map(|(name, array)| (format!("{prefix}.{name}"), array)));
    for (index, child) in state.children.iter().enumerate() {
        flatten(child, &format!("{prefix}.{index}"), arrays);
    }
}

/// Gives a state and its children the tensors that [`flatten`] named for them.
fn fill(state: &mut State, prefix: &str, tensors: &Tensors) -> Result<(), String> {
    let start = format!("{prefix}.");
    for (path, view) in tensors.range(start.clone()..) {
        let Some(name) = path.strip_prefix(&start) else { break };
        if !name.contains('.') {
            let values = match view.dtype() {
                Dtype::F32 => Values::F32(
                    view.data()
                        .as_chunks()
                        .0
                        .iter()
                        .map(|&bytes| f32::from_le_bytes(bytes))
                        .collect(),
                ),
                Dtype::F64 => Values::F64(
                    view.data()
                        .as_chunks()
                        .0
                        .iter()
                        .map(|&bytes| f64::from_le_bytes(bytes))
                        .collect(),
                ),
                Dtype::U32 => Values::U32(
                    view.data()
                        .as_chunks()
                        .0
                        .iter()
                        .map(|&bytes| u32::from_le_bytes(bytes))
                        .collect(),
                ),
                other => return Err(format!("its array `{path}` is of type {other}")),
            };
            state.arrays.insert(name.into(), Array { shape: view.shape().into(), values });
        }
    }
    state
        .children
        .iter_mut()
        .enumerate()
        .try_for_each(|(index, child)| fill(child, &format!("{prefix}.{index}"), tensors))
}

fn checksum(metadata: &Metadata, tensors: &Tensors) -> String {
    let mut hash = Sha256::new();
    let texts = metadata
        .iter()
        .filter(|(key, _)| *key != "sha256")
        .map(|(key, text)| (key, text.as_bytes()));
    for (name, bytes) in texts.chain(tensors.iter().map(|(name, view)| (name, view.data()))) {
        hash.update(name);
        hash.update(bytes);
    }
    format!("{:x}", hash.finalize())
}

pub(super) fn encode(checkpoint: &Checkpoint) -> Result<Vec<u8>, String> {
    let (state, mut arrays) = (checkpoint.model.state(), Vec::new());
    flatten(&state, "model", &mut arrays);
    let training = checkpoint.training.iter().fold(State::default(), |state, inputs| {
        let values = inputs.columns.iter().flat_map(|column| &column.values).copied().collect();
        state.with_array("inputs", &[inputs.columns.len(), inputs.rows], Values::F64(values))
    });
    flatten(&training, "training", &mut arrays);
    let raw = |(_, array): &(String, &Array)| match &array.values {
        Values::F32(values) => {
            (Dtype::F32, values.iter().flat_map(|value| value.to_le_bytes()).collect())
        }
        Values::F64(values) => {
            (Dtype::F64, values.iter().flat_map(|value| value.to_le_bytes()).collect())
        }
        Values::U32(values) => {
            (Dtype::U32, values.iter().flat_map(|value| value.to_le_bytes()).collect())
        }
    };
    let raw: Vec<(Dtype, Vec<u8>)> = arrays.iter().map(raw).collect();
    let mut tensors = Tensors::new();
    for ((name, array), (dtype, bytes)) in arrays.into_iter().zip(&raw) {
        tensors.insert(
            name,
            TensorView::new(*dtype, array.shape.clone(), bytes)
                .map_err(|cause| cause.to_string())?,
        );
    }
    let mut metadata = Metadata::from([
        ("format".into(), "subgrade".into()),
        ("format_version".into(), FORMAT_VERSION.to_string()),
        ("columns".into(), serde_json::json!(checkpoint.schema).to_string()),
        ("origin".into(), serde_json::json!(checkpoint.origin).to_string()),
        ("intervals".into(), serde_json::json!(checkpoint.intervals).to_string()),
        ("adjustment".into(), serde_json::json!(checkpoint.adjustment).to_string()),
        ("model".into(), serde_json::json!(state).to_string()),
    ]);
    metadata.insert("sha256".into(), checksum(&metadata, &tensors));
    safetensors::serialize(tensors, Some(HashMap::from_iter(metadata)))
        .map_err(|cause| cause.to_string())
}

fn metadata(bytes: &[u8]) -> Result<Metadata, String> {
    let (_, header) = SafeTensors::read_metadata(bytes)
        .map_err(|cause| format!("it is cut short, or is no safetensors file ({cause})"))?;
    let metadata: Metadata = header.metadata().clone().into_iter().flatten().collect();
    if metadata.get("format").is_some_and(|format| format == "subgrade") {
        Ok(metadata)
    } else {
        Err("subgrade did not write it".into())
    }
}

pub(super) fn is_checkpoint(bytes: &[u8]) -> bool {
    metadata(bytes).is_ok()
}

fn entry<T: serde::de::DeserializeOwned>(metadata: &Metadata, key: &str) -> Result<T, String> {
    let text = metadata.get(key).ok_or_else(|| format!("its metadata lacks `{key}`"))?;
    serde_json::from_str(text).map_err(|cause| format!("its `{key}` is malformed: {cause}"))
}

pub(super) fn decode(bytes: &[u8]) -> Result<Checkpoint, String> {
    let metadata = metadata(bytes)?;
    let version: u32 = entry(&metadata, "format_version")?;
    if version > FORMAT_VERSION {
        return Err(format!(
            "its format version is {version}, and this subgrade reads up to {FORMAT_VERSION}; upgrade subgrade"
        ));
    }
    let tensors: Tensors = SafeTensors::deserialize(bytes)
        .map_err(|cause| cause.to_string())?
        .tensors()
        .into_iter()
        .collect();
    if metadata.get("sha256") != Some(&checksum(&metadata, &tensors)) {
        return Err("it is damaged: its checksum does not match".into());
    }
    let (schema, mut state): (Schema, State) =
        (entry(&metadata, "columns")?, entry(&metadata, "model")?);
    if schema.features.is_empty() {
        return Err("it names no input".into());
    }
    fill(&mut state, "model", &tensors)?;
    let mut kept = State::default();
    fill(&mut kept, "training", &tensors)?;
    let rows = kept
        .arrays
        .get("inputs")
        .and_then(|array| array.shape.get(1).copied())
        .filter(|&rows| rows > 0);
    let training = |rows: usize| {
        let values = kept.f64s("inputs", &[schema.features.len(), rows])?;
        Ok::<_, String>(
            schema.columns().with_values(rows, |column| values[column * rows..][..rows].into()),
        )
    };
    Ok(Checkpoint {
        training: rows.map(training).transpose()?,
        model: Fitted::from_state(&state, schema.features.len())?,
        adjustment: if metadata.contains_key("adjustment") {
            entry(&metadata, "adjustment")?
        } else {
            None
        },
        origin: entry(&metadata, "origin")?,
        intervals: entry(&metadata, "intervals")?,
        schema,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arrays_return_to_the_child_that_owns_them() {
        let leaf = |value: u32| State::default().with_array("a", &[1], Values::U32(vec![value]));
        let nested = State {
            children: vec![leaf(1), State { children: vec![leaf(2)], ..leaf(3) }],
            ..leaf(4)
        };
        let mut arrays = Vec::new();
        flatten(&nested, "model", &mut arrays);
        let mut tensors = Tensors::new();
        for (name, array) in arrays {
            let Values::U32(values) = &array.values else { unreachable!() };
            tensors.insert(
                name,
                TensorView::new(Dtype::U32, vec![1], bytemuck::cast_slice(values)).unwrap(),
            );
        }
        let mut read: State = serde_json::from_value(serde_json::json!(nested)).unwrap();
        fill(&mut read, "model", &tensors).unwrap();
        assert_eq!(read, nested);
    }
}
