//! The tables that ship inside the binary. `datasets/README.md` describes them.

#[derive(Debug)]
pub struct BuiltIn {
    pub name: &'static str,
    pub synthetic: bool,
    pub target: &'static str,
    /// The inputs unless `--features` names others.
    pub features: &'static [&'static str],
    /// Each with the columns that have it.
    units: &'static [(&'static str, &'static str)],
    pub csv: fn() -> String,
}

impl BuiltIn {
    /// Columns with their units.
    pub fn units(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.units
            .iter()
            .flat_map(|&(unit, columns)| columns.split(' ').map(move |column| (column, unit)))
    }

    /// The name as it is always shown.
    pub fn label(&self) -> String {
        if self.synthetic { format!("{} (synthetic)", self.name) } else { self.name.into() }
    }
}

pub static ALL: [BuiltIn; 6] = [
    BuiltIn {
        name: "cbr",
        synthetic: true,
        target: "CBR",
        features: &["LL", "PL", "PI", "OMC", "MDD", "OPC", "CA", "BA", "GA", "SDA", "QD", "RHA"],
        units: &[("%", "LL PL PI OMC OPC CA BA GA SDA QD RHA SM CBR"), ("g/cm³", "MDD")],
        csv: super::synthetic::cbr,
    },
    BuiltIn {
        name: "ucs",
        synthetic: true,
        target: "UCS",
        features: &[
            "LL", "PL", "PI", "OMC", "MDD", "CaO", "SiO2", "Al2O3", "Fe2O3", "MgO", "dose", "days",
        ],
        units: &[
            ("%", "LL PL PI OMC CaO SiO2 Al2O3 Fe2O3 MgO dose"),
            ("g/cm³", "MDD"),
            ("MPa", "UCS"),
        ],
        csv: super::synthetic::ucs,
    },
    BuiltIn {
        name: "sand",
        synthetic: true,
        target: "UCS",
        features: &["L", "MS", "CC", "CD", "OMC", "MDD"],
        units: &[("%", "L MS OMC"), ("g/cm³", "MDD"), ("days", "CD"), ("MPa", "UCS")],
        csv: super::synthetic::sand,
    },
    BuiltIn {
        name: "housing",
        synthetic: true,
        target: "UCS",
        features: &["Soil", "Cement", "Lime", "LL", "PL", "PI", "USCS", "OMC", "MDD"],
        units: &[("%", "Soil Cement Lime LL PL PI OMC"), ("kg/m³", "MDD"), ("kPa", "UCS")],
        csv: super::synthetic::housing,
    },
    BuiltIn {
        name: "sludge",
        synthetic: true,
        target: "CBR",
        features: &["Soil", "Sludge", "Cement", "Lime", "LL", "PI", "NH", "OMC", "MDD"],
        units: &[("%", "Soil Sludge Cement Lime LL PI OMC CBR"), ("g/cm³", "MDD"), ("blows", "NH")],
        csv: super::synthetic::sludge,
    },
    BuiltIn {
        name: "concrete",
        synthetic: false,
        target: "compressive_strength",
        features: &[
            "cement",
            "blast_furnace_slag",
            "fly_ash",
            "water",
            "superplasticizer",
            "coarse_aggregate",
            "fine_aggregate",
            "age",
        ],
        units: &[
            (
                "kg/m³",
                "cement blast_furnace_slag fly_ash water superplasticizer coarse_aggregate fine_aggregate",
            ),
            ("days", "age"),
            ("MPa", "compressive_strength"),
        ],
        csv: || include_str!("../../datasets/concrete.csv").into(),
    },
];
