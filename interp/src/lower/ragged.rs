//! Finds the loops that are [sums over ragged ranges](crate::step::ragged).

use alloc::boxed::Box;

use refcube_ir::{ElemType, Op};

use super::graph::{Graph, Kind, Loop, Node, Sum, Val, Vals};
use crate::engine::Shape;
use crate::program::Exit;
use crate::step::ragged::can_sum;

/// Each argument in a body is looked for among its results.
const MOST_NODES: usize = 64;

pub fn find(graph: &mut Graph) {
    for own in 2..graph.loops.len() {
        let Some(node) = sum(graph, &graph.loops[own]) else { continue };
        let Loop { preheader, last_block, .. } = graph.loops[own];
        graph.blocks[preheader].nodes.push(node);
        // Each is then a step of its own.
        graph.blocks[last_block].nodes.iter_mut().rev().take(2).for_each(|node| node.action = None);
    }
}

fn sum(graph: &Graph, Loop { preheader, last_block, carried, .. }: &Loop) -> Option<Node> {
    // A head, the block that leaves, and the body.
    let (head, body) = (&graph.blocks[preheader + 1], &graph.blocks[*last_block]);
    let (&[counter, sum], [test], [terms @ .., add, count]) = (&**carried, &*head.nodes, &*body.nodes) else {
        return None;
    };
    let Exit::Repeat { cost, location, .. } = body.exit else { return None };
    let is =
        |node: &Node, op| matches!(node.kind, Kind::Compute(it) if (it.op, it.ty) == (op, ElemType::U32));
    let is_counted = *last_block == preheader + 3
        && matches!(head.exit, Exit::Branch { condition, yes, .. } if (condition, yes) == (test.outs[0], *last_block))
        && (is(test, Op::Lt) && test.args[0] == counter)
        && (is(count, Op::Add) && (count.args[0], count.outs[0]) == (counter, counter))
        && graph.values[count.args[1] as usize].constant == Some(1);
    let Kind::Compute(func) = add.kind else { return None };
    if !is_counted || terms.len() > MOST_NODES || add.outs[0] != sum || !can_sum(func) {
        return None;
    }
    let (end, addends): (_, Vals) =
        (test.args[1], add.args.iter().copied().filter(|&arg| arg != sum).collect());
    let is_made = |value: &Val| *value == counter || terms.iter().any(|node| node.outs.contains(value));
    let is_varying = |value: &Val| graph.shape(*value) == Shape::Varying;
    // What is not made from the counter must be the same in every lane, and the same in every round.
    let is_common = |value: &Val| graph.shape(*value) == Shape::Uniform && !carried.contains(value);
    let is_term = |node: &Node| {
        (node.is_pure() || matches!(node.kind, Kind::Access { op: Op::Load | Op::LoadOr, .. }))
            && node.args.iter().all(|arg| is_made(arg) || is_common(arg))
    };
    let is_sum = addends.len() + 1 == add.args.len()
        && (func.op == Op::Add || add.args[2] == sum)
        && addends.iter().all(|addend| is_made(addend) && is_varying(addend))
        && [counter, end, sum].iter().all(is_varying)
        && !carried.contains(&end)
        && terms.iter().all(is_term)
        // The counter's last value is not kept.
        && graph.blocks[preheader + 2].nodes.iter().all(|node| !node.args.contains(&counter));
    is_sum.then(|| {
        let loads = terms.iter().filter_map(|node| match node.kind {
            Kind::Access { id, .. } => Some(id),
            _ => None,
        });
        let terms = [addends[0], addends[addends.len() - 1]];
        let kind = Kind::Sum(Box::new(Sum { func, terms, body: *last_block, loads: loads.collect(), cost }));
        Node::new(kind, &[counter, end, sum], &[], location)
    })
}
