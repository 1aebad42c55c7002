//! The JSON and postcard forms of a module. Both start with a format version.

use alloc::format;
use alloc::vec::Vec;
use core::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::{Error, Module, Verified};

/// The version that [`Module::to_json`] and [`Module::to_postcard`] write.
pub const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored<M> {
    format_version: u32,
    module: M,
}

/// Read first, so that a later format is named as such and not as damage.
#[derive(Deserialize)]
struct Header {
    format_version: u32,
}

impl Header {
    fn check(self) -> Result<(), Error> {
        match self.format_version {
            FORMAT_VERSION => Ok(()),
            other => Err(Error::invalid(format!(
                "this module has format version {other}; this refcube reads version {FORMAT_VERSION}"
            ))),
        }
    }
}

fn damaged(cause: impl Display) -> Error {
    Error::invalid(format!("not a stored refcube module: {cause}"))
}

impl Module {
    /// The module as JSON.
    #[cfg(feature = "json")]
    pub fn to_json(&self) -> alloc::string::String {
        serde_json::to_string(&self.stored()).expect("a module has no map keys")
    }

    /// The module as postcard bytes.
    pub fn to_postcard(&self) -> Vec<u8> {
        postcard::to_vec(&self.stored()).expect("every sequence of a module has a length")
    }

    /// Reads and verifies what [`Self::to_json`] wrote.
    #[cfg(feature = "json")]
    pub fn from_json(json: &str) -> Result<Verified, Error> {
        let json = json.trim_start_matches('\u{feff}');
        serde_json::from_str::<Header>(json).map_err(damaged)?.check()?;
        serde_json::from_str::<Stored<Module>>(json).map_err(damaged)?.module.verify()
    }

    /// Reads and verifies what [`Self::to_postcard`] wrote.
    pub fn from_postcard(bytes: &[u8]) -> Result<Verified, Error> {
        postcard::from_bytes::<Header>(bytes).map_err(damaged)?.check()?;
        postcard::from_bytes::<Stored<Module>>(bytes).map_err(damaged)?.module.verify()
    }

    fn stored(&self) -> Stored<&Module> {
        Stored { format_version: FORMAT_VERSION, module: self }
    }
}

/// A kernel's regions as a flat list, so that no reader recurses as deep as its input asks.
pub(crate) mod flat {
    use alloc::borrow::Cow;
    use alloc::vec::Vec;

    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::{Attribute, Instruction, Location, Op, Region, Variable, limits};

    /// `Begin` opens the kernel's body, or the next region of the last `Op`; `End` closes it.
    #[derive(Serialize, Deserialize)]
    enum Item<'a> {
        Begin(Cow<'a, [Variable]>),
        Op {
            op: Op,
            operands: Cow<'a, [Variable]>,
            results: Cow<'a, [Variable]>,
            attribute: Cow<'a, Attribute>,
            location: Location,
        },
        End,
    }

    fn flatten<'a>(region: &'a Region, items: &mut Vec<Item<'a>>) {
        items.push(Item::Begin((&region.arguments).into()));
        for Instruction { op, operands, results, regions, attribute, location } in &region.body {
            let (operands, results, attribute) = (operands.into(), results.into(), Cow::Borrowed(attribute));
            items.push(Item::Op { op: *op, operands, results, attribute, location: *location });
            regions.iter().for_each(|inner| flatten(inner, items));
        }
        items.push(Item::End);
    }

    pub fn serialize<S: Serializer>(body: &Region, serializer: S) -> Result<S::Ok, S::Error> {
        let mut items = Vec::new();
        flatten(body, &mut items);
        items.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Region, D::Error> {
        let unbalanced = || D::Error::custom("a kernel's `Begin` and `End` items do not match");
        let mut open: Vec<Region> = Vec::new();
        let mut items = Vec::<Item>::deserialize(deserializer)?.into_iter();
        while let Some(item) = items.next() {
            match item {
                Item::Begin(_) if open.len() > limits::NESTING => {
                    return Err(D::Error::custom(format_args!(
                        "regions nest more than {} deep",
                        limits::NESTING
                    )));
                }
                Item::Begin(arguments) => open.push(Region { arguments: arguments.into(), body: Vec::new() }),
                Item::Op { op, operands, results, attribute, location } => {
                    let plain = Instruction::new(op, operands.into(), results.into(), location);
                    let instruction = Instruction { attribute: attribute.into_owned(), ..plain };
                    open.last_mut().ok_or_else(unbalanced)?.body.push(instruction);
                }
                Item::End => {
                    let region = open.pop().ok_or_else(unbalanced)?;
                    match open.last_mut() {
                        Some(outer) => outer.body.last_mut().ok_or_else(unbalanced)?.regions.push(region),
                        None if items.len() == 0 => return Ok(region),
                        None => break,
                    }
                }
            }
        }
        Err(unbalanced())
    }
}
