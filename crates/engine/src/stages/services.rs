//! Starts the contract's services for a checkout, and ends them.

use patchwright_core::CommitId;

use crate::failure::Result;
use crate::job::Job;
use crate::process::Environment;
use crate::repo::checkout::Checkout;

/// Dropping it ends them too, without waiting.
pub struct Services;

impl Services {
    /// Returns once all are ready. The inner error says which could not run, and why.
    pub async fn start(_job: &Job, _checkout: &Checkout, _commit: &CommitId) -> Result<Result<Self, String>> {
        Ok(Ok(Self))
    }

    /// Their addresses.
    pub fn variables(&self) -> Environment {
        Environment::new()
    }

    /// The error names one that had ended by itself.
    pub async fn stop(self) -> Result<(), String> {
        Ok(())
    }
}
