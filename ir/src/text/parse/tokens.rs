//! A cursor over tokens, and the small forms that every part of the grammar uses.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use hashbrown::HashMap;

use crate::text::is_identifier;
use crate::text::lex::{Kind, Token};
use crate::{ConstantScalarValue, ElemType, Error, Location, Source, StorageType, Type, Variable, limits};

pub struct Tokens<'s> {
    tokens: Vec<Token<'s>>,
    pub at: usize,
    sources: &'s [Source],
    depth: usize,
    /// The module's constants: literals and arrays.
    pub constants: HashMap<&'s str, Variable>,
}

/// A number as it is written, before it has a type.
#[derive(Clone, Copy)]
pub struct Literal<'s> {
    pub negative: bool,
    pub digits: &'s str,
    pub suffix: Option<ElemType>,
    pub location: Location,
}

impl Literal<'_> {
    /// The type that it takes where nothing gives it one.
    pub fn fallback(&self) -> ElemType {
        let is_decimal = !self.digits.starts_with("0x");
        match self.suffix {
            Some(elem) => elem,
            None if is_decimal && self.digits.contains(['.', 'e', 'E', 'n', 'N']) => ElemType::F32,
            None if self.negative => ElemType::I32,
            None => ElemType::U32,
        }
    }

    pub fn parse(&self, elem: ElemType) -> Result<ConstantScalarValue, String> {
        match self.suffix {
            Some(own) if own != elem => Err(format!("expected `{elem}`, found `{own}`")),
            _ if self.negative => ConstantScalarValue::parse(elem, &format!("-{}", self.digits)),
            _ => ConstantScalarValue::parse(elem, self.digits),
        }
    }
}

impl<'s> Tokens<'s> {
    pub fn new(tokens: Vec<Token<'s>>, sources: &'s [Source]) -> Self {
        Self { tokens, at: 0, sources, depth: 0, constants: HashMap::new() }
    }

    pub fn ahead(&self, distance: usize) -> Token<'s> {
        self.tokens[(self.at + distance).min(self.tokens.len() - 1)]
    }

    pub fn peek(&self) -> Token<'s> {
        self.ahead(0)
    }

    pub fn next(&mut self) -> Token<'s> {
        let token = self.peek();
        self.at += usize::from(token.kind != Kind::End);
        token
    }

    pub fn is(&self, text: &str) -> bool {
        self.tokens[self.at].text == text
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.is(text);
        self.at += usize::from(found);
        found
    }

    pub fn fail(&self, message: impl Into<String>, location: Location) -> Error {
        Error::invalid(message).at(self.sources, location)
    }

    pub fn expected(&self, what: &str) -> Error {
        match self.peek() {
            Token { kind: Kind::End, location, .. } => {
                self.fail(format!("expected {what}, but the file ends"), location)
            }
            Token { text, location, .. } => self.fail(format!("expected {what}, found `{text}`"), location),
        }
    }

    pub fn expect(&mut self, text: &str) -> Result<(), Error> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    /// A missing `;` belongs to the line that lacks it, not to the next one.
    pub fn end_statement(&mut self) -> Result<(), Error> {
        let last = self.tokens[self.at - 1].location;
        match self.peek().location.line == last.line || self.is(";") {
            true => self.expect(";"),
            false => Err(self.fail("expected `;` after this", last)),
        }
    }

    /// From `start` to the end of the last token read, or as much of that as is on `start`'s line.
    pub fn since(&self, start: Location) -> Location {
        let read = &self.tokens[..self.at];
        let on_line = match read.last() {
            Some(last) if last.location.line == start.line => read.len(),
            _ => read.partition_point(|token| token.location.line <= start.line),
        };
        let end = read[..on_line].last().map_or(0, |last| last.location.column + last.location.length);
        Location { length: end.saturating_sub(start.column).max(start.length), ..start }
    }

    /// Bounds the parser's recursion.
    pub fn descend(&mut self) -> Result<(), Error> {
        self.depth += 1;
        match self.depth > limits::NESTING {
            true => {
                Err(self.fail(format!("this nests more than {} deep", limits::NESTING), self.peek().location))
            }
            false => Ok(()),
        }
    }

    pub fn ascend(&mut self) {
        self.depth -= 1;
    }

    pub fn name(&mut self) -> Result<Token<'s>, Error> {
        let token = self.peek();
        if token.kind == Kind::Word && is_identifier(token.text) {
            Ok(self.next())
        } else {
            Err(self.expected("a name"))
        }
    }

    /// Whether another item of a comma-separated list follows; if not, reads `close`.
    pub fn more(&mut self, close: &str, is_first: bool) -> Result<bool, Error> {
        if !is_first && !self.is(close) && !self.eat(",") {
            return Err(self.expected(&format!("`,` or `{close}`")));
        }
        Ok(!self.eat(close))
    }

    pub fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let mut items = Vec::new();
        while self.more(close, items.is_empty())? {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Reads a number with its sign, if one is next.
    pub fn literal(&mut self) -> Option<Literal<'s>> {
        let start = self.peek().location;
        let negative = self.is("-");
        let token = self.ahead(negative.into());
        if token.kind != Kind::Number && !matches!(token.text, "inf" | "NaN") {
            return None;
        }
        self.at += 1 + usize::from(negative);
        let suffix = ElemType::ALL.into_iter().filter(|elem| {
            token.text.ends_with(elem.name()) && (elem.is_int() || !token.text.starts_with("0x"))
        });
        let suffix = suffix.max_by_key(|elem| elem.name().len());
        let location = self.since(start);
        let digits = &token.text[..token.text.len() - suffix.map_or(0, |elem| elem.name().len())];
        Some(Literal { negative, digits, suffix, location })
    }

    /// A literal, a scalar constant or `bits(..)`, of a known type.
    pub fn constant(&mut self, elem: ElemType) -> Result<ConstantScalarValue, Error> {
        let token = self.peek();
        let parsed = if let Some(literal) = self.literal() {
            literal.parse(elem)
        } else if let Some(value) = self.constants.get(token.text).and_then(Variable::constant) {
            self.next();
            if value.elem == elem {
                Ok(value)
            } else {
                Err(format!("expected `{elem}`, found `{}`", value.elem))
            }
        } else if self.eat("true") || self.eat("false") {
            ConstantScalarValue::parse(elem, token.text)
        } else if self.eat("bits") {
            return self.raw_bits(elem);
        } else {
            return Err(self.expected(&format!("a `{elem}` literal")));
        };
        parsed.map_err(|why| self.fail(why, self.since(token.location)))
    }

    /// `(0x7fc00001)`, after `bits`.
    pub fn raw_bits(&mut self, elem: ElemType) -> Result<ConstantScalarValue, Error> {
        self.expect("(")?;
        let literal = self.literal().ok_or_else(|| self.expected("an integer"))?;
        let bits = literal.parse(elem.bits_type()).map_err(|why| self.fail(why, literal.location))?.bits;
        self.expect(")")?;
        Ok(ConstantScalarValue { elem, bits })
    }

    pub fn count(&mut self) -> Result<u32, Error> {
        Ok(self.constant(ElemType::U32)?.bits as u32)
    }

    pub fn text(&mut self) -> Result<String, Error> {
        let token = self.peek();
        if token.kind != Kind::Text {
            return Err(self.expected("a string"));
        }
        self.next();
        unescape(&token.text[1..token.text.len() - 1])
            .ok_or_else(|| self.fail("unknown escape in this string", token.location))
    }

    /// Reads a `>`, which may be the first half of `>>` or `>=`.
    pub fn close_angle(&mut self) -> Result<(), Error> {
        let token = &mut self.tokens[self.at];
        match token.text.strip_prefix('>') {
            Some("") | None => return self.expect(">"),
            Some(rest) => token.text = rest,
        }
        Ok(())
    }

    pub fn elem(&mut self) -> Result<ElemType, Error> {
        let wanted = if self.is("usize") { "`u32`, which is the type of an index" } else { "a type" };
        let elem = ElemType::from_name(self.peek().text).ok_or_else(|| self.expected(wanted))?;
        self.next();
        Ok(elem)
    }

    fn storage(&mut self) -> Result<StorageType, Error> {
        let is_packed = self.eat("packed");
        if !is_packed && !self.eat("atomic") {
            return Ok(self.elem()?.into());
        }
        self.expect("<")?;
        let elem = self.elem()?;
        let storage = match is_packed {
            true => StorageType::Packed(elem, self.expect(",").and_then(|()| self.count())?),
            false => StorageType::Atomic(elem),
        };
        self.close_angle()?;
        Ok(storage)
    }

    pub fn ty(&mut self) -> Result<Type, Error> {
        let start = self.peek().location;
        let ty = if self.eat("vec") {
            self.expect("<")?;
            let storage = self.storage()?;
            self.expect(",")?;
            let width = self.count()?;
            self.close_angle()?;
            Type::Data(storage, width)
        } else if self.eat("barrier") {
            Type::BARRIER
        } else if self.eat("token") {
            Type::TOKEN
        } else {
            self.storage()?.into()
        };
        ty.check().map(|()| ty).map_err(|why| self.fail(why, self.since(start)))
    }

    /// `[T; N]`.
    pub fn array_type(&mut self) -> Result<(Type, u32), Error> {
        self.expect("[")?;
        let item = self.ty()?;
        self.expect(";")?;
        let length = self.count()?;
        let closed = self.eat("]").then_some((item, length));
        closed.ok_or_else(|| self.expected("`]`, since a length is one literal or constant"))
    }
}

fn unescape(mut rest: &str) -> Option<String> {
    let mut text = String::new();
    while let Some((plain, escaped)) = rest.split_once('\\') {
        text.push_str(plain);
        let (letter, after) = escaped.split_at_checked(1)?;
        rest = after;
        text.push(match letter {
            "n" => '\n',
            "r" => '\r',
            "t" => '\t',
            "0" => '\0',
            "\\" | "\"" | "'" => letter.chars().next()?,
            "u" => {
                let (digits, after) = rest.strip_prefix('{')?.split_once('}')?;
                rest = after;
                char::from_u32(u32::from_str_radix(digits, 16).ok()?)?
            }
            _ => return None,
        });
    }
    Some(text + rest)
}
