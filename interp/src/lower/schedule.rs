//! The fast engine's shortcuts on the graph: each value is computed once, as far out of loops as it can be.

use alloc::vec;
use alloc::vec::Vec;
use core::mem::{replace, take};

use hashbrown::HashMap;
use refcube_ir::Trait;

use super::graph::{Graph, Kind, Node, Val, Vals};
use crate::engine::{Class, Shape};
use crate::program::{Exit, PROLOGUE};
use crate::scalar::{Func, Fused};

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
        fuse(graph, &uses);
        compute_in_place(graph, &uses);
        skip_empty_blocks(graph);
    }
}

struct Placer<'a> {
    graph: &'a mut Graph,
    /// By value: the depth of the loop in which it changes.
    depths: Vec<usize>,
    stand_ins: Vec<Val>,
    /// Each pure node's value, and the last block that may use it. `None` stands for a spread.
    known: HashMap<(Option<Func>, Vals), (Val, usize)>,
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
            _ => 0,
        };
        for position in first..node.args.len() {
            let affine = node.args[position];
            if self.graph.shape(affine) == Shape::Affine {
                let spread = self.graph.value(Class { shape: Shape::Varying, ..self.graph.class(affine) });
                self.depths.push(0);
                self.stand_ins.push(spread);
                let (args, outs) = (Vals::from_slice(&[affine]), Vals::from_slice(&[spread]));
                self.place(Node { kind: Kind::Spread, args, outs, location: node.location }, block);
                node.args[position] = self.stand_ins[spread as usize];
            }
        }
    }

    fn place(&mut self, node: Node, mut block: usize) {
        if node.is_pure() {
            let key =
                (if let Kind::Compute(func) = node.kind { Some(func) } else { None }, node.args.clone());
            if let Some(&(twin, _)) = self.known.get(&key).filter(|(_, last_block)| block <= *last_block) {
                self.stand_ins[node.outs[0] as usize] = twin;
                return;
            }
            block = self.outermost_block(&node, block);
            self.known.insert(key, (node.outs[0], self.graph.blocks[block].scope_end));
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

/// Returns how many times each value is still read.
fn drop_unused(graph: &mut Graph) -> Vec<u32> {
    let mut uses = vec![0; graph.values.len()];
    for block in &graph.blocks {
        let read =
            block.nodes.iter().flat_map(|node| node.args.iter().copied()).chain(block.exit.condition());
        read.for_each(|value| uses[value as usize] += 1);
    }
    for block in graph.blocks.iter_mut().rev() {
        block.nodes.reverse();
        block.nodes.retain_mut(|node| {
            if node.outs.iter().any(|&out| uses[out as usize] > 0) {
                return true;
            }
            if matches!(node.kind, Kind::Access { .. }) {
                node.outs.clear();
            }
            let is_idle =
                node.is_pure() || matches!(node.kind, Kind::Source(_) | Kind::Assign { .. } | Kind::Birth(_));
            node.args.iter().for_each(|&arg| uses[arg as usize] -= u32::from(is_idle));
            !is_idle
        });
        block.nodes.reverse();
    }
    uses
}

/// Merges each varying computation into the only one that reads it, where the pair has a function.
fn fuse(graph: &mut Graph, uses: &[u32]) {
    // By value: the stretch between assignments, and the position, of a node that makes it and may move down.
    let (mut movable, mut stretch) = (vec![(0, 0); graph.values.len()], 0);
    for block in 0..graph.blocks.len() {
        let mut nodes = take(&mut graph.blocks[block].nodes);
        stretch += 1;
        for at in 0..nodes.len() {
            let Node { kind, args, outs, .. } = &nodes[at];
            match *kind {
                Kind::Compute(outer) if args.len() == 2 && graph.shape(outs[0]) == Shape::Varying => {
                    let sides = 0..if outer.op.has(Trait::Commutative) { 2 } else { 1 };
                    let pair = sides.into_iter().find_map(|side| {
                        let (_, position) =
                            Some(movable[args[side] as usize]).filter(|(made, _)| *made == stretch)?;
                        let Node { kind: Kind::Compute(inner), args: first, .. } = &nodes[position] else {
                            return None;
                        };
                        Some((position, Fused::new(*inner, outer)?, [first[0], first[1], args[1 - side]]))
                    });
                    match pair {
                        Some((position, fused, args)) => {
                            nodes[position].outs.clear();
                            (nodes[at].kind, nodes[at].args) = (Kind::Fused(fused), Vals::from_slice(&args));
                        }
                        None if uses[outs[0] as usize] == 1 => movable[outs[0] as usize] = (stretch, at),
                        None => {}
                    }
                }
                Kind::Assign { .. } => stretch += 1,
                _ => {}
            }
        }
        nodes.retain(|node| !(node.is_pure() && node.outs.is_empty()));
        graph.blocks[block].nodes = nodes;
    }
}

/// Turns `t = f(..); cell = t` into `cell = f(..)`, where nothing between them touches the cell.
fn compute_in_place(graph: &mut Graph, uses: &[u32]) {
    // By value: the block and position of the last node that read or wrote it.
    let mut touched = vec![(PROLOGUE, 0); graph.values.len()];
    for block in PROLOGUE + 1..graph.blocks.len() {
        let mut kept: Vec<Node> = Vec::with_capacity(graph.blocks[block].nodes.len());
        for node in take(&mut graph.blocks[block].nodes) {
            if let (&Kind::Assign { control }, &[value], &[cell]) = (&node.kind, &*node.args, &*node.outs) {
                let made = touched[value as usize];
                let is_whole =
                    graph.shape(control) == Shape::Uniform && graph.class(value) == graph.class(cell);
                let is_free = made.0 == block && touched[cell as usize] <= made && uses[value as usize] == 1;
                if is_whole && is_free && matches!(kept[made.1].kind, Kind::Compute(_) | Kind::Fused(_)) {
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
