//! The messages.

use std::collections::BTreeMap;
use std::ops::Range;

use refcube_ir::{
    Argument, BitSet, Buffer, Bytes, ConstantScalarValue, DeviceInfo, ElemType, Error, FORMAT_VERSION,
    Finding, Given, Launch, Location, Module, Outcome, OwnedNativeOperationId, Tensor, Timing, Values,
    Verified, VerifiedKernel,
};
use serde::{Deserialize, Serialize};

use super::encoding::Base64;

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub protocol: u32,
    /// Without any, the request is for the child's description.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch: Option<Job>,
    /// Only for a child that `takes_batches`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub launches: Vec<Job>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Description {
        protocol: u32,
        device: DeviceInfo,
        #[serde(default)]
        takes_batches: bool,
    },
    Batch(Vec<Answer>),
    Done(Results),
    Unsupported(String),
    Error(String),
}

/// A kernel and a launch of it.
#[derive(Serialize, Deserialize)]
pub struct Job {
    format_version: u32,
    /// It has just the one kernel.
    module: Module,
    cubes: [u32; 3],
    cube_dim: [u32; 3],
    plane_dim: Option<u32>,
    arguments: BTreeMap<String, Wire>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Wire {
    Scalar(ConstantScalarValue),
    Buffer {
        elem: ElemType,
        data: Base64,
        margin: usize,
        shape: Vec<usize>,
        strides: Vec<usize>,
        unwritten: Vec<Range<usize>>,
    },
    Alias {
        of: String,
        elements: Option<Range<usize>>,
    },
}

/// What a launch left behind.
#[derive(Default, Serialize, Deserialize)]
pub struct Results {
    /// By argument: all its bytes, guard bands included.
    buffers: BTreeMap<String, Base64>,
    #[serde(default)]
    unwritten: BTreeMap<String, Vec<Range<usize>>>,
    #[serde(default)]
    printed: String,
    #[serde(default)]
    findings: Vec<Finding>,
    #[serde(default)]
    timings: Vec<Timing>,
    #[serde(default)]
    pub native_operations: Vec<(Location, OwnedNativeOperationId)>,
}

fn set_of(runs: &[Range<usize>], size: usize) -> BitSet {
    let mut set = BitSet::new(size);
    runs.iter().for_each(|run| _ = set.insert(run.start..run.end.min(size)));
    set
}

impl Job {
    pub fn of(kernel: VerifiedKernel<'_>, launch: &Launch<'_>) -> Self {
        Self::new(kernel.isolate().into_module(), launch)
    }

    pub(super) fn new(module: Module, launch: &Launch<'_>) -> Self {
        let wire = |argument: &Argument<'_>| match argument {
            Argument::Scalar(value) => Wire::Scalar(*value),
            Argument::Alias { of, elements } => Wire::Alias { of: (*of).into(), elements: elements.clone() },
            Argument::Buffer(Buffer { elem, bytes, shape, strides, unwritten, margin }) => Wire::Buffer {
                elem: *elem,
                data: Base64(bytes.get().into()),
                margin: *margin,
                shape: shape.to_vec(),
                strides: strides.to_vec(),
                unwritten: unwritten.as_ref().map(|set| set.runs()).unwrap_or_default(),
            },
        };
        let arguments =
            launch.arguments.iter().map(|(name, argument)| ((*name).into(), wire(argument))).collect();
        let Launch { cubes, cube_dim, plane_dim, .. } = *launch;
        Self { format_version: FORMAT_VERSION, module, cubes, cube_dim, plane_dim, arguments }
    }

    /// The module, which has one kernel.
    pub fn module(&self) -> Result<Verified, Error> {
        match (self.format_version, self.module.kernels.len()) {
            (FORMAT_VERSION, 1) => self.module.clone().verify(),
            (FORMAT_VERSION, count) => Err(Error::invalid(format!("a launch has one kernel, not {count}"))),
            (other, _) => {
                Err(Error::invalid(format!("the module has format version {other}, not {FORMAT_VERSION}")))
            }
        }
    }

    /// Of all its buffers.
    pub fn bytes(&self) -> usize {
        self.arguments
            .values()
            .map(|wire| if let Wire::Buffer { data, .. } = wire { data.0.len() } else { 0 })
            .sum()
    }

    /// Which bytes of each argument are unwritten, for a launch to keep up to date.
    pub fn unwritten(&self) -> Vec<BitSet> {
        let set = |wire: &Wire| match wire {
            Wire::Buffer { data, unwritten, .. } => set_of(unwritten, data.0.len()),
            _ => BitSet::default(),
        };
        self.arguments.values().map(set).collect()
    }

    /// Lends the arguments.
    pub fn launch<'a>(&'a mut self, unwritten: &'a mut [BitSet]) -> Launch<'a> {
        let lend = |((name, wire), unwritten): ((&'a String, &'a mut Wire), &'a mut BitSet)| {
            let argument = match wire {
                Wire::Scalar(value) => Argument::Scalar(*value),
                Wire::Alias { of, elements } => Argument::Alias { of, elements: elements.clone() },
                Wire::Buffer { elem, data, margin, shape, strides, .. } => {
                    let (bytes, unwritten) = (Bytes::Writable(&mut data.0), Some(unwritten));
                    Argument::Buffer(Buffer {
                        elem: *elem,
                        bytes,
                        shape,
                        strides,
                        unwritten,
                        margin: *margin,
                    })
                }
            };
            (name.as_str(), argument)
        };
        let arguments = self.arguments.iter_mut().zip(unwritten).map(lend).collect();
        Launch { cubes: self.cubes, cube_dim: self.cube_dim, plane_dim: self.plane_dim, arguments }
    }

    /// Collects what a launch has left in the arguments.
    pub fn results(self, unwritten: &[BitSet], Outcome { findings, printed, timings }: Outcome) -> Results {
        let mut results = Results { printed, findings, timings, ..Results::default() };
        for ((name, wire), unwritten) in self.arguments.into_iter().zip(unwritten) {
            if let Wire::Buffer { data, .. } = wire {
                results.unwritten.insert(name.clone(), unwritten.runs());
                results.buffers.insert(name, data);
            }
        }
        results
    }

    /// The arguments, owned. Each buffer must be dense and have no guard band.
    pub fn values(&self) -> Result<Values, Error> {
        let given = |name: &str, wire: &Wire| match wire {
            Wire::Scalar(value) => Ok(Given::Scalar(*value)),
            Wire::Alias { of, elements } => Ok(Given::Alias(of.clone(), elements.clone())),
            Wire::Buffer { elem, data, shape, unwritten, .. } => {
                let mut tensor = Tensor::from_bytes(*elem, shape, &data.0)
                    .map_err(|why| Error::invalid(format!("`{name}`: {}", why.message())))?;
                tensor.buffer().unwritten.into_iter().for_each(|set| *set = set_of(unwritten, data.0.len()));
                Ok(Given::Tensor(tensor))
            }
        };
        let arguments = self
            .arguments
            .iter()
            .map(|(name, wire)| Ok((name.clone(), given(name, wire)?)))
            .collect::<Result<_, Error>>()?;
        Ok(Values { cubes: self.cubes, cube_dim: self.cube_dim, plane_dim: self.plane_dim, arguments })
    }
}

impl Results {
    /// Of a launch that has ended.
    pub fn of(launch: &Launch<'_>, printed: &str) -> Self {
        let buffers = launch.arguments.iter().filter_map(|(name, argument)| match argument {
            Argument::Buffer(buffer) => Some(((*name).into(), Base64(buffer.bytes.get().into()))),
            _ => None,
        });
        Self { buffers: buffers.collect(), printed: printed.into(), ..Self::default() }
    }

    /// Copies the buffers into those of `launch`.
    pub fn deliver(&self, launch: Launch<'_>) -> Result<Outcome, String> {
        for (name, argument) in launch.arguments {
            let Argument::Buffer(Buffer { bytes, unwritten, .. }) = argument else { continue };
            let (Base64(data), size) = (
                self.buffers.get(name).ok_or_else(|| format!("it has no buffer `{name}`"))?,
                bytes.get().len(),
            );
            match bytes {
                _ if data.len() != size => {
                    return Err(format!("its `{name}` has {} bytes, not {size}", data.len()));
                }
                Bytes::Writable(bytes) => bytes.copy_from_slice(data),
                Bytes::ReadOnly(_) => {}
            }
            unwritten
                .into_iter()
                .for_each(|set| *set = set_of(self.unwritten.get(name).map_or(&[], Vec::as_slice), size));
        }
        Ok(Outcome {
            findings: self.findings.clone(),
            printed: self.printed.clone(),
            timings: self.timings.clone(),
        })
    }
}
