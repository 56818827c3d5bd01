//! Rates a contract, with reasons that the operator can check.

use std::sync::LazyLock;

use patchwright_core::contract::{Contract, Gate, Plan, Risk, RiskLevel};
use patchwright_core::policy::{Capability, Decision, Policy};
use patchwright_core::problem::some_of;
use regex::Regex;

const MANY_FILES: usize = 15;

static SENSITIVE: LazyLock<[(Regex, &str); 3]> = LazyLock::new(|| {
    [
        (
            r"(?i-u)(^|[/_.-])(o?auth|authn|authz|authentication|security|crypto|secrets?|payments?|billing)([/_.-]|$)",
            "security or money",
        ),
        (r"(?i-u)(^|/)(migrations?|migrate)/|\.(sql|tf)$", "stored data or infrastructure"),
        (
            r"(^|/)(Cargo\.toml|package\.json|pyproject\.toml|requirements[^/]*\.txt|go\.mod|Package\.swift)$",
            "dependencies",
        ),
    ]
    .map(|(pattern, subject)| (Regex::new(pattern).expect("tested"), subject))
});

pub fn assess(contract: &Contract, plan: Option<&Plan>, policy: &Policy) -> Risk {
    let mut risk = Risk::default();
    if contract.checks.is_empty() {
        risk.raise(RiskLevel::High, "no checks were found, so nothing will test the change");
    }
    let steps = contract.setup.iter().chain(&contract.checks);
    let unconfined: Vec<_> =
        steps.filter(|step| matches!(step.gate, Gate::Unconfined { .. })).map(|step| &step.name).collect();
    if !unconfined.is_empty() {
        risk.raise(RiskLevel::High, format!("these run outside the sandbox: {}", some_of(&unconfined)));
    }
    if contract.capabilities.network || contract.checks.iter().any(|check| check.network) {
        risk.raise(RiskLevel::Medium, "the agent's commands or the checks can reach the network");
    }
    if !contract.capabilities.mcp_servers.is_empty() {
        risk.raise(RiskLevel::Medium, "the agent can act through MCP servers");
    }
    let files = plan.map_or(&[][..], |plan| &plan.files);
    let mut touches = |subject: &str, is_sensitive: &dyn Fn(&str) -> bool| {
        let paths: Vec<_> = files.iter().filter(|path| is_sensitive(path)).collect();
        if !paths.is_empty() {
            risk.raise(RiskLevel::Medium, format!("the plan touches {subject}: {}", some_of(&paths)));
        }
    };
    touches("files that policy protects", &|path| {
        policy.decide(Capability::Change, path).rule.decision != Decision::Allow
    });
    SENSITIVE.iter().for_each(|(pattern, subject)| touches(subject, &|path| pattern.is_match(path)));
    if files.len() > MANY_FILES {
        risk.raise(RiskLevel::Medium, format!("the plan touches {} files", files.len()));
    }
    risk
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sensitive_paths_are_told_from_look_alikes() {
        let subjects = |path: &str| {
            SENSITIVE
                .iter()
                .filter(|(pattern, _)| pattern.is_match(path))
                .map(|(_, subject)| *subject)
                .collect::<Vec<_>>()
        };
        assert_eq!(subjects("src/Auth/login.rs"), ["security or money"]);
        assert_eq!(subjects("db/migrations/1.py"), ["stored data or infrastructure"]);
        assert_eq!(subjects("web/package.json"), ["dependencies"]);
        assert!(subjects("src/authors.rs").is_empty() && subjects("docs/migrations.md").is_empty());
    }
}
