//! Which variables exist at a point of a kernel.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use hashbrown::HashMap;

use crate::{Id, Kernel, Module, Type, Variable, VariableKind};

/// An id and a version; `None` for a variable without versions.
type Key = (Id, Option<u16>);

struct Entry {
    variable: Variable,
    writable: bool,
    visible: bool,
    /// Its place among the visible variables.
    depth: usize,
}

pub struct Scope<'a> {
    module: &'a Module,
    kernel: &'a Kernel,
    entries: HashMap<Key, Entry>,
    /// By id: whether it has versions, once it is known.
    versioned: Vec<Option<bool>>,
    visible: Vec<Key>,
    floor: usize,
}

fn key(variable: &Variable) -> Option<Key> {
    match variable.kind {
        VariableKind::Versioned { id, version } => Some((id, Some(version))),
        kind => Some((kind.id()?, None)),
    }
}

impl<'a> Scope<'a> {
    pub fn new(module: &'a Module, kernel: &'a Kernel) -> Self {
        let count = kernel.names.len();
        let (entries, versioned) = (HashMap::with_capacity(count), alloc::vec![None; count]);
        Self { module, kernel, entries, versioned, visible: Vec::new(), floor: 0 }
    }

    pub fn describe(&self, variable: &Variable) -> String {
        let name = match variable.kind {
            VariableKind::ConstantArray { id, .. } => {
                self.module.constants.get(id as usize).map_or("", |it| &it.name)
            }
            _ => self.kernel.name_of(variable),
        };
        if name.is_empty() { format!("{:?}", variable.kind) } else { format!("`{name}`") }
    }

    pub fn is_defined(&self, variable: &Variable) -> bool {
        key(variable).is_some_and(|key| self.entries.contains_key(&key))
    }

    pub fn define(&mut self, variable: &Variable, writable: bool) -> Result<(), String> {
        variable.ty.check()?;
        if variable.is_value() && variable.ty.storage().is_atomic() {
            return Err("only array items can be atomic".into());
        }
        if variable.is_value() && matches!(variable.ty, Type::BARRIER | Type::TENSOR_MAP) {
            return Err(format!("no value can be a `{}`", variable.ty));
        }
        let slot = key(variable).and_then(|key| Some((key, self.versioned.get_mut(key.0 as usize)?)));
        let Some((key, versioned)) = slot else {
            return Err(format!("{:?} has no entry in the kernel's names", variable.kind));
        };
        let consistent = *versioned.get_or_insert(key.1.is_some()) == key.1.is_some();
        let entry = Entry { variable: *variable, writable, visible: true, depth: self.visible.len() };
        if !consistent || self.entries.insert(key, entry).is_some() {
            return Err(format!("{} is defined twice", self.describe(variable)));
        }
        self.visible.push(key);
        Ok(())
    }

    /// Checks a use, and says whether the variable may be written.
    pub fn read(&self, variable: &Variable) -> Result<bool, String> {
        let (defined, writable) = match variable.kind {
            VariableKind::ConstantScalar(value) => {
                ((value.bits <= value.elem.mask()).then(|| value.into()), false)
            }
            VariableKind::Builtin(builtin) => (Some(builtin.variable(self.kernel.index_type)), false),
            VariableKind::ConstantArray { id, .. } => {
                (self.module.constants.get(id as usize).map(|constant| constant.variable(id as usize)), false)
            }
            _ => {
                let entry =
                    key(variable).and_then(|key| self.entries.get(&key)).filter(|entry| entry.visible);
                (entry.map(|entry| entry.variable), entry.is_some_and(|entry| entry.writable))
            }
        };
        match defined {
            Some(defined) if defined == *variable => Ok(writable),
            Some(_) => {
                Err(format!("{} is used with another kind or type than it has", self.describe(variable)))
            }
            None => Err(format!("{} is not defined here", self.describe(variable))),
        }
    }

    pub fn assign(&self, variable: &Variable) -> Result<(), String> {
        self.read(variable)?;
        match key(variable).and_then(|key| self.entries.get(&key)) {
            Some(entry) if entry.depth >= self.floor => Ok(()),
            _ => Err(format!("`matrix_map` cannot assign to {}", self.describe(variable))),
        }
    }

    /// Forbids assignment to the variables below `mark`, and returns the mark that held before.
    pub fn freeze(&mut self, mark: usize) -> usize {
        core::mem::replace(&mut self.floor, mark)
    }

    pub fn mark(&self) -> usize {
        self.visible.len()
    }

    /// Hides all that was defined since `mark`.
    pub fn leave(&mut self, mark: usize) {
        for key in self.visible.drain(mark..) {
            self.entries.entry(key).and_modify(|entry| entry.visible = false);
        }
    }
}
