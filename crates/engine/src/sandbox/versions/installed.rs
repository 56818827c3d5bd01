//! Where version managers keep what they install, and what they would put on a shell's `PATH`.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use super::pins;
use crate::sandbox::toolchains::Toolchains;

/// A manager's variable, a tool, the directory of its versions, and that of the programs in each. `*` is any tool.
const LAYOUTS: [(&str, &str, &str, &str); 8] = [
    ("MISE_DATA_DIR", "*", "installs/*", "bin"),
    ("ASDF_DATA_DIR", "*", "installs/*", "bin"),
    ("NVM_DIR", "node", "versions/node", "bin"),
    ("FNM_DIR", "node", "node-versions", "installation/bin"),
    ("VOLTA_HOME", "node", "tools/image/node", "bin"),
    ("PYENV_ROOT", "python", "versions", "bin"),
    ("UV_PYTHON_INSTALL_DIR", "python", "", "bin"),
    ("RBENV_ROOT", "ruby", "versions", "bin"),
];
const NODE_NAMES: [(&str, &str); 6] =
    [("fermium", "14"), ("gallium", "16"), ("hydrogen", "18"), ("iron", "20"), ("jod", "22"), ("krypton", "24")];
/// Installers add these to a shell's `PATH`.
const IN_HOME: [&str; 7] =
    [".local/bin", ".local/share/pnpm", "Library/pnpm", ".bun/bin", ".deno/bin", "go/bin", ".asdf/bin"];
pub const BESIDE_SYSTEM: [&str; 4] =
    ["/opt/homebrew/bin", "/home/linuxbrew/.linuxbrew/bin", "/usr/local/bin", "/usr/local/go/bin"];

pub struct Installation {
    version: String,
    programs: PathBuf,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Wanted {
    /// Such as `20` or `3.12.1`.
    Series(String),
    Newest,
    /// Node's long-term versions have even numbers.
    LongTerm,
}

fn numbers(version: &str) -> Vec<u64> {
    version.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok()).collect()
}

/// Without what managers put before it.
fn plain(version: &str) -> &str {
    let starts = ["v", "cpython-", "cpython@", "ruby-"].iter().filter_map(|start| version.strip_prefix(start));
    starts.into_iter().find(|rest| rest.starts_with(|c: char| c.is_ascii_digit())).unwrap_or(version)
}

fn names_in(directory: &Path) -> Vec<String> {
    fs::read_dir(directory)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect()
}

impl Wanted {
    pub fn best_of(&self, all: &[Installation]) -> Option<PathBuf> {
        let fits = |it: &&Installation| match self {
            Self::Series(series) => {
                it.version.strip_prefix(series).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '-', '+']))
            }
            Self::Newest => true,
            Self::LongTerm => numbers(&it.version).first().is_some_and(|major| major % 2 == 0),
        };
        all.iter().filter(fits).rev().max_by_key(|it| numbers(&it.version)).map(|it| it.programs.clone())
    }
}

impl Toolchains {
    pub(in crate::sandbox) fn manager(&self, variable: &str) -> Option<&Path> {
        self.managers.iter().find(|(name, _)| *name == variable).map(|(_, home)| home.as_path())
    }

    pub(super) fn installed(&self, tool: &str) -> Vec<Installation> {
        let mut all = vec![];
        for (variable, _, versions, programs) in LAYOUTS.into_iter().filter(|(_, own, ..)| ["*", tool].contains(own)) {
            let Some(home) = self.manager(variable) else { continue };
            let name = match (variable, tool) {
                ("ASDF_DATA_DIR", "node") => "nodejs".into(),
                ("ASDF_DATA_DIR", "go") => "golang".into(),
                _ => tool.replace('@', "").replace([':', '/'], "-"),
            };
            let versions = home.join(versions.replace('*', &name));
            for version in names_in(&versions).into_iter().filter(|name| !name.starts_with('.')) {
                let root = versions.join(&version);
                // An archive may have been unpacked into a directory of its own, or hold just the program.
                let inner = names_in(&root).into_iter().map(|name| root.join(name));
                let inner = inner
                    .flat_map(|inner| [inner.join("bin").join(tool), inner.join(tool)])
                    .filter(|path| path.is_file());
                let inner = inner.filter_map(|path| Some(path.parent()?.to_owned()));
                let programs =
                    [root.join(programs)].into_iter().chain(inner).chain([root.clone()]).find(|path| path.is_dir());
                all.extend(programs.map(|programs| Installation { version: plain(&version).into(), programs }));
            }
        }
        all
    }

    pub(super) fn wanted(&self, tool: &str, version: &str) -> Wanted {
        let mut version = version.to_lowercase();
        for _ in 0..4 {
            let alias =
                self.manager("NVM_DIR").filter(|_| tool == "node").map(|home| home.join("alias").join(&version));
            // `lts/*` leads to the newest release that nvm has heard of, which need not be installed.
            let Some(Ok(target)) = alias.filter(|_| !version.starts_with("lts/")).map(fs::read_to_string) else {
                break;
            };
            version = target.trim().to_lowercase();
        }
        let name = version.trim_start_matches("lts/").trim_start_matches("lts-");
        match NODE_NAMES.iter().find(|(known, _)| tool == "node" && *known == name) {
            Some((_, major)) => Wanted::Series((*major).into()),
            None if tool == "node" && version.starts_with("lts") => Wanted::LongTerm,
            None if ["latest", "lts", "stable", "node", "current", "default", "*"].contains(&name) => Wanted::Newest,
            None => {
                let parts =
                    plain(name.trim_start_matches(['^', '~'])).split('.').take_while(|part| !["x", "*"].contains(part));
                let most =
                    [('^', 1), ('~', 2)].iter().find(|(sign, _)| name.starts_with(*sign)).map_or(usize::MAX, |it| it.1);
                Wanted::Series(parts.take(most).collect::<Vec<_>>().join("."))
            }
        }
    }

    pub(super) fn rust_toolchain(&self, channel: &str) -> Option<String> {
        // `nightly` is not `nightly-2026-01-01`.
        let fits = |name: &String| {
            name.strip_prefix(channel).is_some_and(|rest| {
                rest.is_empty()
                    || rest.starts_with('.')
                    || rest.strip_prefix('-').is_some_and(|host| host.starts_with(char::is_alphabetic))
            })
        };
        names_in(&self.manager("RUSTUP_HOME")?.join("toolchains"))
            .into_iter()
            .filter(fits)
            .max_by_key(|name| numbers(name))
    }

    /// The variable that keeps a manager's own shims from reading the checkout's version file.
    pub(super) fn default_version(&self, tool: &str) -> Option<(&'static str, String)> {
        let read = |variable, name| Some(fs::read_to_string(self.manager(variable)?.join(name)).unwrap_or_default());
        let global = |text: String| text.split_whitespace().chain(["system"]).collect::<Vec<_>>().join(":");
        match tool {
            "python" => Some(("PYENV_VERSION", global(read("PYENV_ROOT", "version")?))),
            "rust" => {
                let settings: toml::Table = read("RUSTUP_HOME", "settings.toml")?.parse().ok()?;
                Some(("RUSTUP_TOOLCHAIN", settings.get("default_toolchain")?.as_str()?.into()))
            }
            _ => None,
        }
    }

    /// The command that installs it, with a manager that the operator has.
    pub(super) fn installer(&mut self, tool: &str, version: &str) -> String {
        let has_uv = self.locate("uv").is_some();
        let has = |variable| self.manager(variable).is_some();
        match tool {
            "node" if has("NVM_DIR") => format!("`nvm install {version}`"),
            "node" if has("FNM_DIR") => format!("`fnm install {version}`"),
            "python" if has("PYENV_ROOT") => format!("`pyenv install {version}`"),
            "python" if has_uv => format!("`uv python install {version}`"),
            "ruby" if has("RBENV_ROOT") => format!("`rbenv install {version}`"),
            _ if has("ASDF_DATA_DIR") && !has("MISE_DATA_DIR") => "`asdf install`".into(),
            _ if has("MISE_DATA_DIR") => format!("`mise install {tool}@{version}`"),
            _ => format!("a version manager, such as `mise install {tool}@{version}`,"),
        }
    }

    /// The versions that mise and asdf give outside any project.
    fn global_tools(&self) -> Vec<PathBuf> {
        let config = env::var_os("XDG_CONFIG_HOME").map_or_else(|| self.user.join(".config"), PathBuf::from);
        let read =
            |path: PathBuf| fs::read_to_string(path).unwrap_or_default().trim_start_matches('\u{feff}').to_owned();
        let mut pins = pins::of_mise(&read(config.join("mise/config.toml")), "");
        pins.extend(pins::of_tool_versions(&read(self.user.join(".tool-versions")), ""));
        let best = |pin: &pins::Pin| self.wanted(&pin.tool, pin.versions.first()?).best_of(&self.installed(&pin.tool));
        pins.iter().filter_map(best).collect()
    }

    /// `given` with what a shell's start-up files add. A desktop launcher or a service manager has run none of them.
    pub(in crate::sandbox) fn shell_path(&self, given: Vec<PathBuf>) -> Vec<PathBuf> {
        let (global, within) = (self.global_tools(), |variable, path| Some(self.manager(variable)?.join(path)));
        let nvm = self.manager("NVM_DIR").filter(|home| home.join("alias/default").exists()).and_then(|home| {
            let mut all = self.installed("node");
            all.retain(|it| it.programs.starts_with(home));
            self.wanted("node", "default").best_of(&all)
        });
        let managed = [
            ("FNM_DIR", "aliases/default/bin"),
            ("VOLTA_HOME", "bin"),
            ("PYENV_ROOT", "shims"),
            ("PYENV_ROOT", "bin"),
            ("RBENV_ROOT", "shims"),
        ];
        let cargo = env::var_os("CARGO_HOME").map_or_else(|| self.user.join(".cargo"), PathBuf::from).join("bin");
        let managed = managed.into_iter().filter_map(|(variable, path)| within(variable, path));
        let own = global
            .iter()
            .cloned()
            .chain(nvm)
            .chain(managed)
            .chain([cargo])
            .chain(IN_HOME.map(|path| self.user.join(path)));

        let shims = [within("MISE_DATA_DIR", "shims"), within("ASDF_DATA_DIR", "shims")];
        let is_bare =
            given.iter().all(|path| ["/usr", "/bin", "/sbin", "/snap"].iter().any(|top| path.starts_with(top)));
        let given = given
            .into_iter()
            .flat_map(|path| if shims.contains(&Some(path.clone())) { global.clone() } else { vec![path] });
        match is_bare {
            true => own.chain(BESIDE_SYSTEM.map(PathBuf::from)).chain(given).collect(),
            false => given.chain(own).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_chosen_as_the_managers_do() {
        let user = tempfile::tempdir().unwrap();
        let mut toolchains = Toolchains::find(user.path(), &user.path().join("state"), Path::new("/"), &[]);
        toolchains.managers =
            ["NVM_DIR", "UV_PYTHON_INSTALL_DIR", "RUSTUP_HOME"].map(|name| (name, user.path().join(name))).into();
        let node = ["v2.0.0", "v20.9.0", "v20.10.0", "v23.1.0"].map(|name| format!("NVM_DIR/versions/node/{name}/bin"));
        let rust = ["1.80.1-x86", "nightly-2026-01-01-x86"].map(|name| format!("RUSTUP_HOME/toolchains/{name}"));
        let others = ["NVM_DIR/alias", "UV_PYTHON_INSTALL_DIR/cpython-3.12.4-linux-x86_64-gnu/bin"].map(String::from);
        node.iter().chain(&rust).chain(&others).for_each(|path| fs::create_dir_all(user.path().join(path)).unwrap());
        fs::write(user.path().join("NVM_DIR/alias/work"), "20.9\n").unwrap();

        for (tool, version, expected) in [
            ("node", "20", "v20.10.0"),
            ("node", "v2", "v2.0.0"),
            ("node", "^20.1.0", "v20.10.0"),
            ("node", "20.9.x", "v20.9.0"),
            ("node", "lts/*", "v20.10.0"),
            ("node", "lts/Iron", "v20.10.0"),
            ("node", "node", "v23.1.0"),
            ("node", "work", "v20.9.0"),
            ("node", "18", "none"),
            ("python", "3.12", "cpython-3.12.4"),
            ("python", "3.1", "none"),
        ] {
            let found = toolchains.wanted(tool, version).best_of(&toolchains.installed(tool)).unwrap_or("none".into());
            assert!(found.to_string_lossy().contains(expected), "{version}: {found:?}");
        }
        let rust = ["1.80", "1.8", "nightly"].map(|channel| toolchains.rust_toolchain(channel));
        assert_eq!(rust, [Some("1.80.1-x86".into()), None, None]);
    }
}
