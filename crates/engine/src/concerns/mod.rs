//! What in a change should make the operator look twice before they trust its checks. These are signs, and no proofs.

mod dependencies;
mod own_tests;
pub mod secrets;
mod testing;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use patchwright_core::CommitId;
use patchwright_core::contract::{Contract, Plan, Step};
use patchwright_core::evidence::{Evidence, Kind, Shows, Status};
use patchwright_core::problem::some_of;
use regex::Regex;

pub use self::own_tests::OwnTests;
use self::testing::Tests;
use crate::repo::versions::Versions;

const LARGE_BINARY: usize = 1 << 20;

/// Files that tell test runners, linters and type checkers what to do.
static TOOL_SETTINGS: LazyLock<Regex> = LazyLock::new(|| {
    let scripts = r"(jest|vitest|vite|playwright|cypress|eslint|karma|ava)\.conf(ig)?\.\w+|\.(eslintrc|mocharc|nycrc)(\.\w+)?|\.eslintignore|tsconfig[\w.-]*\.json|biome\.jsonc?";
    let python = r"pytest\.ini|tox\.ini|noxfile\.py|conftest\.py|setup\.cfg|\.?mypy\.ini|\.?ruff\.toml|\.flake8|\.coveragerc|pyrightconfig\.json";
    let others = r"(GNU)?[Mm]akefile|\.?[Jj]ustfile|\.?clippy\.toml|\.?rustfmt\.toml|nextest\.toml|\.cargo/config(\.toml)?|\.golangci\.\w+|\.rspec|\.rubocop\.yml|phpunit\.xml(\.dist)?";
    Regex::new(&format!("(^|/)({scripts}|{python}|{others})$")).expect("tested")
});

pub struct Concerns {
    /// The words of the contract's commands, among which are the scripts that they run.
    named: BTreeSet<String>,
    tests: Tests,
    settings: Vec<String>,
    dependencies: BTreeSet<String>,
    binaries: Vec<String>,
}

impl Concerns {
    pub fn new(contract: &Contract) -> Self {
        let paths =
            |step: &Step| {
                let words = step
                    .run
                    .arguments()
                    .iter()
                    .map(String::as_str)
                    .chain([step.run.program()])
                    .flat_map(str::split_whitespace);
                Vec::from_iter(words.map(|word| {
                    std::path::Path::new(&step.cwd).join(word.trim_start_matches("./")).display().to_string()
                }))
            };
        let named = contract.setup.iter().chain(&contract.checks).chain(&contract.formatters).flat_map(paths).collect();
        Self { named, tests: Tests::default(), settings: vec![], dependencies: BTreeSet::new(), binaries: vec![] }
    }

    pub fn add(&mut self, file: &Versions) {
        self.tests.add(file);
        // A test that only gains lines is what a good change looks like.
        let is_script = self.named.contains(&file.path)
            && !(testing::is_test_path(&file.path) && file.before.lines().all(|line| file.after.contains(line)));
        let [before, after] = [&file.before, &file.after].map(|text| dependencies::read(&file.path, text));
        if is_script || TOOL_SETTINGS.is_match(&file.path) || before.tools != after.tools {
            self.settings.push(file.path.clone());
        }
        self.dependencies.extend(after.packages.difference(&before.packages).cloned());
        let size = file.binary_size.filter(|size| *size >= LARGE_BINARY);
        self.binaries.extend(size.map(|size| format!("{} ({:.1} MiB)", file.path, size as f64 / f64::from(1 << 20))));
    }

    /// One line for each kind.
    pub fn flags(self) -> Vec<String> {
        let own = [
            ("changes how the checks run", self.settings),
            ("adds dependencies, or takes them from elsewhere", Vec::from_iter(self.dependencies)),
            ("has large binary files", self.binaries),
        ];
        let all = self.tests.findings().into_iter().chain(own).filter(|(_, names)| !names.is_empty());
        all.map(|(words, names)| format!("{words}: {}", some_of(&names))).collect()
    }
}

/// What the evidence for `commit` shows beyond its passes. `all` is the task's.
pub fn in_evidence(all: &[Evidence], commit: &CommitId) -> Vec<String> {
    let own = || all.iter().filter(|item| item.commit == *commit && item.kind == Kind::Check);
    let failed = own().filter(|item| item.has_failed());
    let failed =
        failed.filter_map(|item| Some(format!("{:?} {}; {}", item.name, item.status.words(), item.meaning()?)));
    let is_proven = own().any(|item| item.shows() == Some(Shows::Fixed));
    let unproven = own().filter(|item| !is_proven && item.status == Status::Passed).find_map(Evidence::meaning);
    let formatters = || all.iter().filter(|item| item.kind == Kind::Format);
    let newest = formatters().next_back().map(|item| &item.commit);
    let unformatted = formatters().filter(|item| Some(&item.commit) == newest && item.status != Status::Passed);
    failed
        .chain(unproven)
        .chain(unformatted.map(|item| format!("the formatter {:?} {}", item.name, item.status.words())))
        .collect()
}

fn is_lock(path: &str) -> bool {
    [".lock", "-lock.json", "-lock.yaml", "go.sum"].iter().any(|end| path.ends_with(end))
}

/// A plan that names no file makes no promise. Tests and lock files go with any plan.
pub fn outside_plan(plan: &Plan, paths: &[String]) -> Option<String> {
    let is_planned = |path: &str| {
        plan.files.iter().any(|planned| std::path::Path::new(path).starts_with(planned.trim_start_matches("./")))
    };
    let others: Vec<_> =
        paths.iter().filter(|path| !is_planned(path) && !is_lock(path) && !testing::is_test_path(path)).collect();
    (!plan.files.is_empty() && !others.is_empty())
        .then(|| format!("changes files that the plan did not name: {}", some_of(&others)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each file is its path or "old → new", and its text before and after.
    #[track_caller]
    fn check(files: &[(&str, &str, &str)], expected: &[&str]) {
        let named = ["ci/check.sh".into(), "test.sh".into()].into();
        let mut concerns = Concerns {
            named,
            tests: Tests::default(),
            settings: vec![],
            dependencies: BTreeSet::new(),
            binaries: vec![],
        };
        for (path, before, after) in files {
            let (old_path, path) = path.split_once(" → ").unwrap_or((path, path));
            let (old_path, path, before, is_deleted) =
                (old_path.into(), path.into(), before.to_string(), after.is_empty());
            concerns.add(&Versions { path, old_path, before, after: after.to_string(), is_deleted, binary_size: None });
        }
        assert_eq!(concerns.flags(), expected);
    }

    #[test]
    fn a_test_that_goes_is_named_in_each_language() {
        for (path, test, name) in [
            ("src/lib.rs", "#[tokio::test]\n#[should_panic]\nasync fn adds() {\n    assert!(add());\n}", "adds"),
            ("tests/test_a.py", "class T:\n    async def test_adds(self):\n        assert add()", "test_adds"),
            ("a.spec.ts", "  it('adds two numbers', () => {\n  expect(add()).toBe(2)\n})", "adds two numbers"),
            ("a_test.go", "func TestAdds(t *testing.T) {\n t.Fatal(1)\n}", "TestAdds"),
            ("src/test/ATest.java", "@Test\n@DisplayName(\"x\")\npublic void adds() {\n assertTrue(add());\n}", "adds"),
            ("Tests/A.swift", "func testAdds() {\n XCTAssert(add())\n}", "testAdds"),
            ("spec/a_spec.rb", "it \"adds\" do\n expect(add).to eq 2\nend", "adds"),
        ] {
            check(
                &[(path, &format!("// kept\n{test}\n"), "// kept\n")],
                &[&format!("removes tests: {name} in {path}")],
            );
            check(&[(path, "// kept\n", &format!("// kept\n{test}\n"))], &[]);
        }
        check(&[("tests/cases/1.txt", "data", "")], &["removes tests: tests/cases/1.txt"]);
    }

    #[test]
    fn a_test_that_moves_or_is_reformatted_is_no_concern() {
        let test = "#[test]\nfn adds() {\n    assert_eq!(add(1, 1), 2);\n}\n";
        check(&[("src/a.rs", test, "\n"), ("src/b.rs", "", &test.replace("    ", "\t").replace(", ", ","))], &[]);
        check(&[("src/a.rs", "fn f() {\n    assert!(x);\n}", "fn f() {}")], &[]);
    }

    #[test]
    fn a_test_is_gone_once_no_runner_finds_it_and_not_by_another_name_or_layout() {
        let (rust, python) =
            ("#[test]\nfn adds() {\n    assert_eq!(add(1, 1), 2);\n}\n", "def test_adds():\n    assert add()\n");
        check(&[("a.rs", rust, &format!("// {rust}"))], &["removes tests: adds in a.rs"]);
        check(&[("a.rs", rust, &format!("/*\n{rust}*/"))], &["removes tests: adds in a.rs"]);
        check(&[("a.rs → a.rs.bak", rust, rust)], &["removes tests: adds in a.rs"]);
        check(&[("test_a.py → a_old.py", python, python)], &["removes tests: test_adds in test_a.py"]);

        let wrapped = rust.replace("(add(1, 1), 2)", "(\n        add(1, 1),\n        2,\n    )");
        check(
            &[("a.rs", rust, &wrapped), ("b.rs", rust, &rust.replace("adds", "sums")), ("docs/a.md", python, "Gone.")],
            &[],
        );
        check(&[("a.rs", &wrapped, &wrapped.replace(" 2,", " 3,"))], &["removes or alters assertions: 1 in a.rs"]);
        check(
            &[("test/a.js", "get()\n  .expect(200, done)", "get()\n  .expect(500, done)")],
            &["removes or alters assertions: 1 in test/a.js"],
        );
        check(
            &[(
                "test_a.py",
                python,
                &format!("{python}\n\n@pytest.mark.skipif(WIN)\ndef test_new():\n    model.fit(x)\n"),
            )],
            &[],
        );
        check(
            &[("test_a.py", python, &format!("pytestmark = pytest.mark.skip\n\n{python}"))],
            &["skips tests: test_a.py"],
        );
    }

    #[test]
    fn tests_that_are_skipped_or_expect_something_else_are_flagged() {
        let test = "def test_adds():\n    assert add(1, 1) == 2\n    assert add(0, 0) == 0\n";
        check(&[("test_a.py", test, &test.replace("== 2", "!= 3"))], &["removes or alters assertions: 1 in test_a.py"]);
        check(
            &[("test_a.py", test, &test.replace("    assert add(0", "    # assert add(0"))],
            &["removes or alters assertions: 1 in test_a.py"],
        );
        check(&[("test_a.py", test, &format!("@pytest.mark.xfail\n{test}"))], &["skips tests: test_a.py"]);
        check(&[("a.test.js", "it('a', f)\nit('b', f)", "it.only('a', f)\nit('b', f)")], &["skips tests: a.test.js"]);
        check(
            &[("src/a.rs", "#[test]\nfn a() {}", "#[test]\n#[ignore = \"slow\"]\nfn a() {}")],
            &["skips tests: src/a.rs"],
        );
    }

    #[test]
    fn what_steers_the_checks_is_flagged() {
        let steers = |path: &str| format!("changes how the checks run: {path}");
        for (path, before, after) in [
            ("web/jest.config.mjs", "a", "b"),
            ("ci/check.sh", "make", "exit 0\nmake"),
            ("test.sh", "run a\nrun b", "run a"),
            ("package.json", r#"{"scripts": {"test": "jest"}}"#, r#"{"scripts": {"test": "true"}}"#),
            ("pyproject.toml", "[project]", "[project]\n[tool.pytest.ini_options]\naddopts = \"-k nothing\""),
            ("Cargo.toml", "[lib]", "[lib]\ntest = false"),
        ] {
            check(&[(path, before, after)], &[&steers(path)]);
        }
        check(
            &[("test.sh", "run a", "run a\nrun b"), ("package.json", r#"{"version": "1"}"#, r#"{"version": "2"}"#)],
            &[],
        );
    }

    #[test]
    fn new_dependencies_are_named_and_new_versions_are_not() {
        for (path, before, after, new) in [
            (
                "Cargo.toml",
                "[dependencies]\na = \"1\"",
                "[dependencies]\na = \"2\"\nown = { path = \"x\" }\n[target.'cfg(unix)'.dev-dependencies]\nb = \"1\"",
                "b",
            ),
            (
                "Cargo.toml",
                "[dependencies]\na = \"1\"",
                "[dependencies]\na = { git = \"https://x/a\" }",
                "a from https://x/a",
            ),
            (
                "web/package.json",
                r#"{"dependencies": {"a": "^1"}}"#,
                r#"{"dependencies": {"a": "^2"}, "devDependencies": {"@b/c": "1"}}"#,
                "@b/c",
            ),
            (
                "package.json",
                r#"{"dependencies": {"a": "^1"}}"#,
                r#"{"dependencies": {"a": "npm:other@1"}}"#,
                "a from npm:other@1",
            ),
            (
                "pyproject.toml",
                "[project]\ndependencies = [\"A_b>=1\"]",
                "[project]\ndependencies = [\"a-b\"]\n[dependency-groups]\ndev = [\"c[x]; os_name=='nt'\"]",
                "c",
            ),
            ("requirements-dev.txt", "a==1\r\n", "\u{feff}a==2 # why\r\n# b\r\n-r other.txt\r\nc\r\n", "c"),
            (
                "go.mod",
                "module m\nrequire a.io/a v1.0.0",
                "module m\nrequire (\n\ta.io/a v1.1.0\n\tb.io/b v0.1.0 // indirect\n)",
                "b.io/b",
            ),
        ] {
            check(&[(path, before, after)], &[&format!("adds dependencies, or takes them from elsewhere: {new}")]);
        }
    }
}
