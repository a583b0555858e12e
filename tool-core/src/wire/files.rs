//! The images and documents in stored messages: finding them, and putting notes in their place.

use memchr::memmem;

use super::{Wire, image};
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

/// The keys that lead from a block to an image's base64 or URL, in every API.
const IMAGES: [&[&str]; 3] = [&["image_url", "url"], &["image_url"], &["image", "source", "bytes"]];

/// The members that hold a list of blocks, and those that wrap a result.
const LISTS: [&str; 3] = ["content", "parts", "output"];
const RESULTS: [&str; 3] = ["toolResult", "functionResponse", "function_response"];

impl dyn Wire {
    /// A message with notes in place of some files, or `None` if it stays as it is. `replace` sees each file in order.
    pub fn replace_files(&self, message: &str, replace: Replace) -> Option<String> {
        self.rules().file_signs.iter().find_map(|sign| memmem::find(message.as_bytes(), sign.as_bytes()))?;
        let message = json::object(message);
        // A provider wants its own turns back unchanged.
        if message.is("role", "assistant") || message.is("role", "model") {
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
            let changed = match file(&block, &path, json.len()) {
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

fn file(block: &Object, path: &[usize], bytes: usize) -> Option<File> {
    let gemini = ["inlineData", "inline_data", "fileData", "file_data"].into_iter().find(|key| block.has(key));
    let (is_image, data) = match (&*block.word("type"), gemini) {
        ("image", _) => (true, string_at(block, &["source", "data"])),
        ("document" | "file" | "input_file", _) => (false, None),
        ("", Some(key)) => {
            let media_type = ["mimeType", "mime_type"].into_iter().find_map(|name| string_at(block, &[key, name]));
            (media_type.is_some_and(|name| name.starts_with("image/")), string_at(block, &[key, "data"]))
        }
        ("", None) if block.has("document") || block.has("video") => (false, None),
        ("", None) if !block.has("image") => return None,
        ("" | "image_url" | "input_image", _) => (true, IMAGES.iter().find_map(|keys| string_at(block, keys))),
        _ => return None,
    };
    // In a data URL the base64 follows a comma.
    let base64 = data.as_deref().filter(|_| is_image).map(|data| data.split_once(',').map_or(data, |(_, rest)| rest));
    Some(File { path: path.into(), bytes, is_image, side: base64.map_or(0, longest_side) })
}

/// The longest side of an image in pixels, or 0 if its header cannot be read.
pub(super) fn longest_side(base64: &str) -> usize {
    image::dimensions(base64).map_or(0, |(width, height)| width.max(height))
}

fn string_at<'a>(object: &Object<'a>, keys: &[&str]) -> Option<std::borrow::Cow<'a, str>> {
    let (first, rest) = keys.split_first()?;
    json::unquote(rest.iter().try_fold(object.source(first)?, |json, key| json::object(json).source(key))?)
}
