//! Submits a generated request as a held job.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use super::facts::request::Request;
use crate::eventually;
use crate::in_slurm::{Record, by_hand, cancel_all, records};
use crate::support::Site;

/// A job, and the client that may still be waiting for it. Both end with this value.
pub struct Held<'s> {
    site: &'s Site,
    id: String,
    client: Child,
    /// What the client printed, up to the line with the job's id.
    pub printed: String,
}

impl<'s> Held<'s> {
    /// Submits to the real client. The error is what that printed.
    pub fn directly(site: &'s Site, request: &Request, more: &str) -> Result<Self, String> {
        Self::submit(site, request, &by_hand(&request.call(&format!("-H {more}"))))
    }

    pub fn through_link(site: &'s Site, request: &Request) -> Result<Self, String> {
        Self::submit(site, request, &format!("links/{}", request.call("-H")))
    }

    fn submit(site: &'s Site, request: &Request, call: &str) -> Result<Self, String> {
        let (reader, writer) = std::io::pipe().unwrap();
        let client = site
            .command(&format!("{} {call}", request.variables))
            .stdout(Stdio::from(writer.try_clone().unwrap()))
            .stderr(writer)
            .spawn()
            .unwrap();
        let mut held = Self { site, id: String::new(), client, printed: String::new() };
        let mut lines = BufReader::new(reader).lines().map(Result::unwrap);
        let line = (lines.by_ref().inspect(|line| held.printed += &format!("{line}\n")))
            .find(|it| it.contains("Submitted batch") || it.contains(" queued and "));
        let line = line.ok_or_else(|| held.printed.clone())?;
        held.id = line.split(' ').find(|word| word.parse::<u32>().is_ok()).unwrap().to_owned();
        // A client that could not write would end, and take its job along.
        std::thread::spawn(move || lines.count());
        Ok(held)
    }

    pub fn record(&self) -> Record {
        self.records().remove(0)
    }

    /// The record of each component.
    pub fn records(&self) -> Vec<Record> {
        records(self.site, &self.id)
    }

    /// What the job gets on the idle cluster. `None` if no node there can run it.
    pub fn run(self) -> Option<Record> {
        let queue = || self.site.run(&by_hand("squeue -h -o %T,%r")).stdout;
        eventually("an idle cluster", || queue().lines().count() == 1);
        self.site.run(&by_hand(&format!("scontrol release {}", self.id)));
        eventually("the scheduler", || queue() != "PENDING,None\n");
        Some(self.record()).filter(|record| record.contains_key("BatchHost"))
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        if !self.id.is_empty() {
            cancel_all(self.site);
        }
        self.client.kill().unwrap();
        self.client.wait().unwrap();
    }
}
