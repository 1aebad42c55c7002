//! Ops on scalars and vectors.

use refcube_ir::op::Accuracy;
use refcube_ir::{ElemType, Instruction, Op, Trait, Variable, VariableKind};

use super::names::{type_name, type_of};
use super::{Emitter, scalar};

impl Emitter<'_> {
    /// Sets `result` to a whole value.
    pub(super) fn set(&mut self, result: &Variable, value: &str) {
        let declaration =
            if result.is_single_assignment() { format!("const {} ", type_of(result)) } else { String::new() };
        self.line(format!("{declaration}{} = {value};", self.name(result)));
    }

    /// Sets each element of `result` to `value`, which may speak of `e`.
    pub(super) fn set_each(&mut self, result: &Variable, value: &str) {
        let name = self.name(result);
        let count = match result.kind {
            VariableKind::Matrix { .. } => format!("{name}.SIZE"),
            _ if result.ty.width() == 1 => return self.set(result, value),
            _ => result.ty.width().to_string(),
        };
        if result.is_single_assignment() {
            self.line(format!("{} {name};", type_of(result)));
        }
        self.line(format!("for (int e = 0; e < {count}; e++) {name}.e[e] = {value};"));
    }

    /// An arithmetic result, with the canonical NaN where its bits can show.
    fn settled(&self, elem: ElemType, value: String) -> String {
        if self.sees_bits && elem.is_float() && !scalar::is_narrow(elem) {
            format!("canonical({value})")
        } else {
            value
        }
    }

    pub(super) fn apply(&self, op: Op, elem: ElemType, operands: &[String]) -> String {
        self.settled(elem, scalar::spell(op, elem, operands))
    }

    pub(super) fn convert(&self, op: Op, from: ElemType, to: ElemType, value: &str) -> String {
        let is_f32 = |elem| matches!(elem, ElemType::F32 | ElemType::Flex32);
        let converted = scalar::cast(op == Op::CastSat, from, to, value);
        if op == Op::Cast && (from == to || is_f32(from) && is_f32(to)) {
            converted
        } else {
            self.settled(to, converted)
        }
    }

    pub(super) fn elementwise(&mut self, Instruction { op, operands, results, .. }: &Instruction) {
        let (from, to) = (operands[0].ty.storage().carrier(), results[0].ty.elem());
        let elements: Vec<String> = operands.iter().map(|operand| self.element(operand)).collect();
        let value = match op {
            Op::Cast | Op::CastSat => self.convert(*op, from, to, &elements[0]),
            Op::Copy | Op::Select => scalar::spell(*op, from, &elements),
            _ => self.settled(to, scalar::spell(*op, from, &elements)),
        };
        self.set_each(&results[0], &value);
    }

    pub(super) fn value(&mut self, instruction: &Instruction) -> &'static str {
        let Instruction { op, operands, results, .. } = instruction;
        let (result, ty) = (&results[0], type_name(results[0].ty));
        let names: Vec<String> = operands.iter().map(|operand| self.name(operand)).collect();
        let parts: Vec<Vec<String>> = operands.iter().map(|operand| self.elements(operand)).collect();
        let list = |parts: Vec<String>| {
            if let [only] = &*parts { only.clone() } else { format!("{ty}{{{{{}}}}}", parts.join(", ")) }
        };
        let at = |width: u32| {
            if operands[1].constant().is_some() {
                names[1].clone()
            } else {
                format!("{} % {width}", names[1])
            }
        };
        let value = match op {
            _ if op.has(Trait::ElementWise) => {
                self.elementwise(instruction);
                return if op.info().accuracy == Accuracy::Approximate {
                    "cuda.libdevice"
                } else {
                    "cuda.alu"
                };
            }
            Op::Var => {
                self.line(format!(
                    "{ty} {} = {};",
                    self.name(result),
                    names.first().map_or("{}", String::as_str)
                ));
                return "cuda.alu";
            }
            Op::Undefined => format!("{ty}{{}}"),
            Op::Constant => names[0].clone(),
            Op::Vector => list(parts.concat()),
            Op::Splat => list(vec![names[0].clone(); result.ty.width() as usize]),
            Op::Pack if operands[0].ty.elem() == ElemType::E2M1 => {
                let bytes =
                    parts[0].chunks(2).map(|pair| format!("(u8)(({}.b & 15) | {}.b << 4)", pair[0], pair[1]));
                format!(
                    "bits<{ty}>(vec<u8, {}>{{{{{}}}}})",
                    result.ty.size(),
                    bytes.collect::<Vec<_>>().join(", ")
                )
            }
            Op::Unpack if result.ty.elem() == ElemType::E2M1 => {
                let nibbles = |part| {
                    (0..operands[0].ty.storage().packing_factor())
                        .map(move |at| format!("e2m1{{(u8)({part} >> {} & 15)}}", 4 * at))
                };
                list(parts[0].iter().flat_map(nibbles).collect())
            }
            Op::Reinterpret | Op::Pack | Op::Unpack => format!("bits<{ty}>(hidden({}))", names[0]),
            Op::Extract if parts[0].len() == 1 => names[0].clone(),
            Op::Extract => format!("{}.e[{}]", names[0], at(operands[0].ty.width())),
            Op::Insert => {
                let replace = |(position, old)| format!("{} == {position} ? {} : {old}", names[1], names[2]);
                list(
                    parts[0]
                        .iter()
                        .enumerate()
                        .map(replace)
                        .map(|it| format!("({})({it})", type_name(operands[2].ty)))
                        .collect(),
                )
            }
            _ => return self.reduction(*op, result, &parts),
        };
        self.set(result, &value);
        "cuda.alu"
    }

    fn elements(&self, variable: &Variable) -> Vec<String> {
        let element = self.element(variable);
        (0..variable.ty.width()).map(|at| element.replace(".e[e]", &format!(".e[{at}]"))).collect()
    }

    /// `sum`, `dot`, `magnitude` and `normalize`, from the first element to the last.
    fn reduction(&mut self, op: Op, result: &Variable, parts: &[Vec<String>]) -> &'static str {
        let (elem, ty) = (result.ty.elem(), type_name(result.ty.with_width(1)));
        let total = format!("total{}", self.out.native_operations.len());
        for (at, (left, right)) in parts[0].iter().zip(&parts[parts.len() - 1]).enumerate() {
            let term = if op == Op::Sum {
                left.clone()
            } else {
                self.apply(Op::Mul, elem, &[left.clone(), right.clone()])
            };
            self.line(match at {
                0 => format!("{ty} {total} = {term};"),
                _ => format!(
                    "{{ const {ty} term = {term}; {total} = {}; }}",
                    self.apply(Op::Add, elem, &[total.clone(), "term".into()])
                ),
            });
        }
        if matches!(op, Op::Magnitude | Op::Normalize) {
            self.line(format!("{total} = {};", self.apply(Op::Sqrt, elem, std::slice::from_ref(&total))));
        }
        match op {
            Op::Normalize => self.set_each(
                result,
                &self.apply(Op::Div, elem, &[parts[0][0].replace(".e[0]", ".e[e]"), total]),
            ),
            _ => self.set(result, &total),
        }
        "cuda.alu"
    }
}
