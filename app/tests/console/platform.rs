//! What stands in for the system under the console. The toolkit has two, and each lacks what the other has.

use std::sync::Arc;

use gpui_kit::{App, BackgroundExecutor, HeadlessAppContext, TestAppContext, TestDispatcher, assets, platform};

pub enum Platform {
    /// Has the icons, and can have a renderer.
    Headless(HeadlessAppContext),
    /// Shows a test what was asked of the desktop: notifications, the folder chooser and the browser.
    Desktop(TestAppContext),
}

impl Platform {
    pub fn headless(draws: bool) -> Self {
        let renderer = move || if draws { platform::current_headless_renderer() } else { Ok(None) };
        let text = platform::current_platform(true).text_system();
        Self::Headless(HeadlessAppContext::with_platform(text, Arc::new(assets::AllAssets), renderer))
    }

    pub fn desktop() -> Self {
        let text = platform::current_platform(true).text_system();
        Self::Desktop(TestAppContext::build_with_text_system(TestDispatcher::new(0), None, text))
    }

    pub fn update<T>(&mut self, act: impl FnOnce(&mut App) -> T) -> T {
        match self {
            Self::Headless(cx) => cx.update(act),
            Self::Desktop(cx) => cx.update(act),
        }
    }

    pub fn executor(&self) -> &BackgroundExecutor {
        match self {
            Self::Headless(cx) => &cx.background_executor,
            Self::Desktop(cx) => &cx.background_executor,
        }
    }
}

impl Drop for Platform {
    fn drop(&mut self) {
        if let Self::Desktop(cx) = self {
            cx.quit();
        }
    }
}
