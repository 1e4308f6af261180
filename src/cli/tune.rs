use std::path::PathBuf;

use super::output::{self, Terminal, figure, ratio};
use crate::Result;
use crate::study::{self, Options, Sweeping, Swept};
use crate::tune::Trial;

const SHOWN: usize = 5;

/// Search hyperparameters; with --out the sweep is stored, and the same command resumes it
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  subgrade tune tests.csv --target CBR --model xgb --trials 100 --out sweep\n  \
                  subgrade train tests.csv --target CBR --params sweep",
    mut_arg("tune", |own| own.hide(true)),
    mut_arg("inner_folds", |own| own.hide(true))
)]
pub struct Arguments {
    /// A file, `-` for standard input, or a built-in table
    data: PathBuf,
    #[command(flatten)]
    options: Options,
    #[command(flatten, next_help_heading = "Sweep")]
    sweeping: Sweeping,
}

fn leaders(swept: &Swept) -> String {
    let mut ranked: Vec<&Trial> =
        swept.all.iter().filter(|trial| trial.figure(swept.metric).is_some()).collect();
    ranked.sort_by(|a, b| {
        swept.metric.error(a.score.cv.as_ref()).total_cmp(&swept.metric.error(b.score.cv.as_ref()))
    });
    ranked.dedup_by_key(|trial| &trial.score.configuration);
    let metric = swept.metric.to_string();
    let header = ["trial", "model", &metric, "R²"]
        .into_iter()
        .chain(swept.searched.iter().map(String::as_str));
    let row = |trial: &&Trial| {
        let own = &trial.score.configuration;
        let lead = [
            trial.trial.to_string(),
            own.model.clone(),
            figure(trial.figure(swept.metric)),
            ratio(trial.score.cv.and_then(|cv| cv.r2)),
        ];
        lead.into_iter()
            .chain(
                swept
                    .searched
                    .iter()
                    .map(|name| own.params.get(name).map_or("-".into(), ToString::to_string)),
            )
            .collect()
    };
    output::table(&header.collect::<Vec<_>>(), ranked.iter().take(SHOWN).map(row), 2)
}

pub fn print(swept: &Swept, json: bool) -> Result<()> {
    if json {
        return output::print_json(swept);
    }
    let Swept { trials, fitted, failed, pruned, device, note, fingerprint, .. } = swept;
    let part =
        swept.shard.map(|own| format!("shard {}/{}: ", own.index, own.count)).unwrap_or_default();
    let search = format!("{:?}", swept.search).to_lowercase();
    let mut text = format!(
        "{part}{trials} trials of {search} search on {device}: {fitted} fitted now, {failed} failed, {pruned} pruned\n\n"
    );
    text += &format!("{}\nNote: {note}.\nfingerprint {fingerprint}\n", leaders(swept));
    text.extend(swept.out.iter().map(|out| format!("results in {}\n", out.display())));
    output::print(text)
}

impl Arguments {
    pub fn run(self, json: bool) -> Result<()> {
        print(
            &self
                .options
                .compute
                .install(|| study::tune(&self.data, &self.options, &self.sweeping, &Terminal))?,
            json,
        )
    }
}
