//! Cargo's `config.toml` and `credentials.toml`, and the variables that stand for them.

use std::collections::BTreeMap;

use toml::{Table, Value};

use super::{Operator, PLACEHOLDER, Registries};

fn parse(text: &str) -> Table {
    text.parse().unwrap_or_default()
}

fn tables<'a>(file: &'a Table, key: &str) -> impl Iterator<Item = (&'a String, &'a Table)> + use<'a> {
    let all = file.get(key).and_then(Value::as_table).into_iter().flatten();
    all.filter_map(|(name, value)| Some((name, value.as_table()?)))
}

/// One field of each `[registries.NAME]`, by name.
fn field(file: &Table, key: &str) -> BTreeMap<String, String> {
    tables(file, "registries")
        .filter_map(|(name, table)| Some((name.clone(), table.get(key)?.as_str()?.into())))
        .collect()
}

fn one(key: &str, value: impl Into<Value>) -> Value {
    Table::from_iter([(key.into(), value.into())]).into()
}

pub fn read(operator: &Operator, found: &mut Registries) {
    let directory = operator.path("CARGO_HOME", ".cargo");
    let file = |name: &str| {
        let old = directory.join(name);
        parse(&super::read(&if old.is_file() { old } else { old.with_extension("toml") }))
    };
    let (config, project) = (file("config"), parse(&operator.in_checkout(".cargo/config.toml")));
    let mut indexes = field(&config, "index");
    for (variable, index) in &operator.variables {
        if let Some(name) = variable.strip_prefix("CARGO_REGISTRIES_").and_then(|rest| rest.strip_suffix("_INDEX")) {
            // The variable does not tell `-` from `_`, so it is passed on as it is.
            let index = found.add_mirror(index);
            found.variables.insert(variable.clone(), index.clone());
            let known = indexes.keys().find(|known| known.replace('-', "_").eq_ignore_ascii_case(name)).cloned();
            indexes.insert(known.unwrap_or(name.to_lowercase()), index);
        }
    }
    indexes.values_mut().for_each(|index| *index = found.add_mirror(index));

    let mut tokens = field(&config, "token");
    tokens.extend(field(&file("credentials"), "token"));
    let mut is_lent = false;
    let named = indexes.clone().into_iter().map(|index| (index, false));
    for ((name, index), is_checkouts) in named.chain(field(&project, "index").into_iter().map(|index| (index, true))) {
        let variable = format!("CARGO_REGISTRIES_{}_TOKEN", name.to_uppercase().replace('-', "_"));
        let stored = tokens.iter().find(|(known, _)| known.replace('-', "_") == name.replace('-', "_"));
        if let Some(token) = operator.variable(&variable).or(stored.map(|(_, token)| token.as_str())) {
            found.add_credential(index.trim_start_matches("sparse+"), token, is_checkouts);
            found.variables.insert(variable, PLACEHOLDER.into());
            is_lent = true;
        }
    }

    let registries: Table = indexes.into_iter().map(|(name, index)| (name, one("index", index))).collect();
    let mut own =
        Table::from_iter([("registries".into(), registries.into()), ("source".into(), sources(&config, found).into())]);
    own.retain(|_, table| table.as_table().is_some_and(|table| !table.is_empty()));
    if is_lent {
        own.insert("registry".into(), one("global-credential-providers", vec!["cargo:token"]));
    }
    found.files.insert(".cargo/config.toml", own.to_string());
    let authorities = config.get("http").and_then(|http| http.get("cainfo")?.as_str());
    found.certificates.extend(authorities.map(|path| directory.with_file_name("").join(path)));
}

/// The replacements that lead to a registry. A directory of the operator's is not there for a command.
fn sources(config: &Table, found: &mut Registries) -> Table {
    let is_local = |name: &str| {
        let has_path = |table: &Table| table.contains_key("directory") || table.contains_key("local-registry");
        tables(config, "source").any(|(own, table)| own == name && has_path(table))
    };
    let mut kept = Table::new();
    for (name, table) in tables(config, "source").filter(|(_, table)| !table.contains_key("git")) {
        let text = |key| table.get(key).and_then(Value::as_str);
        let registry = text("registry").map(|url| ("registry".into(), found.add_mirror(url).into()));
        let replacement = text("replace-with").filter(|other| !is_local(other));
        let source: Table =
            registry.into_iter().chain(replacement.map(|other| ("replace-with".into(), other.into()))).collect();
        if !source.is_empty() {
            kept.insert(name.clone(), source.into());
        }
    }
    kept
}
