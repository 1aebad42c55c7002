//! Our side: a pool of children, of which one that misbehaves costs one launch and is replaced.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use refcube_ir::{
    Backend, DeviceInfo, Error, Interface, Launch, Location, Module, Outcome, OwnedNativeOperationId,
    Prepared, VerifiedKernel,
};

use super::VERSION;
use super::encoding::{PIPE_BYTES, write_line};
use super::wire::{Answer, Job, Request};

/// An answer has the text of the request's buffers, and at most this many bytes besides.
const MOST_EXTRA_BYTES: u64 = 128 << 20;

/// A backend in a child process. Launches from several threads go to as many children.
pub struct ChildBackend {
    pool: Arc<Pool>,
    device: DeviceInfo,
    takes_batches: bool,
}

struct Pool {
    command: Vec<String>,
    timeout: Duration,
    idle: Mutex<Vec<Worker>>,
}

/// A thread does the reading and writing, so that neither can block the caller past the time-out.
struct Worker {
    child: Child,
    requests: mpsc::Sender<Request>,
    answers: mpsc::Receiver<Vec<u8>>,
}

impl Drop for Worker {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Worker {
    fn start(command: &[String]) -> Result<Self, Error> {
        let absent = |why| Error::unsupported(format!("cannot start `{}`: {why}", command[0]));
        let mut child = Command::new(&command[0])
            .args(&command[1..])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(absent)?;
        let (mut input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let ((requests, to_send), (received, answers)) = (mpsc::channel::<Request>(), mpsc::channel());
        std::thread::spawn(move || {
            let mut output = BufReader::with_capacity(PIPE_BYTES, output);
            for request in to_send {
                // A child that has stopped reading may still have said why.
                _ = write_line(&mut input, &request);
                let bytes: usize =
                    request.launch.into_iter().chain(request.launches).map(|job| job.bytes()).sum();
                // Base64 takes a third more, and some encoders of JSON escape each `/`.
                let (mut line, most) = (Vec::new(), 3 * bytes as u64 + MOST_EXTRA_BYTES);
                let read = output.by_ref().take(most).read_until(b'\n', &mut line);
                if read.is_err() || line.is_empty() || received.send(line).is_err() {
                    return;
                }
            }
        });
        Ok(Self { child, requests, answers })
    }

    fn ask(&mut self, request: Request, timeout: Duration) -> Result<Answer, String> {
        _ = self.requests.send(request);
        match self.answers.recv_timeout(timeout) {
            Ok(line) => serde_json::from_slice(&line).map_err(|why| {
                format!(
                    "the backend's answer is not one of the protocol ({why}): {:?}",
                    String::from_utf8_lossy(&line[..line.len().min(80)]).trim_end()
                )
            }),
            Err(mpsc::RecvTimeoutError::Timeout) => {
                Err(format!("the backend gave no answer within {timeout:?}"))
            }
            Err(mpsc::RecvTimeoutError::Disconnected) => {
                // Its output closes a moment before its status is known.
                let status = (0..100).find_map(|_| {
                    self.child.try_wait().ok().flatten().or_else(|| {
                        std::thread::sleep(Duration::from_millis(10));
                        None
                    })
                });
                Err(format!(
                    "the backend ended without an answer ({})",
                    status.map_or("it closed its output".into(), |it| it.to_string())
                ))
            }
        }
    }
}

fn wrong_answer(why: String) -> Error {
    Error::failed(format!("the backend's answer is wrong: {why}"))
}

impl Pool {
    /// Only a child whose answer `accept` takes is used again.
    fn ask<T>(
        &self,
        launch: Option<Job>,
        launches: Vec<Job>,
        accept: impl FnOnce(Answer) -> Result<T, String>,
    ) -> Result<T, Error> {
        let idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let mut worker = idle.map_or_else(|| Worker::start(&self.command), Ok)?;
        let accepted = match worker
            .ask(Request { protocol: VERSION, launch, launches }, self.timeout)
            .map_err(Error::failed)?
        {
            Answer::Unsupported(why) => Err(Error::unsupported(why)),
            Answer::Error(why) => return Err(Error::failed(format!("the backend failed: {why}"))),
            answer => Ok(accept(answer).map_err(wrong_answer)?),
        };
        self.idle.lock().unwrap_or_else(PoisonError::into_inner).push(worker);
        accepted
    }
}

impl ChildBackend {
    /// Starts a program with arguments, and asks what it is. Each request must be answered within `timeout`.
    pub fn new(command: Vec<String>, timeout: Duration) -> Result<Self, Error> {
        if command.is_empty() {
            return Err(Error::invalid("the backend's command is empty"));
        }
        let pool = Arc::new(Pool { command, timeout, idle: Mutex::default() });
        let (device, takes_batches) = pool.ask(None, Vec::new(), |answer| match answer {
            Answer::Description { protocol: VERSION, device, takes_batches }
                if (1..=refcube_ir::limits::PLANE_DIM).contains(&device.plane_dim) =>
            {
                Ok((device, takes_batches))
            }
            Answer::Description { protocol: VERSION, .. } => Err("a plane has 1 to 64 units".into()),
            Answer::Description { protocol, .. } => {
                Err(format!("it speaks protocol {protocol}, not {VERSION}"))
            }
            _ => Err("expected its description".into()),
        })?;
        Ok(Self { pool, device, takes_batches })
    }

    /// As [`Self::new`], from a command that is split into words as a shell would. No shell runs it.
    pub fn from_command_line(command: &str, timeout: Duration) -> Result<Self, Error> {
        Self::new(
            shlex::split(command)
                .ok_or_else(|| Error::invalid(format!("a quote in `{command}` is not closed")))?,
            timeout,
        )
    }
}

impl Backend for ChildBackend {
    fn device(&self) -> &DeviceInfo {
        &self.device
    }

    fn prepare(&self, kernel: VerifiedKernel<'_>) -> Result<Box<dyn Prepared>, Error> {
        self.device.check_kernel(kernel)?;
        let (pool, device, interface) = (self.pool.clone(), self.device.clone(), Interface::of(&kernel));
        Ok(Box::new(Remote {
            pool,
            device,
            interface,
            module: kernel.isolate().into_module(),
            native_operations: Mutex::default(),
        }))
    }

    fn run_all(&self, mut jobs: Vec<(VerifiedKernel<'_>, Launch<'_>)>) -> Vec<Result<Outcome, Error>> {
        let mut answers = Vec::new();
        if self.takes_batches && jobs.len() > 1 {
            jobs.iter_mut().for_each(|(_, launch)| _ = launch.plane_dim.get_or_insert(self.device.plane_dim));
            let batch = jobs.iter().map(|(kernel, launch)| Job::of(*kernel, launch)).collect();
            _ = self.pool.ask(None, batch, |answer| {
                let Answer::Batch(all) = answer else { return Err("expected `batch`".into()) };
                answers = all;
                // An error may have spoilt the child for all that came after it.
                answers
                    .iter()
                    .all(|it| matches!(it, Answer::Done(_)))
                    .then_some(())
                    .ok_or("a launch failed".into())
            });
        }
        // Whatever a batch has not done runs alone, so that a crash or a hang is laid to the right launch.
        let mut answers = answers.into_iter();
        let finish = |(kernel, launch)| match answers.next() {
            Some(Answer::Done(results)) => results.deliver(launch).map_err(wrong_answer),
            _ => self.run(kernel, launch),
        };
        jobs.into_iter().map(finish).collect()
    }
}

struct Remote {
    pool: Arc<Pool>,
    device: DeviceInfo,
    interface: Interface,
    module: Module,
    /// As the last launch's answer had them.
    native_operations: Mutex<Vec<(Location, OwnedNativeOperationId)>>,
}

impl Prepared for Remote {
    fn launch(&self, mut launch: Launch<'_>) -> Result<Outcome, Error> {
        self.interface.bind(&launch, &self.device)?;
        launch.plane_dim.get_or_insert(self.device.plane_dim);
        self.pool.ask(Some(Job::new(self.module.clone(), &launch)), Vec::new(), |answer| {
            let Answer::Done(results) = answer else { return Err("expected `done`".into()) };
            self.native_operations
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .clone_from(&results.native_operations);
            results.deliver(launch)
        })
    }

    fn native_operations(&self) -> Vec<(Location, OwnedNativeOperationId)> {
        self.native_operations.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
