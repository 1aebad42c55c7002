//! Elementwise steps without SIMD: one loop serves every op, and calls its scalar function for each lane.

use alloc::boxed::Box;

use super::{Step, step};
use crate::engine::{AXES, Class, Reg, Shape};
use crate::scalar::Func;

pub fn compute(func: Func, [a, b, c]: [Reg; 3], out: Reg, class: Class) -> Box<dyn Step> {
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
