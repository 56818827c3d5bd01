//! Labelled rows, as the command line prints them too.

use patchwright_words::outline::{Block, Row, Span};

use crate::prelude::*;

/// The rest are in the diff beside the table.
const MOST_FILES: usize = 40;
const LEADING: Pixels = px(20.);

#[track_caller]
pub fn fact(name: &str, value: impl IntoElement) -> Div {
    let name = div().flex_none().w(px(96.)).when(!name.is_empty(), |cell| cell.child(dim(name)));
    div().flex().w_full().line_height(LEADING).child(name).child(div().flex_1().min_w_0().child(value))
}

pub fn facts(outline: &Outline) -> Div {
    let is_shown = |row: &&Row| !matches!(&row.block, Block::Table(rows) if rows.is_empty());
    let mut above = None;
    let rows = outline.0.iter().filter(is_shown).enumerate().map(|(index, Row { label, block: content })| {
        let starts_anew = !label.is_empty()
            || matches!(content, Block::Line(parts) if parts.first().is_some_and(|first| first.tone == Tone::Bold));
        let is_quote = |block: &Block| matches!(block, Block::Quote(_));
        let gap = match above.replace(content) {
            None => 0.,
            Some(_) if starts_anew => 8.,
            Some(above) if is_quote(above) && is_quote(content) => 0.,
            Some(_) if matches!(content, Block::Quote(_) | Block::Listing(_)) => 4.,
            Some(_) => 2.,
        };
        fact(label, block(content, if *label == "Files" { MOST_FILES } else { usize::MAX })).id(index).pt(px(gap))
    });
    v_flex().w_full().children(rows)
}

/// The toolkit would break a line inside a branch's name, at its slash. A span of its own moves down whole.
fn names_apart(part: &Span) -> Vec<Span> {
    if part.tone != Tone::Bold {
        return vec![part.clone()];
    }
    let words: Vec<_> = part.text.split_inclusive(' ').collect();
    let runs = words.chunk_by(|one, next| !one.contains('/') && !next.contains('/'));
    runs.map(|run| Span { text: run.concat(), ..part.clone() }).collect()
}

fn block(block: &Block, most_rows: usize) -> Div {
    match block {
        Block::Line(parts) => {
            let mut parts: Vec<_> = parts.iter().flat_map(names_apart).collect();
            parts.iter_mut().take(1).for_each(|first| first.text = first.text.trim_start().into());
            spans(&parts)
        }
        Block::Prose { lead, text } => {
            let is_wording = matches!(text.tone, Tone::Plain | Tone::Dim) && !text.is_code;
            let text = if is_wording { with_code(&text.text, colors().tone(text.tone)) } else { span(text) };
            div().flex().child(spans(lead).flex_none().items_start()).child(text.flex_1())
        }
        Block::Quote(text) if text.text.is_empty() => div(),
        Block::Quote(text) => div().pl_2p5().border_l_2().border_color(colors().line).child(span(text)),
        Block::Listing(text) => listing(text),
        Block::Table(rows) => {
            let row = |(index, cells): (usize, &Vec<_>)| spans(cells).gap_x_2().id(index);
            let more = rows.len().saturating_sub(most_rows);
            v_flex()
                .children(rows.iter().take(most_rows).enumerate().map(row))
                .when(more > 0, |table| table.child(dim(format!("and {} more", words::quantity::grouped(more as u64)))))
        }
    }
}

/// Something under a small heading.
pub fn section(heading: &'static str, content: impl IntoElement) -> Stateful<Div> {
    let title = strong(heading).role(Role::Heading);
    v_flex()
        .id(heading)
        .flex_none()
        .w_full()
        .gap_2()
        .when(!heading.is_empty(), |section| section.child(title))
        .child(content)
}
