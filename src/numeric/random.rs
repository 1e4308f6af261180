//! Seeds and a small portable generator (SplitMix64).

const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

fn scramble(mut x: u64) -> u64 {
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

/// A node in a tree of seeds. A child depends on its path alone, never on what was drawn before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Seed(pub u64);

impl Seed {
    /// The `index`th child for a purpose, such as `("fold", 3)`.
    pub fn child(self, purpose: &str, index: usize) -> Self {
        let absorb = |state: u64, word: u64| scramble(scramble(state.wrapping_add(GOLDEN)) ^ word);
        Self(absorb(purpose.bytes().map(u64::from).fold(self.0, absorb), index as u64))
    }

    /// At most `most` of the items, drawn at random and kept in their order.
    pub fn sample(self, items: &[usize], most: usize) -> Vec<usize> {
        let mut places: Vec<usize> = (0..items.len()).collect();
        self.stream().shuffle(&mut places);
        places.truncate(most);
        places.sort_unstable();
        places.into_iter().map(|place| items[place]).collect()
    }

    pub fn stream(self) -> Stream {
        Stream(self.0)
    }
}

#[derive(Clone, Debug)]
pub struct Stream(u64);

impl Stream {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(GOLDEN);
        scramble(self.0)
    }

    /// Uniform on `[0, 1)`.
    pub fn unit(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.unit()
    }

    /// Uniform on `0..count`.
    pub fn below(&mut self, count: usize) -> usize {
        ((u128::from(self.bits()) * count as u128) >> 64) as usize
    }

    /// Standard normal, by Box and Muller's transform.
    pub fn normal(&mut self) -> f64 {
        let radius = (-2.0 * libm::log(1.0 - self.unit())).sqrt();
        radius * libm::cos(std::f64::consts::TAU * self.unit())
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stream_is_splitmix64() {
        // The first output for seed 0 of the published generator.
        assert_eq!(Seed(0).stream().bits(), 0xe220_a839_7b1d_cdaf);
    }

    #[test]
    fn children_differ_by_parent_purpose_and_index() {
        let children = [(1, "a", 0), (0, "a", 1), (1, "b", 0), (0, "a", 0)];
        let distinct: std::collections::HashSet<_> = children
            .iter()
            .map(|&(seed, purpose, index)| Seed(seed).child(purpose, index))
            .collect();
        assert_eq!(distinct.len(), children.len());
    }
}
