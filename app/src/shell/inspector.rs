//! The selected row, at the side of its table.

use patchwright_core::pull::RemoteCheck;
use patchwright_core::queue::item::Remark;
use patchwright_core::queue::{Entry, Fact};
use patchwright_protocol::call::{IgnoreRepository, ShowItem, ShowRepository};
use patchwright_protocol::queue::{Followed, ItemView};
use patchwright_protocol::view::{RepositoryView, TaskDetail, TaskView};
use patchwright_words::quantity::{age, grouped};

use crate::prelude::*;
use crate::surfaces::{Item, queue, repositories, sync};
use crate::task::{controls, standing};

const MOST_REMARKS: usize = 8;

struct Topic {
    view: ItemView,
    body: Markdown,
    remarks: Vec<(String, Markdown)>,
}

/// What is asked of the engine beyond the row itself.
enum More {
    Task(Entity<Live<TaskDetail>>),
    Entry(Entity<Live<Topic>>),
    Repository(Entity<Live<RepositoryView>>),
}

#[derive(Default)]
pub struct Inspector {
    item: Option<Item>,
    more: Option<(String, More)>,
    scroll: ScrollHandle,
    /// Where the menu's commands go.
    pub origin: Option<FocusHandle>,
}

fn topic(view: ItemView) -> Topic {
    let remark = |remark: &Remark| {
        (
            format!("{}, {}", remark.author.as_deref().unwrap_or("a deleted user"), age(remark.at)),
            Markdown::new(patchwright_core::notice::unmarked(&remark.body)),
        )
    };
    let (detail, body) = (&view.detail, Markdown::new(patchwright_core::notice::unmarked(&view.detail.body)));
    let threads = detail.threads.iter().filter(|thread| !thread.is_resolved).flat_map(|thread| &thread.comments);
    let mut all: Vec<_> =
        detail.comments.iter().chain(detail.reviews.iter().map(|review| &review.remark)).chain(threads).collect();
    all.retain(|remark| !remark.body.is_empty());
    all.sort_by_key(|remark| std::cmp::Reverse(remark.at));
    Topic { remarks: all.into_iter().take(MOST_REMARKS).map(remark).collect(), body, view }
}

fn heading(name: String, state: Div, title: &str) -> Div {
    let top = h_flex().h(px(28.)).gap_2().child(selectable(name).mono().toned(Tone::Dim).truncate()).child(state);
    v_flex().gap_1().child(top).child(prose(title).text_size(theme::HEADING).font_weight(FontWeight::SEMIBOLD))
}

impl Inspector {
    pub fn show(&mut self, item: Option<Item>, cx: &mut Context<Self>) {
        let key = item.as_ref().map(|item| match item {
            Item::Task(task) => task.id.to_string(),
            Item::Entry(entry) => entry.url.clone(),
            Item::Repository(followed) => followed.name.clone(),
        });
        if key.as_ref() != self.more.as_ref().map(|(key, _)| key) {
            self.scroll = ScrollHandle::new();
            self.more = item.as_ref().zip(key).map(|(item, key)| {
                let name = key.clone();
                let more = match item {
                    Item::Task(task) => More::Task(crate::task::detail(&task.id, cx)),
                    Item::Entry(_) => More::Entry(Live::new(
                        cx,
                        |news| news.queue_moved,
                        move |client| client.call(ShowItem { directory: "/".into(), item: name.clone() }).map(topic),
                    )),
                    Item::Repository(_) => More::Repository(Live::new(
                        cx,
                        |news| news.queue_moved,
                        move |client| client.call(ShowRepository { name: name.clone() }),
                    )),
                };
                (key, more)
            });
        }
        self.item = item;
    }

    fn task(&self, task: &TaskView, detail: Option<&TaskDetail>, cx: &App) -> Div {
        let state = words::task::short_state(task);
        let tools = h_flex().gap_1().child(button("Open task").leads(Intent::Task(task.id.clone())));
        let story = detail.map(|detail| match &detail.plan {
            Some(plan) => {
                let steps: String = plan.steps.iter().map(|step| format!("\n1. {step}")).collect();
                section("Plan", Markdown::new(&format!("{}\n{steps}", plan.summary)).view())
            }
            None => {
                section("Request", Markdown::new(&detail.request[..detail.request.floor_char_boundary(4000)]).view())
            }
        });
        v_flex()
            .child(heading(task.id.to_string(), pill(&state.text, state.tone), &task.title))
            .child(standing::lifecycle(task, false))
            .children(standing::notice(task, false))
            .children(standing::activity(task, cx))
            .child(tools.children(self.origin.clone().and_then(|origin| controls::menu(task, origin))))
            .child(standing::particulars(task))
            .children(story)
    }

    fn entry(entry: &Entry, live: &Entity<Live<Topic>>, cx: &App) -> Div {
        let (tier, is, topic) =
            (queue::tier(entry.tier), |fact| entry.facts.contains(&fact), live.read(cx).value.as_ref());
        let tools = h_flex()
            .flex_wrap()
            .gap_1()
            .child(
                button(patchwright_core::visible::line(&entry.next.words).into_owned())
                    .primary()
                    .mr_1()
                    .sends(act::Open),
            )
            .when(entry.task.is_none(), |tools| {
                tools.child(icon_button("Start a task from it", IconName::SquarePen).sends(act::StartFromRow))
            })
            .child(
                if is(Fact::Pinned) {
                    icon_button("Unpin", IconName::PinOff)
                } else {
                    icon_button("Pin", IconName::Pin)
                }
                .sends(act::Pin),
            )
            .child(
                icon_button(if is(Fact::Snoozed) { "Wake" } else { "Snooze for a week" }, IconName::AlarmClock)
                    .sends(act::Snooze),
            )
            .child(icon_button("Open on GitHub", IconName::ExternalLink).sends(act::OpenInBrowser));
        let particulars = Outline::of(|outline| {
            outline.bullets("Why", &entry.reasons);
            let author = entry.author.as_deref().unwrap_or("a deleted user");
            outline.field("Opened", [Tone::Plain.say(format!("{} by {author}", age(entry.created_at)))]);
            if !entry.labels.is_empty() {
                outline.paragraph("Labels", Tone::Plain.say(entry.labels.join(", ")));
            }
            if let Some((lines, topic)) = entry.lines.zip(topic) {
                let files = patchwright_core::problem::counted(topic.view.paths.len(), "file");
                outline.field("Size", [Tone::Plain.say(format!("{} lines in {files}", grouped(lines)))]);
                let checks = topic
                    .view
                    .detail
                    .checks
                    .iter()
                    .map(|check| RemoteCheck { name: check.name.clone(), status: check.status });
                words::evidence::remote_checks(outline, &checks.collect::<Vec<_>>());
            }
        });
        let remarks = topic.filter(|topic| !topic.remarks.is_empty()).map(|topic| {
            let remarks = topic
                .remarks
                .iter()
                .enumerate()
                .map(|(index, (by, text))| v_flex().id(index).child(caption(by)).child(text.view()));
            section("Latest comments", v_flex().gap_3().children(remarks))
        });
        v_flex()
            .child(heading(format!("{}#{}", entry.repository, entry.number), pill(&tier.text, tier.tone), &entry.title))
            .child(tools)
            .child(facts(&particulars))
            .children(
                live.read(cx)
                    .problem
                    .as_ref()
                    .filter(|_| Link::of(cx).is_up())
                    .map(|problem| Notice::problem("Cannot load its text", problem)),
            )
            .children(
                topic
                    .filter(|topic| !topic.view.detail.body.is_empty())
                    .map(|topic| section("Description", topic.body.view())),
            )
            .children(remarks)
    }

    fn repository(followed: &Followed, live: &Live<RepositoryView>) -> Div {
        let (state, name, ignored) = (repositories::state(followed), followed.name.clone(), followed.name.clone());
        let tools = h_flex()
            .flex_wrap()
            .gap_2()
            .child(button("Show its queue").sends(act::Open))
            .child(button("Sync it").on_click(move |_, _, cx| sync::start(vec![name.clone()], cx)))
            .children(live.value.as_ref().and_then(|view| view.path.clone()).map(|clone| {
                button("Try its commands…")
                    .on_click(move |_, window, cx| crate::dialogs::init::open(Some(clone.clone()), window, cx))
            }))
            .child(
                button("Stop following")
                    .on_click(move |_, _, cx| engine::send(IgnoreRepository { name: ignored.clone() }, cx)),
            );
        let particulars = Outline::of(|outline| {
            outline.field("Read", [Tone::Plain.say(followed.read_at.map_or("never".into(), age))]);
            if let Some(view) = &live.value {
                outline.paragraph(
                    "Clone",
                    view.path.as_ref().map_or(Tone::Dim.say("none"), |path| Tone::Plain.code(path)),
                );
                view.push_to.iter().for_each(|fork| outline.field("Pushes to", [Tone::Plain.say(fork)]));
                words::queue::access(view)
                    .into_iter()
                    .for_each(|access| outline.paragraph("Writes", Tone::Plain.say(access)));
            }
        });
        let read_only = live.value.as_ref().and_then(|view| words::queue::access(view).err()).or(live.problem.as_ref());
        let read_only = read_only.filter(|_| followed.problem.is_none()).map(|problem| {
            Notice::new(Tone::Warning, IconName::KeyRound, "Nothing can be written to it")
                .because(problem)
                .way(button("Set up the App").sends(act::OpenSetup))
        });
        v_flex()
            .child(heading("Repository".into(), pill(&state.text, state.tone), &followed.name))
            .child(tools)
            .child(facts(&particulars))
            .children(followed.problem.as_ref().map(|problem| Notice::problem("The last sync failed", problem)))
            .children(read_only)
    }
}

impl Render for Inspector {
    fn render(&mut self, _: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let content = match (&self.item, self.more.as_ref().map(|(_, more)| more)) {
            (Some(Item::Task(task)), Some(More::Task(detail))) => self.task(task, detail.read(cx).value.as_ref(), cx),
            (Some(Item::Entry(entry)), Some(More::Entry(topic))) => Self::entry(entry, topic, cx),
            (Some(Item::Repository(followed)), Some(More::Repository(view))) => {
                Self::repository(followed, view.read(cx))
            }
            _ => div(),
        };
        let content = scrolling("inspector", &self.scroll, content.px_4().pt(px(9.)).pb_4().gap_4());
        named(Role::Complementary, "Inspector").flex().flex_col().size_full().child(content)
    }
}
