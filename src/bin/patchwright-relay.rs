//! The `patchwright-relay` program. The engine starts it.

fn main() -> std::process::ExitCode {
    patchwright_relay::main()
}
