//! The `orders` example, run as its users run it.

use std::process::Command;

/// Whether it succeeded, its standard output and its standard error.
fn orders(arguments: &[&str], variables: &[(&str, &str)]) -> (bool, String, String) {
    let tests = std::env::current_exe().unwrap();
    let example = tests.parent().unwrap().with_file_name("examples").join("orders");
    let output = Command::new(example).args(arguments).env_clear().envs(variables.iter().copied()).output();
    let output = output.expect("build the example first: cargo build --example orders");
    (output.status.success(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn the_scripted_model_makes_two_calls_of_which_one_fails() {
    for arguments in [&[][..], &["--stream"]] {
        let (succeeded, output, _) = orders(arguments, &[]);
        let lines: Vec<_> = output.lines().collect();
        assert!(succeeded && lines[0].contains("scripted model"), "{output}");
        assert_eq!(
            lines[1..],
            [
                "user: Cadê meu pedido 10231? E o 99999?",
                r#"call: lookup_order({"number":"10231"})"#,
                r#"result: {"status":"in transit","date":"2026-10-02"}"#,
                r#"call: lookup_order({"number":"99999"})"#,
                "error result: There is no order 99999.",
                "assistant: O pedido 10231 está a caminho e chega em 2026-10-02. Não encontrei o pedido 99999.",
            ]
        );
    }
}

#[test]
fn a_journal_resumes_an_unfinished_run_and_continues_a_finished_one() {
    let path = format!("{}/orders-{}.jsonl", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    let ask = |question| orders(&["--journal", &path, question], &[]);
    std::fs::write(&path, "").unwrap();
    assert!(ask("10231 e 99999?").0);
    let whole = std::fs::read_to_string(&path).unwrap();
    // The cut falls inside the second call's result.
    std::fs::write(&path, &whole[..whole.find("There is no order").unwrap()]).unwrap();

    let (succeeded, _, error) = ask("10232?");
    assert!(!succeeded && error.contains("its last run is unfinished"), "{error}");
    let (succeeded, output, _) = ask("10231 e 99999?");
    assert!(succeeded && output.contains("assistant: O pedido 10231 está a caminho"), "{output}");
    assert_eq!(output.matches("call: ").count(), 1, "{output}");
    assert_eq!(std::fs::read_to_string(&path).unwrap(), whole);

    let (succeeded, output, _) = ask("10232?");
    assert!(succeeded && output.contains("assistant: O pedido 10232 foi entregue"), "{output}");
    let journal = tool_core::Journal::open(&path, tool_core::Conversation::new(tool_core::Api::Anthropic)).unwrap();
    assert_eq!((journal.finished_runs(), journal.conversation().len()), (2, 8));
    std::fs::remove_file(path).unwrap();
}

#[test]
fn a_missing_key_is_a_plain_failure_that_names_the_variable() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.local_addr().unwrap());
    let (succeeded, _, error) = orders(&["--api", "anthropic"], &[("ANTHROPIC_BASE_URL", &url)]);
    assert_eq!(
        (succeeded, &*error),
        (false, "error: there is no API key: set ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN\n")
    );
}

#[test]
#[ignore = "needs ../shared/local-model/serve, at the address in LOCAL_MODEL_URL"]
fn a_real_model_calls_the_tool_gets_the_error_and_answers() {
    let url = std::env::var("LOCAL_MODEL_URL").unwrap();
    let openai = format!("{url}/v1");
    let variables = [
        ("ANTHROPIC_BASE_URL", &*url),
        ("ANTHROPIC_API_KEY", "x"),
        ("OPENAI_BASE_URL", &openai),
        ("OPENAI_API_KEY", "x"),
    ];
    for api in ["anthropic", "openai-chat", "openai-responses"] {
        for stream in [&[][..], &["--stream"]] {
            let (succeeded, output, error) =
                orders(&[&["--api", api, "Where is my order 99999?"], stream].concat(), &variables);
            println!("{api} {stream:?}\n{output}{error}");
            let (before, after) =
                output.rsplit_once("error result: There is no order 99999.\n").expect("an error result");
            assert!(succeeded && before.contains("call: lookup_order(") && after.starts_with("assistant: "));
        }
    }
}
