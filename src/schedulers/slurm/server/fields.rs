//! The fields of a job, under the names that Slurm's Lua plugin gives them
//! (plugins/job_submit/lua/job_submit_lua.c and lua/slurm_lua.c).

use std::collections::BTreeMap;

use crate::base::bytes::{Bytes, Word};

/// The values with which Slurm marks a number as not given.
const NO_VAL: u64 = 0xffff_fffe;
const NO_VAL16: u64 = 0xfffe;
pub const INFINITE: u64 = 0xffff_ffff;

const NUMBERS_OF_16_BITS: &str = "contiguous cores_per_socket cpus_per_task mail_type \
    ntasks_per_core ntasks_per_node ntasks_per_socket ntasks_per_tres pn_min_cpus reboot requeue \
    shared sockets_per_node threads_per_core";
const NUMBERS_OF_32_BITS: &str = "array_task_id het_job_offset max_nodes min_cpus min_nodes nice \
    num_tasks pn_min_tmp_disk priority time_limit time_min user_id";
/// Slurm stores these two fields in one number (`pn_min_memory`), so a job has at most one of them.
pub const MEMORY: [&str; 2] = ["min_mem_per_node", "min_mem_per_cpu"];

/// The bits of the field `bitflags` that say that the user has given a count, and that the client
/// has not derived it.
pub const TASKS_ARE_GIVEN: u64 = 1 << 14;
pub const CPUS_ARE_GIVEN: u64 = 1 << 15;

/// A request, a change or a job's record. It contains only the fields that are given.
#[derive(Clone, Default)]
pub struct Fields {
    values: BTreeMap<Word, Word>,
    /// The script or the program, and its arguments.
    pub argv: Vec<Word>,
}

impl Fields {
    /// Adds a field as the plugin has shown it, unless its value means that it is not given.
    pub fn receive(&mut self, name: &[u8], value: &[u8]) {
        let is_missing = match value.number::<u64>() {
            Some(NO_VAL16 | 0xffff) => name.is_one_of(NUMBERS_OF_16_BITS),
            Some(NO_VAL) => name.is_one_of(NUMBERS_OF_32_BITS),
            // `scontrol update NumNodes=ALL` keeps the nodes that the job has.
            Some(INFINITE) => name.ends_with(b"_nodes") && name.is_one_of(NUMBERS_OF_32_BITS),
            _ => false,
        };
        if name == b"argv" {
            self.argv.push(value.to_vec());
        } else if !is_missing {
            self.values.insert(name.to_vec(), value.to_vec());
        }
    }

    /// Whether the field is given, even if it is empty. In a change, an empty text clears a field.
    pub fn has(&self, name: &str) -> bool {
        self.values.contains_key(name.as_bytes())
    }

    /// Returns a field's value, unless it is missing or empty.
    pub fn text(&self, name: &str) -> Option<&[u8]> {
        self.values.get(name.as_bytes()).map(Word::as_slice).filter(|value| !value.is_empty())
    }

    /// Lua's numbers are floating-point, so the largest sizes arrive rounded up beyond 64 bits.
    pub fn number(&self, name: &str) -> Option<u64> {
        self.text(name)?.number::<f64>().map(|number| number as u64)
    }

    /// Returns a number unless it is zero, which in most fields means the same as none.
    pub fn count(&self, name: &str) -> Option<u64> {
        self.number(name).filter(|&count| count > 0)
    }

    pub fn has_flag(&self, flag: u64) -> bool {
        self.number("bitflags").is_some_and(|flags| flags & flag != 0)
    }

    pub fn set(&mut self, name: &str, value: impl Into<Word>) {
        if MEMORY.contains(&name) {
            MEMORY.iter().for_each(|name| _ = self.remove(name));
        }
        self.values.insert(name.into(), value.into());
    }

    pub fn set_number(&mut self, name: &str, number: u64) {
        self.set(name, number.to_string());
    }

    pub fn remove(&mut self, name: &str) -> Option<Word> {
        self.values.remove(name.as_bytes())
    }

    /// Returns the fields that must be written to turn `self` into `new`. A field that `new` lacks
    /// gets the value that marks it as not given.
    pub fn changes_to(&self, new: &Self) -> Self {
        let mut changes = Self::default();
        for (name, _) in self.iter().filter(|(name, _)| !new.has(name)) {
            changes.set(name, missing_value(name));
        }
        // If the job switches between memory per node and per CPU, `set` discards the entry that
        // the loop above has made for the old field.
        for (name, value) in new.iter() {
            if self.text(name).unwrap_or_default() != value {
                changes.set(name, value);
            }
        }
        changes
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.values
            .iter()
            .filter_map(|(name, value)| Some((str::from_utf8(name).ok()?, &value[..])))
    }
}

/// Returns the value that makes the plugin mark a field as not given.
pub fn missing_value(name: &str) -> Word {
    match name.as_bytes() {
        b"mail_type" | b"contiguous" => b"0".to_vec(),
        name if name.is_one_of(NUMBERS_OF_16_BITS) => NO_VAL16.to_string().into(),
        name if name.is_one_of(NUMBERS_OF_32_BITS) => NO_VAL.to_string().into(),
        _ => Word::new(),
    }
}
