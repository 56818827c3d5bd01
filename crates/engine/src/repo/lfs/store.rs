//! Moves Git LFS content between the operator's store, a server and the mirror's store, which holds only sound copies.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use git2::{FileMode, Signature};
use patchwright_core::problem::some_of;
use patchwright_core::redact::redact;
use patchwright_core::remote::Upload;
use patchwright_core::{CommitId, Digest, Problem};
use sha2::{Digest as _, Sha256};

use super::pointer_text;
use crate::failure::{Context, Result, blocking};
use crate::repo::mirror::Mirror;
use crate::repo::operator::Repository;
use crate::repo::reach::{Config, NamedBy};
use crate::repo::submodules::{Source, Supply};

pub(super) fn digest(path: &Path) -> io::Result<Digest> {
    let (mut file, mut hash, mut buffer) = (File::open(path)?, Sha256::new(), vec![0; 1 << 16]);
    while let count @ 1.. = file.read(&mut buffer)? {
        hash.update(&buffer[..count]);
    }
    Ok(hex::encode(hash.finalize()).try_into().expect("a SHA-256"))
}

/// Stores a file under the digest that it really has, whole or not at all.
pub(super) fn keep(store: &Path, file: &Path, path: &str) -> io::Result<Upload> {
    fs::create_dir_all(store.join("tmp"))?;
    let copy = tempfile::NamedTempFile::new_in(store.join("tmp"))?.into_temp_path();
    let size = fs::copy(file, &copy)?;
    fs::set_permissions(&copy, Permissions::from_mode(0o644))?;
    File::open(&copy)?.sync_all()?;
    let content = Upload { path: path.into(), oid: digest(&copy)?, size };
    let place = content.file_in(store);
    fs::create_dir_all(place.parent().expect("within the store"))?;
    copy.persist(place)?;
    Ok(content)
}

/// Returns those that `target` still lacks.
async fn copy(sources: Vec<PathBuf>, target: PathBuf, wanted: Vec<Upload>) -> Result<Vec<Upload>> {
    blocking(move || {
        let mut lacking = vec![];
        for content in wanted {
            let is_there = || content.file_in(&target).metadata().is_ok_and(|file| file.len() == content.size);
            for file in sources.iter().map(|store| content.file_in(store)).filter(|file| !is_there() && file.is_file())
            {
                keep(&target, &file, &content.path)
                    .or_cannot(format!("copy the Git LFS content of {}", content.path))?;
            }
            if !is_there() {
                lacking.push(content);
            }
        }
        Ok(lacking)
    })
    .await
}

impl Mirror {
    /// The store that a push uploads from. It is given what the operator's has of `uploads`.
    pub async fn gather_lfs(&self, repository: &Repository, uploads: &[Upload]) -> Result<PathBuf> {
        copy(vec![repository.lfs_store().await?], self.lfs_store(), uploads.into()).await.map(|_| self.lfs_store())
    }

    /// Gives the operator the content for those commits up to `tip` that none of their refs has yet.
    pub(in crate::repo) async fn deliver_lfs(&self, repository: &Repository, tip: &CommitId) -> Result<()> {
        if !self.lfs_store().exists() {
            return Ok(());
        }
        let new = repository.git().args(["rev-list", tip.as_str(), "--not", "--all"]).run(repository.reading()).await?;
        let uploads = self.new_pointers(new.lines().map(str::parse).collect::<Result<_>>()?).await?;
        copy(vec![self.lfs_store()], repository.lfs_store().await?, uploads).await.map(drop)
    }
}

impl Supply {
    /// Brings content into the mirror's store. Only what the operator's Git LFS would fetch is fetched, and missed.
    pub(super) async fn obtain_lfs(&self, source: &Source, wanted: Vec<Upload>, may_fetch: bool) -> Result<()> {
        let stores = match source.path.is_empty() {
            true => vec![self.repository.lfs_store().await?],
            false => source.clones.iter().map(|clone| clone.join("lfs")).collect(),
        };
        let mut lacking = copy(stores, self.mirror.lfs_store(), wanted).await?;
        let skips = self.config.get("filter.lfs.smudge").is_some_and(|command| command.contains("--skip"));
        if lacking.is_empty() || !may_fetch || skips {
            return Ok(());
        }
        let committed = match source.trusted.first() {
            Some(tree) => self.repository.committed_config(&self.mirror, tree, ".lfsconfig").await?,
            None => Config::default(),
        };
        let patterns = |key| self.config.get(key).or(committed.get(key)).filter(|list| !list.is_empty());
        let (included, excluded) = (patterns("lfs.fetchinclude"), patterns("lfs.fetchexclude"));
        lacking.retain(|content| {
            included.is_none_or(|list| lists(list, &content.path))
                && !excluded.is_some_and(|list| lists(list, &content.path))
        });
        if lacking.is_empty() {
            return Ok(());
        }
        let complaint = self.fetch_lfs(source, &committed, lacking.clone()).await?;
        let lacking = copy(vec![], self.mirror.lfs_store(), lacking).await?;
        let paths: Vec<_> = lacking.iter().map(|content| &content.path).collect();
        let Some(first) = paths.first() else { return Ok(()) };
        let install = if complaint.contains("is not a git command") { "install Git LFS, then " } else { "" };
        Err(Problem::new(
            redact(&format!("cannot get the Git LFS content of {}: {complaint}", some_of(&paths))),
            format!(
                "{install}run `git lfs pull` in your checkout; `git config lfs.fetchexclude '{first}'` leaves it a pointer"
            ),
        ))
    }

    /// Returns what Git LFS complained of.
    async fn fetch_lfs(&self, source: &Source, committed: &Config, wanted: Vec<Upload>) -> Result<String> {
        let own = |key| self.config.get(key).filter(|_| source.path.is_empty());
        let server = own("lfs.url").or(own("remote.origin.lfsurl")).or(committed.get("lfs.url"));
        let Some(url) = source.url.as_deref().or(server) else { return Ok("the repository has no remote".into()) };
        let is_general = |key: &str| key.starts_with("lfs.") && !["lfs.url", "lfs.storage"].contains(&key);
        let mut settings: Vec<_> = self.config.0.iter().filter(|(key, _)| is_general(key)).cloned().collect();
        let named = [("remote.origin.url", Some(url)), ("lfs.url", server), ("lfs.fetchrecentalways", Some("false"))];
        settings.extend(named.into_iter().filter_map(|(key, value)| Some((key.into(), value?.into()))));
        // Git LFS fetches what a commit points to.
        let list = self.mirror.with("list Git LFS content", move |objects| {
            let (mut tree, author) = (objects.treebuilder(None)?, Signature::now("Patchwright", "none")?);
            for content in wanted {
                tree.insert(
                    content.oid.as_str(),
                    objects.blob(pointer_text(&content).as_bytes())?,
                    FileMode::Blob.into(),
                )?;
            }
            objects.commit(None, &author, &author, "Wanted", &objects.find_tree(tree.write()?)?, &[])
        });
        let list = list.await?.to_string();
        let fetch = self.repository.reaching(&self.mirror, &self.config, NamedBy::Operator, settings);
        let output = fetch.args(["lfs", "fetch", "--include=", "--exclude=", "origin", &list]).output().await?;
        Ok(output.stderr.lines().find(|line| !line.is_empty()).unwrap_or("the server lacks it").into())
    }
}

/// Whether a comma-separated list, in the patterns of `.gitignore`, covers the path.
fn lists(list: &str, path: &str) -> bool {
    let patterns = list.split(',').map(|pattern| pattern.trim().trim_end_matches('/')).map(|pattern| {
        match pattern.contains('/') {
            true => pattern.trim_start_matches('/').to_owned(),
            false => format!("**/{pattern}"),
        }
    });
    patchwright_core::globs::Globs::try_from(patterns.collect::<Vec<_>>()).is_ok_and(|globs| globs.covers(path))
}
