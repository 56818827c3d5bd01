//! Finds the programs of a preset service where packages put them, which is often not on `PATH`.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};

use patchwright_core::argv::Argv;
use patchwright_core::service::{Preset, Service};

use crate::sandbox::toolchains::Toolchains;

const HOMEBREW: [&str; 3] = ["/opt/homebrew/opt", "/usr/local/opt", "/home/linuxbrew/.linuxbrew/opt"];

/// The `bin` of each entry of `parent` whose name starts with `prefix`, the highest version first.
fn installations(parent: &str, prefix: &str) -> Vec<PathBuf> {
    let names = fs::read_dir(parent).into_iter().flatten().flatten().flat_map(|entry| entry.file_name().into_string());
    let mut names: Vec<_> = names.filter(|name| name.starts_with(prefix)).collect();
    let version = |name: &String| name.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse).collect::<Vec<u32>>();
    names.sort_by_key(|name| Reverse(version(name)));
    names.iter().map(|name| Path::new(parent).join(name).join("bin")).collect()
}

/// Gives the service's programs their full paths. They all come from one installation, since versions must match.
pub fn locate(service: &mut Service, toolchains: &mut Toolchains) -> Result<(), String> {
    let (server, prefix, others, package): (_, _, &[_], _) = match service.preset {
        None => return Ok(()),
        Some(Preset::Postgres) => (
            "initdb",
            "postgresql",
            &[("/usr/lib/postgresql", ""), ("/usr", "pgsql-"), ("/Applications/Postgres.app/Contents/Versions", "")],
            "postgresql",
        ),
        Some(Preset::Redis) => ("redis-server", "redis", &[], "redis"),
    };
    if !service.commands().any(|argv| argv.program() == server) {
        return Ok(());
    }
    // The link is followed for PostgreSQL, whose other programs may have none. Redis goes by the name that it is run as.
    let follow = |found: PathBuf| if server == "initdb" { found.canonicalize().ok() } else { Some(found) };
    let on_path = toolchains.locate(server).and_then(follow).and_then(|found| Some(found.parent()?.to_owned()));
    let places = others.iter().copied().chain(HOMEBREW.map(|parent| (parent, prefix)));
    let mut directories = on_path.into_iter().chain(places.flat_map(|(parent, prefix)| installations(parent, prefix)));
    let directory = directories.find(|directory| directory.join(server).is_file()).ok_or_else(|| {
        format!(
            "`{server}` is not installed; install {package} with your package manager, or put it on the engine's PATH"
        )
    })?;
    for argv in service.init.iter_mut().chain([&mut service.run]).chain(&mut service.ready) {
        let program = directory.join(argv.program());
        if !argv.program().contains('/') && program.is_file() {
            *argv = Argv::new(program.to_string_lossy(), argv.arguments());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_highest_version_comes_first() {
        let root = tempfile::tempdir().unwrap();
        for name in ["postgresql@9.6", "postgresql@17", "postgresql@14", "python@3"] {
            fs::create_dir(root.path().join(name)).unwrap();
        }
        let expected =
            ["postgresql@17", "postgresql@14", "postgresql@9.6"].map(|name| root.path().join(name).join("bin"));
        assert_eq!(installations(root.path().to_str().unwrap(), "postgresql"), expected);
    }
}
