//! Families of rows, such as one soil at many doses.
//!
//! They are found as the columns that would best move into a table of their own. For n distinct
//! rows and a set S of columns with k distinct tuples, that saves the share
//! `((n - k) Σ_S H(column) - n H(tuple)) / (n Σ H(column))` of the table's entropy.

use std::collections::HashSet;

use super::Column;
use super::column::number_tuples;
use crate::numeric::random::Seed;

const LEAST_SAVING: f64 = 0.03;
/// The search is cubic in the columns, so it looks at the most promising, on a sample of the rows.
const MOST_COLUMNS: usize = 24;
const MOST_ROWS: usize = 3000;

#[derive(Clone, Debug)]
pub struct Families {
    /// The columns that define them.
    pub columns: Vec<Column>,
    /// Per row, its family, numbered in order of appearance.
    pub of_rows: Vec<usize>,
    pub count: usize,
    /// Whether the user named them.
    pub named: bool,
}

/// Rows gathered by their tuple in some columns.
type Partition = Vec<Vec<usize>>;

fn refine(partition: &Partition, codes: &[usize]) -> Partition {
    let mut finer = Vec::new();
    for part in partition {
        let mut rows = part.clone();
        rows.sort_by_key(|&row| codes[row]);
        finer.extend(rows.chunk_by(|&a, &b| codes[a] == codes[b]).map(<[usize]>::to_vec));
    }
    finer
}

/// Among `rows`, the set of `candidates` that saves most, if it saves enough, and its partition.
fn best_set(
    codes: &[Vec<usize>],
    candidates: &[usize],
    rows: Vec<usize>,
) -> Option<(Vec<usize>, Partition)> {
    let (count, whole) = (rows.len() as f64, vec![rows]);
    let terms: Vec<f64> = (0..=whole[0].len())
        .map(
            |size| {
                if size == 0 { 0.0 } else { size as f64 / count * libm::log(count / size as f64) }
            },
        )
        .collect();
    let entropy =
        |partition: &Partition| partition.iter().map(|part| terms[part.len()]).sum::<f64>();
    let mut columns: Vec<(usize, f64, usize)> = candidates
        .iter()
        .map(|&column| refine(&whole, &codes[column]))
        .zip(candidates)
        .map(|(own, &column)| (column, entropy(&own), own.len()))
        .collect();
    columns.retain(|&(.., distinct)| distinct > 1);
    let (total, varying) = (columns.iter().map(|own| own.1).sum::<f64>(), columns.len());
    columns.retain(|&(.., distinct)| (distinct as f64) < 0.8 * count);
    columns.sort_by(|a, b| (b.1 * (count - b.2 as f64)).total_cmp(&(a.1 * (count - a.2 as f64))));
    columns.truncate(MOST_COLUMNS);

    let (mut best, mut visited) = (None, HashSet::new());
    let mut highest = LEAST_SAVING;
    for (start, &(column, own, _)) in columns.iter().enumerate() {
        let (mut set, mut sum, mut partition) =
            (1u32 << start, own, refine(&whole, &codes[column]));
        // At least one column stays out, and a set that another start has reached is not grown again.
        while set.count_ones() as usize + 1 < varying
            && (partition.len() as f64) < 0.9 * count
            && visited.insert(set)
        {
            let grown =
                columns.iter().enumerate().filter(|(index, _)| set & (1 << index) == 0).map(
                    |(index, &(column, own, _))| {
                        let finer = refine(&partition, &codes[column]);
                        (
                            ((count - finer.len() as f64) * (sum + own) - count * entropy(&finer))
                                / (count * total),
                            index,
                            finer,
                        )
                    },
                );
            let Some((saving, index, finer)) = grown.max_by(|a, b| a.0.total_cmp(&b.0)) else {
                break;
            };
            (set, sum, partition) = (set | 1 << index, sum + columns[index].1, finer);
            if saving >= highest {
                (highest, best) = (saving, Some((set, partition.clone())));
            }
        }
    }
    best.map(|(set, partition)| {
        (
            (0..columns.len())
                .filter(|index| set & (1 << index) != 0)
                .map(|index| columns[index].0)
                .collect(),
            partition,
        )
    })
}

impl Families {
    pub(super) fn new(columns: Vec<Column>, named: bool) -> Self {
        let of_rows = number_tuples(&columns.iter().collect::<Vec<_>>(), columns[0].values.len());
        Self { count: of_rows.iter().max().map_or(0, |last| last + 1), of_rows, columns, named }
    }

    /// Searches the inputs, in which `blocks` numbers the distinct rows. Having found a set it
    /// searches within that set's own table, since a soil's properties nest within a mix's.
    pub(super) fn find(inputs: &[Column], blocks: &[usize]) -> Option<Self> {
        let mut seen = HashSet::with_capacity(blocks.len());
        let mut rows: Vec<usize> =
            (0..blocks.len()).filter(|&row| seen.insert(blocks[row])).collect();
        Seed(0).stream().shuffle(&mut rows);
        rows.truncate(MOST_ROWS);
        let sampled = |column: &Column| Column {
            name: String::new(),
            levels: None,
            values: column.at(&rows).collect(),
        };
        let codes: Vec<Vec<usize>> =
            inputs.iter().map(|column| number_tuples(&[&sampled(column)], rows.len())).collect();
        let (mut set, mut places, mut found): (Vec<usize>, Vec<usize>, _) =
            ((0..inputs.len()).collect(), (0..rows.len()).collect(), false);
        while let Some((within, partition)) = best_set(&codes, &set, places) {
            (set, places, found) = (within, partition.iter().map(|part| part[0]).collect(), true);
        }
        set.sort_unstable();
        found.then(|| {
            Self::new(set.into_iter().map(|column| inputs[column].clone()).collect(), false)
        })
    }

    /// What the user calls a row's family, or else its number.
    pub fn label(&self, row: usize) -> String {
        let levels = self.columns.iter().filter_map(|column| {
            Some(column.levels.as_ref()?[column.values[row] as usize].as_str())
        });
        if self.named {
            levels.collect::<Vec<_>>().join(" / ")
        } else {
            (self.of_rows[row] + 1).to_string()
        }
    }

    pub fn names(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.name.clone()).collect()
    }
}
