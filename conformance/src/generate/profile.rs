//! What programs may use: what a device declares, less what is excluded.

use std::fmt;
use std::str::FromStr;

use refcube_ir::op::{Accuracy, Effect, Slot};
use refcube_ir::{DeviceInfo, ElemType, Error, Instruction, Kernel, MatrixProduct, Op, Type};

use crate::suite::matrices;

/// Something to leave out of programs, written `fma`, `f64` or `fma.f64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exclusion {
    /// An op, at every type.
    Op(Op),
    /// An element type.
    Type(ElemType),
    /// An op with an operand or result of this element type.
    OpAt(Op, ElemType),
}

impl FromStr for Exclusion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = match text.split_once('.') {
            Some((op, elem)) => {
                Op::from_name(op).zip(ElemType::from_name(elem)).map(|(op, elem)| Self::OpAt(op, elem))
            }
            None => Op::from_name(text).map(Self::Op).or(ElemType::from_name(text).map(Self::Type)),
        };
        parsed.ok_or_else(|| format!("`{text}` is none of OP, TYPE and OP.TYPE; `refcube ops` lists the ops"))
    }
}

impl fmt::Display for Exclusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Op(op) => op.fmt(f),
            Self::Type(elem) => elem.fmt(f),
            Self::OpAt(op, elem) => write!(f, "{op}.{elem}"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Profile {
    pub device: DeviceInfo,
    /// By op: a bit for each element type that it may touch.
    types_of: Vec<u32>,
    pub elems: Vec<ElemType>,
    /// The ops from values to a value, the commonest of them several times over.
    pub value_ops: Vec<Op>,
    pub plane_ops: Vec<Op>,
    /// Every op from values to a value, once.
    pub focus_ops: Vec<Op>,
    pub atomic_ops: Vec<Op>,
    /// Those whose results the backend must match.
    pub products: Vec<MatrixProduct>,
}

fn bit(elem: ElemType) -> u32 {
    1 << elem as u32
}

impl Profile {
    pub fn new(device: &DeviceInfo, excluded: &[Exclusion]) -> Result<Self, Error> {
        let mut elems = device.types.clone();
        elems.retain(|&elem| !excluded.contains(&Exclusion::Type(elem)));
        let types_of = |&op: &Op| {
            let has_op =
                device.ops.contains(&op) && !op.is_composite() && !excluded.contains(&Exclusion::Op(op));
            let is_out = |elem| {
                excluded.contains(&Exclusion::OpAt(op, elem))
                    || device.capabilities.missing.contains(&(op, elem))
            };
            let kept = elems.iter().filter(|&&elem| has_op && !is_out(elem));
            kept.fold(0, |bits, &elem| bits | bit(elem))
        };
        let types_of: Vec<u32> = Op::ALL.iter().map(types_of).collect();
        if [Op::Load, Op::Store, Op::Return].iter().any(|&op| types_of[op as usize] & bit(ElemType::U32) == 0)
        {
            return Err(Error::unsupported("every program needs `u32`, `load`, `store` and `return`"));
        }

        let ops = |is_wanted: &dyn Fn(Op) -> bool| -> Vec<Op> {
            Op::ALL.iter().copied().filter(|&op| types_of[op as usize] != 0 && is_wanted(op)).collect()
        };
        let is_of_values = |op: Op| {
            let row = op.info();
            matches!(row.effect, Effect::Pure | Effect::Checked)
                && row.signature.operands.contains(&Slot::T)
                && row.signature.result.is_some()
        };
        let is_rare = |op: Op| op.info().accuracy == Accuracy::Approximate;
        let common =
            ops(&|op| op.infix().is_some_and(|(_, binds)| binds > 3) || matches!(op, Op::Select | Op::Cast));
        let capabilities = &device.capabilities;
        let mut products = capabilities.matrix_products.clone().unwrap_or_else(matrices::kinds);
        products.retain(|it| capabilities.has_hopper_matrices || it.types[0].is_int());
        Ok(Self {
            device: device.clone(),
            value_ops: [ops(&|op| is_of_values(op) && !is_rare(op)), common.clone(), common].concat(),
            plane_ops: ops(&|op| op.info().effect == Effect::Plane),
            focus_ops: ops(&is_of_values),
            atomic_ops: ops(&|op| {
                matches!(op.info().signature.operands, [Slot::Atomics | Slot::MutAtomics, ..])
            }),
            products,
            types_of,
            elems,
        })
    }

    pub fn has(&self, op: Op, ty: Type) -> bool {
        self.types_of[op as usize] & bit(ty.elem()) != 0 && self.device.capabilities.has_shape_of(ty)
    }

    /// Whether `op` may touch every type that anything may.
    pub fn has_throughout(&self, op: Op) -> bool {
        self.elems.iter().all(|&elem| self.has(op, elem.into()))
    }

    pub fn allows(&self, Instruction { op, operands, results, .. }: &Instruction) -> bool {
        self.types_of[*op as usize] != 0 && operands.iter().chain(results).all(|it| self.has(*op, it.ty))
    }

    pub fn admits(&self, kernel: &Kernel) -> bool {
        let mut admits = true;
        kernel.body.walk(&mut |instruction| admits &= self.allows(instruction));
        admits
    }
}
