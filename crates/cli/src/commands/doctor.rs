//! `doctor`

use std::process::ExitCode;

use patchwright_core::problem::some_of;
use patchwright_protocol::Home;
use patchwright_protocol::call::ListRepositories;
use patchwright_protocol::view::Diagnosis;

use crate::show::document::{Document, bad, dim, good, plain};
use crate::{Context, Result, show};

pub fn doctor(context: &Context<'_>) -> Result<ExitCode> {
    let (home, directory) = (Home::from_environment()?, crate::directory(None)?);
    let mut found = context.host.doctor(&home, &directory)?;
    // Only the engine's relay can try the App, so an engine is started if there is anything to try.
    let is_set_up =
        home.relay().exists() || std::fs::read_to_string(home.config()).is_ok_and(|config| config.contains("github"));
    if is_set_up
        && found.iter().all(|diagnosis| diagnosis.ok || !["state", "settings"].contains(&diagnosis.name.as_str()))
    {
        for repository in context.client()?.call(ListRepositories { directory })? {
            let access = patchwright_words::queue::access(&repository);
            let (ok, hint) = (access.is_ok(), access.as_ref().err().map(|problem| problem.hint.clone()));
            let detail = format!("{}: {}", repository.name, access.unwrap_or_else(|problem| problem.message.clone()));
            found.push(Diagnosis { name: "GitHub".into(), ok, detail, hint });
        }
    }
    context.print(&found, |found| {
        let mut document = Document::default();
        for diagnosis in found {
            let sign = if diagnosis.ok { good("✓ ") } else { bad("✗ ") };
            document.prose(vec![sign, plain(format!("{:<17}", diagnosis.name))], plain, &diagnosis.detail);
            diagnosis.hint.as_ref().inspect(|hint| document.prose(vec![dim(format!("{:>25}", "hint: "))], plain, hint));
        }
        document
    });
    let failed: Vec<_> = found.iter().filter(|diagnosis| !diagnosis.ok).map(|diagnosis| &diagnosis.name).collect();
    if failed.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    show::problem(&patchwright_core::Problem::new(
        format!("not in order: {}", some_of(&failed)),
        "each has its own hint",
    ))
    .print_to_stderr();
    Ok(ExitCode::FAILURE)
}
