//! Checks what went to and from the practice GitHub against GitHub's official OpenAPI and GraphQL schemas.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};

use apollo_compiler::executable::{Selection, SelectionSet, Type};
use apollo_compiler::schema::ExtendedType;
use apollo_compiler::validation::Valid;
use apollo_compiler::{ExecutableDocument, Schema};
use jsonschema::Validator;
use patchwright_practice::github::{Delivery, Exchange, Github};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

/// GitHub gives these anywhere, whether the description lists them or not.
const UNIVERSAL: [u16; 6] = [301, 304, 307, 401, 403, 404];
/// The path parameters that may hold slashes.
const SPANNING: [&str; 3] = ["{ref}", "{basehead}", "{branch}"];

/// The description is 13 MB, so its parts stay unparsed until they are needed.
type Parts = BTreeMap<String, &'static RawValue>;

struct Description {
    paths: Parts,
    components: BTreeMap<String, Parts>,
    compiled: Mutex<HashMap<String, Arc<Validator>>>,
}

static REST: LazyLock<Description> = LazyLock::new(|| describe("openapi", "paths"));
static WEBHOOKS: LazyLock<Description> = LazyLock::new(|| describe("openapi-webhooks", "webhooks"));

fn describe(package: &str, operations: &str) -> Description {
    let whole: Parts = serde_json::from_str(peer(&format!("{package}/generated/api.github.com.json")).leak()).unwrap();
    let (paths, components) = (whole[operations].get(), whole["components"].get());
    Description {
        paths: serde_json::from_str(paths).unwrap(),
        components: serde_json::from_str(components).unwrap(),
        compiled: Mutex::default(),
    }
}

/// Taken as valid, since a few of its deprecations break a rule that is beside the point here.
static GRAPHQL: LazyLock<Valid<Schema>> = LazyLock::new(|| {
    Valid::assume_valid(
        Schema::parse(peer("graphql-schema/schema.graphql"), "schema.graphql").unwrap_or_else(|it| it.partial),
    )
});

pub fn peer(file: &str) -> String {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("../tools/peers/node_modules/@octokit").join(file);
    std::fs::read_to_string(path).unwrap_or_else(|_| panic!("@octokit/{file} is not installed: run ops/peers"))
}

/// Fails for any exchange so far that GitHub's schemas do not allow.
#[track_caller]
pub fn validate(github: &Github) {
    let violations = violations(github);
    assert!(violations.is_empty(), "against GitHub's schemas:\n{}", violations.join("\n"));
}

pub fn violations(github: &Github) -> Vec<String> {
    let (mut seen, mut violations) = (Vec::<Exchange>::new(), BTreeSet::new());
    for mut exchange in github.exchanges() {
        exchange.authorization = None;
        if !seen.contains(&exchange) {
            let found = if exchange.path == "/api/graphql" { check_graphql(&exchange) } else { REST.check(&exchange) };
            violations.extend(found.iter().map(|what| format!("{} {}: {what}", exchange.method, exchange.path)));
            seen.push(exchange);
        }
    }
    violations.extend(github.deliveries().iter().flat_map(check_webhook));
    violations.into_iter().collect()
}

fn check_webhook(Delivery { event, body, .. }: &Delivery) -> Vec<String> {
    let body: Value = serde_json::from_str(body).unwrap();
    let name =
        [event.as_str()].into_iter().chain(body["action"].as_str()).collect::<Vec<_>>().join("-").replace('_', "-");
    let Some(described) = WEBHOOKS.paths.get(&name) else { return vec![format!("there is no webhook {name}")] };
    let described: Value = serde_json::from_str(described.get()).unwrap();
    WEBHOOKS.errors("webhook", &name, &described["post"]["requestBody"]["content"]["application/json"]["schema"], &body)
}

pub fn check_graphql(exchange: &Exchange) -> Vec<String> {
    let text = exchange.request["query"].as_str().unwrap_or_default();
    let document = match ExecutableDocument::parse_and_validate(&GRAPHQL, text, "request.graphql") {
        Ok(document) => document,
        Err(invalid) => return vec![invalid.errors.to_string()],
    };
    let Ok(operation) = document.operations.get(exchange.request["operationName"].as_str()) else {
        return vec!["the document has no such operation, or several".into()];
    };
    let variables = serde_json::from_value(exchange.request["variables"].clone()).unwrap_or_default();
    let coerced = apollo_compiler::request::coerce_variable_values(&GRAPHQL, operation, &variables);
    // An error without a type is about the document, which GitHub would have taken.
    let errors = exchange.response["errors"].as_array().into_iter().flatten();
    let unsupported = errors.filter(|error| error["type"].is_null()).map(|error| error["message"].to_string());
    let mut found: Vec<_> =
        coerced.err().map(|error| format!("variables: {}", error.message())).into_iter().chain(unsupported).collect();
    if exchange.response["data"].is_object() {
        found.extend(check_fields(&document, &operation.selection_set, &exchange.response["data"], true));
    }
    found
}

/// A fragment's fields may be missing, since it can be for another type.
fn check_fields(document: &ExecutableDocument, set: &SelectionSet, object: &Value, are_due: bool) -> Vec<String> {
    let check = |selection: &Selection| match selection {
        Selection::InlineFragment(fragment) => check_fields(document, &fragment.selection_set, object, false),
        Selection::FragmentSpread(spread) => {
            check_fields(document, &document.fragments[&spread.fragment_name].selection_set, object, false)
        }
        Selection::Field(field) => {
            let key = field.response_key();
            let faults = match object.get(key.as_str()) {
                Some(value) => check_value(document, field.ty(), &field.selection_set, value),
                None => Vec::from_iter(are_due.then(|| "is missing".to_owned())),
            };
            faults.iter().map(|fault| format!("{key} {fault}")).collect()
        }
    };
    set.selections.iter().flat_map(check).collect()
}

fn check_value(document: &ExecutableDocument, kind: &Type, set: &SelectionSet, value: &Value) -> Vec<String> {
    let name = kind.inner_named_type();
    let fits = match (value, &GRAPHQL.types[name]) {
        (Value::Null, _) => !kind.is_non_null(),
        (Value::Array(items), _) if kind.is_list() => {
            return items.iter().flat_map(|item| check_value(document, kind.item_type(), set, item)).collect();
        }
        _ if kind.is_list() => false,
        (_, ExtendedType::Enum(known)) => value.as_str().is_some_and(|word| known.values.contains_key(word)),
        (_, ExtendedType::Scalar(_)) => match name.as_str() {
            "Int" => value.is_i64(),
            "Float" => value.is_number(),
            "Boolean" => value.is_boolean(),
            _ => value.is_string(),
        },
        (Value::Object(_), _) => return check_fields(document, set, value, true),
        _ => false,
    };
    Vec::from_iter((!fits).then(|| format!("is {value}, and no {kind}")))
}

fn fits(template: &[&str], path: &[&str]) -> bool {
    match (template, path) {
        ([wanted, template @ ..], [_, ..]) if SPANNING.contains(wanted) => {
            (1..=path.len()).any(|taken| fits(template, &path[taken..]))
        }
        ([wanted, template @ ..], [part, path @ ..]) => {
            (wanted == part || wanted.starts_with('{')) && fits(template, path)
        }
        _ => template.is_empty() && path.is_empty(),
    }
}

impl Description {
    fn check(&self, exchange: &Exchange) -> Vec<String> {
        let Some((name, operation)) = self.operation(exchange) else {
            return vec!["there is no such operation".into()];
        };
        let mut found = vec![];

        let parameters: Vec<_> =
            operation["parameters"].as_array().into_iter().flatten().map(|it| self.follow(it)).collect();
        for (key, value) in &exchange.query {
            let Some(parameter) = parameters.iter().find(|it| it["in"] == "query" && it["name"] == **key) else {
                found.push(format!("there is no query parameter {key}"));
                continue;
            };
            let is_text = self.follow(&parameter["schema"])["type"] == "string";
            let value = serde_json::from_str(value).ok().filter(|_| !is_text).unwrap_or_else(|| json!(value));
            found.extend(self.errors(&name, &format!("parameter {key}"), &parameter["schema"], &value));
        }

        let body = self.follow(&operation["requestBody"]);
        let schema = self.follow(&body["content"]["application/json"]["schema"]);
        match &exchange.request {
            Value::Null if body["required"] == true => found.push("the request has no body".into()),
            Value::Null => {}
            request if schema.is_null() => found.extend((*request != json!({})).then(|| "it takes no body".to_owned())),
            request => {
                found.extend(self.errors(&name, "request", &schema, request));
                // The description lets unknown fields pass, and GitHub would ignore a misspelt `sha`.
                let fields = request.as_object().into_iter().flat_map(Map::keys);
                let unknown = fields
                    .filter(|field| schema["properties"].as_object().is_some_and(|known| !known.contains_key(*field)));
                found.extend(unknown.map(|field| format!("there is no request field {field}")));
            }
        }

        if !exchange.injected && !UNIVERSAL.contains(&exchange.status) {
            let response = self.follow(&operation["responses"][exchange.status.to_string()]);
            match &response["content"]["application/json"]["schema"] {
                _ if response.is_null() => {
                    found.push(format!("status {} is not described: {}", exchange.status, exchange.response))
                }
                Value::Null => {}
                schema => found.extend(self.errors(
                    &name,
                    &format!("response {}", exchange.status),
                    schema,
                    &exchange.response,
                )),
            }
        }
        found
    }

    /// Of the paths that fit, the one with the most literal parts.
    fn operation(&self, exchange: &Exchange) -> Option<(String, Value)> {
        let mut path: Vec<_> = exchange.path.strip_prefix("/api/v3/")?.split('/').collect();
        // GitHub's redirects lead here, though the description leaves it out.
        if let ["repositories", _, below @ ..] = path.as_slice() {
            path = [&["repos", "owner", "name"], below].concat();
        }
        let same_root = self.paths.iter().filter(|(template, _)| template[1..].starts_with(path[0]));
        let mut fitting: Vec<_> =
            same_root.filter(|(template, _)| fits(&Vec::from_iter(template[1..].split('/')), &path)).collect();
        fitting.sort_by_key(|(template, _)| template.split('/').filter(|part| !part.starts_with('{')).count());
        fitting.into_iter().rev().find_map(|(template, item)| {
            let methods: Parts = serde_json::from_str(item.get()).unwrap();
            let operation = serde_json::from_str(methods.get(&exchange.method.to_lowercase())?.get()).unwrap();
            Some((format!("{} {template}", exchange.method), operation))
        })
    }

    fn component(&self, reference: &str) -> Value {
        let (kind, name) = reference.trim_start_matches("#/components/").split_once('/').unwrap();
        serde_json::from_str(self.components[kind][name].get()).unwrap()
    }

    fn follow(&self, value: &Value) -> Value {
        value["$ref"].as_str().map_or_else(|| value.clone(), |reference| self.component(reference))
    }

    fn errors(&self, operation: &str, part: &str, schema: &Value, value: &Value) -> Vec<String> {
        let validator = self
            .compiled
            .lock()
            .unwrap()
            .entry(format!("{operation} {part}"))
            .or_insert_with(|| self.compile(schema))
            .clone();
        if validator.is_valid(value) {
            return vec![];
        }
        validator
            .iter_errors(value)
            .map(|error| format!("{part} at {}: {}", error.instance_path(), error.masked()))
            .collect()
    }

    fn compile(&self, schema: &Value) -> Arc<Validator> {
        let mut definitions = Map::new();
        let root = self.translate(schema, &mut definitions);
        let whole = json!({ "allOf": [root], "definitions": definitions });
        Arc::new(jsonschema::draft4::options().should_validate_formats(false).build(&whole).unwrap())
    }

    /// From OpenAPI 3.0 to Draft 4, keeping only what constrains. Gathers the components that it refers to.
    fn translate(&self, schema: &Value, definitions: &mut Map<String, Value>) -> Value {
        let Some(keywords) = schema.as_object() else { return schema.clone() };
        let mut translated = Map::new();
        for (keyword, value) in keywords {
            let value = match (keyword.as_str(), value) {
                ("$ref", Value::String(reference)) => {
                    let name = reference.rsplit('/').next().unwrap();
                    if !definitions.contains_key(name) {
                        definitions.insert(name.into(), Value::Null);
                        definitions[name] = self.translate(&self.component(reference), definitions);
                    }
                    format!("#/definitions/{name}").into()
                }
                ("properties", Value::Object(fields)) => {
                    fields.iter().map(|(name, it)| (name, self.translate(it, definitions))).collect()
                }
                ("allOf" | "anyOf" | "oneOf", Value::Array(all)) => {
                    all.iter().map(|it| self.translate(it, definitions)).collect()
                }
                ("items" | "additionalProperties" | "not", _) => self.translate(value, definitions),
                ("required", Value::Array(names)) if names.is_empty() => continue,
                ("type" | "enum" | "required" | "pattern", _) => value.clone(),
                _ if keyword.starts_with("min") || keyword.starts_with("max") => value.clone(),
                _ => continue,
            };
            translated.insert(keyword.clone(), value);
        }
        match schema["nullable"] == true {
            true => json!({ "anyOf": [{ "type": "null" }, translated] }),
            false => translated.into(),
        }
    }
}
