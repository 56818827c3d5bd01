//! Chooses the project that a task is about, and its `.patchwright.toml`, in a repository that may hold several.

use patchwright_core::Problem;
use patchwright_core::globs::Globs;
use patchwright_core::recipe::{Proposed, REPOSITORY_FILE, RepositoryFile};
use patchwright_core::service::ProposedService;
use patchwright_core::toml_file;

use super::detect::{Detected, detect};
use super::folder::{Folder, below, join, literally, outwards};
use crate::repo::mirror::Files;

const MANIFESTS: [&str; 7] =
    ["Cargo.toml", "package.json", "pyproject.toml", "setup.py", "requirements.txt", "go.mod", "Package.swift"];
const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
/// What lies in these is not one of the repository's own projects.
const ASIDES: [&str; 11] = [
    "node_modules",
    "vendor",
    "third_party",
    "example",
    "examples",
    "fixtures",
    "testdata",
    "templates",
    "test",
    "tests",
    "docs",
];
const DEEPEST: usize = 3;
pub const MOST_PROJECTS: usize = 12;

/// The nearest one in `folder` or around it.
pub fn settings_path(files: &dyn Files, folder: &str) -> Option<String> {
    outwards(folder).map(|folder| join(folder, REPOSITORY_FILE)).find(|path| files.has(path))
}

/// With every path in it from the top of the repository.
pub fn read_settings(path: &str, bytes: &[u8]) -> Result<RepositoryFile, Problem> {
    let (mut file, folder) = (toml_file::parse::<RepositoryFile>(path, bytes)?, join(path, ".."));
    if folder.is_empty() {
        return Ok(file);
    }
    let lists = [&mut file.setup, &mut file.check, &mut file.format];
    for list in lists.into_iter().flatten() {
        // A name that is left out holds the directory, and `after` refers to names.
        list.iter_mut().for_each(|command| command.name = Some(command.name()));
        list.iter_mut().try_for_each(|command| move_into(&folder, command))?;
    }
    file.serve.iter_mut().try_for_each(|command| move_into(&folder, command))?;
    let services = file.service.iter_mut().flatten().map(ProposedService::cwd_mut);
    file.cache.iter_mut().chain(services).for_each(|path| *path = join(&folder, path));
    Ok(file)
}

fn move_into(folder: &str, command: &mut Proposed) -> Result<(), Problem> {
    let patterns = command.paths.patterns().iter().map(|pattern| join(&literally(folder), pattern.trim()));
    // `..` can lead to the top, which no pattern names.
    let patterns = patterns.map(|pattern| if pattern.is_empty() { "*".into() } else { pattern });
    command.paths = Globs::try_from(patterns.collect::<Vec<_>>())
        .map_err(|error| Problem::new(format!("`paths` of {:?}: {error}", command.name()), "correct the pattern"))?;
    command.cwd = join(folder, &command.cwd);
    Ok(())
}

/// The commands of the project in `folder`, else of the nearest one around it, else of those below it.
pub fn detect_for(files: &dyn Files, folder: &str) -> Detected {
    let is_project = |folder: &&str| {
        let is_aside = folder.rsplit('/').next().is_some_and(|name| ASIDES.contains(&name));
        // A list of requirements beside tests or documents belongs to the project around them.
        let mut names = MANIFESTS.iter().chain(&MAKEFILES).filter(|name| !is_aside || **name != "requirements.txt");
        folder.is_empty() || names.any(|name| files.has(&join(folder, name)))
    };
    let mut nearest = outwards(folder).filter(is_project).map(|folder| detect(&Folder::new(files, folder)));
    let mut inner = outwards(folder).map(|folder| detect_below(files, folder));
    let has_checks = |found: &Detected| !found.checks.is_empty();
    nearest.find(has_checks).or_else(|| inner.find(has_checks)).unwrap_or_default()
}

fn detect_below(files: &dyn Files, top: &str) -> Detected {
    let is_own = |inner: &str| {
        let mut names = inner.split('/');
        names.clone().count() <= DEEPEST && names.all(|name| !name.starts_with('.') && !ASIDES.contains(&name))
    };
    let manifests = files.paths().iter().filter_map(|path| path.rsplit_once('/'));
    let mut folders: Vec<_> = manifests
        .filter(|(folder, name)| MANIFESTS.contains(name) && below(top, folder).is_some_and(is_own))
        .map(|(folder, _)| folder)
        .collect();
    folders.sort_by_key(|folder| (folder.matches('/').count(), *folder));
    folders.dedup();

    let (mut all, mut taken) = (Detected::default(), Vec::<&str>::new());
    for name in folders {
        if taken.iter().any(|outer| below(outer, name).is_some()) {
            continue;
        }
        if taken.len() == MOST_PROJECTS {
            all.passed_over.push(name.into());
            continue;
        }
        let folder = Folder::new(files, name);
        let mut found = detect(&folder);
        if found.checks.is_empty() {
            continue;
        }
        // One that may use the code of another depends on more than its own files.
        if !found.is_in_workspace && !MANIFESTS.iter().any(|manifest| folder.text(manifest).contains("../")) {
            let own = Globs::try_from(vec![literally(name)]).unwrap_or_default();
            found.checks.iter_mut().for_each(|check| check.paths = own.clone());
        }
        found.setup.retain(|command| !all.setup.contains(command));
        all.setup.extend(found.setup);
        all.checks.extend(found.checks);
        taken.push(name);
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::survey::sample::files;

    const TESTED: &str = r#"{"scripts": {"test": "t"}, "devDependencies": {}}"#;

    fn show(commands: &[Proposed]) -> String {
        let show = |command: &Proposed| format!("{}: {}{:?}", command.cwd, command.run, command.paths.patterns());
        commands.iter().map(show).collect::<Vec<_>>().join("; ").replace("[]", "")
    }

    #[track_caller]
    fn check(sample: &[(&str, &str)], folder: &str, expected: &str) {
        let found = detect_for(&files(sample), folder);
        assert_eq!(show(&[found.setup, found.checks].concat()), expected);
    }

    #[test]
    fn a_cargo_member_tests_itself() {
        let sample = [
            ("Cargo.toml", "[workspace]\nmembers = ['crates/*']\nexclude = ['fuzz']"),
            ("crates/a/Cargo.toml", "[package]"),
            ("fuzz/Cargo.toml", "[package]"),
        ];
        check(&sample, "crates/a/src", ": cargo fetch; crates/a: cargo test --no-fail-fast");
        check(&sample, "crates", ": cargo fetch; : cargo test --workspace --no-fail-fast");
        check(&sample, "fuzz", "fuzz: cargo fetch; fuzz: cargo test --workspace --no-fail-fast");
    }

    #[test]
    fn a_node_member_installs_at_its_workspace() {
        let members = [("p/a/package.json", TESTED), ("p/b/package.json", TESTED), ("p/b/c/package.json", TESTED)];
        let with = |more: &[(&'static str, &'static str)]| [&members, more].concat();
        let npm = with(&[("package.json", r#"{"workspaces": ["./p/*", "!p/b"]}"#), ("package-lock.json", "")]);
        check(&npm, "p/a", ": npm ci; p/a: npm run test");
        check(&npm, "p/b", "p/b: npm install --no-package-lock; p/b: npm run test");
        for list in
            ["\u{feff}packages:\r\n  # all\r\n  - 'p/*' # ours\r\ncatalog:\r\n  - x\r\n", "packages: [x, \"p/*\"]"]
        {
            let pnpm = with(&[("pnpm-workspace.yaml", list), ("pnpm-lock.yaml", "")]);
            check(&pnpm, "", ": pnpm install --frozen-lockfile; p/a: pnpm run test; p/b: pnpm run test");
        }
    }

    #[test]
    fn a_uv_member_uses_the_lock_of_its_workspace() {
        let sample = [
            ("pyproject.toml", "[tool.uv.workspace]\nmembers = ['libs/*']"),
            ("uv.lock", "name = \"pytest\""),
            ("libs/a/pyproject.toml", "[project]"),
            ("libs/a/tests/test_a.py", ""),
            ("libs/a/tests/requirements.txt", ""),
        ];
        let run = "uv run --no-sync python -m pytest --continue-on-collection-errors";
        let member = format!("libs/a: uv sync --frozen --inexact; libs/a: uv pip install pytest; libs/a: {run}");
        check(&sample, "libs/a/tests", &member);
        check(&sample, "", &format!(": uv sync --frozen --all-packages; : uv pip install pytest; : {run}"));
    }

    #[test]
    fn projects_below_a_bare_top_depend_on_their_own_files_unless_they_reach_out() {
        let sample = [
            ("api/go.mod", ""),
            ("api/tools/go.mod", ""),
            ("examples/x/go.mod", ""),
            ("x/cli/go.mod", "replace a => ../../api"),
        ];
        let (api, cli) = (r#"api: go test ./...["api"]"#, "x/cli: go test ./...");
        check(&sample, "docs", &format!("api: go mod download; x/cli: go mod download; {api}; {cli}"));
        check(&sample, "x", &format!("x/cli: go mod download; {cli}"));

        let many: Vec<_> = (10..24).map(|number| format!("p{number}/go.mod")).collect();
        let found = detect_for(&files(&many.iter().map(|path| (path.as_str(), "")).collect::<Vec<_>>()), "");
        assert_eq!((found.checks.len(), found.passed_over), (MOST_PROJECTS, vec!["p22".into(), "p23".into()]));
    }

    #[test]
    fn settings_in_a_folder_are_relative_to_it() {
        let text = "cache = ['out']\n[[check]]\nrun = ['a']\ncwd = 'e2e'\npaths = ['./src', '../../lib/*.c']\n\
                    [[check]]\nrun = ['b']\nafter = ['a in e2e']";
        let file = read_settings("apps/[id]/.patchwright.toml", text.as_bytes()).unwrap();
        let checks = file.check.unwrap();
        assert_eq!((checks[0].cwd.as_str(), checks[1].cwd.as_str()), ("apps/[id]/e2e", "apps/[id]"));
        assert_eq!(
            ["apps/[id]/src/a", "lib/a.c", "src/a"].map(|path| checks[0].paths.covers(path)),
            [true, true, false]
        );
        assert_eq!((&checks[1].after, file.cache), (&vec![checks[0].name()], vec!["apps/[id]/out".to_owned()]));
    }
}
