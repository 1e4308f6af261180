//! Joining the shards of a sweep.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::Swept;
use super::manifest::{Claim, Manifest, SCORES, claims};
use crate::models::Silent;
use crate::tune::{Judge, Shard, Store, Sweep, Task};
use crate::{Error, Result};

/// Fits nothing, so that a sweep runs only as far as its store answers.
struct Absent;

impl Judge for Absent {
    fn judge(&self, _: &[Task], _: &mut Store) -> Result<()> {
        Ok(())
    }
}

/// Joins shards, from one folder or several, as if one command had run them.
pub fn merge(folders: &[PathBuf], out: Option<&Path>) -> Result<Swept> {
    let (started, first) = (
        Instant::now(),
        folders.first().ok_or_else(|| Error::Usage("name the shards' folders".into()))?,
    );
    let (manifest, mut store) = (Manifest::read(first)?, Store::default());
    let Claim { shard: Shard { count, .. }, trials } = claims(first)?.remove(0);
    let (mut present, mut foreign) = (BTreeSet::new(), Vec::new());
    for folder in folders {
        let (own, claims) = (Manifest::read(folder)?, claims(folder)?);
        let odd = claims.iter().find(|own| (own.shard.count, own.trials) != (count, trials));
        let odd = odd.map(|own| {
            format!(
                "it has shard {}/{} of {} trials, not one of {count} of {trials}",
                own.shard.index, own.shard.count, own.trials
            )
        });
        foreign.extend(
            manifest.difference(&own).or(odd).map(|why| {
                format!("{} is foreign to {}: {why}", folder.display(), first.display())
            }),
        );
        present.extend(claims.iter().map(|own| own.shard.index));
        store.absorb(Store::open(&folder.join(SCORES))?)?;
    }
    foreign
        .into_iter()
        .reduce(|all, next| all + "\n" + &next)
        .map_or(Ok(()), |all| Err(Error::Usage(all)))?;
    let sweep = Sweep { trials, ..manifest.sweep.clone() };
    let mut replay = |shard| sweep.run(manifest.folds, &Absent, &mut store, (shard, None), &Silent);
    let lacking = |index| match present.contains(&index) {
        false => Some(format!("shard {index}/{count} is missing")),
        true => replay(Shard { index, count })
            .err()
            .map(|_| format!("shard {index}/{count} is not finished")),
    };
    (0..count)
        .filter_map(lacking)
        .reduce(|all, next| all + "; " + &next)
        .map_or(Ok(()), |all| Err(Error::Usage(all)))?;
    let findings = replay(Shard::WHOLE)?;
    // Shards that share a folder are joined in it.
    let out = out.or((folders.len() == 1).then_some(first));
    if let Some(out) = out {
        manifest.claim(out, trials)?;
        Store::open(&out.join(SCORES))?.absorb(store)?;
    }
    manifest.conclude(findings, None, out, started)
}
