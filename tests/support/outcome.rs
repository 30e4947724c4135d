//! What a call printed, and what a probe saw.

use std::process::ExitStatus;

use serde_json::Value;

pub struct Outcome {
    call: String,
    pub pid: u32,
    pub status: ExitStatus,
    pub bytes: Vec<u8>,
    pub stdout: String,
    pub stderr: String,
    root: String,
}

/// A probe's report.
#[derive(Debug)]
pub struct Seen {
    pub records: Vec<(String, Vec<u8>)>,
    root: String,
}

fn text(bytes: &[u8], root: &str) -> String {
    String::from_utf8_lossy(bytes).replace(root, "@/")
}

impl Outcome {
    pub fn new(
        call: String,
        pid: u32,
        status: ExitStatus,
        bytes: Vec<u8>,
        stderr: &[u8],
        root: String,
    ) -> Self {
        Self {
            call,
            pid,
            status,
            stdout: text(&bytes, &root),
            stderr: text(stderr, &root),
            bytes,
            root,
        }
    }

    #[track_caller]
    fn check(&self, holds: bool, expected: &str) -> &Self {
        let Self { call, status, stdout, stderr, .. } = self;
        assert!(
            holds,
            "expected {expected}\n{call:.2000}\n{status}\nstdout: {stdout:.6000}\n\
                stderr: {stderr:.3000}"
        );
        self
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        self.check(self.status.code() == Some(code), &format!("the status {code}"))
    }

    /// It succeeded, and left stderr alone.
    #[track_caller]
    pub fn ok(&self) -> &Self {
        self.exits(0).check(self.stderr.is_empty(), "nothing on stderr")
    }

    #[track_caller]
    pub fn prints(&self, part: &str) -> &Self {
        self.check(self.stdout.contains(part), &format!("{part:?} on stdout"))
    }

    #[track_caller]
    pub fn lacks(&self, part: &str) -> &Self {
        self.check(!self.stdout.contains(part), &format!("no {part:?} on stdout"))
    }

    #[track_caller]
    pub fn complains(&self, part: &str) -> &Self {
        self.check(self.stderr.contains(part), &format!("{part:?} on stderr"))
    }

    /// One message of hpcshim's, with a fix, and nothing else.
    #[track_caller]
    pub fn fails(&self, code: i32, cause: &str) -> &Self {
        let is_alone = self.stdout.is_empty() && self.stderr.lines().count() == 1;
        let is_ours = self.stderr.starts_with("hpcshim: ") && self.stderr.contains(". Fix: ");
        self.exits(code).check(is_alone && is_ours, "one message with a fix").complains(cause)
    }

    #[track_caller]
    pub fn refuses(&self, cause: &str) -> &Self {
        self.fails(125, cause)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        let json = serde_json::from_str(&self.stdout);
        self.check(json.is_ok(), "JSON");
        json.unwrap()
    }

    #[track_caller]
    pub fn seen(&self) -> Seen {
        Seen::new(&self.ok().bytes, &self.root)
    }
}

impl Seen {
    pub fn new(report: &[u8], root: &str) -> Self {
        let fields: Vec<&[u8]> = report.split(|&byte| byte == 0).collect();
        let pairs = fields.chunks_exact(2).map(|pair| (text(pair[0], root), pair[1].to_vec()));
        Self { records: pairs.collect(), root: root.to_owned() }
    }

    pub fn bytes(&self, key: &str) -> Vec<&[u8]> {
        self.records.iter().filter(|(found, _)| found == key).map(|(_, value)| &value[..]).collect()
    }

    pub fn all(&self, key: &str) -> Vec<String> {
        self.bytes(key).into_iter().map(|value| text(value, &self.root)).collect()
    }

    #[track_caller]
    pub fn one(&self, key: &str) -> String {
        self.all(key).remove(0)
    }

    /// The arguments behind `argv[0]`, with spaces between them.
    pub fn args(&self) -> String {
        self.all("arg")[1..].join(" ")
    }

    /// A variable's value, or `(unset)`.
    pub fn var(&self, name: &str) -> String {
        let value = |entry: &String| Some(entry.strip_prefix(name)?.strip_prefix('=')?.to_owned());
        self.all("env").iter().find_map(value).unwrap_or("(unset)".into())
    }

    /// Every record but those of these keys, readable in a failed comparison.
    pub fn without(&self, keys: &[&str]) -> Vec<String> {
        let kept = self.records.iter().filter(|(key, _)| !keys.contains(&key.as_str()));
        kept.map(|(key, value)| format!("{key} {}", value.escape_ascii())).collect()
    }
}
