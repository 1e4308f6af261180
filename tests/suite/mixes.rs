//! `mix`, `--known` and `auto`.

use serde_json::Value;
use subgrade::data::synthetic::true_cbr;
use subgrade::numeric::random::{Seed, Stream};
use subgrade::numeric::stats::{mean, median};

use crate::sandbox::{Sandbox, column, numbers};
use crate::tables::{diagnostic, fitted, from_law, held_out_rmse};

const WASTES: [&str; 6] = ["CA", "BA", "GA", "SDA", "QD", "RHA"];
/// The largest dose of each in the table.
const MOST: [f64; 6] = [60.0, 12.0, 12.0, 20.0, 20.0, 35.0];

/// UCS = 3 cement + lime and MDD = 20 - cement, for doses from 0 to 10, with little noise.
fn lines() -> Sandbox {
    let mut stream = Seed(2).stream();
    let row = |row: u32| {
        let (cement, lime, noise) =
            (f64::from(row / 11), f64::from(row % 11), 0.01 * stream.normal());
        format!(
            "{},{cement},{lime},{},{},{}\n",
            100.0 - cement - lime,
            30 + row % 7,
            3.0 * cement + lime + noise,
            20.0 - cement + noise
        )
    };
    let sandbox = Sandbox::new().with(
        "t.csv",
        "soil,cement,lime,LL,UCS,MDD\n".to_owned() + &(0..121).map(row).collect::<String>(),
    );
    for target in ["UCS", "MDD"] {
        sandbox.run(&format!("train t.csv --target {target} --features cement,lime,LL,soil --group none --model linear --out {target}")).succeeds();
    }
    sandbox
}

#[test]
fn the_cheapest_recipe_is_that_of_the_linear_programme() {
    let sandbox = lines().with("soils.csv", "LL,name\n33,a\n90,b\n,c\n");
    let line = "--vary cement=0..10:1,lime=0..10:1,soil --cost cement=2,lime=1 --constraint soil+cement+lime==100";
    let advice = |options: &str| sandbox.json(&format!("mix {options} {line}"))["soils"].clone();
    let values = |soil: &Value| {
        ["cement", "lime", "soil"].map(|name| soil["recipe"]["values"][name].as_f64().unwrap())
    };
    // Cement is the cheaper strength. 18 would be met only half the time, so it takes one more lime.
    let alone = &advice("UCS --given LL=33 --require 18")[0];
    assert_eq!(values(alone), [6.0, 1.0, 93.0]);
    let costs = Vec::from_iter(
        alone["trade_off"].as_array().unwrap().iter().map(|own| own["cost"].as_f64()),
    );
    assert!(
        costs.len() > 4 && costs.is_sorted() && alone["test_next"].as_array().unwrap().len() == 3
    );
    let both = advice("UCS MDD --given soils.csv --require UCS>=18,MDD>=15.5");
    assert_eq!(values(&both[0]), [4.0, 7.0, 89.0]);
    for soil in [&both[1], &both[2]] {
        assert!(
            soil["recipe"].is_null()
                && soil["reason"].as_str().unwrap().contains("does not cover this soil's LL")
        );
    }
    let text = sandbox.run(&format!("mix UCS --given LL=33 --require 45 {line}")).succeeds();
    assert!(text.contains("No recipe qualifies: the highest lower bound of UCS is 39.9"), "{text}");
    sandbox.run(&format!("mix UCS --require 18 {line}")).refused_with("LL");
}

#[test]
fn a_recipe_never_joins_additives_that_no_specimen_had_together() {
    let sandbox = Sandbox::new();
    sandbox.run("train cbr --model linear --out m").succeeds();
    let report = sandbox.json("mix m --given LL=40,PL=22,PI=18,OMC=18,MDD=1.6 --vary OPC=0..30,CA,BA,GA,SDA,QD,RHA --require 200");
    for own in report["soils"][0]["trade_off"].as_array().unwrap() {
        assert!(
            WASTES.iter().filter(|waste| own["values"][waste] != 0.0).count() <= 1
                && own["values"]["OPC"].as_f64() <= Some(8.0),
            "{own}"
        );
    }
}

#[test]
fn blank_doses_in_training_are_pointed_out() {
    let sandbox = lines();
    let table = sandbox.read("t.csv").replace(",0,", ",,");
    let sandbox = sandbox.with("t.csv", table);
    sandbox
        .run("train t.csv --target UCS --features cement,lime --model linear --out m")
        .succeeds();
    assert!(sandbox.run("mix m --vary cement,lime --require 9").err.contains("--fill \"lime=0\""));
}

/// A soil of the generator that is not in the table, with one waste.
struct NewSoil<F> {
    waste: &'static str,
    most: f64,
    header: String,
    cells: String,
    truth: F,
}

impl<F: Fn(f64, f64) -> f64> NewSoil<F> {
    fn advice(&self, sandbox: &Sandbox, required: f64, more: &str) -> Value {
        let Self { waste, header, cells, .. } = self;
        std::fs::write(sandbox.path("soil.csv"), format!("{header}\n{cells}\n")).unwrap();
        let line =
            format!("--vary OPC,{waste} --cost OPC=10,{waste}=1 --require {required} {more}");
        sandbox.json(&format!("mix m --given soil.csv {line}"))["soils"][0].take()
    }

    fn doses(&self, recipe: &Value) -> Option<(f64, f64)> {
        recipe["values"]["OPC"].as_f64().zip(recipe["values"][self.waste].as_f64())
    }

    /// Specimens with the table's noise.
    fn tests(&self, doses: &[(f64, f64)], stream: &mut Stream) -> String {
        let row = |&(cement, dose): &(f64, f64)| {
            format!(
                "{},{cement},{dose},{}\n",
                self.cells,
                (self.truth)(cement, dose) * (0.05 * stream.normal()).exp()
            )
        };
        format!("{},OPC,{},CBR\n", self.header, self.waste)
            + &doses.iter().map(row).collect::<String>()
    }

    fn least_cost(&self, required: f64) -> Option<f64> {
        let grid = (0..=80).flat_map(|cement| {
            (0..=100)
                .map(move |step| (f64::from(cement) / 10.0, self.most * f64::from(step) / 100.0))
        });
        grid.filter(|&(cement, dose)| (self.truth)(cement, dose) >= required)
            .map(|(cement, dose)| 10.0 * cement + dose)
            .reduce(f64::min)
    }
}

#[test]
fn recipes_for_new_soils_keep_their_promise_and_two_specimens_make_them_cheap() {
    let (sandbox, [mut stream, mut later]) =
        (Sandbox::new(), [11, 12].map(|seed| Seed(seed).stream()));
    sandbox.run("train cbr --out m").succeeds();
    // Per arm: whether each recipe truly suffices, and for each solvable case its cost over the least.
    let (mut kept, mut premiums): ([Vec<f64>; 3], [Vec<f64>; 3]) = Default::default();
    for number in 30..150 {
        let (waste, most) = (WASTES[number % 6], MOST[number % 6]);
        let ([ll, pl, pi, omc, mdd], truth) = true_cbr(number, waste).unwrap();
        let others = Vec::from_iter(WASTES.into_iter().filter(|own| *own != waste)).join(",");
        let (header, cells) =
            (format!("LL,PL,PI,OMC,MDD,{others}"), format!("{ll},{pl},{pi},{omc},{mdd},0,0,0,0,0"));
        let soil = NewSoil { waste, most, header, cells, truth };
        let fixed = soil.tests(&[(2.0, 0.4 * most), (5.0, 0.4 * most)], &mut stream);
        for required in [20.0, 30.0, 40.0] {
            let blind = soil.advice(&sandbox, required, "--extrapolate --suggest 2");
            let wanted = Vec::from_iter(
                blind["test_next"].as_array().unwrap().iter().filter_map(|own| soil.doses(own)),
            );
            let [fixed, suggested] = [&fixed, &soil.tests(&wanted, &mut later)].map(|tests| {
                std::fs::write(sandbox.path("known.csv"), tests).unwrap();
                soil.advice(&sandbox, required, "--known known.csv")
            });
            for (arm, recipe) in
                [blind, fixed, suggested].iter().map(|own| &own["recipe"]).enumerate()
            {
                kept[arm].extend(
                    soil.doses(recipe)
                        .map(|(cement, dose)| f64::from((soil.truth)(cement, dose) >= required)),
                );
                premiums[arm]
                    .extend(soil.least_cost(required).map(|least| {
                        recipe["cost"].as_f64().map_or(f64::NAN, |cost| cost / least)
                    }));
            }
        }
    }
    let answered = premiums
        .each_ref()
        .map(|all| all.iter().filter(|own| !own.is_nan()).count() as f64 / all.len() as f64);
    let (kept, premium) = (kept.map(|all| mean(&all)), premiums.map(|all| median(all).unwrap()));
    let figures = format!(
        "with no, two fixed and two suggested specimens: kept {kept:.3?}, answered {answered:.3?}, cost {premium:.3?}"
    );
    println!("{figures}");
    assert!(kept.iter().all(|&share| share >= 0.95), "{figures}");
    assert!((1..3).all(|arm| answered[arm] >= 0.75 && premium[arm] <= 1.35), "{figures}");
}

#[test]
fn a_known_specimen_moves_only_its_own_soil_and_narrows_its_interval() {
    let header = "LL,PL,PI,OMC,MDD,CA,BA,GA,SDA,QD,RHA,OPC";
    let [own, other] = ["41,22,19,18,1.6,0,0,0,0,0,7", "35,20,15,17,1.65,0,0,0,0,0,7"];
    let sandbox = Sandbox::new().with("new.csv", format!("{header}\n{own},5\n{other},5\n"));
    sandbox.run("train cbr --model gaussian-process --out m").succeeds();
    let before = sandbox.run("predict m new.csv").succeeds();
    let expected = numbers(
        &sandbox.pipe("predict m -", &format!("{header}\n{own},2\n")).succeeds(),
        "prediction",
    )[0];
    let sandbox = sandbox.with("known.csv", format!("{header},CBR\n{own},2,{}\n", 0.8 * expected));
    let after = sandbox.run("predict m new.csv --known known.csv").succeeds();
    let [was, now] = [&before, &after]
        .map(|text| ["prediction", "lower", "upper"].map(|name| numbers(text, name)));
    assert!((0.75..0.95).contains(&(now[0][0] / was[0][0])) && now[0][1] == was[0][1], "{after}");
    assert!(now[2][0] - now[1][0] < was[2][0] - was[1][0]);
    assert!(column(&after, "note")[0].contains("adjusted to 1 known"));
    let sandbox = sandbox.with("known.csv", format!("{header},CBR\n{own},2,\n"));
    sandbox.run("predict m new.csv --known known.csv").refused_with("no row has a value of CBR");
    lines().run("predict UCS t.csv --known t.csv").refused_with("unseen families");
}

#[test]
fn auto_weighs_the_scale_that_the_law_has_and_beats_the_trees() {
    let data = from_law(150, 3, |x, normal| (3.0 * x[0] + 2.0 * x[1] * x[2] + 0.03 * normal).exp());
    let model = fitted("auto", &data, 0..150, "");
    let of_logs: f64 =
        model.diagnostics().iter().filter(|own| own.0.ends_with("_log")).map(|own| own.1).sum();
    assert!(
        of_logs > 0.5 && diagnostic(&model, "weight_ridge") < 0.05,
        "{:?}",
        model.diagnostics()
    );
    assert!(held_out_rmse("auto", &data, "") < 0.6 * held_out_rmse("catb", &data, ""));
    assert_eq!(
        lines().json("train t.csv --target UCS --set auto.effort=0.02 --intervals none")["model"],
        "auto"
    );
}
