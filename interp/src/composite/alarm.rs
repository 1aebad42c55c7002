//! Findings that no plain op gives.
//!
//! An alarm is a store through an empty slice, at a line that no source has. The engine counts and orders it like
//! any overrun, and [`Alarms::restate`] then gives it its own words and place.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use refcube_ir::{Finding, FindingKind, Location, Op, Source, Spot, Type, Variable};

use super::Expander;
use crate::features;

/// The line of every alarm. Its column is its number.
const LINE: u32 = u32::MAX - 1;

#[derive(Clone, Copy)]
pub enum Fault {
    /// An op moves bytes past the end.
    Overrun,
    /// An address, or a size, is no multiple of this many bytes.
    Misaligned(u32),
    OddSize(u32),
    /// Of the coordinates at which a tile starts.
    StartInsideChunk,
    NegativeStart,
    StartOutsideCorners,
    /// A copy is still writing the place, or still reading it.
    BeingFilled,
    BeingStored,
    PartialPlane,
}

pub struct Alarm {
    fault: Fault,
    array: Option<String>,
    location: Location,
}

#[derive(Default)]
pub struct Alarms(pub(super) Vec<Alarm>);

impl Expander<'_> {
    /// Reports `fault` where `condition` holds. `place` is an array and a byte in it.
    pub(super) fn alarm(&self, condition: Variable, fault: Fault, place: Option<(Variable, Variable)>) {
        let (code, location) = (&self.code, self.code.location.get());
        code.if_(condition, || {
            let item =
                place.map_or(0u32.into(), |(array, byte)| code.with(Op::Div, byte, array.ty.size() as u32));
            let mut alarms = self.alarms.borrow_mut();
            let nothing = code.op(Op::Slice, &[self.bell(), 0u32.into(), 0u32.into()]);
            code.location.set(Location { line: LINE, column: alarms.len() as u32, ..Location::default() });
            code.effect(Op::Store, &[nothing, item, 0u32.into()]);
            code.location.set(location);
            alarms.push(Alarm { fault, array: place.map(|(array, _)| code.name_of(array)), location });
        });
    }

    fn bell(&self) -> Variable {
        *self.bell.get_or_init(|| self.code.shared("alarm", Type::U32, 1, 4))
    }
}

impl Alarms {
    /// It works in place, within the heap that the findings were granted.
    pub fn restate(&self, findings: &mut Vec<Finding>, sources: &[Source]) {
        let is_alarm = |it: &Finding| features::COMPOSITES && it.at.spot.line == LINE;
        let rank =
            |it: &Finding| (it.kind == FindingKind::OutOfMemory, it.at.spot.line, it.kind, it.at.spot.column);
        // An undefined index is reported at the op's own access too.
        findings.retain(|it| !is_alarm(it) || it.kind == FindingKind::OutOfBounds);
        while let Some(at) = findings.iter().position(is_alarm) {
            let mut finding = findings.remove(at);
            self.0[finding.at.spot.column as usize].word(&mut finding, sources);
            let at = findings.iter().take_while(|known| rank(known) < rank(&finding)).count();
            match findings.get_mut(at).filter(|known| rank(known) == rank(&finding)) {
                Some(known) => known.count = known.count.max(finding.count),
                None => findings.insert(at, finding),
            }
        }
    }
}

impl Alarm {
    fn word(&self, finding: &mut Finding, sources: &[Source]) {
        let (at, array) = (&mut finding.at, self.array.as_deref().unwrap_or_default());
        let has_no_item = matches!(
            self.fault,
            Fault::StartInsideChunk | Fault::NegativeStart | Fault::StartOutsideCorners | Fault::PartialPlane
        );
        at.index = at.index.filter(|_| !has_no_item);
        let (actor, index) = (at.actor.map(|it| format!("{it}")).unwrap_or_default(), at.index.unwrap_or(0));
        let (kind, message, label, help) = match self.fault {
            Fault::Overrun => (
                FindingKind::OutOfBounds,
                format!("an op moves bytes past the end of `{array}` or of its slice"),
                format!("{actor} starts at `{array}[{index}]`"),
                "the whole row or tile must fit",
            ),
            Fault::Misaligned(bytes) => (
                FindingKind::Misaligned,
                format!("this op needs an address in `{array}` that is a multiple of {bytes} bytes"),
                format!("{actor} starts at `{array}[{index}]`"),
                "the index must keep that alignment, and a shared array must declare it with `#[align(..)]`",
            ),
            Fault::OddSize(bytes) => (
                FindingKind::Misaligned,
                format!("a copy to `{array}` does not move a multiple of {bytes} bytes"),
                format!("{actor} starts it at `{array}[{index}]`"),
                "round the count up, or use `barrier_copy`",
            ),
            Fault::StartInsideChunk => (
                FindingKind::Misaligned,
                format!("a tile of `{array}` does not start at a multiple of 16 bytes in its row"),
                format!("{actor} starts this copy"),
                "the last coordinate, times the size of an element, must be a multiple of 16",
            ),
            Fault::NegativeStart => (
                FindingKind::OutOfBounds,
                format!("a store to `{array}` starts at a negative coordinate"),
                format!("{actor} starts this copy"),
                "only a load may start before the tensor",
            ),
            Fault::StartOutsideCorners => (
                FindingKind::OutOfBounds,
                format!("an im2col load of `{array}` starts outside its map's corners"),
                format!("{actor} starts this copy"),
                "along each axis the first pixel lies from `lower` up to the extent plus `upper`",
            ),
            Fault::BeingFilled => (
                FindingKind::Race,
                format!("an access races with an asynchronous copy to `{array}`"),
                format!("{actor} reaches `{array}[{index}]`, and no wait has ended the copy"),
                "wait on the copy's barrier first; a `copy_async` must be committed to it too",
            ),
            Fault::BeingStored => (
                FindingKind::Race,
                format!("a write races with an asynchronous copy from `{array}`"),
                format!("{actor} writes `{array}[{index}]`, and no wait has ended the copy"),
                "the unit that started the store must commit its group, and wait for that first",
            ),
            Fault::PartialPlane => (
                FindingKind::DivergentMatrixOp,
                "an op on matrices in registers is not run by a whole plane of 32 units".into(),
                format!("{actor} is here without such a plane"),
                "every unit of the plane must reach it, and planes must have 32 units",
            ),
        };
        (at.spot, at.variable) = (Spot::new(sources, self.location, label), self.array.clone());
        (finding.kind, finding.message, finding.help) = (kind, message, help.into());
    }
}
