//! Atomic read-modify-writes, lane by lane in rising order.

use alloc::boxed::Box;

use core::ops::Range;

use bytemuck::Pod;
use fearless_simd::Simd;
use num_traits::WrappingAdd;
use refcube_ir::{ElemType, Op};

use super::rows::{read, write};
use super::{Step, Target, items, step};
use crate::engine::{Machine, Mask, Reg, Regs};
use crate::features;
use crate::scalar::{Lane, combiner};
use crate::simd::at_level;

pub fn update<T>(op: Op, elem: ElemType, target: Target, values: Regs, out: Option<Reg>) -> Box<dyn Step>
where
    T: Lane + Pod + PartialEq + WrappingAdd,
{
    let update = Update { op, target, operands: [values[0], values[values.len() - 1]], out };
    let combine = match op {
        Op::AtomicAdd if elem.is_int() => {
            return update.with(|old: T, value, _| Some(old.wrapping_add(&value)));
        }
        Op::AtomicExchange => return update.with(|_, value: T, _| Some(value)),
        Op::AtomicCompareExchange => {
            return update.with(|old: T, expected, new| (old == expected).then_some(new));
        }
        Op::AtomicAdd => Op::Add,
        Op::AtomicSub => Op::Sub,
        Op::AtomicMin => Op::Min,
        Op::AtomicMax => Op::Max,
        Op::AtomicAnd => Op::And,
        Op::AtomicOr => Op::Or,
        _ => Op::Xor,
    };
    let combine = combiner(combine, elem);
    update.with(move |old: T, value, _| Some(T::from_raw(combine.apply(old.to_raw(), value.to_raw(), 0))))
}

fn locate(target: &Target, m: &mut Machine<'_>) -> Mask {
    at_level!(m.program.options.simd, simd => simd.vectorize(#[inline(always)] || target.scatter_any(simd, m)))
}

fn find_items<T: Pod>(target: &Target, m: &mut Machine<'_>) -> Option<Range<usize>> {
    at_level!(m.program.options.simd, simd => simd.vectorize(#[inline(always)] || target.items_to_write::<_, T>(simd, m)))
}

#[derive(Clone, Copy)]
struct Update {
    op: Op,
    target: Target,
    /// The same register twice, unless the op takes two values.
    operands: [Reg; 2],
    out: Option<Reg>,
}

impl Update {
    /// `f` takes the old value and the operands, and gives the new value if there is one to write.
    fn with<T: Lane + Pod + PartialEq>(
        self,
        f: impl Fn(T, T, T) -> Option<T> + Send + Sync + 'static,
    ) -> Box<dyn Step> {
        let has_items = features::SIMD && self.out.is_none() && self.op != Op::AtomicCompareExchange;
        step(move |m| {
            if has_items
                && !m.needs_check(self.target.id)
                && let Some(bytes) = find_items::<T>(&self.target, m)
            {
                let has_changed = items::update(m, &self.target, bytes, self.operands[0], |old, value| {
                    f(old, value, value).unwrap_or(old)
                });
                m.clock += u64::from(has_changed);
                return;
            }
            let reached = locate(&self.target, m);
            if m.program.has_checks() {
                m.check_update_values(&self.target, &reached, self.op, self.operands, self.out);
            }
            let failed = self.apply(m, &reached, &f);
            if let Some(out) = self.out {
                (m.active.mask - reached)
                    .for_each(|lane| m.registers.set(out, lane, T::undefined().to_raw()));
            }
            if m.program.has_checks() && m.races.is_some() {
                m.check_update_order(&self.target, &reached, &failed);
            }
        })
    }

    /// Returns the lanes that wrote nothing.
    #[inline(always)]
    fn apply<T: Lane + Pod + PartialEq>(
        &self,
        m: &mut Machine<'_>,
        reached: &Mask,
        f: &impl Fn(T, T, T) -> Option<T>,
    ) -> Mask {
        let bytes = m.memory.regions[m.routes[self.target.id].view.region].bytes_mut();
        let [(first, first_wrap), (second, second_wrap)] =
            self.operands.map(|reg| m.registers.lanes_and_wrap::<T>(reg));
        let (mut failed, mut has_changed, addresses) = (Mask::NONE, false, &mut m.addresses[..]);
        let (olds, keeps_olds) = (&mut m.olds[..], self.out.is_some());
        reached.for_each(
            #[inline(always)]
            |lane| {
                let (address, value) = (addresses[lane], first[lane & first_wrap]);
                let old = read(bytes, address);
                match f(old, value, second.get(lane & second_wrap).copied().unwrap_or(value)) {
                    Some(new) => {
                        has_changed |= new != old;
                        write(bytes, address, new);
                    }
                    None => failed.insert(lane),
                }
                if keeps_olds {
                    olds[lane] = old.to_raw();
                }
            },
        );
        m.clock += u64::from(has_changed);
        if let Some(out) = self.out {
            let lanes = m.registers.lanes_mut::<T>(out);
            reached.for_each(|lane| lanes[lane] = T::from_raw(olds[lane]));
        }
        failed
    }
}
