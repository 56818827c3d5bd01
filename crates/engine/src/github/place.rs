//! Ties a repository on GitHub to a place on this machine: the operator's clone, or a stand-in for one.

use std::path::{Path, PathBuf};

use patchwright_core::Problem;
use patchwright_core::link::Address;
use patchwright_core::settings::{GithubSettings, expand_home};
use patchwright_github::Host;
use patchwright_protocol::call::AddRepository;
use patchwright_protocol::view::RepositoryView;

use crate::engine::Engine;
use crate::failure::{Context, Result};
use crate::machine::user_home;
use crate::repo::operator::Repository;
use crate::settings::{Settings, edit_config, read_config};

/// A checkout's remotes that could be on GitHub: `upstream` first, then `origin`.
pub fn remotes(checkout: &Path) -> Vec<(String, Address)> {
    let read = || {
        let (config, mut found) = (git2::Repository::open(checkout)?.config()?, vec![]);
        config.entries(Some(r"^remote\..*\.url$"))?.for_each(|entry| {
            let name = String::from_utf8_lossy(entry.name_bytes())
                .trim_start_matches("remote.")
                .trim_end_matches(".url")
                .to_owned();
            let url = if entry.has_value() { String::from_utf8_lossy(entry.value_bytes()) } else { "".into() };
            // Without a colon it is a path.
            found.extend(url.parse().ok().filter(|_| url.contains(':')).map(|address| (name, address)));
        })?;
        Ok::<_, git2::Error>(found)
    };
    let mut found = read().unwrap_or_default();
    found.sort_by_key(|(name, _)| (name != "upstream", name != "origin"));
    found
}

pub struct Place {
    pub path: PathBuf,
    pub is_clone: bool,
    pub settings: Settings,
}

impl Engine {
    /// The clone that holds `directory`, else the one in `config.toml`, else an empty repository of our own in which
    /// git's settings can be read.
    pub async fn place_of(&self, address: &Address, directory: &Path) -> Result<Place> {
        let is_clone =
            |path: &PathBuf| remotes(path).iter().any(|(_, remote)| remote.is_repository(&address.host, &address.name));
        let here =
            Repository::discover(directory, self.git(&self.stopping)).await.ok().map(|repository| repository.path);
        let named = self.settings(directory)?.config.github(address)?.path;
        let clone = match (here.filter(is_clone), named) {
            (None, Some(path)) => {
                Some(Repository::discover(&expand_home(&path, &user_home()), self.git(&self.stopping)).await?.path)
            }
            (here, _) => here,
        };
        let path = match &clone {
            Some(path) => path.clone(),
            None => {
                let path = self
                    .home
                    .path()
                    .join("repositories")
                    .join(address.host.as_str())
                    .join(address.name.as_str().to_lowercase());
                let url = Host::named(&address.host).git_url(&address.name);
                let made = path
                    .join(".git")
                    .exists()
                    .then_some(())
                    .map_or_else(|| git2::Repository::init(&path)?.remote("origin", &url).map(drop), Ok);
                made.map(|()| path).or_cannot("make a place for the repository")?
            }
        };
        Ok(Place { settings: self.settings(&path)?, path, is_clone: clone.is_some() })
    }

    pub async fn add_repository(&self, wish: AddRepository) -> Result<RepositoryView> {
        let address: Address = wish.name.parse()?;
        let mut place = self.place_of(&address, &wish.directory).await?;
        if let Some(account) = &wish.account {
            if self.github.login(&address.host, Some(account)).await?.token.is_none() {
                let hint = format!("run `gh auth login --hostname {}` as that user", address.host);
                return Err(Problem::new(format!("`gh` has no login {account} for {}", address.host), hint));
            }
            // It may be the only one that can see the repository.
            let own = GithubSettings { account: Some(account.clone()), ..place.settings.config.github(&address)? };
            place.settings.config.github = [(address.key(), own)].into();
        }
        let (remote, _) = self.reach_anew(&address, &place.settings).await?.repository(&address).await?;
        let push_to = match wish.push_to {
            None if wish.use_login => Some(self.push_target(&remote, &place.path, &place.settings).await?.name)
                .filter(|fork| *fork != remote.name),
            named => named,
        };
        let clone = place.is_clone.then(|| place.path.display().to_string());
        let texts = [("path", clone), ("push_to", push_to.map(|name| name.to_string())), ("account", wish.account)];
        let given = texts.into_iter().filter_map(|(key, text)| Some((key, Some(text?.into()))));
        let use_login = wish.use_login.then(|| ("use_login", Some(true.into())));
        self.set_in_config(&address, given.chain(use_login).chain([("ignore", None)]))?;
        self.describe_repository(&address, &self.settings(&place.path)?).await
    }

    /// Sets or removes keys in the repository's table in `config.toml`, and keeps the file's comments.
    pub fn set_in_config<'a>(
        &self,
        address: &Address,
        values: impl IntoIterator<Item = (&'a str, Option<toml_edit::Value>)>,
    ) -> Result<()> {
        let is_it =
            |key: &String| key.parse().is_ok_and(|known: Address| known.is_repository(&address.host, &address.name));
        let key = read_config(&self.home)?.github.into_keys().find(is_it).unwrap_or(address.key());
        edit_config(&self.home, |config| {
            let all = config.entry("github").or_insert_with(toml_edit::table);
            all.as_table_mut().into_iter().for_each(|table| table.set_implicit(true));
            let own = all[&key].or_insert(toml_edit::table());
            for (key, value) in values {
                match value {
                    Some(value) => own[key] = toml_edit::value(value),
                    None => drop(own.as_table_like_mut().map(|table| table.remove(key))),
                }
            }
        })
    }

    /// Those in `config.toml`, and the one that `directory` is a clone of if anything is set up for it.
    pub async fn list_repositories(&self, directory: &Path) -> Result<Vec<RepositoryView>> {
        let settings = self.settings(directory)?;
        let listed =
            settings.config.github.iter().filter(|(_, own)| !own.ignore || own.path.is_some() || own.use_login);
        let mut addresses = listed.map(|(key, _)| key.parse()).collect::<Result<Vec<Address>>>()?;
        let here = Repository::discover(directory, self.git(&self.stopping))
            .await
            .map(|repository| remotes(&repository.path))
            .unwrap_or_default();
        if let Some((_, own)) = here.into_iter().next()
            && self.may_write_to(&own, &settings)?
            && !addresses.iter().any(|known| known.is_repository(&own.host, &own.name))
        {
            addresses.push(own);
        }
        futures_util::future::try_join_all(addresses.iter().map(|address| self.describe_repository(address, &settings)))
            .await
    }

    async fn describe_repository(&self, address: &Address, settings: &Settings) -> Result<RepositoryView> {
        let own = settings.config.github(address)?;
        let access = async {
            let reach = self.reach_anew(address, settings).await?;
            reach.repository(address).await?;
            let needed = ["contents", "pull_requests"].into_iter().find(|name| !reach.may(name));
            let lacking = |name| {
                Problem::new(
                    format!("there is no write permission for `{name}`"),
                    "grant it, and accept it for the installation",
                )
            };
            let writer = reach.writer?;
            needed.map_or(Ok((writer, reach.may_write)), |name| Err(lacking(name)))
        };
        let access = access.await;
        let (writer, may_write) = access.clone().ok().unzip();
        Ok(RepositoryView {
            name: address.key(),
            path: own.path,
            push_to: own.push_to,
            writer,
            may_write: may_write.unwrap_or_default(),
            problem: access.err(),
        })
    }
}
