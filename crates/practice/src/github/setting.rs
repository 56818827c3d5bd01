//! The setting of a story: users, repositories, Apps, rules, and what kind of GitHub this is.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use super::auth::{self, Installation};
use super::git::Bare;
use super::http::{Outcome, Response};
use super::server::Quota;
use super::state::{Permissions, Repo, State, now, random_hex};
use super::{App, Github, Rules};

/// Enough for every call that an App can make here.
pub const ALL_PERMISSIONS: &[(&str, &str)] = &[
    ("actions", "write"),
    ("checks", "write"),
    ("contents", "write"),
    ("issues", "write"),
    ("pull_requests", "write"),
    ("statuses", "read"),
    ("workflows", "write"),
];

impl State {
    fn add_repo(
        &mut self,
        name: &str,
        from: &Path,
        branch: &str,
        private: bool,
        parent: Option<usize>,
    ) -> Outcome<u64> {
        if name.split('/').count() != 2 || self.repos.iter().any(|repo| repo.name.eq_ignore_ascii_case(name)) {
            return Err(Response::error(422, "the name is taken, or is not OWNER/NAME"));
        }
        let id = 1_000 + self.repos.len() as u64;
        let git = Bare::create(self.directory.join(format!("{id}.git")), branch, parent.map(|_| from))?;
        git.fetch(from, &format!("refs/heads/{branch}:refs/heads/{branch}"))?;
        let (name, default_branch, branches) = (name.into(), branch.into(), git.branches()?);
        self.repos.push(Repo {
            id,
            name,
            private,
            parent,
            git,
            default_branch,
            branches,
            created: now(),
            ..Repo::default()
        });
        Ok(id)
    }
}

impl Github {
    /// Gives a token of theirs. Only a user who makes requests needs to be added.
    pub fn add_user(&self, login: &str) -> String {
        let token = format!("gho_{}", random_hex(18));
        self.lock().users.insert(token.clone(), login.into());
        token
    }

    /// A public repository that starts as one branch of a local one. Its owner is its admin. Gives its id.
    #[track_caller]
    pub fn create_repository(&self, name: &str, from: impl AsRef<Path>, branch: &str) -> u64 {
        let from = from.as_ref().canonicalize().expect("the local repository exists");
        let created = self.lock().add_repo(name, &from, branch, false, None);
        created.unwrap_or_else(|refusal| panic!("cannot create {name}: {}", refusal.message()))
    }

    #[track_caller]
    pub fn set_private(&self, repository: &str, private: bool) {
        self.configure(repository, |repo| repo.private = private);
    }

    #[track_caller]
    pub fn archive(&self, repository: &str) {
        self.configure(repository, |repo| repo.archived = true);
    }

    /// Nobody can see it any more, and its name is free.
    #[track_caller]
    pub fn delete_repository(&self, repository: &str) {
        self.uninstall_app(repository);
        self.configure(repository, |repo| {
            (repo.name, repo.private) = (format!("-/{}", repo.id), true);
            repo.former_names.clear();
            repo.roles.clear();
        });
    }

    /// GraphQL shows null for them from now on.
    pub fn delete_user(&self, login: &str) {
        self.lock().deleted_users.insert(login.into());
    }

    /// Gives the fork's name. It starts with the default branch alone.
    #[track_caller]
    pub fn fork(&self, repository: &str, owner: &str) -> String {
        self.tell(repository, |state, parent| {
            let repo = &state.repos[parent];
            let (name, from, branch) =
                (format!("{owner}/{}", repo.short_name()), repo.git.path.clone(), repo.default_branch.clone());
            state.add_repo(&name, &from, &branch, repo.private, Some(parent)).map(|_| name)
        })
    }

    /// `role` is `read`, `triage`, `write`, `maintain` or `admin`.
    #[track_caller]
    pub fn add_collaborator(&self, repository: &str, login: &str, role: &str) {
        assert!(["read", "triage", "write", "maintain", "admin"].contains(&role), "{role} is not a role");
        self.configure(repository, |repo| drop(repo.roles.insert(login.into(), role.into())));
    }

    /// The old name redirects, until another repository takes it.
    #[track_caller]
    pub fn rename(&self, repository: &str, to: &str) {
        self.configure(repository, |repo| repo.former_names.push(std::mem::replace(&mut repo.name, to.into())));
    }

    #[track_caller]
    pub fn set_rules(&self, repository: &str, branch: &str, rules: Rules) {
        let id = self.lock().next_id();
        self.configure(repository, |repo| drop(repo.rules.insert(branch.into(), (id, rules))));
    }

    #[track_caller]
    fn configure(&self, repository: &str, change: impl FnOnce(&mut Repo)) {
        self.tell(repository, |state, repo| {
            change(&mut state.repos[repo]);
            Ok(())
        });
    }

    /// The first is `patchwright`, the second `patchwright-2`.
    pub fn create_app(&self) -> App {
        auth::prepare_key();
        let mut state = self.lock();
        let name =
            if state.apps.is_empty() { "patchwright".into() } else { format!("patchwright-{}", state.apps.len() + 1) };
        state.add_app(&name, Value::Null)
    }

    /// Installs the newest App, with permissions like `("contents", "write")`, and gives the installation's id.
    /// An owner's repositories share one installation, so this sets the permissions for them all.
    #[track_caller]
    pub fn install_app(&self, repository: &str, permissions: &[(&str, &str)]) -> u64 {
        let granted = [("metadata", "read")].iter().chain(permissions);
        let permissions: Permissions = granted.map(|&(name, level)| (name.into(), level.into())).collect();
        self.tell(repository, |state, repo| {
            let app = state.apps.len().checked_sub(1).ok_or_else(|| Response::error(422, "there is no App yet"))?;
            let (id, account) = (state.next_id(), state.repos[repo].owner().to_owned());
            let known = state.installations.iter().position(|other| other.app == app && other.account == account);
            let known = known.map(|place| state.installations.remove(place));
            let (id, mut repos) = known.map_or((id, Default::default()), |known| (known.id, known.repos));
            repos.insert(repo);
            state.installations.push(Installation { id, app, account, repos, permissions });
            Ok(id)
        })
    }

    /// Takes the repository out of every installation and token.
    #[track_caller]
    pub fn uninstall_app(&self, repository: &str) {
        self.tell(repository, |state, repo| {
            let tokens = state.tokens.iter_mut().map(|token| &mut token.repos);
            for repos in tokens.chain(state.installations.iter_mut().map(|installation| &mut installation.repos)) {
                repos.remove(&repo);
            }
            Ok(())
        });
    }

    /// Every installation token issued so far gets 401 from now on.
    pub fn expire_tokens(&self) {
        self.lock().tokens.iter_mut().for_each(|token| token.expires = 0);
    }

    /// Starts every count again. The default is 5,000 an hour, with or without a token.
    pub fn set_rate_limit(&self, requests: u64, window: Duration) {
        self.lock().quota = Quota::new(requests, window.as_secs() as i64);
    }

    /// Without it `merge-async` answers 404, as on GitHub Enterprise Server.
    pub fn set_async_merge(&self, available: bool) {
        self.lock().lacks_async_merge = !available;
    }

    /// While held they stay `pending`. Otherwise each is finished before its first poll.
    pub fn hold_async_merges(&self, hold: bool) {
        self.lock().holds_async_merges = hold;
        if !hold {
            self.lock().finish_async_merges();
            self.announce_pushes();
        }
    }

    /// While hidden it is null or `UNKNOWN`, as when GitHub is still working it out.
    pub fn hide_mergeability(&self, hide: bool) {
        self.lock().hides_mergeability = hide;
    }

    /// Keeps no more exchanges and no answers to serve stale, for a server that runs for long.
    pub fn stop_recording(&self) {
        self.lock().is_forgetful = true;
    }
}
