//! Explaining a saved model on a table: the job behind `explain`.

use std::path::{Path, PathBuf};

use super::job::Job;
use super::protocol::Protocol;
use super::{Compute, Options, Progress, folder};
use crate::checkpoint::Checkpoint;
use crate::data::{Inputs, Reading, Selection, Table};
use crate::evaluate::stress::Subject;
use crate::explain::{
    DEFAULT_BACKGROUND, Explainer, Importance, Players, Reduction, Settings, Stability, TreeShap,
    correlated, permutation_importance, reduce,
};
use crate::models::{Recipe, fold_members};
use crate::numeric::random::Seed;
use crate::report::{Explanation, Ranked};
use crate::tensor::{Device, JobSize};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Measure {
    /// The rise in RMSE on held-out rows when an input is shuffled; DATA needs the target
    Permutation,
    /// The share of the trees' gain
    Gain,
    /// The share of the mean absolute change in the prediction when one input varies
    Sensitivity,
    /// A network's mean |slope| times the input's standard deviation
    Gradient,
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Explaining {
    /// How a tree model treats absent inputs [default: path-dependent]
    #[arg(long, value_name = "METHOD", help_heading = "SHAP")]
    pub method: Option<TreeShap>,
    /// Also gives the interaction values of every pair
    #[arg(long, help_heading = "SHAP")]
    pub interactions: bool,
    /// Inputs to explain as one, such as LL,PL,PI, or `correlated` for each set that is found; may be repeated
    #[arg(long, value_name = "COLS", help_heading = "SHAP")]
    pub join: Vec<String>,
    /// The table whose rows stand in for absent inputs [default: the model's training rows]
    #[arg(long, value_name = "DATA", help_heading = "SHAP")]
    pub background: Option<PathBuf>,
    /// Random rows of it that are used [default: 100]
    #[arg(long, value_name = "N", help_heading = "SHAP")]
    pub background_rows: Option<usize>,
    /// Of the model per row: every coalition where that suffices, else sampled orders [default: 8192]
    #[arg(long, value_name = "N", help_heading = "SHAP")]
    pub evaluations: Option<usize>,
    /// Explains only this many random rows [default: all]
    #[arg(long, value_name = "N", help_heading = "SHAP")]
    pub rows: Option<usize>,
    /// Other measures to set beside SHAP
    #[arg(long, value_name = "MEASURES", value_delimiter = ',', help_heading = "More")]
    pub importance: Vec<Measure>,
    /// Partial dependence on one input, or on two such as LL,OPC; may be repeated
    #[arg(long, value_name = "COLS", help_heading = "More")]
    pub dependence: Vec<String>,
    /// Keeps each row's own curve of a dependence
    #[arg(long, requires = "dependence", help_heading = "More")]
    pub ice: bool,
    /// Cross-validates on DATA with only the best k inputs, for each k, such as 8,5
    #[arg(long, value_name = "KS", value_delimiter = ',', help_heading = "More")]
    pub reduce: Vec<usize>,
    /// More models to reduce, with their defaults, to see whether they rank the inputs alike
    #[arg(
        long = "model",
        id = "others",
        value_name = "NAMES",
        value_delimiter = ',',
        requires = "reduce",
        help_heading = "More"
    )]
    pub others: Vec<String>,
    /// DATA is new to the model, so permutation importance needs no refits on folds of it
    #[arg(long, help_heading = "More")]
    pub held_out: bool,
    /// Columns that name families of rows, which no fold then parts
    #[arg(long, value_name = "COLS", value_delimiter = ',', help_heading = "Splits")]
    pub group: Vec<String>,
    /// A column that gives each row's fold
    #[arg(long, value_name = "COL", help_heading = "Splits")]
    pub fold_column: Option<String>,
    #[command(flatten, next_help_heading = "Splits")]
    pub splitting: super::Splitting,
    #[command(flatten, next_help_heading = "Data")]
    pub reading: Reading,
    #[command(flatten, next_help_heading = "Device")]
    pub compute: Compute,
    /// A new folder for every table as CSV
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    pub out: Option<PathBuf>,
}

impl Explaining {
    /// The model's own recipe on the table, for what needs the target.
    fn options(&self, checkpoint: &Checkpoint) -> Options {
        let selection = Selection {
            target: Some(checkpoint.schema.target.clone()),
            features: checkpoint
                .schema
                .features
                .iter()
                .map(|feature| feature.name().into())
                .collect(),
            categories: checkpoint
                .schema
                .columns()
                .columns
                .into_iter()
                .filter(|own| own.levels.is_some())
                .map(|own| own.name)
                .collect(),
            preparation: checkpoint.schema.preparation.clone(),
            transform: Some(checkpoint.model.transform),
            group: self.group.clone(),
            fold_column: self.fold_column.clone(),
            ..Selection::default()
        };
        Options { selection, splitting: self.splitting.clone(), ..Options::default() }
    }

    /// Permutation importance and reduction, each on rows that its models did not see.
    fn refit(
        &self,
        checkpoint: &Checkpoint,
        table: &Table,
        explainer: Explainer,
        progress: &dyn Progress,
    ) -> Result<(Option<Vec<Importance>>, Vec<Reduction>)> {
        let permutes = self.importance.contains(&Measure::Permutation);
        if !permutes && self.reduce.is_empty() {
            return Ok((None, Vec::new()));
        }
        let (options, own) = (
            self.options(checkpoint),
            Recipe::of(checkpoint.model.kind, checkpoint.model.params.clone()),
        );
        let others =
            self.others.iter().filter(|name| **name != own.name).map(|name| Recipe::new(name, []));
        let job = Job::on(
            table,
            &options,
            [Ok(own.clone())].into_iter().chain(others).collect::<Result<_>>()?,
            progress,
        )?;
        let (data, device) = (&job.data, explainer.device);
        let refits = !self.reduce.is_empty() || !self.held_out;
        let folds = if refits { Protocol::new(&job, None, true)?.folds } else { Vec::new() };
        let subject = |recipe| Subject {
            data,
            recipe,
            seed: job.seed,
            device,
            observer: progress.fitting(&recipe.name),
        };
        let reduced = job.recipes.iter().filter(|_| !self.reduce.is_empty());
        let reduction = reduced
            .map(|recipe| reduce(&subject(recipe), explainer.players, &folds, &self.reduce))
            .collect::<Result<_>>()?;
        let permutation = if permutes && self.held_out {
            let inputs = checkpoint.schema.bind(table)?.inputs.select(&data.origins);
            Some(permutation_importance(
                &[(explainer, &data.all_rows())],
                &crate::data::Dataset { inputs, ..data.clone() },
            )?)
        } else if permutes {
            let fits = own.fit(
                data,
                &fold_members(&folds, &own.params, job.seed),
                device,
                &progress.fitting(&own.name),
            )?;
            let fits = fits.into_iter().collect::<Result<Vec<_>>>()?;
            let each = fits
                .iter()
                .zip(&folds)
                .map(|(model, fold)| (Explainer { model, ..explainer }, &fold.test[..]));
            Some(permutation_importance(&each.collect::<Vec<_>>(), data)?)
        } else {
            None
        };
        Ok((permutation, reduction))
    }

    /// Everything that needs no target. `pool` holds the rows that the background is drawn from.
    pub(super) fn describe(
        &self,
        explainer: Explainer,
        target: &str,
        [all, pool]: [&Inputs; 2],
        progress: &dyn Progress,
    ) -> Result<Explanation> {
        let (model, seed) = (explainer.model, explainer.seed);
        let lacking = |what: &str| Error::Usage(format!("{} has no {what}", model.kind.name()));
        let chosen =
            seed.child("explained", 0).sample(&all.all_rows(), self.rows.unwrap_or(usize::MAX));
        let background = seed
            .child("background", 0)
            .sample(&pool.all_rows(), self.background_rows.unwrap_or(DEFAULT_BACKGROUND));
        let (rows, background, wants) =
            (all.select(&chosen), pool.select(&background), |own| self.importance.contains(&own));
        let gain = wants(Measure::Gain)
            .then(|| explainer.gain().ok_or_else(|| lacking("trees, and so no gain")))
            .transpose()?;
        let gradients = wants(Measure::Gradient)
            .then(|| {
                model
                    .input_gradients(&rows, &rows.all_rows())
                    .unwrap_or_else(|| Err(lacking("gradient")))
            })
            .transpose()?;
        let dependence = |names: &String| {
            let columns = rows
                .place(names)
                .map(|one| vec![one])
                .or_else(|_| names.split(',').map(|name| rows.place(name.trim())).collect())?;
            match columns[..] {
                [_] => Ok(()),
                [a, b] if a != b => Ok(()),
                _ => {
                    Err(Error::Usage(format!("--dependence takes one input or two, not `{names}`")))
                }
            }?;
            explainer.dependence(&rows, pool, &columns, self.ice)
        };
        let dependence = self.dependence.iter().map(dependence).collect::<Result<_>>()?;

        let usual = Settings::default();
        let settings = Settings {
            trees: self.method.unwrap_or(usual.trees),
            evaluations: self.evaluations.unwrap_or(usual.evaluations),
            interactions: self.interactions,
        };
        let started = std::time::Instant::now();
        let attribution =
            explainer.shap(&rows, &background, settings, &*progress.fitting("SHAP"))?;
        let (seconds, sizes) = (started.elapsed().as_secs_f64(), attribution.mean_absolute());
        let sensitivity =
            wants(Measure::Sensitivity).then(|| explainer.sensitivity(&rows, pool)).transpose()?;
        let steepness = gradients.as_ref().map(|slopes| explainer.steepness(slopes, pool));
        let ranked = |player: usize| {
            let [gain, sensitivity, gradient] =
                [&gain, &sensitivity, &steepness].map(|all| all.as_ref().map(|all| all[player]));
            Ranked {
                feature: attribution.features[player].clone(),
                mean_abs_shap: sizes[player],
                permutation: None,
                gain,
                sensitivity,
                gradient,
            }
        };
        Ok(Explanation {
            model: model.kind.name().into(),
            target: target.into(),
            rows: chosen.iter().map(|row| row + 1).collect(),
            background_rows: background.rows,
            ranking: attribution.ranking().into_iter().map(ranked).collect(),
            attribution,
            correlated: correlated(pool),
            gradients,
            dependence,
            reduction: Vec::new(),
            stability: Vec::new(),
            seconds,
        })
    }
}

pub fn explain(
    model: &Path,
    source: &Path,
    options: &Explaining,
    progress: &dyn Progress,
) -> Result<Explanation> {
    let (checkpoint, table) = (Checkpoint::load(model)?, Table::open(source, &options.reading)?);
    options.out.as_deref().map(folder::require_empty).transpose()?;
    table.notices.iter().for_each(|notice| progress.notice(notice));
    let (all, model) = (checkpoint.schema.bind(&table)?.inputs, &checkpoint.model);
    let pool = match (&options.background, &checkpoint.training) {
        (Some(path), _) => {
            checkpoint
                .schema
                .bind(&Table::open(path, &Reading { sheet: None, ..options.reading.clone() })?)?
                .inputs
        }
        (None, Some(training)) => training.clone(),
        (None, None) => {
            progress.notice("this model keeps no training rows, so DATA is the background; --background names another");
            all.clone()
        }
    };
    let set = |names: &String| {
        if names == "correlated" {
            correlated(&pool)
        } else {
            vec![names.split(',').map(String::from).collect()]
        }
    };
    let players = Players::new(&all, &options.join.iter().flat_map(set).collect::<Vec<_>>())?;
    let size = JobSize {
        members: Recipe::of(model.kind, model.params.clone()).gpu_members(all.rows),
        rows: all.rows,
    };
    let device = Device::open(options.compute.device.unwrap_or_default(), size)?;
    model
        .kind
        .fallback_notice(&model.params, &device)
        .iter()
        .for_each(|notice| progress.notice(notice));
    let explainer = Explainer {
        model,
        players: &players,
        seed: Seed(options.splitting.seed()),
        device: &device,
    };
    let (permutation, reduction) = options.refit(&checkpoint, &table, explainer, progress)?;
    let mut explanation =
        options.describe(explainer, &checkpoint.schema.target, [&all, &pool], progress)?;
    permutation.iter().for_each(|all| explanation.add_permutation(all));
    (explanation.stability, explanation.reduction) = (Stability::of(&reduction), reduction);
    if let Some(out) = &options.out {
        for (name, text) in explanation.tables(&all.names()) {
            text.save(&out.join(format!("{name}.csv")))?;
        }
    }
    Ok(explanation)
}
