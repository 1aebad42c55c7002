//! `refcube devices`.

use std::io::Write;
use std::time::Duration;

use refcube_interp::Options;
use refcube_ir::{DeviceInfo, Error};
use serde::Serialize;

use crate::backend::{NAMES, open};
use crate::output::{print, print_json};

#[derive(clap::Args)]
pub struct Arguments {
    /// Print every field of each device that is there, as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listed<'a> {
    backend: &'a str,
    #[serde(flatten)]
    device: &'a DeviceInfo,
}

pub fn main(arguments: &Arguments) -> Result<bool, Error> {
    let opened = NAMES.map(|name| (name, open(name, Options::default(), Duration::from_secs(60))));
    if arguments.json {
        let listed = opened
            .iter()
            .filter_map(|(backend, opened)| Some(Listed { backend, device: opened.as_ref().ok()?.device() }));
        return print_json(&listed.collect::<Vec<_>>()).map(|()| true);
    }
    for (backend, opened) in opened {
        let text = match opened.as_ref().map(|backend| backend.device()) {
            Ok(DeviceInfo { name, wgsize, plane_dim, shared_memory, .. }) => {
                format!(
                    "{name}: cubes of up to {wgsize} units, planes of {plane_dim}, {} KiB shared",
                    shared_memory >> 10
                )
            }
            Err(why) => format!("absent: {}", why.message()),
        };
        print(|out| writeln!(out, "{backend:<13} {text}"))?;
    }
    Ok(true)
}
