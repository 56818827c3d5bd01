//! `approval …`

use std::process::ExitCode;

use patchwright_core::approval::{Scope, Status};
use patchwright_core::preview::Class;
use patchwright_core::{ApprovalId, Digest, Problem};
use patchwright_protocol::Client;
use patchwright_protocol::call::{Approve, Decline, ListApprovals, ShowApproval};
use patchwright_protocol::view::Sheet;

use crate::arguments::ApprovalCommand;
use crate::{Context, Result, show, terminal};

pub fn dispatch(context: &Context<'_>, command: ApprovalCommand) -> Result<ExitCode> {
    let mut client = context.client()?;
    let task = match command {
        ApprovalCommand::List => {
            let pending = client.collect(|cursor| ListApprovals { cursor }, usize::MAX)?;
            return Ok(context.print(&pending, |pending| show::task::approvals(pending)));
        }
        ApprovalCommand::Show { id } => {
            return Ok(context.print(&client.call(ShowApproval { id: id.trim().parse()? })?, show::sheet::sheet));
        }
        ApprovalCommand::Decline { id, note } => client.call(Decline { id: id.trim().parse()?, note })?,
        ApprovalCommand::Approve { id, digest, for_task } => {
            let id: ApprovalId = id.trim().parse()?;
            let digest = digest.map_or_else(|| confirm(context, &mut client, &id), |digest| digest.trim().parse())?;
            client.call(Approve { id, digest, scope: if for_task { Scope::Task } else { Scope::Once } })?
        }
    };
    Ok(context.print(&task, show::task::standing))
}

/// Shows the sheet, and returns its digest if the operator says yes.
fn confirm(context: &Context<'_>, client: &mut Client, id: &ApprovalId) -> Result<Digest> {
    if context.json || !terminal::is_interactive() {
        let hint = format!("read `patchwright approval show {id}`, then pass its digest with --digest");
        return Err(Problem::new("without a terminal, approving needs the digest of what you have read", hint));
    }
    let sheet = client.call(ShowApproval { id: id.clone() })?;
    // The engine says what became of it.
    if sheet.approval.status != Status::Pending {
        return Ok(sheet.approval.digest);
    }
    show_diff(client, &sheet)?;
    show::sheet::sheet(&sheet).print();
    terminal::pose(&format!("\n{} [y/N] ", question(sheet.approval.class)));
    match terminal::read_line().unwrap_or_default().to_lowercase().as_str() {
        "y" | "yes" => Ok(sheet.approval.digest),
        _ => Err(Problem::new(
            format!("approval {id} is still pending"),
            format!("`patchwright approval decline {id}` declines it"),
        )),
    }
}

pub fn question(class: Class) -> &'static str {
    match class {
        Class::Preparation => "Start?",
        Class::Runtime => "Allow?",
        Class::Command => "Run?",
        Class::Delivery => "Deliver?",
        Class::Merge => "Merge?",
    }
}

/// Of exactly the commits on the sheet.
pub fn show_diff(client: &mut Client, sheet: &Sheet) -> Result<()> {
    if sheet.range.is_some() {
        let patches = super::task::patches(client, sheet.approval.task.as_str(), sheet.range.clone())?;
        terminal::page(&(show::diff::patches(&patches).render() + "\n"));
    }
    Ok(())
}
