//! Detection for Python, which has many ways to say what its tests need.

use toml::{Table, Value};

use super::detect::Detected;
use super::folder::Folder;
use super::workspace::Tool;
use crate::repo::mirror::Files;

/// The first that a project has is the one for its tests.
const FOR_TESTS: [&str; 4] = ["test", "tests", "testing", "dev"];
/// Otherwise one file that was broken before would keep every test from running.
const GO_ON: &str = "--continue-on-collection-errors";
const PYTHON: &str = ".venv/bin/python";

pub(super) fn detect(files: &Folder<'_>, found: &mut Detected) {
    let is_test = |path: &&String| {
        let name = path.rsplit('/').next().unwrap_or_default();
        name.ends_with(".py") && (name.starts_with("test_") || name.ends_with("_test.py"))
    };
    let tests: Vec<_> = files.paths().iter().filter(is_test).collect();
    let project: Table = files.text("pyproject.toml").parse().unwrap_or_default();
    let is_package =
        ["project", "build-system"].iter().any(|table| project.contains_key(*table)) || files.has("setup.py");
    let for_tests = FOR_TESTS.iter().flat_map(|name| {
        ["requirements-N.txt", "requirements_N.txt", "N-requirements.txt", "requirements/N.txt"]
            .map(|form| form.replace('N', name))
    });
    let for_tests = for_tests.chain(["tests/requirements.txt".into()]).find(|path| files.has(path));
    let requirements: Vec<_> =
        files.has("requirements.txt").then(|| "requirements.txt".to_owned()).into_iter().chain(for_tests).collect();
    let declares_needs = is_package || !requirements.is_empty() || files.has("uv.lock");
    // A stray script in another language's repository is not its test suite.
    let is_near_top = |path: &&String| !path.contains('/') || path.starts_with("tests/") || path.starts_with("test/");
    if tests.is_empty() || !declares_needs && (!found.checks.is_empty() || !tests.iter().any(is_near_top)) {
        return;
    }

    let extras = project.get("project").and_then(|table| table.get("optional-dependencies"));
    let groups = project.get("dependency-groups");
    let [extra, group] = [extras, groups]
        .map(|table| FOR_TESTS.into_iter().find(|name| table.is_some_and(|table| table.get(name).is_some())));

    let root = found.root(files, Tool::Uv);
    if root.has("uv.lock") {
        let has_members = project.get("tool").and_then(|tool| tool.get("uv")?.get("workspace")).is_some();
        // Members share one environment, from which each would otherwise remove what the others need.
        let scope = (root.name != files.name).then_some("--inexact").or(has_members.then_some("--all-packages"));
        let chosen = [extra.map(|name| ["--extra", name]), group.map(|name| ["--group", name])];
        let sync = ["uv", "sync", "--frozen"].into_iter().chain(scope).chain(chosen.into_iter().flatten().flatten());
        found.set_up(&sync.collect::<Vec<_>>());
        // A workspace's lock also lists what only other members need.
        if scope.is_some() || !files.text("uv.lock").contains("name = \"pytest\"") {
            found.set_up(&["uv", "pip", "install", "pytest"]);
        }
        found.check(Some("pytest"), &["uv", "run", "--no-sync", "python", "-m", "pytest", GO_ON]);
    } else if let Some(words) = plain_unittest(files, &tests).filter(|_| !declares_needs) {
        found.check(Some("unittest"), &words);
    } else {
        let itself = extra.map_or(".".into(), |extra| format!(".[{extra}]"));
        let mut install = vec![PYTHON, "-m", "pip", "install"];
        install.extend(is_package.then_some(["-e", itself.as_str()]).into_iter().flatten());
        install.extend(requirements.iter().flat_map(|path| ["-r", path]));
        install.extend(groups.zip(group).map(|(groups, name)| members(groups, name)).unwrap_or_default());
        install.push("pytest");
        found.set_up(&["python3", "-m", "venv", ".venv"]);
        found.set_up(&install);
        found.check(Some("pytest"), &[PYTHON, "-m", "pytest", GO_ON]);
    }
}

/// Before Python 3.12, unittest passes when it finds no test, so it is chosen only where it will find them all.
fn plain_unittest<'a>(files: &dyn Files, tests: &[&'a String]) -> Option<Vec<&'a str>> {
    let place = |path: &'a str| path.rsplit_once('/').unwrap_or(("", path));
    let (directory, _) = place(tests.first()?);
    let is_found = |path: &&'a String| {
        let text = files.text(path);
        place(path).0 == directory
            && place(path).1.starts_with("test_")
            && text.contains("unittest")
            && !text.contains("pytest")
            && !text.contains("\ndef test")
    };
    let is_package = files.has(&format!("{directory}/__init__.py"));
    let discover = (!directory.is_empty()).then_some(["discover", "-s", directory]).into_iter().flatten();
    let words = ["python3", "-m", "unittest"]
        .into_iter()
        .chain(discover)
        .chain(is_package.then_some(["-t", "."]).into_iter().flatten());
    tests.iter().all(is_found).then(|| words.collect())
}

/// Older versions of pip do not know dependency groups, so they are spelt out.
fn members<'a>(groups: &'a Value, name: &'a str) -> Vec<&'a str> {
    let (mut names, mut found, mut next) = (vec![name], vec![], 0);
    while let Some(name) = names.get(next) {
        for member in groups.get(name).and_then(Value::as_array).into_iter().flatten() {
            found.extend(member.as_str().filter(|requirement| !requirement.starts_with('-')));
            let included = member.get("include-group").and_then(Value::as_str).filter(|group| !names.contains(group));
            names.extend(included);
        }
        next += 1;
    }
    found
}
