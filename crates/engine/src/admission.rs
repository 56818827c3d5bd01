//! Turns a wish for a task into a stored one. An issue or a pull request has one live task at most.

use std::sync::Arc;

use patchwright_core::link::{Address, Source};
use patchwright_core::remote::Remote;
use patchwright_core::task::{HoldKind, Request, Task};
use patchwright_core::{Problem, TaskId};
use patchwright_protocol::call::{IDENTITY_VARIABLES, NewTask, Start};

use crate::engine::Engine;
use crate::failure::Result;
use crate::github::intake::Intake;
use crate::repo::operator::Repository;
use crate::store::{Change, Text};
use crate::survey::naming;

const LONGEST_TEXT: usize = 256 << 10;

/// Why a task that the operator did not ask for is made.
pub struct Cause {
    /// They open its request.
    pub words: String,
    /// It is stored with the task, or not at all.
    pub record: Change,
}

/// A request or a note, as typed, pasted or piped.
pub fn written(text: &str, what: &str) -> Result<Text> {
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Err(Problem::new(format!("the {what} is empty"), "say what the agent should do")),
        text if text.len() > LONGEST_TEXT => Err(Problem::new(
            format!("the {what} is longer than 256 KiB"),
            "put long material in a file in the repository",
        )),
        text => Ok(Text::new(&text.replace("\r\n", "\n"))),
    }
}

impl Engine {
    /// Asking twice for the same write leads to the same sheet.
    pub async fn admit_errand(
        &self,
        request: Request,
        policy: patchwright_core::Digest,
        texts: Vec<Text>,
    ) -> Result<Arc<Task>> {
        let (_alone, remote) = (self.admitting.lock().await, request.github.as_ref().map_or(0, |link| link.remote.id));
        let open = self.store.read(move |reader| reader.tasks_on_remote(remote)).await?;
        match open.into_iter().find(|task| task.request == request && task.pending().next().is_some()) {
            Some(waiting) => Ok(Arc::new(waiting)),
            None => Ok(self.store.create(request, policy, texts).await?.task),
        }
    }

    pub async fn admit(&self, wish: NewTask, cause: Option<Cause>) -> Result<Arc<Task>> {
        let (opening, record) = cause.map(|cause| (cause.words + " ", cause.record)).unzip();
        let goal = written(&wish.request, "request")?;
        let (first, more) = goal.content().split_once(char::is_whitespace).unwrap_or((goal.content(), ""));
        let is_url = first.starts_with("https://") || first.starts_with("http://");
        let address = first.parse::<Address>().ok().and_then(|address| Some((address.number?, address)));
        let (repository, base_branch, title, goal, link) = match address {
            Some((number, address)) => {
                let mut intake = self.take_in(&address, number, more.trim(), &wish.directory, wish.github).await?;
                self.start_on_github(&mut intake, &wish.start).await?;
                (
                    intake.place.path,
                    intake.base_branch,
                    naming::title(Text::new(&intake.title).content()),
                    Text::new(&(opening.unwrap_or_default() + &intake.goal)),
                    Some(intake.link),
                )
            }
            None if is_url && more.is_empty()
                || (wish.github.mode, wish.github.includes_outsiders) != Default::default() =>
            {
                return Err(Problem::new(
                    "that is not the URL of an issue or a pull request",
                    "give one, or say in words what should be done",
                ));
            }
            None => {
                let repository = Repository::discover(&wish.directory, self.git(&self.stopping)).await?;
                let branch = match &wish.start.base {
                    Some(named) => repository.existing_branch(named).await?,
                    None => repository.base_branch().await?,
                };
                let settings = self.settings(&repository.path)?;
                let link = if wish.github.is_local {
                    None
                } else {
                    self.link_of_clone(&repository.path, &branch, &settings).await?
                };
                (repository.path, branch, naming::title(goal.content()), goal, link)
            }
        };
        let settings = self.settings(&repository)?;
        let name = settings.agent_name(wish.agent.as_deref());
        crate::agent::backend(name, settings.config.agent(name)?.protocol)?;
        let identity =
            wish.identity.into_iter().filter(|(name, _)| IDENTITY_VARIABLES.contains(&name.as_str())).collect();
        let checkout = Repository::new(&repository, self.git(&self.stopping));
        let working_tree = match wish.start.from_working_tree {
            true => checkout.copy_working_tree(&self.mirrors.of(&repository), &base_branch).await?,
            false => None,
        };
        // An issue or a pull request is about the whole repository, wherever its URL was typed.
        let is_in_words = link.as_ref().is_none_or(|link| link.source == Source::Request);
        let request = Request {
            folder: if is_in_words { checkout.folder_of(&wish.directory) } else { String::new() },
            working_tree,
            repository,
            base_branch,
            title,
            goal: goal.digest(),
            agent: wish.agent,
            plan: wish.plan,
            identity,
            github: link,
            errand: None,
        };
        let _alone = self.admitting.lock().await;
        self.refuse_twin(&request, None).await?;
        Ok(self.store.create_with(request, settings.policy.digest(), vec![goal], record).await?.task)
    }

    async fn start_on_github(&self, intake: &mut Intake, start: &Start) -> Result<()> {
        if start.from_working_tree {
            let message =
                "a task on an issue or a pull request starts from what GitHub has, not from your working tree";
            return Err(Problem::new(message, "leave out --from-working-tree, or say in words what should be done"));
        }
        let Some(base) = start.base.as_ref().filter(|base| **base != intake.base_branch) else { return Ok(()) };
        if matches!(intake.link.source, Source::Pull { .. }) {
            let message = format!("the pull request goes into {}, not {base}", intake.base_branch);
            return Err(Problem::new(message, "leave out --base, or change its base on GitHub"));
        }
        let remote = &intake.link.remote;
        if self.reach(&remote.into(), &intake.place.settings).await?.api.tip(&remote.name, base).await?.is_none() {
            return Err(Problem::new(format!("{remote} has no branch {base}"), "check the name, or push it first"));
        }
        intake.base_branch = base.clone();
        Ok(())
    }

    /// The one that works on this issue or pull request, other than `own`.
    pub async fn live_task(&self, remote: &Remote, number: u64, own: Option<&TaskId>) -> Result<Option<TaskId>> {
        let is_twin = |task: &Task| {
            let is_on_it = task.request.github.as_ref().is_some_and(|link| {
                link.remote.host == remote.host && [link.source.number(), task.pull].contains(&Some(number))
            });
            is_on_it && !task.is_held(HoldKind::Cancelled) && Some(&task.id) != own
        };
        let id = remote.id;
        Ok(self
            .store
            .read(move |reader| reader.tasks_on_remote(id))
            .await?
            .into_iter()
            .find(is_twin)
            .map(|task| task.id))
    }

    pub async fn refuse_twin(&self, request: &Request, own: Option<&TaskId>) -> Result<()> {
        let Some((remote, number)) =
            request.github.as_ref().and_then(|link| Some((&link.remote, link.source.number()?)))
        else {
            return Ok(());
        };
        let Some(id) = self.live_task(remote, number, own).await? else { return Ok(()) };
        Err(Problem::new(
            format!("task {id} is already working on {remote}#{number}"),
            format!("`patchwright task attach {id}` follows it; cancel it to start again"),
        ))
    }
}
