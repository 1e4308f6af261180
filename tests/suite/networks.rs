//! The cohort learner, and the kernels against the plain modules.

use std::sync::{Arc, Mutex};

use burn::tensor::activation::tanh;
use subgrade::Error;
use subgrade::data::{Encoder, Encoding, Inputs};
use subgrade::evaluate::Metrics;
use subgrade::models::neural::{self, Architecture, Dense, Neural, Start, check};
use subgrade::models::{Description, EpochReport, Kind, Member, Observer, Params, Silent, Values};
use subgrade::tensor::{Device, Form, Network};

use crate::tables::{dataset, fit, gpu, lab_csv, member, ndarray, predict};

const NETWORKS: [&str; 3] = ["lstm", "ann", "soft-gbdt"];

fn networks() -> [&'static Kind; 3] {
    NETWORKS.map(|name| Kind::named(name).unwrap())
}

fn assert_ops_agree(device: &Device, reference: &Device) {
    let findings = check::compare(device, reference).unwrap();
    assert!(findings.iter().all(|finding| finding.passed), "{findings:#?}");
    // Two implementations round differently, so equal bits would mean that one ran twice.
    let gradients =
        findings.iter().filter(|finding| finding.op == "gradient" && finding.difference > 0.0);
    assert_eq!(
        gradients.map(|finding| finding.model).collect::<Vec<_>>(),
        ["ann", "lstm", "soft-gbdt"]
    );
}

#[test]
fn the_simd_kernels_match_autodiff() {
    assert_ops_agree(&Device::cpu(), &Device::cpu().without_kernels());
    ndarray().inspect(|device| assert_ops_agree(&Device::cpu(), device));
}

#[test]
fn the_gpu_kernels_match_autodiff() {
    gpu().inspect(|device| assert_ops_agree(device, &Device::cpu().without_kernels()));
}

/// Each width from 1 to 20 meets another blocking of the product, and each depth other code.
#[test]
fn the_kernels_follow_the_plain_modules_at_every_width_depth_and_batch() {
    let data = dataset(lab_csv(75)).unwrap();
    let devices: Vec<Device> = [Device::cpu()].into_iter().chain(gpu()).collect();
    for kind in networks() {
        let shaped = |size: usize| {
            let (depth, batch) = (1 + size % 8, [75, 16, 33, 17, 40][size % 5]);
            // A batch of all rows has a mean target of 0, so the bias's first gradient would be
            // pure rounding. Inner rows take a few away.
            let patience = if batch == 75 { 5 } else { 0 };
            let settings = format!(
                "hidden={size} layers={} trees={} depth={depth} batch_size={batch} patience={patience}",
                1 + size % 2,
                1 + size % 5
            );
            member(
                kind,
                0..75,
                &format!(
                    "{settings} init=random band=8 epochs=2 ensemble=1 embedding={} activation=silu",
                    size % 4
                ),
                3,
            )
        };
        let members: Vec<Member> = (1..=20).chain([32, 33]).map(shaped).collect();
        let plain = Device::cpu().without_kernels();
        let expected: Vec<_> = fit(kind, &data, &members, &plain)
            .iter()
            .map(|model| predict(model, &data, &plain))
            .collect();
        for device in &devices {
            for (model, expected) in fit(kind, &data, &members, device).iter().zip(&expected) {
                let gap = Metrics::new(expected, &predict(model, &data, device)).rmse;
                // Adam turns a gradient that is all rounding into a step, so the gap is not 0.
                assert!(
                    gap < 5e-3,
                    "{} on {device} is {gap} off with {:?}",
                    kind.name(),
                    model.params
                );
            }
        }
    }
}

#[test]
fn fixed_weights_agree_on_any_number_of_rows_and_with_saturated_gates() {
    let data = dataset(lab_csv(9000)).unwrap();
    let others: Vec<Device> = [Device::cpu().without_kernels()].into_iter().chain(gpu()).collect();
    for kind in networks() {
        let trained = fit(
            kind,
            &data,
            &[member(kind, 0..50, "epochs=5 ensemble=1 hidden=4 trees=4 activation=tanh", 1)],
            &Device::cpu(),
        )
        .remove(0);
        let mut saturated = trained.state();
        for (_, array) in saturated
            .arrays
            .iter_mut()
            .filter(|(name, _)| !name.starts_with("embedding") && *name != "head")
        {
            let Values::F32(values) = &mut array.values else { continue };
            values[..array.shape[2]]
                .iter_mut()
                .zip([100.0, -100.0].iter().cycle())
                .for_each(|(bias, value)| *bias = *value);
        }
        for model in [subgrade::models::Fitted::from_state(&saturated, 3).unwrap(), trained] {
            for rows in [1, 64, 513, 9000].map(|count| (0..count).collect::<Vec<_>>()) {
                let expected = model.predict(&data.inputs, &rows, &Device::cpu()).unwrap();
                for device in &others {
                    let found = model.predict(&data.inputs, &rows, device).unwrap();
                    assert!(
                        Metrics::new(&expected, &found).rmse < 1e-4,
                        "{} on {device}",
                        kind.name()
                    );
                }
            }
        }
    }
}

#[derive(Default)]
struct Diary(Mutex<(Vec<EpochReport>, f64)>);

impl Observer for Diary {
    fn advance(&self, share: f64) {
        self.0.lock().unwrap().1 += share;
    }

    fn epoch(&self, reports: &[EpochReport]) {
        self.0.lock().unwrap().0.extend(reports);
    }
}

fn watch(settings: &str, device: &Device) -> (Vec<EpochReport>, Vec<f64>) {
    let (kind, data, diary) =
        (Kind::named("ann").unwrap(), dataset(lab_csv(60)).unwrap(), Arc::new(Diary::default()));
    let members = [member(kind, 0..60, &format!("ensemble=1 hidden=8 {settings}"), 1)];
    let model = kind
        .fit(&data, &members, device, &(diary.clone() as Arc<dyn Observer>))
        .unwrap()
        .remove(0)
        .unwrap();
    let (reports, progress) = diary.0.lock().unwrap().clone();
    assert!((progress - 1.0).abs() < 1e-9, "progress ended at {progress}");
    (reports, predict(&model, &data, device))
}

#[test]
fn early_stopping_waits_for_its_patience_and_returns_to_the_best_epoch() {
    for device in [Device::cpu()].into_iter().chain(gpu()).chain(ndarray()) {
        let common = "schedule=constant learning_rate=0.05 patience=4";
        let (reports, stopped) = watch(&format!("{common} epochs=500"), &device);
        let best = reports
            .iter()
            .min_by(|a, b| a.valid_loss.partial_cmp(&b.valid_loss).unwrap())
            .unwrap()
            .epoch;
        assert_eq!(reports.len(), best + 4);
        assert_eq!(watch(&format!("{common} epochs={best}"), &device).1, stopped);
    }
}

#[test]
fn without_patience_every_epoch_runs_along_the_schedule() {
    let (reports, _) = watch("patience=0 epochs=100 learning_rate=0.01", &Device::cpu());
    assert!(reports.len() == 100 && reports.iter().all(|report| report.valid_loss.is_none()));
    // Five epochs of warm-up, then half a cosine whose middle is at epoch 52.5.
    for (epoch, rate) in [(1, 0.001), (6, 0.01), (53, 0.005), (100, 0.0)] {
        assert!((reports[epoch - 1].learning_rate - rate).abs() < 1e-5, "epoch {epoch}");
    }
    assert!(reports[99].train_loss < reports[0].train_loss / 10.0);
}

#[test]
fn a_member_that_diverges_is_reported_and_harms_no_other() {
    let data = dataset(lab_csv(60)).unwrap();
    for (kind, device) in networks()
        .into_iter()
        .flat_map(|kind| [Device::cpu()].into_iter().chain(gpu()).map(move |device| (kind, device)))
    {
        let members = ["0.01", "1e8"].map(|rate| {
            member(kind, 0..60, &format!("epochs=4 ensemble=2 hidden=5 learning_rate={rate}"), 1)
        });
        let fits = kind.fit(&data, &members, &device, &Silent::observer()).unwrap();
        assert!(matches!(fits[1], Err(Error::Diverged { .. })), "{} on {device}", kind.name());
        assert_eq!(
            fits[0].as_ref().unwrap().state(),
            fit(kind, &data, &members[..1], &device)[0].state()
        );
    }
}

#[test]
fn an_ensemble_averages_networks_that_keep_their_seeds() {
    let (kind, data) = (Kind::named("ann").unwrap(), dataset(lab_csv(60)).unwrap());
    let members = [1, 3].map(|size| member(kind, 0..60, &format!("epochs=2 ensemble={size}"), 1));
    let models = fit(kind, &data, &members, &Device::cpu());
    let [one, three] = [0, 1]
        .map(|index| models[index].state().f32s("head", &[1 + 2 * index, 1, 49]).unwrap().to_vec());
    assert_eq!(one, three[..49]);
    assert_ne!(one, three[49..98]);
    assert_ne!(
        predict(&models[0], &data, &Device::cpu()),
        predict(&models[1], &data, &Device::cpu())
    );
}

#[test]
fn a_cohort_too_large_for_the_device_is_split_without_a_change() {
    let (kind, data) = (Kind::named("lstm").unwrap(), dataset(lab_csv(60)).unwrap());
    let members: Vec<_> =
        (0..3).map(|seed| member(kind, 0..60, "epochs=2 ensemble=3 hidden=4", seed)).collect();
    for device in [Device::cpu()].into_iter().chain(gpu()) {
        let (diary, small) = (Arc::new(Diary::default()), device.clone().with_memory(40_000));
        let split =
            kind.fit(&data, &members, &small, &(diary.clone() as Arc<dyn Observer>)).unwrap();
        let epochs: Vec<usize> =
            diary.0.lock().unwrap().0.iter().map(|report| report.epoch).collect();
        assert!(!epochs.is_sorted(), "one wave held every network");
        for (split, whole) in split.iter().zip(fit(kind, &data, &members, &device)) {
            assert_eq!(
                predict(split.as_ref().unwrap(), &data, &small),
                predict(&whole, &data, &device)
            );
        }
    }
}

#[test]
fn the_lstm_reads_in_the_order_given() {
    let kind = Kind::named("lstm").unwrap();
    let fitted = |csv: &str, settings: &str| {
        let data = dataset(csv).unwrap();
        predict(
            &fit(
                kind,
                &data,
                &[member(kind, 0..4, &format!("epochs=3 {settings}"), 1)],
                &Device::cpu(),
            )[0],
            &data,
            &Device::cpu(),
        )
    };
    let (forwards, backwards) =
        ("a,b,y\n1,9,1\n2,4,2\n3,7,4\n5,5,3\n", "b,a,y\n9,1,1\n4,2,2\n7,3,4\n5,5,3\n");
    assert_eq!(fitted(forwards, "order=b"), fitted(backwards, ""));
    assert_ne!(fitted(forwards, ""), fitted(backwards, ""));
}

/// A network that the tensor core has never heard of: one gated layer.
struct Gated;

impl Architecture for Gated {
    const DESCRIPTION: Description = Description {
        space: "",
        name: "gated",
        summary: "",
        version: 1,
        paths: neural::PATHS,
        hyperparameters: &[
            neural::EPOCHS.or("25"),
            neural::BATCH_SIZE,
            neural::LEARNING_RATE.or("0.05"),
            neural::SCHEDULE,
            neural::BETA2,
            neural::WEIGHT_DECAY,
            neural::DROPOUT,
            neural::PATIENCE.or("0"),
            neural::VALIDATION,
            neural::ENSEMBLE.or("2"),
        ],
    };

    fn encoding(_: &Params, _: &Inputs) -> Encoding {
        Encoding::default()
    }

    fn network(_: &Params, encoder: &Encoder) -> Network {
        let shapes = vec![("layer".into(), [1 + encoder.width(), 8]), neural::head(8)];
        Network::new(encoder.width(), Form::Plain, shapes, |_, mut matrices, inputs, _| {
            let head = Dense::head(&mut matrices);
            let sums = Dense::new(matrices.remove(0)).forward(inputs);
            head.forward(tanh(sums.clone()) * sums)
        })
    }

    fn initialise(start: &mut Start) {
        start.network.matrices.iter().for_each(|matrix| start.uniform_by_fan_in(matrix));
    }
}

#[test]
fn a_new_network_needs_only_a_forward_to_train_on_every_device() {
    static GATED: Kind = Kind::of::<Neural<Gated>>();
    let data = dataset(lab_csv(60)).unwrap();
    for device in [Device::cpu()].into_iter().chain(gpu()).chain(ndarray()) {
        let model = fit(&GATED, &data, &[member(&GATED, 0..60, "", 1)], &device).remove(0);
        let r2 =
            Metrics::of_rows(&data, &data.all_rows(), &predict(&model, &data, &device)).r2.unwrap();
        assert!(r2 > 0.8, "{r2} on {device}");
    }
}
