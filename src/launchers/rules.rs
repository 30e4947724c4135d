//! `[submit]` for one scheduler, expanded and checked.

use super::slurm::constraint::SiteConstraint;
use super::slurm::defaults::{self, DefaultOption};
use crate::base::bytes::{Word, assignment, show};
use crate::base::error::{Error, Result};
use crate::preset::Preset;
use crate::profile::{Expander, Origin, Settings, Text};

#[derive(Default)]
pub struct Rules<'p> {
    pub constraint: Option<SiteConstraint<'p>>,
    pub licenses: Vec<License<'p>>,
    pub license_queue: Option<&'p Text<'p>>,
    pub defaults: Vec<DefaultOption<'p>>,
}

pub struct License<'p> {
    pub name: &'p [u8],
    pub count: u64,
    pub at: Origin<'p>,
}

impl<'p> Rules<'p> {
    #[inline(never)]
    pub fn new(settings: &'p Settings<'p>, scheduler: Preset, expander: &Expander) -> Result<Self> {
        let submit = &settings.submit;
        let only_for = |owner: Preset, key: &str, text: Option<&Text>| match text {
            Some(text) if scheduler != owner => Err(text
                .error(format!(
                    "submit.{key} is a rule for {}, and this command is of {}",
                    owner.name(),
                    scheduler.name()
                ))
                .fix(format!("remove it, or set submit.{key} = false in this command's table"))),
            _ => Ok(()),
        };
        only_for(Preset::Slurm, "constraint", submit.constraint.as_ref())?;
        only_for(Preset::Slurm, "defaults", submit.defaults.first().map(|(name, _)| name))?;
        only_for(Preset::Torque, "license_queue", submit.license_queue.as_ref())?;

        match (&submit.license_queue, submit.licenses.first()) {
            (None, Some((name, _))) if scheduler == Preset::Torque => {
                return Err(name
                    .error("TORQUE counts no licences")
                    .fix("set submit.license_queue to a queue whose max_running caps these jobs"));
            }
            (Some(queue), _)
                if queue.text.is_empty()
                    || queue.text.starts_with(['-', '@'])
                    || queue.text.contains(char::is_whitespace) =>
            {
                return Err(queue
                    .error(format!("\"{}\" is not a queue's name", show(queue.bytes())))
                    .fix("write QUEUE or QUEUE@SERVER"));
            }
            _ => {}
        }
        Ok(Self {
            constraint: submit.constraint.as_ref().map(SiteConstraint::new).transpose()?,
            licenses: submit
                .licenses
                .iter()
                .map(|(name, count)| License::new(name, *count))
                .collect::<Result<_>>()?,
            license_queue: submit.license_queue.as_ref(),
            defaults: defaults::read(&submit.defaults, expander)?,
        })
    }

    /// Where the first rule stands, if there is one.
    pub fn first(&self) -> Option<Origin<'p>> {
        let constraint = self.constraint.as_ref().map(|rule| rule.at);
        let license = self.licenses.first().map(|rule| rule.at);
        let queue = self.license_queue.map(|text| text.at);
        constraint.or(license).or(queue).or(self.defaults.first().map(|rule| rule.at))
    }
}

impl<'p> License<'p> {
    fn new(name: &'p Text<'p>, count: i64) -> Result<Self> {
        match i32::try_from(count) {
            Ok(count @ 1..) => Ok(Self { name: name.bytes(), count: count as u64, at: name.at }),
            _ => Err(Error::new(format!("{count} is not a number of licences"))
                .at(name.at)
                .fix("write a whole number from 1 up")),
        }
    }

    /// `NAME=COUNT`, as all but Slurm spell it.
    pub fn request(&self, count: u64) -> Word {
        assignment(self.name, count.to_string().as_bytes())
    }
}
