//! When each line of a file was last changed.

use std::collections::BTreeMap;
use std::path::Path;

use super::run;
use crate::base::source::or_current;
use crate::base::value::Text;

/// For each line of a file, the day on which it was last changed, or empty text if that change is not committed.
///
/// It is `None` for a line that is older than `since` or than the history, and there are none outside a repository.
pub(crate) fn line_dates(path: &Path, since: &str) -> Vec<Option<Text>> {
    let (folder, name) = (or_current(path.parent().unwrap_or(path)), path.file_name().unwrap_or_default());
    let since = format!("--since={since} 00:00 +0000");
    let Ok(Ok(blame)) = run(folder, &["blame", "-w", "-s", "-l", &since, "--", &name.to_string_lossy()]) else {
        return Vec::new();
    };
    let commits: Vec<&str> = blame.lines().map(|line| line.split(' ').next().unwrap_or_default()).collect();
    let is_uncommitted = |commit: &str| commit.bytes().all(|digit| digit == b'0');
    // git marks the commits at the edge of what it searched with `^`.
    let mut recent: Vec<&str> =
        commits.iter().copied().filter(|it| !it.starts_with('^') && !is_uncommitted(it)).collect();
    recent.sort_unstable();
    recent.dedup();
    let mut listing = String::new();
    if !recent.is_empty() {
        let args = [&["log", "--no-walk", "--no-show-signature", "--format=%H %as"], &recent[..]].concat();
        listing = run(folder, &args).ok().and_then(Result::ok).unwrap_or_default();
    }
    let dates: BTreeMap<&str, &str> = listing.lines().filter_map(|line| line.split_once(' ')).collect();
    let date =
        |commit: &&str| if is_uncommitted(commit) { Some(Text::default()) } else { dates.get(commit).map(Text::new) };
    commits.iter().map(date).collect()
}
