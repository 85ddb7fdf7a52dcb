//! The values of flags.

use std::str::FromStr;

/// An empty value is the same as none.
pub(crate) fn last(values: &[String]) -> Option<String> {
    values.last().filter(|value| !value.is_empty()).cloned()
}

pub(crate) fn all(values: &[String]) -> Vec<String> {
    values
        .iter()
        .filter(|value| !value.is_empty())
        .cloned()
        .collect()
}

pub(crate) fn choice<T: Copy>(
    flag: &str,
    values: &[String],
    choices: &[(&str, T)],
) -> Result<Option<T>, String> {
    let names = || {
        choices
            .iter()
            .map(|(name, _)| *name)
            .collect::<Vec<_>>()
            .join(", ")
    };
    let find = |given: String| {
        choices
            .iter()
            .find(|(name, _)| *name == given)
            .map(|(_, value)| *value)
            .ok_or(format!("{flag} takes {}, not {given}", names()))
    };
    last(values).map(find).transpose()
}

pub(crate) fn number<T: FromStr + PartialOrd + From<u8>>(
    flag: &str,
    values: &[String],
    least: u8,
) -> Result<Option<T>, String> {
    let parse = |given: String| {
        given
            .trim()
            .parse()
            .ok()
            .filter(|number| *number >= least.into())
            .ok_or(format!(
                "{flag} takes a whole number from {least} up, not {given}"
            ))
    };
    last(values).map(parse).transpose()
}

pub(crate) fn seconds(flag: &str, values: &[String]) -> Result<Option<u64>, String> {
    let parse = |given: String| {
        let seconds = given
            .trim()
            .parse::<f64>()
            .ok()
            .filter(|seconds| seconds.is_finite() && *seconds > 0.0);
        seconds
            .map(|seconds| (seconds * 1000.0).ceil() as u64)
            .ok_or(format!(
                "{flag} takes a number of seconds above 0, not {given}"
            ))
    };
    last(values).map(parse).transpose()
}

pub(crate) fn age_ms(age: &str) -> Result<u64, String> {
    let units = [
        ("s", 1),
        ("m", 60),
        ("h", 3600),
        ("d", 86_400),
        ("w", 604_800),
        ("", 86_400),
    ];
    let seconds = units.into_iter().find_map(|(unit, seconds)| {
        age.strip_suffix(unit)?
            .parse::<u64>()
            .ok()?
            .checked_mul(seconds * 1000)
    });
    seconds.ok_or(format!(
        "--older-than takes an age such as 30d, 12h or 45m, not {age}"
    ))
}
