//! Synthetic tables, and short ways to fit models on them.

use std::io::Write;

use subgrade::data::{Dataset, Reading, Selection, Table};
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

pub fn all_rows(data: &Dataset) -> Vec<usize> {
    (0..data.rows()).collect()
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
    model.predict(&data.inputs, &all_rows(data), device).unwrap()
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
