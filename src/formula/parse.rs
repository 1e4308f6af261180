//! From text to an expression, by precedence climbing.

use super::Expression;
use super::Operation::{self, *};
use crate::error::unknown;

/// These bound the recursion, in parsing and in evaluation.
const MOST_TOKENS: usize = 1000;
const MOST_DEPTH: usize = 64;

const NOT: u8 = 3;
const COMPARISON: u8 = 4;
const NEGATION: u8 = 7;

/// With their precedence. A longer spelling precedes its prefixes.
#[rustfmt::skip]
const INFIX: [(&str, Operation, u8); 16] = [
    ("or", Or, 1), ("and", And, 2),
    ("<=", LessOrEqual, COMPARISON), (">=", GreaterOrEqual, COMPARISON), ("==", Equal, COMPARISON),
    ("!=", NotEqual, COMPARISON), ("<>", NotEqual, COMPARISON), ("<", Less, COMPARISON),
    (">", Greater, COMPARISON), ("=", Equal, COMPARISON),
    ("+", Add, 5), ("-", Subtract, 5), ("**", Power, 8), ("*", Multiply, 6), ("/", Divide, 6), ("^", Power, 8),
];

/// With their number of operands.
#[rustfmt::skip]
const FUNCTIONS: [(&str, Operation, usize); 13] = [
    ("tanh", Tanh, 1), ("sin", Sin, 1), ("cos", Cos, 1),
    ("ln", Ln, 1), ("log", Ln, 1), ("log10", Log10, 1), ("exp", Exp, 1), ("sqrt", Sqrt, 1),
    ("abs", Abs, 1), ("min", Min, 2), ("max", Max, 2), ("if", If, 3), ("missing", Missing, 1),
];

/// A token keeps its quotes, so its first character tells its kind.
fn tokens(mut text: &str) -> Result<Vec<&str>, String> {
    let mut all = Vec::new();
    loop {
        text = text.trim_start();
        let Some(first) = text.chars().next() else { return Ok(all) };
        let run = |from: usize, keeps: fn(char) -> bool| {
            from + text[from..].find(|c| !keeps(c)).unwrap_or(text.len() - from)
        };
        let length = match first {
            '`' | '"' | '\'' => {
                2 + text[1..].find(first).ok_or_else(|| format!("a {first} is never closed"))?
            }
            _ if first.is_alphanumeric() || matches!(first, '_' | '.') => {
                let end = run(0, |c| c.is_alphanumeric() || matches!(c, '_' | '.'));
                let has_signed_exponent = !first.is_alphabetic()
                    && text[..end].ends_with(['e', 'E'])
                    && text[end..].starts_with(['+', '-']);
                if has_signed_exponent { run(end + 1, |c| c.is_ascii_digit()) } else { end }
            }
            _ => INFIX
                .iter()
                .find(|(symbol, ..)| text.starts_with(symbol))
                .map_or(first.len_utf8(), |(symbol, ..)| symbol.len()),
        };
        all.push(&text[..length]);
        text = &text[length..];
        if all.len() > MOST_TOKENS {
            return Err(format!("it is too long: the limit is {MOST_TOKENS} words and symbols"));
        }
    }
}

/// A text may only be compared with a column, so it is not an expression of its own.
enum Operand<'a> {
    Value(Expression),
    Text(&'a str),
}

impl Operand<'_> {
    fn value(self) -> Result<Expression, String> {
        match self {
            Self::Value(expression) => Ok(expression),
            Self::Text(text) => Err(format!(
                "the text \"{text}\" can only be compared with a column, by == or !=; a column's name goes in `backticks`"
            )),
        }
    }
}

fn combine(operation: Operation, left: Operand, right: Operand) -> Result<Expression, String> {
    use Operand::{Text, Value};
    match (operation, left, right) {
        (Equal | NotEqual, Value(Expression::Column(column)), Text(text))
        | (Equal | NotEqual, Text(text), Value(Expression::Column(column))) => {
            let is = Expression::Is { column, text: text.into() };
            Ok(if operation == Equal { is } else { Expression::Apply(Not, vec![is]) })
        }
        (_, left, right) => Ok(Expression::Apply(operation, vec![left.value()?, right.value()?])),
    }
}

struct Parser<'a>(std::iter::Peekable<std::vec::IntoIter<&'a str>>);

impl<'a> Parser<'a> {
    fn accept(&mut self, symbol: &str) -> bool {
        self.0.next_if_eq(&symbol).is_some()
    }

    fn close(&mut self) -> Result<(), String> {
        if self.accept(")") { Ok(()) } else { Err("a `)` is missing".into()) }
    }

    fn call(&mut self, name: &str, depth: usize) -> Result<Expression, String> {
        let found = FUNCTIONS.iter().find(|(own, ..)| own.eq_ignore_ascii_case(name));
        let &(_, operation, count) =
            found.ok_or_else(|| unknown("function", name, FUNCTIONS.map(|(own, ..)| own)))?;
        let mut operands = vec![self.climb(0, depth)?.value()?];
        while self.accept(",") {
            operands.push(self.climb(0, depth)?.value()?);
        }
        self.close()?;
        if operands.len() == count {
            Ok(Expression::Apply(operation, operands))
        } else {
            Err(format!("{name} takes {count} values"))
        }
    }

    fn operand(&mut self, depth: usize) -> Result<Operand<'a>, String> {
        let token = self.0.next().ok_or("it ends where a value should follow")?;
        Ok(Operand::Value(match token {
            "-" => Expression::Apply(Negate, vec![self.climb(NEGATION, depth)?.value()?]),
            "not" => Expression::Apply(Not, vec![self.climb(NOT, depth)?.value()?]),
            "(" => {
                let inner = self.climb(0, depth)?;
                return self.close().map(|()| inner);
            }
            _ if token.starts_with(['"', '\'']) => {
                return Ok(Operand::Text(&token[1..token.len() - 1]));
            }
            _ if token.starts_with('`') => Expression::Column(token[1..token.len() - 1].into()),
            _ if token.starts_with(|c: char| c.is_alphabetic() || c == '_') => {
                if self.accept("(") {
                    self.call(token, depth)?
                } else {
                    Expression::Column(token.into())
                }
            }
            _ => Expression::Number(token.parse().map_err(|_| {
                format!("`{token}` stands where a value should; an odd name goes in `backticks`")
            })?),
        }))
    }

    /// Reads as far as operators bind at least as tightly as `least`.
    fn climb(&mut self, least: u8, depth: usize) -> Result<Operand<'a>, String> {
        if depth > MOST_DEPTH {
            return Err(format!("it nests more than {MOST_DEPTH} deep"));
        }
        let (mut left, mut last) = (self.operand(depth + 1)?, 0);
        while let Some(&(_, operation, precedence)) =
            INFIX.iter().find(|(symbol, _, own)| *own >= least && self.0.peek() == Some(symbol))
        {
            if (last, precedence) == (COMPARISON, COMPARISON) {
                return Err("comparisons do not chain; join them with `and`".into());
            }
            self.0.next();
            let right =
                self.climb(if operation == Power { NEGATION } else { precedence + 1 }, depth + 1)?;
            (left, last) = (Operand::Value(combine(operation, left, right)?), precedence);
        }
        Ok(left)
    }
}

impl std::str::FromStr for Expression {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parser = Parser(tokens(text)?.into_iter().peekable());
        let expression = parser.climb(0, 0)?.value()?;
        parser.0.next().map_or(Ok(expression), |token| {
            Err(format!(
                "`{token}` stands where an operator should; a name with spaces goes in `backticks`"
            ))
        })
    }
}
