//! Whether time grows with an input's length, or with its square.

use crate::cases::Case;
use crate::measure::medians;
use crate::support::Site;

/// In each text, `N` stands for a number that counts up.
struct Input {
    name: &'static str,
    count: usize,
    /// Repeated in the profile.
    in_profile: &'static str,
    /// Repeated in the script.
    in_script: &'static str,
    /// Repeated in the file of a test `file`.
    in_list: &'static str,
    presets: &'static str,
}

/// It has the job read, tested and changed, and the log then works out every fact.
const POLICY: &str = "bin = '@/slurm/bin'\nlog.file = '/dev/null'\n\
    rule = [{ when.resource.x = false, unless.user.file = 'LIST', submit.defaults.queue = 'a' }]\n\
    submit.licenses.worker = 1\n";

const INPUTS: [Input; 10] = [
    in_profile("licences in the profile", "submit.licenses.lN = 2\n", "slurm pbs gridengine lsf"),
    Input {
        in_script: "#PBS -l lN=1\n",
        ..in_profile("the same, which the script asks for too", "submit.licenses.lN = 2\n", "pbs")
    },
    Input { in_list: "projectN\n", ..in_profile("names in a list", "", "slurm") },
    in_script("`#PBS -l` lines", "#PBS -l rN=1\n", "pbs"),
    in_script("`#PBS -l` lines that add up", "#PBS -l naccelerators=1\n", "slurm"),
    in_script("`#PBS -W` lines", "#PBS -W aN=1\n", "pbs"),
    in_script("`#SBATCH` lines", "#SBATCH --plugin-N=1\n", "slurm"),
    in_script("`#$ -l` lines", "#$ -l rN=1\n", "gridengine"),
    in_script("`#$ -q` lines", "#$ -q qN\n", "gridengine"),
    in_script("`#BSUB` lines", "#BSUB -J jN\n", "lsf"),
];

const fn in_profile(name: &'static str, text: &'static str, presets: &'static str) -> Input {
    Input { name, count: 10_000, in_profile: text, in_script: "", in_list: "", presets }
}

const fn in_script(name: &'static str, text: &'static str, presets: &'static str) -> Input {
    Input { name, count: 200_000, in_profile: "", in_script: text, in_list: "", presets }
}

pub fn compare(site: &Site, rounds: usize) {
    println!("\n| Input | For | Milliseconds | Against a tenth as many |");
    println!("| --- | --- | ---: | ---: |");
    for input in &INPUTS {
        for preset in input.presets.split(' ') {
            let cases =
                [input.count / 10, input.count].map(|count| input.case(site, preset, count));
            let times = medians(site, &cases, rounds);
            let Input { name, count, .. } = input;
            let (milliseconds, ratio) = (times[1] / 1e3, times[1] / times[0]);
            println!("| {count} {name} | {preset} | {milliseconds:.0} | {ratio:.1} |");
        }
    }
}

impl Input {
    fn case(&self, site: &Site, preset: &str, count: usize) -> Case {
        let repeated = |text: &str| -> String {
            (0..count).map(|number| text.replace('N', &number.to_string())).collect()
        };
        let name = format!("growth-{preset}-{count}");
        let profile = format!("preset = '{preset}'\n{POLICY}{}", repeated(self.in_profile));
        site.write(&format!("{name}.txt"), &repeated(self.in_list));
        let profile = profile.replace("LIST", &format!("{name}.txt"));
        site.write(&format!("{name}.toml"), &profile);
        site.run(&format!("musl/hpcshim install -p {name}.toml --dir {name}")).ok();
        let command = match preset {
            "slurm" => "sbatch",
            "lsf" => "bsub",
            _ => "qsub",
        };
        let script = format!("#!/bin/sh\n{}./solver\n", repeated(self.in_script));
        Case { input: Some(script.into()), ..Case::new(self.name, format!("@/{name}/{command}")) }
    }
}
