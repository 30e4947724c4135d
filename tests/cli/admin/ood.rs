//! `ood` and `ood --check`.

use serde_json::{Value, json};

use crate::support::Site;

const COMMANDS: &str = "sbatch squeue scontrol scancel sinfo sacct sacctmgr qsub qstat \
    qselect qhold qrls \
                        qdel pbsnodes bsub bjobs bstop bresume bkill";
const CHECK: &str = "hpcshim ood -p links --check cluster.yml";

fn job(yaml: &str) -> Value {
    serde_saphyr::from_str::<Value>(yaml).unwrap()["v2"]["job"].take()
}

#[test]
fn each_adapter_gets_the_key_that_it_reads_and_passes_the_check() {
    for (preset, adapter, key, directory) in [
        ("slurm", "slurm", "bin", "@/opt/bin"),
        ("pbs", "pbspro", "exec", "@/opt"),
        ("torque", "torque", "bin", "@/opt/bin"),
        ("lsf", "lsf", "bindir", "@/opt/bin"),
        ("gridengine", "sge", "bin", "@/opt/bin"),
    ] {
        let site = Site::linked(COMMANDS, &format!("preset = '{preset}'"));
        site.run("hpcshim install -p profile.toml --dir opt/bin").ok();
        let yaml = site.run("hpcshim ood -p opt/bin").ok().stdout.clone();
        assert_eq!(job(&yaml), json!({ "adapter": adapter, key: directory }));
        site.write("cluster.yml", &yaml);
        site.run("hpcshim ood --check cluster.yml").ok().prints("0 errors");

        let overrides = site.run("hpcshim ood -p links --bin-overrides");
        if preset == "torque" {
            overrides.fails(1, "ignores bin_overrides");
            assert!(yaml.contains("libtorque.so"));
        } else {
            site.write("cluster.yml", &overrides.ok().prints("bin_overrides:").stdout);
            site.run(CHECK).ok();
        }
    }
}

#[test]
fn an_odd_path_stays_text() {
    let site = Site::linked(COMMANDS, "preset = 'slurm'");
    let name = "a: \"b\" 'c' #d <%= e %>\\\n";
    site.run_with("hpcshim install -p profile.toml --dir", &[name]).ok();
    let yaml = site.run_with("hpcshim ood -p", &[name]);
    assert_eq!(job(&yaml.ok().lacks("<%").stdout)["bin"], format!("@/{name}"));
}

#[test]
fn the_usual_four_overrides_miss_three_commands() {
    let site = Site::linked(COMMANDS, "preset = 'slurm'\nenv.SLURM_CONF = '/opt/slurm.conf'");
    let file = "---\n# <%= not run %>\n\
        v2:\n  metadata: { title: Foo }\n  job:\n    <<: { adapter: slurm, bin: @/real }\n    \
                conf: /etc/slurm.conf\n    submit_host: login1\n    bin_overrides:\n      \
                sbatch: @/links/sbatch\n      squeue: \"@/links/squeue\"  # wrapped\n      \
                scontrol: @/links/scontrol\n      scancel: @/links/scancel\n";
    for file in [file.to_owned(), file.replace('\n', "\r\n")] {
        site.write("cluster.yml", &file);
        let report = site.run(CHECK);
        for command in ["sinfo", "sacct", "sacctmgr"] {
            report.prints(&format!(
                "{command} would miss the wrapper: the portal runs @/real/{command}"
            ));
        }
        report
            .exits(1)
            .prints("`conf` is /etc/slurm.conf")
            .prints("`submit_host`")
            .prints("4 errors, 1 warning");
        assert_eq!(site.read("cluster.yml"), file);
    }
}

#[test]
fn a_link_of_another_profile_or_command_is_a_miss() {
    let site = Site::linked(COMMANDS, "preset = 'slurm'");
    site.write("other.toml", "preset = 'slurm'\nbin = 'real'");
    site.run("hpcshim install -p other.toml --dir other").ok();
    site.write(
        "cluster.yml",
        "v2: { job: { adapter: slurm, bin: @/links, \
        bin_overrides: { sinfo: @/other/sinfo, sacct: @/links/squeue } } }",
    );
    site.run(CHECK)
        .exits(1)
        .prints("has another profile, @/other.toml")
        .prints("sacct would miss")
        .prints("2 errors");
}

#[test]
fn bad_input_is_named() {
    let site = Site::linked(COMMANDS, "preset = 'slurm'");
    let laughs: String =
        (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1)).collect();
    for (file, cause) in [
        ("<% if x %>\nv2: 1".into(), "the portal runs none"),
        ("\u{feff}---\nv2:\n  job: 1".into(), "without a byte order mark"),
        ("a: &a 1\nv2: *a".into(), "no alias, and there is one on line 2"),
        ("v2:\n  job: [".into(), "valid YAML"),
        ("v2:\n\tjob: 1".into(), "valid YAML"),
        ("[".repeat(100_000), "valid YAML"),
        (format!("a0: &a0 x\n{laughs}v2: {{ job: {{ a: *a39 }} }}"), "valid YAML"),
        (String::new(), "has no v2.job"),
        ("v2: { job: { adapter: kubernetes } }".into(), "unknown adapter \"kubernetes\""),
        ("#".repeat(2 << 20), "larger than 1 MiB"),
    ] {
        site.write("cluster.yml", &file);
        site.run(CHECK).fails(1, cause);
    }
    site.run("hpcshim ood -p real").fails(1, "not a link directory");
    site.run("hpcshim ood -p profile.toml").fails(1, "not a link directory");
}

#[test]
fn libraries_that_a_job_of_the_portal_would_lack_are_noticed() {
    for (more, is_noticed) in
        [("", true), ("forward = 'LD_LIBRARY_PATH'", false), ("libraries.scope = 'job'", false)]
    {
        let site =
            Site::linked(COMMANDS, &format!("preset = 'slurm'\nlibraries.path = 'home'\n{more}"));
        let printed = site.run("hpcshim ood -p links").ok().stdout.clone();
        site.write("cluster.yml", &printed);
        for text in [printed, site.run(CHECK).ok().stdout.clone()] {
            assert_eq!(text.contains("forward = [\"LD_LIBRARY_PATH\"]"), is_noticed, "{text}");
        }
    }
}
