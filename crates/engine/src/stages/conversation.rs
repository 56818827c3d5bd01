//! Supervises an agent's turns: its time, its transcript, the operator's notes, and its end.

use std::time::Duration;

use patchwright_core::contract::{Budget, Capabilities, Contract};
use patchwright_core::evidence::Confinement;
use patchwright_core::policy::{Capability, Policy};
use patchwright_core::preview::Launch;
use patchwright_core::transcript::{Entry, Role};
use patchwright_core::{CommitId, Problem};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, sleep_until, timeout};

use super::escalation::Escalations;
use super::files::{begin, fill};
use super::recorder::Recorder;
use crate::agent::running::Running;
use crate::agent::{self, Fault, Happening, Session, Workspace, prompt};
use crate::failure::{Context, Result};
use crate::job::{Job, stopped};
use crate::proxy::registries::Registries;
use crate::repo::checkout::{Checkout, Purpose};
use crate::sandbox::toolchains::Toolchains;
use crate::sandbox::{Backend, Jail, environment};

/// For an interrupted turn to say its last words, before its input is closed.
const LAST_WORDS: Duration = Duration::from_millis(500);

pub struct Conversation<'a> {
    job: &'a Job,
    running: Running,
    session: Box<dyn Session>,
    recorder: Recorder<'a>,
    escalations: Escalations<'a>,
    turn_time: Duration,
    /// How much of the task's inbox the agent has been told, where notes steer the turn.
    told: Option<usize>,
}

/// Refuses an agent or a capability that policy denies.
pub fn permit(policy: &Policy, agent: &str, capabilities: &Capabilities) -> Result<()> {
    let servers = capabilities.mcp_servers.iter().map(|server| (Capability::Mcp, server.as_str()));
    let mut wanted = [(Capability::Agent, agent)]
        .into_iter()
        .chain(capabilities.network.then_some((Capability::Network, agent)))
        .chain(servers);
    wanted.try_for_each(|(capability, subject)| policy.permit(capability, subject).map(drop))
}

pub fn workspace(
    directory: &std::path::Path,
    scratch: &std::path::Path,
    jail: Jail,
    toolchains: Toolchains,
    backend: Option<Backend>,
    budget: Budget,
) -> Workspace {
    let outer = backend.filter(Backend::nests);
    let mut environment =
        environment::for_commands(&toolchains, &jail.seen(scratch, outer.as_ref()), outer.as_ref(), jail.network);
    environment.extend(Registries::of_operator(None).variables());
    Workspace {
        directory: directory.into(),
        jail,
        toolchains,
        environment,
        outer,
        capabilities: Capabilities::default(),
        budget,
    }
}

impl<'a> Conversation<'a> {
    /// Follow it with [`Self::close`].
    pub async fn open(
        job: &'a Job,
        contract: &Contract,
        role: Role,
        checkout: &Checkout,
        commit: &CommitId,
    ) -> Result<Self> {
        let (choice, policy) = (&contract.agent, &job.settings()?.policy);
        // Planning comes before any approval, and a review only reads.
        let capabilities =
            if role == Role::Implementer { contract.capabilities.clone() } else { Capabilities::default() };
        permit(policy, &choice.name, &capabilities)?;
        let backend = job.engine.sandbox.backend(&job.engine.spawner).await;
        let mut toolchains = job.toolchains()?;
        // The others build nothing, and start before their files are there.
        if role == Role::Implementer {
            toolchains.follow(&checkout.files, &contract.folder).or_cannot("choose the tools' versions")?;
        }
        let jail = checkout.jail(&toolchains, capabilities.network);
        let mut workspace = Workspace {
            capabilities,
            ..workspace(&checkout.files, &checkout.scratch(), jail, toolchains, backend.clone().ok(), contract.budget)
        };
        let agent = agent::backend(&choice.name, choice.protocol)?;
        let spec = agent.launch(choice, &mut workspace)?;

        let confirms_network = workspace
            .capabilities
            .network
            .then(|| policy.permit(Capability::Network, &choice.name))
            .transpose()?
            .flatten();
        let unconfined = backend
            .err()
            .map(|why| (format!("{why}; only the agent's own sandbox confines its commands"), Confinement::Unconfined));
        if let Some((why, confinement)) =
            unconfined.or(confirms_network.map(|rule| (rule.cite(), Confinement::Sandboxed)))
        {
            let name = format!("{}, as {}", choice.name, format!("{role:?}").to_lowercase());
            let argv = patchwright_core::argv::Argv::new(
                spec.program.to_string_lossy(),
                spec.arguments.iter().map(|word| word.to_string_lossy()),
            );
            job.confirm(Launch {
                name,
                argv,
                directory: checkout.files.clone(),
                commit: commit.clone(),
                network: true,
                confinement,
                why,
                hosts: Default::default(),
            })
            .await?;
        }

        job.activity(&format!("Starting {}", choice.name));
        let mut running = Running::start(&job.engine.spawner, agent, &choice.name, spec)?;
        let thread = job.task.thread.as_ref().filter(|_| role == Role::Implementer).map(|thread| thread.id.as_str());
        let connected = job
            .stop
            .run_until_cancelled(running.connect(&mut workspace, thread))
            .await
            .unwrap_or(Err(stopped().into()));
        // Before a line of source has gone anywhere.
        let permitted = connected.and_then(|session| {
            Ok(policy.permit(Capability::Provider, &session.thread().provider).map(|_| session)?)
        });
        match permitted {
            Err(fault) => running.end(Err(fault)).await,
            Ok(session) => Ok(Self {
                job,
                running,
                session,
                recorder: Recorder::new(job, role, &checkout.files),
                escalations: Escalations::new(job, &workspace),
                turn_time: contract.budget.turn_time,
                told: None,
            }),
        }
    }

    /// One read-only turn on `commit`, whose answer is JSON. The agent starts while its checkout is being filled.
    pub async fn consult<T: JsonSchema + DeserializeOwned>(
        job: &'a Job,
        contract: &Contract,
        role: Role,
        (commit, base): (&CommitId, &CommitId),
        prompt: impl Future<Output = Result<String>>,
    ) -> Result<T> {
        let checkout = job.checkout(Purpose::Read);
        let begun = begin(job, contract, &checkout, commit, base).await?;
        let (opened, filled, prompt) = tokio::join!(
            Self::open(job, contract, role, &checkout, commit),
            fill(job, &checkout, commit, &begun),
            prompt
        );
        let mut conversation = opened?;
        let answer = match filled.and(prompt) {
            Ok(prompt) => conversation.answer(prompt).await,
            Err(problem) => Err(problem.into()),
        };
        conversation.close(answer).await
    }

    pub fn thread_id(&self) -> String {
        self.session.thread().id.clone()
    }

    /// Ends the agent's whole process tree, and passes `result` on.
    pub async fn close<T>(mut self, result: Result<T, Fault>) -> Result<T> {
        self.session.unfinished().into_iter().for_each(|entry| self.recorder.add(entry));
        drop(self.session);
        let (result, flushed) = tokio::join!(self.running.end(result), self.recorder.flush());
        result.and_then(|value| flushed.map(|()| value))
    }

    /// A turn that the operator can steer. Returns how much of the inbox the agent was told, and its last words.
    pub async fn work(&mut self, prompt: String, told: usize) -> Result<(usize, String), Fault> {
        self.told = Some(told);
        let last_words = self.turn(prompt, None).await?;
        Ok((self.told.unwrap_or(told), last_words))
    }

    /// A turn whose answer is JSON. The agent does not check that, and gets one chance to correct it.
    async fn answer<T: JsonSchema + DeserializeOwned>(&mut self, prompt: String) -> Result<T, Fault> {
        let schema = prompt::schema::<T>();
        let error = match serde_json::from_str(&self.turn(prompt, Some(&schema)).await?) {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        let again = format!("That answer does not follow the schema: {error}. Answer again, with only the JSON.");
        let answer = serde_json::from_str(&self.turn(again, Some(&schema)).await?);
        let hint = "the model may not support structured output; `patchwright task log --full` shows what it said";
        Ok(answer
            .map_err(|error| Problem::new(format!("the agent's answer does not follow the schema: {error}"), hint))?)
    }

    async fn turn(&mut self, prompt: String, schema: Option<&Value>) -> Result<String, Fault> {
        let job = self.job;
        self.recorder.add(Entry::Prompt { text: prompt.clone() });
        job.stop
            .run_until_cancelled(self.session.start_turn(&prompt, schema))
            .await
            .unwrap_or(Err(stopped().into()))?;
        job.activity("Waiting for the model");
        let ended = self.follow().await;
        if !matches!(ended, Ok(_) | Err(Fault::Exited)) {
            self.session.interrupt();
            let _ = timeout(LAST_WORDS, self.drain()).await;
        }
        Ok(ended??)
    }

    /// The outer error leaves the turn running.
    async fn follow(&mut self) -> Result<Result<String>, Fault> {
        let (job, mut live) = (self.job, self.job.live.clone());
        let (mut deadline, mut steering) = (Instant::now() + self.turn_time, false);
        live.mark_changed();
        loop {
            let (waits_for_operator, began) = (self.escalations.is_waiting(), Instant::now());
            tokio::select! {
                biased;
                () = job.stop.cancelled() => return Err(stopped().into()),
                () = sleep_until(deadline), if !waits_for_operator => {
                    let limit = humantime::format_duration(self.turn_time);
                    return Err(Problem::new(format!("the agent's turn took longer than {limit}"), "its work so far is kept; `turn_time` under [budget] in config.toml sets the limit").into());
                }
                Ok(()) = live.changed() => {
                    self.escalations.pass_on_decisions(&mut *self.session).await?;
                    steering = steering || self.steer().await?;
                }
                happening = self.session.next() => match happening? {
                    Happening::Ended(result) => return Ok(result),
                    Happening::Activity(text) => job.activity(&text),
                    Happening::Usage(usage) => self.recorder.spend(usage),
                    Happening::Entry(entry) => self.recorder.add(entry),
                    Happening::Withdraws(request) => self.escalations.withdraw(&request).await?,
                    Happening::Asks(request, ask) => {
                        self.recorder.flush().await?;
                        let refusal = self.escalations.ask(&mut *self.session, request, ask).await?;
                        refusal.into_iter().for_each(|why| self.recorder.add(Entry::Notice { text: format!("Declined the agent's request: {why}.") }));
                    }
                    // A note that did not get through stays in the inbox, and starts the next turn.
                    Happening::Steered(false) => {}
                    Happening::Steered(true) => {
                        self.told = self.told.map(|told| told + 1);
                        steering = self.steer().await?;
                    }
                },
                // Nothing else is ready, so this is the time to write.
                () = std::future::ready(()), if self.recorder.has_any() => self.recorder.flush().await?,
            }
            if self.recorder.is_full() {
                self.recorder.flush().await?;
            }
            if waits_for_operator {
                deadline += began.elapsed();
            }
        }
    }

    /// Sends the oldest note that the agent has not been told. Returns whether there was one.
    async fn steer(&mut self) -> Result<bool> {
        let task = self.job.live.borrow().clone();
        let Some(feedback) = self.told.and_then(|told| task.inbox.get(told)).cloned() else { return Ok(false) };
        let (heading, body) =
            self.job.engine.store.read(move |texts| prompt::describe(texts, &task, &feedback)).await?;
        self.session.steer(&format!("{heading}:\n\n{body}"));
        Ok(true)
    }

    async fn drain(&mut self) {
        while !self.recorder.is_full() {
            match self.session.next().await {
                Ok(Happening::Entry(entry)) => self.recorder.add(entry),
                Ok(Happening::Usage(usage)) => self.recorder.spend(usage),
                Ok(Happening::Ended(_)) | Err(_) => return,
                Ok(_) => {}
            }
        }
    }
}
