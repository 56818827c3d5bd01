//! Switches that make chosen requests go wrong.

use std::sync::Arc;
use std::time::Duration;

use super::Github;
use super::http::Request;
use super::state::State;

type Hook = Arc<dyn Fn(&Github) + Send + Sync>;

#[derive(Clone)]
pub enum Fault {
    /// Answers with this status, and has no effect.
    Fail(u16),
    /// Has its effect, and then answers with this status.
    FailAfter(u16),
    /// Closes the connection, and has no effect.
    DropRequest,
    /// Has its effect, and then closes the connection.
    DropReply,
    /// Waits before the effect, which happens even if the client has left.
    Delay(Duration),
    /// Answers a GraphQL query with `RESOURCE_LIMITS_EXCEEDED` for each of its fields.
    Exhausted,
    /// Repeats the previous answer to the same GET or GraphQL query, if there was one.
    Stale,
    /// A secondary rate limit, with this `retry-after` in seconds.
    Limited(u64),
    Before(Hook),
    /// After the effect, and before the reply.
    After(Hook),
}

impl Fault {
    pub fn before(hook: impl Fn(&Github) + Send + Sync + 'static) -> Self {
        Self::Before(Arc::new(hook))
    }

    pub fn after(hook: impl Fn(&Github) + Send + Sync + 'static) -> Self {
        Self::After(Arc::new(hook))
    }
}

pub struct Switch {
    method: String,
    matching: String,
    skipped: usize,
    left: usize,
    fault: Fault,
}

impl Switch {
    fn matches(&self, request: &Request) -> bool {
        let is_in_body = || request.is_graphql() && String::from_utf8_lossy(&request.body).contains(&self.matching);
        let target = request.target();
        let is_in_target =
            self.matching.strip_suffix('$').map_or(target.contains(&self.matching), |end| request.path.ends_with(end));
        (self.method == "*" || self.method == request.method) && (is_in_target || is_in_body())
    }
}

impl Github {
    /// For the next `times` requests with this method (`*` is any) whose path and query, or GraphQL body, contains
    /// `matching`. With a final `$` it must end the path. A push is a `POST` to `git-receive-pack`.
    /// Faults that match the same request all apply to it.
    pub fn fault(&self, method: &str, matching: &str, times: usize, fault: Fault) {
        if times > 0 {
            self.lock().switches.push(Switch {
                method: method.into(),
                matching: matching.into(),
                skipped: 0,
                left: times,
                fault,
            });
        }
    }

    /// For one request alone: the one after the next `skipped`, whatever they are.
    pub fn fault_after(&self, skipped: usize, fault: Fault) {
        self.lock().switches.push(Switch { method: "*".into(), matching: String::new(), skipped, left: 1, fault });
    }

    /// How many faults are still waiting for requests. Zero shows that a test met the trouble that it set up.
    pub fn pending_faults(&self) -> usize {
        self.lock().switches.len()
    }

    pub fn clear_faults(&self) {
        self.lock().switches.clear();
    }
}

impl State {
    pub fn take_faults(&mut self, request: &Request) -> Vec<Fault> {
        // Before a large push, git probes with an empty one.
        if request.body.as_ref() == b"0000" {
            return vec![];
        }
        let mut faults = vec![];
        self.switches.retain_mut(|switch| {
            if switch.skipped > 0 {
                switch.skipped -= 1;
            } else if switch.matches(request) {
                switch.left -= 1;
                faults.push(switch.fault.clone());
            }
            switch.left > 0
        });
        faults
    }
}
