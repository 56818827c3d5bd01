//! `doctor`

use std::process::ExitCode;

use patchwright_core::problem::some_of;
use patchwright_protocol::Home;

use crate::show::document::{Document, bad, dim, good, plain};
use crate::{Context, Result, show};

pub fn doctor(context: &Context<'_>) -> Result<ExitCode> {
    let found = context.host.doctor(&Home::from_environment()?, &crate::directory(None)?)?;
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
