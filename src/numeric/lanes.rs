//! The exponential and the logarithm to 1e-15, in arithmetic that vectorises and that every
//! processor rounds alike.

/// Adding it rounds a number to a whole one, which then stands in the low bits.
const ROUND: f64 = 6_755_399_441_055_744.0;
const LN_2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];

/// `e⁻ˢ` for s within ±700.
#[inline(always)]
pub fn decay(s: f64) -> f64 {
    let shifted = ROUND - s * std::f64::consts::LOG2_E;
    let halvings = shifted - ROUND;
    let x = -s - halvings * LN_2[0] - halvings * LN_2[1];
    // The [6/6] Padé approximant.
    let square = x * x;
    let even = 665_280.0 + square * (75_600.0 + square * (840.0 + square));
    let odd = x * (332_640.0 + square * (10_080.0 + square * 42.0));
    (even + odd) / (even - odd) * f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52)
}

/// Of a normal number above 0.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    // x is 2ᵏ m with m within a factor √2 of 1, and ln m is twice the artanh of z.
    let biased =
        x.to_bits().wrapping_add(1f64.to_bits() - std::f64::consts::FRAC_1_SQRT_2.to_bits()) >> 52;
    let k = f64::from_bits(ROUND.to_bits() + biased) - (ROUND + 1023.0);
    let m = f64::from_bits(x.to_bits().wrapping_sub(biased.wrapping_sub(1023) << 52));
    let z = (m - 1.0) / (m + 1.0);
    let mut series = 0.0;
    for odd in [19.0, 17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        series = series * (z * z) + 2.0 / odd;
    }
    k * LN_2[0] + (z * series + k * LN_2[1])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_match_libm() {
        for s in (-800..800).map(|step| f64::from(step) / 10.1) {
            assert!((decay(s) * libm::exp(s) - 1.0).abs() < 1e-14, "{s}");
            assert!((ln(libm::exp(s)) - s).abs() < 1e-15 * (1.0 + s.abs()), "{s}");
        }
    }
}
