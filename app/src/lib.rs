//! Patchwright's console. It is a client of the engine: it opens no database, runs no git and never calls GitHub.

mod commands;
mod dialogs;
mod engine;
mod intent;
mod memory;
mod notifications;
mod outside;
mod review;
mod settings;
mod setup;
mod sheet;
mod shell;
mod surfaces;
mod table;
mod task;
mod theme;
mod widgets;

use std::path::PathBuf;

use gpui_kit::*;
use patchwright_core::Problem;
use patchwright_protocol::Home;

pub use self::sheet::ARMING;

/// What every view needs.
mod prelude {
    pub use gpui_kit::assets::IconName;
    pub use gpui_kit::component::button::{Button, ButtonVariants as _};
    pub use gpui_kit::component::scroll::ScrollableElement as _;
    pub use gpui_kit::component::{Disableable as _, Sizable as _, h_flex, v_flex};
    pub use gpui_kit::prelude::FluentBuilder as _;
    pub use gpui_kit::*;
    pub use patchwright_core::Problem;
    pub use patchwright_words as words;
    pub use patchwright_words::outline::{Outline, Tone};

    pub(crate) use crate::commands as act;
    pub(crate) use crate::engine::{self, Link, Live};
    pub(crate) use crate::intent::{Intent, go};
    pub(crate) use crate::memory::Memory;
    pub(crate) use crate::theme::{self, colors};
    pub(crate) use crate::widgets::*;

    pub type Result<T> = std::result::Result<T, Problem>;
}

pub struct Launch {
    pub home: Home,
    /// The `patchwright` program, which is also the engine.
    pub program: PathBuf,
    /// The repository that it was started in.
    pub folder: Option<PathBuf>,
}

/// Opens the one window.
pub fn open(Launch { home, program, folder }: Launch, cx: &mut App) -> Result<AnyWindowHandle, Problem> {
    let cannot = |error| Problem::new(format!("cannot open a window: {error:#}"), "it needs Metal, Vulkan or OpenGL");
    cx.set_app_identity("patchwright", "Patchwright");
    gpui_kit::init(cx);
    theme::load_fonts(cx).map_err(cannot)?;
    memory::Memory::load(&home, folder, cx);
    intent::init(cx);
    commands::init(cx);
    engine::init(home, program, cx);

    let (width, height) = memory::Memory::of(cx).window;
    let options = WindowOptions {
        window_bounds: Some(WindowBounds::centered(size(px(width), px(height)), cx)),
        window_min_size: Some(size(px(760.), px(520.))),
        titlebar: Some(TitlebarOptions { title: Some("Patchwright".into()), ..Default::default() }),
        app_id: Some("patchwright".into()),
        ..Default::default()
    };
    let opened = gpui_kit::open_window(options, cx, |window, cx| cx.new(|cx| shell::Shell::new(window, cx)));
    opened.map(|(window, _)| window).map_err(cannot)
}
