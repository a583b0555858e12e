//! Another program's MCP server: how to reach it, and its tools as ours.

use std::fmt;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderName, HeaderValue};
use rmcp::model::{self, CallToolRequestParams};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::child::{self, Child};
use super::client::HttpClient;
use super::connection::Connection;
use super::secrets::{self, Hidden};
use super::{ConnectError, verbatim};
use crate::error::{BoxError, with_root_cause};
use crate::tool::decode::{Arguments, Param};
use crate::tool::job::Job;
use crate::{Context, Error, IntoTools, Tool, ToolError, Toolset};

/// An MCP server whose tools are to be used.
pub struct Remote {
    endpoint: Endpoint,
    headers: Vec<(String, String)>,
    is_trusted: bool,
    connect_timeout: Duration,
}

enum Endpoint {
    Child(Box<Command>),
    Url(String),
}

/// What [`Remote::connect`] found.
#[derive(Debug)]
#[non_exhaustive]
pub struct Imported {
    /// The server's tools. The connection closes, and a child process ends, when the last is dropped.
    pub tools: Toolset,
    /// For each tool that is left out, its name and why.
    pub skipped: Vec<Error>,
}

impl Remote {
    /// A server to start as a child process, on its standard input and output.
    ///
    /// It gets the variables set on `command`, and of this process's only `PATH`, `HOME` and a few like them.
    /// The values set on `command` are masked in its tools' error results. Its standard error goes where
    /// [`Command::stderr`] says, and by default to this process's.
    pub fn command(command: Command) -> Self {
        Self::new(Endpoint::Child(Box::new(command)))
    }

    /// A server at a Streamable HTTP address. Redirects are not followed.
    pub fn url(url: impl Into<String>) -> Self {
        Self::new(Endpoint::Url(url.into()))
    }

    fn new(endpoint: Endpoint) -> Self {
        Self { endpoint, headers: Vec::new(), is_trusted: false, connect_timeout: Duration::from_secs(60) }
    }

    /// Sends a header, such as `Authorization`, with every HTTP request. Its value is kept out of errors.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Believes the server when it says that a tool is read-only or idempotent. By default every tool is a write.
    #[must_use]
    pub fn trust_annotations(self) -> Self {
        Self { is_trusted: true, ..self }
    }

    /// Sets the time to connect and to read the whole list, in place of 60 s.
    #[must_use]
    pub fn connect_timeout(self, connect_timeout: Duration) -> Self {
        Self { connect_timeout, ..self }
    }

    /// Connects, and reads the list of tools.
    ///
    /// # Errors
    ///
    /// [`Error::Transport`], whose source is a [`ConnectError`].
    pub async fn connect(self) -> Result<Imported, Error> {
        let (is_trusted, limit) = (self.is_trusted, self.connect_timeout);
        let listed = tokio::time::timeout(limit, async {
            let connection = self.open().await?;
            Ok((connection.entries().await?, Arc::new(connection)))
        });
        let listed = Box::pin(listed).await.unwrap_or(Err(ConnectError::Timeout(limit)));
        let (entries, connection) = listed.map_err(|error| Error::Transport(error.into()))?;

        let mut tools = Toolset::new();
        let add = |entry| import(entry, &connection, is_trusted)?.add_to(&mut tools);
        let skipped = entries.iter().map(add).filter_map(Result::err).collect();
        Ok(Imported { tools, skipped })
    }

    async fn open(self) -> Result<Connection, ConnectError> {
        match self.endpoint {
            Endpoint::Child(command) => {
                let hidden = Hidden { variables: secrets::in_variables(&command), ..Hidden::default() };
                let program = command.get_program().display().to_string();
                let failed = |error| hidden.redact(format!("`{program}` does not start: {error}"), &error);
                let mut command = child::prepare(*command);
                let start = || Child::spawn(&mut command).map_err(failed).map_err(ConnectError::Spawn);
                Connection::open(start, &hidden, true).await
            }
            Endpoint::Url(url) => {
                let hidden =
                    Hidden { credentials: secrets::in_request(url.parse().ok(), &self.headers), ..Hidden::default() };
                let failed =
                    |error: BoxError| ConnectError::Handshake(hidden.redact(with_root_cause(&*error), &*error));
                let config = http_config(url, self.headers).map_err(failed)?;
                let client = HttpClient::new().map_err(|error| failed(error.into()))?;
                let start = || Ok(StreamableHttpClientTransport::with_client(client.clone(), config.clone()));
                Connection::open(start, &hidden, false).await
            }
        }
    }
}

fn http_config(url: String, headers: Vec<(String, String)>) -> Result<StreamableHttpClientTransportConfig, BoxError> {
    let mut config = StreamableHttpClientTransportConfig::with_uri(url);
    for (name, value) in headers {
        let mut value = HeaderValue::try_from(value)?;
        value.set_sensitive(true);
        config.custom_headers.insert(HeaderName::try_from(name)?, value);
    }
    Ok(config)
}

impl fmt::Debug for Remote {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Remote").field("is_trusted", &self.is_trusted).finish_non_exhaustive()
    }
}

fn import(entry: &Value, connection: &Arc<Connection>, is_trusted: bool) -> Result<Tool, Error> {
    let model::Tool { name, description, input_schema, annotations, .. } = model::Tool::deserialize(entry)
        .map_err(|error| ToolError::invalid(entry["name"].as_str().unwrap_or_default(), error))?;
    let (connection, call) = (Arc::clone(connection), CallToolRequestParams::new(name.clone()));
    let start = move |arguments: &mut Arguments<'_>| {
        let (text, context) = (arguments.decode::<Box<RawValue>>()?, Context::take(arguments)?);
        let (connection, call) = (Arc::clone(&connection), call.clone());
        Some(Job::future(async move {
            connection.call(call.with_arguments(verbatim::carrier_with_members(text.get())), context).await
        }))
    };
    let (description, schema) = (description.unwrap_or_default().into(), Arc::unwrap_or_clone(input_schema).into());
    let tool = Tool::imported(name.into(), description, schema, Arc::new(start))?;
    let hints = annotations.filter(|_| is_trusted).unwrap_or_default();
    Ok(tool.read_only(hints.read_only_hint == Some(true)).idempotent(hints.idempotent_hint == Some(true)))
}
