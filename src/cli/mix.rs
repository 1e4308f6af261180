use std::path::PathBuf;

use rayon::prelude::*;

use super::output::{self, figure};
use crate::Result;
use crate::checkpoint::Checkpoint;
use crate::mix::{Advice, Brief, Mixing, Recipe};
use crate::study::Compute;
use crate::tensor::{Device, JobSize};

/// Find the cheapest recipe whose prediction bound meets a requirement
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  subgrade mix cbr.safetensors --given soils.csv --vary OPC,RHA --cost OPC=120,RHA=30 \\\n      --require 30 --known tests.csv"
)]
pub struct Arguments {
    /// Files that `train` or `run` saved; each needs a requirement
    #[arg(required = true, value_name = "MODEL")]
    models: Vec<PathBuf>,
    #[command(flatten)]
    options: Mixing,
    #[command(flatten)]
    compute: Compute,
}

fn table(recipes: &[Recipe]) -> String {
    let Some(first) = recipes.first() else { return String::new() };
    let targets = first.predictions.iter().flat_map(|own| [own.target.as_str(), "lower", "upper"]);
    let header: Vec<&str> =
        first.values.iter().map(|(name, _)| name.as_str()).chain(["cost"]).chain(targets).collect();
    let row = |own: &Recipe| {
        let figures = own.predictions.iter().flat_map(|own| {
            [Some(own.prediction.prediction), own.prediction.lower, own.prediction.upper]
        });
        own.values
            .iter()
            .map(|(_, value)| value.to_string())
            .chain([Some(own.cost)].into_iter().chain(figures).map(figure))
            .collect()
    };
    output::table(&header, recipes.iter().map(row), 0)
}

fn text(advice: &Advice, is_alone: bool) -> String {
    let mut parts = Vec::from_iter((!is_alone).then(|| format!("== Soil {} ==\n", advice.row)));
    parts.extend(advice.recipe.iter().map(|own| {
        format!("The cheapest recipe that qualifies:\n{}", table(std::slice::from_ref(own)))
    }));
    parts.extend(advice.reason.iter().map(|reason| format!("No recipe qualifies: {reason}.\n")));
    let notes =
        advice.recipe.iter().chain(&advice.trade_off).take(1).flat_map(|own| &own.predictions);
    parts.extend(
        notes
            .filter(|own| !own.prediction.note.is_empty())
            .map(|own| format!("Note on {}: {}.\n", own.target, own.prediction.note)),
    );
    for (title, recipes) in [
        ("What more money buys", &advice.trade_off),
        ("The tests that would teach most; pass their results as --known", &advice.test_next),
    ] {
        parts.extend((!recipes.is_empty()).then(|| format!("{title}:\n{}", table(recipes))));
    }
    parts.join("\n")
}

impl Arguments {
    pub fn run(self, json: bool) -> Result<()> {
        let checkpoints: Vec<Checkpoint> =
            self.models.iter().map(|path| super::predict::load(path)).collect::<Result<_>>()?;
        let device = Device::open(self.compute.device.unwrap_or_default(), JobSize::default())?;
        let (all, notices) = self.compute.install(|| {
            let brief = Brief::new(&checkpoints, &self.options, &device)?;
            brief.notices.iter().for_each(|notice| output::remark("note", notice));
            let all: Vec<Result<Advice>> =
                (0..brief.soils.rows()).into_par_iter().map(|soil| brief.advise(soil)).collect();
            Ok((all.into_iter().collect::<Result<Vec<_>>>()?, brief.notices))
        })?;
        if json {
            output::print_json(&serde_json::json!({ "soils": all, "notices": notices }))
        } else {
            output::print(
                all.iter()
                    .map(|advice| text(advice, all.len() == 1))
                    .collect::<Vec<_>>()
                    .join("\n"),
            )
        }
    }
}
