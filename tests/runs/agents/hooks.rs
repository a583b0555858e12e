//! The hooks before each request.

use std::sync::Arc;

use serde_json::json;
use tool_core::testing::{Reply, ScriptedModel};
use tool_core::{Api, Conversation, ConversationError, End, Error, Outcome, ToolChoice, Toolset};

use super::{MODES, Mode, approve, results};
use crate::support::{APIS, Log, Scene, User, assert_results, calls, sleep};

#[tokio::test]
async fn hooks_run_in_order_and_each_message_is_added_once() {
    for (mode, api) in MODES.into_iter().zip(APIS) {
        let scene = Scene::on(api, Log::default().tools(), [calls("pay a 0")]);
        let mut scene = scene.set(|runner| {
            ["one", "two"].into_iter().fold(runner, |runner, name| {
                runner.before_request(move |mut next| async move {
                    let (user, has_used) = (next.context.require::<User>().unwrap().0, next.usage.total() > 0);
                    next.conversation.user(format!("<{name} {} {user} {has_used}>", next.turn))?;
                    Ok(next)
                })
            })
        });
        scene.play(mode, approve).await.into_text().unwrap();
        let text = scene.conversation.to_json();
        let added: Vec<_> = text.split('<').skip(1).map(|rest| rest.split('>').next().unwrap()).collect();
        assert_eq!(added, ["one 1 Ana false", "two 1 Ana false", "one 2 Ana true", "two 2 Ana true"], "{mode:?}");
    }
}

#[tokio::test]
async fn a_turn_keeps_the_tools_that_its_hook_gave_it_and_the_next_starts_afresh() {
    for mode in MODES {
        let log = Log::default();
        let (own, given) = (log.tools().only(&["write"]).unwrap(), log.tools().only(&["pay", "read"]).unwrap());
        let scene =
            Scene::on(Api::Anthropic, own, [calls("pay a 0, read b 0, write c 0"), calls("write d 0, pay e 0")]);
        let mut scene = scene.set(|runner| {
            runner.before_request(move |mut next| {
                if next.turn == 1 && next.usage.total() == 0 {
                    next.tools = given.clone();
                }
                async { Ok(next) }
            })
        });
        scene.play(mode, approve).await.into_text().unwrap();
        assert_results(&scene.sent(), &["did a", "did b", "!Unknown tool", "did d", "!Unknown tool"]);
        let listed: Vec<_> =
            scene.model.requests().iter().map(|request| request["tools"].as_array().unwrap().len()).collect();
        assert_eq!(listed, [2, 1, 1], "{mode:?}");
    }
}

#[tokio::test]
async fn a_hook_changes_the_model_the_prompt_and_the_choice_for_one_request() {
    for mode in MODES {
        let other = ScriptedModel::new(Api::Anthropic).then(calls("pay b 0"));
        let (scene, log) = Scene::logged(&["read a 0"]);
        let model = other.clone();
        let mut scene = scene.set(|runner| {
            runner.system("Own.").before_request(move |mut next| {
                if next.turn == 2 {
                    (next.model, next.system) = (Arc::new(model.clone()), Some("Other.".into()));
                    next.tool_choice = ToolChoice::Tool("pay".into());
                }
                async { Ok(next) }
            })
        });
        assert_eq!(scene.play(mode, approve).await.turns, 3);
        let [second, third] = [other.requests().remove(0), scene.last_request()];
        assert_eq!((&second["system"], &second["tool_choice"]["name"]), (&json!("Other."), &json!("pay")));
        assert_eq!((&third["system"], third.get("tool_choice")), (&json!("Own."), None));
        assert_eq!(log.joined(), "+a -a +b -b");
    }
}

#[tokio::test]
async fn a_hook_edits_the_history_and_stops_the_run() {
    for mode in MODES {
        let (scene, log) = Scene::logged(&["pay a 0"]);
        let later = log.clone();
        let mut scene = scene.set(|runner| {
            let runner = runner.before_request(|mut next| async move {
                if next.turn == 2 {
                    next.conversation.replace_result(2, 0, &Outcome::success("Cleared."))?;
                    next.stop("Enough.");
                }
                Ok(next)
            });
            runner.before_request(move |next| {
                later.push(format!("hook{}", next.turn));
                async { Ok(next) }
            })
        });
        let report = scene.play(mode, approve).await;
        assert!(matches!(&report.end, End::Halted(reason) if reason == "Enough."), "{mode:?}: {report:?}");
        assert_results(&results(&scene.conversation), &["Cleared."]);
        assert_eq!((log.joined(), scene.model.requests().len()), ("hook1 +a -a".into(), 1));
    }
}

#[tokio::test]
async fn a_conversation_that_a_hook_spoils_fails_the_run_and_is_not_kept() {
    let spoilers: [fn(&mut Conversation); 3] = [
        |conversation| *conversation = Conversation::new(Api::Gemini),
        |conversation| *conversation = Conversation::new(Api::Anthropic),
        |conversation| conversation.assistant("Hello.").unwrap(),
    ];
    for spoil in spoilers {
        let mut scene = Scene::logged(&[]).0.set(|runner| {
            runner.before_request(move |mut next| async move {
                spoil(&mut next.conversation);
                Ok(next)
            })
        });
        let (before, end) = (scene.conversation.clone(), scene.run().await.end);
        let End::Failed(Error::Conversation(error)) = end else { panic!("{end}") };
        assert!(matches!(error, ConversationError::OtherApi { .. } | ConversationError::NothingToAnswer));
        assert_eq!((scene.conversation, scene.model.requests().len()), (before, 0));
    }
}

#[tokio::test]
async fn hooks_do_not_run_again_for_a_request_that_is_sent_again() {
    for mode in MODES {
        let log = Log::default();
        let scene = Scene::on(Api::Anthropic, log.tools(), [Reply::error(400, "The compiled grammar is too large")]);
        let seen = log.clone();
        let mut scene = scene.set(|runner| {
            runner.before_request(move |next| {
                seen.push("hook");
                async { Ok(next) }
            })
        });
        scene.play(mode, approve).await.into_text().unwrap();
        assert_eq!((log.joined(), scene.model.requests().len()), ("hook".into(), 2), "{mode:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn budgets_and_the_order_of_writes_hold_across_new_toolsets() {
    let (scene, log) = Scene::logged(&["write a 400", "write b 0", "read c 0"]);
    let tools = log.clone();
    let renew = move |mut next: tool_core::NextTurn| {
        next.tools = Toolset::new().with(tools.clone()).unwrap();
        async { Ok(next) }
    };
    let mut scene = scene.set(|runner| runner.max_turns(2).before_request(renew));
    assert!(matches!(scene.play(Mode::Approver, approve).await.end, End::TurnLimit));
    assert_results(&results(&scene.conversation), &["!The call timed out", "!Not started: an earlier call that makes"]);

    let mut scene = scene.set(|runner| runner.token_budget(1));
    assert!(matches!(scene.run().await.end, End::TokenBudget));
    assert_eq!(scene.model.requests().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_slow_hook_is_cancelled() {
    let mut scene = Scene::logged(&[]).0.set(|runner| runner.before_request(|_| std::future::pending()));
    assert!(matches!(scene.run().cancel_on(sleep(1)).await.end, End::Cancelled));
    assert_eq!((scene.conversation.len(), scene.model.requests().len()), (1, 0));
}

#[tokio::test]
async fn a_stop_holds_wherever_a_crash_cuts_the_journal() {
    let path = format!("{}/halted-{}", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    let scene = Scene::logged(&[]).0.set(|runner| {
        runner.before_request(|mut next| async move {
            next.stop("No.");
            Ok(next)
        })
    });
    let open = || tool_core::Journal::open(&path, scene.runner.conversation()).unwrap();
    drop(open().run(&scene.runner, "Go.").unwrap().await);
    let whole = std::fs::read_to_string(&path).unwrap();
    for (end, _) in whole.match_indices('\n') {
        std::fs::write(&path, &whole[..=end]).unwrap();
        let report = open().run(&scene.runner, "Go.").unwrap().await;
        assert!(matches!(&report.end, End::Halted(reason) if reason == "No."), "{report:?} after {}", &whole[..end]);
    }
    assert!(scene.model.requests().is_empty());
    std::fs::remove_file(&path).unwrap();
}
