//! What the master has on record of a job.

use std::collections::{BTreeMap, BTreeSet};

use super::request::real;
use crate::support::Site;

/// The attributes that differ between any two jobs, or that say nothing of the request.
const IGNORED: [&str; 5] = ["job_number", "exec_file", "submission_time", "nurg", "path_aliases"];

/// A job's attributes by their names in `qstat -xml`, without `JB_`. The values inside a list are
/// separated by spaces. Each hard resource is an attribute `l NAME`, with `per-slot NAME` if the
/// master counts it so. Each soft resource is `soft NAME`, each variable is `v NAME`, and each
/// entry of the context is `ac NAME`.
#[derive(Clone)]
pub struct Record(pub BTreeMap<String, String>);

/// Returns the text inside the first `<tag>`.
fn inside<'x>(xml: &'x str, tag: &str) -> &'x str {
    let rest = xml.split_once(&format!("<{tag}>")).map_or("", |(_, rest)| rest);
    rest.split(&format!("</{tag}>")).next().unwrap()
}

fn texts(xml: &str) -> String {
    let texts = xml.split('<').map(|piece| piece.rsplit('>').next().unwrap().trim());
    texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join(" ").replace("&amp;", "&")
}

impl Record {
    /// Reads the record of a job, and then deletes the job.
    pub fn take(site: &Site, id: &str) -> Self {
        let xml = site.run(&format!("{} -xml -j {id}", real("qstat"))).ok().stdout.clone();
        site.run(&format!("{} {id}", real("qdel"))).ok();
        let mut record = BTreeMap::new();
        for start in xml.split("<JB_").skip(1) {
            let name = start.split('>').next().unwrap();
            let content = inside(&xml, &format!("JB_{name}"));
            let entries = |tag| content.split_inclusive(tag).filter(move |it| it.ends_with(tag));
            match name {
                "hard_resource_list" => {
                    for entry in entries("</qstat_l_requests>") {
                        let name = inside(entry, "CE_name");
                        let value = match inside(entry, "CE_valtype") {
                            "1" | "4" | "5" | "8" => {
                                inside(entry, "CE_doubleval").parse::<f64>().unwrap().to_string()
                            }
                            // A time is enforced by its text, which has been rounded to seconds.
                            _ => texts(inside(entry, "CE_stringval")),
                        };
                        record.insert(format!("l {name}"), value);
                        if inside(entry, "CE_consumable") == "1" {
                            record.insert(format!("per-slot {name}"), "true".into());
                        }
                    }
                }
                "soft_resource_list" => {
                    for entry in entries("</qstat_l_requests>") {
                        let key = format!("soft {}", inside(entry, "CE_name"));
                        record.insert(key, texts(inside(entry, "CE_stringval")));
                    }
                }
                "env_list" | "context" => {
                    let (kind, end) = match name {
                        "context" => ("ac", "</context_list>"),
                        _ => ("v", "</job_sublist>"),
                    };
                    for entry in entries(end) {
                        let key = format!("{kind} {}", inside(entry, "VA_variable"));
                        record.insert(key, texts(inside(entry, "VA_value")));
                    }
                }
                _ if IGNORED.contains(&name) => {}
                _ => _ = record.insert(name.to_owned(), texts(content)),
            }
        }
        // The link's own variables reach a job under `-V`.
        record.retain(|key, _| !key.starts_with("v HPCSHIM_"));
        Self(record)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn numbers(&self, key: &str) -> Vec<f64> {
        self.get(key).iter().flat_map(|it| it.split(' ')).map(|it| it.parse().unwrap()).collect()
    }

    pub fn differing_keys<'r>(&'r self, other: &'r Self) -> BTreeSet<&'r str> {
        let keys = self.0.keys().chain(other.0.keys()).map(String::as_str);
        keys.filter(|key| self.get(key) != other.get(key)).collect()
    }

    pub fn differences(&self, expected: &Self) -> Vec<String> {
        let describe = |key| format!("{key} is {:?}, not {:?}", self.get(key), expected.get(key));
        self.differing_keys(expected).into_iter().map(describe).collect()
    }

    /// Returns the fewest and the most slots. Each range is on record with its step.
    pub fn slots(&self) -> (f64, f64) {
        let ranges = self.numbers("pe_range");
        let bounds = ranges.chunks(3).map(|range| (range[0], range[1]));
        bounds.reduce(|one, other| (one.0.min(other.0), one.1.max(other.1))).unwrap_or((1.0, 1.0))
    }

    pub fn is_array(&self) -> bool {
        self.numbers("type")[0] as u32 & 0x80 != 0
    }
}
