//! Synthetic tables, and short ways to fit models on them.

use std::io::Write;

use subgrade::data::{Column, Dataset, Inputs, Reading, Selection, Table};
use subgrade::models::{Fitted, Kind, Member, Silent};
use subgrade::numeric::random::Seed;
use subgrade::tensor::{Device, DeviceChoice, JobSize, adapters};

/// `y = 3a + b² + an effect of soil + noise`, with a few cells of `b` missing.
pub fn lab_csv(rows: usize) -> String {
    let mut stream = Seed(7).stream();
    let mut text = String::from("a,b,soil,y\n");
    for row in 0..rows {
        let (a, b, soil) = (stream.between(0.0, 4.0), stream.between(-2.0, 2.0), stream.below(3));
        let y = 3.0 * a + b * b + 2.0 * soil as f64 + 0.1 * stream.normal();
        let b = if row % 29 == 28 { String::new() } else { format!("{b:.2}") };
        text += &format!("{a:.2},{b},{},{y:.2}\n", ["clay", "sand", "silt"][soil]);
    }
    text
}

pub fn table(csv: impl AsRef<[u8]>) -> subgrade::Result<Table> {
    Table::from_bytes("test.csv", csv.as_ref(), &Reading::default())
}

/// The target is `y`.
pub fn dataset(csv: impl AsRef<[u8]>) -> subgrade::Result<Dataset> {
    Dataset::new(&table(csv)?, &Selection { target: Some("y".into()), ..Selection::default() })
}

/// With every other column as an input, even one that copies the target.
pub fn unscreened(csv: impl AsRef<[u8]>) -> Dataset {
    let table = table(csv).unwrap();
    let features = table.headers.iter().filter(|name| *name != "y").cloned().collect();
    Dataset::new(&table, &Selection { target: Some("y".into()), features, ..Selection::default() })
        .unwrap()
}

/// `settings` are `key=value` words. Those that the model does not have are passed over.
pub fn member(
    kind: &Kind,
    rows: impl IntoIterator<Item = usize>,
    settings: &str,
    seed: u64,
) -> Member {
    let is_known = |(key, _): &(&str, &str)| {
        kind.description.hyperparameters.iter().any(|own| own.name == *key)
    };
    let settings =
        settings.split_whitespace().filter_map(|word| word.split_once('=')).filter(is_known);
    Member {
        rows: rows.into_iter().collect(),
        params: kind.params(settings).unwrap(),
        seed: Seed(seed),
        labels: None,
    }
}

pub fn fit(
    kind: &'static Kind,
    data: &Dataset,
    members: &[Member],
    device: &Device,
) -> Vec<Fitted> {
    kind.fit(data, members, device, &Silent::observer())
        .unwrap()
        .into_iter()
        .map(Result::unwrap)
        .collect()
}

pub fn predict(model: &Fitted, data: &Dataset, device: &Device) -> Vec<f64> {
    model.predict(&data.inputs, &data.all_rows(), device).unwrap()
}

/// The first adapter, or `None` after saying that the test is skipped.
pub fn gpu() -> Option<Device> {
    if adapters().is_empty() {
        assert!(std::env::var_os("SUBGRADE_REQUIRE_GPU").is_none(), "no GPU adapter was found");
        // Written directly, because the test runner hides what a passing test prints.
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        std::io::stderr()
            .write_all(format!("skipped {test}: no GPU adapter\n").as_bytes())
            .unwrap();
        return None;
    }
    Some(Device::open(DeviceChoice::Gpu(0), JobSize::default()).unwrap())
}

pub fn ndarray() -> Option<Device> {
    cfg!(feature = "ndarray")
        .then(|| Device::open(DeviceChoice::Ndarray, JobSize::default()).unwrap())
}

/// Fits a named model on some rows on the CPU. Unlike [`member`], it refuses an unknown setting.
pub fn fitted(
    name: &str,
    data: &Dataset,
    rows: impl IntoIterator<Item = usize>,
    settings: &str,
) -> Fitted {
    let kind = Kind::named(name).unwrap();
    kind.params(settings.split_whitespace().filter_map(|word| word.split_once('='))).unwrap();
    fit(kind, data, &[member(kind, rows, settings, 1)], &Device::cpu()).remove(0)
}

/// A synthetic table of inputs `x0`, `x1`, ... uniform on 0 to 1, with `law` of them and of a standard normal draw.
pub fn from_law(rows: usize, inputs: usize, law: impl Fn(&[f64], f64) -> f64) -> Dataset {
    let mut stream = Seed(rows as u64).stream();
    let mut text = (0..inputs).map(|input| format!("x{input},")).collect::<String>() + "y\n";
    for _ in 0..rows {
        let x: Vec<f64> = (0..inputs).map(|_| stream.unit()).collect();
        text += &format!(
            "{}{}\n",
            x.iter().map(|x| format!("{x},")).collect::<String>(),
            law(&x, stream.normal())
        );
    }
    unscreened(text)
}

/// Predictions for rows given by their inputs, in the order of the dataset's.
pub fn predict_at(model: &Fitted, points: &[Vec<f64>], device: &Device) -> Vec<f64> {
    let column = |input: usize| Column {
        name: String::new(),
        levels: None,
        values: points.iter().map(|point| point[input]).collect(),
    };
    let inputs = Inputs { columns: (0..points[0].len()).map(column).collect(), rows: points.len() };
    model.predict(&inputs, &(0..points.len()).collect::<Vec<_>>(), device).unwrap()
}

/// The RMSE on the last third of the rows of a fit on the rest.
pub fn held_out_rmse(name: &str, data: &Dataset, settings: &str) -> f64 {
    let (model, held_out): (_, Vec<usize>) = (
        fitted(name, data, 0..data.rows() * 2 / 3, settings),
        (data.rows() * 2 / 3..data.rows()).collect(),
    );
    subgrade::evaluate::Metrics::of_rows(
        data,
        &held_out,
        &model.predict(&data.inputs, &held_out, &Device::cpu()).unwrap(),
    )
    .rmse
}

pub fn diagnostic(model: &Fitted, name: &str) -> f64 {
    model.diagnostics().into_iter().find(|(own, _)| *own == name).unwrap().1
}
