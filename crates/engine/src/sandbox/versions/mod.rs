//! Gives a checkout's commands the versions of tools that its files ask for. No version manager is run: their shims
//! need settings and state that a jail hides, so the installations go on `PATH` themselves.

pub mod installed;
mod pins;
pub mod shortfall;

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use patchwright_core::Digest;

use self::installed::Wanted;
use self::pins::Pin;
use super::toolchains::Toolchains;

/// Beside the stand-ins: what they print when they refuse, one message a line.
const REFUSALS: &str = ".refusals";

/// Shell scripts by name, which go first on `PATH`.
#[derive(Default)]
struct StandIns {
    scripts: BTreeMap<String, String>,
    refusals: String,
}

fn quoted(text: impl AsRef<std::ffi::OsStr>) -> String {
    format!("'{}'", text.as_ref().to_string_lossy().replace('\'', r"'\''"))
}

/// Starts `real` if `probe` reports a version of `series`. Either may be a shim that looks on `PATH` again, so the probe,
/// and a process that comes back here, get `path`, which has no stand-ins.
fn guard(probe: &Path, series: &str, real: &Path, path: &std::ffi::OsStr) -> String {
    let (probe, series, real, path) = (quoted(probe), quoted(series), quoted(real), quoted(path));
    format!(
        "[ \"$PATCHWRIGHT_GUARDED\" = $$ ] && PATH={path}\nexport PATCHWRIGHT_GUARDED=$$\n\
         case $(PATH={path} {probe} --version 2>&1). in v{series}.* | 'Python '{series}.*) exec {real} \"$@\" ;; esac"
    )
}

impl StandIns {
    /// `allowed` is a line of shell that starts the real program where that is right.
    fn refuse(&mut self, program: &str, allowed: Option<String>, message: &str) {
        let script = format!("{}\nprintf '%s\\n' {} >&2\nexit 127", allowed.unwrap_or_default(), quoted(message));
        self.scripts.insert(program.into(), script);
        self.refusals += &format!("{message}\n");
    }

    /// The directory is named for its content, and appears whole.
    fn write(&self, state: &Path) -> io::Result<PathBuf> {
        let tools = state.canonicalize()?.join("tools");
        let place = tools.join(Digest::of_value(&self.scripts).short());
        if !place.exists() {
            fs::create_dir_all(&tools)?;
            let draft = tempfile::tempdir_in(&tools)?;
            for (name, script) in &self.scripts {
                let mut file =
                    fs::OpenOptions::new().write(true).create_new(true).mode(0o755).open(draft.path().join(name))?;
                writeln!(file, "#!/bin/sh\n{script}").and_then(|()| file.sync_all())?;
            }
            fs::write(draft.path().join(REFUSALS), &self.refusals)?;
            fs::rename(draft.path(), &place).or_else(|error| if place.exists() { Ok(()) } else { Err(error) })?;
        }
        Ok(place)
    }
}

impl Toolchains {
    /// Follows the version files in `folder` of the checkout at `files`, and those around it. A version that is not
    /// installed stops only the commands that come to need it.
    pub fn follow(&mut self, files: &Path, folder: &str) -> io::Result<()> {
        let mut stand_ins = StandIns::default();
        for pin in pins::of_checkout(files, folder, &self.chosen) {
            match pin.tool.as_str() {
                _ if pin.versions.is_empty() => self.variables.extend(self.default_version(&pin.tool)),
                "rust" => self.pin_rust(&pin, &mut stand_ins),
                _ => self.pin(&pin, &mut stand_ins),
            }
        }
        if let Some(manager) = pins::package_manager(files, folder).filter(|name| !self.chosen.contains_key(*name))
            && let Some(corepack) = self.locate("corepack")
        {
            stand_ins.scripts.insert(manager.into(), format!("exec {} {manager} \"$@\"", quoted(corepack)));
            self.variables.extend(
                [("COREPACK_ENABLE_DOWNLOAD_PROMPT", "0"), ("COREPACK_ENABLE_AUTO_PIN", "0")]
                    .map(|(name, value)| (name, value.into())),
            );
        }
        if !stand_ins.scripts.is_empty() {
            let place = stand_ins.write(&self.state)?;
            self.readable.push(place.clone());
            self.pinned.insert(0, place);
        }
        Ok(())
    }

    fn pin(&mut self, pin: &Pin, stand_ins: &mut StandIns) {
        let (tool, all) = (pin.tool.as_str(), self.installed(&pin.tool));
        let wanted: Vec<_> = pin.versions.iter().map(|version| self.wanted(tool, version)).collect();
        let found: Vec<_> = wanted.iter().filter_map(|wanted| wanted.best_of(&all)).collect();
        let Some(first) = wanted.first().filter(|_| found.is_empty()) else {
            for directory in found {
                if self.allow_directory_of_programs(&directory) {
                    self.pinned.push(directory);
                }
            }
            return;
        };
        let Wanted::Series(series) = first else { return };
        let message = shortfall::lacking(pin, &self.installer(tool, series));
        // What is on PATH may be that version, under no manager.
        let (probe, programs): (_, &[_]) = match tool {
            "node" => (self.locate("node"), &["node", "npm", "npx"]),
            "python" => {
                let minor = format!("python{}", series.split('.').take(2).collect::<Vec<_>>().join("."));
                (self.locate(&minor).or_else(|| self.locate("python3")), &["python", "python3", "uv"])
            }
            _ if all.is_empty() && self.locate(tool).is_some() => return,
            _ => (None, &[tool]),
        };
        for program in programs {
            let real = if program.starts_with("python") { probe.clone() } else { self.locate(program) };
            let allowed =
                probe.as_ref().zip(real).map(|(probe, real)| guard(probe, series, &real, &self.search_path()));
            // Where uv itself is missing, that is what the operator must hear.
            if *program != "uv" || self.locate("uv").is_some() {
                stand_ins.refuse(program, allowed, &message);
            }
        }
    }

    /// Naming the toolchain keeps rustup from adding components to a home that it cannot write.
    fn pin_rust(&mut self, pin: &Pin, stand_ins: &mut StandIns) {
        let Some(channel) = pin.versions.first().filter(|_| self.manager("RUSTUP_HOME").is_some()) else { return };
        match self.rust_toolchain(channel) {
            Some(name) => self.variables.push(("RUSTUP_TOOLCHAIN", name)),
            None => {
                let message = shortfall::lacking(pin, &format!("`rustup toolchain install {channel}`"));
                ["cargo", "rustc"].iter().for_each(|program| stand_ins.refuse(program, None, &message));
            }
        }
    }
}
