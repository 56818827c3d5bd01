//! GitHub's manifest flow: a page on loopback sends the browser there, and GitHub sends it back with a code.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::process::{Command, Stdio};
use std::time::Duration;

use axum::Router;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::Html;
use axum::routing::get;
use patchwright_core::{Digest, Problem};
use patchwright_github::Host;
use patchwright_github::api::{Answer, addressed, escape, http_client};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

use super::{Options, Registered};
use crate::app::App;

/// GitHub's code lasts as long.
const PATIENCE: Duration = Duration::from_secs(60 * 60);

type Page = (StatusCode, Html<String>);
type Parameters = Query<HashMap<String, String>>;

#[derive(Clone)]
struct Flow {
    /// Keeps other users of this machine, and other web pages, from slipping in an App of theirs.
    state: Digest,
    form: String,
    /// Takes GitHub's code, and gives the last page.
    codes: mpsc::Sender<(String, oneshot::Sender<Page>)>,
}

fn manifest(options: &Options, name: &str, redirect: &str) -> Value {
    let mut permissions = json!({
        "contents": "write", "pull_requests": "write", "issues": "write", "checks": "write", "actions": "write",
        "statuses": "read", "metadata": "read",
    });
    if options.workflows {
        permissions["workflows"] = json!("write");
    }
    // Without `hook_attributes` there is no webhook.
    json!({
        "name": name, "url": Host::named(&options.host).web, "redirect_url": redirect, "public": false,
        "default_permissions": permissions, "default_events": [],
    })
}

fn html(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;").replace('\'', "&#39;")
}

fn page(status: StatusCode, body: &str) -> Page {
    let head = "<!doctype html><html lang=\"en\"><meta charset=\"utf-8\"><title>Patchwright</title>";
    let style = "font: 16px/1.5 system-ui; max-width: 36em; margin: 4em auto";
    (status, Html(format!("{head}<body style=\"{style}\"><h1>Patchwright</h1>{body}</body></html>")))
}

impl Flow {
    /// Digests are compared, so that timing tells nothing of the state.
    fn admit(&self, parameters: &Parameters) -> Result<(), Page> {
        match parameters.get("state").map(Digest::of) == Some(Digest::of(self.state.as_str())) {
            true => Ok(()),
            false => Err(page(StatusCode::FORBIDDEN, "<p>This link is not from the set-up that is running.</p>")),
        }
    }
}

async fn start(State(flow): State<Flow>, parameters: Parameters) -> Result<Page, Page> {
    flow.admit(&parameters).map(|()| page(StatusCode::OK, &flow.form))
}

async fn finish(State(flow): State<Flow>, parameters: Parameters) -> Result<Page, Page> {
    flow.admit(&parameters)?;
    let code = parameters.get("code").ok_or_else(|| page(StatusCode::BAD_REQUEST, "<p>GitHub sent no code.</p>"))?;
    let (reply, last_page) = oneshot::channel();
    let _ = flow.codes.send((code.clone(), reply)).await;
    last_page.await.map_err(|_| page(StatusCode::GONE, "<p>The set-up has ended.</p>"))
}

/// The App's client secret is not kept, since nobody signs in through it.
async fn convert(host: &Host, code: &str) -> Result<(Registered, SecretString), patchwright_github::Failure> {
    #[derive(Deserialize)]
    struct Key {
        pem: String,
    }
    let request = http_client()?.post(format!("{}/app-manifests/{}/conversions", host.rest, escape(code)));
    let answer = Answer::read(addressed(request, None).header("content-length", "0").send().await?).await?;
    Ok((answer.json()?, answer.json::<Key>()?.pem.into()))
}

pub(super) async fn create(
    options: &Options,
    store: impl Fn(&Registered, &SecretString) -> Result<App, Problem>,
) -> Result<(Registered, App), Problem> {
    let cannot = |error: &dyn std::fmt::Display| {
        Problem::new(format!("cannot serve the set-up page: {error}"), "import an App with --app-id and --key instead")
    };
    let mut random = [0; 32];
    getrandom::fill(&mut random).map_err(|error| cannot(&error))?;
    let listener = TcpListener::bind("127.0.0.1:0").await.map_err(|error| cannot(&error))?;
    let here = format!("http://{}", listener.local_addr().map_err(|error| cannot(&error))?);
    let (host, state) = (Host::named(&options.host), Digest::of(random));

    let name =
        options.name.clone().unwrap_or_else(|| format!("Patchwright {}", &Digest::of(state.as_str()).short()[..6]));
    let owner = options.org.as_deref().map(|org| format!("/organizations/{}", escape(org))).unwrap_or_default();
    let form = format!(
        "<p>This creates your own private GitHub App, {}, on {}. Its key stays on this machine.</p>\
         <form method=\"post\" action=\"{}\"><input type=\"hidden\" name=\"manifest\" value=\"{}\">\
         <button>Continue to GitHub</button></form>",
        html(&name),
        options.host,
        html(&format!("{}{owner}/settings/apps/new?state={state}", host.web)),
        html(&manifest(options, &name, &format!("{here}/created")).to_string()),
    );
    let url = format!("{here}/?state={state}");
    let ((codes, mut arrivals), (stop, stopped)) = (mpsc::channel(1), oneshot::channel::<()>());
    let pages =
        Router::new().route("/", get(start)).route("/created", get(finish)).with_state(Flow { state, form, codes });
    let server = axum::serve(listener, pages).with_graceful_shutdown(async { drop(stopped.await) });
    let server = tokio::spawn(server.into_future());

    println!("Open {url}");
    if std::io::stdout().is_terminal() {
        let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
        let _ = Command::new(opener).arg(&url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    }
    let Ok(Some((code, reply))) = tokio::time::timeout(PATIENCE, arrivals.recv()).await else {
        return Err(Problem::new("no App was created within an hour", "run the set-up again"));
    };
    let made = convert(&host, &code).await.map_err(|failure| {
        let hint = "if GitHub lists the new App, generate a key for it and import it with --app-id and --key";
        Problem::new(Problem::from(failure).message, hint)
    });
    let made = made.and_then(|(registered, key)| store(&registered, &key).map(|app| (registered, app)));
    let _ = reply.send(match &made {
        Ok((app, _)) => {
            let link = format!("<a href=\"{}\">Install it on your repositories</a>", html(&app.install_url()));
            page(StatusCode::OK, &format!("<p>The App {} is set up. {link}.</p>", html(&app.slug)))
        }
        Err(problem) => page(StatusCode::BAD_GATEWAY, &format!("<p>{}</p>", html(&problem.redacted().message))),
    });
    // Long enough for the last page to leave, and no longer, whatever the browser keeps open.
    drop((stop, arrivals));
    let _ = tokio::time::timeout(Duration::from_secs(2), server).await;
    made
}
