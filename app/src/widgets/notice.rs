//! Explicit states: what is the matter, and the way out.

use crate::prelude::*;

#[derive(IntoElement)]
pub struct Notice {
    tone: Tone,
    icon: IconName,
    title: String,
    detail: String,
    ways: Vec<Button>,
    form: Form,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Card,
    Banner,
    Page,
}

impl Notice {
    pub fn new(tone: Tone, icon: IconName, title: impl Into<String>) -> Self {
        Self { tone, icon, title: title.into(), detail: String::new(), ways: vec![], form: Form::Card }
    }

    pub fn problem(title: &str, problem: &Problem) -> Self {
        Self::new(Tone::Bad, IconName::CircleAlert, title).because(problem)
    }

    pub fn loading(what: &str) -> Self {
        Self::new(Tone::Dim, IconName::CircleDashed, format!("Loading {what}…"))
    }

    /// For an answer that is not there: it is on its way, or it has failed.
    pub fn missing<T: Send + 'static>(live: &Entity<Live<T>>, what: &str, cx: &App) -> Self {
        let (again, link) = (live.clone(), Link::of(cx));
        match (&live.read(cx).problem, &link.connection) {
            (_, engine::Connection::Unreachable(_)) => {
                Self::new(Tone::Dim, IconName::Unplug, "Nothing to show without the engine")
            }
            (Some(problem), _) if link.is_up() => Self::problem(&format!("Cannot load {what}"), problem)
                .way(button("Try again").on_click(move |_, _, cx| again.update(cx, Live::refresh))),
            _ => Self::loading(what),
        }
    }

    pub fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }

    pub fn because(self, problem: &Problem) -> Self {
        self.detail(sentence(&format!("{}\n{}", problem.message, problem.hint)))
    }

    pub fn way(mut self, way: Button) -> Self {
        self.ways.push(way);
        self
    }

    /// Across the top of something that is still worth reading.
    pub fn banner(self) -> Self {
        Self { form: Form::Banner, ..self }
    }

    /// In place of something that is not there.
    pub fn page(self) -> Self {
        Self { form: Form::Page, ..self }
    }
}

impl RenderOnce for Notice {
    fn render(self, _: &mut Window, _: &mut App) -> impl IntoElement {
        let (color, fill) = (colors().tone(self.tone), colors().fill(self.tone));
        let frame = named(Role::Status, self.title.clone()).flex().w_full();
        let title =
            div().font_weight(FontWeight::MEDIUM).child(patchwright_core::visible::line(&self.title).into_owned());
        let detail = (!self.detail.is_empty()).then(|| with_code(&self.detail, colors().soft).text_size(theme::SMALL));
        let ways =
            (!self.ways.is_empty()).then(|| h_flex().flex_none().flex_wrap().max_w_full().gap_2().children(self.ways));
        if self.form == Form::Page {
            let mark = div().p_3().mb_1().rounded_xl().bg(colors().well).child(icon(self.icon, color).size(px(22.)));
            let frame = frame.flex_1().h_full().flex_col().items_center().justify_center().gap_2().p_6();
            return frame
                .child(mark)
                .child(title)
                .children(detail.map(|detail| detail.max_w(px(460.)).text_center()))
                .children(ways.map(|ways| ways.pt_2()));
        }
        let text = v_flex().flex_1().min_w_0().gap_0p5().child(title).children(detail);
        let words = div()
            .flex()
            .flex_1()
            .min_w(px(200.))
            .gap_2p5()
            .child(div().pt(px(2.)).child(icon(self.icon, color)))
            .child(text);
        let frame = frame.flex_none().flex_wrap().items_center().gap_x_3().gap_y_2().py_2p5().bg(fill.opacity(0.08));
        let frame =
            if self.form == Form::Banner { frame.px_4().border_b_1() } else { frame.px_3().rounded_lg().border_1() };
        frame.border_color(fill.opacity(0.26)).child(words).children(ways.map(|ways| ways.ml(px(25.))))
    }
}
