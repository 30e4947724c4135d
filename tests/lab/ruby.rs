//! Generated cluster files go to the portal's own loader, and to `ood --check`.

use fastrand::Rng;

use crate::some;
use crate::support::Site;

const FRONTS: &[&str] =
    &["", "---\n", "\u{feff}---\n", "%YAML 1.1\n---\n", "# note\n\n", "--- \n", "a: 1\n---\n"];
const ENDS: &[&str] =
    &["", "---\n", "...\n", "---\n[broken\n", "...\nmore: 1\n", "\t\n", "--- *gone\n"];
/// Each is a part of the job's section.
const LINES: &[&str] = &[
    "bin: @/links",
    "bin: \"@/real\"",
    "bin: '@/links' # note",
    "bin: >-\n  @/links",
    "bin: !!str @/real",
    "bin: &place @/links",
    "bin: ~",
    "bin: <%= ENV['PLACE'] %>",
    "<<: { bin: @/real }",
    "<<: [{ bin: @/links }, { bin: @/real }]",
    "other: *place",
    "script: |\n  \tindented",
    "script: |\n  text\n  \tindented",
    "script: |\n\ttab",
    "since: 2026-01-31",
    "since: \"2026-01-31\"",
    "since: 2026-01-31T10:00:00Z",
    "version: 2026-13-01",
    "time: 10:00:00",
    "kind: :symbol",
    ":key: 1",
    "kind: !ruby/object:Object {}",
    "kind: !own x",
    "title: a: b",
    "title: \"a\\qb\"",
    "title: 'it''s'",
    "title: @home",
    "list: [a, b,]",
    "list: [a:b, {c: d}]",
    "list:\n- a\n-\tb",
    "? [complex]\n: key",
    "title:\tx",
    " deeper: 1",
    "title: \"open",
];

/// For each file, the directory that it names, or `rejected`.
const LOADER: &str = "require 'yaml'
ARGV.each do |file|
  job = YAML.safe_load(File.read(file)).fetch('v2').fetch('job')
  puts job['bin'].to_s
rescue StandardError
  puts 'rejected'
end";

#[test]
fn generated_cluster_files() {
    let site =
        Site::linked("sbatch squeue scontrol scancel sinfo sacct sacctmgr", "preset = 'slurm'");
    let mut random = Rng::with_seed(31);
    let files: Vec<String> = (0..crate::requests_to_generate())
        .map(|number| {
            let lines = ["adapter: slurm"].into_iter().chain(some(&mut random, LINES, 3));
            let job: String =
                lines.flat_map(str::lines).map(|line| format!("    {line}\n")).collect();
            let text = format!(
                "{}v2:\n  job:\n{job}{}",
                random.choice(FRONTS).unwrap(),
                random.choice(ENDS).unwrap()
            );
            let name = format!("{number}.yml");
            site.write(&name, &if random.u8(..5) == 0 { text.replace('\n', "\r\n") } else { text });
            name
        })
        .collect();
    site.write("load.rb", LOADER);
    let verdicts = site.run_with("LANG=C.UTF-8 /usr/bin/ruby load.rb", &files).ok().stdout.clone();
    assert_eq!(verdicts.lines().count(), files.len());
    for (file, theirs) in files.iter().zip(verdicts.lines()) {
        let ours = site.run(&format!("hpcshim ood -p links --check {file}"));
        let agrees = match theirs {
            "rejected" => ours.stdout.is_empty() && !ours.status.success(),
            "@/links" => ours.status.success(),
            "" => ours.stdout.contains("on its own PATH"),
            other => {
                ours.stdout.contains(&format!("{other}/sbatch"))
                    || other.starts_with('<') && ours.stdout.contains("ERB")
            }
        };
        assert!(agrees, "{}Ruby: {theirs}\n{}{}", site.read(file), ours.stdout, ours.stderr);
    }
    for verdict in ["rejected", "@/links", "@/real"] {
        assert!(verdicts.lines().any(|line| line == verdict), "{verdict}");
    }
}
