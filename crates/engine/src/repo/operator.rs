//! Reads the operator's own checkout, and makes commits in their name. Nothing here changes it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use patchwright_core::{BranchName, CommitId, Problem, TreeId};

use patchwright_protocol::call::IDENTITY_VARIABLES;

use super::git::{Git, Invocation};
use super::mirror::Mirror;
use crate::failure::{Result, cannot};
use crate::machine::{read_optional, user_home};
use crate::process::Kind;

/// Long enough to type a passphrase into a dialog, or to touch a key.
const SIGNING_LIMIT: Duration = Duration::from_secs(60);

pub struct Repository {
    pub path: PathBuf,
    pub(super) git: Git,
    /// Those of git's identity variables that were set where the task was made.
    pub identity: BTreeMap<String, String>,
}

/// The operator's settings that decide what a checkout's files hold.
#[derive(Default)]
pub struct FileSettings {
    pub config: Vec<(String, String)>,
    pub exclude: Vec<u8>,
    pub attributes: Vec<u8>,
}

impl FileSettings {
    pub fn has_filters(&self) -> bool {
        self.config.iter().any(|(key, _)| key.starts_with("filter."))
    }
}

impl Repository {
    pub fn new(path: &Path, git: Git) -> Self {
        Self { path: path.into(), git, identity: BTreeMap::new() }
    }

    /// The checkout that holds `directory`.
    pub async fn discover(directory: &Path, git: Git) -> Result<Self> {
        let found = git.at(directory, Kind::Operator).args(["rev-parse", "--show-toplevel"]).output().await?.success();
        let place = directory.display();
        match found {
            Ok(top) => Ok(Self::new(Path::new(&top), git)),
            Err(complaint) if complaint.contains("not a git repository") => Err(Problem::new(
                format!("{place} is not in a git repository"),
                "go to your project or name it with --repo; `git init` and a first commit make a new one",
            )),
            Err(complaint) => Err(Problem::new(
                format!("{place} is not a git checkout: {complaint}"),
                "go to a checkout with files in it, or name one with --repo",
            )),
        }
    }

    pub(super) fn git(&self) -> Invocation<'_> {
        let identity = IDENTITY_VARIABLES.into_iter().filter_map(|name| Some((name, self.identity.get(name)?)));
        self.git.at(&self.path, Kind::Operator).envs(identity)
    }

    pub(super) fn reading(&self) -> String {
        format!("read {}", self.path.display())
    }

    pub async fn tip(&self, branch: &BranchName) -> Result<Option<CommitId>> {
        let tip =
            self.git().args(["rev-parse", "--quiet", "--verify", &branch.reference()]).ask(self.reading()).await?;
        tip.map(CommitId::try_from).transpose()
    }

    /// Whether the branch exists and has the commit in its history.
    pub async fn branch_holds(&self, branch: &BranchName, commit: &CommitId) -> Result<bool> {
        let Some(tip) = self.tip(branch).await? else { return Ok(false) };
        let exists = self.git().args(["cat-file", "-e", commit.as_str()]).ask(self.reading()).await?.is_some();
        let is_ancestor = self.git().args(["merge-base", "--is-ancestor", commit.as_str(), tip.as_str()]);
        Ok(exists && is_ancestor.ask(self.reading()).await?.is_some())
    }

    async fn symbolic(&self, name: &str, prefix: &str) -> Result<Option<BranchName>> {
        let target = self.git().args(["symbolic-ref", "--quiet", name]).ask(self.reading()).await?;
        Ok(target.and_then(|target| target.strip_prefix(prefix)?.parse().ok()))
    }

    /// The branch that is checked out. With a detached head, the default branch.
    pub async fn base_branch(&self) -> Result<BranchName> {
        if let Some(branch) = self.symbolic("HEAD", "refs/heads/").await? {
            let message = format!("{} has no commits on {branch} yet", self.path.display());
            let unborn = Problem::new(message, "make the first one: git add -A && git commit -m 'First commit'");
            return self.tip(&branch).await?.map(|_| branch).ok_or(unborn);
        }
        let listed =
            self.git().args(["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"]).run(self.reading()).await?;
        let branches: Vec<&str> = listed.lines().collect();
        let upstream =
            self.symbolic("refs/remotes/origin/HEAD", "refs/remotes/origin/").await?.map(|name| name.to_string());
        let only = branches.first().copied().filter(|_| branches.len() == 1);
        let default = [upstream.as_deref(), only, Some("main"), Some("master")]
            .into_iter()
            .flatten()
            .find(|name| branches.contains(name));
        let detached = || {
            Problem::new(
                format!("{} is on no branch", self.path.display()),
                "`git switch` to the one that the task should change",
            )
        };
        default.ok_or_else(detached)?.parse()
    }

    /// Refuses a branch that the checkout lacks.
    pub async fn existing_branch(&self, branch: &BranchName) -> Result<BranchName> {
        if self.tip(branch).await?.is_some() {
            return Ok(branch.clone());
        }
        let patterns = [format!("refs/remotes/{branch}"), format!("refs/remotes/*/{branch}")];
        let listed = self.git().args(["for-each-ref", "--format=%(refname:lstrip=2)"]).args(patterns);
        let hint = match listed.run(self.reading()).await?.lines().next() {
            Some(remote) => {
                let own = remote.split_once('/').map_or(remote, |(_, own)| own);
                format!("`git branch {own} {remote}` makes one from the remote's; then use --base {own}")
            }
            None => "`git branch` lists those that it has".into(),
        };
        Err(Problem::new(format!("{} has no branch {branch}", self.path.display()), hint))
    }

    /// Where `directory` is in the checkout. Empty for the top.
    pub fn folder_of(&self, directory: &Path) -> String {
        let directory = directory.canonicalize().unwrap_or_default();
        directory.strip_prefix(&self.path).ok().and_then(Path::to_str).unwrap_or_default().into()
    }

    /// From about 20,000 files.
    pub fn is_large(&self) -> bool {
        let index =
            git2::Repository::open(&self.path).ok().and_then(|objects| objects.path().join("index").metadata().ok());
        index.is_some_and(|index| index.len() > 2 << 20)
    }

    pub async fn has_uncommitted_changes(&self) -> bool {
        let status = self.git().args(["status", "--porcelain", "--ignore-submodules"]).run(self.reading()).await;
        status.is_ok_and(|changes| !changes.is_empty())
    }

    /// "Name <address>", or why git would refuse to commit.
    pub async fn identity(&self) -> Result<String> {
        let identity = self.git().args(["var", "GIT_COMMITTER_IDENT"]).output().await?.success();
        let person = identity.ok().and_then(|identity| identity.split_inclusive('>').next().map(str::to_owned));
        person.ok_or_else(|| {
            let hint = "git config --global user.name 'Your Name' && git config --global user.email you@example.com";
            Problem::new(format!("git does not know who you are in {}", self.path.display()), hint)
        })
    }

    pub async fn is_partial(&self) -> Result<bool> {
        Ok(self
            .git()
            .args(["config", "--get-regexp", r"^(remote\..*\.promisor|extensions\.partialclone)$"])
            .ask(self.reading())
            .await?
            .is_some())
    }

    pub async fn flag(&self, key: &str) -> Result<bool> {
        Ok(self
            .git()
            .args(["config", "--type=bool", "--get", key])
            .ask(self.reading())
            .await?
            .is_some_and(|value| value == "true"))
    }

    /// Where Git LFS keeps this checkout's content.
    pub async fn lfs_store(&self) -> Result<PathBuf> {
        let (named, common) = tokio::try_join!(
            self.git().args(["config", "--type=path", "--get", "lfs.storage"]).ask(self.reading()),
            self.git().args(["rev-parse", "--git-common-dir"]).run(self.reading()),
        )?;
        Ok(self.path.join(common).join(named.as_deref().unwrap_or("lfs")))
    }

    /// Resolved in the checkout, so that `includeIf` applies.
    pub async fn file_settings(&self) -> Result<FileSettings> {
        let keys = r"^(filter\.|core\.(autocrlf|eol|precomposeunicode|excludesfile|attributesfile)$)";
        let (listed, common) = tokio::try_join!(
            self.git().args(["config", "--null", "--get-regexp", keys]).ask(self.reading()),
            self.git().args(["rev-parse", "--git-common-dir"]).run(self.reading()),
        )?;
        let user = user_home();
        let shared =
            std::env::var_os("XDG_CONFIG_HOME").map_or_else(|| user.join(".config"), PathBuf::from).join("git");
        let (mut config, mut exclude, mut attributes) = (vec![], shared.join("ignore"), shared.join("attributes"));
        for entry in listed.unwrap_or_default().split_terminator('\0') {
            let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
            let file = || self.path.join(patchwright_core::settings::expand_home(value, &user));
            match key {
                "core.excludesfile" => exclude = file(),
                "core.attributesfile" => attributes = file(),
                // The engine does its work, since it would need the network and the operator's store.
                _ if key.starts_with("filter.lfs.") => {}
                _ => config.push((key.to_owned(), value.to_owned())),
            }
        }
        // An agent's sandbox gives root's files another owner, so its git would take each LFS file for changed.
        if rustix::process::geteuid().is_root() {
            config.push(("core.checkstat".into(), "minimal".into()));
        }
        let info = self.path.join(common).join("info");
        let join = |global: PathBuf, own: &str| {
            [global, info.join(own)].map(|path| read_optional(&path).unwrap_or_default()).join(&b'\n')
        };
        Ok(FileSettings { config, exclude: join(exclude, "exclude"), attributes: join(attributes, "attributes") })
    }

    /// Git runs in the checkout, for its identity and signer, and writes only to the mirror's objects.
    pub async fn commit(
        &self,
        mirror: &Mirror,
        tree: &TreeId,
        parents: &[CommitId],
        message: &str,
        on_signing: impl FnOnce(),
    ) -> Result<CommitId> {
        let signs = self.flag("commit.gpgSign").await?;
        signs.then(on_signing);
        let made = self
            .git()
            .envs([("GIT_OBJECT_DIRECTORY", mirror.objects())])
            .args(["-c", "core.fsync=loose-object", "-c", "i18n.commitEncoding=UTF-8", "commit-tree", tree.as_str()])
            .args(parents.iter().flat_map(|parent| ["-p", parent.as_str()]))
            .args(signs.then_some("--gpg-sign"))
            .input(message)
            .limit(SIGNING_LIMIT);
        match made.output().await?.success() {
            Ok(id) => id.try_into(),
            Err(complaint) if signs && !crate::machine::disk_is_full(&mirror.objects()) => Err(Problem::new(
                format!("the commit could not be signed: {}", complaint.trim()),
                "unlock your signing key (`ssh-add`, or sign anything once with gpg)",
            )),
            Err(complaint) => Err(cannot("make the commit", complaint)),
        }
    }
}
