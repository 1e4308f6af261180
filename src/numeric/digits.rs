//! Figures as people read them.

/// Four significant digits, or a dash for an undefined figure.
pub fn figure(value: Option<f64>) -> String {
    match value.filter(|value| value.is_finite()) {
        None => "-".into(),
        Some(0.0) => "0".into(),
        Some(value) if !(1e-4..1e9).contains(&value.abs()) => format!("{value:.3e}"),
        Some(value) => format!("{value:.*}", (3.0 - value.abs().log10().floor()).max(0.0) as usize),
    }
}

/// A figure on the scale of R², such as a correlation.
pub fn ratio(value: Option<f64>) -> String {
    value
        .filter(|value| value.abs() < 100.0)
        .map_or_else(|| figure(value), |value| format!("{value:.3}"))
}
