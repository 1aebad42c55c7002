//! Runs each test in a process of its own, to see what it launches and what is found there.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use crate::exceptions::{self, EXCEPTIONS};

/// Where this variable is set, a test with a listed fault gets all checks too.
pub const STRICT: &str = "UPSTREAM_STRICT";

/// What this program prints, on both streams.
fn run(arguments: &[&str]) -> String {
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = command.args(arguments).env(STRICT, "1").env("REFCUBE_LOG", "true").output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

fn list(arguments: &[&str]) -> BTreeSet<String> {
    run(arguments).lines().filter_map(|line| line.strip_suffix(": test")).map(String::from).collect()
}

/// In the words of `exceptions.txt`.
fn observe(test: &str) -> BTreeSet<String> {
    let log = run(&["--exact", test]);
    let finding = |line: &str| {
        let error = line.strip_prefix("refcube: `").and_then(|rest| rest.split_once("` failed with "));
        let error = error.and_then(|(_, rest)| rest.split_once(':')).map(|(kind, _)| format!("error {kind}"));
        error.or_else(|| Some(format!("warning {}", line.strip_prefix("warning[")?.split_once(']')?.0)))
    };
    let mut seen: BTreeSet<_> = log.lines().filter_map(finding).collect();
    if !log.contains("refcube: launch of") {
        seen.insert(
            if log.contains("refcube: refusal of") { "is refused" } else { "launches nothing" }.into(),
        );
    }
    seen
}

#[test]
fn findings_and_launches_are_as_listed() {
    let tests = &list(&["--list", "suites::", "extras::"]) - &list(&["--list", "--ignored"]);
    let (mut surprises, mut counts) = (Vec::new(), BTreeMap::<_, usize>::new());
    for test in &tests {
        let (seen, listed) = (observe(test), exceptions::of(test));
        if !seen.iter().eq(&listed) {
            surprises.push(format!("{test}: saw {seen:?}, but the list has {listed:?}"));
        }
        *counts.entry((test.split("::").next(), seen)).or_default() += 1;
    }
    let unused = EXCEPTIONS.iter().filter(|(end, _)| !tests.iter().any(|test| test.ends_with(end)));
    surprises.extend(unused.map(|(end, _)| format!("no test is called {end}")));
    counts
        .iter()
        .for_each(|((module, seen), count)| println!("{count} in {}: {seen:?}", module.unwrap_or("")));
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
}
