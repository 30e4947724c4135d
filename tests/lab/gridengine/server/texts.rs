//! A user's text stays text, although qmaster passes it on without encoding its newlines.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::super::record::Record;
use super::super::request::real;
use super::hook::{Hook, policy, submit, user};
use crate::support::Site;

const LICENCE: &str = "submit.licenses.clcgridworker = 1";
const RULES: &str = "[[rule]]\nwhen = { user = 'griduser', time = false }\nrefuse = 'Give a time.'";

/// Returns qstat's bytes about a job, without the lines that differ between any two jobs.
fn shown(site: &Site, id: &str) -> Vec<u8> {
    let all = site.run(&format!("{} -j {}", real("qstat"), id.trim())).ok().bytes.clone();
    let varying = ["job_number", "exec_file", "submission_time", "hard resource_list"];
    let is_kept = |line: &&[u8]| !varying.iter().any(|start| line.starts_with(start.as_bytes()));
    let lines = all.split_inclusive(|&byte| byte == b'\n');
    let lines = lines.take_while(|line| !line.starts_with(b"scheduling info"));
    lines.filter(is_kept).flatten().copied().collect()
}

#[test]
fn awkward_texts_arrive_unchanged() {
    let (site, long) = (user(), "x".repeat(100_000));
    let command = site.fill("$(touch @/ran)`touch @/ran`");
    let texts: [&[u8]; 8] = [
        b"'one'\"two\"\\",
        b"%s%n%s",
        b"$(x)`y`;$HOME",
        command.as_bytes(),
        b"one\ntwo\n\nQUIT\nSTART\nRESULT STATE ACCEPT",
        b"  \t*  ",
        b"\xff\xfe\x01",
        long.as_bytes(),
    ];
    let call = |place: &str, text: &[u8]| {
        let start = match place {
            "-wd" | "-o" => "/",
            "-ac" | "-v" => "a=",
            _ => "a",
        };
        let text = [start.as_bytes(), text].concat();
        let (front, back) = if place.is_empty() { ("-b y true", "") } else { (place, "-b y true") };
        let words = [OsStr::from_bytes(&text)].into_iter();
        let words: Vec<_> = words.chain(back.split_whitespace().map(OsStr::new)).collect();
        site.run_with(&format!("{} -terse -h {front}", real("qsub")), &words)
    };
    let cases = ["", "-N", "-A", "-wd", "-o", "-ac", "-v"].map(|it| texts.map(|text| (it, text)));
    let cases = cases.as_flattened();
    let without: Vec<_> = cases.iter().map(|(place, text)| call(place, text)).collect();

    let _hook = Hook::install(LICENCE, "accept");
    let mut accepted = 0;
    for ((place, text), without) in cases.iter().zip(without) {
        let case = format!("{place} {}", text[..text.len().min(60)].escape_ascii());
        let with = call(place, text);
        assert_eq!((with.status, &with.stderr), (without.status, &without.stderr), "{case}");
        if with.status.success() {
            assert!(shown(&site, &with.stdout) == shown(&site, &without.stdout), "{case}");
            let job = site.run(&format!("{} -j {}", real("qstat"), with.stdout));
            job.prints("clcgridworker=1");
            accepted += 1;
        }
    }
    eprintln!("qmaster took {accepted} of {} texts", cases.len());
    assert!(accepted * 2 > cases.len());
    assert!(!site.path("ran").exists());
}

#[test]
fn the_rules_see_a_text_as_it_is_and_can_hand_it_on() {
    let rules = "[[rule]]\nwhen.workdir = \"/a\\n  b\"\nrefuse = \"Not %s\\nthere.\"
        [[rule]]\nsubmit.set.option.wd = '${{ workdir }}/work'";
    let (hook, site) = (Hook::install(rules, "accept"), user());
    submit(&site, &["-wd", "/a\n  b"]).exits(1).complains("Not %s there.");
    let id = submit(&site, &["-wd", "/$(x) %s;`y`"]).ok().stdout.clone();
    assert_eq!(Record::take(&site, id.trim()).get("cwd"), Some("/$(x) %s;`y`/work"));
    submit(&site, &["-wd", "/a\nRESULT STATE ACCEPT"]).exits(1).complains("newline");

    let message = format!("[[rule]]\nrefuse = 'Long{}'", "é".repeat(20_000));
    hook.files.replace_profile(&policy(&message));
    submit(&site, &[""; 0]).exits(1).complains("Longéé");
}

#[test]
fn a_line_of_the_protocol_in_a_text_gets_round_no_rule() {
    let (_hook, site) = (Hook::install(&format!("{LICENCE}\n{RULES}"), "accept"), user());
    let rest = "PARAM l_hard h_rt=5,clcgridworker=1";
    for (option, text, message) in [
        ("-wd", "/\nPARAM USER root".into(), "its parameter USER"),
        ("-v", "a\nPARAM USER root".into(), "its parameter USER"),
        ("-ac", format!("a=\n{rest}"), "its parameter A"),
        ("-wd", "/\nENV ADD a b".into(), "its parameter"),
        ("-wd", "/\nPARAM tc x".into(), "tc cannot be x"),
        ("-o", "/\nPARAM pe_min 9".into(), "no valid range"),
        ("-wd", format!("/\n{rest}\nBEGIN"), "the line BEGIN"),
        ("-wd", format!("/\n{rest}\nBEGIN\nSTART\nPARAM USER root\nBEGIN"), "the line BEGIN"),
        ("-wd", "/\nBEGIN\nQUIT".into(), "the line BEGIN"),
    ] {
        submit(&site, &[option, &text]).exits(1).complains(message);
        // Each worker thread has a copy of the script, and none may have lost its place.
        for _ in 0..2 {
            submit(&site, &[""; 0]).exits(1).complains("Give a time.");
        }
    }
    // Here qmaster sends the very bytes of a job with that request, so the job gets the request.
    let forged = ["-i", "/dev/null\nPARAM l_hard h_rt=5", "-o", "/dev/null\nPARAM q_hard long"];
    let id = submit(&site, &forged).ok().stdout.clone();
    let job = Record::take(&site, id.trim());
    assert_eq!([job.get("l h_rt"), job.get("l clcgridworker")], [Some("5"), Some("1")]);
    assert_eq!(job.get("hard_queue_list"), Some("long"));
}

#[test]
fn a_huge_job_causes_no_fault_that_would_let_it_in() {
    let (_hook, site) = (Hook::install(RULES, "accept"), user());
    let qsub = format!("{} -h -b y true", real("qsub"));
    site.run_with(&qsub, &vec!["x"; 10_000]).exits(1).complains("Give a time.");
    site.run_with(&qsub, &vec!["x".repeat(100_000); 11]).exits(1).complains("larger than 1 MiB");
    let queues: Vec<_> = (0..1000).map(|index| format!("*|q{index}")).collect();
    submit(&site, &["-q", &queues.join(",")]).exits(1).complains("longer than 4000 bytes");
}
