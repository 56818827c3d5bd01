//! Finds a tree's submodules, and brings their commits into the mirror.

use std::path::PathBuf;

use git2::{FileMode, ObjectFormat};
use patchwright_core::redact::redact;
use patchwright_core::{CommitId, Digest, Problem};

use super::mirror::Mirror;
use super::operator::Repository;
use super::reach::{Config, NamedBy};
use super::{commit_id, oid};
use crate::failure::Result;

/// A ref here says that the mirror has all of that commit.
const FETCHED: &str = "refs/remotes/submodules";
const MOST: usize = 1000;

/// The repository itself or one of its submodules, and where its content can be had.
#[derive(Clone)]
pub struct Source {
    /// From the top of the checkout. Empty for the repository itself.
    pub path: String,
    /// A submodule's commit, or the repository's tree.
    pub content: String,
    /// What the operator's base has in its place. Only these may name a server, since it is asked as the operator.
    pub trusted: Vec<String>,
    pub url: Option<String>,
    /// Its git directories in the operator's clone, which need not exist.
    pub clones: Vec<PathBuf>,
}

struct Declared {
    name: String,
    path: String,
    url: Option<String>,
    is_optional: bool,
    commit: CommitId,
}

/// Where the content of checkouts comes from.
pub struct Supply {
    pub(super) repository: Repository,
    pub(super) mirror: Mirror,
    pub(super) config: Config,
    pub top: Source,
}

impl Mirror {
    pub async fn has_submodules(&self, tree: &str) -> Result<bool> {
        Ok(self.top_entry(tree, ".gitmodules").await?.is_some())
    }

    async fn has_ref(&self, name: &str) -> Result<bool> {
        let name = name.to_owned();
        self.with("read the mirror", move |objects| Ok(objects.find_reference(&name).is_ok())).await
    }
}

impl Supply {
    pub async fn new(repository: Repository, mirror: Mirror, tree: &str, trusted: Vec<String>) -> Result<Self> {
        let places = repository.git().args(["rev-parse", "--git-dir", "--git-common-dir"]);
        let (config, places) = tokio::try_join!(repository.config(), places.run(repository.reading()))?;
        let mut clones: Vec<_> = places.lines().map(|place| repository.path.join(place)).collect();
        clones.dedup();
        let url = config.remote_url().map(String::from);
        let top = Source { path: String::new(), content: tree.into(), trusted, url, clones };
        Ok(Self { repository, mirror, config, top })
    }

    /// Each comes after the one that holds it. Beside them, why the first that is left out could not be had.
    pub async fn submodules(&self) -> Result<(Vec<Source>, Option<Problem>)> {
        let (mut found, mut next, mut lacking) = (vec![self.top.clone()], 0, None);
        while let Some(outer) = found.get(next).cloned() {
            let (declared, mut trusted) = (self.declared(&outer.content).await?, vec![]);
            for tree in outer.trusted.iter().filter(|_| !declared.is_empty()) {
                trusted.extend(self.declared(tree).await?);
            }
            for module in declared {
                let Some(source) = self.source(&outer, &module, &trusted) else { continue };
                match self.obtain(&source).await {
                    Ok(()) => found.push(source),
                    Err(Problem { message, hint, .. }) => {
                        let without = format!("`git config submodule.{}.update none` leaves it out", module.name);
                        lacking.get_or_insert(Problem::new(message, format!("{hint}; {without}")));
                    }
                }
            }
            if found.len() > MOST {
                let hint = "leave some out with `git config submodule.NAME.update none`";
                return Err(Problem::new(format!("the repository has more than {MOST} submodules"), hint));
            }
            next += 1;
        }
        Ok((found.split_off(1), lacking))
    }

    async fn declared(&self, tree: &str) -> Result<Vec<Declared>> {
        let (listed, tree) = (self.repository.committed_config(&self.mirror, tree, ".gitmodules").await?, oid(tree));
        if listed.0.is_empty() {
            return Ok(vec![]);
        }
        let is_plain = |path: &str| {
            path.split('/').all(|part| !["", ".", ".."].contains(&part) && !part.eq_ignore_ascii_case(".git"))
        };
        self.mirror
            .with("read the submodules", move |objects| {
                let tree = objects.find_object(tree?, None)?.peel_to_tree()?;
                let declare = |(key, path): &(String, String)| {
                    let name = key.strip_prefix("submodule.")?.strip_suffix(".path").filter(|name| is_plain(name))?;
                    let path = Some(path.trim_end_matches('/')).filter(|path| is_plain(path))?;
                    let link = tree.get_path(path.as_ref()).ok()?;
                    let get = |key| listed.get(&format!("submodule.{name}.{key}"));
                    (link.filemode() == i32::from(FileMode::Commit)).then(|| Declared {
                        name: name.into(),
                        path: path.into(),
                        url: get("url").map(String::from),
                        is_optional: get("update") == Some("none"),
                        commit: commit_id(link.id()),
                    })
                };
                Ok(listed.0.iter().filter_map(declare).collect())
            })
            .await
    }

    /// Absent if `git submodule update` would pass it over.
    fn source(&self, outer: &Source, module: &Declared, trusted: &[Declared]) -> Option<Source> {
        let own = |key| self.config.get(&format!("submodule.{}.{key}", module.name));
        if own("update").map_or(module.is_optional, |update| update == "none") || own("active") == Some("false") {
            return None;
        }
        let path = crate::survey::folder::join(&outer.path, &module.path);
        let trusted = trusted.iter().filter(|known| known.name == module.name);
        let around = outer.url.clone().unwrap_or_else(|| self.repository.path.display().to_string());
        let named = trusted.clone().find_map(|known| known.url.as_deref()).map(|url| resolve(&around, url));
        let chosen = own("url").filter(|_| outer.path.is_empty()).map(String::from);
        let stored = outer.clones.iter().map(|clone| clone.join("modules").join(&module.name));
        Some(Source {
            content: module.commit.to_string(),
            trusted: trusted.map(|known| known.commit.to_string()).collect(),
            url: chosen.or(named),
            clones: stored.chain([self.repository.path.join(&path).join(".git")]).collect(),
            path,
        })
    }

    async fn obtain(&self, source: &Source) -> Result<()> {
        let (mirror, commit, path) = (&self.mirror, &source.content, &source.path);
        let name = format!("{FETCHED}/commits/{commit}");
        if mirror.has_ref(&name).await? {
            return Ok(());
        }
        let _alone = mirror.ready(if commit.len() == 64 { ObjectFormat::Sha256 } else { ObjectFormat::Sha1 }).await?;
        let (fetch, wanted) = (
            |address| self.repository.fetching(mirror, &self.config, address).args(["--"]),
            format!("{commit}:{name}"),
        );
        for clone in source.clones.iter().filter(|clone| clone.exists()) {
            if fetch(NamedBy::Operator).args([clone]).args([&wanted]).output().await?.code == Some(0) {
                return Ok(());
            }
        }
        let hint = "`git submodule update --init --recursive` in your checkout, on a branch that has it, gets it";
        let Some(url) = &source.url else {
            return Err(Problem::new(format!("the base names no address for the submodule {path}"), hint));
        };
        let Err(complaint) = fetch(NamedBy::Repository).args([url, &wanted]).output().await?.success() else {
            return Ok(());
        };
        // Some servers send only what a branch or a tag leads to.
        let place = Digest::of(url);
        let all = ["heads", "tags"].map(|kind| format!("+refs/{kind}/*:{FETCHED}/{}/{kind}/*", place.short()));
        if complaint.contains("unadvertised object")
            && fetch(NamedBy::Repository).args([url]).args(all).output().await?.code == Some(0)
            && fetch(NamedBy::Operator).args([".", &wanted]).output().await?.code == Some(0)
        {
            return Ok(());
        }
        Err(Problem::new(redact(&format!("cannot fetch the submodule {path} from {url}: {}", complaint.trim())), hint))
    }
}

/// An address that starts with `./` or `../` is relative to that of the repository around it.
fn resolve(around: &str, mut url: &str) -> String {
    if !url.starts_with("./") && !url.starts_with("../") {
        return url.into();
    }
    let mut start = format!("{}/", around.trim_end_matches('/'));
    while let Some((step @ ("." | ".."), rest)) = url.split_once('/') {
        if step == ".." {
            start.truncate(start.trim_end_matches('/').rfind(['/', ':']).map_or(0, |end| end + 1));
        }
        url = rest;
    }
    start + url
}

#[cfg(test)]
mod tests {
    use super::resolve;

    #[test]
    fn relative_addresses_resolve_as_in_git() {
        for (around, url, expected) in [
            ("https://example.com/a/b.git/", "../c.git", "https://example.com/a/c.git"),
            ("git@example.com:a/b.git", "../../c/d", "git@example.com:c/d"),
            ("/srv/b", "./c", "/srv/b/c"),
            ("/srv/b", "https://example.com/c", "https://example.com/c"),
        ] {
            assert_eq!(resolve(around, url), expected);
        }
    }
}
