//! What the cargo-fuzz targets in `fuzz/` do with their bytes. Each panics where it finds something.

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::LazyLock;

use refcube_interp::{Checks, Engine, Options, SimdLevel};
use refcube_ir::{Backend, Case, Data, Document, Fill, FindingKind, Given, Module, Values, Verified};
use sha2::{Digest, Sha256};

use crate::Program;
use crate::generate::Generator;
use crate::shrink::Shrinker;
use crate::trial::{Fate, try_one};

/// For each cube of a module that may never end.
const FUEL: u64 = 20_000;

static SOUND: LazyLock<Generator> = LazyLock::new(Generator::default);
static FAULTY: LazyLock<Generator> = LazyLock::new(Generator::with_faults);

thread_local! {
    /// What the target is working on.
    static CURRENT: RefCell<Option<Subject>> = const { RefCell::new(None) };
}

enum Subject {
    Text(String),
    Document(Document),
}

/// From now on a panic in a target first writes what it was working on to a `.cube` file in `folder`.
pub fn save_failures_in(folder: PathBuf) {
    let earlier = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let text = CURRENT.take().map(|subject| match subject {
            Subject::Text(text) => text,
            Subject::Document(document) => document.to_string(),
        });
        if let Some(text) = text {
            let path = folder.join(base16ct::lower::encode_string(&Sha256::digest(&text)[..8]) + ".cube");
            match std::fs::create_dir_all(&folder).and_then(|()| std::fs::write(&path, &text)) {
                Ok(()) => eprintln!("the failing case is in {}", path.display()),
                Err(why) => eprintln!("cannot write {}: {why}; the failing case is:\n{text}", path.display()),
            }
        }
        earlier(panic);
    }));
}

/// Text is refused with a message, or else prints as text that parses to the same module.
pub fn parser(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    CURRENT.set(Some(Subject::Text(text.clone().into())));
    match Document::parse("fuzzed.cube", &text) {
        Ok(document) => assert_prints_as_itself(&document),
        Err(error) => assert!(error.to_string().starts_with("error")),
    }
}

fn assert_prints_as_itself(document: &Document) {
    let parsed =
        Document::parse("printed.cube", &document.to_string()).unwrap_or_else(|error| panic!("{error}"));
    assert!(parsed.module == document.module, "the printed module parses as another:\n{parsed}");
}

/// The first of postcard, JSON and text as which `bytes` are a valid module.
fn read_module(bytes: &[u8]) -> Option<Verified> {
    CURRENT.set(None);
    let text = || str::from_utf8(bytes).ok();
    Module::from_postcard(bytes)
        .ok()
        .or_else(|| Module::from_json(text()?).ok())
        .or_else(|| refcube_ir::parse(text()?).ok())
}

/// A stored module is refused, or else survives every form.
pub fn stored_forms(bytes: &[u8]) {
    let Some(module) = read_module(bytes) else { return };
    let document = Document { module, cases: Vec::new() };
    CURRENT.set(Some(Subject::Document(document.clone())));
    assert!(Module::from_postcard(&document.module.to_postcard()).is_ok_and(|it| it == document.module));
    assert!(Module::from_json(&document.module.to_json()).is_ok_and(|it| it == document.module));
    assert_prints_as_itself(&document);
}

/// Any module that verifies runs to its end, or to the end of its fuel.
pub fn interpreter(bytes: &[u8]) {
    let Some(module) = read_module(bytes) else { return };
    for kernel in module.kernels().take(4) {
        let argument = |(name, param): (&str, refcube_ir::Variable)| {
            let fill = [Fill::Random, Fill::Range, Fill::Zeros, Fill::Uninit][name.len() % 4];
            let elements = 70 * param.ty.width() as usize;
            (
                name.into(),
                if param.is_buffer() { Data::Fill(fill, vec![elements]) } else { Data::List(vec![1]) },
            )
        };
        let arguments = kernel.params().map(argument).collect();
        let cube_dim = [[32, 1, 1], [5, 2, 1], [33, 1, 1]][kernel.name.len() % 3];
        let case = Case { cubes: [2, 1, 1], cube_dim, arguments, ..Case::new(&kernel.name) };
        let Ok(program) = Program::new(kernel.isolate(), case) else { continue };
        CURRENT.set(Some(Subject::Document(program.clone().into())));
        for checks in [Checks::All, Checks::Bounds] {
            _ = program.interpret(Options { checks, fuel: FUEL, ..Options::default() });
        }
    }
}

/// How the fast engine with these options differs from the plain one, if it does.
pub fn engine_difference(program: &Program, options: Options) -> Option<String> {
    let [fast, plain] =
        [Engine::Fast, Engine::Plain].map(|engine| program.interpret(Options { engine, ..options }));
    let (Ok((fast, outcome)), Ok((plain, plain_outcome))) = (&fast, &plain) else {
        return (fast.is_ok() != plain.is_ok()).then(|| "one engine refuses it".into());
    };
    // After a race only its report is promised, and without checks there is none.
    let has_race = || {
        let checked = program.interpret(Options { checks: Checks::All, ..options });
        checked.is_ok_and(|(_, outcome)| outcome.findings.iter().any(|it| it.kind == FindingKind::Race))
    };
    let buffers = |values: &Values| -> Vec<_> {
        let tensors = values
            .arguments
            .iter()
            .filter_map(|(_, given)| if let Given::Tensor(it) = given { Some(it) } else { None });
        tensors.map(|tensor| (tensor.bytes().to_vec(), tensor.unwritten())).collect()
    };
    if outcome != plain_outcome && (options.checks == Checks::All || !has_race()) {
        return Some(format!("the fast engine gives {outcome:#?}\nand the plain one {plain_outcome:#?}"));
    }
    (buffers(fast) != buffers(plain) && !has_race()).then(|| "their buffers differ".into())
}

/// The fast engine equals the plain one, findings included. The first byte chooses the options.
pub fn engines(bytes: &[u8]) {
    let Some((&choice, bytes)) = bytes.split_first() else { return };
    let levels = SimdLevel::available();
    let checks = if choice & 1 == 0 { Checks::All } else { Checks::Bounds };
    let options = Options {
        checks,
        fuel: 50 * FUEL,
        simd: levels[usize::from(choice >> 2) % levels.len()],
        ..Options::default()
    };
    let program = if choice & 2 == 0 { &SOUND } else { &FAULTY }.from_bytes(bytes);
    assert_passes(program, |program| engine_difference(program, options));
    if choice & 3 == 0 {
        let findings = SOUND.from_bytes(bytes).interpret(options).map(|(_, outcome)| outcome.findings);
        assert_eq!(findings, Ok(Vec::new()));
    }
}

/// A backend equals the interpreter.
pub fn backend(backend: &dyn Backend, generator: &Generator, bytes: &[u8]) {
    let symptom = |program: &Program| match try_one(backend, Options::default(), program) {
        Fate::Failed(_, why) => Some(why),
        _ => None,
    };
    assert_passes(generator.from_bytes(bytes), symptom);
}

/// Shrinks a program that has a `failure`, and panics with that.
fn assert_passes(program: Program, failure: impl Fn(&Program) -> Option<String>) {
    let note = |program: &Program| CURRENT.set(Some(Subject::Document(program.clone().into())));
    note(&program);
    let Some(mut why) = failure(&program) else { return };
    let options = Options { fuel: 50 * FUEL, ..Options::default() };
    let mut shrinker = Shrinker::new(program, options).expect("it has run");
    while let Some(candidate) = shrinker.propose() {
        note(&candidate);
        if let Some(still) = failure(&candidate) {
            why = still;
            shrinker.accept(candidate);
        }
    }
    note(
        &shrinker.best().with_expectations(Options { engine: Engine::Plain, ..options }).expect("it has run"),
    );
    panic!("{why}");
}
