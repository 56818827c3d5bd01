//! Proposes setup commands and checks for a repository that names none. Only setup gets the network.

use patchwright_core::argv::Argv;
use patchwright_core::recipe::Proposed;
use serde_json::Value;

use super::folder::Folder;
use super::workspace::{self, Tool};
use crate::repo::mirror::Files;

#[derive(Debug, Default)]
pub struct Detected {
    pub setup: Vec<Proposed>,
    pub checks: Vec<Proposed>,
    pub is_in_workspace: bool,
    /// The folders of projects beyond the most that are detected.
    pub passed_over: Vec<String>,
    folder: String,
}

fn command(name: Option<&str>, words: &[&str], network: bool, cwd: &str) -> Proposed {
    let name = name.map(|name| if cwd.is_empty() { name.into() } else { format!("{name} in {cwd}") });
    let run = Argv::new(words[0], words[1..].iter().copied());
    Proposed { cwd: cwd.into(), ..Proposed::new(name.as_deref(), run, network) }
}

impl Detected {
    pub(super) fn set_up(&mut self, words: &[&str]) {
        self.setup.push(command(None, words, true, &self.folder));
    }

    pub(super) fn check(&mut self, name: Option<&str>, words: &[&str]) {
        self.checks.push(command(name, words, false, &self.folder));
    }

    /// The folder that has the project's lock file: its workspace's, or its own.
    pub(super) fn root<'a>(&mut self, project: &Folder<'a>, tool: Tool) -> Folder<'a> {
        let workspace = workspace::around(project, tool);
        self.is_in_workspace |= workspace.is_some();
        Folder::new(project.all, workspace.unwrap_or(project.name))
    }
}

pub fn detect(files: &Folder<'_>) -> Detected {
    let mut found = Detected { folder: files.name.into(), ..Detected::default() };
    if files.has("Cargo.toml") {
        let root = found.root(files, Tool::Cargo).name;
        found.setup.push(command(None, &["cargo", "fetch"], true, root));
        // Otherwise an old failure would keep the tests after it from running.
        const GO_ON: &str = "--no-fail-fast";
        let words: &[_] =
            if root == files.name { &["cargo", "test", "--workspace", GO_ON] } else { &["cargo", "test", GO_ON] };
        found.check(Some("cargo test"), words);
    }
    node(files, &mut found);
    super::python::detect(files, &mut found);
    if files.has("go.mod") {
        found.set_up(&["go", "mod", "download"]);
        found.check(Some("go test"), &["go", "test", "./..."]);
    }
    if files.has("Package.swift") {
        found.checks.push(command(None, &["swift", "test"], true, files.name));
    }
    // Beside another tool, a makefile mostly runs that tool again.
    if found.checks.is_empty() {
        make(files, &mut found);
    }
    found
}

fn node(project: &Folder<'_>, found: &mut Detected) {
    let Ok(package) = serde_json::from_str::<Value>(&project.text("package.json")) else { return };
    let files = found.root(project, Tool::Node);
    let root: Value = serde_json::from_str(&files.text("package.json")).unwrap_or_default();
    let declared = root["packageManager"].as_str().unwrap_or_default();
    let is_classic_yarn =
        declared.starts_with("yarn@1.") || !declared.starts_with("yarn@") && !files.has(".yarnrc.yml");
    let uses =
        |tool: &str, lock: &str| declared.starts_with(&format!("{tool}@")) || declared.is_empty() && files.has(lock);
    let install: &[&str] = if uses("pnpm", "pnpm-lock.yaml") || uses("pnpm", "pnpm-workspace.yaml") {
        if files.has("pnpm-lock.yaml") { &["pnpm", "install", "--frozen-lockfile"] } else { &["pnpm", "install"] }
    } else if uses("yarn", "yarn.lock") {
        match files.has("yarn.lock") {
            true => &["yarn", "install", if is_classic_yarn { "--frozen-lockfile" } else { "--immutable" }],
            false => &["yarn", "install"],
        }
    } else if files.has("package-lock.json") || files.has("npm-shrinkwrap.json") {
        &["npm", "ci"]
    } else {
        &["npm", "install", "--no-package-lock"]
    };
    // `npm init` writes a test script that only fails.
    let has =
        |script: &&str| package["scripts"][script].as_str().is_some_and(|text| !text.contains("no test specified"));
    let last = ["test", "build"].into_iter().find(has);
    let scripts: Vec<_> = ["typecheck", "type-check", "lint"].into_iter().filter(has).chain(last).collect();
    let lists = ["dependencies", "devDependencies", "optionalDependencies", "workspaces"];
    if !scripts.is_empty() && (lists.iter().any(|list| !root[list].is_null()) || install[0] != "npm") {
        found.setup.push(command(None, install, true, files.name));
    }
    for script in scripts {
        found.check(None, &[install[0], "run", script]);
    }
}

fn make(files: &dyn Files, found: &mut Detected) {
    let makefile = ["GNUmakefile", "makefile", "Makefile"].into_iter().find(|name| files.has(name));
    let text = makefile.map(|name| files.text(name)).unwrap_or_default();
    let rules = text.lines().filter(|line| !line.starts_with(['\t', '#'])).filter_map(|line| line.split_once(':'));
    let rules =
        rules.filter(|(targets, rest)| !targets.contains('=') && !rest.trim_start_matches(':').starts_with('='));
    let targets: Vec<_> = rules.flat_map(|(targets, _)| targets.split_whitespace()).collect();
    if let Some(target) = ["test", "check", "tests"].into_iter().find(|target| targets.contains(target)) {
        found.check(None, &["make", target]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::survey::sample::files;

    #[track_caller]
    fn check(sample: &[(&str, &str)], setup: &str, checks: &str) {
        let found = detect(&Folder::new(&files(sample), ""));
        let show = |commands: &[Proposed]| {
            commands.iter().map(|command| command.run.to_string()).collect::<Vec<_>>().join("; ")
        };
        assert_eq!((show(&found.setup).as_str(), show(&found.checks).as_str()), (setup, checks));
    }

    #[test]
    fn compiled_languages() {
        check(&[("Cargo.toml", ""), ("Makefile", "test:\n")], "cargo fetch", "cargo test --workspace --no-fail-fast");
        check(&[("go.mod", "")], "go mod download", "go test ./...");
        check(&[("Package.swift", "")], "", "swift test");
        check(&[("README.md", ""), ("sub/Cargo.toml", "")], "", "");
    }

    #[test]
    fn make_needs_a_real_target() {
        check(&[("Makefile", "all: a\r\nlint test : all\r\n\ttrue\r\n")], "", "make test");
        check(&[("GNUmakefile", "check:\n")], "", "make check");
        check(&[("Makefile", "test := 1\n# test:\n.PHONY: test\nall:\n\techo test: x\n")], "", "");
    }

    #[test]
    fn node_follows_the_lock_file() {
        let package = (
            "package.json",
            "\u{feff}{\"scripts\": {\"test\": \"t\", \"lint\": \"l\", \"build\": \"b\"}, \"devDependencies\": {}}",
        );
        check(&[package], "npm install --no-package-lock", "npm run lint; npm run test");
        check(&[package, ("package-lock.json", "")], "npm ci", "npm run lint; npm run test");
        check(&[package, ("pnpm-lock.yaml", "")], "pnpm install --frozen-lockfile", "pnpm run lint; pnpm run test");
        check(&[package, ("yarn.lock", "")], "yarn install --frozen-lockfile", "yarn run lint; yarn run test");
        check(
            &[package, ("yarn.lock", ""), (".yarnrc.yml", "")],
            "yarn install --immutable",
            "yarn run lint; yarn run test",
        );
        check(&[("package.json", r#"{"scripts": {"test": "node --test"}}"#)], "", "npm run test");
        check(&[("package.json", r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#)], "", "");
    }

    #[test]
    fn python_installs_what_its_tests_need() {
        let (pytest, unittest) = (("tests/test_a.py", "def test_a(): pass"), ("test_a.py", "import unittest"));
        let (venv, run) = (
            "python3 -m venv .venv; .venv/bin/python -m pip install",
            ".venv/bin/python -m pytest --continue-on-collection-errors",
        );
        check(&[("pyproject.toml", "[project]")], "", "");
        check(&[unittest], "", "python3 -m unittest");
        check(&[("tests/test_a.py", "import unittest")], "", "python3 -m unittest discover -s tests");
        check(&[pytest], &format!("{venv} pytest"), run);
        check(&[unittest, ("requirements.txt", "")], &format!("{venv} -r requirements.txt pytest"), run);
        check(
            &[pytest, ("setup.py", ""), ("requirements-dev.txt", "")],
            &format!("{venv} -e . -r requirements-dev.txt pytest"),
            run,
        );
        let extras = ("pyproject.toml", "[project.optional-dependencies]\ndev = []\ntest = []");
        check(&[pytest, extras], &format!("{venv} -e '.[test]' pytest"), run);
        let groups = (
            "pyproject.toml",
            "[project]\n[dependency-groups]\ntests = ['freezegun', {include-group = 'b'}]\nb = ['pytest>=8']",
        );
        check(&[pytest, groups], &format!("{venv} -e . freezegun 'pytest>=8' pytest"), run);
        check(
            &[pytest, groups, ("uv.lock", "name = \"pytest\"")],
            "uv sync --frozen --group tests",
            "uv run --no-sync python -m pytest --continue-on-collection-errors",
        );
        check(
            &[unittest, extras, ("uv.lock", "")],
            "uv sync --frozen --extra test; uv pip install pytest",
            "uv run --no-sync python -m pytest --continue-on-collection-errors",
        );
    }
}
