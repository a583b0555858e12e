//! A toolset as an MCP server: its settings and its transports.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::transport::StreamableHttpServerConfig;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::sync::Semaphore;

use super::approval::Questions;
use super::caller::{Caller, FindCaller};
use super::listing::Listing;
use super::{HttpService, TIME_TO_FINISH, incoming, lines};
use crate::tool::Values;
use crate::{Error, Toolset};

/// Room in an HTTP request for what surrounds the arguments.
const ENVELOPE_BYTES: usize = 64 * 1024;

/// How long the last replies may take to be written once the input has closed.
const TIME_TO_FLUSH: Duration = Duration::from_secs(5);

/// Serves a [`Toolset`] over MCP. Calls are checked, hooked, limited and approved as in a run.
///
/// It is an [`rmcp::ServerHandler`], so it also serves on any other transport of rmcp's. There a call's
/// text is parsed before it arrives, so a call whose numbers may have changed is refused. Clones share the limit
/// on calls at once.
#[derive(Clone)]
pub struct Server {
    pub(super) tools: Toolset,
    pub(super) listing: Arc<Listing>,
    pub(super) permits: Arc<Semaphore>,
    pub(super) questions: Arc<Questions>,
    pub(super) values: Values,
    pub(super) find_caller: Option<FindCaller>,
    pub(super) host_confirms: bool,
    /// Whether the transport is one of ours, which carry the text of calls and results as it was written.
    pub(super) is_verbatim: bool,
    info: Arc<ServerConfig>,
    http: StreamableHttpServerConfig,
}

impl Server {
    /// A server of these tools.
    pub fn new(tools: Toolset) -> Self {
        let info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        let body_bytes = tools.current_limits().argument_bytes.saturating_add(ENVELOPE_BYTES);
        Self {
            listing: Arc::new(Listing::new(&tools)),
            permits: Arc::new(Semaphore::new(permits(&tools).into())),
            questions: Arc::default(),
            values: Values::new(),
            find_caller: None,
            host_confirms: false,
            is_verbatim: false,
            info: Arc::new(info.with_server_info(super::this_library())),
            http: StreamableHttpServerConfig::default()
                .enforce_origin_validation()
                .with_max_request_body_bytes(body_bytes),
            tools,
        }
    }

    /// Sets the name and version that clients see, in place of this library's.
    #[must_use]
    pub fn name(mut self, name: impl Into<String>, version: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.info).server_info = Implementation::new(name, version);
        self
    }

    /// Sets the advice on using the tools that a client may pass to its model.
    #[must_use]
    pub fn instructions(mut self, instructions: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.info).instructions = Some(instructions.into());
        self
    }

    /// Attaches a value to every call, for [`Context::get`](crate::Context::get).
    #[must_use]
    pub fn with<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.values.push(Arc::new(value));
        self
    }

    /// Attaches the `T` that your middleware put in the HTTP request's extensions to the call's
    /// [`Context`](crate::Context). A call without one is refused, and an approval holds only for an equal one.
    #[must_use]
    pub fn caller<T: Clone + PartialEq + Send + Sync + 'static>(self) -> Self {
        Self { find_caller: Some(Caller::find::<T>), ..self }
    }

    /// States that the host asks its user before each call. A call that needs an approval then runs
    /// when the client has no elicitation, where it would be refused.
    #[must_use]
    pub fn host_confirms(self) -> Self {
        Self { host_confirms: true, ..self }
    }

    /// Accepts this `Host` header, such as `tools.example.com`, besides those of loopback.
    #[must_use]
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.http.allowed_hosts.push(host.into());
        self
    }

    /// Accepts this `Origin` header, such as `https://app.example.com:443`. By default none is accepted.
    #[must_use]
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.http.allowed_origins.push(origin.into());
        self
    }

    /// Serves on standard input and output, until the input closes and every write has ended.
    ///
    /// Nothing else may print to standard output.
    ///
    /// # Errors
    ///
    /// [`Error::Transport`] if the client does not open as the protocol requires, or if a write still runs five
    /// minutes after the longest timeout of any tool has passed since the input closed.
    pub async fn stdio(self) -> Result<(), Error> {
        let (permits, all) = (Arc::clone(&self.permits), permits(&self.tools));
        let timeouts = self.tools.iter().filter_map(|tool| tool.timeout);
        let patience = timeouts.fold(self.tools.current_limits().timeout, Duration::max).saturating_add(TIME_TO_FINISH);
        let (transport, mut relays) = lines::open(tokio::io::stdin(), tokio::io::stdout(), incoming::from_client);
        let ended = match (Self { is_verbatim: true, ..self }).serve(transport).await {
            Ok(running) => running.waiting().await.map(drop).map_err(|error| Error::Transport(error.into())),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(Error::Transport(error.into())),
        };
        drop(tokio::time::timeout(TIME_TO_FLUSH, relays.flush()).await);
        // The caller is likely to exit now, which would cut a write off.
        if tokio::time::timeout(patience, permits.acquire_many(all.into())).await.is_err() {
            return Err(Error::Transport(format!("a write still runs {patience:?} after the input closed").into()));
        }
        ended
    }

    /// A Streamable HTTP service, for axum's `Router::route_service`. It authenticates nobody.
    pub fn http(self) -> HttpService {
        let config = self.http.clone();
        HttpService::new(Self { is_verbatim: true, ..self }, config)
    }
}

fn permits(tools: &Toolset) -> u16 {
    tools.current_limits().calls_at_once.try_into().unwrap_or(u16::MAX)
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::clone(&self.info)
    }

    fn get_tool(&self, name: &str) -> Option<rmcp::model::Tool> {
        self.listing.get(self.tools.get(name)?).cloned()
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        request: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        if page.is_some_and(|page| page.cursor.is_some_and(|cursor| !cursor.is_empty())) {
            return Err(ErrorData::invalid_params("The list has one page, so there is no such cursor.", None));
        }
        Ok(ListToolsResult::with_all_items(self.listing.list(&request.protocol_version().unwrap_or_default())))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        request: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        self.answer(call, &request).await
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Server").field("tools", &self.tools).finish_non_exhaustive()
    }
}
