//! M5P: a tree with a linear model in each leaf (Quinlan 1992; Wang and Witten 1997).
//!
//! A node's model uses the predictors tested beneath it. Pruning weighs its error against the
//! subtree's, and smoothing is folded into the leaves, so that each leaf's equation is the prediction.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::trees::{self, Design, Ensemble, Grower, Growth};
use super::{
    Cohort, Description, Domain, Hyperparameter, Member, Model, Params, Request, State, Values,
};
use crate::Result;
use crate::data::{Column, Inputs};
use crate::formula::Expression;
use crate::numeric::cholesky::Dense;
use crate::numeric::stats::{mean, variance};
use crate::numeric::sweep::Sweep;
use crate::tensor::forest::Node;
use crate::tensor::splits::{self, Level};
use crate::tensor::{Device, Search};

/// A node is a leaf once its standard deviation is under this share of the table's.
const LEAF_DEVIATION: f64 = 0.05;

pub struct ModelTree {
    /// One tree, whose leaves hold the number of their equation.
    router: Ensemble,
    /// `[leaf, 1 + predictors]`: the intercept, then the slopes in raw units.
    equations: Vec<f64>,
}

struct Sapling<'a> {
    grower: Grower<'a>,
    is_started: bool,
}

impl Search for Sapling<'_> {
    type Question = Level;

    fn advance(&mut self) -> bool {
        if std::mem::replace(&mut self.is_started, true) {
            self.grower.advance()
        } else {
            self.grower.start(crate::numeric::random::Seed(0).stream())
        }
    }

    fn question(&mut self) -> &mut Level {
        &mut self.grower.level
    }
}

/// A node's own linear model, and what it or its subtree amounts to.
#[derive(Clone, Default)]
struct Fit {
    equation: Vec<f64>,
    tested: BTreeSet<usize>,
    squared_error: f64,
    parameters: usize,
}

/// Least squares on the tested predictors. The one with the least standardised slope is dropped for
/// as long as that lowers Akaike's criterion.
fn regress(columns: &[Vec<f64>], targets: &[f64], rows: &[u32], tested: BTreeSet<usize>) -> Fit {
    let (terms, count): (Vec<usize>, _) = (tested.iter().copied().collect(), rows.len() as f64);
    let (mut centred, mut centres) = (Dense::zeros(terms.len() + 1, rows.len()), Vec::new());
    for (index, values) in terms.iter().map(|&term| &columns[term][..]).chain([targets]).enumerate()
    {
        let own = centred.row_mut(index);
        own.iter_mut().zip(rows).for_each(|(value, &row)| *value = values[row as usize]);
        centres.push(mean(own));
        own.iter_mut().for_each(|value| *value -= centres[index]);
    }
    let gram = centred.gram();
    let mut model = Sweep::full(&gram);
    let (full_error, freedom) = (model.residual(), count - 1.0 - model.terms().count() as f64);
    let akaike = |model: &Sweep| {
        model.residual() / full_error * freedom + 2.0 * model.terms().count() as f64
    };
    let importance =
        |model: &Sweep, term: usize| model.coefficient(term).abs() * gram.row(term)[term].sqrt();
    while let Some(least) =
        model.terms().min_by(|&a, &b| importance(&model, a).total_cmp(&importance(&model, b)))
    {
        let mut smaller = model.clone();
        smaller.toggle(least);
        if akaike(&smaller) >= akaike(&model) {
            break;
        }
        model = smaller;
    }
    let mut equation = vec![0.0; 1 + columns.len()];
    equation[0] = centres[terms.len()];
    for term in model.terms() {
        equation[1 + terms[term]] = model.coefficient(term);
        equation[0] -= model.coefficient(term) * centres[term];
    }
    Fit { equation, tested, squared_error: model.residual(), parameters: 1 + model.terms().count() }
}

/// The root mean squared error, raised for the parameters that it was bought with.
fn expected_error(squared_error: f64, parameters: usize, rows: usize) -> f64 {
    let (n, v) = (rows as f64, parameters as f64);
    (squared_error / n).sqrt() * if n > v { (n + 2.0 * v) / (n - v) } else { 10.0 }
}

fn prepare<'a>(cohort: &Cohort<'a>, member: &'a Member) -> (Design<'a>, Growth) {
    let design = Design::new(
        cohort.data,
        cohort.labels(member),
        member.rows.to_vec(),
        usize::MAX,
        usize::MAX,
        member.seed,
    );
    let (variance_root, leaf_divisor) =
        if member.params.text("criterion") == "weka" { (5, 5) } else { (2, usize::MAX) };
    let (min_split, min_deviation) =
        (member.params.count("min_instances"), LEAF_DEVIATION * variance(&design.targets).sqrt());
    (design, Growth { min_split, min_deviation, variance_root, leaf_divisor, ..Growth::default() })
}

fn finish(design: &Design, grower: &Grower, params: &Params) -> ModelTree {
    let columns: Vec<_> = design
        .predictors
        .iter()
        .map(|predictor| predictor.filled_at(&design.data.inputs, &design.rows))
        .collect();
    let mut nodes: Vec<Node> = grower.twigs.iter().map(|twig| twig.node).collect();
    let (mut fits, negligible) =
        (vec![Fit::default(); nodes.len()], 1e-5 * variance(&design.targets).sqrt());
    for (index, twig) in grower.twigs.iter().enumerate().rev() {
        let children =
            if twig.node.is_leaf() { &[] } else { &fits[twig.node.left as usize..][..2] };
        let tested = children
            .iter()
            .flat_map(|child| child.tested.iter().copied().chain([twig.node.feature as usize]))
            .collect();
        let mut fit = regress(&columns, &design.targets, grower.rows(twig), tested);
        if let [left, right] = children {
            let subtree =
                (left.squared_error + right.squared_error, left.parameters + right.parameters + 1);
            let own = expected_error(fit.squared_error, fit.parameters, twig.span.len());
            if !params.flag("unpruned")
                && (own <= expected_error(subtree.0, subtree.1, twig.span.len())
                    || own < negligible)
            {
                nodes[index].left = 0;
            } else {
                (fit.squared_error, fit.parameters) = subtree;
            }
        }
        fits[index] = fit;
    }

    // Going up, p = (n p + k q) / (n + k) for a child of n rows under a parent that predicts q. Going
    // down, each node so inherits a blend of its ancestors' equations and a share that is left.
    let (smoothing, mut tree, mut equations) = (params.real("smoothing"), Vec::new(), Vec::new());
    let mut waiting = std::collections::VecDeque::from([(0, vec![0.0; 1 + columns.len()], 1.0)]);
    while let Some((index, inherited, share)) = waiting.pop_front() {
        let blend = |part: f64| {
            inherited
                .iter()
                .zip(&fits[index].equation)
                .map(|(sum, own)| sum + part * own)
                .collect::<Vec<f64>>()
        };
        let node = nodes[index];
        if node.is_leaf() {
            tree.push(Node { value: (equations.len() / inherited.len()) as f64, ..node });
            equations.extend(blend(share));
            continue;
        }
        tree.push(Node { left: (tree.len() + 1 + waiting.len()) as u32, ..node });
        for child in [node.left as usize, node.left as usize + 1] {
            let part = share * smoothing / (f64::from(nodes[child].cover) + smoothing);
            waiting.push_back((child, blend(part), share - part));
        }
    }
    let router = Ensemble {
        predictors: design.predictors.clone(),
        base: 0.0,
        divisor: 1.0,
        trees: vec![tree],
        diagnostics: Vec::new(),
    };
    ModelTree { router, equations }
}

impl ModelTree {
    fn width(&self) -> usize {
        1 + self.router.predictors.len()
    }
}

impl Model for ModelTree {
    const DESCRIPTION: Description = Description {
        name: "m5p",
        summary: "A model tree: linear equations in the leaves, pruned and smoothed",
        version: 1,
        paths: trees::PATHS,
        hyperparameters: &[
            Hyperparameter::new(
                "min_instances",
                "4",
                Domain::Count(2, 1_000_000),
                "Rows that a node needs to be split",
            ),
            Hyperparameter::new(
                "criterion",
                "sdr",
                Domain::Choice(&["sdr", "weka"]),
                "sdr lowers the standard deviation; weka the fifth root of the variance, with a fifth of the rows on each side",
            ),
            Hyperparameter::new("unpruned", "false", Domain::FLAG, "Keeps the whole tree"),
            Hyperparameter::new(
                "smoothing",
                "10",
                Domain::Real(0.0, 1e6),
                "The rows that a parent's equation counts for against a child's; 0 for none, and Weka has 15",
            ),
        ],
        space: r#"
            min_instances = { min = 2, max = 40, log = true }
            smoothing = { min = 0.0, max = 30.0 }
            unpruned = [false, true]
            criterion = ["sdr", "weka"]
        "#,
    };

    const HAS_FORMULA: bool = true;

    fn fit(cohort: &Cohort) -> Result<Vec<Result<Self>>> {
        cohort.in_waves(
            |_| 1,
            |members| {
                let prepared: Vec<(Design, Growth)> =
                    members.par_iter().map(|member| prepare(cohort, member)).collect();
                let mut saplings: Vec<_> = prepared
                    .iter()
                    .map(|(design, growth)| Sapling {
                        grower: Grower::new(design, growth),
                        is_started: false,
                    })
                    .collect();
                splits::run(cohort.device, &mut saplings)?;
                Ok((0..members.len())
                    .into_par_iter()
                    .map(|index| {
                        finish(&prepared[index].0, &saplings[index].grower, &members[index].params)
                    })
                    .collect())
            },
        )
    }

    fn predict(
        requests: &[Request<Self>],
        inputs: &Inputs,
        device: &Device,
    ) -> Result<Vec<Vec<f64>>> {
        let mut all = Ensemble::predict(
            &requests.iter().map(|&(model, rows)| (&model.router, rows)).collect::<Vec<_>>(),
            inputs,
            device,
        )?;
        for ((model, rows), leaves) in requests.iter().zip(&mut all) {
            for (value, &row) in leaves.iter_mut().zip(*rows) {
                let equation = &model.equations[*value as usize * model.width()..][..model.width()];
                *value = equation[0]
                    + model
                        .router
                        .predictors
                        .iter()
                        .zip(&equation[1..])
                        .map(|(own, slope)| slope * own.filled(inputs, row))
                        .sum::<f64>();
            }
        }
        Ok(all)
    }

    fn parameters(&self) -> Option<usize> {
        Some(self.equations.iter().filter(|&&coefficient| coefficient != 0.0).count())
    }

    fn formula(&self, columns: &[Column]) -> Option<Expression> {
        let equation = |leaf: f64| {
            let equation = &self.equations[leaf as usize * self.width()..][..self.width()];
            let slopes = self.router.predictors.iter().zip(&equation[1..]);
            let terms =
                slopes.map(|(own, &slope)| Expression::product(slope, [own.expression(columns)]));
            Expression::sum([Expression::Number(equation[0])].into_iter().chain(terms))
                .named(format!("LM{}", leaf + 1.0))
        };
        Some(self.router.rules(0, columns, &equation))
    }

    fn save(&self, state: State) -> State {
        self.router.save(state).with_array(
            "equations",
            &[self.equations.len() / self.width(), self.width()],
            Values::F64(self.equations.clone()),
        )
    }

    fn load(state: &State, _: &Params, columns: usize) -> std::result::Result<Self, String> {
        let (router, leaves) = (Ensemble::load(state, columns)?, state.length("equations"));
        let equations = state.f64s("equations", &[leaves, 1 + router.predictors.len()])?.into();
        let has_equation =
            |node: &Node| !node.is_leaf() || (0.0..=leaves as f64 - 1.0).contains(&node.value);
        if (router.trees.len(), router.base, router.divisor) != (1, 0.0, 1.0)
            || !router.trees[0].iter().all(has_equation)
        {
            return Err("its leaves do not match its equations".into());
        }
        Ok(Self { router, equations })
    }

    fn diagnostics(&self) -> Vec<(&'static str, f64)> {
        vec![("leaves", (self.equations.len() / self.width()) as f64)]
    }
}
