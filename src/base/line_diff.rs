//! The lines in which two texts differ.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

/// Each stretch of old lines, with the new ones in its place. Lines count from 0.
pub(crate) fn changes(old: &[&str], new: &[&str]) -> Vec<[Range<usize>; 2]> {
    let mut input = InternedInput::default();
    input.update_before(old.iter().copied());
    input.update_after(new.iter().copied());
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_no_heuristic(&input);
    diff.hunks().map(|hunk| [hunk.before, hunk.after].map(|lines| lines.start as usize..lines.end as usize)).collect()
}

/// The hunks of a unified diff, with one line of context.
pub(crate) fn unified(old: &str, new: &str) -> String {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let mut text = String::new();
    for hunk in changes(&old, &new).chunk_by(|[one, _], [next, _]| next.start - one.end <= 2) {
        let around = |side: usize, lines: &[&str]| {
            hunk[0][side].start.saturating_sub(1)..lines.len().min(hunk[hunk.len() - 1][side].end + 1)
        };
        let mut shown = around(0, &old);
        text += &format!("@@ -{} +{} @@\n", heading(&shown), heading(&around(1, &new)));
        for [removed, added] in hunk {
            push_lines(' ', &old[shown.start..removed.start], &mut text);
            push_lines('-', &old[removed.clone()], &mut text);
            push_lines('+', &new[added.clone()], &mut text);
            shown.start = removed.end;
        }
        push_lines(' ', &old[shown], &mut text);
    }
    text
}

fn heading(lines: &Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => lines.end.to_string(),
        count => format!("{},{count}", lines.start + 1),
    }
}

fn push_lines(sign: char, lines: &[&str], text: &mut String) {
    for line in lines {
        let ending = if line.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" };
        *text += &format!("{sign}{line}{ending}");
    }
}
