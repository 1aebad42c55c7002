//! Collects findings: one for each place in the source, with a count.

use alloc::collections::BinaryHeap;
use alloc::string::String;
use alloc::vec::Vec;

use hashbrown::HashMap;
use refcube_ir::{Actor, Evidence, Finding, FindingKind, Location, Severity, Source, Spot};

use super::reports::out_of_memory;
use crate::program::{Program, Tables};
use crate::room::{self, Room, block};

/// One side of a finding.
#[derive(Default)]
pub struct Note {
    pub location: Location,
    pub label: String,
    pub actor: Option<Actor>,
    pub variable: Option<String>,
    pub index: Option<u64>,
}

/// The words of a finding.
#[derive(Default)]
pub struct Draft {
    pub message: String,
    pub at: Note,
    pub related: Option<Note>,
    pub help: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub location: Location,
    pub severity: Severity,
    pub kind: FindingKind,
}

struct Entry {
    key: Key,
    /// The turn of the cube that the draft is about.
    turn: u64,
    count: u64,
    draft: Draft,
}

/// The most heap that a kernel's findings take: to word one, or to hand some over.
#[derive(Clone, Copy)]
pub struct ReportSize {
    fixed: usize,
    each: usize,
}

impl ReportSize {
    pub fn new(kernel: &str, tables: &Tables, sources: &[Source]) -> Self {
        /// The words of a finding and the blocks that hold them, without names and source lines.
        const WORDS: usize = 1024;
        let names = tables.arrays.iter().map(|it| &it.name).chain(tables.accesses.iter().map(|it| &it.name));
        let (name, mut fixed, mut place) = (names.map(String::len).max().unwrap_or(0), 0, 0);
        for Source { name, text } in sources {
            let (lines, longest) =
                text.lines().fold((0, 0), |(lines, most), it| (lines + 1, it.len().max(most)));
            fixed += block::<&str>(lines) + block::<Vec<&str>>(1);
            place = place.max(name.len() + longest);
        }
        Self { fixed, each: WORDS + size_of::<Finding>() + kernel.len() + 16 * name + 2 * place }
    }

    pub fn of(self, findings: usize) -> usize {
        self.each.saturating_mul(findings).saturating_add(self.fixed)
    }
}

#[derive(Default)]
pub struct Findings {
    entries: Vec<Entry>,
    by_key: HashMap<Key, usize>,
}

impl Findings {
    /// Counts `times` more of a known finding. False if it is new, or if `turn` is the first cube to show it.
    pub fn count(&mut self, key: Key, turn: u64, times: usize) -> bool {
        let Some(&known) = self.by_key.get(&key) else { return false };
        let entry = &mut self.entries[known];
        if turn >= entry.turn {
            entry.count += times as u64;
        }
        turn >= entry.turn
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Whether one more can be worded and added.
    pub fn has_room(&mut self, size: ReportSize, room: &mut Room) -> bool {
        let Self { entries, by_key } = self;
        room.grants(|| if entries.is_empty() { entries.try_reserve_exact(1) } else { entries.try_reserve(1) })
            && room.grants(|| by_key.try_reserve(1))
            && room.has(size.each)
    }

    pub fn add(&mut self, key: Key, turn: u64, times: usize, draft: Draft) {
        let known = *self.by_key.entry(key).or_insert(self.entries.len());
        let before = self.entries.get(known).map_or(0, |entry| entry.count);
        let entry = Entry { key, turn, count: before + times as u64, draft };
        if known == self.entries.len() { self.entries.push(entry) } else { self.entries[known] = entry }
    }

    /// Whether the finding at `key` is a race with the access at `other`.
    pub fn pairs(&self, key: Key, other: Location) -> bool {
        let related = self.by_key.get(&key).and_then(|&known| self.entries[known].draft.related.as_ref());
        related.is_some_and(|related| related.location == other)
    }

    /// The last says that memory ran out, if the launch `is_starved`, or if not all of these fit.
    pub fn finish<'a>(mut self, program: &'a Program, mut is_starved: bool) -> Vec<Finding> {
        if self.is_empty() && !is_starved {
            return Vec::new();
        }
        let is_outranked = |key: Key| {
            let error = Key { kind: FindingKind::Race, severity: Severity::Error, ..key };
            key.kind == FindingKind::SameValueRace && self.by_key.contains_key(&error)
        };
        self.entries.retain(|entry| !is_outranked(entry.key));
        let fits = |count| room::hold(program.report_size.of(count)).is_some();
        while room::IS_GUARDED
            && !fits(self.entries.len() + usize::from(is_starved))
            && self.entries.pop().is_some()
        {
            is_starved = true;
        }
        // Within a line by kind, which puts a bad load before what became of its value. A heap sorts with
        // a tenth of the code.
        let rank = |(at, &Entry { key, .. })| (key.location.file, key.location.line, key.kind, key, at);
        let order: BinaryHeap<_> = self.entries.iter().enumerate().map(rank).collect();
        let split = |Source { text, .. }: &'a Source| {
            let mut lines = Vec::with_capacity(text.lines().count());
            lines.extend(text.lines());
            lines
        };
        let lines: Vec<Vec<&str>> = program.sources.iter().map(split).collect();
        let evidence = |Note { location, label, actor, variable, index }: Note| {
            let Location { file, line, column, length } = location;
            let text = lines.get(file as usize).and_then(|lines| lines.get((line as usize).checked_sub(1)?));
            let file =
                program.sources.get(file as usize).map(|source| source.name.clone()).unwrap_or_default();
            let spot = Spot { file, line, column, length, text: text.map(|&text| text.into()), label };
            Evidence { spot, actor, variable, index }
        };
        let finding = |key: Key, count, draft: Draft| Finding {
            kind: key.kind,
            severity: key.severity,
            message: draft.message,
            kernel: program.interface.name.clone(),
            at: evidence(draft.at),
            related: draft.related.map(evidence),
            count,
            help: draft.help.into(),
        };
        let mut findings = Vec::with_capacity(order.len() + usize::from(is_starved));
        for (.., at) in order.into_sorted_vec() {
            let Entry { key, count, draft, .. } = &mut self.entries[at];
            findings.push(finding(*key, *count, core::mem::take(draft)));
        }
        if is_starved {
            let (key, draft) = out_of_memory(program.tables.location);
            findings.push(finding(key, 1, draft));
        }
        findings
    }
}
