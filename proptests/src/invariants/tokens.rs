//! The checks on signing in: a token goes only to its own server, and a login is never lost.

use bingo_core::io::Op;

use crate::bytes::contains;
use crate::issuer::{TOKEN, TOKEN_FILE, form_field};
use crate::{Plan, Run};

/// `is_locked` is whether the run holds the store's lock.
pub(crate) fn check_op(plan: &Plan, op: &Op, is_locked: bool) {
    match op {
        Op::FetchJson(request) => {
            let url = request.http.url.as_str();
            assert!(
                url.starts_with("https://")
                    || url.contains("//127.")
                    || url.contains("//localhost")
                    || url.contains("//[::1]"),
                "{url} is not secure"
            );
            assert!(
                is_locked || form_field(request, "refresh_token").is_none(),
                "a refresh without the lock"
            );
        }
        Op::SaveSecrets(file) => assert!(
            is_locked || file.path != TOKEN_FILE,
            "a login is changed without the lock"
        ),
        Op::Listen(_) | Op::Launch(_) => {
            assert!(plan.command.is_some(), "a run waits for a browser");
        }
        Op::Http(http) => {
            let has_token = http.headers.iter().any(|it| it.1.as_str().contains(TOKEN));
            assert!(
                !has_token || http.url.as_str().starts_with("https://mcp.test/"),
                "a token goes elsewhere"
            );
            assert!(!contains(&http.body, TOKEN), "a token is in a body");
        }
        _ => {}
    }
}

pub(super) fn check(plan: &Plan, run: &Run) {
    let journals = run.disk.journals().map(|(_, it)| it.as_slice());
    let mut said = journals.chain([run.stdout.as_bytes(), run.stderr.as_bytes()]);
    assert!(
        said.all(|it| !contains(it, TOKEN)),
        "a token was shown or journaled"
    );
    if run.had_login && run.code.is_some() && !run.was_forced && plan.command.is_none() {
        assert!(run.disk.has_login(), "the login was lost");
    }
}
