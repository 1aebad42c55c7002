//! Copies through tensor maps, as loops in the unit that starts them.
//!
//! A translation is for one format of each map. Only the tensor's extents and strides vary between launches.

use cubecl_core::server::TensorMapMeta;
use cubecl_ir::dialect::OperationPtrExt;
use cubecl_server::tma::{Im2colArgs, OobFill, TensorMapFormat, TensorMapInterleave, TensorMapSwizzle};
use refcube_ir::ElemType::I64;
use refcube_ir::{ConstantScalarValue, Op, Variable};

use super::emit::literal;
use super::memory::{Memory, Pointer};
use super::{Meaning, Origin, Result, Source, Translator, unknown};

/// The hardware takes only tiles whose rows are aligned runs of this many bytes.
const CHUNK: u32 = 16;

/// A copy between a tensor and a tile of shared memory. Coordinates are i64, outermost first.
struct Transfer<'a> {
    map: &'a TensorMapMeta,
    is_load: bool,
    tensor: Variable,
    /// The extent and stride of each axis.
    axes: Vec<[Variable; 2]>,
    /// The whole array that the tile is in. Its slice says only where it starts: cubek gives shorter ones.
    shared: Variable,
    memory: Memory,
    /// Of a load that is watched.
    ticket: Option<Variable>,
    /// In bytes.
    tile_start: Variable,
    /// The bits of a line's number that change the order of the 16-byte chunks in it.
    swizzle: u32,
}

impl Translator<'_> {
    pub(super) fn tensor_copy(&self, source: Source, name: &str) -> Result<()> {
        let (tile, first_coordinate) = match name {
            "load" | "load_im2col" => (self.pointer(source, 2)?, 3),
            "store" => (self.pointer(source, 0)?, 2),
            // A store is complete when it returns.
            "commit_group" | "wait_group" | "wait_group_read" => return Ok(()),
            _ => return unknown(),
        };
        let transfer = self.transfer(source, tile, name != "store")?;
        let numbers = self.operands(source, first_coordinate)?.into_iter();
        let numbers: Vec<_> = numbers.map(|number| self.code.op_as(Op::Cast, I64, number)).collect();
        let rank = transfer.axes.len();
        let count = match &transfer.map.format {
            TensorMapFormat::Tiled(tiled) if [numbers.len(), tiled.tile_size.len()] == [rank; 2] => {
                let steps = transfer.map.elem_stride.iter();
                let counts =
                    tiled.tile_size.iter().zip(steps).map(|(size, &step)| size.div_ceil(step.max(1)));
                let counts: Vec<_> = counts.collect();
                self.copy_box(&transfer, &numbers, &counts, Vec::new(), literal(I64, 0));
                counts.iter().product()
            }
            TensorMapFormat::Im2col(im2col)
                if numbers.len() + 2 == 2 * rank
                    && [&im2col.pixel_box_lower_corner, &im2col.pixel_box_upper_corner].map(Vec::len)
                        == [rank - 2; 2] =>
            {
                self.copy_column(&transfer, im2col, &numbers[..rank], &numbers[rank..]);
                im2col.pixels_per_column as usize * im2col.channels_per_pixel as usize
            }
            TensorMapFormat::Im2colWide(_) => return Err("wide im2col tensor maps are not supported".into()),
            _ => return Err(format!("the copy or its tensor map does not fit a tensor of {rank} axes")),
        };
        if transfer.is_load
            && let (Some(barrier), _) = self.barrier_of(source)?
        {
            self.complete_bytes(barrier, ((count * transfer.tensor.ty.size()) as u32).into());
        }
        Ok(())
    }

    fn transfer(&self, source: Source, tile: Pointer, is_load: bool) -> Result<Transfer<'_>> {
        let code = &self.code;
        let Meaning::TensorMap(position) = self.meaning(source.operand(self.ctx, 1))? else {
            return Err("an operand is no tensor map".into());
        };
        let map = self.tensor_maps[position].map_or_else(unknown, Ok)?;
        let swizzle = match map.swizzle {
            TensorMapSwizzle::None => 0,
            TensorMapSwizzle::B32 => 1,
            TensorMapSwizzle::B64 => 3,
            TensorMapSwizzle::B128 => 7,
            other => return Err(format!("the swizzle {other:?} is not supported")),
        };
        if map.interleave != TensorMapInterleave::None {
            return Err("interleaved tensor maps are not supported".into());
        }
        let (tensor, rank) = (self.resource(position), map.metadata.shape.len() as u32);
        if map.elem_stride.len() != rank as usize {
            return Err(format!("the tensor map needs an element stride for each of its {rank} axes"));
        }
        let numbers =
            self.parameter(Origin::MapAxes(position), &format!("tensor_map_{position}_axes"), I64.into());
        let axis = |axis| [axis, rank + axis].map(|at: u32| code.op(Op::Load, &[numbers, at.into()]));
        let (memory, tile_start) = (tile.memory, self.byte_of(tile));
        let ticket = if is_load { self.ticket(self.barrier_of(source)?.1) } else { None };
        let (axes, shared) = ((0..rank).map(axis).collect(), self.whole(memory, tensor.ty));
        Ok(Transfer { map, is_load, tensor, axes, shared, memory, ticket, tile_start, swizzle })
    }

    /// Copies the part of a box whose outer coordinates are `outer`, and which is the `nth` such part.
    fn copy_box(
        &self,
        transfer: &Transfer,
        corner: &[Variable],
        counts: &[usize],
        outer: Vec<Variable>,
        nth: Variable,
    ) {
        let (code, axis) = (&self.code, outer.len());
        let Some(&count) = counts.get(axis) else { return self.copy_element(transfer, &outer, nth) };
        code.repeat(literal(I64, count as u64), |at| {
            let step = transfer.map.elem_stride[axis] as u64;
            let coordinate = code.op(Op::Add, &[corner[axis], code.with(Op::Mul, at, step)]);
            let nth = code.op(Op::Add, &[code.with(Op::Mul, nth, count as u64), at]);
            self.copy_box(transfer, corner, counts, [outer, vec![coordinate]].concat(), nth);
        });
    }

    /// Walks the pixels of the map's bounding box from `start`, row after row and image after image.
    fn copy_column(
        &self,
        transfer: &Transfer,
        im2col: &Im2colArgs,
        start: &[Variable],
        offsets: &[Variable],
    ) {
        let (code, last) = (&self.code, start.len() - 1);
        let pixel: Vec<_> = start[..last].iter().map(|&first| code.var(first.ty, Some(first))).collect();
        code.repeat(literal(I64, im2col.pixels_per_column), |row| {
            let shifted =
                pixel[1..].iter().zip(offsets).map(|(&at, &offset)| code.op(Op::Add, &[at, offset]));
            let outer: Vec<_> = [pixel[0]].into_iter().chain(shifted).collect();
            code.repeat(literal(I64, im2col.channels_per_pixel), |channel| {
                let coordinates = [&outer[..], &[code.op(Op::Add, &[start[last], channel])]].concat();
                let nth = code.op(Op::Add, &[code.with(Op::Mul, row, im2col.channels_per_pixel), channel]);
                self.copy_element(transfer, &coordinates, nth);
            });
            self.next_pixel(transfer, im2col, &pixel);
        });
    }

    fn next_pixel(&self, transfer: &Transfer, im2col: &Im2colArgs, pixel: &[Variable]) {
        let (code, axis) = (&self.code, pixel.len() - 1);
        let step = if axis == 0 { 1 } else { transfer.map.elem_stride[axis] as u64 };
        code.assign(pixel[axis], code.with(Op::Add, pixel[axis], step));
        if axis > 0 {
            let end = code.with(Op::Add, transfer.axes[axis][0], im2col.pixel_box_upper_corner[axis - 1]);
            code.if_(code.op(Op::Ge, &[pixel[axis], end]), || {
                code.assign(pixel[axis], literal(I64, im2col.pixel_box_lower_corner[axis - 1]));
                self.next_pixel(transfer, im2col, &pixel[..axis]);
            });
        }
    }

    /// Outside the tensor, a load gives the map's fill and a store does nothing.
    fn copy_element(&self, transfer: &Transfer, coordinates: &[Variable], nth: Variable) {
        let (code, &Transfer { tensor, shared, memory, tile_start, swizzle, .. }) = (&self.code, transfer);
        let (mut is_inside, mut index) = (ConstantScalarValue::bool(true).into(), literal(I64, 0));
        for (&at, &[extent, stride]) in coordinates.iter().zip(&transfer.axes) {
            let fits = code.op(Op::And, &[code.with(Op::Ge, at, 0), code.op(Op::Lt, &[at, extent])]);
            is_inside = code.op(Op::And, &[is_inside, fits]);
            index = code.op(Op::Add, &[index, code.op(Op::Mul, &[at, stride])]);
        }
        let (index, size) = (code.to_index(index), tensor.ty.size() as u32);
        let mut address = code.op(Op::Add, &[tile_start, code.with(Op::Mul, code.to_index(nth), size)]);
        if swizzle != 0 {
            address = code
                .op(Op::Xor, &[address, code.with(Op::And, code.with(Op::Shr, address, 3), swizzle << 4)]);
        }
        let slot = code.with(Op::Div, address, size);
        if transfer.is_load {
            let fill = match transfer.map.oob_fill {
                OobFill::Zero => code.zero(tensor.ty),
                OobFill::NaN => ConstantScalarValue::from_f64(tensor.ty.elem(), f64::NAN).into(),
            };
            let value = code.if_or(is_inside, || code.op(Op::Load, &[tensor, index]), fill);
            code.effect(Op::Store, &[shared, slot, value]);
            self.start_flight(memory, address, CHUNK, transfer.ticket);
        } else {
            code.if_(is_inside, || {
                self.expect_landed(memory, || (address, None));
                code.effect(Op::Store, &[tensor, index, code.op(Op::Load, &[shared, slot])])
            });
        }
    }
}
