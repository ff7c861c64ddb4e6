//! The hash that stored keys are made with.

/// A hash of `text` that is the same in every process and version.
pub(crate) fn digest(text: &str) -> String {
    format!("{:032x}", xxhash_rust::xxh3::xxh3_128(text.as_bytes()))
}
