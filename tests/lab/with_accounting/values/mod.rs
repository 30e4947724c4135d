//! Generated requests go to Slurm directly, and again under one value of `set` or `defaults`. The
//! two jobs must differ by that value alone.

pub mod fields;
mod runs;
pub mod settings;

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::facts::request::Request;
use super::held::Held;
use super::open_cluster;
use crate::in_slurm::{Record, by_hand, cancel_all, linked, profile, records, release};
use crate::requests_to_generate;
use crate::support::Site;
use fields::fields;
use settings::{LISTS, PLAIN, SHAPING, Setting};

/// A setting in one of the two tables of `[submit]`.
#[derive(Clone, Copy)]
struct Rule {
    table: &'static str,
    setting: &'static Setting,
}

impl Rule {
    /// Returns each setting in each table that takes it.
    fn all(settings: &'static [Setting]) -> Vec<Self> {
        let release = release();
        let known = settings.iter().filter(|setting| setting.since <= release);
        let rules =
            known.flat_map(|setting| ["set", "defaults"].map(|table| Self { table, setting }));
        rules.filter(|rule| rule.table == "set" || rule.setting.field != "NumNodes").collect()
    }

    fn text(self) -> String {
        format!("submit.{}.{}", self.table, self.setting.entry)
    }

    fn install(self, site: &Site) {
        site.write("profile.toml", &(profile("slurm") + &self.text()));
    }

    /// Only `set` may stop a job, and only with hpcshim's own message.
    fn judge_refusal(self, printed: &str) -> Result<&'static str, String> {
        let is_ours = printed.starts_with("hpcshim: ") && printed.contains("the site");
        if is_ours && self.table == "set" { Ok("refused") } else { Err(printed.into()) }
    }

    /// Compares the records of the two jobs. `plain` is that of a job which asks for nothing.
    fn judge(
        self,
        request: &Request,
        [plain, direct, wrapped]: [&Record; 3],
    ) -> Result<&'static str, String> {
        let Setting { field, value, may_change, .. } = self.setting;
        let changed = direct.keys().chain(wrapped.keys());
        let changed: BTreeSet<_> =
            changed.filter(|it| direct.get(*it) != wrapped.get(*it)).collect();
        let differences: Vec<_> =
            changed.iter().map(|it| (it, direct.get(*it), wrapped.get(*it))).collect();
        let failure = |what: &str| Err(format!("{what}: {differences:?}"));
        let [before, after] = [direct, wrapped].map(|it| it.get(*field).map_or("", String::as_str));
        let has_value = if LISTS.contains(field) {
            let mut items = before.split_terminator(',').chain(value.split(','));
            items.all(|item| after.contains(item))
        } else {
            after == *value
        };
        if changed.iter().any(|it| it != field && !may_change.split(' ').any(|may| may == *it)) {
            failure("something else has changed")
        } else if changed.is_empty() && !has_value {
            let is_excused = self.table == "defaults" || self.says_nothing_about(request, direct);
            if is_excused { Ok("left out") } else { failure("the user's value has stayed") }
        } else if !has_value && !self.is_hidden(wrapped) {
            failure("the job lacks the value")
        } else if self.table == "defaults"
            && changed.contains(&field.to_string())
            && !LISTS.contains(field)
            && direct.get(*field) != plain.get(*field)
            && !self.follows_from_others(request)
        {
            failure("the default has beaten the user")
        } else {
            Ok("given")
        }
    }

    /// Whether the setting does not apply to such a job, or the job's record cannot show it.
    fn says_nothing_about(self, request: &Request, record: &Record) -> bool {
        let has_gpu = record.get("gpu").is_some_and(|it| it.contains("=gpu"));
        self.setting.entry.contains("-per-gpu") && !has_gpu
            || self.setting.field == "Requeue" && request.client != "sbatch"
            || self.setting.field == "WorkDir" && request.client == "salloc"
            || self.is_hidden(record)
    }

    /// Whether the record does not show the value even if the job has it.
    fn is_hidden(self, record: &Record) -> bool {
        match self.setting.field {
            "MailUser" => !record.contains_key("MailType"),
            // The CPUs of a node's tasks raise this minimum.
            "MinCPUsNode" => record["MinCPUsNode"].parse::<u32>().unwrap() > 8,
            _ => false,
        }
    }

    /// Whether Slurm itself has filled in the field, from other things that the user asked for.
    fn follows_from_others(self, request: &Request) -> bool {
        match self.setting.field {
            "MailUser" => !request.has(&["--mail-user"]),
            "MinCPUsNode" => !request.has(&["--mincpus", "ncpus="]),
            "JobName" => request.client == "salloc" && !request.has(&["-J", "--job-n"]),
            _ => false,
        }
    }
}

#[test]
fn generated_requests_under_each_value() {
    open_cluster();
    let (site, mut random, release) = (linked("slurm", ""), Rng::with_seed(1919), release());
    let rules = [Rule::all(PLAIN), Rule::all(SHAPING)];
    let record = |job: Held| fields(&job.record());
    Request::plain("").write_files(&site, "");
    let plain = record(Held::directly(&site, &Request::plain(""), "").unwrap());

    let (requests, mut accepted) = (requests_to_generate() * 2 / 3, 0);
    let (mut outcomes, mut given, mut wrong) = (BTreeMap::new(), BTreeSet::new(), Vec::new());
    for _ in 0..requests {
        let request = Request::generate(&mut random, release);
        request.write_files(&site, "");
        let Ok(direct) = Held::directly(&site, &request, "").map(record) else { continue };
        accepted += 1;
        // A held job's record has neither the nodes of a feature's count nor a licence per task
        // multiplied out. The jobs that run cover those requests.
        let is_clear = request.has_clear_size(release) && !request.has(&["*2", "license/"]);
        let rules = &rules[..if is_clear { 2 } else { 1 }];
        // The rules take turns, so that each is tried equally often.
        for rule in
            rules.iter().flat_map(|it| [2 * accepted, 2 * accepted + 1].map(|at| it[at % it.len()]))
        {
            // A value for memory may spell out srun's number of tasks.
            if !is_clear && request.client == "srun" && rule.setting.field == "memory" {
                continue;
            }
            rule.install(&site);
            let verdict = match Held::through_link(&site, &request).map(record) {
                Ok(wrapped) => rule.judge(&request, [&plain, &direct, &wrapped]),
                Err(printed) => rule.judge_refusal(&printed),
            };
            given.extend((verdict == Ok("given")).then_some(rule.setting.entry));
            match verdict {
                Ok(outcome) => *outcomes.entry(outcome).or_insert(0) += 1,
                Err(why) => wrong.push(format!("{}: {why}\n    {request}", rule.text())),
            }
        }
    }
    eprintln!("{accepted} of {requests} requests were accepted; the values were {outcomes:?}");
    assert!(wrong.is_empty(), "{} are wrong:\n{}", wrong.len(), wrong.join("\n"));
    assert!(outcomes["given"] > 4 * outcomes["refused"]);

    // Some values show only in a job that asks for mail or for GPUs, which chance may not bring.
    let request = Request::plain("--mail-type=END -n1 -G1");
    request.write_files(&site, "");
    let direct = record(Held::directly(&site, &request, "").unwrap());
    for rule in rules.iter().flatten().filter(|it| it.table == "set") {
        if !given.contains(rule.setting.entry) {
            rule.install(&site);
            let wrapped = record(Held::through_link(&site, &request).unwrap());
            let verdict = rule.judge(&request, [&plain, &direct, &wrapped]);
            assert_eq!(verdict, Ok("given"), "{}", rule.text());
        }
    }
}

#[test]
fn a_sites_dependency_joins_the_users() {
    open_cluster();
    let site = linked("slurm", "submit.set.option.dependency = 'afterany:${OTHER:-1}'");
    let submit = |call: &str| site.run(call).ok().stdout.trim().to_owned();
    let [one, other] = [(); 2].map(|()| submit(&by_hand("sbatch --parsable -H --wrap true")));
    let id = submit(&format!("OTHER={other} links/sbatch --parsable -d afterok:{one} --wrap true"));
    let conditions = records(&site, &id)[0]["Dependency"].replace("(unfulfilled)", "");
    cancel_all(&site);
    assert_eq!(conditions, format!("afterok:{one},afterany:{other}"));
}

#[test]
fn doctor_knows_which_generic_resources_exist() {
    open_cluster();
    let site = linked("slurm", "submit.defaults.resource.scratch = '1G'");
    site.run("hpcshim doctor -p links").ok().prints("0 errors");
    site.write("profile.toml", &(profile("slurm") + "submit.defaults.resource.Scratch = '1G'"));
    let report = site.run("hpcshim doctor --json -p links").exits(1).json();
    assert!(report["findings"].as_array().unwrap().iter().any(|it| it["check"] == "resource"));
}
