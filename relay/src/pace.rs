//! How long the relay waits for GitHub. `docs/mutations.md` gives the same spans.

use std::time::Duration;

use patchwright_core::id::HostName;

/// A list holds the pause before each read, in milliseconds.
pub struct Pace {
    /// For a read to catch up with a write, which is reported to take up to 10 s.
    pub lag: &'static [u64],
    /// For a write whose reply was lost to show. GitHub ends a request after 10 s, and then reads may lag.
    pub doubt: &'static [u64],
    /// For work that GitHub has accepted and does in the background.
    pub background: &'static [u64],
    /// GitHub's secondary rate limit asks for this.
    pub between_writes: Duration,
}

const LIVE: Pace = Pace {
    lag: &[0, 1000, 2000, 3000, 4000],
    doubt: &[0, 2000, 8000, 20_000],
    background: &[1000, 1000, 2000, 3000, 5000, 8000, 10_000, 15_000, 15_000],
    between_writes: Duration::from_secs(1),
};

const LOOPBACK: Pace = Pace {
    lag: &[0, 50, 100, 150, 200],
    doubt: &[0, 100, 300, 600],
    background: &[0, 20, 50, 100, 200, 400, 800, 1500],
    between_writes: Duration::ZERO,
};

impl Pace {
    pub fn of(host: &HostName) -> &'static Self {
        if host.is_loopback() { &LOOPBACK } else { &LIVE }
    }
}

pub async fn pause(millis: u64) {
    tokio::time::sleep(Duration::from_millis(millis)).await;
}
