//! Finds the workspace that a project is a member of, which holds its lock file and its dependencies.

use globset::GlobBuilder;
use toml::{Table, Value};

use super::folder::{Folder, below, join, outwards};
use crate::repo::mirror::Files;

#[derive(Clone, Copy)]
pub enum Tool {
    Cargo,
    Node,
    Uv,
}

/// The workspace's folder, if it is another than the project's.
pub fn around<'a>(project: &Folder<'a>, tool: Tool) -> Option<&'a str> {
    let (root, patterns) =
        outwards(project.name).find_map(|folder| Some((folder, members(project.all, folder, tool)?)))?;
    let path = below(root, project.name).filter(|_| root != project.name)?;
    let matches = |pattern: &str| {
        let glob = GlobBuilder::new(&join("", pattern)).literal_separator(true).build().map(|it| it.compile_matcher());
        glob.is_ok_and(|glob| glob.is_match(path))
    };
    let is_excluded = patterns.iter().filter_map(|pattern| pattern.strip_prefix('!')).any(matches);
    (!is_excluded && patterns.iter().any(|pattern| matches(pattern))).then_some(root)
}

/// The patterns of a workspace in `folder`, with `!` before those that exclude.
fn members(files: &dyn Files, folder: &str, tool: Tool) -> Option<Vec<String>> {
    let text = |name| files.text(&join(folder, name));
    let listed = |workspace: &Value, key: &str| -> Vec<String> {
        let list = workspace.get(key).and_then(Value::as_array).into_iter().flatten();
        list.filter_map(Value::as_str).map(String::from).collect()
    };
    let excluded = |workspace| listed(workspace, "exclude").into_iter();
    match tool {
        // Cargo refuses a package below a workspace unless it is a member or is excluded.
        Tool::Cargo => {
            let manifest: Table = text("Cargo.toml").parse().ok()?;
            let excluded = excluded(manifest.get("workspace")?);
            Some(excluded.flat_map(|path| [format!("!{path}"), format!("!{path}/**")]).chain(["**".into()]).collect())
        }
        Tool::Uv => {
            let project: Table = text("pyproject.toml").parse().ok()?;
            let workspace = project.get("tool")?.get("uv")?.get("workspace")?;
            Some(excluded(workspace).map(|path| format!("!{path}")).chain(listed(workspace, "members")).collect())
        }
        Tool::Node => pnpm_packages(&text("pnpm-workspace.yaml")).or_else(|| {
            let package: serde_json::Value = serde_json::from_str(&text("package.json")).ok()?;
            let list = package["workspaces"].as_array().or(package["workspaces"]["packages"].as_array())?;
            Some(list.iter().filter_map(|pattern| pattern.as_str()).map(String::from).collect())
        }),
    }
}

/// The list under `packages`, in either of YAML's forms.
fn pnpm_packages(text: &str) -> Option<Vec<String>> {
    let mut lines = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim_end());
    let first = lines.find_map(|line| line.strip_prefix("packages:"))?;
    let rest = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '-', ']']));
    let items = [first].into_iter().chain(rest).flat_map(|line| match line.trim_start().strip_prefix("- ") {
        Some(item) => vec![item],
        None => line.split(',').collect(),
    });
    let items = items.map(|item| item.trim_matches([' ', '[', ']', '"', '\'']));
    Some(items.filter(|item| !item.is_empty()).map(String::from).collect())
}
