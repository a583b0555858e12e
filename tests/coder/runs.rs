//! The demonstration, questions, steering, failures and the journal.

use serde_json::json;
use tempfile::TempDir;

use crate::rig::{Coder, Rig, assert_each_has, call, command, example, expect_death, run, say, write};
use crate::server::{Ending, Response};

const QUESTION: &str = "[y/n/a] ";

#[tokio::test]
async fn the_demonstration_fixes_a_bug_in_a_folder_of_its_own() {
    let (current, temporary) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let start = |arguments: &[&str]| {
        Coder::start(command(example(), current.path()).env("TMPDIR", temporary.path()).args(arguments))
    };
    for (arguments, input) in [(&[][..], "y\ny\n"), (&["--yes", "--dir", "."], "")] {
        let shown = start(arguments).succeed(input).await;
        for part in ["* read_file(", "[sub-agent] It is at math.sh:1:", "2 + 3 = 5\n", "passes now.\n(tokens: "] {
            assert!(shown.contains(part), "no `{part}` in {shown}");
        }
    }
    let shown = start(&[]).succeed("n\ny\n").await;
    assert!(shown.contains("2 + 3 = -1") && shown.contains("I could not"), "{shown}");
    assert_eq!([&current, &temporary].map(|folder| folder.path().read_dir().unwrap().count()), [0, 0]);
}

#[tokio::test]
async fn piped_answers_wait_for_their_questions_and_closed_input_denies() {
    let calls = [write("a", "1"), write("b", "2"), write("c", "3"), write("d", "4"), run("touch e"), say("Done.")];
    let rig = Rig::new(calls).await;
    let shown = rig.start(&["Go."]).succeed("y\r\nN\na\n").await;
    assert_eq!(["a", "b", "c", "d", "e"].map(|name| rig.path(name).exists()), [true, false, true, true, false]);
    assert_each_has(&rig.last_sent("tool"), &["Done.", "said no", "Done.", "Done.", "not there"]);
    assert!(shown.matches(QUESTION).count() == 4 && shown.contains("(tokens: 60 in, 6 out)"), "{shown}");
}

#[tokio::test]
async fn spare_answers_are_reported_and_start_no_run() {
    let rig = Rig::new([write("a", "1"), say("Done.")]).await;
    let shown = rig.start(&[]).succeed("\nGo.\ny\ny\n").await;
    assert!(shown.contains("answers that no question took: 1"), "{shown}");
    assert_eq!(rig.last_sent("user"), ["Go."]);
}

#[tokio::test]
async fn other_lines_steer_the_run_or_start_the_next() {
    let rig = Rig::new([write("a", "1"), say("First."), say("Second.")]).await;
    let mut coder = rig.start(&["Go."]);
    coder.expect(QUESTION).await;
    coder.send("Use tabs.\nBe brief.\ny\n").await;
    coder.expect("(steered: Be brief.)\nFirst.\n(tokens").await;
    assert!(coder.succeed("And then?").await.contains("Second."));
    assert_eq!(rig.last_sent("user"), ["Go.", "Use tabs.", "Be brief.", "And then?"]);
    assert_eq!(rig.text("a").unwrap(), "1");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn on_a_terminal_a_yes_before_the_question_is_a_message() {
    let rig = Rig::new([say("Shall I?"), run("cat /dev/tty"), write("a", "1"), say("Done.")]).await;
    let line = format!("'{}' --api openai-chat --dir work Go.", example().display());
    let mut coder = Coder::start(rig.command("script").args(["-qec", &line, "/dev/null"]));
    for (shown, typed) in [("> ", "y\n"), (QUESTION, "Why?\n"), ("still open", "y\n"), ("Allow write_file", "n\n")] {
        coder.expect(shown).await;
        coder.send(typed).await;
    }
    coder.expect("Done.").await;
    let shown = coder.succeed("\x04").await;
    assert!(shown.contains("! run failed") && !rig.path("a").exists(), "{shown}");
    assert_eq!(rig.last_sent("user"), ["Go.", "y", "Why?"]);
}

#[tokio::test]
async fn a_sub_agent_is_shown_asked_about_and_counted() {
    let rig = Rig::new([call("delegate", json!({ "task": "Write a." })), write("a", "1"), say("I did."), say("Done.")]);
    let rig = rig.await;
    let shown = rig.start(&["Go."]).succeed("y\n").await;
    for part in [QUESTION, "[sub-agent] * write_file(", "[sub-agent] I did.", "(tokens: 40 in, 4 out)"] {
        assert!(shown.contains(part), "no `{part}` in {shown}");
    }
    assert_eq!((rig.last_sent("tool"), rig.text("a")), (vec!["I did.".into()], Some("1".into())));
}

#[tokio::test]
async fn control_characters_are_spelled_out_and_a_question_shows_the_whole_command() {
    let long = "x".repeat(500);
    let rig = Rig::new([run(&format!("printf '\x1b[2J' # {long}\ntrue\r")), say("One\u{202e}\n\ttwo\x07")]).await;
    let shown = rig.start(&["Go."]).succeed("y\n").await;
    assert!(!shown.contains(['\x1b', '\r', '\x07', '\u{202e}']), "{shown:?}");
    assert!(shown.contains(&format!("{long}\n  command | true\\r\nAllow run")), "{shown}");
    assert!(shown.contains("    \\u{1b}[2J") && shown.contains("One\\u{202e}\n\ttwo\\u{7}\n"), "{shown}");
}

#[tokio::test]
async fn ctrl_c_ends_a_stream_or_a_question_and_the_chat_goes_on() {
    let start = json!({ "choices": [{ "index": 0, "delta": { "content": "Let me think" } }] });
    let rig = Rig::new([Response::events(&[start]).ending(Ending::Stalled), write("a", "1"), say("Fine.")]).await;
    let mut coder = rig.start(&["Go."]);
    for (shown, next) in [("Let me think", "Just write it.\n"), (QUESTION, "Leave it.\n")] {
        coder.expect(shown).await;
        coder.signal("INT").await;
        coder.expect("(cancelled)").await;
        coder.send(next).await;
    }
    assert!(coder.succeed("").await.contains("Fine.") && !rig.path("a").exists());
    assert_each_has(&rig.last_sent("tool"), &["Not started"]);
}

#[tokio::test]
async fn a_line_that_a_cancelled_run_did_not_take_starts_the_next() {
    let rig = Rig::new([write("a", "1"), say("Fine.")]).await;
    let mut coder = rig.start(&["Go."]);
    coder.expect(QUESTION).await;
    coder.send("Not that file.\n").await;
    coder.signal("INT").await;
    coder.expect("(cancelled)\nFine.").await;
    coder.succeed("").await;
    assert_eq!(rig.last_sent("user"), ["Go.", "Not that file."]);
}

#[tokio::test]
async fn a_failure_is_named_and_gives_a_failing_exit_code() {
    let rig = Rig::new([Response::json(401, json!({ "error": { "message": "Wrong key.\x1b" } }))]).await;
    rig.put("notes", "Not a journal.\n");
    let nowhere = Coder::start(rig.command(example()).args(["--api", "openai-chat", "--dir", "nowhere"]));
    let keyless = Coder::start(rig.command(example()).env_remove("OPENAI_API_KEY").args(["--api", "openai-chat"]));
    for (coder, cause) in [
        (rig.start(&["Go."]), "Wrong key."),
        (rig.start(&["--journal", "work/notes"]), "is not a journal"),
        (nowhere, "cannot open nowhere"),
        (keyless, "OPENAI_API_KEY"),
    ] {
        let (code, shown) = coder.finish().await;
        assert!(code == Some(1) && shown.contains(cause) && !shown.contains('\x1b'), "{code:?} {shown}");
    }
}

#[tokio::test]
async fn a_message_after_a_failed_run_goes_on_in_the_same_journal() {
    let rig = Rig::new([Response::json(400, "No."), say("Done.")]).await;
    let mut coder = rig.start(&["--journal", "journal", "Go."]);
    coder.expect("(tokens").await;
    coder.succeed("Try again.\n").await;
    assert_eq!(rig.last_sent("user"), ["Go.", "Try again."]);
}

#[tokio::test]
async fn after_a_kill_the_journal_resumes_a_sub_agent_and_repeats_no_write() {
    for task in [&["Go."][..], &[]] {
        let delegate = call("delegate", json!({ "task": "Do the rest." }));
        let slow = run("echo three >> log; sleep 600 & echo $! > pid; wait");
        let rig = Rig::new([run("echo one >> log"), delegate, run("echo two >> log"), slow]).await;
        let coder = rig.start(&["--yes", "--journal", "journal", "Go."]);
        let sleeper = rig.line_in("pid").await;
        coder.signal("KILL").await;
        assert_eq!(coder.finish().await.0, None);
        expect_death(&sleeper).await;

        let (code, shown) = rig.start(&["--journal", "journal", "Something else."]).finish().await;
        assert!(code == Some(1) && shown.contains("unfinished"), "{shown}");

        rig.server.give([run("echo four >> log"), say("I did."), say("Done.")]);
        let shown = rig.start(&[&["--yes", "--journal", "journal"], task].concat()).succeed("").await;
        assert!(shown.contains("outcome is unknown") && shown.contains("(tokens: 70 in, 7 out)"), "{shown}");
        assert_eq!(rig.text("log").unwrap(), "one\ntwo\nthree\nfour\n");
        assert_eq!(rig.last_sent("user"), ["Go."]);
    }
}

#[tokio::test]
async fn a_question_that_a_kill_left_open_is_asked_again() {
    let rig = Rig::new([run("echo one >> log"), say("Done.")]).await;
    let mut coder = rig.start(&["--journal", "journal", "Go."]);
    coder.expect(QUESTION).await;
    coder.signal("KILL").await;
    assert_eq!((coder.finish().await.0, rig.text("log")), (None, None));
    assert!(rig.start(&["--journal", "journal"]).succeed("y\n").await.contains(QUESTION));
    assert_eq!(rig.text("log").unwrap(), "one\n");
}

#[tokio::test]
#[ignore = "needs ../shared/local-model/serve, at the address in LOCAL_MODEL_URL"]
async fn a_real_model_completes_a_turn_with_a_tool() {
    let url = std::env::var("LOCAL_MODEL_URL").unwrap();
    // The model is tiny, and given most other wordings it makes up a path or never stops.
    let task = r#"Read path "notes.txt"."#;
    for api in ["anthropic", "openai-chat", "openai-responses"] {
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join("notes.txt"), "The meeting is on Tuesday.\n").unwrap();
        let mut coder = command(example(), folder.path());
        coder.env("ANTHROPIC_BASE_URL", &url).env("OPENAI_BASE_URL", format!("{url}/v1"));
        coder.env("ANTHROPIC_API_KEY", "x").env("OPENAI_API_KEY", "x");
        let shown = Coder::start(coder.args(["--api", api, task])).succeed("").await;
        println!("{api}\n{shown}");
        assert!(shown.contains("* read_file(") && shown.contains("    The meeting is on Tuesday.\n"));
    }
}
