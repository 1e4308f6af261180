//! The `cbr` table: soils with cement and agro-industrial wastes.

use libm::exp;

use super::rounded;
use crate::data::CsvText;
use crate::numeric::random::{Seed, Stream};

const SOILS: usize = 30;
const ROWS: usize = 335;

/// An agro-industrial waste.
struct Waste {
    name: &'static str,
    /// The largest dose and the best one, in per cent of dry soil.
    most: f64,
    best: f64,
    /// The share that the best dose adds to the CBR.
    gain: f64,
    /// Whether it reacts with the lime that cement sets free, or only fills voids.
    pozzolanic: bool,
}

static WASTES: [Waste; 6] = [
    Waste { name: "CA", most: 60.0, best: 35.0, gain: 0.7, pozzolanic: true },
    Waste { name: "BA", most: 12.0, best: 8.0, gain: 0.6, pozzolanic: true },
    Waste { name: "GA", most: 12.0, best: 6.0, gain: 0.5, pozzolanic: true },
    Waste { name: "SDA", most: 20.0, best: 10.0, gain: 1.2, pozzolanic: true },
    Waste { name: "QD", most: 20.0, best: 20.0, gain: 0.9, pozzolanic: false },
    Waste { name: "RHA", most: 35.0, best: 12.0, gain: 1.0, pozzolanic: true },
];

struct Soil {
    liquid_limit: f64,
    plastic_limit: f64,
    moisture: f64,
    density: f64,
    /// A factor on strength that no column shows, as mineralogy would be.
    hidden: f64,
}

impl Soil {
    fn draw(stream: &mut Stream) -> Self {
        let plasticity = stream.between(5.0, 30.0);
        let plastic_limit = (17.0 + 0.3 * plasticity + 3.0 * stream.normal()).clamp(15.0, 30.0);
        let moisture =
            (0.55 * plastic_limit + 0.35 * plasticity + 2.0 * stream.normal()).clamp(10.0, 30.0);
        let density = (1.98 - 0.021 * moisture + 0.04 * stream.normal()).clamp(1.4, 1.8);
        Self {
            liquid_limit: rounded(plastic_limit + plasticity, 10.0),
            plastic_limit: rounded(plastic_limit, 10.0),
            moisture: rounded(moisture, 10.0),
            density: rounded(density, 100.0),
            hidden: exp(0.15 * stream.normal()),
        }
    }

    fn plasticity(&self) -> f64 {
        rounded(self.liquid_limit - self.plastic_limit, 10.0)
    }

    fn cbr(&self, cement: f64, waste: &Waste, dose: f64) -> f64 {
        let natural = 5.0 * exp(2.0 * (self.density - 1.6) - 0.03 * (self.plasticity() - 15.0));
        let benefit = waste.gain * dose / waste.best * exp(1.0 - dose / waste.best);
        let cemented = 36.0 * (1.0 - exp(-cement / 5.0)) * exp(-0.02 * (self.plasticity() - 15.0));
        let reaction = if waste.pozzolanic { 0.45 * benefit } else { 0.0 };
        self.hidden * (natural * (1.0 + benefit) + cemented * (1.0 + reaction))
    }
}

/// The inputs `LL` to `MDD` of a soil of the generator, and its CBR without noise, by cement and a
/// dose of the named waste. Numbers from 30 on give soils that are not in the table.
pub fn true_cbr(
    number: usize,
    waste: &str,
) -> Option<([f64; 5], impl Fn(f64, f64) -> f64 + use<>)> {
    let (soil, waste) = (
        Soil::draw(&mut Seed(42).child("soil", number).stream()),
        WASTES.iter().find(|own| own.name == waste)?,
    );
    let inputs =
        [soil.liquid_limit, soil.plastic_limit, soil.plasticity(), soil.moisture, soil.density];
    Some((inputs, move |cement, dose| soil.cbr(cement, waste, dose).clamp(2.0, 67.0)))
}

/// Each soil untreated, and with one waste at several doses, without and with cement.
pub fn cbr() -> String {
    let wastes = WASTES.iter().map(|waste| waste.name);
    let header = ["soil", "LL", "PL", "PI", "OMC", "MDD", "OPC"]
        .into_iter()
        .chain(wastes)
        .chain(["ToA", "SM", "CBR"]);
    let mut text = CsvText::new(header);
    for number in 0..SOILS {
        let mut stream = Seed(42).child("soil", number).stream();
        let (soil, kind) = (Soil::draw(&mut stream), number % WASTES.len());
        let (waste, cement) = (&WASTES[kind], [2.0, 5.0, 8.0][number / WASTES.len() % 3]);
        let doses = (1..=5).map(|step| rounded(waste.most * f64::from(step) / 5.0, 10.0));
        let treated = doses.flat_map(|dose| [(0.0, dose), (cement, dose)]);
        let mixes = [(0.0, 0.0)].into_iter().chain(treated).chain([(cement, 0.0)]);
        for (cement, dose) in mixes.take(ROWS / SOILS + usize::from(number < ROWS % SOILS)) {
            let cbr =
                (soil.cbr(cement, waste, dose) * exp(0.05 * stream.normal())).clamp(2.0, 67.0);
            let additives = match (cement > 0.0, dose > 0.0) {
                (false, false) => "None".into(),
                (true, false) => "OPC".into(),
                (false, true) => waste.name.into(),
                (true, true) => format!("{}+OPC", waste.name),
            };
            let properties = [
                soil.liquid_limit,
                soil.plastic_limit,
                soil.plasticity(),
                soil.moisture,
                soil.density,
                cement,
            ];
            let doses = (0..WASTES.len()).map(|other| if other == kind { dose } else { 0.0 });
            let numbers = properties.into_iter().chain(doses).map(|value| value.to_string());
            let closing = [
                additives,
                rounded(cement + dose, 10.0).to_string(),
                rounded(cbr, 100.0).to_string(),
            ];
            text.row(
                [format!("synthetic-{:02}", number + 1)].into_iter().chain(numbers).chain(closing),
            );
        }
    }
    String::from_utf8_lossy(&text.into_bytes()).into()
}
