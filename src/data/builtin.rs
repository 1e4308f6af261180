//! The tables that ship inside the binary. `datasets/README.md` describes them.

#[derive(Debug)]
pub struct BuiltIn {
    pub name: &'static str,
    pub synthetic: bool,
    pub target: &'static str,
    /// The inputs unless `--features` names others.
    pub features: &'static [&'static str],
    pub csv: fn() -> String,
}

impl BuiltIn {
    /// The name as it is always shown.
    pub fn label(&self) -> String {
        if self.synthetic { format!("{} (synthetic)", self.name) } else { self.name.into() }
    }
}

pub static ALL: [BuiltIn; 2] = [
    BuiltIn {
        name: "cbr",
        synthetic: true,
        target: "CBR",
        features: &["LL", "PL", "PI", "OMC", "MDD", "OPC", "CA", "BA", "GA", "SDA", "QD", "RHA"],
        csv: super::synthetic::cbr,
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
        csv: || include_str!("../../datasets/concrete.csv").into(),
    },
];
