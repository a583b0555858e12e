//! The tool that runs a command.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use process_wrap::tokio::CommandWrap;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tool_core::{Context, tool};

/// Runs the command `$1` beside a watcher, which kills the whole session once the pipe on standard input closes.
/// That happens also if this program is killed. `pkill` reaches the children that have left the process group.
const SUPERVISOR: &str = r#"
exec 3<&0 </dev/null 2>&1
(trap '' HUP INT TERM; (read -r _ <&3; pkill -KILL -s 0; kill -KILL 0) 2>/dev/null &)
exec sh -c "$1" 3<&-
"#;

/// A command gets no variable that has one of these in its name.
const SECRETS: [&str; 5] = ["KEY", "TOKEN", "SECRET", "PASSW", "CREDENTIAL"];

/// How much is kept of the start of the output, and of its end.
const KEPT_BYTES: usize = 16_000;

pub struct Shell {
    pub folder: PathBuf,
}

#[tool]
impl Shell {
    /// Run a shell command in the folder, for up to five minutes. It gets no input, and background jobs end with it.
    #[tool(confirm, timeout = "300s")]
    async fn run(&self, context: &Context, command: &str) -> Result<String> {
        ensure!(cfg!(unix), "Commands can be run only on Unix.");
        let is_secret = |name: &str| SECRETS.iter().any(|word| name.to_uppercase().contains(word));
        let mut shell = Command::new("sh");
        shell.args(["-c", SUPERVISOR, "sh", command]).current_dir(&self.folder);
        shell.env_clear().envs(std::env::vars_os().filter(|(name, _)| !is_secret(&name.to_string_lossy())));
        shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut shell = CommandWrap::from(shell);
        // In a session of its own, it cannot open the terminal either.
        #[cfg(unix)]
        shell.wrap(process_wrap::tokio::ProcessSession);
        let mut child = shell.spawn()?;
        let (lifeline, mut pipe) = child.stdin().take().zip(child.stdout().take()).context("It has no pipes.")?;

        let mut output = Output::default();
        let status = tokio::select! {
            status = child.wait() => Some(status?),
            () = context.cancelled() => None,
            () = async { output.read(&mut pipe).await; std::future::pending().await } => None,
        };
        drop(lifeline);
        // A daemon may hold the pipe for good. This wait fits in the grace that a tool has after its timeout.
        let _ = tokio::time::timeout(Duration::from_secs(1), output.read(&mut pipe)).await;
        // In case the command has stopped the watcher. It fails if nothing is left to kill.
        let _ = child.start_kill();
        match status {
            Some(status) if status.success() => Ok(output.text()),
            Some(status) => bail!("The command failed ({status}).\n{}", output.text()),
            None => {
                bail!("The command timed out or was cancelled, and was killed. Its output so far:\n{}", output.text())
            }
        }
    }
}

/// The start and the end of a command's output.
#[derive(Default)]
struct Output {
    bytes: Vec<u8>,
    left_out: usize,
}

impl Output {
    async fn read(&mut self, pipe: &mut (impl AsyncRead + Unpin)) {
        while let Ok(1..) = pipe.read_buf(&mut self.bytes).await {
            if self.bytes.len() > 2 * KEPT_BYTES {
                self.left_out += self.bytes.drain(KEPT_BYTES..self.bytes.len() - KEPT_BYTES).len();
            }
        }
    }

    fn text(&self) -> String {
        if self.left_out == 0 {
            return String::from_utf8_lossy(&self.bytes).into();
        }
        let [start, end] = [&self.bytes[..KEPT_BYTES], &self.bytes[KEPT_BYTES..]].map(String::from_utf8_lossy);
        format!("{start}\n[{} bytes are left out]\n{end}", self.left_out)
    }
}
