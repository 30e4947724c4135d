//! Problems with their fixes, as `doctor` and `ood --check` report them.

use serde::Serialize;

use super::cli::Format;
use super::output::{BAD, DOUBTFUL, GOOD, Report, count, paint};
use crate::base::error::Error;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Serialize)]
struct Finding {
    severity: Severity,
    /// A stable name, for monitoring.
    check: &'static str,
    place: Option<String>,
    message: String,
    fix: Option<String>,
}

#[derive(Default)]
pub struct Findings(Vec<Finding>);

impl Severity {
    pub fn error_if(is_error: bool) -> Self {
        if is_error { Self::Error } else { Self::Warning }
    }
}

impl Findings {
    /// Commands share most of a profile, so the same problem is kept once, at its worst.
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

    /// `checked` ends the text: what was looked at.
    pub fn report(mut self, checked: &str, format: Format) -> Report {
        self.0.sort_by_key(|finding| finding.severity);
        let errors = self.0.iter().filter(|finding| finding.severity == Severity::Error).count();
        let warnings = self.0.len() - errors;
        let report = if format.json {
            Report::json(&serde_json::json!({
                "ok": errors == 0,
                "errors": errors,
                "warnings": warnings,
                "findings": self.0,
            }))
        } else {
            let total = format!("{}, {}", count(errors, "error"), count(warnings, "warning"));
            let last =
                format!("{} in {checked}.", paint(if errors == 0 { GOOD } else { BAD }, total));
            Report::lines(&[self.paragraphs(), vec![last]].concat())
        };
        Report { is_fine: errors == 0, ..report }
    }

    /// Findings with the same fix stand together, above that fix.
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
