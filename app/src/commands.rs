//! Every command, once: the shortcuts, the menu bar and the palette are all made from this table.

use gpui_kit::component::input;
use gpui_kit::{Action, App, KeyBinding, Menu, MenuItem, OsAction};

pub const MOD: &str = if cfg!(target_os = "macos") { "cmd" } else { "ctrl" };

pub struct Command {
    pub menu: &'static str,
    pub title: &'static str,
    pub action: Box<dyn Action>,
}

fn binding(keys: &str, action: impl Action, context: Option<&str>) -> KeyBinding {
    KeyBinding::new(&keys.replace("mod", MOD), action, context)
}

macro_rules! commands {
    ($($menu:literal { $($name:ident $title:literal $([$keys:literal $(in $context:expr)?])*;)* })*) => {
        gpui_kit::actions!(console, [$($($name),*),*]);

        /// Those without a menu are only keys.
        pub fn all() -> Vec<Command> {
            let all = [$($(Command { menu: $menu, title: $title, action: Box::new($name) }),*),*];
            all.into_iter().filter(|command| !command.menu.is_empty()).collect()
        }

        fn bindings() -> Vec<KeyBinding> {
            vec![$($($(binding($keys, $name, None$(.or(Some($context)))?),)*)*)*]
        }
    };
}

const DIFF: &str = "Review && !Input";
const TABLE: &str = "Table";
const READING: &str = "Reading && !Input && !Diff && !PopupMenu";

commands! {
    "Patchwright" {
        OpenSettings "Settings…" ["mod-,"];
        OpenSetup "Set Up…";
        Halt "Halt Everything";
        Release "Release the Halt";
        StartEngine "Start the Engine";
        Quit "Quit Patchwright" ["mod-q"];
    }
    "File" {
        NewTask "New Task…" ["mod-n"];
        AddRepository "Add Repository…";
        InitRepository "Write and Try .patchwright.toml…";
        SyncNow "Sync with GitHub" ["mod-r"];
        CancelSync "Cancel the Sync";
        Save "Save" ["mod-s"];
    }
    "View" {
        OpenPalette "Command Palette…" ["mod-shift-p"] ["mod-k"];
        Search "Search" ["/" in TABLE] ["mod-f"];
        SavePreset "Save View as Preset";
        ClearFilters "Clear Filters";
        ToggleSidebar "Toggle Sidebar" ["mod-b"];
        ToggleInspector "Toggle Inspector" ["mod-i"];
        UseSystem "Appearance: System";
        UseLight "Appearance: Light";
        UseDark "Appearance: Dark";
    }
    "Go" {
        ShowQueue "Queue" ["mod-1"];
        ShowRepositories "Repositories" ["mod-2"];
        ShowActive "Active Tasks" ["mod-3"];
        ShowApprovals "Awaiting Approval" ["mod-4"];
        ShowMonitoring "Monitoring" ["mod-5"];
        ShowCompleted "Completed" ["mod-6"];
        NextTab "Next Tab" ["ctrl-tab"];
        PreviousTab "Previous Tab" ["ctrl-shift-tab"];
    }
    "Task" {
        ReviewApproval "Review Approval…" ["mod-shift-a"];
        Steer "Steer the Agent" ["mod-l"];
        Interrupt "Interrupt the Agent" ["mod-."];
        Pause "Pause";
        Resume "Resume";
        Retry "Retry";
        Replan "Plan Again";
        Cancel "Cancel Task";
        MarkHarmless "Mark Secret as Harmless…";
        TakeOver "Take Over";
        HandBack "Hand Back…";
        OpenEditor "Open Worktree in Editor" ["mod-shift-e"];
        OpenTerminal "Open Worktree in Terminal" ["mod-shift-t"];
        OpenShell "Open Shell in the Sandbox";
        StartServer "Start Dev Server";
        OpenServer "Open Dev Server in Browser";
        StopServer "Stop Dev Server";
        OpenInBrowser "Open on GitHub" ["mod-shift-o"];
        StartFromRow "Start a Task from This Row…" ["t" in TABLE];
        Pin "Pin or Unpin" ["p" in TABLE];
        Snooze "Snooze or Wake" ["s" in TABLE];
    }
    "Review" {
        ShowChanges "Show Changes" ["mod-d"];
        NextFile "Next File" ["]" in DIFF];
        PreviousFile "Previous File" ["[" in DIFF];
        NextChange "Next Change" ["n" in DIFF];
        PreviousChange "Previous Change" ["p" in DIFF];
        ToggleViewed "Mark File as Viewed" ["v" in DIFF];
        ToggleFolded "Fold or Unfold File" ["f" in DIFF];
        ToggleSplit "Unified or Split" ["s" in DIFF];
        NextScope "Compare with an Earlier Version" ["a" in DIFF];
        Comment "Comment on Selected Lines" ["c" in DIFF];
        RequestChanges "Request Changes or Decline…" ["mod-shift-r"];
        EditPull "Edit Pull Request Text…" ["mod-shift-m"];
    }
    "" {
        Dismiss "" ["escape"];
        Confirm "" ["mod-enter"] ["mod-enter" in "Input"];
        Open "" ["enter" in TABLE];
        Up "" ["up" in TABLE] ["k" in TABLE] ["up" in READING] ["up" in "Finder > Input"];
        Down "" ["down" in TABLE] ["j" in TABLE] ["down" in READING] ["down" in "Finder > Input"];
        PageUp "" ["pageup" in TABLE] ["pageup" in READING];
        PageDown "" ["pagedown" in TABLE] ["pagedown" in READING];
        First "" ["home" in TABLE] ["home" in READING];
        Last "" ["end" in TABLE] ["end" in READING];
        FocusNext "" ["tab" in "Form > Input"];
        FocusPrevious "" ["shift-tab" in "Form > Input"];
    }
}

pub fn init(cx: &mut App) {
    cx.bind_keys(bindings());
    cx.on_action(|_: &Quit, cx| cx.quit());
    let mut menus: Vec<Menu> = vec![];
    for Command { menu, title, action } in all() {
        if menus.last().is_none_or(|last| last.name != menu) {
            menus.push(Menu::new(menu));
        }
        let item = MenuItem::Action { name: title.into(), action, os_action: None, checked: false, disabled: false };
        menus.last_mut().expect("pushed above").items.push(item);
    }
    let edit = Menu::new("Edit").items([
        MenuItem::os_action("Undo", input::Undo, OsAction::Undo),
        MenuItem::os_action("Redo", input::Redo, OsAction::Redo),
        MenuItem::separator(),
        MenuItem::os_action("Cut", input::Cut, OsAction::Cut),
        MenuItem::os_action("Copy", input::Copy, OsAction::Copy),
        MenuItem::os_action("Paste", input::Paste, OsAction::Paste),
        MenuItem::os_action("Select All", input::SelectAll, OsAction::SelectAll),
    ]);
    menus.insert(2, edit);
    cx.set_menus(menus);
}
