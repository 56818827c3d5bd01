//! Who the relay is to a repository, and the narrowest token for each use. Tokens are only ever in memory.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;
use std::time::Duration;

use patchwright_core::id::{HostName, RepositoryName};
use patchwright_core::remote::Writer;
use patchwright_core::{Digest, Problem, Timestamp};
use patchwright_github::api::{Answer, addressed, http_client, login_token};
use patchwright_github::model::User;
use patchwright_github::{Api, Failure, Host};
use patchwright_protocol::Home;
use patchwright_protocol::relay::{Access, ReadToken};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::app::{App, sign};
use crate::now;

/// Each with its level.
pub type Permissions = BTreeMap<&'static str, &'static str>;

const READABLE: [&str; 7] = ["actions", "checks", "contents", "issues", "metadata", "pull_requests", "statuses"];
const WRITABLE: [&str; 6] = ["actions", "checks", "contents", "issues", "pull_requests", "workflows"];
const PROOF_KEPT: Duration = Duration::from_secs(5 * 60);
/// A token with less time left could end in the middle of a long push.
const TOKEN_MARGIN: Duration = Duration::from_secs(15 * 60);

pub struct Credentials {
    pub home: Home,
    http: reqwest::Client,
    /// For writes alone, so that none meets a connection left idle by something else.
    pub sender: reqwest::Client,
    anonymous: Api,
    /// Proofs and installation tokens, by a digest of what they are for, each with the end of its use.
    kept: Mutex<HashMap<Digest, (SecretString, Timestamp)>>,
}

/// The App on one repository.
pub struct Installation {
    pub id: u64,
    pub writer: Writer,
    granted: BTreeMap<String, String>,
    /// Speaks as the App itself.
    app: Api,
}

pub enum Lookup {
    Installed(Installation),
    /// There is no App for the host, or it is not installed on the repository.
    Absent(Problem),
    /// There is an App, and it cannot be used.
    Broken(Problem),
}

#[derive(Deserialize)]
struct Minted {
    token: String,
    expires_at: Timestamp,
}

impl Installation {
    fn has(&self, permission: &str, level: &str) -> bool {
        self.granted.get(permission).is_some_and(|granted| level == "read" || granted != "read")
    }

    fn require(&self, permissions: &Permissions) -> Result<(), Problem> {
        let lacking = permissions.iter().find(|(name, level)| **name != "metadata" && !self.has(name, level));
        lacking.map_or(Ok(()), |(name, level)| {
            let message = format!("the App lacks the {name} permission at {level} level");
            Err(Problem::new(message, "add it in the App's settings on GitHub, and accept it for the installation"))
        })
    }
}

impl Credentials {
    pub fn new(home: Home) -> Result<Self, Problem> {
        let anonymous = Api::new(Host::named(&HostName::public()), None)?;
        Ok(Self { home, http: http_client()?, sender: http_client()?, anonymous, kept: Mutex::default() })
    }

    fn recall(&self, purpose: &Digest) -> Option<SecretString> {
        let mut kept = self.kept.lock().expect("not poisoned");
        kept.retain(|_, (_, until)| now() < *until);
        kept.get(purpose).map(|(token, _)| token.clone())
    }

    fn keep(&self, purpose: Digest, token: SecretString, until: Timestamp) -> SecretString {
        self.kept.lock().expect("not poisoned").insert(purpose, (token.clone(), until));
        token
    }

    /// After a 401.
    pub fn forget(&self, api: &Api) {
        let refused = api.token.as_ref().map(ExposeSecret::expose_secret);
        self.kept.lock().expect("not poisoned").retain(|_, (token, _)| Some(token.expose_secret()) != refused);
    }

    fn proof(&self, app: &App) -> Result<SecretString, Problem> {
        let key = app.key(&self.home)?;
        let purpose = Digest::of_value(&(app.id, key.expose_secret()));
        match self.recall(&purpose) {
            Some(proof) => Ok(proof),
            None => Ok(self.keep(purpose, sign(app.id, &key)?, now().plus(PROOF_KEPT))),
        }
    }

    /// Reads the App anew each time, so that set-up needs no restart.
    pub async fn look_up(&self, host: &HostName, name: &RepositoryName) -> Result<Lookup, Failure> {
        #[derive(Deserialize)]
        struct Found {
            id: u64,
            app_slug: Option<String>,
            permissions: BTreeMap<String, String>,
            suspended_at: Option<String>,
        }
        let app = App::find(&self.home, host).and_then(|app| app.map(|app| Ok((self.proof(&app)?, app))).transpose());
        let (proof, app) = match app {
            Ok(Some(app)) => app,
            Ok(None) => {
                let message = format!("no GitHub App is set up for {host}");
                return Ok(Lookup::Absent(Problem::new(message, "run `patchwright github setup`")));
            }
            Err(problem) => return Ok(Lookup::Broken(problem)),
        };
        let api = self.anonymous.with(Host::named(host), Some(proof));
        Ok(match api.find::<Found>(&format!("/repos/{name}/installation")).await {
            Ok(Some(Found { suspended_at: Some(_), .. })) => Lookup::Broken(Problem::new(
                format!("the App {} is suspended on {name}", app.slug),
                "unsuspend it in the owner's settings on GitHub",
            )),
            Ok(Some(found)) => {
                let writer = Writer::App { login: format!("{}[bot]", found.app_slug.unwrap_or(app.slug)) };
                Lookup::Installed(Installation { id: found.id, writer, granted: found.permissions, app: api })
            }
            Ok(None) => Lookup::Absent(Problem::new(
                format!("the App {} is not installed on {name}", app.slug),
                "install it there, from the App's settings on GitHub",
            )),
            Err(Failure::Refused { status: 401, message }) => {
                self.forget(&api);
                let hint = "check this machine's clock, or import a new key with `patchwright github setup --replace`";
                Lookup::Broken(Problem::new(format!("GitHub refused the App's key: {message}"), hint))
            }
            Err(failure) => return Err(failure),
        })
    }

    async fn mint(&self, installation: &Installation, scope: &Value) -> Result<Minted, Failure> {
        let url = format!("{}/app/installations/{}/access_tokens", installation.app.host.rest, installation.id);
        let request = addressed(self.http.post(url), installation.app.token.as_ref()).json(scope);
        Answer::read(request.send().await?).await?.json()
    }

    pub async fn scoped(
        &self,
        installation: &Installation,
        repositories: &[u64],
        permissions: &Permissions,
    ) -> Result<Api, Problem> {
        installation.require(permissions)?;
        let scope = json!({ "repository_ids": repositories, "permissions": permissions });
        let host = installation.app.host.clone();
        let purpose = Digest::of_value(&(&host.rest, installation.id, &installation.writer, &scope));
        let token = match self.recall(&purpose) {
            Some(token) => token,
            None => {
                let minted = self.mint(installation, &scope).await?;
                let life = minted.expires_at.since(now()).saturating_sub(TOKEN_MARGIN);
                self.keep(purpose, minted.token.into(), now().plus(life))
            }
        };
        Ok(self.anonymous.with(host, Some(token)))
    }

    /// The inner error says that `gh` is signed out.
    pub async fn login(
        &self,
        host: &HostName,
        account: Option<&str>,
    ) -> Result<Result<(Writer, Api), Problem>, Failure> {
        let signed_out = || {
            Problem::new(format!("`gh` is not signed in to {host}"), format!("run `gh auth login --hostname {host}`"))
        };
        let Some(token) = login_token(host, account).await else { return Ok(Err(signed_out())) };
        let api = self.anonymous.with(Host::named(host), Some(token));
        match api.get::<User>("/user").await {
            Ok(User { login }) => Ok(Ok((Writer::Login { login }, api))),
            Err(Failure::Refused { status: 401, .. }) => Ok(Err(signed_out())),
            Err(failure) => Err(failure),
        }
    }

    pub async fn access(
        &self,
        host: &HostName,
        name: &RepositoryName,
        as_login: bool,
        account: Option<&str>,
    ) -> Result<Access, Failure> {
        let none = |problem| Access { writer: Err(problem), may_write: vec![], reading: None };
        Ok(match self.look_up(host, name).await? {
            Lookup::Installed(installation) => Access {
                reading: Some(self.read_token(&installation, name).await?),
                may_write: WRITABLE
                    .into_iter()
                    .filter(|name| installation.has(name, "write"))
                    .map(From::from)
                    .collect(),
                writer: Ok(installation.writer),
            },
            Lookup::Absent(_) if as_login => match self.login(host, account).await? {
                Ok((writer, api)) => {
                    let repository: Value = api.get(&format!("/repos/{name}")).await?;
                    // Whoever can read a repository can comment there, and open a pull request from a fork.
                    let may_push = repository["permissions"]["push"] == true;
                    let may_write = if may_push { &WRITABLE[..] } else { &["issues", "pull_requests"] };
                    Access {
                        writer: Ok(writer),
                        may_write: may_write.iter().map(|name| name.to_string()).collect(),
                        reading: None,
                    }
                }
                Err(problem) => none(problem),
            },
            Lookup::Absent(problem) | Lookup::Broken(problem) => none(problem),
        })
    }

    /// Always a new one, since the engine asks again when its last one was refused.
    async fn read_token(&self, installation: &Installation, name: &RepositoryName) -> Result<ReadToken, Failure> {
        let readable = READABLE.into_iter().filter(|name| *name == "metadata" || installation.has(name, "read"));
        let permissions: Permissions = readable.map(|name| (name, "read")).collect();
        let by_name = json!({ "repositories": [name.name()], "permissions": permissions });
        let minted = match self.mint(installation, &by_name).await {
            // The repository was renamed. Only a token for the whole installation can follow its old name.
            Err(Failure::Refused { status: 422, .. }) => {
                let finder = self.mint(installation, &json!({ "permissions": { "metadata": "read" } })).await?;
                let finder = self.anonymous.with(installation.app.host.clone(), Some(finder.token.into()));
                let id = finder.repository(name).await?.id;
                self.mint(installation, &json!({ "repository_ids": [id], "permissions": permissions })).await?
            }
            minted => minted?,
        };
        Ok(ReadToken { token: minted.token, expires_at: minted.expires_at })
    }
}
