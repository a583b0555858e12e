//! The machine, and the peers as they were built.

use anyhow::Result;

use crate::system;

pub fn print() -> Result<()> {
    let processor = system::field("/proc/cpuinfo", "model name").unwrap_or_else(|_| "an unknown processor".into());
    let compiler = system::output(std::process::Command::new("rustc").arg("--version"))?;
    println!("# Benchmarks\n\n{} cores of {processor}, {}.", std::thread::available_parallelism()?, compiler.trim());
    println!("Times are the best of interleaved batches, in a release build. The peers in this binary:\n");
    let lock = include_str!("../../Cargo.lock");
    for line in include_str!("../../Cargo.toml").lines().skip_while(|line| *line != "# The peers").skip(1) {
        let Some((name, _)) = line.split_once(" = ") else { break };
        let locked = lock.split(&format!("name = \"{name}\"\nversion = \"")).nth(1);
        println!("- {name} {}: `{line}`", locked.and_then(|rest| rest.split('"').next()).unwrap_or("?"));
    }
    println!("\nCargo joins features, so all contestants get our `float_roundtrip` and `raw_value` in `serde_json`.");
    if serde_json::json!({ "b": 0, "a": 0 }).to_string().starts_with(r#"{"b""#) {
        println!("A peer has switched on `preserve_order`, so every `Value` here, ours and the floor's too, has it.");
    }
    Ok(())
}
