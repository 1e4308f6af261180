//! The report: one page that needs no other file and runs no script.

use askama::Template;
use rayon::prelude::*;

use super::chart::{Figure, USUAL};
use super::{Comparison, ModelResult, rules, slug};
use crate::checkpoint::Checkpoint;
use crate::data::Dataset;
use crate::data::describe::{ColumnSummary, Summary};
use crate::numeric::{figure, ratio};
use crate::{Error, Result};

/// Of a formula; `subgrade formula` has the rest.
const MOST_LINES: usize = 60;

/// All that is known of one part of a study.
pub struct Exhibit<'a> {
    pub comparison: Comparison,
    pub data: &'a Dataset,
    pub summary: Summary,
    /// The final models, by name.
    pub checkpoints: Vec<(String, Checkpoint)>,
    /// Columns with their units. The last that names a column holds.
    pub units: Vec<(&'a str, &'a str)>,
}

struct Drawn {
    name: String,
    title: String,
    caption: String,
    /// How much of a line of the page it takes.
    size: &'static str,
    svg: String,
}

#[derive(Default)]
struct Section {
    title: String,
    /// The first row is the header.
    table: Vec<Vec<String>>,
    figures: Vec<Drawn>,
    /// Each with its title.
    listings: Vec<(String, String)>,
}

struct Chapter {
    title: String,
    answer: Vec<String>,
    traps: Vec<String>,
    sections: Vec<Section>,
}

#[derive(Template)]
#[template(path = "page.html")]
pub struct Page {
    title: String,
    chapters: Vec<Chapter>,
    methods: String,
}

impl Exhibit<'_> {
    pub(super) fn unit(&self, column: &str) -> Option<&str> {
        self.units.iter().rev().find(|own| own.0 == column).map(|own| own.1)
    }

    /// A column as an axis names it.
    pub(super) fn label(&self, column: &str) -> String {
        self.unit(column).map_or(column.into(), |unit| format!("{column} ({unit})"))
    }

    pub(super) fn checkpoint(&self, model: &str) -> Option<&Checkpoint> {
        self.checkpoints.iter().find(|own| own.0 == model).map(|own| &own.1)
    }

    /// The models that were asked for and have a score, from the best down.
    pub(super) fn scored(&self) -> Vec<&ModelResult> {
        self.comparison
            .ranked()
            .into_iter()
            .filter(|own| own.rank_score.is_some() && own.cv.is_some())
            .collect()
    }

    fn statistics(&self) -> Vec<Vec<String>> {
        let row = |own: &ColumnSummary| {
            let figures =
                [own.mean, own.sd, own.min, own.median, own.max].map(figure).into_iter().chain([
                    ratio(own.skewness),
                    if own.vif_infinite { "infinite".into() } else { figure(own.vif) },
                ]);
            [self.label(&own.name), own.role.into(), own.missing.to_string()]
                .into_iter()
                .chain(figures)
                .collect()
        };
        let header =
            ["column", "role", "blank", "mean", "SD", "min", "median", "max", "skewness", "VIF"]
                .map(String::from);
        [header.into()]
            .into_iter()
            .chain(self.summary.columns.iter().filter(|own| own.role != "unused").map(row))
            .collect()
    }

    /// Each model's tree, if it has one, and its text.
    fn formulas(&self) -> (Vec<Figure>, Vec<(String, String)>) {
        let (mut trees, mut listings) = (Vec::new(), Vec::new());
        for (name, formula) in
            self.checkpoints.iter().filter_map(|(name, own)| Some((name, own.formula().ok()?)))
        {
            let text = formula.text(Some(5));
            let mut lines = Vec::from_iter(text.lines().take(MOST_LINES));
            lines.extend(text.lines().nth(MOST_LINES).map(|_| "… and more"));
            trees.extend(rules::tree(name, &formula.expression));
            listings.push((
                format!(
                    "The formula of {name}, rounded; `subgrade formula` gives it whole and exact"
                ),
                lines.join("\n"),
            ));
        }
        (trees, listings)
    }

    fn chapter(&self, number: usize) -> Chapter {
        let mut count = 0;
        let mut section = |title: &str, figures: Vec<Figure>| {
            let draw = |own: Figure| {
                let (name, title, caption) = (
                    format!("{}-{}", number + 1, slug(count, &own.title)),
                    own.title.clone(),
                    own.caption.clone(),
                );
                let size = if own.width() > 1.25 * USUAL[0] {
                    "wide"
                } else if own.width() < 0.85 * USUAL[0] {
                    "small"
                } else {
                    "usual"
                };
                count += 1;
                Drawn { svg: own.into_svg(&name), name, title, caption, size }
            };
            Section {
                title: title.into(),
                figures: figures.into_iter().map(draw).collect(),
                ..Section::default()
            }
        };
        let mut sections = vec![
            Section {
                table: self.comparison.standings(),
                ..section(
                    "The models",
                    [self.taylor(), self.radar(), self.scores(), self.reduction()]
                        .into_iter()
                        .flatten()
                        .collect(),
                )
            },
            section("Predicted against observed", self.parities()),
            section("Errors", self.residuals()),
        ];
        for own in &self.comparison.explanations {
            let [whole, single] = self.drivers(own);
            sections.extend([
                section(&format!("What drives {}", own.model), whole),
                section(&format!("How {} responds to each input", own.model), single),
            ]);
        }
        let (trees, listings) = self.formulas();
        sections.extend([
            section("Training and checks", self.curves()),
            Section { listings, ..section("Formulas", trees) },
            Section {
                table: self.statistics(),
                ..section(
                    "The table",
                    [Some(self.box_plots()), self.correlations()].into_iter().flatten().collect(),
                )
            },
            section("Each column", self.histograms()),
            section("The target against each input", self.hexbins()),
        ]);
        sections.retain(|own| own.table.len() + own.figures.len() + own.listings.len() > 0);
        Chapter {
            title: self.comparison.part.clone().unwrap_or(self.comparison.target.clone()),
            answer: self.answer(),
            traps: self.traps(),
            sections,
        }
    }
}

impl Page {
    pub fn new(study: &str, exhibits: &[Exhibit], methods: String) -> Self {
        let title = format!(
            "Study {study}{}",
            exhibits.first().map(|own| format!(" on {}", own.data.name)).unwrap_or_default()
        );
        Self {
            title,
            chapters: exhibits
                .par_iter()
                .enumerate()
                .map(|(number, own)| own.chapter(number))
                .collect(),
            methods,
        }
    }

    /// The page and each figure, with their paths in the run's folder.
    pub fn files(&self) -> Result<Vec<(String, String)>> {
        let page = self
            .render()
            .map_err(|cause| Error::Failed(format!("cannot write the report: {cause}")))?;
        let figures =
            self.chapters.iter().flat_map(|own| &own.sections).flat_map(|own| &own.figures);
        Ok(figures
            .map(|own| (format!("figures/{}.svg", own.name), own.svg.clone()))
            .chain([("report.html".into(), page)])
            .collect())
    }
}
