//! Which of the operator's registry credentials a request gets, if any.

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::Method;
use hyper::header::HeaderValue;
use percent_encoding::percent_decode_str;
use url::Url;

/// A registry often keeps these beside its index, not under it.
const PACKAGE_ENDINGS: [&str; 8] = [".tgz", ".whl", ".tar.gz", ".tar.bz2", ".zip", ".metadata", ".crate", "/download"];
/// With a token that is good for a whole forge, these would read its repositories.
const FORGE_PARTS: [&str; 4] = ["/archive/", "/repository/archive", "/raw/", "/artifacts/"];
/// These describe the account, hand out its tokens, or belong to git, which has rules of its own.
const BARRED_PARTS: [&str; 6] =
    ["/info/refs", "/-/npm/v1/tokens", "/-/npm/v1/user", "/-/user", "/-/whoami", "/api/security"];

#[derive(Clone)]
pub struct Credential {
    pub registry: Url,
    authorization: HeaderValue,
    /// A file in the operator's checkout says where it goes, and anyone may have written that file.
    pub is_aimed_by_checkout: bool,
}

pub fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

impl Credential {
    pub fn new(mut registry: Url, authorization: &str) -> Option<Self> {
        let mut authorization = HeaderValue::from_str(authorization).ok()?;
        authorization.set_sensitive(true);
        registry.set_path(&format!("{}/", registry.path().trim_end_matches('/')));
        Some(Self { registry, authorization, is_aimed_by_checkout: false })
    }
}

#[derive(Default)]
pub struct Credentials(Vec<Credential>);

impl Credentials {
    /// Of two for one registry, the later wins.
    pub fn new(mut all: Vec<Credential>, is_vouched_for: impl Fn(&str, u16) -> bool) -> Self {
        all.retain(|Credential { registry, is_aimed_by_checkout, .. }| {
            let place = registry.host_str().zip(registry.port_or_known_default());
            !is_aimed_by_checkout || place.is_some_and(|(host, port)| is_vouched_for(host, port))
        });
        Self(all)
    }

    pub fn need_tls(&self) -> bool {
        self.0.iter().any(|credential| credential.registry.scheme() == "https")
    }

    fn at<'a>(&'a self, url: &Url) -> impl Iterator<Item = &'a Credential> + use<'a> {
        let origin = url.origin();
        self.0.iter().filter(move |credential| credential.registry.origin() == origin)
    }

    pub fn are_for_origin(&self, url: &Url) -> bool {
        self.at(url).next().is_some()
    }

    pub fn for_request(&self, method: &Method, url: &Url) -> Option<HeaderValue> {
        let path = percent_decode_str(url.path()).decode_utf8_lossy().to_lowercase();
        let has = |parts: &[&str]| parts.iter().any(|part| path.contains(part));
        // A server may resolve these in its own way, and may take a method from the query.
        let is_devious = has(&["..", "\\", "//", ";"]) || url.query_pairs().any(|(name, _)| name == "_method");
        // Artifactory answers `auth` with the credential itself. A package of that name has `/-/` after it.
        let echoes = path.contains("/api/npm/")
            && (path.contains("/auth/") && !path.contains("/-/") || path.ends_with("/npm/auth"));
        if !matches!(*method, Method::GET | Method::HEAD) || is_devious || echoes || has(&BARRED_PARTS) {
            return None;
        }
        let is_under = |credential: &&Credential| format!("{}/", url.path()).starts_with(credential.registry.path());
        let is_package = PACKAGE_ENDINGS.iter().any(|ending| path.ends_with(ending)) && !has(&FORGE_PARTS);
        let shared = |credential: &&Credential| {
            credential.registry.path().bytes().zip(url.path().bytes()).take_while(|(own, asked)| own == asked).count()
        };
        let found = self.at(url).filter(is_under).max_by_key(shared);
        found
            .or_else(|| self.at(url).filter(|_| is_package).max_by_key(shared))
            .map(|found| found.authorization.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_goes_only_with_reading_its_own_registry() {
        let credential = |url: &str, value| Credential::new(url.parse().unwrap(), value).unwrap();
        let aimed = |url, value| Credential { is_aimed_by_checkout: true, ..credential(url, value) };
        let all = vec![
            credential("https://a.test/api/npm/all", "all"),
            credential("https://a.test/api/npm/all/team/", "team"),
            aimed("https://vouched.test", "vouched"),
            aimed("https://other.test", "other"),
        ];
        let credentials = Credentials::new(all, |host, _| host == "vouched.test");
        for (method, url, expected) in [
            ("GET", "https://a.test/api/npm/all/@s%2fp", Some("all")),
            ("HEAD", "https://a.test/api/npm/all/team/p", Some("team")),
            ("GET", "https://a.test/api/npm/all/auth/-/auth-1.tgz", Some("all")),
            ("GET", "https://vouched.test/files/p-1.tgz", Some("vouched")),
            ("GET", "https://vouched.test/p", Some("vouched")),
            ("GET", "https://other.test/p", None),
            ("PUT", "https://a.test/api/npm/all/p", None),
            ("GET", "https://a.test/api/npm/all/p?_method=DELETE", None),
            ("GET", "http://a.test/api/npm/all/p", None),
            ("GET", "https://a.test:444/api/npm/all/p", None),
            ("GET", "https://a.test/api/npm/allies/p", None),
            ("GET", "https://a.test/api/npm/all/%2e%2e/admin", None),
            ("GET", "https://a.test/api/npm/all/..%2fadmin", None),
            ("GET", "https://a.test/api/npm/all/auth/scope", None),
            ("GET", "https://a.test/api/npm/all/-/npm/v1/tokens", None),
            ("GET", "https://a.test/owner/secret/archive/main.tar.gz", None),
            ("GET", "https://vouched.test/owner/secret/info/refs?service=git-upload-pack", None),
        ] {
            let found = credentials.for_request(&method.parse().unwrap(), &url.parse().unwrap());
            assert_eq!(found.as_ref().map(|value| value.to_str().unwrap()), expected, "{method} {url}");
        }
    }
}
