//! How Codex is started, and the permission profile that confines its commands.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use patchwright_core::contract::AgentChoice;
use serde_json::{Map, Value, json};

use super::trouble;
use crate::agent::Workspace;
use crate::failure::{Context, Result};
use crate::machine::user_home;
use crate::process::{Kind, Spec};
use crate::sandbox::environment::{PROXIES, inherited};
use crate::sandbox::{Jail, outermost};

pub const PROFILE: &str = "patchwright";

/// These start programs or reach hosts outside the profile, or hide a dead provider.
const DISABLED: [&str; 6] = ["plugins", "apps", "hooks", "goals", "unbounded_connection_retries", "shell_snapshot"];
const SIGN_IN_VARIABLES: [&str; 5] =
    ["OPENAI_API_KEY", "CODEX_API_KEY", "OPENAI_ORGANIZATION", "OPENAI_PROJECT", "CODEX_OSS_BASE_URL"];

fn codex_home() -> PathBuf {
    let home = env::var_os("CODEX_HOME")
        .filter(|home| !home.is_empty())
        .map_or_else(|| user_home().join(".codex"), PathBuf::from);
    home.canonicalize().unwrap_or(home)
}

/// The variables that the operator's own providers take their keys from. Codex reports a broken file itself.
fn provider_variables(codex_home: &Path) -> Vec<String> {
    let config: toml::Table =
        std::fs::read_to_string(codex_home.join("config.toml")).unwrap_or_default().parse().unwrap_or_default();
    let providers =
        config.get("model_providers").and_then(toml::Value::as_table).into_iter().flat_map(toml::Table::values);
    let names = providers.flat_map(|provider| {
        let headers =
            provider.get("env_http_headers").and_then(toml::Value::as_table).into_iter().flat_map(toml::Table::values);
        provider.get("env_key").into_iter().chain(headers)
    });
    names.filter_map(toml::Value::as_str).map(String::from).collect()
}

/// Without arguments.
fn process(choice: &AgentChoice, workspace: &mut Workspace) -> Result<Spec> {
    let toolchains = &mut workspace.toolchains;
    // Codex's launcher needs the operator's node. Only its commands get the repository's.
    toolchains.pinned.clear();
    let (known, path) = (toolchains.readable.len(), toolchains.search_path());
    let program = toolchains.locate(choice.command.program()).ok_or_else(|| trouble::missing(choice))?;
    let package = program.canonicalize().ok().and_then(|real| Some(real.ancestors().nth(2)?.to_owned()));
    let package = package.filter(|directory| directory.join("codex-package.json").exists());
    // An agent that is a script needs that script.
    let named_files = choice.command.arguments().iter().map(PathBuf::from).filter(|path| path.is_file());
    for path in package.into_iter().chain(named_files) {
        toolchains.allow(&path);
    }
    workspace.jail.readable.extend_from_slice(&toolchains.readable[known..]);

    let home = codex_home();
    crate::machine::make_private_directory(&home).or_cannot(format!("make {}", home.display()))?;
    let keys = provider_variables(&home);
    let mut environment = workspace.environment.clone();
    environment.extend(inherited(
        SIGN_IN_VARIABLES.iter().chain(PROXIES).copied().chain(keys.iter().chain(&choice.env).map(String::as_str)),
    ));
    environment.insert("PATH".into(), path);
    // Codex itself must not read settings from the home that its commands can write.
    environment.extend([("HOME".into(), user_home().into()), ("CODEX_HOME".into(), home.clone().into())]);

    let jail = workspace.outer.clone().map(|backend| {
        let mut jail = Jail { network: true, nests: true, ..workspace.jail.clone() };
        // Settings are often links into a dotfiles repository.
        let links =
            ["config.toml", "AGENTS.md"].map(|name| home.join(name)).into_iter().filter(|path| path.is_symlink());
        jail.readable.extend(links.filter_map(|link| link.canonicalize().ok()));
        jail.writable.push(home);
        (backend, jail)
    });
    Ok(Spec { program, arguments: vec![], directory: "/".into(), environment, jail, kind: Kind::Untrusted })
}

pub fn app_server(choice: &AgentChoice, workspace: &mut Workspace) -> Result<Spec> {
    let own = choice.command.arguments().iter().map(String::as_str);
    let subcommand = Some("app-server").filter(|word| !own.clone().any(|argument| argument == *word));
    let flags = ["--strict-config"].into_iter().chain(DISABLED.into_iter().flat_map(|feature| ["--disable", feature]));
    Ok(Spec {
        arguments: own.chain(subcommand).chain(flags).map(OsString::from).collect(),
        ..process(choice, workspace)?
    })
}

pub fn sandboxed(choice: &AgentChoice, workspace: &mut Workspace, program: &Path) -> Result<Spec> {
    let spec = process(choice, workspace)?;
    let setting = |key: &str, value: Value| {
        toml::Value::try_from(value).map(|value| format!("{key}={value}")).or_cannot("write Codex's profile")
    };
    let settings = [
        setting(&format!("permissions.{PROFILE}"), profile(workspace))?,
        setting("shell_environment_policy", environment_policy(workspace))?,
    ];
    let words = ["sandbox", "-c", &settings[0], "-c", &settings[1], "--permission-profile", PROFILE, "--cd"]
        .map(OsString::from);
    Ok(Spec {
        arguments: words.into_iter().chain([workspace.directory.clone().into(), "--".into(), program.into()]).collect(),
        ..spec
    })
}

/// A `deny` entry also holds for a command that the operator lets out of the profile.
fn profile(workspace: &Workspace) -> Value {
    let (jail, home) = (&workspace.jail, codex_home());
    let existing = jail.readable.iter().filter_map(|path| path.canonicalize().ok());
    let (readable, denied): (Vec<_>, _) = match workspace.outer {
        // The outer sandbox has left nothing else to hide. Codex may be installed in its own home.
        Some(_) => (
            outermost(existing.filter(|path| path.starts_with(&home))).into_iter().chain(["/".into()]).collect(),
            vec![home],
        ),
        // Codex cannot start a command if one denied path lies within another.
        None => (outermost(existing), outermost(jail.hidden.iter().cloned().chain([home]))),
    };
    let temporary = workspace.outer.as_ref().map(|_| PathBuf::from("/tmp"));
    let mut paths = Map::from_iter([(":minimal".into(), "read".into())]);
    let writable = jail.writable.iter().flat_map(|path| [path.clone(), jail.seen(path, workspace.outer.as_ref())]);
    for (list, access) in [(readable, "read"), (writable.chain(temporary).collect(), "write"), (denied, "deny")] {
        paths.extend(list.into_iter().map(|path| (path.to_string_lossy().into_owned(), access.into())));
    }
    json!({ "filesystem": paths, "network": { "enabled": jail.network } })
}

/// By default a command would see the provider's key.
fn environment_policy(workspace: &Workspace) -> Value {
    let text = |word: &OsString| word.to_string_lossy().into_owned();
    let set: Map<_, _> = workspace.environment.iter().map(|(name, value)| (text(name), text(value).into())).collect();
    json!({ "inherit": "none", "set": set })
}

/// Codex forgets all of this between processes, so a resumed thread is sent it too.
pub fn thread_config(workspace: &Workspace, mcp_servers: impl Iterator<Item = String>) -> Value {
    let unnamed = mcp_servers.filter(|name| !workspace.capabilities.mcp_servers.contains(name));
    let mut config = json!({
        "default_permissions": PROFILE,
        "permissions": { PROFILE: profile(workspace) },
        // A trusted repository could start MCP servers and let commands out of the sandbox.
        "projects": { workspace.directory.to_string_lossy(): { "trust_level": "untrusted" } },
        "shell_environment_policy": environment_policy(workspace),
        // A login shell would put the system's PATH in place of the toolchains'.
        "allow_login_shell": false,
        "mcp_servers": Map::from_iter(unnamed.map(|name| (name, json!({ "enabled": false })))),
        "skills": { "include_instructions": false },
        "agents": { "enabled": false },
        "notify": [],
    });
    if !workspace.capabilities.network {
        config["web_search"] = "disabled".into();
    }
    config
}
