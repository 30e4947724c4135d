//! What each release has promised. `tests/released` has its profiles, links, log and cases.
//! Its printed hooks are tested in `server/released.rs`.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::manual::{files, relocated, site};
use crate::support::{PROBE, Site, checkout};

/// The release's profiles lie in `/opt/hpcshim`, where they include each other.
fn site_of(release: &Path) -> Site {
    let site = site();
    for program in ["pbs/bin/qsub", "mpi/orterun", "mpi/mpiexec.hydra"] {
        site.copy_program(&PROBE, &format!("opt/{program}"));
    }
    for path in files(&release.join("config")) {
        let name = format!("opt/hpcshim/{}", path.file_name().unwrap().display());
        site.write(&name, &relocated(&fs::read_to_string(path).unwrap()));
    }
    site
}

/// `calls.jsonl` has a profile, a call, and what that release's `explain` said of it.
#[test]
fn the_profiles_of_each_release_do_what_they_did() {
    for release in files(&checkout().join("tests/released")) {
        let site = site_of(&release);
        // A file that another one names is an include or a list, and needs no call of its own.
        let mut unused = files(&release.join("config"));
        let texts: String = unused.iter().map(|path| fs::read_to_string(path).unwrap()).collect();
        unused.retain(|path| !texts.contains(path.file_name().unwrap().to_str().unwrap()));
        for line in fs::read_to_string(release.join("calls.jsonl")).unwrap().lines() {
            let case: Value = serde_json::from_str(line).unwrap();
            let profile = release.join("config").join(case["profile"].as_str().unwrap());
            site.install(&relocated(&fs::read_to_string(&profile).unwrap()));
            let plan = site
                .run(&format!("hpcshim explain --json -p links {}", case["call"].as_str().unwrap()))
                .exits(case["plan"].get("refusal").is_some().into())
                .json();
            assert_holds(&plan, &case["plan"], line);
            unused.retain(|path| *path != profile);
        }
        assert!(unused.is_empty(), "{unused:?}");
    }
}

/// A later release may add fields. `...` ends a text whose rest is hpcshim's own business.
fn assert_holds(found: &Value, expected: &Value, case: &str) {
    match expected {
        Value::Object(fields) => {
            fields.iter().for_each(|(name, value)| assert_holds(&found[name], value, case))
        }
        Value::Array(items) if found.as_array().is_some_and(|it| it.len() == items.len()) => {
            items.iter().enumerate().for_each(|(at, item)| assert_holds(&found[at], item, case))
        }
        Value::String(text) if text.ends_with("...") => assert!(
            found.as_str().unwrap().starts_with(text.trim_end_matches('.')),
            "{found} in {case}"
        ),
        _ => assert_eq!(found, expected, "{case}"),
    }
}

/// `hpcshim-links` is that release's record of a link directory, with a line end for each NUL.
#[test]
fn the_link_directory_of_each_release_still_works() {
    for release in files(&checkout().join("tests/released")) {
        let site = site();
        let record = site.fill(&fs::read_to_string(release.join("hpcshim-links")).unwrap());
        site.write("links/.hpcshim-links", &record.replace('\n', "\0"));
        for entry in record.lines().collect::<Vec<_>>().chunks(3).filter(|entry| entry[0] == "link")
        {
            site.link(&format!("links/{}", entry[1]), entry[2]);
        }
        site.write(
            "profile.toml",
            &relocated(&fs::read_to_string(release.join("config/slurm.toml")).unwrap()),
        );
        assert_eq!(
            site.run("env -i links/sbatch").seen().var("LD_LIBRARY_PATH"),
            "@/opt/slurm/lib"
        );

        site.install("bin = 'opt/slurm/bin'\nlinks = 'squeue'");
        assert_eq!(site.list("links"), [".hpcshim-links", "hpcshim.toml", "squeue"]);
        site.run("hpcshim uninstall --dir links").ok();
        assert!(!site.path("links").exists());
    }
}

/// `log.jsonl` was written under `cluster.toml`. For the lines of 0.1, see the tests of `replay`.
#[test]
fn the_log_of_each_release_can_be_replayed() {
    let releases = files(&checkout().join("tests/released"));
    for release in releases.iter().filter(|release| !release.ends_with("0.1")) {
        let (site, log) =
            (site_of(release), fs::read_to_string(release.join("log.jsonl")).unwrap());
        site.write("log", &log);
        let replay = |name| site.run(&format!("hpcshim replay --json -p opt/hpcshim/{name} log"));
        assert_eq!(replay("cluster.toml").ok().json()["same"], log.lines().count());
        assert_eq!(replay("slurm.toml").ok().json()["allowed"], log.matches("is refused").count());
    }
}

/// Each file in `cases/` is for the profile of the same name. `test` has existed since 0.3.
#[test]
fn the_cases_of_each_release_still_pass() {
    let releases = files(&checkout().join("tests/released"));
    for release in releases.iter().filter(|it| !it.ends_with("0.1") && !it.ends_with("0.2")) {
        let site = site_of(release);
        for cases in files(&release.join("cases")) {
            let name = cases.file_name().unwrap().display();
            let line = format!("hpcshim test --json -p opt/hpcshim/{name}");
            let report = site.run_with(&line, &[&cases]).ok().json();
            let count = fs::read_to_string(&cases).unwrap().matches("[[test]]").count();
            assert_eq!(report["passed"], count);
            assert_eq!(report["unreached"], Value::Array(Vec::new()));
        }
    }
}
