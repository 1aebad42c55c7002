//! Turns a kernel into a [`Program`].
//!
//! `expand` builds a `graph` of scalar nodes and finds which values are uniform or affine. `schedule` hoists,
//! shares and drops nodes, `allocate` gives them registers, and `emit` makes a step of each, or of each `chain`.

mod allocate;
mod chain;
mod emit;
mod expand;
mod graph;
mod ragged;
mod schedule;

use alloc::vec::Vec;

pub use graph::Source;
use refcube_ir::{Interface, VerifiedKernel, pass};

use self::graph::Kind;
use crate::check::ReportSize;
use crate::program::{ENTRY, Program};
use crate::scalar::printf;
use crate::{Checks, CubeOrder, Engine, Options, SimdLevel, features};

/// The choices that every stage needs.
#[derive(Clone, Copy)]
struct Settings {
    is_fast: bool,
    has_checks: bool,
    has_probes: bool,
    is_batched: bool,
    level: SimdLevel,
}

impl Settings {
    /// The level of elementwise steps, unless they are scalar loops.
    fn vector_level(self) -> Option<SimdLevel> {
        self.is_fast.then_some(self.level)
    }
}

pub fn lower(verified: VerifiedKernel<'_>, options: Options, has_probes: bool) -> Program {
    let mut kernel = verified.get().clone();
    pass::to_versioned(&mut kernel);
    let (is_fast, has_checks) = (options.engine == Engine::Fast, options.checks == Checks::All);
    // Without SIMD a batch would only take more memory.
    let is_batched = features::SIMD
        && is_fast
        && !has_checks
        && options.cube_order == CubeOrder::Forward
        && expand::fuel::is_independent(&kernel.body);
    let mut settings = Settings { is_fast, has_checks, has_probes, is_batched, level: options.simd };
    let (mut graph, mut tables) = expand::expand(verified.module(), &kernel, settings);
    if is_batched {
        // A batch must be known not to run out of fuel, since its later cubes would have started by then. Only the
        // schedule shows that.
        schedule::schedule(&mut graph);
        let mut nodes = graph.blocks[ENTRY..].iter().flat_map(|block| &block.nodes);
        if nodes.any(|node| matches!(node.kind, Kind::Budget(_))) {
            settings.is_batched = false;
            (graph, tables) = expand::expand(verified.module(), &kernel, settings);
        }
    }
    // On a small heap, the kernel's copy makes way for the later stages.
    let (interface, entry_cost) = (Interface::of(&kernel), expand::fuel::cost(&kernel.body));
    drop(kernel);
    if is_fast && !settings.is_batched {
        schedule::schedule(&mut graph);
    }
    let mut registers = allocate::allocate(&mut graph, is_fast);
    let native_operations = graph
        .blocks
        .iter()
        .flat_map(|block| &block.nodes)
        .filter_map(|node| Some((node.location, graph.native_name(node)?)))
        .collect();
    let printf_size =
        graph.blocks.iter().flat_map(|block| &block.nodes).fold(0, |most, node| match &node.kind {
            Kind::Printf(format) => printf::memory_needed(&format.0, &format.1).max(most),
            _ => most,
        });
    let emit::Code { blocks, steps, flows, roles, chain_ops } =
        emit::emit(graph, &tables, &mut registers, settings);
    Program {
        report_size: ReportSize::new(&interface.name, &tables, &verified.module().sources),
        printf_size,
        interface,
        options,
        blocks,
        steps,
        flows,
        roles,
        chain_ops: if features::TAPES { chain_ops } else { Vec::new() },
        native_operations,
        batch_lanes: if settings.is_batched { registers.batch_lanes() } else { 0 },
        registers: registers.classes,
        tables,
        sources: verified.module().sources.clone(),
        entry_cost,
    }
}
