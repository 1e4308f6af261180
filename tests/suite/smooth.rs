//! MARS, the local models, the polynomials, the Gaussian process and Levenberg-Marquardt.

use subgrade::tensor::Device;

use crate::sandbox::Sandbox;
use crate::tables::{
    dataset, diagnostic, fitted, from_law, gpu, held_out_rmse, predict, predict_at, unscreened,
};

/// Constant inputs change no distance, but take the kernel from its boxes to its full scan.
#[test]
fn neighbours_are_the_same_in_few_dimensions_and_in_many() {
    let narrow = from_law(700, 3, |x, normal| x[0] + x[1] * x[2] + 0.1 * normal);
    let mut wide = narrow.clone();
    let constant =
        subgrade::data::Column { values: vec![1.0; 700], ..narrow.inputs.columns[0].clone() };
    wide.inputs.columns.extend(vec![constant; 20]);
    let [few, many] = [narrow, wide]
        .map(|data| predict(&fitted("knn", &data, 0..601, ""), &data, &Device::cpu()));
    assert_eq!(few, many);
}

#[test]
fn mars_needs_degree_two_for_a_product() {
    let data = from_law(300, 3, |x, noise| {
        10.0 * (x[0] - 0.4).max(0.0) * (0.7 - x[1]).max(0.0) + 0.01 * noise
    });
    assert!(
        held_out_rmse("mars", &data, "") < 0.05 && held_out_rmse("mars", &data, "degree=1") > 0.3
    );
}

#[test]
fn gcv_prunes_most_of_what_mars_fits_to_noise() {
    let data = from_law(200, 3, |_, noise| noise);
    let terms = |settings: &str| diagnostic(&fitted("mars", &data, 0..200, settings), "terms");
    let found = ["", "pmethod=none", "penalty=0", "penalty=0 nprune=3"].map(terms);
    let [pruned, grown, unpenalised, capped] = found;
    assert!(pruned < grown / 3.0 && grown >= 25.0, "{found:?}");
    assert!(unpenalised > 3.0 && capped <= 3.0, "{found:?}");
}

#[test]
fn mars_does_not_extrapolate_unless_asked() {
    let data = from_law(100, 1, |x, _| 2.0 * x[0]);
    let far = |settings: &str| {
        predict_at(&fitted("mars", &data, 0..100, settings), &[vec![50.0]], &Device::cpu())[0]
    };
    assert!(far("") <= 2.0 && (far("extrapolation=linear") - 100.0).abs() < 1e-6);
}

#[test]
fn collinear_inputs_and_ten_rows_are_fitted_exactly() {
    let row = |row: usize| {
        format!(
            "{},{},{},{}\n",
            40 + row * 7 % 23,
            20 + row * 5 % 11,
            20 + row * 7 % 23 - row * 5 % 11,
            40 + row * 7 % 23
        )
    };
    let collinear = unscreened(format!("LL,PL,PI,y\n{}", (0..60).map(row).collect::<String>()));
    for data in [collinear, from_law(10, 1, |x, _| 3.0 * x[0])] {
        for (name, settings) in [
            ("mars", ""),
            ("linear", ""),
            ("quadratic", ""),
            ("ridge", "alpha=0"),
            ("lwp", "ridge=0 span=1"),
        ] {
            let predicted =
                predict(&fitted(name, &data, 0..data.rows(), settings), &data, &Device::cpu());
            assert!(
                predicted
                    .iter()
                    .zip(&data.target.values)
                    .all(|(own, target)| (own - target).abs() < 1e-5),
                "{name}: {predicted:?}"
            );
        }
    }
}

#[test]
fn lwp_copes_with_three_distinct_days_and_a_small_span() {
    let rows: String = (0..30).map(|row| format!("{0},{0}0\n", [7, 14, 28][row % 3])).collect();
    let data = unscreened(format!("days,y\n{rows}"));
    for settings in
        ["degree=2 span=0.1 ridge=0", "degree=1 span=0.01", "degree=0 span=0.2 kernel=gaussian"]
    {
        let found = predict_at(
            &fitted("lwp", &data, 0..30, settings),
            &[vec![7.0], vec![13.0], vec![90.0]],
            &Device::cpu(),
        );
        assert_eq!(found, [70.0, 140.0, 280.0], "{settings}");
    }
}

#[test]
fn lwp_chooses_a_wide_window_for_a_line_and_a_narrow_one_for_a_wave() {
    let span = |data| diagnostic(&fitted("lwp", &data, 0..300, ""), "span");
    assert!(span(from_law(300, 1, |x, noise| x[0] + noise)) > 0.4);
    assert!(span(from_law(300, 1, |x, noise| (25.0 * x[0]).sin() + 0.1 * noise)) < 0.1);
}

#[test]
fn each_kernel_of_lwp_weighs_as_defined() {
    // From 0 the rows lie at 0, 1/2 and 1 of the radius, and only the middle one's target is not 0.
    let data = dataset("x,y\n0,0\n1,1\n2,0\n").unwrap();
    let gaussian = |u: f64| (-4.5 * u * u).exp();
    for (kernel, middle, rim) in [
        ("uniform", 1.0, 1.0),
        ("epanechnikov", 0.75, 0.0),
        ("tricube", 0.875f64.powi(3), 0.0),
        ("gaussian", gaussian(0.5), gaussian(1.0)),
    ] {
        let found = predict_at(
            &fitted("lwp", &data, 0..3, &format!("degree=0 span=1 kernel={kernel}")),
            &[vec![0.0]],
            &Device::cpu(),
        )[0];
        assert!((found - middle / (1.0 + middle + rim)).abs() < 1e-9, "{kernel}");
    }
}

#[test]
fn quadratic_keeps_the_terms_of_the_law_and_few_others() {
    let data = from_law(300, 6, |x, noise| {
        4.0 * (x[0] - 0.5) * (x[1] - 0.5) + 3.0 * x[2] * x[2] + 0.05 * noise
    });
    let model = fitted("quadratic", &data, 0..300, "");
    let terms: Vec<[usize; 2]> = model.state().detail("terms").unwrap();
    assert!(
        [[2, 1], [3, 0], [3, 3]].iter().all(|term| terms.contains(term)) && terms.len() <= 8,
        "{terms:?}"
    );
    assert_eq!(diagnostic(&fitted("quadratic", &data, 0..300, "criterion=none"), "terms"), 28.0);
    assert!(held_out_rmse("quadratic", &data, "") < 0.06);
}

#[test]
fn the_gaussian_process_gives_an_idle_input_a_long_length() {
    let data = from_law(150, 3, |x, noise| (6.0 * x[0]).sin() + 0.5 * x[1] + 0.02 * noise);
    let state = fitted("gaussian-process", &data, 0..150, "").state();
    let lengths = state.f64s("lengths", &[3]).unwrap();
    assert!(lengths.is_sorted() && lengths[2] > 20.0 * lengths[0], "{lengths:?}");
    assert!(held_out_rmse("gaussian-process", &data, "") < 0.03);
}

#[test]
fn above_its_stated_size_the_gaussian_process_keeps_a_subset_and_learns_from_all() {
    let data = from_law(1800, 2, |x, noise| (6.0 * x[0]).sin() * x[1] + 0.3 * noise);
    let (exact, approximate) = ("subset=100", "subset=100 exact_rows=500");
    assert_eq!(
        [exact, approximate].map(|settings| fitted("gaussian-process", &data, 0..1200, settings)
            .state()
            .length("points")),
        [1200, 100]
    );
    assert!(
        held_out_rmse("gaussian-process", &data, approximate)
            < 1.01 * held_out_rmse("gaussian-process", &data, exact)
    );
}

#[test]
fn levenberg_marquardt_converges_where_as_many_epochs_of_adamw_do_not() {
    let data = from_law(150, 2, |x, _| (3.0 * x[0]).sin() * x[1]);
    for layers in [1, 2] {
        let small = format!(
            "hidden=6 layers={layers} embedding=0 activation=tanh ensemble=1 patience=0 weight_decay=0 dropout=0 epochs=60"
        );
        assert!(
            held_out_rmse("ann", &data, &format!("{small} optimizer=lm"))
                < 0.1 * held_out_rmse("ann", &data, &small)
        );
    }
}

#[test]
fn levenberg_marquardt_says_what_it_cannot_do() {
    let sandbox = Sandbox::new();
    sandbox.run("cv cbr --model ann --set ann.optimizer=lm").refused_with("try hidden=10");
    let Some(_) = gpu() else { return };
    let outcome = sandbox.run("cv cbr --folds 2 --model ann --set ann.optimizer=lm --set ann.hidden=2 --set ann.epochs=2 --device gpu --json");
    assert!(
        outcome.err.contains("ann has no gpu path with these hyperparameters"),
        "{}",
        outcome.err
    );
    let report: serde_json::Value = serde_json::from_str(&outcome.succeeds()).unwrap();
    assert_eq!(report["models"][0]["device"], "cpu");
}
