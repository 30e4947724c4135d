//! What each release has promised. `tests/released` has its profiles, links and log.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::manual::{files, relocated, site};
use crate::support::{Site, checkout};

/// The release's profiles lie in `/opt/hpcshim`, where they include each other.
fn site_of(release: &Path) -> Site {
    let site = site();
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
        let mut unused = files(&release.join("config"));
        for line in fs::read_to_string(release.join("calls.jsonl")).unwrap().lines() {
            let case: Value = serde_json::from_str(line).unwrap();
            let profile = release.join("config").join(case["profile"].as_str().unwrap());
            let text = fs::read_to_string(&profile).unwrap();
            site.install(&relocated(&text));
            let plan = site
                .run(&format!("hpcshim explain --json -p links {}", case["call"].as_str().unwrap()))
                .exits(case["plan"].get("refusal").is_some().into())
                .json();
            assert_holds(&plan, &case["plan"], line);
            let is_included =
                |path: &Path| text.contains(path.file_name().unwrap().to_str().unwrap());
            unused.retain(|path| *path != profile && !is_included(path));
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
