//! What the console asks of the desktop: the browser, the folder chooser and notifications.

use std::io::{Read, Write};
use std::net::TcpStream;

use gpui_kit::{SystemNotificationResponse, VisualTestContext};
use patchwright_core::task::Stage as At;
use url::{Position, Url, form_urlencoded};

use crate::console::Console;
use crate::hosted::*;
use crate::stage::*;

crate::tests![
    the_app_is_created_through_the_browser,
    giving_up_on_the_app_closes_its_page,
    the_folder_chooser_fills_the_field,
    a_decision_raises_a_notification_only_in_the_background,
];

/// The whole answer, with its headers.
fn browse(method: &str, url: &str, body: &str) -> String {
    let url = Url::parse(url).unwrap();
    let (host, path, mut answer) = (url.authority(), &url[Position::BeforePath..], String::new());
    let mut stream = TcpStream::connect(host).unwrap();
    write!(stream, "{method} {path} HTTP/1.0\r\nHost: {host}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

#[track_caller]
fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start)
        .and_then(|(_, rest)| rest.split_once(end))
        .unwrap_or_else(|| panic!("no {start} in {text}"))
        .0
}

fn the_app_is_created_through_the_browser() {
    let stage = Hosted::published(&script(vec![]), 0);
    let (github, mut console) = (stage.github(), Console::on_desktop(stage.launch()));
    console.resize((1440., 1400.)).see("Check again").fill("Host", &github.host()).fill("Organisation", "acme");

    console.click("Create on GitHub…").see("Go on in your browser");
    let page = browse("GET", &console.desktop().opened_url().unwrap(), "");
    let (action, manifest) = (between(&page, "action=\"", "\""), between(&page, "value=\"", "\""));
    assert!(action.starts_with(&format!("{}/organizations/acme/", github.url())), "{action}");
    let form = form_urlencoded::Serializer::new(String::new())
        .append_pair("manifest", &manifest.replace("&quot;", "\""))
        .finish();
    browse("GET", between(&browse("POST", action, &form), "location: ", "\r\n"), "");

    let app = github.apps().pop().unwrap();
    console.see(&format!("The App {} is set up", app.slug)).see("GitHub App: done").click("Install it on GitHub");
    assert!(console.desktop().opened_url().unwrap().ends_with(&format!("{}/installations/new", app.slug)));
    github.install_app(REPO, patchwright_practice::github::ALL_PERMISSIONS);
    assert!(stage.run(&["repo", "add", &format!("{}/{REPO}", github.url())]).contains(&app.login()));
}

fn giving_up_on_the_app_closes_its_page() {
    let stage = Hosted::published(&script(vec![]), 0);
    let mut console = Console::open(stage.launch());
    console.resize((1440., 1400.)).see("Check again").see("Codex and the sandbox: done");
    console.fill("Host", "not a host").click("Create on GitHub…").see("\"not a host\" is not a host*");
    console.fill("Host", &stage.github().host()).click("Import one").click("Import").see("\"\" is not an App ID*");

    console.click("Create one");
    for way_out in ["Cancel", "Go to the queue"] {
        console.click("Create on GitHub…").see("Go on in your browser").click("Copy link");
        let page = Url::parse(&console.copied()).unwrap();
        assert!(browse("GET", page.as_str(), "").contains("Continue to GitHub"));
        if way_out == "Cancel" {
            console.snapshot_without("app-in-browser", "Label: ").resize((1440., 1400.));
        }

        console.click(way_out).until("its page to close", |_| TcpStream::connect(page.authority()).is_err());
    }
    assert_eq!(stage.github().apps().len(), 1);
}

fn the_folder_chooser_fills_the_field() {
    let stage = Stage::local(&script(vec![]));
    let mut console = Console::on_desktop(stage.launch());
    console.see("Engine running").press("mod-n").paste("add a file").fill("Repository", "typed");
    let mut choose = |folder: Option<&std::path::Path>| {
        console.click("Choose…").desktop().simulate_path_prompt_response(|asked| {
            assert!(asked.directories && !asked.files && !asked.multiple);
            folder.map(|folder| vec![folder.into()])
        });
        console.pass(Default::default()).find("Repository").unwrap().value().map(String::from)
    };

    assert_eq!(choose(None).as_deref(), Some("typed"));
    assert_eq!(choose(Some(&stage.repo)).as_deref(), stage.repo.to_str());
    console.press("mod-enter").see("Review plan").see("list-parser");
}

fn a_decision_raises_a_notification_only_in_the_background() {
    let stage = Stage::local(&script(vec![("", vec![write("new.txt", "new\n")])]));
    let mut console = Console::on_desktop(stage.launch());
    let shown = |console: &mut Console| {
        let all = console.desktop().delivered_system_notifications();
        Vec::from_iter(all.iter().map(|shown| format!("{}: {}", shown.title, shown.body)))
    };
    console.see("Engine running");
    let task = stage.task_at("add <b>a file", At::AwaitingPreparationApproval);
    console.see("Awaiting Approval: 1");

    VisualTestContext::from_window(console.desktop().windows()[0], console.desktop()).deactivate_window();
    stage.approve(&task);
    console.until("a notification", |console| shown(console) == ["A delivery needs your decision: add ‹b›a file"]);
    let all = console.desktop().shown_system_notifications();
    assert_eq!(all.len(), 1, "the plan came while the window was in front");

    let click = SystemNotificationResponse { tag: all[0].tag.clone(), action_id: None };
    console.desktop().simulate_system_notification_response(click);
    assert!(!console.see("Transcript").see("Review delivery").has("Approval"), "a sheet opened by itself");
    console.approve("delivery").see("Review merge");
    assert!(shown(&mut console).is_empty());
}
