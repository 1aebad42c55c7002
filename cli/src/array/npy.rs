//! NumPy's `.npy`. npyz does the header, and the elements move between the file and the tensor in one piece.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use npyz::{DType, Endianness, NpyHeader, Order, TypeStr, WriteOptions, WriterBuilder};
use refcube_ir::ElemType::{self, *};
use refcube_ir::Tensor;

use super::{Cause, stored_type, wrong_type};

const TYPES: [(ElemType, &str); 12] = [
    (Bool, "|b1"),
    (I8, "|i1"),
    (I16, "<i2"),
    (I32, "<i4"),
    (I64, "<i8"),
    (U8, "|u1"),
    (U16, "<u2"),
    (U32, "<u4"),
    (U64, "<u8"),
    (F16, "<f2"),
    (F32, "<f4"),
    (F64, "<f8"),
];

pub fn read(path: &Path, name: &str, elem: ElemType) -> Result<Tensor, Cause> {
    let mut file = BufReader::new(File::open(path)?);
    let header = NpyHeader::from_reader(&mut file).map_err(|why| format!("not a whole .npy file: {why}"))?;
    let stored = stored_type(elem, &TYPES).0;
    let DType::Plain(ty) = header.dtype() else { return Err(wrong_type(&"records", name, elem, stored)) };
    // The first character is the byte order.
    match TYPES.iter().find(|(_, known)| known[1..] == ty.to_string()[1..]) {
        Some((found, _)) if *found == stored => {}
        Some((found, _)) => return Err(wrong_type(found, name, elem, stored)),
        None => return Err(wrong_type(&format_args!("`{ty}`"), name, elem, stored)),
    }
    let needed =
        header.shape().iter().fold(elem.size() as u64, |total, &extent| total.saturating_mul(extent));
    let left = file.get_ref().metadata()?.len().saturating_sub(file.stream_position()?);
    if needed != left {
        let cause = if needed > left { "it is cut short" } else { "it is too long" };
        return Err(format!(
            "{cause}: the shape {:?} takes {needed} bytes, and it has {left}",
            header.shape()
        )
        .into());
    }
    let shape: Vec<usize> = header.shape().iter().map(|&extent| extent as usize).collect();
    let mut tensor = Tensor::zeros(elem, &shape).map_err(|why| why.message().to_owned())?;
    file.read_exact(tensor.bytes_mut())?;
    if ty.endianness() == Endianness::Big {
        tensor.bytes_mut().chunks_exact_mut(elem.size()).for_each(<[u8]>::reverse);
    }
    if header.order() == Order::Fortran {
        put_last_axis_fastest(&mut tensor);
    }
    Ok(tensor)
}

fn put_last_axis_fastest(tensor: &mut Tensor) {
    let (before, size) = (tensor.clone(), tensor.elem().size());
    for (index, element) in tensor.bytes_mut().chunks_exact_mut(size).enumerate() {
        // The same position, counted with the first axis fastest.
        let (_, from) = before
            .shape()
            .iter()
            .rfold((index, 0), |(rest, from), extent| (rest / extent, from * extent + rest % extent));
        element.copy_from_slice(&before.bytes()[from * size..][..size]);
    }
}

pub fn write(path: &Path, tensor: &Tensor) -> io::Result<()> {
    let ty: TypeStr = stored_type(tensor.elem(), &TYPES).1.parse().expect("the table's types are NumPy's");
    let shape: Vec<u64> = tensor.shape().iter().map(|&extent| extent as u64).collect();
    let options = WriteOptions::new_header_only().dtype(DType::Plain(ty)).shape(&shape);
    let mut file = options.writer(BufWriter::new(File::create(path)?)).write_header_only()?;
    file.write_all(tensor.bytes())?;
    file.flush()
}
