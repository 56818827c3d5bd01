//! `sync`: has the engine read GitHub, and shows how far it has got.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use patchwright_core::Problem;
use patchwright_core::problem::{counted, some_of};
use patchwright_protocol::Client;
use patchwright_protocol::call::{CancelSync, ListFollowed, StartSync, Status, WatchQueue};
use patchwright_protocol::queue::{Followed, GhVariables, Progress, SyncReport};
use serde_json::json;

use crate::show::document::{Document, accent, bad, bold, dim, good, plain, warning};
use crate::{Context, Result, show};

#[derive(Args)]
pub struct SyncOptions {
    /// Only these, as OWNER/NAME or a URL; a new one is followed from then on [default: all that are followed]
    repositories: Vec<String>,
    /// Read everything again, also what seems unchanged
    #[arg(long)]
    full: bool,
    /// Start it, and do not wait
    #[arg(long)]
    background: bool,
    /// Stop the sync that is running
    #[arg(long, conflicts_with_all = ["repositories", "full", "background", "status"])]
    cancel: bool,
    /// Show each followed repository and any running sync, without asking GitHub
    #[arg(long, conflicts_with_all = ["repositories", "full", "background"])]
    status: bool,
}

pub fn sync(context: &Context<'_>, options: SyncOptions) -> Result<ExitCode> {
    let mut client = context.client()?;
    let say = |value, words: &str| context.print(&value, |_| Document::of([plain(words)]));
    if options.cancel {
        let was_running = client.engine_runs() && client.call(CancelSync {})?;
        let words =
            if was_running { "The sync is cancelled. What it had finished is kept." } else { "No sync is running." };
        return Ok(say(json!({ "cancelled": was_running }), words));
    } else if options.status {
        let (running, followed) = (client.call(WatchQueue { after: None })?.sync, client.call(ListFollowed {})?);
        return Ok(
            context.print(&json!({ "running": running, "repositories": followed }), |_| status(running, &followed))
        );
    }

    client.call(Status {})?;
    let (began, bar) = (Instant::now(), (!options.background && !context.json).then(|| watch(&client)));
    let (repositories, variables) = (options.repositories, GhVariables::from_environment());
    let report = client.call(StartSync { repositories, is_full: options.full, waits: !options.background, variables });
    bar.iter().for_each(ProgressBar::finish_and_clear);
    let Some(report) = report? else {
        return Ok(say(
            json!({ "started": true }),
            "The sync has begun. `patchwright sync --status` shows how far it is.",
        ));
    };
    context.print(&report, |report| summary(report, began.elapsed()));
    let failed = report.repositories.iter().filter(|followed| followed.problem.is_some()).count();
    let problem = match failed {
        _ if report.is_cancelled => {
            Problem::new("the sync was cancelled", "what it had finished is kept; `patchwright sync` goes on")
        }
        // One repository that has vanished must not keep `sync && queue` from showing the others.
        _ if failed == 0 || failed < report.repositories.len() => return Ok(ExitCode::SUCCESS),
        _ => Problem::new("nothing could be read", "`patchwright queue` shows what was read before, as stale"),
    };
    show::problem(&problem).print_to_stderr();
    Ok(ExitCode::FAILURE)
}

fn words(Progress { done, total, requests }: Progress) -> String {
    let requests = counted(requests as usize, "request");
    if total == 0 { format!("Finding repositories, {requests}") } else { format!("Read {done} of {total}, {requests}") }
}

/// It draws only on a terminal.
fn watch(client: &Client) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {msg}  {prefix:.dim}").expect("a valid template");
    let bar =
        ProgressBar::new_spinner().with_style(style).with_prefix("Ctrl-C leaves it running; `sync --cancel` stops it");
    let (shown, mut watcher) = (bar.clone(), Client::that_starts_nothing(client.home().clone()));
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
        std::thread::spawn(move || {
            let mut after = None;
            while let Some(status) = watcher.call(WatchQueue { after }).ok().filter(|_| !shown.is_finished()) {
                status.sync.into_iter().for_each(|progress| shown.set_message(words(progress)));
                after = Some(status.revision);
            }
        });
    }
    bar
}

fn repositories(count: usize) -> String {
    format!("{count} {}", if count == 1 { "repository" } else { "repositories" })
}

/// Those with the same cause share a line.
pub fn troubles(document: &mut Document, all: &[Followed]) {
    let mut causes = Vec::<(&Problem, Vec<&str>)>::new();
    for (problem, name) in all.iter().filter_map(|followed| Some((followed.problem.as_ref()?, followed.name.as_str())))
    {
        match causes.iter_mut().find(|(known, _)| known.message == problem.message) {
            Some((_, names)) => names.push(name),
            None => causes.push((problem, vec![name])),
        }
    }
    for (problem, names) in causes {
        document.prose(vec![bad("✗ ")], plain, &format!("{}: {}", some_of(&names), problem.message));
        document.prose(vec![plain("  ")], dim, &problem.hint);
    }
    let partial: Vec<_> = all
        .iter()
        .filter(|it| it.is_partial && it.problem.is_none() && it.unreadable.is_none())
        .map(|it| it.name.as_str())
        .collect();
    for (name, why) in
        all.iter().filter(|it| it.problem.is_none()).filter_map(|it| Some((&it.name, it.unreadable.as_ref()?)))
    {
        document.prose(
            vec![warning("! ")],
            plain,
            &format!("{name}: `patchwright queue is:partial` lists what could not be read. {why}"),
        );
    }
    if !partial.is_empty() {
        document.prose(
            vec![warning("! ")],
            plain,
            &format!("{}: only partly read; the next sync goes on", some_of(&partial)),
        );
    }
}

fn summary(report: &SyncReport, took: Duration) -> Document {
    let mut document = Document::default();
    troubles(&mut document, &report.repositories);
    for triggered in &report.triggered {
        let task = triggered.task.as_ref().map(|task| format!("; task {task} is planning it")).unwrap_or_default();
        document.prose(vec![accent("→ ")], plain, &format!("{}: {}{task}", triggered.item, triggered.words));
    }
    let read: Vec<_> = report.repositories.iter().filter(|followed| followed.problem.is_none()).collect();
    if report.repositories.is_empty() && !report.is_cancelled {
        document.line([plain("No repository is followed. `patchwright sync OWNER/NAME` follows one.")]);
    } else if !read.is_empty() {
        let (pulls, issues) =
            read.iter().fold((0, 0), |(pulls, issues), it| (pulls + it.pull_requests, issues + it.issues));
        let (pulls, issues, requests) =
            (counted(pulls, "pull request"), counted(issues, "issue"), counted(report.requests as usize, "request"));
        let cost = format!("  {requests}, {} not modified, {}", report.not_modified, show::duration(took));
        document.line([
            good("✓ "),
            plain(format!("{}: {pulls} and {issues} open, {} changed", repositories(read.len()), report.changed)),
            dim(cost),
        ]);
    }
    document
}

fn status(running: Option<Progress>, all: &[Followed]) -> Document {
    let mut document = Document::default();
    let row = |it: &Followed| {
        let state = match (&it.problem, it.read_at) {
            (Some(_), None) => bad("not read"),
            (Some(_), _) => bad("stale"),
            _ if it.is_partial => warning("partial"),
            _ => good("whole"),
        };
        let read = it.read_at.map(show::age).unwrap_or_default();
        vec![
            bold(&it.name),
            state,
            plain(counted(it.pull_requests, "pull request")),
            plain(counted(it.issues, "issue")),
            dim(read),
        ]
    };
    document.table(None, all.iter().map(row).collect());
    troubles(&mut document, all);
    match running {
        Some(progress) => document.line([accent("A sync is running: "), plain(words(progress).to_lowercase())]),
        None if all.is_empty() => document.line([plain("Nothing has been read yet. `patchwright sync` does that.")]),
        None => {}
    }
    document
}
