//! Capabilities, and the rules that allow, confirm or deny them. The strictest matching rule wins.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::argv::Argv;
use crate::contract::Gate;
use crate::globs::Globs;
use crate::link::Address;
use crate::problem::some_of;
use crate::queue::trigger::Trigger;
use crate::redact::redact;
use crate::settings::expand_home;
use crate::{BranchName, Digest, Problem, toml_file};

const DEFAULT: &str = include_str!("../../../policies/default.toml");

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Capability {
    Agent,
    Provider,
    Mcp,
    Setup,
    Check,
    Network,
    Escalate,
    Change,
    Deliver,
    Merge,
    Github,
    Rewind,
    Workflows,
}

impl Capability {
    pub const ALL: [Self; 13] = {
        use Capability::*;
        [Agent, Provider, Mcp, Setup, Check, Network, Escalate, Change, Deliver, Merge, Github, Rewind, Workflows]
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Provider => "provider",
            Self::Mcp => "mcp",
            Self::Setup => "setup",
            Self::Check => "check",
            Self::Network => "network",
            Self::Escalate => "escalate",
            Self::Change => "change",
            Self::Deliver => "deliver",
            Self::Merge => "merge",
            Self::Github => "github",
            Self::Rewind => "rewind",
            Self::Workflows => "workflows",
        }
    }

    /// The decision that has no meaning for this capability, and why.
    fn refuses(self) -> Option<(Decision, &'static str)> {
        match self {
            Self::Deliver | Self::Merge | Self::Escalate | Self::Github | Self::Rewind | Self::Workflows => {
                Some((Decision::Allow, "only you can approve it"))
            }
            Self::Agent | Self::Provider | Self::Mcp => Some((Decision::Confirm, "it is either allowed or denied")),
            Self::Setup | Self::Check | Self::Network | Self::Change => None,
        }
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// From the most lenient to the strictest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Allow,
    Confirm,
    Deny,
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Allow => "allow",
            Self::Confirm => "confirm",
            Self::Deny => "deny",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub name: String,
    pub capabilities: Vec<Capability>,
    /// Globs over the checkout's path or the name on GitHub. Absent means every repository.
    pub repositories: Option<Vec<String>>,
    /// Globs over what is asked for: a program, a path, a branch, an agent. Absent means everything.
    pub subjects: Option<Vec<String>>,
    /// Subjects that the rule leaves alone.
    pub except: Option<Vec<String>>,
    pub decision: Decision,
    pub reason: Option<String>,
}

/// A check that the operator does without. It widens, so it names its repositories, by their names on GitHub.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Waiver {
    what: Waivable,
    #[serde(deserialize_with = "crate::globs::repositories")]
    repositories: Globs,
    bases: Option<Globs>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Waivable {
    MergedResult,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    rule: Vec<Rule>,
    waiver: Vec<Waiver>,
    trigger: Vec<Trigger>,
}

/// Those in `policy.toml`, for all repositories. They make tasks and approve nothing, so they are not in the digest.
pub fn triggers(operator: &[u8]) -> Result<Vec<Trigger>, Problem> {
    let triggers = toml_file::parse::<File>("policy.toml", operator)?.trigger;
    triggers.iter().try_for_each(Trigger::check).map(|()| triggers)
}

/// A rule and the file that holds it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sourced {
    pub source: String,
    #[serde(flatten)]
    pub rule: Rule,
}

impl Sourced {
    /// "rule "name" in policy.toml: its reason"
    pub fn cite(&self) -> String {
        let reason = self.rule.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        format!("rule {:?} in {}{reason}", self.rule.name, self.source)
    }
}

struct Compiled {
    sourced: Sourced,
    subjects: Option<Globs>,
    except: Option<Globs>,
}

/// The default rules and the operator's, as far as they apply to one repository.
pub struct Policy {
    rules: Vec<Compiled>,
    waivers: Vec<Waiver>,
}

impl Policy {
    /// `operator` is the content of `policy.toml`, and `home` is what `~` stands for in it. `names` are all
    /// that the repository goes by, and `resolve` follows the links in a path.
    pub fn load(
        operator: &[u8],
        home: &Path,
        names: &[PathBuf],
        resolve: impl Fn(&Path) -> Option<PathBuf>,
    ) -> Result<Self, Problem> {
        let (mut rules, mut waivers) = (vec![], vec![]);
        for (source, bytes) in [("the default policy", DEFAULT.as_bytes()), ("policy.toml", operator)] {
            let file: File = toml_file::parse(source, bytes)?;
            let is_named = |waiver: &Waiver| names.iter().any(|name| waiver.repositories.matches(name));
            waivers.extend(file.waiver.into_iter().filter(is_named));
            for rule in file.rule {
                let refuse =
                    |cause: String, hint: &str| Problem::new(format!("{source}, rule {:?}: {cause}", rule.name), hint);
                for capability in &rule.capabilities {
                    if let Some((decision, why)) = capability.refuses().filter(|(d, _)| *d == rule.decision) {
                        return Err(refuse(
                            format!("no rule can {decision} `{capability}`: {why}"),
                            "change its `decision`",
                        ));
                    }
                }
                let lists = [&rule.repositories, &rule.subjects];
                if rule.capabilities.is_empty() || lists.into_iter().flatten().any(Vec::is_empty) {
                    return Err(refuse("an empty list matches nothing".into(), "fill the list in, or leave it out"));
                }
                let compile = |patterns: Option<&Vec<String>>| {
                    let set = patterns.map(|patterns| glob_set(patterns, home)).transpose();
                    set.map_err(|error| refuse(error.to_string(), "correct the pattern"))
                };
                let (subjects, except) = (compile(rule.subjects.as_ref())?, compile(rule.except.as_ref())?);
                if let Some(relative) =
                    rule.repositories.iter().flatten().find(|pattern| {
                        !pattern.starts_with(['~', '*']) && !pattern.trim_end_matches('/').contains('/')
                    })
                {
                    return Err(refuse(
                        format!("{relative:?} is neither a full path nor a name on GitHub"),
                        "start it with / or ~/, or write OWNER/*",
                    ));
                }
                let with_links_resolved = |patterns: &Vec<String>| {
                    patterns
                        .iter()
                        .cloned()
                        .chain(patterns.iter().filter_map(|pattern| resolved(pattern, home, &resolve)))
                        .collect()
                };
                let applies = compile(rule.repositories.as_ref().map(with_links_resolved).as_ref())?;
                if applies
                    .is_none_or(|set| names.iter().flat_map(|name| name.ancestors()).any(|path| set.matches(path)))
                {
                    rules.push(Compiled { sourced: Sourced { source: source.into(), rule }, subjects, except });
                }
            }
        }
        Ok(Self { rules, waivers })
    }

    /// Comments, layout and rules for other repositories do not change it.
    pub fn digest(&self) -> Digest {
        let rules: Vec<_> = self.rules().collect();
        if self.waivers.is_empty() { Digest::of_value(&rules) } else { Digest::of_value(&(rules, &self.waivers)) }
    }

    pub fn rules(&self) -> impl Iterator<Item = &Sourced> {
        self.rules.iter().map(|compiled| &compiled.sourced)
    }

    /// In the order of the files.
    pub fn matching(&self, capability: Capability, subject: &str) -> impl Iterator<Item = &Sourced> {
        let covers = move |set: &Globs| Path::new(subject).ancestors().any(|path| set.matches(path));
        self.rules
            .iter()
            .filter(move |compiled| compiled.sourced.rule.capabilities.contains(&capability))
            .filter(move |compiled| compiled.subjects.as_ref().is_none_or(covers))
            .filter(move |compiled| !compiled.except.as_ref().is_some_and(covers))
            .map(|compiled| &compiled.sourced)
    }

    /// The rule that decides. Of equally strict rules it is the last, so the operator's own is named.
    pub fn decide(&self, capability: Capability, subject: &str) -> &Sourced {
        let strictest = self.matching(capability, subject).max_by_key(|sourced| sourced.rule.decision);
        strictest.expect("the default policy has a rule for every capability")
    }

    /// Refuses what is denied. Returns the rule that asks for confirmation, if one does.
    pub fn permit(&self, capability: Capability, subject: &str) -> Result<Option<&Sourced>, Problem> {
        let decided = self.decide(capability, subject);
        match decided.rule.decision {
            Decision::Allow => Ok(None),
            Decision::Confirm => Ok(Some(decided)),
            Decision::Deny => Err(Problem::new(
                format!("policy denies `{capability}` for {subject:?}, by {}", decided.cite()),
                "`patchwright policy explain` shows the rules; they are in policy.toml",
            )),
        }
    }

    /// A line for each rule that wants some of these paths pointed out.
    pub fn permit_changes(&self, paths: Vec<String>) -> Result<Vec<String>, Problem> {
        let mut flagged = BTreeMap::<_, Vec<_>>::new();
        for path in paths {
            if let Some(rule) = self.permit(Capability::Change, &path)? {
                flagged.entry(rule.cite()).or_default().push(path);
            }
        }
        Ok(flagged.iter().map(|(rule, paths)| redact(&format!("{} ({rule})", some_of(paths)))).collect())
    }

    /// Whether a merge on GitHub goes ahead without checking its result after the base has moved.
    pub fn waives_merged_result(&self, repository: &Address, base: &BranchName) -> bool {
        self.waivers.iter().any(|Waiver { what: Waivable::MergedResult, repositories, bases }| {
            repositories.matches(repository.key()) && bases.as_ref().is_none_or(|bases| bases.matches(base.as_str()))
        })
    }

    /// How a setup command or a check may run.
    pub fn gate(&self, capability: Capability, argv: &Argv, network: bool) -> Result<Gate, Problem> {
        let program = argv.program_name();
        let unconfined = self.permit(capability, program)?;
        // Nothing holds an unconfined command off the network.
        let uses_network = network || unconfined.is_some();
        let confirm = if uses_network { self.permit(Capability::Network, program)? } else { None };
        Ok(match (unconfined, confirm) {
            (Some(rule), _) => Gate::Unconfined { why: rule.cite() },
            (None, Some(rule)) => Gate::Confirm { why: rule.cite() },
            (None, None) => Gate::Open,
        })
    }
}

/// The pattern with the real path in place of its part before the first wildcard.
fn resolved(pattern: &str, home: &Path, resolve: impl Fn(&Path) -> Option<PathBuf>) -> Option<String> {
    let end =
        pattern.find(['*', '?', '[', '{']).map_or(Some(pattern.len()), |wildcard| pattern[..wildcard].rfind('/'))?;
    let real = resolve(&expand_home(&pattern[..end], home)).filter(|_| pattern.starts_with(['/', '~']))?;
    Some(globset::escape(real.to_str()?) + &pattern[end..])
}

fn glob_set(patterns: &[String], home: &Path) -> Result<Globs, globset::Error> {
    let home = globset::escape(&home.to_string_lossy());
    let expand = |pattern: &String| {
        let pattern = expand_home(pattern.trim_start_matches("./").trim_end_matches('/'), Path::new(&home));
        pattern.to_string_lossy().into_owned()
    };
    patterns.iter().map(expand).collect::<Vec<_>>().try_into()
}

#[cfg(test)]
mod tests {
    use super::Capability::*;
    use super::Decision::*;
    use super::*;

    const OPERATOR: &str = r#"
        [[rule]]
        name = "docker is fine"
        capabilities = ["check"]
        subjects = ["docker"]
        decision = "allow"

        [[rule]]
        name = "work stays with one provider"
        capabilities = ["provider"]
        repositories = ["~/work/"]
        except = ["azure"]
        decision = "deny"

        [[rule]]
        name = "no migrations"
        capabilities = ["change"]
        subjects = ["db/migrations", "*.pem"]
        decision = "deny"
    "#;

    fn load(text: &str, repository: &str) -> Result<Policy, Problem> {
        Policy::load(text.as_bytes(), Path::new("/home/[me]"), &[repository.into()], |path| {
            Some(Path::new("/mnt").join(path.file_name()?))
        })
    }

    #[test]
    fn the_strictest_matching_rule_decides() {
        let (work, toy) = ("/home/[me]/work/api", "/home/[me]/toy");
        for (repository, capability, subject, decision, rule) in [
            (toy, Check, "cargo", Allow, "sandboxed work"),
            (toy, Check, "docker", Confirm, "tools that need the host"),
            (toy, Setup, "swift", Confirm, "tools that need the host"),
            (toy, Provider, "openai", Allow, "sandboxed work"),
            (work, Provider, "openai", Deny, "work stays with one provider"),
            ("/mnt/work/api", Provider, "openai", Deny, "work stays with one provider"),
            (work, Provider, "azure", Allow, "sandboxed work"),
            (toy, Change, "db/migrations/1.sql", Deny, "no migrations"),
            (toy, Change, "deep/down/key.pem", Deny, "no migrations"),
            (toy, Change, ".github/workflows/ci.yml", Confirm, "files that steer tools"),
            (toy, Change, "src/lib.rs", Allow, "sandboxed work"),
            (toy, Merge, "main", Confirm, "the operator decides"),
        ] {
            let policy = load(OPERATOR, repository).unwrap();
            let decided = &policy.decide(capability, subject).rule;
            assert_eq!((decided.decision, decided.name.as_str()), (decision, rule), "{capability} {subject}");
        }
    }

    #[test]
    fn the_default_policy_covers_every_capability() {
        let policy = load("", "/r").unwrap();
        for capability in Capability::ALL {
            assert!(policy.rules().any(|s| s.rule.capabilities.contains(&capability) && s.rule.subjects.is_none()));
        }
    }

    #[test]
    fn no_policy_can_approve_a_delivery_or_a_merge() {
        for capability in ["deliver", "merge"] {
            let text = format!("[[rule]]\nname = \"trust\"\ncapabilities = [\"{capability}\"]\ndecision = \"allow\"");
            assert!(load(&text, "/r").err().unwrap().message.contains("only you can approve it"));
        }
    }

    #[test]
    fn a_denied_network_also_stops_unconfined_commands() {
        let policy =
            load("[[rule]]\nname = \"offline\"\ncapabilities = [\"network\"]\ndecision = \"deny\"", "/r").unwrap();
        assert_eq!(policy.gate(Check, &Argv::new("make", ["test"]), false), Ok(Gate::Open));
        assert!(policy.gate(Check, &Argv::new("/usr/bin/docker", ["ps"]), false).is_err());
    }

    #[test]
    fn a_waiver_covers_only_what_it_names_and_is_part_of_the_digest() {
        let text = "[[waiver]]\nwhat = \"merged-result\"\nrepositories = [\"ACME/*\"]\nbases = [\"main\"]";
        let policy = load(text, "acme/api").unwrap();
        let waives =
            |name: &str, base: &str| policy.waives_merged_result(&name.parse().unwrap(), &base.parse().unwrap());
        assert!(waives("acme/api", "main") && !waives("acme/api", "release"));
        assert!(!waives("other/api", "main") && !waives("git.example.com/acme/api", "main"));
        assert!(
            load(&text.replace("ACME/*", "api"), "acme/api").err().unwrap().message.contains("line 3: `repositories`")
        );
        assert_ne!(policy.digest(), load("", "acme/api").unwrap().digest());
        assert_eq!(load(text, "other/api").unwrap().digest(), load("", "other/api").unwrap().digest());
    }

    #[test]
    fn the_digest_follows_the_rules_that_apply() {
        let digest = |text: &str, repository| load(text, repository).unwrap().digest();
        assert_eq!(digest(OPERATOR, "/r"), digest(&format!("# note\n{OPERATOR}"), "/r"));
        assert_eq!(digest(OPERATOR, "/r"), digest(&OPERATOR.replace("azure", "other"), "/r"));
        assert_ne!(digest(OPERATOR, "/r"), digest("", "/r"));
    }
}
