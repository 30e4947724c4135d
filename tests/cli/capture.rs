//! `capture`, on sourced scripts. The lab has Lmod and Environment Modules.

use crate::support::Site;

const VENDOR: &str = r#"echo "Setting up"; false
export PATH=@/real:$PATH LD_LIBRARY_PATH=/vendor/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export PLUGINS=$PLUGINS:/vendor/plugins ROOT=/vendor ODD='~/"a" $b\: c'
unset OLD; helper() { :; }; export -f helper; cd /"#;

#[test]
fn the_profile_repeats_the_edits_for_another_caller() {
    let site = Site::new();
    site.probes("sbatch");
    site.write("vendor.sh", VENDOR);
    let captured = site.run("OLD=1 KEPT=1 LD_LIBRARY_PATH=/mine hpcshim capture '. ./vendor.sh'");
    captured
        .exits(0)
        .complains("Setting up")
        .prints("preset = \"slurm\"")
        .prints("[libraries]\npath = [\"/vendor/lib\"]");
    for noise in ["Setting up", "KEPT", "/mine", "PWD", "SHLVL", "helper"] {
        captured.lacks(noise);
    }
    site.install(&captured.stdout);
    let seen = site.run("PATH=/theirs PLUGINS=/p OLD=2 links/sbatch").seen();
    assert_eq!(
        ["PATH", "LD_LIBRARY_PATH", "PLUGINS", "ROOT", "ODD", "OLD"].map(|name| seen.var(name)),
        [
            "@/real:/theirs",
            "/vendor/lib",
            "/p:/vendor/plugins",
            "/vendor",
            "~/\"a\" $b\\: c",
            "(unset)"
        ]
    );
}

#[test]
fn a_text_that_fails_prints_no_profile() {
    let site = Site::new();
    for text in [
        "export A=1; false",
        "false; export A=1",
        "exit 0",
        ". /no/such/file",
        "export A=$'\\xff'",
        "'",
    ] {
        let captured = site.run_with("hpcshim capture", &[text]);
        assert_eq!(captured.exits(1).complains("hpcshim: ").stdout, "", "{text}");
    }
}
