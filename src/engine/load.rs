//! What one job asks of a role's workers. Unlike the workers themselves, this differs from job to job.

use crate::base::source::Span;
use crate::base::value::{Entry, Node};

pub(crate) struct Load<'a> {
    /// How many workers share the load.
    pub(crate) workers: i64,
    /// The GPUs that srtctl gives each of them.
    pub(crate) gpus: i64,
    pub(crate) gpus_per_node: i64,
    /// The role's counts as the recipe states them, for findings to point at.
    pub(crate) stated_workers: Option<&'a Entry>,
    pub(crate) stated_gpus: Option<&'a Entry>,
    pub(crate) stated_nodes: Option<&'a Entry>,
    pub(crate) client: &'a Client<'a>,
}

/// The benchmark client.
pub(crate) struct Client<'a> {
    /// srt-slurm's name for it, such as `sa-bench`.
    pub(crate) name: &'a str,
    /// It scores the model's answers, rather than its speed.
    pub(crate) scores_answers: bool,
    /// Its requests have the lengths `isl` and `osl`.
    pub(crate) sends_stated_lengths: bool,
    /// Its concurrency counts recorded sessions, most of which wait between their requests.
    pub(crate) replays_sessions: bool,
    pub(crate) isl: Option<&'a Node>,
    pub(crate) osl: Option<&'a Node>,
    /// The shortest random length, as a share of the stated one.
    pub(crate) range_ratio: f64,
    /// The place that turns the chat template off, if one does.
    pub(crate) no_chat_template: Option<Span>,
    /// The largest concurrency with its place, if the job states it.
    pub(crate) peak: Option<(Span, i64)>,
}

impl Client<'_> {
    /// The input and output lengths of its requests, if they are fixed.
    pub(crate) fn lengths(&self) -> Option<(i64, i64)> {
        let length = |node: Option<&Node>| super::integer(node?).filter(|length| *length > 0);
        length(self.isl).zip(length(self.osl)).filter(|_| self.sends_stated_lengths)
    }
}
