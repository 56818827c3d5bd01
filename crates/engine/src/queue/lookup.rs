//! Finds the item that a person names, and what is set up for its repository.

use std::path::Path;

use patchwright_core::Problem;
use patchwright_core::link::Address;
use patchwright_core::queue::{ItemKey, Means, Place, Ranking, Snapshot};
use patchwright_core::remote::Remote;
use patchwright_core::settings::{Config, expand_home};

use crate::engine::Engine;
use crate::failure::Result;
use crate::github::place::remotes;
use crate::machine::user_home;
use crate::repo::operator::Repository;

impl Engine {
    /// `text` is a URL, `OWNER/NAME#12`, or a number: in the clone at `directory`, else wherever only one repository has it.
    pub(super) async fn look_up(&self, ranking: &Ranking, directory: &Path, text: &str) -> Result<Place> {
        let (address, number) = match text.trim().trim_start_matches('#').parse() {
            Ok(number) => {
                let clone = Repository::discover(directory, self.git(&self.stopping)).await;
                (
                    clone.ok().and_then(|clone| remotes(&clone.path).into_iter().next()).map(|(_, address)| address),
                    number,
                )
            }
            Err(_) => {
                let address: Address = text.parse()?;
                let unnumbered =
                    || Problem::new(format!("{text:?} has no number"), "give it as 12, OWNER/NAME#12 or a URL");
                let number = address.number.ok_or_else(unnumbered)?;
                (Some(address), number)
            }
        };
        let among = |is_it: &dyn Fn(&Address, &Remote) -> bool| -> Vec<&Snapshot> {
            let all = ranking.snapshots().iter().map(AsRef::as_ref);
            all.filter(|snapshot| address.as_ref().is_none_or(|address| is_it(address, &snapshot.remote))).collect()
        };
        let mut snapshots = among(&|address, remote| address.is_repository(&remote.host, &remote.name));
        // The list leaves the host out.
        if snapshots.is_empty() && text.matches('/').count() == 1 {
            snapshots = among(&|address, remote| address.is_repository(&address.host, &remote.name));
        }
        let found: Vec<_> = snapshots.iter().filter_map(|it| ranking.find(&ItemKey::new(&it.remote, number))).collect();
        match found[..] {
            [place] => Ok(place),
            [] => Err(Problem::new(
                format!("{} is not in the queue", text.trim()),
                format!(
                    "it may be closed, or new; `patchwright sync{}` reads it",
                    address.map(|it| format!(" {}", it.key())).unwrap_or_default()
                ),
            )),
            _ => Err(Problem::new(format!("more than one repository has {}", text.trim()), "give its URL")),
        }
    }

    pub(super) fn means(&self, config: &Config, remote: &Remote) -> Result<Means> {
        let (own, has_app) = (config.github(&remote.into())?, self.home.app(&remote.host).exists());
        let clone = own.path.map(|path| expand_home(&path, &user_home()).display().to_string());
        Ok(Means { has_app: has_app && !own.use_login, may_write: has_app || own.use_login, clone })
    }
}
