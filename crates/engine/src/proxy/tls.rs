//! The certificates that the operator trusts, and the passing authority under which the proxy answers for a registry.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use patchwright_core::network::address;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;

use super::route::Fault;
use crate::sandbox::environment::{CERTIFICATE_FILES, inherited};

fn provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds quickly and for macOS from Linux")]
    Arc::new(rustls::crypto::ring::default_provider())
}

/// The system's, and those that the operator's variables and package managers name. They are read when first needed.
#[derive(Clone)]
pub struct Roots {
    additions: Vec<PathBuf>,
    all: Arc<OnceLock<BTreeSet<Vec<u8>>>>,
}

impl Roots {
    pub fn new(additions: Vec<PathBuf>) -> Self {
        Self { additions, all: Arc::default() }
    }

    /// Whether a command would not find them all by itself.
    pub fn has_additions(&self) -> bool {
        !self.additions.is_empty()
    }

    fn all(&self) -> &BTreeSet<Vec<u8>> {
        self.all.get_or_init(|| {
            let named = inherited(CERTIFICATE_FILES.iter().copied()).map(|(_, path)| PathBuf::from(path));
            let files: BTreeSet<_> = named.chain(self.additions.clone()).collect();
            let more = files.iter().flat_map(|file| rustls_native_certs::load_certs_from_paths(Some(file), None).certs);
            rustls_native_certs::load_native_certs().certs.into_iter().chain(more).map(|root| root.to_vec()).collect()
        })
    }

    pub fn pem(&self) -> String {
        let one = |root: &Vec<u8>| {
            let lines: String = root.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
            format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
        };
        self.all().iter().map(one).collect()
    }

    pub fn client(&self) -> Result<ClientConfig, Fault> {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(self.all().iter().map(|root| CertificateDer::from_slice(root)));
        let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
        Ok(builder.with_root_certificates(store).with_no_client_auth())
    }
}

/// Only one command trusts it, and its key is never written down.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

fn parameters(name: &str, hosts: Vec<String>) -> Result<CertificateParams, rcgen::Error> {
    let (mut parameters, now, day) = (CertificateParams::new(hosts)?, SystemTime::now(), Duration::from_secs(86_400));
    parameters.distinguished_name.push(DnType::CommonName, name);
    // No command may run for longer than a week.
    (parameters.not_before, parameters.not_after) = ((now - day).into(), (now + 8 * day).into());
    Ok(parameters)
}

impl Authority {
    pub fn new() -> Result<Self, rcgen::Error> {
        let mut parameters = parameters("Patchwright's proxy", vec![])?;
        parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        CertifiedIssuer::self_signed(parameters, KeyPair::generate()?).map(Self)
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    pub fn acceptor(&self, host: &str) -> Result<TlsAcceptor, Fault> {
        // Behind a proxy, Node.js checks a host that is an address against "localhost".
        let names = [host.trim_matches(['[', ']'])].into_iter().chain(address(host).map(|_| "localhost"));
        let mut parameters = parameters("A private registry", names.map(String::from).collect())?;
        parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python's strict checks want it.
        parameters.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let chain = vec![parameters.signed_by(&key, &self.0)?.der().clone()];
        let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        Ok(Arc::new(builder.with_no_client_auth().with_single_cert(chain, key)?).into())
    }
}
