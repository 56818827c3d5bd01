//! Writes a repository's `.patchwright.toml` from what is detected, as `patchwright init` does.

use gpui_kit::component::input::InputState;
use patchwright_protocol::call::WriteSettings;

use super::add_repository::{folder, folder_field};
use super::tryout::Trying;
use super::{Form, Sending, field};
use crate::prelude::*;

struct Init {
    folder: Entity<InputState>,
    sending: Sending,
}

impl Focusable for Init {
    fn focus_handle(&self, cx: &App) -> FocusHandle {
        self.folder.focus_handle(cx)
    }
}

/// Without a folder, it offers the one that was used last.
pub fn open(folder: Option<String>, window: &mut Window, cx: &mut App) {
    let folder = folder.or_else(|| Some(Memory::of(cx).folders.first()?.display().to_string())).unwrap_or_default();
    let folder = cx.new(|cx| InputState::new(window, cx).placeholder("~/code/project").default_value(folder));
    super::show(cx.new(|_| Init { folder, sending: Sending::default() }), cx);
}

impl Form for Init {
    fn sending(&mut self) -> &mut Sending {
        &mut self.sending
    }

    fn submit(&mut self, window: &mut Window, cx: &mut Context<Self>) {
        let typed = self.folder.read(cx).value();
        let job =
            move |client: &mut patchwright_protocol::Client| client.call(WriteSettings { directory: folder(&typed)? });
        self.send(window, cx, job, |file, cx| {
            go(Intent::Close, cx);
            super::show(cx.new(|cx| Trying::new(file, cx)), cx);
        });
    }
}

impl Render for Init {
    fn render(&mut self, _: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let about = "The file names the setup and the checks that are detected. They then run in the sandbox, on the \
                     last commit. A file that is there already is only tried.";
        let fields =
            v_flex().child(field("Repository", folder_field(&self.folder, "Repository", cx))).child(dim(about));
        self.frame("Write and try .patchwright.toml", "Write and try", fields, cx)
    }
}
