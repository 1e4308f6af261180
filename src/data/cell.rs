//! What one cell's text can mean.

use unicode_normalization::UnicodeNormalization;

/// Sums of squares of larger numbers would overflow.
const LARGEST: f64 = 1e100;

/// Compared without case, but for `Na`, which is sodium.
const MISSING: [&str; 15] =
    ["", "-", "--", "---", "–", "—", "?", ".", "na", "n/a", "n.a.", "#n/a", "nan", "null", "n.d."];

const NON_PLASTIC: [&str; 6] = ["np", "n.p.", "n.p", "n/p", "non-plastic", "non plastic"];

/// The decimal mark.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Decimal {
    Point,
    Comma,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cell<'a> {
    Missing,
    /// `NP`, which a number column takes as 0.
    NonPlastic,
    /// Its value if the decimal mark is a point and if it is a comma, and what follows it.
    Number {
        point: Option<f64>,
        comma: Option<f64>,
        unit: &'a str,
    },
    Text,
    /// A workbook's formula that was saved without its value.
    Formula,
}

impl<'a> Cell<'a> {
    pub fn read(text: &'a str) -> Self {
        let is_one_of = |words: &[&str]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
        let (digits, unit) = split_unit(text);
        let point = parse(digits, '.', ',');
        // Most cells are plain, and a point is no thousands mark unless three digits follow it.
        let comma = match (point, digits.find(['.', ','])) {
            (Some(_), None) => point,
            (Some(_), Some(at)) if digits.as_bytes()[at] == b'.' && digits.len() != at + 4 => None,
            _ => parse(digits, ',', '.'),
        };
        if point.is_some() || comma.is_some() {
            Self::Number { point, comma, unit }
        } else if is_one_of(&MISSING) && text != "Na" {
            Self::Missing
        } else if is_one_of(&NON_PLASTIC) {
            Self::NonPlastic
        } else {
            Self::Text
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Number { .. } | Self::Formula)
    }

    /// The only decimal mark under which this is a number, if there is just one.
    pub fn evidence(self) -> Option<Decimal> {
        match self {
            Self::Number { point: Some(_), comma: None, .. } => Some(Decimal::Point),
            Self::Number { point: None, comma: Some(_), .. } => Some(Decimal::Comma),
            _ => None,
        }
    }
}

/// Parts `12%` or `7 days` into the number and the unit.
fn split_unit(text: &str) -> (&str, &str) {
    if text.ends_with(|c: char| c.is_ascii_digit()) && !text.contains(' ') {
        return (text, "");
    }
    if let Some(digits) = text.strip_suffix('%') {
        return (digits.trim_end(), "%");
    }
    match text.rsplit_once(char::is_whitespace) {
        Some((digits, unit)) if unit.starts_with(char::is_alphabetic) => (digits.trim_end(), unit),
        _ => (text, ""),
    }
}

fn parse(text: &str, mark: char, thousands: char) -> Option<f64> {
    let sane = |text: &str| {
        text.parse::<f64>().ok().filter(|value| value.abs() <= LARGEST).map(|value| value + 0.0)
    };
    if text.bytes().all(|byte| {
        byte.is_ascii_digit() || b"+-eE".contains(&byte) || (byte == b'.' && mark == '.')
    }) {
        return sane(text);
    }
    let (sign, rest) = text.strip_prefix(['-', '−', '–']).map_or(("", text), |rest| ("-", rest));
    if !rest.starts_with(|c: char| c.is_ascii_digit() || c == mark || c == '+') {
        return None;
    }
    let (whole, fraction) =
        rest.split_once(mark).map_or((rest, None), |(whole, fraction)| (whole, Some(fraction)));
    let is_grouping = |c: char| {
        c == thousands || matches!(c, '\'' | '’' | ' ' | '\u{a0}' | '\u{202f}' | '\u{2009}')
    };
    if let Some((first, later)) = whole.split_once(is_grouping) {
        let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
        let leads = (1..=3).contains(&first.len()) && !first.starts_with('0');
        if !(leads && later.split(is_grouping).all(|group| group.len() == 3 && digits(group))) {
            return None;
        }
    }
    let whole = whole.replace(is_grouping, "");
    sane(
        &fraction.map_or_else(
            || format!("{sign}{whole}"),
            |fraction| format!("{sign}{whole}.{fraction}"),
        ),
    )
}

/// The form in which two names or levels count as the same: no case, no spaces, no closing full
/// stop, and one encoding of each accent and width.
pub(super) fn fold_name(name: &str) -> String {
    let letters = name.trim_end().trim_end_matches('.').nfkc();
    letters.filter(|c| !c.is_whitespace()).flat_map(char::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accents_are_the_same_however_they_are_encoded_and_are_kept() {
        assert_eq!(fold_name("Arcilla Jaén"), fold_name("arcilla jae\u{301}n"));
        assert_ne!(fold_name("Jaén"), fold_name("Jaen"));
    }

    #[test]
    fn a_cell_has_each_reading_that_a_convention_allows() {
        let cases = [
            ("12", Some(12.0), Some(12.0)),
            ("1.5e3", Some(1500.0), None),
            ("22,3", None, Some(22.3)),
            ("1,234", Some(1234.0), Some(1.234)),
            ("0,234", None, Some(0.234)),
            ("1.234,56", None, Some(1234.56)),
            ("1 234.5", Some(1234.5), None),
            ("−4.5", Some(-4.5), None),
        ];
        for (text, point, comma) in cases {
            assert_eq!(Cell::read(text), Cell::Number { point, comma, unit: "" }, "{text}");
        }
        for text in ["12..5", "inf", "1e999", "1,2,3", "None", "Na", "<5", "1-2", "e"] {
            assert_eq!(Cell::read(text), Cell::Text, "{text}");
        }
    }
}
