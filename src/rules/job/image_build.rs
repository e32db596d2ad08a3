//! An image that was built with a CUDA older than its GPU needs. These are findings of `hardware-fact`.

use super::error_if;
use super::hardware_fact::RULE;
use crate::base::diagnostic::Diagnostic;
use crate::base::version::Version;
use crate::catalog::Hardware;
use crate::srt::Common;
use crate::srt::deployment::key;

/// Repositories whose plain tags are CUDA 12 builds, each with the first release whose are not.
const PLAIN_CUDA_12: [(&str, Version); 3] = [
    ("ai-dynamo/vllm-runtime", Version::new(1, 3, 0)),
    ("ai-dynamo/sglang-runtime", Version::new(1, 3, 0)),
    ("vllm/vllm-openai", Version::new(0, 20, 0)),
];

/// The one build that is known to stop on a GB300: <https://github.com/NVIDIA/aicr/issues/1318>.
const SEEN_TO_FAIL: &str = "ai-dynamo/vllm-runtime:1.0.2";

/// The engines' CUDA 12 builds lack kernels for B300 and GB300.
pub(super) fn old_cuda(job: &Common, hardware: &Hardware) -> Option<Diagnostic> {
    hardware.get("arch")?.as_str().filter(|arch| *arch == "sm103")?;
    let container = job.get(key::CONTAINER);
    let image = container.text()?.split('@').next()?;
    let (repository, tag) = image.rsplit_once(':')?;
    let says_so = tag.split(['-', '_']).any(|part| part.starts_with("cu12") || part.starts_with("cuda12"));
    let is_plain = |(known, first): &(&str, Version)| {
        repository.ends_with(known) && Version::parse(tag).is_some_and(|release| release < *first)
    };
    (says_so || PLAIN_CUDA_12.iter().any(is_plain)).then(|| {
        let message = format!("this image is a CUDA 12 build, which lacks kernels for {}", hardware.name);
        let finding = RULE.at(error_if(image.ends_with(SEEN_TO_FAIL)), container.span, message);
        finding.help("use its CUDA 13 build, whose tag has `cu130` or `cuda13`")
    })
}
