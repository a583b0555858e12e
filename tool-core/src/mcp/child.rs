//! A server that is a child process: its environment, its start and its end.

use std::io;
use std::process::{Command, Stdio};
use std::time::Duration;

use rmcp::RoleClient;
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::child_process::process_wrap::tokio::{self as process_wrap, ChildWrapper, CommandWrap};
use tokio::time::timeout;

use super::incoming::{self, Route};
use super::lines::{self, Lines, Relays};
use super::pending::Pending;

/// What a child inherits. An allowlist also keeps out API keys whose names we do not know.
pub(super) const INHERITED: &str = "HOME LANG LC_ALL LOGNAME PATH SHELL TERM TMPDIR TZ USER \
    APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE";

/// How long a child has to exit once its input is closed, and again once it is told to.
const TIME_TO_EXIT: Duration = Duration::from_secs(3);

/// The transport to a child. Dropping it kills the child and all that the child started.
pub(super) struct Child {
    process: Box<dyn ChildWrapper>,
    lines: Lines<RoleClient>,
    relays: Relays,
    pending: Pending,
}

/// Sets a command up for [`Child::spawn`]. Its standard error stays as the caller set it.
pub(super) fn prepare(command: Command) -> CommandWrap {
    let mut command = tokio::process::Command::from(isolate(command));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
    let mut command = CommandWrap::from(command);
    #[cfg(unix)]
    command.wrap(process_wrap::ProcessGroup::leader());
    #[cfg(windows)]
    command.wrap(process_wrap::JobObject);
    command
}

impl Child {
    pub fn spawn(command: &mut CommandWrap) -> io::Result<Self> {
        let mut process = command.spawn()?;
        if let Some(mut errors) = process.stderr().take() {
            // Nobody else can read this pipe, and the child would stop once it is full.
            tokio::spawn(async move { tokio::io::copy(&mut errors, &mut tokio::io::sink()).await });
        }
        let (input, output) = process.stdout().take().zip(process.stdin().take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let route = |line: &[u8]| incoming::from_server(line, None).into_iter().map(Route::Forward).collect();
        let (lines, relays) = lines::open(input, output, route);
        Ok(Self { process, lines, relays, pending: Pending::default() })
    }

    /// Whether it exits in time. A launcher may exit before the server that it started, which holds the output open.
    async fn exits(&mut self) -> bool {
        timeout(TIME_TO_EXIT, async { tokio::join!(self.process.wait(), self.relays.peer_closed()) }).await.is_ok()
    }
}

impl Transport<RoleClient> for Child {
    type Error = io::Error;

    fn send(&mut self, message: TxJsonRpcMessage<RoleClient>) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.pending.on_send(&message);
        self.lines.send(message)
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleClient>> {
        loop {
            let message = tokio::select! {
                biased;
                message = self.lines.receive() => message?,
                Some(failure) = self.pending.next_failure() => return Some(failure),
            };
            if let Some(message) = self.pending.on_receive(message) {
                return Some(message);
            }
        }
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
