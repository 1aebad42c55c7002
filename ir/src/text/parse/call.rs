//! Ops that are written as calls.

use alloc::format;
use alloc::vec::Vec;

use super::Parser;
use super::operand::Operand;
use crate::op::{Effect, Slot};
use crate::{Attribute, ElemType, Error, Location, Op, Trait, Type};

impl<'s> Parser<'s, '_> {
    pub(super) fn is_call(&self) -> bool {
        match self.tokens.ahead(1).text {
            "(" | "::" => true,
            // `view<f32>(x)`, but also `view < n` where that is a variable.
            "<" => {
                let name = self.tokens.peek().text;
                let is_generic = name == "bits" || Op::from_name(name).is_some_and(states_type);
                let next = self.tokens.ahead(2).text;
                is_generic
                    && (ElemType::from_name(next).is_some()
                        || matches!(next, "vec" | "packed" | "atomic")
                        || (name, next) == ("undefined", "token"))
            }
            _ => false,
        }
    }

    /// `name<type>(arguments)`. The receiver of a method call is the first argument.
    pub(super) fn call(
        &mut self,
        receiver: Option<Operand<'s>>,
        start: Location,
        hints: &[Type],
    ) -> Result<Operand<'s>, Error> {
        let name = self.tokens.next();
        self.tokens.eat("::");
        let stated = self.tokens.eat("<").then(|| self.type_argument()).transpose()?;
        if let ("bits", Some(ty), None) = (name.text, stated, &receiver) {
            return Ok(Operand::Typed(self.tokens.raw_bits(ty.elem())?.into()));
        }
        let op =
            self.callee(name.text, stated.is_some()).map_err(|why| self.tokens.fail(why, name.location))?;
        self.tokens.expect("(")?;
        let format = (op == Op::Printf).then(|| self.tokens.text()).transpose()?;
        let mut operands = Vec::from_iter(receiver);
        let given = operands.len();
        while self.tokens.more(")", format.is_none() && operands.len() == given)? {
            let hint = self.argument_hint(op, &operands, stated, hints);
            operands.push(self.nested(hint.as_slice())?);
        }
        let location = self.tokens.since(start);
        if op == Op::MatrixMap {
            return self.matrix_map(operands, location);
        }
        let result = self.apply(op, operands, stated, location)?;
        if let Some(format) = format {
            self.builder.attribute(Attribute::Format(format));
        }
        Ok(result)
    }

    fn type_argument(&mut self) -> Result<Type, Error> {
        let ty = self.tokens.ty()?;
        self.tokens.close_angle().map(|()| ty)
    }

    fn callee(&self, name: &str, has_type: bool) -> Result<Op, alloc::string::String> {
        let is_callable = |op: &Op| match op.info().effect {
            Effect::Control => *op == Op::Unreachable,
            effect => effect != Effect::Declare && *op != Op::Yield,
        };
        match Op::from_name(name).filter(is_callable) {
            Some(op) if has_type && !states_type(op) => Err(format!("`{op}` takes no type")),
            Some(op) => Ok(op),
            None if ElemType::from_name(name).is_some() => Err(format!(
                "`{name}` has no constants or functions: write a literal such as `inf`, or a cast with `as`"
            )),
            None => Err(format!("there is no op `{name}`")),
        }
    }

    fn argument_hint(
        &self,
        op: Op,
        earlier: &[Operand],
        stated: Option<Type>,
        hints: &[Type],
    ) -> Option<Type> {
        let signature = op.info().signature;
        let bound =
            earlier.iter().zip(signature.operands).find_map(|(it, slot)| it.ty().filter(|_| slot.binds()));
        let from_result = hints.first().copied().filter(|_| signature.result == Some(Slot::T));
        let packed = stated.filter(|_| op == Op::Pack).map(|packed| packed.elem().into());
        signature.slot(earlier.len())?.ty(bound.or(from_result).or(packed)?, self.builder.kernel.index_type)
    }
}

fn states_type(op: Op) -> bool {
    op.info().signature.result.is_some() && !op.has(Trait::InferTypeOpAdaptor)
}
