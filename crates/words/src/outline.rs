//! Labelled rows of toned text, which a terminal and a window each lay out in their own way.

use std::fmt::Display;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Bold,
    Dim,
    Good,
    Bad,
    Warning,
    Accent,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Span {
    pub tone: Tone,
    pub text: String,
    /// A command, a path or an id.
    pub is_code: bool,
}

impl Tone {
    pub fn say(self, text: impl Display) -> Span {
        Span { tone: self, text: text.to_string(), is_code: false }
    }

    pub fn code(self, text: impl Display) -> Span {
        Span { is_code: true, ..self.say(text) }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Block {
    Line(Vec<Span>),
    /// Wrapped, and hanging from its lead.
    Prose {
        lead: Vec<Span>,
        text: Span,
    },
    /// Someone else's text, with its spacing.
    Quote(Span),
    /// Like a quote, but it will be run or applied, so every carriage return must show.
    Listing(String),
    Table(Vec<Vec<Span>>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Row {
    /// Empty where the row goes on from the one above.
    pub label: &'static str,
    pub block: Block,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Outline(pub Vec<Row>);

impl Outline {
    pub fn of(fill: impl FnOnce(&mut Self)) -> Self {
        let mut outline = Self::default();
        fill(&mut outline);
        outline
    }

    pub fn push(&mut self, label: &'static str, block: Block) {
        self.0.push(Row { label, block });
    }

    pub fn field(&mut self, label: &'static str, spans: impl IntoIterator<Item = Span>) {
        self.push(label, Block::Line(Vec::from_iter(spans)));
    }

    pub fn paragraph(&mut self, label: &'static str, text: Span) {
        self.push(label, Block::Prose { lead: vec![], text });
    }

    pub fn item(&mut self, label: &'static str, lead: Span, text: impl Display) {
        self.push(label, Block::Prose { lead: vec![lead], text: Tone::Plain.say(text) });
    }

    pub fn quote(&mut self, text: Span) {
        self.push("", Block::Quote(text));
    }

    /// The label stands beside the first item.
    pub fn list<T>(
        &mut self,
        label: &'static str,
        items: impl IntoIterator<Item = T>,
        mut add: impl FnMut(&mut Self, &'static str, T),
    ) {
        items.into_iter().enumerate().for_each(|(index, item)| add(self, if index == 0 { label } else { "" }, item));
    }

    pub fn bullets(&mut self, label: &'static str, items: &[String]) {
        self.list(label, items, |this, label, item| this.item(label, Tone::Dim.say("• "), item));
    }

    pub fn warnings(&mut self, label: &'static str, items: &[String]) {
        self.list(label, items, |this, label, item| this.paragraph(label, Tone::Warning.say(item)));
    }
}
