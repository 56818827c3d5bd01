//! What setup's output and a check's result depend on. Where that is not known, it is everything.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::LazyLock;

use patchwright_core::Digest;
use patchwright_core::contract::Step;
use regex::Regex;
use serde_json::Value;

use super::children;
use crate::repo::entries::Entries;
use crate::sandbox::environment;
use crate::sandbox::toolchains::Toolchains;
use crate::survey::folder::join;

fn names(pattern: &str) -> Regex {
    Regex::new(&format!("(^|/)({pattern})$")).expect("tested")
}

static VERSIONS: LazyLock<Regex> = LazyLock::new(|| {
    names(r"\.?mise\.toml|\.tool-versions|\.(python|node|ruby|go)-version|\.nvmrc|rust-toolchain(\.toml)?")
});

#[derive(Clone, Copy, PartialEq, Eq)]
enum Installer {
    Cargo,
    Node,
    Python,
    Go,
}

static MANIFESTS: LazyLock<[(Installer, Regex); 4]> = LazyLock::new(|| {
    [
        (Installer::Cargo, r"Cargo\.(toml|lock)|\.cargo/config(\.toml)?"),
        (Installer::Node, r"package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-(lock|workspace)\.yaml|\.pnpmfile\.cjs|yarn\.lock|\.npmrc|\.yarnrc(\.yml)?|\.yarn/.*|patches/.*|[^/]*\.tgz"),
        (Installer::Python, r"pyproject\.toml|setup\.(py|cfg)|(uv|poetry)\.lock|uv\.toml|[^/]*(requirements|constraints)[^/]*\.(txt|in)|requirements/.*|[^/]*\.whl"),
        (Installer::Go, r"go\.(mod|sum|work)"),
    ]
    .map(|(installer, pattern)| (installer, names(pattern)))
});
/// An editable install compiles these.
static EXTENSIONS: LazyLock<Regex> =
    LazyLock::new(|| names(r"[^/]*\.(c|cc|cpp|cxx|h|hpp|pyx|pxd|rs|f90|proto)|meson\.build|CMakeLists\.txt"));

impl Installer {
    fn of(step: &Step) -> Option<Self> {
        let program = step.run.program().rsplit('/').next().unwrap_or_default();
        let arguments = step.run.arguments().iter().map(String::as_str);
        let words: Vec<_> =
            [if program.starts_with("python") { "python" } else { program }].into_iter().chain(arguments).collect();
        // Such as `pip install .`, which copies the code.
        let is_path = |pair: &[&str]| {
            let is_local = pair[1].starts_with('.') || pair[1].contains('/') && !pair[1].contains("://");
            is_local && !["-e", "--editable", "-r", "--requirement", "-c"].contains(&pair[0])
                || pair[1] == "--no-editable"
        };
        match words.strip_prefix(&["corepack"]).unwrap_or(&words) {
            ["cargo", "fetch", ..] => Some(Self::Cargo),
            ["npm", "ci" | "install", ..] | ["pnpm" | "yarn", "install", ..] => Some(Self::Node),
            ["go", "mod", "download", ..] => Some(Self::Go),
            ["python", "-m", "venv", ..] | ["uv", "venv", ..] => Some(Self::Python),
            ["python", "-m", "pip", "install", ..]
            | ["pip" | "pip3" | "poetry", "install", ..]
            | ["uv", "sync", ..]
            | ["uv", "pip", "install", ..] => (!words.windows(2).any(is_path)).then_some(Self::Python),
            _ => None,
        }
    }

    /// Whether this manifest makes an install run or copy the project's own code.
    fn reads_code(self, path: &str, text: impl Fn() -> String) -> bool {
        match (self, path.rsplit('/').next().unwrap_or_default()) {
            (Self::Node, "package.json") => {
                let package: Value = serde_json::from_str(&text()).unwrap_or_default();
                let hooks =
                    ["preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare"];
                let known = [
                    "husky",
                    "husky install",
                    "simple-git-hooks",
                    "lefthook install",
                    "patch-package",
                    "npx only-allow pnpm",
                ];
                hooks
                    .iter()
                    .filter_map(|hook| package["scripts"][hook].as_str())
                    .any(|script| !known.contains(&script.trim()))
            }
            (Self::Node, "pnpm-lock.yaml" | "yarn.lock") => text().contains("file:"),
            (Self::Python, "uv.lock") => text().contains("directory = \""),
            (Self::Python, "poetry.lock") => text().contains("type = \"directory\""),
            (Self::Python, "pyproject.toml") => text().contains("file:"),
            (Self::Python, name) if name.ends_with(".txt") => {
                text().lines().any(|line| line.trim_start().starts_with(['.', '/']) || line.contains("file:"))
            }
            _ => false,
        }
    }
}

static PROSE: LazyLock<Regex> = LazyLock::new(|| names(r"(README|LICEN[CS]E|COPYING|CHANGE)[^/]*"));

/// Each word of a Python project's manifests as a path, since they can take a version or a list from any file.
fn mentioned_by_python(files: &Entries<'_>) -> HashSet<String> {
    let mut paths = HashSet::new();
    for entry in &files.all {
        let (folder, name) = entry.path.rsplit_once('/').unwrap_or(("", &entry.path));
        if ["pyproject.toml", "setup.cfg", "setup.py"].contains(&name) {
            let is_in_path = |c: char| c.is_alphanumeric() || "/._-".contains(c);
            paths.extend(files.text(entry).split(|c| !is_in_path(c)).map(|word| join(folder, word)));
        }
    }
    paths
}

/// How setup depends on one tree.
pub struct SetupInputs {
    /// How many of the first steps a seed holds.
    pub shared: usize,
    /// Of all that those steps read.
    pub key: Digest,
    /// Of the steps and the manifests alone.
    pub manifests: Digest,
    /// It has projects whose build a seed can keep.
    pub compiles: bool,
}

pub fn setup_inputs(steps: &[Step], files: &Entries<'_>) -> SetupInputs {
    let (mut manifests, mut read, mut code_readers, mut compiles) = (vec![], vec![], vec![], false);
    let installers: Vec<_> = steps.iter().map(|step| Installer::of(step).filter(|_| step.paths.is_empty())).collect();
    let mentioned =
        if installers.contains(&Some(Installer::Python)) { mentioned_by_python(files) } else { HashSet::new() };
    for entry in &files.all {
        let (path, mut is_read) = (entry.path.as_str(), false);
        let is_named = |step: &Step| {
            let own = Path::new(path).strip_prefix(&step.cwd);
            let mut words = step.run.arguments().iter().map(String::as_str).chain([step.run.program()]);
            !step.paths.is_empty() && step.paths.covers(path)
                || own.is_ok_and(|own| words.any(|word| own == Path::new(word.trim_start_matches("./"))))
        };
        let mut is_manifest = entry.is_submodule || VERSIONS.is_match(path) || steps.iter().any(is_named);
        for (installer, _) in MANIFESTS.iter().filter(|(_, pattern)| pattern.is_match(path)) {
            is_manifest = true;
            compiles |= matches!(installer, Installer::Cargo | Installer::Go);
            if installers.contains(&Some(*installer)) && installer.reads_code(path, || files.text(entry)) {
                code_readers.push(*installer);
            }
        }
        if installers.contains(&Some(Installer::Python)) {
            let is_prose = PROSE.is_match(path);
            is_read = EXTENSIONS.is_match(path) || mentioned.contains(path) && !is_prose;
            // It also lists the packages, and fails without its README.
            read.extend((path.ends_with("__init__.py") || is_prose).then(|| (path, String::new())));
        }
        manifests.extend(is_manifest.then(|| (path, entry.id.to_string())));
        read.extend(is_read.then(|| (path, entry.id.to_string())));
    }
    let is_known = |(step, installer): &(&Step, &Option<Installer>)| {
        !step.paths.is_empty() || installer.is_some_and(|installer| !code_readers.contains(&installer))
    };
    let known = steps.iter().zip(&installers).take_while(is_known).count();
    let manifests = Digest::of_value(&(steps, manifests));
    match known {
        0 => SetupInputs { shared: steps.len(), key: Digest::of_value(&(steps, &files.tree)), manifests, compiles },
        _ => SetupInputs { shared: known, key: Digest::of_value(&(known, &manifests, read)), manifests, compiles },
    }
}

/// Of the machine as commands see it: their variables, their programs, and what the version managers hold.
pub fn machine<'a>(mut toolchains: Toolchains, steps: impl Iterator<Item = &'a Step>) -> Digest {
    let common = ["cc", "node", "python3", "rustc", "go", "java"];
    let programs =
        steps.map(|step| step.run.program()).chain(common).filter(|name| !name.contains('/') || name.starts_with('/'));
    let mut paths: Vec<_> = programs.filter_map(|name| toolchains.locate(name)).collect();
    for (_, home) in &toolchains.managers {
        let installed = ["toolchains", "versions", "versions/node", "installs"].map(|name| children(&home.join(name)));
        paths.extend(installed.into_iter().flatten().flat_map(|version| [version.join("bin"), version]));
        paths.extend(["settings.toml", "version", "alias/default"].map(|name| home.join(name)));
    }
    paths.sort();
    let stamp =
        |path: &Path| path.metadata().map(|file| (file.ino(), file.len(), file.mtime(), file.mtime_nsec())).ok();
    let stamps: Vec<_> = paths.iter().map(|path| (path, stamp(path))).collect();
    let variables = environment::for_commands(&toolchains, Path::new(""), None, false);
    Digest::of(format!("{stamps:?}{variables:?}{:?}{}", toolchains.chosen, env!("CARGO_PKG_VERSION")))
}
