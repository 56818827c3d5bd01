//! All text is drawn through here, so it is known to screen readers and its hidden characters show.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::Location;
use std::sync::Arc;

use gpui_kit::base::text::TextView;
use gpui_kit::base::{ObservedElement, SelectableText};
use patchwright_core::visible;
use patchwright_words::outline::Span;

use crate::prelude::*;

/// An element with a role and a name.
pub type Named = ObservedElement<Stateful<Div>>;

/// Its id comes from the place in the code and the name, so items in a loop each need a parent with an id.
#[track_caller]
pub fn named(role: Role, name: impl Into<SharedString>) -> Named {
    let (name, mut hasher) = (name.into(), DefaultHasher::new());
    (Location::caller(), &name).hash(&mut hasher);
    div().id(ElementId::Integer(hasher.finish())).role(role).aria_label(name).test_support()
}

/// One line.
#[track_caller]
pub fn label(text: impl AsRef<str>) -> Named {
    let text = SharedString::from(visible::line(text.as_ref()).into_owned());
    named(Role::Label, text.clone()).child(text)
}

/// One line that is worth copying. The toolkit cannot select it while it is cut short.
#[track_caller]
pub fn selectable(text: impl AsRef<str>) -> Named {
    prose(visible::line(text.as_ref()))
}

#[track_caller]
pub fn dim(text: impl AsRef<str>) -> Named {
    label(text).text_size(theme::SMALL).text_color(colors().dim)
}

#[track_caller]
pub fn strong(text: impl AsRef<str>) -> Named {
    label(text).font_weight(FontWeight::SEMIBOLD)
}

#[track_caller]
pub fn caption(text: impl AsRef<str>) -> Named {
    dim(text).role(Role::Heading).font_weight(FontWeight::MEDIUM)
}

/// Any number of lines, which can be selected.
#[track_caller]
pub fn prose(text: impl AsRef<str>) -> Named {
    let text = SharedString::from(visible::text(text.as_ref()).replace('\t', "    "));
    named(Role::Label, text.clone()).min_w_0().cursor_text().child(SelectableText::new("text", text))
}

/// Prose in which what stands between backticks is drawn as code. No other mark means anything.
#[track_caller]
pub fn with_code(text: &str, color: Hsla) -> Named {
    let Some(source) = words::markdown::only_code(text) else { return prose(text).text_color(color) };
    let view = text_view(source.into()).style(theme::markdown().with_foreground(color));
    named(Role::Label, visible::line(text).into_owned()).min_w_0().child(view)
}

pub trait Typeface: Styled {
    /// Without ligatures, which would turn what is written into something else.
    fn literal(self) -> Self {
        self.font_features(FontFeatures(Arc::new(vec![("calt".into(), 0), ("liga".into(), 0)])))
    }

    fn mono(self) -> Self {
        self.font_family(theme::MONO).literal().text_size(theme::SMALL)
    }

    fn toned(self, tone: Tone) -> Self {
        let toned = self.text_color(colors().tone(tone));
        if tone == Tone::Bold { toned.font_weight(FontWeight::SEMIBOLD) } else { toned }
    }
}

impl<T: Styled> Typeface for T {}

#[track_caller]
pub fn span(span: &Span) -> Named {
    prose(&span.text).toned(span.tone).when(span.is_code, Typeface::mono)
}

/// Spans side by side. A line break in one shows as a character, so it cannot pass for the next row.
pub fn spans(spans: &[Span]) -> Div {
    let part = |(index, part): (usize, &Span)| {
        let text = visible::line(&part.text).into_owned();
        div().id(index).min_w_0().max_w_full().child(span(&Span { text, ..part.clone() }))
    };
    h_flex()
        .min_w_0()
        .flex_wrap()
        .children(spans.iter().enumerate().filter(|(_, part)| !part.text.is_empty()).map(part))
}

/// Output, or a command, in a box.
#[track_caller]
pub fn listing(text: &str) -> Div {
    div().w_full().px_3().py_2().rounded_md().bg(colors().well).child(prose(text).mono().text_color(colors().soft))
}

fn text_view(safe: SharedString) -> TextView {
    // `words` leaves no image, but it has another parser than the toolkit's.
    let no_image = |_: &SharedUri| ImageSource::Custom(Arc::new(|_, _| None));
    let view = TextView::markdown("markdown", safe).selectable(true).image_source(no_image);
    view.on_link_click(|target, _, _, cx| go(Intent::Link(target.to_string()), cx))
}

/// Markdown from outside, made safe once and not in every frame.
#[derive(Clone)]
pub enum Markdown {
    Defused(SharedString),
    Plain(SharedString),
}

impl Markdown {
    pub fn new(source: &str) -> Self {
        match words::markdown::defused(source) {
            Some(safe) => Self::Defused(safe.into()),
            None => Self::Plain(source.replace("\r\n", "\n").into()),
        }
    }

    #[track_caller]
    pub fn view(&self) -> Named {
        let safe = match self {
            Self::Defused(safe) => safe,
            Self::Plain(text) => return prose(text).role(Role::Document).w_full(),
        };
        named(Role::Document, safe.clone()).w_full().min_w_0().child(text_view(safe.clone()).style(theme::markdown()))
    }
}

/// A message of the engine's as a sentence.
pub fn sentence(text: &str) -> String {
    let lines = text.lines().filter(|line| !line.is_empty()).map(|line| {
        let line = words::task::hint_with_buttons(line);
        let end = if line.ends_with(|last: char| !matches!(last, '.' | '?' | '!' | ':')) { "." } else { "" };
        words::capitalised(&line) + end
    });
    lines.collect::<Vec<_>>().join(" ")
}
