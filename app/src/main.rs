//! The `patchwright-app` program.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use gpui_kit::QuitMode;
use gpui_kit::assets::AllAssets;
use patchwright_app::Launch;
use patchwright_core::Problem;
use patchwright_protocol::Home;

/// Patchwright's console. `patchwright console` opens it too
#[derive(Parser)]
#[command(name = "patchwright-app", version)]
struct Arguments {
    /// The `patchwright` program [default: the one beside this program, or on PATH]
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
    /// The repository that a new task is first offered for [default: the current directory, if it is in one]
    #[arg(long, value_name = "PATH")]
    repo: Option<PathBuf>,
}

fn launch(Arguments { program, repo }: Arguments) -> Result<Launch, Problem> {
    let has_display =
        ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()));
    if !cfg!(target_os = "macos") && !has_display {
        return Err(Problem::new("there is no display to open a window on", "`patchwright run` works in a terminal"));
    }
    let beside = std::env::current_exe().ok().map(|own| own.with_file_name("patchwright")).filter(|path| path.exists());
    let program =
        program.or(beside).or_else(|| which::which("patchwright").ok()).and_then(|path| std::path::absolute(path).ok());
    let program = program.ok_or_else(|| {
        Problem::new("the program `patchwright` was not found", "install it, or name it with --program")
    })?;
    let here = repo.unwrap_or_else(|| ".".into()).canonicalize().ok();
    let folder = here.and_then(|here| here.ancestors().find(|folder| folder.join(".git").exists()).map(PathBuf::from));
    Ok(Launch { home: Home::from_environment()?, program, folder })
}

fn fail(problem: Problem) -> ExitCode {
    eprintln!("error: {}\nhint: {}", problem.message, problem.hint);
    ExitCode::FAILURE
}

fn main() -> ExitCode {
    let launch = match launch(Arguments::parse()) {
        Ok(launch) => launch,
        Err(problem) => return fail(problem),
    };
    gpui_kit::application().with_assets(AllAssets).with_quit_mode(QuitMode::LastWindowClosed).run(|cx| {
        if let Err(problem) = patchwright_app::open(launch, cx) {
            fail(problem);
            std::process::exit(1);
        }
        cx.activate(true);
    });
    ExitCode::SUCCESS
}
