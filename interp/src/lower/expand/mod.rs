//! Expands IR instructions into scalar nodes. The kernel is in SSA form by now.

mod arithmetic;
mod control;
pub mod fuel;
mod loops;
mod matrix;
mod memory;
mod probe;
mod promote;
mod sources;
mod values;

use alloc::boxed::Box;
use alloc::vec::Vec;

use hashbrown::HashMap;
use refcube_ir::op::Effect;
use refcube_ir::{
    Attribute, Builtin, ElemType, Instruction, Kernel, Location, Module, Op, Variable, VariableKind, printf,
};

use self::control::Open;
use self::memory::Place;
use self::promote::Twin;
use super::Settings;
use super::graph::{Graph, Kind, Link, Node, Source, Val, Vals};
use crate::engine::{Class, Shape};
use crate::program::{Exit, Tables};

pub fn expand(module: &Module, kernel: &Kernel, settings: Settings) -> (Graph, Tables) {
    let mut graph = Graph::with_capacity(3 * kernel.names.len());
    let always = graph.value(Class::of(ElemType::Bool));
    let mut expander = Expander {
        module,
        kernel,
        settings,
        graph,
        tables: Tables { location: kernel.location, ..Tables::default() },
        values: HashMap::with_capacity(kernel.names.len()),
        places: HashMap::with_capacity(kernel.body.arguments.len() + kernel.names.len() / 8),
        sources: HashMap::with_capacity(kernel.names.len()),
        builtins: [None; _],
        hidden: HashMap::new(),
        twins: HashMap::new(),
        open: Open::new(always),
        location: kernel.location,
    };
    expander.kernel();
    let Expander { mut graph, tables, open, .. } = expander;

    graph.settle_shapes();
    let splits_at_barrier =
        open.barrier_controls.iter().any(|&control| graph.shape(control) != Shape::Uniform);
    if !settings.is_fast || open.has_wait_loop || splits_at_barrier {
        mask_everything(&mut graph);
    }
    (graph, tables)
}

/// Only what is set before a cube's first op stays uniform.
fn mask_everything(graph: &mut Graph) {
    graph.is_masked = true;
    graph.values.iter_mut().for_each(|value| value.class.shape = Shape::Varying);
    for node in graph.blocks.iter().flat_map(|block| &block.nodes) {
        if matches!(node.kind, Kind::Source(source) if !matches!(source, Source::UnitPos(_) | Source::Clock))
        {
            graph.values[node.outs[0] as usize].class.shape = Shape::Uniform;
        }
    }
}

struct Expander<'a> {
    module: &'a Module,
    kernel: &'a Kernel,
    settings: Settings,
    graph: Graph,
    tables: Tables,
    /// One value for each vector element.
    values: HashMap<VariableKind, Vals>,
    places: HashMap<VariableKind, Place>,
    sources: HashMap<(Source, u8), Val>,
    builtins: [Option<Val>; Builtin::ALL.len()],
    /// Arrays that the source does not name, by the op that needs them and its first operand.
    hidden: HashMap<(Op, Variable), Place>,
    /// By narrow integer.
    twins: HashMap<Val, Twin>,
    open: Open,
    /// Of the instruction being expanded.
    location: Location,
}

impl Expander<'_> {
    fn push(&mut self, kind: Kind, args: &[Val], outs: &[Val]) {
        self.graph.blocks[self.open.block].nodes.push(Node::new(kind, args, outs, self.location));
    }

    /// A new value that is uniform if all of `inputs` are, and at least of shape `least`.
    fn derive(&mut self, elem: ElemType, least: Shape, inputs: &[Val]) -> Val {
        let value = self.graph.value(Class { shape: least, ..Class::of(elem) });
        inputs.iter().for_each(|&input| self.graph.depend(value, input, Link::Flatten));
        value
    }

    fn read(&mut self, variable: &Variable) -> Vals {
        match variable.kind {
            VariableKind::ConstantScalar(value) => Vals::from([self.constant(value.elem, value.bits)]),
            VariableKind::Builtin(builtin) => Vals::from([self.builtin(builtin)]),
            VariableKind::GlobalScalar(id) => {
                Vals::from([self.source(Source::Param(id as usize), variable.ty.storage().carrier())])
            }
            kind => self.values[&kind].clone(),
        }
    }

    fn read_one(&mut self, variable: &Variable) -> Val {
        self.read(variable)[0]
    }

    fn read_all(&mut self, variables: &[Variable]) -> Vals {
        let mut all = Vals::new();
        variables.iter().for_each(|variable| all.extend(self.read(variable)));
        all
    }

    /// Deals `values` out to `variables`, as many to each as it is wide.
    fn bind(&mut self, variables: &[Variable], mut values: &[Val]) {
        for variable in variables {
            let (own, rest) = values.split_at(variable.ty.width() as usize);
            self.values.insert(variable.kind, Vals::from(own));
            values = rest;
        }
    }

    /// Any instruction but a terminator.
    fn instruction(&mut self, instruction: &Instruction) {
        let Instruction { op, operands, results, location, .. } = instruction;
        self.location = *location;
        if op.info().effect == Effect::Control {
            return self.control(instruction);
        }
        if operands.iter().chain(results).any(|variable| variable.matrix().is_some()) {
            self.matrix(instruction);
        } else if operands.iter().chain(results).any(Variable::is_array) {
            self.memory(instruction);
        } else {
            match (op.info().effect, &instruction.attribute) {
                (Effect::Sync, _) => self.sync(*op),
                (Effect::Plane, _) => self.plane(instruction),
                (_, Attribute::Format(format)) => {
                    let pieces =
                        printf::parse(format, operands.iter().map(|it| it.ty)).expect("it was verified");
                    let args = self.read_all(operands);
                    self.tables.has_printf = true;
                    self.push(
                        Kind::Printf(Box::new((pieces, operands.iter().map(|it| it.ty.elem()).collect()))),
                        &args,
                        &[],
                    );
                }
                _ => {
                    let values = self.value_op(instruction);
                    self.bind(results, &values);
                }
            }
        }
        self.location = *location;
        self.probe(*op, operands, results);
    }

    fn sync(&mut self, op: Op) {
        match op {
            Op::SyncCube => self.barrier(),
            Op::SyncStorage => {
                [Op::Fence, Op::SyncCube, Op::Fence].into_iter().for_each(|part| self.sync(part))
            }
            Op::SyncPlane | Op::Fence => {
                *if op == Op::Fence { &mut self.tables.has_fence } else { &mut self.tables.has_sync_plane } =
                    true;
                self.gather_plane();
                if self.settings.has_checks {
                    self.push(Kind::Order(op), &[], &[]);
                }
            }
            _ => {}
        }
    }

    /// Lets units that have stopped waiting catch up, before an op that depends on who is there.
    fn gather_plane(&mut self) {
        if self.open.may_wait {
            let next = self.label();
            self.end_block(Exit::Jump(next));
            self.start_block(next);
        }
    }

    fn plane(&mut self, Instruction { op, operands, results, .. }: &Instruction) {
        self.gather_plane();
        let elem = results[0].ty.storage().carrier();
        let args = self.read_all(operands);
        let (values, selector) = args.split_at(operands.first().map_or(0, |first| first.ty.width() as usize));
        let mut outs = Vals::new();
        let mut emit = |args: &[Val], count: usize| {
            let first = outs.len();
            outs.extend((0..count).map(|_| self.derive(elem, Shape::Varying, args)));
            self.push(Kind::Plane(*op, elem), args, &outs[first..]);
        };
        match op {
            Op::PlaneElect | Op::PlaneBallot => emit(values, results[0].ty.width() as usize),
            _ => values.iter().for_each(|value| emit(&[&[*value], selector].concat(), 1)),
        }
        self.bind(results, &outs);
    }

    fn index_type(&self) -> ElemType {
        self.kernel.index_type
    }
}

fn carriers(variables: &[Variable]) -> Vec<ElemType> {
    let each = |variable: &Variable| {
        core::iter::repeat_n(variable.ty.storage().carrier(), variable.ty.width() as usize)
    };
    variables.iter().flat_map(each).collect()
}
