//! Spreads the calls over the cores.
//!
//! Each worker takes the next batch from the shared reader, and counts its calls in a tally of its
//! own. So only one batch for each worker is in memory. The sum of the tallies does not depend on
//! which worker got which batch.

use std::sync::Mutex;
use std::thread;

use super::rule_cache::{RuleCache, has_hook};
use super::tally::Tally;
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::base::source::Source;
use crate::presets;
use crate::profile::Profile;
use crate::sys::Allocator;

/// With more workers than this, they would only wait for the reader.
const MAX_WORKERS: usize = 32;

/// Passes each batch that `next_batch` returns to `replay`, until there is none or an error.
pub fn run<Batch>(
    source: &Source,
    env: &Environment,
    next_batch: impl FnMut() -> Result<Option<Batch>> + Send,
    replay: impl Fn(Batch, &mut RuleCache, &mut Tally) + Sync,
) -> Result<Tally> {
    let profile = Profile::parse(source, env, presets::NAMES)?;
    let reader = Mutex::new(Some(next_batch));
    let take_batch = || {
        let mut reader = reader.lock().expect("no worker has panicked");
        let batch = reader.as_mut().map_or(Ok(None), |next_batch| next_batch());
        // After the end or an error, the other workers must not read on.
        reader.take_if(|_| !matches!(batch, Ok(Some(_))));
        batch
    };
    let work = |profile: &Profile| -> Result<Tally> {
        Allocator::with_thread_cache(|| {
            let (mut cache, mut tally) = (RuleCache::new(profile), Tally::new(profile));
            while let Some(batch) = take_batch()? {
                replay(batch, &mut cache, &mut tally);
            }
            Ok(tally)
        })
    };
    // A parsed profile computes some of its parts on demand, so threads cannot share it.
    let (path, text, identity) = (&source.path, source.text(), source.identity);
    let work_on_copy = || {
        let mut copy = Source::new(path.clone(), text.into());
        copy.identity = identity;
        work(&Profile::parse(&copy, env, presets::NAMES)?)
    };
    thread::scope(|scope| {
        // A login node may limit the number of threads. The work is then left to those that exist.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, work_on_copy).ok();
        let others: Vec<_> = (1..worker_count(&profile)).map_while(spawn).collect();
        let mut sum = work(&profile)?;
        for other in others {
            sum.absorb(other.join().expect("no worker has panicked")?);
        }
        Ok(sum)
    })
}

/// Hooks run one at a time and in the order of the calls, because they may ask the controller or
/// keep state. Besides, a signal can be postponed for a hook only if there is no other thread.
fn worker_count(profile: &Profile) -> usize {
    if has_hook(profile) {
        return 1;
    }
    thread::available_parallelism().map_or(1, usize::from).min(MAX_WORKERS)
}
