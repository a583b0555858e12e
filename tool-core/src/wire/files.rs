//! The images and documents in stored messages: finding them, and putting notes in their place.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use memchr::memmem;

use super::{MessagePart, Wire, media};
use crate::json::{self, Object};

/// What an API takes in one request.
pub(crate) struct RequestLimits {
    pub bytes: usize,
    pub images: usize,
    /// The longest side of an image, in pixels.
    pub side: usize,
    /// A request with more than `many_images` is held to the shorter `side_of_many`.
    pub many_images: usize,
    pub side_of_many: usize,
}

impl RequestLimits {
    /// For a provider that scales down any image.
    pub(super) const fn of_any_side(bytes: usize, images: usize) -> Self {
        Self { bytes, images, side: usize::MAX, many_images: usize::MAX, side_of_many: usize::MAX }
    }
}

/// A block that holds a file, or refers to one.
pub(crate) struct File {
    /// Its index in the message's list, or that of its result and then its own.
    pub path: Vec<usize>,
    pub bytes: usize,
    pub is_image: bool,
    /// The longest side in pixels. It is 0 if that is not known.
    pub side: usize,
}

/// Says what note, if any, takes a file's place.
type Replace<'a> = &'a mut dyn FnMut(File) -> Option<String>;

/// The fields that hold a file, as base64, a data URL or an address.
pub(super) const DATA_KEYS: [&str; 10] =
    ["data", "bytes", "url", "image_url", "audio_url", "file_data", "result", "file_url", "fileUri", "file_uri"];
/// The fields that hold an address or a data URL.
const ADDRESS_KEYS: [&str; 6] = ["url", "image_url", "file_url", "fileUri", "file_uri", "uri"];
const MEDIA_TYPE_KEYS: [&str; 3] = ["media_type", "mimeType", "mime_type"];
/// The fields that hold a tool's own JSON, all of which the model reads as text.
const TEXT_KEYS: [&str; 5] = ["input", "args", "arguments", "response", "json"];
/// No API has a file deeper in a message than this.
const MAX_DEPTH: usize = 10;
/// How much base64 holds the header of any image but a JPEG with much metadata.
const HEADER: usize = 4096;

/// The members that hold a list of blocks, and those that wrap a result.
const LISTS: [&str; 3] = ["content", "parts", "output"];
const RESULTS: [&str; 3] = ["toolResult", "functionResponse", "function_response"];

impl dyn Wire {
    /// A message with notes in place of some files, or `None` if it stays as it is. `replace` sees each file in order.
    pub fn replace_files(&self, message: &str, replace: Replace) -> Option<String> {
        self.rules().file_markers.iter().find_map(|marker| memmem::find(message.as_bytes(), marker.as_bytes()))?;
        let message = json::object(message);
        // A provider wants its own turns back unchanged.
        if message.is("role", self.rules().assistant_role) {
            return None;
        }
        self.replace_in(message, &[], replace)
    }

    pub fn files(&self, message: &str) -> Vec<File> {
        let mut files = Vec::new();
        self.replace_files(message, &mut |file| {
            files.push(file);
            None
        });
        files
    }

    /// Replaces files in the list of a message or a result.
    fn replace_in(&self, mut holder: Object, path: &[usize], replace: Replace) -> Option<String> {
        let (key, list) = LISTS.into_iter().find_map(|key| Some((key, holder.source(key)?)))?;
        let (mut blocks, mut is_changed) = (Vec::new(), false);
        for (index, json) in json::items(list).into_iter().enumerate() {
            let (block, path) = (json::object(json), [path, &[index]].concat());
            let changed = match file(&block, json, &path) {
                Some(file) => replace(file).map(|note| self.place_note(&mut holder, &note)),
                None if path.len() == 1 => self.replace_in_result(block, &path, replace).map(Some),
                None => None,
            };
            is_changed |= changed.is_some();
            blocks.extend(changed.map_or(Some(json.into()), |block| block.map(std::borrow::Cow::from)));
        }
        is_changed.then(|| {
            if blocks.is_empty() {
                holder.remove(key)
            } else {
                holder.set(key, json::array(&blocks))
            }
            holder.finish()
        })
    }

    fn replace_in_result(&self, block: Object, path: &[usize], replace: Replace) -> Option<String> {
        match RESULTS.into_iter().find_map(|key| Some((key, block.source(key)?))) {
            Some((key, result)) => {
                Some(block.with(key, self.replace_in(json::object(result), path, replace)?).finish())
            }
            None => self.replace_in(block, path, replace),
        }
    }

    /// The block for a note. Gemini's result lists only files, so there the note joins its `response` instead.
    fn place_note(&self, holder: &mut Object, note: &str) -> Option<String> {
        let Some(response) = holder.get("response") else { return Some(self.text_block(note)) };
        let response = json::object(response);
        let key = ["output", "error"].into_iter().find(|key| response.string(key).is_some()).unwrap_or("note");
        let text = crate::schema::join(&response.string(key).unwrap_or_default(), note);
        let response = response.with_string(key, &text).finish();
        holder.set("response", response);
        None
    }
}

/// Whether a block is an image, or `None` if it is no file at all. It knows every API's spelling.
fn is_image(block: &Object, json: &str) -> Option<bool> {
    let has = |keys: &[&str]| keys.iter().any(|key| block.has(key));
    match &*block.word("type") {
        "image" | "image_url" | "input_image" => Some(true),
        "document" | "file" | "input_file" => Some(false),
        "" if has(&["inlineData", "inline_data", "fileData", "file_data"]) => {
            Some(find_string(json, &MEDIA_TYPE_KEYS).starts_with("image/"))
        }
        "" if has(&["document", "video", "image"]) => Some(block.has("image")),
        _ => None,
    }
}

fn file(block: &Object, json: &str, path: &[usize]) -> Option<File> {
    let is_image = is_image(block, json)?;
    let side = if is_image { longest_side(split_data_url(&find_string(json, &DATA_KEYS)).1) } else { 0 };
    Some(File { path: path.into(), bytes: json.len(), is_image, side })
}

/// The part for a block that is a file. A document made of text or of blocks is not one.
pub(super) fn read(json: &str) -> Option<MessagePart> {
    let block = json::object(json);
    let (anthropic, bedrock) = (block.object("source"), block.object("document").object("source"));
    if ["text", "content"].iter().any(|form| anthropic.is("type", form) || bedrock.has(form)) {
        return None;
    }
    let unknown = if is_image(&block, json)? { "image/*" } else { "*/*" };
    let url = Some(find_string(json, &ADDRESS_KEYS)).filter(|url| !url.is_empty() && !url.starts_with("data:"));
    let data = if url.is_some() { String::new() } else { find_string(json, &DATA_KEYS) };
    let (named, (in_url, base64)) = (find_string(json, &MEDIA_TYPE_KEYS), split_data_url(&data));
    let given = [&named, in_url].into_iter().find(|name| !name.is_empty()).unwrap_or(unknown);
    let media_type = media::true_type(given, base64).into();
    Some(MessagePart::File { media_type, base64: (!base64.is_empty()).then(|| base64.into()), url })
}

/// Calls `visit` with the JSON of each string under one of `keys`, in order, wherever a file may be.
pub(super) fn visit_strings(json: &str, keys: &[&str], depth: usize, visit: &mut dyn FnMut(&str)) {
    let object = json::object(json);
    if depth == MAX_DEPTH || object.is("type", "redacted_thinking") {
        return;
    }
    for (key, inner) in object.members().chain(json::items(json).into_iter().map(|item| ("", item))) {
        if inner.starts_with(['[', '{']) && !TEXT_KEYS.contains(&key) {
            visit_strings(inner, keys, depth + 1, visit);
        } else if inner.starts_with('"') && keys.contains(&key) {
            visit(inner);
        }
    }
}

/// The text of the first string that [`visit_strings`] finds. It is empty if there is none.
fn find_string(json: &str, keys: &[&str]) -> String {
    let mut first = None;
    visit_strings(json, keys, 0, &mut |json| first = first.take().or_else(|| json::unquote(json).map(String::from)));
    first.unwrap_or_default()
}

/// A data URL's media type and base64. Any other text comes back whole, with an empty type.
pub(super) fn split_data_url(text: &str) -> (&str, &str) {
    let (head, data) = text.strip_prefix("data:").and_then(|rest| rest.split_once(',')).unwrap_or(("", text));
    (head.split(';').next().unwrap_or_default(), data)
}

/// The width and height of a PNG, JPEG, GIF or WebP image. `None` if its header cannot be read.
pub(super) fn dimensions(base64: &str) -> Option<(usize, usize)> {
    let read = |base64: &[u8]| imagesize::blob_size(&STANDARD.decode(base64).ok()?).ok();
    let base64 = base64.as_bytes();
    let size = base64.get(..HEADER).and_then(read).or_else(|| read(&base64[..base64.len() / 4 * 4]))?;
    Some((size.width, size.height))
}

/// The longest side of an image in pixels, or 0 if its header cannot be read.
pub(super) fn longest_side(base64: &str) -> usize {
    dimensions(base64).map_or(0, |(width, height)| width.max(height))
}
