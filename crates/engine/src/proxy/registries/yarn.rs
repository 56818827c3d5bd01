//! `.yarnrc` of Yarn 1, and `.yarnrc.yml` of its successors.

use serde_json::{Map, Value, json};
use yaml_rust2::{Yaml, YamlLoader};

use super::npm::{YARNS, with_scheme};
use super::{Operator, Registries, basic, unquoted};

const SERVER: &str = "npmRegistryServer";

pub fn read(operator: &Operator, found: &mut Registries) {
    let classic = super::read(&operator.home.join(".yarnrc"));
    let pairs =
        classic.lines().filter_map(|line| line.trim().split_once(' ')).map(|(key, url)| (unquoted(key), unquoted(url)));
    let registries = pairs.filter(|(key, _)| *key == "registry" || key.starts_with('@') && key.ends_with(":registry"));
    let file = registries.map(|(key, url)| format!("{key:?} {:?}\n", found.add_mirror(url))).collect();
    found.files.insert(".yarnrc", file);

    let own = parse(&super::read(&operator.home.join(".yarnrc.yml")));
    let mut mirror = |settings: &Yaml| Some(json!({ SERVER: found.add_mirror(&text(operator, &settings[SERVER])?) }));
    let scopes: Map<_, _> =
        entries(&own["npmScopes"]).filter_map(|(name, scope)| Some((name.into(), mirror(scope)?))).collect();
    let mut file = mirror(&own);
    if !scopes.is_empty() {
        file.get_or_insert_default()["npmScopes"] = Value::Object(scopes);
    }
    // JSON is YAML too.
    found.files.insert(".yarnrc.yml", file.map(|file| format!("{file}\n")).unwrap_or_default());

    let server = operator.variable("YARN_NPM_REGISTRY_SERVER").map(String::from).or(text(operator, &own[SERVER]));
    let server = server.as_deref().unwrap_or(YARNS);
    add_credentials(operator, &own, server, false, found);
    add_credentials(operator, &parse(&operator.in_checkout(".yarnrc.yml")), server, true, found);
    if let Some(token) = operator.variable("YARN_NPM_AUTH_TOKEN") {
        found.add_credential(server, &format!("Bearer {token}"), false);
    }
}

/// A repository may have written it. Deep nesting would overflow the stack, and many aliases would fill any memory.
fn parse(text: &str) -> Yaml {
    let is_deep = |line: &str| line.len() - line.trim_start_matches([' ', '\t', '-', '?', ':']).len() > 200;
    let is_unsafe = text.split(['\n', '\r']).any(is_deep) || text.contains('&') && text.matches('*').count() > 8;
    let documents = if is_unsafe { vec![] } else { YamlLoader::load_from_str(text).unwrap_or_default() };
    documents.into_iter().next().unwrap_or(Yaml::Null)
}

fn text(operator: &Operator, value: &Yaml) -> Option<String> {
    operator.expand(value.as_str()?).filter(|text| !text.is_empty())
}

fn entries(table: &Yaml) -> impl Iterator<Item = (&str, &Yaml)> {
    table.as_hash().into_iter().flatten().filter_map(|(key, value)| Some((key.as_str()?, value)))
}

fn add_credentials(operator: &Operator, file: &Yaml, server: &str, is_checkouts: bool, found: &mut Registries) {
    let server = text(operator, &file[SERVER]).unwrap_or(server.into());
    let scopes =
        entries(&file["npmScopes"]).map(|(_, scope)| (text(operator, &scope[SERVER]).unwrap_or(server.clone()), scope));
    let registries = entries(&file["npmRegistries"]).map(|(place, settings)| (place.into(), settings));
    for (place, settings) in [(server.clone(), file)].into_iter().chain(scopes).chain(registries) {
        let (token, login) = (&settings["npmAuthToken"], &settings["npmAuthIdent"]);
        let bearer = text(operator, token).map(|token| format!("Bearer {token}"));
        let encoded = |login: String| {
            login.split_once(':').map_or(format!("Basic {login}"), |(user, password)| basic(user, password))
        };
        if let Some(authorization) = bearer.or(text(operator, login).map(encoded)) {
            found.add_credential(&with_scheme(&place, found), &authorization, is_checkouts);
        }
        for secret in [token, login].into_iter().filter_map(Yaml::as_str).filter(|_| is_checkouts) {
            found.stand_in_for(operator, secret);
        }
    }
}
