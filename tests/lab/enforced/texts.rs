//! Whatever a user writes into a job arrives unchanged, stays text, and gets round no rule.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::cluster::{BRACKET, Cluster, FORBIDDEN, MESSAGE, ON_ERROR, policy};
use crate::in_slurm::by_hand;
use crate::support::Outcome;

/// Each option, with the format in which squeue shows it. A directory must be absolute.
const FIELDS: [(&str, &str); 4] =
    [("--job-name=", "%j"), ("--comment=", "%k"), ("--account=", "%a"), ("--chdir=/", "%Z")];

/// The texts that look like code would create the file `ran` if anything ran them.
fn awkward_texts(cluster: &Cluster) -> Vec<Vec<u8>> {
    let texts = [
        "it's \"quoted\" \\ \\n \\",
        "%s%s%s%n %d %% %",
        "$(touch @/ran) `touch @/ran` '; touch @/ran; ' $HOME ${{ user }}",
        "]] \") os.execute(\"touch @/ran\") --",
        "one\ntwo\r\n\n--partition=long\npartition=long\n",
        "-x : --hold",
    ];
    let mut texts = texts.map(|text| cluster.user.fill(text).into_bytes()).to_vec();
    texts.push((1..=u8::MAX).collect());
    texts.push(b"'%\n\xff".repeat(25_000));
    texts
}

fn submit(cluster: &Cluster, options: &str, option: &str, text: &[u8]) -> Outcome {
    let word = [option.as_bytes(), text].concat();
    let sbatch = by_hand(&format!("sbatch --parsable --hold {options}"));
    cluster.user.run_with(&sbatch, &[OsStr::from_bytes(&word), "job.sh".as_ref()])
}

/// Returns a field of the job that was submitted, with its bytes escaped.
fn field(cluster: &Cluster, submitted: &Outcome, format: &str) -> String {
    let id = submitted.exits(0).stdout.trim();
    cluster.call(&format!("squeue -h -j {id} -o {format}")).ok().bytes.escape_ascii().to_string()
}

#[test]
fn a_job_keeps_its_texts_and_is_judged_all_the_same() {
    let mut cluster = Cluster::plain(&policy(""));
    // For a user who has an association, Slurm may replace an unknown account by the default.
    cluster.user.drop_root();
    let texts = awkward_texts(&cluster);
    let cases = || FIELDS.iter().flat_map(|field| texts.iter().map(move |text| (field, text)));
    // Slurm itself refuses the longest text, but only after the hook has seen it.
    let result = |submitted: &Outcome, format: &str| match submitted.status.success() {
        true => Ok(field(&cluster, submitted, format)),
        false => Err(submitted.stderr.clone()),
    };
    let without_hook: Vec<_> = cases()
        .map(|((option, format), text)| result(&submit(&cluster, "", option, text), format))
        .collect();
    for of_one_field in without_hook.chunks(texts.len()) {
        let distinct: BTreeSet<_> = of_one_field.iter().flatten().collect();
        assert!(distinct.len() >= texts.len() - 1, "{distinct:?}");
    }

    for on_error in ON_ERROR {
        cluster.enforce(on_error);
        for (((option, format), text), expected) in cases().zip(&without_hook) {
            let case = format!("{on_error}: {option}{:.80}", text.escape_ascii().to_string());
            let submitted = submit(&cluster, "", option, text);
            assert_eq!(&result(&submitted, format), expected, "{case}");
            if expected.is_ok() {
                assert_eq!(cluster.show(submitted.stdout.trim(), "%f"), BRACKET, "{case}");
            }
            submit(&cluster, FORBIDDEN, option, text).exits(1).complains(MESSAGE);
        }
    }
    assert!(!cluster.user.path("ran").exists());
}

#[test]
fn a_text_survives_the_way_to_the_rules_and_back() {
    let cluster = Cluster::enforcing(&policy(
        "[[rule]]\nwhen = { name = true }\nsubmit.set.option.comment = '${{ name }}'\n\
        [[rule]]\nwhen = { queue = 'long' }\nrefuse = 'Not <${{ name }}>.'",
    ));
    for text in awkward_texts(&cluster) {
        let refused = submit(&cluster, "-p long", "--job-name=", &text);
        refused.exits(1).complains("Not <");
        if text.iter().all(|byte| (b' '..=b'~').contains(byte)) {
            let shown = String::from_utf8_lossy(&text).replace(&cluster.user.fill("@/"), "@/");
            refused.complains(&format!("Not <{shown}>."));
        }
        // Slurm takes no longer name.
        if text.len() <= 1024 {
            let submitted = submit(&cluster, "", "--job-name=", &text);
            assert_eq!(field(&cluster, &submitted, "%k"), format!("{}\\n", text.escape_ascii()));
        }
    }
    assert!(!cluster.user.path("ran").exists());
}

#[test]
fn a_change_with_such_a_text_is_judged_all_the_same() {
    let cluster = Cluster::plain(&policy(""));
    cluster.enforce("accept");
    let id = cluster.accepted("");
    for text in awkward_texts(&cluster) {
        let update = |change: &str| {
            let comment = [b"Comment=", &text[..]].concat();
            let scontrol = by_hand(&format!("scontrol update JobId={id} {change}"));
            cluster.user.run_with(&scontrol, &[OsStr::from_bytes(&comment)])
        };
        update("Partition=gpu").exits(1).complains("denied");
        // The next round then finds this text in the job's record.
        update("Features=v100");
        assert_eq!(cluster.show(&id, "%P %f"), format!("main {BRACKET}&v100"));
    }
    assert!(!cluster.user.path("ran").exists());
}
