//! What a task's commands reach beyond their checkout: hosts and services.

use patchwright_core::contract::{Contract, Gate};
use patchwright_core::network::{Hosts, Pattern};
use patchwright_core::preview::Launch;

use crate::outline::Outline;
use crate::outline::Tone::*;

/// `registries` is what the list of hosts starts with.
fn list(outline: &mut Outline, hosts: &Hosts, registries: Option<&str>) {
    let names =
        |wanted: fn(&Pattern) -> bool| Vec::from_iter(hosts.iter().filter(|host| wanted(host)).map(Pattern::to_string));
    let reached: Vec<_> = registries.map(String::from).into_iter().chain(names(|host| !host.is_repository())).collect();
    if hosts.is_open() {
        outline.paragraph("Hosts", Bad.say("setup has the whole network"));
    } else if !reached.is_empty() {
        outline.paragraph("Hosts", Plain.say(reached.join(", ")));
        let private = names(|host| host.is_private() && !host.is_repository());
        if !private.is_empty() {
            outline.paragraph("", Warning.say(format!("on this machine or its network: {}", private.join(", "))));
        }
    }
    let repositories = names(Pattern::is_repository);
    if !repositories.is_empty() {
        outline.paragraph("Git login", Warning.say(format!("yours is used to fetch {}", repositories.join(", "))));
    }
}

/// What approving a command adds.
pub fn hosts(outline: &mut Outline, launch: &Launch) {
    if !launch.hosts.is_empty() {
        list(outline, &launch.hosts, None);
        outline.paragraph("", Dim.say("Approving runs it again, and holds for the rest of this task."));
        outline.paragraph("", Dim.say("For every task, add them to `hosts` under [network] in config.toml."));
    }
}

pub fn terms(outline: &mut Outline, contract: &Contract) {
    if contract.setup.iter().any(|step| step.network) {
        list(outline, &contract.hosts, Some("the package registries"));
    }
    outline.list("Services", &contract.services, |outline, label, service| {
        let reach = match service.gate {
            Gate::Unconfined { .. } => Bad.say("outside the sandbox"),
            _ => Dim.say("no network"),
        };
        outline.field(label, [Plain.say(format!("{}  ", service.name)), reach]);
        service.commands().for_each(|argv| outline.paragraph("", Accent.code(argv)));
        if !service.cwd.is_empty() {
            outline.paragraph("", Dim.say(format!("in {}", service.cwd)));
        }
        for (lead, variables) in [("with", &service.env), ("the checks get", &service.provides)] {
            let pairs: Vec<_> = variables.iter().map(|(name, value)| format!("{name}={value}")).collect();
            if !pairs.is_empty() {
                outline.paragraph("", Dim.say(format!("{lead} {}", pairs.join(" "))));
            }
        }
        if let Gate::Confirm { why } | Gate::Unconfined { why } = &service.gate {
            outline.paragraph("", Warning.say(format!("asks before each run: {why}")));
        }
    });
}
