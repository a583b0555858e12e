//! What agents are built from, each tried with an approver, a stored pause, a journal and steps.

mod delegation;
mod external;
mod grace;
mod hooks;
mod output;
mod repeats;
mod steering;
mod stored;

use std::sync::atomic::{AtomicUsize, Ordering};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tool_core::steps::{Step, Steps};
use tool_core::testing::{Reply, ScriptedModel};
use tool_core::{Api, Call, Context, Conversation, Decision, End, Journal, Pause, Report, Runner, Tool, Toolset};

use crate::judge::{self, Pair};
use crate::support::{Scene, User};

/// How a run's waiting calls are decided, and where its state is kept meanwhile.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Approver,
    Pause,
    Journal,
    Steps,
}

const MODES: [Mode; 4] = [Mode::Approver, Mode::Pause, Mode::Journal, Mode::Steps];

fn stored<T: Serialize + DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

fn approve(_: &Call) -> Decision {
    Decision::Approve
}

fn ask_tool() -> Tool {
    let properties = json!({ "tag": { "type": "string" }, "seconds": { "type": "integer" } });
    Tool::external("ask", "Ask.", json!({ "type": "object", "properties": properties, "required": ["tag", "seconds"] }))
        .unwrap()
}

fn tag(call: &Call) -> String {
    call.argument("tag").unwrap()
}

fn task(tool: &str, task: &str) -> Reply {
    Reply::new().call(tool, json!({ "task": task }))
}

/// A runner on Chat whose model gives these replies and then says `last`.
fn agent(tools: Toolset, replies: impl IntoIterator<Item = Reply>, last: &'static str) -> (Runner, ScriptedModel) {
    let model = replies.into_iter().fold(ScriptedModel::new(Api::OpenAiChat), ScriptedModel::then);
    (Runner::new(model.clone().otherwise(move |_| Reply::new().text(last)), tools), model)
}

fn results(conversation: &Conversation) -> Vec<Pair> {
    judge::pairs(&serde_json::from_str(&conversation.to_json()).unwrap())
}

impl Scene {
    /// Runs to the end for the user Ana. A pause or a journal gets one decision at a time, the last call's first.
    async fn play(&mut self, mode: Mode, mut decide: impl FnMut(&Call) -> Decision + Send) -> Report {
        let report = match mode {
            Mode::Approver => self.run().with(User("Ana")).approver(|call| std::future::ready(decide(&call))).await,
            Mode::Pause => self.play_with_pauses(decide).await,
            Mode::Journal => self.play_with_journal(decide).await,
            Mode::Steps => self.play_in_steps(decide).await,
        };
        results(&self.conversation);
        report
    }

    async fn play_with_pauses(&mut self, mut decide: impl FnMut(&Call) -> Decision) -> Report {
        let mut report = self.run().with(User("Ana")).await;
        while let End::Paused(pause) = &report.end {
            let (mut pause, call): (Pause, _) = (stored(pause), pause.waiting().pop().unwrap());
            pause.decide(call.key(), decide(&call)).unwrap();
            self.conversation = stored(&self.conversation);
            report = self.resume(stored(&pause)).with(User("Ana")).await;
        }
        report
    }

    async fn play_with_journal(&mut self, mut decide: impl FnMut(&Call) -> Decision) -> Report {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        let path = format!("{}/agents-{}-{number}", env!("CARGO_TARGET_TMPDIR"), std::process::id());
        let open = || Journal::open(&path, self.runner.conversation()).unwrap();
        let mut report = open().run(&self.runner, "Go.").unwrap().with(User("Ana")).await;
        while let End::Paused(_) = report.end {
            let call = open().waiting().pop().unwrap();
            open().decide(call.key(), decide(&call)).unwrap();
            report = open().resume(&self.runner).unwrap().with(User("Ana")).await;
        }
        self.conversation = open().conversation().clone();
        std::fs::remove_file(&path).unwrap();
        report
    }

    async fn play_in_steps(&mut self, mut decide: impl FnMut(&Call) -> Decision) -> Report {
        let mut steps = Steps::new(&self.runner, &mut self.conversation, "run");
        loop {
            match steps.next_step() {
                Step::Do(task) => {
                    steps.finished(stored(&self.runner.perform(&stored(&task), Context::new().with(User("Ana"))).await))
                }
                Step::Ask(call) => steps.decided(call.key(), decide(&call)),
                Step::Wait => panic!("nothing is under way"),
                Step::Stop(report) => return report,
            }
        }
    }
}
