//! One of the operator's files, as text.

use gpui_kit::component::input::{Editor, EditorState, InputEvent};

use super::files::File;
use crate::prelude::*;

pub struct FileEditor {
    file: File,
    text: Entity<EditorState>,
    /// As it was read or last written.
    saved: String,
    refusal: Option<Problem>,
}

impl Focusable for FileEditor {
    fn focus_handle(&self, cx: &App) -> FocusHandle {
        self.text.focus_handle(cx)
    }
}

impl FileEditor {
    pub fn new(file: File, window: &mut Window, cx: &mut Context<Self>) -> Self {
        let (language, about) = match file {
            File::Instructions => ("markdown", "What every agent is told, above a repository's own instructions"),
            _ => ("toml", "This file is empty, so the defaults hold"),
        };
        let text = cx.new(|cx| EditorState::new(window, cx).language(language).placeholder(about));
        cx.subscribe(&text, |_, _, _: &InputEvent, cx| cx.notify()).detach();
        Self { file, text, saved: String::new(), refusal: None }
    }

    fn is_edited(&self, cx: &App) -> bool {
        self.text.read(cx).value() != self.saved
    }

    pub fn load(&mut self, drops_edits: bool, window: &mut Window, cx: &mut Context<Self>) {
        let (file, home) = (self.file, cx.global::<engine::Engine>().home.clone());
        engine::then(
            window,
            cx,
            move |_| file.read(&home),
            move |editor, read, window, cx| match read {
                Ok(text) if drops_edits || !editor.is_edited(cx) => {
                    editor.text.update(cx, |field, cx| field.set_value(text.clone(), window, cx));
                    (editor.saved, editor.refusal) = (text, None);
                }
                Ok(_) => {}
                Err(problem) => editor.refusal = Some(problem),
            },
        );
    }

    pub fn save(&mut self, window: &mut Window, cx: &mut Context<Self>) {
        let (file, home) = (self.file, cx.global::<engine::Engine>().home.clone());
        let (was, text) = (self.saved.clone(), self.text.read(cx).value().to_string());
        engine::then(
            window,
            cx,
            move |_| file.write(&home, &was, &text).map(|()| text),
            |editor, written, _, cx| {
                editor.refusal = written.map(|text| editor.saved = text).err();
                Link::refresh_all(cx);
            },
        );
    }
}

impl Render for FileEditor {
    fn render(&mut self, _: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let place = self.file.path(&cx.global::<engine::Engine>().home).display().to_string();
        let reload =
            button("Reload").ghost().on_click(cx.listener(|editor, _, window, cx| editor.load(true, window, cx)));
        let text = Editor::new(&self.text).bordered(false).aria_label(self.file.name()).h(relative(1.)).mono();
        v_flex().flex_1().min_h_0().child(div().flex_1().min_h_0().child(text)).child(super::save_bar(
            place,
            self.is_edited(cx),
            self.refusal.as_ref(),
            Some(reload),
        ))
    }
}
