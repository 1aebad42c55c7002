#![no_main]

libfuzzer_sys::fuzz_target!(init: refcube_fuzz::save_failures(), |bytes: &[u8]| refcube_conformance::targets::interpreter(bytes));
