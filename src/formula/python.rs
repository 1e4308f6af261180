//! A formula as a Python module. The user's text stands only in string literals, and in names
//! that are cut down to letters and digits.

use std::collections::HashSet;

use serde_json::json;

use super::Operation::{self, *};
use super::print::{Binding, Language, Piece, Printer, usual_symbol};
use super::{Formula, Validity};

const FRAME: &str = include_str!("frame.py.txt");

/// What the frame and Python itself have taken.
const RESERVED: &str = "False None True and as assert async await break class continue def del elif else \
    except finally for from global if import in is lambda nonlocal not or pass raise return try while with \
    yield abs bool float math max min missing number row text";

struct Python {
    taken: HashSet<String>,
    /// Each input's name and its variable.
    variables: Vec<(String, String)>,
}

impl Python {
    fn variable(&mut self, name: &str) -> String {
        let words =
            name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut variable = words.collect::<Vec<_>>().join("_");
        if !variable.starts_with(char::is_alphabetic) {
            variable.insert(0, 'x');
        }
        while !self.taken.insert(variable.clone()) {
            variable.push('_');
        }
        variable
    }
}

impl Language for Python {
    const LIMITS: (usize, usize) = (2000, 40);

    fn number(&self, number: f64) -> Piece {
        Piece::atom(if number.is_nan() { "math.nan".into() } else { format!("{number:?}") })
    }

    fn column(&self, name: &str) -> Piece {
        Piece::atom(
            self.variables
                .iter()
                .find(|(own, _)| own == name)
                .map_or("math.nan", |(_, variable)| variable),
        )
    }

    fn is(&self, column: &str, text: &str) -> Piece {
        Piece::new(
            format!("text({}) == text({})", self.column(column).text, json!(text)),
            Binding::Comparison,
        )
    }

    fn line(&mut self, _: usize, name: &str) -> String {
        self.variable(name)
    }

    fn symbol(operation: Operation) -> Option<&'static str> {
        match operation {
            Power | And | Or => None,
            _ => usual_symbol(operation),
        }
    }

    fn call(operation: Operation, operands: &[Piece]) -> Piece {
        let part = |index: usize| Self::within(&operands[index], Binding::Comparison);
        match operation {
            If => {
                Piece::new(format!("{} if {} else {}", part(1), part(0), part(2)), Binding::Logic)
            }
            Not => Piece::new(format!("not {}", part(0)), Binding::Logic),
            And => Piece::atom(format!("bool({} and {})", part(0), part(1))),
            Or => Piece::atom(format!("bool({} or {})", part(0), part(1))),
            Tidy => Piece::atom(format!("float(\"%.14e\" % ({}))", operands[0].text)),
            Power => Piece::call("math.pow", operands),
            Ln => Piece::call("math.log", operands),
            Abs | Min | Max | Missing => Piece::call(&operation.name(), operands),
            _ => Piece::call(&format!("math.{}", operation.name()), operands),
        }
    }
}

impl Formula {
    /// A module with `predict(row)` and `outside(row)`, which also runs as a filter of CSV.
    pub fn python(&self) -> String {
        let mut python = Python {
            taken: RESERVED.split_whitespace().map(String::from).collect(),
            variables: Vec::new(),
        };
        let (mut ranges, mut levels, mut body) = (String::new(), String::new(), String::new());
        for input in &self.inputs {
            let (variable, name) = (python.variable(&input.name), json!(input.name));
            match &input.validity {
                Validity::Range([low, high]) => {
                    ranges += &format!("    {name}: ({low:?}, {high:?}),\n")
                }
                Validity::Levels(all) => levels += &format!("    {name}: {},\n", json!(all)),
                Validity::Unknown => {}
            }
            let reader = if input.is_text { "text" } else { "number" };
            body += &format!("    {variable} = {reader}(row[{name}])\n");
            python.variables.push((input.name.clone(), variable));
        }
        let mut printer = Printer::new(python);
        let result = printer.spell(&self.expression).text;
        body.extend(
            printer.lines.iter().map(|line| format!("    {} = {}\n", line.reference, line.body)),
        );
        let (head, tail) = FRAME.split_once("# formula\n").unwrap_or_default();
        format!(
            "{head}TARGET = {}\nRANGES = {{\n{ranges}}}\nLEVELS = {{\n{levels}}}\n\n\n\
             def predict(row):\n    \"\"\"TARGET for a mapping from column names to cells.\"\"\"\n{body}    return {result}\n{tail}",
            json!(self.target)
        )
    }
}
