//! Text for a person. All of it passes through here, so no control character from outside reaches a terminal.

use std::fmt::Display;
use std::io::Write;

use console::{Style, measure_text_width};
use patchwright_core::visible;

use crate::terminal;

const LABEL: usize = 13;
const WIDEST: usize = 110;

#[derive(Clone)]
pub struct Span(Style, String);

macro_rules! styles {
    ($($name:ident: $($modifier:ident)*;)*) => {$(
        pub fn $name(text: impl Display) -> Span {
            Span(Style::new()$(.$modifier())*, visible::line(&text.to_string()).into_owned())
        }
    )*};
}

styles! {
    plain: ;
    bold: bold;
    dim: dim;
    good: green;
    bad: red;
    warning: yellow;
    accent: cyan;
}

#[derive(Default)]
pub struct Document(Vec<Vec<Span>>);

impl Document {
    pub fn of(spans: impl IntoIterator<Item = Span>) -> Self {
        Self(vec![Vec::from_iter(spans)])
    }

    pub fn line(&mut self, spans: impl IntoIterator<Item = Span>) {
        self.0.push(Vec::from_iter(spans));
    }

    pub fn blank(&mut self) {
        self.0.push(vec![]);
    }

    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// Keeps tabs and spacing, for code and output.
    pub fn verbatim(&mut self, margin: &Span, style: fn(String) -> Span, text: &str) {
        for line in text.lines() {
            self.line([margin.clone(), Span(style(String::new()).0, visible::text(line).into_owned())]);
        }
    }

    /// Wrapped to the terminal. Every line has the margin's width, so none can pass for a heading of ours.
    pub fn prose(&mut self, margin: Vec<Span>, style: fn(String) -> Span, text: &str) {
        let indent: usize = margin.iter().map(|span| measure_text_width(&span.1)).sum();
        let width =
            terminal::size().map_or(usize::MAX, |(_, columns)| columns.min(WIDEST).saturating_sub(indent + 1).max(20));
        let options =
            textwrap::Options::new(width).break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
        let (text, mut margin) = (visible::text(text.trim_end()).replace('\t', "    "), Some(margin));
        for line in textwrap::wrap(&text, options) {
            let start = margin.take().unwrap_or_else(|| vec![plain(" ".repeat(indent))]);
            self.line(start.into_iter().chain([style(line.into_owned())]));
        }
    }

    /// One labelled row.
    pub fn field(&mut self, label: &str, spans: impl IntoIterator<Item = Span>) {
        self.line([margin(label)].into_iter().chain(spans));
    }

    pub fn paragraph(&mut self, label: &str, style: fn(String) -> Span, text: &str) {
        self.prose(vec![margin(label)], style, text);
    }

    /// The label stands beside the first item.
    pub fn list<T>(
        &mut self,
        label: &str,
        items: impl IntoIterator<Item = T>,
        mut add: impl FnMut(&mut Self, &str, T),
    ) {
        items.into_iter().enumerate().for_each(|(index, item)| add(self, if index == 0 { label } else { "" }, item));
    }

    /// Columns as wide as their widest cell.
    pub fn table(&mut self, label: Option<&str>, rows: Vec<Vec<Span>>) {
        let width = |column: usize| {
            rows.iter().filter_map(|row| row.get(column)).map(|cell| measure_text_width(&cell.1)).max().unwrap_or(0)
        };
        let widths: Vec<_> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
        self.list(label.unwrap_or_default(), rows, |this, first, row| {
            let padded = row.into_iter().zip(&widths).flat_map(|(cell, width)| {
                let gap = plain(" ".repeat(width - measure_text_width(&cell.1) + 2));
                [cell, gap]
            });
            let mut spans: Vec<_> = label.map(|_| margin(first)).into_iter().chain(padded).collect();
            while spans.pop_if(|span| span.1.trim().is_empty()).is_some() {}
            this.line(spans);
        });
    }

    fn render_with(&self, style: impl Fn(&Style) -> Style) -> String {
        let line = |spans: &Vec<Span>| {
            spans.iter().map(|span| style(&span.0).apply_to(&span.1).to_string()).collect::<String>() + "\n"
        };
        self.0.iter().map(line).collect()
    }

    /// Coloured only for a terminal, and not under `NO_COLOR`.
    pub fn render(&self) -> String {
        self.render_with(Style::clone)
    }

    pub fn print(&self) {
        terminal::write(&self.render());
    }

    pub fn print_to_stderr(&self) {
        let _ = std::io::stderr().write_all(self.render_with(|style| style.clone().for_stderr()).as_bytes());
    }
}

pub fn margin(label: &str) -> Span {
    dim(format!("  {label:<width$}", width = LABEL))
}
