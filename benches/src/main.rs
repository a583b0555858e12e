//! tool-core beside its peers and a hand-written floor, as Markdown tables.
//!
//! `cargo run --release` runs every section, and arguments choose among them. Linux only: it reads `/proc`.

mod contestants;
mod programs;
mod replay;
mod report;
mod sections;
mod server;
mod system;
mod timing;
mod workload;

use anyhow::{Context, Result};

use sections::{builds, calls, lists, load, overlap, scaling, shapes, turns};

type Section = fn() -> Result<()>;

const SECTIONS: [(&str, Section); 8] = [
    ("calls", calls::run),
    ("shapes", shapes::run),
    ("lists", lists::run),
    ("loop", turns::run),
    ("overlap", overlap::run),
    ("load", load::run),
    ("scaling", scaling::run),
    ("builds", builds::run),
];

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let all = SECTIONS.map(|(name, _)| name);
    match arguments[..] {
        // Writes the workspaces of the build rows without building them.
        ["--programs"] => programs::tools::CONTESTANTS.iter().try_for_each(|name| programs::create(name).map(drop)),
        // These are the processes that sections start.
        ["--server"] => server::serve(),
        ["--mcp-server"] => scaling::mcp::serve(),
        ["--clients", url] => load::clients(url),
        ["--history", operation, file] => scaling::history::measure(operation, file),
        [] => run(&all),
        _ => run(&arguments),
    }
}

fn run(names: &[&str]) -> Result<()> {
    let find = |name: &&str| {
        let section = SECTIONS.iter().find(|(known, _)| known == name);
        section.with_context(|| format!("no section `{name}`; there are {:?}", SECTIONS.map(|(name, _)| name)))
    };
    let chosen: Vec<_> = names.iter().map(find).collect::<Result<_>>()?;
    sections::setting::print()?;
    for (name, section) in chosen {
        let start = std::time::Instant::now();
        section().with_context(|| format!("section `{name}`"))?;
        eprintln!("({name} took {:.1?})", start.elapsed());
    }
    Ok(())
}
