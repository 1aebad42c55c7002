//! Copies through tensor maps, as loops in the unit that starts them.

use alloc::vec::Vec;

use refcube_ir::ElemType::{I32, I64, TF32, U16, U32};
use refcube_ir::{ConstantScalarValue, MapFormat, Op, Variable};

use super::Expander;
use super::alarm::Fault;
use super::copy::CHUNK;

/// The NaN that a load gives outside the tensor, as far as its type has bits.
const NAN_FILL: u64 = 0x7ff7_7ff7_7ff7_7ff7;
/// What the address of a tile is a multiple of.
const TILE_ALIGNMENT: u32 = 128;
/// More than shared memory holds, and too few to wrap an address.
const MOST_BYTES: u32 = 1 << 24;

/// A copy between a tensor and a tile of shared memory. Coordinates are i64, outermost first.
struct Transfer<'a> {
    format: &'a MapFormat,
    is_load: bool,
    tensor: Variable,
    /// The extent and stride of each axis.
    axes: Vec<[Variable; 2]>,
    /// The whole array that the tile is in.
    shared: Variable,
    /// In bytes: where the tile is in that, how much is copied, and how much of that is one row.
    address: Variable,
    bytes: u32,
    row: u32,
}

impl Expander<'_> {
    pub(super) fn load_tile(&self, operands: &[Variable]) {
        let (barrier, transfer) = (self.barrier(operands), self.transfer(&operands[2..], true));
        self.each_run(&transfer, |address, bytes| {
            self.start_filling(operands[2], address, bytes, Some(barrier.slot))
        });
        self.complete_bytes(barrier, transfer.bytes.into());
    }

    pub(super) fn store_tile(&self, operands: &[Variable]) {
        let transfer = self.transfer(operands, false);
        self.each_run(&transfer, |address, bytes| self.start_storing(operands[0], address, bytes));
    }

    /// Visits the address and size of each part of shared memory that the tile takes.
    fn each_run(&self, transfer: &Transfer, visit: impl FnOnce(Variable, Variable)) {
        if transfer.row >= transfer.format.swizzle {
            return visit(transfer.address, transfer.bytes.into());
        }
        self.code.repeat((transfer.bytes / CHUNK).into(), |nth| {
            visit(self.place_in_tile(transfer, self.code.with(Op::Mul, nth, CHUNK)), CHUNK.into());
        });
    }

    /// The address of the byte that has this many of the copy before it.
    fn place_in_tile(
        &self,
        &Transfer { format, address, row, .. }: &Transfer,
        mut offset: Variable,
    ) -> Variable {
        let code = &self.code;
        if row < format.swizzle {
            offset = code.scaled_sum(
                code.with(Op::Div, offset, row),
                format.swizzle,
                code.with(Op::Rem, offset, row),
            );
        }
        let address = code.op(Op::Add, &[address, offset]);
        if format.swizzle == 0 {
            return address;
        }
        // The low bits of a 128-byte line's number change the order of the chunks in it.
        code.op(
            Op::Xor,
            &[address, code.with(Op::And, code.with(Op::Shr, address, 3), format.swizzle - CHUNK)],
        )
    }

    /// Makes the copy that `(tile, at, map, coordinates..)` names.
    fn transfer(&self, operands: &[Variable], is_load: bool) -> Transfer<'_> {
        let (code, tile) = (&self.code, operands[0]);
        let map = self.origins.tensor_map(operands[2]).expect("it was verified");
        let (format, tensor) = (map.format, map.buffer);
        let wide = |number: &Variable| code.op_as(Op::Cast, I64, *number);
        let strides = map.strides.iter().map(wide).chain([1i64.into()]);
        let mut axes: Vec<_> = map.extents.iter().map(wide).zip(strides).map(<[_; 2]>::from).collect();
        let size = tensor.ty.size() as u32;
        let (bytes, row) = (
            format.counts().fold(size, u32::saturating_mul).min(MOST_BYTES),
            format.tile[format.tile.len() - 1] * size,
        );
        let (address, shared) = (self.address(tile, operands[1]), self.whole(tile, tensor.ty));
        self.expect_room(tile, address, bytes.div_ceil(row) * row.max(format.swizzle));
        self.expect_aligned(tile, address, TILE_ALIGNMENT);
        // The pattern goes by address, and repeats after 8 of its rows.
        self.expect_declared(tile, address, 8 * format.swizzle);

        let (corner, offsets) = operands[3..].split_at(axes.len());
        let [corner, offsets] = [(corner, I32), (offsets, U16)].map(|(numbers, elem)| {
            numbers.iter().map(|&it| wide(&code.op_as(Op::Cast, elem, it))).collect::<Vec<_>>()
        });
        if !is_load {
            self.widen_rows(&mut axes, size);
        }
        let transfer = Transfer { format, is_load, tensor, axes, shared, address, bytes, row };
        self.expect_valid_start(&transfer, &corner);
        match format.is_im2col() {
            true => self.copy_column(&transfer, &corner, &offsets),
            false => self.copy_box(&transfer, &corner, Vec::new(), 0u32.into()),
        }
        transfer
    }

    /// A store writes whole chunks, so it goes on into a row's padding. Where there is none, no GPU takes the map.
    fn widen_rows(&self, axes: &mut [[Variable; 2]], size: u32) {
        let (code, [outer @ .., [extent, _]]) = (&self.code, axes) else { return };
        let per_chunk = i64::from(CHUNK / size);
        let whole = code.with(Op::And, code.with(Op::Add, *extent, per_chunk - 1), -per_chunk);
        *extent = outer
            .last()
            .map_or(whole, |&[_, pitch]| code.op(Op::Min, &[whole, code.op(Op::Max, &[*extent, pitch])]));
    }

    /// The hardware traps on any other.
    fn expect_valid_start(
        &self,
        &Transfer { format, tensor, is_load, ref axes, .. }: &Transfer,
        corner: &[Variable],
    ) {
        let (code, place) = (&self.code, Some((tensor, 0u32.into())));
        let within_chunk = code.with(Op::And, corner[corner.len() - 1], CHUNK / tensor.ty.size() as u32 - 1);
        self.alarm(code.with(Op::Ne, within_chunk, 0), Fault::StartInsideChunk, place);
        for &at in corner.iter().filter(|_| !is_load) {
            self.alarm(code.with(Op::Lt, at, 0), Fault::NegativeStart, place);
        }
        for (axis, (&lower, &upper)) in (1..).zip(format.lower.iter().zip(&format.upper)) {
            let end = code.with(Op::Add, axes[axis][0], upper);
            let sides = [code.with(Op::Lt, corner[axis], lower), code.op(Op::Ge, &[corner[axis], end])];
            self.alarm(code.op(Op::Or, &sides), Fault::StartOutsideCorners, place);
        }
    }

    /// Copies the part of a box whose outer coordinates are `outer`, and which is the `nth` such part.
    fn copy_box(&self, transfer: &Transfer, corner: &[Variable], outer: Vec<Variable>, nth: Variable) {
        let (code, axis) = (&self.code, outer.len());
        let Some(count) = transfer.format.counts().nth(axis) else {
            return self.copy_element(transfer, &outer, nth);
        };
        code.repeat(count.into(), |at| {
            let coordinate =
                code.scaled_sum(code.op_as(Op::Cast, I64, at), transfer.format.step(axis), corner[axis]);
            self.copy_box(
                transfer,
                corner,
                [outer, [coordinate].into()].concat(),
                code.scaled_sum(nth, count, at),
            );
        });
    }

    /// Walks the pixels between the map's corners from `start`, row after row and image after image.
    fn copy_column(&self, transfer: &Transfer, start: &[Variable], offsets: &[Variable]) {
        let (code, last, tile) = (&self.code, start.len() - 1, &transfer.format.tile);
        let pixel: Vec<_> = start[..last].iter().map(|&first| code.var(first.ty, Some(first))).collect();
        code.repeat(tile[0].into(), |row| {
            let shifted =
                pixel[1..].iter().zip(offsets).map(|(&at, &offset)| code.op(Op::Add, &[at, offset]));
            let outer: Vec<_> = [pixel[0]].into_iter().chain(shifted).collect();
            code.repeat(tile[1].into(), |channel| {
                let inner = code.op(Op::Add, &[start[last], code.op_as(Op::Cast, I64, channel)]);
                self.copy_element(
                    transfer,
                    &[&outer[..], &[inner]].concat(),
                    code.scaled_sum(row, tile[1], channel),
                );
            });
            self.next_pixel(transfer, &pixel);
        });
    }

    fn next_pixel(&self, transfer: &Transfer, pixel: &[Variable]) {
        let (code, axis, format) = (&self.code, pixel.len() - 1, transfer.format);
        code.assign(pixel[axis], code.with(Op::Add, pixel[axis], format.step(axis)));
        if axis > 0 {
            let end = code.with(Op::Add, transfer.axes[axis][0], format.upper[axis - 1]);
            code.if_(code.op(Op::Ge, &[pixel[axis], end]), || {
                code.assign(pixel[axis], Variable::integer(I64, format.lower[axis - 1]));
                self.next_pixel(transfer, &pixel[..axis]);
            });
        }
    }

    /// To nearest even, unlike a cast.
    fn round_tf32(&self, value: Variable) -> Variable {
        let (code, bits) = (&self.code, self.code.op_as(Op::Reinterpret, U32, value));
        let is_nan = code.with(Op::Gt, code.with(Op::And, bits, i32::MAX), f32::INFINITY.to_bits());
        let half = code.with(Op::Add, code.with(Op::And, code.with(Op::Shr, bits, 13), 1), 0xfff);
        let rounded = code.op(Op::Select, &[is_nan, (u32::MAX >> 1).into(), code.op(Op::Add, &[bits, half])]);
        code.op_as(Op::Reinterpret, TF32, code.with(Op::And, rounded, !0x1fff_u32))
    }

    /// Outside the tensor, a load gives the map's fill and a store does nothing.
    fn copy_element(&self, transfer: &Transfer, coordinates: &[Variable], nth: Variable) {
        let (code, &Transfer { format, tensor, shared, .. }) = (&self.code, transfer);
        let (mut is_inside, mut index) = (ConstantScalarValue::bool(true).into(), 0i64.into());
        for (&at, &[extent, stride]) in coordinates.iter().zip(&transfer.axes) {
            let fits = code.op(Op::And, &[code.with(Op::Ge, at, 0), code.op(Op::Lt, &[at, extent])]);
            is_inside = code.op(Op::And, &[is_inside, fits]);
            index = code.op(Op::Add, &[index, code.op(Op::Mul, &[at, stride])]);
        }
        let (index, size) = (code.op_as(Op::CastSat, code.index_type, index), tensor.ty.size() as u32);
        let place = code.with(Op::Div, self.place_in_tile(transfer, code.with(Op::Mul, nth, size)), size);
        if transfer.is_load {
            let elem = tensor.ty.elem();
            let fill = match format.fills_nan {
                true => ConstantScalarValue { elem, bits: NAN_FILL & elem.mask() }.into(),
                false => code.zero(tensor.ty),
            };
            let load = || code.op(Op::Load, &[tensor, index]);
            let value =
                code.if_or(is_inside, || if elem == TF32 { self.round_tf32(load()) } else { load() }, fill);
            code.effect(Op::Store, &[shared, place, value]);
        } else {
            code.if_(is_inside, || {
                code.effect(Op::Store, &[tensor, index, code.op(Op::Load, &[shared, place])])
            });
        }
    }
}
