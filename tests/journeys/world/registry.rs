//! A private package registry and git host on loopback. It also acts as an operator's own proxy, leading only to itself.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::{World, write};

/// No redaction knows its shape, so a leak would show.
pub const SECRET: &str = "open-sesame";
/// A name that only this proxy resolves.
pub const FAR_HOST: &str = "packages.example.test";

/// Serves `files`. All but `/public` takes [`SECRET`], as a token or as the password of `me`.
#[derive(Clone)]
pub struct Registry {
    pub url: String,
    /// With the port.
    pub host: String,
    pub files: PathBuf,
    /// The file of the authority that issued its certificate.
    pub authority: PathBuf,
    tls: Arc<ServerConfig>,
    seen: Arc<Mutex<Vec<String>>>,
}

impl Registry {
    pub fn start(world: &World, scheme: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let root = world.root.join(host.replace(':', "-"));
        let (authority, tls) = certify(&root);
        let (url, files) = (format!("{scheme}://{host}"), root.join("files"));
        let registry = Self { url, host, files, authority, tls: Arc::new(tls), seen: Arc::default() };
        let serving = registry.clone();
        thread::spawn(move || {
            for (stream, this) in listener.incoming().flatten().zip(std::iter::repeat(serving)) {
                thread::spawn(move || this.serve(&stream, this.url.starts_with("https")));
            }
        });
        registry
    }

    pub fn put(&self, path: &str, content: &str) {
        write(&self.files.join(path), content);
    }

    /// "METHOD PATH" of each request, with " +" after it if it had the secret.
    pub fn seen(&self) -> Vec<String> {
        self.seen.lock().unwrap().clone()
    }

    fn serve(&self, stream: &TcpStream, is_secure: bool) -> io::Result<()> {
        if is_secure {
            let mut stream = StreamOwned::new(ServerConnection::new(self.tls.clone()).unwrap(), stream);
            self.answer(&mut stream)?;
            stream.conn.send_close_notify();
            stream.flush()
        } else if self.answer(&mut &*stream)? {
            self.serve(stream, true)
        } else {
            Ok(())
        }
    }

    /// Returns whether a tunnel begins.
    fn answer(&self, stream: &mut (impl Read + Write)) -> io::Result<bool> {
        let mut reader = BufReader::new(&mut *stream);
        let head: Vec<_> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let header = |wanted: &str| {
            let mut fields = head.iter().filter_map(|line| line.split_once(": "));
            fields.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map_or("", |(_, value)| value)
        };
        let mut body = vec![0; header("content-length").parse().unwrap_or(0)];
        reader.read_exact(&mut body)?;
        let mut words = head.first().ok_or(io::ErrorKind::UnexpectedEof)?.split(' ');
        let (method, target) = (words.next().unwrap(), words.next().unwrap());
        let has_secret = head
            .iter()
            .any(|line| line.ends_with(SECRET) || line.ends_with(&BASE64_STANDARD.encode(format!("me:{SECRET}"))));
        self.seen.lock().unwrap().push(format!("{method} {target}{}", if has_secret { " +" } else { "" }));
        if method == "CONNECT" {
            return stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").map(|()| true);
        }

        let path = target.split('?').next().unwrap().replace("%2f", "/").replace("%2F", "/");
        let file = self.files.join(&path[1..]);
        let kind = |kind: &str| format!("200 OK\r\ncontent-type: {kind}");
        let (status, content) = if !has_secret && !path.starts_with("/public") {
            ("401 Unauthorized\r\nwww-authenticate: Basic realm=\"test\"".into(), vec![])
        } else if path.ends_with("/info/refs") {
            let refs = upload_pack(file.ancestors().nth(2).unwrap(), &["--advertise-refs"], &[]);
            (
                kind("application/x-git-upload-pack-advertisement"),
                [&b"001e# service=git-upload-pack\n0000"[..], &refs].concat(),
            )
        } else if path.ends_with("/git-upload-pack") {
            (kind("application/x-git-upload-pack-result"), upload_pack(file.parent().unwrap(), &[], &body))
        } else if let Ok(to) = fs::read_to_string(file.with_extension("moved")) {
            (format!("302 Found\r\nlocation: {to}"), vec![])
        } else if let Ok(page) = fs::read(file.join("index.html")) {
            (kind("text/html"), page)
        } else {
            fs::read(&file)
                .map_or(("404 Not Found".into(), vec![]), |content| (kind("application/octet-stream"), content))
        };
        write!(stream, "HTTP/1.1 {status}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n", content.len())?;
        stream.write_all(&content).map(|()| false)
    }
}

fn upload_pack(repository: &Path, options: &[&str], input: &[u8]) -> Vec<u8> {
    let mut git = Command::new(which::which("git").unwrap());
    git.env_clear().args(["upload-pack", "--stateless-rpc"]).args(options).arg(repository);
    let mut child = git.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    child.wait_with_output().unwrap().stdout
}

fn certify(root: &Path) -> (PathBuf, ServerConfig) {
    let mut parameters = CertificateParams::default();
    parameters.distinguished_name.push(DnType::CommonName, root.display().to_string());
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let issuer = CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap();
    write(&root.join("authority.pem"), &issuer.pem());

    let (key, names) = (KeyPair::generate().unwrap(), ["127.0.0.1", FAR_HOST].map(String::from));
    let certificate = CertificateParams::new(names).unwrap().signed_by(&key, &issuer).unwrap();
    #[expect(deprecated, reason = "it is the provider that the program links")]
    let builder = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
    (root.join("authority.pem"), builder.with_single_cert(vec![certificate.der().clone()], key).unwrap())
}
