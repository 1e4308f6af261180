//! The contract that a model signs, and the one list of those that did.

use std::any::Any;
use std::sync::Arc;

use super::neural::Neural;
use super::{Cohort, Domain, Hyperparameter, Member, Observer, Params, State};
use super::{
    ann, gaussian_process, knn, linear, lstm, lwp, m5p, mars, mean, quadratic, ridge, soft_gbdt,
    trees,
};
use crate::data::{Dataset, Inputs};
use crate::error::unknown;
use crate::tensor::{Device, Path};
use crate::{Error, Result};
use trees::Trees;

/// A line here enrols a model in every command and in the conformance suite.
pub static KINDS: &[Kind] = &[
    Kind::of::<Neural<lstm::Lstm>>(),
    Kind::of::<Neural<ann::Ann>>(),
    Kind::of::<Neural<soft_gbdt::SoftGbdt>>(),
    Kind::of::<Trees<trees::Cart>>(),
    Kind::of::<Trees<trees::RandomForest>>(),
    Kind::of::<Trees<trees::ExtraTrees>>(),
    Kind::of::<Trees<trees::Gb>>(),
    Kind::of::<Trees<trees::Xgb>>(),
    Kind::of::<Trees<trees::Catb>>(),
    Kind::of::<m5p::ModelTree>(),
    Kind::of::<mars::Mars>(),
    Kind::of::<lwp::Lwp>(),
    Kind::of::<knn::Knn>(),
    Kind::of::<gaussian_process::GaussianProcess>(),
    Kind::of::<quadratic::Quadratic>(),
    Kind::of::<ridge::Ridge>(),
    Kind::of::<linear::Linear>(),
    Kind::of::<mean::Mean>(),
];

/// What `cv` compares and what `train` fits unless told otherwise, and what both are held against.
pub const DEFAULT_COMPARISON: &[&str] = &["lstm", "ann", "soft-gbdt", "xgb"];
pub const DEFAULT_MODEL: &str = "ann";
pub const YARDSTICK: &str = "mean";

#[derive(Clone, Copy, Debug)]
pub struct Description {
    pub name: &'static str,
    pub summary: &'static str,
    /// Of its saved state.
    pub version: u32,
    /// The devices that it has code for. On any other it runs on the CPU.
    pub paths: &'static [Path],
    pub hyperparameters: &'static [Hyperparameter],
}

/// A fitted model and the rows to predict.
pub type Request<'a, M> = (&'a M, &'a [usize]);

/// A type whose values are fitted models.
pub trait Model: Any + Send + Sync + Sized {
    const DESCRIPTION: Description;

    /// One result per member. The outer error is for what stops them all, such as a lost device.
    fn fit(cohort: &Cohort) -> Result<Vec<Result<Self>>>;

    /// A row's prediction must not depend on the other rows or requests.
    fn predict(
        requests: &[Request<Self>],
        inputs: &Inputs,
        device: &Device,
    ) -> Result<Vec<Vec<f64>>>;

    /// Adds the details, arrays and children.
    fn save(&self, state: State) -> State;

    /// Must refuse whatever `predict` could not use on that many columns.
    fn load(state: &State, params: &Params, columns: usize) -> std::result::Result<Self, String>;

    /// How many members a fit counts as for `--device auto`. With 0, `auto` keeps it on the CPU.
    fn breadth(_params: &Params) -> usize {
        0
    }

    /// The devices on which these hyperparameters can be fitted.
    fn paths(_params: &Params) -> &'static [Path] {
        Self::DESCRIPTION.paths
    }

    /// Figures that the fit found out about itself, by name.
    fn diagnostics(&self) -> Vec<(&'static str, f64)> {
        Vec::new()
    }

    /// Per row, the prediction's slope in each input, if the model is differentiable.
    fn input_gradients(&self, _inputs: &Inputs, _rows: &[usize]) -> Option<Result<Gradients>> {
        None
    }
}

/// Per row and input.
pub type Gradients = Vec<Vec<f64>>;

type Differentiate = fn(&Fitted, &Inputs, &[usize]) -> Option<Result<Gradients>>;
type Erased = Box<dyn Any + Send + Sync>;
type Predict = fn(&[Request<Fitted>], &Inputs, &Device) -> Result<Vec<Vec<f64>>>;

/// A [`Model`] without its type.
#[derive(Debug)]
pub struct Kind {
    pub description: Description,
    fit: fn(&Cohort) -> Result<Vec<Result<Erased>>>,
    predict: Predict,
    save: fn(&Fitted, State) -> State,
    load: fn(&State, &Params, usize) -> std::result::Result<Erased, String>,
    breadth: fn(&Params) -> usize,
    paths: fn(&Params) -> &'static [Path],
    diagnostics: fn(&Fitted) -> Vec<(&'static str, f64)>,
    input_gradients: Differentiate,
}

impl Kind {
    pub const fn of<M: Model>() -> Self {
        Self {
            description: M::DESCRIPTION,
            fit: |cohort| {
                Ok(M::fit(cohort)?
                    .into_iter()
                    .map(|fitted| Ok(Box::new(fitted?) as Erased))
                    .collect())
            },
            predict: |requests, inputs, device| {
                let typed: Vec<_> =
                    requests.iter().map(|&(fitted, rows)| (fitted.typed::<M>(), rows)).collect();
                M::predict(&typed, inputs, device)
            },
            save: |fitted, state| fitted.typed::<M>().save(state),
            load: |state, params, columns| Ok(Box::new(M::load(state, params, columns)?)),
            breadth: M::breadth,
            paths: M::paths,
            diagnostics: |fitted| fitted.typed::<M>().diagnostics(),
            input_gradients: |fitted, inputs, rows| {
                fitted.typed::<M>().input_gradients(inputs, rows)
            },
        }
    }

    pub fn named(name: &str) -> Result<&'static Self> {
        let found = KINDS.iter().find(|kind| kind.name() == name);
        found.ok_or_else(|| Error::Usage(unknown("model", name, KINDS.iter().map(Self::name))))
    }

    pub fn name(&self) -> &'static str {
        self.description.name
    }

    /// The defaults with some changed, each given as `--set` would spell it.
    pub fn params<'a>(
        &self,
        settings: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Params> {
        Params::new(self.name(), self.description.hyperparameters, settings).map_err(Error::Usage)
    }

    /// The device that this model runs on when `asked` is.
    pub fn device(&self, params: &Params, asked: &Device) -> Device {
        let is_wanted = !asked.is_automatic() || (self.breadth)(params) > 0;
        if is_wanted && (self.paths)(params).contains(&asked.path()) {
            asked.clone()
        } else {
            Device::cpu()
        }
    }

    /// What to tell a user whose device this model does not run on.
    pub fn fallback_notice(&self, params: &Params, asked: &Device) -> Option<String> {
        let reason = match asked.path() {
            path if self.device(params, asked).path() == path => return None,
            path if !self.description.paths.contains(&path) => format!("has no {asked} path"),
            path if !(self.paths)(params).contains(&path) => {
                format!("has no {asked} path with these hyperparameters")
            }
            _ => format!("takes the GPU only under --device {asked}"),
        };
        Some(format!("{} {reason}, and runs on the CPU", self.name()))
    }

    /// Calls `work` once for each device that some items run on, and restores their order.
    fn by_device<I: Clone, T>(
        &self,
        items: &[I],
        params: fn(&I) -> &Params,
        asked: &Device,
        work: impl Fn(&[I], &Device) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let stays = |item: &I| self.device(params(item), asked).path() == asked.path();
        let run = |items: Vec<I>, device: &Device| {
            Ok(if items.is_empty() { Vec::new() } else { work(&items, device)? }.into_iter())
        };
        let (staying, leaving) = items.iter().cloned().partition(stays);
        let mut results = [run(leaving, &Device::cpu())?, run(staying, asked)?];
        Ok(items.iter().filter_map(|item| results[usize::from(stays(item))].next()).collect())
    }

    /// Refuses hyperparameters that name columns which are not inputs.
    pub fn check(&self, params: &Params, inputs: &Inputs) -> Result<()> {
        let known = || inputs.columns.iter().map(|column| column.name.as_str());
        let is_category = |name: &str| {
            inputs.columns.iter().any(|column| column.name == name && column.levels.is_some())
        };
        for own in self.description.hyperparameters {
            let names: Vec<&str> = match own.domain {
                Domain::Columns => params.names(own.name).collect(),
                Domain::Directions => params.directions(own.name).map(|(name, _)| name).collect(),
                _ => continue,
            };
            for (position, name) in names.iter().enumerate() {
                let problem = match name {
                    _ if !known().any(|other| other == *name) => unknown("input", name, known()),
                    _ if matches!(own.domain, Domain::Directions) && is_category(name) => {
                        format!("`{name}` is a category, which has no direction")
                    }
                    _ if names[..position].contains(name) => format!("`{name}` is named twice"),
                    _ => continue,
                };
                return Err(Error::Usage(format!("{}.{}: {problem}", self.name(), own.name)));
            }
        }
        Ok(())
    }

    /// Fits a cohort. A member that fails gets an error of its own and leaves the rest unharmed.
    pub fn fit(
        &'static self,
        data: &Dataset,
        members: &[Member],
        device: &Device,
        observer: &Arc<dyn Observer>,
    ) -> Result<Vec<Result<Fitted>>> {
        let defaults = self.params([])?;
        for member in members {
            if !member.params.iter().map(|(name, _)| name).eq(defaults.iter().map(|(name, _)| name))
            {
                return Err(Error::Usage(format!(
                    "a member's hyperparameters are not those of {}",
                    self.name()
                )));
            }
            if member.rows.is_empty() || member.rows.iter().any(|&row| row >= data.rows()) {
                return Err(Error::Usage(format!(
                    "a member needs at least one row, all among the table's {}",
                    data.rows()
                )));
            }
            self.check(&member.params, &data.inputs)?;
        }
        let models = self.by_device(
            members,
            |member| &member.params,
            device,
            |members, device| (self.fit)(&Cohort { data, members, device, observer }),
        )?;
        let wrap = |(model, member): (Result<Erased>, &Member)| {
            Ok(Fitted { kind: self, params: member.params.clone(), model: model? })
        };
        Ok(models.into_iter().zip(members).map(wrap).collect())
    }

    /// Predicts with many models of this kind at once.
    pub fn predict(
        &self,
        requests: &[Request<Fitted>],
        inputs: &Inputs,
        device: &Device,
    ) -> Result<Vec<Vec<f64>>> {
        if let Some((other, _)) =
            requests.iter().find(|(fitted, _)| fitted.kind.name() != self.name())
        {
            return Err(Error::Usage(format!(
                "{} cannot predict for {}",
                self.name(),
                other.kind.name()
            )));
        }
        self.by_device(
            requests,
            |(fitted, _)| &fitted.params,
            device,
            |requests, device| (self.predict)(requests, inputs, device),
        )
    }
}

/// A model and its hyperparameters, not yet fitted.
#[derive(Clone, Debug)]
pub struct Recipe {
    pub kind: &'static Kind,
    pub params: Params,
}

impl Recipe {
    pub fn new<'a>(
        model: &str,
        settings: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self> {
        let kind = Kind::named(model)?;
        Ok(Self { kind, params: kind.params(settings)? })
    }

    /// How many members a GPU would get from that many fits.
    pub fn gpu_members(&self, fits: usize) -> usize {
        if (self.kind.paths)(&self.params).contains(&Path::Gpu) {
            fits * (self.kind.breadth)(&self.params)
        } else {
            0
        }
    }
}

#[derive(Debug)]
pub struct Fitted {
    pub kind: &'static Kind,
    pub params: Params,
    model: Erased,
}

impl Fitted {
    pub(super) fn typed<M: Model>(&self) -> &M {
        self.model.downcast_ref().expect("a kind is handed only the models that it made")
    }

    pub fn predict(&self, inputs: &Inputs, rows: &[usize], device: &Device) -> Result<Vec<f64>> {
        Ok(self.kind.predict(&[(self, rows)], inputs, device)?.concat())
    }

    pub fn diagnostics(&self) -> Vec<(&'static str, f64)> {
        (self.kind.diagnostics)(self)
    }

    /// Per row, the prediction's slope in each input. `None` unless the model is differentiable.
    pub fn input_gradients(&self, inputs: &Inputs, rows: &[usize]) -> Option<Result<Gradients>> {
        (self.kind.input_gradients)(self, inputs, rows)
    }

    pub fn state(&self) -> State {
        let params = self.params.iter().map(|(name, value)| (name.into(), value.clone())).collect();
        let state = State {
            kind: self.kind.name().into(),
            version: self.kind.description.version,
            params,
            ..State::default()
        };
        (self.kind.save)(self, state)
    }

    /// Rebuilds a model that reads that many columns.
    pub fn from_state(state: &State, columns: usize) -> std::result::Result<Self, String> {
        let kind = Kind::named(&state.kind)
            .map_err(|_| format!("this version has no model `{}`; upgrade subgrade", state.kind))?;
        if state.version > kind.description.version {
            return Err(format!(
                "its {} is of version {}, which is later than this subgrade; upgrade it",
                state.kind, state.version
            ));
        }
        let texts: Vec<_> =
            state.params.iter().map(|(name, value)| (name.as_str(), value.to_string())).collect();
        let params = kind
            .params(texts.iter().map(|(name, text)| (*name, text.as_str())))
            .map_err(|cause| cause.to_string())?;
        Ok(Self { kind, model: (kind.load)(state, &params, columns)?, params })
    }
}
