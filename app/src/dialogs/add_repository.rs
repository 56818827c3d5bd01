//! Adds a repository: one on GitHub, a folder, or both.

use std::path::PathBuf;

use gpui_kit::component::checkbox::Checkbox;
use gpui_kit::component::input::InputState;
use gpui_kit::component::menu::{DropdownMenu, PopupMenuItem};
use patchwright_core::settings::expand_home;
use patchwright_protocol::call;

use super::{Form, Sending, field};
use crate::prelude::*;

pub struct AddRepository {
    name: Entity<InputState>,
    folder: Entity<InputState>,
    uses_login: bool,
    sending: Sending,
}

impl Focusable for AddRepository {
    fn focus_handle(&self, cx: &App) -> FocusHandle {
        self.name.focus_handle(cx)
    }
}

pub fn open(window: &mut Window, cx: &mut App) {
    let (name, folder) = (line_input("OWNER/NAME, or its URL", window, cx), line_input("~/code/project", window, cx));
    super::show(cx.new(|_| AddRepository { name, folder, uses_login: false, sending: Sending::default() }), cx);
}

/// A folder as the operator typed it. It reads the disk.
pub fn folder(typed: &str) -> Result<PathBuf> {
    let hint = "give the full path of a git repository, or one that starts with ~/";
    let path = expand_home(typed.trim(), &std::env::home_dir().unwrap_or_default());
    if !path.is_absolute() {
        return Err(Problem::new("no repository is chosen", hint));
    }
    path.canonicalize().map_err(|error| Problem::new(format!("cannot open {}: {error}", path.display()), hint))
}

/// A path, with the folders used before and the system's chooser beside it.
pub fn folder_field(input: &Entity<InputState>, name: &'static str, cx: &App) -> Div {
    let set = |input: &Entity<InputState>, path: &PathBuf, window: &mut Window, cx: &mut App| {
        input.update(cx, |input, cx| input.set_value(path.display().to_string(), window, cx))
    };
    let (recent, for_recent, for_chooser) = (Memory::of(cx).folders.clone(), input.clone(), input.clone());
    let recent = (recent.len() > 1).then(|| {
        icon_button("Recent repositories", IconName::ChevronDown).dropdown_menu_with_anchor(
            Anchor::TopRight,
            move |menu, _, _| {
                recent.iter().cloned().fold(menu, |menu, path| {
                    let (item, input) = (
                        PopupMenuItem::new(patchwright_core::visible::line(&path.to_string_lossy()).into_owned()),
                        for_recent.clone(),
                    );
                    menu.item(item.on_click(move |_, window, cx| set(&input, &path, window, cx)))
                })
            },
        )
    });
    let choose = button("Choose…").on_click(move |_, window, cx| {
        let (input, options) =
            (for_chooser.clone(), PathPromptOptions { files: false, directories: true, multiple: false, prompt: None });
        let chosen = cx.prompt_for_paths(options);
        window
            .spawn(cx, async move |cx| {
                let chosen = chosen.await.ok()?;
                cx.update(|window, cx| match chosen {
                    Ok(paths) => paths.iter().flatten().for_each(|path| set(&input, path, window, cx)),
                    Err(_) => {
                        go(Intent::Failed(Problem::new("this desktop has no folder chooser", "type the path")), cx)
                    }
                })
                .ok()
            })
            .detach();
    });
    h_flex().gap_2().child(line_field(input, name)).children(recent).child(choose)
}

impl Form for AddRepository {
    fn sending(&mut self) -> &mut Sending {
        &mut self.sending
    }

    fn submit(&mut self, window: &mut Window, cx: &mut Context<Self>) {
        let (name, typed, use_login) =
            (self.name.read(cx).value().trim().to_owned(), self.folder.read(cx).value(), self.uses_login);
        let job = move |client: &mut patchwright_protocol::Client| {
            let clone = (name.is_empty() || !typed.trim().is_empty()).then(|| folder(&typed)).transpose()?;
            if let Some(clone) =
                clone.as_ref().filter(|clone| !clone.ancestors().any(|folder| folder.join(".git").exists()))
            {
                return Err(Problem::new(
                    format!("{} is not in a git repository", clone.display()),
                    "choose one that is",
                ));
            }
            if !name.is_empty() {
                client.call(call::AddRepository {
                    directory: clone.clone().unwrap_or("/".into()),
                    name,
                    push_to: None,
                    use_login,
                    account: None,
                })?;
            }
            Ok(clone)
        };
        self.send(window, cx, job, |clone, cx| {
            Memory::change(cx, |memory| clone.into_iter().for_each(|clone| memory.use_folder(clone)));
            crate::surfaces::sync::start(vec![], cx);
            Link::refresh_all(cx);
            go(Intent::Done("The repository is added.".into()), cx);
        });
    }
}

impl Render for AddRepository {
    fn render(&mut self, _: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let login =
            Checkbox::new("login").small().label("Without an App, write with my gh login").checked(self.uses_login);
        let fields = v_flex()
            .child(dim("Either is enough. The issues and pull requests of one on GitHub fill the queue."))
            .child(field("On GitHub", line_field(&self.name, "On GitHub")))
            .child(field("On this machine", folder_field(&self.folder, "On this machine", cx)))
            .child(login.on_click(cx.listener(|form, is_on: &bool, _, cx| {
                form.uses_login = *is_on;
                cx.notify();
            })));
        self.frame("Add a repository", "Add", fields, cx)
    }
}
