//! The committed header is what cbindgen makes of the crate.

#[test]
fn the_header_is_up_to_date() -> Result<(), Box<dyn std::error::Error>> {
    let (config, mut header) = (cbindgen::Config::from_file("cbindgen.toml")?, Vec::new());
    cbindgen::Builder::new().with_config(config).with_src("src/lib.rs").generate()?.write(&mut header);
    if std::env::var_os("UPDATE_HEADER").is_some() {
        std::fs::write("include/refcube.h", &header)?;
    }
    assert!(std::fs::read("include/refcube.h")? == header, "run this test with UPDATE_HEADER=1");
    Ok(())
}
