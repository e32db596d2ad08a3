//! Finds the expression in `conc` that gives a setting's value at each of several concurrencies.

/// Values as source, by rising concurrency.
pub(super) type Samples<'a> = [(i64, &'a str)];

/// A longer chain of conditions is harder to read than separate bands.
const MOST_PIECES: usize = 3;
const LONGEST: usize = 96;

/// One expression for all samples, with conditions if it needs them.
pub(super) fn piecewise(samples: &Samples) -> Option<String> {
    let (mut text, mut rest) = (String::new(), samples);
    // A condition for each sample would be a table, which bands show better.
    for _ in 0..MOST_PIECES.min(samples.len().saturating_sub(1).max(2)) {
        let (length, piece) = (1..=rest.len()).rev().find_map(|length| Some((length, smooth(&rest[..length])?)))?;
        rest = &rest[length..];
        let Some((next, _)) = rest.first() else {
            let is_readable = text.is_empty() || text.len() + piece.len() <= LONGEST;
            return is_readable.then(|| text + &piece);
        };
        text += &format!("if conc < {next} then {piece} else ");
    }
    None
}

/// One expression without conditions.
pub(super) fn smooth(samples: &Samples) -> Option<String> {
    let (_, first) = samples.first()?;
    if samples.iter().all(|(_, value)| value == first) {
        return Some((*first).to_owned());
    }
    if first.starts_with('"') { text(samples) } else { number(samples) }
}

/// Text in which only numbers differ.
fn text(samples: &Samples) -> Option<String> {
    let split: Vec<Vec<&str>> = samples.iter().map(|(_, value)| runs(value)).collect();
    let is_plain_text = |(_, value): &(i64, &str)| value.starts_with('"') && !value.contains('\\');
    if !samples.iter().all(is_plain_text) || split.iter().any(|runs| runs.len() != split[0].len()) {
        return None;
    }
    let mut text = String::new();
    for (at, first) in split[0].iter().enumerate() {
        let column: Vec<(i64, &str)> = samples.iter().zip(&split).map(|((conc, _), runs)| (*conc, runs[at])).collect();
        if column.iter().all(|(_, run)| run == first) {
            text += first;
        } else {
            text += &format!("\\({})", number(&column)?);
        }
    }
    Some(text)
}

/// Runs of digits, and the runs between them.
fn runs(text: &str) -> Vec<&str> {
    let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.filter_map(|run| str::from_utf8(run).ok()).collect()
}

/// `conc * times / over + plus`
#[derive(Clone, Copy)]
struct Line {
    times: i64,
    over: i64,
    plus: i64,
}

impl Line {
    fn at(self, conc: i64) -> i64 {
        conc * self.times / self.over + self.plus
    }

    /// The concurrencies that must lie on it before it is more than chance.
    fn least_samples(self) -> usize {
        2 + usize::from(self.plus != 0 || self.times > 1 && self.over > 1)
    }

    fn spelt(self) -> String {
        let mut text = "conc".to_owned();
        for (operator, operand, is_needed) in [
            ("*", self.times, self.times > 1),
            ("/", self.over, self.over > 1),
            (if self.plus < 0 { "-" } else { "+" }, self.plus.abs(), self.plus != 0),
        ] {
            if is_needed {
                text += &format!(" {operator} {operand}");
            }
        }
        text
    }
}

/// A line, which may be held between a least and a greatest value.
fn number(samples: &Samples) -> Option<String> {
    let parse = |(conc, text): &(i64, &str)| {
        let value = text.parse::<u32>().ok().filter(|value| value.to_string() == *text)?;
        Some((i64::from(u16::try_from(*conc).ok().filter(|conc| *conc > 0)?), i64::from(value)))
    };
    let points: Vec<(i64, i64)> = samples.iter().map(parse).collect::<Option<_>>()?;
    let values = points.iter().map(|(_, value)| *value);
    let (least, greatest) = (values.clone().min()?, values.max()?);
    let fit = |line: Line| {
        let mut exact: Vec<i64> =
            points.iter().filter(|(conc, value)| line.at(*conc) == *value).map(|it| it.0).collect();
        exact.dedup();
        let is_raised = points.iter().any(|(conc, _)| line.at(*conc) < least);
        let is_capped = points.iter().any(|(conc, _)| line.at(*conc) > greatest);
        let fits = points.iter().all(|(conc, value)| line.at(*conc).clamp(least, greatest) == *value);
        if !fits || exact.len() < line.least_samples() + usize::from(is_raised || is_capped) {
            return None;
        }
        let text = if is_raised { format!("max({least}, {})", line.spelt()) } else { line.spelt() };
        Some(if is_capped { format!("min({greatest}, {text})") } else { text })
    };
    lines(&points).into_iter().filter_map(fit).min_by_key(String::len)
}

/// The rising lines through the origin and one point, or through two neighbours.
fn lines(points: &[(i64, i64)]) -> Vec<Line> {
    let mut lines = Vec::new();
    for &(conc, value) in points.iter().filter(|(_, value)| *value > 0) {
        if conc % value == 0 {
            lines.push(Line { times: 1, over: conc / value, plus: 0 });
        } else if let Some(over) = [1, 2, 4].into_iter().find(|over| value * over % conc == 0) {
            lines.push(Line { times: value * over / conc, over, plus: 0 });
        }
    }
    for pair in points.windows(2) {
        let (run, rise) = (pair[1].0 - pair[0].0, pair[1].1 - pair[0].1);
        if run > 0 && rise > 0 && rise % run == 0 {
            lines.push(Line { times: rise / run, over: 1, plus: pair[0].1 - pair[0].0 * (rise / run) });
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_become_the_expression_that_people_would_write() {
        let cases = [
            ("4 8 16 32", Some("conc")),
            ("8 16 32 64", Some("conc * 2")),
            ("1 2 4 8", Some("conc / 4")),
            ("6 12 24 48", Some("conc * 3 / 2")),
            ("8260 8264 8272 8288", Some("conc + 8256")),
            ("8 8 16 32", Some("max(8, conc)")),
            ("10 10 30 30", Some("if conc < 16 then 10 else 30")),
            ("32 64 512 1024", Some("if conc < 16 then conc * 8 else conc * 32")),
            (r#""tp4_c4" "tp4_c8" "tp4_c16" "tp4_c32""#, Some(r#""tp4_c\(conc)""#)),
            ("7 3 11 5", None),
        ];
        for (values, expected) in cases {
            let samples: Vec<(i64, &str)> = [4, 8, 16, 32].into_iter().zip(values.split(' ')).collect();
            assert_eq!(piecewise(&samples).as_deref(), expected, "{values}");
        }
    }
}
