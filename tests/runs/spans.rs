//! The `tracing` spans, as a subscriber prints them.

use std::io::{self, Write};
use std::process::Command;

use tracing_subscriber::fmt::format::FmtSpan;

use crate::support::{Log, SECRET, Scene, calls};

const ALONE: &str = "RUNS_TEST_ALONE";

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.push(String::from_utf8_lossy(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// One line for each span as it closes, with its parents.
async fn spans(content: bool) -> Vec<String> {
    let lines = Log::default();
    let writer = lines.clone();
    let subscriber = tracing_subscriber::fmt().with_span_events(FmtSpan::CLOSE).with_writer(move || writer.clone());
    let _default = tracing::subscriber::set_default(subscriber.finish());
    Scene::new(Log::default().tools().trace_content(content), calls("read private 0, fail")).finish().await;
    lines.lines()
}

#[tokio::test]
async fn spans_follow_the_genai_conventions_and_hold_content_only_if_asked() {
    // `tracing` caches for the whole process whether a span is wanted, and other tests' threads race to say no.
    if std::env::var_os(ALONE).is_none() {
        let child = Command::new(std::env::current_exe().unwrap()).arg("spans::").env(ALONE, "1").output().unwrap();
        let output = String::from_utf8_lossy(&child.stdout);
        return assert!(output.contains("ok. 1 passed"), "{output}");
    }
    let chat = &[r#"otel.name="chat scripted""#, r#"gen_ai.operation.name="chat""#, "gen_ai.usage.output_tokens="][..];
    let read =
        &[r#"otel.name="execute_tool read""#, r#"gen_ai.tool.name="read""#, r#"gen_ai.tool.call.id="toolu_1_0""#];
    let fail = &[r#"gen_ai.operation.name="execute_tool""#, r#"error.type="tool_error""#];
    let agent = &[r#"gen_ai.provider.name="anthropic""#, r#"gen_ai.request.model="scripted""#];
    let lines = spans(false).await;
    assert_eq!(lines.len(), 5, "{lines:#?}");
    for (line, fields) in lines.iter().zip([chat, read, fail, chat, agent]) {
        assert!(line.contains(r#"invoke_agent{gen_ai.operation.name="invoke_agent""#), "{line}");
        assert!(fields.iter().all(|field| line.contains(field)), "{line}");
        assert!(!line.contains("private") && !line.contains("database"), "{line}");
    }

    let lines = spans(true).await;
    assert!(lines[1].contains("gen_ai.tool.call.arguments=") && lines[1].contains(r#"call.result="did private""#));
    assert!(!lines.concat().contains(SECRET));
}
