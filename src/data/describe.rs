//! What a table holds, and its traps. These types are also the JSON of `describe`.

use serde::Serialize;

use super::split::gather;
use super::{
    Column, CsvText, Dataset, Decimal, Encoder, Encoding, LeftOut, Selection, Table, figure_cell,
};
use crate::Result;
use crate::numeric::inference::{InformationCriteria, variance_inflation};
use crate::numeric::solve::least_squares;
use crate::numeric::stats::{
    mean, median, pearson, quantile, ranks, sample_deviation, skewness, sorted, spearman, variance,
};

/// Correlations and VIF are given for this many number columns, since they grow with the square.
const MOST_CORRELATED: usize = 200;

#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub data: String,
    pub rows: usize,
    /// Those that pass the filter and have a target.
    pub rows_used: usize,
    pub reading: HowRead,
    pub columns: Vec<ColumnSummary>,
    pub correlations: Correlations,
    pub replicates: Replicates,
    pub families: Option<FamilySummary>,
    /// Of least squares on all inputs, on the rows that it was fitted to.
    pub linear_fit: Option<InformationCriteria>,
    pub left_out: Vec<LeftOut>,
    pub notices: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct HowRead {
    pub sheet: Option<String>,
    pub encoding: Option<&'static str>,
    pub separator: Option<char>,
    pub decimal: Option<Decimal>,
    pub header_row: usize,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct ColumnSummary {
    pub name: String,
    pub kind: &'static str,
    /// `target`, `input` or `unused`.
    pub role: &'static str,
    pub count: usize,
    pub missing: usize,
    pub distinct: usize,
    pub mean: Option<f64>,
    pub sd: Option<f64>,
    pub min: Option<f64>,
    pub q25: Option<f64>,
    pub median: Option<f64>,
    pub q75: Option<f64>,
    pub max: Option<f64>,
    pub skewness: Option<f64>,
    pub zero_share: Option<f64>,
    /// Among the number inputs. JSON has no infinity, so `vif_infinite` says where it is.
    pub vif: Option<f64>,
    pub vif_infinite: bool,
    /// A category's commonest levels, with their counts.
    pub levels: Vec<(String, usize)>,
}

/// Among the number inputs and, last, the target. Each pair uses the rows that have both.
#[derive(Clone, Debug, Serialize)]
pub struct Correlations {
    pub columns: Vec<String>,
    pub pearson: Vec<Vec<Option<f64>>>,
    pub spearman: Vec<Vec<Option<f64>>>,
}

/// Rows with equal inputs.
#[derive(Clone, Debug, Serialize)]
pub struct Replicates {
    pub sets: usize,
    pub rows: usize,
    /// The pooled standard deviation within the sets: the RMSE that no model can expect to beat.
    pub noise_rmse: Option<f64>,
    /// The R² of a model that errs by just that.
    pub r2_ceiling: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct FamilySummary {
    pub columns: Vec<String>,
    pub count: usize,
    /// Whether `--group` named them.
    pub named: bool,
}

impl FamilySummary {
    pub fn of(data: &Dataset) -> Option<Self> {
        data.families.as_ref().map(|families| Self {
            columns: families.names(),
            count: families.count,
            named: families.named,
        })
    }
}

impl ColumnSummary {
    fn new(column: &Column, role: &'static str) -> Self {
        let values = sorted(column.values.iter().copied());
        let runs = || values.chunk_by(|a, b| a == b);
        let common = Self {
            name: column.name.clone(),
            role,
            count: values.len(),
            missing: column.missing(),
            distinct: runs().count(),
            ..Self::default()
        };
        if let Some(levels) = &column.levels {
            let mut levels: Vec<_> =
                runs().map(|run| (levels[run[0] as usize].clone(), run.len())).collect();
            levels.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
            levels.truncate(20);
            return Self { kind: "category", levels, ..common };
        }
        let defined = |figure: f64| Some(figure).filter(|figure| figure.is_finite());
        let [min, q25, median, q75, max] =
            [0.0, 0.25, 0.5, 0.75, 1.0].map(|share| defined(quantile(&values, share)));
        let zero_share = defined(
            values.iter().filter(|&&value| value == 0.0).count() as f64 / values.len() as f64,
        );
        Self {
            kind: "number",
            mean: defined(mean(&values)),
            sd: sample_deviation(&values),
            min,
            q25,
            median,
            q75,
            max,
            skewness: skewness(&values),
            zero_share,
            ..common
        }
    }
}

impl Correlations {
    fn new(columns: &[&Column]) -> Self {
        let ranked: Vec<Option<Vec<f64>>> = columns
            .iter()
            .map(|column| (column.missing() == 0).then(|| ranks(&column.values)))
            .collect();
        let both = |a: usize, b: usize| match (&ranked[a], &ranked[b]) {
            (Some(ours), Some(theirs)) => {
                (pearson(&columns[a].values, &columns[b].values), pearson(ours, theirs))
            }
            _ => {
                let shared = columns[a]
                    .values
                    .iter()
                    .zip(&columns[b].values)
                    .filter(|(a, b)| !a.is_nan() && !b.is_nan());
                let (ours, theirs): (Vec<f64>, Vec<f64>) = shared.unzip();
                (pearson(&ours, &theirs), spearman(&ours, &theirs))
            }
        };
        let lower: Vec<Vec<_>> =
            (0..columns.len()).map(|a| (0..=a).map(|b| both(a, b)).collect()).collect();
        let (pearson, spearman) = (0..columns.len())
            .map(|a| (0..columns.len()).map(|b| lower[a.max(b)][a.min(b)]).unzip())
            .unzip();
        Self {
            columns: columns.iter().map(|column| column.name.clone()).collect(),
            pearson,
            spearman,
        }
    }
}

impl Replicates {
    fn new(data: &Dataset) -> Self {
        let sets: Vec<Vec<usize>> = gather(&data.replicates(), &data.all_rows())
            .into_iter()
            .filter(|set| set.len() > 1)
            .collect();
        let rows: usize = sets.iter().map(Vec::len).sum();
        let squares = |set: &Vec<usize>| {
            variance(&data.target.at(set).collect::<Vec<_>>()) * set.len() as f64
        };
        let noise = (rows > 0 && !data.target.values.is_empty())
            .then(|| sets.iter().map(squares).sum::<f64>() / (rows - sets.len()) as f64);
        let r2_ceiling = noise
            .map(|noise| 1.0 - noise / variance(&data.target.values))
            .filter(|r2| r2.is_finite());
        Self { sets: sets.len(), rows, noise_rmse: noise.map(f64::sqrt), r2_ceiling }
    }
}

fn linear_fit(data: &Dataset) -> Option<InformationCriteria> {
    let (rows, targets) = (data.all_rows(), &data.target.values);
    let encoder = Encoder::fit(&data.inputs, &rows, &Encoding::default());
    if targets.is_empty() || encoder.width() > MOST_CORRELATED {
        return None;
    }
    let design: Vec<Vec<f64>> =
        [vec![1.0; rows.len()]].into_iter().chain(encoder.columns(&data.inputs, &rows)).collect();
    let coefficients = least_squares(design.clone(), targets.clone());
    let fitted: Vec<f64> = rows
        .iter()
        .map(|&row| {
            design.iter().zip(&coefficients).map(|(column, slope)| slope * column[row]).sum()
        })
        .collect();
    InformationCriteria::new(
        targets,
        &fitted,
        1 + coefficients[1..].iter().filter(|&&slope| slope != 0.0).count(),
    )
}

impl Summary {
    /// The columns' statistics and their correlations, by name.
    pub fn tables(&self) -> [(&'static str, CsvText); 2] {
        let mut columns = CsvText::new([
            "column", "role", "kind", "count", "missing", "mean", "sd", "min", "q25", "median",
            "q75", "max", "skewness", "vif",
        ]);
        for own in &self.columns {
            let figures = [
                Some(own.count as f64),
                Some(own.missing as f64),
                own.mean,
                own.sd,
                own.min,
                own.q25,
                own.median,
                own.q75,
                own.max,
                own.skewness,
                own.vif,
            ];
            columns.row(
                [&own.name, own.role, own.kind]
                    .map(String::from)
                    .into_iter()
                    .chain(figures.map(figure_cell)),
            );
        }
        let (Correlations { columns: names, pearson, spearman }, mut pairs) =
            (&self.correlations, CsvText::new(["first", "second", "pearson", "spearman"]));
        for (a, b) in (0..names.len()).flat_map(|b| (0..b).map(move |a| (a, b))) {
            pairs.row([
                names[a].clone(),
                names[b].clone(),
                figure_cell(pearson[a][b]),
                figure_cell(spearman[a][b]),
            ]);
        }
        [("columns", columns), ("correlations", pairs)]
    }

    /// The target is optional here.
    pub fn new(table: &Table, selection: &Selection) -> Result<Self> {
        let table = selection.preparation.apply(table)?;
        let data = Dataset::assemble(&table, selection)?;
        let mut notices = data.notices.clone();
        let mut numbers: Vec<&Column> =
            data.inputs.columns.iter().filter(|column| column.levels.is_none()).collect();
        if numbers.len() > MOST_CORRELATED {
            numbers.truncate(MOST_CORRELATED);
            notices.push(format!(
                "correlations and VIF cover the first {MOST_CORRELATED} number inputs"
            ));
        }
        let filled = |column: &&Column| {
            let middle = median(column.values.iter().copied()).unwrap_or(0.0);
            column.values.iter().map(|value| if value.is_nan() { middle } else { *value }).collect()
        };
        let inflation = variance_inflation(&numbers.iter().map(filled).collect::<Vec<_>>());

        let (mut columns, rows) = (Vec::new(), table.all_rows());
        for (index, name) in table.headers.iter().enumerate() {
            let input = data.inputs.columns.iter().find(|column| column.name == *name);
            let role = if input.is_some() {
                "input"
            } else if *name == data.target.name {
                "target"
            } else {
                "unused"
            };
            // A column that no model reads may hold anything.
            let typed = if input.is_some_and(|input| input.levels.is_some()) {
                None
            } else {
                table.typed(index, &rows).ok()
            };
            let vif = numbers
                .iter()
                .position(|column| column.name == *name)
                .and_then(|place| inflation[place]);
            let summary =
                ColumnSummary::new(&typed.unwrap_or_else(|| table.category(index, &rows)), role);
            columns.push(ColumnSummary {
                vif,
                vif_infinite: vif == Some(f64::INFINITY),
                ..summary
            });
        }
        numbers.extend(Some(&data.target).filter(|target| !target.values.is_empty()));
        Ok(Self {
            data: table.name.clone(),
            rows: table.rows(),
            rows_used: data.rows(),
            reading: table.how_read(),
            columns,
            correlations: Correlations::new(&numbers),
            replicates: Replicates::new(&data),
            families: FamilySummary::of(&data),
            linear_fit: linear_fit(&data),
            left_out: data.left_out.clone(),
            notices,
        })
    }
}
