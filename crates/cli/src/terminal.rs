//! Standard output, the pager, and questions.

use std::io::{self, IsTerminal, Write};
use std::process::{Command, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{QueueSelector, tcflush};

/// Whether a person can be asked.
pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// Rows and columns, if the output is a terminal.
pub fn size() -> Option<(usize, usize)> {
    console::Term::stdout().size_checked().map(|(rows, columns)| (rows.into(), columns.into()))
}

/// A reader that has gone, such as `head`, is not an error.
pub fn write(text: &str) {
    let mut output = io::stdout().lock();
    let _ = output.write_all(text.as_bytes()).and_then(|()| output.flush());
}

/// Through `$PAGER`, or `less`, if it does not fit on the screen.
pub fn page(text: &str) {
    let is_long = size().is_some_and(|(rows, _)| text.lines().nth(rows).is_some());
    let words = shlex::split(&std::env::var("PAGER").unwrap_or_else(|_| "less".into())).unwrap_or_default();
    let pager = words.split_first().filter(|_| is_long).and_then(|(program, arguments)| {
        // Whatever else the operator has set, `less` must pass the colours on.
        let less = std::env::var("LESS").unwrap_or_else(|_| "-FX".into()) + " -R";
        Command::new(program).args(arguments).env("LESS", less).stdin(Stdio::piped()).spawn().ok()
    });
    let Some(mut pager) = pager else { return write(text) };
    let _ = pager.stdin.take().expect("piped above").write_all(text.as_bytes());
    let _ = pager.wait();
}

/// Keys that were pressed before the question was there do not answer it.
pub fn pose(question: &str) {
    let _ = tcflush(io::stdin(), QueueSelector::IFlush);
    write(question);
}

/// Adds the lines that were pasted along with `first`.
pub fn with_pasted(mut first: String) -> String {
    let (input, moment) = (io::stdin(), Timespec { tv_sec: 0, tv_nsec: 30_000_000 });
    while poll(&mut [PollFd::new(&input, PollFlags::IN)], Some(&moment)).is_ok_and(|ready| ready > 0) {
        let Some(line) = read_line() else { break };
        first = format!("{first}\n{line}");
    }
    first.trim().into()
}

/// `None` at the end of input.
pub fn read_line() -> Option<String> {
    let mut line = String::new();
    io::stdin().read_line(&mut line).ok().filter(|count| *count > 0).map(|_| line.trim().to_owned())
}
