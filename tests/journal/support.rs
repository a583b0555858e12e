//! A folder with a journal in it, and tools that leave their side effects beside it.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{env, fs};

use serde_json::{Value, json};
use tool_core::testing::{Reply, ScriptedModel};
use tool_core::{Api, Context, Conversation, Fatal, Journal, Runner, Toolset, tool};

use crate::judge;

pub const APIS: [Api; 4] = [Api::Anthropic, Api::OpenAiChat, Api::OpenAiResponses, Api::Gemini];
/// The kinds of record that every version of the format has.
pub const KINDS: [&str; 10] =
    ["approved", "denied", "edit", "end", "reply", "result", "start", "started", "user", "waiting"];
/// The kinds that later versions added.
pub const NEWER_KINDS: [&str; 7] =
    ["acknowledged", "corrected", "delegated", "nested", "prepared", "requested", "supplied"];
pub const SECRET: &str = "hunter2";

#[derive(Clone)]
pub struct Desk {
    pub api: Api,
    pub folder: PathBuf,
    /// Called wherever the process could die.
    pub point: Arc<dyn Fn() + Send + Sync>,
    _owner: Option<Arc<Owner>>,
}

struct Owner(PathBuf);

impl Drop for Owner {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

impl Desk {
    pub fn new(api: Api) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("journal-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder).unwrap();
        Self { api, _owner: Some(Arc::new(Owner(folder.clone()))), folder, point: Arc::new(|| ()) }
    }

    pub fn holding(api: Api, journal: impl AsRef<[u8]>) -> Self {
        let desk = Self::new(api);
        fs::write(desk.path(), journal).unwrap();
        desk
    }

    /// Runs one test again in another process, after a shell's `setup`. There it finds this desk [inherited](Self::inherited).
    #[cfg(unix)]
    pub fn child(&self, test: &str, setup: &str) -> std::process::Command {
        let mut command = std::process::Command::new("sh");
        command.args(["-c", &format!("{setup}\nexec \"$0\" \"$@\"")]).arg(env::current_exe().unwrap());
        command.args([test, "--exact", "--include-ignored", "--nocapture"]);
        command.env("DESK", &self.folder).env("DESK_API", serde_json::to_string(&self.api).unwrap());
        command
    }

    /// Checks that a test passes as a [child](Self::child), and returns what it printed.
    #[cfg(unix)]
    pub fn pass_in_child(&self, test: &str, setup: &str) -> String {
        let output = self.child(test, setup).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
        printed
    }

    #[cfg(unix)]
    pub fn inherited() -> Option<Self> {
        let api = serde_json::from_str(&env::var("DESK_API").ok()?).unwrap();
        Some(Self { api, folder: env::var_os("DESK")?.into(), point: Arc::new(|| ()), _owner: None })
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join("journal")
    }

    pub fn bytes(&self) -> Vec<u8> {
        fs::read(self.path()).unwrap_or_default()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes()).into()
    }

    pub fn open(&self) -> Journal {
        Journal::open(self.path(), Conversation::new(self.api)).unwrap()
    }

    /// Why the file does not open. That must leave it as it was.
    #[track_caller]
    pub fn refusal(&self) -> String {
        let before = self.bytes();
        let error = Journal::open(self.path(), Conversation::new(self.api)).expect_err(&self.text());
        assert!(matches!(error, tool_core::Error::Journal(_)) && self.bytes() == before, "{error}");
        error.to_string()
    }

    /// The kind of each whole record, read without the library.
    pub fn kinds(&self) -> Vec<String> {
        let kind = |line: &str| {
            let line: Value = serde_json::from_str(line.trim_start_matches('\u{feff}')).ok()?;
            line["record"].as_object()?.keys().next().cloned()
        };
        self.text().lines().filter_map(kind).collect()
    }

    /// How deep in sub-agents each whole record is, and its kind there.
    pub fn nested_kinds(&self) -> Vec<(usize, String)> {
        let kind = |line: &str| {
            let line: Value = serde_json::from_str(line).ok()?;
            let (mut depth, mut record) = (0, &line["record"]);
            while let Some(nested) = record.get("nested") {
                (depth, record) = (depth + 1, &nested["transition"]);
            }
            Some((depth, record.as_object()?.keys().next()?.clone()))
        };
        self.text().lines().filter_map(kind).collect()
    }

    pub fn count(&self, kind: &str) -> usize {
        self.kinds().iter().filter(|other| *other == kind).count()
    }

    /// Leaves the file as a crash does that comes straight after the last record of this kind.
    pub fn rewind(&self, kind: &str) {
        let lines = self.kinds().iter().rposition(|other| other == kind).unwrap() + 1;
        fs::write(self.path(), self.text().split_inclusive('\n').take(lines).collect::<String>()).unwrap();
    }

    /// The tag and the key of each call that has had its effect.
    pub fn effects(&self) -> Vec<(String, String)> {
        let text = fs::read_to_string(self.folder.join("effects")).unwrap_or_default();
        text.lines().map(|line| line.split_once(' ').unwrap()).map(|(tag, key)| (tag.into(), key.into())).collect()
    }

    pub fn tags(&self) -> String {
        self.effects().into_iter().map(|(tag, _)| tag).collect::<Vec<_>>().join(" ")
    }

    pub fn add_effect(&self, tag: &str, key: &str) {
        let mut file = fs::File::options().create(true).append(true).open(self.folder.join("effects")).unwrap();
        file.write_all(format!("{tag} {key}\n").as_bytes()).unwrap();
    }

    pub fn tools(&self) -> Toolset {
        Toolset::new().with(self.clone()).unwrap()
    }

    /// A model that gives these replies and then says "Bye.", and a runner on it.
    pub fn runner(&self, replies: impl IntoIterator<Item = Reply>) -> (Runner, ScriptedModel) {
        let model = ScriptedModel::new(self.api).otherwise(|_| Reply::new().text("Bye."));
        let model = replies.into_iter().fold(model, ScriptedModel::then);
        (Runner::new(model.clone(), self.tools()), model)
    }

    /// Opens the journal and runs "Go." on these replies.
    pub async fn go(&self, replies: impl IntoIterator<Item = Reply>) -> tool_core::Report {
        self.open().run(&self.runner(replies).0, "Go.").unwrap().await
    }

    /// Resumes "Go." to its end in one request, and gives the [`results`] in that request.
    pub async fn finish(&self) -> String {
        let (runner, model) = self.runner([]);
        assert_eq!(self.open().run(&runner, "Go.").unwrap().await.into_text().unwrap(), "Bye.");
        assert_eq!(model.requests().len(), 1);
        results(judge::history(&model.requests()[0]))
    }

    /// The results in the conversation that the file holds.
    pub fn stored(&self) -> String {
        results(&serde_json::from_str(&self.open().conversation().to_json()).unwrap())
    }

    async fn work(&self, context: &Context, tag: &str) -> String {
        (self.point)();
        self.add_effect(tag, context.key());
        (self.point)();
        if tag == "slow" {
            tokio::time::sleep(Duration::from_secs(10)).await;
        }
        format!("did {tag}")
    }
}

#[tool]
impl Desk {
    /// Read.
    #[tool(read_only)]
    async fn read(&self, context: &Context, tag: &str) -> String {
        self.work(context, tag).await
    }

    /// Write what may be written twice.
    #[tool(idempotent)]
    async fn put(&self, context: &Context, tag: &str) -> String {
        self.work(context, tag).await
    }

    /// Write.
    #[tool]
    async fn write(&self, context: &Context, tag: &str) -> String {
        self.work(context, tag).await
    }

    /// Pay.
    #[tool(confirm)]
    async fn pay(&self, context: &Context, tag: &str) -> String {
        self.work(context, tag).await
    }

    /// Go wrong, with a secret that is not for the model.
    #[tool]
    async fn fail(&self, tag: &str) -> anyhow::Result<()> {
        let error = anyhow::anyhow!("password {SECRET}").context("Down");
        match tag {
            "panic" => panic!("password {SECRET}"),
            "fatal" => Err(Fatal::new(error).into()),
            _ => Err(error),
        }
    }
}

/// A reply with calls such as `"read a, write b"`: a tool and a tag each.
pub fn calls(list: &str) -> Reply {
    let calls = list.split(", ").map(|call| call.split_once(' ').unwrap());
    calls.fold(Reply::new(), |reply, (name, tag)| reply.call(name, json!({ "tag": tag })))
}

/// The results of a valid history, each up to its first colon and with `!` for an error.
pub fn results(history: &Value) -> String {
    let short = |pair: judge::Pair| {
        assert!(!pair.name.is_empty());
        format!("{}{}", if pair.is_error { "!" } else { "" }, pair.text.split(':').next().unwrap())
    };
    judge::pairs(history).into_iter().map(short).collect::<Vec<_>>().join(", ")
}
