//! The practice GitHub itself, since every test that uses it is only as strict as it is.

mod access;
mod merging;
mod reading;
mod trouble;
mod writing;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;
use std::time::{SystemTime, UNIX_EPOCH};

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use patchwright_practice::github::{ALL_PERMISSIONS, App, Github};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::world::{schemas, write};

const REPO: &str = "acme/calc";
const BOT: &str = "patchwright[bot]";

/// One repository with the App installed, and a local clone. Checked against the schemas when it is dropped.
struct Stage {
    github: Github,
    app: App,
    installation: u64,
    /// With every permission.
    token: String,
    clone: PathBuf,
    expects_violations: bool,
    _root: TempDir,
}

#[derive(Debug)]
struct Reply {
    status: u16,
    head: String,
    text: String,
    json: Value,
}

impl Reply {
    #[track_caller]
    fn header(&self, name: &str) -> &str {
        let value = self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        value.unwrap_or_else(|| panic!("no {name} in {}", self.head))
    }

    #[track_caller]
    fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        self.json
    }
}

fn jwt(app: &App, issuer: Value, lifetime: i64) -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() as i64;
    let claims = json!({ "iss": issuer, "iat": now - 60, "exp": now + lifetime });
    jsonwebtoken::encode(
        &Header::new(Algorithm::RS256),
        &claims,
        &EncodingKey::from_rsa_pem(app.pem.as_bytes()).unwrap(),
    )
    .unwrap()
}

impl Stage {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let (github, clone) = (Github::start(root.path().join("github")).unwrap(), root.path().join("clone"));
        let app = github.create_app();
        let mut stage =
            Self { github, app, installation: 0, token: String::new(), clone, expects_violations: false, _root: root };
        std::fs::create_dir(&stage.clone).unwrap();
        stage.git("", &["init", "--initial-branch=main"]).unwrap();
        stage.commit("calc.sh", "one\ntwo\nthree\n");
        stage.github.create_repository(REPO, &stage.clone, "main");
        stage.github.add_collaborator(REPO, "ada", "write");
        stage.installation = stage.github.install_app(REPO, ALL_PERMISSIONS);
        stage.token = stage.token_for(json!({}));
        stage
    }

    fn jwt(&self) -> String {
        jwt(&self.app, json!(self.app.client_id), 540)
    }

    fn mint(&self, scope: Value) -> Reply {
        self.call_as(&self.jwt(), "POST", &format!("/app/installations/{}/access_tokens", self.installation), scope)
    }

    fn token_for(&self, scope: Value) -> String {
        self.mint(scope).is(201)["token"].as_str().unwrap().into()
    }

    /// The error is what git complained of.
    fn git(&self, token: &str, arguments: &[&str]) -> Result<String, String> {
        let mut git = Command::new(which::which("git").unwrap());
        git.env_clear().env("HOME", &self.clone).env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_TERMINAL_PROMPT", "0");
        git.args(["-c", "user.name=Tester", "-c", "user.email=tester@example.invalid"]);
        if !token.is_empty() {
            git.args([
                "-c",
                &format!("url.http://x-access-token:{token}@{0}/.insteadOf=http://{0}/", self.github.host()),
            ]);
        }
        let ran = git.current_dir(&self.clone).args(arguments).output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        if ran.status.success() { Ok(text(&ran.stdout)) } else { Err(text(&ran.stderr)) }
    }

    fn commit(&self, path: &str, content: &str) -> String {
        write(&self.clone.join(path), content);
        self.git("", &["add", "--all"]).and(self.git("", &["commit", "--message", "Change"])).unwrap();
        self.git("", &["rev-parse", "HEAD"]).unwrap()
    }

    fn push(&self, token: &str, repository: &str, branch: &str) -> Result<String, String> {
        self.git(token, &["push", &self.github.git_url(repository), &format!("HEAD:refs/heads/{branch}")])
    }

    /// One that Ada opens from a new branch, which adds a file of its name. Gives the number and the head.
    fn pull(&self, branch: &str) -> (u64, String) {
        let head = self.github.push_as("ada", REPO, branch, &[(branch, "first\nsecond\n")]);
        (self.github.open_pull_as("ada", REPO, branch, "main", "A change", ""), head)
    }

    /// Absent if the connection closed without an answer. `headers` are whole lines.
    fn send(&self, method: &str, url: &str, headers: &str, body: &str) -> Option<Reply> {
        let (host, target) = (self.github.host(), url.strip_prefix(&self.github.url()).unwrap());
        let (mut stream, mut answer, length) = (TcpStream::connect(&host).unwrap(), String::new(), body.len());
        let head =
            format!("{method} {target} HTTP/1.1\r\nhost: {host}\r\nconnection: close\r\ncontent-length: {length}");
        stream.write_all(format!("{head}\r\n{headers}\r\n{body}").as_bytes()).unwrap();
        stream.read_to_string(&mut answer).ok()?;
        let (head, text) = answer.split_once("\r\n\r\n")?;
        let json = serde_json::from_str(text).unwrap_or_default();
        Some(Reply { status: head[9..12].parse().unwrap(), head: head.into(), text: text.into(), json })
    }

    /// `path` is a URL, or lies below the API if it starts with a slash, or else below the repository.
    fn attempt(&self, token: &str, method: &str, path: &str, body: Value) -> Option<Reply> {
        let url = match path {
            _ if path.starts_with("http") => path.into(),
            _ if path.starts_with('/') => format!("{}{path}", self.github.api_url()),
            _ => format!("{}/repos/{REPO}/{path}", self.github.api_url()),
        };
        let authorization = if token.is_empty() { String::new() } else { format!("authorization: Bearer {token}\r\n") };
        self.send(method, &url, &authorization, &if body.is_null() { String::new() } else { body.to_string() })
    }

    fn call_as(&self, token: &str, method: &str, path: &str, body: Value) -> Reply {
        self.attempt(token, method, path, body).expect("an answer")
    }

    fn call(&self, method: &str, path: &str, body: Value) -> Reply {
        self.call_as(&self.token, method, path, body)
    }

    fn get_as(&self, token: &str, path: &str) -> Reply {
        self.call_as(token, "GET", path, Value::Null)
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        self.get_as(&self.token, path).is(200)
    }

    fn graphql_as(&self, token: &str, query: &str, variables: Value) -> Reply {
        self.call_as(
            token,
            "POST",
            &format!("{}/api/graphql", self.github.url()),
            json!({ "query": query, "variables": variables }),
        )
    }

    #[track_caller]
    fn fields(&self, number: u64, fields: &str) -> Value {
        let query = format!(
            "{{ repository(owner: \"acme\", name: \"calc\") {{ pullRequest(number: {number}) {{ {fields} }} }} }}"
        );
        let mut answer = self.graphql_as(&self.token, &query, json!({})).is(200);
        assert_eq!(answer["errors"], Value::Null);
        answer["data"]["repository"]["pullRequest"].take()
    }

    /// The type of its error, or null.
    fn mutate_as(&self, token: &str, name: &str, input: Value) -> Value {
        let input_type = format!("{}{}Input", name[..1].to_uppercase(), &name[1..]);
        let mutation = format!("mutation($input: {input_type}!) {{ {name}(input: $input) {{ clientMutationId }} }}");
        self.graphql_as(token, &mutation, json!({ "input": input })).is(200)["errors"][0]["type"].clone()
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        if !self.expects_violations && !std::thread::panicking() {
            schemas::validate(&self.github);
        }
    }
}

/// One field of each item in a list.
fn pluck(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}
