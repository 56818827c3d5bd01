//! Setup reaches only listed hosts, and fetches private dependencies without seeing a credential.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::world::registry::{FAR_HOST, Registry, SECRET};
use crate::world::*;

/// Prints all that a command can find of its own settings.
const SNOOP: &str = "env; find ~ -type f -size -8 ! -name '*.pyc' -exec grep -Ih . {} + | head -c 200000; true";

fn recipe(setup: &str, check: &str) -> String {
    let [setup, check] = [setup, check].map(|script| json!(["sh", "-ec", script]));
    format!("[[setup]]\nname = \"fetch\"\nrun = {setup}\nnetwork = true\n[[check]]\nname = \"tests\"\nrun = {check}\n")
}

/// Puts a real tool's directory on the world's `PATH`.
fn install(world: &mut World, program: impl AsRef<Path>) {
    let directory = which::which(program.as_ref()).expect("ops/test installs it").parent().unwrap().to_owned();
    let (own, rest) = world.environment["PATH"].split_once(':').unwrap();
    world.environment.insert("PATH", format!("{own}:{}:{rest}", directory.display()));
}

#[track_caller]
fn shell_in(world: &World, directory: &Path, script: &str) -> String {
    fs::create_dir_all(directory).unwrap();
    let ran = world.command("sh").args(["-ec", script]).current_dir(directory).output().unwrap();
    assert!(ran.status.success(), "{script}: {}", String::from_utf8_lossy(&ran.stderr));
    String::from_utf8(ran.stdout).unwrap().trim().into()
}

fn trust(world: &mut World, registry: &Registry) {
    world.environment.insert("SSL_CERT_FILE", registry.authority.display().to_string());
    world.environment.insert("NO_PROXY", "127.0.0.1".into());
}

/// Takes a task to its delivery, with only these approvals, and finds the secret in nothing that Patchwright keeps.
#[track_caller]
fn passes(world: &World, task: &Task<'_>, approvals: &[&str]) {
    assert_eq!(task.advance("awaitingDeliveryApproval"), approvals, "{}", task.log());
    assert!(task.evidence().contains(&"tests passed".into()) && !task.log().contains(SECRET), "{}", task.log());
    let found = world.command("grep").args(["-rlsF", "--devices=skip", SECRET]).arg(&world.state).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&found.stdout), "");
}

#[test]
fn a_refused_host_is_named_and_once_approved_holds_for_the_task() {
    let world = World::new();
    let registry = Registry::start(&world, "http");
    registry.put("public/file", "FETCHED");
    let fetch = format!("curl -fsS --noproxy '' {}/public/file > ignored", registry.url);
    world.commit(&[(".patchwright.toml", &recipe(&fetch, "grep FETCHED ignored"))]);
    let task = world.fixing();
    assert_has(&task.sheet(), "the package registries");
    task.approve(&[]);

    for words in [&format!("refused {}", registry.host), "error: 403", "on this machine", "rest of this task"] {
        assert_has(&task.sheet(), words);
    }
    task.decline(&[]);
    assert_has(&task.stops_as("blocked"), &format!("letting fetch reach {} was declined", registry.host));
    assert_eq!(registry.seen(), [""; 0]);

    task.run("resume", &[]);
    passes(&world, &task, &["command"]);
    world.ask(&["audit", "verify"]);

    // With the same setup, it would be given the first one's output.
    world.commit(&[(".patchwright.toml", &recipe(&format!("{fetch}-too"), "true"))]);
    let other = world.fixing();
    other.approve(&[]);
    assert_eq!(other.pending()["class"], "command");
}

#[test]
fn listed_hosts_are_reached_only_through_the_proxy_and_others_are_named_in_the_output() {
    let world = World::new();
    let [own, repositorys, proposed, other] = [(); 4].map(|()| Registry::start(&world, "http"));
    let get = |registry: &Registry| format!("curl -s -m 20 {}/public/a || true", registry.url);
    let direct = format!("curl -s -m 20 --noproxy '*' {}/public/direct || true", own.url);
    let setup = [get(&own), get(&repositorys), get(&proposed), get(&other), direct].join("; ");
    let hosts = |registry: &Registry| format!("hosts = [\"{}\"]\r\n", registry.host);
    world.commit(&[(".patchwright.toml", &(hosts(&proposed) + &recipe(&setup, &get(&own).replace("/a", "/check"))))]);
    world.configure(&format!(
        "[network]\n{}[repositories.{}]\n{}",
        hosts(&own),
        json!(world.repo),
        hosts(&repositorys)
    ));
    let task = world.fixing();
    assert_has(&task.sheet(), &proposed.host);

    passes(&world, &task, &["preparation"]);
    for registry in [own, repositorys, proposed] {
        assert!(!registry.seen().is_empty() && registry.seen().iter().all(|seen| seen == "GET /public/a"));
    }
    assert_eq!(other.seen(), [""; 0]);
    assert_has(&task.log(), &format!("and so refused: {}", other.host));
}

#[test]
fn a_star_opens_the_network() {
    let world = World::new();
    let registry = Registry::start(&world, "http");
    registry.put("public/file", "");
    world.commit(&[(
        ".patchwright.toml",
        &recipe(&format!("curl -fsS --noproxy '*' {}/public/file", registry.url), "true"),
    )]);
    world.configure("[network]\nhosts = [\"*\"]\n");
    let task = world.fixing();

    assert_has(&task.sheet(), "setup has the whole network");
    passes(&world, &task, &["preparation"]);
}

#[test]
fn the_operators_own_proxy_is_used_and_its_password_stays_outside() {
    let mut world = World::new();
    let upstream = Registry::start(&world, "http");
    upstream.put("public/file", "FETCHED");
    trust(&mut world, &upstream);
    world.environment.insert("HTTPS_PROXY", format!("http://me:{SECRET}@{}", upstream.host));
    let fetch = format!("curl -fsS --cacert \"$SSL_CERT_FILE\" https://{FAR_HOST}/public/file > ignored; env");
    world.commit(&[(".patchwright.toml", &recipe(&fetch, "grep FETCHED ignored"))]);
    world.configure(&format!("[network]\nhosts = [\"{FAR_HOST}\"]\n"));

    passes(&world, &world.fixing(), &["preparation"]);
    assert_eq!(upstream.seen()[..2], [format!("CONNECT {FAR_HOST}:443 +"), "GET /public/file".into()]);
}

#[test]
fn a_credential_goes_with_no_write_and_after_no_redirect() {
    for hosts in ["", ", \"*\""] {
        let mut world = World::new();
        let (registry, storage) = (Registry::start(&world, "https"), Registry::start(&world, "http"));
        registry.put("npm/file.moved", &format!("{}/public/file", storage.url));
        storage.put("public/file", "FETCHED");
        trust(&mut world, &registry);
        write(
            &world.home.join(".npmrc"),
            &format!("registry={}/npm/\n//{}/npm/:_authToken={SECRET}\n", registry.url, registry.host),
        );
        world.configure(&format!("[network]\nhosts = [\"{}\"{hosts}]\n", storage.host));
        let url = &registry.url;
        let setup = format!(
            "curl -fsSL --location-trusted {url}/npm/file > ignored; curl -sS -X PUT -d x {url}/npm/file; curl -sS {url}/admin"
        );
        world.commit(&[(".patchwright.toml", &recipe(&setup, "grep FETCHED ignored"))]);

        passes(&world, &world.fixing(), &["preparation"]);
        let mut seen = registry.seen();
        seen.sort();
        seen.dedup();
        assert_eq!(seen, ["GET /admin", "GET /npm/file +", "PUT /npm/file"]);
        assert!(storage.seen().iter().all(|seen| seen == "GET /public/file"));
    }
}

#[test]
fn npm_installs_from_a_private_registry_that_the_lock_file_names() {
    let mut world = World::new();
    ["node", "npm"].into_iter().for_each(|program| install(&mut world, program));
    let registry = Registry::start(&world, "https");
    let mut versions = vec![];
    for name in ["locked", "loose"] {
        registry
            .put("package/package.json", &json!({ "name": format!("@acme/{name}"), "version": "1.0.0" }).to_string());
        registry.put("package/index.js", "module.exports = 5");
        shell_in(&world, &registry.files, &format!("mkdir -p npm; tar czf npm/{name}.tgz package"));
        let dist = json!({ "tarball": format!("{}/npm/{name}.tgz", registry.url) });
        versions.push(json!({ "name": format!("@acme/{name}"), "version": "1.0.0", "dist": dist }));
    }
    let document =
        json!({ "name": "@acme/loose", "dist-tags": { "latest": "1.0.0" }, "versions": { "1.0.0": versions[1] } });
    registry.put("npm/@acme/loose", &document.to_string());
    let npmrc = format!(
        "@acme:registry={}/npm/\r\n//{}/npm/:_authToken=${{NPM_TOKEN}}\r\ncafile={}\r\n",
        registry.url,
        registry.host,
        registry.authority.display()
    );
    write(&world.home.join(".npmrc"), &npmrc);
    world.environment.insert("NPM_TOKEN", SECRET.into());
    let manifest = json!({ "name": "calc", "dependencies": { "@acme/locked": "1.0.0" } });
    let locked = json!({ "version": "1.0.0", "resolved": versions[0]["dist"]["tarball"] });
    let lock = json!({ "lockfileVersion": 3, "packages": { "": manifest, "node_modules/@acme/locked": locked } });
    let setup = format!("npm ci; npm install --no-save @acme/loose; {SNOOP}");
    let check = "node -e 'process.exit(require(\"@acme/locked\") + require(\"@acme/loose\") - 10)'";
    world.commit(&[
        ("package.json", &manifest.to_string()),
        ("package-lock.json", &lock.to_string()),
        (".npmrc", "audit=false\nupdate-notifier=false\n"),
        (".patchwright.toml", &recipe(&setup, check)),
    ]);

    passes(&world, &world.fixing(), &["preparation"]);
    assert!(registry.seen().contains(&"GET /npm/locked.tgz +".into()));
}

#[test]
fn pip_installs_from_private_indexes_with_logins_from_a_url_and_from_netrc() {
    let mut world = World::new();
    // A version manager's shim would not work in another home.
    let python = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output().unwrap().stdout;
    install(&mut world, String::from_utf8(python).unwrap().trim());
    let (first, second) = (Registry::start(&world, "https"), Registry::start(&world, "http"));
    for (registry, name) in [(&first, "one"), (&second, "two")] {
        let (wheel, about) = (format!("{name}-1.0-py3-none-any.whl"), format!("{name}-1.0.dist-info"));
        registry.put(&format!("files/{name}.py"), "");
        registry
            .put(&format!("files/{about}/METADATA"), &format!("Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"));
        registry.put(&format!("files/{about}/WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
        registry.put(&format!("files/{about}/RECORD"), "");
        shell_in(&world, &registry.files.join("files"), &format!("python3 -m zipfile -c {wheel} {name}.py {about}"));
        registry.put(
            &format!("simple/{name}/index.html"),
            &format!("<!DOCTYPE html><a href=\"/files/{wheel}\">{wheel}</a>"),
        );
    }
    let settings = format!("[global]\nextra-index-url = {}/simple\ncert = {}\n", second.url, first.authority.display());
    write(&world.home.join(".config/pip/pip.conf"), &settings);
    write(&world.home.join(".netrc"), &format!("machine 127.0.0.1 login me password {SECRET}\n"));
    world.environment.insert("PIP_INDEX_URL", format!("https://me:{SECRET}@{}/simple", first.host));
    let setup = format!("python3 -m pip install --disable-pip-version-check --target ignored one two; {SNOOP}");
    world.commit(&[(".patchwright.toml", &recipe(&setup, "cd ignored; python3 -c 'import one, two'"))]);

    passes(&world, &world.fixing(), &["preparation"]);
}

/// A repository with a crate in it, which is an npm package too.
fn library(world: &World, directory: PathBuf, name: &str) -> PathBuf {
    write(
        &directory.join("Cargo.toml"),
        &format!("[package]\nname = \"{name}\"\nversion = \"1.0.0\"\nedition = \"2021\"\n"),
    );
    write(&directory.join("src/lib.rs"), "pub const FIVE: u8 = 5;\n");
    write(&directory.join("package.json"), &json!({ "name": name, "version": "1.0.0" }).to_string());
    shell_in(world, &directory, "git init -q -b main; git add .; git commit -qm Begin");
    directory
}

fn log_in_to_git(world: &mut World, host: &Registry) {
    trust(world, host);
    write(&world.home.join(".git-credentials"), &format!("https://me:{SECRET}@{}\n", host.host));
    // Only for this checkout, as with an account for work.
    let work = world.home.join("work.gitconfig");
    write(&work, &format!("[credential]\nhelper = store\n[http]\nsslCAInfo = {}\n", host.authority.display()));
    world.git(&[
        "config",
        "--global",
        &format!("includeIf.gitdir:{}/.path", world.repo.display()),
        work.to_str().unwrap(),
    ]);
}

#[test]
fn cargo_builds_with_a_mirror_a_private_registry_and_a_private_git_dependency() {
    let mut world = World::new();
    install(&mut world, env!("CARGO"));
    let registry = Registry::start(&world, "https");
    let url = &registry.url;
    for (place, name, entry) in [("public", "common", "co/mm/common"), ("own", "secret", "se/cr/secret")] {
        library(&world, registry.files.join(format!("{name}-1.0.0")), name);
        let archive = format!("{place}/dl/{name}/1.0.0");
        shell_in(
            &world,
            &registry.files,
            &format!("mkdir -p {archive}; tar czf {archive}/download --exclude .git {name}-1.0.0"),
        );
        let sum = hex::encode(Sha256::digest(fs::read(registry.files.join(archive).join("download")).unwrap()));
        let line = json!({ "name": name, "vers": "1.0.0", "deps": [], "cksum": sum, "features": {} });
        registry.put(&format!("{place}/index/{entry}"), &line.to_string());
        let config = json!({ "dl": format!("{url}/{place}/dl"), "auth-required": place == "own" });
        registry.put(&format!("{place}/index/config.json"), &config.to_string());
    }
    library(&world, registry.files.join("acme/shared"), "shared");
    log_in_to_git(&mut world, &registry);
    let config = format!(
        "[source.crates-io]\nreplace-with = \"near\"\n[source.near]\nregistry = \"sparse+{url}/public/index/\"\n\
         [registries.in-house]\nindex = \"sparse+{url}/own/index/\"\n"
    );
    write(&world.home.join(".cargo/config.toml"), &config);
    write(&world.home.join(".cargo/credentials.toml"), &format!("[registries.in-house]\ntoken = \"{SECRET}\"\n"));
    world.configure(&format!("[network]\nhosts = [\"{}/acme/*\"]\n", registry.host));
    let manifest = format!(
        "[package]\nname = \"calc\"\nedition = \"2021\"\n[dependencies]\ncommon = \"1\"\n\
         secret = {{ version = \"1\", registry = \"in-house\" }}\nshared = {{ git = \"{url}/acme/shared\" }}\n"
    );
    // The second fetch goes by the lock file that the first wrote.
    let setup =
        format!("cargo fetch; rm -r ~/.cargo/registry ~/.cargo/git; cargo fetch --locked; cat Cargo.lock; {SNOOP}");
    world.commit(&[
        ("Cargo.toml", &manifest),
        ("src/lib.rs", "pub const SUM: u8 = common::FIVE + secret::FIVE + shared::FIVE;\n"),
        (".gitignore", "target\nCargo.lock\n"),
        (".patchwright.toml", &recipe(&setup, "cargo check")),
    ]);
    let task = world.fixing();

    assert_has(&task.sheet(), "yours is used to fetch");
    passes(&world, &task, &["preparation"]);
    assert_has(&task.log(), &format!("source = \"git+{url}/acme/shared#"));
}

#[test]
fn a_private_git_repository_takes_an_approval_of_its_own_and_cannot_be_pushed_to() {
    let mut world = World::new();
    let host = Registry::start(&world, "https");
    let [_, private, _] =
        ["public/open", "acme/lib", "acme/diary"].map(|path| library(&world, host.files.join(path), "lib"));
    log_in_to_git(&mut world, &host);
    world.configure(&format!("[network]\nhosts = [\"{}\"]\n", host.host));
    let url = &host.url;
    let setup = format!(
        "rm -rf ignored*; git clone {url}/public/open ignored-open; git clone --depth 1 {url}/acme/lib ignored; cd ignored
         git push origin HEAD:refs/heads/pushed || git ls-remote {url}/acme/diary || curl -sS {url}/acme/lib/Cargo.toml; {SNOOP}"
    );
    world.commit(&[(".patchwright.toml", &recipe(&setup, "test -f ignored/Cargo.toml -a -f ignored-open/Cargo.toml"))]);
    let task = world.fixing();
    task.approve(&[]);

    assert_has(&task.sheet(), &format!("yours is used to fetch {}/acme/lib", host.host));
    assert!(!host.seen().iter().any(|seen| seen.ends_with('+')));
    passes(&world, &task, &["command"]);
    let is_fetch = |seen: &String| seen.contains(" /acme/lib/") && seen.contains("git-upload-pack");
    assert!(host.seen().iter().filter(|seen| seen.ends_with('+')).all(is_fetch), "{:?}", host.seen());
    assert_eq!(shell_in(&world, &private, "git branch"), "* main");
    assert_has(&task.log(), "setup's git can only fetch");
}

#[test]
fn npm_fetches_a_git_dependency_with_the_operators_ssh() {
    let mut world = World::new();
    ["node", "npm"].into_iter().for_each(|program| install(&mut world, program));
    let server = world.root.join("server");
    library(&world, server.join("acme/lib.git"), "lib");
    write(&world.home.join(".ssh/key"), SECRET);
    // It runs the remote command here, for whoever has the key.
    let ssh = world.home.join(".ssh/ssh");
    let run = r#"for last; do :; done; eval "git $(echo "${last#git-}" | sed "s,'/,',")""#;
    write_program(&ssh, &format!("grep -q sesame ~/.ssh/key || exit 255; cd {}; {run}", server.display()));
    world.git(&["config", "--global", "core.sshCommand", ssh.to_str().unwrap()]);
    let manifest =
        json!({ "name": "calc", "dependencies": { "lib": format!("git+ssh://git@{FAR_HOST}/acme/lib.git") } });
    let setup = format!("npm install --no-package-lock; git ls-remote git@{FAR_HOST}:acme/lib.git; {SNOOP}");
    world.commit(&[
        ("package.json", &manifest.to_string()),
        (".npmrc", "audit=false\nupdate-notifier=false\n"),
        (".patchwright.toml", &recipe(&setup, "test -f node_modules/lib/package.json")),
    ]);

    passes(&world, &world.fixing(), &["preparation", "command"]);
}
