//! Members that differ only in how long they boost share one fit, whose first trees they take.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Boosting, Method, Plan};
use crate::models::{Member, Params};

/// Per member: the member whose fit it takes, and how many trees of it if not all.
pub(super) fn donors(
    members: &[Member],
    plan: fn(&Params, usize) -> Plan,
) -> Vec<(usize, Option<usize>)> {
    let trait_of = |member: &Member| {
        // Early stopping looks beyond the trees that it keeps.
        let Method::Boosting(Boosting { stopping: None, trees, rate, counted_by, .. }) =
            plan(&member.params, member.rows.len()).method
        else {
            return None;
        };
        let others = member.params.iter().filter(|(name, _)| *name != counted_by);
        let others: Vec<String> = others.map(|(_, value)| value.to_string()).collect();
        let labels = member.labels.as_ref().map(|labels| labels.as_ptr());
        // The rate can depend on the number of trees.
        Some(((Arc::as_ptr(&member.rows), labels, member.seed, rate.to_bits(), others), trees))
    };
    let traits: Vec<_> = members.iter().map(trait_of).collect();
    let mut longest = HashMap::with_capacity(members.len());
    for (index, (key, trees)) in
        traits.iter().enumerate().filter_map(|(index, own)| Some((index, own.as_ref()?)))
    {
        let best = longest.entry(key).or_insert((*trees, index));
        *best = (*trees, index).max(*best);
    }
    let donor = |(index, own): (usize, &Option<(_, usize)>)| {
        own.as_ref().map_or((index, None), |(key, trees)| (longest[key].1, Some(*trees)))
    };
    traits.iter().enumerate().map(donor).collect()
}
