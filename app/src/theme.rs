//! Every colour, font and text size. No other file names one.

use std::cell::Cell;

use gpui_kit::base::TextViewStyle;
use gpui_kit::component::{Theme, ThemeMode};
use gpui_kit::{
    App, FontWeight, HighlightStyle, Hsla, Pixels, StyleRefinement, Styled, Window, WindowAppearance, px, rems, rgb,
};
use patchwright_words::outline::Tone;

use crate::memory::{Appearance, Memory};

pub const SANS: &str = "Inter";
pub const MONO: &str = "JetBrains Mono";
pub const SMALL: Pixels = px(12.);
pub const BODY: Pixels = px(13.);
pub const HEADING: Pixels = px(15.);
pub const TITLE: Pixels = px(19.);

#[derive(Clone, Copy)]
pub struct Colors {
    pub page: Hsla,
    pub side: Hsla,
    /// Dialogs and menus.
    pub raised: Hsla,
    /// Code, quotes and cards.
    pub well: Hsla,
    pub hover: Hsla,
    pub chosen: Hsla,
    pub line: Hsla,
    pub faint_line: Hsla,
    pub text: Hsla,
    pub soft: Hsla,
    pub dim: Hsla,
    pub accent: Hsla,
    pub good: Hsla,
    pub bad: Hsla,
    pub warning: Hsla,
    pub veil: Hsla,
    /// Behind selected text and lines.
    pub selection: Hsla,
    /// Good, bad and warning for fills. Those that are dark enough to read on white turn muddy when thinned.
    vivid: [Hsla; 3],
    is_dark: bool,
}

thread_local! {
    /// There is one window and one thread that draws, so a widget needs no context to find its colours.
    static COLORS: Cell<Colors> = Cell::new(Colors::of(true));
}

pub fn colors() -> Colors {
    COLORS.get()
}

#[allow(clippy::disallowed_methods)]
fn color(hex: u32) -> Hsla {
    rgb(hex).into()
}

impl Colors {
    fn of(is_dark: bool) -> Self {
        let pick = |dark, light| color(if is_dark { dark } else { light });
        Self {
            page: pick(0x111215, 0xffffff),
            side: pick(0x0b0c0e, 0xf6f6f8),
            raised: pick(0x17181c, 0xffffff),
            well: pick(0x1c1d22, 0xf5f5f7),
            hover: pick(0x1b1c21, 0xf1f1f4),
            chosen: pick(0x21243d, 0xeaecfb),
            line: pick(0x282a31, 0xe0e1e6),
            faint_line: pick(0x1a1b20, 0xf0f0f3),
            text: pick(0xe8e9ed, 0x1b1c20),
            soft: pick(0xb9bcc6, 0x43464f),
            dim: pick(0x8b8f9b, 0x686c78),
            accent: pick(0x8f9bff, 0x4c58c9),
            good: pick(0x4cc38a, 0x157a46),
            bad: pick(0xf47174, 0xc62f35),
            warning: pick(0xeeb64f, 0x96600a),
            veil: color(0x050508).opacity(if is_dark { 0.62 } else { 0.3 }),
            selection: pick(0x5b66d6, 0x2f81ff).opacity(if is_dark { 0.35 } else { 0.17 }),
            vivid: [pick(0x4cc38a, 0x12a150), pick(0xf47174, 0xe5383f), pick(0xeeb64f, 0xf0a000)],
            is_dark,
        }
    }

    /// A tone for bars, dots and backgrounds, and not for text.
    pub fn fill(&self, tone: Tone) -> Hsla {
        match tone {
            Tone::Good => self.vivid[0],
            Tone::Bad => self.vivid[1],
            Tone::Warning => self.vivid[2],
            other => self.tone(other),
        }
    }

    /// Behind text of that tone. On a chosen row, a thin one is muddy in the light and an opaque one is lost in the dark.
    pub fn wash(&self, tone: Tone) -> Hsla {
        let thin = self.fill(tone).opacity(0.14);
        if self.is_dark { thin } else { self.page.blend(thin) }
    }

    pub fn tone(&self, tone: Tone) -> Hsla {
        match tone {
            Tone::Plain | Tone::Bold => self.text,
            Tone::Dim => self.dim,
            Tone::Good => self.good,
            Tone::Bad => self.bad,
            Tone::Warning => self.warning,
            Tone::Accent => self.accent,
        }
    }
}

pub fn load_fonts(cx: &App) -> gpui_kit::Result<()> {
    let fonts: [&[u8]; 6] = [
        include_bytes!("../fonts/Inter-Regular.otf"),
        include_bytes!("../fonts/Inter-Medium.otf"),
        include_bytes!("../fonts/Inter-SemiBold.otf"),
        include_bytes!("../fonts/Inter-Bold.otf"),
        include_bytes!("../fonts/Inter-Italic.otf"),
        include_bytes!("../fonts/JetBrainsMono-Regular.ttf"),
    ];
    cx.text_system().add_fonts(fonts.map(Into::into).into())
}

/// Follows the system, unless the operator has chosen.
pub fn apply(window: &mut Window, cx: &mut App) {
    let is_dark = match Memory::of(cx).appearance {
        Appearance::System => matches!(window.appearance(), WindowAppearance::Dark | WindowAppearance::VibrantDark),
        chosen => chosen == Appearance::Dark,
    };
    let ours = Colors::of(is_dark);
    COLORS.set(ours);
    Theme::change(if is_dark { ThemeMode::Dark } else { ThemeMode::Light }, None, cx);
    Theme::update(cx, |theme| {
        (theme.font_family, theme.mono_font_family) = (SANS.into(), MONO.into());
        (theme.font_size, theme.mono_font_size, theme.radius, theme.radius_lg) = (px(15.), SMALL, px(6.), px(10.));
        let code = &mut std::sync::Arc::make_mut(&mut theme.highlight_theme).style;
        code.editor_background = Some(ours.page);
        // The toolkit's light theme makes comments the brightest thing in a listing.
        code.syntax.comment = serde_json::from_value(serde_json::json!({ "color": ours.dim })).ok();
        let (kit, primary, white) = (&mut theme.colors, color(0x5b66d6), color(0xffffff));
        (kit.background, kit.foreground, kit.border, kit.input) =
            (ours.page, ours.text, ours.line, ours.dim.opacity(0.4));
        (kit.muted, kit.muted_foreground, kit.accent, kit.accent_foreground) =
            (ours.well, ours.dim, ours.line, ours.text);
        (kit.popover, kit.popover_foreground, kit.link, kit.ring) = (ours.raised, ours.text, ours.accent, primary);
        (kit.primary, kit.primary_foreground, kit.caret) = (primary, white, ours.accent);
        (kit.button_primary, kit.button_primary_foreground) = (primary, white);
        (kit.button_primary_hover, kit.button_primary_active) = (color(0x6873e0), color(0x4f59c2));
        (kit.button, kit.button_foreground) = (if is_dark { ours.well } else { ours.page }, ours.text);
        (kit.button_hover, kit.button_active) = (if is_dark { ours.line } else { ours.hover }, ours.line);
        (kit.success, kit.danger, kit.warning) = (ours.fill(Tone::Good), ours.fill(Tone::Bad), ours.warning);
        kit.switch_thumb = white;
        (kit.selection, kit.table_head, kit.table_head_foreground) = (ours.selection, ours.well, ours.soft);
    });
    window.refresh();
}

pub fn markdown() -> TextViewStyle {
    let (ours, plain) = (colors(), StyleRefinement::default);
    let heading =
        move |level: u8| plain().text_size(if level <= 2 { px(14.) } else { BODY }).font_weight(FontWeight::SEMIBOLD);
    TextViewStyle::default()
        .with_foreground(ours.text)
        .with_muted_foreground(ours.dim)
        .with_link(ours.accent)
        .with_selection(ours.selection)
        .with_border(ours.line)
        .with_code_background(ours.well)
        .with_code_block(plain().rounded_md())
        .with_inline_code(HighlightStyle { background_color: Some(ours.text.opacity(0.08)), ..Default::default() })
        .with_table_head(plain().bg(ours.well))
        .with_paragraph_gap(rems(0.6))
        .with_heading(heading)
        .with_dark(ours.is_dark)
}
