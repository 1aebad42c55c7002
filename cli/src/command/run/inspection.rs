//! The options that help with a wrong number.

use std::io::Write;

use refcube_interp::{Options, inspect};
use refcube_ir::{Error, Finding, Values, VerifiedKernel};

use super::report::Report;
use crate::output::print;
use crate::value;

#[derive(clap::Args)]
#[command(next_help_heading = "A wrong number that is no fault")]
pub struct Inspection {
    /// Print each op that one unit runs. Units count on from cube to cube, or name the cube: `5@1,2`
    #[arg(long, value_name = "UNIT", value_parser = value::Unit::parse)]
    trace: Option<value::Unit>,

    /// Show which unit wrote an element, and from what
    #[arg(long, value_name = "NAME[INDEX]", value_parser = value::element)]
    explain: Option<(String, usize)>,

    /// Show where the first NaN and the first infinity arose
    #[arg(long)]
    first_nan: bool,

    /// Repeat the launch at other plane sizes and cube orders, and warn of what depends on them
    #[arg(long)]
    portable: bool,
}

impl Inspection {
    /// Runs what was asked for beside the launch proper, and returns its warnings.
    pub fn run(
        &self,
        options: Options,
        kernel: VerifiedKernel<'_>,
        values: &Values,
        is_json: bool,
        report: &mut Report,
    ) -> Result<Vec<Finding>, Error> {
        let Inspection { trace, explain, first_nan, portable } = self;
        report.explanation = explain
            .as_ref()
            .map(|(name, index)| inspect::explain(options, kernel, values, name, *index))
            .transpose()?;
        if let Some(actor) = trace.map(|unit| unit.actor(values.cubes, values.cube_dim)) {
            let (mut lines, mut printed) = (Vec::new(), Ok(()));
            inspect::trace(options, kernel, values, actor, |line| match is_json {
                true => lines.push(line.into()),
                false => printed = print(|out| writeln!(out, "{line}")),
            })?;
            report.trace = printed.map(|()| Some(lines))?;
        }
        let mut warnings =
            if *first_nan { inspect::first_non_finite(options, kernel, values)? } else { Vec::new() };
        warnings.extend(if *portable { inspect::portability(options, kernel, values)? } else { Vec::new() });
        Ok(warnings)
    }
}
