//! What the name of a result file, and of its folder, tell beyond the file's content.

use crate::base::value::Text;
use crate::catalog::{Hardware, RESULT_NAMES};
use crate::results::layout::{Layout, Sizes};
use crate::results::series::Series;
use crate::srt::Workload;

pub(super) struct Name {
    /// The file's name without its endings.
    pub(super) stem: String,
    pub(super) folder: String,
    /// Of the file's name and then the folder's, in lower case.
    words: Vec<String>,
    /// How many of the words are the file's.
    own_words: usize,
}

impl Name {
    pub(super) fn new(file: &str, folder: &str) -> Self {
        let stem = [".gz", ".json", ".jsonl", ".csv"].iter().fold(file, |name, ending| name.trim_end_matches(ending));
        let split = |name: &str| name.to_lowercase().split(['_', '-', ' ']).map(str::to_owned).collect::<Vec<_>>();
        let words = [split(stem), split(folder)];
        Self { stem: stem.into(), folder: folder.into(), own_words: words[0].len(), words: words.concat() }
    }

    /// What follows a label, in its word or as the next: `tp4` or `gpus_8`.
    fn values<'a>(&'a self, label: &'a str) -> impl Iterator<Item = &'a str> {
        self.words.iter().enumerate().filter_map(move |(at, word)| match word.strip_prefix(label)? {
            "" => self.words.get(at + 1).map(String::as_str),
            rest => Some(rest),
        })
    }

    pub(super) fn number(&self, label: &str) -> Option<i64> {
        self.values(label).find_map(|value| value.parse::<u32>().ok()).filter(|number| *number > 0).map(i64::from)
    }

    pub(super) fn workload(&self) -> Option<Workload> {
        let in_thousands = |word: &String| {
            let (isl, osl) = word.strip_suffix('k')?.split_once('k')?;
            Some((i64::from(isl.parse::<u16>().ok()?) * 1024, i64::from(osl.parse::<u16>().ok()?) * 1024))
        };
        let lengths = self.number("isl").zip(self.number("osl")).or_else(|| self.words.iter().find_map(in_thousands));
        lengths.filter(|(isl, osl)| *isl > 0 && *osl > 0).map(|(isl, osl)| Workload::Fixed { isl, osl })
    }

    pub(super) fn layout(&self) -> Option<Layout> {
        if let Some(gpus) = self.number("gpus") {
            return Some(match (self.number("ctx"), self.number("gen")) {
                (Some(prefill), Some(decode)) if prefill + decode == gpus => {
                    Layout::of_prefill_and_decode(prefill, decode)
                }
                _ => Layout::of_gpus(gpus),
            });
        }
        // A name with the sizes of two roles does not tell how many workers each has.
        if self.words[..self.own_words].iter().any(|word| word == "prefill" || word == "decode") {
            return None;
        }
        let [tp, ep, pp, dcp, pcp] = ["tp", "ep", "pp", "dcp", "pcp"].map(|label| self.number(label));
        let dp_attention = self.values("dpa").find_map(|value| value.parse().ok());
        Layout::of_one_worker(Sizes { tp, ep, pp, dcp, pcp, dp_attention })
    }

    /// All of a series but its model.
    pub(super) fn series(&self) -> Series {
        let names = &*RESULT_NAMES;
        let pairs: Vec<String> = self.words.windows(2).map(|pair| pair.join("-")).collect();
        // `sglang_disagg-false` names no framework `sglang-disagg`.
        let pairs = pairs.iter().filter(|pair| !pair.ends_with("-disagg"));
        let framework = pairs.chain(&self.words).find_map(|word| names.frameworks.known(word));
        let hardware = self.words.iter().find(|word| Hardware::built_in(word).is_some());
        let speculation = self.values("spec").find_map(|word| names.speculation.known(word));
        let speculation = speculation.or_else(|| self.words.iter().any(|word| word == "mtp").then_some("mtp"));
        Series {
            hardware: hardware.map(Text::from).unwrap_or_default(),
            framework: framework.unwrap_or_default().into(),
            precision: self.words.iter().find_map(|word| names.precisions.known(word)).unwrap_or_default().into(),
            speculation: speculation.unwrap_or_default().into(),
            workload: self.workload(),
            dataset: self.folder.strip_prefix("sa-bench_custom_").unwrap_or_default().into(),
            ..Series::default()
        }
    }
}
