//! Which of the machine's files a jail may read: programs and their libraries, and no settings or credentials.

use std::collections::BTreeMap;
use std::env;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const SYSTEM: &[&str] = if cfg!(target_os = "macos") {
    &[
        "/usr",
        "/bin",
        "/sbin",
        "/opt",
        "/nix",
        "/System/Library",
        "/System/Cryptexes",
        "/System/Volumes/Preboot",
        "/Library/Apple",
        "/Library/Developer",
        "/Library/Frameworks",
        "/Library/Java",
        "/Library/Preferences",
        "/Applications/Xcode.app",
        "/private/etc",
        "/private/var/db/timezone",
        "/private/var/select",
    ]
} else {
    &[
        "/usr",
        "/bin",
        "/sbin",
        "/lib",
        "/lib32",
        "/lib64",
        "/libx32",
        "/etc",
        "/opt",
        "/sys",
        "/snap",
        "/nix/store",
        "/run/current-system/sw",
        "/gnu/store",
        "/home/linuxbrew/.linuxbrew",
    ]
};

/// Within the system's directories. They matter when the engine runs as root.
const SYSTEM_SECRETS: &[&str] = &[
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/ssh",
    "/etc/ssl/private",
    "/etc/pki/tls/private",
    "/etc/apt/auth.conf",
    "/etc/apt/auth.conf.d",
    "/etc/letsencrypt",
    "/etc/wireguard",
    "/etc/NetworkManager/system-connections",
    "/etc/kubernetes",
    "/etc/rancher",
    "/etc/credstore",
    "/etc/krb5.keytab",
];

/// In the operator's home. Nothing within them is a toolchain, even if `PATH` says so.
const CREDENTIALS: &[&str] = &[".ssh", ".gnupg", ".aws", ".kube", ".config/gh", ".config/gcloud", ".password-store"];

/// A version manager's variable, and where it points by default. A jail has another `HOME`, so it is told.
const MANAGERS: &[(&str, &str)] = &[
    ("RUSTUP_HOME", ".rustup"),
    ("PYENV_ROOT", ".pyenv"),
    ("RBENV_ROOT", ".rbenv"),
    ("NVM_DIR", ".nvm"),
    ("NVM_DIR", ".config/nvm"),
    ("VOLTA_HOME", ".volta"),
    ("FNM_DIR", ".local/share/fnm"),
    ("FNM_DIR", "Library/Application Support/fnm"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("MISE_DATA_DIR", ".local/share/mise"),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"),
    ("SDKMAN_DIR", ".sdkman"),
];

pub fn system() -> Vec<PathBuf> {
    // /etc/resolv.conf often leads into /run.
    let resolver = Path::new("/etc/resolv.conf").canonicalize();
    SYSTEM.iter().map(PathBuf::from).chain(resolver).collect()
}

#[derive(Debug, Clone, Default)]
pub struct Toolchains {
    /// The engine's `PATH` and what a shell adds to it, less what a jail must not see.
    pub path: Vec<PathBuf>,
    /// Before `path`: the versions that a checkout asks for.
    pub pinned: Vec<PathBuf>,
    /// What they need beside that.
    pub variables: Vec<(&'static str, String)>,
    /// The operator's `versions`, which win over a checkout's files.
    pub chosen: BTreeMap<String, String>,
    pub managers: Vec<(&'static str, PathBuf)>,
    pub readable: Vec<PathBuf>,
    /// The operator's home, the engine's state, the operator's checkout and the system's secrets.
    pub hidden: Vec<PathBuf>,
    pub(super) user: PathBuf,
    pub(super) state: PathBuf,
}

impl Toolchains {
    /// `extra` is `[sandbox] readable`.
    pub fn find(user: &Path, state: &Path, repository: &Path, extra: &[PathBuf]) -> Self {
        let secrets = SYSTEM_SECRETS.iter().map(PathBuf::from).chain(CREDENTIALS.iter().map(|name| user.join(name)));
        let private = [user, state, repository].map(Path::to_owned).into_iter().filter(|path| path.parent().is_some());
        let hidden = private.chain(secrets).filter_map(|path| path.canonicalize().ok()).collect();
        let (user, state) = (user.to_owned(), state.to_owned());
        let mut found = Self { readable: system(), hidden, user, state, ..Self::default() };

        for (variable, default) in MANAGERS {
            let directory = env::var_os(variable).map_or_else(|| found.user.join(default), PathBuf::from);
            if found.manager(variable).is_none() && found.allow(&directory) {
                found.managers.push((variable, directory));
            }
        }
        let given = env::var_os("PATH").unwrap_or_default();
        for directory in found.shell_path(env::split_paths(&given).filter(|path| path.is_absolute()).collect()) {
            // An activated environment in the operator's checkout would test that code, not the task's.
            let is_of_checkout = directory.starts_with(repository) && repository != found.user;
            if !is_of_checkout && !found.path.contains(&directory) && found.allow_directory_of_programs(&directory) {
                found.path.push(directory);
            }
        }
        // Installers such as pipx and npm leave only links in the operator's own directories.
        let own = found
            .path
            .iter()
            .filter(|directory| directory.canonicalize().is_ok_and(|real| real.starts_with(&found.user)));
        let entries = own.flat_map(std::fs::read_dir).flatten().flatten();
        let links: Vec<_> = entries
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()))
            .map(|entry| entry.path())
            .collect();
        links
            .iter()
            .filter(|link| link.metadata().is_ok_and(|file| file.mode() & 0o111 != 0))
            .for_each(|link| found.allow_installation(link));
        for path in extra.iter().cloned().chain(super::environment::certificate_paths()) {
            found.allow(&path);
        }
        found
    }

    /// Makes a path readable under both its names, unless that would show something private.
    pub fn allow(&mut self, path: &Path) -> bool {
        let Some(real) = path.is_absolute().then(|| path.canonicalize().ok()).flatten() else { return false };
        let is_private = self.user.starts_with(&real)
            || real.starts_with(&self.state)
            || CREDENTIALS.iter().any(|name| real.starts_with(self.user.join(name)));
        if !is_private {
            self.readable.extend([real, path.components().collect()]);
        }
        !is_private
    }

    /// Programs in `X/bin` look for their libraries beside it.
    pub(super) fn allow_directory_of_programs(&mut self, directory: &Path) -> bool {
        let allowed = self.allow(directory);
        let real = directory.canonicalize().unwrap_or_default();
        if let Some(prefix) = real.parent().filter(|_| allowed && real.ends_with("bin")) {
            let is_go = prefix.join("pkg/tool").exists();
            // `~/.local/share` holds keyrings and much else.
            let is_shared = prefix == self.user || prefix == self.user.join(".local");
            let parts: &[&str] = if is_shared {
                &["lib"]
            } else {
                &["lib", "lib64", "libexec", "include", "share", "ssl", "pyvenv.cfg"]
            };
            for path in parts.iter().map(|part| prefix.join(part)).chain(is_go.then(|| prefix.to_owned())) {
                self.allow(&path);
            }
        }
        allowed
    }

    /// The value of `PATH`.
    pub fn search_path(&self) -> std::ffi::OsString {
        env::join_paths(self.pinned.iter().chain(&self.path)).unwrap_or_default()
    }

    /// Finds a program as a jail would, and makes readable the installation that it links into.
    pub fn locate(&mut self, program: &str) -> Option<PathBuf> {
        let found = which::which_in(program, Some(self.search_path()), "/").ok()?;
        self.allow_installation(&found);
        Some(found)
    }

    fn allow_installation(&mut self, program: &Path) {
        let Some(real) = program.canonicalize().ok().filter(|real| real.is_file() && self.allow(program)) else {
            return;
        };
        if let Some(modules) = real.ancestors().filter(|path| path.ends_with("node_modules")).last() {
            self.allow(modules);
        } else if let Some(directory) = real.parent().filter(|directory| directory.ends_with("bin")) {
            self.allow_directory_of_programs(directory);
        }
    }
}
