//! Reads the files that say which version of a tool is wanted.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use toml::{Table, Value};

use crate::survey::folder::{join, outwards};

const LARGEST: u64 = 1 << 20;
const MISE_FILES: [&str; 6] = [
    "mise.toml",
    ".mise.toml",
    "mise/config.toml",
    ".mise/config.toml",
    ".config/mise.toml",
    ".config/mise/config.toml",
];
const PLAIN_FILES: [(&str, &str); 6] = [
    (".nvmrc", "node"),
    (".node-version", "node"),
    (".python-version", "python"),
    (".ruby-version", "ruby"),
    ("rust-toolchain", "rust"),
    ("rust-toolchain.toml", "rust"),
];

#[derive(Debug, PartialEq, Eq)]
pub struct Pin {
    pub tool: String,
    /// The first is the main one. Empty where whatever is on `PATH` will do.
    pub versions: Vec<String>,
    pub file: String,
}

/// An agent writes these files, so no link may lead out of `top`, and only plain words are taken from them.
fn read(top: &Path, path: &str) -> Option<String> {
    let real =
        top.join(path).canonicalize().ok().filter(|real| top.canonicalize().is_ok_and(|top| real.starts_with(top)))?;
    real.metadata().ok().filter(|file| file.is_file() && file.len() < LARGEST)?;
    Some(String::from_utf8_lossy(&fs::read(real).ok()?).trim_start_matches('\u{feff}').into())
}

fn pin<'a>(tool: &str, versions: impl IntoIterator<Item = &'a str>, file: &str) -> Option<Pin> {
    let is_plain = |word: &str, more: &str| {
        (1..80).contains(&word.len()) && word.chars().all(|c| c.is_ascii_alphanumeric() || more.contains(c))
    };
    let tool = match tool.trim_start_matches("core:") {
        "nodejs" => "node",
        "golang" => "go",
        other => other,
    };
    let versions = versions.into_iter().map(|version| version.trim_start_matches("prefix:"));
    let versions = versions.take_while(|version| *version != "system").filter(|version| is_plain(version, ".-_+@/*^~"));
    let versions =
        versions.filter(|version| !version.contains("..") && !version.starts_with('/')).map(String::from).collect();
    is_plain(tool, "-_:/@.").then(|| Pin { tool: tool.into(), versions, file: file.into() })
}

fn without_comments(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(|line| line.split('#').next().unwrap_or_default().trim()).filter(|line| !line.is_empty())
}

pub fn of_mise(text: &str, file: &str) -> Vec<Pin> {
    fn versions(value: &Value) -> Vec<&str> {
        match value {
            Value::Array(several) => several.iter().flat_map(versions).collect(),
            _ => value.as_str().or_else(|| value.get("version")?.as_str()).into_iter().collect(),
        }
    }
    let table: Table = text.parse().unwrap_or_default();
    let tools = table.get("tools").and_then(Value::as_table).into_iter().flatten();
    tools.filter_map(|(tool, value)| pin(tool, versions(value), file)).collect()
}

pub fn of_tool_versions(text: &str, file: &str) -> Vec<Pin> {
    without_comments(text).map(str::split_whitespace).filter_map(|mut words| pin(words.next()?, words, file)).collect()
}

fn of_plain(tool: &str, text: &str, file: &str) -> Option<Pin> {
    match text.parse::<Table>().ok().as_ref().and_then(|table| table.get("toolchain")) {
        Some(toolchain) => pin(tool, toolchain.get("channel").and_then(Value::as_str), file),
        None => pin(tool, without_comments(text).flat_map(str::split_whitespace), file),
    }
}

/// One for each tool: the operator's choice, else the nearest file's.
pub fn of_checkout(files: &Path, folder: &str, chosen: &BTreeMap<String, String>) -> Vec<Pin> {
    let mut all: Vec<_> =
        chosen.iter().filter_map(|(tool, version)| pin(tool, [version.as_str()], "config.toml")).collect();
    for folder in outwards(folder) {
        let found = |name| Some(join(folder, name)).and_then(|path| Some((read(files, &path)?, path)));
        all.extend(MISE_FILES.into_iter().filter_map(found).flat_map(|(text, path)| of_mise(&text, &path)));
        all.extend(found(".tool-versions").into_iter().flat_map(|(text, path)| of_tool_versions(&text, &path)));
        for (name, tool) in PLAIN_FILES {
            all.extend(found(name).and_then(|(text, path)| of_plain(tool, &text, &path)));
        }
    }
    let mut seen = std::collections::HashSet::new();
    all.retain(|pin| seen.insert(pin.tool.clone()));
    all
}

/// The one that `packageManager` names, if corepack provides it.
pub fn package_manager(files: &Path, folder: &str) -> Option<&'static str> {
    let declared = outwards(folder).find_map(|folder| {
        let package: serde_json::Value = serde_json::from_str(&read(files, &join(folder, "package.json"))?).ok()?;
        package["packageManager"].as_str().map(String::from)
    })?;
    ["pnpm", "yarn"].into_iter().find(|name| declared.starts_with(&format!("{name}@")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_file_wins_and_only_plain_words_count() {
        let top = tempfile::tempdir().unwrap();
        fs::create_dir(top.path().join("web")).unwrap();
        for (name, text) in [
            ("web/.nvmrc", "\u{feff}# ours\r\nv20.1 # why\r\n"),
            ("mise.toml", "[tools]\nnode = '18'\ngo = { version = '1.22' }\npython = ['3.12', '3.11']\nzig = '$(x)'"),
            (".tool-versions", "golang 1.20\r\nruby system\r\n"),
            ("rust-toolchain.toml", "[toolchain]\r\nchannel = \"1.80\"\r\n"),
        ] {
            fs::write(top.path().join(name), text).unwrap();
        }
        let pins = of_checkout(top.path(), "web", &[("zig".into(), "0.13".into())].into());
        let pins: Vec<_> = pins.iter().map(|pin| format!("{} {}", pin.tool, pin.versions.join(" "))).collect();
        assert_eq!(pins, ["zig 0.13", "node v20.1", "go 1.22", "python 3.12 3.11", "ruby ", "rust 1.80"]);
        assert!(of_mise("[tools]\nzig = '$(x)'", "")[0].versions.is_empty());
    }
}
