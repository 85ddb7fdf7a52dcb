//! The flags that bingo has, as argh parses them. `help.txt` describes them.
//!
//! Every value is kept as typed, and as a list, since argh would refuse a repeated flag. The
//! functions of [`crate::values`] then pick the last value or all of them.
//!
//! A new flag is a name here, a line in [`crate::options`] and a line in `help.txt`.

use argh::{ArgsInfo, FromArgs};

/// Declares `Flags`, with a field for each name: `add_dir` is `--add-dir`. argh wants a description
/// of each flag, though its own help is never shown.
macro_rules! flags {
    (switches: $($switch:ident)*; values: $($value:ident)*) => {
        /// bingo
        #[derive(FromArgs, ArgsInfo)]
        #[argh(help_triggers())]
        pub(crate) struct Flags {
            $(#[argh(switch, description = "see help.txt")] pub $switch: bool,)*
            $(#[argh(option, description = "see help.txt")] pub $value: Vec<String>,)*
            #[argh(positional)]
            pub words: Vec<String>,
        }
    };
}

flags! {
    switches:
        version print verbose debug otel
        r#continue fork_session no_session_persistence session_mirror
        include_partial_messages replay_user_messages
        allow_dangerously_skip_permissions fail_on_denial trust_project strict_mcp_config
        bare disable_slash_commands
        stdio json revoke user;
    values:
        output_format input_format stdin image cwd add_dir
        provider model fallback_model effort thinking max_thinking_tokens max_tokens
        system_prompt system_prompt_file append_system_prompt tools agent agents json_schema
        max_turns max_retries max_total_tokens max_budget_usd timeout idle_timeout
        permission_mode permission_prompt_tool permission_prompts
        allowed_tools disallowed_tools sandbox
        resume resume_session_at resume_drops_turn session_id job
        settings setting_sources mcp_config plugin_dir record older_than
}
