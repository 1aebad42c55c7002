//! `refcube shrink`.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use indicatif::ProgressBar;
use refcube_conformance::Program;
use refcube_conformance::shrink::Shrinker;
use refcube_interp::{Interpreter, Options};
use refcube_ir::{Data, Error};
use wait_timeout::ChildExt;

use crate::document::{KernelFile, check_folder_of, file_error, write_file};
use crate::output::{count, print};

#[derive(clap::Args)]
pub struct Arguments {
    /// A `.cube` file with a launch
    file: PathBuf,
    /// Runs on each candidate, whose path takes the place of `{}` or else comes last. A candidate is kept if the
    /// command ends as it does on FILE, whether that is with success, another status, a signal or not in time
    #[arg(value_name = "COMMAND", last = true, required = true)]
    command: Vec<OsString>,
    /// Where the result goes; it is rewritten at each step [default: FILE with `.shrunk.cube`, if there is none yet]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Which of the file's named launches, or which kernel's; else the first
    #[arg(long, value_name = "NAME")]
    launch: Option<String>,
    /// How long the command may take
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// The IR ops that each cube may run
    #[arg(long, value_name = "N", default_value_t = Options::DEFAULT_FUEL)]
    fuel: u64,
}

pub fn main(arguments: &Arguments) -> Result<bool, Error> {
    let (program, options) = (arguments.program()?, Options { fuel: arguments.fuel, ..Options::default() });
    let out = arguments.out.clone().unwrap_or_else(|| arguments.file.with_extension("shrunk.cube"));
    if arguments.out.is_none() && out.exists() {
        return Err(file_error(&out, "it is there already; name the result with --out"));
    }
    check_folder_of(&out)?;
    let folder = tempfile::tempdir().map_err(|why| file_error(&std::env::temp_dir(), why))?;
    let path = folder.path().join("candidate.cube");
    let ending = |program: &Program| {
        let text = program.with_expectations(options)?.to_string();
        write_file(&path, &text)?;
        Ok::<_, Error>((arguments.run_command(&path)?, text))
    };

    let (before, bar) = (program.ops() as u64, ProgressBar::new_spinner());
    let mut shrinker = Shrinker::new(program, options)?;
    let (wanted, text) = ending(shrinker.best())?;
    if ending(&Program::parse("kernel empty() {} launch empty {}")?)?.0 == wanted {
        let how = wanted.map_or("not in time".into(), |status| format!("with {status}"));
        return Err(file_error(
            &arguments.file,
            format!("the command ends on it as on an empty kernel, {how}, so there is no failure to keep"),
        ));
    }
    write_file(&out, text)?;
    while let Some(candidate) = shrinker.propose() {
        let (found, text) = ending(&candidate)?;
        if found == wanted {
            write_file(&out, text)?;
            shrinker.accept(candidate);
        }
        bar.set_message(count(shrinker.best().ops() as u64, "op"));
    }
    bar.finish_and_clear();
    let after = count(shrinker.best().ops() as u64, "op");
    print(|stdout| writeln!(stdout, "{}: {after}, from {before}", out.display())).map(|()| true)
}

impl Arguments {
    /// With the arrays of its files written out, so that it stands alone.
    fn program(&self) -> Result<Program, Error> {
        let file = KernelFile::read(&self.file)?;
        let document = file.parse()?;
        let mut cases = document.cases.iter();
        let case = cases
            .find(|case| self.launch.as_ref().is_none_or(|name| *name == case.name || *name == case.kernel));
        let mut case =
            case.ok_or_else(|| file_error(&self.file, "there is no such `launch` block to shrink"))?.clone();
        let values = file.values(&Interpreter::default(), document.module.kernel(&case.kernel)?, &case)?;
        for (name, data) in &mut case.arguments {
            if let (Data::File(_), Some(tensor)) = (&data, values.tensor(name)) {
                *data = Data::List(tensor.values().map(|value| value.bits).collect());
            }
        }
        Program::new(document.module, case)
    }

    /// `None` if it did not end in time.
    fn run_command(&self, path: &Path) -> Result<Option<ExitStatus>, Error> {
        let words = self.command[1..].iter().map(|word| if word == "{}" { path.as_os_str() } else { word });
        let last = (!self.command[1..].iter().any(|word| word == "{}")).then_some(path.as_os_str());
        let failed = |why| file_error(self.command[0].as_ref(), why);
        let mut command = Command::new(&self.command[0]);
        command.args(words.chain(last)).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = command.spawn().map_err(failed)?;
        let status = child.wait_timeout(Duration::from_secs(self.timeout.into())).map_err(failed)?;
        if status.is_none() {
            child.kill().and_then(|()| child.wait()).map_err(failed)?;
        }
        Ok(status)
    }
}
