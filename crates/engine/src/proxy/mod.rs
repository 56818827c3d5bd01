//! The filtering proxy through which setup reaches the network.

use patchwright_core::network::Hosts;

use crate::settings::Settings;

/// The contract's hosts. `proposed` are those of the repository's own file.
pub fn listed_hosts(settings: &Settings, proposed: &Hosts, _is_outsiders: bool) -> Hosts {
    let mut hosts = settings.config.network.hosts.clone();
    hosts.extend(&settings.repository.hosts);
    hosts.extend(proposed);
    hosts
}
