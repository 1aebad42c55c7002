//! [`proptest`] strategies, with the feature `proptest`.
//!
//! ```
//! use proptest::prelude::*;
//! use refcube_conformance::trial::{Fate, try_one};
//! use refcube_conformance::{generate::Generator, strategy};
//! use refcube_ir::Backend;
//!
//! let backend = refcube_interp::Interpreter::default();
//! let generator = Generator::new(backend.device(), Default::default())?;
//! proptest!(ProptestConfig::with_cases(8), |(program in strategy::programs(generator))| {
//!     prop_assert_eq!(try_one(&backend, Default::default(), &program), Fate::Agreed);
//! });
//! # Ok::<(), refcube_ir::Error>(())
//! ```

use proptest::prelude::*;
use proptest::strategy::{NewTree, ValueTree};
use proptest::test_runner::TestRunner;
use refcube_ir::{ConstantScalarValue, ElemType, Type};

use crate::Program;
use crate::generate::Generator;
use crate::shrink::Shrinker;
use crate::suite::{edges, sweep};

/// The generator's programs. They shrink op by op, and stay free of faults as they do.
pub fn programs(generator: Generator) -> impl Strategy<Value = Program> {
    Programs(generator)
}

/// Every element type.
pub fn elem_types() -> impl Strategy<Value = ElemType> {
    prop::sample::select(&ElemType::ALL[..])
}

/// The types that a value can have: scalars, packed types, and vectors of both.
pub fn types() -> impl Strategy<Value = Type> {
    (prop::sample::select(sweep::storage_types()), 1..=8u32)
        .prop_map(|(storage, width)| Type::Data(storage, width))
}

/// Values of `elem`: as often an edge value as any bits.
pub fn values(elem: ElemType) -> impl Strategy<Value = ConstantScalarValue> {
    prop_oneof![prop::sample::select(edges::of(elem)), 0..=elem.mask()]
        .prop_map(move |bits| ConstantScalarValue { elem, bits })
}

#[derive(Debug)]
struct Programs(Generator);

struct Tree {
    current: Program,
    /// From the first failure on.
    shrinker: Option<Shrinker>,
    /// Whether `current` is a proposal, and not the smallest program that is known to fail.
    is_proposal: bool,
}

impl Strategy for Programs {
    type Tree = Tree;
    type Value = Program;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        Ok(Tree { current: self.0.from_seed(runner.rng().next_u64()), shrinker: None, is_proposal: false })
    }
}

impl Tree {
    /// Moves to the next proposal, or back to the best once there is none. True if that is another program.
    fn advance(&mut self) -> bool {
        let Some(shrinker) = &mut self.shrinker else { return false };
        let proposal = shrinker.propose();
        let was_proposal = std::mem::replace(&mut self.is_proposal, proposal.is_some());
        self.current = proposal.unwrap_or_else(|| shrinker.best().clone());
        was_proposal || self.is_proposal
    }
}

impl ValueTree for Tree {
    type Value = Program;

    fn current(&self) -> Program {
        self.current.clone()
    }

    fn simplify(&mut self) -> bool {
        match &mut self.shrinker {
            None => self.shrinker = Shrinker::new(self.current.clone(), Default::default()).ok(),
            Some(shrinker) if std::mem::take(&mut self.is_proposal) => shrinker.accept(self.current.clone()),
            Some(_) => return false,
        }
        self.advance()
    }

    fn complicate(&mut self) -> bool {
        self.is_proposal && self.advance()
    }
}
