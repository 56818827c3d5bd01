//! Stores a transcript in batches: redacted, and bounded for each entry and for the turn.

use std::path::Path;

use patchwright_core::redact::redact;
use patchwright_core::task::Command;
use patchwright_core::transcript::{Entry, Role, Usage};

use crate::failure::Result;
use crate::job::Job;
use crate::process::output::Clip;
use crate::store::Text;

const TEXT_BYTES: usize = 64 << 10;
const BATCH: usize = 128;
const MOST_ENTRIES: usize = 20_000;
const MOST_BYTES: usize = 64 << 20;

pub struct Recorder<'a> {
    job: &'a Job,
    role: Role,
    directory: String,
    batch: Vec<Text>,
    usage: Usage,
    entries: usize,
    bytes: usize,
}

impl<'a> Recorder<'a> {
    pub fn new(job: &'a Job, role: Role, directory: &Path) -> Self {
        Self {
            job,
            role,
            directory: format!("{}/", directory.display()),
            batch: vec![],
            usage: Usage::default(),
            entries: 0,
            bytes: 0,
        }
    }

    fn is_spent(&self) -> bool {
        self.entries >= MOST_ENTRIES || self.bytes >= MOST_BYTES
    }

    pub fn add(&mut self, mut entry: Entry) {
        if self.is_spent() {
            return;
        }
        if let Entry::Edit { paths, .. } = &mut entry {
            paths.iter_mut().for_each(|path| *path = path.strip_prefix(&self.directory).unwrap_or(path).to_owned());
        }
        for text in entry.texts_mut().into_iter().filter(|text| text.len() > TEXT_BYTES) {
            *text = Clip::of(&redact(text), TEXT_BYTES);
        }
        let text = Text::json(&entry);
        self.entries += 1;
        self.bytes += text.content().len();
        self.batch.push(text);
        if self.is_spent() {
            self.batch.push(Text::json(&Entry::Notice { text: "The rest of this turn is too long to record.".into() }));
        }
    }

    pub fn spend(&mut self, usage: Usage) {
        self.usage += usage;
    }

    pub fn has_any(&self) -> bool {
        !self.batch.is_empty() || self.usage != Usage::default()
    }

    pub fn is_full(&self) -> bool {
        self.batch.len() >= BATCH
    }

    pub async fn flush(&mut self) -> Result<()> {
        if !self.has_any() {
            return Ok(());
        }
        let (texts, usage) = (std::mem::take(&mut self.batch), std::mem::take(&mut self.usage));
        let entries = texts.iter().map(Text::digest).collect();
        self.job.send(Command::Transcribe { role: self.role, entries, usage }, texts).await.map(drop)
    }
}
