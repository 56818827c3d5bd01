//! A program that runs beside a task's checks, such as a database.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};

use crate::Problem;
use crate::argv::Argv;
use crate::contract::{Gate, Origin};
use crate::policy::{Capability, Policy};
use crate::recipe::{inner_path, time_limit, variables, written_by_hand};
use crate::toml_file::{hinted, with_hint};

pub const PORT: &str = "{port}";
pub const HOST: &str = "{host}";
/// An empty directory, new at each start.
pub const DATA: &str = "{data}";

/// Below the ports that systems hand out by themselves.
const SOME_PORT: u16 = 20_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Preset {
    #[serde(alias = "postgresql")]
    Postgres,
    Redis,
}

#[derive(Deserialize)]
struct ByHand(#[serde(deserialize_with = "written_by_hand")] Argv);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    preset: Option<Preset>,
    name: Option<String>,
    #[serde(default)]
    init: Vec<ByHand>,
    run: Option<ByHand>,
    ready: Option<ByHand>,
    #[serde(default = "default_timeout", deserialize_with = "time_limit")]
    timeout: Duration,
    port: Option<u16>,
    #[serde(default, deserialize_with = "inner_path")]
    cwd: String,
    #[serde(default, deserialize_with = "variables")]
    env: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "variables")]
    provides: BTreeMap<String, String>,
}

fn default_timeout() -> Duration {
    Duration::from_secs(60)
}

/// A `[[service]]`, before policy has seen it.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Written")]
pub struct ProposedService(Service);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Service {
    pub name: String,
    /// It tells where else than on `PATH` the programs may be.
    pub preset: Option<Preset>,
    /// Each runs to its end first.
    pub init: Vec<Argv>,
    pub run: Argv,
    /// Repeated until it succeeds. Without one, the service is ready once its port accepts.
    pub ready: Option<Argv>,
    /// For each `init` command, and for getting ready.
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    /// Where the task has a loopback of its own. Elsewhere it gets a free one.
    pub port: u16,
    pub cwd: String,
    pub env: BTreeMap<String, String>,
    /// The variables that the checks get.
    pub provides: BTreeMap<String, String>,
    pub origin: Origin,
    pub gate: Gate,
}

impl Service {
    fn new(name: &str, run: Argv) -> Self {
        Self {
            name: name.into(),
            preset: None,
            init: vec![],
            run,
            ready: None,
            timeout: default_timeout(),
            port: SOME_PORT,
            cwd: String::new(),
            env: BTreeMap::new(),
            provides: BTreeMap::new(),
            origin: Origin::Repository,
            gate: Gate::Open,
        }
    }

    pub fn commands(&self) -> impl Iterator<Item = &Argv> {
        self.init.iter().chain([&self.run]).chain(&self.ready)
    }

    /// The strictest of its commands', since they share its data and its port.
    pub fn gate_under(&self, policy: &Policy) -> Result<Gate, Problem> {
        self.commands()
            .try_fold(self.gate.clone(), |gate, argv| Ok(gate.max(policy.gate(Capability::Check, argv, false)?)))
    }
}

impl Preset {
    fn service(self) -> Service {
        let argv = |program, arguments: &str| Argv::new(program, arguments.split(' '));
        let table = |pairs: &[(&str, &str)]| pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        match self {
            Self::Postgres => Service {
                init: vec![argv("initdb", "-D {data} -U postgres -A trust -E UTF8 --locale=C --no-sync")],
                // Its port accepts before it takes queries.
                ready: Some(argv("pg_isready", "-h {host} -p {port} -U postgres")),
                port: 5432,
                // On macOS it does not start without a locale.
                env: table(&[("LC_ALL", "C")]),
                provides: table(&[
                    ("DATABASE_URL", "postgresql://postgres@{host}:{port}/postgres"),
                    ("PGHOST", HOST),
                    ("PGPORT", PORT),
                    ("PGUSER", "postgres"),
                    ("PGDATABASE", "postgres"),
                ]),
                ..Service::new(
                    "postgres",
                    argv("postgres", "-D {data} -h {host} -p {port} -F -c unix_socket_directories="),
                )
            },
            Self::Redis => Service {
                port: 6379,
                env: table(&[("LC_ALL", "C")]),
                provides: table(&[("REDIS_URL", "redis://{host}:{port}")]),
                ..Service::new("redis", argv("redis-server", "--bind {host} --port {port} --dir {data}"))
            },
        }
    }
}

impl TryFrom<Written> for ProposedService {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let refuse = |message: &str, hint: &str| hinted(Problem::new(message, hint));
        let run = written.run.map(|run| run.0);
        let mut service = match (written.preset, &run) {
            (Some(preset), _) => preset.service(),
            (None, Some(run)) => Service::new(run.program_name(), run.clone()),
            (None, None) => {
                let hint = r#"give it `run = [...]`, or `preset = "postgres"` or `preset = "redis"`"#;
                return Err(refuse("the service has no command", hint));
            }
        };
        if written.port.is_some_and(|port| port < 1024) {
            return Err(refuse("a service cannot listen below port 1024", "choose a higher port, or leave it out"));
        }
        service.init.extend(written.init.into_iter().map(|init| init.0));
        service.env.extend(written.env);
        service.provides.extend(written.provides);
        Ok(Self(Service {
            name: written.name.filter(|name| !name.trim().is_empty()).unwrap_or(service.name),
            preset: written.preset,
            run: run.unwrap_or(service.run),
            ready: written.ready.map(|ready| ready.0).or(service.ready),
            timeout: written.timeout,
            port: written.port.unwrap_or(service.port),
            cwd: written.cwd,
            ..service
        }))
    }
}

impl ProposedService {
    pub fn cwd_mut(&mut self) -> &mut String {
        &mut self.0.cwd
    }

    pub fn admit(self, policy: &Policy, origin: Origin) -> Result<Service, Problem> {
        Ok(Service { origin, gate: self.0.gate_under(policy)?, ..self.0 })
    }
}

/// Messages tell services apart by name.
pub(crate) fn distinct<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<ProposedService>>, D::Error> {
    let (services, mut seen) = (Vec::<ProposedService>::deserialize(deserializer)?, BTreeSet::new());
    match services.iter().find(|service| !seen.insert(service.0.name.clone())) {
        Some(ProposedService(Service { name, .. })) => {
            Err(with_hint(Problem::new(format!("two services are named {name:?}"), "give each its own `name`")))
        }
        None => Ok(Some(services)),
    }
}

#[cfg(test)]
mod tests {
    use crate::recipe::RepositoryFile;

    #[test]
    fn what_is_written_beside_a_preset_adds_to_it() {
        let text = "\u{feff}[[service]]\r\npreset = \"postgres\"\r\nport = 6000\r\nprovides = { DB = \"{port}\" }\r\n";
        let service = RepositoryFile::parse(text.as_bytes()).unwrap().service.unwrap().remove(0).0;
        assert_eq!((service.name.as_str(), service.port, service.init.len()), ("postgres", 6000, 1));
        assert!(service.provides.contains_key("DB") && service.provides.contains_key("DATABASE_URL"));
    }

    #[test]
    fn mistakes_name_the_cause() {
        for (text, cause) in [
            ("name = \"db\"", "has no command"),
            ("preset = \"oracle\"", "`redis`"),
            ("run = \"redis-server --port 1\"", "shell string"),
            ("run = [\"a\"]\ninit = [\"initdb\", \"x\"]", "shell string"),
            ("run = [\"a\"]\nport = 80", "below port 1024"),
            ("run = [\"a\"]\ncwd = \"../x\"", "not among the repository's files"),
            ("preset = \"redis\"\n[[service]]\npreset = \"redis\"", "two services are named \"redis\""),
        ] {
            let problem = RepositoryFile::parse(format!("[[service]]\n{text}").as_bytes()).unwrap_err();
            assert!(problem.message.contains(cause) && problem.message.contains("line"), "{problem:?}");
        }
    }
}
