//! The indexes of pip and uv.

use std::collections::BTreeMap;
use std::path::PathBuf;

use patchwright_core::settings::expand_home;
use toml::{Table, Value};

use super::{Operator, Registries, basic};

const PIP_KEYS: [&str; 4] = ["index-url", "extra-index-url", "trusted-host", "cert"];
const UV_KEYS: [&str; 6] =
    ["index", "index-url", "extra-index-url", "index-strategy", "python-install-mirror", "allow-insecure-host"];

pub fn read(operator: &Operator, found: &mut Registries) {
    pip(operator, found);
    uv(operator, found);
}

/// The keys of `[global]` and `[install]`. An indented line goes on from the one above.
fn ini(text: &str) -> Vec<(String, String)> {
    let (mut pairs, mut counts) = (Vec::<(String, String)>::new(), false);
    for line in text.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])) {
        let pair = line.split_once(['=', ':']).map(|(key, value)| (key.trim().replace('_', "-"), value.trim().into()));
        let is_known = pair.as_ref().is_some_and(|(key, _)| PIP_KEYS.contains(&key.as_str()));
        match pairs.last_mut() {
            _ if line.trim_start().starts_with('[') => counts = matches!(line.trim(), "[global]" | "[install]"),
            _ if !counts => {}
            Some((_, value)) if line.starts_with([' ', '\t']) && !is_known => *value += line,
            _ => pairs.extend(pair),
        }
    }
    pairs
}

fn pip(operator: &Operator, found: &mut Registries) {
    let files = [
        operator.system.join("etc/pip.conf"),
        operator.home.join(".pip/pip.conf"),
        operator.config("pip/pip.conf"),
        operator.home.join("Library/Application Support/pip/pip.conf"),
    ];
    let files = files.into_iter().chain(operator.variable("PIP_CONFIG_FILE").map(PathBuf::from));
    let mut settings: BTreeMap<_, _> = files.flat_map(|path| ini(&super::read(&path))).collect();
    found.certificates.extend(settings.get("cert").map(|path| expand_home(path, &operator.home)));
    let mut file = String::new();
    for key in PIP_KEYS.into_iter().filter(|key| *key != "cert") {
        let variable = operator.variable(&format!("PIP_{}", key.to_uppercase().replace('-', "_")));
        if let Some(value) = variable.map(String::from).or(settings.remove(key)) {
            file += &format!("{key} = {}\n", found.add_mirrors(&value));
        }
    }
    found.files.insert(".pip/pip.conf", if file.is_empty() { file } else { format!("[global]\n{file}") });
}

fn clean(value: &mut Value, found: &mut Registries) {
    match value {
        Value::String(text) => *text = found.add_mirror(text),
        Value::Array(values) => values.iter_mut().for_each(|value| clean(value, found)),
        Value::Table(table) => {
            // With `authenticate = "always"`, uv would look for the password itself.
            table.retain(|key, _| !matches!(key, "authenticate" | "publish-url"));
            table.iter_mut().for_each(|(_, value)| clean(value, found));
        }
        _ => {}
    }
}

fn named_indexes(settings: Option<&Value>) -> Vec<(String, String)> {
    let indexes = settings.and_then(|settings| settings.get("index")?.as_array()).into_iter().flatten();
    indexes
        .filter_map(|index| Some((index.get("name")?.as_str()?.into(), index.get("url")?.as_str()?.into())))
        .collect()
}

fn uv(operator: &Operator, found: &mut Registries) {
    let parse = |text: String| text.parse::<Table>().unwrap_or_default();
    let path = operator.variable("UV_CONFIG_FILE").map_or_else(|| operator.config("uv/uv.toml"), PathBuf::from);
    let mut own = parse(super::read(&path));
    let mut pip = own.get("pip").and_then(Value::as_table).cloned().unwrap_or_default();
    for table in [&mut own, &mut pip] {
        table.retain(|key, _| UV_KEYS.contains(&key));
    }
    own.extend((!pip.is_empty()).then(|| ("pip".into(), pip.into())));
    own.iter_mut().for_each(|(_, value)| clean(value, found));
    found.files.insert(".config/uv/uv.toml", own.to_string());

    let listed = ["UV_INDEX", "UV_DEFAULT_INDEX"].into_iter().filter_map(|name| found.variables.get(name));
    let listed = listed.flat_map(|list| list.split(' ')).filter_map(|index| index.split_once('='));
    let mut indexes: Vec<_> = listed.map(|(name, url)| (name.into(), url.into())).collect();
    indexes.extend(named_indexes(Some(&own.into())));
    let project = parse(operator.in_checkout("pyproject.toml"));
    let mut checkouts = named_indexes(project.get("tool").and_then(|tool| tool.get("uv")));
    checkouts.extend(named_indexes(Some(&parse(operator.in_checkout("uv.toml")).into())));
    for (indexes, is_checkouts) in [(indexes, false), (checkouts, true)] {
        for (name, url) in indexes {
            let name = name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let [user, password] =
                ["USERNAME", "PASSWORD"].map(|part| operator.variable(&format!("UV_INDEX_{name}_{part}")));
            if user.or(password).is_some() {
                found.add_credential(
                    &url,
                    &basic(user.unwrap_or_default(), password.unwrap_or_default()),
                    is_checkouts,
                );
            }
        }
    }
}
