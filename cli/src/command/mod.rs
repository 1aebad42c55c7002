//! One module for each subcommand. Each `main` says whether all was well.

pub mod check;
pub mod conform;
pub mod devices;
pub mod emit;
pub mod fuzz;
pub mod ops;
pub mod replay;
pub mod run;
pub mod serve;
pub mod shrink;
pub mod test;
