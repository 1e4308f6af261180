//! A formula for people: as plain text, in the syntax that the parser reads, and as LaTeX.

use std::collections::HashSet;

use super::Operation::{self, *};
use super::print::{Binding, Language, Piece, Printer, decimal, usual_symbol};
use super::{Expression, Formula, Validity};

struct Plain {
    /// The names of columns and of lines.
    taken: HashSet<String>,
    digits: Option<usize>,
}

impl Plain {
    fn claim(&mut self, name: &str) -> String {
        let mut name = name.to_owned();
        while !self.taken.insert(name.clone()) {
            name.push('_');
        }
        name
    }
}

impl Expression {
    /// As one line of text, for an expression without named parts.
    pub fn text(&self, digits: Option<usize>) -> String {
        Printer::new(Plain { taken: HashSet::new(), digits }).spell(self).text
    }
}

fn is_word(name: &str) -> bool {
    name.starts_with(char::is_alphabetic)
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
        && !["and", "or", "not"].contains(&name)
}

fn spelled(name: &str) -> String {
    if is_word(name) { name.into() } else { format!("`{}`", name.replace('`', "'")) }
}

/// Each rule's conditions and outcome, unless the value is a single expression.
fn rules<L: Language>(
    printer: &mut Printer<L>,
    value: &Expression,
) -> Option<Vec<(Vec<String>, String)>> {
    let rules = Some(value.rules()).filter(|rules| rules.len() > 1)?;
    let spell = |(conditions, outcome): (Vec<Expression>, &Expression)| {
        let conditions =
            conditions.iter().map(|own| L::within(&printer.spell(own), Binding::Comparison));
        (conditions.collect(), printer.spell(outcome).text)
    };
    Some(rules.into_iter().map(spell).collect())
}

impl Language for Plain {
    fn number(&self, number: f64) -> Piece {
        Piece::atom(decimal(number, self.digits))
    }

    fn column(&self, name: &str) -> Piece {
        Piece::atom(spelled(name))
    }

    fn is(&self, column: &str, text: &str) -> Piece {
        Piece::new(format!("{} == {text:?}", spelled(column)), Binding::Comparison)
    }

    fn line(&mut self, _: usize, name: &str) -> String {
        spelled(&self.claim(name))
    }

    fn symbol(operation: Operation) -> Option<&'static str> {
        usual_symbol(operation)
    }

    fn call(operation: Operation, operands: &[Piece]) -> Piece {
        match operation {
            Not => Piece::new(format!("not ({})", operands[0].text), Binding::Comparison),
            _ => Piece::call(&operation.name(), operands),
        }
    }

    fn body(printer: &mut Printer<Self>, value: &Expression) -> String {
        let line = |(conditions, outcome): (Vec<String>, String)| {
            format!("\n    {outcome}  if {}", conditions.join(" and "))
        };
        match rules(printer, value) {
            Some(rules) => rules.into_iter().map(line).collect(),
            None => format!(" {}", printer.spell(value).text),
        }
    }
}

struct Latex(Plain);

fn typeset(text: &str) -> String {
    let escape = |c: char| match c {
        '\\' => r"\textbackslash{}".into(),
        '^' => r"\textasciicircum{}".into(),
        '~' => r"\textasciitilde{}".into(),
        '{' | '}' | '$' | '&' | '#' | '_' | '%' => format!("\\{c}"),
        _ if c.is_control() => " ".into(),
        _ => c.to_string(),
    };
    format!(r"\text{{{}}}", text.chars().map(escape).collect::<String>())
}

impl Language for Latex {
    const BRACKETS: [&'static str; 2] = [r"\left(", r"\right)"];

    fn number(&self, number: f64) -> Piece {
        let text = decimal(number, self.0.digits);
        match text.split_once('e') {
            Some((digits, power)) => {
                Piece::new(format!(r"{digits} \times 10^{{{power}}}"), Binding::Product)
            }
            None => Piece::atom(text),
        }
    }

    fn column(&self, name: &str) -> Piece {
        Piece::atom(typeset(name))
    }

    fn is(&self, column: &str, text: &str) -> Piece {
        Piece::atom(format!("[{} = {}]", typeset(column), typeset(text)))
    }

    fn line(&mut self, _: usize, name: &str) -> String {
        typeset(&self.0.claim(name))
    }

    fn symbol(operation: Operation) -> Option<&'static str> {
        match operation {
            Divide | Power => None,
            Multiply => Some(r"\cdot"),
            LessOrEqual => Some(r"\le"),
            GreaterOrEqual => Some(r"\ge"),
            Equal => Some("="),
            NotEqual => Some(r"\ne"),
            And => Some(r"\land"),
            Or => Some(r"\lor"),
            _ => usual_symbol(operation),
        }
    }

    fn call(operation: Operation, operands: &[Piece]) -> Piece {
        let texts: Vec<&str> = operands.iter().map(|operand| operand.text.as_str()).collect();
        let (first, inner) = (texts[0], Self::within(&operands[0], Binding::Atom));
        match operation {
            Divide => Piece::new(format!(r"\frac{{{first}}}{{{}}}", texts[1]), Binding::Exponent),
            Power => Piece::new(format!("{inner}^{{{}}}", texts[1]), Binding::Exponent),
            Sqrt => Piece::atom(format!(r"\sqrt{{{first}}}")),
            Abs => Piece::atom(format!(r"\left|{first}\right|")),
            Not => Piece::new(format!(r"\lnot {inner}"), Binding::Comparison),
            _ => Piece::atom(format!(
                r"\operatorname{{{}}}\left({}\right)",
                operation.name(),
                texts.join(", ")
            )),
        }
    }

    fn body(printer: &mut Printer<Self>, value: &Expression) -> String {
        let Some(rules) = rules(printer, value) else { return printer.spell(value).text };
        let cases = rules
            .iter()
            .map(|(conditions, outcome)| format!("  {outcome} & {}", conditions.join(r",\ ")));
        format!("\\begin{{cases}}\n{}\n\\end{{cases}}", cases.collect::<Vec<_>>().join(" \\\\\n"))
    }
}

impl Formula {
    fn plain(&self, digits: Option<usize>) -> Plain {
        Plain {
            taken: self
                .inputs
                .iter()
                .map(|input| &input.name)
                .chain([&self.target])
                .cloned()
                .collect(),
            digits,
        }
    }

    /// Each line's left and right side, with the target's last.
    fn equations<L: Language>(&self, language: L) -> Vec<(String, String)> {
        let mut printer = Printer::new(language);
        let body = L::body(&mut printer, &self.expression.for_complete_rows());
        let target = printer.language.column(&self.target).text;
        printer
            .lines
            .into_iter()
            .map(|line| (line.reference, line.body))
            .chain([(target, body)])
            .collect()
    }

    /// For rows without blank cells. Numbers are exact unless `digits` rounds them.
    pub fn text(&self, digits: Option<usize>) -> String {
        let equations = self.equations(self.plain(digits));
        let mut text: String =
            equations.iter().map(|(left, right)| format!("{left} ={right}\n")).collect();
        text += "\nValid for rows without blank cells, within the training data:\n";
        for input in &self.inputs {
            let name = spelled(&input.name);
            text += &match &input.validity {
                Validity::Range([low, high]) => format!("    {low} <= {name} <= {high}\n"),
                Validity::Levels(levels) => format!("    {name} in {levels:?}\n"),
                Validity::Unknown => continue,
            };
        }
        text
    }

    /// As [`Self::text`], in environments of the amsmath package.
    pub fn latex(&self, digits: Option<usize>) -> String {
        let align = |lines: Vec<String>| {
            format!("\\begin{{align*}}\n{}\n\\end{{align*}}\n", lines.join(" \\\\\n"))
        };
        let equations = self.equations(Latex(self.plain(digits)));
        let ranges = self.inputs.iter().filter_map(|input| match &input.validity {
            Validity::Range([low, high]) => {
                Some(format!(r"{} &\in [{low}, {high}]", typeset(&input.name)))
            }
            Validity::Levels(levels) => Some(format!(
                r"{} &\in \{{{}\}}",
                typeset(&input.name),
                typeset(&levels.join(", "))
            )),
            Validity::Unknown => None,
        });
        align(equations.iter().map(|(left, right)| format!("{left} &= {right}")).collect())
            + "Valid for rows without blank cells, within the training data:\n"
            + &align(ranges.collect())
    }
}
