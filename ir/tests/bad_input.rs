//! Bad text and bad stored forms get an error that names the cause and the line.

use refcube_ir::{Document, Module, limits, parse};

#[track_caller]
fn assert_refused(text: &str, line: u32, cause: &str) {
    let error = Document::parse("bad.cube", text).expect_err(text);
    assert!(error.message().contains(cause), "{error}");
    assert_eq!(error.spot().map(|spot| spot.line), Some(line), "{error}");
}

/// A kernel whose second line is `statement`.
fn kernel(statement: &str) -> String {
    format!("kernel k(x: &[f32], out: &mut [u32], n: u32) {{\n{statement}\n}}\n")
}

#[test]
fn statements() {
    for (statement, cause) in [
        ("let a = 1", "expected `;`"),
        ("let a = (1;", "expected `)`"),
        ("let a = 1 $ 2;", "unexpected character '$'"),
        ("let a = 1\u{a0}+ 2;", "unexpected character"),
        ("printf(\"open);", "does not end"),
        ("/* open", "never ends"),
        ("let if = 1;", "expected a name"),
        ("out[0] = y;", "`y` is not defined"),
        ("out[0] = x[0];", "expected `u32`, found `f32`"),
        ("out[0] = n + x[0];", "of one type"),
        ("out[0] = 1.5;", "`1.5` is not a `u32`"),
        ("out[0] = -1;", "does not fit"),
        ("let a = 256u8;", "does not fit"),
        ("let a = 1e39;", "does not fit"),
        ("let a = 7.1_e2m1 + 100.0;", "does not fit"),
        ("x[0] = 1.0;", "`x` is read-only"),
        ("slice(x, 0, 1)[0] = 1.0;", "read-only"),
        ("n = 1;", "not `let mut`"),
        ("out[x[0]] = 1;", "must be `u32`"),
        ("if n { }", "expected `bool`"),
        ("let a = if n > 1 { 1 };", "gives 0 values, not 1"),
        ("let a = 1 < n < 3;", "chained"),
        ("break;", "body of a loop"),
        ("return; out[0] = 1;", "nothing can follow"),
        ("let a = sqrt(n);", "takes floats"),
        ("let a = frobnicate(n);", "no op `frobnicate`"),
        ("let a = f32::MAX;", "`f32` has no constants"),
        ("let a = n as usize;", "expected `u32`, which is the type of an index"),
        ("shared a: [f32; 16 * 16];", "a length is one literal or constant"),
        ("let a = min(n);", "takes 2 operands"),
        ("let a = reinterpret<u64>(n);", "one size"),
        ("let a = [1, 2][2];", "past the end"),
        ("atomic_add(out, 0, 1);", "atomic<..>"),
        ("shared a: [atomic<u8>; 2];", "cannot be atomic"),
        ("let mut a: packed<u8, 3>;", "8, 16, 32 or 64"),
        ("let mut a: vec<u8, 65>;", "1 to 64"),
        ("local a: [f64; 1000000];", "more than 524288 bytes"),
        ("matrix m: a<f16, 16, 999, 16>;", "1 to 256"),
        ("match n { 1 => {} }", "`_` arm"),
        ("match n { 1 => {} 1 => {} _ => {} }", "of its own"),
        ("printf(\"%f\", n);", "cannot print"),
        ("printf(\"%s\", n);", "must end in"),
        ("printf(\"%99999d\", n);", "at most 1024"),
        ("#[align(3)] shared a: [u32; 1];", "power of two"),
        ("let mut a = 1; out[0] = a + if n > 0 { a = 2; 1 } else { 0 };", "already read"),
    ] {
        assert_refused(&kernel(statement), 2, cause);
    }
}

#[test]
fn items() {
    assert_refused("\nfn k() {}", 2, "expected `kernel`");
    assert_refused("kernel k() {\n if true {\n}", 1, "never closed");
    assert_refused("kernel k() {}\nkernel k() {}", 2, "defined twice");
    assert_refused("const A: [u8; 2] = [1];", 1, "needs 2 elements");
    assert_refused("kernel k() {}\nlaunch other {}", 2, "no kernel `other`");
    assert_refused("kernel k() {}\nlaunch k {\n x = 1; }", 3, "no parameter `x`");
    assert_refused("kernel k() {}\nlaunch k { expect trouble; }", 2, "kind of finding");
}

/// Each way to nest, `depth` levels deep.
fn nested(depth: usize) -> Vec<String> {
    let wrap = |open: &str, inside: &str, close: &str| {
        format!("{}{inside}{}", open.repeat(depth), close.repeat(depth))
    };
    let values = [
        wrap("(", "n", ")"),
        wrap("!", "n", ""),
        wrap("out[", "n", "]"),
        wrap("abs(", "n", ")"),
        wrap("if n > 0 { ", "1", "} else { 2 }"),
    ];
    let statements = [
        wrap("{", "", "}"),
        wrap("loop {", "", "}"),
        wrap("if n > 0 {} else ", "{}", ""),
        wrap("#[allow(race)] ", "out[0] = 1;", ""),
    ];
    values.iter().map(|value| format!("out[0] = {value};")).chain(statements).map(|it| kernel(&it)).collect()
}

#[test]
fn nesting_has_a_limit() {
    for text in nested(limits::NESTING - 2) {
        let module = parse(&text).unwrap();
        assert!(Module::from_json(&parse(&module.to_string()).unwrap().to_json()).unwrap() == module);
    }
    for text in nested(limits::NESTING + 1).into_iter().chain(nested(100_000)) {
        assert_refused(&text, 2, "more than 256 deep");
    }
}

#[test]
fn long_flat_expressions_are_not_nesting() {
    for term in ["1", "n"] {
        let module =
            parse(&kernel(&format!("out[0] = {term}{};", format!(" + {term}").repeat(100_000)))).unwrap();
        assert_eq!(module.kernels[0].body.body.len(), 100_002);
    }
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    let text = kernel("// a comment\nout[0] = n;");
    for ending in ["\r\n", "\r"] {
        let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', ending));
        assert!(parse(&saved(&text)).unwrap() == parse(&text).unwrap());
        assert_refused(&saved(&kernel("oops;")), 2, "`oops`");
    }
}

#[test]
fn stored_forms() {
    let module = parse(&kernel("out[0] = n;")).unwrap();
    let refusal = |json: String| Module::from_json(&json).unwrap_err().message().to_owned();
    assert!(
        refusal(module.to_json().replace("\"format_version\":1", "\"format_version\":2"))
            .contains("format version 2")
    );
    assert!(refusal(module.to_json().replace("\"store\"", "\"stash\"")).contains("unknown op `stash`"));
    assert!(refusal(module.to_json().replace(",\"End\"", "")).contains("do not match"));
    let bytes = module.to_postcard();
    assert!((0..bytes.len()).all(|length| Module::from_postcard(&bytes[..length]).is_err()));
}
