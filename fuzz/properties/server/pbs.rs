//! The dialogue of the hook for PBS, which is JSON.

use hpcshim::base::bytes::Word;
use serde_json::{Value, json};

use super::dialogue::{Changes, Dialogue};

pub const DIALOGUE: Dialogue = Dialogue {
    preset: "pbs",
    own_settings: "",
    writable: "Job_Name queue Resource_List.clc Resource_List.max_walltime Resource_List.mem \
        Resource_List.min_walltime Resource_List.select Resource_List.walltime",
    as_sent,
    parse_answer,
    apply,
    plain_job,
    plain_changes: &[("Resource_List.clc", "2"), ("Resource_List.walltime", "1:00:00")],
    name: ("Job_Name", ""),
};

const RESOURCE: &str = "Resource_List.";

fn as_sent(input: &[u8]) -> Option<Word> {
    let event: Value = serde_json::from_slice(input).ok()?;
    let is_event = event["version"] == 1
        && ["queuejob", "modifyjob", "movejob"].contains(&event["event"].as_str()?)
        && event["requestor"].is_string()
        && event["job"]["Resource_List"].is_object()
        && (event["job_o"].is_null() || event["job_o"].is_object())
        && (event["src_queue"].is_null() || event["src_queue"].is_string());
    is_event.then(|| event.to_string().into())
}

fn parse_answer(answer: &[u8]) -> Option<Changes> {
    let answer: Value = serde_json::from_slice(answer).unwrap();
    assert_eq!(answer["version"], 1);
    assert!(answer["warnings"].as_array().unwrap().iter().all(Value::is_string));
    let mut changes = Changes::new();
    for (prefix, member) in [("", "attributes"), (RESOURCE, "resources")] {
        for (name, value) in answer[member].as_object().unwrap() {
            changes.insert(format!("{prefix}{name}").into(), value.as_str().unwrap().into());
        }
    }
    let refusal = answer.get("refusal").unwrap();
    assert!(refusal.is_null() || refusal.as_str().unwrap().starts_with("hpcshim: "), "{answer}");
    refusal.is_null().then_some(changes)
}

/// PBS ignores the case of a resource's name, and an empty value unsets it.
fn apply(question: &[u8], changes: &Changes) -> Word {
    let mut event: Value = serde_json::from_slice(question).unwrap();
    for (field, value) in changes {
        let [field, value] = [field, value].map(|it| str::from_utf8(it).unwrap());
        let Some(name) = field.strip_prefix(RESOURCE) else {
            event["job"][field] = value.into();
            continue;
        };
        let resources = event["job"]["Resource_List"].as_object_mut().unwrap();
        resources.retain(|known, _| !known.eq_ignore_ascii_case(name));
        resources.extend((!value.is_empty()).then(|| (name.into(), value.into())));
    }
    event.to_string().into()
}

/// PBS hides an attribute that is not UTF-8 from the hook.
fn plain_job(queue: &str, account: &[u8]) -> Option<Word> {
    let account = str::from_utf8(account).ok()?;
    let job = json!({ "queue": queue, "Account_Name": account, "Resource_List": {} });
    let event = json!({ "version": 1, "event": "queuejob", "requestor": "ana", "job": job });
    Some(event.to_string().into())
}
