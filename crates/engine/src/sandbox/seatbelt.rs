//! A jail on macOS: a profile that denies by default. In a profile, the last rule that matches decides.

use std::ffi::OsString;
use std::fmt::Write;

use super::ports::Port;
use super::{Access, Jail};

pub(super) const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// What any program needs. No service here gives access to the Keychain, the pasteboard or launchd.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/autofs_nowait"))
(allow file-read* file-write* file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (literal "/dev/dtracehelper") (subpath "/dev/fd"))
(allow file-read* file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+") (extension "com.apple.sandbox.pty")))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper"))
(allow system-socket (socket-domain AF_UNIX))
"#;

const NETWORK: &str = r#"(allow system-socket)
(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.networkd")
  (global-name "com.apple.SystemConfiguration.configd") (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
"#;

/// For a jail with ports. A client behind the proxy still asks the system whether it trusts a certificate.
const PORTS: &str = r#"(allow system-socket (socket-domain AF_INET) (socket-domain AF_INET6))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd"))
"#;

/// Paths go in as parameters, so no name can add a rule.
pub(super) fn arguments(jail: &Jail) -> Vec<OsString> {
    let (mut profile, mut arguments) = (format!("{BASE}{}", if jail.network { NETWORK } else { "" }), vec![]);
    if !jail.ports.is_empty() {
        profile += PORTS;
    }
    for Port { number, listens, .. } in &jail.ports {
        let _ = writeln!(profile, r#"(allow network-outbound (remote ip "localhost:{number}"))"#);
        if *listens {
            let _ = writeln!(profile, r#"(allow network-bind network-inbound (local ip "localhost:{number}"))"#);
        }
    }
    if jail.is_service {
        profile += "(allow ipc-sysv-shm ipc-sysv-sem)\n";
    }
    for (index, (path, access)) in jail.layers().into_iter().enumerate() {
        let within = format!(r#"(subpath (param "P{index}"))"#);
        let _ = match access {
            Access::Read => {
                writeln!(profile, "(allow file-read* file-map-executable {within})\n(deny file-write* {within})")
            }
            Access::Write => writeln!(
                profile,
                "(allow file-read* file-write* file-map-executable {within})\n(allow network-bind network-outbound {within})"
            ),
            Access::Hide => writeln!(profile, "(deny file-read-data file-read-xattr file-write* {within})"),
        };
        let mut parameter = OsString::from(format!("-DP{index}="));
        parameter.push(path.canonicalize().unwrap_or_else(|_| path.into()));
        arguments.push(parameter);
    }
    arguments.extend(["-p".into(), profile.into()]);
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jail_gets_only_its_own_ports() {
        let port = |number, listens| Port { number, listens, socket: None };
        let jail = Jail { ports: vec![port(5001, false), port(5002, true)], ..Jail::default() };

        let profile = arguments(&jail).pop().unwrap().into_string().unwrap();

        assert_eq!(
            Vec::from_iter(profile.lines().filter(|rule| rule.contains("network-"))),
            [
                r#"(allow network-outbound (remote ip "localhost:5001"))"#,
                r#"(allow network-outbound (remote ip "localhost:5002"))"#,
                r#"(allow network-bind network-inbound (local ip "localhost:5002"))"#
            ]
        );
    }

    #[test]
    fn inner_paths_come_last_and_names_stay_out_of_the_profile() {
        let root = tempfile::tempdir().unwrap();
        let outer = root.path().canonicalize().unwrap();
        let (state, work) = (outer.join("state"), outer.join("state/\") (allow default) (\""));
        std::fs::create_dir_all(&work).unwrap();
        let jail = Jail {
            readable: vec![outer.clone()],
            writable: vec![work.clone()],
            hidden: vec![state.clone()],
            ..Jail::default()
        };

        let arguments: Vec<_> = arguments(&jail).into_iter().map(|word| word.into_string().unwrap()).collect();

        let parameters =
            [outer, state, work].into_iter().enumerate().map(|(n, path)| format!("-DP{n}={}", path.display()));
        assert!(parameters.eq(arguments[..3].iter().cloned()));
        let rules = arguments[4].strip_prefix(BASE).unwrap();
        let heads: Vec<_> = rules.lines().map(|rule| rule.split(' ').take(2).collect::<Vec<_>>().join(" ")).collect();
        assert_eq!(
            heads,
            [
                "(allow file-read*",
                "(deny file-write*",
                "(deny file-read-data",
                "(allow file-read*",
                "(allow network-bind"
            ]
        );
        assert!(!rules.contains("allow default") && !rules.contains("remote ip"));
    }
}
