//! Folders, child processes, and what Linux says of this process.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A folder under `target`, made if it is missing.
pub fn folder(name: &str) -> Result<PathBuf> {
    let folder = root().join("target").join(name);
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// This program again, for work that needs a process of its own.
pub fn child(arguments: &[&str]) -> Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.args(arguments).env("NO_PROXY", "127.0.0.1");
    Ok(command)
}

/// Cargo in a workspace, with that workspace's own `target` and no compiler cache.
pub fn cargo(workspace: &Path, arguments: &[&str]) -> Result<String> {
    let mut command = Command::new("cargo");
    command.current_dir(workspace).env("CARGO_TARGET_DIR", workspace.join("target")).env("RUSTC_WRAPPER", "");
    output(command.env_remove("CARGO_INCREMENTAL").args(arguments))
}

/// The standard output of a command that has to succeed.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("{command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// The value on a `key: value` line of a file.
pub fn field(file: &str, key: &str) -> Result<String> {
    let text = fs::read_to_string(file)?;
    let line = text.lines().filter_map(|line| line.split_once(':')).find(|(name, _)| name.trim() == key);
    Ok(line.with_context(|| format!("{file} has no {key}"))?.1.trim().into())
}

/// The most bytes that this process has had resident.
pub fn peak_memory() -> Result<f64> {
    Ok(field("/proc/self/status", "VmHWM")?.trim_end_matches(" kB").parse::<f64>()? * 1024.0)
}

/// The user and system seconds of every child that has been waited for, with their own children.
pub fn children_cpu() -> Result<f64> {
    const TICKS_A_SECOND: f64 = 100.0;
    let stat = fs::read_to_string("/proc/self/stat")?;
    let (_, fields) = stat.rsplit_once(") ").context("no process name")?;
    let cutime_and_cstime = fields.split(' ').skip(13).take(2);
    Ok(cutime_and_cstime.map(str::parse::<f64>).sum::<Result<f64, _>>()? / TICKS_A_SECOND)
}
