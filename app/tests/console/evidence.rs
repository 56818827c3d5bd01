//! What the checks mean, and all that surrounds them, on a task's page and on its sheets.

use std::fs;
use std::net::TcpListener;

use patchwright_core::task::Stage as At;
use serde_json::json;

use crate::console::Console;
use crate::hands::SERVER;
use crate::stage::*;

crate::tests![
    trials_flags_and_surroundings_are_shown,
    a_refused_host_is_asked_for,
    a_secret_blocks_until_it_is_marked_harmless
];

const COMMANDS: &str = r#"hosts = ["cdn.invalid"]
[[setup]]
name = "fetch"
run = ["true"]
network = true
[[service]]
name = "store"
run = ["perl", "server.pl", "{port}"]
provides.STORE = "{host}:{port}"
[[format]]
name = "tidy"
run = ["true"]
[[check]]
name = "tests"
run = ["sh", "test.sh"]
[[check]]
name = "lint"
run = ["sh", "-c", "echo error: an old fault; exit 1"]
[[check]]
name = "site"
run = ["true"]
paths = ["site"]
[[check]]
name = "scripts"
run = ["true"]
paths = ["*.sh"]
"#;

fn trials_flags_and_surroundings_are_shown() {
    let fix = r#"perl -pi -e 's/list=\$1/list=\${1%,}/' parse.sh; perl -pi -e 'print qq(expect "a,b," "a b"\n) if /^exit/' test.sh"#;
    let stage = Stage::local(&script(vec![("", vec![shell(fix)])]));
    stage.commit(&[(".patchwright.toml", COMMANDS), ("server.pl", SERVER), (".gitignore", ".env\n")]);
    fs::write(stage.repo.join(".env"), "MODE=test\n").unwrap();
    stage.configure(&format!("[repositories.{}]\ncopy = [\".env\"]\n", json!(stage.repo)));
    stage.task_at("accept a trailing comma", At::AwaitingPreparationApproval);
    let mut console = Console::open(stage.launch());

    console.click("Awaiting Approval").click("Open task").click("Review plan").armed("plan");
    console.snapshot("sheet-surroundings").click("Approve plan").lose("Approval");
    console.click("Review delivery").armed("delivery").snapshot("sheet-trials").press("escape");

    console
        .click("Checks")
        .click("✓ tests passed*")
        .see("$ sh test.sh\nok    a,b,c\nok    a,,b\nok    a,,\nok    a,b,");
    console
        .click("✓ tests  run on the base's code*")
        .see("$ sh test.sh\nok    a,b,c\nok    a,,b\nok    a,,\nFAIL  a,b,*");
    let mut top = |name| console.see(name).find(name).unwrap().bounds().top();
    for name in ["✓ formatter tidy passed*", "✓ tests passed*", "✓ tests  run on*", "Already broken*"] {
        assert!(top(name) < top("Earlier"), "{name}");
    }
    console.snapshot("checks-trials").click("Transcript").see("The change's tests fail*");
    console.click("Timeline").resize((1440., 2600.)).see("the change's tests fail*").see("already broken*");
}

fn a_secret_blocks_until_it_is_marked_harmless() {
    let key = format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n", "Ab3/".repeat(16));
    let stage = Stage::local(&script(vec![("", vec![write("fixture.txt", &key)])]));
    stage.approve(&stage.start("add a fixture"));
    let mut console = Console::open(stage.launch());

    console.click("Active Tasks").see("Blocked by a secret").see("Plan").snapshot("state-secret");
    console.click("Open task").click("Mark as harmless…").see("Mark a secret as harmless").snapshot("mark-harmless");
    assert!(!stage.config().contains("harmless_secrets"));
    console.press("mod-enter").click("Review delivery").see("holds a secret that you have marked harmless*");
}

fn a_refused_host_is_asked_for() {
    let (stage, listener) = (Stage::local(&script(vec![])), TcpListener::bind("127.0.0.1:0").unwrap());
    let run = json!(["curl", "-fs", "--noproxy", "", format!("http://{}/file", listener.local_addr().unwrap())]);
    stage.commit(&[(
        ".patchwright.toml",
        &format!("check = []\n[[setup]]\nname = \"fetch\"\nrun = {run}\nnetwork = true\n"),
    )]);
    stage.approve(&stage.start("add a file"));
    let mut console = Console::open(stage.launch());

    console.click("Awaiting Approval").click("Review command").armed("command").snapshot("sheet-refused-host");
    console.click("Decline…").click("Decline").click("Active Tasks").see("Letting fetch reach 127.0.0.1*");
}
