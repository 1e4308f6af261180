//! Seeded mutation of what our own parsers read: cells, formulas, `--set`, studies and checkpoints.
//!
//! `SUBGRADE_FUZZ_ROUNDS` asks for more rounds. `.ci/run` does so, under caps on memory and time.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use safetensors::SafeTensors;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use subgrade::checkpoint::Checkpoint;
use subgrade::data::{Dataset, Reading, Selection, Table};
use subgrade::explain::{Explainer, Players, Settings};
use subgrade::formula::Expression;
use subgrade::models::{KINDS, Silent};
use subgrade::numeric::random::{Seed, Stream};
use subgrade::study::{self, Quiet, Study};
use subgrade::tensor::Device;

use crate::checkpoints::REFERENCE;
use crate::sandbox::Sandbox;

const PIECES: &str = "( ) ` \" ' , . .. : = - + ^ / e E % < > 0 9 é − ° \u{0} \u{a0} \n [ ] { } | 1e999 \
                      18446744073709551616 NaN inf not if( min( :log";

fn pick<T: Clone>(stream: &mut Stream, choices: &[T]) -> T {
    choices[stream.below(choices.len())].clone()
}

fn mutated(stream: &mut Stream, texts: &[&str]) -> String {
    let (mut text, pieces): (Vec<char>, Vec<&str>) =
        (pick(stream, texts).chars().collect(), PIECES.split(' ').collect());
    for _ in 0..stream.below(4) {
        let at = stream.below(text.len() + 1);
        let end = (at + stream.below(4)).min(text.len());
        let new = match stream.below(12) {
            0..3 => String::new(),
            3 => pick(stream, &pieces).repeat(3000),
            4 => pick(stream, texts).into(),
            _ => pick(stream, &pieces).into(),
        };
        text.splice(at..end, new.chars());
    }
    text.into_iter().collect()
}

/// No case may panic. Some must be taken and some refused, or the cases miss the parser.
fn fuzz<T: std::fmt::Debug>(make: impl Fn(&mut Stream) -> T, is_taken: impl Fn(&T) -> bool) {
    let rounds = std::env::var("SUBGRADE_FUZZ_ROUNDS").map_or(1500, |text| text.parse().unwrap());
    let (mut taken, mut crashes) = (0, Vec::new());
    for case in (0..rounds).map(|round| make(&mut Seed(round).stream())) {
        match catch_unwind(AssertUnwindSafe(|| is_taken(&case))) {
            Ok(is_taken) => taken += u64::from(is_taken),
            Err(_) => crashes.push(format!("{:.200}", format!("{case:?}"))),
        }
    }
    assert!(crashes.is_empty(), "{}", crashes.join("\n"));
    assert!((rounds / 50..rounds).contains(&taken), "{taken} of {rounds}");
}

fn specimens() -> Table {
    Table::open(&Path::new(REFERENCE).join("specimens.csv"), &Reading::default()).unwrap()
}

#[test]
fn no_cell_makes_the_reader_panic() {
    let cells = ["1,234.5", "-3,5 %", "12 kPa", "<0.1", "1e-3", "NP", "2 000", "1–2", "(4)", "n/a"];
    let selection = Selection { target: Some("y".into()), ..Selection::default() };
    fuzz(
        |stream| [(); 2].map(|()| mutated(stream, &cells).replace('"', "\"\"")),
        |[a, b]| {
            let text = format!("x,y\n1,2\n\"{a}\",3\n4,\"{b}\"\n5,7\n6,1\n");
            Table::from_bytes("t", text.as_bytes(), &Reading::default())
                .and_then(|table| Dataset::new(&table, &selection))
                .is_ok()
        },
    );
}

#[test]
fn no_formula_makes_the_parser_panic() {
    let formulas = [
        "-PI^2 / (1 + `PI`)",
        "if(waste == \"ash\" and not missing(PI), ln(PI), 1e3)",
        "min(1, -2) >= abs(PI) or 0",
    ];
    let table = specimens();
    fuzz(
        |stream| mutated(stream, &formulas),
        |text| {
            text.parse::<Expression>()
                .map(|own| (own.text(Some(3)), table.evaluate(&own, "fuzz")))
                .is_ok()
        },
    );
}

#[test]
fn no_setting_or_study_makes_the_resolver_panic() {
    let settings = [
        "xgb.max_depth=2..7",
        "xgb.learning_rate=0.01..0.3:log",
        "ann.hidden=16,32",
        "ann.activation=tanh",
        "xgb.monotone_constraints=PI:1",
    ];
    let studies = [
        "folds = 3",
        "derive = { a = \"PI - 1\" }",
        "[space.xgb]\nmax_depth = { min = 2, max = 7, steps = 3 }",
        "[feature-sets]\na = [\"PI\"]",
        "repeats = 2\ntest-share = 0.2",
    ];
    let (path, sandbox) = (Path::new(REFERENCE).join("specimens.csv"), Sandbox::new());
    fuzz(
        |stream| {
            if stream.below(2) == 0 {
                (mutated(stream, &settings), String::new())
            } else {
                (settings[0].into(), mutated(stream, &studies))
            }
        },
        |(setting, text)| {
            let mut flags = Study { data: Some(path.clone()), ..Study::default() };
            flags.options.modelling.set.push(setting.clone());
            let lead = "target = \"CBR\"\nmodel = [\"xgb\", \"ann\"]\ntune = [\"all\"]\ndevice = \"cpu\"\n";
            std::fs::write(sandbox.path("s.toml"), lead.to_owned() + text).unwrap();
            Study::open(Some(&sandbox.path("s.toml")), &flags)
                .and_then(|own| study::resolve(&own, &Quiet))
                .is_ok()
        },
    );
}

/// Changes one place of a JSON value, and says which.
fn spoil(stream: &mut Stream, value: &mut Value) -> String {
    match value {
        Value::Object(all) if !all.is_empty() => {
            let place = stream.below(all.len());
            let (key, own) = all.iter_mut().nth(place).unwrap();
            format!(".{key}{}", spoil(stream, own))
        }
        Value::Array(all) if !all.is_empty() => {
            let place = stream.below(all.len());
            match stream.below(8) {
                0 => all.truncate(place),
                1 => all.push(all[place].clone()),
                _ => return format!("[{place}]{}", spoil(stream, &mut all[place])),
            }
            format!(" of {} items", all.len())
        }
        _ => {
            let odd =
                json!([0, 1, 2, 7, 999, 4e9 as u64, u64::MAX, -1.5, 1e308, null, "", "PI", true]);
            *value = pick(stream, odd.as_array().unwrap());
            format!(" = {value}")
        }
    }
}

/// A reference checkpoint with one thing changed, and with the checksum that goes with that.
fn forged(stream: &mut Stream) -> (String, Vec<u8>) {
    let name = KINDS[stream.below(KINDS.len())].name();
    let bytes = std::fs::read(format!("{REFERENCE}/v1/{name}.safetensors")).unwrap();
    let mut metadata = BTreeMap::from_iter(
        SafeTensors::read_metadata(&bytes).unwrap().1.metadata().clone().unwrap(),
    );
    let views = BTreeMap::from_iter(SafeTensors::deserialize(&bytes).unwrap().tensors());
    let mut arrays: Vec<Vec<u8>> = views.values().map(|view| view.data().into()).collect();
    let (place, key) = (
        stream.below(arrays.len().max(1)),
        pick(
            stream,
            &["model", "model", "model", "columns", "intervals", "adjustment", "array", "array"],
        ),
    );
    let change = match (metadata.get_mut(key), arrays.get_mut(place).filter(|own| !own.is_empty()))
    {
        (Some(text), _) => {
            let mut value = serde_json::from_str(text).unwrap();
            let change = spoil(stream, &mut value);
            *text = value.to_string();
            key.to_owned() + &change
        }
        (None, Some(array)) => {
            let (at, word) = (
                4 * stream.below(array.len() / 4),
                pick(stream, &[0, 1, 2, 77, 0x7ff0_0000, u32::MAX]),
            );
            array[at..at + 4].copy_from_slice(&word.to_le_bytes());
            format!("{} at {at} = {word}", views.keys().nth(place).unwrap())
        }
        (None, None) => "nothing".into(),
    };
    let mut hash = Sha256::new();
    metadata.remove("sha256");
    for (key, bytes) in metadata
        .iter()
        .map(|(key, text)| (key, text.as_bytes()))
        .chain(views.keys().zip(arrays.iter().map(Vec::as_slice)))
    {
        hash.update([key.as_bytes(), bytes].concat());
    }
    metadata.insert("sha256".into(), format!("{:x}", hash.finalize()));
    let tensors = views.iter().zip(&arrays).map(|((name, view), bytes)| {
        (name, TensorView::new(view.dtype(), view.shape().into(), bytes).unwrap())
    });
    (
        format!("{name}: {change}"),
        safetensors::serialize(tensors, Some(metadata.into_iter().collect())).unwrap(),
    )
}

#[test]
fn no_forged_checkpoint_makes_its_users_panic() {
    let (table, sandbox, device) = (specimens(), Sandbox::new(), &Device::cpu());
    let uses = |own: Checkpoint| {
        drop(own.formula().map(|formula| formula.text(None)));
        drop(own.known(&table, &table, device).and_then(|known| {
            own.estimate(&table, own.schema.bind(&table)?, Some(&known), device)
        }));
        own.predict(&table, device)?;
        let rows = own.schema.bind(&table)?.inputs.select(&[0, 9]);
        let explainer = Explainer {
            model: &own.model,
            players: &Players::new(&rows, &[])?,
            seed: Seed(0),
            device,
        };
        explainer.shap(&rows, &rows, Settings::default(), &Silent)
    };
    fuzz(
        |stream| {
            let (change, bytes) = forged(stream);
            std::fs::write(sandbox.path("m"), bytes).unwrap();
            change
        },
        |_| Checkpoint::load(&sandbox.path("m")).and_then(uses).is_ok(),
    );
}
