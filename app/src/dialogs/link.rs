//! Shows where a link leads before it is opened.

use patchwright_core::visible;

use crate::prelude::*;

pub struct LinkCheck {
    target: String,
    focus: FocusHandle,
}

impl LinkCheck {
    pub fn new(target: String, cx: &mut App) -> Self {
        Self { target, focus: cx.focus_handle() }
    }

    /// As a browser reads it, so that a name in front of an `@` or a look-alike letter cannot pass for the host.
    /// Other schemes can start programs or open files, and are only shown.
    fn web_address(&self) -> Option<url::Url> {
        url::Url::parse(&self.target).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
    }

    fn open(&self, cx: &mut App) {
        if let Some(url) = self.web_address() {
            cx.open_url(url.as_str());
            go(Intent::Close, cx);
        }
    }
}

impl Focusable for LinkCheck {
    fn focus_handle(&self, _: &App) -> FocusHandle {
        self.focus.clone()
    }
}

impl Render for LinkCheck {
    fn render(&mut self, _: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let (url, target) = (self.web_address(), self.target.clone());
        let title = url
            .as_ref()
            .and_then(url::Url::host_str)
            .map_or("This is not a web address".into(), |host| format!("This link leads to {host}"));
        let shown = div()
            .id("target")
            .max_h(px(200.))
            .overflow_y_scroll()
            .child(listing(&visible::line(url.as_ref().map_or(&self.target, |url| url.as_str()))));
        let copy =
            button("Copy").on_click(move |_, _, cx| cx.write_to_clipboard(ClipboardItem::new_string(target.clone())));
        let open =
            url.map(|_| button("Open in browser").primary().on_click(cx.listener(|link, _, _, cx| link.open(cx))));
        dialog("Link", px(520.))
            .track_focus(&self.focus)
            .on_action(cx.listener(|link, _: &act::Confirm, _, cx| link.open(cx)))
            .child(v_flex().p_4().gap_3().child(strong(title).text_size(theme::HEADING)).child(shown))
            .child(
                dialog_foot()
                    .justify_end()
                    .child(button("Cancel").ghost().leads(Intent::Close))
                    .child(copy)
                    .children(open),
            )
    }
}
