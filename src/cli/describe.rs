use std::path::PathBuf;

use super::output::{self, figure, ratio};
use crate::Result;
use crate::data::describe::{ColumnSummary, Correlations, Summary};
use crate::data::{Decimal, Reading, Selection, Table};

/// Pairs of inputs that correlate this well are listed, up to a screenful.
const STRONG: f64 = 0.8;
const MOST_PAIRS: usize = 15;

/// Show how a table was read, its statistics and its traps; --target is optional
#[derive(clap::Args)]
#[command(after_help = "Example:\n  subgrade describe tests.xlsx --sheet CBR --target CBR")]
pub struct Arguments {
    /// A file, `-` for standard input, or a built-in table: cbr (synthetic) or concrete
    data: PathBuf,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    reading: Reading,
}

fn heading(summary: &Summary) -> String {
    let reading = &summary.reading;
    let parts = [
        reading.sheet.as_ref().map(|sheet| format!("sheet `{sheet}`")),
        reading.encoding.map(|encoding| format!("{encoding} text")),
        reading.separator.map(|separator| format!("cells parted by {separator:?}")),
        reading.decimal.map(|mark| {
            if mark == Decimal::Comma { "decimal commas" } else { "decimal points" }.into()
        }),
        Some(format!("the header in row {}", reading.header_row)),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    format!(
        "{}: {} rows × {} columns\nread as {}\n",
        summary.data,
        summary.rows,
        summary.columns.len(),
        parts.join(", ")
    )
}

fn columns(summary: &Summary) -> String {
    let Correlations { columns, pearson, spearman } = &summary.correlations;
    let has_target = summary.columns.iter().any(|column| column.role == "target");
    let row = |column: &ColumnSummary| {
        let place = columns
            .iter()
            .position(|name| *name == column.name)
            .filter(|_| column.role == "input" && has_target);
        let with_target = |matrix: &[Vec<Option<f64>>]| {
            ratio(place.and_then(|place| matrix[place][columns.len() - 1]))
        };
        let kind = if column.kind == "category" {
            format!("{} levels", column.distinct)
        } else {
            column.kind.into()
        };
        let mut cells =
            vec![column.name.clone(), column.role.into(), kind, column.missing.to_string()];
        cells.extend([column.mean, column.sd, column.min, column.median, column.max].map(figure));
        cells.push(column.zero_share.map_or("-".into(), |share| format!("{:.0}%", 100.0 * share)));
        cells.extend([
            if column.vif_infinite { "infinite".into() } else { figure(column.vif) },
            with_target(pearson),
            with_target(spearman),
        ]);
        cells
    };
    let header = [
        "column", "role", "kind", "missing", "mean", "SD", "min", "median", "max", "zeros", "VIF",
        "Pearson", "Spearman",
    ];
    output::table(&header, summary.columns.iter().map(row), 3)
}

fn findings(summary: &Summary) -> Vec<String> {
    let Correlations { columns, pearson, spearman } = &summary.correlations;
    let inputs =
        columns.len() - usize::from(summary.columns.iter().any(|column| column.role == "target"));
    let mut pairs: Vec<(f64, usize, usize)> = (0..inputs)
        .flat_map(|a| {
            (0..a).filter_map(move |b| Some((pearson[a][b].filter(|r| r.abs() >= STRONG)?, b, a)))
        })
        .collect();
    pairs.sort_by(|a, b| b.0.abs().total_cmp(&a.0.abs()));
    let pair = |&(r, a, b): &(f64, usize, usize)| {
        format!(
            "{} and {} correlate: Pearson {r:.3}, Spearman {}.",
            columns[a],
            columns[b],
            ratio(spearman[a][b])
        )
    };
    let mut lines: Vec<String> = pairs.iter().take(MOST_PAIRS).map(pair).collect();
    let replicates = &summary.replicates;
    lines.push(match (replicates.sets, replicates.noise_rmse) {
        (0, _) => "No two rows have equal inputs.".into(),
        (sets, None) => format!("{} rows are replicates, in {sets} sets.", replicates.rows),
        (sets, noise) => format!(
            "{} rows are replicates, in {sets} sets. Their scatter is a noise floor: RMSE {}, R² {} at best.",
            replicates.rows,
            figure(noise),
            ratio(replicates.r2_ceiling)
        ),
    });
    lines.push(summary.families.as_ref().map_or(
        "No families of rows were found.".into(),
        |families| {
            format!(
                "The rows form {} families with equal {}; `cv` also scores unseen ones.",
                families.count,
                families.columns.join(", ")
            )
        },
    ));
    lines.extend(summary.linear_fit.map(|fit| {
        format!(
            "Least squares on the inputs has {} parameters, AIC {:.1} and BIC {:.1}.",
            fit.parameters, fit.aic, fit.bic
        )
    }));
    lines.extend(summary.notices.iter().map(|notice| format!("note: {notice}")));
    lines
}

impl Arguments {
    pub fn run(self, json: bool) -> Result<()> {
        let summary = Summary::new(&Table::open(&self.data, &self.reading)?, &self.selection)?;
        if json {
            return output::print_json(&summary);
        }
        output::print(
            [vec![heading(&summary), columns(&summary)], findings(&summary)].concat().join("\n")
                + "\n",
        )
    }
}
