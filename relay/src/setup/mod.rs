//! `patchwright-relay setup`: gives the relay an App, made new or imported.

mod manifest;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use patchwright_core::Problem;
use patchwright_core::id::HostName;
use patchwright_github::{Api, Failure, Host};
use patchwright_protocol::Home;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;

use crate::app::{App, Keeper, sign};

const LARGEST_KEY: u64 = 64 << 10;

#[derive(clap::Args)]
pub struct Options {
    /// GitHub's host, or that of your GitHub Enterprise
    #[arg(long, default_value = "github.com")]
    host: HostName,
    /// The organisation that will own the App, instead of you
    #[arg(long, conflicts_with = "app_id")]
    org: Option<String>,
    /// The App's name, which no other App on the host may have
    #[arg(long, conflicts_with = "app_id")]
    name: Option<String>,
    /// Also let the App change files in .github/workflows
    #[arg(long, conflicts_with = "app_id")]
    workflows: bool,
    /// Import the App with this id
    #[arg(long, value_name = "ID", requires = "key")]
    app_id: Option<u64>,
    /// Its private key, as downloaded from GitHub
    #[arg(long, value_name = "FILE", requires = "app_id")]
    key: Option<PathBuf>,
    /// Replace the App that is set up for the host
    #[arg(long)]
    replace: bool,
    /// End with one line of JSON
    #[arg(long)]
    json: bool,
}

/// An App as GitHub describes it.
#[derive(Deserialize)]
struct Registered {
    id: u64,
    slug: String,
    html_url: String,
}

impl Registered {
    fn install_url(&self) -> String {
        format!("{}/installations/new", self.html_url)
    }
}

pub async fn run(home: Home, options: Options) -> Result<(), Problem> {
    let host = &options.host;
    if home.app(host).exists() && !options.replace {
        return Err(Problem::new(format!("an App is already set up for {host}"), "add --replace to use another"));
    }
    let store = |app: &Registered, key: &SecretString| App::store(&home, host.clone(), app.id, app.slug.clone(), key);
    let (registered, app) = match options.app_id.zip(options.key.as_deref()) {
        Some((id, path)) => {
            let key = read_key(path)?;
            let registered = verify(host, id, &key).await?;
            let app = store(&registered, &key)?;
            (registered, app)
        }
        None => manifest::create(&options, store).await?,
    };
    let install_url = registered.install_url();
    if options.json {
        println!("{}", json!({ "host": host, "id": app.id, "slug": app.slug, "installUrl": install_url }));
        return Ok(());
    }
    let place = match app.key {
        Keeper::Keychain => "the Keychain".into(),
        Keeper::File => app.key_file(&home).display().to_string(),
    };
    println!("The App {} is set up for {host}. Its key is in {place}.", app.slug);
    println!("Install it on your repositories: {install_url}");
    Ok(())
}

/// Undoes what editors and clipboards do to a PEM file.
fn read_key(path: &Path) -> Result<SecretString, Problem> {
    let mut bytes = vec![];
    File::open(path).and_then(|file| file.take(LARGEST_KEY).read_to_end(&mut bytes)).map_err(|error| {
        Problem::new(format!("cannot read {}: {error}", path.display()), "give the .pem file that GitHub made")
    })?;
    let text = String::from_utf8_lossy(&bytes);
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.is_empty());
    Ok(lines.flat_map(|line| [line, "\n"]).collect::<String>().into())
}

async fn verify(host: &HostName, id: u64, key: &SecretString) -> Result<Registered, Problem> {
    match Api::new(Host::named(host), Some(sign(id, key)?))?.get("/app").await {
        Err(Failure::Refused { status: 401 | 404, message }) => Err(Problem::new(
            format!("{host} does not take this key for App {id}: {message}"),
            "check the App ID on the App's settings page, the key, and this machine's clock",
        )),
        app => Ok(app?),
    }
}
