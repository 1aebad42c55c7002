//! A campaign's folder: `campaign.json`, and a `.cube` file in `cases/` for each example.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use refcube_ir::Error;
use serde::{Deserialize, Serialize};

use super::progress::Done;
use super::tally::{Example, Tally};

const VERSION: u32 = 1;
const STATE: &str = "campaign.json";
const LOCK: &str = "lock";
/// What a file is called until it is whole.
const PARTIAL: &str = "partial";

/// Of `count` shares, the one with the programs whose numbers leave `index` over. It is written `I/N`, and `N/N`
/// is `0/N`, so that counting from 0 and from 1 both give every share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    pub(super) index: u32,
    pub(super) count: u32,
}

impl Shard {
    /// Every program.
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    pub(super) fn number(self, position: u64) -> u64 {
        position.wrapping_mul(self.count.into()).wrapping_add(self.index.into())
    }

    /// How many of the first `programs` are this shard's.
    pub fn share_of(self, programs: u64) -> u64 {
        programs.saturating_sub(self.index.into()).div_ceil(self.count.into())
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('/').map(|(index, count)| (index.parse::<u32>(), count.parse())) {
            Some((Ok(index), Ok(count @ 1..))) if index <= count => Ok(Self { index: index % count, count }),
            _ => Err(format!("`{text}` is no shard: expected I/N, where I is at most N and N is not 0")),
        }
    }
}

impl Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

/// What two folders have in common if they are of one campaign.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub backend: String,
    pub seed: u64,
    pub ops: u32,
    pub excluded: BTreeSet<String>,
    pub generator_version: u32,
    /// Of the generator's first programs for this device.
    pub sample_digest: String,
}

impl Identity {
    /// The first way in which `other` differs.
    pub fn difference(&self, other: &Self) -> Option<String> {
        let fields = |it: &Self| {
            [
                ("backend", it.backend.clone()),
                ("seed", it.seed.to_string()),
                ("program size", it.ops.to_string()),
                ("exclusions", format!("{:?}", Vec::from_iter(&it.excluded))),
                ("generator version", it.generator_version.to_string()),
                (
                    "programs (the generator or what the device declares has changed)",
                    it.sample_digest.clone(),
                ),
            ]
        };
        let mut pairs = fields(self).into_iter().zip(fields(other));
        pairs
            .find(|(own, other)| own != other)
            .map(|((what, own), (_, other))| format!("{what} {own}, not {other}"))
    }
}

#[derive(Serialize, Deserialize)]
pub struct State {
    campaign_version: u32,
    pub identity: Identity,
    pub shard: Shard,
    pub done: Done,
    pub tally: Tally,
}

#[derive(Deserialize)]
struct Header {
    campaign_version: u32,
}

pub fn error_at(path: &Path, cause: impl Display) -> Error {
    Error::invalid(format!("{}: {cause}", path.display()))
}

impl State {
    pub fn is_in(folder: &Path) -> bool {
        folder.join(STATE).exists()
    }

    pub fn read(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(STATE);
        let text = fs::read_to_string(&path).map_err(|why| error_at(&path, why))?;
        let text = text.trim_start_matches('\u{feff}');
        let damaged = |why| error_at(&path, format_args!("not a whole campaign file: {why}"));
        match serde_json::from_str(text).map_err(damaged)? {
            Header { campaign_version: VERSION } => serde_json::from_str(text).map_err(damaged),
            Header { campaign_version } => Err(error_at(
                &path,
                format_args!("it has version {campaign_version}; this refcube reads version {VERSION}"),
            )),
        }
    }
}

/// No other process can hold it until this is dropped.
pub struct Folder {
    path: PathBuf,
    _lock: File,
}

impl Folder {
    pub fn open(path: &Path, identity: Identity, shard: Shard) -> Result<(Self, State), Error> {
        let failed = |why: io::Error| error_at(path, why);
        fs::create_dir_all(path).map_err(failed)?;
        let mut names = fs::read_dir(path).map_err(failed)?.flatten().map(|entry| entry.file_name());
        if names.any(|name| name != LOCK && name != PARTIAL) && !State::is_in(path) {
            return Err(error_at(path, "it holds other files, and no campaign; choose an empty folder"));
        }
        let lock = File::create(path.join(LOCK)).map_err(failed)?;
        lock.try_lock().map_err(|why| match why {
            TryLockError::WouldBlock => error_at(path, "another process is running this campaign"),
            TryLockError::Error(why) => failed(why),
        })?;
        let folder = Self { path: path.into(), _lock: lock };
        if !State::is_in(path) {
            let state = State {
                campaign_version: VERSION,
                identity,
                shard,
                done: Done::default(),
                tally: Tally::default(),
            };
            return folder.save(&state).map(|()| (folder, state));
        }
        let state = State::read(path)?;
        let of_shard = (state.shard != shard).then(|| format!("shard {}, not {shard}", state.shard));
        match state.identity.difference(&identity).or(of_shard) {
            Some(difference) => Err(error_at(
                path,
                format_args!("it holds a campaign with {difference}; choose another folder"),
            )),
            None => Ok((folder, state)),
        }
    }

    pub fn save(&self, state: &State) -> Result<(), Error> {
        self.replace(
            &self.path.join(STATE),
            &(serde_json::to_string_pretty(state).expect("every key is a string") + "\n"),
        )
    }

    pub fn write_case(&self, example: &Example, text: &str) -> Result<(), Error> {
        self.replace(&example.path_in(&self.path), text)
    }

    /// Whenever the process dies, the file is whole: the old one or the new.
    fn replace(&self, path: &Path, text: &str) -> Result<(), Error> {
        let partial = self.path.join(PARTIAL);
        let write = || {
            path.parent().into_iter().try_for_each(fs::create_dir_all)?;
            let mut file = File::create(&partial)?;
            file.write_all(text.as_bytes())?;
            file.sync_all()?;
            fs::rename(&partial, path)
        };
        write().map_err(|why| error_at(path, why))
    }
}
