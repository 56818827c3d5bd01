//! `queue`: the ranked list, one item of it, and the operator's marks. The engine filters, searches and sorts.

mod show;

use std::process::ExitCode;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use patchwright_core::queue::view::Sort;
use patchwright_protocol::call::{ListPresets, ListQueue, MarkItem, ShowItem};
use patchwright_protocol::queue::Marking;

use crate::show::document::{Document, bold, plain};
use crate::{Context, Result};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Queue {
    #[command(subcommand)]
    command: Option<QueueCommand>,
    /// Words to search for, and terms such as is:failing, not:draft, tier:ready, repo:NAME, label:bug, author:LOGIN or path:src
    filter: Vec<String>,
    /// One of `patchwright queue presets`
    #[arg(long, short, value_name = "NAME")]
    preset: Option<String>,
    /// Another order than by rank; later ones break ties
    #[arg(long, value_name = "ORDER", value_delimiter = ',', value_parser = order())]
    sort: Vec<Sort>,
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: usize,
    /// Leave out the first so many
    #[arg(long, value_name = "N", default_value_t = 0)]
    offset: usize,
}

#[derive(Args)]
struct Item {
    /// A number, OWNER/NAME#12 or a URL
    item: String,
}

#[derive(Subcommand)]
enum QueueCommand {
    /// Show one item with its checks, reviews, threads and comments
    Show(Item),
    /// Keep an item at the top
    Pin(Item),
    /// Hide an item for a while, unless it turns critical; `queue is:snoozed` lists these
    Snooze {
        #[command(flatten)]
        item: Item,
        #[arg(long = "for", value_name = "TIME", default_value = "7d", value_parser = humantime::parse_duration)]
        time: Duration,
    },
    /// Take back a pin or a snooze
    #[command(visible_alias = "unsnooze")]
    Unpin(Item),
    /// List the presets
    Presets,
}

fn order() -> impl TypedValueParser<Value = Sort> {
    PossibleValuesParser::new(Sort::ALL.iter().map(|sort| sort.name()))
        .map(|name| name.parse().expect("one of the possible values"))
}

/// The shell has taken the quotes off `label:"help wanted"` and off a phrase, but one argument can also hold a whole filter.
fn requoted(argument: &str) -> String {
    let (first, rest) = argument.split_once(' ').unwrap_or((argument, ""));
    match first.rsplit_once(':') {
        _ if rest.is_empty() || argument.contains('"') || rest.contains(':') => argument.into(),
        Some(("label" | "not:label" | "path" | "not:path", _)) => format!("{first}\" {rest}\""),
        Some(_) => argument.into(),
        None => format!("\"{argument}\""),
    }
}

pub fn dispatch(context: &Context<'_>, queue: Queue) -> Result<ExitCode> {
    let (mut client, directory) = (context.client()?, || crate::directory(None));
    let (Item { item }, marking) = match queue.command {
        None => {
            let filter = queue.filter.iter().map(|argument| requoted(argument)).collect::<Vec<_>>().join(" ");
            let (is_narrowed, Queue { preset, sort, offset, limit, .. }) =
                (!filter.is_empty() || queue.preset.is_some(), queue);
            let page = client.call(ListQueue { preset, filter, sort, offset, limit })?;
            return Ok(context.page(&page.items, |_| show::list(&page, offset, is_narrowed)));
        }
        Some(QueueCommand::Presets) => {
            return Ok(context.print(&client.call(ListPresets {})?, |presets| {
                let (mut document, width) =
                    (Document::default(), presets.iter().map(|preset| preset.name.len()).max().unwrap_or(0));
                presets.iter().for_each(|preset| {
                    document.prose(vec![bold(format!("{:width$}  ", preset.name))], plain, &preset.about)
                });
                document
            }));
        }
        Some(QueueCommand::Show(Item { item })) => {
            return Ok(context.page(&client.call(ShowItem { directory: directory()?, item })?, show::item));
        }
        Some(QueueCommand::Pin(item)) => (item, Marking::Pin),
        Some(QueueCommand::Snooze { item, time }) => {
            (item, Marking::Snooze { millis: time.as_millis().try_into().unwrap_or(u64::MAX) })
        }
        Some(QueueCommand::Unpin(item)) => (item, Marking::Clear),
    };
    Ok(context.print(&client.call(MarkItem { directory: directory()?, item, marking })?, show::entry))
}
