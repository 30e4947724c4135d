//! Reads the generic resources that a request asks for, such as GPUs.
//!
//! `--gres` lists any of them for each node, and `--tres-per-task` for each task, together with
//! CPUs and licences. The options that begin with `--gpus` list GPUs alone, and leave out the name.

use std::collections::{BTreeMap, BTreeSet};

use super::quantity;
use crate::base::bytes::Bytes;
use crate::job::{JobOption, JobOptions, ValueSource};

/// The options whose items have names.
pub const LIST_KEYS: &str = "--gres --tres-per-task";
const GPU_ONLY_KEYS: &str = "--gpus --gpus-per-node --gpus-per-socket --gpus-per-task";
pub const GPU: &[u8] = b"gpu";
pub const CPU: &[u8] = b"cpu";
/// The resources that are parts of a GPU (interfaces/gres.c, `gres_is_shared_name`).
pub const GPU_SHARES: [&[u8]; 2] = [b"shard", b"mps"];

/// One item of a list, such as `gpu:v100:2`, `gres/gpu=2` or `cpu:4`.
#[derive(Clone, Copy)]
pub struct Item<'t> {
    pub name: &'t [u8],
    /// The type, such as `v100`, which is empty if any type will do.
    pub of_type: &'t [u8],
    pub count: f64,
    is_license: bool,
}

/// How much of a resource a request asks for in each of Slurm's four ways, or 0 if it does not.
pub struct Demand {
    pub in_all: f64,
    pub per_node: f64,
    pub per_task: f64,
    pub per_socket: f64,
}

impl<'t> Item<'t> {
    /// Parses an item that has a name (common/slurm_protocol_defs.c, `slurm_get_next_tres`).
    pub fn parse(text: &'t [u8]) -> Self {
        let after = |class: &[u8]| match text.strip_prefix(class)? {
            [b'/' | b':', rest @ ..] => Some(rest),
            _ => None,
        };
        let license = after(b"license");
        let (kind, count) = kind_and_count(license.or(after(b"gres")).unwrap_or(text));
        let (name, of_type) = kind.cut(b':').unwrap_or((kind, b""));
        let name = if name.eq_ignore_ascii_case(CPU) { CPU } else { name };
        Self { name, of_type, count, is_license: license.is_some() }
    }

    /// Parses an item of an option for GPUs alone, such as `2` or `v100:2`.
    fn of_gpus(text: &'t [u8]) -> Self {
        let (of_type, count) = kind_and_count(text);
        Self { name: GPU, of_type, count, is_license: false }
    }

    /// Returns the resource under which this item is compared with others. A job cannot have both
    /// GPUs and shares of one, so a share counts as `gpu`.
    pub fn subject(self) -> &'t [u8] {
        if GPU_SHARES.contains(&self.name) { GPU } else { self.name }
    }
}

/// Splits an item before its count, which is 1 if it is omitted. A last field that is not a count
/// is a type, as in `gpu:1g.5gb`.
fn kind_and_count(item: &[u8]) -> (&[u8], f64) {
    let mut parts = item.rsplitn(2, |byte| b":=".contains(byte));
    match parts.next().and_then(quantity::resource_count) {
        Some(count) => (parts.next().unwrap_or_default(), count),
        None => (item, 1.0),
    }
}

/// Whether this is the value with which `--gres` asks for nothing.
pub fn is_none(list: &[u8]) -> bool {
    list.eq_ignore_ascii_case(b"none")
}

/// Yields the items that an option asks for, which are none unless it is a list of resources.
pub fn items<'v>(key: &[u8], value: &'v [u8]) -> impl Iterator<Item = Item<'v>> + use<'v> {
    // This is asked of every option, and its first letters rule most of them out.
    let may_have_items = key.starts_with(b"--g") || key.starts_with(b"--tres");
    let has_names = may_have_items && key.is_one_of(LIST_KEYS);
    let has_items = has_names && !is_none(value) || may_have_items && key.is_one_of(GPU_ONLY_KEYS);
    let list = if has_items { value } else { b"" };
    let parse = if has_names { Item::parse } else { Item::of_gpus };
    list.fields(b',').filter(|item| !item.is_empty()).map(parse)
}

/// Yields the items of all options that are generic resources, and so neither CPUs nor licences.
pub fn all_items(options: &JobOptions) -> impl Iterator<Item = Item<'_>> {
    let all = options.iter().flat_map(|option| items(&option.key, &option.value));
    all.filter(|item| item.name != CPU && !item.is_license)
}

/// Returns the type of a resource, if all of the request's items for it name the same one.
pub fn only_type<'o>(name: &[u8], options: &'o JobOptions) -> Option<&'o [u8]> {
    let asked = all_items(options).filter(|item| item.name == name && item.count > 0.0);
    let mut types: BTreeSet<_> = asked.map(|item| item.of_type).collect();
    types.remove(&b""[..]);
    types.pop_first().filter(|_| types.is_empty())
}

/// Whether an option comes from the command line or a directive, rather than from a variable. Such
/// an option overrides a variable that asks for the same thing in another way, as `-c 2` overrides
/// `SBATCH_CPUS_PER_GPU`.
pub fn is_explicit(option: &JobOption) -> bool {
    !matches!(option.source, ValueSource::Variable(_))
}

impl Demand {
    /// Adds up the resources of these names. `counts_gpus` says whether the options for GPUs alone
    /// count too.
    pub fn of(options: &JobOptions, names: &[&[u8]], counts_gpus: bool) -> Self {
        let total = |gpu_key: &str, list_key: &str| {
            let mut both = [options.get(gpu_key).filter(|_| counts_gpus), options.get(list_key)];
            // For each node, the client always sends `--gres` last (`slurm_opt_create_job_desc`).
            if list_key != "--gres" {
                both.sort_by_key(|option| option.map(is_explicit));
            }
            sum_of_types(both.into_iter().flatten().flat_map(|option| {
                let is_for_gpus = option.key == gpu_key.as_bytes();
                let is_wanted = move |it: &Item| !it.is_license && names.contains(&it.name);
                items(&option.key, &option.value).filter(move |it| is_for_gpus || is_wanted(it))
            }))
        };
        Self {
            in_all: total("--gpus", ""),
            per_node: total("--gpus-per-node", "--gres"),
            per_task: total("--gpus-per-task", "--tres-per-task"),
            per_socket: total("--gpus-per-socket", ""),
        }
    }

    pub fn of_name(name: &[u8], options: &JobOptions) -> Self {
        Self::of(options, &[name], name == GPU)
    }

    pub fn is_empty(&self) -> bool {
        self.in_all + self.per_node + self.per_task + self.per_socket == 0.0
    }
}

/// Adds up the counts of different types. Of two counts for one type the later wins, as in
/// `gpu:3,gpu:1`, unless it is zero. Resources of any type also satisfy a count without a type, so
/// the result is the larger of that count and the sum.
fn sum_of_types<'t>(items: impl Iterator<Item = Item<'t>>) -> f64 {
    let mut by_type = BTreeMap::new();
    for item in items.filter(|item| item.count > 0.0) {
        by_type.insert(item.of_type, item.count);
    }
    let of_any = by_type.remove(&b""[..]).unwrap_or(0.0);
    by_type.into_values().fold(0.0, |sum, it| sum + it).max(of_any)
}
