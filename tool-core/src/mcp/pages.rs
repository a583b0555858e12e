//! Reading a server's list of tools, page by page.

use std::collections::HashSet;

use rmcp::model::{ListToolsRequest, PaginatedRequestParams};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::Value;

use super::entry;
use crate::error::BoxError;

const MAX_PAGES: usize = 1_000;
const MAX_TOOLS: usize = 10_000;

/// Every entry of the list, as JSON: rmcp's own `list_tools` fails a whole page for one bad entry.
///
/// Since revision 2026-07-28 an empty cursor is one like any other, but many servers mean the end by it. Asked for
/// that page, they refuse or start over. So it is followed, and is the end if it leads to nothing new.
pub(super) async fn read(server: &Peer<RoleClient>) -> Result<Vec<Value>, BoxError> {
    let (mut entries, mut names, mut cursor) = (Vec::new(), HashSet::new(), None::<String>);
    let is_old = server.peer_info().is_some_and(|info| info.protocol_version.has_initialize());
    for _ in 0..MAX_PAGES {
        let may_be_end = cursor.as_deref() == Some("");
        let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
        let mut page = match server.send_request(request.into()).await {
            Err(error) if may_be_end && (is_old || matches!(error, ServiceError::McpError(_))) => return Ok(entries),
            page => serde_json::to_value(page?)?,
        };
        cursor = page["nextCursor"].as_str().map(str::to_owned);
        let tools = match page.get_mut("tools").map(Value::take) {
            Some(Value::Array(tools)) => tools,
            Some(Value::Null) => Vec::new(),
            None if may_be_end => Vec::new(),
            _ => return Err("its list has no `tools`".into()),
        };
        let (known, is_blank) = (entries.len(), tools.is_empty());
        for mut tool in tools {
            if names.insert(tool["name"].to_string()) || !may_be_end {
                entry::repair(&mut tool);
                entries.push(tool);
            }
        }
        if entries.len() > MAX_TOOLS {
            return Err(format!("it lists more than {MAX_TOOLS} tools").into());
        }
        let repeats = may_be_end && entries.len() == known && (!is_blank || cursor.as_deref() == Some(""));
        if cursor.is_none() || repeats {
            return Ok(entries);
        }
    }
    Err(format!("its list has more than {MAX_PAGES} pages").into())
}
