//! A program that runs beside a task's checks, such as a database.

use serde::{Deserialize, Serialize};

use crate::Problem;
use crate::contract::Origin;
use crate::policy::Policy;

/// A `[[service]]`, before policy has seen it.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProposedService {
    pub name: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Service {
    pub name: String,
    pub origin: Origin,
}

impl ProposedService {
    pub fn admit(self, _policy: &Policy, origin: Origin) -> Result<Service, Problem> {
        Ok(Service { name: self.name, origin })
    }
}
