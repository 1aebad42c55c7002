//! `NAME=VALUE` and the other small forms of the command line.

use refcube_ir::{Actor, ConstantScalarValue, Data, Error, Fill, Kernel, Variable};

use crate::array;

pub fn split(text: &str) -> Result<(String, String), String> {
    text.split_once('=')
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or_else(|| "expected a name, `=` and a value".into())
}

/// `X`, `X,Y` or `X,Y,Z`.
fn axes(text: &str, default: u32) -> Result<[u32; 3], String> {
    let given = text
        .split(',')
        .map(|part| part.trim().parse().map_err(|why| format!("{why}; expected X, X,Y or X,Y,Z")))
        .collect::<Result<Vec<u32>, _>>()?;
    match given.len() {
        ..=3 => Ok(std::array::from_fn(|axis| given.get(axis).copied().unwrap_or(default))),
        _ => Err("there are three axes".into()),
    }
}

pub fn dims(text: &str) -> Result<[u32; 3], String> {
    axes(text, 1)
}

/// A unit as `--trace` names it.
#[derive(Clone, Copy)]
pub struct Unit {
    position: u64,
    cube: Option<[u32; 3]>,
}

impl Unit {
    /// `UNIT` or `UNIT@X,Y,Z`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (unit, cube) = text.split_once('@').map_or((text, None), |(unit, cube)| (unit, Some(cube)));
        let position = unit.parse().map_err(|why: std::num::ParseIntError| why.to_string())?;
        Ok(Self { position, cube: cube.map(|cube| axes(cube, 0)).transpose()? })
    }

    /// Without a cube, units count on from one cube to the next.
    pub fn actor(self, cubes: [u32; 3], cube_dim: [u32; 3]) -> Actor {
        let narrow = |number: u64| u32::try_from(number).unwrap_or(u32::MAX);
        let (units, [x, y, _]) = (u64::from(cube_dim.iter().product::<u32>()), cubes.map(u64::from));
        let (cube, unit) = (self.position / units, self.position % units);
        match self.cube {
            Some(cube) => Actor { unit: narrow(self.position), cube },
            None => Actor { unit: narrow(unit), cube: [cube % x, cube / x % y, cube / x / y].map(narrow) },
        }
    }
}

/// `NAME[INDEX]`.
pub fn element(text: &str) -> Result<(String, usize), String> {
    let (name, index) =
        text.strip_suffix(']').and_then(|text| text.split_once('[')).ok_or("expected NAME[INDEX]")?;
    Ok((name.into(), index.trim().parse().map_err(|_| format!("`{index}` is not an index"))?))
}

/// What may be given to `param`.
pub fn forms(param: Variable) -> &'static str {
    match param.is_buffer() {
        true => {
            "a list `1,2,3`, `zeros:N`, `range:N`, `random:N`, `uninit:N`, or a .npy or .safetensors file"
        }
        false => "one number",
    }
}

/// What `text` gives the parameter `name`.
pub fn data(kernel: &Kernel, name: &str, text: &str) -> Result<Data, Error> {
    let Some((_, param)) = kernel.params().find(|(param, _)| *param == name) else {
        let names: Vec<&str> = kernel.params().map(|(param, _)| param).collect();
        return Err(Error::invalid(format!(
            "`{}` has no parameter `{name}`; it has: {}",
            kernel.name,
            names.join(", ")
        )));
    };
    let size = |text: &str| text.trim().parse::<usize>().map_err(|_| format!("`{text}` is not a size"));
    let parsed = || match text.split_once(':') {
        // Absolute, since the file's own paths start at its folder.
        _ if array::is_array_file(text) => std::path::absolute(text)
            .map(|path| Data::File(path.to_string_lossy().into()))
            .map_err(|why| why.to_string()),
        Some(("alias", rest)) => match rest.split_once(':').map(|(of, range)| (of, range.split_once(".."))) {
            Some((of, Some((start, end)))) => Ok(Data::Alias(of.into(), Some(size(start)?..size(end)?))),
            Some(_) => Err("expected `alias:NAME:START..END`".into()),
            None => Ok(Data::Alias(rest.into(), None)),
        },
        Some((rule, shape)) => match Fill::from_name(rule) {
            Some(fill) => match shape.split('x').map(size).collect() {
                Ok(shape) => Ok(Data::Fill(fill, shape)),
                Err(why) => Err(format!("{why}; write `{rule}:32`, or `{rule}:4x8` for a shape")),
            },
            None => Err(format!("`{rule}` is none of `zeros`, `range`, `random`, `uninit` and `alias`")),
        },
        None => {
            let number =
                |text: &str| Ok(ConstantScalarValue::parse(param.ty.storage().carrier(), text.trim())?.bits);
            let list = text.split_terminator(',').map(number).collect::<Result<_, String>>();
            list.map(Data::List).map_err(|why| format!("{why}; it takes {}", forms(param)))
        }
    };
    parsed().map_err(|why| Error::invalid(format!("the value of `{name}`: {why}")))
}
