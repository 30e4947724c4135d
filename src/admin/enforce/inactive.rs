//! Names each rule and key of a profile that cannot act in the server's hook, with the reason.

use crate::admin::commands::Command;
use crate::admin::variants::rules_for;
use crate::base::bytes::show;
use crate::base::error::Error;
use crate::base::source::Origin;
use crate::family::server::ServerHook;
use crate::grammar::JobGrammar;
use crate::job::{Force, SWITCH_ON};
use crate::policy::on_server::{is_told, unknown_variable, unknown_variable_in_test};
use crate::profile::fact::VIA_SERVER;
use crate::profile::{
    EntryValue, Profile, RequestKey, Rule, RuleHead, Settings, ValueEntry, rule_label,
};
use crate::server::Server;

const KEEP_LINKS: &str = "keep the links for this";
const SAY_LINK: &str =
    "keep the links for this, and say so with via = \"link\" in the rule's `when`";

/// Checks the settings and the rules of one command that submits jobs.
struct Check<'c, 'p> {
    hook: &'static ServerHook,
    grammar: &'static dyn JobGrammar,
    /// The command's settings from the profile's files.
    settings: &'c Settings<'p>,
}

pub fn find(server: Server, launchers: &[Command], profile: &Profile) -> Vec<Error> {
    let mut found = Vec::new();
    for command in launchers {
        let Some(grammar) = command.role().job_grammar() else { continue };
        let settings = &command.file_settings();
        let check = Check { hook: server.hook, grammar, settings };
        found.extend(check.keys(settings).into_iter().map(|error| error.fix(KEEP_LINKS)));
        for (rule, head) in rules_for(command).iter().filter(|it| it.1.allows_via(VIA_SERVER)) {
            let labelled = |error: Error| error.relabel(|place| rule_label(place, rule.name()));
            found.extend(check.rule(rule, head).into_iter().map(labelled));
        }
    }
    for name in profile.commands() {
        let settings = profile.settings(name.bytes());
        if let Some(at) = settings.submit.own
            && !server.launchers().any(|launcher| launcher == name.text)
        {
            let cause = format!(
                "this `submit` does not act on the server, which is not told that a job comes \
                 from {}",
                name.text
            );
            let fix = "move it to the top of the file, or into a rule that tests `user` or `name`";
            found.push(Error::new(cause).at(at).fix(fix));
        }
    }
    found
}

impl Check<'_, '_> {
    fn rule(&self, rule: &Rule, head: &RuleHead) -> Vec<Error> {
        let own = Settings::of_rule(rule);
        let is_about_job = head.stop
            || head.warn.is_some()
            || ["refuse", "submit", "hook", "log"].iter().any(|key| rule.has(key));
        if let Some(what) = self.what_is_not_told(rule, head).filter(|_| is_about_job) {
            let cause = format!("this rule does not act on the server if it depends on {what}");
            return vec![Error::new(cause).at(rule.at).fix(SAY_LINK)];
        }
        let mut found: Vec<_> = self.keys(&own).into_iter().map(|it| it.fix(SAY_LINK)).collect();
        if let Some(hook) = head.hook.as_ref().filter(|_| !head.asks_for_server()) {
            let cause = "this hook does not run on the server, which would have to wait for it";
            let fix = "to run it there too, as the server's user, \
                add via = [\"link\", \"server\"] to the rule's `when`";
            found.push(Error::new(cause).at(hook.at).fix(fix));
        }
        let why_unseen = match &head.warn {
            Some(warning) if warning.needs_terminal => Some("which is not told of a terminal"),
            None if !head.dry_run => None,
            _ => (!self.hook.shows_warnings).then_some("which cannot warn the owner of a job"),
        };
        found.extend(why_unseen.map(|why| {
            let cause = format!("users do not see this rule's warning from the server, {why}");
            Error::new(cause).at(rule.at).fix(KEEP_LINKS)
        }));
        found
    }

    /// Names a fact or a variable that the rule needs and the server lacks.
    fn what_is_not_told(&self, rule: &Rule, head: &RuleHead) -> Option<String> {
        // A rule that only refuses or warns still acts if a fact in its message is unknown.
        let in_values = head.facts_in_templates().iter().filter(|_| !rule.only_refuses_or_warns());
        let mut facts = head.tests().flat_map(|test| test.facts()).chain(in_values);
        let fact = facts.find(|&&fact| !is_told(self.hook, fact, &self.settings.resource_names));
        let variable = || head.tests().find_map(unknown_variable_in_test);
        let name =
            fact.map(|it| format!("`{it}`")).or(variable().map(|it| format!("${}", show(&it))));
        Some(format!("{}, which the server is not told", name?))
    }

    /// Returns a warning for each of these settings that cannot act on the server. The caller adds
    /// the fix, which depends on whether the setting is in a rule.
    fn keys(&self, settings: &Settings) -> Vec<Error> {
        let Settings { args, args_after, env, forward, libraries, submit, .. } = settings;
        let library = libraries.path.iter().chain(&libraries.drop).map(|text| text.at);
        let of_link: [(&str, Option<Origin>); _] = [
            ("args", args.first().map(|arg| arg.at)),
            ("args_after", args_after.first().map(|arg| arg.at)),
            ("args_before_program", settings.args_before_program.first().map(|arg| arg.at)),
            ("env", env.first().map(|variable| variable.name.at)),
            ("forward", forward.first().map(|text| text.at)),
            ("libraries", library.chain(libraries.preload.iter().map(|it| it.at())).next()),
        ];
        let of_link = of_link.into_iter().filter_map(|(key, at)| {
            let cause = format!("`{key}` does not act on the server, which runs no client");
            Some(Error::new(cause).at(at?))
        });
        let set = submit.set.iter().map(|entry| ("set", entry, Force::Set));
        let defaults = submit.defaults.iter().map(|entry| ("defaults", entry, Force::Default));
        let values = set.chain(defaults).filter_map(|(table, entry, force)| {
            let why = self.why_value_is_lost(entry, force)?;
            let cause = format!("`{table}.{}` does not act on the server: {why}", entry.key);
            Some(Error::new(cause).at(entry.at))
        });
        of_link.chain(values).collect()
    }

    fn why_value_is_lost(&self, entry: &ValueEntry, force: Force) -> Option<String> {
        if let Some(name) = entry.text().and_then(unknown_variable) {
            return Some(format!("only a link knows the user's ${}", show(&name)));
        }
        // LSF has one option for `requeue = true`, and another for false.
        let one = if matches!(entry.value, EntryValue::Switch(true)) { SWITCH_ON } else { b"1" };
        let key = match entry.key {
            // Only the key is wanted, so the value is one that the key accepts on every scheduler.
            RequestKey::Named(key) => [one, b"END"].into_iter().find_map(|value| {
                Some(self.grammar.translate(key, value, &self.settings.resource_names).ok()??.key)
            })?,
            RequestKey::Option(name) => self.grammar.option_key(name.as_bytes()),
            RequestKey::Resource(name) => name.into(),
        };
        (self.hook.why_cannot_set)(&key, force).map(String::from)
    }
}
