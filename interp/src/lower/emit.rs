//! Makes a step of each node.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Range;

use refcube_ir::{ElemType, Location, Op};

use super::Settings;
use super::allocate::Allocation;
use super::chain::Chains;
use super::graph::{Graph, Kind, Node, Source, Sum};
use crate::check::{Flow, Origin, Rule};
use crate::engine::{ACTIVE, Class, Reg, Regs, Shape, Shelves};
use crate::program::{Block, Tables};
use crate::scalar::Func;
use crate::step::chain::{self, Chain, ChainOp, Linker};
use crate::step::ragged::{self, Ragged};
use crate::step::{self, Step, Target};
use crate::tape::Role;
use crate::{features, room};

/// As in [`Program`](crate::program::Program).
#[derive(Default)]
pub struct Code {
    pub blocks: Vec<Block>,
    pub steps: Vec<Box<dyn Step>>,
    pub flows: Vec<Flow>,
    pub roles: Vec<Role>,
    pub chain_ops: Vec<ChainOp>,
}

pub fn emit(mut graph: Graph, tables: &Tables, registers: &mut Allocation, settings: Settings) -> Code {
    let chains = (features::SIMD && settings.is_fast && !graph.is_masked).then(|| Chains::new(&graph));
    let (has_roles, source) = (features::TAPES && chains.is_some(), core::mem::take(&mut graph.blocks));
    // Most nodes make one step. Doubling would leave holes in a small heap.
    let count = source.iter().map(|block| block.nodes.len()).sum();
    let code = Code {
        blocks: Vec::with_capacity(source.len()),
        steps: Vec::with_capacity(count),
        flows: Vec::with_capacity(if settings.has_checks || has_roles { count } else { 0 }),
        roles: Vec::with_capacity(if has_roles { count } else { 0 }),
        chain_ops: Vec::with_capacity(if chains.is_some() { count / 4 } else { 0 }),
    };
    let (linker, positions, shelves) = Default::default();
    let mut emitter = Emitter {
        graph: &graph,
        chains,
        linker,
        positions,
        shelves,
        tables,
        registers,
        settings,
        has_roles,
        code,
    };
    for block in source {
        let first = emitter.code.steps.len();
        emitter.nodes(block.nodes);
        let exit = block.exit.map(|condition| emitter.registers.of(condition), |target| target);
        emitter.code.blocks.push(Block { steps: first..emitter.code.steps.len(), exit });
    }
    emitter.code
}

struct Emitter<'a> {
    graph: &'a Graph,
    chains: Option<Chains>,
    linker: Linker,
    /// By register, as far as a chain has needed them.
    positions: Vec<usize>,
    shelves: Shelves,
    tables: &'a Tables,
    registers: &'a mut Allocation,
    settings: Settings,
    has_roles: bool,
    code: Code,
}

impl Emitter<'_> {
    fn push(&mut self, step: Box<dyn Step>, rule: Rule, args: &[Reg], outs: &[Reg]) {
        self.code.steps.push(step);
        if self.settings.has_checks || self.has_roles {
            self.code.flows.push(Flow { rule, args: Regs::from(args), outs: Regs::from(outs) });
        }
    }

    fn nodes(&mut self, nodes: Vec<Node>) {
        let mut nodes = nodes.into_iter();
        while let rest @ [first, ..] = nodes.as_slice() {
            let ops = self.code.chain_ops.len();
            if let (true, Some(chains)) = (features::SIMD && first.action.is_some(), &self.chains) {
                let run = rest[..Chains::length(self.graph, rest)].iter();
                self.code
                    .chain_ops
                    .extend(run.filter_map(|node| chains.op(self.graph, self.registers, node)));
            }
            let ops = ops..self.code.chain_ops.len();
            if features::TAPES && self.has_roles {
                self.give_roles(first, ops.clone());
            }
            if features::SIMD && ops.len() > 1 {
                self.chain(ops.clone(), nodes.by_ref().take(ops.len()));
            } else if let Some(node) = nodes.next() {
                self.node(node);
            }
        }
    }

    fn chain(&mut self, ops: Range<usize>, nodes: impl Iterator<Item = Node>) {
        let classes = &self.registers.classes;
        self.positions.extend(classes[self.positions.len()..].iter().map(|&class| self.shelves.add(class)));
        let links = Chain::new(&self.linker.link(self.code.chain_ops[ops].iter().cloned()), |operand| {
            let reg = operand.register().expect("only a tape has sites").0 as usize;
            (classes[reg].bank(), self.positions[reg] as isize)
        });
        let step = if self.settings.has_checks {
            let first = self.code.steps.len();
            nodes.for_each(|node| self.node(node));
            chain::unless_tainted(
                links,
                self.code.flows.drain(first..).zip(self.code.steps.drain(first..)).collect(),
            )
        } else {
            nodes.for_each(drop);
            chain::chain(links)
        };
        self.push(step, Rule::Own, &[], &[]);
    }

    /// Gives a role to each step that `node` starts, with these `ops` if it can be in a chain.
    fn give_roles(&mut self, node: &Node, ops: Range<usize>) {
        let copy = || {
            let bits = self.graph.class(node.outs[0]).bits_type();
            Role::Compute(Func::new(Op::Copy, bits, bits))
        };
        let role = match node.kind {
            _ if !ops.is_empty() => Role::Chain(ops),
            Kind::Compute(func) | Kind::Choose(func, _) => Role::Compute(func),
            Kind::Assign { .. } | Kind::Spread => copy(),
            Kind::Source(Source::CubePos(axis)) => Role::CubePos(axis),
            Kind::Access { id, has_window, .. } => {
                Role::Access(self.target(id, has_window, |at| self.registers.of(node.args[at])), node.dying)
            }
            Kind::Reset(array) => Role::Reset(array),
            Kind::Birth(_) => {
                self.code.roles.push(copy());
                Role::Birth
            }
            Kind::Sum(_) => Role::Last,
            _ => Role::Other,
        };
        self.code.roles.push(role);
    }

    fn target(&self, id: usize, has_window: bool, arg: impl Fn(usize) -> Reg) -> Target {
        let is_regular = |reg: Reg| self.registers.classes[reg.0 as usize].shape != Shape::Varying;
        let window = has_window.then(|| (arg(1), arg(2)));
        let has_one_window = window.is_none_or(|(offset, limit)| is_regular(offset) && is_regular(limit));
        Target {
            id,
            index: arg(0),
            window,
            may_move_rows: !self.graph.is_masked && has_one_window && is_regular(arg(0)),
            has_one_window: self.settings.is_fast && has_one_window,
        }
    }

    fn node(&mut self, Node { kind, args, outs, location, .. }: Node) {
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
                (step::guard::guard(func, [args[0], args[1]], side, scratch, outs[0], level), Rule::Mix)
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
                let target = self.target(id, has_window, |at| args[at]);
                let values = &args[if has_window { 3 } else { 1 }..];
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
            Kind::Sum(_) if !features::TAPES => unreachable!(),
            Kind::Sum(sum) => {
                let Sum { func, terms, body, loads, cost } = *sum;
                let ([counter, end, sum], terms) =
                    ([0, 1, 2].map(|at| args[at]), terms.map(|it| self.registers.of(it)));
                (ragged::sum(Ragged { counter, end, sum, terms, func, body, loads, cost }, level), Rule::Own)
            }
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
