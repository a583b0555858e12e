//! A server that is a child process: its environment, its start and its end.

use std::io;
use std::process::{Command, Stdio};
use std::time::Duration;

use rmcp::RoleClient;
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::child_process::process_wrap::tokio::{self as process_wrap, ChildWrapper, CommandWrap};
use tokio::time::timeout;

use super::lines::{self, Lines, Relays};

/// What a child inherits. Naming what may pass also keeps out the keys of providers unknown to us.
pub(super) const INHERITED: &str = "HOME LANG LC_ALL LOGNAME PATH SHELL TERM TMPDIR TZ USER \
    APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE";

/// How long a child has to exit once its input is closed, and again once it is told to.
const TIME_TO_EXIT: Duration = Duration::from_secs(3);

/// The transport to a child. Dropping it kills the child and all that the child started.
pub(super) struct Child {
    process: Box<dyn ChildWrapper>,
    lines: Lines<RoleClient>,
    relays: Relays,
}

impl Child {
    pub fn spawn(command: Command) -> io::Result<Self> {
        let mut command = tokio::process::Command::from(isolate(command));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::inherit()).kill_on_drop(true);
        let mut command = CommandWrap::from(command);
        #[cfg(unix)]
        command.wrap(process_wrap::ProcessGroup::leader());
        #[cfg(windows)]
        command.wrap(process_wrap::JobObject);
        let mut process = command.spawn()?;
        let (input, output) = process.stdout().take().zip(process.stdin().take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let (lines, relays) = lines::open(input, output);
        Ok(Self { process, lines, relays })
    }

    /// Whether it exits in time. A launcher may exit before the server that it started, which holds the output open.
    async fn exits(&mut self) -> bool {
        timeout(TIME_TO_EXIT, async { tokio::join!(self.process.wait(), self.relays.peer_closed()) }).await.is_ok()
    }
}

impl Transport<RoleClient> for Child {
    type Error = io::Error;

    fn send(&mut self, message: TxJsonRpcMessage<RoleClient>) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.lines.send(message)
    }

    fn receive(&mut self) -> impl Future<Output = Option<RxJsonRpcMessage<RoleClient>>> + Send {
        self.lines.receive()
    }

    /// Closes the child's input, then sends `SIGTERM` if it stays, as the protocol asks.
    async fn close(&mut self) -> io::Result<()> {
        // Closing waits for a send, which waits for a child that has stopped reading.
        drop(timeout(TIME_TO_EXIT, self.lines.close()).await);
        if !self.exits().await {
            #[cfg(unix)]
            {
                const SIGTERM: i32 = 15;
                self.process.signal(SIGTERM)?;
                self.exits().await;
            }
        }
        Ok(())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // It fails when nothing is left to kill.
        drop(self.process.start_kill());
    }
}

fn isolate(mut command: Command) -> Command {
    let own: Vec<_> = command.get_envs().map(|(name, value)| (name.to_owned(), value.map(ToOwned::to_owned))).collect();
    command.env_clear().envs(INHERITED.split(' ').filter_map(|name| Some((name, std::env::var_os(name)?))));
    for (name, value) in own {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command
}
