//! Removes credential-shaped text and leaves prose and code alone.
//!
//! Every shape but a private key lies within one line, so a stream is redacted line by line.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

pub const MARK: &str = "[redacted]";

/// A stream holds at most this much of an unfinished line.
const LONGEST_LINE: usize = 256 << 10;
/// What it keeps back of a longer one: more than any one credential.
const KEPT_BACK: usize = 16 << 10;

/// A pattern whose group `s` is the secret, and a test that tells a secret from a look-alike.
struct Shape {
    pattern: Regex,
    is_secret: fn(&Captures<'_>) -> bool,
}

fn regex(pattern: &str) -> Regex {
    Regex::new(&pattern.replace(r"\b", r"(?-u:\b)")).expect("the patterns are tested")
}

/// The places in [`SHAPES`] of the tokens that services issue. The one before them is for keys.
const ISSUED: std::ops::Range<usize> = 1..3;

static SHAPES: LazyLock<Vec<Shape>> = LazyLock::new(|| {
    let shape = |pattern: &str, is_secret| Shape { pattern: regex(pattern), is_secret };
    let issued = [
        r"gh[pousr]_[A-Za-z0-9_.-]{19,}[A-Za-z0-9]",
        r"github_pat_[A-Za-z0-9_]{20,}",
        r"glpat-[A-Za-z0-9_-]{20,}",
        r"xox[abeprs]-[A-Za-z0-9-]{10,}",
        r"\bA[KS]IA[0-9A-Z]{16}\b",
        r"AIza[A-Za-z0-9_-]{35}",
        r"\b(?:npm|hf)_[A-Za-z0-9]{30,}",
        r"pypi-Ag[A-Za-z0-9_-]{30,}",
        r"nvapi-[A-Za-z0-9_-]{30,}",
        r"\b[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",
        r"\bsk-(?:proj|ant|or|svcacct|admin)-[A-Za-z0-9_-]{20,}",
        r"eyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*",
    ];
    let name = r"(?i-u:password|passwd|secret|token|api[_-]?key|(?:access|private|secret)[_-]?key)";
    vec![
        // A key on one line, as in JSON.
        shape(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?<s>[A-Za-z0-9+/=\\ ]{40,})", |c| KEY_BODY.is_match(&c["s"])),
        shape(&format!("(?<s>{})", issued.join("|")), |_| true),
        shape(r"\b(?<s>sk-[A-Za-z0-9_-]{20,})", |c| {
            c["s"].split('-').any(|part| part.len() >= 16 && is_generated(part))
        }),
        shape(r"://(?<user>[^ \t\n/:@]*):(?<s>[^ \t\n/@]+)@(?<host>[A-Za-z0-9.-]*)", |c| {
            !is_placeholder(&c["s"]) && c["s"] != c["user"] && !matches!(&c["host"], "localhost" | "127.0.0.1")
        }),
        shape(
            r#"(?i-u:authorization)["']?[ \t]*[:=][ \t]*["']?(?i-u:bearer|basic|token) +(?<s>[A-Za-z0-9._~+/=-]{8,})"#,
            |c| !is_placeholder(&c["s"]),
        ),
        shape(r"\bBearer +(?<s>[A-Za-z0-9._~+/=-]{16,})", |c| is_generated(&c["s"])),
        // As in an environment file: any value counts, since people choose passwords.
        shape(
            r#"(?:PASSWORD|PASSWD|SECRET|TOKEN|(?:API|ACCESS|PRIVATE|SECRET)_?KEY)=["']?(?<s>[^ \t\r\n"'`]{6,})"#,
            |c| !is_placeholder(&c["s"]) && !c["s"].contains('('),
        ),
        // As in code or settings: only a value that looks generated counts.
        shape(&format!(r#"{name}["']?[ \t]*[:=][ \t]*(?<quote>["']?)(?<s>[^ \t\r\n"'`,;&]{{8,}})"#), |c| {
            let (value, quoted) = (&c["s"], !c["quote"].is_empty());
            let is_code = value.contains(['(', ')', '[', '<', '.', ':']) || value.len() < 16 && value.contains('_');
            is_generated(value) && !is_placeholder(value) && (quoted || !is_code && !is_identifier(value))
        }),
    ]
});

static KEY_START: LazyLock<Regex> = LazyLock::new(|| regex(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----"));
static KEY_BODY: LazyLock<Regex> = LazyLock::new(|| regex(r"[A-Za-z0-9+/=]{32,}"));
/// The short last line of a key, perhaps behind a quote mark or a line number.
static KEY_TAIL: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"^([ \t>"'-]*(?:[0-9]+[:\t ]+)?)[A-Za-z0-9+/=]{4,}(["',\\n\r]*\n?)$"#));

fn is_generated(value: &str) -> bool {
    value.contains(|c: char| c.is_ascii_digit()) && value.contains(|c: char| c.is_ascii_alphabetic())
}

/// Such as `Sha256Digest` or `oauth2_client_settings`: words with at most one number in them.
fn is_identifier(value: &str) -> bool {
    let numbers = value.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty()).count();
    let ends_in_digit = value.ends_with(|c: char| c.is_ascii_digit());
    numbers <= 1 && !ends_in_digit && value.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn is_placeholder(value: &str) -> bool {
    value.starts_with(['$', '<', '{', '%', '*', '[']) || value.starts_with("...")
}

/// One credential in a file.
pub struct Secret<'a> {
    pub text: &'a str,
    pub line: usize,
    pub is_certain: bool,
}

/// A whole private key, in a file of its own or in a string.
static KEY: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\\[rn]|[\s"',+]|[A-Za-z-]+: [^\n\\]*)*(?<s>[A-Za-z0-9+/=]{32}[A-Za-z0-9+/=\s\\"',]*)"#,
    )
});

/// In the order of the text. Redaction may err on the safe side; this leaves out names and placeholders.
pub fn secrets(text: &str) -> Vec<Secret<'_>> {
    let mut found = vec![];
    for (place, shape) in SHAPES.iter().enumerate().skip(ISSUED.start) {
        for secret in shape.pattern.captures_iter(text).filter(shape.is_secret).filter_map(|found| found.name("s")) {
            let (value, is_issued) = (secret.as_str(), ISSUED.contains(&place));
            let is_in_word = text[..secret.start()].ends_with(|c: char| c.is_ascii_alphanumeric());
            let is_made_up = value.contains("EXAMPLE") || !is_generated(value) && !value.starts_with("AKIA");
            // These are often public on purpose.
            let is_often_harmless = value.starts_with("eyJ") || value.starts_with("AIza") || value.contains("k_test_");
            if !(is_issued && (is_in_word || is_made_up)) {
                found.push((secret.start(), value, is_issued && !is_often_harmless));
            }
        }
    }
    found.extend(
        KEY.captures_iter(text)
            .filter_map(|key| key.name("s"))
            .map(|body| (body.start(), body.as_str().trim_end(), true)),
    );
    found.sort_by_key(|(start, _, is_certain)| (*start, !is_certain));
    found.dedup_by_key(|(start, ..)| *start);
    let (mut line, mut counted) = (1, 0);
    let secret = |(start, secret, is_certain): (usize, _, _)| {
        line += text[std::mem::replace(&mut counted, start)..start].matches('\n').count();
        Secret { text: secret, line, is_certain }
    };
    found.into_iter().map(secret).collect()
}

fn redact_shapes(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    for shape in SHAPES.iter() {
        let secrets = shape.pattern.captures_iter(&text).filter(shape.is_secret);
        let ranges: Vec<_> = secrets.filter_map(|found| found.name("s")).map(|secret| secret.range()).collect();
        if ranges.is_empty() {
            continue;
        }
        let (mut clean, mut from) = (String::with_capacity(text.len()), 0);
        for range in ranges {
            clean.extend([&text[from..range.start], MARK]);
            from = range.end;
        }
        text = Cow::Owned(clean + &text[from..]);
    }
    text
}

pub fn redact(text: &str) -> String {
    Stream::default().lines(text)
}

/// Redacts text that arrives in pieces, with the same result however it is split.
#[derive(Debug, Default)]
pub struct Stream {
    unfinished: String,
    in_key: bool,
}

impl Stream {
    /// Returns the text that is now safe to show.
    pub fn push(&mut self, piece: &str) -> String {
        let held = self.unfinished.len();
        self.unfinished.push_str(piece);
        let end = match piece.rfind('\n') {
            Some(newline) => held + newline + 1,
            None if self.unfinished.len() > LONGEST_LINE => {
                let cut = self.unfinished.floor_char_boundary(self.unfinished.len() - KEPT_BACK);
                let matches = SHAPES.iter().flat_map(|shape| shape.pattern.find_iter(&self.unfinished));
                let halved = matches.filter(|found| found.range().contains(&cut)).map(|found| found.start()).min();
                halved.filter(|start| *start >= KEPT_BACK).unwrap_or(cut)
            }
            None => return String::new(),
        };
        let rest = self.unfinished.split_off(end);
        let whole_lines = std::mem::replace(&mut self.unfinished, rest);
        self.lines(&whole_lines)
    }

    pub fn finish(&mut self) -> String {
        let rest = std::mem::take(&mut self.unfinished);
        self.lines(&rest)
    }

    fn lines(&mut self, text: &str) -> String {
        if !self.in_key && !KEY_START.is_match(text) {
            return redact_shapes(text).into_owned();
        }
        let without_keys: String = text.split_inclusive('\n').map(|line| self.key_line(line)).collect();
        redact_shapes(&without_keys).into_owned()
    }

    fn key_line<'a>(&mut self, line: &'a str) -> Cow<'a, str> {
        if KEY_START.is_match(line) || line.contains("-----END ") {
            self.in_key = !line.contains("-----END ");
            return Cow::Borrowed(line);
        }
        if !self.in_key {
            return Cow::Borrowed(line);
        }
        if KEY_BODY.is_match(line) {
            return KEY_BODY.replace_all(line, MARK);
        }
        let is_header = ["Proc-Type:", "DEK-Info:", "Version:", "Comment:"].iter().any(|name| line.contains(name));
        self.in_key = is_header || !line.contains(char::is_alphabetic);
        KEY_TAIL.replace(line, format!("${{1}}{MARK}${{2}}"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_what_can_be_nothing_else_is_certainly_a_secret() {
        let key = |last: &str| format!("-----BEGIN OPENSSH PRIVATE KEY-----\n{}\n{last}\n-----END", "Ab3/".repeat(17));
        let certain = |text: &str| {
            super::secrets(text).iter().filter(|it| it.is_certain).map(|it| it.text.to_owned()).collect::<Vec<_>>()
        };
        for text in [
            "test_highs_and_lows_are_computed_properly2",
            &format!("ghp_{} xoxb-your-bot-token AKIAIOSFODNN7EXAMPLE", "x".repeat(36)),
            &format!("if t.startswith('-----BEGIN PRIVATE KEY-----'): # https://host/{}", "a1/".repeat(20)),
            &format!("eyJ{0}.eyJ{0}.{0}", "a1".repeat(8)),
        ] {
            assert_eq!(certain(text), [""; 0], "{text}");
        }
        for text in [format!("A_ghp_{}", "a1".repeat(18)), key("AAAA"), key("AAAA").replace('\n', "\\n")] {
            assert_eq!(certain(&text).len(), 1, "{text}");
        }
        assert_ne!(certain(&key("AAAA")), certain(&key("BBBB")));
    }

    /// Put together at run time, so that secret scanners pass over this file.
    fn secrets() -> Vec<(String, String)> {
        let body = "Zx81kQ07bT4mW2ye9LpA6sVd3Hc5Rj0uNf7G";
        let key = |edge: &str| format!("-----{edge} RSA {} KEY-----", "PRIVATE");
        let (begin, end) = (key("BEGIN"), key("END"));
        [
            ("push with ghp_BODY.", "push with [redacted]."),
            ("\\nghs_BODY", "\\n[redacted]"),
            ("github_pat_11_BODY", "[redacted]"),
            ("key sk-proj-BODY and sk-BODY", "key [redacted] and [redacted]"),
            (&format!("id AKIA{}", "IOSFODNN7EXAMPLE"), "id [redacted]"),
            ("jwt eyJBODY.eyJBODY.BODY", "jwt [redacted]"),
            ("https://me:correct-horse@example.com/x", "https://me:[redacted]@example.com/x"),
            ("Authorization: Basic dXNlcjpwYXNz", "Authorization: Basic [redacted]"),
            ("curl -H 'X: Bearer BODY'", "curl -H 'X: Bearer [redacted]'"),
            ("DB_PASSWORD=correcthorse\r\nA=b", "DB_PASSWORD=[redacted]\r\nA=b"),
            (r#"{"api_key": "BODY", "n": 1}"#, r#"{"api_key": "[redacted]", "n": 1}"#),
            ("aws_secret_access_key = BODY", "aws_secret_access_key = [redacted]"),
            ("password: hunter2024", "password: [redacted]"),
            ("GET /a?token=BODY&b=1", "GET /a?token=[redacted]&b=1"),
            (
                &format!("{begin}\nBODY\nBODY\nAb1=\n{end}\nnext"),
                &format!("{begin}\n[redacted]\n[redacted]\n[redacted]\n{end}\nnext"),
            ),
            (&format!("  1\t{begin}\r\n  2\tBODY\r\n"), &format!("  1\t{begin}\r\n  2\t[redacted]\r\n")),
            (&format!("\"{begin}\\nBODY\\nBODY\\n{end}\""), &format!("\"{begin}[redacted]{end}\"")),
        ]
        .map(|(text, clean)| (text.replace("BODY", body), clean.to_owned()))
        .into()
    }

    const PROSE: &[&str] = &[
        "Rotate the token and keep the password secret.",
        "The token: a short-lived string. Password: required.",
        "Bearer authentication is described in the docs; use Authorization: Bearer $TOKEN",
        "let token = self.tokens.next_token();",
        "let secret = Sha256::digest(key);",
        "token: Base64Encoded, secret: oauth2_client_settings,",
        "unexpected token: Ident(\"x1\")",
        "max_tokens = 100000000",
        "risk-assessment-for-the-2024-release and sk-learn-is-a-python-3-library",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b, id 123e4567-e89b-12d3-a456-426614174000",
        "API_KEY=$API_KEY TOKEN=<your-token> SECRET=os.getenv('S')",
        "postgres://postgres:postgres@db/test http://a:b@localhost:8080 git@github.com:a/b.git",
        "A key file starts with -----BEGIN PRIVATE KEY----- and must never be committed to any repository\nKeep it safe.\nDone",
    ];

    #[test]
    fn secrets_are_removed() {
        for (text, clean) in secrets() {
            assert_eq!(redact(&text), clean);
            assert_eq!(redact(&clean), clean, "redacting again changes nothing");
        }
    }

    #[test]
    fn prose_and_code_are_left_alone() {
        for text in PROSE {
            assert_eq!(redact(text), *text);
        }
    }

    #[test]
    fn an_endless_line_is_passed_on_without_its_secrets() {
        for separator in [" ", ","] {
            let text = format!("ghp_{}{separator}é{separator}", "Zx81".repeat(9)).repeat(30_000);
            let mut stream = Stream::default();
            let mut clean = String::new();
            for piece in text.split_inclusive("81") {
                clean += &stream.push(piece);
                assert!(stream.unfinished.len() <= LONGEST_LINE);
            }
            clean += &stream.finish();
            assert!(clean == redact(&text), "with {separator:?}");
        }
    }

    proptest! {
        #![proptest_config(crate::task::tests::seeded(256))]

        #[test]
        fn splitting_changes_nothing(
            lines in prop::collection::vec(prop::sample::select(
                secrets().into_iter().map(|(text, _)| text).chain(PROSE.iter().map(|text| text.to_string())).collect::<Vec<_>>()
            ), 1..6),
            size in 1usize..40,
        ) {
            let text = lines.join("\n");
            let mut stream = Stream::default();
            let characters: Vec<char> = text.chars().collect();
            let pieces: String = characters.chunks(size).map(|piece| stream.push(&String::from_iter(piece))).collect();
            prop_assert_eq!(pieces + &stream.finish(), redact(&text));
        }
    }
}
