//! The transport of one message a line, as on standard input and output.

use std::io;
use std::sync::Arc;

use rmcp::service::ServiceRole;
use rmcp::transport::async_rw::{AsyncRwTransport, DEFAULT_MAX_LINE_LENGTH};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, DuplexStream, duplex};
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use super::incoming::Route;
use super::verbatim;

const PIPE_BYTES: usize = 64 * 1024;

pub(super) type Lines<Role> = AsyncRwTransport<Role, DuplexStream, DuplexStream>;

/// The peer's input, which both relays write to. `None` once it is closed.
type SharedWriter<W> = Mutex<Option<W>>;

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

/// rmcp's transport, with each line from the peer passed through `route`, and each line to it unwrapped.
pub(super) fn open<Role: ServiceRole>(
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
    route: fn(&[u8]) -> Vec<Route>,
) -> (Lines<Role>, Relays) {
    let ((to_rmcp, rmcp_input), (rmcp_output, from_rmcp)) = (duplex(PIPE_BYTES), duplex(PIPE_BYTES));
    let (mut reading, mut writing) = (JoinSet::new(), JoinSet::new());
    let output = Arc::new(Mutex::new(Some(output)));
    reading.spawn(relay_input(BufReader::new(input), to_rmcp, Arc::clone(&output), route));
    writing.spawn(async move {
        let ended = relay_output(BufReader::new(from_rmcp), &output).await;
        // This is how the peer learns that the transport is closed.
        output.lock().await.take();
        ended
    });
    (AsyncRwTransport::new(rmcp_input, rmcp_output), Relays { reading, writing })
}

async fn relay_input(
    mut input: BufReader<impl AsyncRead + Unpin>,
    mut to_rmcp: DuplexStream,
    output: Arc<SharedWriter<impl AsyncWrite + Unpin>>,
    route: fn(&[u8]) -> Vec<Route>,
) -> io::Result<()> {
    loop {
        let mut line = Vec::new();
        if read_line(&mut input, &mut line).await? == 0 {
            return Ok(());
        }
        // Pretty-printed JSON: a line that ends at its first brace, indented lines, and the closing brace.
        let mut is_open = line.trim_ascii_end().strip_suffix(b"{").is_some_and(|before| !before.contains(&b'{'));
        while is_open && let Some(&first @ (b' ' | b'\t' | b'}')) = input.fill_buf().await?.first() {
            is_open = read_line(&mut input, &mut line).await? > 0 && first != b'}';
        }
        if line.len() > DEFAULT_MAX_LINE_LENGTH {
            // rmcp refuses it, and finds the id without keeping the line. For that it must start with the message.
            line.drain(..line.iter().position(|byte| *byte == b'{').unwrap_or(0));
            to_rmcp.write_all(&line).await?;
            while !line.ends_with(b"\n") && !line.is_empty() {
                line.clear();
                read_line(&mut input, &mut line).await?;
                to_rmcp.write_all(&line).await?;
            }
            continue;
        }
        for next in route(&line) {
            match next {
                Route::Forward(message) => to_rmcp.write_all((message + "\n").as_bytes()).await?,
                Route::Answer(message) => write(&output, (message + "\n").as_bytes()).await?,
            }
        }
    }
}

/// Appends the next line, but stops one byte past the limit.
async fn read_line(input: &mut BufReader<impl AsyncRead + Unpin>, line: &mut Vec<u8>) -> io::Result<usize> {
    let room = (DEFAULT_MAX_LINE_LENGTH + 1).saturating_sub(line.len());
    input.take(room as u64).read_until(b'\n', line).await
}

async fn relay_output(
    mut from_rmcp: BufReader<DuplexStream>,
    output: &SharedWriter<impl AsyncWrite + Unpin>,
) -> io::Result<()> {
    loop {
        let mut line = Vec::new();
        if from_rmcp.read_until(b'\n', &mut line).await? == 0 {
            return Ok(());
        }
        write(output, &verbatim::unwrap(&line)).await?;
    }
}

async fn write(output: &SharedWriter<impl AsyncWrite + Unpin>, line: &[u8]) -> io::Result<()> {
    let mut output = output.lock().await;
    let output = output.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
    output.write_all(line).await?;
    output.flush().await
}
