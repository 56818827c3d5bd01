//! Takes a change's tests apart from its code, so that they can be laid over the base.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::testing::{Case, SOURCE, cases, is_test_path, unformatted};
use super::{dependencies, is_lock};
use crate::repo::versions::Versions;

/// Rust keeps tests in the file that they test: in a module at its end, or in one that it declares.
static INLINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^#\[cfg\(test\)\]\s*(pub(\(crate\))? )?mod [A-Za-z0-9_]+ *(\{(?s:.*?)^\}|;)").expect("tested")
});

#[derive(Default)]
pub struct OwnTests {
    /// Each as the change has it, or with the text to give it instead.
    pub files: Vec<(String, Option<String>)>,
    /// Of the new and altered tests, where the framework is known.
    pub names: Vec<String>,
    /// Data and helpers alone do not count.
    pub has_any: bool,
    /// Manifests and lock files. They go along if a manifest has a new package, which the tests may need.
    manifests: Vec<String>,
    needs_packages: bool,
}

impl OwnTests {
    pub fn with_packages(mut self) -> Self {
        let manifests = std::mem::take(&mut self.manifests).into_iter().filter(|_| self.needs_packages);
        self.files.extend(manifests.map(|path| (path, None)));
        self
    }

    pub fn add(&mut self, file: &Versions) {
        let modules =
            |code: &str| INLINE.find_iter(code).map(|found| format!("\n{}\n", found.as_str())).collect::<String>();
        let is_in_place =
            file.path.ends_with(".rs") && !file.before.is_empty() && file.path == file.old_path && !file.is_deleted;
        let [before, after] = [&file.before, &file.after].map(|text| dependencies::read(&file.path, text).packages);
        if before != after || is_lock(&file.path) {
            self.needs_packages |= !after.is_subset(&before);
            return self.manifests.push(file.path.clone());
        }
        if is_test_path(&file.path) {
            self.files.extend(
                (file.old_path != file.path && is_test_path(&file.old_path)).then(|| (file.old_path.clone(), None)),
            );
            self.files.push((file.path.clone(), None));
        } else if is_in_place && modules(&file.before) != modules(&file.after) {
            self.files.push((
                file.path.clone(),
                Some(INLINE.replace_all(&file.before, "").into_owned() + &modules(&file.after)),
            ));
        } else {
            return;
        }
        if SOURCE.is_match(&file.path) {
            // The last one runs on to the brackets that close its group.
            let body = |case: &Case<'_>| unformatted(case.whole).trim_end_matches(['}', ')', ';']).to_owned();
            let (known, after): (HashSet<_>, _) = (cases(&file.before).iter().map(body).collect(), cases(&file.after));
            let count = self.names.len();
            self.names
                .extend(after.iter().filter(|case| !known.contains(&body(case))).map(|case| case.name.to_owned()));
            let gains_lines = || {
                let old: HashSet<_> = file.before.lines().collect();
                file.after.lines().any(|line| !old.contains(line))
            };
            self.has_any |= self.names.len() > count || after.is_empty() && is_test_path(&file.path) && gains_lines();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(path: &str, before: &str, after: &str) -> OwnTests {
        let (mut tests, path) = (OwnTests::default(), path.to_owned());
        tests.add(&Versions {
            old_path: path.clone(),
            path,
            before: before.into(),
            after: after.into(),
            ..Versions::default()
        });
        tests
    }

    #[test]
    fn a_rust_files_new_tests_go_onto_its_old_code() {
        let module = |more: &str| format!("#[cfg(test)]\nmod tests {{\n    #[test]\n    fn old() {{}}\n{more}}}");
        let new = module("\n    #[test]\n    fn new() {}\n");

        let tests = of("src/a.rs", &format!("fn broken() {{}}\n{}", module("")), &format!("fn fixed() {{}}\n{new}"));

        assert_eq!(tests.files, [("src/a.rs".into(), Some(format!("fn broken() {{}}\n\n{new}\n")))]);
        assert_eq!((tests.names, tests.has_any), (vec!["new".into()], true));
    }

    #[test]
    fn a_new_package_goes_along_so_that_its_absence_is_no_proof() {
        assert_eq!(
            of("requirements.txt", "a\n", "a\nsix\n").with_packages().files,
            [("requirements.txt".into(), None)]
        );
        assert!(of("requirements.txt", "a==1\n", "a==2\n").with_packages().files.is_empty());
    }

    #[test]
    fn only_a_test_that_is_new_or_altered_calls_for_a_proof() {
        let test = "def test_a():\n    assert a() == 1\n";
        assert_eq!(of("tests/test_a.py", test, &test.replace('1', "2")).names, ["test_a"]);
        assert!(of("tests/adds.sh", "", "[ $(add 1 1) = 2 ]").has_any);
        assert!(!of("tests/test_a.py", test, &format!("import os\n\n{test}")).has_any);
        assert!(!of("specs/design.md", "", test).has_any && of("src/a.py", "", test).files.is_empty());
    }
}
