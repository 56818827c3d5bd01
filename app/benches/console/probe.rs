//! One measurement, from inside a real window with its real threads.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use gpui_kit::test::TestQueryExt;
use gpui_kit::{
    AnyWindowHandle, App, AsyncApp, Keystroke, PlatformInput, Role, ScrollDelta, ScrollWheelEvent, Window, assets,
    point, px,
};
use patchwright_app::Launch;
use patchwright_protocol::Home;
use serde_json::{Value, json};

const MOD: &str = if cfg!(target_os = "macos") { "cmd" } else { "ctrl" };
const BEAT: Duration = Duration::from_millis(2);

pub fn median(mut all: Vec<f64>) -> f64 {
    all.sort_by(f64::total_cmp);
    all[all.len() / 2]
}

fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.
}

struct Probe<'a> {
    cx: &'a mut AsyncApp,
    window: AnyWindowHandle,
    /// The longest that the window's thread has kept this one waiting.
    pause: Duration,
}

impl Probe<'_> {
    fn with<T>(&mut self, act: impl FnOnce(&mut Window, &mut App) -> T) -> T {
        self.window.update(self.cx, |_, window, cx| act(window, cx)).unwrap()
    }

    async fn sleep(&self, time: Duration) {
        self.cx.background_executor().timer(time).await;
    }

    async fn beat(&mut self) {
        let began = Instant::now();
        self.sleep(BEAT).await;
        self.pause = self.pause.max(began.elapsed());
    }

    async fn watch(&mut self, time: Duration) {
        let began = Instant::now();
        while began.elapsed() < time {
            self.beat().await;
        }
    }

    /// Until a drawn frame has it.
    async fn see(&mut self, role: Role, start: &str) {
        let began = Instant::now();
        let is_there = |window: &mut Window, _: &mut App| {
            window
                .find_all_by_role(role)
                .iter()
                .any(|found| found.visible() && found.label().is_some_and(|label| label.starts_with(start)))
        };
        while !self.with(is_there) {
            assert!(began.elapsed() < Duration::from_secs(120), "there is no {start:?}");
            self.beat().await;
        }
    }

    fn press(&mut self, key: &str) {
        self.with(|window, cx| window.dispatch_keystroke(Keystroke::parse(key).unwrap(), cx));
    }

    async fn table(&mut self, began: Instant) -> Value {
        self.see(Role::Row, "Change number").await;
        let (start, mut frames) = (millis(began.elapsed()), vec![]);
        // Down and up again from the top, the end and the top, so that every frame is full and the rows are paged in.
        for (key, way) in [("home", -1.), ("end", 1.), ("home", -1.)] {
            self.press(key);
            self.watch(Duration::from_millis(600)).await;
            for _ in 0..15 {
                let wheel = ScrollWheelEvent {
                    position: point(px(600.), px(400.)),
                    delta: ScrollDelta::Pixels(point(px(0.), px(way * 170.))),
                    ..Default::default()
                };
                frames.push(self.with(|window, cx| {
                    let began = Instant::now();
                    window.dispatch_event(PlatformInput::ScrollWheel(wheel), cx);
                    window.draw(cx).clear(cx);
                    millis(began.elapsed())
                }));
                self.see(Role::Row, "Change number").await;
                self.beat().await;
            }
        }
        let ps = std::process::Command::new("/bin/ps")
            .args(["-o", "rss=", "-p", &std::process::id().to_string()])
            .output()
            .unwrap();
        let memory = String::from_utf8_lossy(&ps.stdout).trim().parse::<f64>().unwrap() / 1024.;
        json!({ "start": start, "frame": median(frames), "memory": memory })
    }

    async fn diff(&mut self) -> Value {
        self.see(Role::Button, "Review delivery").await;
        self.watch(Duration::from_millis(500)).await;
        let began = Instant::now();
        self.pause = Duration::ZERO;
        self.press(&format!("{MOD}-d"));
        self.see(Role::CheckBox, "Viewed ").await;
        let first = millis(began.elapsed());
        self.watch(Duration::from_secs(2)).await;
        json!({ "first": first, "pause": millis(self.pause) })
    }

    /// From the moment at which a key is due, so the wait for the window's thread counts.
    async fn typing(&mut self) -> Value {
        self.see(Role::Button, "Open task").await;
        self.press(&format!("{MOD}-l"));
        self.see(Role::Document, "Step").await;
        self.watch(Duration::from_secs(1)).await;
        let mut keys = vec![];
        for index in 0..12 {
            let gap = Duration::from_millis(150 + 7 * index);
            let due = Instant::now() + gap;
            self.sleep(gap).await;
            self.press("x");
            let typed = "x".repeat(index as usize + 1);
            while self.with(|window, _| window.find_by_label("Note for the agent").value() != Some(&typed)) {
                assert!(due.elapsed() < Duration::from_secs(20), "the key never showed");
                self.beat().await;
            }
            keys.push(millis(due.elapsed()));
        }
        json!({ "key": median(keys) })
    }

    async fn idle(&mut self) -> Value {
        let busy = || Duration::try_from(rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime)).unwrap();
        self.see(Role::Button, "Review delivery").await;
        self.sleep(Duration::from_secs(3)).await;
        let (began, before) = (Instant::now(), busy());
        self.sleep(Duration::from_secs(60)).await;
        json!({ "passed": millis(began.elapsed()), "busy": millis(busy() - before) })
    }
}

/// Prints its figures as JSON.
pub fn run(name: String, home: &Path, program: PathBuf) {
    let (began, launch) = (Instant::now(), Launch { home: Home::at(home).unwrap(), program, folder: None });
    gpui_kit::application().with_assets(assets::AllAssets).run(move |cx| {
        let window = patchwright_app::open(launch, cx).unwrap();
        cx.spawn(async move |cx| {
            let mut probe = Probe { cx, window, pause: Duration::ZERO };
            let figures = match name.as_str() {
                "table" => probe.table(began).await,
                "diff" => probe.diff().await,
                "typing" => probe.typing().await,
                _ => probe.idle().await,
            };
            println!("{figures}");
            std::process::exit(0)
        })
        .detach();
    });
}
