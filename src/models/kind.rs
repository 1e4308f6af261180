//! Models without their types, which is how every other module meets them.

use std::any::Any;
use std::sync::Arc;

use super::{
    Cohort, Description, Domain, Ensemble, Gradients, KINDS, Member, Model, Observer, Params,
    Request, State,
};
use crate::data::{Column, Dataset, Inputs, Transform};
use crate::error::unknown;
use crate::formula::Expression;
use crate::tensor::{Device, Path};
use crate::{Error, Result};

type Differentiate = fn(&Fitted, &Inputs, &[usize]) -> Option<Result<Gradients>>;
type Erased = Box<dyn Any + Send + Sync>;
type Predict = fn(&[Request<Fitted>], &Inputs, &Device) -> Result<Vec<Vec<f64>>>;

/// A [`Model`] without its type.
#[derive(Debug)]
pub struct Kind {
    pub description: Description,
    pub has_formula: bool,
    formula: fn(&Fitted, &[Column]) -> Option<Expression>,
    trees: fn(&Fitted) -> Option<&Ensemble>,
    fit: fn(&Cohort) -> Result<Vec<Result<Erased>>>,
    predict: Predict,
    save: fn(&Fitted, State) -> State,
    load: fn(&State, &Params, usize) -> std::result::Result<Erased, String>,
    pub(super) breadth: fn(&Params) -> usize,
    pub(super) paths: fn(&Params) -> &'static [Path],
    diagnostics: fn(&Fitted) -> Vec<(&'static str, f64)>,
    input_gradients: Differentiate,
    parameters: fn(&Fitted) -> Option<usize>,
}

impl Kind {
    pub const fn of<M: Model>() -> Self {
        Self {
            description: M::DESCRIPTION,
            has_formula: M::HAS_FORMULA,
            formula: |fitted, columns| fitted.typed::<M>().formula(columns),
            trees: |fitted| fitted.typed::<M>().trees(),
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
            parameters: |fitted| fitted.typed::<M>().parameters(),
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
            if member.labels.as_ref().is_some_and(|labels| labels.len() != data.rows()) {
                return Err(Error::Usage(
                    "a member's labels must be one per row of the table".into(),
                ));
            }
            if member.rows.is_empty() || member.rows.iter().any(|&row| row >= data.rows()) {
                return Err(Error::Usage(format!(
                    "a member needs at least one row, all among the table's {}",
                    data.rows()
                )));
            }
            self.check(&member.params, &data.inputs)?;
        }
        let transformed = |labels: &[f64]| {
            labels.iter().map(|&label| data.transform.apply(label)).collect::<Arc<[f64]>>()
        };
        let mut members = members.to_vec();
        if data.transform != Transform::None {
            let shared = transformed(&data.target.values);
            members.iter_mut().for_each(|member| {
                member.labels =
                    Some(member.labels.as_deref().map_or_else(|| shared.clone(), transformed))
            });
        }
        let fits = self.fit_labels(&Cohort { data, members: &members, device, observer })?;
        Ok(fits
            .into_iter()
            .map(|fitted| Ok(Fitted { transform: data.transform, ..fitted? }))
            .collect())
    }

    /// Fits checked members to their labels as they stand: how one model fits another within it.
    pub(super) fn fit_labels(&'static self, cohort: &Cohort) -> Result<Vec<Result<Fitted>>> {
        let fit = |members: &[Member], device: &Device| {
            (self.fit)(&Cohort { members, device, ..*cohort })
        };
        let models = self.by_device(cohort.members, |member| &member.params, cohort.device, fit)?;
        let wrap = |(model, member): (Result<Erased>, &Member)| {
            Ok(Fitted {
                kind: self,
                params: member.params.clone(),
                transform: Transform::None,
                search: Vec::new(),
                model: model?,
            })
        };
        Ok(models.into_iter().zip(cohort.members).map(wrap).collect())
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
        let predict = |requests: &[Request<Fitted>], device: &Device| {
            (self.predict)(requests, inputs, device)
        };
        let mut all = self.by_device(requests, |(fitted, _)| &fitted.params, device, predict)?;
        for ((fitted, _), values) in requests.iter().zip(&mut all) {
            values.iter_mut().for_each(|value| *value = fitted.transform.undo(*value));
        }
        Ok(all)
    }
}

#[derive(Debug)]
pub struct Fitted {
    pub kind: &'static Kind,
    pub params: Params,
    /// Of the target, which predictions undo.
    pub transform: Transform,
    /// The score of each trial of the search that chose it, if one did.
    pub search: Vec<Option<f64>>,
    model: Erased,
}

impl Fitted {
    pub(super) fn typed<M: Model>(&self) -> &M {
        self.model.downcast_ref().expect("a kind is handed only the models that it made")
    }

    pub fn predict(&self, inputs: &Inputs, rows: &[usize], device: &Device) -> Result<Vec<f64>> {
        Ok(self.kind.predict(&[(self, rows)], inputs, device)?.concat())
    }

    /// As [`Kind::predict`], for models of any kinds.
    pub fn predict_mixed(
        requests: &[Request<Self>],
        inputs: &Inputs,
        device: &Device,
    ) -> Result<Vec<Vec<f64>>> {
        super::recipe::by_kind(
            requests,
            |(fitted, _)| fitted.kind,
            |kind, alike| kind.predict(alike, inputs, device),
        )
    }

    /// The prediction of `target` as an expression in these columns, if the kind has one.
    pub fn formula(&self, columns: &[Column], target: &str) -> Option<Expression> {
        Some(self.transform.undone((self.kind.formula)(self, columns)?, target))
    }

    /// The trees whose sum is the prediction, before the transform is undone.
    pub fn trees(&self) -> Option<&Ensemble> {
        (self.kind.trees)(self)
    }

    /// `None` unless the model is a least-squares fit to the target itself.
    pub fn parameters(&self) -> Option<usize> {
        (self.kind.parameters)(self).filter(|_| self.transform == Transform::None)
    }

    pub fn diagnostics(&self) -> Vec<(&'static str, f64)> {
        (self.kind.diagnostics)(self)
    }

    /// Per row, the prediction's slope in each input. `None` unless the model is differentiable.
    pub fn input_gradients(&self, inputs: &Inputs, rows: &[usize]) -> Option<Result<Gradients>> {
        let scale = |(slopes, predicted): (Vec<f64>, f64)| {
            slopes.iter().map(|slope| slope * self.transform.undoing_slope(predicted)).collect()
        };
        let inner = (self.kind.input_gradients)(self, inputs, rows)?;
        Some(inner.and_then(|inner| {
            Ok(inner
                .into_iter()
                .zip(self.predict(inputs, rows, &Device::cpu())?)
                .map(scale)
                .collect())
        }))
    }

    pub fn state(&self) -> State {
        let params = self.params.iter().map(|(name, value)| (name.into(), value.clone())).collect();
        let state = State {
            kind: self.kind.name().into(),
            version: self.kind.description.version,
            params,
            transform: self.transform,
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
        Ok(Self {
            kind,
            model: (kind.load)(state, &params, columns)?,
            params,
            transform: state.transform,
            search: Vec::new(),
        })
    }
}
