//! Problems with their fixes, as `doctor` and `ood --check` report them.

use serde::Serialize;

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
        match self.0.iter_mut().find(|known| {
            known.message == details.cause
                && known.place.as_ref() == details.place.as_ref().map(|place| &place.label)
        }) {
            Some(known) => known.severity = known.severity.min(severity),
            None => self.0.push(Finding {
                severity,
                check,
                place: details.place.as_ref().map(|place| place.label.clone()),
                message: details.cause.clone(),
                fix: details.fix.clone(),
            }),
        }
    }

    pub fn error(&mut self, check: &'static str, problem: Error) {
        self.add(Severity::Error, check, problem);
    }

    pub fn warn(&mut self, check: &'static str, problem: Error) {
        self.add(Severity::Warning, check, problem);
    }

    /// `checked` ends the text: what was looked at.
    pub fn report(mut self, checked: &str, as_json: bool) -> Report {
        self.0.sort_by_key(|finding| finding.severity);
        let errors = self.0.iter().filter(|finding| finding.severity == Severity::Error).count();
        let warnings = self.0.len() - errors;
        let report = if as_json {
            Report::json(
                &serde_json::json!({ "ok": errors == 0, "errors": errors, "warnings": warnings, "findings": self.0 }),
            )
        } else {
            let total = format!("{}, {}", count(errors, "error"), count(warnings, "warning"));
            let last =
                format!("{} in {checked}.", paint(if errors == 0 { GOOD } else { BAD }, total));
            Report::lines(&self.paragraphs().chain([last]).collect::<Vec<_>>())
        };
        Report { is_fine: errors == 0, ..report }
    }

    /// Findings with the same fix stand together, above that fix.
    fn paragraphs(&self) -> impl Iterator<Item = String> {
        let mut groups: Vec<(&Option<String>, String)> = Vec::new();
        for finding in &self.0 {
            match groups.iter_mut().find(|(fix, _)| **fix == finding.fix) {
                Some((_, lines)) => *lines += &finding.line(),
                None => groups.push((&finding.fix, finding.line())),
            }
        }
        let indented = |fix: &String| format!("  fix: {}\n", fix.replace('\n', "\n    "));
        groups
            .into_iter()
            .map(move |(fix, lines)| lines + &fix.as_ref().map(indented).unwrap_or_default())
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
