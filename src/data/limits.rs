//! The largest tables that are read. Each is far above a laboratory's, and is checked early.

pub const BYTES: u64 = 1 << 30;
pub const UNPACKED_BYTES: u64 = 1 << 29;
pub const ROWS: usize = 1_000_000;
pub const COLUMNS: usize = 2000;
pub const CELLS: usize = 50_000_000;
/// Of a category that is an input.
pub const LEVELS: usize = 1000;

/// Refuses a count above its limit.
pub(super) fn check(count: usize, limit: usize, what: &str) -> Result<(), String> {
    if count > limit {
        Err(format!("it has more than {limit} {what}, which is the limit"))
    } else {
        Ok(())
    }
}
