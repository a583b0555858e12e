//! The size of an image in pixels.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

/// How much base64 is decoded first. It holds the header of all but a JPEG with much metadata.
const HEAD: usize = 4096;

/// The width and height of a PNG, JPEG, GIF or WebP image. `None` if its header cannot be read.
pub(crate) fn dimensions(base64: &str) -> Option<(usize, usize)> {
    let read = |base64: &[u8]| imagesize::blob_size(&STANDARD.decode(base64).ok()?).ok();
    let base64 = base64.as_bytes();
    let size = base64.get(..HEAD).and_then(read).or_else(|| read(&base64[..base64.len() / 4 * 4]))?;
    Some((size.width, size.height))
}
