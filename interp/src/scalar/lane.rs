//! The Rust types that registers hold, and how sixteen lanes of each lie in one.

use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{mask8x16, u8x16};

/// The lanes in a block, which is the least that a SIMD step works on.
pub const BLOCK: usize = 16;

pub trait Lane: Copy + Send + Sync + 'static {
    type Block: Pod;

    fn unpack<S: Simd>(simd: S, block: Self::Block) -> [Self; BLOCK];
    fn pack<S: Simd>(simd: S, lanes: [Self; BLOCK]) -> Self::Block;
    fn get(block: &Self::Block, lane: usize) -> Self;

    /// The lane's bits must be zero so far.
    fn set(self, block: &mut Self::Block, lane: usize);

    /// From zero-extended bits; higher ones are dropped.
    fn from_raw(bits: u64) -> Self;
    fn to_raw(self) -> u64;

    #[inline(always)]
    fn undefined() -> Self {
        Self::from_raw(refcube_ir::ConstantScalarValue::undefined(refcube_ir::ElemType::U64).bits)
    }
}

macro_rules! numbers {
    ($($number:ty: $bits:ty),*) => {$(
        impl Lane for $number {
            type Block = [Self; BLOCK];

            #[inline(always)]
            fn unpack<S: Simd>(_: S, block: Self::Block) -> [Self; BLOCK] {
                block
            }

            #[inline(always)]
            fn pack<S: Simd>(_: S, lanes: [Self; BLOCK]) -> Self::Block {
                lanes
            }

            #[inline(always)]
            fn get(block: &Self::Block, lane: usize) -> Self {
                block[lane % BLOCK]
            }

            #[inline(always)]
            fn set(self, block: &mut Self::Block, lane: usize) {
                block[lane % BLOCK] = self;
            }

            #[inline(always)]
            fn from_raw(bits: u64) -> Self {
                bytemuck::cast(bits as $bits)
            }

            #[inline(always)]
            fn to_raw(self) -> u64 {
                bytemuck::cast::<Self, $bits>(self).into()
            }
        }
    )*};
}
numbers!(u8: u8, i8: u8, u16: u16, i16: u16, u32: u32, i32: u32, f32: u32, u64: u64, i64: u64, f64: u64);

/// A bit for each lane, so that a condition is already a mask.
impl Lane for bool {
    type Block = u16;

    #[inline(always)]
    fn unpack<S: Simd>(simd: S, block: u16) -> [bool; BLOCK] {
        let bytes = mask8x16::from_bitmask(simd, block.into()).to_vector().to_array();
        let mut lanes = [false; BLOCK];
        for lane in 0..BLOCK {
            lanes[lane] = bytes[lane] < 0;
        }
        lanes
    }

    #[inline(always)]
    fn pack<S: Simd>(simd: S, lanes: [bool; BLOCK]) -> u16 {
        u8x16::load_array(simd, bytemuck::cast(lanes)).simd_gt(0).to_bitmask() as u16
    }

    #[inline(always)]
    fn get(block: &u16, lane: usize) -> bool {
        block >> lane & 1 != 0
    }

    #[inline(always)]
    fn set(self, block: &mut u16, lane: usize) {
        *block |= u16::from(self) << lane;
    }

    #[inline(always)]
    fn from_raw(bits: u64) -> Self {
        bits != 0
    }

    #[inline(always)]
    fn to_raw(self) -> u64 {
        self.into()
    }
}

/// An absent operand.
impl Lane for () {
    type Block = ();

    #[inline(always)]
    fn unpack<S: Simd>(_: S, (): ()) -> [(); BLOCK] {
        [(); BLOCK]
    }

    fn pack<S: Simd>(_: S, _: [(); BLOCK]) {}

    fn get((): &(), _: usize) {}

    fn set(self, (): &mut (), _: usize) {}

    fn from_raw(_: u64) {}

    fn to_raw(self) -> u64 {
        0
    }
}
