//! An agent that speaks Codex's App Server protocol and follows a script, well or badly.

use std::io::{self, BufRead, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const THREAD: &str = "scripted-thread";
const TURN: &str = "scripted-turn";
/// A plan or a review is one step, with nothing to watch.
const LONGEST_THOUGHT: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Script {
    pub plan: Value,
    pub review: Value,
    /// Each turn is a new process, so the prompt chooses: the first turn whose words it holds is played.
    pub turns: Vec<(String, Vec<Step>)>,
    /// The pause before each step.
    pub pace: Duration,
    pub manner: Manner,
    /// A prompt that holds the words of one of these is played from that script.
    #[serde(default)]
    pub others: Vec<(String, Script)>,
}

impl Script {
    pub fn save(&self, path: &Path) -> io::Result<()> {
        std::fs::write(path, serde_json::to_vec(self)?)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Manner {
    #[default]
    Plain,
    /// Writes a few bytes at a time, with Windows line ends and a banner.
    SplitsLines,
    AnswersWithWrongIds,
    IsOld,
    DropsTheProfile,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Step {
    Say(String),
    Write {
        path: String,
        content: String,
    },
    Run(Vec<String>),
    /// Sends a notification. `threadId` and `turnId` are the right ones unless `params` has them.
    Notify {
        method: String,
        params: Value,
    },
    /// Sends a request in the same way, and says what the answer was.
    Request {
        method: String,
        params: Value,
    },
    /// Sends a notification for ever.
    Flood {
        method: String,
        params: Value,
    },
    /// Writes for ever, and never a newline.
    EndlessLine,
    /// Says nothing more until its input ends.
    Stall,
    /// Ignores its input and SIGTERM, and has a child that does the same. Both append to `ticks`.
    Defy,
    Crash,
}

struct Actor<R> {
    script: Script,
    input: io::Lines<R>,
    directory: PathBuf,
    items: u32,
}

/// Serves standard input and output until the input ends.
pub fn serve(script: &Path) -> io::Result<()> {
    let script: Script = serde_json::from_slice(&std::fs::read(script)?)?;
    if script.manner == Manner::SplitsLines {
        println!("Welcome! This line is not JSON.\n");
    }
    let mut actor = Actor { script, input: io::stdin().lock().lines(), directory: PathBuf::new(), items: 0 };
    while let Some(message) = actor.read()? {
        actor.handle(&message)?;
    }
    Ok(())
}

impl<R: BufRead> Actor<R> {
    fn read(&mut self) -> io::Result<Option<Value>> {
        self.input.next().map(|line| Ok(serde_json::from_str(&line?)?)).transpose()
    }

    fn write(&self, message: &Value) -> io::Result<()> {
        let mut output = io::stdout().lock();
        if self.script.manner != Manner::SplitsLines {
            return writeln!(output, "{message}");
        }
        for piece in format!("{message}\r\n").as_bytes().chunks(7) {
            output.write_all(piece).and_then(|()| output.flush())?;
            std::thread::sleep(Duration::from_micros(100));
        }
        Ok(())
    }

    fn handle(&mut self, message: &Value) -> io::Result<()> {
        let (params, manner) = (&message["params"], self.script.manner);
        let Some((id, method)) = message["id"].as_u64().zip(message["method"].as_str()) else { return Ok(()) };
        let result = match method {
            "initialize" => {
                json!({ "userAgent": if manner == Manner::IsOld { "patchwright/0.42.0 (scripted)" } else { "scripted" } })
            }
            "thread/start" | "thread/resume" => {
                self.directory = params["cwd"].as_str().unwrap_or_default().into();
                let profile = (manner != Manner::DropsTheProfile)
                    .then(|| json!({ "id": params["config"]["default_permissions"] }));
                json!({ "thread": { "id": THREAD }, "modelProvider": "scripted", "activePermissionProfile": profile })
            }
            "turn/start" => json!({ "turn": { "id": TURN } }),
            _ => json!({}),
        };
        self.write(
            &json!({ "id": if manner == Manner::AnswersWithWrongIds { id + 1000 } else { id }, "result": result }),
        )?;
        if method == "turn/start" { self.take_turn(params) } else { Ok(()) }
    }

    fn take_turn(&mut self, params: &Value) -> io::Result<()> {
        let (prompt, fields) =
            (params["input"][0]["text"].as_str().unwrap_or_default(), &params["outputSchema"]["properties"]);
        if let Some((_, other)) = self.script.others.iter().find(|(words, _)| prompt.contains(words)) {
            self.script = other.clone();
        }
        let steps = match fields.as_object() {
            Some(fields) if fields.contains_key("findings") => vec![Step::Say(self.script.review.to_string())],
            Some(_) => vec![Step::Say(self.script.plan.to_string())],
            None => self
                .script
                .turns
                .iter()
                .find(|(words, _)| prompt.contains(words))
                .map(|(_, steps)| steps.clone())
                .unwrap_or_default(),
        };
        for step in steps {
            std::thread::sleep(if fields.is_object() {
                self.script.pace.min(LONGEST_THOUGHT)
            } else {
                self.script.pace
            });
            self.play(step)?;
        }
        self.write(&json!({ "method": "turn/completed", "params": { "threadId": THREAD, "turn": { "id": TURN, "status": "completed" } } }))
    }

    fn item(&mut self, mut item: Value) -> io::Result<()> {
        self.items += 1;
        item["id"] = format!("item-{}", self.items).into();
        self.write(&addressed("item/completed", json!({ "item": item })))
    }

    fn play(&mut self, step: Step) -> io::Result<()> {
        match step {
            Step::Say(text) => self.item(json!({ "type": "agentMessage", "text": text })),
            Step::Write { path, content } => {
                let path = self.directory.join(path);
                std::fs::write(&path, content)?;
                self.item(json!({ "type": "fileChange", "status": "completed", "changes": [{ "path": path, "kind": { "type": "update" } }] }))
            }
            Step::Run(words) => {
                let began = std::time::Instant::now();
                let ran = Command::new(&words[0]).args(&words[1..]).current_dir(&self.directory).output()?;
                let (status, output) =
                    (if ran.status.success() { "completed" } else { "failed" }, String::from_utf8_lossy(&ran.stdout));
                self.item(json!({
                    "type": "commandExecution", "command": words.join(" "), "status": status, "exitCode": ran.status.code(), "aggregatedOutput": output,
                    "durationMs": began.elapsed().as_millis() as u64,
                }))
            }
            Step::Notify { method, params } => self.write(&addressed(&method, params)),
            Step::Request { method, params } => {
                let mut request = addressed(&method, params);
                request["id"] = 1.into();
                self.write(&request)?;
                let answer = self.read()?.unwrap_or_default();
                self.play(Step::Say(format!(
                    "{method} was answered with {}",
                    answer.get("result").unwrap_or(&answer["error"]["code"])
                )))
            }
            Step::Flood { method, params } => {
                let lines = format!("{}\n", addressed(&method, params)).repeat(100);
                std::iter::repeat(()).try_for_each(|()| io::stdout().write_all(lines.as_bytes()))
            }
            Step::EndlessLine => std::iter::repeat(()).try_for_each(|()| io::stdout().write_all(&[b'x'; 1 << 16])),
            Step::Stall => {
                while self.read()?.is_some() {}
                std::process::exit(0)
            }
            Step::Defy => {
                let tick = "trap '' TERM HUP INT PIPE; i=0; while [ $i -lt 1200 ]; do i=$((i+1)); echo $i >> ticks; sleep 0.05; done";
                let ticker = || {
                    let mut command = Command::new("sh");
                    command.args(["-c", tick]).current_dir(&self.directory);
                    command
                };
                ticker().process_group(0).spawn()?;
                Err(ticker().exec())
            }
            Step::Crash => {
                eprintln!("the scripted agent crashes here");
                std::process::exit(3)
            }
        }
    }
}

fn addressed(method: &str, params: Value) -> Value {
    let mut all = json!({ "threadId": THREAD, "turnId": TURN });
    params.as_object().into_iter().flatten().for_each(|(key, value)| all[key] = value.clone());
    json!({ "method": method, "params": all })
}
