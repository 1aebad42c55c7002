//! Blocks and statements.

use alloc::vec::Vec;

use super::Parser;
use super::operand::Operand;
use super::tokens::Tokens;
use crate::text::lex::Kind;
use crate::{
    Attribute, ElemType, Error, Location, MapFormat, Matrix, MatrixIdent, MatrixLayout, Op, Region, Type,
    VariableKind,
};

/// The values that a block gives, and where it ends.
pub type Tail<'s> = (Vec<Operand<'s>>, Location);

impl<'s> Parser<'s, '_> {
    /// `{ .. }`, into the open region. Its names stay visible. `hints` are for the values that it gives.
    pub(super) fn statements(&mut self, hints: &[Type]) -> Result<Tail<'s>, Error> {
        let open = self.here();
        self.tokens.expect("{")?;
        let mut tail = (Vec::new(), open);
        while !self.tokens.is("}") {
            if self.tokens.peek().kind == Kind::End {
                return Err(self.tokens.fail("this `{` is never closed", open));
            }
            if !tail.0.is_empty() {
                return Err(self.tokens.expected("`}` after the block's value"));
            }
            let (held, start) = (self.held.len(), self.here());
            tail = (self.statement(hints)?, self.tokens.since(start));
            self.held.truncate(held);
        }
        let close = self.tokens.next().location;
        Ok(if tail.0.is_empty() { (Vec::new(), close) } else { tail })
    }

    /// Returns the block's values, if this statement gives them.
    fn statement(&mut self, hints: &[Type]) -> Result<Vec<Operand<'s>>, Error> {
        let (token, next) = (self.tokens.peek(), self.tokens.ahead(1));
        match token.text {
            ";" => drop(self.tokens.next()),
            "#" => self.attributed()?,
            "let" => self.let_()?,
            "shared" | "local" | "matrix" if next.kind == Kind::Word && next.text != "as" => {
                self.declaration()?
            }
            "yield" => return self.values_after_keyword(hints),
            "break" | "continue" | "return" => self.jump()?,
            "{" => return self.bare_block(hints),
            "if" | "match" | "for" | "while" | "loop" => {
                let results = self.control(hints)?;
                return Ok(if self.tokens.is("}") { results.into_values() } else { Vec::new() });
            }
            _ => match self.assignment_ahead() {
                Some(operator) => self.assignment(operator)?,
                None => return self.expression_statement(hints),
            },
        }
        Ok(Vec::new())
    }

    fn bare_block(&mut self, hints: &[Type]) -> Result<Vec<Operand<'s>>, Error> {
        let mark = self.shadowed.len();
        self.tokens.descend()?;
        let (values, _) = self.statements(hints)?;
        self.tokens.ascend();
        self.unbind(mark);
        Ok(values)
    }

    fn expression_statement(&mut self, hints: &[Type]) -> Result<Vec<Operand<'s>>, Error> {
        let has_block = self.tokens.is("matrix_map");
        let operand = self.expression(hints)?;
        if self.tokens.is("}") {
            return Ok(operand.into_values());
        }
        if let Operand::Open(_) = operand {
            self.settle(operand, None)?;
        }
        if has_block { Ok(Vec::new()) } else { self.end_statement().map(|()| Vec::new()) }
    }

    /// The last statement of a block or of a `match` arm needs no `;`.
    pub(super) fn end_statement(&mut self) -> Result<(), Error> {
        if self.tokens.is("}") { Ok(()) } else { self.tokens.end_statement() }
    }

    fn values_after_keyword(&mut self, hints: &[Type]) -> Result<Vec<Operand<'s>>, Error> {
        self.tokens.next();
        let mut values = Vec::new();
        while !self.tokens.is(";") && !self.tokens.is("}") && (values.is_empty() || self.tokens.eat(",")) {
            values.push(self.nested(hints.get(values.len()..).unwrap_or_default())?);
        }
        self.end_statement().map(|()| values)
    }

    fn jump(&mut self) -> Result<(), Error> {
        let keyword = self.tokens.peek();
        let types = self.carried.clone();
        let mut operands = Vec::new();
        for value in self.values_after_keyword(&types)? {
            operands.push(self.settle(value, types.get(operands.len()).copied())?);
        }
        let op = Op::from_name(keyword.text).unwrap_or(Op::Return);
        self.builder.emit(op, operands, None, keyword.location).map(drop)
    }

    /// `#[name(argument)]`, and the statement that it applies to.
    fn attributed(&mut self) -> Result<(), Error> {
        let start = self.tokens.next().location;
        self.tokens.expect("[")?;
        let name = self.tokens.next();
        self.tokens.expect("(")?;
        let (attribute, applies): (_, fn(Op) -> bool) = match name.text {
            "align" => (Attribute::Align(self.tokens.count()?), |op| op == Op::Shared),
            "layout" => {
                (Attribute::Layout(self.layout()?), |op| matches!(op, Op::MatrixLoad | Op::MatrixStore))
            }
            "allow" => (self.tokens.expect("race").map(|()| Attribute::IntendedRace)?, Op::may_race),
            "map" => (Attribute::Map(self.map_format()?.into()), |op| op == Op::TensorMap),
            _ => return Err(self.tokens.fail("expected `align`, `layout`, `map` or `allow`", name.location)),
        };
        [")", "]"].into_iter().try_for_each(|text| self.tokens.expect(text))?;
        let (location, first) = (self.tokens.since(start), self.builder.block().len());
        self.tokens.descend()?;
        self.statement(&[])?;
        self.tokens.ascend();
        let mut added = Region { arguments: Vec::new(), body: self.builder.block().split_off(first) };
        let mut applied = false;
        added.walk_regions_mut(&mut |region| {
            for instruction in region.body.iter_mut().filter(|instruction| applies(instruction.op)) {
                (instruction.attribute, applied) = (attribute.clone(), true);
            }
        });
        self.builder.block().append(&mut added.body);
        applied
            .then_some(())
            .ok_or_else(|| self.tokens.fail("this applies to nothing in the statement after it", location))
    }

    /// `tile = [8, 16], swizzle = 32`.
    fn map_format(&mut self) -> Result<MapFormat, Error> {
        fn list<T>(tokens: &mut Tokens, elem: ElemType, from: fn(u64) -> T) -> Result<Vec<T>, Error> {
            tokens.expect("[")?;
            tokens.list("]", |tokens| Ok(from(tokens.constant(elem)?.bits)))
        }
        let sizes = |tokens: &mut Tokens| list(tokens, ElemType::U32, |bits| bits as u32);
        let corner = |tokens: &mut Tokens| list(tokens, ElemType::I32, |bits| bits as i32);
        let (tokens, mut format) = (&mut *self.tokens, MapFormat::default());
        loop {
            let name = tokens.next();
            tokens.expect("=")?;
            match name.text {
                "tile" => format.tile = sizes(tokens)?,
                "steps" => format.steps = sizes(tokens)?,
                "lower" => format.lower = corner(tokens)?,
                "upper" => format.upper = corner(tokens)?,
                "swizzle" => format.swizzle = tokens.count()?,
                "fill" => format.fills_nan = tokens.expect("NaN").map(|()| true)?,
                _ => {
                    return Err(tokens.fail(
                        "expected `tile`, `steps`, `lower`, `upper`, `swizzle` or `fill`",
                        name.location,
                    ));
                }
            }
            if !tokens.eat(",") {
                return Ok(format);
            }
        }
    }

    fn layout(&mut self) -> Result<MatrixLayout, Error> {
        let found = [MatrixLayout::RowMajor, MatrixLayout::ColMajor]
            .into_iter()
            .find(|it| self.tokens.eat(it.name()));
        found.ok_or_else(|| self.tokens.expected("`row_major` or `col_major`"))
    }

    /// `accumulator<f32, 16, 16, 16>`, perhaps with a layout as the last argument.
    fn matrix_type(&mut self) -> Result<(Type, Matrix), Error> {
        let ident = [MatrixIdent::A, MatrixIdent::B, MatrixIdent::Accumulator]
            .into_iter()
            .find(|it| self.tokens.eat(it.name()));
        let ident = ident.ok_or_else(|| self.tokens.expected("`a`, `b` or `accumulator`"))?;
        self.tokens.expect("<")?;
        let elem = self.tokens.elem()?;
        let mut side = || {
            self.tokens.expect(",")?;
            Ok::<_, Error>(self.tokens.count()?.min(u16::MAX.into()) as u16)
        };
        let (m, n, k) = (side()?, side()?, side()?);
        let layout = if self.tokens.eat(",") { self.layout()? } else { MatrixLayout::RowMajor };
        self.tokens.close_angle()?;
        Ok((elem.into(), Matrix { ident, m, n, k, layout }))
    }

    fn declaration(&mut self) -> Result<(), Error> {
        let keyword = self.tokens.next();
        let name = self.tokens.name()?.text;
        self.tokens.expect(":")?;
        let (op, variable) = if keyword.text == "matrix" {
            let (ty, mat) = self.matrix_type()?;
            (Op::Matrix, self.builder.fresh(name, |id| VariableKind::Matrix { id, mat }, ty))
        } else {
            let (ty, length) = self.tokens.array_type()?;
            match keyword.text {
                "shared" => {
                    (Op::Shared, self.builder.fresh(name, |id| VariableKind::SharedMemory { id, length }, ty))
                }
                _ => (Op::Local, self.builder.fresh(name, |id| VariableKind::LocalArray { id, length }, ty)),
            }
        };
        self.builder.define(op, variable, Vec::new(), self.tokens.since(keyword.location));
        self.bind((name, None), variable);
        self.end_statement()
    }
}
