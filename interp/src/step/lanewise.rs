//! Elementwise steps for a build without SIMD: one loop serves every op, and calls its scalar function.

use alloc::boxed::Box;

use super::{Step, step};
use crate::engine::{ACTIVE, AXES, Class, Reg, Shape};
use crate::scalar::Func;

pub fn compute(func: Func, args: &[Reg], out: Reg, class: Class) -> Box<dyn Step> {
    let [a, b, c] = core::array::from_fn(|position| args.get(position).copied().unwrap_or(ACTIVE));
    let function = func.on_bits();
    step(move |m| {
        let registers = &mut m.registers;
        let mut apply = |place| {
            let bits =
                function.apply(registers.get(a, place), registers.get(b, place), registers.get(c, place));
            if class.shape == Shape::Uniform {
                registers.fill(out, bits)
            } else {
                registers.set(out, place, bits)
            }
        };
        match class.shape {
            Shape::Uniform => apply(0),
            Shape::Affine => (0..=AXES).for_each(apply),
            Shape::Varying => m.active.mask.for_each(apply),
        }
    })
}
