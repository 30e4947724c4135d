//! The JSON that the printed hook sends. Sites keep the hook that they have installed, so every
//! later release must still read each version of this format.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::base::error::{Error, Result};

pub const VERSION: u32 = 1;

/// qsub sends each of these attributes with every job (`set_opt_defaults`), and always a
/// `Variable_List`.
const SENT_BY_QSUB: [&str; 7] =
    ["Checkpoint", "Hold_Types", "Join_Path", "Keep_Files", "Mail_Points", "Priority", "Rerunable"];

/// One request to the server. The fields have the names that they have in `pbs.event()`.
#[derive(Deserialize)]
pub struct Event {
    version: u32,
    #[serde(rename = "event")]
    pub kind: EventKind,
    pub requestor: String,
    /// The new job, the attributes that qalter changes, or the moved job with its new queue.
    pub job: Attributes,
    /// The job that qalter changes.
    pub job_o: Option<Attributes>,
    /// The queue from which qmove takes the job.
    pub src_queue: Option<String>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
pub enum EventKind {
    #[serde(rename = "queuejob")]
    Queue,
    #[serde(rename = "modifyjob")]
    Modify,
    #[serde(rename = "movejob")]
    Move,
}

/// The attributes of a job. PBS gives a hook only those that are UTF-8. In a change, an empty value
/// unsets the attribute.
#[derive(Clone, Default, Deserialize)]
pub struct Attributes {
    #[serde(rename = "Resource_List", default, deserialize_with = "texts_in")]
    pub resources: BTreeMap<String, String>,
    #[serde(flatten, deserialize_with = "texts_in")]
    pub others: BTreeMap<String, String>,
}

/// Keeps the members of an object that are texts, and so not lists such as `resources_used`. Any
/// other shape gives no member, because a user must not be able to cause a fault.
fn texts_in<'d, D: serde::Deserializer<'d>>(from: D) -> Result<BTreeMap<String, String>, D::Error> {
    let serde_json::Value::Object(members) = Deserialize::deserialize(from)? else {
        return Ok(BTreeMap::new());
    };
    Ok(members.into_iter().filter_map(|(name, it)| Some((name, it.as_str()?.into()))).collect())
}

impl Attributes {
    /// Returns an attribute, unless it is missing or empty.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.others.get(name).map(String::as_str).filter(|text| !text.is_empty())
    }
}

impl Event {
    pub fn parse(input: &[u8]) -> Result<Self> {
        let event: Self = serde_json::from_slice(input)
            .map_err(|why| Error::new(format!("cannot read what the hook of PBS sent: {why}")))?;
        if event.version != VERSION {
            let cause = format!("the hook has the unknown version {}", event.version);
            return Err(Error::new(cause).fix("install the hook that this hpcshim prints"));
        }
        Ok(event)
    }

    /// Refuses a new job from which PBS has evidently dropped its queue or its variables. PBS hides
    /// any attribute that is not UTF-8 from the hook, and then rebuilds the job from what the hook
    /// has seen.
    pub fn check_new_job(&self) -> Result<()> {
        let has = |name: &str| self.job.others.contains_key(name);
        if !has("queue") {
            return Err(Error::conflict("the name of the job's queue is not UTF-8"));
        }
        if SENT_BY_QSUB.into_iter().all(has) && !has("Variable_List") {
            let cause = "one of the job's variables, or its directory, is not UTF-8, \
                so PBS would drop all of its variables";
            return Err(
                Error::conflict(cause).fix("leave that variable out, or change the directory")
            );
        }
        Ok(())
    }
}
