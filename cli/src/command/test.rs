//! `refcube test`.

use std::io::Write;
use std::path::PathBuf;

use refcube_conformance::{Verdict, judge_case};
use refcube_interp::Interpreter;
use refcube_ir::Error;

use crate::backend::BackendArguments;
use crate::document::{KernelFile, file_error};
use crate::output::print;

#[derive(clap::Args)]
pub struct Arguments {
    /// `.cube` files with `launch` blocks
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    #[command(flatten)]
    backend: BackendArguments,
}

pub fn main(arguments: &Arguments) -> Result<bool, Error> {
    let (backend, interpreter) = (arguments.backend.open()?, Interpreter::default());
    let [mut passed, mut failed, mut unsupported] = [0; 3];
    for path in &arguments.files {
        let file = KernelFile::read(path)?;
        let document = file.parse()?;
        if document.cases.is_empty() {
            return Err(file_error(path, "there is no `launch` block to test"));
        }
        for case in &document.cases {
            let kernel = document.module.kernel(&case.kernel)?;
            let at_case = |error: Error| error.at(&document.module.sources, case.location);
            // A grid that only the backend cannot take is unsupported, and no mistake of the file.
            let mut values = file.values(&interpreter, kernel, case).map_err(at_case)?;
            let verdict = if arguments.backend.is_interpreter() {
                let outcome = backend.run(kernel, values.launch()).map_err(at_case)?;
                let mismatches = case.mismatches(&values, &outcome);
                if mismatches.is_empty() { Verdict::Passed } else { Verdict::Failed(mismatches.join("\n")) }
            } else {
                judge_case(&*backend, arguments.backend.options(), kernel, case, values, None)
                    .map_err(at_case)?
            };
            let (word, tally, why) = match &verdict {
                Verdict::Passed => ("ok    ", &mut passed, ""),
                Verdict::Failed(why) => ("FAILED", &mut failed, &**why),
                Verdict::Unsupported(why) => ("unsupported", &mut unsupported, &**why),
            };
            *tally += 1;
            print(|out| {
                let title =
                    format!("{}:{} {} {}", path.display(), case.location.line, case.kernel, case.name);
                writeln!(out, "{word} {}", title.trim_end())?;
                why.lines().try_for_each(|line| writeln!(out, "    {line}"))
            })?;
        }
    }
    let rest = if unsupported > 0 { format!(", {unsupported} unsupported") } else { String::new() };
    print(|out| writeln!(out, "{passed} passed, {failed} failed{rest}"))?;
    if passed + failed == 0 {
        Err(Error::unsupported("the backend supports none of these launches"))
    } else {
        Ok(failed == 0)
    }
}
