//! `replay --sacct`: exports as people keep them. The lab compares verdicts with a real slurmdbd.

use serde_json::{Value, json};

use crate::shared::rules;
use crate::support::{Outcome, Site};

const COLUMNS: &str = "JobID|User|JobName|Partition|Timelimit|ReqMem|ReqTRES";
const ROWS: [&str; 3] = [
    "1|ana|fit|main|2-00:00:00|8G|cpu=4,mem=8G,node=1",
    "2|bo|train|gpu|01:00:00|1G|cpu=2,gres/gpu=2,mem=1G,node=1",
    "3|bo|idle|gpu|00:10:00|1G|cpu=1,mem=1G,node=1",
];
const POLICY: &str = "when = { time = '> 1d' }; refuse = 'no' | \
    when = { queue = 'gpu', gpus = false }; refuse = 'no' | \
    when = { user = 'ana', mem-total = '> 4G' }; refuse = 'no'";

fn replay(policy: &str, options: &str, export: impl AsRef<[u8]>) -> Outcome {
    let site = Site::new();
    site.write("new.toml", &format!("preset = 'slurm'\nbin = '/nowhere'\n{}", rules(policy)));
    site.write_bytes("export", export.as_ref());
    site.run(&format!("hpcshim replay --sacct -p new.toml {options} export"))
}

fn export(header: &str, rows: &[&str]) -> String {
    [header].iter().chain(rows).map(|line| format!("{line}\n")).collect()
}

/// The numbers of calls, refused, unknown and damaged, and what each rule would refuse by itself.
fn numbers(report: &Value) -> Value {
    let each = report["rules"].as_array().unwrap().iter().map(|rule| &rule["would_refuse"]);
    let totals = ["calls", "refused", "unknown", "damaged"].map(|field| &report[field]);
    json!([totals, each.collect::<Vec<_>>()])
}

/// Returns the outcome of an export's only call under one rule, and the columns that it lacks.
fn verdict(rule: &str, export: &str) -> String {
    let rule = if rule.contains("; ") {
        rule.into()
    } else {
        format!("when = {{ {rule} }}; refuse = 'no'")
    };
    let report = replay(&rule, "--json", export).json();
    assert_eq!(report["calls"], 1, "{export}");
    let outcome = ["refused", "changed", "same", "unknown"].into_iter().find(|it| report[it] == 1);
    let columns = report["gaps"].as_array().unwrap().iter().filter_map(|it| it["column"].as_str());
    outcome.into_iter().chain(columns).collect::<Vec<_>>().join(" ")
}

#[test]
fn every_form_of_an_export_gives_the_same_report() {
    let plain = export(COLUMNS, &ROWS);
    let each_line = |edit: &dyn Fn(Vec<&str>) -> String| -> String {
        plain.lines().map(|line| edit(line.split('|').collect()) + "\n").collect()
    };
    let name_last = each_line(&|mut it| {
        it[2..].rotate_left(1);
        it.join("|")
    });
    let name_first = each_line(&|mut it| {
        it[..3].rotate_right(1);
        it.join("|")
    });
    let quoted = each_line(&|it| format!("\"{}\"", it.join("\",\"")));
    let without_header = |text: &str| text.split_once('\n').unwrap().1.to_owned();
    let names = format!("--columns {}", COLUMNS.to_lowercase().replace('|', ","));
    let mut cases = vec![
        ("", plain.replace('\n', "|\n")),
        ("", format!("\u{feff}{}", plain.replace('\n', "\r\n"))),
        ("", format!("Jobs of 2026\n\n{plain}||||||\n\n")),
        ("", plain.trim_end().into()),
        ("", plain.replace("\n2|", "\n1.batch||batch||||\n1.0||a|b||||\n2|")),
        ("", export(COLUMNS, &ROWS[..2]) + &export(COLUMNS, &ROWS[1..])),
        ("", quoted.replace("fit", "a \"\"b\"\",\nc").replace('\n', "\r\n")),
        ("", plain.replace("8G|", "2048Mc|")),
        ("", plain.replace("8G|", "8Gn|")),
        (&names, plain.clone()),
        (&names, without_header(&plain)),
        (&names, without_header(&plain.replace('\n', "|\n").replace("fit", "a\nb"))),
        (&names, without_header(&plain.replace('|', "\t"))),
        (&names, without_header(&quoted)),
    ];
    for delimiter in ["\t", ";", ",", "\x1f", "@@"] {
        cases.push(("", plain.replace('|', delimiter)));
    }
    for name in ["a|b", "a\nb", "a|b\n\nuser\nc|d", "\"a", "|"] {
        cases.extend([&plain, &name_last].map(|text| ("", text.replace("train", name))));
    }
    cases.extend(["a|b", "a\nb"].map(|name| ("", name_first.replace("train", name))));
    for (options, text) in cases {
        let report = replay(POLICY, &format!("--json {options}"), &text);
        assert_eq!(numbers(&report.exits(1).json()), json!([[3, 2, 0, 0], [1, 1, 1]]), "{text}");
    }
}

#[test]
fn a_name_keeps_its_delimiters_unless_its_end_is_unclear() {
    let row = "JobID|JobName|WorkDir|Constraints\n1|a|b\nc|/w|x|y\n";
    assert_eq!(verdict("name = \"a|b\\nc\"", row), "refused");
    let piped = "Constraints|SubmitLine\nx|y|sbatch --wrap a|b\n";
    assert_eq!(verdict("option.constraint = 'x|y'", piped), "refused");
    // The directory may be /w|x.
    assert_eq!(verdict("workdir = '/w'", row), "unknown WorkDir");
    replay("when.workdir = '/w'; refuse = 'no'", "", row).ok().prints("--delimiter");
}

#[test]
fn an_array_or_a_heterogeneous_job_is_one_call() {
    let array = "JobID|User\n7_0|ana\n7_0.batch|\n7_2|ana\n7_1|ana\n7_1|ana\n7_[3-9:2%2]|ana\n";
    assert_eq!(verdict("array = 7", array), "refused");
    assert_eq!(verdict("array = '> 9'", "JobID\n7_[1,3,5,...\n"), "unknown JobID");
    assert_eq!(verdict("array = true", "JobID\n7\n"), "same");
    let parts = "JobID|Partition|ReqCPUS\n7+0|main|1\n7+1|gpu|8\n7+1.0||8\n";
    assert_eq!(verdict("queue = 'gpu', cpus = 8", parts), "refused");
    assert_eq!(verdict("queue = 'main', cpus = 8", parts), "same");
    let scattered = replay(POLICY, "--json", "JobID\n7_0\n8\n9_0\n7_1\n8\n").json();
    assert_eq!(scattered["calls"], 3);
}

#[test]
fn what_the_record_cannot_tell_is_unknown_and_names_its_column() {
    let sized = "ReqTRES\ncpu=4,mem=8G,node=1";
    let line = |words: &str| format!("JobName|Partition|SubmitLine\nx|a|{words}");
    for (rule, export, expected) in [
        ("time = '> 1d'", "JobID\n1", "unknown Timelimit"),
        ("time = '> 1d'", "Timelimit\nPartition_Limit", "unknown"),
        ("time = '> 1d'", "Timelimit\nUNLIMITED", "unknown"),
        ("time = '> 1d'", "Timelimit\n365-00:00:00", "unknown"),
        ("time = '> 1h'", "Timelimit\n1:30", "unknown Timelimit"),
        ("time = '> 1h'", "TimelimitRaw\n61", "refused"),
        ("gpus = false", sized, "unknown ReqTRES"),
        ("account = false", "Account\nphysics", "unknown SubmitLine"),
        ("user = 'ana'", "UID\n5", "unknown User"),
        ("group = 'chem'", "Group\nchem", "refused"),
        ("group = 'bio'", "Group\nchem", "unknown"),
        ("group = { all = 'chem' }", "Group\nchem", "unknown"),
        ("cpus = '> 2'", "ReqCPUS\n2.000", "unknown ReqCPUS"),
        ("cpus = '> 2'", "AllocCPUS\n2", "same"),
        ("cpus = '> 2'", "AllocCPUS\n40", "unknown ReqCPUS"),
        ("mem-total = '> 1G'", "ReqTRES|NCPUS\ncpu=1,gres/gpu=2,mem=1G|6", "unknown SubmitLine"),
        ("mem = '> 1G'", sized, "refused"),
        ("mem = '> 8G'", sized, "same"),
        ("mem = '> 4G'", sized, "unknown SubmitLine"),
        ("mem = '4G'", sized, "unknown SubmitLine"),
        ("mem-per-cpu = '2G'", sized, "refused"),
        ("mem-per-cpu = '4000M'", "ReqMem|ReqNodes|ReqCPUS\n4000Mc|1|2", "refused"),
        ("max-nodes = '> 2'", sized, "unknown SubmitLine"),
        ("max-nodes = '> 2'", "ReqNodes|NNodes|ReqCPUS\n1|3|8", "refused"),
        ("'cpus * time' = '> 7h'", "ReqCPUS|Timelimit\n4|02:00:00", "refused"),
        ("'cpus * tasks' = '> 7'", sized, "unknown SubmitLine"),
        ("gpu-type = 'v100'", "ReqTRES\ngres/gpu=1", "unknown ReqTRES"),
        ("script.line = 'x*'", sized, "unknown"),
        ("terminal = true", sized, "unknown"),
        ("interactive = true", sized, "unknown SubmitLine"),
        ("interactive = true", &line("/usr/bin/srun a"), "refused"),
        ("exclusive = true", &line("sbatch j.sh"), "unknown SubmitLine"),
        ("option.nice = 5", &line("sbatch --nice=5 j.sh"), "refused"),
        ("option.nice = 5", &line("sbatch j.sh --nice=5"), "unknown SubmitLine"),
        ("option.nice = 5", &line("sbatch --wrap a --nice=5"), "unknown SubmitLine"),
        ("queue = 'secret'", &line("sbatch -p a,secret j.sh"), "refused"),
        ("when.cpus = 4; hook = ['/bin/false']", sized, "unknown"),
        ("when.cpus = 4; submit.set.qos = 'low'", sized, "unknown QOS"),
        ("when.cpus = 4; submit.set.qos = 'low'", "ReqCPUS|QOS\n4|high", "changed"),
        ("when.cpus = 4; submit.set.qos = 'low'", "ReqCPUS|QOS\n4|low", "same"),
    ] {
        assert_eq!(verdict(rule, export), expected, "{rule}\n{export}");
    }
}

#[test]
fn a_recorded_request_that_may_be_too_low_is_unknown() {
    let row = |asked: &str, granted: &str, typed: &str| {
        format!(
            "ReqTRES|AllocTRES|Timelimit|SubmitLine\n{asked}|{granted}|00:10:00|sbatch {typed} j"
        )
    };
    let (one, six) = ("cpu=1,mem=1G,node=1", "cpu=6,node=1");
    let (three, spread) = ("cpu=3,mem=1G,node=1", "cpu=4,node=2");
    for (rule, export, expected) in [
        ("cpus = '> 4'", row(one, six, "--mincpus=6"), "unknown"),
        ("cpus = '> 4'", row(one, six, ""), "unknown"),
        ("cpus = '> 4'", row(one, "", "--mincpus=6"), "unknown"),
        ("cpus = '> 4'", row(one, "", "--comment=x --mincpus=6"), "unknown"),
        ("cpus = '> 4'", row(one, six, "-n1 --mincpus=6"), "same"),
        ("cpus = '> 6'", row(one, six, "--mincpus=6"), "same"),
        ("nodes = '> 1'", row(three, spread, "-n3 --ntasks-per-node=2"), "unknown"),
        ("nodes = '> 1'", row(three, spread, ""), "unknown"),
        ("nodes = '> 1'", row(three, "", "-n3 --ntasks-per-node=2"), "unknown"),
        ("nodes = '> 1'", row(three, "", "-N1 --ntasks-per-node=3"), "same"),
        ("nodes = '> 2'", row(three, spread, ""), "same"),
        ("mem-total = '> 1G'", row(three, spread, "-n3"), "unknown SubmitLine"),
        ("mem-total = '> 4G'", row(one, six, ""), "unknown SubmitLine"),
        ("mem-total = '> 4G'", row(one, "cpu=6,mem=1G,node=1", ""), "same"),
        ("time = '> 1h'", row(one, one, "--time-min=10"), "unknown"),
        ("time = '> 1h'", row(one, one, "-t 120 --time-min=10"), "refused"),
        ("mem = 'all'", row(one, one, ""), "unknown SubmitLine"),
        ("mem = 'all'", row(one, one, "--mem=0"), "refused"),
        ("mem = 'all'", row(one, one, "--mem=1G"), "same"),
    ] {
        assert_eq!(verdict(rule, &export), expected, "{rule}\n{export}");
    }
}

#[test]
fn memory_may_be_per_gpu_in_an_export_without_the_requested_gpus() {
    let row = |granted: &str| format!("NNodes|NCPUS|ReqMem|AllocTRES\n1|1|6G|{granted}");
    assert_eq!(verdict("mem = '> 4G'", &row("cpu=1,gres/gpu=2,node=1")), "unknown SubmitLine");
    assert_eq!(verdict("mem = '> 4G'", &row("")), "unknown SubmitLine");
    assert_eq!(verdict("mem = '> 2G'", &row("cpu=1,gres/gpu=2,node=1")), "refused");
    assert_eq!(verdict("mem = '> 4G'", &row("cpu=1,node=1")), "refused");
}

#[test]
fn a_value_that_the_export_has_is_not_called_missing() {
    for (test, export, advice) in [
        ("cpus = 4", "NCPUS\n8", "CPUs is not on record. Column: ReqCPUS."),
        ("cpus = 4", "ReqCPUS|ReqTRES|AllocTRES\n1|gres/gpu=2|", "or --cpus-per-gpu.\n"),
        ("cpus = 4", "ReqCPUS\n2.000", "CPUs is unreadable"),
        ("nodes = 4", "ReqNodes\n2.000", "nodes is unreadable"),
        ("mem = '4G'", "ReqMem\n1,5G", "memory is unreadable"),
        ("time = '1h'", "JobID\n1", "limit is not on record. Column: Timelimit."),
        ("time = '1h'", "Timelimit\n1:00:00 AM", "limit is unreadable"),
    ] {
        replay(&format!("when.{test}; refuse = 'no'"), "", export).ok().prints(advice);
    }
}

#[test]
fn a_spreadsheets_total_is_no_call() {
    for export in [
        "User,ReqCPUS\nana,4\nTotal,4\n",
        "User,JobID,ReqCPUS\nana,7,4\n\"ana Total\",1,4\nGrand Total,1,4\n",
        "JobID,ReqCPUS,JobName\n7,4,a\nTotal,4,\n",
        "JobName,ReqCPUS\nTotal,4\n",
    ] {
        let report = replay("when.cpus = 4; refuse = 'no'", "--json", export).json();
        assert_eq!(numbers(&report), json!([[1, 1, 0, 0], [1]]), "{export}");
    }
}

#[test]
fn the_report_says_what_it_assumes_and_what_is_missing() {
    let text =
        "JobID|User|Submit|Timelimit\n5|ana|2026-01-02T03:04:05|2-00:00:00\n6|bo||UNLIMITED\n";
    replay("name = 'short'; when.time = '> 1d'; refuse = 'no'", "", text)
        .exits(1)
        .prints("(short)  2 calls by 2 users: 1 newly refused, 1 unknown\n")
        .prints("2026-01-02T03:04:05 job 5 ana: sbatch '--time=2-00:00:00'\n")
        .prints("For 1 call, the time limit may be the partition's, or lowered under --time-min.\n")
        .prints("A recorded value counts as asked for");
}

#[test]
fn an_export_that_cannot_be_read_says_why() {
    for (options, text, cause) in [
        ("", ROWS[0].as_bytes(), "has no header"),
        ("--columns JobID,User", ROWS[0].as_bytes(), "do not fit the 2 --columns"),
        ("--columns a,b", ROWS[0].as_bytes(), "names no column"),
        ("", b"JobID    User\n-------- ----\n1        ana\n", "--parsable2"),
        ("", b"\xff\xfeJ\0o\0b\0", "UTF-16"),
        ("", COLUMNS.as_bytes(), "has lines, but no call"),
        ("", b"", "no call to replay"),
    ] {
        replay(POLICY, options, text).exits(1).complains(cause);
    }
    let cut = replay(POLICY, "", export(COLUMNS, &[ROWS[0], "2|bo|tra", ROWS[2]]));
    cut.complains("export:3: the row does not fit").prints("2 calls").prints("1 damaged line");
}

#[test]
fn one_cluster_that_counts_gpus_says_nothing_of_another() {
    let rows = ["1|a|cpu=1,gres/gpu=1,node=1", "2|a|cpu=1,node=1", "3|b|cpu=1,node=1"];
    let export = export("JobID|Cluster|ReqTRES", &rows);
    let report = replay("when.gpus = false; refuse = 'no'", "--json", export).json();
    assert_eq!(numbers(&report), json!([[3, 1, 1, 0], [1]]));
}
