//! Every op × type × width × literal-or-loaded operand, on edge values.

use std::fmt::Write;

use refcube_interp::Interpreter;
use refcube_ir::op::{Effect, Slot, infer};
use refcube_ir::{
    Backend, Case, ConstantScalarValue, Data, Document, ElemType, Error, Fill, Op, StorageType, Type,
    Variable, VariableKind,
};

use super::edges;

const WIDTHS: [u32; 3] = [1, 2, 4];
/// The statements of a kernel with literal operands.
const LITERAL_ROWS: usize = 12;

/// One op at one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instance {
    /// The op.
    pub op: Op,
    /// Its `T`.
    pub t: Type,
    /// Its result's type, if it must be told.
    pub stated: Option<Type>,
    /// Whether operands are literals, which a compiler may fold, and not all loaded.
    pub has_literals: bool,
}

/// Every type that a value can have, at width 1.
pub fn storage_types() -> Vec<StorageType> {
    use ElemType::*;
    let packed = [(E2M1, 2), (E4M3, 2), (I8, 4), (F16, 2), (BF16, 2), (U16, 4)];
    let packed = packed.map(|(elem, factor)| StorageType::Packed(elem, factor));
    ElemType::ALL.map(StorageType::Scalar).into_iter().chain(packed).collect()
}

/// Every instance that the type rules allow, of each op that takes only values and at most one array.
pub fn instances() -> Vec<Instance> {
    let storage = storage_types();
    let types: Vec<Type> =
        WIDTHS.iter().flat_map(|&width| storage.iter().map(move |&it| Type::Data(it, width))).collect();
    let mut instances = Vec::new();
    for &op in Op::ALL {
        let signature = op.info().signature;
        let is_swept = !matches!(op.info().effect, Effect::Control | Effect::Declare | Effect::Print)
            && !matches!(op, Op::Yield | Op::Slice | Op::View | Op::Len | Op::CopyRange | Op::Constant)
            && !op.is_composite()
            && signature.operands.iter().any(|slot| slot.binds())
            && !signature.operands.iter().any(|slot| matches!(slot, Slot::Fragment | Slot::Buffer));
        for &t in types.iter().filter(|_| is_swept) {
            let is_raw = |ty: &&Type| {
                op != Op::Reinterpret || [t, **ty].iter().any(|it| it.storage().is_unsigned_int())
            };
            let targets = match signature.result {
                Some(Slot::Stated) => types.iter().filter(is_raw).copied().map(Some).collect(),
                _ => vec![None],
            };
            for stated in targets {
                let instance = Instance { op, t, stated, has_literals: false };
                let takes_literals = signature.operands.iter().all(|slot| !slot.is_array());
                if instance.result().is_ok() {
                    instances.push(instance);
                    instances.extend(takes_literals.then_some(Instance { has_literals: true, ..instance }));
                }
            }
        }
    }
    instances
}

/// `ty` as part of a case's name.
fn label(ty: Type) -> String {
    match ty.storage() {
        StorageType::Packed(elem, factor) => format!("{elem}x{factor}"),
        storage => storage.elem_type().to_string(),
    }
}

fn literal(ty: Type, bits: &[u64]) -> String {
    let carrier = ty.storage().carrier();
    let element = |bits: &u64| match ty.storage() {
        StorageType::Packed(..) => format!("reinterpret<{}>(bits<{carrier}>({bits:#x}))", ty.storage()),
        _ => format!("bits<{carrier}>({bits:#x})"),
    };
    let elements: Vec<String> = bits.iter().map(element).collect();
    if ty.width() == 1 { elements.concat() } else { format!("[{}]", elements.join(", ")) }
}

impl Instance {
    /// Such as `sweep/cast/f32-u8/x4/literal`.
    pub fn name(&self) -> String {
        let target = self.stated.map(|to| match to.width() == self.t.width() {
            true => format!("-{}", label(to)),
            false => format!("-{}.{}", label(to), to.width()),
        });
        let how = if self.has_literals { "literal" } else { "loaded" };
        format!("sweep/{}/{}{}/x{}/{how}", self.op, label(self.t), target.unwrap_or_default(), self.t.width())
    }

    /// A stand-in for each operand, of the right kind and type.
    pub fn operands(&self) -> Vec<Variable> {
        let operand = |(id, slot): (usize, &Slot)| match slot {
            Slot::Atomics | Slot::MutAtomics if self.t.storage().packing_factor() == 1 => Variable::new(
                VariableKind::GlobalOutputArray(id as u32),
                Type::Data(StorageType::Atomic(self.t.elem()), self.t.width()),
            ),
            _ if slot.is_array() => Variable::new(VariableKind::GlobalOutputArray(id as u32), self.t),
            Slot::Condition => Variable::new(
                VariableKind::LocalConst { id: id as u32 },
                Type::vector(ElemType::Bool, self.t.width()),
            ),
            _ => Variable::new(
                VariableKind::LocalConst { id: id as u32 },
                slot.ty(self.t, ElemType::U32).unwrap_or(self.t),
            ),
        };
        self.op.info().signature.operands.iter().enumerate().map(operand).collect()
    }

    /// The result's type, or why there is no such instance.
    pub fn result(&self) -> Result<Option<Type>, String> {
        let operands = self.operands();
        operands.iter().try_for_each(|operand| operand.ty.check())?;
        infer(self.op, &operands, self.stated, ElemType::U32)
    }

    /// The op applied to these operands, as text.
    pub fn call(&self, operands: &[String]) -> String {
        format!(
            "{}{}({})",
            self.op,
            self.stated.map(|ty| format!("<{ty}>")).unwrap_or_default(),
            operands.join(", ")
        )
    }

    /// A fault-free kernel `sweep(a0, a1, .., out)` and its launch.
    pub fn document(&self, plane_dim: u32) -> Result<Document, Error> {
        let mut table = Table::new(self, plane_dim);
        let document = table.document()?;
        let kernel = document.module.kernel("sweep")?;
        let mut values =
            document.cases[0].values(&kernel, |_, _, _| unreachable!("a swept case names no file"))?;
        if !Interpreter::default().run(kernel, values.launch())?.has_fault() {
            return Ok(document);
        }
        // The interpreter has marked each row whose result is undefined.
        let width = self.result().ok().flatten().map_or(1, Type::width) as usize;
        for element in values.tensor("out").into_iter().flat_map(|out| out.unwritten()).flatten() {
            table.tame(element / width / if self.has_literals { table.units } else { 1 });
        }
        table.document()
    }
}

/// The operands of each application of an op.
struct Table<'a> {
    instance: &'a Instance,
    operands: Vec<Variable>,
    /// By operand: the elements of each row, one after another.
    columns: Vec<Vec<u64>>,
    rows: usize,
    units: usize,
    plane_dim: u32,
}

impl<'a> Table<'a> {
    fn new(instance: &'a Instance, plane_dim: u32) -> Self {
        let (operands, slots) = (instance.operands(), instance.op.info().signature.operands);
        let edges: Vec<Vec<u64>> =
            operands.iter().map(|operand| edges::of(operand.ty.storage().carrier())).collect();
        let is_data = |at: &usize| !matches!(slots[*at], Slot::Index | Slot::U32);
        let data: Vec<usize> = (0..operands.len()).filter(is_data).collect();
        let pairs: usize = data.iter().rev().take(2).map(|&at| edges[at].len()).product();
        let is_plane = instance.op.info().effect == Effect::Plane;
        let (rows, units) = match (instance.has_literals, is_plane) {
            (true, _) => (LITERAL_ROWS, if is_plane { plane_dim as usize } else { 1 }),
            (false, true) => (4 * plane_dim as usize, 4 * plane_dim as usize),
            (false, false) => [pairs.div_ceil(instance.t.width() as usize); 2].into(),
        };
        let column = |(at, operand): (usize, &Variable)| {
            let (own, from_last) = (&edges[at], data.iter().rev().position(|&other| other == at));
            let inner = data.last().map_or(1, |&last| edges[last].len());
            let element = |number: usize| {
                // Literals sample the pairs. In a plane, runs of like values keep NaN from swamping every sum.
                let pair = if instance.has_literals { number * 89 + 5 } else { number };
                match (slots[at], from_last) {
                    (Slot::U32, _) if instance.op == Op::PlaneBroadcast => u64::from(plane_dim - 1),
                    (Slot::U32, _) => (number * 7 % plane_dim as usize) as u64,
                    (Slot::Index, _) if operands[0].is_array() => number as u64,
                    (Slot::Index, _) => number as u64 % u64::from(instance.t.width()),
                    _ if is_plane && !instance.has_literals => {
                        own[(number * 5 % 9 + number / 32 * 3) % own.len()]
                    }
                    (_, Some(0)) => own[pair % own.len()],
                    (_, Some(1)) => own[pair / inner % own.len()],
                    _ => own[(pair + 3 * (pair / inner)) % own.len()],
                }
            };
            (0..rows * operand.ty.width() as usize).map(element).collect()
        };
        Self {
            columns: operands.iter().enumerate().map(column).collect(),
            instance,
            operands,
            rows,
            units,
            plane_dim,
        }
    }

    /// Gives a row operands on which every op is defined.
    fn tame(&mut self, row: usize) {
        let slots = self.instance.op.info().signature.operands;
        for ((column, operand), slot) in self.columns.iter_mut().zip(&self.operands).zip(slots) {
            let (width, elem) = (operand.ty.width() as usize, operand.ty.storage().carrier());
            column[row * width..][..width]
                .fill(ConstantScalarValue::from_int(elem, (*slot != Slot::U32).into()).bits);
        }
    }

    fn document(&self) -> Result<Document, Error> {
        let result = self.instance.result().map_err(Error::invalid)?;
        let mut case = Case {
            cube_dim: [self.units as u32, 1, 1],
            plane_dim: Some(self.plane_dim),
            ..Case::new("sweep")
        };
        let mut text = String::from("kernel sweep(");
        for (at, (operand, column)) in self.operands.iter().zip(&self.columns).enumerate() {
            _ = write!(text, "a{at}: &{}[{}], ", if operand.is_array() { "mut " } else { "" }, operand.ty);
            case.arguments.push((format!("a{at}"), Data::List(column.clone())));
        }
        if let Some(result) = result {
            _ = write!(text, "out: &mut [{result}]");
            let count = if self.instance.has_literals { self.rows * self.units } else { self.rows };
            case.arguments
                .push(("out".into(), Data::Fill(Fill::Uninit, vec![count * result.width() as usize])));
        }
        text += ") {\n";
        for row in 0..if self.instance.has_literals { self.rows } else { 1 } {
            let operand = |(at, operand): (usize, &Variable)| {
                let width = operand.ty.width() as usize;
                match self.instance.has_literals {
                    _ if operand.is_array() => format!("a{at}"),
                    false => format!("a{at}[ABSOLUTE_POS]"),
                    // In turn all operands are literals, then each alone.
                    true if [at, self.operands.len()].contains(&(row % (self.operands.len() + 1))) => {
                        literal(operand.ty, &self.columns[at][row * width..][..width])
                    }
                    true => format!("a{at}[{row}]"),
                }
            };
            let call = self.instance.call(&self.operands.iter().enumerate().map(operand).collect::<Vec<_>>());
            let target =
                result.map(|_| format!("out[{} + ABSOLUTE_POS] = ", row * self.units)).unwrap_or_default();
            _ = writeln!(text, "    {target}{call};");
        }
        Ok(Document { cases: vec![case], ..Document::parse("sweep.cube", &(text + "}\n"))? })
    }
}
