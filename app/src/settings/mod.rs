//! Settings: a form for the common ones, and the files themselves for the rest.

mod editor;
pub mod files;
mod form;

use self::editor::FileEditor;
use self::files::File;
use self::form::General;
use crate::prelude::*;

pub struct Settings {
    /// Zero is the form, and the files follow.
    tab: usize,
    general: Entity<General>,
    editors: Vec<Entity<FileEditor>>,
    focus: FocusHandle,
}

impl Focusable for Settings {
    fn focus_handle(&self, _: &App) -> FocusHandle {
        self.focus.clone()
    }
}

impl Settings {
    pub fn new(window: &mut Window, cx: &mut Context<Self>) -> Self {
        let editors = File::ALL.map(|file| cx.new(|cx| FileEditor::new(file, window, cx))).into();
        Self { tab: 0, general: cx.new(|cx| General::new(window, cx)), editors, focus: cx.focus_handle() }
    }

    fn editor(&self) -> Option<&Entity<FileEditor>> {
        self.editors.get(self.tab.checked_sub(1)?)
    }

    /// Reads the shown file again, and keeps what has been edited.
    pub fn refresh(&mut self, window: &mut Window, cx: &mut Context<Self>) {
        match self.editor() {
            Some(editor) => editor.update(cx, |editor, cx| editor.load(false, window, cx)),
            None => self.general.update(cx, |general, cx| general.load(window, cx)),
        }
    }

    fn show(&mut self, tab: usize, window: &mut Window, cx: &mut Context<Self>) {
        self.tab = tab % (self.editors.len() + 1);
        self.refresh(window, cx);
        window.focus(&self.editor().map_or(self.focus.clone(), |editor| editor.focus_handle(cx)), cx);
        cx.notify();
    }
}

impl Render for Settings {
    fn render(&mut self, _: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let tabs = ["General"].into_iter().chain(File::ALL.map(File::name)).enumerate().map(|(index, name)| {
            tab(name, index == self.tab)
                .on_click(cx.listener(move |settings, _, window, cx| settings.show(index, window, cx)))
        });
        v_flex()
            .size_full()
            .track_focus(&self.focus)
            .on_action(
                cx.listener(|settings, _: &act::NextTab, window, cx| settings.show(settings.tab + 1, window, cx)),
            )
            .on_action(cx.listener(|settings, _: &act::PreviousTab, window, cx| {
                settings.show(settings.tab + File::ALL.len(), window, cx)
            }))
            .on_action(cx.listener(|settings, _: &act::Save, window, cx| match settings.editor() {
                Some(editor) => editor.update(cx, |editor, cx| editor.save(window, cx)),
                None => settings.general.update(cx, |general, cx| general.save(window, cx)),
            }))
            .child(
                bar()
                    .gap_0p5()
                    .child(strong("Settings").role(Role::Heading).mr_4().text_size(theme::HEADING))
                    .children(tabs),
            )
            .child(self.editor().map_or(AnyView::from(self.general.clone()), |editor| editor.clone().into()))
    }
}

fn save_bar(place: String, is_edited: bool, refusal: Option<&Problem>, more: Option<Button>) -> Div {
    let bar = dialog_foot()
        .child(dim(place).mono().flex_1().truncate())
        .when(is_edited, |bar| bar.child(dim("Not saved").toned(Tone::Warning)))
        .children(more)
        .child(button("Save").when(is_edited, Button::primary).disabled(!is_edited).sends(act::Save));
    v_flex()
        .flex_none()
        .children(refusal.map(|problem| Notice::problem("The file is as it was", problem).banner()))
        .child(bar)
}
