//! The REST happy path against `emulate`, a GitHub that somebody else wrote. It has no GraphQL and no git.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Stdio};

use patchwright_core::CommitId;
use patchwright_core::remote::{CloseReason, Conclusion, Mutation, PullAt, Remote, ReviewVerdict, wording};
use serde_json::{Value, json};

use super::driver::{Approved, Desk, Pen, done, http};

/// It serves its API at the root, so a forwarder takes `/api/v3` off. It ends with its standard input.
const SCRIPT: &str = r#"
import http from 'node:http';
import { createEmulator } from 'emulate';
const seed = JSON.parse(process.argv[1]);
const github = await createEmulator({ service: 'github', port: 0, hostname: '127.0.0.1', seed });
const front = http.createServer((asked, answer) => {
  const to = { host: '127.0.0.1', port: new URL(github.url).port, path: asked.url.replace('/api/v3', '') };
  const pass = (said) => said.pipe(answer.writeHead(said.statusCode, { 'content-type': 'application/json' }));
  asked.pipe(http.request({ ...to, method: asked.method, headers: asked.headers }, pass));
}).listen(0, '127.0.0.1', () => console.log(JSON.stringify([front.address().port, github.generatedSecrets[0].value])));
process.stdin.on('end', process.exit).resume();
"#;

struct Emulator {
    node: Child,
    host: String,
}

impl Emulator {
    /// With the App's key.
    fn start(desk: &Desk) -> (Self, String) {
        let permissions = json!({
            "contents": "write", "pull_requests": "write", "issues": "write", "checks": "write", "metadata": "read",
        });
        let installations = json!([{ "installation_id": 9, "account": "ada", "repository_selection": "all" }]);
        let seed = json!({ "tokens": { "ada-token": { "login": "ada", "scopes": ["repo"] } }, "github": {
            "users": [{ "login": "ada" }, { "login": "grace" }],
            "repos": [{ "owner": "ada", "name": "calc", "auto_init": true }],
            "apps": [{ "app_id": 7, "slug": "pw", "name": "Pw", "permissions": permissions, "installations": installations }],
        }});
        let mut node = desk.command(which::which("node").expect("node is not installed"));
        node.current_dir(Path::new(env!("CARGO_TARGET_TMPDIR")).join("../tools/peers"));
        node.args(["--input-type=module", "--eval", SCRIPT, &seed.to_string()]);
        let mut node = node.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let line =
            BufReader::new(node.stdout.take().unwrap()).lines().next().expect("emulate is absent: run ops/peers");
        let (port, key): (u16, String) = serde_json::from_str(&line.unwrap()).unwrap();
        (Self { node, host: format!("127.0.0.1:{port}") }, key)
    }

    /// As the repository's owner.
    #[track_caller]
    fn call(&self, method: &str, path: &str, body: Value) -> Value {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let url = format!("http://{}/repos/ada/calc{path}", self.host);
        let said = http(method, &url, "Authorization: Bearer ada-token\r\n", &body);
        assert!(said.starts_with("HTTP/1.1 2"), "{method} {path}: {said}");
        serde_json::from_str(said.split_once("\r\n\r\n").unwrap().1).unwrap_or_default()
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        self.call("GET", path, Value::Null)
    }

    fn commit(&self, branch: &str, file: &str) -> CommitId {
        let change = json!({ "message": "Add a file", "content": "b25lCg==", "branch": branch });
        id(&self.call("PUT", &format!("/contents/{file}"), change)["commit"]["sha"])
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        let _ = self.node.kill();
        let _ = self.node.wait();
    }
}

fn id(sha: &Value) -> CommitId {
    sha.as_str().unwrap().parse().unwrap()
}

#[test]
fn an_independent_github_takes_the_rest_mutations() {
    let desk = Desk::new();
    let (github, key) = Emulator::start(&desk);
    assert!(desk.import(&github.host, 7, &key, &[]).status.success());
    let (host, name) = (github.host.parse().unwrap(), "ada/calc".parse().unwrap());
    let remote = Remote { host, name, id: github.get("")["id"].as_u64().unwrap() };
    let mut relay = desk.start();
    let writer = relay.access(&remote, false).writer.unwrap();
    let mut perform = |mutation: &dyn Fn(&mut Pen) -> Mutation| {
        let receipt = done(relay.perform(&Approved::new(&remote, &writer, mutation)));
        assert_eq!(receipt.race, None);
        receipt
    };

    let at = id(&github.get("/git/ref/heads/main")["object"]["sha"]);
    perform(&|_| Mutation::CreateBranch { branch: "pw/fix".parse().unwrap(), at: at.clone() });
    let head = github.commit("pw/fix", "fix.txt");
    let opened = perform(&|pen| Mutation::CreatePull {
        source: remote.clone(),
        branch: "pw/fix".parse().unwrap(),
        head: head.clone(),
        base: "main".parse().unwrap(),
        title: pen.text("Fix"),
        body: pen.text("Why"),
        draft: false,
    });
    let number = opened.id.unwrap();
    let pull = || PullAt { number, head: head.clone() };
    let was = || wording("Fix", "Why");
    perform(&|pen| Mutation::EditPull { pull: pull(), was: was(), title: pen.text("Mend"), body: pen.body("Größe") });
    let comment = perform(&|pen| Mutation::Comment { number, head: Some(head.clone()), body: pen.body("Hello") });
    let review = perform(&|pen| Mutation::Review {
        pull: pull(),
        verdict: ReviewVerdict::Comment,
        body: pen.body("Read it"),
        // It knows inline comments only by their position in the diff, not by line.
        comments: vec![],
    });
    github.call("PUT", "/collaborators/grace", json!({ "permission": "push" }));
    perform(&|_| Mutation::RequestReviewers { pull: pull(), users: vec!["grace".into()], teams: vec![] });
    let check = perform(&|pen| Mutation::CheckRun {
        head: head.clone(),
        name: "patchwright / tests".into(),
        conclusion: Conclusion::Success,
        title: pen.text("Passed"),
        summary: pen.text("All of them"),
    });
    github.commit("main", "other.txt");
    let updated = perform(&|_| Mutation::UpdateBranch { pull: pull(), workflows: false }).commit.unwrap();
    perform(&|_| Mutation::ClosePull { pull: PullAt { number, head: updated.clone() } });

    let issue = github.call("POST", "/issues", json!({ "title": "Broken" }))["number"].as_u64().unwrap();
    for (label, remove) in [("bug", false), ("help wanted", false), ("help wanted", true)] {
        perform(&|_| Mutation::Label { number: issue, head: None, label: label.into(), remove });
    }
    perform(&|_| Mutation::CloseIssue { number: issue, reason: CloseReason::NotPlanned });

    let (pull, issue) = (github.get(&format!("/pulls/{number}")), github.get(&format!("/issues/{issue}")));
    assert_eq!(json!([pull["title"], pull["state"], pull["head"]["sha"]]), json!(["Mend", "closed", updated]));
    assert_eq!(json!([pull["user"]["login"], pull["requested_reviewers"][0]["login"]]), json!(["pw[bot]", "grace"]));
    assert_eq!(
        json!([issue["state_reason"], issue["labels"][0]["name"], issue["labels"][1]]),
        json!(["not_planned", "bug", null])
    );
    assert_eq!(github.get(&format!("/issues/{number}/comments"))[0]["id"], comment.id.unwrap());
    assert_eq!(github.get(&format!("/pulls/{number}/reviews"))[0]["id"], review.id.unwrap());
    assert_eq!(github.get(&format!("/check-runs/{}", check.id.unwrap()))["conclusion"], "success");
}
