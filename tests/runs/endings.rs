//! However a run ends, its conversation can be sent again.

use std::time::Duration;

use serde_json::json;
use tool_core::testing::{Reply, ScriptedModel};
use tool_core::{Api, End, Error, Fatal, Model, Request, Runner, async_trait, tool, tools};

use crate::support::{APIS, Log, Scene, assert_results, calls};

#[tokio::test]
async fn a_run_has_50_turns_and_the_last_one_is_answered() {
    for (limit, turns) in [(None, 50), (Some(2), 2)] {
        let (scene, log) = Scene::logged(&vec!["write a 0"; turns]);
        let mut scene = scene.set(|runner| limit.into_iter().fold(runner.max_repeats(0), Runner::max_turns));
        let report = scene.run().await;
        assert!(matches!(report.end, End::TurnLimit));
        assert_eq!((report.turns as usize, scene.model.requests().len()), (turns, turns));
        assert_results(&scene.finish().await, &vec!["did a"; turns]);
        assert_eq!(log.lines().len(), 2 * turns);
    }
}

#[tokio::test]
async fn a_network_error_in_turn_3_keeps_the_first_two() {
    struct Flaky(ScriptedModel);
    #[async_trait]
    impl Model for Flaky {
        fn api(&self) -> Api {
            self.0.api()
        }

        fn name(&self) -> &str {
            "flaky"
        }

        async fn send(&self, request: Request<'_>) -> Result<String, Error> {
            let reply = self.0.send(request).await;
            if self.0.requests().len() == 3 { Err(Error::Transport("connection reset".into())) } else { reply }
        }
    }
    for api in APIS {
        let log = Log::default();
        let mut scene = Scene::on(api, log.tools(), ["write a 0", "write b 0", "write c 0"].map(calls));
        scene.runner = Runner::new(Flaky(scene.model.clone()), log.tools());
        assert!(matches!(scene.run().await.end, End::Failed(Error::Transport(_))));
        assert_results(&scene.finish().await, &["did a", "did b"]);
        assert_eq!(log.joined(), "+a -a +b -b");
    }
}

#[tokio::test]
async fn a_spent_token_budget_stops_the_next_request() {
    let (scene, _) = Scene::logged(&["write a 0"]);
    let mut scene = scene.set(|runner| runner.token_budget(1));
    assert!(matches!(scene.run().await.end, End::TokenBudget));
    assert_eq!(scene.model.requests().len(), 1);
    assert_results(&scene.finish().await, &["did a"]);
}

#[tokio::test(start_paused = true)]
async fn a_spent_time_budget_cancels_the_run() {
    let (scene, log) = Scene::logged(&["write a 4", "read b 4, read c 7, write d 0"]);
    let mut scene = scene.set(|runner| runner.time_budget(Duration::from_secs(10)));
    assert!(matches!(scene.run().await.end, End::TimeBudget));
    assert_results(&scene.finish().await, &["did a", "did b", "!Interrupted", "!Not started"]);
    assert_eq!(log.joined(), "+a -a +b +c -b");
}

#[tokio::test]
async fn no_call_of_a_reply_that_was_cut_off_runs() {
    for api in APIS {
        let log = Log::default();
        let mut scene = Scene::on(api, log.tools(), [calls("write a 0, read b 0").cut_off()]);
        assert!(matches!(scene.run().await.end, End::MaxTokens));
        assert_results(&scene.finish().await, &["!Not run: the reply was cut off"; 2]);
        assert_eq!(log.joined(), "");
    }
}

#[tokio::test]
async fn no_call_runs_under_another_stop_reason() {
    let call = json!({ "type": "tool_use", "id": "a", "name": "write", "input": { "tag": "a", "seconds": 0 } });
    for (reason, end, stored) in [
        ("refusal", "the model refused", 0),
        ("model_context_window_exceeded", "the conversation does not fit", 1),
        ("solar_flare", "the provider stopped the reply: solar_flare", 1),
    ] {
        let log = Log::default();
        let reply = Reply::raw(&json!({ "role": "assistant", "content": [call], "stop_reason": reason }));
        let mut scene = Scene::new(log.tools(), reply);
        assert!(scene.run().await.end.to_string().starts_with(end), "{reason}");
        assert_results(&scene.finish().await, &vec!["!Not run"; stored]);
        assert_eq!(log.joined(), "");
    }
}

#[tokio::test]
async fn a_fatal_error_ends_the_run_with_every_call_answered() {
    /// Fail for good.
    #[tool]
    async fn doom() -> anyhow::Result<()> {
        Err(Fatal::new("The key is revoked.").into())
    }
    let log = Log::default();
    let mut scene = Scene::new(tools![doom].with(log.clone()).unwrap(), calls("write a 0, doom, write b 0"));
    assert!(matches!(scene.run().await.end, End::Fatal(outcome) if outcome.text() == "The key is revoked."));
    assert_results(&scene.finish().await, &["did a", "!The key is revoked.", "!Not started"]);
    assert_eq!(log.joined(), "+a -a");
}

#[tokio::test]
async fn a_refusal_that_outlasts_its_remedy_ends_the_run() {
    for api in APIS {
        let refusals = vec![Reply::error(400, "The compiled grammar is too large."); 5];
        let mut scene = Scene::on(api, Log::default().tools(), refusals);
        assert!(matches!(scene.run().await.end, End::Failed(Error::Api(_))), "{api}");
        assert!(scene.model.requests().len() <= 2, "{api}");
    }
}

#[tokio::test]
async fn a_pause_that_is_taken_as_an_error_can_still_be_resumed() {
    let (mut scene, log) = Scene::logged(&["write a 0, pay b 0"]);
    let Err(Error::Unfinished(end)) = scene.run().await.into_text() else { panic!("it finished") };
    let End::Paused(pause) = *end else { panic!("{end}") };
    scene.resume(crate::approvals::decided(pause, [tool_core::Decision::Approve])).await.into_text().unwrap();
    assert_eq!(log.joined(), "+a -a +b -b");
}

/// Sends a request to its second model if the first fails.
struct Backup(ScriptedModel, ScriptedModel);

#[async_trait]
impl Model for Backup {
    fn api(&self) -> Api {
        self.0.api()
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    async fn send(&self, request: Request<'_>) -> Result<String, Error> {
        match self.0.send(request.clone()).await {
            Err(_) => self.1.send(request).await,
            reply => reply,
        }
    }
}

#[tokio::test]
async fn a_model_can_send_one_request_twice() {
    let [first, second] = [Reply::error(529, "Overloaded."), Reply::new().text("Hi.")]
        .map(|reply| ScriptedModel::new(Api::Anthropic).then(reply));
    let runner = Runner::new(Backup(first.clone(), second.clone()), tools![]).stream(true);
    let mut conversation = runner.conversation();
    conversation.user("Go.").unwrap();
    assert_eq!(runner.run(&mut conversation).await.into_text().unwrap(), "Hi.");
    assert_eq!((first.requests().len(), first.requests()), (1, second.requests()));
}
