//! What is kept ready for a repository's next task: checkouts, the base's build output, and the results of checks.
//! All of it can be made again, so none of it is in the log.

pub mod cargo;
pub mod inputs;
pub mod results;
pub mod shelf;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use patchwright_core::Digest;
use patchwright_protocol::Home;

use self::shelf::Shelf;
use crate::machine::{discard, remove_tree};
use crate::repo::checkout::trash_directory;
use crate::repo::mirror::Mirror;

pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// For each repository. Each base branch, set of commands and toolchain has its own.
const MOST_SHELVES: usize = 5;
const RESULTS: &str = "results";

pub struct Warmth {
    directory: PathBuf,
    trash: PathBuf,
    shelves: Mutex<HashMap<PathBuf, Arc<Shelf>>>,
}

fn children(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn age(path: &Path) -> Duration {
    let modified = path.metadata().and_then(|file| file.modified());
    modified.map_or(Duration::MAX, |at| SystemTime::now().duration_since(at).unwrap_or_default())
}

impl Warmth {
    pub fn new(home: &Home) -> Arc<Self> {
        Arc::new(Self { directory: home.path().join("warm"), trash: trash_directory(home), shelves: Mutex::default() })
    }

    fn place(&self, mirror: &Mirror) -> PathBuf {
        self.directory.join(mirror.path().file_stem().unwrap_or_default())
    }

    /// `kind` covers all that its checkouts depend on, but for their commit.
    pub fn shelf(&self, mirror: &Mirror, kind: &Digest) -> Arc<Shelf> {
        self.shelf_at(self.place(mirror).join(kind.short()))
    }

    fn shelf_at(&self, path: PathBuf) -> Arc<Shelf> {
        let new = || Arc::new(Shelf::new(path.clone(), self.trash.clone()));
        self.shelves.lock().expect("not poisoned").entry(path.clone()).or_insert_with(new).clone()
    }

    /// Removes what has not been used within `limit`, and each repository's shelves beyond the newest few.
    pub fn expire(&self, limit: Duration) {
        for place in children(&self.directory) {
            let stale = children(&place.join(RESULTS)).filter(|path| age(path) > limit.min(DAY));
            stale.for_each(|path| drop(fs::remove_file(path)));
            let mut shelves: Vec<_> = children(&place).filter(|path| !path.ends_with(RESULTS)).collect();
            shelves.sort_by_cached_key(|path| age(path));
            for (index, path) in shelves.into_iter().enumerate() {
                let shelf = self.shelf_at(path.clone());
                if (index >= MOST_SHELVES || age(&path) >= limit)
                    && let Ok(_idle) = shelf.tending.try_lock()
                    && let Ok(_unread) = shelf.seeding.try_write()
                {
                    // A full disk has no room for the trash.
                    let _ = discard(&path, &self.trash).or_else(|_| remove_tree(&path));
                }
            }
        }
    }
}
