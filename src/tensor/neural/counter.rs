//! Counter-based randomness: any back end can draw any row's place or mask without the others.

pub(super) const STEP: u32 = 0x9e37_79b9;
pub(super) const FACTORS: [u32; 2] = [0x21f0_aaad, 0x735a_2d97];
pub(super) const ROUNDS: u32 = 3;

/// A 32-bit hash, with multipliers from Chris Wellons's hash prospector.
#[inline(always)]
pub(super) fn mix(mut x: u32) -> u32 {
    x = (x ^ (x >> 16)).wrapping_mul(FACTORS[0]);
    x = (x ^ (x >> 15)).wrapping_mul(FACTORS[1]);
    x ^ (x >> 15)
}

/// The `index`th draw under `key`.
#[inline(always)]
pub(super) fn draw(key: u32, index: u32) -> u32 {
    mix(key.wrapping_add(index.wrapping_mul(STEP)))
}

/// The key of the dropout masks of the sample at a position in an epoch.
#[inline(always)]
pub(super) fn sample_key(epoch_key: u32, position: u32) -> u32 {
    draw(!epoch_key, position)
}

/// A unit is dropped where its draw is below this.
pub(super) fn drop_threshold(rate: f32) -> u32 {
    (f64::from(rate) * 4_294_967_296.0) as u32
}

/// A permutation of `0..rows`: a Feistel network on a grid of `2^bits × high` cells that barely
/// holds them, applied again to whatever lands past the end.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shuffle {
    pub rows: u32,
    pub bits: u32,
    pub high: u32,
}

impl Shuffle {
    pub fn new(rows: usize) -> Self {
        let rows = rows.max(1) as u32;
        let bits = rows.ilog2().div_ceil(2);
        Self { rows, bits, high: rows.div_ceil(1 << bits) }
    }

    #[inline(always)]
    fn scatter(self, key: u32, cell: u32) -> u32 {
        let mask = (1 << self.bits) - 1;
        let (mut high, mut low) = (cell >> self.bits, cell & mask);
        for round in 0..ROUNDS {
            low ^= mix(draw(key, 2 * round) ^ high) & mask;
            let shift = (mix(draw(key, 2 * round + 1) ^ low) >> 16).wrapping_mul(self.high) >> 16;
            high = high.wrapping_add(shift);
            high = high.min(high.wrapping_sub(self.high));
        }
        (high << self.bits) | low
    }

    /// Fills `order` with the item of `items` at each position.
    #[inline(always)]
    pub fn apply(self, key: u32, items: &[u32], order: &mut Vec<u32>) {
        order.resize((self.high << self.bits) as usize, 0);
        for (cell, target) in order.iter_mut().enumerate() {
            *target = self.scatter(key, cell as u32);
        }
        for position in 0..items.len() {
            let mut cell = order[position];
            while cell >= self.rows {
                cell = order[cell as usize];
            }
            order[position] = items[cell as usize];
        }
        order.truncate(items.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shuffled(rows: usize, key: u32) -> Vec<u32> {
        let mut order = Vec::new();
        Shuffle::new(rows).apply(key, &(0..rows as u32).collect::<Vec<_>>(), &mut order);
        order
    }

    #[test]
    fn a_shuffle_is_a_permutation_at_every_size() {
        for rows in (1..200).chain([1023, 1024, 1025, 70_001]) {
            let mut order = shuffled(rows, mix(rows as u32));
            order.sort_unstable();
            assert!(order.into_iter().eq(0..rows as u32), "{rows} rows");
        }
    }

    #[test]
    fn neighbours_share_a_batch_no_more_than_chance() {
        // Two of 90 rows meet in one of 3 equal batches with probability 29/89: 1303 ± 30 of 4000.
        let batch = |order: &[u32], row| order.iter().position(|&item| item == row).unwrap() / 30;
        let orders = (0..4000).map(|epoch| shuffled(90, mix(epoch)));
        let met = orders.filter(|order| batch(order, 4) == batch(order, 5)).count();
        assert!((1200..1400).contains(&met), "{met}");
    }
}
