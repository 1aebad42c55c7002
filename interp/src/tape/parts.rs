//! Vectors that a tape never takes apart.
//!
//! Each element of a vector has a register of its own, so a load must deal out what lies side by side in memory, and a
//! store must collect it. But if every element goes through the same ops on its way, it does not matter which register
//! holds which: the first can take the first quarter of a tile's numbers, and so on. A recording tries that, and
//! is of no use if it meets anything else.

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::scalar::Func;
use crate::step::chain::Action;

/// What a register holds, up to which part of a vector it is.
#[derive(Clone, Copy, PartialEq)]
pub struct Content {
    /// Equal for the parts of one vector.
    pub identity: u32,
    /// Its place among them, if the vector is still in the order of memory.
    pub part: Option<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Work {
    Link(Action),
    Step(Func),
}

#[derive(Default)]
pub struct Parts {
    /// Whether loads may leave vectors in the order of memory.
    pub is_allowed: bool,
    pub is_used: bool,
    /// Whether something needed one that was, in the order of lanes.
    pub is_spoilt: bool,
    identities: u32,
    made: HashMap<(Work, SmallVec<u32, 3>), u32>,
}

impl Parts {
    pub fn new(is_allowed: bool) -> Self {
        Self { is_allowed, ..Self::default() }
    }

    pub fn fresh(&mut self) -> Content {
        self.identities += 1;
        Content { identity: self.identities, part: None }
    }

    /// Of `work` on `args`, each with whether it is uniform.
    pub fn result(&mut self, work: Work, args: &[(Content, bool)]) -> Content {
        let Some(part) = args.iter().find_map(|(content, _)| content.part) else { return self.fresh() };
        self.is_spoilt |= !args.iter().all(|&(content, is_uniform)| is_uniform || content.part == Some(part));
        if work == Work::Link(Action::Take) {
            return args[0].0;
        }
        let (key, fresh) = ((work, args.iter().map(|(content, _)| content.identity).collect()), self.fresh());
        Content { identity: *self.made.entry(key).or_insert(fresh.identity), part: Some(part) }
    }

    /// Whether these are all the parts of one vector in the order of memory.
    pub fn are_one(mut parts: impl Iterator<Item = Content>) -> bool {
        let Some(first @ Content { part: Some(0), .. }) = parts.next() else { return false };
        parts.zip(1..).all(|(content, part)| content == Content { part: Some(part), ..first })
    }
}
