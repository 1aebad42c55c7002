//! Masked reads.
//!
//! CubeCL spells one as `select(mask, list[index * mask], other)`, or with a clamped index. Taken literally,
//! every masked unit would read the first or last item, and race with whoever writes it.

use cubecl_ir::dialect::OperationPtrExt;
use cubecl_ir::prelude::{Typed, Value};
use pliron::linked_list::LinkedList;
use refcube_ir::{Op, Type, Variable};

use super::{Meaning, Result, Source, Translator};

impl Translator<'_> {
    /// The value that `value` is only a copy of.
    pub(super) fn original(&self, value: Value) -> Value {
        self.operands_of(value, "cube.copy").map_or(value, |copied| self.original(copied[0]))
    }

    /// The scalar condition that `mask` repeats in each element.
    fn scalar_mask(&self, mask: Value) -> Option<Value> {
        let mask = self.operands_of(mask, "vector.broadcast").map_or(mask, |repeated| repeated[0]);
        (self.type_of(mask) == Ok(Type::BOOL)).then_some(mask)
    }

    /// Whether `index` is kept in bounds by a mask or a clamp.
    fn is_guarded(&self, index: Value) -> bool {
        let index = self.original(index);
        let is_mask = |&factor: &Value| {
            let cast = self.operands_of(self.original(factor), "cube.cast");
            cast.is_some_and(|from| self.ty(from[0].get_type(self.ctx)) == Ok(Type::BOOL))
        };
        self.operands_of(index, "math.i_mul").is_some_and(|factors| factors.iter().any(is_mask))
            || ["cmp.u_min", "cube.select"].iter().any(|name| self.operands_of(index, name).is_some())
    }

    /// The `select` that is the only reader of `value`, and takes it where its condition holds.
    fn selector(&self, value: Value) -> Option<Source> {
        let [only] = value.uses(self.ctx)[..] else { return None };
        let user = only.user_op();
        match &*self.name(user) {
            "cube.copy" => self.selector(user.result(self.ctx)),
            "cube.select" if only.find_index(self.ctx) == 1 => {
                self.scalar_mask(user.operand(self.ctx, 0)).map(|_| user)
            }
            _ => None,
        }
    }

    /// Whether `load` is half of a masked read, with nothing before the other half that could change memory.
    pub(super) fn is_masked(&self, load: Source) -> bool {
        let index = self
            .operands_of(load.operand(self.ctx, 0), "memory.index")
            .and_then(|parts| self.through_slice(parts[0], parts[1]).map(|(_, index)| index));
        let select =
            index.filter(|&index| self.is_guarded(index)).and_then(|_| self.selector(load.result(self.ctx)));
        let only_computes = |source: &Source| {
            source.opt_result(self.ctx).is_some()
                && !["atomic.", "barrier.", "plane."]
                    .iter()
                    .any(|dialect| self.name(*source).starts_with(dialect))
        };
        select.is_some_and(|select| {
            std::iter::successors(Some(load), |source| source.deref(self.ctx).get_next())
                .take_while(only_computes)
                .any(|source| source == select)
        })
    }

    pub(super) fn select(&self, source: Source, ty: Type) -> Result<Variable> {
        let (mask, then) = (source.operand(self.ctx, 0), source.operand(self.ctx, 1));
        let mask = self.value(self.scalar_mask(mask).unwrap_or(mask))?;
        let otherwise = self.downcast(self.operand(source, 2)?, ty);
        Ok(match self.meaning(then)? {
            Meaning::Masked(pointer) => self.code.if_or(mask, || self.load(pointer), otherwise),
            _ => self.code.op(Op::Select, &[mask, self.value(then)?, otherwise]),
        })
    }
}
