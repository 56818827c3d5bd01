//! Reads a manifest for the packages that it brings in, and for what it tells the tools that check the code.

use std::collections::BTreeSet;

use serde_json::Value;

#[derive(Default)]
pub struct Manifest {
    /// Without versions, and with the source where that is not the usual registry.
    pub packages: BTreeSet<String>,
    pub tools: Vec<(&'static str, Value)>,
}

fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

/// `None` for one that is part of the repository.
fn package(name: &str, spec: &Value) -> Option<String> {
    let own = |text: &str| ["workspace:", "file:", "link:"].iter().any(|start| text.starts_with(start));
    let source = ["git", "url", "registry", "package"]
        .iter()
        .find_map(|key| spec[key].as_str())
        .or(spec.as_str().filter(|it| it.contains([':', '/'])));
    let is_own = spec.get("path").is_some() || spec["workspace"] == true || spec.as_str().is_some_and(own);
    (!is_own).then(|| source.map_or(name.into(), |source| format!("{name} from {source}")))
}

/// One line of a requirements file, or one string of a `pyproject.toml`.
fn requirement(line: &str) -> Option<String> {
    let line = line.split(" #").next()?.trim();
    let name: String = line.chars().take_while(|c| c.is_ascii_alphanumeric() || "-_.".contains(*c)).collect();
    match line.contains("://") && !line.starts_with('#') {
        true => Some(line.into()),
        false => name.starts_with(char::is_alphanumeric).then(|| name.to_lowercase().replace(['_', '.'], "-")),
    }
}

/// Empty for any other file, and for one that does not parse.
pub fn read(path: &str, text: &str) -> Manifest {
    let (name, text) = (path.rsplit('/').next().unwrap_or_default(), text.trim_start_matches('\u{feff}'));
    let file: Value = match name {
        "Cargo.toml" | "pyproject.toml" => toml::from_str(text).unwrap_or_default(),
        "package.json" => serde_json::from_str(text).unwrap_or_default(),
        _ => Value::Null,
    };
    let in_tables = |tables: Vec<&Value>| {
        tables.into_iter().flat_map(entries).filter_map(|(name, spec)| package(name, spec)).collect::<Vec<_>>()
    };
    let (packages, tools): (_, &[&str]) = match name {
        "Cargo.toml" => {
            let scopes =
                [&file, &file["workspace"]].into_iter().chain(entries(&file["target"]).map(|(_, scope)| scope));
            let tables = scopes
                .flat_map(|scope| ["dependencies", "dev-dependencies", "build-dependencies"].map(|kind| &scope[kind]));
            let patches = entries(&file["patch"]).map(|(_, table)| table);
            let tools = &[
                "/lints",
                "/workspace/lints",
                "/lib/test",
                "/lib/doctest",
                "/package/autotests",
                "/workspace/default-members",
                "/workspace/exclude",
            ];
            (in_tables(tables.chain(patches).collect()), tools)
        }
        "package.json" => {
            let kinds = ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"];
            (
                in_tables(kinds.map(|kind| &file[kind]).into()),
                &["/scripts", "/jest", "/mocha", "/ava", "/eslintConfig", "/nyc"],
            )
        }
        "pyproject.toml" => {
            let (project, poetry) = (&file["project"], &file["tool"]["poetry"]);
            let groups = entries(&project["optional-dependencies"])
                .chain(entries(&file["dependency-groups"]))
                .map(|(_, list)| list);
            let lists = [&project["dependencies"], &file["build-system"]["requires"]].into_iter().chain(groups);
            let listed = lists.filter_map(Value::as_array).flatten().filter_map(|line| requirement(line.as_str()?));
            let tables =
                entries(&poetry["group"]).map(|(_, group)| &group["dependencies"]).chain([&poetry["dependencies"]]);
            let tools = &["/tool/pytest", "/tool/ruff", "/tool/mypy", "/tool/pyright", "/tool/coverage", "/tool/tox"];
            (listed.chain(in_tables(tables.collect())).collect(), tools)
        }
        "go.mod" => {
            let module = |line: &str| match line
                .trim()
                .trim_start_matches("require ")
                .split_whitespace()
                .collect::<Vec<_>>()[..]
            {
                [.., "=>", source] | [.., "=>", source, _] if !source.starts_with('.') => Some(source.to_owned()),
                [module, version, ..] if module.contains('.') && version.starts_with('v') => Some(module.to_owned()),
                _ => None,
            };
            (text.lines().filter_map(module).collect(), &[])
        }
        _ if path.contains("requirements") && name.ends_with(".txt") => {
            (text.lines().filter_map(requirement).collect(), &[])
        }
        _ => (vec![], &[]),
    };
    let tools = tools.iter().filter_map(|pointer| Some((*pointer, file.pointer(pointer)?.clone()))).collect();
    Manifest { packages: packages.into_iter().collect(), tools }
}
