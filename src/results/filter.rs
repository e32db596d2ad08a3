//! Chooses results by words.

use super::measurement::Measurement;
use super::series::Series;
use crate::base::value::Text;

/// Words that all describe a result: parts of its curve's name, or its date.
#[derive(Clone, Default)]
pub(crate) struct Filter(Vec<String>);

impl From<&str> for Filter {
    fn from(text: &str) -> Self {
        Self(text.split([',', ' ']).filter(|word| !word.is_empty()).map(str::to_lowercase).collect())
    }
}

impl Filter {
    pub(crate) fn and(&self, other: &Filter) -> Self {
        Self([&self.0[..], &other.0].concat())
    }

    /// Whether the words that are no dates all describe a series.
    pub(super) fn admits(&self, series: &Series) -> bool {
        let is_date = |word: &str| word.len() == 10 && word.chars().all(|c| c.is_ascii_digit() || c == '-');
        self.0.iter().all(|word| is_date(word) || series.has_word(word))
    }

    /// Keeps the results that every word describes. The error names the first word that leaves none.
    pub(crate) fn apply(&self, results: &mut Vec<Measurement>) -> Result<(), String> {
        for (at, word) in self.0.iter().enumerate() {
            let fits = |it: &Measurement| it.run.as_deref().or(it.date()) == Some(word) || it.series.has_word(word);
            if !results.iter().any(fits) {
                let mut words: Vec<Text> = results.iter().flat_map(|result| result.series.words()).collect();
                words.sort();
                words.dedup();
                let among = if at == 0 { String::new() } else { format!(" of `{}`", self.0[..at].join(",")) };
                return Err(format!("no result{among} is `{word}`; their words are {}", words.join(", ")));
            }
            results.retain(fits);
        }
        Ok(())
    }
}
