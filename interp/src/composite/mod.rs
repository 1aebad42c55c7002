//! The meaning of each composite op, as the plain ops that it expands to before a kernel is lowered.
//!
//! Those keep its place in the source. What only the composite op can get wrong is reported by an `alarm`.

mod alarm;
mod barrier;
mod cluster;
mod copy;
mod flight;
mod registers;
mod tensor_map;
mod window;

use alloc::vec::Vec;
use core::cell::{OnceCell, RefCell};

use hashbrown::HashMap;
use refcube_ir::ElemType::U32;
use refcube_ir::pass::{self, Origins};
use refcube_ir::{
    Emitter, Error, Instruction, Kernel, Module, Op, Region, Type, Variable, VariableKind, VerifiedKernel,
};

use self::alarm::Alarm;
pub use self::alarm::Alarms;
use self::barrier::Barriers;
use self::flight::Books;
use self::registers::Exchange;
use self::window::Window;
use crate::program::Program;
use crate::{Checks, features};

/// Hands `lower_plain` a kernel that means the same as `kernel`, and has no composite op.
pub fn lower(
    kernel: VerifiedKernel<'_>,
    checks: Checks,
    lower_plain: impl FnOnce(VerifiedKernel<'_>) -> Program,
) -> Result<(Program, Alarms), Error> {
    let mut has_any = false;
    if features::COMPOSITES {
        kernel.body.walk(&mut |it| has_any |= it.op.is_composite() || uses_handle(it));
    }
    if !features::COMPOSITES || !has_any {
        return Ok((lower_plain(kernel), Alarms::default()));
    }
    let mut module = kernel.isolate().into_module();
    // Then no operand changes between the ops of an expansion.
    pass::to_versioned(&mut module.kernels[0]);
    let (plain, alarms) = expand(&module.kernels[0], checks == Checks::All)?;
    let module = Module { kernels: [plain].into(), ..module }.verify()?;
    let mut program = lower_plain(module.kernel(&kernel.name)?);
    program.interface.cluster_dim = kernel.cluster_dim();
    Ok((program, alarms))
}

fn uses_handle(instruction: &Instruction) -> bool {
    instruction.results.iter().any(|result| matches!(result.ty, Type::Opaque(_)))
}

fn expand(kernel: &Kernel, has_checks: bool) -> Result<(Kernel, Alarms), Error> {
    let mut expander = Expander {
        code: Emitter::new(kernel.index_type, kernel.names.clone()),
        origins: Origins::of(kernel),
        has_checks,
        cluster_dim: kernel.cluster_dim(),
        barriers: HashMap::new(),
        slots: 1,
        books: None,
        windows: RefCell::default(),
        exchanges: RefCell::default(),
        alarms: RefCell::default(),
        bell: OnceCell::new(),
    };
    expander.code.location.set(kernel.location);
    expander.declare_barriers(kernel);
    expander.open_windows(kernel);
    expander.books = has_checks.then(|| expander.open_books(kernel)).flatten();
    kernel.body.body.iter().for_each(|it| expander.instruction(it, true));
    let Expander { code, alarms, .. } = expander;
    if let Some(why) = code.take_mistake() {
        return Err(Error::invalid(why));
    }
    let mut plain = Kernel { name: kernel.name.clone(), location: kernel.location, ..code.into_kernel() };
    plain.body.arguments = kernel.body.arguments.clone();
    // A token is its phase's number.
    pass::visit_variables(&mut plain.body, &mut |it| {
        it.ty = if it.ty == Type::TOKEN { Type::U32 } else { it.ty }
    });
    Ok((plain, Alarms(alarms.into_inner())))
}

struct Expander<'a> {
    code: Emitter,
    origins: Origins<'a>,
    has_checks: bool,
    cluster_dim: [u32; 3],
    barriers: HashMap<VariableKind, Barriers>,
    /// Those of the barriers in the watch on copies, and slot 0, which is no one's.
    slots: u32,
    books: Option<Books>,
    /// For the arrays that composite ops reach, and all their slices.
    windows: RefCell<HashMap<VariableKind, Window>>,
    exchanges: RefCell<Vec<Exchange>>,
    alarms: RefCell<Vec<Alarm>>,
    /// The array that alarms slice.
    bell: OnceCell<Variable>,
}

impl Expander<'_> {
    /// Inside a `matrix_map`, which can write no memory, accesses are not `watched`.
    fn instruction(&self, instruction: &Instruction, watched: bool) {
        let (Instruction { op, results, regions, location, attribute, .. }, code) = (instruction, &self.code);
        code.location.set(*location);
        let operands: Vec<_> = instruction.operands.iter().map(|&it| self.in_cluster(it)).collect();
        if op.is_composite() {
            let value = self.composite(*op, &operands, results.first().map(|result| result.ty));
            return value.into_iter().for_each(|value| code.assign(results[0], value));
        }
        if *op == Op::Shared && results[0].ty == Type::BARRIER {
            return;
        }
        let region = |Region { arguments, body }: &Region| {
            code.statements(arguments, || {
                body.iter().for_each(|it| self.instruction(it, watched && *op != Op::MatrixMap))
            })
        };
        let regions = regions.iter().map(region).collect();
        let plain = Instruction::new(*op, operands.clone(), results.clone(), *location);
        code.push(Instruction { regions, attribute: attribute.clone(), ..plain });
        code.location.set(*location);
        if op.makes_slice() {
            self.narrow_window(&operands, results[0]);
        } else if watched {
            self.watch_access(*op, &operands, attribute);
        }
    }

    fn composite(&self, op: Op, operands: &[Variable], result: Option<Type>) -> Option<Variable> {
        match op {
            Op::AtomicAddVector => return Some(self.add_vector(operands)),
            Op::Ldmatrix | Op::LdmatrixTrans => return Some(self.load_rows(op, operands, result?)),
            Op::Mma => return Some(self.product(operands)),
            Op::MmaScaled => return Some(self.scaled_product(operands)),
            Op::BarrierArrive => return Some(self.advance(self.barrier(operands), operands[2], 0u32.into())),
            Op::Stmatrix | Op::StmatrixTrans => self.store_rows(op, operands),
            Op::BarrierInit => self.set_up(self.barrier(operands), operands[2]),
            Op::BarrierExpect => _ = self.advance(self.barrier(operands), 0u32.into(), operands[2]),
            Op::BarrierWait | Op::BarrierWaitParity => self.wait(self.barrier(operands), operands[2]),
            Op::BarrierCommit => self.commit_flights(self.live_barrier(operands).slot),
            Op::BarrierCopy | Op::BarrierCopyBulk => self.copy_items(op, operands),
            Op::CopyAsync => self.copy_few(operands),
            Op::TensorLoad => self.load_tile(operands),
            Op::TensorStore => self.store_tile(operands),
            Op::TensorCommit => self.commit_stores(),
            Op::TensorWait | Op::TensorWaitRead => self.land_stores(operands[0]),
            // `cluster_dim` and `tensor_map` only describe.
            _ => {}
        }
        None
    }

    fn add_vector(&self, operands: &[Variable]) -> Variable {
        let (code, &[array, index, vector]) = (&self.code, operands) else { unreachable!("it was verified") };
        self.expect_aligned(array, self.address(array, index), vector.ty.size() as u32);
        let add =
            |at| code.op(Op::AtomicAdd, &[array, code.with(Op::Add, index, at), code.element(vector, at)]);
        code.join(&(0..vector.ty.width()).map(add).collect::<Vec<_>>())
    }

    fn word(&self, number: Variable) -> Variable {
        self.code.op_as(Op::Cast, U32, number)
    }
}
