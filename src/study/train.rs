//! Fitting one model on all rows, with intervals from a cross-validation, and saving it.

use std::path::{Path, PathBuf};

use super::job::Job;
use super::protocol::Protocol;
use super::trial::Trial;
use super::{Coverages, Options, Progress, folder};
use crate::checkpoint::Checkpoint;
use crate::data::split::Scheme;
use crate::evaluate::Metrics;
use crate::evaluate::intervals::Method;
use crate::models::DEFAULT_MODEL;
use crate::{Error, Result};

pub struct Trained {
    pub checkpoint: Checkpoint,
    pub path: PathBuf,
    /// The scores of the cross-validation that calibrated it.
    pub cv: Option<Metrics>,
    pub cv_unseen_group: Option<Metrics>,
    pub intervals: Coverages,
    pub notices: Vec<String>,
}

pub fn train(source: &Path, options: &Options, progress: &dyn Progress) -> Result<Trained> {
    options.out.as_deref().map(Checkpoint::check_target).transpose()?;
    if options.splitting.split == Some(Scheme::ThreeWay) {
        return Err(Error::Usage("train fits all rows, so it takes no --split three-way".into()));
    }
    let job = Job::new(source, options, &[DEFAULT_MODEL], None, progress)?;
    let [recipe] = &job.recipes[..] else {
        return Err(Error::Usage("train saves one model; give --model one name".into()));
    };
    let can_split = job.data.blocks.iter().any(|&block| block > 0);
    let mut protocol = if can_split && options.calibration.method() != Method::None {
        Protocol::new(&job, None, true)
    } else {
        Protocol::bare(&job)
    }?;
    // Each of its fits holds a cross-validation, and more deals would only see the same rows again.
    if let Some((_, folds)) = protocol.unseen.as_mut().filter(|_| recipe.name == DEFAULT_MODEL) {
        folds.retain(|fold| fold.repeat == 0);
    }
    let device = job.device(protocol.fits() + 1)?;
    let outcome =
        Trial { job: &job, protocol: &protocol, recipe, device: &device, out: None }.run(true)?;
    let checkpoint =
        outcome.checkpoint.unwrap_or_else(|| Err(Error::Failed("no model was fitted".into())))?;
    let cv =
        (!protocol.folds.is_empty()).then(|| outcome.held_out.cv.pooled(&job.data)).transpose()?;
    let cv_unseen_group = outcome.held_out.unseen.map(|own| own.pooled(&job.data)).transpose()?;
    let path = match &options.out {
        Some(path) => path.clone(),
        None => {
            let stem = source
                .file_stem()
                .filter(|&stem| stem != "-")
                .map_or("stdin".into(), |stem| stem.to_string_lossy());
            folder::claim(
                "checkpoints",
                &format!("{stem}-{}", recipe.name),
                ".safetensors",
                |path| std::fs::File::create_new(path).map(drop),
            )?
        }
    };
    checkpoint.save(&path)?;
    Ok(Trained {
        checkpoint,
        path,
        cv,
        cv_unseen_group,
        intervals: outcome.coverages,
        notices: [job.data.notices.clone(), protocol.notices].concat(),
    })
}
