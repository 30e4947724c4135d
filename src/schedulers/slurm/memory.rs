//! The variables by which a job tells its steps how much memory they have.
//!
//! A job that is submitted from another inherits that one's, and Slurm replaces only the one of its
//! own kind. So under `--mem-per-cpu`, inside a job with `--mem`, srun finds two and dies with
//! "mutually exclusive" (common/slurm_opt.c, `_validate_memory_options`). A default for memory
//! gives every job such a variable, so with it hpcshim takes the stale ones away.

use super::client::Client;
use super::request::Request;
use super::size::MEMORY_KEYS;
use crate::base::bytes::{Bytes, Word};
use crate::job::Decision;

const PREFIX: &[u8] = b"SLURM_MEM_PER_";

/// Those that the client would hand to the new job. To srun they are options, and not stale.
pub fn inherited_variables(request: &Request) -> Vec<Word> {
    if request.client == Client::Srun {
        return Vec::new();
    }
    let names = request.env.variables_beginning_with(PREFIX[0]).map(|(name, _)| name);
    let names = names.filter(|name| name.starts_with(PREFIX));
    names.map(<[u8]>::to_vec).collect()
}

/// Whether the job asks for memory, by the default or in its place, so that Slurm sets the right
/// one.
pub fn has_default(decision: &Decision) -> bool {
    decision.values.iter().any(|choice| choice.rule.spelled.key.is_one_of(MEMORY_KEYS))
}
