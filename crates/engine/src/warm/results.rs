//! The results of checks, by all that they depend on. One is believed for a day.

use std::fs;
use std::path::PathBuf;

use patchwright_core::Digest;
use patchwright_core::evidence::{Run, Status};

use super::{DAY, RESULTS, Warmth, age};
use crate::repo::mirror::Mirror;

pub struct Results(PathBuf);

impl Warmth {
    pub fn results(&self, mirror: &Mirror) -> Results {
        Results(self.place(mirror).join(RESULTS))
    }
}

impl Results {
    pub fn find(&self, key: &Digest) -> Option<(Status, Run)> {
        let path = Some(self.0.join(key.as_str())).filter(|path| age(path) < DAY)?;
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    /// Its output must be in the store. One that is lost or torn is only run again.
    pub fn keep(&self, key: &Digest, status: Status, run: &Run) {
        let content = serde_json::to_vec(&(status, run)).expect("it has no maps");
        let _ = fs::create_dir_all(&self.0).and_then(|()| fs::write(self.0.join(key.as_str()), content));
    }
}
