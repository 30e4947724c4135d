//! Validates the profile against the real scheduler, with the checks in that scheduler's module.

use super::linked::LinkedCommand;
use super::policy;
use crate::admin::clients::Clients;
use crate::base::environment::Environment;
use crate::family::doctor::SubmitCommand;
use crate::policy::Machine;

/// Checks each command that creates jobs. `variants` are the same commands, each with one rule
/// applied.
pub fn check(
    linked: &[LinkedCommand],
    variants: &[LinkedCommand],
    env: &Environment,
    clients: &mut Clients,
) {
    for (index, LinkedCommand { command, plan }) in linked.iter().chain(variants).enumerate() {
        let Some((scheduler, licenses)) = command.licenses() else { continue };
        let submit_command = SubmitCommand {
            command: &command.name,
            client: command.role().launcher.map(|known| known.launcher.names),
            settings: &command.settings,
            licenses: &licenses,
            env: plan.as_ref().map(|plan| &plan.exec.env),
        };
        clients.is_command_usable = plan.is_some() && command.machine == Machine::Real;
        (scheduler.examine)(&submit_command, clients);
        if policy::needs_catalogue(command) {
            let catalogue = (scheduler.catalogue)(clients);
            policy::check_in_scheduler(command, &catalogue, env, clients);
            if let (Some(queues), true) = (&catalogue.queues, index < linked.len()) {
                policy::check_limits(command, queues, env, clients.findings);
                policy::check_default_queue(command, queues, clients.findings);
            }
        }
    }
}
