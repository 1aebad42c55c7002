//! The printer. It writes one op a line, as text that parses to the same module.

mod kernel;

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt::{self, Display, Formatter};

use super::Document;
use crate::{Case, ConstantScalarValue, Data, ElemType, Expectation, Fill, Kernel, Verified};

fn join(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The decimal text of `value`, if that reads back as the same bits.
fn decimal(value: ConstantScalarValue) -> Option<String> {
    Some(value.to_string()).filter(|text| ConstantScalarValue::parse(value.elem, text) == Ok(value))
}

/// An element of a list whose type is known.
fn element(elem: ElemType, bits: u64) -> String {
    decimal(ConstantScalarValue { elem, bits }).unwrap_or_else(|| format!("bits({bits:#x})"))
}

impl Display for Verified {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (id, constant) in self.constants.iter().enumerate() {
            let (name, ty, length) =
                (&constant.name, constant.ty, constant.variable(id).length().unwrap_or(0));
            let elements = join(constant.bits.iter().map(|&bits| element(ty.storage().carrier(), bits)));
            writeln!(f, "const {name}: [{ty}; {length}] = [{elements}];")?;
        }
        for (position, kernel) in self.kernels().enumerate() {
            if position > 0 || !self.constants.is_empty() {
                writeln!(f)?;
            }
            write!(f, "{kernel}")?;
        }
        Ok(())
    }
}

impl Display for Document {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.module)?;
        for case in &self.cases {
            write_case(f, case, self.module.kernel(&case.kernel).map_err(|_| fmt::Error)?.get())?;
        }
        Ok(())
    }
}

fn partial(elem: ElemType, elements: &[Option<u64>]) -> String {
    join(elements.iter().map(|bits| bits.map_or("_".into(), |bits| element(elem, bits))))
}

fn write_case(f: &mut Formatter<'_>, case: &Case, kernel: &Kernel) -> fmt::Result {
    let Case { cubes, cube_dim, .. } = case;
    let name = if case.name.is_empty() { String::new() } else { format!("{:?} ", case.name) };
    let plane_dim = case.plane_dim.map(|units| format!(", plane_dim = {units}")).unwrap_or_default();
    writeln!(f, "\nlaunch {name}{}(cubes = {cubes:?}, cube_dim = {cube_dim:?}{plane_dim}) {{", case.kernel)?;
    let param = |wanted: &str| {
        kernel.params().find(|(name, _)| *name == wanted).map(|(_, param)| param).ok_or(fmt::Error)
    };
    for (name, data) in &case.arguments {
        let param = param(name)?;
        let list = |bits: &[u64]| join(bits.iter().map(|&bits| element(param.ty.storage().carrier(), bits)));
        let value = match data {
            Data::List(bits) if param.is_buffer() => format!("[{}]", list(bits)),
            Data::List(bits) => list(bits),
            Data::Partial(elements) => format!("[{}]", partial(param.ty.storage().carrier(), elements)),
            Data::Fill(fill, shape) => format!("{}({})", Fill::ALL[*fill as usize].1, join(shape)),
            Data::File(path) => format!("file({path:?})"),
            Data::Alias(of, None) => format!("alias({of})"),
            Data::Alias(of, Some(elements)) => format!("alias({of}, {elements:?})"),
        };
        writeln!(f, "    {name} = {value};")?;
    }
    for expectation in &case.expectations {
        let text = match expectation {
            Expectation::Buffer { name, elements, tolerance } => {
                let elements = partial(param(name)?.ty.storage().carrier(), elements);
                let within = tolerance
                    .map(|it| format!(" within(rtol = {:?}, atol = {:?})", it.relative, it.absolute));
                format!("{name} == [{elements}]{}", within.unwrap_or_default())
            }
            Expectation::Finding(kind, None) => kind.name().into(),
            Expectation::Finding(kind, Some(line)) => format!("{} at line {line}", kind.name()),
            Expectation::Printed(text) => format!("printed {text:?}"),
        };
        writeln!(f, "    expect {text};")?;
    }
    writeln!(f, "}}")
}
