//! Loads and stores. An affine index moves whole rows; only the rest gathers and scatters.

use alloc::boxed::Box;

use bytemuck::Pod;
use fearless_simd::Simd;
use refcube_ir::{ConstantScalarValue, Op};

use super::rows::{self, read, write};
use super::vectors::{self, Way};
use super::{Footprint, Step, Target, atomic, items, step, wide};
use crate::engine::{Machine, Mask, Reg, Regs, Shape};
use crate::program::{Access, AccessKind, Space};
use crate::scalar::{BLOCK, Lane, with_bits};
use crate::{SimdLevel, features};

pub fn access(
    access: &Access,
    op: Op,
    target: Target,
    values: &[Reg],
    outs: &[Reg],
    level: SimdLevel,
) -> Box<dyn Step> {
    let (values, outs) = (Regs::from(values), Regs::from(outs));
    with_bits!(access.elem.size(), T => match op {
        _ if !access.kind.is_write() => wide!(level, |simd, m| load::<_, T>(simd, m, &target, &outs)),
        _ if access.kind == AccessKind::Write || op == Op::AtomicStore => wide!(level, |simd, m| store::<_, T>(simd, m, &target, &values)),
        _ if !features::ATOMICS => unreachable!("a build without atomics refuses them"),
        _ => atomic::update::<T>(op, access.elem, target, values, outs.first().copied()),
    })
}

// These three are long and the same for every type, so each is compiled once for a level.

#[inline(never)]
fn scatter<S: Simd>(simd: S, m: &mut Machine<'_>, target: &Target) -> Mask {
    simd.vectorize(
        #[inline(always)]
        || target.scatter(simd, m),
    )
}

#[inline(never)]
pub fn check_load<S: Simd>(
    simd: S,
    m: &mut Machine<'_>,
    target: &Target,
    reached: Option<&Mask>,
    outs: &[Reg],
) {
    simd.vectorize(
        #[inline(always)]
        || m.check_load(target, reached, outs),
    );
}

#[inline(never)]
pub fn check_store<S: Simd>(
    simd: S,
    m: &mut Machine<'_>,
    target: &Target,
    reached: Option<&Mask>,
    values: &[Reg],
) {
    simd.vectorize(
        #[inline(always)]
        || m.check_store(target, reached, values),
    );
}

#[inline(always)]
fn load<S: Simd, T: Lane + Pod>(simd: S, m: &mut Machine<'_>, target: &Target, outs: &[Reg]) {
    if !target.find_grid(m) {
        return simd.vectorize(
            #[inline(always)]
            || gather::<S, T>(simd, m, target, outs),
        );
    }
    if m.needs_check(target.id) {
        check_load(simd, m, target, None, outs);
    }
    if outs.len() > 1 && vectors::transfer::<S, T>(simd, m, target, Way::Load, outs) {
        return;
    }
    let route = &m.routes[target.id];
    let mut bytes = m.memory.regions[route.view.region].bytes();
    for &out in outs {
        let is_uniform = m.registers.class(out).shape == Shape::Uniform;
        let lanes = m.registers.lanes_mut::<T>(out);
        match is_uniform {
            true => lanes[..BLOCK].fill(read(bytes, route.grid.base as usize)),
            false => rows::load(simd, lanes, bytes, route, &m.active, &m.geometry),
        }
        bytes = bytes.get(size_of::<T>() * route.view.spread..).unwrap_or_default();
    }
}

#[inline(always)]
fn gather<S: Simd, T: Lane + Pod>(simd: S, m: &mut Machine<'_>, target: &Target, outs: &[Reg]) {
    let is_checked = m.needs_check(target.id);
    if !is_checked && let Some(bytes) = target.items::<T>(outs.len() * size_of::<T>(), m) {
        let is_done = match *outs {
            [out] => items::gather::<S, T>(simd, m, target, bytes, out).is_some(),
            _ => vectors::transfer::<S, T>(simd, m, target, Way::Gather(bytes), outs),
        };
        if is_done {
            return;
        }
    }
    let reached = scatter(simd, m, target);
    let missed = m.active.mask - reached;
    if m.program.has_checks() && (is_checked || !missed.is_empty()) {
        check_load(simd, m, target, Some(&reached), outs);
    }
    let undefined =
        T::from_raw(ConstantScalarValue::undefined(m.program.tables.accesses[target.id].elem).bits);
    let view = m.routes[target.id].view;
    let mut bytes = m.memory.regions[view.region].bytes();
    for &out in outs {
        let is_uniform = m.registers.class(out).shape == Shape::Uniform;
        let lanes = m.registers.lanes_mut::<T>(out);
        if is_uniform {
            lanes.fill(if reached.is_empty() {
                undefined
            } else {
                read(bytes, m.addresses[reached.first()])
            });
        } else {
            gather_lanes(lanes, bytes, &m.addresses, &reached);
            missed.for_each(|lane| lanes[lane] = undefined);
        }
        bytes = bytes.get(size_of::<T>() * view.spread..).unwrap_or_default();
    }
}

#[inline(always)]
fn gather_lanes<T: Pod>(lanes: &mut [T], bytes: &[u8], addresses: &[usize], reached: &Mask) {
    let (Some(last), addresses) = (bytes.len().checked_sub(size_of::<T>()), &addresses[..lanes.len()]) else {
        return;
    };
    reached.for_each(
        #[inline(always)]
        |lane| {
            let address = addresses[lane];
            assert!(address <= last);
            lanes[lane] = bytemuck::pod_read_unaligned(&bytes[address..address + size_of::<T>()]);
        },
    );
}

/// Where lanes share an address, the highest wins.
#[inline(always)]
fn store<S: Simd, T: Lane + Pod + PartialEq>(simd: S, m: &mut Machine<'_>, target: &Target, values: &[Reg]) {
    m.clock += 1;
    let is_recorded =
        cfg!(feature = "std") && m.memory.regions[m.routes[target.id].view.region].stored.is_some();
    if let &[value] = values
        && !target.may_move_rows
        && !is_recorded
        && !m.needs_check(target.id)
        && let Some(bytes) = target.items_to_write::<S, T>(simd, m)
    {
        items::update::<T>(m, target, bytes, value, |_, new| new);
        return;
    }
    let reached = (!target.find_grid(m)).then(|| scatter(simd, m, target));
    if m.needs_check(target.id) {
        check_store(simd, m, target, reached.as_ref(), values);
    }
    if is_recorded {
        record(m, target, reached.as_ref());
    }
    if values.len() > 1 && reached.is_none() && vectors::transfer::<S, T>(simd, m, target, Way::Store, values)
    {
        return;
    }
    let route = &m.routes[target.id];
    let mut bytes = m.memory.regions[route.view.region].bytes_mut();
    for &value in values {
        let (lanes, wrap) = m.registers.lanes_and_wrap::<T>(value);
        match &reached {
            None => rows::store(simd, bytes, lanes, wrap, route, &m.active, &m.geometry),
            Some(reached) => reached.for_each(|lane| write(bytes, m.addresses[lane], lanes[lane & wrap])),
        }
        bytes = bytes.get_mut(size_of::<T>() * route.view.spread..).unwrap_or_default();
    }
}

/// Notes what a helper writes. Without `reached`, the store follows its route's grid.
#[inline(never)]
fn record(m: &mut Machine<'_>, target: &Target, reached: Option<&Mask>) {
    let route = &m.routes[target.id];
    let size = m.program.tables.accesses[target.id].item_size();
    let footprint = Footprint::new(&m.active, reached, route, &m.addresses, size);
    if let Some(stored) = &mut m.memory.regions[route.view.region].stored {
        footprint.for_each_range(&m.geometry, |bytes| _ = stored.insert(bytes));
    }
}

/// Makes the active lanes' copies of a local array unwritten, or their planes' copies of a matrix.
pub fn reset(array: usize) -> Box<dyn Step> {
    step(move |m| {
        let (view, declared) = (m.memory.views[array], &m.program.tables.arrays[array]);
        let (region, has_checks) = (&mut m.memory.regions[view.region], m.program.has_checks());
        if m.active.mask == m.everyone {
            return region.forget(declared.fill, has_checks);
        }
        if matches!(declared.space, Space::Fragment) {
            let size = declared.length * declared.item_size;
            let starts =
                m.geometry.planes(m.active.mask).map(|(lanes, _)| lanes.start / m.geometry.plane_dim * size);
            return starts
                .for_each(|start| region.forget_range(start..start + size, declared.fill, has_checks));
        }
        m.active.mask.for_each_run(m.active.span.clone(), |run| {
            for piece in (0..view.size).step_by(view.lane_stride.max(1)) {
                let start = piece * view.spread;
                region.forget_range(
                    start + run.start * view.lane_stride..start + run.end * view.lane_stride,
                    declared.fill,
                    has_checks,
                );
            }
        });
    })
}
