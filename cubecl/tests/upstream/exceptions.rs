//! Reads `exceptions.txt`.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use refcube_cubecl::{Checks, Settings};

/// The end of some tests' names, and one thing that they do.
pub static EXCEPTIONS: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
    let text = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/upstream/exceptions.txt"));
    let entry = |line: &str| {
        let (tests, what) = line.split_once(' ').expect("a line is a test and what it does");
        (tests.into(), what.trim().into())
    };
    text.unwrap().lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(entry).collect()
});

pub fn of(test: &str) -> BTreeSet<&'static str> {
    EXCEPTIONS.iter().filter(|(end, _)| test.ends_with(end)).map(|(_, what)| what.as_str()).collect()
}

/// For a test with a listed error: only `bounds` checks, and not even those if that is its error.
pub fn lenient_settings(test: &str) -> Option<Settings> {
    let errors: Vec<_> = of(test).into_iter().filter_map(|what| what.strip_prefix("error ")).collect();
    let allow = errors.iter().map(|kind| format!(":{kind}").parse().unwrap()).collect();
    (!errors.is_empty()).then(|| Settings { checks: Checks::Bounds, allow, ..Settings::default() })
}
