//! The fast engine's shortcuts on the graph: each value is computed once, as far out of loops as it can be.

use alloc::vec;
use alloc::vec::Vec;
use core::mem::{replace, take};

use hashbrown::HashMap;
use refcube_ir::Op;

use super::graph::{Graph, Kind, Node, Val};
use super::{chain, ragged};
use crate::engine::{Class, Shape};
use crate::features;
use crate::program::{Exit, PROLOGUE};
use crate::scalar::Func;

/// Hoisted values hold their registers all through a loop, and varying ones are large.
const MOST_VARYING_HOISTED: usize = 12;

pub fn schedule(graph: &mut Graph) {
    let count = graph.values.len();
    let mut placer = Placer {
        depths: vec![0; count],
        stand_ins: (0..count as Val).collect(),
        known: HashMap::with_capacity(count),
        varying_hoisted: vec![0; graph.loops.len()],
        graph,
    };
    placer.place_all();
    let uses = drop_unused(graph);
    if !graph.is_masked {
        if features::SIMD {
            chain::gather(graph, &uses);
        }
        compute_in_place(graph, &uses);
        skip_empty_blocks(graph);
        if features::TAPES {
            ragged::find(graph);
        }
    }
}

struct Placer<'a> {
    graph: &'a mut Graph,
    /// By value: the depth of the loop in which it changes.
    depths: Vec<usize>,
    stand_ins: Vec<Val>,
    /// By [`key`]: each pure node's value, and the last block that may use it.
    known: HashMap<u128, (Val, u32)>,
    /// By loop.
    varying_hoisted: Vec<usize>,
}

impl Placer<'_> {
    fn place_all(&mut self) {
        for block in 0..self.graph.blocks.len() {
            let in_loop = &self.graph.loops[self.graph.blocks[block].in_loop];
            if in_loop.preheader + 1 == block {
                in_loop.carried.iter().for_each(|&cell| self.depths[cell as usize] = in_loop.depth);
                in_loop.results.iter().for_each(|&cell| self.depths[cell as usize] = in_loop.depth - 1);
            }
            let room = Vec::with_capacity(self.graph.blocks[block].nodes.len());
            for mut node in replace(&mut self.graph.blocks[block].nodes, room) {
                node.args.iter_mut().for_each(|arg| *arg = self.stand_ins[*arg as usize]);
                self.spread_args(&mut node, block);
                self.place(node, block);
            }
            let exit = &mut self.graph.blocks[block].exit;
            *exit = exit.map(|condition| self.stand_ins[condition as usize], |target| target);
        }
    }

    /// Spells out each affine argument that the node cannot take as it is.
    fn spread_args(&mut self, node: &mut Node, block: usize) {
        let is_uniform = |value: &Val| self.graph.shape(*value) == Shape::Uniform;
        let first = match node.kind {
            Kind::Access { has_window, .. } => {
                usize::from(!has_window || node.args[1..3].iter().all(is_uniform))
            }
            Kind::Compute(_) | Kind::Assign { .. } if self.graph.shape(node.outs[0]) == Shape::Affine => {
                return;
            }
            Kind::Compute(func) if self.is_guard_of_position(func, &node.args) => return,
            _ => 0,
        };
        for position in first..node.args.len() {
            let affine = node.args[position];
            if self.graph.shape(affine) == Shape::Affine {
                let spread = self.graph.value(Class { shape: Shape::Varying, ..self.graph.class(affine) });
                self.depths.push(0);
                self.stand_ins.push(spread);
                self.place(Node::new(Kind::Spread, &[affine], &[spread], node.location), block);
                node.args[position] = self.stand_ins[spread as usize];
            }
        }
    }

    /// Whether it compares an affine value with a uniform one, which mostly comes out the same in every lane. Where
    /// only the uniform one changes in a loop, it is cheaper to spell the other out once.
    fn is_guard_of_position(&self, func: Func, args: &[Val]) -> bool {
        let &[a, b] = args else { return false };
        let (affine, other) = if self.graph.shape(a) == Shape::Affine { (a, b) } else { (b, a) };
        features::SIMD
            && matches!(func.op, Op::Lt | Op::Le | Op::Eq | Op::Ne)
            && (self.graph.shape(affine), self.graph.shape(other)) == (Shape::Affine, Shape::Uniform)
            && self.depths[affine as usize] >= self.depths[other as usize]
    }

    fn place(&mut self, node: Node, mut block: usize) {
        if node.is_pure() {
            let key = key(&node);
            if let Some(&(twin, _)) =
                self.known.get(&key).filter(|(_, last_block)| block <= *last_block as usize)
            {
                self.stand_ins[node.outs[0] as usize] = twin;
                return;
            }
            block = self.outermost_block(&node, block);
            self.known.insert(key, (node.outs[0], self.graph.blocks[block].scope_end as u32));
        }
        if matches!(node.kind, Kind::Budget(_)) && self.depths[node.args[0] as usize] == 0 {
            block = PROLOGUE;
        }
        let depth = self.graph.loops[self.graph.blocks[block].in_loop].depth;
        for &out in &node.outs {
            // A loop's own values got their depths at its head.
            if self.depths[out as usize] == 0 {
                self.depths[out as usize] = depth;
            }
        }
        self.graph.blocks[block].nodes.push(node);
    }

    fn outermost_block(&mut self, node: &Node, mut block: usize) -> usize {
        let needed = node.args.iter().map(|&arg| self.depths[arg as usize]).max().unwrap_or(0);
        let class = self.graph.class(node.outs[0]);
        let is_large = class.shape == Shape::Varying && class.size > 0;
        let mut around = self.graph.blocks[block].in_loop;
        while self.graph.loops[around].depth > needed {
            self.varying_hoisted[around] += usize::from(is_large);
            if is_large && self.varying_hoisted[around] > MOST_VARYING_HOISTED {
                break;
            }
            (block, around) = (self.graph.loops[around].preheader, self.graph.loops[around].parent);
        }
        block
    }
}

/// What a pure node does, and its arguments, as one number that is quick to hash.
fn key(node: &Node) -> u128 {
    let work = match node.kind {
        Kind::Compute(Func { op, ty, to, is_guard }) => {
            u32::from_le_bytes([op as u8, ty as u8, to as u8, is_guard.into()])
        }
        _ => u32::MAX,
    };
    const { assert!(Op::ALL.len() <= 256) };
    node.args.iter().zip([32, 64, 96]).fold(work.into(), |key, (&arg, shift)| key | u128::from(arg) << shift)
}

/// Returns how many times each value is still read.
fn drop_unused(graph: &mut Graph) -> Vec<u32> {
    let mut uses = vec![0; graph.values.len()];
    for block in &graph.blocks {
        let read =
            block.nodes.iter().flat_map(|node| node.args.iter().copied()).chain(block.exit.condition());
        read.for_each(|value| uses[value as usize] += 1);
    }
    let is_idle = |node: &Node| {
        node.is_pure() || matches!(node.kind, Kind::Source(_) | Kind::Assign { .. } | Kind::Birth(_))
    };
    for block in graph.blocks.iter_mut().rev() {
        for node in block.nodes.iter_mut().rev() {
            if node.outs.iter().all(|&out| uses[out as usize] == 0) {
                if is_idle(node) {
                    node.args.iter().for_each(|&arg| uses[arg as usize] -= 1);
                }
                if is_idle(node) || matches!(node.kind, Kind::Access { .. }) {
                    node.outs.clear();
                }
            }
        }
        block.nodes.retain(|node| !(node.outs.is_empty() && is_idle(node)));
    }
    uses
}

/// Turns `t = f(..); cell = t` into `cell = f(..)`, where nothing between them touches the cell.
fn compute_in_place(graph: &mut Graph, uses: &[u32]) {
    // By value: the block and position of the last node that read or wrote it.
    let mut touched = vec![(PROLOGUE, 0); graph.values.len()];
    for block in PROLOGUE + 1..graph.blocks.len() {
        if !graph.blocks[block].nodes.iter().any(|node| matches!(node.kind, Kind::Assign { .. })) {
            continue;
        }
        let mut kept: Vec<Node> = Vec::with_capacity(graph.blocks[block].nodes.len());
        for node in take(&mut graph.blocks[block].nodes) {
            if let (&Kind::Assign { control }, &[value], &[cell]) = (&node.kind, &*node.args, &*node.outs) {
                let made = touched[value as usize];
                let is_whole =
                    graph.shape(control) == Shape::Uniform && graph.class(value) == graph.class(cell);
                let is_free = made.0 == block && touched[cell as usize] <= made && uses[value as usize] == 1;
                if is_whole && is_free && matches!(kept[made.1].kind, Kind::Compute(_)) {
                    kept[made.1].outs[0] = cell;
                    touched[cell as usize] = made;
                    continue;
                }
            }
            node.args
                .iter()
                .chain(&node.outs)
                .for_each(|&value| touched[value as usize] = (block, kept.len()));
            kept.push(node);
        }
        graph.blocks[block].nodes = kept;
    }
}

fn skip_empty_blocks(graph: &mut Graph) {
    let mut targets: Vec<usize> = (0..graph.blocks.len()).collect();
    for (index, block) in graph.blocks.iter_mut().enumerate().rev() {
        block.exit = block.exit.map(|condition| condition, |target| targets[target]);
        if let (Exit::Jump(target), true) = (block.exit, block.nodes.is_empty()) {
            targets[index] = target;
        }
    }
}
