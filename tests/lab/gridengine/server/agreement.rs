//! Generated requests and policies give the same verdict and the same job, through a link to a
//! plain qmaster as directly to one with the hook.

use fastrand::Rng;

use super::super::grammar::{self, one_of};
use super::super::policy::as_manager;
use super::super::record::Record;
use super::super::request::{Request, id_and_warnings};
use super::hook::{Hook, policy, user};
use crate::faults::PROFILE;
use crate::support::{Outcome, Site};
use crate::{lab, requests_to_generate};

const TESTS: &str = "queue = 'gpu'; queue = false; queue = { all = 'long' }; time = '> 30s'; \
    time = false; account = 'chem'; account = false; name = 'one'; name = false; tasks = '> 3'; \
    cpus = 1; nodes = 1; gpus = true; gpus = '> 20'; mem = '> 40k'; mem-total = '> 1M'; \
    mem-per-cpu = false; array = '> 3'; array = '> 1'; exclusive = true; \
    interactive = false; script.args = 2; script.args = 0; workdir = '/tmp'; workdir = '*/site*'; \
    user = 'griduser'; group = 'griduser'; resource.arch = 'lx*'; resource.h_vmem = true; \
    resource.gpu = '> 9'; resource.vf = '> 1k'; option.pe = 'smp'; \
    option.masterq = true; option.tc = true; option.notify = true; option.hold_jid = 'y'; \
    option.ac = 'a=1'; option.S = true; option.e = 'd'; option.h = true";
const VALUES: &str = "queue = 'long'; queue = 'gpu,all.q'; account = 'site'; name = 'site'; \
    time = '2h'; time = 'unlimited'; mem = '4G'; mem-per-cpu = '1536M'; resource.gpu = 1; \
    resource.card = 1; resource.h_vmem = '8G'; resource.vf = '2G'; resource.arch = 'lx-*'; \
    resource.qname = 'long'; option.hold_jid = 'first'; option.hold_jid_ad = 'first'; \
    option.tc = 3; option.masterq = 'long'; option.wd = '/usr'; option.o = 'site'; \
    option.e = 'a b'; option.i = 'site'; option.S = '/bin/dash'; option.notify = true";
const ONLY_FOR_SET: &str = "mail-user = 'all@site'; mail-type = 'END,FAIL'; mail-type = 'NONE'; \
    option.ac = 'site=1'; option.j = 'y'; option.j = 'no'; option.R = 'y'; option.p = '-9'; \
    option.js = 7";

/// A refusal by a link alone. It cannot take an option out of a file, as the server can.
const ABOUT_FILES: [&str; 2] = ["Grid Engine would keep -", "an option that is given twice"];

/// A job, or the message with which it was refused.
type Verdict = Result<Record, String>;

fn generate_policy(random: &mut Rng) -> String {
    let mut text = one_of(random, "; submit.licenses.clcgridworker = 1") + "\n";
    for index in 0..random.usize(1..=4) {
        let action = match random.u8(..10) {
            0 | 1 => format!("refuse = 'Rule {index}.'"),
            2..=4 => format!("submit.set.{}", one_of(random, VALUES)),
            5 => format!("submit.set.{}", one_of(random, ONLY_FOR_SET)),
            6 => "submit.licenses.card = 2".into(),
            _ => format!("submit.defaults.{}", one_of(random, VALUES)),
        };
        let (kind, test) = (one_of(random, "when; unless"), one_of(random, TESTS));
        text += &format!("[[rule]]\nname = 'Rule {index}.'\n{kind} = {{ {test} }}\n{action}\n");
    }
    policy(&text)
}

/// Writes the files of one case. The same number gives the same case again.
fn generate(site: &Site, number: usize) -> (Request, String) {
    let mut random = Rng::with_seed(2100 + number as u64);
    let option = |random: &mut Rng| match random.u8(..12) {
        0 => one_of(random, "-t 2-9:3; -t 1-4 -tc 2; -l clcgw=2; -l clcgridworker=0"),
        _ => grammar::option(random),
    };
    (Request::generate(site, &mut random, option), generate_policy(&mut random))
}

fn verdict(site: &Site, call: &Outcome) -> Verdict {
    match call.status.success() {
        true => Ok(Record::take(site, id_and_warnings(call).0)),
        false => Err(call.stderr.clone()),
    }
}

/// Returns the rule that has refused a job, or else whether hpcshim or qmaster has.
fn cause(message: &str) -> &str {
    let other = if message.contains("hpcshim: ") { "a conflict" } else { "qmaster" };
    message.find("Rule ").map_or(other, |start| &message[start..start + 7])
}

/// Returns a case for `hpcshim test` that expects what the real qmaster has done.
fn case_for(request: &Request, verdict: &Verdict, site: &Site) -> Option<String> {
    let (call, script) = request.without_files("-h")?;
    let expected = match verdict.as_ref().map_err(|message| cause(message)) {
        Err("qmaster") => return None,
        Err("a conflict") => "refused = true".into(),
        Err(rule) => format!("refused = '{rule}'"),
        Ok(job) => {
            let or_false =
                |value: Option<&str>| value.map_or("false".into(), |it| format!("'{it}'"));
            let account = or_false(job.get("account").filter(|&account| account != "sge"));
            let has_time = job.get("l h_rt").or(job.get("l s_rt")).is_some_and(|it| it != "0");
            let workdir = job.get("cwd").map_or(String::new(), |it| format!(", workdir = '{it}'"));
            format!(
                "gets = {{ account = {account}, time = {has_time}, tasks = {}{workdir} }}",
                job.slots().0
            )
        }
    };
    let cwd = site.fill("@/");
    Some(format!(
        "[[test]]\nname = 'case'\nvia = 'server'\nrun = {call:?}\nscript = {script:?}\n\
         user = 'griduser'\ngroups = ['griduser']\ncwd = '{cwd}'\nenv.HOME = '{}'\n{expected}",
        lab("LAB_TMP")
    ))
}

#[test]
fn generated_requests_and_policies() {
    let (site, cases) = (user(), requests_to_generate() / 2);
    let through_link = |number| {
        let (request, policy) = generate(&site, number);
        // qmaster rejects an invalid request before it asks the hook, whatever that would change.
        request.direct(&site, "-h").status.success().then(|| {
            site.write("profile.toml", &policy);
            (number, verdict(&site, &request.wrapped(&site, "-h")))
        })
    };
    let expected: Vec<_> = (0..cases).filter_map(through_link).collect();
    as_manager("qdel -u '*'");

    let hook = Hook::install("", "refuse");
    let (mut accepted, mut refused, mut arrays, mut tested, mut wrong) = (0, 0, 0, 0, Vec::new());
    for (number, expected) in expected {
        let (request, policy) = generate(&site, number);
        hook.files.replace_profile(&policy);
        let actual = verdict(&site, &request.direct(&site, "-h"));
        let test = case_for(&request, &actual, &site).map(|case| {
            hook.files.site.write("cases.toml", &case);
            hook.files.site.run(&format!("hpcshim test -p {PROFILE} cases.toml"))
        });
        tested += usize::from(test.is_some());
        let mut problems = match (actual, expected) {
            (_, Err(link)) if ABOUT_FILES.iter().any(|text| link.contains(text)) => Vec::new(),
            // qmaster tells the hook of `-t 1` as of a job that is no array.
            (_, Ok(link)) if link.is_array() && link.get("ja_structure") == Some("1 1 1") => {
                Vec::new()
            }
            (Ok(job), Ok(expected)) => {
                accepted += 1;
                arrays += usize::from(job.is_array());
                job.differences(&expected)
            }
            (Err(server), Err(link)) if cause(&server) == cause(&link) => {
                refused += 1;
                Vec::new()
            }
            (server, link) => vec![format!("server: {:?}, link: {:?}", server.err(), link.err())],
        };
        let failed = test.filter(|test| !test.status.success());
        problems.extend(failed.map(|test| format!("test: {}{}", test.stdout, test.stderr)));
        if !problems.is_empty() {
            let rules = policy.split_once("}\n").unwrap().1;
            wrong.push(format!("{number}: {}\n{request}\n{rules}", problems.join("; ")));
        }
    }
    eprintln!("of {cases}: {accepted} accepted, with {arrays} arrays, and {refused} refused");
    eprintln!("`hpcshim test` was given {tested}");
    assert!(wrong.is_empty(), "{} cases differ:\n{}", wrong.len(), wrong.join("\n"));
    assert!(accepted * 3 > cases && refused * 20 > cases && arrays > 0 && tested * 5 > cases);
}
