//! The operator's App for a host, and where its key is kept.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use patchwright_core::Problem;
use patchwright_core::id::HostName;
use patchwright_protocol::Home;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{file_problem, make_directory, now};

const SET_UP_AGAIN: &str = "import the App again: `patchwright github setup --replace --app-id ID --key FILE`";

/// What [`Home::app`] holds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct App {
    pub host: HostName,
    pub id: u64,
    pub slug: String,
    pub key: Keeper,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Keeper {
    Keychain,
    File,
}

impl App {
    pub fn find(home: &Home, host: &HostName) -> Result<Option<Self>, Problem> {
        let path = home.app(host);
        match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => serde_json::from_slice(&read.map_err(file_problem(&path))?)
                .map(Some)
                .map_err(|error| Problem::new(format!("{} is damaged: {error}", path.display()), SET_UP_AGAIN)),
        }
    }

    /// The key is in place before the record names it, so a relay that is running sees one App or the other.
    pub fn store(home: &Home, host: HostName, id: u64, slug: String, key: &SecretString) -> Result<Self, Problem> {
        let (old, path) = (Self::find(home, &host).ok().flatten(), home.app(&host));
        make_directory(path.parent().expect("it is in the home"))?;
        let mut app = Self { host, id, slug, key: Keeper::Keychain };
        // A practice App has no place in the Keychain, and a locked one, as over SSH, takes nothing.
        if app.host.is_loopback() || keychain::set(&app.account(home), key).is_err() {
            app.key = Keeper::File;
            replace(&app.key_file(home), key.expose_secret())?;
        }
        replace(&path, &json!(app).to_string())?;
        match old.filter(|old| (old.id, old.key) != (app.id, app.key)) {
            Some(old) if old.key == Keeper::File => drop(fs::remove_file(old.key_file(home))),
            Some(old) => keychain::delete(&old.account(home)),
            None => {}
        }
        Ok(app)
    }

    pub fn key_file(&self, home: &Home) -> PathBuf {
        home.app(&self.host).with_extension(format!("{}.pem", self.id))
    }

    fn account(&self, home: &Home) -> String {
        format!("App {} on {} for {}", self.id, self.host, home.path().display())
    }

    pub fn key(&self, home: &Home) -> Result<SecretString, Problem> {
        if self.key == Keeper::Keychain {
            return keychain::get(&self.account(home)).map_err(|why| {
                Problem::new(format!("the Keychain did not give the App's key: {why}"), "unlock it, and allow access")
            });
        }
        let path = self.key_file(home);
        let unreadable = |error| Problem::new(format!("cannot read {}: {error}", path.display()), SET_UP_AGAIN);
        let (mut file, mut key) = (File::open(&path).map_err(unreadable)?, String::new());
        if file.metadata().map_err(unreadable)?.permissions().mode() & 0o077 != 0 {
            let message = format!("others have access to the App's key in {}", path.display());
            return Err(Problem::new(message, "`chmod 600` it, and replace the key if it may have been read"));
        }
        file.read_to_string(&mut key).map_err(unreadable)?;
        Ok(key.into())
    }
}

/// The App's proof of itself, good for nine minutes. It starts a minute early, in case the clocks differ.
pub fn sign(id: u64, key: &SecretString) -> Result<SecretString, Problem> {
    let seconds = now().millis() / 1000;
    let claims = json!({ "iat": seconds - 60, "exp": seconds + 540, "iss": id.to_string() });
    let signed = EncodingKey::from_rsa_pem(key.expose_secret().as_bytes())
        .and_then(|key| jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &key));
    // The library's error could quote the key.
    signed.map(SecretString::from).map_err(|_| {
        Problem::new("the App's key is not an RSA private key in PEM", "generate one in the App's settings on GitHub")
    })
}

/// Whole or not at all, and owner-only from the first byte.
fn replace(path: &Path, text: &str) -> Result<(), Problem> {
    let fresh = path.with_extension("new");
    let _ = fs::remove_file(&fresh);
    let write = || {
        let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&fresh)?;
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        fs::rename(&fresh, path)
    };
    write().map_err(file_problem(path))
}

#[cfg(target_os = "macos")]
mod keychain {
    use secrecy::{ExposeSecret, SecretString};
    use security_framework::passwords;

    const SERVICE: &str = "patchwright-relay";

    pub fn set(account: &str, key: &SecretString) -> Result<(), String> {
        passwords::set_generic_password(SERVICE, account, key.expose_secret().as_bytes()).map_err(|e| e.to_string())
    }

    pub fn get(account: &str) -> Result<SecretString, String> {
        let key = passwords::get_generic_password(SERVICE, account).map_err(|error| error.to_string())?;
        String::from_utf8(key).map(SecretString::from).map_err(|_| "it is not text".into())
    }

    pub fn delete(account: &str) {
        let _ = passwords::delete_generic_password(SERVICE, account);
    }
}

#[cfg(not(target_os = "macos"))]
mod keychain {
    use secrecy::SecretString;

    const ABSENT: &str = "only macOS has one";

    pub fn set(_: &str, _: &SecretString) -> Result<(), String> {
        Err(ABSENT.into())
    }

    pub fn get(_: &str) -> Result<SecretString, String> {
        Err(ABSENT.into())
    }

    pub fn delete(_: &str) {}
}
