//! Checkouts of one kind that wait for a task. Each is made under another name, and moved into place when it is whole.
//! A seed holds what the contract's commands made from the base. Tasks get copies of it, and nothing goes back.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use patchwright_core::{CommitId, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, RwLock};

use super::{DAY, children};
use crate::failure::{Context, Result};
use crate::machine::{discard, unique_name};

const LABEL: &str = ".label.json";
const SPARE: &str = "spare-";
const DRAFT: &str = "draft-";

/// What a checkout on a shelf holds.
#[derive(Clone, Serialize, Deserialize)]
pub struct Label {
    pub commit: CommitId,
    /// It is a seed, or a copy of one.
    pub has_output: bool,
    /// Directories that their tools bring up to date, and so may stay when setup runs again.
    pub caches: Vec<String>,
    /// The checks have run on `commit`.
    pub is_built: bool,
    pub bytes: u64,
    /// When the first of its output was made. Versions that no lock file pins move on, and caches only grow.
    pub since: Timestamp,
    /// Its files are never flushed, so they count only until the machine restarts.
    pub boot: u64,
}

impl Label {
    pub fn new(commit: CommitId) -> Self {
        let (since, boot) = (crate::machine::now(), sysinfo::System::boot_time().unwrap_or(0));
        Self { commit, has_output: false, caches: vec![], is_built: false, bytes: 0, since, boot }
    }

    fn read(root: &Path) -> Option<Self> {
        let label: Self = serde_json::from_slice(&fs::read(root.join(LABEL)).ok()?).ok()?;
        let is_young = label.since > (SystemTime::now() - 7 * DAY).into();
        (is_young && sysinfo::System::boot_time().is_ok_and(|boot| label.boot.abs_diff(boot) < 5)).then_some(label)
    }
}

pub struct Shelf {
    directory: PathBuf,
    trash: PathBuf,
    /// Held by whoever adds to it.
    pub tending: Mutex<()>,
    /// Read while the seed is copied.
    pub seeding: RwLock<()>,
}

impl Shelf {
    pub(super) fn new(directory: PathBuf, trash: PathBuf) -> Self {
        Self { directory, trash, tending: Mutex::default(), seeding: RwLock::default() }
    }

    fn named(&self, prefix: &'static str) -> impl Iterator<Item = PathBuf> + use<> {
        children(&self.directory)
            .filter(move |path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(prefix)))
    }

    pub fn seed(&self) -> Option<(PathBuf, Label)> {
        let root = self.directory.join("seed");
        Label::read(&root).map(|label| (root, label))
    }

    pub fn spares(&self) -> usize {
        self.named(SPARE).filter(|root| Label::read(root).is_some()).count()
    }

    /// Moves a spare to `root`, which must not exist.
    pub fn take(&self, root: &Path) -> Option<Label> {
        self.named(SPARE).find_map(|spare| Label::read(&spare).filter(|_| fs::rename(&spare, root).is_ok()))
    }

    /// A place to make a checkout in, for the holder of `tending`. What earlier ones left goes.
    pub fn draft(&self) -> Result<PathBuf> {
        self.tidy();
        fs::create_dir_all(&self.directory).or_cannot("make a spare checkout")?;
        Ok(self.directory.join(format!("{DRAFT}{}", unique_name())))
    }

    pub fn tidy(&self) {
        let spoilt = self.named(SPARE).filter(|root| Label::read(root).is_none());
        self.named(DRAFT).chain(spoilt).for_each(|root| drop(discard(&root, &self.trash)));
    }

    /// Whether another `bytes` would leave the disk with as much again, and a margin.
    pub fn has_room_for(&self, bytes: u64) -> bool {
        let disk = self.directory.ancestors().find_map(|path| rustix::fs::statvfs(path).ok());
        disk.is_some_and(|disk| disk.f_bavail * disk.f_frsize > 2 * bytes + (2 << 30))
    }

    fn put(&self, draft: &Path, label: &Label, name: &str) -> Result<()> {
        fs::write(draft.join(LABEL), serde_json::to_vec(label).expect("it has no maps"))
            .and_then(|()| fs::rename(draft, self.directory.join(name)))
            .or_cannot("keep a spare checkout")
    }

    pub fn add_spare(&self, draft: &Path, label: &Label) -> Result<()> {
        self.put(draft, label, &format!("{SPARE}{}", unique_name()))
    }

    pub async fn replace_seed(&self, draft: &Path, label: &Label) -> Result<()> {
        let _unread = self.seeding.write().await;
        let mut old = self.named(SPARE).chain([self.directory.join("seed")]);
        old.try_for_each(|root| discard(&root, &self.trash)).or_cannot("replace the base's build")?;
        self.put(draft, label, "seed")
    }
}
