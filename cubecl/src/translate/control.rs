//! Branches, loops, cube barriers and printing.

use cubecl_ir::dialect::branch::{IfOp, RangeLoopOp, SwitchOp, WhileOp};
use cubecl_ir::dialect::general::PrintfOp;
use cubecl_ir::dialect::synchronization::{SyncOp, SyncScope};
use cubecl_ir::prelude::Ptr;
use pliron::basic_block::BasicBlock;
use refcube_ir::{Attribute, Op, Variable};

use super::{Meaning, Result, Source, Translator, unknown};

impl Translator<'_> {
    /// A block that may not run, so what it frees counts only inside it.
    fn nested(&self, block: Ptr<BasicBlock>) -> Option<Variable> {
        let freed = self.freed.borrow().len();
        let handed = self.block(block);
        self.freed.borrow_mut().truncate(freed);
        handed
    }

    pub(super) fn control(&self, source: Source, name: &str) -> Result<()> {
        let (ctx, code) = (self.ctx, &self.code);
        let operands = self.operands(source, 0)?;
        let region = |block| code.statements(&[], || _ = self.nested(block));
        match name {
            "if" => {
                let branch = self.typed::<IfOp>(source)?;
                let blocks = [branch.then_block(ctx), branch.else_block(ctx)];
                match operands[0].constant() {
                    // What follows a `break` or `return` arrives under a test of its flag.
                    Some(known) => _ = self.block(blocks[usize::from(known.bits == 0)]),
                    None => code.control(Op::If, &operands, blocks.map(region).into(), Attribute::None),
                }
            }
            "switch" => {
                let (switch, mask) = (self.typed::<SwitchOp>(source)?, operands[0].ty.elem().mask());
                let (cases, mut regions): (_, Vec<_>) = (switch.cases(ctx).into_iter())
                    .map(|(case, block)| (vec![case.value().to_u64() & mask], region(block)))
                    .unzip();
                regions.push(region(switch.default_block(ctx)));
                code.control(Op::Switch, &operands, regions, Attribute::Cases(cases));
            }
            "range_loop" => {
                let range = self.typed::<RangeLoopOp>(source)?;
                code.for_([operands[0], operands[1], operands[2]], |counter| {
                    self.define(range.iter_var(ctx), Meaning::Value(counter));
                    self.nested(range.loop_body(ctx));
                });
            }
            "while" => {
                let repeat = self.typed::<WhileOp>(source)?;
                code.while_(
                    || self.nested(repeat.before_block(ctx)),
                    || _ = self.nested(repeat.after_block(ctx)),
                );
            }
            "unreachable" => code.effect(Op::Unreachable, &[]),
            "sync" => match self.typed::<SyncOp>(source)?.scope(ctx).0 {
                SyncScope::Unit => {}
                SyncScope::Plane => code.effect(Op::SyncPlane, &[]),
                SyncScope::Cube => code.effect(Op::SyncCube, &[]),
                SyncScope::Device => code.effect(Op::SyncStorage, &[]),
            },
            "sync_async_proxy" => code.effect(Op::SyncAsyncProxy, &[]),
            "printf" => {
                let format = self.typed::<PrintfOp>(source)?.format_string(ctx).as_str().into();
                code.op_with(Op::Printf, &operands, Attribute::Format(format));
            }
            _ => return unknown(),
        }
        Ok(())
    }
}
