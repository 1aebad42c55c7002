//! One page that needs no other file, with grids of ops by types.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use html_escape::{encode_double_quoted_attribute as encode_attribute, encode_text};
use refcube_ir::StorageType;

use super::{Ran, Report};
use crate::Verdict;

const HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<style>
body { font: 14px system-ui, sans-serif; margin: 2em; color: #000; background: #fff }
table { border-spacing: 0; font-size: 12px; white-space: nowrap }
td, th { border: solid #ccc; border-width: 0 1px 1px 0; padding: 2px 5px; text-align: center }
th { position: sticky; background: #fff } thead th { top: 0; z-index: 1 }
tbody th { left: 0; text-align: left; font-weight: normal }
.passed { background: #c8ebc8 } .partly { background: #f6efc4 } .failed { background: #f4b4b4 }
.unsupported { background: #eee; color: #666 } td a { color: inherit; font-weight: bold }
summary, p span { padding: 2px 6px } details { margin: 2px 0 } :target { outline: 2px solid #000 }
pre { white-space: pre-wrap; margin: 0.5em 2em }
</style>
"#;

const LEGEND: &str = "<p>Each cell has the cases that passed, of those that there are: <span class=passed>all</span> \
    <span class=partly>the rest are unsupported</span> <span class=unsupported>all are unsupported</span> \
    <span class=failed>some failed</span></p>\n";

const TO_REPEAT: &str = "<p>To work on one: <code>refcube conform --print NAME --backend B &gt; case.cube</code>, then \
    <code>refcube test case.cube --backend B</code>.</p>\n";

impl Report {
    /// The summary, the failures, the grids and the unsupported cases.
    pub fn to_html(&self) -> String {
        let title = format!("refcube conformance: {}", encode_text(&self.device.name));
        let mut page = format!("{HEAD}<title>{title}</title>\n<h1>{title}</h1>\n<p>{}</p>\n", self.summary());
        page += &section("Failures", TO_REPEAT, &self.failures().map(failure).collect::<String>());
        page += &section("Written cases", LEGEND, &self.written_cases());
        let forms: [fn(StorageType) -> bool; 3] =
            [|ty| matches!(ty, StorageType::Scalar(_)), |ty| ty.packing_factor() > 1, |ty| ty.is_atomic()];
        page += &section("Ops by type", LEGEND, &forms.map(|form| self.grid(form)).concat());
        page + &section("Unsupported", "", &self.unsupported().into_iter().map(reason).collect::<String>())
    }

    /// By the file that they are in.
    fn written_cases(&self) -> String {
        let mut files = BTreeMap::<_, Vec<_>>::new();
        for ran in self.cases.iter().filter(|ran| ran.entry.subject.is_none()) {
            files.entry(ran.entry.name.split('/').next().unwrap_or_default()).or_default().push(ran);
        }
        table(files.keys().map(|file| file.to_string()), files.values().map(|cases| cell(cases)).collect())
    }

    /// Of the swept cases whose type is of one form.
    fn grid(&self, is_of_form: fn(StorageType) -> bool) -> String {
        let mut cells = BTreeMap::<_, Vec<_>>::new();
        for ran in &self.cases {
            if let Some(subject) = ran.entry.subject.filter(|&(_, ty)| is_of_form(ty)) {
                cells.entry(subject).or_default().push(ran);
            }
        }
        let (ops, types): (BTreeSet<_>, BTreeSet<_>) = cells.keys().copied().unzip();
        let row = |op| {
            let row = types.iter().map(|&ty| cells.get(&(op, ty)).map_or("<td>".into(), |cases| cell(cases)));
            format!("<tr><th>{op}{}\n", row.collect::<String>())
        };
        let heads = [String::new()].into_iter().chain(types.iter().map(ToString::to_string));
        table(heads, ops.into_iter().map(row).collect())
    }
}

/// Nothing, if there is no `body`.
fn section(heading: &str, preface: &str, body: &str) -> String {
    if body.is_empty() { String::new() } else { format!("<h2>{heading}</h2>\n{preface}{body}") }
}

/// Nothing, if there are no `rows`.
fn table(heads: impl Iterator<Item = String>, rows: String) -> String {
    if rows.is_empty() {
        return rows;
    }
    let mut table = String::from("<table>\n<thead><tr>");
    heads.for_each(|head| _ = write!(table, "<th>{}", encode_text(&head)));
    format!("{table}</thead>\n<tbody>\n{rows}</tbody></table><br>\n")
}

/// One with a failure links to the first.
fn cell(cases: &[&Ran]) -> String {
    let (passed, all) = (cases.iter().filter(|ran| ran.verdict == Verdict::Passed).count(), cases.len());
    let failed = cases.iter().find(|ran| matches!(ran.verdict, Verdict::Failed(_)));
    match failed.map(|ran| encode_attribute(&ran.entry.name)) {
        Some(name) => format!("<td class=failed><a href=\"#{name}\">{passed}/{all}</a>"),
        None if passed == all => format!("<td class=passed>{passed}/{all}"),
        None if passed > 0 => format!("<td class=partly>{passed}/{all}"),
        None => format!("<td class=unsupported>0/{all}"),
    }
}

fn failure((name, why): (&str, &str)) -> String {
    let first = why.lines().next().unwrap_or_default();
    format!(
        "<details id=\"{}\"><summary class=failed><strong>{}</strong>: {}</summary><pre>{}</pre></details>\n",
        encode_attribute(name),
        encode_text(name),
        encode_text(&first[..first.floor_char_boundary(120)]),
        encode_text(why)
    )
}

fn reason((why, names): (&str, Vec<&str>)) -> String {
    let (why, count, names) = (encode_text(why), names.len(), names.join("\n"));
    format!("<details><summary>{why} ({count})</summary><pre>{}</pre></details>\n", encode_text(&names))
}
