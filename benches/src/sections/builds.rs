//! What each contestant costs to compile.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use crate::programs::{self, tools};
use crate::report::{self, Target};
use crate::system::{self, cargo};

struct Figures {
    clean: f64,
    crates: usize,
    syns: usize,
    rebuild: f64,
}

pub fn run() -> Result<()> {
    let note = format!(
        "Debug builds in CPU seconds, each in a workspace of its own. The clean build is of a one-tool program, which \
         is not counted among the crates. The rebuild follows an edit to the body of one of 100 tools, and is the \
         median of three. rmcp has no use without a server, so its program also serves on stdio. \
         Default features are on, and all have `{}`.",
        programs::TOKIO
    );
    report::heading("Builds", &note);
    report::columns(&["Clean build", "Crates", "Copies of syn", "Rebuild", "Dependencies"]);
    let [ours, rmcp, rig, llm_tool, anthropic, floor] = tools::CONTESTANTS.map(measure);
    let (ours, rmcp, rig, llm_tool, anthropic, _) = (ours?, rmcp?, rig?, llm_tool?, anthropic?, floor?);
    let rebuild = report::least(&[rmcp.rebuild, rig.rebuild, llm_tool.rebuild, anthropic.rebuild]);
    report::targets([
        Target(
            "Clean build: ours / the less of rmcp and llm-tool".into(),
            ours.clean / rmcp.clean.min(llm_tool.clean),
            0.5,
        ),
        Target("Crates".into(), ours.crates as f64, 35.0),
        Target("Copies of syn".into(), ours.syns as f64, 1.0),
        Target("Rebuild: ours / fastest peer".into(), ours.rebuild / rebuild, 0.5),
    ]);
    Ok(())
}

fn measure(contestant: &str) -> Result<Figures> {
    let folder = programs::create(contestant)?;
    // Listing the crates also downloads them, which keeps that out of the timing.
    let tree = cargo(&folder, &["tree", "--edges", "normal,build", "--prefix", "none"])?;
    let crates: BTreeSet<Vec<_>> = tree.lines().skip(1).map(|line| line.split(' ').take(2).collect()).collect();
    let syns = crates.iter().filter(|name_and_version| name_and_version[0] == "syn").count();
    cargo(&folder, &["clean"])?;
    let clean = build(&folder)?;
    let rebuild = rebuild(&folder, contestant)?;
    let dependencies = format!("`{}`", programs::dependencies(contestant).join("`, `"));
    let cells = [report::time(clean), crates.len().to_string(), syns.to_string(), report::time(rebuild), dependencies];
    report::row(contestant, cells);
    Ok(Figures { clean, crates: crates.len(), syns, rebuild })
}

fn rebuild(folder: &Path, contestant: &str) -> Result<f64> {
    let mut specs = tools::varied(100);
    let mut times = [0.0; 4];
    for time in &mut times {
        specs[50].body = specs[50].body.replace("done", "done again");
        programs::write_main(folder, contestant, &specs)?;
        *time = build(folder)?;
    }
    // The first build goes from one tool to 100, so it is no rebuild.
    let [_, mut rebuilds @ ..] = times;
    rebuilds.sort_by(f64::total_cmp);
    Ok(rebuilds[1])
}

fn build(folder: &Path) -> Result<f64> {
    let before = system::children_cpu()?;
    cargo(folder, &["build"])?;
    Ok(system::children_cpu()? - before)
}
