//! Partial dependence on one or two inputs, and the curve of each row behind it (ICE).

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Explainer;
use crate::data::{Column, Inputs};
use crate::numeric::stats::{mean, sorted};
use crate::{Error, Result};

const GRID: usize = 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Axis {
    pub feature: String,
    /// Numbers, or the codes of `levels`.
    pub values: Vec<f64>,
    pub levels: Option<Vec<String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dependence {
    pub axes: Vec<Axis>,
    /// Per point of the grid, with the last axis changing fastest.
    pub average: Vec<f64>,
    /// Per row, the same.
    pub ice: Option<Vec<Vec<f64>>>,
}

impl Axis {
    /// The values that the column has or, if those are many, even steps across them.
    fn new(column: &Column) -> Result<Self> {
        let mut values = sorted(column.values.iter().copied());
        values.dedup();
        values.retain(|&code| {
            column.levels.as_ref().is_none_or(|levels| (code as usize) < levels.len())
        });
        let (Some(&low), Some(&high)) = (values.first(), values.last()) else {
            return Err(Error::Usage(format!("`{}` has no value to vary", column.name)));
        };
        if column.levels.is_none() && values.len() > GRID {
            values = (0..GRID)
                .map(|step| low + (high - low) * step as f64 / (GRID - 1) as f64)
                .collect();
        }
        let levels = column
            .levels
            .as_ref()
            .map(|levels| values.iter().map(|&code| levels[code as usize].clone()).collect());
        Ok(Self { feature: column.name.clone(), values, levels })
    }

    pub fn label(&self, place: usize) -> String {
        self.levels
            .as_ref()
            .map_or_else(|| self.values[place].to_string(), |levels| levels[place].clone())
    }
}

impl Dependence {
    /// A point's place on each axis.
    pub fn places(&self, point: usize) -> Vec<usize> {
        let beneath = |axis: usize| {
            self.axes[axis + 1..].iter().map(|axis| axis.values.len()).product::<usize>()
        };
        self.axes
            .iter()
            .enumerate()
            .map(|(axis, own)| point / beneath(axis) % own.values.len())
            .collect()
    }
}

impl Explainer<'_> {
    /// Sets `columns` of every row to each point of a grid over their values in `span`.
    pub fn dependence(
        &self,
        rows: &Inputs,
        span: &Inputs,
        columns: &[usize],
        keeps_rows: bool,
    ) -> Result<Dependence> {
        let axes = columns
            .iter()
            .map(|&column| Axis::new(&span.columns[column]))
            .collect::<Result<Vec<_>>>()?;
        let grid = Dependence { axes, average: Vec::new(), ice: None };
        let at = |point: usize| {
            let (mut varied, places) = (rows.clone(), grid.places(point));
            for ((&column, axis), place) in columns.iter().zip(&grid.axes).zip(places) {
                varied.columns[column].values.fill(axis.values[place]);
            }
            self.predict(&varied).map(|all| (mean(&all), if keeps_rows { all } else { Vec::new() }))
        };
        let points = grid.axes.iter().map(|axis| axis.values.len()).product();
        let (average, each): (Vec<f64>, Vec<Vec<f64>>) =
            (0..points).into_par_iter().map(at).collect::<Result<_>>()?;
        let curve = |row: usize| each.iter().map(|point| point[row]).collect();
        Ok(Dependence {
            average,
            ice: keeps_rows.then(|| (0..rows.rows).map(curve).collect()),
            ..grid
        })
    }
}
