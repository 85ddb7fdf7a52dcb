//! Reads a flag's value from all the texts that it was given.
//!
//! The last of a repeated flag wins, so a caller can overrule what a wrapper script passes. Each
//! error is a whole message for the user.

use std::str::FromStr;

/// The units of an age, each in seconds. A bare number is days.
const AGE_UNITS: &[(&str, u64)] = &[
    ("s", 1),
    ("m", 60),
    ("h", 3600),
    ("d", 86_400),
    ("w", 604_800),
    ("", 86_400),
];

/// An empty value is the same as none, so that a script can pass a variable that is not set.
pub(crate) fn last(values: &[String]) -> Option<String> {
    values.last().filter(|value| !value.is_empty()).cloned()
}

/// For a flag whose repeats add up. Empty values are left out.
pub(crate) fn all(values: &[String]) -> Vec<String> {
    values
        .iter()
        .filter(|value| !value.is_empty())
        .cloned()
        .collect()
}

/// What `choices` pairs with the given name. The error lists the names.
pub(crate) fn choice<T: Copy>(
    flag: &str,
    values: &[String],
    choices: &[(&str, T)],
) -> Result<Option<T>, String> {
    let Some(given) = last(values) else {
        return Ok(None);
    };
    if let Some((_, value)) = choices.iter().find(|(name, _)| *name == given) {
        return Ok(Some(*value));
    }
    let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
    Err(format!("{flag} takes {}, not {given}", names.join(", ")))
}

/// A whole number that is at least `least`, and fits in `T`.
pub(crate) fn number<T: FromStr + PartialOrd + From<u8>>(
    flag: &str,
    values: &[String],
    least: u8,
) -> Result<Option<T>, String> {
    let Some(given) = last(values) else {
        return Ok(None);
    };
    match given.trim().parse::<T>() {
        Ok(number) if number >= least.into() => Ok(Some(number)),
        _ => Err(format!(
            "{flag} takes a whole number from {least} up, not {given}"
        )),
    }
}

/// Reads seconds, which may have a fraction, and gives milliseconds. It rounds up, so never to 0.
pub(crate) fn seconds(flag: &str, values: &[String]) -> Result<Option<u64>, String> {
    let seconds = amount(flag, "seconds", values)?;
    Ok(seconds.map(|seconds| (seconds * 1000.0).ceil() as u64))
}

/// Reads a number above 0, which may have a fraction.
pub(crate) fn amount(flag: &str, unit: &str, values: &[String]) -> Result<Option<f64>, String> {
    let Some(given) = last(values) else {
        return Ok(None);
    };
    match given.trim().parse::<f64>() {
        Ok(amount) if amount.is_finite() && amount > 0.0 => Ok(Some(amount)),
        _ => Err(format!(
            "{flag} takes a number of {unit} above 0, not {given}"
        )),
    }
}

/// Reads the value of `--older-than`, such as `30d`.
pub(crate) fn age_ms(age: &str) -> Result<u64, String> {
    for (unit, seconds) in AGE_UNITS {
        if let Some(count) = age.strip_suffix(unit)
            && let Ok(count) = count.parse::<u64>()
            && let Some(millis) = count.checked_mul(seconds * 1000)
        {
            return Ok(millis);
        }
    }
    Err(format!(
        "--older-than takes an age such as 30d, 12h or 45m, not {age}"
    ))
}
