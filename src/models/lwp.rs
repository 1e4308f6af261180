//! Locally weighted polynomials (Cleveland and Devlin 1988): for each row to predict, a weighted
//! least-squares fit on its nearest training rows, in standardised inputs.

use rayon::prelude::*;

use super::memory::Memory;
use super::{Cohort, Description, Domain, Hyperparameter, Member, Model, Params, Request, State};
use crate::Result;
use crate::data::Inputs;
use crate::numeric::cholesky::Dense;
use crate::numeric::sweep::Sweep;
use crate::tensor::neighbours::{self, Metric, Neighbour};
use crate::tensor::{Device, Path};

/// Training rows on which a bandwidth is tried, and the most neighbours that it may choose.
const TRIAL_ROWS: usize = 128;
const MOST_CHOSEN: usize = 1024;
/// Above this many inputs a polynomial of degree 2 has squares but no products.
const MOST_CROSSED: usize = 20;

pub struct Lwp {
    memory: Memory,
    degree: usize,
    /// Of the distance as a share of the window's radius.
    kernel: fn(f64) -> f64,
    ridge: f64,
    /// Rows in the window.
    count: usize,
}

impl Lwp {
    fn new(memory: Memory, params: &Params, count: usize) -> Self {
        fn cube(x: f64) -> f64 {
            x * x * x
        }
        let kernel = match params.text("kernel") {
            "tricube" => |u| cube(1.0 - cube(u)),
            "epanechnikov" => |u| 1.0 - u * u,
            "gaussian" => |u| libm::exp(-4.5 * u * u),
            _ => |_| 1.0,
        };
        Self { memory, degree: params.count("degree"), kernel, ridge: params.real("ridge"), count }
    }

    /// The local polynomial at `query`, from its neighbours in order. A term that the window cannot
    /// tell from earlier ones is left out, which lowers the degree just where it must.
    fn at(&self, query: &[f64], window: &[Neighbour]) -> f64 {
        let (inputs, radius) = (query.len(), window[window.len() - 1].distance);
        // With every neighbour on the rim, the window widens to weigh them alike.
        let root = |own: &Neighbour| {
            if window[0].distance < radius {
                (self.kernel)(own.distance / radius).sqrt()
            } else {
                1.0
            }
        };
        let roots: Vec<f64> = window.iter().map(root).collect();
        let linear = if self.degree > 0 { inputs } else { 0 };
        let pairs = (0..inputs).flat_map(|i| (0..=i).map(move |j| (i, j)));
        let pairs: Vec<_> =
            pairs.filter(|(i, j)| self.degree == 2 && (i == j || inputs <= MOST_CROSSED)).collect();
        let terms = 1 + linear + pairs.len();

        let (mut weighted, origin) =
            (Dense::zeros(terms + 1, window.len()), self.memory.values[window[0].point]);
        let mut fill = |term: usize, value: &dyn Fn(usize) -> f64| {
            weighted
                .row_mut(term)
                .iter_mut()
                .zip(window.iter().zip(&roots))
                .for_each(|(entry, (own, root))| *entry = root * value(own.point));
        };
        let gap = |point: usize, input: usize| {
            (self.memory.points[point * inputs + input] - query[input]).clamp(-1e30, 1e30)
        };
        fill(0, &|_| 1.0);
        (0..linear).for_each(|input| fill(1 + input, &|point| gap(point, input)));
        pairs.iter().enumerate().for_each(|(index, &(i, j))| {
            fill(1 + linear + index, &|point| gap(point, i) * gap(point, j))
        });
        fill(terms, &|point| self.memory.values[point] - origin);
        let mut gram = weighted.gram();
        (1..terms).for_each(|term| gram.row_mut(term)[term] += self.ridge);
        origin + Sweep::full(&gram).coefficient(0)
    }
}

/// The window sizes to try: growing by half from a few rows to all.
fn window_sizes(rows: usize) -> Vec<usize> {
    let most = rows.min(MOST_CHOSEN);
    std::iter::successors(Some(6), |size| Some(size * 3 / 2))
        .take_while(|&size| size < most)
        .chain([most])
        .collect()
}

/// Sets each model's window to the size that best predicts training rows from the others. A row's
/// own block is left out with it, or replicates would ask for the smallest window.
fn choose_windows(cohort: &Cohort, models: &mut [(&mut Lwp, &Member)]) -> Result<()> {
    let trial_rows = |(_, member): &(&mut Lwp, &Member)| {
        let mut rows: Vec<usize> = (0..member.rows.len()).collect();
        member.seed.child("bandwidth", 0).stream().shuffle(&mut rows);
        rows.truncate(TRIAL_ROWS);
        rows
    };
    let trials: Vec<Vec<usize>> = models.iter().map(trial_rows).collect();
    let queries = |memory: &Memory, rows: &[usize]| {
        rows.iter().flat_map(|&row| memory.point(row)).copied().collect()
    };
    let probes: Vec<_> = models
        .iter()
        .zip(&trials)
        .map(|((model, _), rows)| {
            model.memory.probe(queries(&model.memory, rows), Metric::Euclidean, 2 * MOST_CHOSEN)
        })
        .collect();
    let errors =
        neighbours::nearest(cohort.device, &probes, |index, query, nearest| -> Vec<f64> {
            let ((model, member), row) = (&models[index], trials[index][query]);
            let block = |point: usize| cohort.data.blocks[member.rows[point]];
            let others: Vec<Neighbour> =
                nearest.iter().filter(|own| block(own.point) != block(row)).copied().collect();
            let error = |size: usize| {
                model.at(model.memory.point(row), &others[..size.min(others.len())])
                    - model.memory.values[row]
            };
            window_sizes(member.rows.len())
                .into_iter()
                .map(|size| if others.is_empty() { 0.0 } else { error(size) })
                .collect()
        })?;
    for ((model, member), errors) in models.iter_mut().zip(errors) {
        let loss = |&(index, _): &(usize, usize)| {
            errors.iter().map(|own| own[index] * own[index]).sum::<f64>()
        };
        let sizes = window_sizes(member.rows.len()).into_iter().enumerate().rev();
        model.count = sizes.min_by(|a, b| loss(a).total_cmp(&loss(b))).map_or(1, |(_, size)| size);
    }
    Ok(())
}

impl Model for Lwp {
    const DESCRIPTION: Description = Description {
        name: "lwp",
        summary: "Locally weighted polynomials (loess), in standardised inputs",
        version: 1,
        paths: &[Path::Cpu, Path::Gpu],
        hyperparameters: &[
            Hyperparameter::new("degree", "1", Domain::Count(0, 2), "Of the local polynomial"),
            Hyperparameter::new(
                "span",
                "0",
                Domain::Real(0.0, 1.0),
                "Share of the rows in the window; 0 chooses it on the training rows",
            ),
            Hyperparameter::new(
                "kernel",
                "tricube",
                Domain::Choice(&["tricube", "epanechnikov", "gaussian", "uniform"]),
                "How weight falls across the window",
            ),
            Hyperparameter::new(
                "ridge",
                "0.03",
                Domain::Real(0.0, 1e6),
                "The penalty on all coefficients but the constant; loess has 0",
            ),
        ],
        space: r#"
            degree = { min = 1, max = 2 }
            span = { min = 0.03, max = 1.0, log = true }
            ridge = { min = 0.001, max = 3.0, log = true }
            kernel = ["tricube", "gaussian"]
        "#,
    };

    fn fit(cohort: &Cohort) -> Result<Vec<Result<Self>>> {
        let start = |member: &Member| {
            let count = (member.params.real("span") * member.rows.len() as f64 + 1e-5) as usize;
            Self::new(Memory::new(cohort, member), &member.params, count.max(1))
        };
        cohort.in_waves(
            |_| 1,
            |members| {
                let mut models: Vec<Self> = members.par_iter().map(start).collect();
                choose_windows(
                    cohort,
                    &mut models
                        .iter_mut()
                        .zip(members)
                        .filter(|(_, member)| member.params.real("span") == 0.0)
                        .collect::<Vec<_>>(),
                )?;
                Ok(models)
            },
        )
    }

    fn predict(
        requests: &[Request<Self>],
        inputs: &Inputs,
        device: &Device,
    ) -> Result<Vec<Vec<f64>>> {
        let probes: Vec<_> = requests
            .iter()
            .map(|(model, rows)| {
                model.memory.probe(
                    model.memory.queries(inputs, rows),
                    Metric::Euclidean,
                    model.count,
                )
            })
            .collect();
        neighbours::nearest(device, &probes, |request, query, window| {
            requests[request].0.at(probes[request].query(query), window)
        })
    }

    fn save(&self, state: State) -> State {
        self.memory.save(state).with_detail("window", &self.count)
    }

    fn load(state: &State, params: &Params, columns: usize) -> std::result::Result<Self, String> {
        Ok(Self::new(Memory::load(state, columns)?, params, state.detail("window")?))
    }

    fn diagnostics(&self) -> Vec<(&'static str, f64)> {
        vec![("span", self.count as f64 / self.memory.values.len() as f64)]
    }
}
