//! Makes a step of each node.

use alloc::boxed::Box;
use alloc::vec::Vec;

use refcube_ir::Op;

use super::Settings;
use super::allocate::Allocation;
use super::graph::{Graph, Kind, Node};
use crate::check::{Flow, Origin, Rule};
use crate::engine::{ACTIVE, Class, Reg, Regs, Shape};
use crate::program::{Block, Tables};
use crate::scalar::{Func, Fused};
use crate::step::{self, Step, Target};
use crate::{features, room};

pub fn emit(
    mut graph: Graph,
    tables: &Tables,
    registers: &mut Allocation,
    settings: Settings,
) -> (Vec<Block>, Vec<Box<dyn Step>>, Vec<Flow>) {
    let source = core::mem::take(&mut graph.blocks);
    // Most nodes make one step. Doubling would leave holes in a small heap.
    let count = source.iter().map(|block| block.nodes.len()).sum();
    let (steps, flows) =
        (Vec::with_capacity(count), Vec::with_capacity(if settings.has_checks { count } else { 0 }));
    let mut emitter = Emitter { graph: &graph, tables, registers, settings, steps, flows };
    let mut blocks = Vec::with_capacity(source.len());
    for block in source {
        let first = emitter.steps.len();
        block.nodes.into_iter().for_each(|node| emitter.node(node));
        let exit = block.exit.map(|condition| emitter.registers.of(condition), |target| target);
        blocks.push(Block { steps: first..emitter.steps.len(), exit });
    }
    (blocks, emitter.steps, emitter.flows)
}

struct Emitter<'a> {
    graph: &'a Graph,
    tables: &'a Tables,
    registers: &'a mut Allocation,
    settings: Settings,
    steps: Vec<Box<dyn Step>>,
    flows: Vec<Flow>,
}

impl Emitter<'_> {
    fn push(&mut self, step: Box<dyn Step>, rule: Rule, args: &[Reg], outs: &[Reg]) {
        self.steps.push(step);
        if self.settings.has_checks {
            self.flows.push(Flow { rule, args: args.into(), outs: outs.into() });
        }
    }

    fn node(&mut self, Node { kind, args, outs, location }: Node) {
        let [args, outs]: [Regs; 2] =
            [&args, &outs].map(|values| values.iter().map(|&it| self.registers.of(it)).collect());
        let class = outs.first().map_or(Class::MASK, |out| self.registers.classes[out.0 as usize]);
        let copy = Func::new(Op::Copy, class.bits_type(), class.bits_type());
        let level = self.settings.level;
        let (step, rule) = match kind {
            Kind::Compute(func) => return self.compute(func, Rule::of(func), &args, outs[0], class),
            // Lowering makes these only in a build with the feature. Saying so lets any other drop their code.
            Kind::Fused(_) if !features::SIMD => unreachable!(),
            Kind::Birth(_) | Kind::Order(_) | Kind::Converged | Kind::Probe(_) if !features::CHECKS => {
                unreachable!()
            }
            Kind::Mma(..) | Kind::Converged if !features::MATRICES => unreachable!(),
            Kind::Plane(..) if !features::PLANES => unreachable!(),
            Kind::Fused(fused) => (self.fused(fused, &args, outs[0], class), Rule::Own),
            Kind::Choose(func, reports) => {
                return self.compute(func, Rule::Choose(reports.then_some(location)), &args, outs[0], class);
            }
            Kind::Assign { control }
                if self.graph.is_masked || self.graph.shape(control) != Shape::Uniform =>
            {
                return self.merge(args[0], outs[0], class);
            }
            Kind::Assign { .. } => return self.compute(copy, Rule::Copy, &args, outs[0], class),
            Kind::Birth(cause) => {
                self.compute(copy, Rule::Copy, &args[..1], outs[0], class);
                (step::birth(cause, args[1], outs[0], location), Rule::Own)
            }
            Kind::Source(source) => (step::source(source, outs[0], class, level), Rule::Mix),
            Kind::Spread => (step::spread(args[0], outs[0], class, level), Rule::Copy),
            Kind::Access { id, op, has_window } => {
                let (place, values) = args.split_at(if has_window { 3 } else { 1 });
                let is_regular = |reg: &Reg| self.registers.classes[reg.0 as usize].shape != Shape::Varying;
                let may_move_rows = !self.graph.is_masked && place.iter().all(is_regular);
                let target = Target {
                    id,
                    index: place[0],
                    window: has_window.then(|| (place[1], place[2])),
                    may_move_rows,
                };
                (step::access(&self.tables.accesses[id], op, target, values, &outs, level), Rule::Own)
            }
            Kind::Reset(array) => (step::reset(array), Rule::Own),
            Kind::Plane(op, elem) => (step::plane(op, elem, args.clone(), outs.clone(), location), Rule::Own),
            Kind::Order(op) => (step::order(op), Rule::Own),
            Kind::Converged => (step::converged(args.clone(), location), Rule::Own),
            Kind::Mma(mat, arrays) => {
                let origins = if self.settings.has_checks { room::block::<Origin>(mat.m.into()) } else { 0 };
                (step::with_room(origins, step::mma(mat, *arrays, location)), Rule::Own)
            }
            Kind::Printf(pieces, types) => (step::printf(pieces, types, args.clone()), Rule::Own),
            Kind::Unreachable => (step::unreachable(location), Rule::Own),
            Kind::Probe(probe) => (step::probe(*probe, args.clone()), Rule::Own),
        };
        self.push(step, rule, &args, &outs);
    }

    fn compute(&mut self, func: Func, rule: Rule, args: &[Reg], out: Reg, class: Class) {
        // A SIMD step writes whole blocks, so where that would harm other lanes it writes elsewhere first.
        let detours = features::SIMD && self.graph.is_masked && self.settings.is_fast;
        let target = if detours { self.registers.scratch(class) } else { out };
        self.push(
            step::compute(func, args, target, class, self.settings.vector_level()),
            rule,
            args,
            &[target],
        );
        if detours {
            self.merge(target, out, class);
        }
    }

    /// Once a cube has an undefined value the two halves run apart, since each has its own rule for those.
    fn fused(&mut self, fused: Fused, args: &[Reg], out: Reg, class: Class) -> Box<dyn Step> {
        let together = step::fused(fused, args, out, self.settings.level);
        if !self.settings.has_checks {
            return together;
        }
        let between = self.registers.scratch(class);
        let apart = [(fused.inner, [args[0], args[1]], between), (fused.outer, [between, args[2]], out)].map(
            |(func, args, out)| {
                let flow = Flow {
                    rule: Rule::of(func),
                    args: Regs::from_slice(&args),
                    outs: Regs::from_slice(&[out]),
                };
                (flow, step::compute(func, &args, out, class, self.settings.vector_level()))
            },
        );
        step::unless_tainted(together, apart)
    }

    /// Copies the active lanes.
    fn merge(&mut self, from: Reg, to: Reg, class: Class) {
        let (select, args) =
            (Func::new(Op::Select, class.bits_type(), class.bits_type()), [ACTIVE, from, to]);
        self.push(
            step::compute(select, &args, to, class, self.settings.vector_level()),
            Rule::Select,
            &args,
            &[to],
        );
    }
}
