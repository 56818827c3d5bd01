//! A long output, whole and searchable.

use gpui_kit::component::input::{Editor, EditorState};
use patchwright_core::visible;

use crate::prelude::*;

struct Log {
    title: String,
    text: Entity<EditorState>,
}

pub fn open(title: &str, text: &str, window: &mut Window, cx: &mut App) {
    let text =
        cx.new(|cx| EditorState::new(window, cx).soft_wrap(true).default_value(visible::text(text).into_owned()));
    super::show(cx.new(|_| Log { title: title.into(), text }), cx);
}

impl Focusable for Log {
    fn focus_handle(&self, cx: &App) -> FocusHandle {
        self.text.focus_handle(cx)
    }
}

impl Render for Log {
    fn render(&mut self, _: &mut Window, _: &mut Context<Self>) -> impl IntoElement {
        let heading = bar()
            .pr_2()
            .child(strong(&self.title).flex_1().truncate())
            .child(icon_button("Close", IconName::X).leads(Intent::Close));
        let text = Editor::new(&self.text).readonly(true).bordered(false).aria_label("Output").h(relative(1.)).mono();
        dialog("Output", px(1000.)).h_full().child(heading).child(div().flex_1().min_h_0().child(text))
    }
}
