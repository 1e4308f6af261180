//! Making and rewriting expressions, without the terms that change nothing.

use std::sync::Arc;

use super::Expression::{self, Apply, Column, Is, Named, Number};
use super::Operation::{self, *};

impl Operation {
    pub fn of<const N: usize>(self, operands: [Expression; N]) -> Expression {
        Expression::applied(self, operands.into())
    }
}

impl Expression {
    fn applied(operation: Operation, mut operands: Vec<Self>) -> Self {
        let kept = match (operation, &operands[..]) {
            (Multiply | And, [Number(0.0), _] | [_, Number(0.0)]) => return Number(0.0),
            (Not, [Number(truth)]) => return Number((*truth == 0.0).into()),
            (Add | Or, [Number(0.0), _]) | (Multiply | And, [Number(1.0), _]) => 1,
            (Add | Subtract | Or, [_, Number(0.0)]) => 0,
            (Multiply | Divide | And, [_, Number(1.0)]) => 0,
            (If, [Number(truth), ..]) => 1 + usize::from(*truth == 0.0),
            _ => return Apply(operation, operands),
        };
        operands.swap_remove(kept)
    }

    pub fn sum(terms: impl IntoIterator<Item = Self>) -> Self {
        terms.into_iter().fold(Number(0.0), |sum, term| Add.of([sum, term]))
    }

    pub fn product(factor: f64, factors: impl IntoIterator<Item = Self>) -> Self {
        factors.into_iter().fold(Number(factor), |product, next| Multiply.of([product, next]))
    }

    /// Printers show it as a line of its own.
    pub fn named(self, name: impl Into<String>) -> Self {
        Named { name: name.into(), value: Arc::new(self) }
    }

    /// Bounds of `f64::MIN` and `f64::MAX` stand for none.
    pub fn clamped(self, [low, high]: [f64; 2]) -> Self {
        let raised = if low > f64::MIN { Max.of([self, Number(low)]) } else { self };
        if high < f64::MAX { Min.of([raised, Number(high)]) } else { raised }
    }

    /// Replaces each part for which `change` has an answer.
    pub fn rewritten(&self, change: &impl Fn(&Self) -> Option<Self>) -> Self {
        change(self).unwrap_or_else(|| match self {
            Apply(operation, operands) => Self::applied(
                *operation,
                operands.iter().map(|operand| operand.rewritten(change)).collect(),
            ),
            Named { name, value } => match value.rewritten(change) {
                plain @ Column(_) => plain,
                value => value.named(name),
            },
            leaf => leaf.clone(),
        })
    }

    /// What is left of it for rows without a blank cell.
    pub fn for_complete_rows(&self) -> Self {
        self.rewritten(&|part| match part {
            Apply(Missing, _) => Some(Number(0.0)),
            Apply(Tidy, operands) => Some(operands[0].for_complete_rows()),
            _ => None,
        })
    }

    /// True where [`Self::evaluate`] gives a missing value, for evaluators that do not track one.
    pub fn is_missing(&self) -> Self {
        let any = |operands: &[Self]| {
            operands.iter().fold(Number(0.0), |any, next| Or.of([any, next.is_missing()]))
        };
        match self {
            Number(_) | Apply(Missing, _) => Number(0.0),
            Column(column) | Is { column, .. } => Missing.of([Column(column.clone())]),
            Named { value, .. } => value.is_missing(),
            Apply(If, parts) => Or.of([
                parts[0].is_missing(),
                If.of([parts[0].clone(), parts[1].is_missing(), parts[2].is_missing()]),
            ]),
            Apply(operation @ (And | Or), sides) => sides.iter().fold(any(sides), |all, side| {
                let open = if *operation == And { side.clone() } else { Not.of([side.clone()]) };
                And.of([all, Or.of([side.is_missing(), open])])
            }),
            Apply(_, operands) => any(operands),
        }
    }

    /// The expression as a sum of products, as far as it is written as one.
    pub fn terms(&self) -> Vec<Vec<Self>> {
        match self {
            Named { value, .. } => value.terms(),
            Apply(Add, sides) => sides.iter().flat_map(Self::terms).collect(),
            other => vec![other.factors()],
        }
    }

    fn factors(&self) -> Vec<Self> {
        match self {
            Named { value, .. } => value.factors(),
            Apply(Multiply, sides) => sides.iter().flat_map(Self::factors).collect(),
            Apply(Divide, sides) => {
                let below = sides[1].factors().into_iter().map(|own| Divide.of([Number(1.0), own]));
                sides[0].factors().into_iter().chain(below).collect()
            }
            other => vec![other.clone()],
        }
    }

    /// Nested `if`s as a list of outcomes, each with the conditions that lead to it.
    pub fn rules(&self) -> Vec<(Vec<Self>, &Self)> {
        let (mut rules, mut waiting) = (Vec::new(), vec![(Vec::<Self>::new(), self)]);
        while let Some((conditions, outcome)) = waiting.pop() {
            let Apply(If, parts) = outcome else {
                rules.push((conditions, outcome));
                continue;
            };
            for (condition, branch) in
                [(parts[0].negated(), &parts[2]), (parts[0].clone(), &parts[1])]
            {
                let mut own = conditions.clone();
                own.retain(|earlier| !condition.tightens(earlier));
                own.push(condition);
                waiting.push((own, branch));
            }
        }
        rules
    }

    fn negated(&self) -> Self {
        match self {
            Apply(LessOrEqual, sides) => Apply(Greater, sides.clone()),
            Apply(Not, inner) => inner[0].clone(),
            other => Not.of([other.clone()]),
        }
    }

    fn tightens(&self, other: &Self) -> bool {
        let (Apply(ours, our_sides), Apply(theirs, their_sides)) = (self, other) else {
            return false;
        };
        match (ours, &our_sides[..], &their_sides[..]) {
            (LessOrEqual | Greater, [a, Number(new)], [b, Number(old)])
                if ours == theirs && a == b =>
            {
                (new <= old) == (*ours == LessOrEqual)
            }
            _ => false,
        }
    }
}
