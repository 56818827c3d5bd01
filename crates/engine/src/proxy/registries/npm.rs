//! `.npmrc`, which npm, pnpm and Yarn 1 read.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use patchwright_core::settings::expand_home;

use super::{Operator, Registries, basic, unquoted};

pub const PUBLIC: &str = "https://registry.npmjs.org/";
pub const YARNS: &str = "https://registry.yarnpkg.com/";

type Settings = BTreeMap<String, String>;

fn pairs(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with([';', '#']));
    lines.filter_map(|line| line.split_once('=')).map(|(key, value)| (unquoted(key), unquoted(value)))
}

fn settings(operator: &Operator, text: &str) -> Settings {
    pairs(text).filter_map(|(key, value)| operator.expand(key).zip(operator.expand(value))).collect()
}

fn is_registry(key: &str) -> bool {
    key == "registry" || key.starts_with('@') && key.ends_with(":registry")
}

pub fn read(operator: &Operator, found: &mut Registries) {
    let user = operator.variable("npm_config_userconfig").map(Into::into);
    let files = [
        operator.config("pnpm/rc"),
        operator.home.join("Library/Preferences/pnpm/rc"),
        user.unwrap_or_else(|| operator.path("NPM_CONFIG_USERCONFIG", ".npmrc")),
    ];
    let system = ["", "usr", "usr/local", "opt/homebrew"].map(|prefix| operator.system.join(prefix).join("etc/npmrc"));
    let mut own: Settings =
        system.iter().chain(&files).flat_map(|path| settings(operator, &super::read(path))).collect();
    own.extend(operator.variables.iter().filter(|(_, value)| !value.is_empty()).filter_map(|(name, value)| {
        let key = name.strip_prefix("npm_config_").or(name.strip_prefix("NPM_CONFIG_"))?;
        Some((if key.starts_with("//") { key.into() } else { key.to_lowercase() }, value.clone()))
    }));
    let lines =
        own.iter().filter(|(key, _)| is_registry(key)).map(|(key, url)| format!("{key}={}\n", found.add_mirror(url)));
    let file = lines.collect();
    found.files.insert(".npmrc", file);
    found.certificates.extend(own.get("cafile").map(|path| expand_home(path, &operator.home)));
    add_credentials(&own, false, found);
    if let Some(token) = operator.variable("COREPACK_NPM_TOKEN") {
        found.add_credential(
            operator.variable("COREPACK_NPM_REGISTRY").unwrap_or(PUBLIC),
            &format!("Bearer {token}"),
            false,
        );
    }

    let project = operator.in_checkout(".npmrc");
    add_credentials(&settings(operator, &project), true, found);
    pairs(&project).filter(|(key, _)| !is_registry(key)).for_each(|(_, value)| found.stand_in_for(operator, value));
}

fn add_credentials(settings: &Settings, is_checkouts: bool, found: &mut Registries) {
    for (key, value) in settings.iter().filter(|(_, value)| !value.is_empty()) {
        let (place, field) = key.rsplit_once(':').unwrap_or(("", key));
        let authorization = match field.to_lowercase().as_str() {
            "_authtoken" => format!("Bearer {value}"),
            "_auth" => format!("Basic {value}"),
            "_password" => {
                let user = settings.get(&key.replace(field, "username"));
                let Some((user, password)) = user.zip(BASE64_STANDARD.decode(value).ok()) else { continue };
                basic(user, &String::from_utf8_lossy(&password))
            }
            _ => continue,
        };
        let registry = match place {
            "" => settings.get("registry").map_or(PUBLIC, String::as_str).into(),
            place => with_scheme(place, found),
        };
        if registry.trim_end_matches('/') == PUBLIC.trim_end_matches('/') {
            found.add_credential(YARNS, &authorization, is_checkouts);
        }
        found.add_credential(&registry, &authorization, is_checkouts);
    }
}

/// A credential's place names no scheme. It goes in the clear only to this machine, or to a mirror that is set so.
pub fn with_scheme(place: &str, found: &Registries) -> String {
    if !place.starts_with("//") {
        return place.into();
    }
    let plain = url::Url::parse(&format!("http:{place}")).ok();
    let is_mirror = |scheme| {
        let url = url::Url::parse(&format!("{scheme}:{place}"));
        url.is_ok_and(|url| found.mirrors.iter().any(|mirror| mirror.origin() == url.origin()))
    };
    let is_local = plain.as_ref().and_then(url::Url::host_str).is_some_and(patchwright_core::network::is_loopback);
    format!("{}:{place}", if !is_mirror("https") && (is_local || is_mirror("http")) { "http" } else { "https" })
}
