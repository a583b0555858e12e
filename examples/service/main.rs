//! A web service that streams runs to many users: `cargo run --example service -- --help`.

mod desk;
mod routes;
#[allow(dead_code, reason = "the orders here have owners, so the shop's tool is not used")]
#[path = "../shop/mod.rs"]
mod shop;

use std::net::Ipv4Addr;

use clap::Parser;
use desk::Desk;
use routes::User;
use tokio::net::TcpListener;
use tool_core::testing::ScriptedModel;
use tool_core::{Api, Runner, Toolset};

/// Serve a shop's assistant on the loopback address.
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    choice: shop::Choice,
    /// The port to listen on. With 0, the system picks one.
    #[arg(long, default_value_t = 3000)]
    port: u16,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let model = options.choice.model(|| ScriptedModel::new(Api::Anthropic).otherwise(desk::clerk))?;
    let (ana, ben) = (User("ana".into()), User("ben".into()));
    let desk = Desk::new([(10231, ana.clone()), (10232, ben.clone())]);
    let runner = Runner::new(model, Toolset::new().with(desk)?).system(shop::SYSTEM).stream(true);
    let router = routes::router(runner, [("ana-token".into(), ana), ("ben-token".into(), ben)]);

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, options.port)).await?;
    let address = listener.local_addr()?;
    println!("Listening on {address}. Try:");
    println!(r#"curl -N --oauth2-bearer ana-token --json '{{"text":"Refund 10231"}}' http://{address}/messages"#);
    Ok(axum::serve(listener, router).await?)
}
