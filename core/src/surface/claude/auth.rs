//! `auth status`, which editors run before they start a session. It makes no request, so it says
//! that there is a key, and not that the key is good.

use crate::config::{Environment, Options};
use crate::frame::{Code, Error};
use crate::lookup::{Results, Suspend};
use crate::prelude::*;
use crate::settings::Profile;

/// The status as JSON, and the reason if there are no credentials.
pub(crate) fn status(
    results: &Results,
    environment: &Environment,
    options: &Options,
) -> Result<(Value, Option<Error>), Suspend> {
    let logged_out = |error| (json!({"loggedIn": false}), Some(error));
    let choice = match Profile::build(results, environment, options, None) {
        Ok((profile, _)) => profile.choice,
        Err(Suspend::Fail(error)) if error.code == Code::AuthRequired => {
            return Ok(logged_out(error));
        }
        Err(suspend) => return Err(suspend),
    };
    let Some(source) = choice.endpoint().map_or(Some("none"), |it| it.key_source()) else {
        let why = format!("the provider {} has no key", choice.name);
        return Ok(logged_out(Error::new(Code::AuthRequired, why)));
    };
    let provider = match choice.name.as_str() {
        "anthropic" => "firstParty",
        other => other,
    };
    let status = json!({"loggedIn": true, "apiProvider": provider, "apiKeySource": source});
    Ok((status, None))
}
