//! A model that is not yet fitted.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Cohort, Fitted, Kind, Member, Observer, Params, Value};
use crate::Result;
use crate::data::Dataset;
use crate::tensor::{Device, Path};

/// Fits members in a model's place, as a search for hyperparameters does. It sees only each
/// member's own rows, so cross-validation nests it without knowing.
pub trait Wrapper: std::fmt::Debug + Send + Sync {
    fn fit(&self, cohort: &Cohort) -> Result<Vec<Result<Fitted>>>;
}

/// A model and its hyperparameters.
#[derive(Clone, Debug)]
pub struct Recipe {
    /// What results call it: the kind's name, unless the user gave another.
    pub name: String,
    pub kind: &'static Kind,
    pub params: Params,
    pub wrapper: Option<Arc<dyn Wrapper>>,
}

/// A kind and its hyperparameters, as files hold them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Configuration {
    pub model: String,
    pub params: BTreeMap<String, Value>,
}

impl std::fmt::Display for Configuration {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.model)?;
        self.params.iter().try_for_each(|(name, value)| write!(out, " {name}={value}"))
    }
}

impl Configuration {
    pub fn new(kind: &Kind, params: &Params) -> Self {
        let params = params.iter().map(|(name, value)| (name.into(), value.clone())).collect();
        Self { model: kind.name().into(), params }
    }

    pub fn recipe(&self) -> Result<Recipe> {
        let texts: Vec<_> =
            self.params.iter().map(|(name, value)| (name, value.to_string())).collect();
        Recipe::new(&self.model, texts.iter().map(|(name, text)| (name.as_str(), text.as_str())))
    }
}

impl Recipe {
    pub fn new<'a>(
        model: &str,
        settings: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self> {
        let kind = Kind::named(model)?;
        Ok(Self::of(kind, kind.params(settings)?))
    }

    pub fn of(kind: &'static Kind, params: Params) -> Self {
        Self { name: kind.name().into(), kind, params, wrapper: None }
    }

    /// The same with some hyperparameters changed.
    pub fn with<'a>(&self, settings: impl IntoIterator<Item = (&'a str, Value)>) -> Result<Self> {
        let mut configuration = self.configuration();
        configuration.params.extend(settings.into_iter().map(|(name, value)| (name.into(), value)));
        Ok(Self { params: configuration.recipe()?.params, ..self.clone() })
    }

    pub fn configuration(&self) -> Configuration {
        Configuration::new(self.kind, &self.params)
    }

    /// As [`Kind::fit`], through the wrapper if there is one.
    pub fn fit(
        &self,
        data: &Dataset,
        members: &[Member],
        device: &Device,
        observer: &Arc<dyn Observer>,
    ) -> Result<Vec<Result<Fitted>>> {
        match &self.wrapper {
            Some(wrapper) => wrapper.fit(&Cohort { data, members, device, observer }),
            None => self.kind.fit(data, members, device, observer),
        }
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

/// Calls `work` once for each kind among the items, and restores their order.
pub(super) fn by_kind<I: Clone, T>(
    items: &[I],
    kind: impl Fn(&I) -> &'static Kind,
    work: impl Fn(&'static Kind, &[I]) -> Result<Vec<T>>,
) -> Result<Vec<T>> {
    let mut results = BTreeMap::new();
    for own in items.iter().map(&kind) {
        if !results.contains_key(own.name()) {
            let alike: Vec<I> =
                items.iter().filter(|item| kind(item).name() == own.name()).cloned().collect();
            results.insert(own.name(), work(own, &alike)?.into_iter());
        }
    }
    Ok(items.iter().filter_map(|item| results.get_mut(kind(item).name())?.next()).collect())
}

/// Fits members of any kinds, as a cohort per kind.
pub fn fit_mixed(
    data: &Dataset,
    members: &[(&'static Kind, Member)],
    device: &Device,
    observer: &Arc<dyn Observer>,
) -> Result<Vec<Result<Fitted>>> {
    by_kind(
        members,
        |(kind, _)| kind,
        |kind, alike| {
            // An observer knows members by their place in one cohort.
            let observer = if alike.len() == members.len() {
                observer.clone()
            } else {
                super::Silent::observer()
            };
            kind.fit(
                data,
                &alike.iter().map(|(_, member)| member.clone()).collect::<Vec<_>>(),
                device,
                &observer,
            )
        },
    )
}
