//! Gives each value a register, and reuses those whose values are dead.
//!
//! A value lives over one stretch of the flat code. Blocks are in source order, so that stretch also covers
//! every block that other lanes run while its own lanes wait.

use alloc::vec;
use alloc::vec::Vec;

use hashbrown::HashMap;

use super::graph::{Graph, Kind, Val};
use crate::engine::{ACTIVE, Class, MAX_LANES, Reg, Regs, Shape};
use crate::features;

pub struct Allocation {
    by_value: Vec<Reg>,
    pub classes: Vec<Class>,
    scratch: HashMap<Class, Reg>,
}

impl Allocation {
    pub fn of(&self, value: Val) -> Reg {
        self.by_value[value as usize]
    }

    #[inline]
    pub fn of_each(&self, values: &[Val]) -> Regs {
        let mut registers = Regs::new();
        values.iter().for_each(|&value| registers.push(self.of(value)));
        registers
    }

    /// The most lanes for a batch. More would push registers out of the L1 cache.
    pub fn batch_lanes(&self) -> usize {
        let varying = self.classes.iter().filter(|class| class.shape == Shape::Varying);
        let bytes: usize = varying.map(|class| usize::from(class.size)).sum();
        ((24 << 10) / bytes.max(1)).clamp(MAX_LANES / 4, MAX_LANES) & !0xff
    }

    fn fresh(&mut self, class: Class) -> Reg {
        self.classes.push(class);
        Reg(self.classes.len() as u32 - 1)
    }

    /// A register that holds no value from one node to the next.
    pub fn scratch(&mut self, class: Class) -> Reg {
        if !self.scratch.contains_key(&class) {
            let fresh = self.fresh(class);
            self.scratch.insert(class, fresh);
        }
        self.scratch[&class]
    }
}

pub fn allocate(graph: &mut Graph, reuses: bool) -> Allocation {
    let block_starts = block_starts(graph);
    let spans = spans(graph, &block_starts);
    if features::SIMD {
        mark_dying(graph, &block_starts, &spans);
    }
    let last = spans.iter().flatten().fold(0, |last, span| span.1.max(last));
    let moments = |pick: fn((usize, usize)) -> usize| {
        // Moments are dense, so they are sorted by counting.
        let all =
            || spans.iter().zip(0..).filter_map(|(span, value): (_, Val)| Some((pick((*span)?), value)));
        let mut places = vec![0u32; last + 2];
        all().for_each(|(moment, _)| places[moment + 1] += 1);
        (0..=last).for_each(|moment| places[moment + 1] += places[moment]);
        let mut sorted = vec![(0, 0); places[last + 1] as usize];
        for (moment, value) in all() {
            sorted[places[moment] as usize] = (moment as u32, value);
            places[moment] += 1;
        }
        sorted.into_iter()
    };
    let mut allocation = Allocation {
        by_value: vec![ACTIVE; spans.len()],
        classes: vec![Class::MASK],
        scratch: HashMap::new(),
    };
    let mut free: [[Vec<Reg>; 3]; 9] = Default::default();
    let mut ends = moments(|(_, last)| last).peekable();
    for (start, value) in moments(|(first, _)| first) {
        while let Some((_, dead)) = ends.next_if(|&(end, _)| reuses && end < start) {
            let Class { size, shape } = graph.class(dead);
            free[usize::from(size)][shape as usize].push(allocation.of(dead));
        }
        let class = graph.class(value);
        allocation.by_value[value as usize] = free[usize::from(class.size)][class.shape as usize]
            .pop()
            .unwrap_or_else(|| allocation.fresh(class));
    }
    allocation
}

/// The first moment of each block. A node reads at one moment and writes at the next.
fn block_starts(graph: &Graph) -> Vec<usize> {
    let mut starts = vec![0];
    for block in &graph.blocks {
        starts.push(starts[starts.len() - 1] + 2 * block.nodes.len() + 2);
    }
    starts
}

fn mark_dying(graph: &mut Graph, block_starts: &[usize], spans: &[Option<(usize, usize)>]) {
    for (block, &start) in graph.blocks.iter_mut().zip(block_starts) {
        let nodes = block.nodes.iter_mut().zip((start..).step_by(2));
        for (node, moment) in
            nodes.filter(|(it, _)| it.action.is_some() || matches!(it.kind, Kind::Access { .. }))
        {
            for (&arg, at) in node.args.iter().zip(0..u8::BITS) {
                node.dying |= u8::from(spans[arg as usize].is_some_and(|(_, last)| last <= moment + 1)) << at;
            }
        }
    }
}

/// The first and last moment of each value that some node touches.
fn spans(graph: &Graph, block_starts: &[usize]) -> Vec<Option<(usize, usize)>> {
    let mut spans: Vec<Option<(usize, usize)>> = vec![None; graph.values.len()];
    let mut earliest = vec![usize::MAX; graph.values.len()];
    for inner in &graph.loops {
        inner
            .results
            .iter()
            .for_each(|&cell| earliest[cell as usize] = block_starts[inner.preheader + 1] - 1);
    }
    for (block, &start) in graph.blocks.iter().zip(block_starts) {
        let mut touch = |value: Val, moment: usize| {
            let (first, last) =
                spans[value as usize].get_or_insert((moment.min(earliest[value as usize]), moment));
            // What comes from outside a loop must last to its end.
            let (mut end, mut around) = (moment, &graph.loops[block.in_loop]);
            while *last <= end && around.depth > 0 && *first < block_starts[around.preheader + 1] {
                (end, around) = (block_starts[around.last_block + 1] - 1, &graph.loops[around.parent]);
            }
            *last = end.max(*last);
        };
        for (node, moment) in block.nodes.iter().zip((start..).step_by(2)) {
            // Only an elementwise step may write where it reads.
            let read = moment + usize::from(!matches!(node.kind, Kind::Compute(_)));
            node.args.iter().for_each(|&arg| touch(arg, read));
            node.outs.iter().for_each(|&out| touch(out, moment + 1));
        }
        block
            .exit
            .condition()
            .into_iter()
            .for_each(|condition| touch(condition, start + 2 * block.nodes.len()));
    }
    spans
}
