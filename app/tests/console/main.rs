//! The console, clicked and typed through against the real engine and relay.

mod backstage;
mod console;
mod desktop;
mod evidence;
mod gallery;
mod habits;
mod hands;
mod hosted;
mod journeys;
mod platform;
mod reviewing;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod screen;
mod stage;
mod states;
#[cfg(target_os = "linux")]
mod window;

use libtest_mimic::{Arguments, Trial};

/// Lists a module's tests.
#[macro_export]
macro_rules! tests {
    ($($(#[$condition:meta])* $name:ident),* $(,)?) => {
        pub const TESTS: &[(&str, fn())] = &[$($(#[$condition])* (stringify!($name), $name)),*];
    };
}

fn main() {
    let mut arguments = Arguments::from_args();
    if cfg!(target_os = "macos") {
        arguments.test_threads = Some(1);
    }
    let all = [
        gallery::TESTS,
        journeys::TESTS,
        reviewing::TESTS,
        states::TESTS,
        habits::TESTS,
        desktop::TESTS,
        hands::TESTS,
        evidence::TESTS,
    ]
    .concat();
    #[cfg(target_os = "linux")]
    let all = [&all, window::TESTS].concat();
    let trial = |(name, test): (&str, fn())| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    };
    libtest_mimic::run(&arguments, all.into_iter().map(trial).collect()).exit();
}
