//! One kernel and one launch of it: what is generated, compared and shrunk.

use std::fmt;

use refcube_interp::{Interpreter, Options};
use refcube_ir::{
    Backend, Case, Document, Error, Expectation, Instruction, Kernel, Op, Outcome, Region, Values, Verified,
    VerifiedKernel,
};

/// A kernel and a launch of it that names no file. It displays as a `.cube` file.
#[derive(Clone)]
pub struct Program {
    module: Verified,
    case: Case,
}

impl Program {
    /// The kernel that `case` launches, without the rest of `module`.
    pub fn new(module: Verified, case: Case) -> Result<Self, Error> {
        let kernel = module.kernel(&case.kernel)?;
        let module = if module.kernels.len() == 1 { module } else { kernel.isolate() };
        Ok(Self { module, case })
    }

    /// The first launch of a `.cube` text.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let Document { module, cases } = Document::parse("program.cube", text)?;
        Self::new(
            module,
            cases.into_iter().next().ok_or_else(|| Error::invalid("there is no `launch` block"))?,
        )
    }

    /// The kernel.
    pub fn kernel(&self) -> VerifiedKernel<'_> {
        self.module.kernels().next().expect("it has one kernel")
    }

    /// The launch.
    pub fn case(&self) -> &Case {
        &self.case
    }

    /// Fresh arguments.
    pub fn values(&self) -> Result<Values, Error> {
        self.case
            .values(&self.kernel(), |path, _, _| Err(Error::invalid(format!("{path} has not been read"))))
    }

    /// Runs it on the interpreter.
    pub fn interpret(&self, options: Options) -> Result<(Values, Outcome), Error> {
        let mut values = self.values()?;
        let outcome = Interpreter::new(options).run(self.kernel(), values.launch())?;
        Ok((values, outcome))
    }

    /// How many ops it has, without the terminators that its text leaves out.
    pub fn ops(&self) -> usize {
        count_ops(&self.kernel())
    }

    /// The same, expecting what the interpreter gives, so that `refcube test` holds a backend to that.
    pub fn with_expectations(&self, options: Options) -> Result<Self, Error> {
        let ((values, outcome), mut program) = (self.interpret(options)?, self.clone());
        let buffers = values.outputs(self.kernel().get()).map(|(name, tensor)| {
            let elements = (0..tensor.len()).map(|at| tensor.get(at).map(|it| it.bits)).collect();
            Expectation::Buffer { name: name.into(), elements, tolerance: None }
        });
        let findings = outcome.findings.iter().map(|finding| Expectation::Finding(finding.kind, None));
        let printed = (!outcome.printed.is_empty()).then(|| Expectation::Printed(outcome.printed.clone()));
        program.case.expectations = buffers.chain(findings).chain(printed).collect();
        program.case.expectations.dedup();
        Ok(program)
    }

    /// Its text, under a comment.
    pub fn to_file(&self, heading: &str) -> String {
        let lines = heading.split(['\n', '\r']).filter(|line| !line.is_empty());
        lines.map(|line| format!("// {line}\n")).chain([format!("\n{self}")]).collect()
    }

    /// A copy with another kernel body, other parameters or another launch.
    pub fn edited(&self, edit: impl FnOnce(&mut Kernel, &mut Case)) -> Result<Self, Error> {
        let (mut module, mut case) = (self.module.clone().into_module(), self.case.clone());
        edit(&mut module.kernels[0], &mut case);
        Self::new(module.verify()?, case)
    }
}

/// Whether the text of a kernel shows `instruction`.
pub(crate) fn is_written(instruction: &Instruction) -> bool {
    instruction.op != Op::Yield || !instruction.operands.is_empty()
}

pub(crate) fn count_ops(kernel: &Kernel) -> usize {
    let mut count = 0;
    kernel.body.walk(&mut |instruction| count += usize::from(is_written(instruction)));
    count - usize::from(kernel.body.body.last().is_some_and(|last| last.op == Op::Return))
}

/// The region that holds the instruction which [`Region::walk`] visits after `skipped` others, and its position there.
pub(crate) fn locate<'a>(region: &'a mut Region, skipped: &mut usize) -> Option<(&'a mut Region, usize)> {
    for position in 0..region.body.len() {
        if *skipped == 0 {
            return Some((region, position));
        }
        *skipped -= 1;
        for inner in 0..region.body[position].regions.len() {
            let mut size = 0;
            region.body[position].regions[inner].walk(&mut |_| size += 1);
            if *skipped < size {
                return locate(&mut region.body[position].regions[inner], skipped);
            }
            *skipped -= size;
        }
    }
    None
}

impl From<Program> for Document {
    fn from(Program { module, case }: Program) -> Self {
        Self { module, cases: vec![case] }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Document::from(self.clone()).fmt(f)
    }
}

/// The same as `Display`, so that a failed property test prints a file to run.
impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}
