//! Runs the examples of a page of the manual from top to bottom in one shell, as a reader would.
//! `tests/cli/profile/manual.rs` uses this file too, for the pages that need no scheduler.
//!
//! | Block | What happens |
//! | --- | --- |
//! | `console` | Each `$` command must print what follows it, in which `...` stands for any text. |
//! | `sh` | Each command must succeed. |
//! | `toml` | If its first line is `# PATH`, it is saved as that file. |

use std::fs;

use crate::support::{Site, checkout};

/// The blocks that are not run: a text that identifies each, and the reason.
pub const NOT_RUN: [(&str, &str); 5] = [
    ("cargo install", "builds the product; .ci/run does that"),
    ("packaging/build", "builds the packages; tests/lab/run does that"),
    ("benches/run", "takes minutes; .ci/run runs a short benchmark"),
    ("apptainer exec", "needs an image; mpi_by_srun/containers.rs runs the same profiles in one"),
    ("case $- in", "is a line of a start-up file, and not a command"),
];

/// What precedes a number that differs from run to run or between machines: a job's id, the time
/// of a logged call, and the counts of files and plugins in the reports of `doctor` and `libs`.
const BEFORE_VARYING_NUMBER: [&str; 4] =
    ["Submitted batch job ", "{\"time\":\"", " commands and ", "└── "];

/// The shell prints this before each step, so that its output can be divided among the steps.
const SEPARATOR: &str = "<next step>\n";
const FAILURE: &str = "<failed>";

/// A fenced block of Markdown, without the indentation that it has inside a list.
pub struct Block {
    pub language: String,
    pub text: String,
}

impl Block {
    pub fn must_run(&self) -> bool {
        ["console", "sh"].contains(&self.language.as_str())
            && !NOT_RUN.iter().any(|(text, _)| self.text.contains(text))
    }
}

/// `path` is relative to the checkout.
pub fn blocks(path: &str) -> Vec<Block> {
    let page = fs::read_to_string(checkout().join(path)).unwrap();
    let (mut lines, mut blocks) = (page.lines(), Vec::new());
    while let Some(line) = lines.next() {
        let Some((indentation, language)) = line.split_once("```") else { continue };
        let text = (lines.by_ref().take_while(|line| line.trim() != "```"))
            .map(|line| format!("{}\n", line.strip_prefix(indentation).unwrap_or(line)))
            .collect();
        blocks.push(Block { language: language.into(), text });
    }
    blocks
}

/// The text of a page's first block in this language.
pub fn first_block(path: &str, language: &str) -> String {
    blocks(path).into_iter().find(|block| block.language == language).unwrap().text
}

struct Step {
    commands: String,
    /// The output that the page shows. If it is `None`, the commands only have to succeed.
    shown: Option<String>,
}

impl Step {
    fn unshown(commands: &str) -> Self {
        Self { commands: commands.trim_end().into(), shown: None }
    }

    fn script(&self) -> String {
        // A console example may well fail, as a refused job does, and its output says so.
        let on_error =
            if self.shown.is_some() { "-".into() } else { format!("'echo \"{FAILURE}\"'") };
        format!("trap {on_error} ERR; printf '{SEPARATOR}'\n{}\n", self.commands)
    }

    /// Describes how the step went wrong, if it did.
    fn fault(&self, printed: &str) -> Option<String> {
        let commands = &self.commands;
        match &self.shown {
            Some(shown) => (!matches(&without_varying(shown), &without_varying(printed)))
                .then(|| format!("$ {commands}\n{printed}But the page shows:\n{shown}")),
            None => printed.contains(FAILURE).then(|| format!("$ {commands}\n{printed}")),
        }
    }
}

#[must_use]
pub struct Page {
    steps: Vec<Step>,
}

impl Page {
    pub fn read(path: &str) -> Self {
        let mut steps = Vec::new();
        for block in blocks(path) {
            match block.language.as_str() {
                "console" if block.must_run() => steps.extend(console_steps(&block.text)),
                "sh" if block.must_run() => steps.push(Step::unshown(&block.text)),
                "toml" => steps.extend(saving_step(&block.text)),
                _ => {}
            }
        }
        Self { steps }
    }

    /// Runs `commands` first, to prepare what the page takes for granted.
    pub fn given(mut self, commands: &str) -> Self {
        self.steps.insert(0, Step::unshown(commands));
        self
    }

    /// Runs `commands` before the first example that contains `text`. They do what the page asks of
    /// its reader in prose, such as to install the links.
    pub fn before(mut self, text: &str, commands: &str) -> Self {
        let position = self.steps.iter().position(|step| step.commands.contains(text));
        let position = position.unwrap_or_else(|| panic!("no example contains {text}"));
        self.steps.insert(position, Step::unshown(commands));
        self
    }

    /// Changes each command and each output, for a site that cannot have the page's own paths.
    #[allow(dead_code, reason = "a lab has the paths that the pages name")]
    pub fn rewritten(mut self, rewrite: fn(&str) -> String) -> Self {
        for step in &mut self.steps {
            step.commands = rewrite(&step.commands);
            step.shown = step.shown.as_deref().map(rewrite);
        }
        self
    }

    #[track_caller]
    pub fn assert_works(self, site: &Site) {
        let script: String = self.steps.iter().map(Step::script).collect();
        let output = site.bash(&format!("exec 2>&1; set -o pipefail\n{script}")).stdout;
        let printed: Vec<&str> = output.split(SEPARATOR).skip(1).collect();
        assert_eq!(printed.len(), self.steps.len(), "the shell ended early:\n{output}");
        let faults: Vec<String> =
            self.steps.iter().zip(printed).filter_map(|(step, text)| step.fault(text)).collect();
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }
}

fn console_steps(block: &str) -> Vec<Step> {
    let examples = block.strip_prefix("$ ");
    let examples = examples.unwrap_or_else(|| panic!("this output has no command:\n{block}"));
    let step = |example: &str| {
        let example = example.replace("\\\n", "");
        let (command, shown) = example.split_once('\n').unwrap_or((&example, ""));
        Step { commands: command.into(), shown: Some(shown.into()) }
    };
    examples.split("\n$ ").map(step).collect()
}

fn saving_step(block: &str) -> Option<Step> {
    let path = block.lines().next()?.strip_prefix("# ").filter(|path| !path.contains(' '))?;
    Some(Step::unshown(&format!("cat >{path} <<'END'\n{block}END")))
}

fn without_varying(output: &str) -> String {
    let in_number = |c: char| c.is_ascii_digit() || "-:TZ.".contains(c);
    BEFORE_VARYING_NUMBER.iter().fold(output.trim_end().into(), |output: String, before| {
        let parts = output.split(before).enumerate().map(|(index, part)| {
            let has_number = index > 0 && part.starts_with(|c: char| c.is_ascii_digit());
            if has_number {
                format!("N{}", part.trim_start_matches(in_number))
            } else {
                part.into()
            }
        });
        parts.collect::<Vec<String>>().join(before)
    })
}

fn matches(shown: &str, printed: &str) -> bool {
    let Some((start, rest)) = shown.split_once("...") else { return shown == printed };
    let Some(printed) = printed.strip_prefix(start) else { return false };
    (0..=printed.len()).filter_map(|skipped| printed.get(skipped..)).any(|it| matches(rest, it))
}
