//! An answer from the engine that keeps itself current.

use std::sync::Arc;

use patchwright_protocol::Client;

use super::News;
use crate::prelude::*;

type Job<T> = Arc<dyn Fn(&mut Client) -> Result<T> + Send + Sync>;

/// One request is under way at most, and however much news comes meanwhile, one more follows it.
pub struct Live<T> {
    job: Job<T>,
    /// The last good answer. It outlasts a failure.
    pub value: Option<T>,
    pub problem: Option<Problem>,
    is_running: bool,
    is_due: bool,
}

impl<T: Send + 'static> Live<T> {
    /// `owner` is drawn again with each answer.
    pub fn new<V: 'static>(
        owner: &mut Context<V>,
        concerns: impl Fn(&News) -> bool + 'static,
        job: impl Fn(&mut Client) -> Result<T> + Send + Sync + 'static,
    ) -> Entity<Self> {
        let live = owner.new(|cx| {
            cx.subscribe(&Link::entity(cx), move |live: &mut Self, _, news, cx| {
                if news.is_general || concerns(news) {
                    live.refresh(cx);
                }
            })
            .detach();
            let mut live = Self { job: Arc::new(job), value: None, problem: None, is_running: false, is_due: false };
            live.refresh(cx);
            live
        });
        owner.observe(&live, |_, _, cx| cx.notify()).detach();
        live
    }

    pub fn ask(&mut self, job: impl Fn(&mut Client) -> Result<T> + Send + Sync + 'static, cx: &mut Context<Self>) {
        self.job = Arc::new(job);
        self.refresh(cx);
    }

    pub fn is_running(&self) -> bool {
        self.is_running
    }

    pub fn refresh(&mut self, cx: &mut Context<Self>) {
        self.is_due = self.is_running;
        if self.is_running || !Link::of(cx).is_up() {
            return;
        }
        self.is_running = true;
        let job = self.job.clone();
        let running = engine::run(cx, move |client| job(client));
        cx.spawn(async move |live, cx| {
            let answer = running.await;
            live.update(cx, |live, cx| {
                live.is_running = false;
                match answer {
                    Ok(value) => (live.value, live.problem) = (Some(value), None),
                    Err(problem) => live.problem = Some(problem),
                }
                if live.is_due {
                    live.refresh(cx);
                }
                cx.notify();
            })
        })
        .detach();
    }
}
