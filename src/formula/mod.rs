//! Expressions over named columns, such as `LL - PL` or `cement > 0 and soil != "peat"`.
//!
//! A truth is 1 or 0. Whatever touches a missing value is missing, but for `missing(x)`, the
//! branch of an `if` that is not taken, and an `and` or `or` that its other side settles.

mod build;
mod export;
mod parse;
mod print;
mod python;
mod text;
mod workbook;

pub use export::{Formula, Input, Validity};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Negate,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
    And,
    Or,
    Not,
    Ln,
    Log10,
    Exp,
    Sqrt,
    Abs,
    Tanh,
    Sin,
    Cos,
    /// Rounds to 15 digits, as a spreadsheet shows a number, so that 0.3 - 0.1 equals 0.2.
    Tidy,
    Min,
    Max,
    If,
    Missing,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    Number(f64),
    Column(String),
    /// Whether a column holds a text.
    Is {
        column: String,
        text: String,
    },
    Apply(Operation, Vec<Expression>),
    Named {
        name: String,
        value: std::sync::Arc<Expression>,
    },
}

/// Where an expression finds its columns.
pub trait Columns {
    type Error;

    fn rows(&self) -> usize;
    fn numbers(&self, name: &str) -> Result<Vec<f64>, Self::Error>;
    /// Per row: 1 where the column holds `text`, else 0, and NaN where it is missing.
    fn holds(&self, name: &str, text: &str) -> Result<Vec<f64>, Self::Error>;
}

impl Operation {
    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Unused operands are 0.
    fn apply(self, [a, b, c]: [f64; 3]) -> f64 {
        let is_true = |value: f64| value != 0.0 && !value.is_nan();
        match self {
            Self::Missing => a.is_nan().into(),
            Self::If if !a.is_nan() => {
                if is_true(a) {
                    b
                } else {
                    c
                }
            }
            Self::And if a == 0.0 || b == 0.0 => 0.0,
            Self::Or if is_true(a) || is_true(b) => 1.0,
            _ if a.is_nan() || b.is_nan() => f64::NAN,
            Self::If => f64::NAN,
            Self::And => 1.0,
            Self::Or => 0.0,
            Self::Not => (a == 0.0).into(),
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Power => libm::pow(a, b),
            Self::Negate => -a,
            Self::Less => (a < b).into(),
            Self::LessOrEqual => (a <= b).into(),
            Self::Greater => (a > b).into(),
            Self::GreaterOrEqual => (a >= b).into(),
            Self::Equal => (a == b).into(),
            Self::NotEqual => (a != b).into(),
            Self::Ln => libm::log(a),
            Self::Log10 => libm::log10(a),
            Self::Exp => libm::exp(a),
            Self::Sqrt => a.sqrt(),
            Self::Abs => a.abs(),
            Self::Tanh => libm::tanh(a),
            Self::Sin => libm::sin(a),
            Self::Cos => libm::cos(a),
            Self::Tidy => format!("{a:.14e}").parse().unwrap_or(a),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
        }
    }
}

impl Expression {
    /// The columns that it reads.
    pub fn columns(&self) -> Vec<&str> {
        match self {
            Self::Number(_) => Vec::new(),
            Self::Column(column) | Self::Is { column, .. } => vec![column],
            Self::Apply(_, operands) => operands.iter().flat_map(Self::columns).collect(),
            Self::Named { value, .. } => value.columns(),
        }
    }

    /// A value per row: NaN where it is missing, and infinite where the arithmetic is undefined.
    pub fn evaluate<C: Columns>(&self, columns: &C) -> Result<Vec<f64>, C::Error> {
        match self {
            Self::Number(number) => Ok(vec![*number; columns.rows()]),
            Self::Column(name) => columns.numbers(name),
            Self::Is { column, text } => columns.holds(column, text),
            Self::Named { value, .. } => value.evaluate(columns),
            Self::Apply(operation, operands) => {
                let operands: Vec<Vec<f64>> = operands
                    .iter()
                    .map(|operand| operand.evaluate(columns))
                    .collect::<Result<_, _>>()?;
                let at = |row: usize| {
                    let values = std::array::from_fn(|index| {
                        operands.get(index).map_or(0.0, |own| own[row])
                    });
                    let result = operation.apply(values);
                    if result.is_nan() && !values.iter().any(|value| value.is_nan()) {
                        f64::INFINITY
                    } else {
                        result
                    }
                };
                Ok((0..columns.rows()).map(at).collect())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Row;

    impl Columns for Row {
        type Error = ();

        fn rows(&self) -> usize {
            1
        }

        fn numbers(&self, name: &str) -> Result<Vec<f64>, ()> {
            Ok(vec![if name == "gap" { f64::NAN } else { name.chars().count() as f64 }])
        }

        fn holds(&self, _: &str, text: &str) -> Result<Vec<f64>, ()> {
            Ok(vec![(text == "soft clay").into()])
        }
    }

    #[test]
    fn expressions_follow_the_usual_precedence() {
        for (text, expected) in [
            ("1 + 2 * 3 - 4 / 8", 6.5),
            ("10 - 3 - 2", 5.0),
            ("-2^2 + 2^3^2 + 2**-1", 508.5),
            ("(LL + `a b`) * UCS.psi - 1.5e1", 20.0),
            ("ρ > 0 and not LL >= 3 or 0", 1.0),
            ("soil == 'soft clay' and \"peat\" != soil", 1.0),
            ("if(missing(gap), max(1, sqrt(9)), gap) + log10(100)", 5.0),
            ("gap > 1 and 0", 0.0),
            ("gap > 1", f64::NAN),
            ("sqrt(-1)", f64::INFINITY),
        ] {
            let found = text.parse::<Expression>().unwrap().evaluate(&Row).unwrap()[0];
            assert!(found == expected || (found.is_nan() && expected.is_nan()), "{text} = {found}");
        }
    }

    #[test]
    fn a_malformed_expression_is_explained() {
        for (text, message) in [
            ("", "ends"),
            ("LL PL", "`PL`"),
            ("(1", "`)`"),
            ("sqr(2)", "did you mean `sqrt`?"),
            ("min(1)", "takes 2"),
            ("'a' + 1", "compared"),
            ("`LL", "never closed"),
            ("1 < 2 < 3", "and"),
            ("1 $ 2", "`$`"),
            (&"(".repeat(400), "deep"),
            (&"1+".repeat(9000), "long"),
        ] {
            let found = text.parse::<Expression>().unwrap_err();
            assert!(found.contains(message), "{text}: {found}");
        }
    }
}
