//! A tree as the list of its edges, each before those beneath it.
//!
//! Against background rows an edge appears once for each class of rows that meet the same
//! players' conditions, so the cost grows with the classes and not with the rows.

use super::Game;
use crate::numeric::games::quadrature;
use crate::tensor::forest::{Node, Ranked, Step};

#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Edge {
    /// From 1. Level 0 is the root, where C is the quadrature's weight and o is 1.
    pub level: u32,
    /// The level of the last edge above it with the same player, or 0.
    pub previous: u32,
    pub player: u32,
    /// A row takes it where `rank > cut` is `right`.
    pub column: u32,
    pub cut: u32,
    pub right: u32,
    /// The edge above it, and the first one that is not beneath it.
    pub parent: u32,
    pub end: u32,
    /// Which of the tables is its own.
    pub table: u32,
    /// Its run of the partners.
    pub partners: [u32; 2],
}

#[derive(Default)]
pub(super) struct Walk {
    pub edges: Vec<Edge>,
    /// Per edge: the share of z that it keeps, and its leaf's value or 0.
    pub shares: Vec<[f64; 2]>,
    /// `[table, point]`. With o before and after the edge, C gains the factor
    /// `share + before a + after b`, and g changes by `before c + after d`.
    pub tables: Vec<[f64; 4]>,
    /// The other players on an edge's path, each with the level of its last edge.
    pub partners: Vec<[u32; 2]>,
    pub weights: Vec<f64>,
    pub levels: usize,
    pub mean: f64,
}

struct Builder<'a> {
    game: &'a Game<'a>,
    tree: &'a [Node],
    steps: Vec<Step>,
    walk: Walk,
    /// Each table's z before and after.
    changes: Vec<[f64; 2]>,
    /// Per player, its last level on the path and its z.
    path: Vec<(u32, f64)>,
    present: Vec<u32>,
    most_present: usize,
    /// A constant changes no share, and taking one off keeps the sums small.
    origin: f64,
}

impl Builder<'_> {
    /// Adds the edges beneath a node that has the share `reach` of the cover or of the background.
    fn descend(&mut self, at: usize, level: u32, parent: u32, reach: f64, class: &mut [u32]) {
        let (node, step) = (self.tree[at], self.steps[at]);
        let player = self.game.owners[node.feature as usize];
        let (previous, z) = self.path[player];
        let first = self.walk.partners.len() as u32;
        if self.game.pairs {
            let others = self.present.iter().filter(|&&other| other as usize != player);
            self.walk.partners.extend(others.map(|&other| [other, self.path[other as usize].0]));
        }
        let partners = [first, self.walk.partners.len() as u32];
        let edge = Edge {
            level,
            previous,
            player: player as u32,
            column: step.column,
            cut: step.cut,
            right: 0,
            parent,
            end: 0,
            table: 0,
            partners,
        };
        self.present.extend((previous == 0).then_some(edge.player));
        self.most_present = self.most_present.max(self.present.len());
        self.walk.levels = self.walk.levels.max(level as usize + 1);
        match &self.game.background {
            None => {
                let covers =
                    [0, 1].map(|side| f64::from(self.tree[node.left as usize + side].cover));
                for (right, cover) in (0..).zip(covers) {
                    let share =
                        if covers == [0.0; 2] { 0.5 } else { cover / (covers[0] + covers[1]) };
                    self.changes.push([z, z * share]);
                    let table = self.changes.len() as u32 - 1;
                    self.follow(Edge { right, table, ..edge }, node, share, reach * share, &mut []);
                }
            }
            Some(_) if z == 0.0 => (0..2).for_each(|right| {
                self.follow(Edge { right, table: 2, ..edge }, node, 0.0, 0.0, class)
            }),
            Some(background) => {
                let mut lefts = 0;
                for place in 0..class.len() {
                    if !node.sends_right(background[node.feature as usize][class[place] as usize]) {
                        class.swap(lefts, place);
                        lefts += 1;
                    }
                }
                let (left, right) = class.split_at_mut(lefts);
                for (goes, rows) in (0..).zip([left, right]).filter(|(_, rows)| !rows.is_empty()) {
                    for right in 0..2 {
                        let share = f64::from(goes == right);
                        self.follow(
                            Edge { right, table: u32::from(goes != right), ..edge },
                            node,
                            share,
                            reach * share,
                            rows,
                        );
                    }
                }
            }
        }
        self.present.truncate(self.present.len() - usize::from(previous == 0));
        self.path[player] = (previous, z);
    }

    fn follow(&mut self, edge: Edge, from: Node, share: f64, reach: f64, class: &mut [u32]) {
        let (place, child) = (self.walk.edges.len(), (from.left + edge.right) as usize);
        self.walk.edges.push(edge);
        if self.tree[child].is_leaf() {
            let weight = self
                .game
                .background
                .as_ref()
                .map_or(1.0, |all| class.len() as f64 / all[0].len() as f64);
            let value = weight * (self.tree[child].value - self.origin);
            self.walk.shares.push([share, value]);
            self.walk.mean += reach * value;
        } else {
            self.walk.shares.push([share, 0.0]);
            self.path[edge.player as usize] = (edge.level, self.changes[edge.table as usize][1]);
            self.descend(child, edge.level + 1, place as u32, reach, class);
        }
        self.walk.edges[place].end = self.walk.edges.len() as u32;
    }
}

impl Walk {
    pub fn new<'a>(game: &'a Game, ranked: &Ranked<'a>, tree: &'a [Node]) -> Self {
        let origin = tree[tree.len() - 1].value;
        let walk = Self { mean: origin, levels: 1, ..Self::default() };
        if tree[0].is_leaf() {
            return Self { mean: tree[0].value, ..walk };
        }
        let mut builder = Builder {
            game,
            tree,
            steps: ranked.steps(tree).collect(),
            walk,
            changes: if game.background.is_some() {
                vec![[1.0, 1.0], [1.0, 0.0], [0.0, 0.0]]
            } else {
                Vec::new()
            },
            path: vec![(0, 1.0); game.players],
            present: Vec::new(),
            most_present: 0,
            origin,
        };
        let rows = game.background.as_ref().map_or(0, |all| all[0].len() as u32);
        builder.descend(0, 1, 0, 1.0, &mut (0..rows).collect::<Vec<_>>());

        let (mut walk, points) = (builder.walk, quadrature(builder.most_present.div_ceil(2)));
        walk.tables.reserve(builder.changes.len() * points.len());
        for (table, [old, new]) in builder.changes.into_iter().enumerate() {
            let share = if game.background.is_some() { new } else { walk.shares[table][0] };
            walk.tables.extend(points.iter().map(|&(t, _)| {
                let (over_old, met) = (1.0 / (t + (1.0 - t) * old), t + (1.0 - t) * new);
                let (lapsed, was) = (-1.0 / (1.0 - t), (1.0 - old) * over_old);
                [
                    (1.0 - t) * new * over_old - share,
                    t * over_old,
                    lapsed - was,
                    (1.0 - new) / met - lapsed,
                ]
            }));
        }
        Self { weights: points.into_iter().map(|(_, weight)| weight).collect(), ..walk }
    }
}
