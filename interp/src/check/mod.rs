//! Shadow state beside registers and memory, and the reports that come of it.

mod accesses;
mod findings;
mod race;
mod reports;
mod taint;
mod unwritten;

pub use findings::{Findings, ReportSize};
pub use race::Races;
pub use taint::{Cause, Flow, Origin, Rule, Taint};
pub use unwritten::Unwritten;
