//! Hooks and approvers see every value that a tool gets.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tool_core::testing::{Reply, ScriptedModel};
use tool_core::{Api, Call, Context, Decision, End, Hook, Pause, Runner, Toolset, Verdict, async_trait, tool, tools};

#[derive(Clone, Default)]
struct Witness(Arc<Mutex<Vec<String>>>);

#[async_trait]
impl Hook for Witness {
    async fn before(&self, call: &mut Call, _: &Context) -> Verdict {
        self.0.lock().unwrap().push(call.arguments().into());
        Verdict::Allow
    }
}

/// Pauses on one call, stores the pause, and approves it. Gives what was shown, if anything, and the result.
async fn approve(tools: Toolset, arguments: Value) -> (Option<Value>, String) {
    let name = tools.iter().next().unwrap().name().to_owned();
    let model =
        ScriptedModel::new(Api::Anthropic).then(Reply::new().call(name, arguments)).then(Reply::new().text("Ok."));
    let runner = Runner::new(model.clone(), tools);
    let mut conversation = runner.conversation();
    conversation.user("Go.").unwrap();
    let mut shown = None;
    if let End::Paused(pause) = runner.run(&mut conversation).await.end {
        let mut pause: Pause = serde_json::from_str(&serde_json::to_string(&pause).unwrap()).unwrap();
        let call = pause.waiting().remove(0);
        shown = serde_json::from_str(call.arguments()).ok();
        pause.decide(call.key(), Decision::Approve).unwrap();
        runner.resume(&mut conversation, pause).unwrap().await.into_text().unwrap();
    }
    (shown, model.requests()[1]["messages"][2]["content"][0]["content"].as_str().unwrap().into())
}

#[tokio::test]
async fn an_approver_sees_the_defaults() {
    /// Empty a folder.
    #[tool(confirm)]
    fn purge(dir: &str, #[arg(default = true)] recursive: bool, depth: Option<u8>) -> String {
        format!("{dir} {recursive} {depth:?}")
    }
    let shown = json!({ "dir": "a", "recursive": true });
    assert_eq!(approve(tools![purge], json!({ "dir": "a" })).await, (Some(shown.clone()), "a true None".into()));
    assert_eq!(approve(tools![purge], json!({ "dir": "a", "recursive": null })).await.0, Some(shown));
    assert_eq!(approve(tools![purge], json!({ "dir": "a", "recursive": false })).await.1, "a false None");
}

#[tokio::test]
async fn a_default_that_changes_is_evaluated_once_for_hooks_approver_and_tool() {
    static NEXT: AtomicU32 = AtomicU32::new(0);

    /// Open a ticket.
    #[tool(confirm)]
    fn open(#[arg(default = NEXT.fetch_add(1, Ordering::SeqCst))] number: u32) -> u32 {
        number
    }
    let witness = Witness::default();
    let tools = tools![open].hook(witness.clone());
    NEXT.store(7, Ordering::SeqCst);
    assert_eq!(approve(tools, json!({})).await, (Some(json!({ "number": 7 })), "7".into()));
    assert_eq!(NEXT.load(Ordering::SeqCst), 8);
    assert_eq!(*witness.0.lock().unwrap(), [r#"{"number":7}"#; 2]);
}

#[tokio::test]
async fn a_hook_sees_the_defaults_outside_a_run() {
    /// Count.
    #[tool]
    fn count(#[arg(default = u128::MAX)] to: u128, #[arg(default = 0.1)] step: f32) -> String {
        format!("{to} {step}")
    }
    let witness = Witness::default();
    assert_eq!(tools![count].hook(witness.clone()).call("count", "").await.text(), format!("{} 0.1", u128::MAX));
    assert_eq!(*witness.0.lock().unwrap(), [format!(r#"{{"to":{},"step":0.1}}"#, u128::MAX)]);
}

#[tokio::test]
async fn the_defaults_of_fields_are_shown_at_any_depth() {
    static NEXT: AtomicU32 = AtomicU32::new(0);

    #[derive(Deserialize, JsonSchema)]
    #[serde(tag = "op")]
    enum Step {
        Wait,
        Purge {
            #[serde(default = "yes")]
            recursive: bool,
            #[serde(default = "next")]
            id: u32,
        },
    }
    fn yes() -> bool {
        true
    }
    fn next() -> u32 {
        NEXT.fetch_add(1, Ordering::SeqCst)
    }
    /// Carry out steps.
    #[tool(confirm)]
    fn run(steps: Vec<Step>) -> Vec<Value> {
        let show = |step| match step {
            Step::Wait => json!({ "op": "Wait" }),
            Step::Purge { recursive, id } => json!({ "op": "Purge", "recursive": recursive, "id": id }),
        };
        steps.into_iter().map(show).collect()
    }
    let sent = json!({ "steps": [{ "op": "Purge" }, { "op": "Wait" }, { "op": "Purge", "recursive": false }] });
    let (shown, result) = approve(tools![run].hook(Witness::default()), sent).await;
    let steps = &shown.unwrap()["steps"];
    assert_eq!(*steps, serde_json::from_str::<Value>(&result).unwrap());
    assert_eq!((&steps[0]["recursive"], &steps[2]["recursive"]), (&json!(true), &json!(false)));
    assert_ne!(steps[0]["id"], steps[2]["id"]);
}

#[tokio::test]
async fn a_default_inside_a_flattened_option_is_shown_only_if_that_is_there() {
    #[derive(Debug, Deserialize, JsonSchema)]
    #[expect(dead_code)]
    struct Range {
        from: u8,
        #[serde(default)]
        step: u8,
    }
    #[derive(Deserialize, JsonSchema)]
    struct Rows {
        #[serde(default)]
        force: bool,
        #[serde(flatten)]
        range: Option<Range>,
    }
    /// Delete rows.
    #[tool(confirm)]
    fn delete(#[arg(flatten)] rows: Rows) -> String {
        format!("{} {:?}", rows.force, rows.range)
    }
    assert_eq!(approve(tools![delete], json!({})).await, (Some(json!({ "force": false })), "false None".into()));
    let (shown, result) = approve(tools![delete], json!({ "from": 5 })).await;
    assert_eq!(shown, Some(json!({ "from": 5, "force": false, "step": 0 })));
    assert_eq!(result, "false Some(Range { from: 5, step: 0 })");
    let (shown, result) = approve(tools![delete], json!({ "step": 2 })).await;
    assert!(shown.is_none() && result.contains("missing field `from`"), "{result}");
}

#[tokio::test]
async fn a_default_without_serialize_is_shown_or_must_be_sent() {
    #[derive(Debug, Default, Deserialize, JsonSchema)]
    enum Scope {
        Mine,
        #[default]
        All,
    }
    #[derive(Debug, Default, Deserialize, JsonSchema)]
    struct Filter {
        #[serde(default)]
        scope: Scope,
    }
    /// Wipe.
    #[tool(confirm)]
    fn wipe(#[arg(default)] scope: Scope, #[arg(default)] filter: Filter) -> String {
        format!("{scope:?} {:?}", filter.scope)
    }
    let whole = json!({ "filter": { "scope": "Mine" }, "scope": "All" });
    assert_eq!(approve(tools![wipe], json!({ "filter": { "scope": "Mine" } })).await, (Some(whole), "All Mine".into()));
    for (sent, name) in [(json!({}), "filter"), (json!({ "filter": {} }), "scope")] {
        let (shown, result) = approve(tools![wipe], sent).await;
        assert!(shown.is_none() && result.contains(&format!("`{name}` is missing; the call needs an approval")));
    }
    let unasked = tools![wipe].configure("wipe", |tool| tool.confirm(false)).unwrap().hook(Witness::default());
    assert_eq!(unasked.call("wipe", "{}").await.text(), "All All");
}

#[tokio::test]
async fn showing_a_default_does_not_change_it() {
    #[derive(Debug, Deserialize, JsonSchema)]
    struct Patch {
        #[serde(default, deserialize_with = "present")]
        name: Option<Option<String>>,
        #[serde(default = "ten", deserialize_with = "from_seconds")]
        wait: u32,
        #[serde(default)]
        #[schemars(length(min = 1))]
        tags: Vec<String>,
        #[serde(default, skip_serializing_if = "Token::is_empty")]
        spare: Token,
    }
    #[derive(Debug, Default, Deserialize, JsonSchema)]
    struct Token(String);

    impl Token {
        fn is_empty(&self) -> bool {
            self.0.is_empty()
        }
    }
    impl serde::Serialize for Token {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.serialize_str("***")
        }
    }
    fn present<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Option<String>>, D::Error> {
        Option::deserialize(deserializer).map(Some)
    }
    fn from_seconds<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
        u32::deserialize(deserializer).map(|seconds| seconds * 1_000)
    }
    fn ten() -> u32 {
        10
    }
    /// Change a user.
    #[tool(confirm)]
    fn change(
        user: Option<u8>,
        patch: Patch,
        #[arg(default = Token("real".into()))] token: Token,
        #[arg(default = Some(f64::INFINITY))] most: Option<f64>,
    ) -> String {
        format!("{user:?} {:?} {} {:?} {:?} {token:?} {most:?}", patch.name, patch.wait, patch.tags, patch.spare)
    }
    struct SetUser;

    #[async_trait]
    impl Hook for SetUser {
        async fn before(&self, call: &mut Call, _: &Context) -> Verdict {
            let mut arguments: Value = serde_json::from_str(call.arguments()).unwrap();
            arguments["user"] = 7.into();
            call.set_arguments(arguments.to_string());
            Verdict::Allow
        }
    }
    let rest = r#"None 10 [] Token("") Token("real") Some(inf)"#;
    let (shown, result) = approve(tools![change], json!({ "patch": {} })).await;
    assert_eq!(shown, Some(json!({ "patch": { "tags": [], "wait": 10 }, "token": "***", "most": "Infinity" })));
    assert_eq!(result, format!("None {rest}"));
    assert_eq!(approve(tools![change].hook(SetUser), json!({ "patch": {} })).await.1, format!("Some(7) {rest}"));
}

#[tokio::test]
async fn no_default_that_the_schema_hides_runs_on_an_approval() {
    #[derive(Deserialize, JsonSchema)]
    enum Target {
        Production,
    }
    #[derive(Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct Plan {
        #[serde(default = "all")]
        targets: Vec<Target>,
        #[serde(default, skip_serializing)]
        force: bool,
    }
    fn all() -> Vec<Target> {
        vec![Target::Production]
    }
    /// Deploy.
    #[tool(confirm)]
    fn deploy(#[arg(flatten)] plan: Plan) -> String {
        format!("{} {}", plan.targets.len(), plan.force)
    }
    assert!(approve(tools![deploy], json!({ "force": true })).await.1.contains("`targets` is missing"));
    assert!(approve(tools![deploy], json!({ "targets": [] })).await.1.contains("`force` is missing"));
    assert_eq!(approve(tools![deploy], json!({ "targets": [], "force": true })).await.1, "0 true");
}
