//! Nodes that show each op to an observer.

use alloc::boxed::Box;
use alloc::string::String;

use refcube_ir::{Op, Variable, VariableKind};

use super::Expander;
use crate::inspect::{Probe, Subject};
use crate::lower::graph::{Kind, Vals};

impl Expander<'_> {
    pub(super) fn probe(&mut self, op: Op, operands: &[Variable], results: &[Variable]) {
        if !self.settings.has_probes {
            return;
        }
        let mut args = Vals::new();
        let mut subject = |variable: &Variable| {
            let first = args.len();
            let name = match variable.kind {
                VariableKind::Builtin(builtin) => builtin.name().into(),
                _ if variable.is_value() => String::from(self.kernel.name_of(variable)),
                _ => (*self.place(variable).name).into(),
            };
            if variable.is_value() {
                args.extend(self.read(variable));
            }
            Subject { variable: *variable, name, registers: first..args.len() }
        };
        let (operands, results) =
            (operands.iter().map(&mut subject).collect(), results.iter().map(&mut subject).collect());
        self.push(
            Kind::Probe(Box::new(Probe { op, location: self.location, operands, results })),
            &args,
            &[],
        );
    }
}
