//! Finds accesses to shared memory that an asynchronous copy is still using.
//!
//! A copy is made at once, so the race check sees nothing wrong if the unit that started it reads too early, or if
//! `sync_cube` stands in for the wait. With checks, a kernel therefore keeps books in shared memory of its own:
//!
//! - Whatever can be waited for has a *slot*, whose *epoch* goes up when a wait learns something new.
//! - A copy leaves a *ticket*, of slot and epoch, for each granule that it fills or stores.
//! - An access to a granule trips an alarm until the slot's epoch has passed the ticket's.
//!
//! `copy_async` names no barrier. Its slot is the unit's, and `barrier_commit` links that to a barrier's ticket.
//! A unit has another slot for its `tensor_store`s, whose epochs are their groups.

use alloc::vec::Vec;

use refcube_ir::op::Slot;
use refcube_ir::{Attribute, Builtin, Kernel, MatrixLayout, Op, Type, Variable};

use super::Expander;
use super::alarm::Fault;
use super::copy::CHUNK;
use super::window::size_of_array;
use crate::engine::MAX_LANES;

/// The watch on one array, for the copies into it or for those out of it.
#[derive(Clone, Copy)]
struct Watch {
    root: Variable,
    is_source: bool,
    /// In bytes: a power of two that divides the address and size of every such copy.
    granule: u32,
    tickets: Variable,
}

pub struct Books {
    epochs: Variable,
    /// By slot. For a barrier: the phases that had ended at the last wait. For `copy_async`: the ticket of the
    /// barrier that they were last committed to. For stores: the groups so far.
    notes: Variable,
    /// A ticket's epoch is above this many bits of slot. One that outgrows the rest trips no alarm.
    shift: u32,
    has_commits: bool,
    watches: Vec<Watch>,
}

/// A unit's own slots.
#[derive(Clone, Copy)]
enum Own {
    Uncommitted,
    Stores,
}

impl Expander<'_> {
    /// `None` if no copy reaches shared memory.
    pub(super) fn open_books(&self, kernel: &Kernel) -> Option<Books> {
        let (code, mut copied, mut has_commits) = (&self.code, Vec::<(Variable, bool, u32)>::new(), false);
        kernel.body.walk(&mut |it| {
            has_commits |= it.op == Op::BarrierCommit;
            let (array, granule) = match it.op {
                Op::BarrierCopy => (it.operands[2], it.operands[2].ty.alignment() as u32),
                Op::BarrierCopyBulk | Op::TensorLoad => (it.operands[2], CHUNK),
                Op::CopyAsync => {
                    let count = it.operands[4].constant().map_or(1, |count| count.bits as u32);
                    (it.operands[0], count * it.operands[0].ty.size() as u32)
                }
                Op::TensorStore => (it.operands[0], CHUNK),
                _ => return,
            };
            let (root, is_source) = (self.origins.root(array), it.op == Op::TensorStore);
            match copied.iter_mut().find(|known| (known.0, known.1) == (root, is_source)) {
                Some((.., least)) => *least = granule.min(*least),
                None => copied.extend(self.origins.is_shared(root).then_some((root, is_source, granule))),
            }
        });
        if copied.is_empty() {
            return None;
        }
        let [unit, units] = [Builtin::UnitPos, Builtin::CubeDim].map(|it| code.builtin(it));
        let table = |name, length: u32, used: Variable, first: u32| {
            let table = code.shared(name, Type::U32, length, 4);
            code.for_([unit, used, units], |at| self.enter(table, at, first.into()));
            table
        };
        let (slots, used) = (self.slots + 2 * MAX_LANES as u32, code.scaled_sum(units, 2, self.slots.into()));
        let watch = |(root, is_source, granule): (Variable, bool, u32)| {
            let length = size_of_array(root).div_ceil(granule);
            Watch { root, is_source, granule, tickets: table("copy_tickets", length, length.into(), 0) }
        };
        let books = Books {
            epochs: table("copy_epochs", slots, used, 1),
            notes: table("copy_notes", slots, used, 0),
            shift: slots.ilog2() + 1,
            has_commits,
            watches: copied.into_iter().map(watch).collect(),
        };
        code.effect(Op::SyncCube, &[]);
        Some(books)
    }

    /// The books are plain memory, since atomics would order the kernel's own accesses.
    fn enter(&self, table: Variable, at: Variable, value: Variable) {
        self.code.op_with(Op::StoreIfInBounds, &[table, at, value], Attribute::IntendedRace);
    }

    fn look_up(&self, table: Variable, at: Variable) -> Variable {
        self.code.op_with(Op::LoadOr, &[table, at, 0u32.into()], Attribute::IntendedRace)
    }

    fn own_slot(&self, own: Own) -> Variable {
        self.code.scaled_sum(self.code.builtin(Builtin::UnitPos), 2, (self.slots + own as u32).into())
    }

    fn ticket(&self, books: &Books, slot: Variable, epoch: Variable) -> Variable {
        self.code.op(Op::Or, &[self.code.with(Op::Shl, epoch, books.shift), slot])
    }

    fn watch(&self, array: Variable, is_source: bool) -> Option<(&Books, Watch)> {
        let (books, root) = (self.books.as_ref()?, self.origins.root(array));
        Some((books, *books.watches.iter().find(|it| (it.root, it.is_source) == (root, is_source))?))
    }

    /// Visits the granules of a run whose address suits its size.
    fn each_granule(&self, watch: Watch, address: Variable, bytes: Variable, visit: impl FnOnce(Variable)) {
        let (code, shift) = (&self.code, watch.granule.ilog2());
        let first = code.with(Op::Shr, address, shift);
        if bytes.constant().is_some_and(|bytes| (1..=watch.granule.into()).contains(&bytes.bits)) {
            return visit(first);
        }
        let end = code.op(Op::Add, &[address, bytes]);
        let end = code.with(Op::Add, code.with(Op::Min, end, size_of_array(watch.root)), watch.granule - 1);
        code.for_([first, code.with(Op::Shr, end, shift), 1u32.into()], visit);
    }

    /// Notes a copy into `array` that a wait on `slot` ends, or that has no barrier yet.
    pub(super) fn start_filling(
        &self,
        array: Variable,
        address: Variable,
        bytes: Variable,
        slot: Option<Variable>,
    ) {
        self.expect_stored(array, address, bytes);
        let Some((books, watch)) = self.watch(array, false) else { return };
        let slot = slot.unwrap_or_else(|| self.own_slot(Own::Uncommitted));
        let ticket = self.ticket(books, slot, self.look_up(books.epochs, slot));
        self.each_granule(watch, address, bytes, |at| self.enter(watch.tickets, at, ticket));
    }

    /// Notes a copy out of `array`, in this unit's next group.
    pub(super) fn start_storing(&self, array: Variable, address: Variable, bytes: Variable) {
        self.expect_landed(array, address, bytes);
        let Some((books, watch)) = self.watch(array, true) else { return };
        let slot = self.own_slot(Own::Stores);
        let ticket = self.ticket(books, slot, self.code.with(Op::Add, self.look_up(books.notes, slot), 1));
        self.each_granule(watch, address, bytes, |at| self.enter(watch.tickets, at, ticket));
    }

    fn count_up(&self, table: Variable, slot: Variable) {
        self.enter(table, slot, self.code.with(Op::Add, self.look_up(table, slot), 1));
    }

    /// After a wait on a barrier. One for a phase that had ended before ends no flight.
    pub(super) fn land_if_new(&self, slot: Variable, ended: impl FnOnce() -> Variable) {
        let (code, Some(books)) = (&self.code, &self.books) else { return };
        let ended = ended();
        code.if_(code.op(Op::Ne, &[ended, self.look_up(books.notes, slot)]), || {
            self.enter(books.notes, slot, ended);
            self.count_up(books.epochs, slot);
        });
    }

    /// A barrier that is set up again counts its phases from 0.
    pub(super) fn forget_phases(&self, slot: Variable) {
        self.books.iter().for_each(|books| self.enter(books.notes, slot, 0u32.into()));
    }

    /// Leaves it to a wait on `slot` to end this unit's copies that named no barrier.
    pub(super) fn commit_flights(&self, slot: Variable) {
        let Some(books) = &self.books else { return };
        let own = self.own_slot(Own::Uncommitted);
        self.enter(books.notes, own, self.ticket(books, slot, self.look_up(books.epochs, slot)));
        self.count_up(books.epochs, own);
    }

    pub(super) fn commit_stores(&self) {
        self.books.iter().for_each(|books| self.count_up(books.notes, self.own_slot(Own::Stores)));
    }

    /// Ends all but the latest `pending` of this unit's groups.
    pub(super) fn land_stores(&self, pending: Variable) {
        let (code, Some(books)) = (&self.code, &self.books) else { return };
        let slot = self.own_slot(Own::Stores);
        let ended = code.op(Op::SaturatingSub, &[self.look_up(books.notes, slot), pending]);
        let epoch = code.op(Op::Max, &[self.look_up(books.epochs, slot), code.with(Op::Add, ended, 1)]);
        self.enter(books.epochs, slot, epoch);
    }

    /// No copy may be writing these bytes.
    pub(super) fn expect_landed(&self, array: Variable, address: Variable, bytes: Variable) {
        self.watch(array, false)
            .into_iter()
            .for_each(|(books, watch)| self.expect_over(books, watch, address, bytes));
    }

    /// No copy may be reading them.
    pub(super) fn expect_stored(&self, array: Variable, address: Variable, bytes: Variable) {
        self.watch(array, true)
            .into_iter()
            .for_each(|(books, watch)| self.expect_over(books, watch, address, bytes));
    }

    fn expect_over(&self, books: &Books, watch: Watch, address: Variable, bytes: Variable) {
        let code = &self.code;
        let slot = |ticket| code.with(Op::And, ticket, (1 << books.shift) - 1);
        // The slot's epoch, and the ticket's.
        let epochs =
            |ticket| [self.look_up(books.epochs, slot(ticket)), code.with(Op::Shr, ticket, books.shift)];
        self.each_granule(watch, address, bytes, |at| {
            let ticket = self.look_up(watch.tickets, at);
            let [now, then] = epochs(ticket);
            let mut is_early = code.op(Op::Le, &[now, then]);
            if books.has_commits && !watch.is_source {
                let is_own = code.with(Op::Ge, slot(ticket), self.slots);
                let is_latest = code.op(Op::Eq, &[now, code.with(Op::Add, then, 1)]);
                let is_pending = code.op(Op::Le, &epochs(self.look_up(books.notes, slot(ticket))));
                let is_linked = code.op(Op::And, &[code.op(Op::And, &[is_own, is_latest]), is_pending]);
                is_early = code.op(Op::Or, &[is_early, is_linked]);
            }
            let byte = code.op(Op::Max, &[address, code.with(Op::Mul, at, watch.granule)]);
            self.alarm(
                is_early,
                if watch.is_source { Fault::BeingStored } else { Fault::BeingFilled },
                Some((watch.root, byte)),
            );
        });
    }

    /// Goes just after a plain op, which may be an access.
    pub(super) fn watch_access(&self, op: Op, operands: &[Variable], attribute: &Attribute) {
        let code = &self.code;
        for (at, (slots, pair)) in
            op.info().signature.operands.windows(2).zip(operands.windows(2)).enumerate()
        {
            let (array, index) = (pair[0], pair[1]);
            let is_watched = |is_source| self.watch(array, is_source).is_some();
            let is_access =
                slots[0].is_array() && slots[1] == Slot::Index && *attribute != Attribute::IntendedRace;
            if !is_access || !(is_watched(false) || slots[0].is_written() && is_watched(true)) {
                continue;
            }
            let check = |address, count| {
                let bytes = self.bytes(array, count);
                self.expect_landed(array, address, bytes);
                if slots[0].is_written() {
                    self.expect_stored(array, address, bytes);
                }
            };
            let (address, one) = (self.address(array, index), Variable::from(1u32));
            match (op, operands.iter().find_map(Variable::matrix)) {
                // The units answer in turn for the start of each row or column.
                (_, Some(mat)) => {
                    let layout = if let Attribute::Layout(layout) = attribute { *layout } else { mat.layout };
                    let lines = if layout == MatrixLayout::RowMajor { mat.shape().0 } else { mat.shape().1 };
                    let [first, step] = [Builtin::UnitPosPlane, Builtin::PlaneDim].map(|it| code.builtin(it));
                    let stride = self.bytes(array, operands[at + 2]);
                    code.for_([first, lines.into(), step], |line| {
                        check(code.op(Op::Add, &[address, code.op(Op::Mul, &[line, stride])]), one);
                    });
                }
                (Op::CopyRange, _) => check(address, operands[4]),
                (Op::LoadOr | Op::StoreIfInBounds, _) => {
                    code.if_(self.fits(array, address, self.bytes(array, one)), || check(address, one));
                }
                _ => check(address, one),
            }
        }
    }
}
