//! A profile that cannot be used gets one message with its line, and nothing runs.

use crate::support::Site;

fn site() -> Site {
    Site::linked("sbatch", "preset = 'slurm'")
}

#[test]
fn each_fault_is_named_with_its_line_by_the_call_and_by_install() {
    let cases = [
        ("libraries.pth = '/a'", "did you mean `path`"),
        ("presett = 'slurm'", "did you mean `preset`"),
        ("command.sbatch.bin = '/a'", "move `bin` to the top"),
        ("constraint = 'a'", "it belongs in [submit]"),
        ("libraries.path = 7", "`libraries.path` cannot be a number"),
        ("libraries.path = true", "cannot be true"),
        ("submit.defaults.nodes = 1", "Fix: remove it, or use one of queue, partition,"),
        ("incude = 'x'", "did you mean `include`"),
        ("env.PATH.separator = ','", "PATH is a list with colons"),
        ("libraries.scope = 'rank'", "one of \"inherit\", \"command\""),
        ("env.X = 1.5", "a number with a fraction"),
        ("env.X = true", "cannot be true"),
        ("env.X = 99999999999999999999", "too large"),
        ("env.X = \"a\\u0000b\"", "NUL"),
        ("env.'A=B' = 'x'", "not a valid variable name"),
        ("env.'X*' = 'x'", "a pattern can only unset"),
        ("rule = [{ preset = 'lsf' }]", "Fix: a rule cannot set `preset`"),
        ("rule = [{ submit.refuse = 'No.' }]", "move `refuse` directly below its rule's header"),
        ("rule = [{ constraint = 'a' }]", "it belongs in the rule's `submit`"),
        ("env.X = '$(hostname)'", "no shell runs here"),
        ("env.X = '${A:=b}'", "no shell runs here"),
        ("env.X = '${A:-b'", "no shell runs here"),
        ("env.X = \u{201c}x\u{201d}", "straight quotes"),
        ("bin = '/twice'", "duplicate key"),
        ("libraries.preload = '/no/such.so'", "cannot preload /no/such.so"),
        ("libraries.preload = '@/real'", "not a regular file"),
        ("libraries.preload = '/a b/c.so'", "split /a b/c.so in two"),
        ("libraries.preload = { dir = '@/real', names = 'x.so' }", "nor in its lib or lib64"),
        ("libraries.preload = { dir = '@/real' }", "both `dir` and `names`"),
        ("libraries.path = '/a:/b'", "split /a:/b in two"),
        ("libraries.path = '/a;b'", "at ';'"),
        ("command.'../x'.args = 'a'", "not a valid command name"),
        ("forward = 'A=b'", "not a name that a launcher can forward"),
        ("submit.constraint = '(a|b'", "is not closed"),
        ("submit.constraint = 'a | b'", "has a space"),
        ("submit.licenses.clc = 0", "not a number of licences"),
        ("submit.licenses.'a,b' = 1", "not a valid licence name"),
        ("submit.defaults.ntasks = 1", "unknown key `submit.defaults.ntasks`"),
        ("submit.defaults.time = '2 hours'", "as --time"),
        ("submit.defaults = { mem = '1G', mem-per-cpu = '1G' }", "keep one of the two"),
        ("submit.license_queue = 'q'", "works only with torque"),
        ("remote.cwd = '/a'", "names no host"),
        ("remote.host = '-oProxyCommand=x'", "not a host name"),
    ];
    let site = site();
    for (line, cause) in cases {
        site.write("profile.toml", &format!("preset = 'slurm'\nbin = '@/real'\n{line}\n"));
        site.run("links/sbatch --wrap x").refuses(cause).complains("@/profile.toml:3: ");
        site.run("hpcshim install -p profile.toml --dir new")
            .fails(1, cause)
            .complains("@/profile.toml:3: ");
        assert!(!site.path("new").exists());
    }
}

#[test]
fn what_is_no_regular_file_is_refused_without_waiting() {
    let site = site();
    site.run("mkfifo fifo").ok();
    for target in [site.path("fifo"), site.path("real"), "/dev/zero".into()] {
        site.link("links/hpcshim.toml", target);
        site.run("links/sbatch").refuses("is not a regular file");
    }
    site.link("links/hpcshim.toml", "hpcshim.toml");
    site.run("links/sbatch").refuses("cannot read the profile");
}

#[test]
fn input_past_a_limit_is_refused() {
    let site = site();
    let big = format!("BIG={}", "x".repeat(100_000));
    let cases = [
        ("#".repeat((1 << 20) + 1), "larger than 1 MiB"),
        (format!("bin = {}", "[".repeat(100_000)), "not valid TOML"),
        (format!("env = {}", "{a=".repeat(100_000)), "not valid TOML"),
        (format!("{}b = 1", "a.".repeat(100_000)), "not valid TOML"),
        (format!("[{}b]", "a.".repeat(100_000)), "not valid TOML"),
        (
            format!("env.X = '{}{}'", "${A:-".repeat(10_000), "}".repeat(10_000)),
            "nested more than 16",
        ),
        (format!("env.X = '{}'", "$BIG".repeat(1000)), "more than 8 MiB"),
    ];
    for (text, cause) in cases {
        site.write("profile.toml", &text);
        site.run(&format!("{big} links/sbatch")).refuses(cause);
    }
}

#[test]
fn a_profile_as_editors_save_it_simply_works() {
    let site = site();
    let clean = site.fill("# Gr\u{fc}n\nbin = '@/real'\nenv.X = '''a\nb'''\n");
    for text in [clean.replace('\n', "\r\n"), format!("\u{feff}{clean}"), clean.trim_end().into()] {
        site.write("profile.toml", &text);
        assert_eq!(site.run("links/sbatch").seen().var("X"), "a\nb");
    }
    let utf16: Vec<u8> = "\u{feff}bin = '/a'".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [&utf16[..], b"# Gr\xfcn\n"] {
        site.write_bytes("profile.toml", bytes);
        site.run("links/sbatch").refuses("@/profile.toml:1: this is not UTF-8");
    }
}

#[test]
fn a_fix_for_a_hooks_output_is_one_that_a_hook_can_follow() {
    let site = site();
    site.write("profile.toml", "preset = 'slurm'\nbin = 'real'\nrule = [{ hook = '@/hook' }]");
    for (output, fix) in [
        ("preset = 1", "Fix: a hook cannot set `preset`"),
        ("target = 1", "Fix: a hook cannot set `target`"),
        ("submit.warn = 1", "Fix: have the hook print `warn` above any [table]"),
        ("constraint = 1", "Fix: it belongs in [submit]"),
    ] {
        site.script("hook", &format!("echo '{output}'"));
        site.run("links/sbatch --wrap x").refuses(fix);
    }
}

#[test]
fn the_fix_for_an_idle_rule_names_only_what_the_rule_has() {
    let site = Site::linked("squeue", "preset = 'slurm'");
    for (test, fix) in [
        ("gpus = true", "fix: it needs a job"),
        ("command = 'sq'", "fix: correct its test of `command`, or link that command"),
    ] {
        let rule = format!("rule = [{{ when.{test}, refuse = 'No.' }}]");
        site.write("profile.toml", &format!("links = 'squeue'\nbin = 'real'\n{rule}"));
        site.run("hpcshim doctor --offline -p profile.toml").prints(fix);
    }
}

#[test]
fn the_settings_of_many_rules_count_once_towards_the_limit() {
    let site = site();
    let value = "x".repeat(1000);
    for setting in [format!("args = '--comment={value}'"), format!("env.SBATCH_WCKEY = '{value}'")]
    {
        let rules = format!("[[rule]]\nwhen.time = '> 1m'\n{setting}\n").repeat(200);
        site.write("profile.toml", &format!("preset = 'slurm'\nbin = 'real'\n{rules}"));
        site.run("links/sbatch -t 5 --wrap x").ok();
    }
}
