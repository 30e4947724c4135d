//! Generated requests go to qsub directly, and through a link with one value of `set` or
//! `defaults`. The two jobs must differ by that value alone.

use fastrand::Rng;

use super::grammar::{self, one_of};
use super::policy::{RESOURCE_NAMES, profile, site_with};
use super::record::Record;
use super::request::{Request, id_and_warnings, real};
use crate::support::Site;
use crate::{eventually, requests_to_generate};

/// Each entry of a profile, and the option with which a user would ask for the same.
const VALUES: &[(&str, &str)] = &[
    ("queue = 'long'", "-q long"),
    ("partition = 'gpu'", "-q gpu"),
    ("account = 'site'", "-A site"),
    ("name = 'site'", "-N site"),
    ("time = '2h'", "-l h_rt=7200"),
    ("time = '48::'", "-l h_rt=48::"),
    ("time = '5400s'", "-l h_rt=5400"),
    ("time = 'unlimited'", "-l h_rt=INFINITY"),
    ("mem = '4G'", "-l mem_free=4G"),
    ("mem-per-cpu = '1536M'", "-l mem_free=1.5G"),
    ("requeue = true", "-r y"),
    ("requeue = false", "-r n"),
    ("mail-user = 'all@site'", "-M all@site"),
    ("mail-type = 'END,FAIL'", "-m ea"),
    ("mail-type = 'NONE'", "-m n"),
    ("qos = 'high'", ""),
    ("wckey = 'key'", ""),
    ("comment = 'text'", ""),
    ("option.ac = 'site=1'", "-ac site=1"),
    ("option.hold_jid = 'first'", "-hold_jid first"),
    ("option.hold_jid_ad = 'first'", "-hold_jid_ad first"),
    ("option.tc = 3", "-tc 3"),
    ("option.masterq = 'long'", "-masterq long"),
    ("option.pe = 'smp 5'", "-pe smp 5"),
    ("option.cwd = true", "-cwd"),
    ("option.wd = '/usr'", "-wd /usr"),
    ("option.o = 'site'", "-o site"),
    ("option.e = 'site'", "-e site"),
    ("option.i = 'site'", "-i site"),
    ("option.S = '/bin/dash'", "-S /bin/dash"),
    ("option.j = 'y'", "-j y"),
    ("option.R = 'y'", "-R y"),
    ("option.p = '-9'", "-p -9"),
    ("option.js = 7", "-js 7"),
    ("option.a = 203501010000", "-a 203501010000"),
    ("option.notify = true", "-notify"),
    ("option.binding = 'pe linear:3'", "-binding pe linear:3"),
    ("option.display = 'host:0'", ""),
    ("resource.gpu = 1", "-l gpu=1"),
    ("resource.ng = 1", "-l gpu=1"),
    ("resource.card = 1", "-l card=1"),
    ("resource.jobmem = '1g'", "-l jobmem=1g"),
    ("resource.h_vmem = '8G'", "-l h_vmem=8G"),
    ("resource.vf = '2G'", "-l virtual_free=2G"),
    ("resource.virtual_free = 500", "-l virtual_free=500"),
    ("resource.s_rt = 600", "-l s_rt=600"),
    ("resource.arch = 'lx-*'", "-l arch=lx-*"),
    ("resource.qname = 'long'", "-l qname=long"),
];

/// The options whose values a file can add to, so that `set` may have to refuse.
const MAY_BE_REFUSED: [&str; 4] = ["-q", "-masterq", "-M", "-o"];

/// What one value does to a job that lacks it, as the master itself records that.
struct Effect {
    option: &'static str,
    attributes: Vec<(String, Option<String>)>,
}

impl Effect {
    fn of(site: &Site, words: &'static str) -> Self {
        let [without, with] = ["", words].map(|words| {
            let start = "-terse -h -t 1-2 -pe smp 2";
            let call = site.run(&format!("{} {start} {words} -b y true", real("qsub")));
            Record::take(site, id_and_warnings(call.exits(0)).0)
        });
        let mut keys = with.differing_keys(&without);
        let option = words.split(' ').next().unwrap();
        keys.extend((option == "-m").then_some("mail_options"));
        keys.extend((option == "-pe").then_some("pe"));
        let attributes = keys.into_iter().map(|key| (key.into(), with.get(key).map(String::from)));
        Self { option, attributes: attributes.collect() }
    }

    /// Whether the user has asked for this thing, or for one that a default must give way to.
    fn is_beaten(&self, request: &Request, job: &Record) -> bool {
        let has_any = |keys: &[&str]| keys.iter().any(|key| job.get(key).is_some());
        let attribute = self.attributes.first().map_or("", |(key, _)| key);
        match (self.option, attribute) {
            ("-q" | "-masterq", _) | (_, "l qname")
                if has_any(&["soft_queue_list", "soft qname"]) =>
            {
                true
            }
            ("-q", _) => has_any(&["hard_queue_list", "master_hard_queue_list", "l qname"]),
            ("-masterq", _) | (_, "l qname") => has_any(&[attribute, "hard_queue_list"]),
            (_, "l h_rt" | "l s_rt") => has_any(&["l h_rt", "l s_rt"]),
            (_, "l h_vmem") => has_any(&["l h_vmem", "l s_vmem"]),
            ("-l", _) => has_any(&[attribute]),
            ("-ac", _) => {
                has_any(&[attribute]) || ["-dc", "-sc"].iter().any(|it| request.has_option(it))
            }
            ("-cwd" | "-wd", _) => has_any(&["cwd"]),
            ("-hold_jid", _) => false,
            (option, _) => request.has_option(option),
        }
    }

    fn applied_to(&self, job: &Record) -> Record {
        let mut job = job.clone();
        match self.option {
            "-tc" | "-hold_jid_ad" if !job.is_array() => return job,
            "-masterq" if job.get("pe").is_none() => return job,
            "-hold_jid" if job.get("jid_request_list").is_some_and(|it| it.contains("first")) => {
                return job;
            }
            // The grammar has no other value for it.
            "-hold_jid_ad" if job.get("ja_ad_request_list").is_some() => return job,
            "-q" => {
                let queue = self.attributes[0].1.as_ref();
                job.0.retain(|key, own| key != "master_hard_queue_list" || Some(&*own) == queue);
            }
            _ => {}
        }
        for (key, value) in &self.attributes {
            let own = job.0.remove(key).filter(|_| self.option == "-hold_jid");
            let parts: Vec<_> = own.into_iter().chain(value.clone()).collect();
            job.0.extend(value.is_some().then(|| (key.clone(), parts.join(" "))));
        }
        job
    }
}

fn write_profile(site: &Site, table: &str, entry: &str) {
    site.write("profile.toml", &profile(&format!("{RESOURCE_NAMES}\nsubmit.{table}.{entry}")));
}

#[test]
fn generated_requests() {
    let (site, mut random) = (site_with(|_| ""), Rng::with_seed(1919));
    let effects: Vec<_> = VALUES.iter().map(|(_, words)| Effect::of(&site, words)).collect();
    let (requests, mut accepted, mut refused) = (2 * requests_to_generate(), 0, 0);
    let mut wrong = Vec::new();
    for index in 0..requests {
        let ((entry, words), effect) =
            (VALUES[index % VALUES.len()], &effects[index % VALUES.len()]);
        // Some options are the user's own request for the same thing, which is rare otherwise.
        let about_the_same = |random: &mut Rng| {
            let is_related = |option: &String| option.contains(&format!("{} ", effect.option));
            let tries = if random.u8(..4) == 0 { 60 } else { 0 };
            let related = (0..tries).map(|_| grammar::option(random)).find(is_related);
            match related.unwrap_or_else(|| grammar::option(random)) {
                _ if !words.is_empty() && random.u8(..12) == 0 => words.into(),
                option => option,
            }
        };
        let request = Request::generate(&site, &mut random, about_the_same);
        let direct = request.direct(&site, "-h");
        if !direct.status.success() {
            continue;
        }
        accepted += 1;
        let (id, warnings) = id_and_warnings(&direct);
        let job = Record::take(&site, id);
        // Memory for each node cannot be divided among slots whose nodes are unknown.
        let is_inexact = entry.starts_with("mem =") && job.slots() != (1.0, 1.0);
        for table in ["set", "defaults"] {
            write_profile(&site, table, entry);
            let wrapped = request.wrapped(&site, "-h");
            let mut problems = Vec::new();
            if wrapped.status.success() {
                let (id, own_warnings) = id_and_warnings(&wrapped);
                let stays = table == "defaults" && (is_inexact || effect.is_beaten(&request, &job));
                let expected = if stays { job.clone() } else { effect.applied_to(&job) };
                problems = Record::take(&site, id).differences(&expected);
                let is_new =
                    |line: &&str| !warnings.contains(line) && !direct.stderr.contains(line);
                let output = own_warnings.lines().chain(wrapped.stderr.lines());
                let is_known = |line: &&str| {
                    line.contains("has already been set") && request.may_clear_options_file()
                };
                problems.extend(output.filter(|it| is_new(it) && !is_known(it)).map(String::from));
            } else if table == "set"
                && wrapped.stderr.starts_with("hpcshim: ")
                && (is_inexact
                    || MAY_BE_REFUSED.contains(&effect.option) && wrapped.stderr.contains("keep")
                    || wrapped.stderr.contains("(from a -@ file)"))
            {
                refused += 1;
            } else {
                problems.push(wrapped.stderr);
            }
            if !problems.is_empty() {
                wrong.push(format!("{table}.{entry}: {}: {request}", problems.join("; ")));
            }
        }
    }
    eprintln!(
        "{accepted} of {requests} requests were accepted; of twice as many wrapped calls, \
         {refused} were refused and {} disagree",
        wrong.len()
    );
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(accepted * 2 > requests && refused * 10 < accepted);
}

/// Options with which a job still starts at once, and ends well.
const RUNNABLE: &str = "-t 1:3; -t 2-7:2; -t 4,5; -t 3; -pe smp 2; -pe s* 1-3; -q g*|long; \
    -soft -q long -hard; -l h_rt=0:10:0; -l mf=1M; -N one; -m b; -r y; -cwd; -@ more; -clear";
const RUNNABLE_VALUES: &str = "queue = 'long'; time = '2h'; mem-per-cpu = '2M'; requeue = true; \
    name = 'site'; mail-type = 'END'; option.tc = 2; option.pe = 'smp 2'; option.cwd = true; \
    option.hold_jid = 'none'; option.hold_jid_ad = 'none'; option.j = 'y'; resource.card = 1";

#[test]
fn a_value_does_not_change_how_often_the_program_starts() {
    let (site, mut random) = (site_with(|_| ""), Rng::with_seed(29));
    let mut pairs = Vec::new();
    for _ in 0..requests_to_generate().div_ceil(20) {
        let entry = one_of(&mut random, RUNNABLE_VALUES);
        write_profile(&site, &one_of(&mut random, "set; defaults"), &entry);
        let request = Request::generate(&site, &mut random, |random| one_of(random, RUNNABLE));
        let quiet = "-o /dev/null -e /dev/null";
        let calls = [request.direct(&site, quiet), request.wrapped(&site, quiet)];
        if calls[1].stderr.contains("(from a -@ file)") {
            continue;
        }
        let ids = calls.each_ref().map(|call| id_and_warnings(call.exits(0)).0.to_owned());
        pairs.push((ids, format!("{entry}: {request}")));
    }
    // Each job has its own deadline, so that their number does not matter.
    for id in pairs.iter().flat_map(|(ids, _)| ids) {
        eventually("a job", || !site.run(&format!("{} -j {id}", real("qstat"))).status.success());
    }
    let starts = site.read("starts");
    for (ids, case) in &pairs {
        let [direct, wrapped] =
            ids.each_ref().map(|id| starts.lines().filter(|it| it == id).count());
        assert!(direct > 0 && wrapped == direct, "{wrapped} starts, not {direct}, for {case}");
    }
    eprintln!("{} pairs of jobs started {} programs", pairs.len(), starts.lines().count());
}

#[test]
fn an_interactive_client_gets_no_option_that_it_rejects() {
    let site = site_with(|_| "");
    for entry in VALUES.iter().map(|(entry, _)| entry).chain(&["option.r = 'y'", "option.V = true"])
    {
        write_profile(&site, "defaults", entry);
        for call in ["qrsh -verify true", "qrsh -verify", "qlogin -verify", "qsh -verify"] {
            let direct = site.run(&format!("DISPLAY=host:0 {}", real(call)));
            let wrapped = site.run(&format!("DISPLAY=host:0 links/{call}"));
            assert_eq!(
                (wrapped.status, &wrapped.stderr),
                (direct.status, &direct.stderr),
                "{entry}"
            );
            direct.exits(0);
        }
    }
}
