//! Modules, kernels, regions and instructions.
//!
//! Equality is of meaning: it ignores locations, sources and the names of local variables.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::{ElemType, Location, MapFormat, MatrixLayout, Op, Source, Type, Variable, VariableKind};

/// Kernels and the constants that they share.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Module {
    /// A [`VariableKind::ConstantArray`]'s id is a position here.
    pub constants: Vec<ConstantArray>,
    /// The entry points.
    pub kernels: Vec<Kernel>,
    /// The files that locations point into.
    pub sources: Vec<Source>,
}

impl PartialEq for Module {
    fn eq(&self, other: &Self) -> bool {
        self.constants == other.constants && self.kernels == other.kernels
    }
}

/// Read-only data.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConstantArray {
    /// An identifier.
    pub name: String,
    /// The type of an item.
    pub ty: Type,
    /// The bits of each vector element of each item.
    pub bits: Vec<u64>,
}

impl ConstantArray {
    /// The variable that reads this array, given its position in the module.
    pub fn variable(&self, id: usize) -> Variable {
        let length = self.bits.len() as u32 / self.ty.width().max(1);
        Variable::new(VariableKind::ConstantArray { id: id as u32, length }, self.ty)
    }
}

/// What every unit of a launch runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kernel {
    /// An identifier.
    pub name: String,
    /// The type of lengths and absolute positions: u32 or u64.
    pub index_type: ElemType,
    /// The region's arguments are the kernel's parameters.
    #[serde(with = "crate::stored::flat")]
    pub body: Region,
    /// The name of each variable by id; empty for one that has none. Parameters have identifiers.
    pub names: Vec<String>,
    /// Where it is declared.
    pub location: Location,
}

impl Kernel {
    /// The parameters and their names.
    pub fn params(&self) -> impl ExactSizeIterator<Item = (&str, Variable)> {
        self.body.arguments.iter().map(|param| (self.name_of(param), *param))
    }

    /// The cubes along each axis of a cluster.
    pub fn cluster_dim(&self) -> [u32; 3] {
        let declared = self.body.body.iter().find(|it| it.op == Op::ClusterDim);
        [0, 1, 2].map(|axis| {
            declared.and_then(|it| it.operands.get(axis)?.constant()).map_or(1, |size| size.bits as u32)
        })
    }

    /// The name of one of this kernel's variables, or "".
    pub fn name_of(&self, variable: &Variable) -> &str {
        variable.kind.id().and_then(|id| self.names.get(id as usize)).map_or("", String::as_str)
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.index_type, &self.body) == (&other.name, other.index_type, &other.body)
            && self.params().eq(other.params())
    }
}

/// A straight list of instructions, of which the last and only the last is a terminator.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Region {
    /// Variables that the op which holds the region defines on each entry.
    pub arguments: Vec<Variable>,
    /// The instructions.
    pub body: Vec<Instruction>,
}

impl Region {
    /// Visits each instruction, then those inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Instruction)) {
        for instruction in &self.body {
            visit(instruction);
            instruction.regions.iter().for_each(|region| region.walk(visit));
        }
    }

    /// Visits this region, then those inside it.
    pub fn walk_regions_mut(&mut self, visit: &mut impl FnMut(&mut Region)) {
        visit(self);
        for instruction in &mut self.body {
            instruction.regions.iter_mut().for_each(|region| region.walk_regions_mut(visit));
        }
    }
}

/// One use of an op.
#[derive(Clone, Debug)]
pub struct Instruction {
    /// Its row in the op table.
    pub op: Op,
    /// What it reads.
    pub operands: Vec<Variable>,
    /// What it defines or assigns.
    pub results: Vec<Variable>,
    /// The code inside it.
    pub regions: Vec<Region>,
    /// What else it needs to know.
    pub attribute: Attribute,
    /// Where it came from.
    pub location: Location,
}

impl Instruction {
    /// An instruction with no regions and no attribute.
    pub fn new(op: Op, operands: Vec<Variable>, results: Vec<Variable>, location: Location) -> Self {
        Self { op, operands, results, regions: Vec::new(), attribute: Attribute::None, location }
    }

    /// The bytes that the address of a `shared` array is a multiple of.
    pub fn alignment(&self) -> u32 {
        if let Attribute::Align(bytes) = self.attribute { bytes } else { 16 }
    }

    /// The first values of a loop's carried variables.
    pub fn carried(&self) -> &[Variable] {
        match self.attribute {
            Attribute::Segments([bounds, step, _]) => &self.operands[(bounds + step) as usize..],
            _ => &self.operands,
        }
    }
}

impl PartialEq for Instruction {
    fn eq(&self, other: &Self) -> bool {
        (self.op, &self.operands, &self.results, &self.attribute, &self.regions)
            == (other.op, &other.operands, &other.results, &other.attribute, &other.regions)
    }
}

/// What an op needs to know besides its operands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Attribute {
    /// Nothing.
    #[default]
    None,
    /// On `shared`: the alignment in bytes, 16 if absent.
    Align(u32),
    /// On `switch`: the bits of the values that choose each region but the last, which takes the rest.
    Cases(Vec<Vec<u64>>),
    /// On `for`: how many operands are bounds (2), step (0 or 1) and carried values.
    Segments([u32; 3]),
    /// On `printf`: a format in C's syntax.
    Format(String),
    /// On a matrix load or store: a layout in place of the fragment's own.
    Layout(MatrixLayout),
    /// On a plain access: races with it are meant, and not reported.
    IntendedRace,
    /// On `tensor_map`: what a copy through it moves.
    Map(Box<MapFormat>),
}
