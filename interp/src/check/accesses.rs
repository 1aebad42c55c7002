//! What the checks do at each load, store, atomic and barrier.

use core::ops::Range;

use refcube_ir::{Location, Op};

use super::race::{Site, Touch};
use super::reports::Use;
use super::{Cause, Origin};
use crate::engine::{Active, Geometry, Machine, Mask, Reg, View};
use crate::features;
use crate::program::{Access, AccessKind};
use crate::step::{Footprint, Route, Target};

/// An access whose addresses are known.
struct Located<'a> {
    access: &'a Access,
    /// Its position in the table of accesses.
    id: usize,
    view: View,
    /// The lanes that are in bounds, unless all that are active are.
    reached: Option<&'a Mask>,
}

impl Located<'_> {
    fn mask(&self, m: &Machine<'_>) -> Mask {
        *self.reached.unwrap_or(&m.active.mask)
    }
    /// The bytes of one vector element of a lane's item.
    fn element(&self, m: &Machine<'_>, lane: usize, element: usize) -> Range<usize> {
        let is_on_grid = features::SIMD && self.reached.is_none();
        let item =
            if is_on_grid { m.routes[self.id].grid.address(lane, &m.geometry) } else { m.addresses[lane] };
        let start = item + element * self.access.elem.size() * self.view.spread;
        start..start + self.access.elem.size()
    }

    /// The item of the array, not of any slice, that holds `address`.
    fn index(&self, m: &Machine<'_>, lane: usize, address: usize) -> u64 {
        let byte = (address - self.view.start - lane * self.view.lane_stride) / self.view.spread;
        (byte / m.program.tables.arrays[self.access.array].item_size) as u64
    }

    /// Visits all touched bytes. The elements of a local vector lie apart.
    #[cfg_attr(feature = "simd", inline(always))]
    fn for_each_range(
        &self,
        active: &Active,
        route: &Route,
        addresses: &[usize],
        geometry: &Geometry,
        mut visit: impl FnMut(Range<usize>),
    ) {
        let (size, parts) = if self.view.spread == 1 {
            (self.access.item_size(), 1)
        } else {
            (self.access.elem.size(), self.access.width)
        };
        let footprint = Footprint::new(active, self.reached, route, addresses, size);
        for skip in (0..parts).map(|part| part * size * self.view.spread) {
            footprint.for_each_range(geometry, |range| visit(range.start + skip..range.end + skip));
        }
    }

    fn origin(&self, m: &Machine<'_>, lane: usize, element: usize) -> Option<Origin> {
        let bytes = self.element(m, lane, element);
        let cause = || Cause::Unwritten { array: self.access.array, index: self.index(m, lane, bytes.start) };
        m.memory.regions[self.view.region]
            .unwritten
            .origin(bytes.clone(), || Origin::new(cause(), self.access.location))
    }
}

impl<'a> Machine<'a> {
    /// Without `reached`, the access follows its route's grid.
    #[cfg_attr(feature = "simd", inline(always))]
    fn locate<'b>(&mut self, target: &Target, reached: Option<&'b Mask>) -> Located<'b>
    where
        'a: 'b,
    {
        let access = &self.program.tables.accesses[target.id];
        if self.taint.is_on {
            self.require_defined_index(target, access);
        }
        Located { access, id: target.id, view: self.routes[target.id].view, reached }
    }

    #[cfg_attr(feature = "simd", inline(always))]
    fn reads_unwritten(&mut self, at: &Located<'_>) -> bool {
        let region = &mut self.memory.regions[at.view.region];
        if !region.is_global {
            region.unwritten.refresh();
        }
        let mut found = false;
        if !region.unwritten.is_clean() {
            at.for_each_range(&self.active, &self.routes[at.id], &self.addresses, &self.geometry, |range| {
                found |= region.unwritten.bytes.intersects(range)
            });
        }
        found
    }

    /// Whether an access that is in bounds has anything to do with shadow state.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn needs_check(&self, access: usize) -> bool {
        let route = &self.routes[access];
        self.program.has_checks()
            && !route.is_settled
            && (self.taint.is_on
                || route.is_watched
                || self.observer.is_some()
                || !self.memory.regions[route.view.region].unwritten.is_clean())
    }

    /// Runs before the load.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn check_load(&mut self, target: &Target, reached: Option<&Mask>, outs: &[Reg]) {
        let at = self.locate(target, reached);
        self.show(&at);
        let is_unwritten = self.reads_unwritten(&at);
        if is_unwritten || self.taint.is_on || reached.is_some_and(|reached| *reached != self.active.mask) {
            self.taint_loaded(&at, is_unwritten, outs);
        }
        if self.routes[target.id].is_watched {
            self.check_order(&at, &[]);
        }
    }

    #[inline(never)]
    fn taint_loaded(&mut self, at: &Located<'_>, is_unwritten: bool, outs: &[Reg]) {
        for (element, &out) in outs.iter().enumerate() {
            self.taint.define(out, self.active.mask);
            if is_unwritten {
                at.mask(self).for_each(|lane| self.taint.set(out, lane, at.origin(self, lane, element)));
            }
            if !at.access.is_lenient {
                self.taint.add(
                    out,
                    self.active.mask - at.mask(self),
                    Origin::new(Cause::OutOfBounds, at.access.location),
                );
            }
        }
    }

    /// Runs before the store.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn check_store(&mut self, target: &Target, reached: Option<&Mask>, values: &[Reg]) {
        let at = self.locate(target, reached);
        self.show(&at);
        let unwritten = &mut self.memory.regions[at.view.region].unwritten;
        if !unwritten.is_clean() {
            at.for_each_range(&self.active, &self.routes[at.id], &self.addresses, &self.geometry, |range| {
                unwritten.define(range)
            });
        }
        if self.taint.is_on {
            for (element, &value) in values.iter().enumerate() {
                let undefined = self.taint.undefined(value) & at.mask(self);
                undefined.for_each(|lane| {
                    self.store_undefined(&at, lane, element, self.taint.origin(value, lane))
                });
            }
        }
        if self.routes[target.id].is_watched {
            self.check_order(&at, values);
        }
    }

    #[cfg_attr(feature = "simd", inline(always))]
    fn show(&mut self, at: &Located<'_>) {
        let Some(observer) = self.observer.take() else { return };
        let region = &self.memory.regions[at.view.region];
        for lane in at.mask(self).lanes() {
            let (actor, start) = (self.geometry.actor(self.turn, lane), at.element(self, lane, 0).start);
            if at.access.kind.is_write() && region.is_global {
                observer.write(region.name, actor, start..start + at.access.item_size());
            }
            if at.access.kind.is_atomic() {
                observer.atomic(region.name, actor, start);
            }
        }
        self.observer = Some(observer);
    }

    /// An undefined value in a buffer is a fault, and leaves the place unwritten.
    fn store_undefined(&mut self, at: &Located<'_>, lane: usize, element: usize, origin: Option<Origin>) {
        let bytes = at.element(self, lane, element);
        let index = at.index(self, lane, bytes.start);
        let region = &mut self.memory.regions[at.view.region];
        match origin {
            Some(origin) if region.is_global => {
                region.unwritten.forget(bytes);
                self.report_undefined(Use::Store(at.access, index), at.access.location, lane, 1, origin);
            }
            _ => region.unwritten.set(bytes, origin),
        }
    }

    /// Runs before a read-modify-write.
    pub fn check_update_values(
        &mut self,
        target: &Target,
        reached: &Mask,
        op: Op,
        operands: [Reg; 2],
        out: Option<Reg>,
    ) {
        let at = self.locate(target, Some(reached));
        self.show(&at);
        let is_unwritten = self.reads_unwritten(&at);
        if !is_unwritten && !self.taint.is_on && *reached == self.active.mask {
            return;
        }
        self.taint_loaded(&at, false, out.as_slice());
        reached.for_each(|lane| {
            let old = at.origin(self, lane, 0);
            let given = operands.iter().find_map(|&operand| self.taint.origin(operand, lane));
            out.into_iter().for_each(|out| self.taint.set(out, lane, old));
            self.store_undefined(
                &at,
                lane,
                0,
                if op == Op::AtomicExchange { given } else { old.or(given).map(Origin::mixed) },
            );
        });
    }

    /// Runs after a read-modify-write. The lanes that `failed` only read.
    pub fn check_update_order(&mut self, target: &Target, reached: &Mask, failed: &Mask) {
        let access = &self.program.tables.accesses[target.id];
        let Route { view, is_watched, .. } = self.routes[target.id];
        let Some(races) = self.races.as_mut().filter(|_| is_watched) else {
            return;
        };
        let is_global = self.memory.regions[view.region].is_global;
        reached.for_each(|lane| {
            races.clocks.atomic(
                Site { region: view.region, address: self.addresses[lane], is_global },
                lane,
                true,
                !failed.contains(lane),
            )
        });
        for (lanes, kind) in
            [(*reached - *failed, AccessKind::AtomicWrite), (*failed, AccessKind::AtomicRead)]
        {
            self.check_races(&Located { access, id: target.id, view, reached: Some(&lanes) }, kind, &[]);
        }
    }

    #[cfg_attr(feature = "simd", inline(always))]
    fn check_order(&mut self, at: &Located<'_>, values: &[Reg]) {
        let kind = at.access.kind;
        if features::ATOMICS && kind.is_atomic() {
            let is_global = self.memory.regions[at.view.region].is_global;
            at.mask(self).for_each(|lane| {
                let site =
                    Site { region: at.view.region, address: at.element(self, lane, 0).start, is_global };
                self.races
                    .iter_mut()
                    .for_each(|it| it.clocks.atomic(site, lane, !kind.is_write(), kind.is_write()));
            });
        }
        self.check_races(at, kind, values);
    }

    #[cfg_attr(feature = "simd", inline(always))]
    fn check_races(&mut self, at: &Located<'_>, kind: AccessKind, values: &[Reg]) {
        let Some(races) = &mut self.races else { return };
        let (id, size) = (at.id, at.access.item_size());
        let footprint = Footprint::new(&self.active, at.reached, &self.routes[id], &self.addresses, size);
        let touch = Touch { id, kind, footprint };
        if touch.footprint.lanes.span.is_empty() || races.admit(at.view.region, &touch, &self.geometry) {
            return;
        }
        let (size, registers) = (at.access.elem.size(), &self.registers);
        let written = |lane: usize, byte: usize| {
            values.get(byte / size).map_or(0, |&reg| registers.get(reg, lane) >> (8 * (byte % size)))
        };
        let mut found = races.examine(
            at.view.region,
            &touch,
            &written,
            &self.memory,
            &self.geometry,
            &self.program.tables,
        );
        found.drain(..).for_each(|race| self.report_race(id, kind, at.view.region, race));
    }

    /// Each group of `arrived` stands at a barrier, and every other unit has ended.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn pass_barrier(&mut self, arrived: impl IntoIterator<Item = (Location, Mask)>) {
        if let Some(races) = &mut self.races {
            races.barrier();
        }
        for (location, lanes) in arrived {
            if lanes != self.everyone {
                self.report_divergent_barrier(location, lanes);
            }
        }
    }

    #[inline(never)]
    pub fn require_defined_condition(&mut self, condition: Reg, location: Location) {
        self.require_defined([condition].into_iter(), Use::Branch, location);
    }

    #[inline(never)]
    fn require_defined_index(&mut self, target: &Target, access: &Access) {
        self.require_defined(target.registers(), Use::Index(access), access.location);
    }

    fn require_defined(
        &mut self,
        registers: impl Iterator<Item = Reg> + Clone,
        how: Use<'_>,
        location: Location,
    ) {
        let lanes =
            registers.clone().fold(Mask::NONE, |any, reg| any | self.taint.undefined(reg)) & self.active.mask;
        let origin = registers.into_iter().find_map(|reg| self.taint.origin(reg, lanes.first()));
        if let Some(origin) = origin.filter(|_| !lanes.is_empty()) {
            self.report_undefined(how, location, lanes.first(), lanes.count(), origin);
        }
    }
}
