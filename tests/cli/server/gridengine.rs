//! Grid Engine's verifier. The lab has the real qmaster. Here are the cases that it cannot make.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::support::{Outcome, Site};

const HEADER: &str = "PARAM VERSION 1.0\nPARAM USER ana\nPARAM CMDNAME job.sh\nPARAM A sge\n";

fn site(settings: &str) -> Site {
    let site = Site::new();
    site.write("profile.toml", &format!("preset = 'gridengine'\n{settings}"));
    site
}

fn judge(site: &Site, parameters: &str) -> Outcome {
    let job = format!("hpcshim-jsv 1\n{HEADER}{parameters}BEGIN\n");
    site.feed("hpcshim judge gridengine @/profile.toml", job)
}

/// Prints the script for this profile, and holds the dialogue of `run_script` with it.
fn dialogue(site: &Site, profile: &str, first: &str, second: &str) -> String {
    site.write_bytes("jsv", &site.run_with("hpcshim enforce -p", &[profile]).exits(0).bytes);
    run_script(site, first, second)
}

/// Runs the site's `jsv`, and answers its first and its second STARTED. Returns what it has written
/// to either output, up to the line that follows.
pub fn run_script(site: &Site, first: &str, second: &str) -> String {
    let mut command = site.command("PATH=/usr/bin:/bin TMOUT=0.001 sh -c 'exec bash jsv 2>&1'");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (child.stdin.take().unwrap(), String::new());
    let mut lines = BufReader::new(child.stdout.take().unwrap());
    for (text, last) in [("START\n", "STARTED\n"), (first, "STARTED\n"), (second, "\n")] {
        input.write_all(text.as_bytes()).unwrap();
        let start = output.len();
        while !output[start..].ends_with(last) {
            assert!(lines.read_line(&mut output).unwrap() > 0, "{output}");
        }
    }
    drop(input);
    child.wait().unwrap();
    output
}

#[test]
fn the_script_takes_any_path_and_holds_the_dialogue() {
    let (site, profile) = (site(""), "it's $(a)\n\"b\" *.toml");
    site.write(profile, "preset = 'gridengine'\nsubmit.defaults.queue = 'long'");
    let job = format!("{HEADER}BEGIN\n");
    let expected = "SEND ENV\nSTARTED\nPARAM q_hard long\nSTARTED\nRESULT STATE CORRECT\n";
    assert_eq!(dialogue(&site, profile, &job, &job), expected);
}

/// A busy qmaster may pause after a value that ends in the line BEGIN.
#[test]
fn a_job_whose_rest_comes_late_gets_no_result() {
    let first = format!("{HEADER}PARAM cwd /\nBEGIN\n");
    let output = dialogue(&site(""), "profile.toml", &first, "PARAM N a\nBEGIN\n");
    assert!(!output.contains("RESULT") && output.contains("the line BEGIN"), "{output}");
}

#[test]
fn the_answer_has_what_has_changed_and_what_a_text_could_forge() {
    let site = site("submit.set = { time = '1h', mail-type = 'END' }\nsubmit.licenses.clc = 1");
    let job = "PARAM cwd /a  b\nPARAM l_hard h_rt=5,arch=x\nPARAM N n\nPARAM o /a\nPARAM P p\n";
    let expected = "hpcshim-jsv 1\nPARAM P p\nPARAM l_hard arch=x,h_rt=1:00:00,clc=1\nPARAM m e\n\
        RESULT STATE CORRECT\n";
    assert_eq!(judge(&site, job).ok().stdout, expected);
}

/// The parameters are those of Open Cluster Scheduler's source, in libs/sgeobj/sge_jsv_script.cc.
#[test]
fn requests_for_the_master_task_and_for_the_others_count() {
    let site = site("[[rule]]\nwhen.time = '> 1h'\nsubmit.set = { time = '1h', queue = 'short' }");
    let job = "PARAM master_l_hard h_rt=5\nPARAM slave_l_hard h_rt=9000\nPARAM slave_q_hard long\n";
    let answer = judge(&site, job);
    answer.ok().prints("PARAM slave_l_hard h_rt=1:00:00\n").prints("PARAM slave_q_hard\n");
    answer.prints("PARAM q_hard short\n").lacks("PARAM l_hard");
}

#[test]
fn a_value_that_qmaster_could_not_parse_is_never_sent() {
    for value in ["p = 9999", "tc = '08'", "j = 'maybe'", "ac = '=a'", "o = 'two  spaces'"] {
        let site = site(&format!("submit.set.option.{value}"));
        judge(&site, "PARAM t_min 1\nPARAM t_max 2\n").ok().prints("REJECT").lacks("PARAM");
    }
}

#[test]
fn another_format_is_a_fault() {
    let job = format!("hpcshim-jsv 2\n{HEADER}BEGIN\n");
    site("").feed("hpcshim judge gridengine @/profile.toml", job).exits(1).complains("not a job");
}

#[test]
fn enforce_names_what_qmaster_does_not_tell_or_take() {
    let site = site(
        "submit.set = { requeue = true, mail-type = 'END' }
         submit.defaults = { mail-user = 'a@b', option.pe = 'smp 2' }
         [[rule]]\nwhen.max-nodes = '> 4'\nrefuse = 'a'
         [[rule]]\nwhen.option.R = 'y'\nrefuse = 'b'
         [[rule]]\nwhen = { option.P = 'c', interactive = true }\nrefuse = 'c'",
    );
    let call = site.run("hpcshim enforce -p profile.toml");
    for named in ["jsv_url", "requeue", "mail-user", "option.pe", "max-nodes", "option.R"] {
        call.exits(0).complains(named);
    }
    assert!(["mail-type", "option.P", "interactive"].iter().all(|it| !call.stderr.contains(it)));
}
