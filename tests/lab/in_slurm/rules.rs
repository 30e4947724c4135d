//! `[submit]` and `forward`, by what becomes of real jobs.

use super::{by_hand, cancel_all, job_output, licences_in_use, linked, profile, records, release};
use crate::{COUNTED_JOB, most_at_once};

#[test]
fn a_job_never_leaves_the_generation_that_it_asked_for() {
    let site = linked("node-generations", "");
    let pasted =
        "sbatch --parsable -N1 -n41 -C 'intel18&[intel14|intel16|intel18|(amr|acm)|nvf|nal|nif]'";
    // Bug 16259, which later releases have mended.
    if release() == 2205 {
        assert_eq!(
            job_output(&site, &by_hand(&format!("{pasted} --wrap 'echo $SLURMD_NODENAME'"))),
            "amr1\n"
        );
    }

    site.bash("sbatch -N1 -n41 -C intel18 --wrap true")
        .exits(1)
        .complains("Requested node configuration is not available");
    let node =
        job_output(&site, "sbatch --parsable -N1 -n40 -C intel18 --wrap 'echo $SLURMD_NODENAME'");
    assert!(node.starts_with("i18"), "{node}");
}

#[test]
fn all_nodes_of_a_job_share_one_choice_of_the_bracket() {
    let site = linked("node-generations", "");
    for (constraint, status) in
        [("intel14|intel16", 1), ("v100", 1), ("intel14|intel18", 0), ("amr|acm", 0)]
    {
        let words = format!("salloc -Q -I -N2 -C '{constraint}' true");
        site.bash(&by_hand(&words)).ok();
        site.bash(&words).exits(status);
    }
}

#[test]
fn the_sites_bracket_may_be_repeated_in_any_order() {
    let site = linked("slurm", "submit.constraint = '[intel18|amr|acm]'");
    for (options, status) in [
        ("-C '[acm|amr|intel18]' -N2", 0),
        ("-C '[amr|acm]' -N2", 1),
        ("-C '[nal|acm|amr|intel18]' -w amr1", 0),
        ("-C '[nal|acm|amr|intel18]' -w nal1", 1),
    ] {
        site.bash(&format!("salloc -Q -I {options} true")).exits(status);
    }
}

#[test]
fn a_licence_counts_however_it_is_asked_for() {
    let site = linked("slurm", "submit.licenses.clcgridworker = 1");
    let cases = [
        (2205, "-L clcgridworker"),
        (2605, "--resources=clcgridworker:1"),
        (2605, "-L 'other:1|clcgridworker:1'"),
    ];
    for (_, options) in cases.into_iter().filter(|(first, _)| *first <= release()) {
        assert_eq!(licences_in_use(&site, options), "1", "{options}");
    }
}

#[test]
fn every_client_of_the_release_gets_a_link() {
    let site = linked("slurm", "");
    let clients = site.list(&(crate::lab("LAB_PREFIX") + "/bin"));
    let links = site.list("links");
    assert!(clients.len() > 15 && clients.iter().all(|client| links.contains(client)), "{links:?}");
}

#[test]
fn no_preference_escapes_the_constraint() {
    let site = linked("slurm", "submit.constraint = 'v100'");
    for prefer in ["amr", ""] {
        let words = format!("-Q -I -N1 -w amr1 --prefer={prefer} true");
        site.bash(&by_hand(&format!("salloc -C v100 {words}"))).ok();
        site.bash(&format!("salloc {words}")).exits(1);
    }
}

#[test]
fn a_step_may_repeat_its_jobs_expression() {
    let site = linked("node-generations", "");
    let submission = "sbatch --parsable -C 'intel18&v100' --wrap \"srun -C 'intel18&v100' \
        printenv SLURMD_NODENAME; srun -C v100 echo again\"";
    assert_eq!(job_output(&site, submission), "i18v\nagain\n");
}

#[test]
fn four_licensed_jobs_run_two_at_a_time() {
    let site = linked("slurm", "submit.licenses.clcgridworker = 1");
    site.script("job.sh", COUNTED_JOB);
    site.bash("for i in 1 2 3 4; do sbatch -Q -L other <job.sh; done").ok();
    assert_eq!(most_at_once(&site), 2);
}

#[test]
fn forwarded_variables_pass_export_none_and_no_others_do() {
    let site = linked("slurm", "forward = 'A'");
    let print = "/bin/sh -c 'echo \"$A/$B\"'";
    site.script("job.sh", &format!("#SBATCH --export=NONE\n{print}"));
    assert!(job_output(&site, "A='a,b c' B=b sbatch --parsable job.sh").ends_with("a,b c/\n"));
    assert_eq!(site.bash(&format!("A=a B=b srun -Q --export=NONE {print}")).ok().stdout, "a/\n");
}

#[test]
fn each_default_reaches_the_controller() {
    let defaults = "partition = 'main', account = 'acct', time = 7, mem = '2G', \
        requeue = false, comment = 'note', mail-type = 'END', mail-user = 'me', \
        qos = 'normal', wckey = 'key'";
    let site = linked("slurm", &format!("submit.defaults = {{ {defaults} }}"));
    let record =
        records(&site, &site.bash("sbatch --parsable -H --wrap true").ok().stdout).remove(0);
    let values = ["Account", "TimeLimit", "MinMemoryNode", "Requeue", "Comment", "MailType"]
        .map(|key| &record[key]);
    assert_eq!(values, ["acct", "00:07:00", "2G", "0", "note", "END"]);
    site.bash("salloc -Q srun true && srun -Q --mem-per-cpu=10 --time-min=30 true").ok();
    cancel_all(&site);
}

#[test]
fn a_rule_changes_only_the_component_that_it_matched() {
    let site = linked(
        "slurm",
        "[[rule]]\nwhen.tasks = 2\nsubmit.set.time = 20\nsubmit.defaults.comment = 'two'",
    );
    for (first, second, times) in [
        ("-n2 -t 600", "-n1", ["00:20:00", "10:00:00"]),
        ("-n1 -t 600", "-n2", ["10:00:00", "00:20:00"]),
        ("-n2", "-n1 -t 5", ["00:20:00", "00:05:00"]),
    ] {
        site.script("job.sh", &format!("#SBATCH {first}\n#SBATCH hetjob\n#SBATCH {second}\ntrue"));
        for request in ["job.sh".into(), format!("{first} : {second} --wrap true")] {
            let call = site.bash(&format!("sbatch --parsable -H {request}"));
            let records = records(&site, &call.ok().stdout);
            assert_eq!([&records[0]["TimeLimit"], &records[1]["TimeLimit"]], times, "{request}");
            // Neither component can have a comment that the other lacks.
            assert!(records.iter().all(|record| !record.contains_key("Comment")), "{request}");
        }
    }
    cancel_all(&site);
}

#[test]
fn doctor_asks_the_controller() {
    let site = linked("node-generations", "licenses.clcgridworker = 2");
    site.run("hpcshim doctor -p links").ok().prints("0 errors").lacks("not checked");
    site.write(
        "profile.toml",
        &(profile("slurm")
            + "[submit]\nconstraint = 'intel99'\n\
        licenses = { other = 5, none = 1 }\ndefaults.partition = 'side'"),
    );
    site.run("hpcshim doctor -p links")
        .exits(1)
        .prints("no node has the feature intel99")
        .prints("the scheduler has 4 of other")
        .prints("the scheduler has no licence none")
        .prints("there is no partition side");
}
