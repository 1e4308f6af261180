//! Shapley values of a game that is given as a table, and the quadrature that TreeSHAP needs.

/// `1 / (n C(n - 1, s))` for each size s: the chance that just a given set precedes a player.
fn weights(players: usize) -> Vec<f64> {
    let mut weights = vec![1.0 / players as f64; players];
    (1..players)
        .for_each(|size| weights[size] = weights[size - 1] * size as f64 / (players - size) as f64);
    weights
}

/// Each player's Shapley value, given the worth of every coalition by its bits.
pub fn shapley(worth: &[f64]) -> Vec<f64> {
    let players = worth.len().ilog2() as usize;
    let weights = weights(players);
    let value = |player: usize| {
        let bit = 1 << player;
        let without = (0..worth.len() / 2).map(|rest| (rest & !(bit - 1)) << 1 | rest & (bit - 1));
        without
            .map(|set| weights[set.count_ones() as usize] * (worth[set | bit] - worth[set]))
            .sum()
    };
    (0..players).map(value).collect()
}

/// Half the Shapley interaction index of two players, which is what shap reports.
pub fn interaction(worth: &[f64], players: [usize; 2]) -> f64 {
    let ([a, b], weights) =
        (players.map(|player| 1 << player), weights(worth.len().ilog2() as usize - 1));
    let synergy = |set: usize| worth[set | a | b] - worth[set | a] - worth[set | b] + worth[set];
    let sets = (0..worth.len()).filter(|set| set & (a | b) == 0);
    0.5 * sets.map(|set| weights[set.count_ones() as usize] * synergy(set)).sum::<f64>()
}

/// The Gauss-Legendre points on `[0, 1]` with their weights, exact below degree `2 count`.
pub fn quadrature(count: usize) -> Vec<(f64, f64)> {
    let n = count as f64;
    let point = |index: usize| {
        let (mut x, mut slope) =
            (libm::cos(std::f64::consts::PI * (index as f64 + 0.75) / (n + 0.5)), 1.0);
        // Newton's steps on the Legendre polynomial.
        for _ in 0..6 {
            let (lower, value) = (1..count).fold((1.0, x), |(lower, value), degree| {
                let k = degree as f64;
                (value, ((2.0 * k + 1.0) * x * value - k * lower) / (k + 1.0))
            });
            slope = n * (x * value - lower) / (x * x - 1.0);
            x -= value / slope;
        }
        (0.5 * (1.0 - x), 1.0 / ((1.0 - x * x) * slope * slope))
    };
    (0..count).map(point).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_glove_game_has_its_textbook_values() {
        // Player 0 has the only left glove.
        let worth: Vec<f64> = (0..8).map(|set| f64::from(set & 1 == 1 && set > 1)).collect();
        let expected = [4.0 / 6.0, 1.0 / 6.0, 1.0 / 6.0];
        assert!(
            shapley(&worth).iter().zip(expected).all(|(found, own)| (found - own).abs() < 1e-15)
        );
        assert_eq!((interaction(&worth, [0, 1]), interaction(&worth, [1, 2])), (0.25, -0.25));
    }

    #[test]
    fn quadrature_integrates_its_highest_power() {
        for count in [1, 2, 5, 50, 400] {
            let degree = 2.0 * count as f64;
            let found: f64 =
                quadrature(count).iter().map(|(t, weight)| weight * t.powf(degree - 1.0)).sum();
            assert!((found * degree - 1.0).abs() < 1e-11, "{count}");
        }
    }
}
