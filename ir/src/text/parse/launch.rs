//! `launch` blocks: a grid, arguments and expectations.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::tokens::Tokens;
use crate::text::lex::Kind;
use crate::{
    Case, Data, ElemType, Error, Expectation, Fill, FindingKind, Kernel, Tolerance, Variable, Verified,
};

pub fn case(tokens: &mut Tokens, module: &Verified) -> Result<Case, Error> {
    tokens.expect("launch")?;
    let name = (tokens.peek().kind == Kind::Text).then(|| tokens.text()).transpose()?.unwrap_or_default();
    let word = tokens.name()?;
    let kernel = module.kernel(word.text).map_err(|error| error.at(&module.sources, word.location))?;
    let mut case = Case { name, location: word.location, ..Case::new(word.text) };
    if tokens.eat("(") {
        tokens.list(")", |tokens| setting(tokens, &mut case))?;
    }
    tokens.expect("{")?;
    while !tokens.eat("}") {
        if tokens.ahead(1).text != "=" && tokens.eat("expect") {
            case.expectations.push(expectation(tokens, &kernel)?);
        } else {
            let start = tokens.peek().location;
            let (name, param) = param(tokens, &kernel)?;
            if case.arguments.iter().any(|(given, _)| *given == name) {
                return Err(tokens.fail(format!("`{name}` is given twice"), start));
            }
            tokens.expect("=")?;
            case.arguments.push((name, data(tokens, param)?));
        }
        tokens.end_statement()?;
    }
    Ok(case)
}

fn setting(tokens: &mut Tokens, case: &mut Case) -> Result<(), Error> {
    let name = tokens.next();
    tokens.expect("=")?;
    match name.text {
        "cubes" => case.cubes = dims(tokens)?,
        "cube_dim" => case.cube_dim = dims(tokens)?,
        "plane_dim" => case.plane_dim = Some(tokens.count()?),
        _ => return Err(tokens.fail("expected `cubes`, `cube_dim` or `plane_dim`", name.location)),
    }
    Ok(())
}

fn dims(tokens: &mut Tokens) -> Result<[u32; 3], Error> {
    let start = tokens.peek().location;
    let given = if tokens.eat("[") { tokens.list("]", Tokens::count)? } else { [tokens.count()?].into() };
    match given.len() {
        1..=3 => Ok(core::array::from_fn(|axis| given.get(axis).copied().unwrap_or(1))),
        _ => Err(tokens.fail("expected one to three numbers", tokens.since(start))),
    }
}

fn param(tokens: &mut Tokens, kernel: &Kernel) -> Result<(String, Variable), Error> {
    let word = tokens.name()?;
    let found =
        kernel.params().find(|(name, _)| *name == word.text).map(|(name, param)| (name.into(), param));
    found.ok_or_else(|| {
        tokens.fail(format!("`{}` has no parameter `{}`", kernel.name, word.text), word.location)
    })
}

/// `[a, b, c]`, or `[a; n]`.
fn elements<T: Clone>(
    tokens: &mut Tokens,
    mut item: impl FnMut(&mut Tokens) -> Result<T, Error>,
) -> Result<Vec<T>, Error> {
    const MOST_REPEATS: u32 = 1 << 24;
    tokens.expect("[")?;
    let before = tokens.at;
    if !tokens.is("]") {
        let first = item(tokens)?;
        if tokens.eat(";") {
            let (location, count) = (tokens.peek().location, tokens.count()?);
            if count > MOST_REPEATS {
                return Err(tokens.fail(format!("an element repeats at most {MOST_REPEATS} times"), location));
            }
            return tokens.expect("]").map(|()| alloc::vec![first; count as usize]);
        }
    }
    tokens.at = before;
    tokens.list("]", item)
}

/// A list in which `_` is an unwritten element.
fn partial(tokens: &mut Tokens, elem: ElemType) -> Result<Vec<Option<u64>>, Error> {
    elements(tokens, |tokens| {
        Ok((!tokens.eat("_")).then(|| tokens.constant(elem)).transpose()?.map(|it| it.bits))
    })
}

fn size(tokens: &mut Tokens) -> Result<usize, Error> {
    let is_named = tokens.peek().kind == Kind::Word;
    let value = tokens.constant(if is_named { ElemType::U32 } else { ElemType::U64 })?;
    Ok(value.bits.try_into().unwrap_or(usize::MAX))
}

fn data(tokens: &mut Tokens, param: Variable) -> Result<Data, Error> {
    let elem = param.ty.storage().carrier();
    if !param.is_buffer() {
        return Ok(Data::List([tokens.constant(elem)?.bits].into()));
    }
    if tokens.is("[") {
        let elements = partial(tokens, elem)?;
        let whole: Option<_> = elements.iter().copied().collect();
        return Ok(whole.map_or(Data::Partial(elements), Data::List));
    }
    let word = tokens.peek().text;
    if Fill::from_name(word).is_none() && !matches!(word, "file" | "alias") {
        return Err(tokens.expected("a list, `zeros`, `range`, `random`, `uninit`, `file` or `alias`"));
    }
    tokens.next();
    tokens.expect("(")?;
    let data = match Fill::from_name(word) {
        Some(_) if tokens.is(")") => return Err(tokens.expected("a size")),
        Some(fill) => return Ok(Data::Fill(fill, tokens.list(")", size)?)),
        None if word == "file" => Data::File(tokens.text()?),
        None => {
            let of = tokens.name()?.text.into();
            let range =
                |tokens: &mut Tokens| Ok(size(tokens)?..tokens.expect("..").and_then(|()| size(tokens))?);
            Data::Alias(of, tokens.eat(",").then(|| range(tokens)).transpose()?)
        }
    };
    tokens.expect(")").map(|()| data)
}

fn expectation(tokens: &mut Tokens, kernel: &Kernel) -> Result<Expectation, Error> {
    if tokens.ahead(1).text == "==" {
        let (name, param) = param(tokens, kernel)?;
        tokens.expect("==")?;
        let elements = partial(tokens, param.ty.storage().carrier())?;
        let tolerance = tokens.eat("within").then(|| tolerance(tokens)).transpose()?;
        return Ok(Expectation::Buffer { name, elements, tolerance });
    }
    if tokens.eat("printed") {
        return tokens.text().map(Expectation::Printed);
    }
    let start = tokens.peek().location;
    let mut name = String::from(tokens.next().text);
    while tokens.eat("-") {
        name = format!("{name}-{}", tokens.next().text);
    }
    let Some(&(kind, _)) = FindingKind::ALL.iter().find(|(_, known)| *known == name) else {
        let why = format!("expected `buffer == [..]`, `printed` or a kind of finding, found `{name}`");
        return Err(tokens.fail(why, tokens.since(start)));
    };
    let line = tokens.eat("at").then(|| tokens.expect("line").and_then(|()| tokens.count())).transpose()?;
    Ok(Expectation::Finding(kind, line))
}

/// `(rtol = 1e-6, atol = 0.0)`.
fn tolerance(tokens: &mut Tokens) -> Result<Tolerance, Error> {
    let mut tolerance = Tolerance { relative: 0.0, absolute: 0.0 };
    tokens.expect("(")?;
    tokens.list(")", |tokens| {
        let bound = match tokens.peek().text {
            "rtol" => &mut tolerance.relative,
            "atol" => &mut tolerance.absolute,
            _ => return Err(tokens.expected("`rtol` or `atol`")),
        };
        tokens.next();
        tokens.expect("=")?;
        tokens.constant(ElemType::F64).map(|value| *bound = value.as_f64())
    })?;
    Ok(tolerance)
}
