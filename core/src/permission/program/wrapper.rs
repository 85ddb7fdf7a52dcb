//! What an allow rule must know besides a command's own words: which wrappers and variables change
//! nothing about what it may do, and which builtins do more than their words say.

use super::is_listed;
use super::text::{HARMLESS_SET, has_count_conversion};
use crate::permission::shell::Word;

/// Variables that only change how a program prints or what it builds for. Most others can make some
/// program load code: `PATH`, `LD_PRELOAD`, `NODE_OPTIONS`, `GOFLAGS`.
const HARMLESS_VARIABLES: &str = "CARGO_TERM_COLOR CGO_ENABLED CI DEBUG FORCE_COLOR GOARCH GOOS \
    LANG LC_ALL NO_COLOR NODE_ENV PYTHONDONTWRITEBYTECODE PYTHONUNBUFFERED RUST_BACKTRACE RUST_LOG \
    TERM TZ";

/// Builtins that treat an argument as code or as a variable's name, where a subscript can run a
/// command, or that change what later commands mean.
const EVALUATING: &str = "alias bind compgen complete declare enable export fc getopts hash let \
    local mapfile read readarray readonly set shopt trap typeset unset";

/// Whether a word is `NAME=value`, with a listed name and nothing to expand.
pub(crate) fn is_harmless_assignment(word: &Word) -> bool {
    let name = word.text.split_once('=').map(|(name, _)| name);
    word.is_literal() && name.is_some_and(|name| is_listed(HARMLESS_VARIABLES, name))
}

/// The command without its harmless wrappers, so that a rule for `make` covers `timeout 60 make`.
/// A wrapper with an option that is not known stays in front, and keeps such a rule from matching.
pub(crate) fn unwrapped(mut words: &[Word]) -> &[Word] {
    while let Some(inner) = wrapped(words)
        && inner.first().is_some_and(|it| !it.text.starts_with('-'))
    {
        words = inner;
    }
    words
}

/// What follows the first word and its options, if that is a wrapper.
fn wrapped(words: &[Word]) -> Option<&[Word]> {
    let (wrapper, rest) = words.split_first()?;
    let inner = match wrapper.text.as_str() {
        "nohup" => rest,
        // With no other option, the program `time` is as harmless as the keyword.
        "time" => skip_options(rest, "-p", ""),
        "nice" => skip_options(rest, "", "-n --adjustment"),
        "timeout" => {
            let alone = "-v --foreground --preserve-status --verbose";
            let (limit, inner) =
                skip_options(rest, alone, "-k -s --kill-after --signal").split_first()?;
            let number = limit.text.trim_end_matches(['s', 'm', 'h', 'd']);
            number
                .parse::<f32>()
                .ok()
                .filter(|_| !number.starts_with('-'))?;
            inner
        }
        "env" => {
            &rest[rest
                .iter()
                .take_while(|it| is_harmless_assignment(it))
                .count()..]
        }
        _ => return None,
    };
    let own_words = &words[..words.len() - inner.len()];
    // To `env`, and after the keyword `time`, such a word sets a variable.
    let sets_variable = inner.first().is_some_and(|word| word.text.contains('='));
    (own_words.iter().all(Word::is_literal) && !sets_variable).then_some(inner)
}

/// The words after the options that stand `alone`, and those that come `with_value`.
fn skip_options<'a>(mut words: &'a [Word], alone: &str, with_value: &str) -> &'a [Word] {
    while let Some(Word { text, .. }) = words.first() {
        let has_value = |option: &str| match text.strip_prefix(option) {
            Some(value) if option.starts_with("--") => value.starts_with('='),
            Some(value) => !value.is_empty(),
            None => false,
        };
        if is_listed(alone, text) || with_value.split_ascii_whitespace().any(has_value) {
            words = &words[1..];
        } else if is_listed(with_value, text) {
            words = words.get(2..).unwrap_or_default();
        } else {
            break;
        }
    }
    words
}

/// Whether a builtin would do more than its words say, so that no pattern may allow it. Whoever
/// allows `printf` does not mean `printf -v PATH x`.
pub(crate) fn evaluates(words: &[Word]) -> bool {
    let Some((program, arguments)) = words.split_first() else {
        return false;
    };
    // `printf -v`, `test -v` and `wait -p` take a variable's name, and an expansion could be one
    // of those options.
    let names_a_variable = |word: &Word| {
        !word.is_literal() || (word.text.starts_with('-') && word.text.contains(['v', 'p']))
    };
    match program.text.as_str() {
        "printf" => {
            let format = arguments.iter().find(|word| word.text != "--");
            format.is_some_and(|word| names_a_variable(word) || has_count_conversion(&word.text))
        }
        "test" | "[" | "wait" => arguments.iter().any(names_a_variable),
        "set" => !arguments
            .iter()
            .all(|word| is_listed(HARMLESS_SET, &word.text)),
        name => is_listed(EVALUATING, name),
    }
}
