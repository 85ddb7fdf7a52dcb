//! What the command line means differently when bingo stands in for Claude Code.

use bingo_core::config::Options;

use crate::values::number;

/// Under these names, it does.
pub(crate) const NAMES: &[&str] = &["claude", "bingo-claude"];

/// The version of Claude Code whose protocol bingo speaks. The SDKs warn about an old one.
pub(crate) const VERSION: &str = "2.1.358";

const THINKING: &str = "MAX_THINKING_TOKENS";

/// Takes what hosts ask for in ways that bingo's own flags do not have.
pub(crate) fn adjust(options: &mut Options) -> Result<(), String> {
    // Claude Code does the same on a model that has no such mode. It asks more, never less.
    if options.permission_mode.as_deref() == Some("auto") {
        options.permission_mode = Some("default".into());
    }
    if options.max_thinking_tokens.is_none() {
        let given = Vec::from_iter(std::env::var(THINKING).ok());
        options.max_thinking_tokens = number(THINKING, &given, 0)?;
    }
    Ok(())
}
