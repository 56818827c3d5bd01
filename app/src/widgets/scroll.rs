//! Scrolling, by wheel, bar and keyboard.

use gpui_kit::component::scroll::{Scrollbar, ScrollbarHandle, ScrollbarMode};

use crate::prelude::*;

/// Lets the arrow and page keys move `handle` while the focus is in `element`.
pub fn scrolls_by_key<E: InteractiveElement>(element: E, handle: &(impl ScrollbarHandle + Clone)) -> E {
    fn by<A>(
        handle: &(impl ScrollbarHandle + Clone),
        distance: fn(Pixels) -> Pixels,
    ) -> impl Fn(&A, &mut Window, &mut App) + 'static {
        let handle = handle.clone();
        move |_, window, _| {
            let height = handle.viewport_bounds().size.height;
            let lowest = (height - handle.content_size().height).min(px(0.));
            handle.set_offset(point(px(0.), (handle.offset().y - distance(height)).clamp(lowest, px(0.))));
            window.refresh();
        }
    }
    element
        .key_context("Reading")
        .on_action(by::<act::Up>(handle, |_| px(-48.)))
        .on_action(by::<act::Down>(handle, |_| px(48.)))
        .on_action(by::<act::PageUp>(handle, |height| height * -0.9))
        .on_action(by::<act::PageDown>(handle, |height| height * 0.9))
        .on_action(by::<act::First>(handle, |_| px(-1e9)))
        .on_action(by::<act::Last>(handle, |_| px(1e9)))
}

/// Fills what room there is. The bar stays, since a page that ends neatly gives no other sign of more below.
pub fn scrolling(id: &'static str, handle: &ScrollHandle, content: impl IntoElement) -> Stateful<Div> {
    let inner = div().id("content").w_full().min_h_0().overflow_y_scroll().track_scroll(handle).child(content);
    let bar = div().absolute().inset_0().child(Scrollbar::vertical(handle).mode(ScrollbarMode::Always));
    v_flex().id(id).relative().flex_auto().min_h_0().min_w_0().child(inner).child(bar)
}

/// A column that is comfortable to read.
pub fn column() -> Div {
    v_flex().w_full().max_w(px(820.)).mx_auto().px_6()
}
