//! `soft-gbdt` as a differentiable stand-in for `catb`.

use subgrade::tensor::Device;

use crate::tables::{dataset, diagnostic, fitted, from_law, held_out_rmse, lab_csv, predict_at};

const TEACHER: &str = "iterations=32 depth=3 learning_rate=0.2";

#[test]
fn with_a_narrow_band_and_no_learning_it_is_its_teacher() {
    // The table has a category and missing cells, which the gates must follow too.
    let data = dataset(lab_csv(200)).unwrap();
    let copy = fitted(
        "soft-gbdt",
        &data,
        0..200,
        "band=0.0001 learning_rate=1e-9 epochs=1 patience=0 ensemble=2",
    );
    assert!(diagnostic(&copy, "teacher_fidelity_r2") > 1.0 - 1e-9, "{:?}", copy.diagnostics());
}

#[test]
fn refinement_stays_near_the_teacher_and_beats_it_on_a_smooth_law() {
    let data = from_law(300, 3, |x, noise| 3.0 * (x[0] + x[1]).powi(2) + x[2] + 0.05 * noise);
    assert!(
        (0.9..0.9999)
            .contains(&diagnostic(&fitted("soft-gbdt", &data, 0..300, ""), "teacher_fidelity_r2"))
    );
    assert!(held_out_rmse("soft-gbdt", &data, "") < 0.5 * held_out_rmse("catb", &data, TEACHER));
}

#[test]
fn a_random_start_has_no_teacher_and_still_learns() {
    let data = from_law(300, 2, |x, _| x[0] + x[1]);
    assert!(fitted("soft-gbdt", &data, 0..300, "init=random epochs=1").diagnostics().is_empty());
    assert!(held_out_rmse("soft-gbdt", &data, "init=random") < 0.05);
}

#[test]
fn input_gradients_are_not_zero_and_match_finite_differences() {
    let data = from_law(200, 3, |x, _| 3.0 * x[0] * x[0] - 2.0 * x[1] + x[2]);
    let rows: Vec<usize> = (150..200).collect();
    for name in ["soft-gbdt", "lstm"] {
        let model = fitted(name, &data, 0..150, "epochs=30 ensemble=2");
        let gradients = model.input_gradients(&data.inputs, &rows).unwrap().unwrap();
        let mut gaps = Vec::new();
        for (&row, gradient) in rows.iter().zip(&gradients) {
            assert!(
                gradient.iter().all(|slope| *slope != 0.0) && gradient[1] < 0.0,
                "{gradient:?}"
            );
            for (input, slope) in gradient.iter().enumerate() {
                let moved = |step: f64| {
                    (0..3)
                        .map(|other| {
                            data.inputs.columns[other].values[row]
                                + if other == input { step } else { 0.0 }
                        })
                        .collect()
                };
                let ends = predict_at(&model, &[moved(-5e-4), moved(5e-4)], &Device::cpu());
                gaps.push(((ends[1] - ends[0]) / 1e-3 - slope).abs());
            }
        }
        // A difference that straddles the knot of a ramp may disagree.
        assert!(gaps.iter().filter(|gap| **gap > 0.01).count() <= 3, "{name}: {gaps:?}");
    }
    assert!(fitted("catb", &data, 0..150, TEACHER).input_gradients(&data.inputs, &rows).is_none());
}
