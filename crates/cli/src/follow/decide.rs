//! The questions that following a task puts to the operator.

use console::style;
use patchwright_core::approval::Scope;
use patchwright_core::preview::{Class, Subject};
use patchwright_core::task::{Event, HoldKind, State};
use patchwright_protocol::call::{Approve, Control, Decline, ShowApproval};
use patchwright_protocol::view::{ApprovalView, Sheet, TaskView, Update};

use super::feed::Input;
use super::{Decider, Follower};
use crate::commands::approval::{question, show_diff};
use crate::show::document::{Document, dim};
use crate::{Result, show, terminal};

enum Answer {
    Line(String),
    /// The matter was settled elsewhere.
    Moot,
    Leave,
}

/// "Merge? [y]es, [n]o: "
fn prompt(question: &str, choices: &[&str]) -> String {
    let choices: Vec<_> =
        choices.iter().map(|choice| format!("[{}]{}", style(&choice[..1]).bold(), &choice[1..])).collect();
    format!("{} {}: ", style(question).bold(), choices.join(", "))
}

impl Follower<'_> {
    fn ask(&mut self, question: &str, settles_it: &dyn Fn(&Event) -> bool) -> Result<Answer> {
        terminal::pose(question);
        loop {
            let answer = match self.feed.next(self.client)? {
                Input::Line(line) => return Ok(Answer::Line(line)),
                Input::Leave => Answer::Leave,
                Input::Update(update) => {
                    let is_moot = matches!(&update, Update::Event(record) if settles_it(&record.event));
                    self.held_back.push_back(update);
                    if !is_moot {
                        continue;
                    }
                    terminal::write(&style("(settled elsewhere)").dim().to_string());
                    Answer::Moot
                }
            };
            terminal::write("\n");
            return Ok(answer);
        }
    }

    fn ask_note(&mut self, question: &str, settles_it: &dyn Fn(&Event) -> bool) -> Result<Answer> {
        Ok(match self.ask(question, settles_it)? {
            Answer::Line(first) => Answer::Line(terminal::with_pasted(first)),
            other => other,
        })
    }

    /// The answer is one whole choice. Anything else is asked again, and nothing is the default.
    fn choose(&mut self, question: &str, choices: &[&str], settles_it: &dyn Fn(&Event) -> bool) -> Result<Answer> {
        loop {
            let typed = match self.ask(&prompt(question, choices), settles_it)? {
                Answer::Line(typed) => typed.to_lowercase(),
                other => return Ok(other),
            };
            if let Some(choice) = choices.iter().find(|choice| !typed.is_empty() && choice.starts_with(&typed)) {
                return Ok(Answer::Line(choice.to_string()));
            }
        }
    }

    fn show_diff(&mut self, sheet: &Sheet) -> Result<()> {
        show_diff(self.client, sheet)?;
        // That Ctrl-C was for the pager.
        self.feed.interrupts.take();
        Ok(())
    }

    /// Returns whether the operator stays, or `None` if there is nobody to ask.
    pub(super) fn decide(&mut self, approval: &ApprovalView) -> Result<Option<bool>> {
        let sheet = self.client.call(ShowApproval { id: approval.id.clone() })?;
        if approval.class == Class::Delivery {
            self.show_diff(&sheet)?;
        }
        show::sheet::sheet(&sheet).print();
        Document::of([]).print();
        // The digest is the one on the screen.
        let (id, digest) = (approval.id.clone(), sheet.approval.digest.clone());
        let approve = |scope| Approve { id: id.clone(), digest: digest.clone(), scope };
        match self.decider {
            Decider::Operator => {}
            Decider::Nobody => return Ok(None),
            Decider::Demo => {
                Document::of([dim("There is no terminal to ask in, so the demo approves this itself.")]).print();
                return self.client.call(approve(Scope::Once)).map(|_| Some(true));
            }
        }
        let settles_it = |event: &Event| matches!(event, Event::ApprovalGranted { id, .. } | Event::ApprovalDeclined { id, .. } | Event::ApprovalVoided { id, .. } if *id == approval.id);
        let may_stand = matches!(&sheet.preview.subject, Subject::Runtime(asked) if asked.standing_key().is_some());
        let choices = [
            Some("yes"),
            may_stand.then_some("always in this task"),
            Some("no"),
            Some("comment"),
            sheet.range.as_ref().map(|_| "diff"),
            Some("later"),
        ];
        let choices: Vec<_> = choices.into_iter().flatten().collect();
        loop {
            let choice = match self.choose(question(approval.class), &choices, &settles_it)? {
                Answer::Line(choice) => choice,
                other => return Ok(Some(matches!(other, Answer::Moot))),
            };
            let sent = match choice.as_str() {
                "yes" => self.client.call(approve(Scope::Once)),
                "always in this task" => self.client.call(approve(Scope::Task)),
                "no" => self.client.call(Decline { id: id.clone(), note: None }),
                "comment" => match self.ask_note("What should the agent do differently? ", &settles_it)? {
                    Answer::Line(note) if note.is_empty() => continue,
                    Answer::Line(note) => self.client.call(Decline { id: id.clone(), note: Some(note) }),
                    other => return Ok(Some(matches!(other, Answer::Moot))),
                },
                "diff" => {
                    self.show_diff(&sheet)?;
                    continue;
                }
                _ => return Ok(Some(false)),
            };
            let Err(problem) = sent else { return Ok(Some(true)) };
            show::problem(&problem).print();
            if self.client.call(ShowApproval { id: id.clone() })?.approval.status != approval.status {
                return Ok(Some(true));
            }
        }
    }

    /// Returns whether the task goes on.
    pub(super) fn offer_way_on(&mut self, task: &TaskView) -> Result<bool> {
        let (verb, control) = match task.state {
            _ if self.decider != Decider::Operator => return Ok(false),
            State::Held(HoldKind::Blocked | HoldKind::Paused) => ("resume", Control::Resume),
            State::Held(HoldKind::Failed) => ("retry", Control::Retry { replan: false }),
            State::Held(HoldKind::Cancelled) | State::At(_) => return Ok(false),
        };
        let settles_it = |event: &Event| matches!(event, Event::Released | Event::Held(_) | Event::Ended(_));
        let choices = if task.state == State::Held(HoldKind::Paused) {
            &[verb, "later"][..]
        } else {
            &[verb, "comment", "later"]
        };
        loop {
            let control = match self.choose("What now?", choices, &settles_it)? {
                Answer::Line(choice) if choice == verb => control.clone(),
                Answer::Line(choice) if choice == "comment" => {
                    match self.ask_note("Note for the agent: ", &settles_it)? {
                        Answer::Line(note) => Control::Steer { note },
                        other => return Ok(matches!(other, Answer::Moot)),
                    }
                }
                other => return Ok(matches!(other, Answer::Moot)),
            };
            if self.control(control) {
                return Ok(true);
            }
        }
    }
}
