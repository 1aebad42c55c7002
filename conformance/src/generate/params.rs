//! Parameters, their data, and the stores that bring values to the outputs.

use std::mem::swap;
use std::sync::LazyLock;

use fastrand::Rng;
use refcube_ir::{Builtin, ConstantScalarValue, Data, ElemType, Fill, Id, Op, Type, Variable, VariableKind};

use super::maker::Maker;
use crate::suite::edges;

pub const MOST_PARAMS: usize = 32;
/// How many more items an input has than there are units.
pub const SLACK: u32 = 3;

/// By element type: its edge values, and values near 1 that survive a few ops without overflow.
static SAMPLES: LazyLock<[[Vec<u64>; 2]; ElemType::ALL.len()]> = LazyLock::new(|| {
    ElemType::ALL.map(|elem| {
        let moderate = (-64..64).map(|step: i32| match elem.is_float() {
            true if step % 2 == 0 => ConstantScalarValue::from_f64(elem, f64::from(step) / 8.0).bits,
            true => ConstantScalarValue::from_f64(elem, f64::from(step) * 0.0713).bits,
            false if elem.is_signed_int() => (step / 2) as u64 & elem.mask(),
            false => u64::from(step.unsigned_abs() / 2) & elem.mask(),
        });
        [edges::of(elem), moderate.collect()]
    })
});

/// The bits of an edge value, a moderate one or any one. `wildness` is 0 to 3.
pub fn draw(elem: ElemType, wildness: u32, rng: &mut Rng) -> u64 {
    let ([edges, moderate], bits) = (&SAMPLES[elem as usize], rng.u64(..));
    let pick = |samples: &[u64]| samples[((bits & 0xffff) as usize * samples.len()) >> 16];
    match (bits >> 60) as u32 {
        roll if roll < 1 + 2 * wildness => pick(edges),
        roll if roll > 14 - wildness * if elem.is_float() { 1 } else { 2 } => {
            // Only codes that a cast could give: tf32 has padding, and the narrowest types spare bits.
            let bits = rng.u64(..) & elem.mask();
            if elem.is_float() && (elem.size() == 1 || elem == ElemType::TF32) {
                ConstantScalarValue::from_f64(elem, ConstantScalarValue { elem, bits }.as_f64()).bits
            } else {
                bits
            }
        }
        _ => pick(moderate),
    }
}

#[derive(Default)]
pub struct Params {
    pub variables: Vec<Variable>,
    pub data: Vec<(String, Data)>,
    /// One for each type, with an item for each unit and [`SLACK`] more.
    inputs: Vec<Variable>,
    /// Each with how many items of it a unit owns. Nothing loads from these.
    outputs: Vec<(Variable, u32)>,
    /// `ABSOLUTE_POS` plus each of some numbers.
    offsets: Vec<(u32, Variable)>,
}

impl Maker<'_> {
    pub fn param(&mut self, kind: fn(Id) -> VariableKind, ty: Type, data: Data) -> Option<Variable> {
        let id = self.params.variables.len();
        if id == MOST_PARAMS || !self.profile.has(Op::Store, ty) || ty.check().is_err() {
            return None;
        }
        let param = Variable::new(kind(id as Id), ty);
        let stem = match param.kind {
            VariableKind::GlobalInputArray(_) => "x",
            VariableKind::GlobalOutputArray(_) => "out",
            _ => "n",
        };
        self.names[id] = format!("{stem}{id}");
        self.params.variables.push(param);
        self.params.data.push((self.names[id].clone(), data));
        Some(param)
    }

    pub fn elements(&mut self, ty: Type, items: u32) -> Vec<u64> {
        let (elem, wildness, mut rng) = (ty.storage().carrier(), self.choices.below(4), self.choices.rng());
        (0..items * ty.width()).map(|_| draw(elem, wildness, &mut rng)).collect()
    }

    /// A new buffer with random items.
    pub fn filled(&mut self, kind: fn(Id) -> VariableKind, ty: Type, items: u32) -> Option<Variable> {
        let data = Data::List(self.elements(ty, items));
        self.param(kind, ty, data)
    }

    /// A new output. No one fill shows both a store that is missing and one too many.
    pub fn blank(&mut self, ty: Type, items: u32) -> Option<Variable> {
        let fill =
            self.choices.of([Fill::Zeros, Fill::Zeros, Fill::Zeros, Fill::Range, Fill::Range, Fill::Uninit]);
        self.param(VariableKind::GlobalOutputArray, ty, Data::Fill(fill, vec![(items * ty.width()) as usize]))
    }

    pub fn input(&mut self, ty: Type) -> Option<Variable> {
        if let Some(&known) = self.params.inputs.iter().find(|it| it.ty == ty) {
            return Some(known);
        }
        let input = self.filled(VariableKind::GlobalInputArray, ty, self.plan.total + SLACK)?;
        self.params.inputs.push(input);
        Some(input)
    }

    /// `ABSOLUTE_POS + offset`.
    pub fn own_index(&mut self, offset: u32) -> Option<Variable> {
        let position = self.builtin(Builtin::AbsolutePos);
        let known = self.params.offsets.iter().find(|(known, _)| *known == offset);
        if let Some(index) = known.map(|(_, index)| *index).or((offset == 0).then_some(position)) {
            return Some(index);
        }
        swap(&mut self.block, &mut self.preamble);
        let index = self.op(Op::Add, &[position, Self::number(position.ty, offset)]);
        swap(&mut self.block, &mut self.preamble);
        self.params.offsets.push((offset, index?));
        index
    }

    /// Stores `value` where nothing else does.
    pub fn store(&mut self, value: Variable) -> Option<()> {
        let (total, known) =
            (self.plan.total, self.params.outputs.iter().rposition(|(it, _)| it.ty == value.ty));
        let at = match known.filter(|_| self.profile.has(Op::Add, self.plan.index_type.into())) {
            Some(at) => at,
            None => {
                let output = self.blank(value.ty, total)?;
                self.params.outputs.push((output, 0));
                self.params.outputs.len() - 1
            }
        };
        let (output, slot) = self.params.outputs[at];
        let index = self.own_index(slot * total)?;
        self.params.outputs[at].1 += 1;
        if let Data::Fill(_, shape) = &mut self.params.data[output.kind.id()? as usize].1 {
            shape[0] = ((slot + 1) * total * value.ty.width()) as usize;
        }
        self.effect(Op::Store, &[output, index, value])
    }
}
