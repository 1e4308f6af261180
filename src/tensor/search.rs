//! Greedy algorithms that alternate between an op and a decision on the host.

use rayon::prelude::*;

use crate::Result;

/// An algorithm written once, as a series of questions for an op.
pub trait Search: Send {
    type Question: Send;

    /// Acts on the answer to the last question, and poses the next. False when the search is over.
    fn advance(&mut self) -> bool;

    /// The op writes its answer into the question.
    fn question(&mut self) -> &mut Self::Question;
}

/// On the CPU each search runs to its end on one thread, with that thread's scratch.
pub(super) fn one_by_one<S: Search, Scratch: Default>(
    searches: &mut [S],
    answer: impl Fn(&mut S::Question, &mut Scratch) + Sync,
) {
    searches.par_iter_mut().for_each_init(Scratch::default, |scratch, search| {
        while search.advance() {
            answer(search.question(), scratch);
        }
    });
}

/// On a GPU the searches keep step, so that one launch answers them all.
pub(super) fn in_step<S: Search>(
    searches: &mut [S],
    mut answer: impl FnMut(&mut [&mut S::Question]) -> Result<()>,
) -> Result<()> {
    let mut running: Vec<&mut S> = searches.iter_mut().collect();
    loop {
        running = running
            .into_par_iter()
            .filter_map(|search| search.advance().then_some(search))
            .collect();
        if running.is_empty() {
            return Ok(());
        }
        answer(&mut running.iter_mut().map(|search| search.question()).collect::<Vec<_>>())?;
    }
}
