//! What the console remembers between runs, in `console.json` in the home.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use gpui_kit::{App, BorrowAppContext, Global};
use patchwright_core::{Digest, TaskId};
use patchwright_protocol::Home;
use patchwright_words::changes::LineComment;
use serde::{Deserialize, Serialize};

use crate::surfaces::Surface;
use crate::table::Query;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Appearance {
    #[default]
    System,
    Light,
    Dark,
}

/// The operator's reading of a task's diff, until the task ends.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reading {
    /// Of each file's patch, so that a mark lapses when the file changes again.
    pub viewed: BTreeSet<Digest>,
    /// Not sent yet.
    pub comments: Vec<LineComment>,
    /// What is in the composer.
    pub note: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Memory {
    pub window: (f32, f32),
    pub surface: Surface,
    pub shows_sidebar: bool,
    pub shows_inspector: bool,
    pub inspector_width: f32,
    pub queries: BTreeMap<Surface, Query>,
    pub presets: BTreeMap<Surface, Vec<Query>>,
    pub splits_diffs: bool,
    pub readings: BTreeMap<TaskId, Reading>,
    /// Repositories for new tasks, the last used first.
    pub folders: Vec<PathBuf>,
    pub is_set_up: bool,
    pub appearance: Appearance,
    pub notifies: bool,
    /// Command lines. An empty one is looked for among the usual programs.
    pub editor: String,
    pub terminal: String,
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            window: (1440., 900.),
            surface: Surface::Queue,
            shows_sidebar: true,
            shows_inspector: true,
            inspector_width: 360.,
            queries: BTreeMap::new(),
            presets: BTreeMap::new(),
            splits_diffs: false,
            readings: BTreeMap::new(),
            folders: vec![],
            is_set_up: false,
            appearance: Appearance::System,
            notifies: true,
            editor: String::new(),
            terminal: String::new(),
        }
    }
}

impl Global for Memory {}

/// Holds only the newest state that is not written yet.
struct Saver(async_channel::Sender<Memory>);

impl Global for Saver {}

impl Memory {
    /// A file that cannot be read costs only the layout, so the console starts afresh.
    pub fn load(home: &Home, folder: Option<PathBuf>, cx: &mut App) {
        let path = home.path().join("console.json");
        let mut memory: Self =
            std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        memory.window = (memory.window.0.clamp(760., 8000.), memory.window.1.clamp(520., 8000.));
        folder.into_iter().for_each(|folder| memory.use_folder(folder));
        let (sender, unsaved) = async_channel::bounded::<Self>(1);
        let mut writer = Some(std::thread::spawn(move || {
            while let Ok(memory) = unsaved.recv_blocking() {
                if let Err(error) =
                    serde_json::to_vec_pretty(&memory).map_err(io::Error::from).and_then(|json| replace(&path, &json))
                {
                    eprintln!("cannot write {}: {error}", path.display());
                }
            }
        }));
        cx.on_app_quit(move |cx| {
            cx.global::<Saver>().0.close();
            writer.take().map(std::thread::JoinHandle::join);
            async {}
        })
        .detach();
        cx.set_global(Saver(sender));
        cx.set_global(memory);
    }

    pub fn of(cx: &App) -> &Self {
        cx.global()
    }

    pub fn change(cx: &mut App, change: impl FnOnce(&mut Self)) {
        let mut memory = Self::of(cx).clone();
        change(&mut memory);
        if memory != *Self::of(cx) {
            let _ = cx.global::<Saver>().0.force_send(memory.clone());
            cx.update_global(|old: &mut Self, _| *old = memory);
        }
    }

    pub fn use_folder(&mut self, folder: PathBuf) {
        self.folders.retain(|known| *known != folder);
        self.folders.insert(0, folder);
        self.folders.truncate(12);
    }

    pub fn comments(&self, task: &TaskId) -> &[LineComment] {
        self.readings.get(task).map_or(&[], |reading| &reading.comments)
    }

    pub fn reading(&mut self, task: &TaskId) -> &mut Reading {
        self.readings.entry(task.clone()).or_default()
    }
}

/// A reader sees the old file or the new one. A symbolic link, as from a repository of dotfiles, stays one.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    file.persist(&path).map(drop).map_err(|error| error.error)
}
