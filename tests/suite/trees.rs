//! The tree engine's options and its corner cases.

use subgrade::models::Fitted;
use subgrade::numeric::stats::mean;
use subgrade::tensor::Device;

use crate::tables::{
    dataset, diagnostic, fitted, from_law, gpu, held_out_rmse, predict, predict_at,
};

/// `[left, feature, missing goes left, cover]` of each node of each tree.
fn nodes(model: &Fitted) -> Vec<Vec<[u32; 4]>> {
    let state = model.state();
    let mut all =
        state.u32s("nodes", &[state.length("nodes"), 4]).unwrap().as_chunks().0.iter().copied();
    state
        .u32s("sizes", &[state.length("sizes")])
        .unwrap()
        .iter()
        .map(|&size| all.by_ref().take(size as usize).collect())
        .collect()
}

fn features_used(tree: &[[u32; 4]]) -> std::collections::BTreeSet<u32> {
    tree.iter().filter(|node| node[0] > 0).map(|node| node[1]).collect()
}

fn wavy(rows: usize) -> subgrade::data::Dataset {
    from_law(rows, 4, |x, noise| (6.0 * x[0]).sin() + 2.0 * x[1] * x[2] + x[3] + 0.3 * noise)
}

#[test]
fn a_threshold_and_the_floats_beside_it_reach_the_same_leaf_everywhere() {
    let data = dataset("x,y\n0.1,0\n0.2,10\n").unwrap();
    let middle = 0.1f64.midpoint(0.2);
    let points = [middle.next_down(), middle, middle.next_up()].map(|x| vec![x]);
    // scikit-learn sends the threshold itself left, and XGBoost right.
    for (name, settings, expected) in [
        ("tree", "", [0.0, 0.0, 10.0]),
        ("xgb", "n_estimators=1 learning_rate=1 reg_lambda=0", [0.0, 10.0, 10.0]),
    ] {
        let reloaded = Fitted::from_state(&fitted(name, &data, 0..2, settings).state(), 1).unwrap();
        for device in [Device::cpu()].into_iter().chain(gpu()) {
            assert_eq!(predict_at(&reloaded, &points, &device), expected, "{name} on {device}");
        }
    }
}

#[test]
fn a_full_tree_parts_neighbouring_floats_and_targets_of_any_size() {
    let rows = [1.0, 1f64.next_up(), 2.0, 3.0, 4.0, 5.0]
        .into_iter()
        .zip([1e-12, 2e-12, 3e-12, 5e-12, 7.0, 1e9]);
    let data =
        dataset(format!("x,y\n{}", rows.map(|(x, y)| format!("{x},{y}\n")).collect::<String>()))
            .unwrap();
    assert_eq!(
        predict(&fitted("tree", &data, 0..6, ""), &data, &Device::cpu()),
        data.target.values
    );
}

#[test]
fn of_mirrored_columns_the_first_wins() {
    for header in ["cement,soil", "soil,cement"] {
        let row = |row: usize| {
            let (cement, y) = (row * 7 % 23, row * row % 17);
            if header.starts_with('c') {
                format!("{cement},{},{y}\n", 100 - cement)
            } else {
                format!("{},{cement},{y}\n", 100 - cement)
            }
        };
        let data =
            dataset(format!("{header},y\n{}", (0..40).map(row).collect::<String>())).unwrap();
        for (name, settings) in
            [("tree", ""), ("gb", ""), ("xgb", ""), ("catb", "iterations=50 random_strength=0")]
        {
            assert!(
                nodes(&fitted(name, &data, 0..40, settings))
                    .iter()
                    .all(|tree| !features_used(tree).contains(&1)),
                "{name}"
            );
        }
    }
}

#[test]
fn missing_values_go_to_the_side_that_they_resemble() {
    for (like, expected) in [(1, 1.0), (9, 9.0)] {
        let data =
            dataset(format!("x,z,y\n1,0,1\n2,0,1\n3,0,1\n7,0,9\n8,0,9\n,0,{like}\n,0,{like}\n"))
                .unwrap();
        let stump = "learning_rate=1 reg_lambda=0 n_estimators=1 max_depth=1";
        for (name, settings) in [
            ("xgb", stump),
            ("xgb", &format!("{stump} tree_method=hist")),
            ("catb", "iterations=1 learning_rate=1 l2_leaf_reg=0 depth=1 subsample=1"),
        ] {
            let found = predict_at(
                &fitted(name, &data, 0..7, settings),
                &[vec![f64::NAN, 0.0]],
                &Device::cpu(),
            )[0];
            assert!((found - expected).abs() < 1e-9, "{name}: {found}");
        }
    }
}

#[test]
fn monotone_constraints_hold_everywhere() {
    let data = wavy(200);
    let mut stream = subgrade::numeric::random::Seed(1).stream();
    for (name, settings) in [
        ("tree", ""),
        ("forest", "n_estimators=9"),
        ("extra-trees", "n_estimators=9"),
        ("gb", "loss=huber"),
        ("xgb", ""),
        ("catb", "iterations=60"),
    ] {
        let key =
            if name == "xgb" || name == "catb" { "monotone_constraints" } else { "monotonic_cst" };
        let (free, held) = (
            fitted(name, &data, 0..200, settings),
            fitted(name, &data, 0..200, &format!("{settings} {key}=x0:-1,x3:1")),
        );
        let mut is_violated = false;
        for _ in 0..10 {
            let [a, b, c] = [(); 3].map(|()| stream.unit());
            let falling: Vec<_> =
                (0..=50).rev().map(|step| vec![f64::from(step) / 50.0, a, b, c]).collect();
            let rising: Vec<_> =
                (0..=50).map(|step| vec![a, b, c, f64::from(step) / 50.0]).collect();
            assert!(
                [&falling, &rising]
                    .iter()
                    .all(|points| predict_at(&held, points, &Device::cpu()).is_sorted()),
                "{name}"
            );
            is_violated |= !predict_at(&free, &falling, &Device::cpu()).is_sorted();
        }
        assert!(is_violated, "{name} would have obeyed anyway");
        assert!(
            held_out_rmse(name, &data, &format!("{settings} {key}=x0:-1,x3:1")) < 0.8,
            "{name} learned nothing"
        );
    }
}

#[test]
fn a_quantile_loss_leaves_that_share_of_rows_below() {
    let data = from_law(1500, 1, |x, noise| 5.0 * x[0] + noise);
    for (name, settings) in [
        ("gb", "loss=quantile alpha=0.9 max_depth=2"),
        ("xgb", "objective=reg:quantileerror quantile_alpha=0.9 max_depth=2 n_estimators=40"),
        ("catb", "loss_function=Quantile alpha=0.9 depth=2 iterations=100"),
    ] {
        let predicted = predict(&fitted(name, &data, 0..1000, settings), &data, &Device::cpu());
        let below = mean(
            &(1000..1500)
                .map(|row| f64::from(data.target.values[row] < predicted[row]))
                .collect::<Vec<_>>(),
        );
        assert!((0.84..0.94).contains(&below), "{name}: {below}");
    }
}

#[test]
fn absolute_and_huber_losses_shrug_off_outliers() {
    let data = from_law(400, 2, |x, noise| {
        5.0 * x[0] + if x[1] * 1e4 % 1.0 < 0.04 { 300.0 } else { 0.1 * noise }
    });
    let points: Vec<_> = (1..20).map(|step| vec![f64::from(step) / 20.0, 0.5]).collect();
    let error = |name: &str, settings: &str| {
        let predicted = predict_at(&fitted(name, &data, 0..400, settings), &points, &Device::cpu());
        mean(
            &predicted
                .iter()
                .zip(&points)
                .map(|(own, point)| (own - 5.0 * point[0]).abs())
                .collect::<Vec<_>>(),
        )
    };
    assert!(error("gb", "") > 2.0);
    for (name, settings) in [
        ("gb", "loss=absolute_error min_samples_leaf=10"),
        ("gb", "loss=huber alpha=0.7 min_samples_leaf=10"),
        ("xgb", "objective=reg:absoluteerror min_child_weight=10"),
        ("xgb", "objective=reg:hubererror huber_slope=0.3 min_child_weight=10"),
        ("catb", "loss_function=MAE depth=2 iterations=100"),
        ("catb", "loss_function=Huber delta=0.3 depth=2 iterations=100"),
    ] {
        assert!(error(name, settings) < 0.3, "{name} {settings}: {}", error(name, settings));
    }
}

#[test]
fn early_stopping_keeps_few_trees_on_noise_and_many_on_signal() {
    let (noise, signal) = (from_law(200, 3, |_, noise| noise), from_law(200, 3, |x, _| x[0]));
    for (name, settings) in [
        ("gb", "n_iter_no_change=5"),
        ("xgb", "early_stopping_rounds=5 learning_rate=0.1"),
        ("catb", "early_stopping_rounds=5 iterations=100"),
    ] {
        let [few, many] = [&noise, &signal]
            .map(|data| diagnostic(&fitted(name, data, 0..200, settings), "trees_kept"));
        assert!(few < 20.0 && many > 30.0, "{name}: {few} and {many}");
    }
}

#[test]
fn the_out_of_bag_error_estimates_the_held_out_one() {
    let data = wavy(900);
    let ratio = diagnostic(&fitted("forest", &data, 0..600, ""), "oob_rmse")
        / held_out_rmse("forest", &data, "");
    assert!((0.88..1.12).contains(&ratio), "{ratio}");
}

#[test]
fn sampling_and_size_limits_shape_the_trees() {
    let data = wavy(200);
    let sampled =
        nodes(&fitted("xgb", &data, 0..200, "n_estimators=20 subsample=0.3 colsample_bytree=0.5"));
    assert!(sampled.iter().all(|tree| tree[0][3] == 60 && features_used(tree).len() <= 2));
    assert_eq!(features_used(&sampled.concat()).len(), 4);
    for (name, settings) in [
        ("xgb", "colsample_bylevel=0.25"),
        ("xgb", "colsample_bynode=0.25"),
        ("forest", "max_features=0.25"),
    ] {
        let roots: Vec<[u32; 4]> =
            nodes(&fitted(name, &data, 0..200, &format!("{settings} n_estimators=30 max_depth=1")))
                .iter()
                .map(|tree| tree[0])
                .collect();
        assert!(
            roots[..12].iter().any(|root| root[1] != roots[0][1])
                && features_used(&roots).len() == 4,
            "{settings}"
        );
    }
    assert_eq!(nodes(&fitted("tree", &data, 0..200, "max_leaf_nodes=6"))[0].len(), 11);
    assert_eq!(
        nodes(&fitted("forest", &data, 0..200, "max_samples=0.25 n_estimators=1"))[0][0][3],
        50
    );
}

#[test]
fn histograms_take_over_on_large_tables_at_little_cost_in_error() {
    let data = wavy(6000);
    let rmse = |method: &str| {
        held_out_rmse("xgb", &data, &format!("n_estimators=30 max_depth=4 tree_method={method}"))
    };
    assert!(
        rmse("auto") == rmse("hist")
            && rmse("hist") != rmse("exact")
            && rmse("hist") < 1.03 * rmse("exact")
    );
    let coarse = fitted("gb", &from_law(500, 1, |x, _| x[0]), 0..500, "max_bins=5");
    let mut steps = predict_at(
        &coarse,
        &(0..100).map(|step| vec![f64::from(step) / 100.0]).collect::<Vec<_>>(),
        &Device::cpu(),
    );
    steps.dedup();
    assert_eq!(steps.len(), 5);
}

#[test]
fn more_rows_than_16_bits_count_still_split_exactly() {
    let data = from_law(70_000, 1, |x, _| f64::from(x[0] > 0.3));
    let predicted = predict(&fitted("tree", &data, data.all_rows(), ""), &data, &Device::cpu());
    assert!(
        predicted
            .iter()
            .zip(&data.target.values)
            .filter(|(own, target)| (*own - *target).abs() > 0.5)
            .count()
            <= 2
    );
}

#[test]
fn catb_grows_oblivious_trees() {
    for tree in nodes(&fitted("catb", &wavy(200), 0..200, "iterations=10 depth=3")) {
        let mut level = vec![tree[0]];
        while !level.is_empty() {
            assert!(features_used(&level).len() <= 1);
            level = level
                .iter()
                .filter(|node| node[0] > 0)
                .flat_map(|node| [tree[node[0] as usize], tree[node[0] as usize + 1]])
                .collect();
        }
        assert!(tree.len() > 7);
    }
}

#[test]
fn ordered_statistics_use_a_category_without_leaking_its_rows_targets() {
    let mut stream = subgrade::numeric::random::Seed(1).stream();
    // `batch` is noise with two rows a level, which plain target means would fit perfectly.
    let row = |row: usize| {
        format!("s{},b{},{}\n", row % 20, row / 2, (row % 20) as f64 + stream.normal())
    };
    let data = dataset(format!("soil,batch,y\n{}", (0..600).map(row).collect::<String>())).unwrap();
    assert!(
        fitted("catb", &data, 0..400, "iterations=1").state().details["predictors"][0]
            .get("statistic")
            .is_some()
    );
    assert!(held_out_rmse("catb", &data, "iterations=200") < 1.6);
}

#[test]
fn ordered_boosting_picks_other_splits_and_learns_as_much() {
    let rmse = |kind: &str| {
        held_out_rmse(
            "catb",
            &wavy(450),
            &format!("iterations=200 learning_rate=0.1 depth=3 boosting_type={kind}"),
        )
    };
    assert!(rmse("Ordered") != rmse("Plain") && rmse("Ordered") < 1.1 * rmse("Plain"));
}

#[test]
fn m5p_prunes_a_plane_to_one_leaf_and_smoothing_softens_a_step() {
    let plane = from_law(200, 2, |x, _| 3.0 * x[0] - 2.0 * x[1]);
    assert_eq!(diagnostic(&fitted("m5p", &plane, 0..200, ""), "leaves"), 1.0);
    assert!(diagnostic(&fitted("m5p", &plane, 0..200, "unpruned=true"), "leaves") > 20.0);
    let step = from_law(100, 1, |x, _| f64::from(x[0] > 0.5));
    let jump = |settings: &str| {
        let sides = predict_at(
            &fitted("m5p", &step, 0..100, settings),
            &[vec![0.45], vec![0.55]],
            &Device::cpu(),
        );
        sides[1] - sides[0]
    };
    assert!(jump("smoothing=0") == 1.0 && (0.7..0.9).contains(&jump("smoothing=15")));
}
