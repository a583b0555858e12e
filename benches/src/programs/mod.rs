//! The programs of the build rows. They are compiled and never run.

pub mod tools;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::system;
use tools::Spec;

const SERDE: &str = r#"serde = { version = "1", features = ["derive"] }"#;
const SERDE_JSON: &str = r#"serde_json = "1""#;
const SCHEMARS: &str = r#"schemars = "1""#;
pub const TOKIO: &str = r#"tokio = { version = "1", features = ["macros", "rt-multi-thread"] }"#;

/// What a contestant's own instructions lead a user to depend on, besides tokio.
pub fn dependencies(contestant: &str) -> &'static [&'static str] {
    match contestant {
        "tool-core" => &[r#"tool-core = { path = "../../../../tool-core" }"#],
        "rmcp" => &[r#"rmcp = { version = "3.17", features = ["transport-io"] }"#, SERDE, SCHEMARS],
        "rig" => &[r#"rig = "0.44""#],
        "llm-tool" => &[r#"llm-tool = "0.10""#, SERDE, SCHEMARS],
        "anthropic" => &[r#"anthropic = { version = "0.5", features = ["schemars"] }"#, SERDE, SERDE_JSON, SCHEMARS],
        _ => &[SERDE, SERDE_JSON],
    }
}

/// The least that keeps listing and calling in the program.
fn main_body(contestant: &str) -> &'static str {
    match contestant {
        "tool-core" => {
            r#"let tools = table();
            println!("{}", tools.definitions(tool_core::Dialect::Anthropic).as_json());
            println!("{}", tools.call(&input, &input).await.text());"#
        }
        "rmcp" => {
            r#"let server = rmcp::ServiceExt::serve(table(), rmcp::transport::stdio()).await.unwrap();
            println!("{input} {:?}", server.waiting().await);"#
        }
        "rig" => {
            r#"let tools = table();
            println!("{:?}", tools.tool_definitions());
            println!("{}", tools.execute(&input, &input, &mut Default::default()).await.output().render());"#
        }
        "llm-tool" => {
            r#"let tools = table();
            println!("{:?}", tools.definitions());
            println!("{:?}", tools.dispatch_str(&input, &input, &llm_tool::ToolContext::new()).await);"#
        }
        "anthropic" => {
            r#"println!("{}", serde_json::to_string(&table()).unwrap());
            println!("{:?}", dispatch(&serde_json::from_str(&input).unwrap()).await);"#
        }
        _ => r#"println!("{:?}", dispatch(&input, &input).await);"#,
    }
}

/// Makes a contestant's workspace, and returns its folder.
pub fn create(contestant: &str) -> Result<PathBuf> {
    let folder = system::folder(&format!("programs/{contestant}"))?;
    let dependencies = dependencies(contestant).join("\n");
    // Cargo compiles a path dependency incrementally, which it does not do to one from a registry.
    let manifest = format!(
        "[workspace]\n[package]\nname = \"program\"\nedition = \"2024\"\n\
         [profile.dev.package.\"*\"]\nincremental = false\n[dependencies]\n{TOKIO}\n{dependencies}\n"
    );
    fs::write(folder.join("Cargo.toml"), manifest)?;
    fs::copy(system::root().join("Cargo.lock"), folder.join("Cargo.lock"))?;
    fs::create_dir_all(folder.join("src"))?;
    write_main(&folder, contestant, &[Spec::new("weather", &[("city", "String")], r#"format!("Rain in {city}.")"#)])?;
    Ok(folder)
}

pub fn write_main(folder: &Path, contestant: &str, specs: &[Spec]) -> Result<()> {
    let (tools, body) = (tools::source(contestant, specs), main_body(contestant));
    let main =
        format!("#[tokio::main]\nasync fn main() {{\nlet input: String = std::env::args().collect();\n{body}\n}}\n");
    Ok(fs::write(folder.join("src/main.rs"), tools + &main)?)
}
