//! Runs a command to its end, and keeps a bounded, redacted record of what it printed.

use std::io;
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use patchwright_core::redact;
use regex::Regex;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::net::unix::pipe;
use tokio_util::sync::CancellationToken;

use super::{Spawner, Spec};

/// The start and the end of a text. Failures are mostly at the end, so that gets three quarters.
pub struct Clip {
    limit: usize,
    head: String,
    tail: String,
    dropped: usize,
}

impl Clip {
    pub fn new(limit: usize) -> Self {
        Self { limit, head: String::new(), tail: String::new(), dropped: 0 }
    }

    /// Redact first: a cut could leave half of a secret.
    pub fn of(text: &str, limit: usize) -> String {
        let mut clip = Self::new(limit);
        clip.push(text);
        clip.finish().0
    }

    pub fn push(&mut self, text: &str) {
        let room = if self.tail.is_empty() { self.limit / 4 - self.head.len() } else { 0 };
        let (head, tail) = text.split_at(text.floor_char_boundary(room));
        self.head += head;
        self.tail += tail;
        if self.tail.len() > 2 * self.limit {
            self.trim();
        }
    }

    fn trim(&mut self) {
        let cut = self.tail.ceil_char_boundary(self.tail.len().saturating_sub(self.limit - self.head.len()));
        self.tail.drain(..cut);
        self.dropped += cut;
    }

    /// The text, and whether any was left out.
    pub fn finish(mut self) -> (String, bool) {
        self.trim();
        match self.dropped {
            0 => (self.head + &self.tail, false),
            dropped => (format!("{}\n[{dropped} bytes left out]\n{}", self.head, self.tail), true),
        }
    }
}

static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*m").expect("tested"));

/// Takes the colour out of what it is given, redacts it, and clips it.
pub struct Capture {
    redactor: redact::Stream,
    clip: Clip,
    copy: Box<dyn Fn(&str) + Send + Sync>,
}

impl Capture {
    pub fn new(limit: usize) -> Self {
        Self { redactor: redact::Stream::default(), clip: Clip::new(limit), copy: Box::new(|_| {}) }
    }

    /// `copy` gets all of it as it comes, redacted.
    pub fn copying(self, copy: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { copy: Box::new(copy), ..self }
    }

    /// Returns the last line that this piece completed, unless that is blank.
    pub fn push(&mut self, piece: &str) -> Option<String> {
        let clean = self.redactor.push(&COLOUR.replace_all(piece, ""));
        self.clip.push(&clean);
        (self.copy)(&clean);
        clean.lines().map(str::trim).rfind(|line| !line.is_empty()).map(|line| line.chars().take(200).collect())
    }

    pub fn finish(mut self) -> (String, bool) {
        self.clip.push(&self.redactor.finish());
        self.clip.finish()
    }

    /// Reads to the end. It can be dropped at any await, and keeps what it has.
    pub async fn read(&mut self, mut source: impl AsyncRead + Unpin, on_line: impl Fn(&str)) {
        let mut buffer = Vec::with_capacity(64 << 10);
        while source.read_buf(&mut buffer).await.is_ok_and(|count| count > 0) {
            // The read may have ended inside a character.
            let unfinished = buffer.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
            let whole = buffer.len() - unfinished;
            self.push(&String::from_utf8_lossy(&buffer[..whole])).inspect(|line| on_line(line));
            buffer.drain(..whole);
        }
        self.push(&String::from_utf8_lossy(&buffer));
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    /// No code means that a signal ended it.
    Exited(Option<i32>),
    TimedOut,
    Stopped,
}

pub struct Finished {
    pub end: End,
    /// Standard output and standard error, as they came.
    pub output: String,
    pub truncated: bool,
    pub took: Duration,
}

/// The last lines, to follow a sentence.
pub fn tail(output: &str) -> String {
    let lines: Vec<_> = output.lines().filter(|line| !line.trim().is_empty()).collect();
    let last = lines[lines.len().saturating_sub(8)..].iter().map(|line| &line[..line.floor_char_boundary(240)]);
    if lines.is_empty() { String::new() } else { format!(":\n{}", last.collect::<Vec<_>>().join("\n")) }
}

const OUTPUT_LIMIT: usize = 2 << 20;

pub async fn run(
    spawner: &Spawner,
    spec: Spec,
    limit: Duration,
    stop: &CancellationToken,
    on_line: impl Fn(&str),
) -> io::Result<Finished> {
    let (reader, writer) = io::pipe()?;
    let reader = pipe::Receiver::from_owned_fd(reader.into())?;
    let began = Instant::now();
    let mut process = spawner.spawn(spec, [Stdio::null(), writer.try_clone()?.into(), writer.into()])?;
    let (mut capture, over) = (Capture::new(OUTPUT_LIMIT), CancellationToken::new());
    let supervise = async {
        let end = tokio::select! {
            status = process.child.wait() => End::Exited(status.ok().and_then(|status| status.code())),
            () = tokio::time::sleep(limit) => End::TimedOut,
            () = stop.cancelled() => End::Stopped,
        };
        let took = began.elapsed();
        process.end(Duration::ZERO).await;
        over.cancel();
        (end, took)
    };
    // A process that we may not signal, started through sudo say, can hold the pipe open for ever.
    let read = async {
        tokio::select! {
            () = capture.read(reader, on_line) => {}
            () = async { over.cancelled().await; tokio::time::sleep(Duration::from_secs(2)).await } => {}
        }
    };
    let ((end, took), ()) = tokio::join!(supervise, read);
    let (output, truncated) = capture.finish();
    Ok(Finished { end, output, truncated, took })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clip_keeps_the_start_and_the_end() {
        assert_eq!(Clip::of("short", 8), "short");
        assert_eq!(Clip::of("abcdefghijklmnop", 8), "ab\n[8 bytes left out]\nklmnop");
        assert_eq!(Clip::of("aéééééé", 8), "a\n[6 bytes left out]\nééé");
    }

    #[tokio::test]
    async fn characters_and_secrets_survive_being_split_over_reads() {
        let source = (&b"gr\xc3"[..])
            .chain(&b"\xb6\xc3\x9fe ghp_0123456789"[..])
            .chain(&b"abcdefghijklmnop \x1b[1;31m\xff\n"[..]);
        let mut capture = Capture::new(100);
        capture.read(source, |_| {}).await;
        assert_eq!(capture.finish(), ("größe [redacted] \u{fffd}\n".into(), false));
    }
}
