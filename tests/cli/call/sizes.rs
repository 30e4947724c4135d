//! Very long requests and profiles get the right job, or a refusal. The benchmark has their times.

use crate::support::Site;

/// In the text, `N` stands for a number that counts up.
fn repeated(text: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| text.replace('N', &number.to_string())).collect()
}

#[test]
fn each_of_thousands_of_licences_is_raised_once() {
    const COUNT: usize = 5000;
    let cases = [
        ("slurm", "sbatch --wrap x -L", "l7:1,l8:5", ':'),
        ("pbs", "qsub -l", "l7=1,l8=5", '='),
        ("gridengine", "qsub -l", "l7=1,l8=5", '='),
        ("lsf", "bsub -R", "rusage[l7=1:l8=5]", '='),
    ];
    for (preset, call, users, mark) in cases {
        let licenses = repeated("lN = 2\n", COUNT).concat();
        let profile = format!("preset = '{preset}'\n[submit.licenses]\n{licenses}");
        let site = Site::linked("sbatch qsub bsub", &profile);
        let args = site.feed(&format!("links/{call} {users}"), "#!/bin/sh\n").seen().args();
        let asked = args.replace("--licenses=", " ");
        let items = asked.split(|it: char| it != mark && !it.is_ascii_alphanumeric());
        // Of two counts for one name, the later wins.
        let counts: std::collections::BTreeMap<_, _> =
            items.filter_map(|item| item.split_once(mark)).collect();
        assert_eq!((counts.len(), counts["l8"]), (COUNT, "5"), "{preset}");
        assert_eq!(counts.values().filter(|count| **count == "2").count(), COUNT - 1, "{preset}");
    }
}

#[test]
fn the_last_of_thousands_of_directives_is_a_fact() {
    let cases = [
        ("pbs", "qsub", "#PBS -l rN=1\n", "#PBS -l last=3"),
        ("gridengine", "qsub", "#$ -l rN=1 -q qN\n", "#$ -l last=3"),
        ("slurm", "sbatch", "#SBATCH --plugin-N=1\n", "#SBATCH --gres=last:3"),
    ];
    for (preset, command, line, last) in cases {
        let rule = "[[rule]]\nwhen.resource.last = 3\nrefuse = 'Seen.'";
        let site = Site::linked(command, &format!("preset = '{preset}'\n{rule}"));
        let script = format!("#!/bin/sh\n{}{last}\n", repeated(line, 20_000).concat());
        site.feed(&format!("links/{command}"), script).exits(125).complains("Seen.");
    }
}

#[test]
fn a_job_has_a_thousand_components_at_most() {
    let site = Site::linked("sbatch", "preset = 'slurm'\nsubmit.licenses.clc = 1");
    let script = |count: usize| vec!["#SBATCH -n1\n"; count].join("#SBATCH hetjob\n");
    let typed = |count: usize| format!("links/sbatch {} --wrap x", vec!["-n1"; count].join(" : "));
    site.feed("links/sbatch", script(1000)).ok();
    site.run(&typed(1000)).ok();
    site.feed("links/sbatch", script(1001)).refuses("1001 components");
    site.run(&typed(1001)).refuses("1001 components");
}

#[test]
fn a_job_gets_256_defaults_at_most() {
    let profile = |count| {
        let defaults = repeated("rN = 1\n", count).concat();
        format!("preset = 'pbs'\nbin = 'real'\n[submit.defaults.resource]\n{defaults}")
    };
    let site = Site::new();
    site.probes("qsub");
    site.install(&profile(256));
    assert_eq!(site.feed("links/qsub", "").seen().args().matches("=1").count(), 256);
    site.write("profile.toml", &profile(257));
    site.feed("links/qsub", "").refuses("at most 256 values");
}
