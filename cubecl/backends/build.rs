//! Cargo gives a build dependency its features only in a package that has a build script.

fn main() {}
