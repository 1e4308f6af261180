//! A fitted model in a neutral, nestable form, which is all that a checkpoint knows of it.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Value;
use crate::data::{Encoder, Predictor, Transform};

#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    F32(Vec<f32>),
    F64(Vec<f64>),
    U32(Vec<u32>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub shape: Vec<usize>,
    pub values: Values,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub kind: String,
    /// Of this kind's details and arrays.
    pub version: u32,
    pub params: BTreeMap<String, Value>,
    /// Of the target.
    pub transform: Transform,
    /// Small fitted things, such as the preprocessing.
    pub details: BTreeMap<String, serde_json::Value>,
    #[serde(skip)]
    pub arrays: BTreeMap<String, Array>,
    /// The models that this one is made of.
    pub children: Vec<State>,
}

impl State {
    pub fn with_detail(mut self, name: &str, detail: &impl Serialize) -> Self {
        self.details.insert(name.into(), serde_json::json!(detail));
        self
    }

    pub fn with_array(mut self, name: &str, shape: &[usize], values: Values) -> Self {
        self.arrays.insert(name.into(), Array { shape: shape.into(), values });
        self
    }

    pub fn detail<T: DeserializeOwned>(&self, name: &str) -> Result<T, String> {
        let detail = self.details.get(name).ok_or_else(|| format!("it has no `{name}`"))?;
        T::deserialize(detail).map_err(|cause| format!("its `{name}` is malformed: {cause}"))
    }

    /// The encoder of a model that reads that many columns.
    pub fn encoder(&self, columns: usize) -> Result<Encoder, String> {
        let encoder: Encoder = self.detail("encoder")?;
        if encoder.suits(columns) {
            Ok(encoder)
        } else {
            Err("its encoder does not match its columns".into())
        }
    }

    /// Predictors that all read one of that many columns.
    pub fn predictors(&self, columns: usize) -> Result<Vec<Predictor>, String> {
        let all: Vec<Predictor> = self.detail("predictors")?;
        if all.iter().all(|own| own.column() < columns) {
            Ok(all)
        } else {
            Err("its predictors do not match its columns".into())
        }
    }

    /// The first extent of an array, or 0 without it.
    pub fn length(&self, name: &str) -> usize {
        self.arrays.get(name).and_then(|array| array.shape.first().copied()).unwrap_or(0)
    }

    pub fn u32s(&self, name: &str, shape: &[usize]) -> Result<&[u32], String> {
        self.array(
            name,
            shape,
            |values| if let Values::U32(values) = values { Some(values) } else { None },
        )
    }

    fn array<'a, T>(
        &'a self,
        name: &str,
        shape: &[usize],
        open: fn(&'a Values) -> Option<&'a Vec<T>>,
    ) -> Result<&'a [T], String> {
        let array = self.arrays.get(name).filter(|array| array.shape == shape);
        let values = array.and_then(|array| open(&array.values)).map(Vec::as_slice);
        values.ok_or_else(|| {
            format!("it has no array `{name}` of the right type and the shape {shape:?}")
        })
    }

    pub fn f32s(&self, name: &str, shape: &[usize]) -> Result<&[f32], String> {
        self.array(
            name,
            shape,
            |values| if let Values::F32(values) = values { Some(values) } else { None },
        )
    }

    pub fn f64s(&self, name: &str, shape: &[usize]) -> Result<&[f64], String> {
        self.array(
            name,
            shape,
            |values| if let Values::F64(values) = values { Some(values) } else { None },
        )
    }
}
