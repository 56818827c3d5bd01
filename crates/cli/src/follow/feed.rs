//! Waits for whichever comes first: the engine, the keyboard or Ctrl-C.

use std::io::{self, PipeReader, Read, Write};
use std::os::fd::AsFd;

use patchwright_core::{Problem, TaskId};
use patchwright_protocol::Client;
use patchwright_protocol::call::Subscribe;
use patchwright_protocol::client::Subscription;
use patchwright_protocol::view::Update;
use rustix::event::{PollFd, PollFlags, poll};

use crate::{Result, terminal};

pub enum Input {
    Update(Update),
    Line(String),
    /// Ctrl-C, or the end of input.
    Leave,
}

/// Once this exists, Ctrl-C, SIGTERM and a hang-up no longer end the process.
pub struct Interrupts(PipeReader);

impl Interrupts {
    pub fn catch() -> Result<Self> {
        let fail = |error: String| Problem::new(format!("cannot listen for Ctrl-C: {error}"), "try again");
        let (reader, mut writer) = io::pipe().map_err(|error| fail(error.to_string()))?;
        rustix::fs::fcntl_setfl(&reader, rustix::fs::OFlags::NONBLOCK).map_err(|error| fail(error.to_string()))?;
        ctrlc::set_handler(move || drop(writer.write_all(b"!"))).map_err(|error| fail(error.to_string()))?;
        Ok(Self(reader))
    }

    pub fn wait(mut self) {
        while !self.take() {
            let _ = poll(&mut [PollFd::new(&self.0, PollFlags::IN)], None);
        }
    }

    /// Whether there was one since the last call.
    pub fn take(&mut self) -> bool {
        self.0.read(&mut [0; 64]).is_ok()
    }
}

pub struct Feed {
    subscription: Subscription,
    task: TaskId,
    after: u64,
    pub interrupts: Interrupts,
    reads_keyboard: bool,
}

impl Feed {
    pub fn open(
        client: &Client,
        task: TaskId,
        after: u64,
        interrupts: Interrupts,
        reads_keyboard: bool,
    ) -> Result<Self> {
        let subscription = client.subscribe(Subscribe { after, task: Some(task.to_string()) })?;
        Ok(Self { subscription, task, after, interrupts, reads_keyboard })
    }

    /// If the engine dies, starts it again and goes on from the last event.
    pub fn next(&mut self, client: &Client) -> Result<Input> {
        loop {
            if self.interrupts.take() {
                return Ok(Input::Leave);
            }
            if !self.subscription.has_buffered() {
                let keyboard = io::stdin();
                let sources = [self.subscription.as_fd(), self.interrupts.0.as_fd(), keyboard.as_fd()];
                let mut waits: Vec<_> = sources[..2 + usize::from(self.reads_keyboard)]
                    .iter()
                    .map(|fd| PollFd::new(fd, PollFlags::IN))
                    .collect();
                let _ = poll(&mut waits, None);
                match waits.iter().position(|wait| !wait.revents().is_empty()) {
                    Some(0) => {}
                    Some(2) => return Ok(terminal::read_line().map_or(Input::Leave, Input::Line)),
                    _ => continue,
                }
            }
            let Some(update) = self.subscription.receive().transpose()? else {
                self.subscription =
                    client.subscribe(Subscribe { after: self.after, task: Some(self.task.to_string()) })?;
                continue;
            };
            if let Update::Event(record) = &update {
                self.after = record.sequence;
            }
            return Ok(Input::Update(update));
        }
    }
}
