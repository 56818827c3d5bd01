//! The relay.

pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
