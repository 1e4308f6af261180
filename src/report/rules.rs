//! A formula of nested rules, such as M5P's, drawn as a tree from left to right.

use kuva::render::render::{Primitive, Scene, TextAnchor};

use super::chart::{BLUE, COLOURS, Figure, GREY, shortened};
use crate::formula::Expression::{self, Apply, Named};
use crate::formula::Operation::If;

const DEEPEST: usize = 5;
const LONGEST: usize = 26;
const STEP: [f64; 2] = [190.0, 26.0];

struct Drawing {
    scene: Scene,
    leaves: usize,
    depth: usize,
}

impl Drawing {
    fn text(&mut self, [x, y]: [f64; 2], content: &str, colour: &str) {
        self.scene.add(Primitive::Text {
            x,
            y,
            content: shortened(content, LONGEST),
            size: 12,
            anchor: TextAnchor::Start,
            rotate: None,
            bold: false,
            color: Some(colour.into()),
        });
    }

    fn line(&mut self, [x1, y1]: [f64; 2], [x2, y2]: [f64; 2]) {
        self.scene.add(Primitive::Line {
            x1,
            y1,
            x2,
            y2,
            stroke: GREY.into(),
            stroke_width: 1.0,
            stroke_dasharray: None,
        });
    }

    /// Gives the height at which the node stands.
    fn node(&mut self, node: &Expression, depth: usize) -> f64 {
        let left = 10.0 + STEP[0] * depth as f64;
        self.depth = self.depth.max(depth);
        let leaf = match node {
            Apply(If, parts) if depth < DEEPEST => {
                let ends = [1, 2].map(|branch| self.node(&parts[branch], depth + 1));
                let (middle, right) = (ends[0].midpoint(ends[1]), left + STEP[0]);
                self.text([left + 5.0, middle - 5.0], &parts[0].text(Some(4)), COLOURS[6]);
                self.line([left, middle], [right, middle]);
                self.line([right, ends[0]], [right, ends[1]]);
                return middle;
            }
            Apply(If, _) => format!("{} more rules", node.rules().len()),
            Named { name, .. } => name.clone(),
            other => other.text(Some(4)),
        };
        self.leaves += 1;
        let height = STEP[1] * self.leaves as f64;
        self.line([left, height], [left + 12.0, height]);
        self.text([left + 16.0, height + 4.0], &leaf, BLUE);
        height
    }
}

/// The rules under whatever undoes a transform of the target.
fn root(expression: &Expression) -> Option<&Expression> {
    match expression {
        Apply(If, _) => Some(expression),
        Named { value, .. } => root(value),
        Apply(_, operands) if operands[1..].iter().all(|own| own.columns().is_empty()) => {
            root(&operands[0])
        }
        _ => None,
    }
}

pub(super) fn tree(model: &str, expression: &Expression) -> Option<Figure> {
    let mut drawing = Drawing { scene: Scene::new(0.0, 0.0), leaves: 0, depth: 0 };
    drawing.node(root(&expression.for_complete_rows())?, 0);
    let Drawing { mut scene, leaves, depth } = drawing;
    (scene.width, scene.height) = (STEP[0] * depth as f64 + 130.0, STEP[1] * (leaves + 1) as f64);
    scene.font_family = Some("Arial, Helvetica, sans-serif".into());
    Some(Figure::new(
        scene,
        format!("The tree of {model}"),
        "Go up where a test holds, and down where it does not. The leaves are in its formula below.",
    ))
}
