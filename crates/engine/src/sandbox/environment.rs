//! The variables that a task's processes get. All others stay behind.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Backend;
use super::toolchains::Toolchains;
use crate::process::Environment;

const HARMLESS: &[&str] = &[
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "TZ",
    "USER",
    "LOGNAME",
    "CC",
    "CXX",
    "JAVA_HOME",
    "GOROOT",
    "DEVELOPER_DIR",
    "SDKROOT",
    "PKG_CONFIG_PATH",
    "RUSTUP_TOOLCHAIN",
    "PYENV_VERSION",
];

pub const CERTIFICATE_FILES: &[&str] = &[
    "SSL_CERT_FILE",
    "NIX_SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
];
const OTHER_CERTIFICATES: &[&str] = &["SSL_CERT_DIR", "CODEX_CA_CERTIFICATE"];

pub const PROXIES: &[&str] =
    &["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "all_proxy", "no_proxy"];

/// Those of `names` that the engine has.
pub fn inherited<'a>(names: impl IntoIterator<Item = &'a str>) -> impl Iterator<Item = (OsString, OsString)> {
    names.into_iter().filter_map(|name| Some((name.into(), env::var_os(name)?)))
}

pub(super) fn certificate_paths() -> impl Iterator<Item = PathBuf> {
    inherited(CERTIFICATE_FILES.iter().chain(OTHER_CERTIFICATES).copied()).map(|(_, path)| path.into())
}

/// `home` is the task's own, so that caches land there.
pub fn for_commands(toolchains: &Toolchains, home: &Path, backend: Option<&Backend>, network: bool) -> Environment {
    let mut environment: Environment =
        inherited(HARMLESS.iter().chain(CERTIFICATE_FILES).chain(OTHER_CERTIFICATES).copied()).collect();
    if network {
        let has_password = |value: &OsString| value.to_string_lossy().contains('@');
        environment.extend(inherited(PROXIES.iter().copied()).filter(|(_, value)| !has_password(value)));
    }
    environment.extend(toolchains.managers.iter().map(|(name, directory)| (name.into(), directory.into())));
    environment.extend(toolchains.variables.iter().map(|(name, value)| (name.into(), value.into())));
    // It keeps test runners out of their watch modes. `NO_COLOR` is not set, since that fails tests of colour.
    environment.insert("CI".into(), "true".into());
    // Bubblewrap gives each jail a /tmp of its own, whose short name suits socket paths.
    let temporary = if matches!(backend, Some(Backend::Bubblewrap(_))) { "/tmp".into() } else { home.join("tmp") };
    environment.extend([
        ("PATH".into(), toolchains.search_path()),
        ("HOME".into(), home.into()),
        ("TMPDIR".into(), temporary.into()),
    ]);
    environment
}

/// What a command that leaves the sandbox needs in order to find the host's services.
pub fn add_host(environment: &mut Environment) {
    environment.extend(inherited(["DOCKER_HOST", "DOCKER_CONTEXT", "CONTAINER_HOST", "XDG_RUNTIME_DIR"]));
    let docker = env::var_os("DOCKER_CONFIG").unwrap_or_else(|| crate::machine::user_home().join(".docker").into());
    environment.insert("DOCKER_CONFIG".into(), docker);
}
