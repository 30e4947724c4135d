//! Collects problems with their fixes, and formats them for `doctor` and `ood --check`.

use serde::Serialize;
use serde_json::{Value, json};

use super::output::{BAD, DOUBTFUL, GOOD, Report, count, paint};
use crate::base::error::Error;

/// How serious a finding is. Only an error makes the subcommand fail. Errors sort first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

/// One problem. Its fields are also the keys of the JSON output.
#[derive(Serialize)]
struct Finding {
    severity: Severity,
    /// The name of the check that found the problem. It is stable, so that monitoring can rely on
    /// it.
    check: &'static str,
    /// The place in a file that causes the problem, if there is one.
    place: Option<String>,
    message: String,
    fix: Option<String>,
}

/// The problems found so far. `doctor` and `ood --check` each create one, pass it to all of their
/// checks, and finally turn it into a `Report`.
#[derive(Default)]
pub struct Findings(Vec<Finding>);

impl Severity {
    pub fn error_if(is_error: bool) -> Self {
        if is_error { Self::Error } else { Self::Warning }
    }
}

impl Findings {
    /// Records a problem. Commands share most of a profile and so run into the same problems. A
    /// problem with the same message and place is therefore kept only once, with its worst
    /// severity.
    pub fn add(&mut self, severity: Severity, check: &'static str, problem: Error) {
        let details = problem.details();
        let place = details.place.as_ref().map(|place| place.label.clone());
        let (message, fix) = (details.cause.clone(), details.fix.clone());
        match self.0.iter_mut().find(|known| known.message == message && known.place == place) {
            Some(known) => known.severity = known.severity.min(severity),
            None => self.0.push(Finding { severity, check, place, message, fix }),
        }
    }

    pub fn error(&mut self, check: &'static str, problem: Error) {
        self.add(Severity::Error, check, problem);
    }

    pub fn warn(&mut self, check: &'static str, problem: Error) {
        self.add(Severity::Warning, check, problem);
    }

    /// Returns the findings as text, errors first. The remarks follow them, and then a summary that
    /// ends with `checked`, a description of what was examined.
    pub fn text(mut self, remarks: &[String], checked: &str) -> Report {
        let (errors, warnings) = self.sort_and_count();
        let total = format!("{}, {}", count(errors, "error"), count(warnings, "warning"));
        let summary =
            format!("{} in {checked}.", paint(if errors == 0 { GOOD } else { BAD }, total));
        let lines = [&self.paragraphs(), remarks, &[summary]].concat();
        Report { is_fine: errors == 0, ..Report::lines(&lines) }
    }

    /// Returns the findings as JSON, errors first. They are added to `object`, which has the
    /// report's other fields.
    pub fn json(mut self, mut object: Value) -> Report {
        let (errors, warnings) = self.sort_and_count();
        object["ok"] = json!(errors == 0);
        object["errors"] = json!(errors);
        object["warnings"] = json!(warnings);
        object["findings"] = json!(self.0);
        Report { is_fine: errors == 0, ..Report::json(&object) }
    }

    /// Puts the errors first, and returns the numbers of errors and of warnings.
    fn sort_and_count(&mut self) -> (usize, usize) {
        self.0.sort_by_key(|finding| finding.severity);
        let errors = self.0.iter().filter(|finding| finding.severity == Severity::Error).count();
        (errors, self.0.len() - errors)
    }

    /// Groups the findings by their fix, and returns one paragraph for each group with the fix at
    /// its end.
    fn paragraphs(&self) -> Vec<String> {
        let mut fixes: Vec<Option<&String>> = Vec::new();
        for fix in self.0.iter().map(|finding| finding.fix.as_ref()) {
            if !fixes.contains(&fix) {
                fixes.push(fix);
            }
        }
        let paragraph = |fix: Option<&String>| {
            let findings = self.0.iter().filter(|finding| finding.fix.as_ref() == fix);
            let mut text: String = findings.map(Finding::line).collect();
            if let Some(fix) = fix {
                text += &format!("  fix: {}\n", fix.replace('\n', "\n    "));
            }
            text
        };
        fixes.into_iter().map(paragraph).collect()
    }
}

impl Finding {
    fn line(&self) -> String {
        let label = match self.severity {
            Severity::Error => paint(BAD, "error:"),
            Severity::Warning => paint(DOUBTFUL, "warning:"),
        };
        let place = self.place.as_ref().map(|place| format!("{place}: ")).unwrap_or_default();
        format!("{label} {place}{}\n", self.message)
    }
}
