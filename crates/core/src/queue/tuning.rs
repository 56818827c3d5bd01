//! The queue's thresholds, labels and presets: the built-in ones, under those in the operator's `queue.toml`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::fact::Sort;
use super::view::Filter;
use crate::globs::Globs;
use crate::{Digest, Problem, toml_file};

const DEFAULT: &str = include_str!("../../../../policies/queue.toml");

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Preset {
    pub name: String,
    #[serde(default)]
    pub about: String,
    /// An item is shown if it passes any one of these.
    pub show: Vec<Filter>,
    #[serde(default)]
    pub sort: Vec<Sort>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    #[serde(with = "humantime_serde")]
    idle_after: Option<Duration>,
    #[serde(with = "humantime_serde")]
    watch_merges: Option<Duration>,
    #[serde(with = "humantime_serde")]
    outdated_after: Option<Duration>,
    small_lines: Option<u64>,
    overlap_ignores: Option<Globs>,
    labels: Labels,
    preset: Vec<Preset>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Labels {
    urgent: Option<Globs>,
    security: Option<Globs>,
    accepted: Option<Globs>,
    held: Option<Globs>,
}

#[derive(Debug)]
pub struct Tuning {
    pub idle_after: Duration,
    pub watch_merges: Duration,
    pub outdated_after: Duration,
    pub small_lines: u64,
    pub overlap_ignores: Globs,
    pub urgent: Globs,
    pub security: Globs,
    pub accepted: Globs,
    pub held: Globs,
    pub presets: Vec<Preset>,
    /// Of all but the presets.
    pub digest: Digest,
}

impl Tuning {
    /// `operator` is the content of `queue.toml`.
    pub fn load(operator: &[u8]) -> Result<Self, Problem> {
        let (own, default): (File, File) = (
            toml_file::parse("queue.toml", operator)?,
            toml_file::parse("the built-in queue.toml", DEFAULT.as_bytes())?,
        );
        let [idle_after, watch_merges, outdated_after] = [
            own.idle_after.or(default.idle_after),
            own.watch_merges.or(default.watch_merges),
            own.outdated_after.or(default.outdated_after),
        ]
        .map(Option::unwrap_or_default);
        let globs = [
            own.overlap_ignores.or(default.overlap_ignores),
            own.labels.urgent.or(default.labels.urgent),
            own.labels.security.or(default.labels.security),
            own.labels.accepted.or(default.labels.accepted),
            own.labels.held.or(default.labels.held),
        ]
        .map(Option::unwrap_or_default);
        let (small_lines, mut presets) = (own.small_lines.or(default.small_lines).unwrap_or_default(), default.preset);
        for preset in own.preset {
            if preset.show.is_empty() {
                let message = format!("queue.toml, preset {:?}: an empty `show` matches nothing", preset.name);
                return Err(Problem::new(message, r#"give it a filter, as in show = ["is:pr"]"#));
            }
            presets.retain(|other| other.name != preset.name);
            presets.push(preset);
        }
        let digest = Digest::of_value(&(idle_after, watch_merges, outdated_after, small_lines, &globs));
        let [overlap_ignores, urgent, security, accepted, held] = globs;
        Ok(Self {
            idle_after,
            watch_merges,
            outdated_after,
            small_lines,
            overlap_ignores,
            urgent,
            security,
            accepted,
            held,
            presets,
            digest,
        })
    }

    /// Spaces may stand for its hyphens.
    pub fn preset(&self, name: &str) -> Result<&Preset, Problem> {
        let plain = |name: &str| name.trim().to_lowercase().replace(' ', "-");
        self.presets.iter().find(|preset| plain(&preset.name) == plain(name)).ok_or_else(|| {
            let known: Vec<_> = self.presets.iter().map(|preset| preset.name.as_str()).collect();
            Problem::new(format!("there is no preset {name:?}"), format!("choose from: {}", known.join(", ")))
        })
    }
}
