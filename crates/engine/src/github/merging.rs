//! What a merge on GitHub takes: a method that is allowed, and policy's word on all that it brings in.

use patchwright_core::id::RepositoryName;
use patchwright_core::notice::closings;
use patchwright_core::policy::Policy;
use patchwright_core::remote::MergeMethod;
use patchwright_core::{BranchName, CommitId, Problem};
use patchwright_github::Api;
use patchwright_github::model::Pull;
use serde_json::{Value, json};

use super::pull::rules;
use crate::failure::Result;
use crate::repo::mirror::Mirror;

/// REST shows these only to a token that can write.
const QUERY: &str = "($owner: String!, $name: String!) {
  repository(owner: $owner, name: $name) { squashMergeAllowed mergeCommitAllowed rebaseMergeAllowed }
}";
const METHODS: [(MergeMethod, &str); 3] = [
    (MergeMethod::Squash, "squashMergeAllowed"),
    (MergeMethod::Merge, "mergeCommitAllowed"),
    (MergeMethod::Rebase, "rebaseMergeAllowed"),
];

/// The `chosen` one, else the first that both the repository and the rules of `base` allow.
pub async fn method(
    api: &Api,
    name: &RepositoryName,
    base: &BranchName,
    chosen: Option<MergeMethod>,
) -> Result<MergeMethod> {
    let variables = json!({ "owner": name.owner(), "name": name.name() });
    let (settings, rules) = tokio::try_join!(api.query::<Value>(QUERY, variables), rules(api, name, base))?;
    let forbids = |rule: &Value, method| {
        rule["type"] == "required_linear_history" && method == MergeMethod::Merge
            || rule["parameters"]["allowed_merge_methods"].as_array().is_some_and(|only| !only.contains(&json!(method)))
    };
    let allowed: Vec<_> = METHODS
        .into_iter()
        .filter(|(method, field)| {
            settings["repository"][field] == true && !rules.iter().any(|rule| forbids(rule, *method))
        })
        .map(|(method, _)| method)
        .collect();
    allowed.iter().copied().find(|method| chosen.is_none_or(|chosen| chosen == *method)).ok_or_else(|| {
        Problem::new(
            format!("the merge methods that {name} allows into {base} are {}", json!(allowed)),
            "choose one of them, with `merge_method` in config.toml or with --method",
        )
    })
}

/// What the sheet must point out. Other people's commits have passed no delivery, so policy sees them here.
pub async fn flags(
    policy: &Policy,
    mirror: &Mirror,
    pull: &Pull,
    base: &CommitId,
    head: &CommitId,
) -> Result<Vec<String>> {
    let paths = mirror.changed_paths((mirror.merge_base(base, head).await?, head.clone())).await?;
    let mut flags = policy.permit_changes(paths)?;
    flags.extend(
        closings(pull.body.as_deref().unwrap_or_default()).map(|issue| format!("its description closes {issue}")),
    );
    Ok(flags)
}
