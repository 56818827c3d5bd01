//! Times, counts and sizes.

use std::time::{Duration, SystemTime};

use patchwright_core::Timestamp;
use patchwright_core::transcript::Usage;

/// "0.4s", "12s", "3m 5s", "2h", "4d"
pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0..10 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ 10..600 => humantime::format_duration(Duration::from_secs(seconds)).to_string(),
        seconds @ 600..7200 => format!("{}m", seconds / 60),
        seconds @ 7200..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

pub fn age(since: Timestamp) -> String {
    match Timestamp::from(SystemTime::now()).since(since).as_secs() / 60 {
        0 => "just now".into(),
        minutes => format!("{} ago", duration(Duration::from_secs(minutes * 60))),
    }
}

/// "12,345"
pub fn grouped(count: u64) -> String {
    match count / 1000 {
        0 => count.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), count % 1000),
    }
}

/// "512 B", "1.50 MiB"
pub fn bytes(count: u64) -> String {
    match (count.max(1).ilog2() / 10).min(4) {
        0 => format!("{count} B"),
        power => {
            let unit = ["KiB", "MiB", "GiB", "TiB"][power as usize - 1];
            format!("{:.2} {unit}", count as f64 / (1u64 << (10 * power)) as f64)
        }
    }
}

pub fn tokens(usage: Usage) -> String {
    format!("{} in ({} cached), {} out", grouped(usage.input), grouped(usage.cached), grouped(usage.output))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_as_people_write_them() {
        assert_eq!([0, 999, 1000, 100_005].map(grouped), ["0", "999", "1,000", "100,005"]);
        assert_eq!([0, 1023, 1024, 50 << 20].map(bytes), ["0 B", "1023 B", "1.00 KiB", "50.00 MiB"]);
    }
}
