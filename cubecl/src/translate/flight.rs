//! Finds accesses to shared memory that an asynchronous copy is still filling.
//!
//! A copy is made at once, so the race check sees nothing wrong if the unit that started it reads too early, or if
//! `sync_cube` stands in for the wait. A second translation therefore keeps books in shared memory of its own:
//!
//! - Whatever can be waited for has a *slot*, whose *epoch* goes up when a wait learns something new.
//! - A copy leaves a *ticket*, of slot and epoch, for each granule that it fills.
//! - An access to a granule whose ticket has the current epoch trips an alarm: a store through an empty slice.
//!
//! `copy_async` names no barrier. Its slot is the unit's, and `commit_copy_async` links that to a barrier's ticket.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use refcube_ir::ElemType::U32;
use refcube_ir::{Attribute, Builtin, Finding, FindingKind, Module, Op, Spot, Variable};

use super::Translator;
use super::memory::{Memory, Pointer};

/// Follows the array's name in that of an alarm's slice.
const ALARM: &str = "_before_its_wait";
/// A ticket's epoch is above its slot. Past 2^16 epochs no ticket matches, so nothing is reported.
const EPOCH_SHIFT: u32 = 16;

/// What a translation learns about its copies.
#[derive(Default)]
pub struct Survey {
    /// By position among the shared arrays: the bytes of a granule, and of the array.
    targets: BTreeMap<usize, (u32, u32)>,
    /// The last one in use. Slot 0 is that of a granule which no copy has filled.
    last_slot: u32,
    commits: bool,
}

impl Survey {
    pub fn has_copies(&self) -> bool {
        !self.targets.is_empty()
    }
}

struct Books {
    epochs: Variable,
    /// For the slot of a shared barrier: how many phases had ended at the last wait.
    phases: Variable,
    /// For the slot of a unit: the ticket of the barrier that it last committed to.
    links: Option<Variable>,
    /// As [`Survey::targets`]: the bytes of a granule, and the tickets.
    tickets: HashMap<usize, (u32, Variable)>,
}

#[derive(Default)]
pub struct Flights {
    pub survey: RefCell<Survey>,
    /// In the order of their declarations, which both translations share.
    pub arrays: RefCell<Vec<Variable>>,
    /// By array of barriers. `None` has the units' own.
    first_slots: RefCell<HashMap<Option<Variable>, u32>>,
    books: std::cell::OnceCell<Books>,
}

fn common_divisor(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}

impl Translator<'_> {
    /// Starts a translation that watches the copies which an earlier one surveyed.
    pub(super) fn open_books(&self, survey: &Survey) {
        let code = &self.code;
        let table = |name, length: u32, first: u32| {
            let table = code.shared(name, U32.into(), length, 4);
            let [unit, units] = [Builtin::UnitPos, Builtin::CubeDim].map(|it| code.builtin(it));
            code.for_([unit, length.into(), units], |at| self.enter(table, at, first.into()));
            table
        };
        let by_slot = |name, first| table(name, survey.last_slot + 1, first);
        let tickets = survey.targets.iter().map(|(&nth, &(granule, bytes))| {
            (nth, (granule, table("copy_tickets", bytes.div_ceil(granule), 0)))
        });
        self.flights.books.get_or_init(|| Books {
            epochs: by_slot("copy_epochs", 1),
            phases: by_slot("copy_phases", 0),
            links: survey.commits.then(|| by_slot("copy_links", 0)),
            tickets: tickets.collect(),
        });
        code.effect(Op::SyncCube, &[]);
    }

    /// The books are plain memory, since atomics would order the kernel's own accesses.
    fn enter(&self, table: Variable, at: Variable, value: Variable) {
        self.code.op_with(Op::StoreIfInBounds, &[table, at, value], Attribute::IntendedRace);
    }

    fn look_up(&self, table: Variable, at: Variable) -> Variable {
        self.code.op_with(Op::LoadOr, &[table, at, 0u32.into()], Attribute::IntendedRace)
    }

    /// The first of `count` new slots.
    fn reserve_slots(&self, count: u32) -> u32 {
        let last = &mut self.flights.survey.borrow_mut().last_slot;
        std::mem::replace(last, last.saturating_add(count)).saturating_add(1)
    }

    /// A new slot for each unit, of which [`Self::unit_slot`] picks one.
    pub(super) fn reserve_unit_slots(&self) -> u32 {
        self.reserve_slots(self.definition.settings.cube_dim.num_elems())
    }

    pub(super) fn unit_slot(&self, first: u32) -> Variable {
        self.code.with(Op::Add, self.code.builtin(Builtin::UnitPos), first)
    }

    /// The slot of this unit's copies that name no barrier.
    pub(super) fn uncommitted_slot(&self) -> Variable {
        let mut slots = self.flights.first_slots.borrow_mut();
        self.unit_slot(*slots.entry(None).or_insert_with(|| self.reserve_unit_slots()))
    }

    pub(super) fn shared_slot(&self, Pointer { memory, position, .. }: Pointer) -> Variable {
        let (mut slots, count) = (self.flights.first_slots.borrow_mut(), memory.root.length().unwrap_or(0));
        let first =
            *slots.entry(Some(memory.root)).or_insert_with(|| self.reserve_slots(count / memory.lanes));
        self.code.with(Op::Add, self.code.op_as(Op::Cast, U32, position), first)
    }

    /// For a copy that starts now, and that a wait on `slot` ends. `None` unless this translation watches.
    pub(super) fn ticket(&self, slot: Variable) -> Option<Variable> {
        let epoch = self.look_up(self.flights.books.get()?.epochs, slot);
        Some(self.code.op(Op::Or, &[self.code.with(Op::Shl, epoch, EPOCH_SHIFT), slot]))
    }

    fn position_of(&self, memory: Memory) -> Option<usize> {
        self.flights.arrays.borrow().iter().position(|&array| array == memory.root)
    }

    fn watch_on(&self, memory: Memory) -> Option<(&Books, u32, Variable)> {
        let books = self.flights.books.get()?;
        books.tickets.get(&self.position_of(memory)?).map(|&(granule, tickets)| (books, granule, tickets))
    }

    /// Notes that a copy fills the run of `size` bytes, aligned to its size, that has the byte at `address`.
    pub(super) fn start_flight(
        &self,
        memory: Memory,
        address: Variable,
        size: u32,
        ticket: Option<Variable>,
    ) {
        let (code, root) = (&self.code, memory.root);
        let Some(nth) = self.position_of(memory) else { return };
        let bytes = root.length().unwrap_or(0).saturating_mul(root.ty.size() as u32);
        let targets = &mut self.flights.survey.borrow_mut().targets;
        targets.entry(nth).and_modify(|(it, _)| *it = common_divisor(*it, size)).or_insert((size, bytes));
        let Some(((_, granule, tickets), ticket)) = self.watch_on(memory).zip(ticket) else { return };
        let first = code.with(Op::Mul, code.with(Op::Div, address, size), size / granule);
        (0..size / granule).for_each(|at| self.enter(tickets, code.with(Op::Add, first, at), ticket));
    }

    /// Ends the flights of `slot`.
    pub(super) fn land(&self, slot: Variable) {
        let Some(&Books { epochs, .. }) = self.flights.books.get() else { return };
        self.enter(epochs, slot, self.code.with(Op::Add, self.look_up(epochs, slot), 1));
    }

    /// After a wait on a shared barrier. One for a phase that had ended before ends no flight.
    pub(super) fn land_if_new(&self, slot: Variable, ended: impl FnOnce() -> Variable) {
        let (code, Some(books)) = (&self.code, self.flights.books.get()) else { return };
        let ended = ended();
        code.if_(code.op(Op::Ne, &[ended, self.look_up(books.phases, slot)]), || {
            self.enter(books.phases, slot, ended);
            self.land(slot);
        });
    }

    /// A barrier that is set up again counts its phases from 0.
    pub(super) fn forget_phases(&self, slot: Variable) {
        self.flights.books.get().inspect(|books| self.enter(books.phases, slot, 0u32.into()));
    }

    /// Leaves it to a wait on `slot` to end this unit's copies that named no barrier.
    pub(super) fn commit_flights(&self, slot: Variable) {
        self.flights.survey.borrow_mut().commits = true;
        let (own, links) = (self.uncommitted_slot(), self.flights.books.get().and_then(|books| books.links));
        links.zip(self.ticket(slot)).inspect(|&(links, ticket)| self.enter(links, own, ticket));
        self.land(own);
    }

    /// Goes just before an access to `memory`. `address` gives its first byte, and whether this unit has one.
    pub(super) fn expect_landed(
        &self,
        memory: Memory,
        address: impl FnOnce() -> (Variable, Option<Variable>),
    ) {
        let (code, Some((books, granule, tickets))) = (&self.code, self.watch_on(memory)) else { return };
        let slot = |ticket| code.with(Op::And, ticket, (1 << EPOCH_SHIFT) - 1);
        let is_behind_by = |ticket, epochs: u32| {
            let then = code.with(Op::Add, code.with(Op::Shr, ticket, EPOCH_SHIFT), epochs);
            code.op(Op::Eq, &[self.look_up(books.epochs, slot(ticket)), then])
        };
        let (address, applies) = address();
        let ticket = self.look_up(tickets, code.with(Op::Div, address, granule));
        let mut is_early = is_behind_by(ticket, 0);
        if let Some(links) = books.links {
            let linked = [is_behind_by(ticket, 1), is_behind_by(self.look_up(links, slot(ticket)), 0)];
            is_early = code.op(Op::Or, &[is_early, code.op(Op::And, &linked)]);
        }
        code.if_(applies.map_or(is_early, |applies| code.op(Op::And, &[is_early, applies])), || {
            let alarm = code.op(Op::Slice, &[tickets, 0u32.into(), 0u32.into()]);
            code.rename(alarm, &format!("{}{ALARM}", code.name_of(memory.root)));
            let item = code.with(Op::Div, address, memory.root.ty.size() as u32);
            code.effect(Op::Store, &[alarm, item, ticket]);
        });
    }
}

/// If `finding` is an alarm in `module`, makes it the race that it stands for, at the access that follows.
pub fn restate_alarm(finding: &mut Finding, module: &Module) {
    let array = finding.at.variable.as_deref().and_then(|name| Some(name.split_once(ALARM)?.0.to_owned()));
    let (FindingKind::OutOfBounds, Some(array), Some(actor), Some(index)) =
        (finding.kind, array, finding.at.actor, finding.at.index)
    else {
        return;
    };
    let mut access = None;
    module.kernels[0].body.walk(&mut |it| {
        let is_access = matches!(it.op, Op::Load | Op::Store | Op::MatrixLoad | Op::MatrixStore);
        if is_access && it.location.line > finding.at.spot.line {
            access.get_or_insert(it.location);
        }
    });
    let label = format!("{actor} reaches `{array}[{index}]`, and no wait has ended the copy");
    finding.at.spot = Spot::new(&module.sources, access.unwrap_or_default(), label);
    finding.kind = FindingKind::Race;
    finding.message = format!("an access races with an asynchronous copy to `{array}`");
    finding.help = "wait on the copy's barrier first; `copy_async` needs `commit_copy_async` too".into();
    finding.at.variable = Some(array);
}
