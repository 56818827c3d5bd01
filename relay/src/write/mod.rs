//! One write to one repository: the token for it, and the steps before and after sending it.

mod find;
mod lfs;
mod merge;
mod outcome;
mod precondition;
mod push;
mod read;
mod send;

use patchwright_core::id::RepositoryName;
use patchwright_core::remote::{Mutation, Receipt, Write, Writer};
use patchwright_core::{BranchName, CommitId, Digest, Problem};
use patchwright_github::{Api, Failure};
use patchwright_protocol::relay::Texts;

pub use self::push::sweep;
pub use self::send::{Call, Sent};
use crate::credentials::{Credentials, Lookup, Permissions};
use crate::pace::Pace;

/// A write whose texts were checked against their digests.
#[derive(Clone, Copy)]
pub struct Order<'a> {
    pub write: &'a Write,
    pub key: &'a Digest,
    pub texts: &'a Texts,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Write,
    /// An App's token for this can write nothing.
    Read,
}

/// What a read before the write shows.
pub enum Check {
    Go(Call),
    /// Things already stand as the write would leave them.
    Already(Receipt),
    Stale(String),
    /// Stale, unless the read was only lagging.
    Behind(String),
}

/// Why a step could not go on.
pub enum Trouble {
    Github(Failure),
    Other(Problem),
}

impl From<Failure> for Trouble {
    fn from(failure: Failure) -> Self {
        Self::Github(failure)
    }
}

impl From<Problem> for Trouble {
    fn from(problem: Problem) -> Self {
        Self::Other(problem)
    }
}

impl From<Trouble> for Problem {
    fn from(trouble: Trouble) -> Self {
        match trouble {
            Trouble::Github(failure) => failure.into(),
            Trouble::Other(problem) => problem,
        }
    }
}

fn refuse<T>(message: impl Into<String>, hint: &str) -> Result<T, Trouble> {
    Err(Problem::new(message, hint).into())
}

/// Makes a read, and after a 401 makes it once more with a new token.
macro_rules! renewing {
    ($job:ident.$($read:tt)+) => {
        match $job.$($read)+.await {
            Err($crate::write::Trouble::Github(patchwright_github::Failure::Refused { status: 401, .. })) => {
                match $job.renew().await {
                    Ok(()) => $job.$($read)+.await,
                    Err(problem) => Err(problem.into()),
                }
            }
            other => other,
        }
    };
}
use renewing;

pub struct Job<'a> {
    credentials: &'a Credentials,
    order: Order<'a>,
    purpose: Purpose,
    pace: &'static Pace,
    api: Api,
    /// The fork that the write involves, if it does.
    fork: Option<(RepositoryName, u64)>,
    /// Reads that fork, where the App has a separate installation on it.
    fork_api: Option<Api>,
    /// The repository's name today, since a write never follows a redirect.
    name: RepositoryName,
    default_branch: Option<BranchName>,
    staging: Option<push::Staging>,
    /// Commits that our own writes put on a branch so lately that reads may not show them yet.
    pub just_pushed: Vec<CommitId>,
    /// Whether the same write was sent before.
    pub is_repeat: bool,
}

/// What the mutation writes, and what the reads around it need.
fn permissions(mutation: &Mutation, purpose: Purpose) -> Permissions {
    let reads: &[&str] = match mutation {
        Mutation::CreatePull { .. } | Mutation::RerunFailed { .. } => &["metadata", "contents"],
        Mutation::Merge { .. } => &["metadata", "pull_requests"],
        _ => &["metadata"],
    };
    let writes = mutation.permissions().iter().filter_map(|name| match purpose {
        Purpose::Write => Some((*name, "write")),
        // It has no read level.
        Purpose::Read => (*name != "workflows").then_some((*name, "read")),
    });
    reads.iter().map(|name| (*name, "read")).chain(writes).collect()
}

/// The client for the repository, and the one for a fork that needs its own.
async fn sign_in(
    credentials: &Credentials,
    write: &Write,
    purpose: Purpose,
    fork: Option<&(RepositoryName, u64)>,
) -> Result<(Api, Option<Api>), Problem> {
    let Write { remote, writer, mutation, .. } = write;
    // Anyone may read what a write has left.
    let confirm = |actual: &Writer| match purpose == Purpose::Read || actual == writer {
        true => Ok(()),
        false => Err(Problem::new(
            format!("the write was approved for {}, but would be made by {}", writer.login(), actual.login()),
            "propose it again",
        )),
    };
    if matches!(writer, Writer::Login { .. }) {
        // The approved login need not be the active one, and one from `GH_TOKEN` is not among those that `gh` has stored.
        let (actual, api) = match credentials.login(&remote.host, Some(writer.login())).await? {
            Ok(stored) => stored,
            Err(_) => credentials.login(&remote.host, None).await??,
        };
        return confirm(&actual).map(|()| (api, None));
    }
    let installation = match credentials.look_up(&remote.host, &remote.name).await? {
        Lookup::Installed(installation) => installation,
        Lookup::Absent(problem) | Lookup::Broken(problem) => return Err(problem),
    };
    confirm(&installation.writer)?;
    let (mut repositories, mut fork_api) = (vec![remote.id], None);
    if let Some((name, id)) = fork
        && let Lookup::Installed(other) = credentials.look_up(&remote.host, name).await?
    {
        if other.id == installation.id {
            repositories.push(*id);
        } else {
            let reading = Permissions::from([("contents", "read"), ("metadata", "read")]);
            fork_api = Some(credentials.scoped(&other, &[*id], &reading).await?);
        }
    }
    Ok((credentials.scoped(&installation, &repositories, &permissions(mutation, purpose)).await?, fork_api))
}

impl<'a> Job<'a> {
    pub async fn open(credentials: &'a Credentials, order: Order<'a>, purpose: Purpose) -> Result<Self, Problem> {
        let Write { remote, writer, mutation, .. } = order.write;
        let needs_app = mutation.is_merge() || matches!(mutation, Mutation::CheckRun { .. });
        if needs_app && matches!(writer, Writer::Login { .. }) {
            let message = format!("`{}` is never done with your own login", mutation.name());
            return Err(Problem::new(message, "do it on GitHub, or install an App with `patchwright github setup`"));
        }
        let fork = match mutation {
            Mutation::CreatePull { source, .. } if source.host != remote.host => {
                return Err(Problem::new(format!("{source} is on another host than {remote}"), "use a fork of it"));
            }
            Mutation::CreatePull { source, .. } if source.id != remote.id => Some((source.name.clone(), source.id)),
            _ => None,
        };
        let (api, fork_api) = sign_in(credentials, order.write, purpose, fork.as_ref()).await?;
        let mut job = Self {
            credentials,
            order,
            purpose,
            pace: Pace::of(&remote.host),
            api,
            fork,
            fork_api,
            name: remote.name.clone(),
            default_branch: None,
            staging: None,
            just_pushed: vec![],
            is_repeat: false,
        };
        renewing!(job.identify())?;
        Ok(job)
    }

    async fn identify(&mut self) -> Result<(), Trouble> {
        let remote = &self.order.write.remote;
        let found = self.api.repository(&remote.name).await?;
        if found.id != remote.id {
            return refuse(format!("{remote} is now the name of another repository"), "add the repository again");
        }
        (self.name, self.default_branch) = (found.full_name, Some(found.default_branch));
        // It writes to the head's repository, which only the pull request names.
        if let Mutation::UpdateBranch { pull, .. } = self.mutation()
            && let Some(head) = self.pull(pull.number).await?.and_then(|found| found.pull.head.repo)
            && head.id != remote.id
        {
            self.fork = Some((head.full_name, head.id));
            self.sign_in_again().await?;
        }
        Ok(())
    }

    async fn sign_in_again(&mut self) -> Result<(), Problem> {
        (self.api, self.fork_api) =
            sign_in(self.credentials, self.order.write, self.purpose, self.fork.as_ref()).await?;
        Ok(())
    }

    async fn renew(&mut self) -> Result<(), Problem> {
        [&self.api].into_iter().chain(&self.fork_api).for_each(|api| self.credentials.forget(api));
        self.sign_in_again().await
    }

    fn mutation(&self) -> &'a Mutation {
        &self.order.write.mutation
    }

    fn text(&self, digest: &Digest) -> &'a str {
        &self.order.texts[digest]
    }

    /// A path within the repository.
    fn path(&self, rest: impl std::fmt::Display) -> String {
        format!("/repos/{}/{rest}", self.name)
    }
}
