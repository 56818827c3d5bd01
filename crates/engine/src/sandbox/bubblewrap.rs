//! A jail on Linux: new namespaces, and a file system built up from nothing.

use std::ffi::OsString;
use std::path::Path;

use super::{Access, Jail};

/// A jail with the network shares the host's abstract sockets, such as the X server's, since they have no file
/// to hide. From Linux 6.12, this cuts them off for the calling thread and all that it starts.
pub fn cut_off_abstract_sockets() {
    #[cfg(target_os = "linux")]
    {
        use landlock::{Ruleset, RulesetAttr, Scope};
        let _ = Ruleset::default().scope(Scope::AbstractUnixSocket).and_then(|rules| rules.create()?.restrict_self());
    }
}

pub(super) fn arguments<'a>(jail: &'a Jail, directory: &Path) -> Vec<OsString> {
    let words = |text: &str| text.split(' ').map(OsString::from).collect::<Vec<_>>();
    let mut arguments =
        words("--unshare-user --unshare-pid --unshare-ipc --unshare-uts --die-with-parent --new-session");
    if !jail.network {
        arguments.push("--unshare-net".into());
    }
    // Root would keep its capabilities, and could unmount what hides a path. Without them it cannot start an
    // inner sandbox, which an ordinary user can.
    if rustix::process::geteuid().is_root() {
        arguments.extend(words(if jail.nests { "--uid 1000 --gid 1000" } else { "--cap-drop ALL" }));
        if jail.is_service {
            // PostgreSQL looks its user up, and every system has `nobody`.
            arguments.extend(words("--uid 65534 --gid 65534"));
        }
    }
    arguments.extend(words("--proc /proc --dev /dev --tmpfs /tmp --dir /var/tmp"));
    let places = |(path, access): (&'a Path, Access)| {
        [Some(path.into()), jail.second_name(path)].into_iter().flatten().map(move |place| (path, access, place))
    };
    for (path, access, place) in jail.layers().into_iter().flat_map(places) {
        let source = path.as_os_str().to_owned();
        arguments.extend(match (access, path.read_link()) {
            // Such as /bin, where it leads to /usr/bin.
            (Access::Read, Ok(target)) if path.parent() == Some(Path::new("/")) => {
                vec!["--symlink".into(), target.into()]
            }
            (Access::Read, _) => vec!["--ro-bind".into(), source],
            (Access::Write, _) => vec!["--bind".into(), source],
            (Access::Hide, _) if path.is_dir() => vec!["--tmpfs".into()],
            (Access::Hide, _) => vec!["--ro-bind".into(), "/dev/null".into()],
        });
        arguments.push(place.into());
    }
    arguments.extend(["--chdir".into(), directory.into()]);
    arguments
}
