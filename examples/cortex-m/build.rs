//! Stores each kernel as postcard, as `refcube emit --format postcard` does, so that the firmware needs no parser.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use refcube_ir::Document;

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for name in ["energy", "racy", "wide"] {
        let path = format!("kernels/{name}.cube");
        let document = Document::parse(&path, &fs::read_to_string(&path)?)?;
        fs::write(out.join(name).with_extension("postcard"), document.module.to_postcard())?;
    }
    println!("cargo::rustc-link-search={}", env::var("CARGO_MANIFEST_DIR")?);
    println!("cargo::rustc-link-arg=-Tlink.x");
    println!("cargo::rustc-link-arg=--icf=all");
    println!("cargo::rerun-if-changed=kernels");
    println!("cargo::rerun-if-changed=memory.x");
    Ok(())
}
