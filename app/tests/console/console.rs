//! The console without a display, driven as a person would: by what things are called, by clicks and by keys.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use gpui_kit::base::test_support::ElementSnapshot;
use gpui_kit::test::{TestEventExt, TestQueryExt, TestWindowExt};
use gpui_kit::{AnyWindowHandle, App, MouseButton, Pixels, Point, Role, TestAppContext, Window, px, size};
use patchwright_app::Launch;

use crate::platform::Platform;

const USUAL: (f32, f32) = (1440., 900.);
const SMALL: (f32, f32) = (760., 520.);
/// Every list fits, so a snapshot does not depend on where the screen ends.
const TALL: (f32, f32) = (1440., 2600.);
/// A directory in which each snapshot is also saved as pictures.
const PICTURES: &str = "PATCHWRIGHT_PICTURES";

pub struct Console {
    cx: Platform,
    window: AnyWindowHandle,
    home: patchwright_protocol::Home,
    /// Their ids are random, so snapshots leave them out.
    tasks: BTreeSet<String>,
}

/// A name that ends in `*` is the start of one.
fn is_called(element: &ElementSnapshot, name: &str) -> bool {
    element.label().is_some_and(|label| name.strip_suffix('*').map_or(label == name, |start| label.starts_with(start)))
}

impl Console {
    pub fn open(launch: Launch) -> Self {
        Self::on(Platform::headless(std::env::var_os(PICTURES).is_some()), launch)
    }

    /// It has [`Self::desktop`], and makes no pictures.
    pub fn on_desktop(launch: Launch) -> Self {
        Self::on(Platform::desktop(), launch)
    }

    fn on(mut cx: Platform, launch: Launch) -> Self {
        let home = launch.home.clone();
        cx.executor().allow_parking();
        let window = cx.update(|cx| {
            cx.set_reduce_motion(true);
            patchwright_app::open(launch, cx).unwrap()
        });
        let mut console = Self { cx, window, home, tasks: BTreeSet::new() };
        console.with(|window, _| window.activate_window());
        console
    }

    pub fn desktop(&self) -> &TestAppContext {
        let Platform::Desktop(desktop) = &self.cx else { panic!("it was not opened on a desktop") };
        desktop
    }

    pub fn with<T>(&mut self, act: impl FnOnce(&mut Window, &mut App) -> T) -> T {
        let done = self.cx.update(|cx| self.window.update(cx, |_, window, cx| act(window, cx))).unwrap();
        self.cx.executor().run_until_parked();
        done
    }

    /// Those of the topmost dialog, if one is open.
    fn elements(&mut self) -> Vec<ElementSnapshot> {
        let mut all = self.with(|window, _| window.elements());
        let layer = |element: &ElementSnapshot| {
            element.path().iter().find_map(|id| id.to_string().strip_prefix("dialog-")?.parse::<usize>().ok())
        };
        let top = all.iter().filter_map(layer).max();
        all.retain(|element| layer(element) == top);
        all
    }

    fn names(&mut self) -> BTreeSet<String> {
        let named = |element: &ElementSnapshot| {
            let marks =
                [(element.disabled(), " (disabled)"), (element.selected(), " (chosen)"), (element.checked(), " (on)")];
            let marks: String = marks.into_iter().filter_map(|(is, mark)| is?.then_some(mark)).collect();
            Some(format!("{:?}: {}{marks}", element.role()?, element.label()?.trim().replace('\n', " ⏎ ")))
        };
        self.elements().iter().filter_map(named).collect()
    }

    pub fn find_all(&mut self, name: &str) -> Vec<ElementSnapshot> {
        let mut found = self.elements();
        found.retain(|element| element.visible() && is_called(element, name));
        found
    }

    pub fn find(&mut self, name: &str) -> Option<ElementSnapshot> {
        self.find_all(name).into_iter().min_by_key(|element| {
            matches!(element.role(), Some(Role::Label | Role::Heading | Role::Status | Role::Dialog | Role::Table))
        })
    }

    pub fn has(&mut self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// The console's own clock moves by `step` for each look.
    #[track_caller]
    pub fn wait<T>(&mut self, what: &str, step: Duration, mut look: impl FnMut(&mut Self) -> Option<T>) -> T {
        let began = Instant::now();
        loop {
            self.cx.executor().run_until_parked();
            if let Some(found) = look(self) {
                return found;
            }
            if began.elapsed() > Duration::from_secs(60) {
                self.picture("failure");
                panic!("timed out waiting for {what}; the screen has:\n{}", Vec::from_iter(self.names()).join("\n"));
            }
            std::thread::sleep(Duration::from_millis(5));
            self.cx.executor().advance_clock(step);
        }
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, mut holds: impl FnMut(&mut Self) -> bool) -> &mut Self {
        self.wait(what, Duration::from_millis(20), |console| holds(console).then_some(()));
        self
    }

    #[track_caller]
    pub fn see(&mut self, name: &str) -> &mut Self {
        self.until(name, |console| console.has(name))
    }

    #[track_caller]
    pub fn lose(&mut self, name: &str) -> &mut Self {
        self.until(&format!("{name} to go"), |console| !console.has(name))
    }

    pub fn is_enabled(&mut self, name: &str) -> bool {
        self.find(name).is_some_and(|found| found.disabled() != Some(true))
    }

    pub fn click_at(&mut self, place: Point<Pixels>) -> &mut Self {
        self.with(|window, cx| window.pointer_move(place, None, cx));
        self.with(|window, cx| window.pointer_down(place, MouseButton::Left, cx));
        self.with(|window, cx| window.pointer_up(place, MouseButton::Left, cx));
        self
    }

    /// Waits until it is there and enabled.
    #[track_caller]
    pub fn click(&mut self, name: &str) -> &mut Self {
        let place = self.until(name, |console| console.is_enabled(name)).find(name).unwrap().bounds().center();
        self.click_at(place)
    }

    /// "mod-k down enter"
    pub fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.replace("mod", if cfg!(target_os = "macos") { "cmd" } else { "ctrl" }).split(' ') {
            self.with(|window, cx| window.press(key, cx));
        }
        self
    }

    /// Key by key, so that a shortcut which should not be there would swallow one.
    pub fn keys(&mut self, text: &str) -> &mut Self {
        self.with(|window, cx| window.input(text, cx));
        self
    }

    pub fn paste(&mut self, text: &str) -> &mut Self {
        self.cx.update(|cx| cx.write_to_clipboard(gpui_kit::ClipboardItem::new_string(text.into())));
        self.press("mod-v")
    }

    pub fn copied(&mut self) -> String {
        self.cx.update(|cx| cx.read_from_clipboard()?.text()).unwrap_or_default()
    }

    #[track_caller]
    pub fn fill(&mut self, field: &str, text: &str) -> &mut Self {
        self.click(field).press("mod-a").paste(text)
    }

    /// Through the palette.
    #[track_caller]
    pub fn command(&mut self, title: &str) -> &mut Self {
        self.press("mod-k").paste(title).see(title).press("enter")
    }

    pub fn pass(&mut self, time: Duration) -> &mut Self {
        self.cx.executor().advance_clock(time);
        self.cx.executor().run_until_parked();
        self
    }

    /// Until the sheet for "plan", "delivery" or "merge" can be approved.
    #[track_caller]
    pub fn armed(&mut self, what: &str) -> &mut Self {
        self.until("the sheet to arm", |console| console.is_enabled(&format!("Approve {what}")))
    }

    /// For "plan", "delivery" or "merge", from the task's page.
    #[track_caller]
    pub fn approve(&mut self, what: &str) -> &mut Self {
        self.click(&format!("Review {what}"))
            .see(&format!("Approve the {what}"))
            .click(&format!("Approve {what}"))
            .lose("Approval")
    }

    pub fn resize(&mut self, (width, height): (f32, f32)) -> &mut Self {
        self.with(|window, cx| {
            window.resize(size(px(width), px(height)));
            window.bounds_changed(cx);
        });
        // Lists measure in one frame what they place in the next.
        (0..2).for_each(|_| self.with(|window, cx| window.render_frame(cx)));
        self
    }

    fn picture(&mut self, name: &str) {
        if let (Some(directory), Platform::Headless(_)) = (std::env::var_os(PICTURES), &self.cx) {
            self.with(|window, cx| window.render_frame(cx));
            std::fs::create_dir_all(&directory).unwrap();
            let shot = self.with(|window, _| window.render_to_image()).unwrap();
            // PAM, since an unoptimised build takes seconds over each PNG.
            let heading = format!(
                "P7\nWIDTH {}\nHEIGHT {}\nDEPTH 4\nMAXVAL 255\nTUPLTYPE RGB_ALPHA\nENDHDR\n",
                shot.width(),
                shot.height()
            );
            std::fs::write(
                std::path::Path::new(&directory).join(format!("{name}.pam")),
                [heading.as_bytes(), shot.as_raw()].concat(),
            )
            .unwrap();
        }
    }

    fn look(&mut self, appearance: &str) {
        self.with(|window, cx| {
            window.dispatch_action(cx.build_action(&format!("console::Use{appearance}"), None).unwrap(), cx)
        });
    }

    /// Compares all that a screen reader would find, and checks that the smallest window cuts off no control.
    #[track_caller]
    pub fn snapshot(&mut self, name: &str) -> &mut Self {
        self.snapshot_without(name, "Status: Now: ")
    }

    /// Leaves out the lines that begin with `unsteady`, such as those that depend on the machine.
    #[track_caller]
    pub fn snapshot_without(&mut self, name: &str, unsteady: &str) -> &mut Self {
        self.with(|window, cx| window.pointer_move(Point::default(), None, cx));
        self.pass(Duration::from_secs(5)).resize(TALL);
        let filters = vec![
            (r"/var/tmp/pw\w+(/pw-demo-\w+)?", "ROOT"),
            (r"\S+/debug/patchwright\b", "patchwright"),
            (r"127\.0\.0\.1:\d+", "HOST"),
            (r"\b([0-9a-f]{64}|[0-9a-f]{40}|[0-9a-f]{32}|[0-9a-f]{12}|[0-9a-f]{10})\b", "HASH"),
            (r"\b(\d+m )?\d+(\.\d)?s\b", "TIME"),
            (r"\b\d+[mhd] ago|just now|\w{3} \d\d \d\d:\d\d:\d\d", "WHEN"),
        ];
        let mut names = Vec::from_iter(self.names()).join("\n");
        for task in self.task_ids() {
            names = names.replace(&task, "TASK");
        }
        let filtered = filters.into_iter().fold(names, |names, (pattern, instead)| {
            regex::Regex::new(pattern).unwrap().replace_all(&names, instead).into()
        });
        let lines: BTreeSet<_> = filtered.lines().filter(|line| !line.starts_with(unsteady)).collect();
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(name, Vec::from_iter(lines).join("\n"));
        });

        self.picture_everywhere(name)
    }

    #[track_caller]
    fn picture_everywhere(&mut self, name: &str) -> &mut Self {
        self.resize(SMALL);
        for control in self.elements().iter().filter(|element| matches!(element.role(), Some(Role::Button | Role::Tab)))
        {
            assert!(
                control.bounds().right() <= px(SMALL.0),
                "{name}: {:?} is beyond the smallest window",
                control.label()
            );
        }
        if std::env::var_os(PICTURES).is_some() {
            for appearance in ["Dark", "Light"] {
                self.look(appearance);
                self.resize(SMALL).picture(&format!("{name}.{}.small", appearance.to_lowercase()));
                self.resize(USUAL).picture(&format!("{name}.{}", appearance.to_lowercase()));
            }
        }
        self.resize(USUAL)
    }

    pub fn task_ids(&mut self) -> Vec<String> {
        let mut client = patchwright_protocol::Client::that_starts_nothing(self.home.clone());
        let tasks = client.call(patchwright_protocol::call::ListTasks { limit: 200, cursor: None });
        self.tasks.extend(tasks.into_iter().flat_map(|page| page.items).map(|task| task.id.to_string()));
        Vec::from_iter(self.tasks.clone())
    }
}
