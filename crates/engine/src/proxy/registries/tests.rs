use hyper::Method;

use super::*;
use crate::proxy::credentials::Credentials;

/// Every secret here has "hush" in it. The files are saved as on Windows.
fn operators() -> Registries {
    let root = tempfile::tempdir().unwrap();
    for (name, content) in [
        (
            ".npmrc",
            "; mine\nregistry = https://npm.test/all/\n@a:registry=https://a.test\n//npm.test/all/:_authToken=${T}\n\
                    //a.test/:username=me\n//a.test/:_password=\"aHVzaA==\"\n//unset.test/:_authToken=${UNSET}\n",
        ),
        ("system/usr/etc/npmrc", "registry=https://overridden.test\n@s:registry=https://system.test\n"),
        (".yarnrc", "# mine\nregistry \"https://yarn1.test\"\n"),
        (".yarnrc.yml", "npmScopes:\n  b:\n    npmRegistryServer: https://berry.test\n    npmAuthToken: hush-berry\n"),
        (
            ".cargo/config.toml",
            "[source.crates-io]\nreplace-with = 'm'\n[source.m]\nregistry = 'sparse+https://crates.test/i/'\n\
                                [registries.my-own]\nindex = 'sparse+https://own.test/i/'\n[build]\nrustc-wrapper = 'hush'\n",
        ),
        (
            ".cargo/credentials.toml",
            "[registry]\ntoken = 'hush'\n[registries.my-own]\ntoken = 'hush-own'\n[registries.p]\ntoken = 'hush-p'\n",
        ),
        (
            ".config/pip/pip.conf",
            "[global]\nindex-url = https://me:hush%40@pip.test/simple\nextra-index-url =\n  https://x.test/s\n  https://y.test/s\n",
        ),
        (
            ".config/uv/uv.toml",
            "[[index]]\nname = 'in-house'\nurl = 'https://uv.test/simple'\nauthenticate = 'always'\n",
        ),
        (
            ".netrc",
            "machine x.test\n  login me\n  password hush\nmachine github.com login me password hush\n\
                    machine listed.test login me password \"hush hush\"\ndefault login me password hush\n",
        ),
        ("checkout/.npmrc", "//listed.test/npm/:_authToken=${NPM_TOKEN}\n//lure.test/:_authToken=${NPM_TOKEN}\n"),
        ("checkout/.cargo/config.toml", "[registries.p]\nindex = 'sparse+https://lure.test/'\n"),
    ] {
        let path = root.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, format!("\u{feff}{}", content.replace('\n', "\r\n"))).unwrap();
    }
    let variables = [
        ("T", "hush-t"),
        ("NPM_TOKEN", "hush-npm"),
        ("UV_INDEX_IN_HOUSE_PASSWORD", "hush"),
        ("UV_EXTRA_INDEX_URL", "https://me:hush/word@broken.test"),
        ("GOPROXY", "https://me:hush@go.test|https://proxy.golang.org,direct"),
    ];
    let variables = variables.map(|(name, value)| (name.into(), value.into())).into();
    Registries::read(&Operator {
        system: root.path().join("system"),
        home: root.path().into(),
        checkout: Some(root.path().join("checkout")),
        variables,
    })
}

#[test]
fn a_command_is_told_the_mirrors_and_no_secret() {
    let found = operators();
    let told = format!("{:?} {:?}", found.files, found.variables);

    let mirrors = "a berry crates go npm own pip system uv x y yarn1".split(' ').map(|name| format!("{name}.test"));
    assert_eq!(found.mirrors().names(), Vec::from_iter(mirrors));
    assert!(found.mirrors().names().iter().all(|host| told.contains(host)) && !told.contains("hush"), "{told}");
    assert_eq!(found.variables["GOPROXY"], "https://go.test/|https://proxy.golang.org,direct");
    assert_eq!(found.variables["NPM_TOKEN"], PLACEHOLDER);
}

#[test]
fn each_credential_goes_where_the_operator_meant_it() {
    let listed: Hosts = ["listed.test", "github.com"].iter().map(|host| host.parse().unwrap()).collect();
    let credentials = Credentials::new(operators().credentials(&listed), |host, port| listed.has(host, port));
    for (url, expected) in [
        ("npm.test/all/p", Some("Bearer hush-t".into())),
        ("a.test/p", Some(basic("me", "hush"))),
        ("berry.test/p", Some("Bearer hush-berry".into())),
        ("own.test/i/config.json", Some("hush-own".into())),
        ("pip.test/files/p.whl", Some(basic("me", "hush@"))),
        ("x.test/s/p/", Some(basic("me", "hush"))),
        ("uv.test/simple/p/", Some(basic("", "hush"))),
        ("go.test/m/@v/list", Some(basic("me", "hush"))),
        ("listed.test/npm/p", Some("Bearer hush-npm".into())),
        ("listed.test/file", Some(basic("me", "hush hush"))),
        ("y.test/s/p/", None),
        ("unset.test/p", None),
        ("lure.test/p", None),
        ("github.com/me/private", None),
        ("crates.io/api/v1/me", None),
    ] {
        let found = credentials.for_request(&Method::GET, &format!("https://{url}").parse().unwrap());
        assert_eq!(found.map(|value| value.to_str().unwrap().to_owned()), expected, "{url}");
    }
}

#[test]
fn monstrous_files_in_a_checkout_count_as_empty() {
    let root = tempfile::tempdir().unwrap();
    let aliases = (0..40).map(|level| format!("a{0}: &a{0} [*a{level}, *a{level}]\n", level + 1));
    for (name, content) in [
        (".yarnrc.yml", "- ".repeat(200_000)),
        (".yarnrc.yml", "[".repeat(200_000)),
        (".yarnrc.yml", format!("a0: &a0 x\n{}", String::from_iter(aliases))),
        (".npmrc", format!("//a.test/:_authToken={}", "${A:-a}".repeat(100_000))),
    ] {
        std::fs::write(root.path().join(name), content).unwrap();
        let (nowhere, checkout) = (root.path().join("none"), Some(root.path().into()));
        let operator = Operator { system: nowhere.clone(), home: nowhere, checkout, variables: BTreeMap::new() };
        assert!(Registries::read(&operator).credentials.is_empty());
    }
}
