//! Lays out for a terminal what the console shows too.

use patchwright_words::outline::{self, Block, Outline, Row, Tone};

use super::document::{Document, Span, accent, bad, bold, dim, good, margin, plain, warning};

pub fn style(tone: Tone) -> fn(String) -> Span {
    match tone {
        Tone::Plain => plain,
        Tone::Bold => bold,
        Tone::Dim => dim,
        Tone::Good => good,
        Tone::Bad => bad,
        Tone::Warning => warning,
        Tone::Accent => accent,
    }
}

pub fn span(span: outline::Span) -> Span {
    style(span.tone)(span.text)
}

impl Document {
    pub fn outline(&mut self, outline: Outline) {
        self.outline_beside(outline, margin);
    }

    /// `margin` makes the start of a row from its label.
    pub fn outline_beside(&mut self, outline: Outline, margin: impl Fn(&str) -> Span) {
        let bar = |width: usize| dim(format!("{:>width$}", "│ "));
        for Row { label, block } in outline.0 {
            let start = |spans: Vec<outline::Span>| [margin(label)].into_iter().chain(spans.into_iter().map(span));
            match block {
                Block::Line(spans) => self.line(start(spans)),
                Block::Prose { lead, text } => self.prose(start(lead).collect(), style(text.tone), &text.text),
                Block::Quote(text) => self.verbatim(&bar(17), style(text.tone), &text.text),
                // `lines` would hide a carriage return before a newline.
                Block::Listing(text) => text.split('\n').for_each(|line| self.verbatim(&bar(15), accent, line)),
                Block::Table(rows) => {
                    self.table(Some(label), rows.into_iter().map(|row| row.into_iter().map(span).collect()).collect())
                }
            }
        }
    }
}
