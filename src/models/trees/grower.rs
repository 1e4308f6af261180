//! Growing one tree, level by level: the op scores the cuts, and this file chooses among them.

use std::ops::Range;

use super::monotone::make_monotone;
use super::{Design, Growth};
use crate::numeric::random::{Seed, Stream};
use crate::tensor::forest::Node;
use crate::tensor::splits::{Candidate, Level, MISSING, OpenNode, Rules, Word};

/// A node of the tree being grown.
#[derive(Clone, Debug)]
pub(in crate::models) struct Twig {
    /// Its part of the grower's rows.
    pub span: Range<usize>,
    pub node: Node,
    /// The sum of its words' gradients, and what their unit is multiplied by.
    gradient: i32,
    scale: f64,
    gain: f64,
}

pub(in crate::models) struct Grower<'a> {
    growth: &'a Growth,
    pub level: Level,
    /// Per row, set before each tree: what it is fitted to, and its weight.
    pub targets: Vec<f64>,
    pub weights: Vec<u8>,
    /// The deviation of the noise on an oblivious level's scores.
    pub noise: f64,
    pub twigs: Vec<Twig>,
    /// The twigs of the deepest level, and of them those that the op was asked about.
    frontier: Range<usize>,
    open: Vec<usize>,
    leaves: usize,
    stream: Stream,
    /// The features offered to the tree and to the level, in ascending order.
    offered: [Vec<usize>; 2],
    choices: Vec<(usize, usize, Candidate)>,
    /// With random cuts, `[open node, feature]`: the thresholds behind them.
    drawn: Vec<f64>,
    spare: Vec<u32>,
}

/// How many of `all` a share is.
fn part(share: f64, all: usize) -> usize {
    ((share * all as f64 + 1e-9) as usize).clamp(1, all.max(1))
}

fn draw(stream: &mut Stream, features: &mut Vec<usize>, share: f64) {
    if share < 1.0 {
        stream.shuffle(features);
        features.truncate(part(share, features.len()));
        features.sort_unstable();
    }
}

impl<'a> Grower<'a> {
    pub fn new(design: &Design, growth: &'a Growth) -> Self {
        let &Growth { oblivious, histograms, variance_root, .. } = growth;
        let rules = Rules {
            lambda: growth.lambda as f32,
            alpha: 0.0,
            signs: growth.signs.clone(),
            oblivious,
            histograms,
            variance_root,
        };
        let rows = design.rows.len();
        Self {
            growth,
            level: Level::new(design.ranks.clone(), rules),
            targets: design.targets.clone(),
            weights: vec![1; rows],
            noise: 0.0,
            twigs: Vec::new(),
            frontier: 0..0,
            open: Vec::new(),
            leaves: 0,
            stream: Seed(0).stream(),
            offered: Default::default(),
            choices: Vec::new(),
            drawn: Vec::new(),
            spare: vec![0; rows],
        }
    }

    pub fn rows(&self, twig: &Twig) -> &[u32] {
        &self.level.rows[twig.span.clone()]
    }

    /// Starts a tree. True if there is a question for the op.
    pub fn start(&mut self, stream: Stream) -> bool {
        let (level, weighted) = (&mut self.level, || {
            self.targets
                .iter()
                .zip(&self.weights)
                .map(|(target, &weight)| target * f64::from(weight))
        });
        let (sum, largest) = weighted().fold((0.0, 0.0), |(sum, largest): (f64, f64), value| {
            (sum + value.abs(), if value.abs() > largest { value.abs() } else { largest })
        });
        let scale = Word::scale(sum, largest);
        for ((word, value), &weight) in level.words.iter_mut().zip(weighted()).zip(&self.weights) {
            *word = Word::new(value * scale, weight);
        }
        // An oblivious tree takes idle rows along, since its leaves are fitted to all.
        level.rows.resize(self.weights.len(), 0);
        let mut count = 0;
        for (row, &weight) in self.weights.iter().enumerate() {
            level.rows[count] = row as u32;
            count += usize::from(weight > 0 || self.growth.oblivious);
        }
        level.rows.truncate(count);
        (level.depth, level.rules.alpha) = (0, (self.growth.alpha * scale) as f32);
        let (gradient, weight) = level.words.iter().fold((0, 0), |(gradient, weight), word| {
            (gradient + word.gradient(), weight + word.weight())
        });

        self.stream = stream;
        self.offered[0].clear();
        self.offered[0].extend(0..level.ranks.features());
        draw(&mut self.stream, &mut self.offered[0], self.growth.shares[0]);
        self.twigs.clear();
        self.open.clear();
        self.level.nodes.clear();
        (self.frontier, self.leaves) = (0..1, 1);
        self.sprout(0..count, (gradient, weight), scale, Default::default());
        self.pose()
    }

    /// Adds a leaf, and opens it if it may split.
    fn sprout(
        &mut self,
        span: Range<usize>,
        (gradient, weight): (i32, i32),
        scale: f64,
        parent: (usize, [usize; 3]),
    ) {
        let (growth, size) = (self.growth, weight as usize);
        let node =
            Node { value: 0.0, left: 0, feature: 0, missing_left: false, cover: weight as u32 };
        let mut twig = Twig { span: span.clone(), node, gradient, scale, gain: 0.0 };
        if self.level.depth < growth.max_depth
            && span.len() > 1
            && size >= growth.min_split.max(2 * growth.min_leaf)
        {
            let squares = if growth.recentre { self.recentre(&mut twig) } else { Some(0.0) };
            if let Some(squares) = squares {
                let least_weight = if size < growth.leaf_divisor {
                    growth.min_leaf
                } else {
                    growth.min_leaf.max(size / growth.leaf_divisor)
                } as i32;
                self.open.push(self.twigs.len());
                self.level.nodes.push(OpenNode {
                    span,
                    gradient: twig.gradient,
                    weight,
                    squares,
                    least_weight,
                    parent,
                });
            }
        }
        self.twigs.push(twig);
    }

    /// Rewrites a node's words around its mean. Gives their sum of squares, unless they hardly vary.
    fn recentre(&mut self, twig: &mut Twig) -> Option<f32> {
        let rows = || self.level.rows[twig.span.clone()].iter().map(|&row| row as usize);
        let weight = f64::from(twig.node.cover);
        let centre =
            rows().map(|row| self.targets[row] * f64::from(self.weights[row])).sum::<f64>()
                / weight;
        let weighted = |row: usize| (self.targets[row] - centre) * f64::from(self.weights[row]);
        let (sum, squares) = rows()
            .map(weighted)
            .fold((0.0, 0.0), |(sum, squares), value| (sum + value.abs(), squares + value * value));
        if sum <= 1e-13 * weight * centre.abs()
            || squares < weight * self.growth.min_deviation * self.growth.min_deviation
        {
            return None;
        }
        (twig.scale, twig.gradient) = (Word::scale(sum, squares.sqrt()), 0);
        for row in rows() {
            let word = Word::new(weighted(row) * twig.scale, self.weights[row]);
            self.level.words[row] = word;
            twig.gradient += word.gradient();
        }
        Some((squares * twig.scale * twig.scale) as f32)
    }

    /// Completes the question about the open nodes, if there are any.
    fn pose(&mut self) -> bool {
        if self.open.is_empty() || self.leaves >= self.growth.max_leaves {
            self.prune();
            return false;
        }
        if self.growth.random_cuts {
            self.draw_cuts();
        }
        true
    }

    fn draw_cuts(&mut self) {
        let Level { ranks, rows, nodes, forced, .. } = &mut self.level;
        forced.clear();
        self.drawn.clear();
        for node in nodes {
            for ([low, high], bounds) in ranks.ranges(&rows[node.span.clone()]).zip(&ranks.bounds) {
                let (mut cut, mut threshold) = (usize::from(MISSING), 0.0);
                if low < high {
                    threshold = self.stream.between(bounds[low][1], bounds[high][0]);
                    cut = low
                        + bounds[low + 1..high].partition_point(|bounds| bounds[0] <= threshold);
                }
                forced.push(cut as u16);
                self.drawn.push(threshold);
            }
        }
    }

    /// The best offered feature of an open node, unless it gains too little.
    #[inline(always)]
    fn choose(&mut self, index: usize) -> Option<(usize, Candidate)> {
        let (growth, features) = (self.growth, self.level.ranks.features());
        let candidates = &self.level.candidates[index * features..][..features];
        let offered = &mut self.offered[1];
        let (wanted, count) = (part(growth.shares[2], offered.len()), offered.len());
        let (mut best, mut found) = ((0, Candidate::NONE), 0);
        let first = if growth.random_ties { self.stream.below(count) } else { 0 };
        for place in 0..count {
            let mut at = if first + place < count { first + place } else { first + place - count };
            if wanted < count {
                offered.swap(place, place + self.stream.below(count - place));
                at = place;
            }
            let (feature, candidate) = (offered[at], candidates[offered[at]]);
            best = std::hint::select_unpredictable(
                candidate.gain > best.1.gain,
                (feature, candidate),
                best,
            );
            // A feature without a cut does not use up the node's share.
            found += usize::from(candidate.exists());
            if found == wanted {
                break;
            }
        }
        let twig = &self.twigs[self.open[index]];
        // A gain is a difference of f32 scores. Without λ no split loses, and CART goes on to purity.
        let rounding = if growth.recentre { f64::MIN } else { 1e-6 * self.score(twig) };
        let gain = f64::from(best.1.gain);
        let is_enough = growth.min_gain == 0.0 || gain >= growth.min_gain * twig.scale * twig.scale;
        (best.1.exists() && gain > rounding && is_enough).then_some(best)
    }

    fn score(&self, twig: &Twig) -> f64 {
        f64::from(twig.gradient) * f64::from(twig.gradient)
            / (f64::from(twig.node.cover.max(1)) + self.growth.lambda)
    }

    /// The best offered feature of an oblivious level.
    fn choose_for_all(&mut self) -> Option<(usize, Candidate)> {
        let unsplit: f64 =
            self.twigs[self.frontier.clone()].iter().map(|twig| self.score(twig)).sum();
        let mut best = None;
        for &feature in &self.offered[1] {
            let candidate = self.level.candidates[feature];
            // Three uniform draws are near enough to a normal one.
            let noise = 2.0
                * (self.stream.unit() + self.stream.unit() + self.stream.unit() - 1.5)
                * self.noise;
            let score = (unsplit + f64::from(candidate.gain)).sqrt() + noise * self.twigs[0].scale;
            if f64::from(candidate.gain) > 1e-6 * unsplit
                && best.is_none_or(|(_, highest)| score > highest)
            {
                best = Some(((feature, candidate), score));
            }
        }
        best.map(|(choice, _)| choice)
    }

    /// Splits the nodes as the op's answer suggests. True if there is another question.
    pub fn advance(&mut self) -> bool {
        let [for_tree, for_level] = &mut self.offered;
        for_level.clone_from(for_tree);
        draw(&mut self.stream, for_level, self.growth.shares[1]);
        let mut choices = std::mem::take(&mut self.choices);
        if !self.growth.oblivious {
            choices.extend((0..self.open.len()).filter_map(|index| {
                self.choose(index).map(|(feature, cut)| (self.open[index], feature, cut))
            }));
        } else if let Some((feature, cut)) = self.choose_for_all() {
            choices.extend(
                self.frontier
                    .clone()
                    .filter(|&twig| !self.twigs[twig].span.is_empty())
                    .map(|twig| (twig, feature, cut)),
            );
        }
        for &(twig, _, cut) in &choices {
            let twig = &mut self.twigs[twig];
            twig.gain = f64::from(cut.gain) / (twig.scale * twig.scale);
        }
        if choices.len() > self.growth.max_leaves - self.leaves {
            choices.sort_by(|a, b| self.twigs[b.0].gain.total_cmp(&self.twigs[a.0].gain));
            choices.truncate(self.growth.max_leaves - self.leaves);
            choices.sort_by_key(|&(twig, ..)| twig);
        }

        // The twigs that were asked about stay at the front of `open` while their children are added.
        let (asked, first_child) = (self.open.len(), self.twigs.len());
        self.level.nodes.clear();
        self.level.depth += 1;
        let mut parent = 0;
        for (twig, feature, cut) in choices.drain(..) {
            while parent + 1 < asked && self.open[parent] < twig {
                parent += 1;
            }
            self.split(twig, parent, feature, cut);
        }
        self.open.drain(..asked);
        (self.frontier, self.choices) = (first_child..self.twigs.len(), choices);
        self.pose()
    }

    fn split(&mut self, index: usize, parent: usize, feature: usize, cut: Candidate) {
        let Twig { span, gradient, scale, node, .. } = self.twigs[index].clone();
        let (lefts, left_sums, next) = self.level.part(span.clone(), feature, cut, &mut self.spare);
        let (ranks, rows) = (&self.level.ranks, &self.level.rows[span.clone()]);
        let column = &ranks.columns[feature];
        let left = ((left_sums >> 32) as i32, left_sums as i32);
        let right = (gradient - left.0, node.cover as i32 - left.1);

        // Halfway to the next value in the node or, where nodes share the cut, in the table.
        let (bounds, rank) = (&ranks.bounds[feature], usize::from(cut.rank()));
        let next = if self.growth.oblivious { rank + 1 } else { next };
        let (low, high) = (bounds[rank][1], bounds[next.min(bounds.len() - 1)][0]);
        let middle = match self.drawn.get(parent * ranks.features() + feature) {
            Some(&drawn) => drawn,
            None if self.growth.strict => low.midpoint(high).next_down(),
            None => low.midpoint(high),
        };
        let value = if cut.rank() == MISSING || middle >= high { low } else { middle.max(low) };
        // Where training met no missing value, one follows most of the rows.
        let met_missing = self.growth.oblivious
            || (ranks.has_missing && rows.iter().any(|&row| column[row as usize] == MISSING));
        let missing_left = if met_missing { cut.missing_goes_left() } else { left.1 > right.1 };
        self.twigs[index].node = Node {
            value,
            left: self.twigs.len() as u32,
            feature: feature as u32,
            missing_left,
            cover: node.cover,
        };
        self.leaves += 1;
        let parent = (parent, [span.start, span.start + lefts, span.end]);
        self.sprout(span.start..span.start + lefts, left, scale, parent);
        self.sprout(span.start + lefts..span.end, right, scale, parent);
    }

    /// Undoes, from the leaves up, each split that gains less than γ.
    fn prune(&mut self) {
        if self.growth.gamma > 0.0 {
            for index in (0..self.twigs.len()).rev() {
                let left = self.twigs[index].node.left as usize;
                if left > 0
                    && self.twigs[index].gain < self.growth.gamma
                    && self.twigs[left..left + 2].iter().all(|child| child.node.is_leaf())
                {
                    self.twigs[index].node.left = 0;
                }
            }
            self.compact();
        }
    }

    /// Drops the twigs that are no longer reached.
    fn compact(&mut self) {
        let mut kept = vec![self.twigs[0].clone()];
        for index in 0.. {
            let end = kept.len() as u32;
            let Some(Twig { node, .. }) = kept.get_mut(index) else { break };
            if !node.is_leaf() {
                let left = std::mem::replace(&mut node.left, end) as usize;
                kept.extend_from_slice(&self.twigs[left..left + 2]);
            }
        }
        self.twigs = kept;
    }

    /// The grown tree, with `value` giving each leaf's from its rows.
    pub fn tree(&self, mut value: impl FnMut(&[u32]) -> f64) -> Vec<Node> {
        let node = |twig: &Twig| {
            if twig.node.is_leaf() {
                Node { value: value(self.rows(twig)), ..twig.node }
            } else {
                twig.node
            }
        };
        let mut tree: Vec<Node> = self.twigs.iter().map(node).collect();
        if self.growth.signs.iter().any(|&sign| sign != 0.0) {
            make_monotone(&mut tree, &self.growth.signs);
        }
        tree
    }
}
