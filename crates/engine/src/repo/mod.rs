//! Git. libgit2 reads, compares and merges objects; the `git` program fetches, checks out and commits.

pub mod checkout;
pub mod diff;
pub mod entries;
pub mod git;
pub mod inner;
mod leftovers;
pub mod lfs;
pub mod merge;
pub mod mirror;
pub mod operator;
mod reach;
pub mod remote;
pub mod snapshot;
pub mod submodules;
pub mod versions;
mod working_tree;
pub mod write;

use std::path::Path;

use git2::{ObjectFormat, Oid, Repository, RepositoryOpenFlags};
use patchwright_core::{CommitId, TreeId};

type Objects<T> = Result<T, git2::Error>;

/// Unlike `open_bare`, this reads the `shallow` file.
fn open(git_directory: impl AsRef<Path>) -> Objects<Repository> {
    let flags = RepositoryOpenFlags::NO_SEARCH | RepositoryOpenFlags::NO_DOTGIT | RepositoryOpenFlags::BARE;
    Repository::open_ext(git_directory, flags, [""; 0])
}

fn oid(id: &str) -> Objects<Oid> {
    Oid::from_str_ext(id, if id.len() == 64 { ObjectFormat::Sha256 } else { ObjectFormat::Sha1 })
}

fn commit_id(oid: Oid) -> CommitId {
    oid.to_string().try_into().expect("git's own id")
}

fn tree_id(oid: Oid) -> TreeId {
    oid.to_string().try_into().expect("git's own id")
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
