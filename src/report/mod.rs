//! Results as JSON, CSV, figures and one offline page.

mod answer;
mod chart;
mod columns;
mod contest;
mod curves;
mod drivers;
mod explanation;
mod page;
mod residuals;
mod results;
mod rules;
mod standings;

pub use curves::convergence;
pub use explanation::{Explanation, Ranked, reduction_table};
pub use page::{Exhibit, Page};
pub use results::{Comparison, Coverages, HeldOut, ModelResult, RankBy, Tuned};

/// Items as a sentence lists them.
pub fn listed(items: &[String]) -> String {
    match items {
        [most @ .., _, last] => format!("{} and {last}", items[..=most.len()].join(", ")),
        _ => items.concat(),
    }
}

/// A name that is safe in a path. The number keeps it apart from those that read alike.
pub fn slug(number: usize, name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.take(8).fold(format!("{:02}", number + 1), |slug, word| {
        format!("{slug}-{:.20}", word.to_lowercase())
    })
}
