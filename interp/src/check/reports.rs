//! The words of every report.

use alloc::format;
use alloc::string::String;

use refcube_ir::FindingKind::{self, *};
use refcube_ir::{Location, Severity};

use super::findings::{Draft, Key, Note};
use super::race::Race;
use super::{Cause, Origin};
use crate::engine::{Machine, Mask};
use crate::program::{Access, AccessKind, Space};

/// What an undefined value was used for.
#[derive(Clone, Copy)]
pub enum Use<'a> {
    Branch,
    Index(&'a Access),
    /// With the item of the buffer.
    Store(&'a Access, u64),
}

fn verb(kind: AccessKind) -> &'static str {
    match kind {
        AccessKind::Read => "reads",
        AccessKind::Write => "writes",
        AccessKind::AtomicRead => "atomically reads",
        AccessKind::AtomicWrite => "atomically writes",
    }
}

fn count(number: impl Into<u64>, noun: &str) -> String {
    let number = number.into();
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn error(kind: FindingKind, location: Location) -> Key {
    Key { location, severity: Severity::Error, kind }
}

pub fn out_of_memory(location: Location) -> (Key, Draft) {
    let draft = Draft {
        message: "the heap ran out, so the launch's results and findings are incomplete".into(),
        at: Note { location, ..Note::default() },
        related: None,
        help: "free some memory, or use smaller cubes, `Checks::Bounds` or a sink for `printf`",
    };
    (error(OutOfMemory, location), draft)
}

impl Machine<'_> {
    /// Drafts the words only for the first occurrence, which `lane` had.
    fn report(&mut self, key: Key, lane: usize, times: usize, draft: impl FnOnce(&Self) -> Draft) {
        let turn = self.turn + (lane / self.geometry.units) as u64;
        // Shadow state that lacks something would give false alarms.
        if !self.is_starved()
            && !self.findings.count(key, turn, times)
            && self.findings.has_room(self.program.report_size, &mut self.room)
        {
            let draft = draft(self);
            self.findings.add(key, turn, times, draft);
        }
    }

    /// "Unit 3 of cube 0 `does`".
    fn note(&self, location: Location, lane: usize, does: &str) -> Note {
        let actor = self.geometry.actor(self.turn, lane);
        Note { location, label: format!("{actor} {does}"), actor: Some(actor), ..Note::default() }
    }

    fn access_note(&self, access: &Access, lane: usize, name: &str, index: u64) -> Note {
        let note = self.note(access.location, lane, &format!("{} `{name}[{index}]`", verb(access.kind)));
        Note { variable: Some(name.into()), index: Some(index), ..note }
    }

    /// `offset` is that of a slice, in bytes.
    pub fn report_out_of_bounds(
        &mut self,
        access: &Access,
        lanes: Mask,
        index: u64,
        limit: u64,
        offset: Option<u64>,
    ) {
        self.report(error(OutOfBounds, access.location), lanes.first(), lanes.count(), |m| {
            let (name, array, items) =
                (&access.name, &m.program.tables.arrays[access.array], count(limit, "item"));
            let size = m.memory.views[access.array].size as u64;
            let room = offset.map(|offset| size.saturating_sub(offset) / access.item_size() as u64);
            let message = match room {
                Some(room) if room <= limit => format!(
                    "index {index} is past the end of `{name}`, which has {items} within `{}`",
                    array.name
                ),
                _ => format!("index {index} is past the end of `{name}`, which has {items}"),
            };
            let help = match access.kind {
                AccessKind::Read => {
                    "guard the load with a branch, or use `load_or`; `select` loads both its operands"
                }
                _ => "guard the access with a branch, or use `store_if_in_bounds` for a plain store",
            };
            Draft { message, at: m.access_note(access, lanes.first(), name, index), related: None, help }
        });
    }

    pub fn report_misaligned(&mut self, access: &Access, lanes: Mask, index: u64, offset: u64) {
        self.report(error(Misaligned, access.location), lanes.first(), lanes.count(), |m| {
            let (name, needed, array) =
                (&access.name, access.alignment, &m.program.tables.arrays[access.array]);
            let (why, help) = if array.alignment < needed {
                (
                    format!("`{}` is aligned to {}", array.name, array.alignment),
                    "raise the array's `#[align(..)]`",
                )
            } else {
                let start = m.memory.views[access.array].start as u64 + offset;
                (
                    format!("it starts at byte {start} of `{}`", array.name),
                    "start the slice at a multiple of the view's item size",
                )
            };
            let message = format!("`{name}` must be aligned to {needed} bytes, but {why}");
            Draft { message, at: m.access_note(access, lanes.first(), name, index), related: None, help }
        });
    }

    pub fn report_undefined(
        &mut self,
        how: Use<'_>,
        location: Location,
        lane: usize,
        times: usize,
        origin: Origin,
    ) {
        let arrays = &self.program.tables.arrays;
        let is_from_buffer = matches!(origin.cause, Cause::Unwritten { array, .. } if matches!(arrays[array].space, Space::Global(_)));
        let is_copy = matches!(how, Use::Store(..)) && is_from_buffer && origin.is_unchanged;
        let severity = if is_copy { Severity::Warning } else { Severity::Error };
        self.report(Key { location, severity, kind: UndefinedValue }, lane, times, |m| {
            let (message, at) = match how {
                Use::Branch => {
                    ("an undefined value decides a branch".into(), m.note(location, lane, "branches on it"))
                }
                Use::Index(access) => {
                    let at = Note {
                        variable: Some(access.name.clone()),
                        ..m.note(location, lane, "indexes with it")
                    };
                    (format!("an undefined value decides an index of `{}`", access.name), at)
                }
                Use::Store(access, index) => {
                    let (name, what) = (
                        &arrays[access.array].name,
                        if is_copy { "unwritten memory is copied" } else { "an undefined value is written" },
                    );
                    (format!("{what} to `{name}`"), m.access_note(access, lane, name, index))
                }
            };
            let (birth, help) = m.birth(origin);
            Draft {
                message,
                at,
                related: Some(birth),
                help: if is_copy { "the copy counts as unwritten too" } else { help },
            }
        });
    }

    fn birth(&self, Origin { cause, location, .. }: Origin) -> (Note, &'static str) {
        let (why, help) = match cause {
            Cause::Unwritten { array, index } => {
                let name = &self.program.tables.arrays[array].name;
                let label = format!("it comes from `{name}[{index}]`, which is unwritten");
                let note =
                    Note { location, label, actor: None, variable: Some(name.clone()), index: Some(index) };
                return (note, "write the memory first, or drop the value with `select`");
            }
            Cause::Declared => {
                ("here, where nothing gives it a value", "assign it on every path before it is used")
            }
            Cause::OutOfBounds => ("this load, which is a fault", "mend that load first"),
            Cause::Division => (
                "this division by 0, or of `MIN` by -1",
                "test the divisor first, or drop the result with `select`",
            ),
            Cause::Shift => (
                "this shift by the type's width or more",
                "mask the amount, or drop the result with `select`",
            ),
            Cause::FloatToInt => {
                ("this cast of a float that its integer cannot hold", "use `cast_sat`, which clamps")
            }
            Cause::Shuffle => (
                "this shuffle from a unit that is inactive or outside the plane",
                "shuffle where the source unit runs too, or drop the result with `select`",
            ),
            Cause::Broadcast => ("this broadcast, whose units name different sources", "use `plane_shuffle`"),
        };
        (Note { location, label: format!("it comes from {why}"), ..Note::default() }, help)
    }

    pub fn report_race(&mut self, id: usize, kind: AccessKind, region: usize, race: Race) {
        let tables = &self.program.tables;
        let (access, other) = (&tables.accesses[id], &tables.accesses[race.other.access()]);
        if let Some(observer) = &mut self.observer {
            race.bytes
                .iter()
                .for_each(|&byte| observer.race(self.memory.regions[region].name, self.cube, byte));
        }
        let key = match race.is_same_value {
            true => Key { location: access.location, severity: Severity::Warning, kind: SameValueRace },
            false => error(Race, access.location),
        };
        // Two places that race both ways round make one report.
        let mirrored = Key { location: other.location, ..key };
        let key = if self.findings.pairs(mirrored, access.location) { mirrored } else { key };
        self.report(key, race.lane, 1, |m| {
            let side = |access: &Access, kind, actor, when: &str| {
                let (array, view) = (&tables.arrays[access.array], &m.memory.views[access.array]);
                let index = ((race.address - view.start) / array.item_size) as u64;
                let label = format!("{actor} {} `{}[{index}]`{when}", verb(kind), array.name);
                Note { location: access.location, label, actor: Some(actor), variable: Some(array.name.clone()), index: Some(index) }
            };
            let (actor, earlier) = (m.geometry.actor(m.turn, race.lane), m.geometry.actor(race.other.cube, race.other.unit.into()));
            let name = &tables.arrays[access.array].name;
            let plane = |unit: u32| unit as usize / m.geometry.plane_dim;
            let (who, help) = match () {
                () if actor.cube != earlier.cube => ("two cubes", "barriers do not order cubes: use atomics, with `fence()` before the signal and after the wait"),
                () if plane(actor.unit) == plane(earlier.unit) => ("two units of one plane", "put `sync_plane()` or `sync_cube()` between them; a plane does not run in lockstep"),
                () => ("two planes", "put `sync_cube()` between them"),
            };
            let is_one_place = access.location == other.location || kind.is_atomic() || race.other.kind.is_atomic();
            let help = match (race.is_same_value, is_one_place && (kind.is_write() || m.memory.regions[region].is_global)) {
                (true, _) => "let one unit write it, or mark the access `#[allow(race)]`",
                (false, true) => "give each unit a location of its own, or make every access to it atomic",
                (false, false) => help,
            };
            let message = if race.is_same_value { format!("{who} race on `{name}`, with one value") } else { format!("{who} race on `{name}`") };
            let related = side(other, race.other.kind, earlier, ", and nothing orders the two");
            Draft { message, at: side(access, kind, actor, ""), related: Some(related), help }
        });
    }

    pub fn report_divergent_barrier(&mut self, location: Location, arrived: Mask) {
        let mates = self.geometry.plane_mates(arrived) - arrived;
        let (severity, missing) = if mates.is_empty() {
            (Severity::Warning, self.everyone - arrived)
        } else {
            (Severity::Error, mates)
        };
        self.report(Key { location, severity, kind: DivergentBarrier }, 0, 1, |m| {
            let (message, help) = match severity {
                Severity::Error => (
                    "part of a plane is missing at this barrier",
                    "move the barrier out of the branch, so that whole planes reach it",
                ),
                Severity::Warning => (
                    "whole planes are missing at this barrier",
                    "CUDA counts them as arrived, but other APIs need every unit to reach the same barrier",
                ),
            };
            let does =
                format!("does not reach it with the {} that do", count(arrived.count() as u64, "unit"));
            Draft {
                message: message.into(),
                at: m.note(location, missing.first(), &does),
                related: None,
                help,
            }
        });
    }

    /// If the plane `is_whole`, it is the operands that differ.
    pub fn report_divergent_matrix_op(&mut self, location: Location, lanes: Mask, is_whole: bool) {
        self.report(error(DivergentMatrixOp, location), lanes.first(), 1, |m| {
            let (message, does) = match is_whole {
                true => (
                    "the units of a plane give this matrix op different operands",
                    "and its plane disagree".into(),
                ),
                false => (
                    "part of a plane is missing at this matrix op",
                    format!("runs it with {} of {} units", lanes.count(), m.geometry.plane_dim),
                ),
            };
            let help =
                "a whole plane must run a matrix op together, with the same offset, stride and scalars";
            Draft { message: message.into(), at: m.note(location, lanes.first(), &does), related: None, help }
        });
    }

    pub fn report_unreachable(&mut self, location: Location) {
        let lanes = self.active.mask;
        self.report(error(Unreachable, location), lanes.first(), lanes.count(), |m| Draft {
            message: "`unreachable` is reached".into(),
            at: m.note(location, lanes.first(), "gets here"),
            related: None,
            help: "a compiler may assume that this never runs: handle the case",
        });
    }

    /// `barrier` is where other units wait for these.
    pub fn report_deadlock(&mut self, location: Location, lanes: Mask, barrier: Option<(Location, Mask)>) {
        self.report(error(Deadlock, location), lanes.first(), 1, |m| Draft {
            message: "every unit of a cube waits, and none can go on".into(),
            at: m.note(location, lanes.first(), "waits in this loop for a value that nothing can change"),
            related: barrier
                .map(|(location, lanes)| m.note(location, lanes.first(), "waits for it at this barrier")),
            help: "a cube may wait only on its own running units and on earlier cubes",
        });
    }

    pub fn report_out_of_fuel(&mut self, location: Location) {
        let lane = self.active.span.start;
        self.report(error(OutOfFuel, location), lane, 1, |m| Draft {
            message: format!("a cube has used up its fuel of {}", count(m.program.options.fuel, "op")),
            at: m.note(location, lane, "is still running here"),
            related: None,
            help: "if the loop is meant to run this long, give it more with `--fuel`",
        });
    }
}
