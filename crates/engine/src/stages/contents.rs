//! What a checkout needs beyond its tree's own blobs.

use patchwright_core::TreeId;

use crate::failure::Result;
use crate::job::Job;
use crate::repo::checkout::Checkout;

/// Follows each change of the tracked files to those of `tree`.
pub async fn complete(_job: &Job, _checkout: &Checkout, _tree: &TreeId) -> Result<()> {
    Ok(())
}

/// Puts the operator's uncommitted work into a new worktree, if the task starts from it.
pub async fn add_working_tree(_job: &Job, _checkout: &Checkout) -> Result<()> {
    Ok(())
}
