//! Spelling an expression in a language: what all languages share.

use std::collections::HashMap;
use std::sync::Arc;

use super::Expression::{self, Apply, Column, Is, Named, Number};
use super::Operation::{self, *};

/// How tightly a piece of text binds, from the loosest on.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Binding {
    Logic,
    Comparison,
    Sum,
    Product,
    Sign,
    Exponent,
    Atom,
}

#[derive(Clone)]
pub(super) struct Piece {
    pub text: String,
    pub binding: Binding,
    depth: usize,
}

impl Piece {
    pub fn new(text: impl Into<String>, binding: Binding) -> Self {
        Self { text: text.into(), binding, depth: 0 }
    }

    pub fn atom(text: impl Into<String>) -> Self {
        Self::new(text, Binding::Atom)
    }

    pub fn call(name: &str, operands: &[Self]) -> Self {
        let texts: Vec<&str> = operands.iter().map(|operand| operand.text.as_str()).collect();
        Self::atom(format!("{name}({})", texts.join(", ")))
    }
}

pub(super) trait Language {
    /// The longest and the deepest line that its readers take. The rest moves to lines of its own.
    const LIMITS: (usize, usize) = (usize::MAX, usize::MAX);
    const BRACKETS: [&str; 2] = ["(", ")"];

    /// Of a number that is not negative.
    fn number(&self, number: f64) -> Piece;
    fn column(&self, name: &str) -> Piece;
    fn is(&self, column: &str, text: &str) -> Piece;
    /// How the line of that place and name is referred to.
    fn line(&mut self, place: usize, name: &str) -> String;
    /// An operation's symbol where it stands between its operands.
    fn symbol(operation: Operation) -> Option<&'static str>;
    /// Any operation that has no symbol.
    fn call(operation: Operation, operands: &[Piece]) -> Piece;

    /// Another way to write a part.
    fn rephrase(_part: &Expression) -> Option<Expression> {
        None
    }

    /// What a line holds, where that is more than one expression.
    fn body(printer: &mut Printer<Self>, value: &Expression) -> String
    where
        Self: Sized,
    {
        printer.spell(value).text
    }

    fn within(piece: &Piece, least: Binding) -> String {
        let [open, close] = if piece.binding < least { Self::BRACKETS } else { [""; 2] };
        format!("{open}{}{close}", piece.text)
    }
}

/// The symbols that most languages agree on.
pub(super) fn usual_symbol(operation: Operation) -> Option<&'static str> {
    Some(match operation {
        Add => "+",
        Subtract => "-",
        Multiply => "*",
        Divide => "/",
        Power => "^",
        Less => "<",
        LessOrEqual => "<=",
        Greater => ">",
        GreaterOrEqual => ">=",
        Equal => "==",
        NotEqual => "!=",
        And => "and",
        Or => "or",
        _ => return None,
    })
}

/// The shortest text that reads back as the number, once rounded to `digits`.
pub(super) fn decimal(number: f64, digits: Option<usize>) -> String {
    let rounded = digits.and_then(|digits| format!("{number:.*e}", digits.max(1) - 1).parse().ok());
    format!("{:?}", rounded.unwrap_or(number)).trim_end_matches(".0").into()
}

pub(super) struct Line {
    pub name: String,
    pub reference: String,
    pub body: String,
}

pub(super) struct Printer<L> {
    pub language: L,
    /// Each after those that it reads.
    pub lines: Vec<Line>,
    /// By name, the values that have a line, and its place.
    places: HashMap<String, Vec<(Arc<Expression>, usize)>>,
}

/// `-x` for a term that starts with a minus.
fn without_sign(term: &Expression) -> Option<Expression> {
    match term {
        Number(number) if *number < 0.0 => Some(Number(-number)),
        Apply(operation @ (Multiply | Divide), sides) => {
            Some(operation.of([without_sign(&sides[0])?, sides[1].clone()]))
        }
        _ => None,
    }
}

impl<L: Language> Printer<L> {
    pub fn new(language: L) -> Self {
        Self { language, lines: Vec::new(), places: HashMap::new() }
    }

    fn add_line(&mut self, name: String, body: String) -> Piece {
        let reference = self.language.line(self.lines.len(), &name);
        self.lines.push(Line { name, reference: reference.clone(), body });
        Piece::atom(reference)
    }

    pub fn spell(&mut self, expression: &Expression) -> Piece {
        let rephrased = L::rephrase(expression);
        match rephrased.as_ref().unwrap_or(expression) {
            Number(number) if *number < 0.0 => {
                Piece::new(format!("-{}", self.language.number(-number).text), Binding::Sign)
            }
            Number(number) => self.language.number(number.abs()),
            Column(name) => self.language.column(name),
            Is { column, text } => self.language.is(column, text),
            Named { name, value } => {
                match self.places.get(name).and_then(|all| all.iter().find(|(own, _)| own == value))
                {
                    Some(&(_, place)) => Piece::atom(&self.lines[place].reference),
                    None => {
                        let body = L::body(self, value);
                        self.places
                            .entry(name.clone())
                            .or_default()
                            .push((value.clone(), self.lines.len()));
                        self.add_line(name.clone(), body)
                    }
                }
            }
            Apply(operation, operands) => {
                let positive = operands.get(1).filter(|_| matches!(operation, Add | Subtract));
                match positive.and_then(without_sign) {
                    Some(positive) => self.apply(
                        if *operation == Add { Subtract } else { Add },
                        &[&operands[0], &positive],
                    ),
                    None => self.apply(*operation, &operands.iter().collect::<Vec<_>>()),
                }
            }
        }
    }

    fn apply(&mut self, operation: Operation, operands: &[&Expression]) -> Piece {
        use Binding::*;
        let operands: Vec<Piece> = operands.iter().map(|operand| self.spell(operand)).collect();
        let (own, left, right) = match operation {
            And | Or => (Logic, Comparison, Comparison),
            Add | Subtract => (Sum, Sum, Product),
            Multiply | Divide => (Product, Product, Exponent),
            Power => (Exponent, Atom, Atom),
            _ => (Comparison, Sum, Sum),
        };
        let mut piece = match (operation, L::symbol(operation)) {
            (Negate, _) => Piece::new(format!("-{}", L::within(&operands[0], Atom)), Sign),
            (_, Some(symbol)) => {
                let [a, b] = [L::within(&operands[0], left), L::within(&operands[1], right)];
                Piece::new(
                    if own == Exponent {
                        format!("{a}{symbol}{b}")
                    } else {
                        format!("{a} {symbol} {b}")
                    },
                    own,
                )
            }
            (_, None) => L::call(operation, &operands),
        };
        piece.depth = 1 + operands.iter().map(|operand| operand.depth).max().unwrap_or(0);
        if piece.text.len() > L::LIMITS.0 || piece.depth > L::LIMITS.1 {
            return self.add_line(format!("part{}", self.lines.len() + 1), piece.text);
        }
        piece
    }
}
