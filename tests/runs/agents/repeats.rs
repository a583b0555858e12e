//! The guard against a model that goes in circles.

use tool_core::{Api, End, tool, tools};

use super::{MODES, approve, results};
use crate::support::{Scene, calls};

#[tokio::test]
async fn the_model_is_told_and_then_the_run_ends() {
    for mode in MODES {
        let (mut scene, _) = Scene::logged(&["pay a 0"; 9]);
        let report = scene.play(mode, approve).await;
        assert!(
            matches!(&report.end, End::Repeating(tool) if tool == "pay") && report.turns == 5,
            "{mode:?}: {report:?}"
        );
        let warned: Vec<_> =
            results(&scene.conversation).iter().map(|pair| pair.text.contains("same result")).collect();
        assert_eq!(warned, [false, false, true, true, true]);
    }
}

#[tokio::test]
async fn circles_of_several_calls_end_and_progress_does_not() {
    let numbered =
        |call: &str| (0..8).flat_map(|number| [call.replace('#', &number.to_string()), "read test 0".into()]).collect();
    let twice = |first: &str, second: &str| [first, second].repeat(8).into_iter().map(String::from).collect();
    let cases: [(Vec<String>, bool); 5] = [
        (twice("write a 0", "write b 0"), true),
        (twice("fail", "nothing"), true),
        (numbered("read file# 0"), true),
        (numbered("write edit# 0"), false),
        (vec![["read a 0"; 9].join(", ")], false),
    ];
    for (turns, ends) in cases {
        let (mut scene, _) = Scene::logged(&turns.iter().map(|turn| &**turn).collect::<Vec<_>>());
        let end = scene.run().await.end;
        assert_eq!((matches!(end, End::Repeating(_)), matches!(end, End::Done)), (ends, !ends), "{turns:?}");
    }
}

#[tokio::test]
async fn a_polled_tool_and_a_changing_result_are_left_alone() {
    /// Ask whether the build is done.
    #[tool(read_only, polled)]
    async fn status() -> &'static str {
        "Running."
    }

    /// Give a key.
    #[tool(read_only)]
    async fn key(context: &tool_core::Context) -> String {
        context.key().into()
    }
    let mut scene = Scene::on(Api::Gemini, tools![status, key], vec![calls("status, key"); 12]);
    assert!(scene.finish().await.iter().all(|pair| !pair.text.contains("same result")));
}
