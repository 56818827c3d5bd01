//! `init`

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use indicatif::ProgressBar;
use patchwright_core::Problem;
use patchwright_core::evidence::Status;
use patchwright_core::problem::some_of;
use patchwright_protocol::call::{TrySettings, WriteSettings};
use patchwright_protocol::init::{SettingsFile, Tryout};
use patchwright_words::tryout as words;
use serde::Serialize;

use crate::show::document::{Document, bold, dim, plain, warning};
use crate::{Context, Result, show};

#[derive(Serialize)]
struct Outcome {
    #[serde(flatten)]
    file: SettingsFile,
    #[serde(flatten)]
    tryout: Option<Tryout>,
}

pub fn init(context: &Context<'_>, repo: Option<PathBuf>, tries: bool) -> Result<ExitCode> {
    let mut client = context.client()?;
    let file = client.call(WriteSettings { directory: crate::directory(repo)? })?;
    if !context.json {
        let (before, after) =
            if file.is_new { ("Wrote ", "") } else { ("", " is there already, and is left as it is") };
        Document::of([plain(before), bold(file.path.display()), plain(after)]).print();
    }
    let mut tryout = None;
    if tries {
        let spinner = if context.json { ProgressBar::hidden() } else { ProgressBar::new_spinner() };
        spinner.set_message(words::TRYING);
        spinner.enable_steady_tick(Duration::from_millis(100));
        let tried = client.call(TrySettings { path: file.path.clone() });
        spinner.finish_and_clear();
        tryout = Some(tried?);
    }
    let outcome = Outcome { file, tryout };
    context.print(&outcome, |outcome| outcome.tryout.as_ref().map(results).unwrap_or_default());

    let all = outcome.tryout.iter().flat_map(|tryout| &tryout.results);
    let failed: Vec<_> =
        all.filter(|it| ![Status::Passed, Status::Skipped].contains(&it.status)).map(|it| &it.name).collect();
    if failed.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    let hint = "put the cause right or edit the file, then run `patchwright init` again to try it";
    show::problem(&Problem::new(format!("did not pass: {}", some_of(&failed)), hint)).print_to_stderr();
    Ok(ExitCode::FAILURE)
}

fn results(tryout: &Tryout) -> Document {
    if tryout.results.is_empty() {
        return Document::of([warning(format!("{} Add a [[check]], and run this again.", words::NO_COMMANDS))]);
    }
    let mut document = Document::of([plain(format!("Tried on commit {}:", tryout.commit.short()))]);
    for attempt in &tryout.results {
        document.line(words::attempt(attempt).map(show::outline::span));
        attempt.cause.iter().for_each(|cause| document.verbatim(&dim("    │ "), plain, cause));
    }
    if tryout.results.iter().all(|attempt| attempt.status == Status::Passed) {
        document.line([plain(words::ONCE_COMMITTED)]);
    }
    document
}
