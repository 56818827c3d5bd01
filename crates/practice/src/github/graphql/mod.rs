//! Executes a GraphQL document. What each type has is in `fields`, `topics` and `checks`, and what each mutation does in `mutations`.

mod checks;
mod cost;
mod fields;
mod mutations;
mod topics;

use graphql_parser::query::{self, Definition, OperationDefinition, Selection, TypeCondition};
use serde_json::{Map, Value, json};

use self::fields::Node;
use super::auth::Caller;
use super::http::{Outcome, Request, Response};
use super::state::State;

type Field<'a> = query::Field<'a, &'a str>;
type Selections<'a> = query::SelectionSet<'a, &'a str>;

enum Resolved {
    Leaf(Value),
    One(Node),
    Many(Vec<Node>),
}

struct Failure {
    /// GitHub gives no type to an error in the document, and no data beside it.
    kind: Option<&'static str>,
    message: String,
}

impl Failure {
    fn new(kind: &'static str, message: impl Into<String>) -> Self {
        Self { kind: Some(kind), message: message.into() }
    }

    fn malformed(message: impl Into<String>) -> Self {
        Self { kind: None, message: message.into() }
    }
}

impl From<Response> for Failure {
    fn from(refusal: Response) -> Self {
        let kind = match refusal.status {
            401 | 403 => "FORBIDDEN",
            404 => "NOT_FOUND",
            500.. => "INTERNAL",
            _ => "UNPROCESSABLE",
        };
        Self::new(kind, refusal.message())
    }
}

struct Execution<'a, 'd> {
    state: &'a mut State,
    caller: &'a Caller,
    definitions: &'a [Definition<'d, &'d str>],
    variables: Map<String, Value>,
    path: Vec<Value>,
    errors: Vec<Value>,
    wrote: bool,
    cost: u64,
}

pub fn serve(state: &mut State, request: &Request, caller: &Caller) -> Outcome {
    if matches!(caller, Caller::Anonymous | Caller::App(_)) {
        return Err(Response::error(401, "This endpoint requires you to be authenticated."));
    }
    let text = request.text("query").filter(|_| request.method == "POST").unwrap_or_default();
    let refuse = |message: String| Response::ok(json!({ "errors": [{ "message": message }] }));
    let document = query::parse_query::<&str>(text).map_err(|error| refuse(error.to_string()))?;
    let variables = request.json["variables"].as_object().cloned().unwrap_or_default();
    let definitions = &document.definitions;
    let mut execution =
        Execution { state, caller, definitions, variables, path: vec![], errors: vec![], wrote: false, cost: 1 };
    let body = match execution.run(request.text("operationName")) {
        Err(Failure { kind: Some(kind), message }) => json!({ "errors": [{ "type": kind, "message": message }] }),
        Err(failure) => refuse(failure.message).json,
        Ok(data) if execution.errors.is_empty() => json!({ "data": data }),
        Ok(data) => json!({ "data": data, "errors": execution.errors }),
    };
    Ok(Response { wrote: execution.wrote, ..Response::ok(body) })
}

impl<'a, 'd> Execution<'a, 'd> {
    fn run(&mut self, wanted: Option<&str>) -> Result<Value, Failure> {
        let operations = self.definitions.iter().filter_map(|definition| match definition {
            Definition::Operation(OperationDefinition::SelectionSet(set)) => Some((None, Node::Query, &[][..], set)),
            Definition::Operation(OperationDefinition::Query(it)) => {
                Some((it.name, Node::Query, &it.variable_definitions, &it.selection_set))
            }
            Definition::Operation(OperationDefinition::Mutation(it)) => {
                Some((it.name, Node::Mutation, &it.variable_definitions, &it.selection_set))
            }
            _ => None,
        });
        let operations: Vec<_> = operations.filter(|(name, ..)| wanted.is_none() || *name == wanted).collect();
        let [(_, root, declared, selections)] = operations.as_slice() else {
            return Err(Failure::malformed("An operation name is required, and must name one operation"));
        };
        for variable in *declared {
            if let Some(default) = variable.default_value.as_ref().map(|default| self.value(default)) {
                self.variables.entry(variable.name).or_insert(default);
            }
            if matches!(variable.var_type, query::Type::NonNullType(_))
                && self.variables.get(variable.name).is_none_or(Value::is_null)
            {
                return Err(Failure::malformed(format!("Variable ${} was provided invalid value", variable.name)));
            }
        }
        self.cost = self.price(selections)?;
        self.object(root, &[selections])
    }

    fn value(&self, value: &query::Value<'d, &'d str>) -> Value {
        match value {
            query::Value::Variable(name) => self.variables.get(*name).cloned().unwrap_or_default(),
            query::Value::Int(number) => number.as_i64().into(),
            query::Value::Float(number) => (*number).into(),
            query::Value::String(text) => text.as_str().into(),
            query::Value::Boolean(truth) => (*truth).into(),
            query::Value::Null => Value::Null,
            query::Value::Enum(name) => (*name).into(),
            query::Value::List(items) => items.iter().map(|item| self.value(item)).collect(),
            query::Value::Object(fields) => fields.iter().map(|(name, value)| (*name, self.value(value))).collect(),
        }
    }

    fn is_skipped(&self, directives: &[query::Directive<'d, &'d str>]) -> bool {
        directives.iter().any(|directive| {
            let condition = directive.arguments.first().is_some_and(|(_, value)| self.value(value) == true);
            directive.name == if condition { "skip" } else { "include" }
        })
    }

    /// The fields that apply to a node, with fragments opened. `within` names the fragments on the way here.
    fn collect(&self, node: &Node, set: &'a Selections<'d>, within: &[&str]) -> Result<Vec<&'a Field<'d>>, Failure> {
        let applies = |TypeCondition::On(name): &TypeCondition<'d, &'d str>| node.is_a(name);
        let mut fields = vec![];
        for selection in &set.items {
            match selection {
                Selection::Field(field) if !self.is_skipped(&field.directives) => fields.push(field),
                Selection::InlineFragment(it)
                    if !self.is_skipped(&it.directives) && it.type_condition.as_ref().is_none_or(applies) =>
                {
                    fields.extend(self.collect(node, &it.selection_set, within)?);
                }
                Selection::FragmentSpread(spread) if !self.is_skipped(&spread.directives) => {
                    let name = spread.fragment_name;
                    let fragment = self.definitions.iter().find_map(|definition| match definition {
                        Definition::Fragment(fragment) if fragment.name == name && !within.contains(&name) => {
                            Some(fragment)
                        }
                        _ => None,
                    });
                    let fragment = fragment.ok_or_else(|| {
                        Failure::malformed(format!("Fragment {name} is not defined, or contains itself"))
                    })?;
                    if applies(&fragment.type_condition) {
                        fields.extend(self.collect(node, &fragment.selection_set, &[within, &[name]].concat())?);
                    }
                }
                _ => {}
            }
        }
        Ok(fields)
    }

    fn object(&mut self, node: &Node, sets: &[&'a Selections<'d>]) -> Result<Value, Failure> {
        if self.path.len() > 40 {
            return Err(Failure::malformed("The query is nested too deeply"));
        }
        let key_of = |field: &Field<'d>| field.alias.unwrap_or(field.name);
        let fields = sets.iter().map(|set| self.collect(node, set, &[])).collect::<Result<Vec<_>, _>>()?.concat();
        let mut object = Map::new();
        for field in &fields {
            let key = key_of(field);
            if !object.contains_key(key) {
                let below: Vec<_> =
                    fields.iter().filter(|other| key_of(other) == key).map(|other| &other.selection_set).collect();
                self.path.push(key.into());
                object.insert(key.into(), self.field(node, field, &below)?);
                self.path.pop();
            }
        }
        Ok(object.into())
    }

    fn field(&mut self, node: &Node, field: &Field<'d>, below: &[&'a Selections<'d>]) -> Result<Value, Failure> {
        let arguments: Value = field.arguments.iter().map(|(name, value)| (*name, self.value(value))).collect();
        let resolved = match node {
            _ if field.name == "__typename" => Ok(Resolved::Leaf(node.type_name().into())),
            Node::Query if field.name == "rateLimit" => {
                Ok(Resolved::One(Node::Record("RateLimit", json!({ "cost": self.cost }), vec![])))
            }
            Node::Mutation => mutations::perform(self.state, self.caller, field.name, &arguments["input"])
                .inspect(|_| self.wrote = true),
            _ => fields::resolve(self.state, self.caller, node, field.name, &arguments),
        };
        match resolved {
            Ok(Resolved::Leaf(value)) => Ok(value),
            Ok(Resolved::One(node)) => self.object(&node, below),
            Ok(Resolved::Many(nodes)) => {
                let mut list = vec![];
                for node in nodes {
                    self.path.push(list.len().into());
                    list.push(self.object(&node, below)?);
                    self.path.pop();
                }
                Ok(list.into())
            }
            // A connection cannot be null, so bad paging fails the whole request.
            Err(Failure { kind: Some(kind), message }) if !kind.contains("PAGINATION") => {
                self.errors.push(json!({ "type": kind, "path": self.path, "message": message }));
                Ok(Value::Null)
            }
            Err(failure) => Err(failure),
        }
    }
}
