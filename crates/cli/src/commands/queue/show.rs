//! How the queue looks to a person.

use patchwright_core::problem::counted;
use patchwright_core::pull::CheckStatus;
use patchwright_core::queue::item::Remark;
use patchwright_core::queue::{Entry, Tier};
use patchwright_protocol::queue::{ItemView, QueuePage};

use crate::commands::sync::troubles;
use crate::show::document::{Document, Span, accent, bad, bold, dim, good, margin, plain, warning};
use crate::show::{age, word};

const INDENT: &str = "          ";

fn tier(tier: Tier) -> Span {
    let style = crate::show::outline::style(patchwright_words::queue::tone(tier));
    style(format!("{tier:width$}", width = INDENT.len()))
}

pub fn entry(entry: &Entry) -> Document {
    let mut document = Document::default();
    let name = format!("{}#{}", entry.repository, entry.number);
    let room = crate::terminal::size()
        .map_or(usize::MAX, |(_, columns)| columns.saturating_sub(INDENT.len() + name.len() + 3).max(20));
    let title = patchwright_core::visible::line(&entry.title);
    document.line([tier(entry.tier), bold(name), plain("  "), plain(console::truncate_str(&title, room, "…"))]);
    document.prose(vec![plain(INDENT)], plain, &entry.reasons.join("; "));
    document.line([plain(INDENT), dim(format!("{}: ", entry.next.words)), accent(&entry.next.command)]);
    document
}

pub fn list(page: &QueuePage, offset: usize, is_narrowed: bool) -> Document {
    let mut document = Document::default();
    for item in &page.items {
        document.append(entry(item));
        document.blank();
    }
    troubles(&mut document, &page.troubled);
    let read = page.read_at.map(|at| format!(" Read {}.", age(at))).unwrap_or_default();
    let tiers: Vec<_> = page.tiers.iter().map(|(tier, count)| format!("{count} {tier}")).collect();
    let shown = match page.items.len() {
        count if count == page.total => counted(count, "item"),
        0 => format!("None of {}", page.total),
        count => format!("{} to {} of {}", offset + 1, offset + count, page.total),
    };
    let closing = match page.total {
        0 if page.read_at.is_none() => {
            "The queue is empty. `patchwright sync` reads your repositories from GitHub.".into()
        }
        0 if is_narrowed => format!("Nothing matches.{read}"),
        0 => format!("There is nothing to do.{read}"),
        _ => format!("{shown}: {}.{read}", tiers.join(", ")),
    };
    document.prose(vec![], dim, &closing);
    document
}

fn remark(document: &mut Document, label: &str, did: &str, remark: &Remark) {
    let author = remark.author.as_deref().unwrap_or("a deleted user");
    document.field(label, [bold(author), dim(format!("{did}, {}", age(remark.at)))]);
    if !remark.body.trim().is_empty() {
        document.prose(vec![margin(""), dim("│ ")], plain, &remark.body);
    }
}

fn check(document: &mut Document, label: &str, name: &str, status: CheckStatus, url: Option<&str>) {
    let sign = match status {
        CheckStatus::Passed => good("✓ "),
        CheckStatus::Failed => bad("✗ "),
        _ => warning("! "),
    };
    let url = url.filter(|_| status == CheckStatus::Failed).map(|url| format!("  {url}")).unwrap_or_default();
    document.field(label, [sign, plain(name), dim(format!(" {}{url}", word(&status)))]);
}

pub fn item(ItemView { entry: head, detail, paths, runs }: &ItemView) -> Document {
    let mut document = entry(head);
    document.blank();
    document.field("Address", [plain(&head.url)]);
    document.list("Labels", (!head.labels.is_empty()).then(|| head.labels.join(", ")), |it, label, labels| {
        it.paragraph(label, plain, &labels)
    });
    remark(
        &mut document,
        "Opened by",
        "",
        &Remark { author: head.author.clone(), at: head.created_at, body: detail.body.clone() },
    );
    document.list("Changes", paths, |it, label, path| it.field(label, [plain(path)]));
    let mut checks: Vec<_> = detail.checks.iter().collect();
    checks.sort_by_key(|check| (check.status != CheckStatus::Failed, check.status != CheckStatus::Pending));
    document.list("Checks", checks, |it, label, one| check(it, label, &one.name, one.status, one.url.as_deref()));
    document.list("Runs", runs, |it, label, run| check(it, label, &run.name, run.status, None));
    // Each comment in a thread comes wrapped in an empty review.
    let reviews = detail.reviews.iter().filter(|review| review.state != "COMMENTED" || !review.remark.body.is_empty());
    document.list("Reviews", reviews, |it, label, review| {
        remark(it, label, &format!(": {}", review.state.to_lowercase().replace('_', " ")), &review.remark)
    });
    document.list("Open threads", detail.threads.iter().filter(|thread| !thread.is_resolved), |it, label, thread| {
        let line = thread.line.map_or(", outdated".into(), |line| format!(", line {line}"));
        it.field(label, [accent(format!("{}{line}", thread.path))]);
        thread.comments.iter().for_each(|comment| remark(it, "", "", comment));
    });
    document.list("Comments", &detail.comments, |it, label, comment| remark(it, label, "", comment));
    document.field("Digest", [dim(&head.digest)]);
    document
}
