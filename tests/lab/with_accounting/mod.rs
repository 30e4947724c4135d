//! Inside `slurm-lab --accounting`.

mod agreement;
mod facts;
mod held;
mod policy;
mod sacct;
mod values;

use std::sync::Once;

use crate::in_slurm::portal::{self, Accounting};
use crate::in_slurm::{self, administer, cancel_all, linked, records};
use crate::{eventually, lab};

const DEFAULT_ACCOUNT: &str = "physics";

fn open_cluster() {
    static OPENED: Once = Once::new();
    OPENED.call_once(|| {
        administer("sacctmgr -i add qos long");
        administer("sacctmgr -i add account physics,common");
        let user = lab("LAB_USER");
        administer(&format!(
            "sacctmgr -i add user {user} account=physics,common qos=normal,long \
            defaultaccount={DEFAULT_ACCOUNT}"
        ));
        for partition in ["gpu Nodes=i18v,nvf1", "long Nodes=ALL", "debug Nodes=ALL MaxTime=30"] {
            administer(&format!("scontrol create PartitionName={partition}"));
        }
    });
}

#[test]
fn the_portal_gets_the_same_accounts_and_history() {
    open_cluster();
    portal::replay(Accounting::With);
}

#[test]
fn a_default_account_and_qos_hold_unless_the_user_names_one() {
    open_cluster();
    let site = linked("slurm", "submit.defaults = { account = 'common', qos = 'long' }");
    site.write("plain.sh", "#!/bin/sh\n");
    site.write("normal.sh", "#!/bin/sh\n#SBATCH -q normal\n");
    for (submission, expected) in [
        ("sbatch --parsable -H plain.sh", ["common", "long"]),
        ("sbatch --parsable -H -M lab plain.sh", ["common", "long"]),
        ("sbatch --parsable -H -A physics plain.sh", ["physics", "long"]),
        ("sbatch --parsable -H <normal.sh", ["common", "normal"]),
        (
            "SBATCH_ACCOUNT=physics SBATCH_QOS=normal sbatch --parsable -H plain.sh",
            ["physics", "normal"],
        ),
    ] {
        let output = site.bash(submission).ok().stdout.clone();
        let record = records(&site, output.split(';').next().unwrap()).remove(0);
        assert_eq!(["Account", "QOS"].map(|key| &record[key]), expected, "{submission}");
    }
    site.run("links/srun -J billed true").ok();
    eventually("srun's job in the database", || {
        site.run("links/sacct -nPX --name billed -o account,qos").stdout == "common|long\n"
    });
    cancel_all(&site);
}

#[test]
fn doctor_counts_the_accounting_plugin_as_in_use() {
    let site = linked("slurm", "");
    site.run("hpcshim doctor -p links").ok().prints("0 errors");
    site.run("hpcshim libs -p links sacct").ok().prints("accounting_storage_slurmdbd.so");
    site.run("hpcshim libs -p links squeue").ok().lacks("accounting_storage_slurmdbd.so");
}

/// The controller takes a licence in this option only if the accounting tracks it.
#[test]
fn a_licence_for_each_task_counts_towards_the_sites_number() {
    if in_slurm::release() == 2205 {
        return eprintln!("skipped: this release has no --tres-per-task");
    }
    for (site_count, options, in_use) in
        [(1, "", "1"), (1, "-n2", "2"), (2, "-n1", "2"), (2, "-n2", "2")]
    {
        let site = linked("slurm", &format!("submit.licenses.clcgridworker = {site_count}"));
        let options = format!("{options} --tres-per-task=license/clcgridworker:1");
        assert_eq!(in_slurm::licences_in_use(&site, &options), in_use, "{site_count}: {options}");
    }
}
