//! Symbolic regression, and models as formulas. `tests/check_exports.py` runs the exports.

use subgrade::checkpoint::Checkpoint;
use subgrade::evaluate::Metrics;
use subgrade::models::KINDS;
use subgrade::tensor::Device;

use crate::conformance::SMALL;
use crate::sandbox::{Sandbox, numbers};
use crate::tables::{
    dataset, diagnostic, fit, fitted, from_law, lab_csv, member, predict, predict_at,
};

#[test]
fn each_formula_equals_its_model_on_every_row() {
    let (data, device) = (dataset(lab_csv(120)).unwrap(), Device::cpu());
    let able = Vec::from_iter(KINDS.iter().filter(|kind| kind.has_formula));
    assert!(
        ["linear", "ridge", "quadratic", "mars", "m5p", "tree", "symbolic"]
            .iter()
            .all(|name| able.iter().any(|kind| kind.name() == *name))
    );
    for kind in able {
        let model = fit(kind, &data, &[member(kind, 0..80, SMALL, 1)], &device).remove(0);
        let expected = predict(&model, &data, &device);
        let formula =
            Checkpoint::new(model, &data, &data.all_rows(), 1, &device).unwrap().formula().unwrap();
        assert!(
            Metrics::new(&expected, &formula.expression.evaluate(&data.inputs).unwrap()).rmse
                < 1e-10,
            "{}",
            kind.name()
        );
    }
}

#[test]
fn a_line_is_printed_in_the_users_names_and_units_with_its_ranges() {
    let sandbox =
        Sandbox::new().with("t.csv", "lime %,days,UCS\n1,0,2010\n0,10,-20\n2,20,3950\n3,10,5980\n");
    sandbox
        .run("train t.csv --target UCS --features lime,days --model linear --out m")
        .refused_with("lime %");
    sandbox.run("train t.csv --target UCS --model linear --out m").succeeds();
    let text = sandbox.run("formula m --digits 6").succeeds();
    assert!(
        text.starts_with("UCS = 10 + 2000 * `lime %` - 3 * days\n")
            && text.contains("0 <= days <= 20"),
        "{text}"
    );
    assert!(
        sandbox
            .run("formula m --format latex --digits 6")
            .succeeds()
            .contains(r"2000 \cdot \text{lime \%}")
    );
    sandbox.run("formula m --out t.csv").refused_with("exists");
    sandbox.run("train t.csv --target UCS --model knn --out m").succeeds();
    sandbox.run("formula m").refused_with("knn has no formula; these models do: ");
}

#[test]
fn the_text_of_a_formula_can_be_read_back() {
    let sandbox = Sandbox::new().with("t.csv", lab_csv(28));
    sandbox.run("train t.csv --target y --model linear --out m").succeeds();
    let text = sandbox.run("formula m").succeeds();
    let formula: subgrade::formula::Expression =
        text.lines().next().unwrap().strip_prefix("y = ").unwrap().parse().unwrap();
    let found = formula.evaluate(&dataset(lab_csv(28)).unwrap().inputs).unwrap();
    assert!(
        Metrics::new(&found, &numbers(&sandbox.run("predict m t.csv").succeeds(), "prediction"))
            .rmse
            < 1e-10
    );
}

#[test]
fn a_name_cannot_break_out_of_latex() {
    let sandbox = Sandbox::new().with("t.csv", "}\\input{/etc/x}$%,y\n1,2\n2,5\n4,6\n");
    sandbox.run("train t.csv --target y --model linear --out m").succeeds();
    let text = sandbox.run("formula m --format latex").succeeds();
    assert!(
        text.contains(r"\text{\}\textbackslash{}input\{/etc/x\}\$\%}") && !text.contains(r"\input"),
        "{text}"
    );
}

/// Of inputs from 1 to 3. A formula counts as the law if it is about as short and holds beyond the data.
#[test]
fn known_laws_are_recovered_from_clean_and_from_noisy_data() {
    type Law = fn(&[f64]) -> f64;
    let laws: [(&str, Law); 7] = [
        ("kinetic energy", |x| 0.5 * x[0] * x[1] * x[1]),
        ("gravitation", |x| 6.7 * x[0] * x[1] / (x[2] * x[2])),
        ("a pendulum", |x| 6.3 * (x[0] / x[1]).sqrt()),
        ("dry density", |x| 2.7 * x[0] / (1.0 + 0.8 * x[1])),
        ("maturity", |x| 2.0 + 1.5 * x[0] * x[1].ln()),
        ("Abrams' law", |x| 90.0 * (-1.2 * x[0] / x[1]).exp()),
        ("shear strength", |x| 4.0 * x[0] + 0.6 * x[1] * x[2]),
    ];
    let at = |law: Law, x: &[f64]| law(&Vec::from_iter(x.iter().map(|x| 1.0 + 2.0 * x)));
    let is_recovered = |law: Law, rows: usize, noise: f64| {
        let mut data = from_law(rows, 4, |x, normal| at(law, x) * (1.0 + noise * normal));
        data.inputs
            .columns
            .iter_mut()
            .flat_map(|column| &mut column.values)
            .for_each(|x| *x = 1.0 + 2.0 * *x);
        let model = fitted("symbolic", &data, rows - 200..rows, "extrapolation=formula");
        let beyond = Vec::from_iter((0..81).map(|point| {
            Vec::from_iter([1, 3, 9, 27].map(|step| [0.9, 2.0, 3.5][point / step % 3]))
        }));
        let truth = Vec::from_iter(beyond.iter().map(|x| law(x)));
        let (error, size) = (
            Metrics::new(&truth, &predict_at(&model, &beyond, &Device::cpu())).rsd.unwrap(),
            diagnostic(&model, "size"),
        );
        error < noise.max(1e-4) && size <= 9.0
    };
    let counts = laws.map(|(name, law)| {
        let count = |noise| (1..=5).filter(|turn| is_recovered(law, 200 * turn, noise)).count();
        (name, count(0.0), count(0.01))
    });
    println!("of five clean and five noisy tables each: {counts:?}");
    assert!(counts.iter().all(|own| own.1 >= 4 && own.2 >= 3), "{counts:?}");
}

#[test]
fn every_refinement_improves_on_none() {
    let data = from_law(100, 2, |x, _| 1.0 / (0.13 + x[0] + 2.7 * x[1]));
    let error = |refine: &str, rows: usize| {
        let settings = format!("refine={refine} max_size=7 evaluations=6000 operators=add,div");
        let model = fitted("symbolic", &data, 0..rows, &settings);
        assert!(diagnostic(&model, "size") <= 7.0);
        Metrics::new(&data.target.values, &predict(&model, &data, &Device::cpu())).rmse
    };
    // One search is a matter of luck, so this is the geometric mean of twenty.
    let errors = ["none", "lm", "doa", "ooa", "rime"]
        .map(|refine| ((80..100).map(|rows| error(refine, rows).ln()).sum::<f64>() / 20.0).exp());
    assert!(errors[1] < 1e-4 && errors[1..].iter().all(|error| *error < errors[0]), "{errors:?}");
}

/// The law has a pole in a gap of the data, so the true formula must not be returned.
#[test]
fn no_formula_has_a_pole_within_the_training_range() {
    let mut data = from_law(120, 1, |x, _| 1.0 / (x[0] - 0.5 + 0.1f64.copysign(x[0] - 0.5)));
    data.inputs.columns[0].values.iter_mut().for_each(|x| *x += 0.1f64.copysign(*x - 0.5));
    let model = fitted("symbolic", &data, 0..120, "evaluations=20000");
    let gap = Vec::from_iter((0..=20_000).map(|step| vec![0.4 + 1e-5 * f64::from(step)]));
    assert!(predict_at(&model, &gap, &Device::cpu()).iter().all(|value| value.abs() < 200.0));
}

#[test]
fn the_front_trades_size_for_error_with_the_chosen_operators() {
    let sandbox = Sandbox::new().with("t.csv", lab_csv(60));
    sandbox.run("train t.csv --target y --model symbolic --set symbolic.operators=add,mul --set symbolic.evaluations=5000 --intervals none --out m").succeeds();
    let report = sandbox.json("formula m");
    let front = report["front"].as_array().unwrap();
    assert!(front.len() > 3 && front.iter().filter(|own| own["chosen"] == true).count() == 1);
    assert!(
        front.is_sorted_by(|a, b| a["size"].as_u64() < b["size"].as_u64()
            && a["rmse"].as_f64() > b["rmse"].as_f64())
    );
    assert!(front.iter().all(|own| {
        ["/", "ln", "exp", "sqrt"]
            .iter()
            .all(|word| !own["formula"].as_str().unwrap().contains(word))
    }));
}
