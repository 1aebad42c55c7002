//! A device's answers, kept in a file, so that the interpreter can be held to them where there is no such device.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use refcube_ir::{
    Argument, Backend, Buffer, Bytes, DeviceInfo, Error, Launch, Outcome, Prepared, VerifiedKernel,
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const VERSION: u32 = 1;
/// Of a file's contents once they are inflated.
const MOST_BYTES: usize = 1 << 30;

/// The start of the digest of a kernel's text and its launch.
type Key = [u8; 8];

#[derive(Clone, Serialize, Deserialize)]
struct Answer {
    /// By position among the arguments, each buffer that changed.
    changed: Vec<(usize, Vec<u8>)>,
    printed: String,
}

type Answers = Arc<Mutex<BTreeMap<Key, Answer>>>;

/// A backend that answers from a recording, or that makes one of another backend.
pub struct Recording {
    device: DeviceInfo,
    answers: Answers,
    live: Option<Box<dyn Backend>>,
}

impl Recording {
    /// Passes each launch on to `backend`, and keeps its answer.
    pub fn of(backend: Box<dyn Backend>) -> Self {
        Self { device: backend.device().clone(), answers: Answers::default(), live: Some(backend) }
    }

    /// The file: deflated postcard of a version, the device and the answers.
    pub fn to_bytes(&self) -> Vec<u8> {
        let answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        // Like answers side by side deflate better.
        let mut answers: Vec<_> = answers.iter().collect();
        answers.sort_by(|(_, a), (_, b)| a.changed.cmp(&b.changed));
        let device = serde_json::to_string(&self.device).expect("a device has no map keys");
        miniz_oxide::deflate::compress_to_vec(
            &postcard::to_vec(&(VERSION, device, answers)).expect("every sequence has a length"),
            9,
        )
    }

    /// Reads what [`Self::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let damaged = |why: &dyn std::fmt::Display| {
            Error::invalid(format!("not a recording of version {VERSION}: {why}"))
        };
        let bytes = miniz_oxide::inflate::decompress_to_vec_with_limit(bytes, MOST_BYTES)
            .map_err(|why| damaged(&why))?;
        let (VERSION, device, answers): (u32, String, Vec<(Key, Answer)>) =
            postcard::from_bytes(&bytes).map_err(|why| damaged(&why))?
        else {
            return Err(damaged(&"it has another version"));
        };
        let device = serde_json::from_str(&device).map_err(|why| damaged(&why))?;
        Ok(Self { device, answers: Arc::new(Mutex::new(answers.into_iter().collect())), live: None })
    }
}

impl Backend for Recording {
    fn device(&self) -> &DeviceInfo {
        &self.device
    }

    fn prepare(&self, kernel: VerifiedKernel<'_>) -> Result<Box<dyn Prepared>, Error> {
        let live = self.live.as_ref().map(|backend| backend.prepare(kernel)).transpose()?;
        Ok(Box::new(Lookup {
            digest: Sha256::new_with_prefix(kernel.to_string()),
            answers: self.answers.clone(),
            live,
        }))
    }
}

struct Lookup {
    digest: Sha256,
    answers: Answers,
    live: Option<Box<dyn Prepared>>,
}

fn arrays<'a>(launch: &'a mut Launch<'_>) -> impl Iterator<Item = (usize, &'a mut [u8])> {
    launch.arguments.iter_mut().enumerate().filter_map(|(position, (_, argument))| {
        let Argument::Buffer(buffer) = argument else { return None };
        let array = buffer.array();
        if let Buffer { bytes: Bytes::Writable(bytes), .. } = buffer {
            Some((position, &mut bytes[array]))
        } else {
            None
        }
    })
}

impl Prepared for Lookup {
    fn launch(&self, mut launch: Launch<'_>) -> Result<Outcome, Error> {
        let mut digest = self.digest.clone().chain_update(format!("{:?}", (launch.cubes, launch.cube_dim)));
        for (_, argument) in &launch.arguments {
            match argument {
                Argument::Scalar(value) => digest.update(value.bits.to_le_bytes()),
                Argument::Buffer(buffer) => digest.update(&buffer.bytes.get()[buffer.array()]),
                Argument::Alias { of, elements } => digest.update(format!("{of}{elements:?}")),
            }
        }
        let key: Key = *digest.finalize().first_chunk().expect("a digest has 32 bytes");
        let answers = || self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(live) = &self.live {
            let before: Vec<Vec<u8>> = arrays(&mut launch).map(|(_, array)| array.into()).collect();
            let outcome = live.launch(launch.reborrow())?;
            let changed = arrays(&mut launch).zip(before).filter(|((_, after), before)| after != before);
            let changed = changed.map(|((position, after), _)| (position, after.into())).collect();
            answers().insert(key, Answer { changed, printed: outcome.printed.clone() });
            return Ok(outcome);
        }
        let answer = answers()
            .get(&key)
            .cloned()
            .ok_or_else(|| Error::failed("the recording lacks this launch: record it again"))?;
        for (position, array) in arrays(&mut launch) {
            let recorded =
                answer.changed.iter().find(|(at, bytes)| *at == position && bytes.len() == array.len());
            recorded.into_iter().for_each(|(_, bytes)| array.copy_from_slice(bytes));
        }
        Ok(Outcome { printed: answer.printed, ..Outcome::default() })
    }
}
