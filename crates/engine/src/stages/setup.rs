//! Runs setup in a checkout, unless it holds what setup made from the same inputs.

use std::fs;

use patchwright_core::contract::Step;
use patchwright_core::evidence::{Evidence, Kind, Run, Status};
use patchwright_core::{Digest, TreeId};
use serde::{Deserialize, Serialize};

use super::step::{Ran, Subject, attempt};
use crate::failure::{Context, Result};
use crate::job::Job;
use crate::repo::checkout::{Checkout, Purpose};
use crate::warm::inputs::{SetupInputs, setup_inputs};

/// In the git directory, which no command can write.
const RECORD: &str = "set-up.json";

/// The steps whose output a checkout holds.
#[derive(Serialize, Deserialize)]
pub struct Done {
    pub key: Digest,
    pub manifests: Digest,
    runs: Vec<Run>,
}

impl Done {
    pub fn read(checkout: &Checkout) -> Option<Self> {
        serde_json::from_slice(&fs::read(checkout.git_directory().join(RECORD)).ok()?).ok()
    }

    pub fn forget(checkout: &Checkout) {
        let _ = fs::remove_file(checkout.git_directory().join(RECORD));
    }
}

pub async fn inputs(job: &Job, tree: &TreeId) -> Result<SetupInputs> {
    let steps = job.contract()?.setup.clone();
    job.mirror().entries(tree, move |files| setup_inputs(&steps, files)).await
}

/// Stops after the first step that does not pass.
pub async fn run(
    job: &Job,
    subject: &Subject<'_>,
    steps: &[Step],
    inputs: &SetupInputs,
    records: bool,
) -> Result<Vec<Evidence>> {
    let done = Done::read(subject.checkout).filter(|done| done.key == inputs.key);
    let (mut earlier, mut all) = (done.into_iter().flat_map(|done| done.runs), vec![]);
    Done::forget(subject.checkout);
    for step in steps {
        let mut ran = match earlier.next() {
            Some(run) => subject.reuse(Kind::Setup, step, Status::Passed, run),
            None => attempt(job, subject, Kind::Setup, step).await?,
        };
        // A registry that falters is not the change's fault.
        if step.network
            && ran.evidence.status == Status::Failed
            && subject.checkout.purpose != Purpose::Work
            && !job.is_chore
        {
            if records {
                ran.record(job).await?;
            }
            ran = attempt(job, subject, Kind::Setup, step).await?;
        }
        if records {
            ran.record(job).await?
        } else {
            ran.keep(job).await?
        };
        let Ran { evidence, .. } = ran;
        all.push(evidence);
        if all.last().is_some_and(|evidence| evidence.status != Status::Passed) {
            return Ok(all);
        }
    }
    let runs = all.iter().take(inputs.shared).filter_map(|evidence| evidence.run.clone()).collect();
    let done = Done { key: inputs.key.clone(), manifests: inputs.manifests.clone(), runs };
    subject.checkout.replace(RECORD, &serde_json::to_string(&done).or_cannot("record what setup made")?)?;
    Ok(all)
}
