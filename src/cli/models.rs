use serde_json::json;

use super::output;
use crate::Result;
use crate::models::{Description, KINDS, Kind};

/// List the models, with every hyperparameter and its default
#[derive(clap::Args)]
#[command(after_help = "Example:\n  subgrade models lstm")]
pub struct Arguments {
    /// Only these models
    names: Vec<String>,
}

fn as_json(kind: &Kind) -> Result<serde_json::Value> {
    let (Description { name, summary, paths, hyperparameters, space, .. }, defaults) =
        (kind.description, json!(kind.params([])?));
    let rows = hyperparameters.iter().map(|own| json!({ "name": own.name, "default": defaults[own.name], "values": own.domain.to_string(), "help": own.help }));
    Ok(
        json!({ "name": name, "summary": summary, "devices": paths, "params": defaults, "space": space.parse::<toml::Table>().ok(), "formula": kind.has_formula, "hyperparameters": rows.collect::<Vec<_>>() }),
    )
}

fn as_text(kind: &Kind) -> String {
    let Description { name, summary, paths, hyperparameters, space, .. } = kind.description;
    let devices: Vec<String> =
        paths.iter().map(|path| format!("{path:?}").to_lowercase()).collect();
    let mut text = format!("{name}: {summary} ({})\n", devices.join(", "));
    if !hyperparameters.is_empty() {
        let rows = hyperparameters.iter().map(|own| {
            vec![
                format!("  {}", own.name),
                own.default.into(),
                format!("{} [{}]", own.help, own.domain),
            ]
        });
        text += &output::table(&["  key", "default", "meaning"], rows, 3);
        text += "  tune searches:\n";
        text.extend(space.trim().lines().map(|line| format!("    {}\n", line.trim())));
    }
    text
}

impl Arguments {
    pub fn run(self, json: bool) -> Result<()> {
        let named: Vec<&Kind> =
            self.names.iter().map(|name| Kind::named(name)).collect::<Result<_>>()?;
        let kinds = if named.is_empty() { KINDS.iter().collect() } else { named };
        if json {
            output::print_json(
                &json!({ "models": kinds.into_iter().map(as_json).collect::<Result<Vec<_>>>()? }),
            )
        } else {
            output::print(kinds.into_iter().map(as_text).collect::<Vec<_>>().join("\n"))
        }
    }
}
