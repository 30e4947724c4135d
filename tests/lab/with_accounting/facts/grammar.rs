//! Spells values at random, by the grammar of the function in Slurm that reads them.

use fastrand::Rng;

/// Fills in each part in braces. `{time}`, `{size}`, `{amount}` and `{array}` are any such value,
/// `{2}` is that number in any spelling, and any other word is that word in any case.
pub fn spell(template: &str, random: &mut Rng) -> String {
    let mut parts = template.split('{');
    let mut text = parts.next().unwrap().to_owned();
    for part in parts {
        let (kind, rest) = part.split_once('}').unwrap();
        let value = match kind {
            "time" => time(random),
            "size" => size(random),
            "amount" => amount(random),
            "array" => array(random),
            _ => kind.parse().map_or(in_any_case(kind, random), |count| number(count, random)),
        };
        text += &format!("'{value}'{rest}");
    }
    text
}

fn one_of(choices: &[&'static str], random: &mut Rng) -> &'static str {
    choices[random.usize(..choices.len())]
}

fn in_any_case(word: &str, random: &mut Rng) -> String {
    word.chars().map(|it| if random.bool() { it.to_ascii_uppercase() } else { it }).collect()
}

/// strtol(3)
fn number(count: u32, random: &mut Rng) -> String {
    format!("{}{count}", one_of(&["", "", "0", "+", " ", " +0"], random))
}

/// `_is_valid_timespec` and `time_str2secs`. No field has an upper limit.
fn time(random: &mut Rng) -> String {
    let shapes = ["N", "N:N", "N:N:N", "N-", "N-N", "N-N:N", "N-N:N:N", "infinite", "unlimited"];
    let shape = one_of(&shapes, random);
    let mut field = |_| format!("{}{}", one_of(&["", "0"], random), random.u8(..100));
    let text: String =
        shape.chars().map(|it| if it == 'N' { field(()) } else { it.to_string() }).collect();
    in_any_case(&text, random)
}

/// `str_to_mbytes`. The record shows a size exactly only if it is a small number of some unit.
fn size(random: &mut Rng) -> String {
    let (count, unit) = match random.u8(..3) {
        0 => (random.u32(1..500_000), one_of(&["k", "kb"], random)),
        1 => (random.u32(1..1000), one_of(&["", "m", "mb"], random)),
        _ => (random.u32(1..4), one_of(&["g", "gb"], random)),
    };
    number(count, random) + &in_any_case(unit, random)
}

/// `_is_valid_number` and `suffix_mult`, for the count of a generic resource.
fn amount(random: &mut Rng) -> String {
    let suffix = one_of(&["", "k", "kib", "kb", "m", "mib", "mb", "g", "gib", "gb"], random);
    format!("{}{}", random.u8(1..9), in_any_case(suffix, random))
}

/// `_valid_array_inx` and `slurm_parse_array_tok`.
fn array(random: &mut Rng) -> String {
    let mut ranges = Vec::new();
    for _ in 0..random.u8(1..4) {
        let (first, width, step) = (random.u32(..12), random.u32(..9), random.u32(1..4));
        let mut range = one_of(&["", "", "["], random).to_owned() + &number(first, random);
        for (sign, count) in [('-', first + width), (':', step)].into_iter().take(random.usize(..3))
        {
            range += &format!("{}{sign}{}", one_of(&["", "", "]"], random), number(count, random));
        }
        ranges.push(range + one_of(&["", "", "]", "%2", "]%3"], random));
    }
    ranges.join(one_of(&[",", ",", ",,"], random)) + one_of(&["", "", ","], random)
}
