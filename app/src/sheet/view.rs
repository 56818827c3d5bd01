//! Draws an approval sheet.

use patchwright_core::approval::{LAPSED, Scope, Status};
use patchwright_core::preview::Subject;
use patchwright_core::problem::counted;

use super::{SheetView, Shown};
use crate::prelude::*;

const ROOM_FOR_BOTH: Pixels = px(1180.);
const SUMMARY: Pixels = px(520.);

impl SheetView {
    /// Why it cannot be approved, or deserves a second look.
    fn notice(&self, cx: &App) -> Option<Notice> {
        let (link, status) = (Link::of(cx), self.status(cx)?);
        let notice = match status {
            Status::Pending if !link.is_up() => Notice::new(Tone::Bad, IconName::Unplug, "The engine is not there")
                .detail("Whether this sheet still holds cannot be told until it is back.")
                .way(button("Start the engine").sends(act::StartEngine)),
            Status::Pending => match (link.halted, &self.refusal) {
                (Some(_), _) => {
                    Notice::new(Tone::Warning, IconName::OctagonPause, "Nothing can be approved during a halt")
                        .way(button("Release the halt").sends(act::Release))
                }
                (None, Some(problem)) => Notice::problem("It was not approved", problem),
                (None, None) if self.model.read(cx).has_lapsed() => {
                    Notice::new(Tone::Warning, IconName::TimerOff, "Your earlier approval expired")
                        .detail("This asks again for what was not done.")
                }
                (None, None) if !Memory::of(cx).comments(&self.id.task()).is_empty() => {
                    Notice::new(Tone::Warning, IconName::Pencil, "Your comments have not been sent")
                        .detail("Decline sends them to the agent. Approving does not.")
                }
                (None, None) => return None,
            },
            _ if self.is_sending => return None,
            Status::Void { why } if why == LAPSED => {
                Notice::new(Tone::Bad, IconName::TimerOff, "This approval has expired")
            }
            Status::Void { why } => {
                Notice::new(Tone::Bad, IconName::ShieldAlert, "This sheet is stale").detail(sentence(why))
            }
            settled => Notice::new(Tone::Dim, IconName::Info, format!("This was {}", settled.words())),
        };
        Some(match (status, self.successor(cx)) {
            (Status::Pending, _) => notice,
            (_, Some(new)) => notice.way(button("Show the new preview").leads(Intent::Sheet(new))),
            (_, None) => notice.way(button("Show the task").leads(Intent::Task(self.id.task()))),
        })
    }

    fn heading(&self, shown: &Shown, has_tabs: bool, cx: &Context<Self>) -> Div {
        let approval = &shown.sheet.approval;
        let tabs = [("Summary", false), ("Changes", true)].map(|(name, shows)| {
            tab(name, shows == self.shows_changes)
                .on_click(cx.listener(move |view, _, window, cx| view.show_changes(shows, window, cx)))
        });
        let title = format!("Approve the {}", words::sheet::noun(approval.class));
        bar()
            .h(px(52.))
            .pr_3()
            .child(icon(IconName::ShieldCheck, colors().warning).size(px(18.)))
            .child(strong(title).role(Role::Heading).flex_none().text_size(theme::HEADING))
            .child(selectable(&approval.title).text_color(colors().dim).truncate())
            .child(spacer())
            .when(has_tabs, |bar| bar.child(h_flex().children(tabs)))
            .child(icon_button("Close", IconName::X).leads(Intent::Close))
    }

    fn summary(&self, shown: &Shown) -> impl IntoElement {
        let sections = shown.sections.iter().map(|(heading, outline)| section(heading, facts(outline)));
        scrolling("summary", &self.scroll, v_flex().px_5().py_4().gap_5().children(sections))
    }

    fn foot(&self, shown: &Shown, cx: &Context<Self>) -> Div {
        let (sheet, is_open, can_approve) = (&shown.sheet, self.is_open(cx), self.can_approve(cx));
        let approves = |title: String, scope| {
            button(title)
                .disabled(!can_approve)
                .on_click(cx.listener(move |view, _, window, cx| view.approve(scope, window, cx)))
        };
        let may_stand = matches!(&sheet.preview.subject, Subject::Runtime(asked) if asked.standing_key().is_some());
        let decline = match Memory::of(cx).comments(&sheet.approval.task).len() {
            0 => "Decline…".into(),
            comments => format!("Decline with {}…", counted(comments, "comment")),
        };
        let edit = words::sheet::pull_request(sheet)
            .map(|_| button("Edit pull request…").ghost().disabled(!is_open).sends(act::EditPull));
        let id = selectable(sheet.approval.id.to_string()).flex_none();
        let names = h_flex().flex_1().min_w_0().overflow_hidden().gap_3().mono().toned(Tone::Dim);
        dialog_foot()
            .child(names.child(id).child(selectable(sheet.approval.digest.short()).truncate()))
            .children(edit)
            .child(button(decline).disabled(!is_open).sends(act::RequestChanges))
            .when(may_stand, |foot| foot.child(approves("Approve for this task".into(), Scope::Task)))
            .child(approves(format!("Approve {}", words::sheet::noun(sheet.approval.class)), Scope::Once).primary())
            .child(keys("mod-shift-enter").when(!is_open, |keys| keys.opacity(0.5)))
    }
}

impl Render for SheetView {
    fn render(&mut self, window: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let room = window.viewport_size().width - px(48.);
        let is_wide = room >= ROOM_FOR_BOTH && self.review.is_some();
        let width = if self.review.is_some() { room.min(px(1700.)) } else { px(760.) };
        let frame = scrolls_by_key(dialog("Approval", width).track_focus(&self.focus), &self.scroll)
            .capture_key_down(cx.listener(Self::on_key));
        let Some(shown) = self.shown.clone() else {
            return frame.h(px(280.)).child(
                Notice::missing(&self.live, "the approval", cx).way(button("Close").leads(Intent::Close)).page(),
            );
        };
        self.start_arming(cx);
        self.review.iter().for_each(|review| {
            review.update(cx, |review, _| review.width = if is_wide { width - SUMMARY } else { width })
        });
        let body = div().flex().flex_auto().min_h_0();
        let body = match self.review.clone() {
            Some(review) if is_wide => body
                .child(
                    v_flex()
                        .flex_none()
                        .w(SUMMARY)
                        .border_r_1()
                        .border_color(colors().line)
                        .child(self.summary(&shown)),
                )
                .child(review),
            Some(review) if self.shows_changes => body.child(review),
            _ => body.child(self.summary(&shown)),
        };
        let turn = |view: &mut Self, window: &mut Window, cx: &mut Context<Self>| {
            view.show_changes(!view.shows_changes, window, cx)
        };
        frame
            .when(self.review.is_some(), |frame| {
                frame
                    .h_full()
                    .on_action(
                        cx.listener(|view, _: &act::ShowChanges, window, cx| view.show_changes(true, window, cx)),
                    )
                    .on_action(cx.listener(move |view, _: &act::NextTab, window, cx| turn(view, window, cx)))
                    .on_action(cx.listener(move |view, _: &act::PreviousTab, window, cx| turn(view, window, cx)))
            })
            .on_action(cx.listener(|view, _: &act::RequestChanges, window, cx| view.decline(window, cx)))
            .on_action(cx.listener(|view, _: &act::EditPull, window, cx| view.reword(window, cx)))
            .on_action(cx.listener(|view, _: &act::Confirm, _, cx| {
                view.successor(cx).into_iter().for_each(|new| go(Intent::Sheet(new), cx))
            }))
            .child(self.heading(&shown, self.review.is_some() && !is_wide, cx))
            .children(self.notice(cx).map(Notice::banner))
            .child(body)
            .child(self.foot(&shown, cx))
    }
}
