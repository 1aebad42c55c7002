//! Finds the outputs that a backend need not match, by having the interpreter's own tracking carry the doubt.
//!
//! `select(undefined, x, x)` has the bits of `x` and is undefined. So a copy of the kernel with that after each
//! inexact op leaves unwritten just the elements which such an op reaches, and reports each branch or index
//! that one decides.

use std::collections::HashSet;

use refcube_ir::op::{Accuracy, Effect};
use refcube_ir::{
    Capabilities, ConstantScalarValue, ElemType, Error, Instruction, Kernel, Location, Op, Region, Type,
    Variable, VariableKind, Verified, VerifiedKernel,
};

use super::usage::Contention;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// Within the ulps that a backend declares for one op.
    Bounded,
    /// From order, contraction, special values or another matrix model.
    Unbounded,
}

/// The line of a finding which says that a value in doubt is printed.
pub const PRINTED: u32 = u32::MAX;

struct Marker<'a> {
    names: &'a mut Vec<String>,
    out: Vec<Instruction>,
    location: Location,
    count: usize,
}

/// The floats that an op may treat otherwise than the reference does.
#[derive(Clone, Copy, Default, PartialEq)]
struct Specials {
    subnormals: bool,
    infinities: bool,
    nans: bool,
}

impl Specials {
    fn of(op: Op, elem: ElemType, backends: &[&Capabilities]) -> Self {
        let any = |test: fn(&Capabilities) -> bool| backends.iter().any(|it| test(it));
        let infinities = computes(op) && any(|it| it.assumes_finite);
        Self {
            subnormals: computes(op) && any(|it| it.flushes_subnormals),
            infinities,
            nans: infinities || op == Op::Reinterpret && elem.is_float() && any(|it| !it.keeps_nan_bits),
        }
    }
}

impl Doubt {
    /// The doubt in one op's result on a backend, whatever its operands. `has_product` is whether the kernel
    /// multiplies floats anywhere.
    pub fn of(op: Op, elem: ElemType, backend: &Capabilities, has_product: bool) -> Option<Self> {
        let is_unbounded = match op.info().accuracy {
            _ if !elem.is_float() => false,
            Accuracy::MatrixModel => !backend.has_hopper_matrices,
            Accuracy::Ordered if op.info().effect != Effect::Write => {
                !backend.keeps_sum_order || backend.contracts
            }
            _ => matches!(op, Op::Add | Op::Sub) && has_product && backend.contracts,
        };
        is_unbounded.then_some(Self::Unbounded).or(backend.ulps(op, elem).map(|_| Self::Bounded))
    }
    /// `None` if the kernel has nothing in this kind of doubt.
    pub fn instrument(
        self,
        kernel: VerifiedKernel<'_>,
        backends: &[&Capabilities],
        contended: &Contention,
    ) -> Result<Option<Verified>, Error> {
        let (any, mut has_product) =
            (|test: &dyn Fn(&Capabilities) -> bool| backends.iter().any(|it| test(it)), false);
        kernel.body.walk(&mut |it| has_product |= it.op == Op::Mul && it.results[0].ty.elem().is_float());
        let specials = |op, elem| match self {
            Self::Bounded => Specials::default(),
            Self::Unbounded => Specials::of(op, elem, backends),
        };
        let mut is_free = contended.is_empty();
        kernel.body.walk(&mut |Instruction { op, operands, .. }| {
            is_free &= !operands.first().is_some_and(|first| {
                specials(*op, first.ty.elem()) != Specials::default()
                    || any(&|it| Self::of(*op, first.ty.elem(), it, has_product) == Some(self))
            });
        });
        if is_free {
            return Ok(None);
        }
        let mut module = kernel.isolate().into_module();
        let copy = &mut module.kernels[0];
        let mut marker =
            Marker { names: &mut copy.names, out: Vec::new(), location: copy.location, count: 0 };
        copy.body.walk_regions_mut(&mut |region| {
            for mut instruction in std::mem::take(&mut region.body) {
                let (op, info) = (instruction.op, instruction.op.info());
                let elem = instruction.operands.first().map_or(ElemType::Bool, |first| first.ty.elem());
                let contention = contended
                    .get(&instruction.location)
                    .filter(|_| op.name().starts_with("atomic") || op == Op::UniformLoad);
                let is_inexact = (self == Self::Unbounded && contention.is_some())
                    || any(&|it| Self::of(op, elem, it, has_product) == Some(self));
                // Integer sums, extremes and bit ops leave the same in memory in any order among themselves.
                let replaces = matches!(op, Op::AtomicStore | Op::AtomicExchange | Op::AtomicCompareExchange);
                let commutes = !(replaces || elem.is_float() && info.accuracy == Accuracy::Ordered);
                marker.location = instruction.location;
                if op == Op::Printf {
                    instruction.operands.iter().for_each(|&operand| marker.branch_on(operand));
                }
                if self == Self::Unbounded
                    && info.effect == Effect::Write
                    && contention.is_some_and(|&is_mixed| is_mixed || !commutes)
                {
                    instruction.operands[2] = marker.doubt(instruction.operands[2], None);
                }
                marker.rewrite(instruction, is_inexact, specials(op, elem));
            }
            region.body = std::mem::take(&mut marker.out);
        });
        if marker.count == 0 {
            return Ok(None);
        }
        module.verify().map(Some)
    }
}

/// Whether `op` does arithmetic, and does not merely move bits.
fn computes(op: Op) -> bool {
    use Op::*;
    let moves = matches!(
        op,
        Copy | Constant
            | Select
            | Reinterpret
            | Pack
            | Unpack
            | Vector
            | Splat
            | Extract
            | Insert
            | Undefined
            | Yield
    ) || matches!(
        op,
        PlaneBroadcast
            | PlaneShuffle
            | PlaneShuffleXor
            | PlaneShuffleUp
            | PlaneShuffleDown
            | Ldmatrix
            | LdmatrixTrans
            | TensorMap
    );
    matches!(op, AtomicAdd | AtomicAddVector | AtomicSub | AtomicMin | AtomicMax | MatrixMma | MatrixCast)
        || (matches!(op.info().effect, Effect::Pure | Effect::Plane) && !moves)
}

impl Marker<'_> {
    fn fresh(&mut self, ty: Type) -> Variable {
        self.names.push(String::new());
        Variable::new(VariableKind::LocalConst { id: self.names.len() as u32 - 1 }, ty)
    }

    fn emit(&mut self, op: Op, operands: &[Variable], ty: Type) -> Variable {
        let result = self.fresh(ty);
        self.out.push(Instruction::new(op, operands.into(), vec![result], self.location));
        result
    }

    /// Has the interpreter report at [`PRINTED`] if `value` is in doubt.
    fn branch_on(&mut self, value: Variable) {
        let (condition, location) =
            (self.emit(Op::Eq, &[value, value], Type::BOOL), Location { line: PRINTED, ..self.location });
        let arm = Region {
            arguments: Vec::new(),
            body: vec![Instruction::new(Op::Yield, Vec::new(), Vec::new(), location)],
        };
        self.out.push(Instruction {
            regions: vec![arm; 2],
            ..Instruction::new(Op::If, vec![condition], Vec::new(), location)
        });
    }

    /// `value`, undefined where `condition` holds or else everywhere.
    fn doubt(&mut self, value: Variable, condition: Option<Variable>) -> Variable {
        self.count += 1;
        let bools = Type::vector(ElemType::Bool, value.ty.width());
        let undefined = self.emit(Op::Undefined, &[], bools);
        let choice =
            condition.map_or(undefined, |condition| self.emit(Op::And, &[condition, undefined], bools));
        self.emit(Op::Select, &[choice, value, value], value.ty)
    }

    /// `value`, undefined where it is one of `specials`.
    fn doubt_special(&mut self, mut value: Variable, specials: Specials) -> Variable {
        if !value.ty.elem().is_float() || value.ty.storage().packing_factor() > 1 || !value.is_value() {
            return value;
        }
        for (is_doubted, test) in [(specials.infinities, Op::IsInfinite), (specials.nans, Op::IsNan)] {
            if is_doubted {
                let holds = self.emit(test, &[value], Type::vector(ElemType::Bool, value.ty.width()));
                value = self.doubt(value, Some(holds));
            }
        }
        if specials.subnormals { self.doubt_subnormal(value) } else { value }
    }

    /// The least normal counts too: it may be a subnormal rounded up.
    fn doubt_subnormal(&mut self, value: Variable) -> Variable {
        let (ty, elem) = (value.ty, value.ty.elem());
        let least_normal = elem.format().map_or(f64::MIN_POSITIVE, |format| 2f64.powi(format.least_exponent));
        let [zero, least_normal] = [0.0, least_normal]
            .map(|it| self.emit(Op::Splat, &[ConstantScalarValue::from_f64(elem, it).into()], ty));
        let (bools, magnitude) = (Type::vector(ElemType::Bool, ty.width()), self.emit(Op::Abs, &[value], ty));
        let tests = [
            self.emit(Op::Ne, &[magnitude, zero], bools),
            self.emit(Op::Le, &[magnitude, least_normal], bools),
        ];
        let is_subnormal = self.emit(Op::And, &tests, bools);
        self.doubt(value, Some(is_subnormal))
    }

    fn rewrite(&mut self, mut instruction: Instruction, is_inexact: bool, specials: Specials) {
        let has_specials = specials != Specials::default();
        let is_float = instruction.operands.iter().any(|operand| operand.ty.elem().is_float());
        // Nothing here looks inside a matrix, or at the memory that an atomic changes, so all is in doubt there.
        let changed = instruction.results.first().or(instruction.operands.first()).copied();
        if let Some(matrix) =
            changed.filter(|it| it.matrix().is_some() && (is_inexact || (has_specials && is_float)))
        {
            self.out.push(instruction);
            let element = self.doubt(ConstantScalarValue { elem: matrix.ty.elem(), bits: 0 }.into(), None);
            return self.out.push(Instruction::new(
                Op::MatrixFill,
                vec![matrix, element],
                Vec::new(),
                self.location,
            ));
        }
        if has_specials && is_float && instruction.op.info().effect == Effect::Write {
            instruction.operands[2] = self.doubt(instruction.operands[2], None);
        } else if has_specials {
            instruction
                .operands
                .iter_mut()
                .for_each(|operand| *operand = self.doubt_special(*operand, specials));
        }
        let Some(&result) =
            instruction.results.first().filter(|it| it.is_value() && (is_inexact || has_specials))
        else {
            return self.out.push(instruction);
        };
        let exact = self.fresh(result.ty);
        instruction.results[0] = exact;
        self.out.push(instruction);
        let marked = if is_inexact { self.doubt(exact, None) } else { self.doubt_special(exact, specials) };
        self.out.push(Instruction::new(Op::Copy, vec![marked], vec![result], self.location));
    }
}

/// The bound on every output that is not exact, if each is one op's result and nothing reads it again.
pub fn derived_ulps(kernel: &Kernel, backend: &Capabilities) -> Option<u32> {
    let (mut most, mut in_doubt, mut is_direct) = (None, HashSet::new(), true);
    kernel.body.walk(&mut |Instruction { op, operands, results, .. }| {
        if let Some(ulps) = operands.first().and_then(|first| backend.ulps(*op, first.ty.elem())) {
            most = most.max(Some(ulps));
            in_doubt.extend(results);
        }
        if *op == Op::Store && in_doubt.contains(&operands[2]) {
            is_direct &= operands[0].is_buffer();
            in_doubt.insert(&operands[0]);
        }
    });
    kernel.body.walk(&mut |it| {
        is_direct &= it.op == Op::Store || !it.operands.iter().any(|it| in_doubt.contains(it))
    });
    most.filter(|_| is_direct)
}
