//! The transport of one message a line, as on standard input and output.

use std::borrow::Cow;
use std::io;

use rmcp::service::ServiceRole;
use rmcp::transport::async_rw::{AsyncRwTransport, DEFAULT_MAX_LINE_LENGTH};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, DuplexStream, duplex};
use tokio::task::JoinSet;

use super::verbatim;

const PIPE_BYTES: usize = 64 * 1024;

pub(super) type Lines<Role> = AsyncRwTransport<Role, DuplexStream, DuplexStream>;

/// The tasks that copy lines between a peer and rmcp. Dropping this stops them.
pub(super) struct Relays {
    reading: JoinSet<io::Result<()>>,
    writing: JoinSet<io::Result<()>>,
}

impl Relays {
    /// Waits until the transport is closed and all that was sent on it is written.
    pub async fn flush(&mut self) {
        self.writing.join_next().await;
    }

    /// Waits until the peer has closed its output.
    pub async fn peer_closed(&mut self) {
        self.reading.join_next().await;
    }
}

/// rmcp's transport, with the [`verbatim`] text of each call and result carried past it.
pub(super) fn open<Role: ServiceRole>(
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
) -> (Lines<Role>, Relays) {
    let ((to_rmcp, rmcp_input), (rmcp_output, from_rmcp)) = (duplex(PIPE_BYTES), duplex(PIPE_BYTES));
    let (mut reading, mut writing) = (JoinSet::new(), JoinSet::new());
    // A longer line goes on in pieces, for rmcp to refuse.
    let longest = DEFAULT_MAX_LINE_LENGTH as u64;
    reading.spawn(relay(input, to_rmcp, longest, verbatim::wrap));
    writing.spawn(relay(from_rmcp, output, u64::MAX, verbatim::unwrap));
    (AsyncRwTransport::new(rmcp_input, rmcp_output), Relays { reading, writing })
}

async fn relay(
    from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    longest: u64,
    change: fn(&[u8]) -> Cow<'_, [u8]>,
) -> io::Result<()> {
    let mut from = BufReader::new(from);
    loop {
        let mut line = Vec::new();
        if (&mut from).take(longest).read_until(b'\n', &mut line).await? == 0 {
            return Ok(());
        }
        to.write_all(&if line.ends_with(b"\n") { change(&line) } else { Cow::from(&line) }).await?;
        to.flush().await?;
    }
}
