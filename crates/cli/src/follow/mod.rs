//! Follows one task in the terminal, until it ends or the operator leaves. Leaving never stops the task.

mod decide;
mod feed;

use std::collections::{HashSet, VecDeque};
use std::process::ExitCode;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use patchwright_core::task::{Event, Stage, State};
use patchwright_core::{ApprovalId, TaskId, visible};
use patchwright_protocol::Client;
use patchwright_protocol::call::{Control, ControlTask, ShowTask};
use patchwright_protocol::view::{TaskView, Update};

pub use self::feed::Interrupts;
use self::feed::{Feed, Input};
use crate::show::document::{Document, dim};
use crate::show::record::{Depth, record};
use crate::{Result, show, terminal};

/// Who answers the approvals.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Decider {
    Operator,
    /// There is no terminal, so following ends at the first one.
    Nobody,
    /// The demo, on its own sample repository.
    Demo,
}

/// Why following ended.
pub enum Parting {
    /// The task has ended, or waits for something that cannot be given here.
    AtRest(Box<TaskView>),
    Left,
}

impl Parting {
    pub fn exit_code(&self) -> ExitCode {
        match self {
            Self::AtRest(task) if task.hint.is_none() => ExitCode::SUCCESS,
            Self::AtRest(_) => ExitCode::FAILURE,
            Self::Left => ExitCode::from(130),
        }
    }
}

pub struct Follower<'a> {
    client: &'a mut Client,
    feed: Feed,
    task: TaskId,
    decider: Decider,
    /// Updates that came while a question was on the screen.
    held_back: VecDeque<Update>,
    /// Approvals whose story has been told, so that a sheet never comes before what led to it.
    reached: HashSet<ApprovalId>,
    spinner: Option<ProgressBar>,
    activity: String,
}

/// Tells the story from after sequence number `after`.
pub fn follow(
    client: &mut Client,
    task: &TaskView,
    after: u64,
    decider: Decider,
    interrupts: Interrupts,
) -> Result<Parting> {
    let feed = Feed::open(client, task.id.clone(), after, interrupts, decider == Decider::Operator)?;
    let (reached, activity) = (
        task.approvals.iter().filter(|_| after > 0).map(|approval| approval.id.clone()).collect(),
        task.activity.clone().unwrap_or_default(),
    );
    let mut follower = Follower {
        client,
        feed,
        task: task.id.clone(),
        decider,
        held_back: VecDeque::new(),
        reached,
        spinner: None,
        activity,
    };
    let parting = follower.run(task.is_at_rest && (after > 0 || task.approvals.is_empty()));
    follower.stop_spinner();
    parting
}

impl Follower<'_> {
    fn run(&mut self, is_at_rest: bool) -> Result<Parting> {
        let (mut has_stopped, mut may_ask) = (is_at_rest, is_at_rest);
        loop {
            if (has_stopped || may_ask)
                && let Some(parting) = self.attend(has_stopped)?
            {
                return Ok(parting);
            }
            (has_stopped, may_ask) = (false, false);
            self.spin();
            match self
                .held_back
                .pop_front()
                .map_or_else(|| self.feed.next(self.client), |update| Ok(Input::Update(update)))?
            {
                Input::Leave => return Ok(Parting::Left),
                Input::Line(typed) => self.steer(terminal::with_pasted(typed)),
                Input::Update(Update::Halted(cause)) => has_stopped = cause.is_some(),
                Input::Update(Update::Activity { text, .. }) => self.activity = text,
                Input::Update(Update::Event(event)) => {
                    self.print(&record(&event, Depth::Live));
                    match event.event {
                        Event::ApprovalRequested { id, .. } => may_ask = self.reached.insert(id),
                        Event::ApprovalGranted { .. }
                        | Event::ApprovalDeclined { .. }
                        | Event::ApprovalVoided { .. } => may_ask = true,
                        Event::Held(_) | Event::Ended(_) => has_stopped = true,
                        Event::Waited(waiting) => {
                            has_stopped = waiting.needs_operator && self.decider != Decider::Operator
                        }
                        Event::Entered { .. } => {
                            self.stop_spinner();
                            self.activity.clear();
                        }
                        _ => {}
                    }
                }
            }
        }
    }

    /// Looks at the task as it is now, which may be further on than the story.
    fn attend(&mut self, has_stopped: bool) -> Result<Option<Parting>> {
        let detail = self.client.call(ShowTask { task: self.task.to_string() })?;
        let task = detail.task;
        let approval = task.approvals.iter().find(|approval| self.reached.contains(&approval.id)).cloned();
        let is_over = task.state == State::At(Stage::Completed)
            || task.hint.is_some()
            || task.is_at_rest && task.approvals.is_empty() && self.decider != Decider::Operator;
        if approval.is_none() && !(has_stopped && is_over) {
            return Ok(None);
        }
        self.stop_spinner();
        Document::of([]).print();
        if let Some(approval) = &approval
            && let Some(stays) = self.decide(approval)?
        {
            return Ok((!stays).then_some(Parting::Left));
        }
        show::task::standing(&task).print();
        let carries_on = approval.is_none() && self.offer_way_on(&task)?;
        Ok((!carries_on).then(|| Parting::AtRest(Box::new(task))))
    }

    /// One word is more likely meant for a question that is not there yet.
    fn steer(&mut self, note: String) {
        self.stop_spinner();
        if note.lines().any(|line| line.contains(' ')) {
            self.control(Control::Steer { note });
        } else if !note.is_empty() {
            Document::of([dim(
                "Nothing is being asked yet, and a note needs more than one word, so that was not sent.",
            )])
            .print();
        }
    }

    /// A refusal is shown, and following goes on.
    fn control(&mut self, control: Control) -> bool {
        self.client
            .call(ControlTask { task: self.task.to_string(), control })
            .inspect_err(|problem| show::problem(problem).print())
            .is_ok()
    }

    fn spin(&mut self) {
        let spinner = self.spinner.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("  {spinner:.cyan} {elapsed:.dim} {wide_msg:.dim}")
                .expect("a valid template");
            let spinner = ProgressBar::new_spinner().with_style(style);
            spinner.enable_steady_tick(Duration::from_millis(120));
            spinner
        });
        spinner.set_message(visible::line(&self.activity).into_owned());
    }

    fn stop_spinner(&mut self) {
        self.spinner.take().inspect(ProgressBar::finish_and_clear);
    }

    fn print(&self, document: &Document) {
        match &self.spinner {
            Some(spinner) => spinner.suspend(|| document.print()),
            None => document.print(),
        }
    }
}

pub fn keys() -> Document {
    Document::of([dim("Type a line to send the agent a note. Ctrl-C leaves the task running.")])
}
