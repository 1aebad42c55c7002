//! Makes a step of each node.

use alloc::boxed::Box;
use alloc::vec::Vec;

use refcube_ir::{ElemType, Location, Op};

use super::Settings;
use super::allocate::Allocation;
use super::chain::Chains;
use super::graph::{Graph, Kind, Node};
use crate::check::{Flow, Origin, Rule};
use crate::engine::{ACTIVE, Class, Reg, Regs, Shape};
use crate::program::{Block, Tables};
use crate::scalar::Func;
use crate::step::chain::{self, Link};
use crate::step::{self, Step, Target};
use crate::{features, room};

pub fn emit(
    mut graph: Graph,
    tables: &Tables,
    registers: &mut Allocation,
    settings: Settings,
) -> (Vec<Block>, Vec<Box<dyn Step>>, Vec<Flow>) {
    let chains = (features::SIMD && settings.is_fast && !graph.is_masked).then(|| Chains::new(&graph));
    let source = core::mem::take(&mut graph.blocks);
    // Most nodes make one step. Doubling would leave holes in a small heap.
    let count = source.iter().map(|block| block.nodes.len()).sum();
    let (steps, flows) =
        (Vec::with_capacity(count), Vec::with_capacity(if settings.has_checks { count } else { 0 }));
    let mut emitter = Emitter { graph: &graph, chains, tables, registers, settings, steps, flows };
    let mut blocks = Vec::with_capacity(source.len());
    for block in source {
        let first = emitter.steps.len();
        emitter.nodes(block.nodes);
        let exit = block.exit.map(|condition| emitter.registers.of(condition), |target| target);
        blocks.push(Block { steps: first..emitter.steps.len(), exit });
    }
    (blocks, emitter.steps, emitter.flows)
}

struct Emitter<'a> {
    graph: &'a Graph,
    chains: Option<Chains>,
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
            self.flows.push(Flow { rule, args: Regs::from_slice(args), outs: Regs::from_slice(outs) });
        }
    }

    fn nodes(&mut self, nodes: Vec<Node>) {
        let mut nodes = nodes.into_iter();
        while let rest @ [first, ..] = nodes.as_slice() {
            let chain = self.chains.as_ref().filter(|_| features::SIMD).and_then(|chains| {
                let length = Chains::length(rest);
                let is_worthwhile =
                    length > 1 || first.args.iter().any(|&arg| length == 1 && chains.is_lent(arg));
                is_worthwhile.then(|| (length, chains.links(self.graph, self.registers, &rest[..length])))
            });
            match chain {
                Some((length, links)) => self.chain(links, nodes.by_ref().take(length)),
                None => nodes.next().into_iter().for_each(|node| self.node(node)),
            }
        }
    }

    fn chain(&mut self, links: Vec<Link>, nodes: impl Iterator<Item = Node>) {
        if !self.settings.has_checks {
            nodes.for_each(drop);
            return self.steps.push(chain::chain(links, self.settings.level));
        }
        let loaded = links.iter().flat_map(|link| link.operands).filter(|it| it.load.is_some()).collect();
        let first = self.steps.len();
        nodes.for_each(|node| self.node(node));
        let apart = self.flows.drain(first..).zip(self.steps.drain(first..)).collect();
        self.push(
            chain::unless_tainted(chain::chain(links, self.settings.level), loaded, apart),
            Rule::Own,
            &[],
            &[],
        );
    }

    fn node(&mut self, Node { kind, args, outs, location, .. }: Node) {
        let may_lend =
            outs.first().zip(self.chains.as_ref()).is_some_and(|(&out, chains)| chains.is_lent(out));
        let (args, outs) = (self.registers.of_each(&args), self.registers.of_each(&outs));
        let class = outs.first().map_or(Class::MASK, |out| self.registers.classes[out.0 as usize]);
        let copy = Func::new(Op::Copy, class.bits_type(), class.bits_type());
        let level = self.settings.level;
        let shape = |reg: &Reg| self.registers.classes[reg.0 as usize].shape;
        let (step, rule) = match kind {
            Kind::Compute(func)
                if features::SIMD
                    && class == Class::MASK
                    && let Some(side) = args.iter().position(|arg| shape(arg) == Shape::Affine) =>
            {
                let scratch = self.registers.scratch(Class { shape: Shape::Varying, ..Class::of(func.ty) });
                (step::guard(func, [args[0], args[1]], side, scratch, outs[0], level), Rule::Mix)
            }
            Kind::Compute(func) => return self.compute(func, Rule::of(func), &args, outs[0], class),
            // Lowering makes these only in a build with the feature. Saying so lets any other drop their code.
            Kind::Birth(_) | Kind::Order(_) | Kind::Converged | Kind::Probe(_) if !features::CHECKS => {
                unreachable!()
            }
            Kind::Mma(..) | Kind::Converged if !features::MATRICES => unreachable!(),
            Kind::Plane(..) if !features::PLANES => unreachable!(),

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
                let is_regular = |reg: &Reg| shape(reg) != Shape::Varying;
                let may_move_rows = !self.graph.is_masked && place.iter().all(is_regular);
                let target = Target {
                    id,
                    index: place[0],
                    window: has_window.then(|| (place[1], place[2])),
                    may_move_rows,
                    may_lend,
                    has_one_window: self.settings.is_fast && place[1..].iter().all(is_regular),
                };
                (step::access(&self.tables.accesses[id], op, target, values, &outs, level), Rule::Own)
            }
            Kind::Budget(cost) => (step::budget(args[0], cost), Rule::Own),
            Kind::Reset(array) => (step::reset(array), Rule::Own),
            Kind::Plane(op, elem) => (self.plane(op, elem, &args, &outs, location), Rule::Own),
            Kind::Order(op) => (step::order(op), Rule::Own),
            Kind::Converged => (step::converged(args.clone(), location), Rule::Own),
            Kind::Mma(mat, arrays) => {
                let origins = if self.settings.has_checks { room::block::<Origin>(mat.m.into()) } else { 0 };
                (step::with_room(origins, step::mma(mat, *arrays, location, level)), Rule::Own)
            }
            Kind::Printf(format) => (step::printf(format.0, format.1, args.clone()), Rule::Own),
            Kind::Unreachable => (step::unreachable(location), Rule::Own),
            Kind::Probe(probe) => (step::probe(*probe, args.clone()), Rule::Own),
        };
        self.push(step, rule, &args, &outs);
    }

    fn compute(&mut self, func: Func, rule: Rule, args: &[Reg], out: Reg, class: Class) {
        // A SIMD step writes whole blocks, so where that would harm other lanes it writes elsewhere first.
        let detours = features::SIMD && self.graph.is_masked && self.settings.is_fast;
        let target = if detours { self.registers.scratch(class) } else { out };
        let shape = |at: usize| self.registers.classes[args[at].0 as usize].shape;
        let is_by_uniform = features::SIMD
            && matches!((func.op, func.ty, func.is_guard), (Op::Div | Op::Rem, ElemType::U32, false))
            && (shape(0), shape(1)) == (Shape::Varying, Shape::Uniform);
        let mut step = step::compute(func, args, target, class, self.settings.vector_level());
        if let Some(level) = self.settings.vector_level().filter(|_| is_by_uniform) {
            step = step::divide_by_uniform(func.op, [args[0], args[1]], target, step, level);
        }
        self.push(step, rule, args, &[target]);
        if detours {
            self.merge(target, out, class);
        }
    }

    fn plane(
        &mut self,
        op: Op,
        elem: ElemType,
        args: &Regs,
        outs: &Regs,
        location: Location,
    ) -> Box<dyn Step> {
        let by_lane = step::plane(op, elem, args.clone(), outs.clone(), location);
        if !features::SIMD || self.graph.is_masked || elem == ElemType::Bool {
            return by_lane;
        }
        let scratch = self.registers.scratch(self.registers.classes[outs[0].0 as usize]);
        step::whole_planes(op, elem, args, outs[0], scratch, by_lane, self.settings.level)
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
