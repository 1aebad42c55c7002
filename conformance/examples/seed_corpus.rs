//! Writes first inputs for the cargo-fuzz targets into `fuzz/corpus`, or into the folder that is named.

use std::error::Error;
use std::path::PathBuf;

use refcube_conformance::generate::{Generator, Settings};
use refcube_conformance::suite;
use refcube_ir::{Backend, Document};

fn main() -> Result<(), Box<dyn Error>> {
    let root = PathBuf::from(std::env::args_os().nth(1).unwrap_or("fuzz/corpus".into()));
    let write = |target: &str, name: String, bytes: &[u8]| {
        std::fs::create_dir_all(root.join(target))
            .and_then(|()| std::fs::write(root.join(target).join(name), bytes))
    };
    let settings = Settings { ops: 25, may_fault: true, ..Settings::default() };
    let generator = Generator::new(refcube_interp::Interpreter::default().device(), settings)?;
    let written =
        suite::entries().into_iter().filter(|entry| entry.subject.is_none()).map(|entry| entry.document(32));
    let generated =
        (0..100).map(|seed| Ok(Document { cases: Vec::new(), ..generator.from_seed(seed).into() }));
    for (number, document) in written.chain(generated).enumerate() {
        let mut document = document?;
        let mut module = document.module.into_module();
        module.sources.clear();
        document.module = module.verify()?;
        write("parser", format!("{number}.cube"), document.to_string().as_bytes())?;
        write("interpreter", format!("{number}.cube"), document.module.to_string().as_bytes())?;
        for target in ["interpreter", "stored_forms"] {
            write(target, format!("{number}.postcard"), &document.module.to_postcard())?;
        }
        if number % 8 == 0 {
            write("stored_forms", format!("{number}.json"), document.module.to_json().as_bytes())?;
        }
        let mut choices = vec![0; 2048];
        fastrand::Rng::with_seed(number as u64).fill(&mut choices);
        ["engines", "gpu"]
            .iter()
            .try_for_each(|target| write(target, format!("{number}.bytes"), &choices))?;
    }
    Ok(())
}
