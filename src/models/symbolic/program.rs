//! One term of a formula as a flat list in postfix order: its values, its bounds and its spelling.

use serde::{Deserialize, Serialize};

use crate::formula::{Expression, Operation};
use crate::numeric::lanes::{decay, ln};
use crate::numeric::simd::with_simd;

/// No part of a formula may pass this size anywhere in the training ranges, nor a divisor its reciprocal.
const LARGEST: f64 = 1e100;
const LARGEST_EXPONENT: f64 = 200.0;
/// Of a sum's terms. It keeps a formula defined however an evaluator rounds.
const SLACK: f64 = 1e-9;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Node {
    /// A predictor, times a coefficient.
    Input(usize, f64),
    Constant(f64),
    Add,
    Sub,
    Mul,
    Div,
    /// The analytic quotient `a / sqrt(1 + b²)`, which has no pole.
    Aq,
    Square,
    Sqrt,
    Log,
    Exp,
    Tanh,
    Sin,
    Cos,
    Abs,
}

use Node::*;

pub(super) const OPERATORS: [(&str, Node); 13] = [
    ("add", Add),
    ("sub", Sub),
    ("mul", Mul),
    ("div", Div),
    ("aq", Aq),
    ("square", Square),
    ("sqrt", Sqrt),
    ("log", Log),
    ("exp", Exp),
    ("tanh", Tanh),
    ("sin", Sin),
    ("cos", Cos),
    ("abs", Abs),
];

impl Node {
    pub fn arity(self) -> usize {
        match self {
            Input(..) | Constant(_) => 0,
            Add | Sub | Mul | Div | Aq => 2,
            _ => 1,
        }
    }

    pub fn number(&mut self) -> Option<&mut f64> {
        if let Input(_, number) | Constant(number) = self { Some(number) } else { None }
    }

    /// Of an operator. A unary one does not read `b`.
    #[inline(always)]
    fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Input(..) | Constant(_) => a,
            Add => a + b,
            Sub => a - b,
            Mul => a * b,
            Div => a / b,
            Aq => a / (1.0 + b * b).sqrt(),
            Square => a * a,
            Sqrt => a.sqrt(),
            Log => ln(a),
            Exp => decay(-a),
            Tanh => 1.0 - 2.0 / (1.0 + decay(-2.0 * a.clamp(-20.0, 20.0))),
            Sin => libm::sin(a),
            Cos => libm::cos(a),
            Abs => a.abs(),
        }
    }

    /// `None` where it has a pole or is undefined somewhere within the bounds.
    fn bounds(self, [a, b]: [f64; 2], [c, d]: [f64; 2]) -> Option<[f64; 2]> {
        let hull = || {
            let corners = [self.apply(a, c), self.apply(a, d), self.apply(b, c), self.apply(b, d)];
            corners
                .into_iter()
                .fold([f64::MAX, f64::MIN], |[low, high], own| [low.min(own), high.max(own)])
        };
        match self {
            Add if a >= 0.0 && c >= 0.0 => Some(hull()),
            Add | Sub => {
                let ([low, high], slack) =
                    (hull(), SLACK * (a.abs() + b.abs()).min(c.abs() + d.abs()));
                Some([low - slack, high + slack])
            }
            Div => (c > 1.0 / LARGEST || d < -1.0 / LARGEST).then(hull),
            Aq => Div.bounds([a, b], Square.bounds([c, d], [c, d])?.map(|end| (1.0 + end).sqrt())),
            Square | Abs if a < 0.0 && b > 0.0 => Some([0.0, hull()[1]]),
            Sqrt => (a >= 0.0).then(hull),
            Log => (a > 1.0 / LARGEST).then(hull),
            Exp => (a.abs().max(b.abs()) < LARGEST_EXPONENT).then(hull),
            Sin | Cos => (a.abs().max(b.abs()) < LARGEST_EXPONENT).then_some([-1.0, 1.0]),
            _ => Some(hull()),
        }
    }
}

/// Where the subtree that ends at `end` starts.
pub(super) fn start(nodes: &[Node], end: usize) -> usize {
    let (mut at, mut open) = (end, nodes[end].arity());
    while open > 0 {
        at -= 1;
        open = open - 1 + nodes[at].arity();
    }
    at
}

/// Works a program from the leaves up. `None` if `step` refuses, or the list is no program.
fn reduce<T>(
    nodes: &[Node],
    mut step: impl FnMut(Node, Option<T>, Option<T>) -> Option<T>,
) -> Option<T> {
    let mut stack = Vec::with_capacity(nodes.len());
    for &node in nodes {
        let right = if node.arity() == 2 { Some(stack.pop()?) } else { None };
        let left = if node.arity() > 0 { Some(stack.pop()?) } else { None };
        stack.push(step(node, left, right)?);
    }
    stack.pop().filter(|_| stack.is_empty())
}

/// By interval arithmetic, given each predictor's. `None` unless it is finite throughout.
pub(super) fn bounds(nodes: &[Node], ranges: &[[f64; 2]]) -> Option<[f64; 2]> {
    reduce(nodes, |node, left, right| {
        let own = match node {
            Input(input, weight) => Mul.bounds(*ranges.get(input)?, [weight; 2]),
            Constant(value) => Some([value; 2]),
            _ => node.bounds(left?, right.or(left)?),
        };
        own.filter(|[low, high]| low <= high && *low > -LARGEST && *high < LARGEST)
    })
}

/// With a plain division for each analytic quotient whose divisor is too large to tell them apart.
pub(super) fn plainer(mut nodes: Vec<Node>, ranges: &[[f64; 2]]) -> Vec<Node> {
    for at in 1..nodes.len() {
        let divisor = || bounds(&nodes[start(&nodes, at - 1)..at], ranges);
        if nodes[at] == Aq
            && divisor().is_some_and(|[low, high]| low == high || low > 2.0 || high < -2.0)
        {
            nodes[at] = Div;
        }
    }
    simplified(&nodes)
}

/// The value for each row of the predictors. `stack` is room.
pub(super) fn evaluate(nodes: &[Node], columns: &[Vec<f64>], stack: &mut Vec<f64>) -> Vec<f64> {
    /// Each operator gets a loop of its own, which then vectorises.
    macro_rules! each {
        ($node:expr, $a:expr, $b:expr, $($operator:ident)*) => {
            match $node {
                $($operator => $a.iter_mut().zip($b).for_each(#[inline(always)] |(a, b)| *a = $operator.apply(*a, *b)),)*
                _ => {}
            }
        };
    }
    let (rows, mut top) = (columns[0].len(), 0);
    stack.resize(stack.len().max((nodes.len() / 2 + 2) * rows), 0.0);
    with_simd!(_simd => for &node in nodes {
        top = top + 1 - node.arity();
        let (own, above) = stack[(top - 1) * rows..].split_at_mut(rows);
        match node {
            Input(input, weight) => own.iter_mut().zip(&columns[input]).for_each(#[inline(always)] |(value, x)| *value = weight * x),
            Constant(value) => own.fill(value),
            _ => each!(node, own, &above[..rows], Add Sub Mul Div Aq Square Sqrt Log Exp Tanh Sin Cos Abs),
        }
    });
    stack[..rows].into()
}

/// Folds constants, and what cancels or merges.
pub(super) fn simplified(nodes: &[Node]) -> Vec<Node> {
    let mut out: Vec<Node> = Vec::with_capacity(nodes.len());
    for &node in nodes {
        let (taken, put): (usize, &[Node]) = match (node, &out[..]) {
            _ if node.arity() == 0 => (0, &[node]),
            (_, &[.., Constant(a)]) if node.arity() == 1 => (1, &[Constant(node.apply(a, a))]),
            (_, &[.., Constant(a), Constant(b)]) => (2, &[Constant(node.apply(a, b))]),
            (Mul | Div, &[.., Input(x, a), Constant(b)])
            | (Mul, &[.., Constant(a), Input(x, b)]) => (2, &[Input(x, node.apply(a, b))]),
            (Add | Sub, &[.., Input(x, a), Input(y, b)]) if x == y => {
                (2, &[Input(x, node.apply(a, b))])
            }
            (Div, &[.., Input(x, a), Input(y, b)]) if x == y => (2, &[Constant(a / b)]),
            (Log, [.., Exp]) | (Exp, [.., Log]) | (Square, [.., Sqrt]) => (1, &[]),
            (Abs, [.., Abs | Square | Sqrt | Exp]) => (0, &[]),
            _ => (0, &[node]),
        };
        out.truncate(out.len() - taken);
        out.extend(put);
    }
    // A term's own coefficient and the intercept do what an outermost constant would.
    while let [.., Constant(_), Add | Sub | Mul | Div | Aq] = out[..] {
        out.truncate(out.len() - 2);
    }
    out
}

/// The places of the numbers that a change of the term's coefficient cannot stand in for, and
/// whether that coefficient can go into a leaf.
pub(super) fn freedom(nodes: &[Node]) -> (Vec<usize>, bool) {
    // Per subtree: the leaf that carries its scale, if one does.
    let (mut free, mut at) = (Vec::new(), 0);
    let carrier = reduce(nodes, |node, left: Option<Option<usize>>, right| {
        let (left, right) = (left.flatten(), right.flatten());
        at += 1;
        Some(match node {
            Input(..) | Constant(_) => Some(at - 1),
            Mul | Div => left.or(right),
            Square | Sqrt | Abs => left,
            Aq => {
                free.extend(right);
                left
            }
            Add | Sub if left.is_some() && right.is_some() => {
                free.extend(right);
                left
            }
            _ => {
                free.extend(
                    left.into_iter().chain(right).filter(|_| node != Log || at < nodes.len()),
                );
                None
            }
        })
    });
    (free, carrier.flatten().is_some())
}

/// As a factor and an expression, with the coefficients of products gathered into the factor.
pub(super) fn spelled(nodes: &[Node], inputs: &[Expression]) -> Option<(f64, Expression)> {
    let whole = |(factor, part)| Expression::product(factor, [part]);
    reduce(nodes, |node, left: Option<(f64, Expression)>, right| {
        let call = |operation: Operation| Some((1.0, operation.of([whole(left.clone()?)])));
        match (node, left.clone(), right) {
            (Input(input, weight), ..) => Some((weight, inputs.get(input)?.clone())),
            (Constant(value), ..) => Some((value, Expression::Number(1.0))),
            (Mul, Some((a, x)), Some((b, y))) => Some((a * b, Operation::Multiply.of([x, y]))),
            (Div, Some((a, x)), Some((b, y))) => Some((a / b, Operation::Divide.of([x, y]))),
            (Aq, Some((a, x)), Some(y)) => {
                let square = Operation::Power.of([whole(y), Expression::Number(2.0)]);
                Some((
                    a,
                    Operation::Divide.of([
                        x,
                        Operation::Sqrt.of([Expression::sum([Expression::Number(1.0), square])]),
                    ]),
                ))
            }
            (Add | Sub, Some(first), Some((b, y))) => {
                let mut sides = [first, (if node == Sub { -b } else { b }, y)];
                sides.sort_by_key(|(factor, part)| {
                    *factor == 0.0 || *part == Expression::Number(1.0)
                });
                let [(a, x), (b, y)] = sides;
                Some(if a == 0.0 { (b, y) } else { (a, Operation::Add.of([x, whole((b / a, y))])) })
            }
            (Square, Some((a, x)), _) => {
                Some((a * a, Operation::Power.of([x, Expression::Number(2.0)])))
            }
            (Sqrt, Some((a, x)), _) => {
                Some((a.abs().sqrt(), Operation::Sqrt.of([whole((a.signum(), x))])))
            }
            (Abs, Some((a, x)), _) => Some((a.abs(), Operation::Abs.of([x]))),
            (Log, ..) => call(Operation::Ln),
            (Exp, ..) => call(Operation::Exp),
            (Tanh, ..) => call(Operation::Tanh),
            (Sin, ..) => call(Operation::Sin),
            _ => call(Operation::Cos),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pole_or_an_overflow_within_the_ranges_has_no_bounds() {
        let (ranges, x) = ([[0.0, 100.0]], Input(0, 1.0));
        for unsound in [
            &[Constant(1.0), x, Div][..],
            &[Constant(1.0), x, Constant(50.5), Sub, Div],
            &[x, Log],
            &[x, Exp, Exp],
            &[Input(0, -1.0), Sqrt],
            &[x, Add],
        ] {
            assert_eq!(bounds(unsound, &ranges), None, "{unsound:?}");
        }
        assert_eq!(
            bounds(&[Constant(1.0), x, Sqrt, Constant(10.0), Add, Div], &ranges),
            Some([0.05, 0.1])
        );
    }

    #[test]
    fn what_cancels_is_dropped() {
        let nodes = [
            Input(0, 2.0),
            Constant(1.0),
            Constant(2.0),
            Add,
            Mul,
            Exp,
            Log,
            Input(0, 1.0),
            Sub,
            Constant(7.0),
            Add,
        ];
        assert_eq!(simplified(&nodes), [Input(0, 5.0)]);
    }
}
