//! Makes the characters visible that could move a cursor, reorder text or hide it.

use std::borrow::Cow;
use std::fmt::Write;

fn is_hidden(c: char) -> bool {
    // Joiners (U+200C, U+200D) stay: emoji and several scripts need them.
    c.is_control()
        || matches!(c, '\u{061c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(c, '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

fn reveal<'a>(text: &'a str, kept: &[char]) -> Cow<'a, str> {
    let must_show = |c: char| is_hidden(c) && !kept.contains(&c);
    if !text.contains(must_show) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 16);
    for c in text.chars() {
        match c {
            _ if !must_show(c) => shown.push(c),
            '\0'..='\x7f' => shown.extend(['^', char::from(c as u8 ^ 0x40)]),
            _ => write!(shown, "<U+{:04X}>", u32::from(c)).expect("a string takes any text"),
        }
    }
    Cow::Owned(shown)
}

/// Keeps newlines and tabs.
pub fn text(text: &str) -> Cow<'_, str> {
    reveal(text, &['\n', '\t'])
}

/// For a name, a path or a command, where a newline could pass for the next line of a sheet.
pub fn line(text: &str) -> Cow<'_, str> {
    reveal(text, &[])
}

/// JSON with the same value, in which those characters are escapes.
pub fn json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if is_hidden(c) && c != '\n' {
            escaped.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_and_bidirectional_characters_show() {
        assert_eq!(text("a\x1b[2J\r\n\tb\u{202e}c\u{9b}\x7f"), "a^[[2J^M\n\tb<U+202E>c<U+009B>^?");
        assert_eq!(line("a\nb\u{e0041}"), "a^Jb<U+E0041>");
        assert_eq!(text("größe 👩‍💻 שלום"), "größe 👩‍💻 שלום");
    }

    #[test]
    fn json_keeps_its_value() {
        let value = "a\u{202e}\u{9b}\u{e0041}\n";
        let escaped = json(&serde_json::to_string_pretty(&[value]).unwrap());
        assert!(escaped.is_ascii());
        assert_eq!(serde_json::from_str::<[String; 1]>(&escaped).unwrap(), [value]);
    }
}
