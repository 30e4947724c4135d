//! The profiles in `config/policies/`, each with the cases beside it on every scheduler.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::{Site, checkout};

fn files(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(directory).unwrap_or_else(|why| panic!("{directory:?}: {why}"));
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "toml"))
}

/// Calls `check` with each file of cases, and a site that includes its policy under its preset.
fn for_each_file_of_cases(check: impl Fn(&Site, &Path)) {
    let site = Site::new();
    site.probes("sbatch salloc squeue qsub qrsh bsub");
    let mut count = 0;
    for policy in files(&checkout().join("config/policies")) {
        for cases in files(&policy.with_extension("cases")) {
            let preset = cases.file_stem().unwrap();
            let mut profile =
                format!("preset = {preset:?}\nbin = '@/real'\ninclude = {policy:?}\n");
            if preset == "gridengine" {
                profile += "resource_names = { gpus = 'gpu', mem = 'h_vmem' }";
            }
            site.write("profile.toml", &profile);
            check(&site, &cases);
            count += 1;
        }
    }
    assert!(count > 50, "{count}");
}

#[test]
fn the_cases_pass_and_reach_every_rule() {
    for_each_file_of_cases(|site, cases| {
        site.run_with("hpcshim test -p profile.toml", &[cases]).ok().lacks("no case reached");
    });
}

#[test]
fn doctor_finds_no_loophole() {
    for_each_file_of_cases(|site, cases| {
        let report = site.run("hpcshim doctor --offline --json -p profile.toml").json();
        let mut checks = report["findings"].as_array().unwrap().iter().map(|it| &it["check"]);
        assert!(checks.all(|check| check != "loophole"), "{cases:?}: {report:#}");
        assert_eq!(report["errors"], json!(0), "{cases:?}: {report:#}");
    });
}
