//! Claude Code's transcripts.
//!
//! Each line names its parent, so the lines form a tree, and a rewind starts a new branch. The conversation is
//! the path to the latest message. A reply takes a line for each block, and a result hangs from the line of its
//! call, so parts of a reply with parallel calls lie beside that path.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::{Line, LocatedMessage};
use crate::json::{self, Object, typed};

pub(super) fn is_record(fields: &Object) -> bool {
    let is_message = matches!(&*fields.word("type"), "user" | "assistant") && fields.has("message");
    is_message || fields.has("parentUuid") || fields.has("leafUuid")
}

/// The messages of the next request, or the first line that cannot be read.
pub(super) fn read(records: &[Line]) -> Result<Vec<LocatedMessage>, usize> {
    // A sub-agent's lines count only in a file of their own.
    let is_sidechain = |record: &Line| is_set(&record.fields, "isSidechain") || record.fields.has("parent_tool_use_id");
    let has_main = records.iter().any(|record| record.fields.has("message") && !is_sidechain(record));
    let nodes = records.iter().filter(|record| !(has_main && is_sidechain(record)));
    let nodes = nodes.filter(|record| record.fields.has("uuid") || record.fields.has("message"));
    let mut tree = LineTree::new(nodes.map(LineNode::new).collect::<Result<_, _>>()?);
    let replies = tree.replies();
    let path = tree.path();
    Ok(tree.messages(&path, &replies))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum LineKind {
    /// What the user typed to start a turn.
    Prompt,
    /// Other content in the user's name: what Claude Code adds, and what was typed during a turn.
    Injected,
    Results,
    Reply,
    /// A compaction. The model sees nothing from before it but the lines that it names.
    Boundary,
    /// A line that is not sent, such as progress or an error from the API.
    Unsent,
}

struct LineNode<'a> {
    record: &'a Line<'a>,
    kind: LineKind,
    message: Object<'a>,
    blocks: Vec<Cow<'a, str>>,
    /// The ids of its calls, and of the calls that its results answer.
    calls: Vec<String>,
    answers: Vec<String>,
    /// How many results it opens with.
    leading_results: usize,
}

impl<'a> LineNode<'a> {
    fn new(record: &'a Line<'a>) -> Result<Self, usize> {
        let fields = &record.fields;
        let (message, attachment) = (fields.object("message"), fields.object("attachment"));
        let content = || message.source("content").ok_or(record.line);
        let (kind, content) = match &*fields.word("type") {
            _ if is_set(fields, "isApiErrorMessage") || is_set(fields, "isVirtual") => (LineKind::Unsent, "[]"),
            "assistant" => (LineKind::Reply, content()?),
            "user" => (if is_set(fields, "isMeta") { LineKind::Injected } else { LineKind::Prompt }, content()?),
            "attachment" if attachment.is("type", "queued_command") => {
                (LineKind::Injected, attachment.source("prompt").ok_or(record.line)?)
            }
            "system" if fields.is("subtype", "compact_boundary") => (LineKind::Boundary, "[]"),
            _ if message.has("role") => return Err(record.line),
            _ => (LineKind::Unsent, "[]"),
        };
        let blocks: Vec<Cow<str>> = match content.as_bytes().first() {
            Some(b'"') => vec![typed("text").with("text", content).finish().into()],
            Some(b'[') => json::items(content).into_iter().map(Cow::from).collect(),
            _ => return Err(record.line),
        };
        let fields: Vec<_> = blocks.iter().map(|block| json::object(block)).collect();
        let ids = |kind, key| -> Vec<String> {
            fields.iter().filter(|block| block.is("type", kind)).map(|block| block.word(key).into()).collect()
        };
        let (calls, answers) = (ids("tool_use", "id"), ids("tool_result", "tool_use_id"));
        let leading_results = fields.iter().take_while(|block| block.is("type", "tool_result")).count();
        let kind = if kind != LineKind::Reply && !answers.is_empty() { LineKind::Results } else { kind };
        Ok(Self { record, kind, message, blocks, calls, answers, leading_results })
    }

    fn is_sent(&self) -> bool {
        !matches!(self.kind, LineKind::Boundary | LineKind::Unsent)
    }
}

/// The nodes in the order of the file. A node is named by its index.
struct LineTree<'a> {
    nodes: Vec<LineNode<'a>>,
    by_uuid: HashMap<Cow<'a, str>, usize>,
    parents: Vec<Option<usize>>,
}

impl<'a> LineTree<'a> {
    fn new(nodes: Vec<LineNode<'a>>) -> Self {
        let uuids = nodes.iter().enumerate().map(|(index, node)| (node.record.fields.word("uuid"), index));
        let by_uuid: HashMap<_, _> = uuids.filter(|(uuid, _)| !uuid.is_empty()).collect();
        let has_links = nodes.iter().any(|node| node.record.fields.has("parentUuid"));
        // A line whose parent is lost goes on from the line before it, so that no earlier fault goes unseen.
        let parent = |(index, node): (usize, &LineNode)| match node.record.fields.string("parentUuid") {
            _ if node.kind == LineKind::Boundary => None,
            Some(uuid) => by_uuid.get(&*uuid).copied().or(index.checked_sub(1)),
            None if has_links
                && node.record.fields.has("uuid")
                && !matches!(node.kind, LineKind::Reply | LineKind::Results) =>
            {
                None
            }
            None => index.checked_sub(1),
        };
        let parents = nodes.iter().enumerate().map(parent).collect();
        Self { nodes, by_uuid, parents }
    }

    /// For each node, the first line of the reply that it is part of or follows, unless a prompt came since.
    fn replies(&self) -> Vec<Option<usize>> {
        let (mut replies, mut prompts, mut after_result) = (Vec::new(), Vec::new(), Vec::new());
        let mut first_lines = HashMap::new();
        let mut unanswered: HashMap<Option<usize>, HashSet<&String>> = HashMap::new();
        for (index, node) in self.nodes.iter().enumerate() {
            let parent = self.parents[index].filter(|parent| *parent < index && node.kind != LineKind::Prompt);
            prompts.push(parent.map_or(index, |parent| prompts[parent]));
            let follows_result = parent.is_some_and(|parent| after_result[parent]);
            after_result.push(node.kind == LineKind::Results || (follows_result && node.kind != LineKind::Reply));
            let reply = match (node.kind, node.message.get("id")) {
                (LineKind::Reply, Some(id)) => {
                    let request = node.record.fields.get("requestId");
                    let first = first_lines.entry((prompts[index], id, request)).or_insert(index);
                    // Some gateways give every reply the same id, and no request id. Then its last result ends a reply.
                    if request.is_none()
                        && follows_result
                        && unanswered.get(&Some(*first)).is_none_or(HashSet::is_empty)
                    {
                        *first = index;
                    }
                    Some(*first)
                }
                (LineKind::Reply, None) => parent
                    .filter(|parent| self.nodes[*parent].kind == LineKind::Reply)
                    .map_or(Some(index), |at| replies[at]),
                _ => parent.and_then(|parent| replies[parent]),
            };
            let calls = unanswered.entry(reply).or_default();
            calls.extend(&node.calls);
            for id in &node.answers {
                calls.remove(id);
            }
            replies.push(reply);
        }
        replies
    }

    /// The nodes from the start of the conversation to its latest message.
    fn path(&mut self) -> Vec<usize> {
        let mut next = self.nodes.iter().rposition(LineNode::is_sent);
        if let Some((anchor, tail)) = self.link_preserved() {
            next = next.map(|leaf| if leaf == anchor { tail } else { leaf });
        }
        let (mut path, mut seen) = (Vec::new(), HashSet::new());
        while let Some(index) = next.filter(|index| seen.insert(*index)) {
            path.push(index);
            next = self.parents[index];
        }
        path.reverse();
        path
    }

    /// Puts the lines that the latest compaction kept after its anchor. Returns the anchor and the last of them.
    fn link_preserved(&mut self) -> Option<(usize, usize)> {
        let boundary = self.nodes.iter().rposition(|node| node.kind == LineKind::Boundary)?;
        let metadata = self.nodes[boundary].record.fields.object("compactMetadata");
        let (list, segment) = (metadata.object("preservedMessages"), metadata.object("preservedSegment"));
        let find = |uuid: &str| self.by_uuid.get(&*json::unquote(uuid)?).copied();
        let anchor =
            find(list.get("anchorUuid").or(segment.get("anchorUuid"))?).filter(|anchor| *anchor >= boundary)?;
        let listed: Vec<_> = list.items("uuids").into_iter().filter_map(find).collect();
        let head = listed.first().copied().or_else(|| find(segment.get("headUuid")?))?;
        let tail = listed.last().copied().or_else(|| find(segment.get("tailUuid")?))?;
        for parent in self.parents.iter_mut().filter(|parent| **parent == Some(anchor)) {
            *parent = Some(tail);
        }
        for pair in listed.windows(2) {
            self.parents[pair[1]] = Some(pair[0]);
        }
        self.parents[head] = Some(anchor);
        Some((anchor, tail))
    }

    /// The messages along a path. Each reply is one message, and its results are the next.
    fn messages(&self, path: &[usize], replies: &[Option<usize>]) -> Vec<LocatedMessage> {
        let mut members: HashMap<usize, Vec<usize>> = HashMap::new();
        for (index, node) in self.nodes.iter().enumerate() {
            // A line that was written again counts once.
            let is_current = self.by_uuid.get(&node.record.fields.word("uuid")).is_none_or(|latest| *latest == index);
            if let (LineKind::Reply | LineKind::Results, Some(reply), true) = (node.kind, replies[index], is_current) {
                members.entry(reply).or_default().push(index);
            }
        }
        let on_path: HashSet<_> = path.iter().copied().collect();
        let (mut entries, mut written) = (Vec::new(), HashSet::new());
        for &index in path {
            let node = &self.nodes[index];
            if !node.is_sent() || written.contains(&index) {
                continue;
            }
            let Some(members) =
                replies[index].filter(|_| node.kind == LineKind::Reply).and_then(|at| members.remove(&at))
            else {
                entries.push(self.join("user", &[index]));
                continue;
            };
            written.extend(members.iter().copied());
            let (blocks, mut results): (Vec<_>, Vec<_>) =
                members.into_iter().partition(|at| self.nodes[*at].kind == LineKind::Reply);
            // A result beside the path counts unless its call has another.
            let answers = |at: &usize| &self.nodes[*at].answers;
            let mut answered: HashSet<_> = results.iter().filter(|at| on_path.contains(at)).flat_map(answers).collect();
            results.retain(|at| on_path.contains(at) || answers(at).iter().any(|id| answered.insert(id)));
            entries.push(self.join("assistant", &blocks));
            entries.extend((!results.is_empty()).then(|| self.join("user", &results)));
        }
        entries
    }

    /// One message of the blocks of these nodes. The results that open each node come first.
    fn join(&self, role: &str, nodes: &[usize]) -> LocatedMessage {
        let (mut blocks, mut rest) = (Vec::new(), Vec::new());
        for node in nodes.iter().map(|index| &self.nodes[*index]) {
            let mut placed = node.blocks.iter().map(|block| (&**block, node.record.line));
            blocks.extend(placed.by_ref().take(node.leading_results));
            rest.extend(placed);
        }
        let (blocks, mut lines): (Vec<_>, Vec<_>) = blocks.into_iter().chain(rest).unzip();
        if lines.is_empty() {
            lines.extend(nodes.first().map(|index| self.nodes[*index].record.line));
        }
        LocatedMessage {
            json: Object::new().with_string("role", role).with("content", json::array(&blocks)).finish(),
            lines,
        }
    }
}

fn is_set(fields: &Object, key: &str) -> bool {
    fields.get(key) == Some("true")
}
