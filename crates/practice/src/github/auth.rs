//! Who is calling, and what they may do.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use rsa::pkcs1::{EncodeRsaPrivateKey, EncodeRsaPublicKey, LineEnding};
use serde_json::Value;

use super::http::{Outcome, Request, Response};
use super::state::{App, Permissions, State, now, random_hex};

/// Every App in a process has the same key, since making one is slow.
static KEY: LazyLock<(String, DecodingKey)> = LazyLock::new(|| {
    let key = rsa::PrivateKey::new(&mut getrandom::SysRng, 2048).expect("the system has randomness");
    let public = key.to_public_key().to_pkcs1_der().expect("a new key encodes");
    let pem = key.to_pkcs1_pem(LineEnding::LF).expect("a new key encodes");
    (pem.to_string(), DecodingKey::from_rsa_der(public.as_bytes()))
});

/// Makes the key if nobody has, so that it is not made under the lock.
pub fn prepare_key() {
    LazyLock::force(&KEY);
}

/// Of one App on one account.
#[derive(Clone)]
pub struct Installation {
    pub id: u64,
    pub app: usize,
    pub account: String,
    pub repos: BTreeSet<usize>,
    pub permissions: Permissions,
}

#[derive(Clone)]
pub struct Token {
    pub secret: String,
    pub installation: u64,
    pub app: App,
    pub repos: BTreeSet<usize>,
    pub permissions: Permissions,
    pub expires: i64,
}

#[derive(Clone)]
pub enum Caller {
    Anonymous,
    User(String),
    /// An App as itself, by its JWT.
    App(usize),
    Installation(Box<Token>),
}

impl Caller {
    /// Empty for those who cannot write.
    pub fn login(&self) -> String {
        match self {
            Self::User(login) => login.clone(),
            Self::Installation(token) => token.app.login(),
            Self::Anonymous | Self::App(_) => String::new(),
        }
    }
}

/// What a call needs. Any one of the permissions will do.
#[derive(Clone, Copy)]
pub enum Need {
    Read(&'static [&'static str]),
    Write(&'static [&'static str]),
    /// A write that any user who can read may make, such as a comment.
    Take(&'static [&'static str]),
}

pub fn grants(permissions: &Permissions, name: &str, level: &str) -> bool {
    permissions.get(name).is_some_and(|held| held == "write" || held == level)
}

impl State {
    pub fn add_app(&mut self, name: &str, manifest: Value) -> App {
        let slug = name.to_lowercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
        let (id, client_id) = (4_000 + self.apps.len() as u64, format!("Iv23{}", random_hex(8)));
        let app = App { id, slug, client_id, pem: KEY.0.clone(), manifest };
        self.apps.push(app.clone());
        app
    }

    pub fn identify(&self, request: &Request) -> Outcome<Caller> {
        let Some(header) = request.header("authorization") else { return Ok(Caller::Anonymous) };
        let bad = || Response::error(401, "Bad credentials");
        let (scheme, given) = header.split_once(' ').ok_or_else(bad)?;
        let secret = match scheme.to_lowercase().as_str() {
            "bearer" if given.starts_with("eyJ") => return self.check_jwt(given).map(Caller::App),
            "bearer" | "token" => given.to_owned(),
            "basic" => {
                let pair = BASE64_STANDARD.decode(given).map_err(|_| bad())?;
                String::from_utf8_lossy(&pair).split_once(':').ok_or_else(bad)?.1.to_owned()
            }
            _ => return Err(bad()),
        };
        let token = self.tokens.iter().find(|token| token.secret == secret && token.expires > now());
        let installation = token.map(|token| Caller::Installation(Box::new(token.clone())));
        installation.or_else(|| self.users.get(&secret).cloned().map(Caller::User)).ok_or_else(bad)
    }

    fn check_jwt(&self, jwt: &str) -> Outcome<usize> {
        let refuse = |why: &str| Response::error(401, why);
        let mut signature_only = Validation::new(Algorithm::RS256);
        signature_only.validate_exp = false;
        let decoded = jsonwebtoken::decode::<Value>(jwt, &KEY.1, &signature_only);
        let claims = decoded.map_err(|_| refuse("A JSON web token could not be decoded"))?.claims;
        if claims["iat"].as_i64().is_none_or(|issued| issued > now()) {
            return Err(refuse("'Issued at' claim ('iat') must be an Integer representing a time in the past"));
        }
        match claims["exp"].as_i64().unwrap_or(0).saturating_sub(now()) {
            ..=0 => {
                return Err(refuse(
                    "'Expiration time' claim ('exp') must be a numeric value representing the future time",
                ));
            }
            601.. => return Err(refuse("'Expiration time' claim ('exp') is too far in the future")),
            _ => {}
        }
        let issuer = claims["iss"].as_str().map_or_else(|| claims["iss"].to_string(), String::from);
        let app = self.apps.iter().position(|app| app.client_id == issuer || app.id.to_string() == issuer);
        app.ok_or_else(|| refuse("Integration not found"))
    }

    /// A private repository does not exist for those who cannot see it.
    pub fn permit(&self, caller: &Caller, repo: usize, need: Need) -> Outcome<()> {
        let (names, level) = match need {
            Need::Read(names) => (names, "read"),
            Need::Write(names) | Need::Take(names) => (names, "write"),
        };
        let repository = &self.repos[repo];
        let is_member = match caller {
            Caller::App(_) => return Err(Response::error(401, "Bad credentials")),
            Caller::Anonymous => false,
            Caller::User(login) => repository.role(login).is_some(),
            Caller::Installation(token) => token.repos.contains(&repo),
        };
        match (caller, need) {
            _ if repository.private && !is_member => Err(Response::not_found()),
            (_, Need::Read(_)) if !repository.private => Ok(()),
            (Caller::Installation(token), _) => {
                if is_member && names.iter().any(|name| grants(&token.permissions, name, level)) {
                    return Ok(());
                }
                let accepted: Vec<_> = names.iter().map(|name| format!("{name}={level}")).collect();
                let refusal = Response::error(403, "Resource not accessible by integration");
                Err(refusal.with("x-accepted-github-permissions", accepted.join("; ")))
            }
            (Caller::User(login), Need::Write(_)) if !repository.has_writer(login) => {
                Err(Response::error(403, "Must have push access to repository"))
            }
            (Caller::User(_), _) => Ok(()),
            _ => Err(Response::error(401, "Requires authentication")),
        }
    }

    /// Like `Need::Write`, but a user may also change what they opened.
    pub fn permit_author(
        &self,
        caller: &Caller,
        repo: usize,
        number: u64,
        names: &'static [&'static str],
    ) -> Outcome<()> {
        let is_author = self.repos[repo].issue(number).is_ok_and(|issue| issue.author == caller.login());
        self.permit(caller, repo, if is_author { Need::Take(names) } else { Need::Write(names) })
    }

    /// For a merge that brings what `head` has beyond `base`.
    pub fn permit_workflows(&self, caller: &Caller, repo: usize, base: &str, head: &str) -> Outcome<()> {
        let is_narrow =
            matches!(caller, Caller::Installation(token) if !grants(&token.permissions, "workflows", "write"));
        if is_narrow
            && self.repos[repo]
                .git
                .changes(base, head)?
                .iter()
                .any(|change| change.path.starts_with(".github/workflows/"))
        {
            return Err(Response::error(
                403,
                "refusing to allow a GitHub App to create or update workflow without `workflows` permission",
            ));
        }
        Ok(())
    }

    /// The branches of a fork that a user may push to as a maintainer of a pull request's base.
    pub fn open_to_maintainer(&self, caller: &Caller, fork: usize) -> Vec<String> {
        let maintained = self.repos.iter().filter(|repo| repo.has_writer(&caller.login()));
        let pulls = maintained.flat_map(|repo| repo.pulls.values());
        pulls
            .filter(|pull| pull.source == fork && pull.open && pull.maintainer_can_modify)
            .map(|pull| pull.branch.clone())
            .collect()
    }
}
