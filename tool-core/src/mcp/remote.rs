//! Another program's MCP server: how to reach it, and its tools as ours.

use std::convert::Infallible;
use std::fmt;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderName, HeaderValue};
use rmcp::model::{self, CallToolRequestParams};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use serde::Deserialize;
use serde_json::Value;

use super::connection::Connection;
use super::secrets;
use crate::error::{BoxError, with_root_cause};
use crate::secrets::Secrets;
use crate::{Error, IntoTools, Outcome, Output, Tool, Toolset, text};

/// What a child inherits. Naming what may pass also keeps out the keys of providers unknown to us.
const INHERITED: &str = "HOME LANG LC_ALL LOGNAME PATH SHELL TERM TMPDIR TZ USER \
    APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE";

/// An MCP server whose tools are to be used.
pub struct Remote {
    place: Place,
    headers: Vec<(String, String)>,
    is_trusted: bool,
    connect_timeout: Duration,
}

enum Place {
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
    pub fn command(command: Command) -> Self {
        Self::new(Place::Child(Box::new(command)))
    }

    /// A server at a Streamable HTTP address. Redirects are not followed.
    pub fn url(url: impl Into<String>) -> Self {
        Self::new(Place::Url(url.into()))
    }

    fn new(place: Place) -> Self {
        Self { place, headers: Vec::new(), is_trusted: false, connect_timeout: Duration::from_secs(60) }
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
    /// [`Error::Transport`] if the server cannot be started or reached, is late, or has no list that ends.
    pub async fn connect(self) -> Result<Imported, Error> {
        let (secrets, is_trusted, limit) = (self.secrets(), self.is_trusted, self.connect_timeout);
        let listed = tokio::time::timeout(limit, async {
            let connection = self.open(secrets.clone()).await?;
            Ok::<_, BoxError>((connection.entries().await?, Arc::new(connection)))
        });
        let listed = Box::pin(listed).await.unwrap_or_else(|_| Err(format!("no list within {limit:?}").into()));
        let (entries, connection) = listed.map_err(|error| {
            let reason = text::printable(&text::excerpt(&secrets.hide(with_root_cause(&*error)), 2_000));
            Error::Transport(format!("the MCP server cannot be used: {reason}").into())
        })?;

        let mut tools = Toolset::new();
        let add = |entry| import(entry, &connection, is_trusted)?.add_to(&mut tools);
        let skipped = entries.iter().map(add).filter_map(Result::err).collect();
        Ok(Imported { tools, skipped })
    }

    async fn open(self, secrets: Secrets) -> Result<Connection, BoxError> {
        match self.place {
            Place::Child(command) => {
                let program = command.get_program().display().to_string();
                let child = TokioChildProcess::new(isolate(*command));
                Connection::open(child.map_err(|error| format!("`{program}` does not start: {error}"))?, secrets).await
            }
            Place::Url(url) => {
                let mut config = StreamableHttpClientTransportConfig::with_uri(url);
                for (name, value) in self.headers {
                    let mut value = HeaderValue::try_from(value)?;
                    value.set_sensitive(true);
                    config.custom_headers.insert(HeaderName::try_from(name)?, value);
                }
                // A redirect would take the headers elsewhere, and a call on an idle connection may be lost with it.
                let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
                let client = client.pool_max_idle_per_host(0).build()?;
                Connection::open(StreamableHttpClientTransport::with_client(client, config), secrets).await
            }
        }
    }

    fn secrets(&self) -> Secrets {
        let url = if let Place::Url(url) = &self.place { url.parse().ok() } else { None };
        secrets::find(url, &self.headers)
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Remote").field("is_trusted", &self.is_trusted).finish_non_exhaustive()
    }
}

fn isolate(mut command: Command) -> tokio::process::Command {
    let own: Vec<_> = command.get_envs().map(|(name, value)| (name.to_owned(), value.map(ToOwned::to_owned))).collect();
    command.env_clear().envs(INHERITED.split(' ').filter_map(|name| Some((name, std::env::var_os(name)?))));
    for (name, value) in own {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    let mut command = tokio::process::Command::from(command);
    command.kill_on_drop(true);
    command
}

/// A server's answer, which needs no more converting.
struct Answered(Outcome);

#[diagnostic::do_not_recommend]
impl Output for Answered {
    fn into_outcome(self) -> Outcome {
        self.0
    }
}

fn import(entry: &Value, connection: &Arc<Connection>, is_trusted: bool) -> Result<Tool, Error> {
    let model::Tool { name, description, input_schema, annotations, .. } =
        model::Tool::deserialize(entry).map_err(|error| {
            Error::Tool(text::printable(&format!("tool `{}`: {error}", entry["name"].as_str().unwrap_or_default())))
        })?;
    let (connection, call) = (Arc::clone(connection), CallToolRequestParams::new(name.clone()));
    let schema = Arc::unwrap_or_clone(input_schema).into();
    let tool = Tool::imported(name, description.unwrap_or_default(), schema, move |arguments, context| {
        let mut call = call.clone();
        call.arguments = if let Value::Object(arguments) = arguments { Some(arguments) } else { None };
        let answer = Arc::clone(&connection).call(call, context);
        async { Ok::<_, Infallible>(Answered(answer.await)) }
    })?;
    let hints = annotations.filter(|_| is_trusted).unwrap_or_default();
    Ok(tool.read_only(hints.read_only_hint == Some(true)).idempotent(hints.idempotent_hint == Some(true)))
}
