//! What a task's commands reach beyond their checkout: hosts and services.

use patchwright_core::contract::{Contract, Gate};

use crate::outline::Outline;
use crate::outline::Tone::*;

pub fn terms(outline: &mut Outline, contract: &Contract) {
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
