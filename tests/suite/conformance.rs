//! What every registered model must do, on every device that it has a path for.

use subgrade::checkpoint::Checkpoint;
use subgrade::evaluate::Metrics;
use subgrade::models::{Fitted, KINDS, Kind, Member};
use subgrade::tensor::Device;

use crate::tables::{dataset, fit, lab_csv, member, predict, table};

pub const SMALL: &str = "epochs=3 ensemble=2 hidden=6 trees=4 n_estimators=12 iterations=8 evaluations=1500 effort=0.01";

/// Settings that change the shape of the work, for members that share a cohort.
const VARIED: [&str; 3] = [
    "hidden=9 layers=2 trees=7 depth=2 batch_size=11 learning_rate=0.03 patience=1 epochs=6 \
     max_depth=3 subsample=0.7 early_stopping_rounds=2 n_neighbors=2 degree=1 span=0.5",
    "hidden=3 layers=1 trees=2 depth=4 batch_size=70 dropout=0 patience=0 epochs=2 embedding=0 \
     n_estimators=3 max_features=0.5 tree_method=hist boosting_type=Ordered one_hot_max_size=2 p=1 init=random",
    "hidden=17 layers=3 weight_decay=0.5 ensemble=1 activation=tanh beta2=0.99 \
     monotone_constraints=a:1 monotonic_cst=a:1 reg_alpha=2 degree=2 nk=7 subset=20 exact_rows=30 smoothing=0",
];

/// Declares the test of a property for each device.
macro_rules! conformance {
    ($($property:ident),+) => {
        mod cpu { $(#[test] fn $property() { super::check(Some(super::Device::cpu()), super::$property) })+ }
        mod gpu { $(#[test] fn $property() { super::check(crate::tables::gpu(), super::$property) })+ }
        #[cfg(feature = "ndarray")]
        mod ndarray { $(#[test] fn $property() { super::check(crate::tables::ndarray(), super::$property) })+ }
    };
}

conformance!(
    a_member_alone_equals_the_same_member_in_a_mixed_cohort,
    a_fit_sees_only_its_own_rows,
    a_prediction_does_not_depend_on_its_neighbours,
    a_saved_model_predicts_the_same,
    degenerate_tables_give_finite_predictions,
    a_constant_target_is_predicted_exactly,
    wild_and_unseen_inputs_give_finite_predictions_and_notes
);

fn check(device: Option<Device>, property: fn(&'static Kind, &Device)) {
    let Some(device) = device else { return };
    for kind in KINDS.iter().filter(|kind| kind.description.paths.contains(&device.path())) {
        println!("{} on {device}", kind.name());
        property(kind, &device);
    }
}

fn fit_all(kind: &'static Kind, data: &subgrade::data::Dataset, device: &Device) -> Fitted {
    fit(kind, data, &[member(kind, data.all_rows(), SMALL, 1)], device).remove(0)
}

fn a_member_alone_equals_the_same_member_in_a_mixed_cohort(kind: &'static Kind, device: &Device) {
    let data = dataset(lab_csv(90)).unwrap();
    let varied = |(index, settings): (usize, &&str)| {
        member(kind, 5 * index..50 + 20 * index, &format!("{SMALL} {settings}"), index as u64)
    };
    let mut members: Vec<Member> = VARIED.iter().enumerate().map(varied).collect();
    members.push(Member { rows: members[0].rows.clone(), ..member(kind, 0..0, SMALL, 9) });
    let together = fit(kind, &data, &members, device);
    for (member, in_cohort) in members.iter().zip(&together) {
        let alone = fit(kind, &data, std::slice::from_ref(member), device).remove(0);
        assert_eq!(alone.state(), in_cohort.state());
    }
    let rows = data.all_rows();
    let requests: Vec<_> = together.iter().map(|model| (model, &rows[..])).collect();
    let one_by_one: Vec<_> = together.iter().map(|model| predict(model, &data, device)).collect();
    assert_eq!(kind.predict(&requests, &data.inputs, device).unwrap(), one_by_one);
}

fn a_fit_sees_only_its_own_rows(kind: &'static Kind, device: &Device) {
    let plain = dataset(lab_csv(40)).unwrap();
    let spoilt = dataset(lab_csv(40) + "9000,,alluvium,-500\n,77,,1e6\n").unwrap();
    let [before, after] = [&plain, &spoilt].map(|data| {
        let model = fit(kind, data, &[member(kind, 0..40, SMALL, 1)], device).remove(0);
        predict(&model, data, device)[..40].to_vec()
    });
    assert_eq!(before, after);
}

fn a_prediction_does_not_depend_on_its_neighbours(kind: &'static Kind, device: &Device) {
    let data = dataset(lab_csv(70)).unwrap();
    let model = fit_all(kind, &data, device);
    let all = predict(&model, &data, device);
    for rows in [&[][..], &[28], &[69, 3, 3, 40]] {
        let expected: Vec<f64> = rows.iter().map(|&row| all[row]).collect();
        assert_eq!(model.predict(&data.inputs, rows, device).unwrap(), expected);
    }
}

fn a_saved_model_predicts_the_same(kind: &'static Kind, device: &Device) {
    let (csv, folder) = (lab_csv(60), tempfile::tempdir().unwrap());
    let (data, path) = (dataset(&csv).unwrap(), folder.path().join("model"));
    let model = fit_all(kind, &data, device);
    let expected = predict(&model, &data, device);
    Checkpoint::new(model, &data, &data.all_rows(), 1, device).unwrap().save(&path).unwrap();
    let on = |device: &Device| -> Vec<f64> {
        let rows = Checkpoint::load(&path).unwrap().predict(&table(&csv).unwrap(), device).unwrap();
        rows.iter().map(|row| row.prediction).collect()
    };
    assert_eq!(on(device), expected);
    assert!(Metrics::new(&on(&Device::cpu()), &expected).rmse < 1e-4);
}

fn degenerate_tables_give_finite_predictions(kind: &'static Kind, device: &Device) {
    let tables = [
        "x,y\n1,2\n",
        "x,y\n1,2\n2,5\n",
        "x,z,y\n1,7,2\n1,7,3\n1,7,5\n",
        "soil,y\nclay,1\nsand,4\nclay,2\n,3\n",
        "LL,PL,PI,y\n40,20,20,5\n50,22,28,4\n31,19,12,9\n45,30,15,7\n60,25,35,2\n",
        "x,y\n1e-30,1e30\n2e-30,3e30\n4e-30,2e30\n",
    ];
    for csv in tables {
        let data = dataset(csv).unwrap();
        let predicted = predict(&fit_all(kind, &data, device), &data, device);
        let largest =
            data.target.values.iter().fold(0.0, |largest: f64, value| largest.max(*value));
        assert!(predicted.iter().all(|value| value.abs() < 3.0 * largest), "{csv}: {predicted:?}");
    }
}

fn a_constant_target_is_predicted_exactly(kind: &'static Kind, device: &Device) {
    let data = dataset("x,y\n1,1000.1\n2,1000.1\n3,1000.1\n5,1000.1\n").unwrap();
    let predicted = predict(&fit_all(kind, &data, device), &data, device);
    assert!(predicted.iter().all(|value| (value - 1000.1).abs() < 1e-9), "{predicted:?}");
}

fn wild_and_unseen_inputs_give_finite_predictions_and_notes(kind: &'static Kind, device: &Device) {
    let data = dataset(lab_csv(40)).unwrap();
    let checkpoint =
        Checkpoint::new(fit_all(kind, &data, device), &data, &data.all_rows(), 1, device).unwrap();
    let rows = checkpoint
        .predict(
            &table("a,b,soil\n2,0,clay\n2e3,0,clay\n2,0,peat\n,0,clay\n-1e90,1e90,\n").unwrap(),
            device,
        )
        .unwrap();
    assert!(rows.iter().all(|row| row.prediction.is_finite()), "{rows:?}");
    assert_eq!(rows[0].note, "");
    assert!(rows[1].note.contains("a = 2000 is outside the training range 0."), "{}", rows[1].note);
    assert!(rows[2].note.contains("soil = peat was not in training"));
    assert!(rows[3].note.contains("a is missing"));
}

#[test]
fn every_model_learns_with_its_defaults() {
    let data = dataset(lab_csv(200)).unwrap();
    let held_out: Vec<usize> = (150..200).collect();
    for kind in KINDS.iter().filter(|kind| kind.name() != subgrade::models::YARDSTICK) {
        let model = fit(kind, &data, &[member(kind, 0..150, "", 1)], &Device::cpu()).remove(0);
        let predicted = model.predict(&data.inputs, &held_out, &Device::cpu()).unwrap();
        // The straight part of the law explains 0.9 of the variance.
        let r2 = Metrics::of_rows(&data, &held_out, &predicted).r2.unwrap();
        assert!(r2 > 0.75, "{}: {r2}", kind.name());
    }
}
