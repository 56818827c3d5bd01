//! The engine's side of GitHub. It reads; every write goes to the relay.

pub mod errand;
pub mod intake;
pub mod merging;
pub mod place;
pub mod pull;
mod relay;
pub mod seen;
pub mod words;

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use patchwright_core::Problem;
use patchwright_core::id::{HostName, RepositoryName};
use patchwright_core::link::Address;
use patchwright_core::preview::Action;
use patchwright_core::remote::{Mutation, Remote, Write, Writer};
use patchwright_core::settings::GithubSettings;
use patchwright_github::api::login_token;
use patchwright_github::model::Repository;
use patchwright_github::{Api, Host};
use patchwright_protocol::queue::GhVariables;
use patchwright_protocol::relay::{Access, Reply, Request};

pub use self::relay::Relay;
use crate::engine::Engine;
use crate::failure::{Result, cannot};
use crate::settings::Settings;

/// Well within a token's hour, and soon enough to notice a new installation.
const KEPT_FOR: Duration = Duration::from_secs(10 * 60);
/// A sync keeps a token for most of its hour, since ETags go with it.
const KEPT_FOR_SYNC: Duration = Duration::from_secs(50 * 60);

#[derive(Default)]
pub struct Github {
    pub relay: Relay,
    /// Holds the connections. It is made on first use, since loading certificates takes time.
    client: OnceLock<Api>,
    known: Mutex<HashMap<String, (Instant, Reach)>>,
    /// Those of the last client that asked for a sync.
    variables: Mutex<GhVariables>,
}

impl Github {
    fn api(&self, host: &HostName, token: Option<String>) -> Result<Api> {
        if self.client.get().is_none() {
            let _ = self.client.set(Api::new(Host::named(host), None)?);
        }
        Ok(self.client.get().expect("set above").with(Host::named(host), token.map(From::from)))
    }

    pub fn hold_variables(&self, variables: GhVariables) {
        *self.variables.lock().expect("not poisoned") = variables;
    }

    /// The client's, else the engine's own.
    fn variable(&self, read: impl Fn(&GhVariables) -> Option<String>) -> Option<String> {
        read(&self.variables.lock().expect("not poisoned")).or_else(|| read(&GhVariables::from_environment()))
    }

    pub fn default_host(&self) -> Option<String> {
        self.variable(|variables| variables.host.clone())
    }

    /// Reads as the operator, or as anybody if they are not signed in. An `account` is always one that `gh` has stored.
    pub async fn login(&self, host: &HostName, account: Option<&str>) -> Result<Api> {
        let mut api =
            self.api(host, self.variable(|variables| variables.token_for(host)).filter(|_| account.is_none()))?;
        if api.token.is_none() {
            api.token = login_token(host, account).await;
        }
        Ok(api)
    }

    fn known(&self, address: &Address, within: Duration) -> Option<Reach> {
        let known = self.known.lock().expect("not poisoned").get(&address.key()).cloned();
        known.filter(|(since, _)| since.elapsed() < within).map(|(_, reach)| reach)
    }
}

/// What can be done with one repository.
#[derive(Clone)]
pub struct Reach {
    pub api: Api,
    /// Or why nothing can be written.
    pub writer: Result<Writer>,
    pub may_write: Vec<String>,
}

impl Engine {
    /// As it was found within the last minutes. Use it for reading again and again, since it keeps the ETags.
    pub async fn reach(&self, address: &Address, settings: &Settings) -> Result<Reach> {
        match self.github.known(address, KEPT_FOR) {
            Some(reach) => Ok(reach),
            None => self.reach_anew(address, settings).await,
        }
    }

    /// With the App's read-only token, if the App is installed on the repository.
    pub async fn app_reader(&self, address: &Address, settings: &Settings, is_anew: bool) -> Result<Option<Api>> {
        let is_apps = |reach: &Reach| matches!(reach.writer, Ok(Writer::App { .. }));
        let reach = match self.github.known(address, KEPT_FOR_SYNC).filter(|reach| !is_anew && is_apps(reach)) {
            Some(reach) => reach,
            None => self.reach_anew(address, settings).await?,
        };
        Ok(is_apps(&reach).then_some(reach.api))
    }

    /// Reads with the App's read-only token, else with the operator's `gh` login, else as anybody.
    pub async fn reach_anew(&self, address: &Address, settings: &Settings) -> Result<Reach> {
        let GithubSettings { use_login: as_login, account, .. } = settings.config.github(address)?;
        let Access { writer, may_write, reading } = if self.may_write_to(address, settings)? {
            let request = Request::Access {
                host: address.host.clone(),
                name: address.name.clone(),
                as_login,
                account: account.clone(),
            };
            match self.github.relay.ask(self, |_| request).await? {
                Reply::Access(access) => access,
                Reply::Error(problem) => return Err(problem),
                Reply::Settled(_) | Reply::Noted => {
                    return Err(cannot("ask the relay", "it answered another question"));
                }
            }
        } else {
            let host = if address.host.is_public() { String::new() } else { format!(" --host {}", address.host) };
            let hint = format!(
                "run `patchwright github setup{host}`; or, to write as yourself, `patchwright repo add {} --use-login`",
                address.key()
            );
            Access {
                writer: Err(Problem::new(format!("no GitHub App is set up for {}", address.host), hint)),
                may_write: vec![],
                reading: None,
            }
        };
        let api = match reading {
            Some(reading) => self.github.api(&address.host, Some(reading.token))?,
            None => self.github.login(&address.host, account.as_deref()).await?,
        };
        let reach = Reach { api, writer, may_write };
        self.github.known.lock().expect("not poisoned").insert(address.key(), (Instant::now(), reach.clone()));
        Ok(reach)
    }

    /// Whether the operator has set anything up for it. This asks nobody.
    pub fn may_write_to(&self, address: &Address, settings: &Settings) -> Result<bool> {
        Ok(self.home.app(&address.host).exists() || settings.config.github(address)?.use_login)
    }
}

impl Reach {
    /// By its present name, if it was renamed.
    pub async fn repository(&self, address: &Address) -> Result<(Remote, Repository)> {
        let found = self.api.repository(&address.name).await.map_err(|failure| match failure.is_not_found() {
            true => Problem::new(
                format!("{} does not exist, or is private and cannot be read", address.key()),
                "check the name; for a private one, install your App on it or run `gh auth login`",
            ),
            false => failure.into(),
        })?;
        Ok((Remote { host: address.host.clone(), name: found.full_name.clone(), id: found.id }, found))
    }

    /// Refuses a repository that has taken over the name.
    pub async fn confirm(&self, remote: &Remote) -> Result<(Remote, Repository)> {
        let (found, repository) = self.repository(&remote.into()).await?;
        let another = || {
            Problem::new(
                format!("{remote} is now another repository than when the task began"),
                "cancel the task, and start a new one",
            )
        };
        (found.id == remote.id).then_some((found, repository)).ok_or_else(another)
    }

    pub fn write(&self, remote: &Remote, mutation: Mutation, repeat: u32) -> Result<Action> {
        Ok(Action::Github(Box::new(Write { remote: remote.clone(), writer: self.writer.clone()?, mutation, repeat })))
    }

    pub fn may(&self, permission: &str) -> bool {
        self.may_write.iter().any(|granted| granted == permission)
    }

    /// What the sheet must say if this cannot work.
    pub fn warning(&self, mutation: &Mutation) -> Option<String> {
        let lacks = |name: &&&str| matches!(self.writer, Ok(Writer::App { .. })) && !self.may(name);
        let missing = mutation.permissions().iter().find(lacks)?;
        Some(format!(
            "the App lacks the `{missing}` permission, so GitHub will refuse this: {mutation}. Grant it in the App's settings first"
        ))
    }

    /// Whether this person may push. GitHub tells only those who may push themselves.
    pub async fn is_writer(&self, name: &RepositoryName, login: &str) -> Result<Option<bool>> {
        if self.api.token.is_none() {
            return Ok(None);
        }
        let path = format!("/repos/{name}/collaborators/{}/permission", patchwright_github::api::escape(login));
        match self.api.get::<serde_json::Value>(&path).await {
            Ok(answer) => Ok(Some(matches!(answer["permission"].as_str(), Some("admin" | "write")))),
            Err(patchwright_github::Failure::Refused { status: 403, .. }) => Ok(None),
            Err(failure) if failure.is_not_found() => Ok(Some(false)),
            Err(failure) => Err(failure.into()),
        }
    }
}
