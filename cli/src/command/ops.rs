//! `refcube ops`.

use std::io::Write;

use refcube_ir::op::Slot;
use refcube_ir::{Error, Op};
use serde_json::json;

use crate::output::{print, print_json};

#[derive(clap::Args)]
pub struct Arguments {
    /// Print every column, as JSON. Otherwise it is the Markdown table of `docs/semantics.md`
    #[arg(long)]
    json: bool,
}

pub fn main(arguments: &Arguments) -> Result<bool, Error> {
    let rows = Op::ALL.iter().map(|&op| (op, op.info()));
    if arguments.json {
        let rows = rows.map(|(op, row)| {
            let traits: Vec<String> = op.traits().map(|it| it.to_string()).collect();
            json!({"name": op, "signature": row.signature, "effect": row.effect, "accuracy": row.accuracy, "traits": traits, "meaning": row.meaning})
        });
        return print_json(&rows.collect::<Vec<_>>()).map(|()| true);
    }
    print(|out| {
        writeln!(out, "| Op | T | Operands | Result | Accuracy | Meaning |\n|---|---|---|---|---|---|")?;
        for (op, row) in rows {
            let list =
                |slots: &[Slot]| slots.iter().map(|slot| format!("{slot:?}")).collect::<Vec<_>>().join(", ");
            let (operands, result) = (list(row.signature.operands), list(row.signature.result.as_slice()));
            let class = if row.signature.operands.iter().any(|slot| slot.binds()) {
                row.signature.class.to_string()
            } else {
                String::new()
            };
            writeln!(
                out,
                "| `{op}` | {class} | {operands} | {result} | {:?} | {} |",
                row.accuracy,
                row.meaning.replace('|', "\\|")
            )?;
        }
        Ok(())
    })
    .map(|()| true)
}
