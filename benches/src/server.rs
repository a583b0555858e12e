//! A loopback stand-in for Anthropic. It keeps no state: the results in a request say which turn it is.

use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpSocket, TcpStream};

use crate::sections::load::{CONVERSATIONS, DEADLINE, TURNS};
use crate::{timing, workload};

/// Prints its address, and serves until it is killed or well past the clients' deadline.
pub fn serve() -> Result<()> {
    timing::block_on(async { tokio::time::timeout(DEADLINE * 2, accept()).await? })
}

async fn accept() -> Result<()> {
    let socket = TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    let listener = socket.listen(2 * CONVERSATIONS as u32)?;
    println!("http://{}", listener.local_addr()?);
    let replies = Arc::new(workload::replies(TURNS));
    loop {
        tokio::spawn(answer(listener.accept().await?.0, replies.clone()));
    }
}

async fn answer(stream: TcpStream, replies: Arc<Vec<String>>) -> Result<()> {
    let mut stream = BufReader::new(stream);
    let (mut line, mut length) = (String::new(), 0);
    while stream.read_line(&mut line).await? > 0 {
        if let Some(value) = line.to_ascii_lowercase().strip_prefix("content-length:") {
            length = value.trim().parse()?;
        } else if line == "\r\n" {
            let mut body = String::new();
            (&mut stream).take(length).read_to_string(&mut body).await?;
            let reply = replies.get(body.matches("\"tool_use_id\"").count()).context("too many turns")?;
            let head = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length";
            stream.write_all(format!("{head}: {}\r\n\r\n{reply}", reply.len()).as_bytes()).await?;
        }
        line.clear();
    }
    Ok(())
}
