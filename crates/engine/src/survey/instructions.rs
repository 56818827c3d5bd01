//! Lists everything that instructs a task, in order of precedence.

use std::cmp::Reverse;

use patchwright_core::Digest;
use patchwright_core::contract::{InstructionSource, SourceKind};

use crate::repo::mirror::Files;
use crate::store::Text;

/// Beyond this, the agent is told where a file is and reads it itself.
const QUOTED_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Sources {
    list: Vec<InstructionSource>,
    texts: Vec<Text>,
    quoted_bytes: usize,
}

impl Sources {
    /// A directory's `CLAUDE.md` counts only where it has no `AGENTS.md`.
    pub fn of_repository(files: &dyn Files) -> Self {
        let mut sources = Self::default();
        let is_instruction = |path: &&String| match path.rsplit('/').next() {
            Some("AGENTS.md") => true,
            Some("CLAUDE.md") => files.bytes(&path.replace("CLAUDE.md", "AGENTS.md")).is_none(),
            _ => false,
        };
        let mut paths: Vec<_> = files.paths().iter().filter(is_instruction).collect();
        paths.sort_by_key(|path| path.matches('/').count());
        for (path, bytes) in paths.into_iter().filter_map(|path| Some((path, files.bytes(path)?))) {
            let kind = if path.contains('/') { SourceKind::Directory } else { SourceKind::Repository };
            sources.advise(kind, path, &bytes);
        }
        sources
    }

    pub fn add(&mut self, kind: SourceKind, path: &str, hash: Digest, enforced: bool) -> &mut InstructionSource {
        let scope =
            path.rsplit_once('/').filter(|_| kind == SourceKind::Directory).map_or(".", |(directory, _)| directory);
        self.list.push(InstructionSource {
            kind,
            path: path.into(),
            hash,
            scope: scope.into(),
            precedence: 0,
            enforced,
            text: None,
        });
        self.list.last_mut().expect("pushed above")
    }

    /// The operator's own file is always quoted, since the agent cannot read it.
    pub fn advise(&mut self, kind: SourceKind, path: &str, bytes: &[u8]) {
        let text = (kind == SourceKind::Operator || self.quoted_bytes + bytes.len() <= QUOTED_BYTES)
            .then(|| Text::new(String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}')));
        self.add(kind, path, Digest::of(bytes), false).text = text.as_ref().map(Text::digest);
        self.quoted_bytes += text.as_ref().map_or(0, |text| text.content().len());
        self.texts.extend(text);
    }

    pub fn finish(mut self) -> (Vec<InstructionSource>, Vec<Text>) {
        let depth = |source: &InstructionSource| Reverse(source.scope.matches('/').count());
        self.list.sort_by_key(|source| (!source.enforced, source.kind, depth(source)));
        self.list.iter_mut().zip(1..).for_each(|(source, precedence)| source.precedence = precedence);
        (self.list, self.texts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::survey::sample::files;

    #[test]
    fn what_is_enforced_comes_first_then_what_is_nearest() {
        let huge = "x".repeat(QUOTED_BYTES);
        let sample = [
            ("AGENTS.md", "a"),
            ("CLAUDE.md", "c"),
            ("a/CLAUDE.md", "c"),
            ("a/b/AGENTS.md", &huge),
            ("NOT-AGENTS.md", ""),
        ];
        let mut sources = Sources::of_repository(&files(&sample));
        sources.add(SourceKind::Task, "request", Digest::of(""), false);
        sources.add(SourceKind::Repository, ".patchwright.toml", Digest::of(""), true);
        sources.advise(SourceKind::Operator, "/home/instructions.md", b"o");

        let (list, _) = sources.finish();

        let rows: Vec<_> = list
            .iter()
            .map(|s| (s.precedence, s.path.as_str(), s.scope.as_str(), s.enforced, s.text.is_some()))
            .collect();
        assert_eq!(
            rows,
            [
                (1, ".patchwright.toml", ".", true, false),
                (2, "/home/instructions.md", ".", false, true),
                (3, "request", ".", false, false),
                (4, "a/b/AGENTS.md", "a/b", false, false),
                (5, "a/CLAUDE.md", "a", false, true),
                (6, "AGENTS.md", ".", false, true),
            ]
        );
        assert_eq!(list[5].hash, Digest::of("a"));
    }
}
