//! The providers' variables. Each case runs in a child process that has only the variables given.

use tokio::process::Command;
use tool_core::http::Client;
use tool_core::{Api, Runner, Toolset};

use crate::rig::question;
use crate::server::{Received, Response, Server};
use crate::shapes::{APIS, done, pick};

const TEST: &str = "environment::keys_and_addresses_come_from_the_usual_variables";

/// What the child printed, and the request that it made, if any.
async fn child(api: Api, variables: &[(&str, &str)]) -> (String, Option<Received>) {
    let server = Server::start().await;
    server.give([Response::json(200, done(api))]);
    let base = pick(api, ["ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"]);
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([TEST, "--exact", "--nocapture"]).env_clear().env(base, &server.url);
    let output = command.env("CHILD_API", api.to_string()).envs(variables.iter().copied()).output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
    (String::from_utf8(output.stdout).unwrap(), server.take().pop())
}

#[tokio::test]
async fn keys_and_addresses_come_from_the_usual_variables() {
    if let Ok(api) = std::env::var("CHILD_API") {
        let api = api.parse().unwrap();
        return match Client::new(api, "m") {
            Ok(client) => assert_eq!(Runner::new(client, Toolset::new()).run(&mut question(api)).await.text, "Done."),
            Err(error) => println!("{error}"),
        };
    }
    type Pairs<'a> = &'a [(&'a str, &'a str)];
    let cases: [(Api, Pairs, Pairs); 6] = [
        (Api::Anthropic, &[("ANTHROPIC_API_KEY", "k\n"), ("ANTHROPIC_AUTH_TOKEN", "t")], &[("x-api-key", "k")]),
        (Api::Anthropic, &[("ANTHROPIC_API_KEY", ""), ("ANTHROPIC_AUTH_TOKEN", "t")], &[("authorization", "Bearer t")]),
        (Api::OpenAiChat, &[("OPENAI_API_KEY", "k")], &[("authorization", "Bearer k")]),
        (
            Api::OpenAiResponses,
            &[("OPENAI_API_KEY", "k"), ("OPENAI_ORG_ID", "o"), ("OPENAI_PROJECT_ID", "p")],
            &[("authorization", "Bearer k"), ("openai-organization", "o"), ("openai-project", "p")],
        ),
        (Api::Gemini, &[("GOOGLE_API_KEY", "k"), ("GEMINI_API_KEY", "other")], &[("x-goog-api-key", "k")]),
        (Api::Gemini, &[("GEMINI_API_KEY", "k")], &[("x-goog-api-key", "k")]),
    ];
    for (api, variables, expected) in cases {
        let headers = child(api, variables).await.1.unwrap().headers;
        let names = ["x-api-key", "authorization", "openai-organization", "openai-project", "x-goog-api-key"];
        let sent: Vec<_> = names.into_iter().filter_map(|name| Some((name, headers.get(name)?.as_str()))).collect();
        assert_eq!(sent, expected);
    }
}

#[tokio::test]
async fn a_missing_key_names_its_variable() {
    for api in APIS {
        let (printed, request) = child(api, &[]).await;
        let name = pick(api, ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"]);
        assert!(printed.contains(name) && request.is_none(), "{printed}");
    }
}
