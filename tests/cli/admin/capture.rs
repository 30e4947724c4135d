//! `capture`, on sourced scripts. The lab has Lmod and Environment Modules.

use fastrand::Rng;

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

/// `{}` stands for a variable, and `{other}` for a second one.
const EXACT: &[&str] = &[
    "export {}=plain",
    "export {}=",
    "unset {}",
    "export {}=/new:${}",
    "export {}=/new${{}:+:${}}",
    "export {}=${{}:+${}:}/last",
    "{}=/new:${}:/last; export {}",
    "export {}=new,${}",
    "export {}=\"-L/a ${}\"",
    "export {}=\"${{}:+${} }-I /b\"",
    "export {}=${{}:-/fallback}",
    "[ -n \"${}\" ] || export {}=/fallback",
    "export {}=${other}/bin",
    "export {}=~/lib:${}",
    "export {}='$a ~ \"b\"'",
    "export PATH=/tools:$PATH",
    "export LD_LIBRARY_PATH=/lib/x${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}",
    "case :${}: in *:/once:*) ;; *) export {}=/once:${};; esac",
];
/// No profile can say these.
const INEXACT: &[&str] = &[
    "export {}=${{other}##*/}",
    "[ \"${other}\" != /a ] || export {}=1",
    "case ${other} in /a*) export {}=1;; esac",
    "[ -z \"${other}\" ] || export {}=1",
];
const NAMES: [&str; 5] = ["LDFLAGS", "FI_PROVIDER_PATH", "FOO", "PLUGINS", "ROOT"];

fn caller(random: &mut Rng) -> String {
    let mut words = format!("HOME={} ", random.choice(["/home/a", "/b"]).unwrap());
    for name in NAMES.into_iter().chain(["LD_LIBRARY_PATH"]) {
        let value =
            random.choice([None, None, Some("/a"), Some("/a:/b"), Some("plain"), Some("-x -x")]);
        words.extend(value.unwrap().map(|value| format!("'{name}={value}' ")));
    }
    words
}

#[test]
fn the_profile_does_for_any_caller_what_the_text_does_or_capture_says_so() {
    let (site, mut random) = (Site::new(), Rng::with_seed(13));
    site.probes("probe");
    for round in 0..60 {
        // Each line has a variable of its own, and may read the last.
        let pools = [EXACT, EXACT, if round % 4 == 0 { INEXACT } else { EXACT }];
        let line = |(pool, name): (&[&str], &str)| {
            random.choice(pool).unwrap().replace("{other}", NAMES[4]).replace("{}", name)
        };
        let text = pools.into_iter().zip(NAMES).map(line).collect::<Vec<_>>().join("\n");
        site.write("text.sh", &text);
        let captured = site.run(&format!("{} hpcshim capture '. ./text.sh'", caller(&mut random)));
        if round % 4 == 0 {
            captured.exits(1).complains("hpcshim: warning: ").prints("# TO DO");
            continue;
        }
        assert!(captured.status.success(), "{text}\n{}", captured.stderr);
        site.write("captured.toml", &captured.stdout);
        for caller in [(); 4].map(|()| caller(&mut random)) {
            let theirs = site.run(&format!("{caller} bash -c '. ./text.sh; real/probe'")).seen();
            let ours =
                site.run(&format!("{caller} hpcshim run -p captured.toml @/real/probe")).seen();
            for name in NAMES.into_iter().chain(["PATH", "LD_LIBRARY_PATH"]) {
                // A list in a profile has no empty entry, and none twice.
                let [ours, theirs] = [&ours, &theirs].map(|seen| {
                    let value = seen.var(name);
                    let mut entries: Vec<_> = value
                        .split([':', ','])
                        .filter(|it| !it.is_empty())
                        .map(String::from)
                        .collect();
                    entries.dedup();
                    entries
                });
                assert_eq!(ours, theirs, "{name} for {caller}\n{text}\n{}", captured.stdout);
            }
        }
    }
}

#[test]
fn a_text_that_needs_the_real_value_of_a_variable_is_captured_with_it() {
    let site = Site::new();
    site.write("home/setup.sh", "export A=/new:$A");
    site.run("hpcshim capture '. ~/setup.sh'")
        .ok()
        .prints("only runs with your own HOME")
        .prints("A = { prepend = [\"/new\"] }");
}

#[test]
fn a_made_up_caller_removes_nobodys_files() {
    let site = Site::new();
    site.write("kept", "");
    site.write("scratch/old", "");
    site.write("setup.sh", "cd \"$SCRATCH\"; /bin/rm -f kept old; export A=1");
    site.run("SCRATCH=@/scratch hpcshim capture '. ./setup.sh'").ok().prints("A = \"1\"");
    assert!(site.path("kept").exists() && !site.path("scratch/old").exists());
}
