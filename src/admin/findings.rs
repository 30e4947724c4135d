//! Collects problems with their fixes, and formats them for `doctor` and `ood --check`.

use serde::Serialize;

use super::cli::Format;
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

/// Something that a report says although it is no problem.
pub struct Remark {
    /// The key of the JSON output that gets `value`.
    pub key: &'static str,
    pub value: serde_json::Value,
    pub sentence: &'static str,
}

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

    /// Formats the findings as text or JSON, errors first. `checked` describes what was examined,
    /// and ends the summary line of the text.
    pub fn report(self, checked: &str, format: Format) -> Report {
        self.report_with(None, checked, format)
    }

    /// Works like `report`, and puts a remark in front of the summary line.
    pub fn report_with(mut self, remark: Option<Remark>, checked: &str, format: Format) -> Report {
        self.0.sort_by_key(|finding| finding.severity);
        let errors = self.0.iter().filter(|finding| finding.severity == Severity::Error).count();
        let warnings = self.0.len() - errors;
        let report = if format.json {
            let mut json = serde_json::json!({
                "ok": errors == 0,
                "errors": errors,
                "warnings": warnings,
                "findings": self.0,
            });
            if let Some(remark) = remark {
                json[remark.key] = remark.value;
            }
            Report::json(&json)
        } else {
            let total = format!("{}, {}", count(errors, "error"), count(warnings, "warning"));
            let last =
                format!("{} in {checked}.", paint(if errors == 0 { GOOD } else { BAD }, total));
            let remark = Vec::from_iter(remark.map(|remark| remark.sentence.to_string()));
            Report::lines(&[self.paragraphs(), remark, vec![last]].concat())
        };
        Report { is_fine: errors == 0, ..report }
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
