//! A task's checkouts. Each has a small git directory of its own that borrows the mirror's objects, so tasks
//! share no lock and no ref, and a sandbox needs to write none of the mirror.

use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use git2::{ObjectFormat, Repository as Objects};
use patchwright_core::{BranchName, CommitId, TaskId};
use patchwright_protocol::Home;

use super::git::{Git, Invocation, NO_SETTINGS, QUIET};
use super::mirror::{Mirror, TAGS};
use super::operator::FileSettings;
use super::text;
use crate::failure::{Context, Result, blocking};
use crate::machine::{discard, remove_tree};
use crate::process::Kind;
use crate::sandbox::Jail;
use crate::sandbox::toolchains::Toolchains;

/// Left by running tests, in repositories that forget to ignore them.
pub(super) const LITTER: &str = "__pycache__/\n.pytest_cache/\nnode_modules/\n.DS_Store\n";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// For planning and review. Nothing but the engine ever writes to it.
    Read,
    /// The agent's worktree.
    Work,
    /// Made anew for each verification, so nothing from the agent or an earlier round can forge a pass.
    Check,
    /// The same for the base, with or without the change's tests.
    Trial,
}

#[derive(Clone)]
pub struct Checkout {
    pub purpose: Purpose,
    pub root: PathBuf,
    /// Named like the operator's checkout, since some builds read that name.
    pub files: PathBuf,
    pub mirror: Mirror,
    trash: PathBuf,
}

pub fn tasks_directory(home: &Home) -> PathBuf {
    home.path().join("tasks")
}

pub fn trash_directory(home: &Home) -> PathBuf {
    home.path().join("trash")
}

impl Checkout {
    pub fn new(home: &Home, task: &TaskId, repository: &Path, purpose: Purpose, mirror: Mirror) -> Self {
        let root = tasks_directory(home).join(task.as_str()).join(format!("{purpose:?}").to_lowercase());
        let name = repository.file_name().unwrap_or_default().to_string_lossy().replace(char::is_control, "_");
        let name = Some(name.trim_start_matches('.')).filter(|name| !name.is_empty()).unwrap_or("files");
        Self { purpose, files: root.join(name), root, mirror, trash: trash_directory(home) }
    }

    /// One like it at another place.
    pub fn at(&self, root: PathBuf, purpose: Purpose) -> Self {
        Self { purpose, files: root.join(self.files.file_name().unwrap_or_default()), root, ..self.clone() }
    }

    pub fn git_directory(&self) -> PathBuf {
        self.root.join(".git-dir")
    }

    /// The `HOME` of its commands, where their caches go.
    pub fn scratch(&self) -> PathBuf {
        self.root.join(".home")
    }

    pub(super) fn staging(&self) -> PathBuf {
        self.root.join(".staging")
    }

    /// Git's first arguments. It never looks at the `.git` file, which is among the files.
    pub fn git_arguments(&self) -> Vec<String> {
        let paths =
            [format!("--git-dir={}", self.git_directory().display()), format!("--work-tree={}", self.files.display())];
        paths.into_iter().chain(QUIET.map(String::from)).collect()
    }

    /// What a command in this checkout may see.
    pub fn jail(&self, toolchains: &Toolchains, network: bool) -> Jail {
        let own = [self.files.clone(), self.git_directory(), self.mirror.objects()];
        // The operator's own git follows this file. A link in its place would bring the link's target into the jail.
        let pointer =
            Some(self.files.join(".git")).filter(|path| path.symlink_metadata().is_ok_and(|file| file.is_file()));
        let readable = toolchains.readable.iter().cloned().chain(own).chain(pointer).collect();
        let writable =
            [self.scratch()].into_iter().chain((self.purpose != Purpose::Read).then(|| self.files.clone())).collect();
        Jail {
            readable,
            writable,
            hidden: toolchains.hidden.clone(),
            network,
            root: Some(self.root.clone()),
            ..Jail::default()
        }
    }

    /// Lays it out for `commit`, with `base` under the base branch's name for the agent to compare with.
    pub async fn begin(&self, settings: FileSettings, commit: &CommitId, base: (&BranchName, &CommitId)) -> Result<()> {
        let this = self.clone();
        blocking(move || this.lay_out(&settings).or_cannot("make a checkout")).await?;
        self.set_branch(base.0, base.1)?;
        self.set_head(None, commit)
    }

    /// Without filters git starts no program. Only the engine and the base's own commands have touched these files.
    fn git<'a>(&self, git: &'a Git) -> Invocation<'a> {
        git.at(&self.files, Kind::Internal).envs(NO_SETTINGS).args(self.git_arguments())
    }

    /// Only for a checkout without filters.
    pub async fn fill(&self, git: &Git, commit: &CommitId) -> Result<()> {
        let switch = self.git(git).args(["-c", "checkout.workers=0", "read-tree", "--reset", "-u", commit.as_str()]);
        switch.run(format!("check out {}", commit.short())).await.map(drop)
    }

    /// For one that holds exactly `from`: it looks only at the files that differ. It fails if anything is in their way.
    pub async fn advance(&self, git: &Git, from: &CommitId, to: &CommitId) -> bool {
        let switch = self.git(git).args(["read-tree", "-m", "-u", from.as_str(), to.as_str()]);
        switch.output().await.is_ok_and(|output| output.code == Some(0))
    }

    /// Makes git trust its index after files were written or copied. Only for a checkout without filters.
    pub async fn settle(&self, git: &Git) -> Result<()> {
        self.git(git).args(["update-index", "-q", "--refresh"]).run("read a checkout").await.map(drop)
    }

    /// Not where there is build output, which tools compare with these times.
    pub async fn backdate(&self) -> Result<()> {
        self.with("date the files", backdate).await
    }

    /// What git does not track, ignored or not. A directory stands for all that is in it.
    pub async fn untracked(&self, git: &Git) -> Result<Vec<String>> {
        let listed = self.git(git).args(["ls-files", "-z", "--others", "--directory"]).run("read a checkout").await?;
        Ok(listed.split_terminator('\0').map(|path| path.trim_end_matches('/').into()).collect())
    }

    pub async fn has_edits(&self) -> Result<bool> {
        self.with("read a checkout", |objects| {
            let diff = objects.diff_index_to_workdir(None, Some(git2::DiffOptions::new().ignore_submodules(true)))?;
            Ok(diff.deltas().len() > 0)
        })
        .await
    }

    fn lay_out(&self, settings: &FileSettings) -> Result<(), Box<dyn std::error::Error>> {
        let (git, mirror) = (self.git_directory(), super::open(self.mirror.path())?);
        remove_tree(&git.join("refs"))?;
        for directory in [
            git.join("objects/info"),
            git.join("refs"),
            git.join("info"),
            self.files.clone(),
            self.scratch().join("tmp"),
        ] {
            fs::create_dir_all(directory)?;
        }
        for stale in [git.join("index.lock"), self.files.join(".git")] {
            let _ = fs::remove_file(stale);
        }
        let mut config = String::from("[core]\nbare = false\n");
        if mirror.object_format() == ObjectFormat::Sha256 {
            config += "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n";
        }
        if git.join("INFO").exists() {
            config += "[core]\nignorecase = true\n";
        }
        fs::write(git.join("config"), config)?;
        let mut config = git2::Config::open(&git.join("config"))?;
        settings.config.iter().try_for_each(|(key, value)| config.set_str(key, value))?;

        // Builds take their version from tags.
        let mut tags = String::new();
        for tag in mirror.references_glob(&format!("{TAGS}*"))?.flatten() {
            tags.extend(tag.target().map(|id| format!("{id} refs/tags/{}\n", text(&tag.name_bytes()[TAGS.len()..]))));
        }
        fs::write(git.join("packed-refs"), tags)?;
        if mirror.is_shallow() {
            fs::copy(self.mirror.path().join("shallow"), git.join("shallow"))?;
        }
        fs::write(git.join("objects/info/alternates"), [self.mirror.objects().as_os_str().as_bytes(), b"\n"].concat())?;
        fs::write(git.join("info/exclude"), [LITTER.as_bytes(), &settings.exclude, b"\n"].concat())?;
        fs::write(git.join("info/attributes"), &settings.attributes)?;
        Ok(writeln!(fs::File::create_new(self.files.join(".git"))?, "gitdir: {}", git.display())?)
    }

    pub fn replace(&self, name: &str, content: &str) -> Result<()> {
        let (path, new) = (self.git_directory().join(name), self.git_directory().join("new"));
        let parent = fs::create_dir_all(path.parent().expect("inside the git directory"));
        parent
            .and_then(|()| fs::write(&new, content))
            .and_then(|()| fs::rename(&new, &path))
            .or_cannot("update a checkout")
    }

    pub fn set_branch(&self, branch: &BranchName, commit: &CommitId) -> Result<()> {
        self.replace(&branch.reference(), &format!("{commit}\n"))
    }

    /// For the agent and the operator to look at. The engine itself never reads these refs.
    pub fn set_head(&self, branch: Option<&BranchName>, commit: &CommitId) -> Result<()> {
        let Some(branch) = branch else { return self.replace("HEAD", &format!("{commit}\n")) };
        self.set_branch(branch, commit)?;
        self.replace("HEAD", &format!("ref: {}\n", branch.reference()))
    }

    /// Runs libgit2 on the checkout. Unlike git it starts no programs, so it may read the files outside a sandbox.
    pub async fn with<T: Send + 'static>(
        &self,
        what: &'static str,
        work: impl FnOnce(&Objects) -> Result<T, git2::Error> + Send + 'static,
    ) -> Result<T> {
        let (git, files) = (self.git_directory(), self.files.clone());
        let open = move || {
            let mut objects = super::open(git)?;
            objects.set_workdir(&files, false)?;
            work(&objects)
        };
        blocking(move || open().or_cannot(what)).await
    }

    /// Whether its files are gone, as when the operator has freed the space by hand.
    pub fn is_lost(&self) -> bool {
        let is_empty = fs::read_dir(&self.files).map_or(true, |mut entries| entries.next().is_none());
        is_empty && self.files.symlink_metadata().map_or(true, |found| found.is_dir())
    }

    pub fn discard(&self) -> Result<()> {
        discard(&self.root, &self.trash).or_cannot("remove a checkout")
    }

    /// Deletes in place, which works on a full disk too.
    pub async fn remove(&self) -> Result<()> {
        let root = self.root.clone();
        blocking(move || remove_tree(&root).or_cannot(format!("remove {}", root.display()))).await
    }
}

/// Git distrusts a file from the same second as its index. It would read each again for every `git status`, and a
/// commit would store each anew, since it cannot touch the mirror's copy from the sandbox.
fn backdate(objects: &Objects) -> Result<(), git2::Error> {
    let (files, then) = (objects.workdir().expect("set by `with`"), SystemTime::now() - Duration::from_secs(2));
    for entry in objects.index()?.iter() {
        let path = files.join(std::ffi::OsStr::from_bytes(&entry.path));
        // Where case is ignored, the path can run through another entry's link, and so out of the checkout.
        let is_own = |file: &fs::Metadata| file.is_file() && file.ino() as u32 == entry.ino;
        if path.symlink_metadata().is_ok_and(|file| is_own(&file) && file.modified().is_ok_and(|at| at > then)) {
            // A failure costs only time.
            let _ = fs::File::open(path).and_then(|file| file.set_modified(then));
        }
    }
    Ok(())
}
