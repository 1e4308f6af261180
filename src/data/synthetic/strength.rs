//! Four small tables, each with the columns of one built-in study.

use libm::{exp, log, pow};

use super::rounded;
use crate::data::CsvText;
use crate::numeric::random::{Seed, Stream};

fn table(header: &str, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut text = CsvText::new(header.split(','));
    rows.into_iter().for_each(|row| text.row(row));
    String::from_utf8_lossy(&text.into_bytes()).into()
}

fn cells<const N: usize>(values: [f64; N]) -> Vec<String> {
    values.iter().map(|&value| rounded(value, 100.0).to_string()).collect()
}

fn noise(stream: &mut Stream, share: f64) -> f64 {
    exp(share * stream.normal())
}

/// The liquid limit, the plastic limit and the plasticity index.
fn limits(stream: &mut Stream, most_plastic: f64) -> [f64; 3] {
    let index = rounded(stream.between(4.0, most_plastic), 10.0);
    let plastic = rounded(15.0 + 0.3 * index + stream.between(0.0, 8.0), 10.0);
    [plastic + index, plastic, index]
}

/// Twenty soils, each with one of five binders at four doses and three ages.
pub fn ucs() -> String {
    const OXIDES: [[f64; 5]; 5] = [
        [63.0, 21.0, 5.0, 3.0, 2.0],
        [88.0, 2.0, 1.0, 0.5, 2.5],
        [9.0, 52.0, 24.0, 8.0, 1.5],
        [40.0, 35.0, 13.0, 1.0, 8.0],
        [2.0, 86.0, 1.5, 0.8, 0.6],
    ];
    let mut rows = Vec::new();
    for soil in 0..20 {
        let stream = &mut Seed(42).child("ucs", soil).stream();
        let ([ll, pl, pi], hidden) = (limits(stream, 40.0), noise(stream, 0.12));
        let omc = 0.5 * pl + 0.25 * pi + stream.between(0.0, 4.0);
        let (mdd, [cao, sio2, al2o3, fe2o3, mgo]) =
            (2.05 - 0.022 * omc + 0.04 * stream.normal(), OXIDES[soil % 5]);
        for (dose, days) in [3.0, 6.0, 9.0, 12.0]
            .into_iter()
            .flat_map(|dose| [7.0, 28.0, 90.0].map(|days| (dose, days)))
        {
            let bond = (0.15 + cao / 60.0) * pow(dose / 6.0, 0.8) * log(1.0 + days / 3.0) / 2.0;
            let strength = hidden
                * exp(1.8 * (mdd - 1.65) - 0.015 * (pi - 20.0))
                * (0.3 + bond)
                * noise(stream, 0.06);
            rows.push(cells([
                ll, pl, pi, omc, mdd, cao, sio2, al2o3, fe2o3, mgo, dose, days, strength,
            ]));
        }
    }
    table("LL,PL,PI,OMC,MDD,CaO,SiO2,Al2O3,Fe2O3,MgO,dose,days,UCS", rows)
}

/// One sand with lime and microsilica, cured wet (1) or dry (0), for 7 or 28 days.
pub fn sand() -> String {
    let (stream, mut rows) = (&mut Seed(42).child("sand", 0).stream(), Vec::new());
    for (lime, silica) in [0.0, 1.0, 2.0, 3.0, 5.0, 7.0]
        .into_iter()
        .flat_map(|lime| [0.0, 5.0, 10.0, 15.0].map(|silica| (lime, silica)))
    {
        let omc = 9.0 + 0.45 * lime + 0.08 * silica + 0.2 * stream.normal();
        let mdd = 1.92 - 0.008 * lime - 0.011 * silica + 0.008 * stream.normal();
        for (soaked, days) in [(0.0, 7.0), (0.0, 28.0), (1.0, 7.0), (1.0, 28.0)] {
            let reacted =
                (1.0 - exp(-lime / 3.0)) * (0.25 + silica / (silica + 6.0)) * pow(days / 28.0, 0.4);
            rows.push(cells([
                lime,
                silica,
                soaked,
                days,
                omc,
                mdd,
                (0.15 + 4.5 * reacted) * (1.0 - 0.2 * soaked) * noise(stream, 0.06),
            ]));
        }
    }
    table("L,MS,CC,CD,OMC,MDD,UCS", rows)
}

/// Thirty-two soils, each at six doses of cement or lime.
pub fn housing() -> String {
    let mut rows = Vec::new();
    for soil in 0..32 {
        let stream = &mut Seed(42).child("housing", soil).stream();
        let ([ll, pl, pi], hidden, grading) =
            (limits(stream, 42.0), noise(stream, 0.15), 2.0 * stream.normal());
        let class = ["ML", "CL", "MH", "CH"]
            [2 * usize::from(ll >= 50.0) + usize::from(pi > 0.73 * (ll - 20.0))];
        for (cement, lime) in
            [(2.0, 0.0), (5.0, 0.0), (8.0, 0.0), (0.0, 4.0), (0.0, 8.0), (4.0, 3.0)]
        {
            let omc =
                (0.3 * ll + grading + 0.1 * cement + 0.3 * lime + 0.6 * stream.normal()).max(5.0);
            let mdd =
                (2200.0 - 27.0 * omc + 3.0 * cement - 5.0 * lime + 25.0 * stream.normal()).round();
            let binder = cement * exp(-0.015 * pi) + lime * (0.2 + 0.008 * pi);
            let strength = hidden
                * exp((mdd - 1800.0) / 600.0)
                * (500.0 + 480.0 * binder)
                * noise(stream, 0.08);
            rows.push(
                [
                    cells([100.0 - cement - lime, cement, lime, ll, pl, pi]),
                    vec![class.into()],
                    cells([omc, mdd, strength.round()]),
                ]
                .concat(),
            );
        }
    }
    table("Soil,Cement,Lime,LL,PL,PI,USCS,OMC,MDD,UCS", rows)
}

/// Two clays with water treatment sludge, a little cement or lime, and three efforts of compaction.
pub fn sludge() -> String {
    let (stream, mut rows) = (&mut Seed(42).child("sludge", 0).stream(), Vec::new());
    let mixes = [
        (0.0, 0.0, 0.0),
        (10.0, 0.0, 0.0),
        (30.0, 0.0, 0.0),
        (60.0, 0.0, 0.0),
        (15.0, 5.0, 0.0),
        (15.0, 0.0, 5.0),
        (25.0, 2.5, 2.5),
    ];
    for ((ll, pi), (sludge, cement, lime)) in
        [(56.0, 41.0), (44.0, 22.0)].into_iter().flat_map(|soil| mixes.map(|mix| (soil, mix)))
    {
        for blows in [10.0, 30.0, 65.0] {
            let omc = 12.0 + 0.15 * ll + 0.22 * sludge + 0.3 * lime - 1.5 * log(blows / 30.0)
                + 0.4 * stream.normal();
            let mdd = 2.15 - 0.024 * omc + 0.02 * stream.normal();
            let treated =
                1.0 + 0.04 * sludge * exp(-sludge / 30.0) + 0.7 * cement + 0.011 * lime * pi;
            let cbr = 5.5
                * exp(-0.02 * (pi - 30.0))
                * pow(blows / 30.0, 0.55)
                * treated
                * noise(stream, 0.07);
            rows.push(cells([
                100.0 - sludge - cement - lime,
                sludge,
                cement,
                lime,
                ll,
                pi,
                blows,
                omc,
                mdd,
                cbr,
            ]));
        }
    }
    table("Soil,Sludge,Cement,Lime,LL,PI,NH,OMC,MDD,CBR", rows)
}
