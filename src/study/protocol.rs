//! The splits of a job, the same for every model.

use super::RankBy;
use super::job::Job;
use super::options::DEFAULT_FOLDS;
use crate::data::Dataset;
use crate::data::split::{self, Fold, Plan, Scheme, gather};
use crate::{Error, Result};

/// Of the rows, in each of the two small parts of a three-way split.
const THREE_WAY_SHARE: f64 = 0.15;

/// One deal of the families gives a noisy score, so a table up to this size gets several,
/// unless each fit is a whole search.
const REPEATED_ROWS: usize = 2000;
const FAMILY_REPEATS: usize = 3;

pub(super) struct Protocol {
    pub plan: Plan,
    /// Those that are cross-validated: all but the test part.
    pub rows: Vec<usize>,
    pub folds: Vec<Fold>,
    /// Where families were found: the data with those as its blocks, and folds of whole families.
    pub unseen: Option<(Dataset, Vec<Fold>)>,
    pub test: Option<Fold>,
    pub notices: Vec<String>,
}

fn by_family(
    data: &Dataset,
    rows: &[usize],
    plan: Plan,
    is_cheap: bool,
) -> Result<Option<(Dataset, Vec<Fold>)>> {
    let Some(data) = data.by_family() else { return Ok(None) };
    let families = gather(&data.blocks, rows).len();
    let repeats = if is_cheap && families > DEFAULT_FOLDS && rows.len() <= REPEATED_ROWS {
        FAMILY_REPEATS
    } else {
        1
    };
    let plan = Plan::random(families.min(DEFAULT_FOLDS), repeats, plan.seed.child("unseen", 0));
    Ok((families > 1).then(|| plan.folds(&data, rows)).transpose()?.map(|folds| (data, folds)))
}

impl Protocol {
    /// No folds: just the rows to fit.
    pub fn bare(job: &Job) -> Result<Self> {
        let plan = job.options.splitting.plan(DEFAULT_FOLDS)?;
        Ok(Self {
            plan,
            rows: job.data.all_rows(),
            folds: Vec::new(),
            unseen: None,
            test: None,
            notices: Vec::new(),
        })
    }

    /// `yielding` lets the default number of folds fall to the number of blocks, whatever those are.
    pub fn new(job: &Job, test_share: Option<f64>, yielding: bool) -> Result<Self> {
        let (data, splitting, seed) = (&job.data, &job.options.splitting, job.seed);
        let (scheme, is_grouped) = (splitting.split.unwrap_or_default(), data.is_grouped());
        let conflict = match scheme {
            Scheme::Sklearn if is_grouped => {
                Some("--split sklearn parts families, so it cannot go with --group")
            }
            Scheme::ThreeWay if splitting.repeats > Some(1) => {
                Some("--split three-way is one split, so it takes no --repeats")
            }
            Scheme::Random => None,
            _ => data
                .folds
                .as_ref()
                .map(|_| "--fold-column gives the folds, so it cannot go with --split"),
        };
        conflict.map_or(Ok(()), |conflict| Err(Error::Usage(conflict.into())))?;

        let test_share = if scheme == Scheme::ThreeWay {
            test_share.or(Some(THREE_WAY_SHARE))
        } else {
            test_share
        };
        let mut test = test_share
            .map(|share| split::hold_out(data, &data.all_rows(), scheme, share, seed, "test"))
            .transpose()?;
        let rows = test.as_ref().map_or_else(|| data.all_rows(), |test| test.train.to_vec());
        let plan = splitting.plan(if is_grouped || yielding {
            gather(&data.blocks, &rows).len()
        } else {
            DEFAULT_FOLDS
        })?;
        let folds = match (&mut test, test_share) {
            (Some(test), Some(share)) if scheme == Scheme::ThreeWay => {
                let validation = split::hold_out(
                    data,
                    &rows,
                    scheme,
                    THREE_WAY_SHARE / (1.0 - share),
                    seed,
                    "validation",
                )?;
                test.train = validation.train.clone();
                vec![validation]
            }
            _ => plan.folds(data, &rows)?,
        };

        let mut notices = Vec::new();
        if splitting.folds.is_some() && plan.count_is_fixed(data) {
            notices.push("--folds is not used, since the split fixes the folds".into());
        }
        let mut protocol = Self {
            plan,
            unseen: by_family(
                data,
                &rows,
                plan,
                job.recipes.iter().all(|own| own.wrapper.is_none()),
            )?,
            rows,
            folds,
            test,
            notices,
        };
        protocol.point_out_twins(data, is_grouped);
        protocol.notices.iter().for_each(|notice| job.progress.notice(notice));
        Ok(protocol)
    }

    pub fn check(&self, data: &Dataset, rank_by: Option<RankBy>) -> Result<()> {
        if rank_by == Some(RankBy::Unseen)
            && self.unseen.is_none()
            && !data.folds_hold_out_families()
        {
            return Err(Error::Usage("--rank-by unseen needs a score on unseen families: name them with --group, without --fold-column".into()));
        }
        Ok(())
    }

    /// The folds of each of [`super::HeldOut::SPLITS`].
    pub fn splits(&self) -> [&[Fold]; 3] {
        [&self.folds, self.unseen.as_ref().map_or(&[], |(_, folds)| folds), self.test.as_slice()]
    }

    pub fn first_repeat(&self) -> &[Fold] {
        &self.folds[..self.folds.partition_point(|fold| fold.repeat == 0)]
    }

    /// Only the user's folds and scikit-learn's can part a block.
    fn point_out_twins(&mut self, data: &Dataset, is_grouped: bool) {
        if data.folds.is_none() && self.plan.scheme != Scheme::Sklearn {
            return;
        }
        let twin =
            if is_grouped { "a row of their family" } else { "a twin (a row with equal inputs)" };
        let counts = [("cross-validated", self.first_repeat()), ("test", self.test.as_slice())]
            .map(|(part, folds)| {
                (
                    part,
                    split::twins(&data.blocks, folds),
                    folds.iter().map(|fold| fold.test.len()).sum::<usize>(),
                )
            });
        for (part, twins, rows) in counts
            .into_iter()
            .filter(|&(_, twins, rows)| twins > 0 || (rows > 0 && data.folds.is_none()))
        {
            let effect = if twins > 0 { ", which flatters the score" } else { "" };
            self.notices
                .push(format!("{twins} of {rows} {part} rows have {twin} in training{effect}"));
        }
    }

    /// Of each model.
    pub fn fits(&self) -> usize {
        self.folds.len().max(self.unseen.as_ref().map_or(0, |(_, folds)| folds.len()))
            + usize::from(self.test.is_some())
    }

    /// The rows of the model that is tested and saved.
    pub fn final_rows(&self) -> &[usize] {
        self.test.as_ref().map_or(&self.rows, |test| &test.train)
    }
}
