//! `.safetensors`: the tensor that is named like the parameter.

use std::path::Path;

use refcube_ir::ElemType::{self, *};
use refcube_ir::Tensor;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use super::{Cause, stored_type, wrong_type};

const TYPES: [(ElemType, Dtype); 16] = [
    (Bool, Dtype::BOOL),
    (I8, Dtype::I8),
    (I16, Dtype::I16),
    (I32, Dtype::I32),
    (I64, Dtype::I64),
    (U8, Dtype::U8),
    (U16, Dtype::U16),
    (U32, Dtype::U32),
    (U64, Dtype::U64),
    (F16, Dtype::F16),
    (BF16, Dtype::BF16),
    (F32, Dtype::F32),
    (F64, Dtype::F64),
    (E4M3, Dtype::F8_E4M3),
    (E5M2, Dtype::F8_E5M2),
    (UE8M0, Dtype::F8_E8M0),
];

pub fn read(path: &Path, name: &str, elem: ElemType) -> Result<Tensor, Cause> {
    let bytes = std::fs::read(path)?;
    let file =
        SafeTensors::deserialize(&bytes).map_err(|why| format!("not a whole .safetensors file: {why}"))?;
    let view = file.tensor(name).map_err(|_| {
        let mut names = file.names();
        names.sort_unstable();
        let more = if names.len() > 8 { ", ..." } else { "" };
        format!("it has no tensor `{name}`; it has: {}{more}", names[..names.len().min(8)].join(", "))
    })?;
    let &(stored, dtype) = stored_type(elem, &TYPES);
    // NumPy has no bf16 or fp8, so files saved through it hold their raw bits.
    let is_raw =
        matches!(elem, BF16 | E4M3 | E5M2 | UE8M0) && view.dtype() == stored_type(elem.bits_type(), &TYPES).1;
    if view.dtype() != dtype && !is_raw {
        return Err(wrong_type(&view.dtype().to_string().to_lowercase(), name, elem, stored));
    }
    Ok(Tensor::from_bytes(elem, view.shape(), view.data()).map_err(|why| why.message().to_owned())?)
}

pub fn write(path: &Path, name: &str, tensor: &Tensor) -> Result<(), Cause> {
    let view = TensorView::new(stored_type(tensor.elem(), &TYPES).1, tensor.shape().into(), tensor.bytes())?;
    Ok(std::fs::write(path, safetensors::serialize([(name, view)], None)?)?)
}
