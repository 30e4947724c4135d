//! Tries each `[[rule]]` once, from the top. One that matches is one more layer, which the later
//! rules see.

use std::mem::take;

use super::trial::{JobState, Subject};
use super::verdict::{Notice, Trial, Tried, Verdict};
use super::view::View;
use super::world::{Creates, Truth, World};
use crate::base::bytes::{show, show_lines};
use crate::base::error::{Error, Result};
use crate::base::source::LAST_FILE_LAYER;
use crate::job::Facts;
use crate::profile::fact::Fact;
use crate::profile::{Expander, HookOutputs, Rule, RuleHead, Settings};

/// The keys of a rule that change what a later one sees of the job.
const KEYS_OF_JOB: [&str; 3] = ["submit", "args", "resource_names"];

pub struct Sieve<'s, 'p> {
    /// The settings of the command before any rule.
    pub files: &'s dyn Fn() -> Settings<'p>,
    /// The rules among those settings.
    pub rules: &'s [(Rule<'p>, RuleHead<'p>)],
    pub outputs: &'p HookOutputs<'p>,
    pub world: &'s dyn World,
    pub expander: &'s Expander<'s>,
    pub wants_reasons: bool,
}

/// One call on its way through the rules.
struct Passage<'s, 'p> {
    sieve: &'s Sieve<'s, 'p>,
    verdict: Verdict<'p>,
    /// `None` when a layer has changed the job since it was last seen.
    view: Option<View<'p>>,
}

/// What a rule's tests came to.
struct Match {
    tried: Tried,
    /// For a rule that tests the job: the components that it matched.
    components: Option<Vec<usize>>,
    why: String,
}

impl<'p> Sieve<'_, 'p> {
    /// `settings` is what `files` gives.
    #[inline(never)]
    pub fn judge(&self, settings: Settings<'p>) -> Verdict<'p> {
        let trials = Vec::with_capacity(self.rules.len());
        let verdict = Verdict { settings, trials, ..Verdict::default() };
        let mut passage = Passage { sieve: self, verdict, view: None };
        let refusal = passage.try_all().err();
        let mut verdict = Verdict { refusal, ..passage.verdict };
        for (rule, _) in &self.rules[verdict.trials.len()..] {
            verdict.trials.push(Trial { at: rule.at, result: Tried::Stopped, why: String::new() });
        }
        verdict
    }
}

/// For a call that is not judged: adds the settings of the rules that match the caller alone and
/// are wanted. None of them refuses, warns or runs a hook.
pub fn add_callers_rules(
    settings: &mut Settings,
    world: &dyn World,
    expander: &Expander,
    is_wanted: impl Fn(&Rule) -> bool,
) -> Result<()> {
    for (rule, layer) in settings.rule.clone().iter().zip(LAST_FILE_LAYER + 1..) {
        let (head, is_wanted) = (rule.head(), is_wanted(rule) && rule.refusal().is_none());
        let subject = Subject { world, settings, expander, job: JobState::Absent };
        if head.names_job() || !(is_wanted || head.stop) || subject.matches(&head)? != Truth::Yes {
            continue;
        }
        if is_wanted {
            settings.add_rule(rule, layer);
        }
        if head.stop {
            break;
        }
    }
    Ok(())
}

impl<'p> Passage<'_, 'p> {
    fn try_all(&mut self) -> Result<()> {
        for (rule, head) in self.sieve.rules {
            let Match { tried, components, why } = self.try_one(rule, head)?;
            self.verdict.trials.push(Trial { at: rule.at, result: tried, why });
            let stops = match tried {
                Tried::Matched => self.follow(rule, head, components.as_deref())?,
                // The later rules would see one job or another.
                Tried::Unknown => !rule.only_speaks(),
                _ => false,
            };
            if stops {
                break;
            }
        }
        Ok(())
    }

    fn try_one(&mut self, rule: &Rule<'p>, head: &RuleHead<'p>) -> Result<Match> {
        let names_job = head.names_job();
        if !names_job && head.facts().all(|fact| fact != Fact::Submits) {
            return self.try_on(JobState::Absent, rule, head);
        }
        if self.verdict.creates.is_none() {
            let early = self.try_on(JobState::NotRead, rule, head)?;
            if early.tried == Tried::Failed {
                return Ok(early);
            }
            self.read_job().map_err(|error| error.at(rule.at))?;
        }
        match self.verdict.creates {
            Some(Creates::Job(_)) => self.update_view()?,
            Some(Creates::Unknown) => return self.try_on(JobState::Unknown, rule, head),
            _ if names_job => {
                return Ok(Match { tried: Tried::NoJob, components: None, why: String::new() });
            }
            _ => return self.try_on(JobState::Absent, rule, head),
        }

        let (mut best, mut matched) = (None::<Match>, Vec::new());
        for (index, job) in self.components().enumerate() {
            let found = self.try_on(job, rule, head)?;
            if found.tried == Tried::Matched {
                matched.push(index);
            }
            if best
                .as_ref()
                .is_none_or(|best| best.tried != Tried::Matched && found.tried != Tried::Failed)
            {
                best = Some(found);
            }
        }
        let components = if names_job { Some(matched) } else { None };
        Ok(Match { components, ..best.expect("a job has a component") })
    }

    fn try_on(&self, job: JobState, rule: &Rule, head: &RuleHead) -> Result<Match> {
        let Sieve { world, expander, wants_reasons, .. } = *self.sieve;
        let subject = Subject { world, settings: &self.verdict.settings, expander, job };
        let tried = match subject.matches(head)? {
            Truth::Yes => Tried::Matched,
            Truth::No => Tried::Failed,
            Truth::Unknown => Tried::Unknown,
        };
        let is_told = wants_reasons || tried == Tried::Matched && rule.refusal().is_some();
        Ok(Match {
            tried,
            components: None,
            why: if is_told { subject.reasons(head) } else { String::new() },
        })
    }

    /// Does what a rule that has matched says. Returns whether the later rules are skipped.
    fn follow(
        &mut self,
        rule: &Rule<'p>,
        head: &RuleHead<'p>,
        components: Option<&[usize]>,
    ) -> Result<bool> {
        if let Some(message) = rule.refusal() {
            let facts = self.verdict.trials.last().map_or("", |trial| &trial.why);
            return Err(self.refusal(&message.text, facts).at(rule.at));
        }
        self.add_layer(rule, components);
        if let Some(warning) = &head.warn {
            self.verdict.notices.push(Notice::Warning(on_one_line(&warning.text)));
        }
        let Some(hook) = &head.hook else { return Ok(head.stop) };

        self.read_job().map_err(|error| error.at(rule.at))?;
        match self.verdict.creates {
            Some(Creates::Job(_)) => self.update_view()?,
            Some(Creates::Unknown) => {
                self.verdict.trials.last_mut().expect("it has been tried").result = Tried::Unknown;
                return Ok(true);
            }
            _ => return Ok(head.stop),
        }
        self.verdict.is_refused_by_hook = true;
        let facts: Vec<Facts> = self.facts().collect();
        let answer = self.sieve.world.run_hook(&hook.value, hook.at, &facts)?;
        if !answer.stderr.is_empty() {
            self.verdict.notices.push(Notice::FromHook(answer.stderr));
        }
        let mut stops = false;
        if !answer.stdout.trim_ascii().is_empty() {
            let printed = self.sieve.outputs.read(hook.at, answer.stdout)?;
            stops = self.follow(&printed, &printed.head(), components)?;
        }
        self.verdict.is_refused_by_hook = false;
        Ok(stops || head.stop)
    }

    fn add_layer(&mut self, rule: &Rule<'p>, components: Option<&[usize]>) {
        let verdict = &mut self.verdict;
        let layer = LAST_FILE_LAYER + 1 + verdict.layers.len() as u32;
        let count = verdict
            .creates
            .as_ref()
            .and_then(Creates::submission)
            .map_or(1, |job| job.components.len());
        let is_for_some = components.is_some() && count > 1;
        if is_for_some && verdict.components.is_empty() {
            verdict.components = (0..count)
                .map(|_| sum_without_args((self.sieve.files)(), &verdict.layers))
                .collect();
        }
        for (index, settings) in verdict.components.iter_mut().enumerate() {
            match components {
                Some(matched) if matched.contains(&index) => settings.add_rule(rule, layer),
                Some(_) => {}
                None => add_without_args(settings, rule, layer),
            }
        }
        if is_for_some {
            add_without_args(&mut verdict.settings, rule, layer);
        } else {
            verdict.settings.add_rule(rule, layer);
        }
        verdict.layers.push(*rule);
        if KEYS_OF_JOB.iter().any(|key| rule.has(key)) {
            self.view = None;
        }
    }

    fn read_job(&mut self) -> Result<()> {
        if self.verdict.creates.is_some() {
            return Ok(());
        }
        let Sieve { rules, world, expander, files, .. } = *self.sieve;
        // The target says how the job is read, even if a later rule gives it.
        let creates = if rules.iter().any(|(rule, _)| rule.has("target")) {
            let mut settings = files();
            add_callers_rules(&mut settings, world, expander, |_| true)?;
            world.read(&settings)
        } else {
            world.read(&self.verdict.settings)
        };
        // A second reading would find standard input spent.
        self.verdict.creates = Some(Creates::Unknown);
        self.verdict.creates = Some(creates?);
        Ok(())
    }

    fn update_view(&mut self) -> Result<()> {
        let Verdict { creates, settings, components, .. } = &self.verdict;
        if self.view.is_none()
            && let Some(Creates::Job(submission)) = creates
        {
            self.view = Some(View::new(
                submission,
                settings,
                components,
                self.sieve.world,
                self.sieve.expander,
            )?);
        }
        Ok(())
    }

    /// Those of each component, as `update_view` left them.
    fn facts(&self) -> impl Iterator<Item = Facts<'_>> {
        let submission = self.verdict.creates.as_ref().and_then(Creates::submission);
        let (names, directories) = (&self.verdict.settings.resource_names, self.sieve.world);
        let components = self.view.iter().flat_map(|view| view.components.iter().zip(&view.sizes));
        components.filter_map(move |(asks, size)| {
            Some(Facts {
                submission: submission?,
                asks,
                names,
                directories,
                known_size: Some(size),
            })
        })
    }

    fn components(&self) -> impl Iterator<Item = JobState<'_>> {
        let state =
            |(index, facts)| Some(JobState::Component { index, view: self.view.as_ref()?, facts });
        self.facts().enumerate().filter_map(state)
    }

    #[cold]
    fn refusal(&self, message: &str, facts: &str) -> Error {
        let facts = if facts.is_empty() { String::new() } else { format!(" ({facts})") };
        Error::new(format!(
            "{} is refused: {}{facts}",
            show(self.sieve.world.command()),
            show_lines(message.trim_end().as_bytes())
        ))
    }
}

fn sum_without_args<'p>(mut settings: Settings<'p>, layers: &[Rule<'p>]) -> Settings<'p> {
    layers
        .iter()
        .zip(LAST_FILE_LAYER + 1..)
        .for_each(|(rule, layer)| settings.add_rule(rule, layer));
    settings.args.clear();
    settings
}

fn add_without_args<'p>(settings: &mut Settings<'p>, rule: &Rule<'p>, layer: u32) {
    let args = take(&mut settings.args);
    settings.add_rule(rule, layer);
    settings.args = args;
}

fn on_one_line(text: &str) -> String {
    show(text.split_whitespace().collect::<Vec<_>>().join(" ").as_bytes()).to_string()
}
