//! Braces as Python's `str.format` reads them, which is how srtctl fills in placeholders.

/// The name in each pair of braces, or `None` if Python would raise an error or drop part of the text.
pub(super) fn placeholders(text: &str) -> Option<Vec<&str>> {
    let mut names = Vec::new();
    let mut rest = text;
    while let Some(at) = rest.find(['{', '}']) {
        rest = &rest[at..];
        if let Some(after) = rest.strip_prefix("{{").or_else(|| rest.strip_prefix("}}")) {
            rest = after;
            continue;
        }
        let (field, after) = rest.strip_prefix('{')?.split_once('}')?;
        let (name, format) = field.split_once(':').unwrap_or((field, ""));
        let is_position = name.bytes().all(|byte| byte.is_ascii_digit());
        // What follows a colon is read as an alignment and a width, so `{"a":1}` loses its value.
        let is_known = IN_MOUNTS.contains(&name) || IN_VARIABLES.contains(&name);
        let is_layout = format.bytes().all(|byte| is_known && (byte.is_ascii_digit() || b"<>^sd".contains(&byte)));
        if is_position || name.contains(['{', '.']) || !is_layout {
            return None;
        }
        names.push(name);
        rest = after;
    }
    Some(names)
}

/// The placeholders that srtctl fills in a mount.
pub(super) const IN_MOUNTS: [&str; 7] =
    ["job_id", "run_name", "head_node_ip", "log_dir", "model_path", "container_image", "gpus_per_node"];

/// The placeholders that srtctl fills in a worker's variables.
pub(super) const IN_VARIABLES: [&str; 2] = ["node", "node_id"];
