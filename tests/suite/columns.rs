//! What becomes of each column: screening, filling, deriving, filtering, transforming, describing.

use serde_json::{Value, json};
use subgrade::numeric::random::Seed;

use crate::sandbox::{Sandbox, column, numbers};

fn left_out(report: &Value) -> Vec<&str> {
    report["left_out"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["column"].as_str().unwrap())
        .collect()
}

#[test]
fn ids_remarks_and_copies_of_the_target_are_no_inputs_unless_named() {
    let mut stream = Seed(1).stream();
    let row = |row: usize| {
        let (dose, noise) = (stream.below(12) as f64, stream.normal());
        let ucs = 100.0 + 40.0 * dose + 9.0 * noise;
        let (half, remark) = (
            if !row.is_multiple_of(3) { ucs } else { 5.0 },
            [
                "cured in the lab under wet sacks for a week",
                "left outside in the rain for most of a day",
            ][row % 2],
        );
        format!(
            "{},S-{row},{remark},{dose},{ucs:.1},{half:.1},{:.4},{:.1},{:.1}\n",
            row * 7 % 30 + 1,
            ucs / 1000.0,
            0.6 * ucs + noise * noise,
            50.0 * stream.unit()
        )
    };
    let sandbox = Sandbox::new().with(
        "t.csv",
        format!(
            "no,specimen,remark,dose,UCS_kPa,best,qu,UCS soaked,UCS_natural\n{}",
            (0..30).map(row).collect::<String>()
        ),
    );
    let line = "cv t.csv --target UCS_kPa --model linear";
    let report = sandbox.json(line);
    assert_eq!(report["features"], json!(["dose", "UCS_natural"]));
    assert_eq!(left_out(&report), ["no", "specimen", "remark", "best", "qu", "UCS soaked"]);
    let notes = sandbox.run(line).err;
    assert!(
        notes.contains("left out `best`: it is a copy of the target")
            && notes.contains("`dose` correlates with the target at 0.99"),
        "{notes}"
    );
    let named = sandbox.run(&format!("{line} --features no,qu --json"));
    assert!(
        named.err.contains("`qu` is an input as asked, although it is the target")
            && named.succeeds().contains("\"no\"")
    );
}

#[test]
fn the_columns_that_a_target_was_pieced_together_from_are_no_inputs() {
    let mut stream = Seed(2).stream();
    let row = |row: usize| {
        let [early, late, dose] = [(); 3].map(|()| format!("{:.2}", stream.between(1.0, 9.0)));
        // The best strength is the late one, or the early one where that is all there is.
        match row % 10 {
            0 => format!("{dose},{early},,{early}\n"),
            _ => format!("{dose},{early},{late},{late}\n"),
        }
    };
    let rows: String = (0..40).map(row).collect();
    let sandbox = Sandbox::new().with("t.csv", format!("dose,UCS_7d,UCS_28d,UCS_best\n{rows}"));
    let line = "cv t.csv --target UCS_best --model mean";
    assert_eq!(left_out(&sandbox.json(line)), ["UCS_7d", "UCS_28d"]);
    // Alone, it could be the untreated soil's strength, which the control rows repeat.
    assert_eq!(
        sandbox.json(&format!("{line} --ignore UCS_28d"))["features"],
        json!(["dose", "UCS_7d"])
    );
}

const DOSES: &str = "LL,PL,lime,soil,y\n40,20,,clay,20\n50,22,4,clay,36\n31,19,,sand,12\n45,30,6,peat,27\n60,25,2,clay,39\n35,20,3,sand,21\n";

#[test]
fn blank_doses_are_pointed_out_and_a_checkpoint_keeps_the_fill_and_the_formulas() {
    let sandbox = Sandbox::new().with("t.csv", DOSES);
    assert!(
        sandbox.run("cv t.csv --target y --model mean --folds 2").err.contains("--fill \"lime=0\"")
    );
    assert!(sandbox.run("describe t.csv").succeeds().contains("--fill \"lime=0\""));
    // y = PI + 2 lime.
    let options = "--fill lime=0 --derive PI=LL-PL --derive unused=y/2 --features PI,lime";
    assert!(
        !sandbox
            .run(&format!("train t.csv --target y --model linear --out m {options}"))
            .err
            .contains("missing")
    );
    let predicted = sandbox.pipe("predict m -", "PL,lime,LL\n20,,45\n20,5,45\n").succeeds();
    assert!(
        numbers(&predicted, "prediction")
            .iter()
            .zip([25.0, 35.0])
            .all(|(found, expected)| (found - expected).abs() < 1e-9),
        "{predicted}"
    );
    assert_eq!(column(&predicted, "lime"), ["", "5"]);
    sandbox.pipe("predict m -", "PL,lime\n20,1\n").refused_with("the model needs `LL`");
}

#[test]
fn a_study_derives_in_any_order_filters_and_keeps_the_target_out_of_its_inputs() {
    let study = r#"
        data = "t.csv"
        target = "y"
        model = "mean"
        folds = 2
        filter = "soil != 'peat' and PI > 12"
        fill = { lime = 0 }
        [derive]
        PI = "LL - PL"
        has_lime = "lime > 0"
        activity = "PI / LL"
        Gain = "ratio - 1"
        ratio = "y / LL"
    "#;
    let sandbox = Sandbox::new().with("t.csv", DOSES).with("s.toml", study);
    let report = sandbox.json("run s.toml");
    assert!(report["rows"] == 4 && left_out(&report) == ["ratio", "Gain"], "{report}");
    assert_eq!(
        report["features"],
        json!(["LL", "PL", "lime", "soil", "PI", "activity", "has_lime"])
    );
    assert_eq!(sandbox.json("run runs/s/study.toml")["fingerprint"], report["fingerprint"]);
    for (options, message) in [
        ("--derive a=b --derive b=a", "in a circle"),
        ("--derive r=LL/lime --fill lime=0", "row 2, column `r`: its formula is undefined"),
        ("--derive r=LLL", "did you mean `LL`?"),
        ("--filter LL>99", "no row passes"),
        ("--fill lime", "COL="),
    ] {
        sandbox.run(&format!("describe t.csv {options}")).refused_with(message);
    }
}

#[test]
fn a_log_target_is_learned_on_that_scale_and_scored_in_its_own_units() {
    let rows: String = (0..20)
        .map(|row| format!("{},{}\n", f64::from(row) / 2.0, (f64::from(row) / 4.0).exp()))
        .collect();
    let sandbox =
        Sandbox::new().with("t.csv", format!("x,y\n{rows}")).with("zero.csv", "x,y\n1,3\n2,0\n");
    let rmse = |options: &str| {
        sandbox.json(&format!("cv t.csv --target y {options}"))["models"][0]["cv"]["rmse"]
            .as_f64()
            .unwrap()
    };
    assert!(
        rmse("--model linear --transform log") < 1e-9
            && rmse("--model linear") > 10.0
            && rmse("--model mean --transform log") > 30.0
    );
    sandbox.run("train t.csv --target y --model linear --transform log --out m").succeeds();
    assert!(
        (numbers(&sandbox.pipe("predict m -", "x\n6\n").succeeds(), "prediction")[0] - 3f64.exp())
            .abs()
            < 1e-9
    );
    sandbox
        .run("train zero.csv --target y --transform log")
        .refused_with("row 3, column `y`: 0 has no logarithm");
    sandbox.run("train zero.csv --target y --model mean --transform log1p --out z").succeeds();
    assert!(
        (numbers(&sandbox.run("predict z zero.csv").succeeds(), "prediction")[0] - 1.0).abs()
            < 1e-12,
        "√(4 × 1) - 1"
    );
}

#[test]
fn describe_gives_the_reading_the_zeros_the_noise_floor_and_an_infinite_vif() {
    let csv = "LL;PL;PI;lime;soil;y\n40;20;20;0;clay;10,5\n40;20;20;0;clay;12,5\n50;22;28;4;clay;30\n50;22;28;4;clay;34\n31;19;12;0;sand;\n45;30;15;6;sand;27\n60;25;35;1;sand;9\n35;18;17;0;sand;8\n";
    let sandbox = Sandbox::new().with("t.csv", csv);
    let summary = sandbox.json("describe t.csv --target y");
    let columns = summary["columns"].as_array().unwrap();
    assert!(
        summary["rows"] == 8
            && summary["rows_used"] == 7
            && summary["reading"]["separator"] == ";"
            && summary["reading"]["decimal"] == "comma"
    );
    assert_eq!(
        ["name", "kind", "count", "missing"].map(|key| &columns[5][key]),
        [&json!("y"), &json!("number"), &json!(7), &json!(1)]
    );
    assert!(
        columns[4]["kind"] == "category"
            && columns[4]["mean"].is_null()
            && columns[3]["zero_share"] == 0.5
    );
    assert_eq!(
        columns.iter().map(|own| own["vif_infinite"] == true).collect::<Vec<_>>(),
        [true, true, true, false, false, false]
    );
    // The pairs scatter by 2 and by 8 in squares, with a degree of freedom each.
    assert!(
        summary["replicates"]["sets"] == 2 && summary["replicates"]["noise_rmse"] == 5f64.sqrt()
    );
    let text = sandbox.run("describe t.csv --target y").succeeds();
    assert!(
        text.contains("decimal commas")
            && text.contains("infinite")
            && text.contains("4 rows are replicates"),
        "{text}"
    );
}
