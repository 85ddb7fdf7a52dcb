//! What a vendor's file has to say about it.

use super::Setup;
use super::credentials::Credentials;
use crate::frame::Error;
use crate::lookup::Suspend;
use crate::model::Demands;
use crate::prelude::*;

/// A company's service. Several providers share one if it has several APIs.
pub(super) struct Vendor {
    pub chosen: Chosen,
    /// The variable that replaces its own address.
    pub base_url_variable: Option<&'static str>,
    /// Works out that address, and what else depends on the user's account.
    pub locate: fn(Setup) -> Result<Address, Suspend>,
    /// How the names of its hosts end, besides that of its own address. They get its key.
    pub hosts: &'static [&'static str],
    /// The first of these that is set is sent.
    pub keys: &'static [KeySpec],
    /// How the key from an `apiKeyEnv` is sent.
    pub key_header: KeyHeader,
    /// How that from an `apiKeyHelper` is.
    pub helper_headers: &'static [KeyHeader],
    /// Where else credentials come from, if none of `keys` is set.
    pub log_in: Option<LogIn>,
    /// Whether those sign a request, and are not sent with it.
    pub signs: bool,
    /// A switch that means a gateway, which holds the cloud's credentials itself.
    pub gateway_switch: Option<&'static str>,
    /// Whether other servers imitate it, and may need no key.
    pub is_imitated: bool,
    /// Used when neither a flag nor the settings name a model.
    pub default_model: Option<&'static str>,
    /// Whether its models are Claude's, so that aliases and Anthropic's variables apply.
    pub serves_claude: bool,
    /// Gives its own id for a model, in a region.
    pub model_id: fn(model: &str, region: &str) -> String,
    /// What all its models need back in a conversation.
    pub demands: Demands,
    /// Whether each reply says what it cost.
    pub reports_cost: bool,
}

type LogIn = fn(Setup) -> Result<Credentials, Suspend>;

/// What a vendor's file starts from.
pub(super) const USUAL: Vendor = Vendor {
    chosen: Chosen::ByAnyOf(&[]),
    base_url_variable: None,
    locate: |_| Ok(Address::default()),
    hosts: &[],
    keys: &[],
    key_header: BEARER,
    helper_headers: &[BEARER],
    log_in: None,
    signs: false,
    gateway_switch: None,
    is_imitated: false,
    default_model: None,
    serves_claude: false,
    model_id: |model, _| model.into(),
    demands: Demands::NONE,
    reports_cost: false,
};

/// How the environment chooses a vendor.
pub(super) enum Chosen {
    /// A variable that is `1` or `true`. It takes Anthropic's place.
    BySwitch(&'static str),
    /// Any of these variables being set, if no earlier provider's is.
    ByAnyOf(&'static [&'static str]),
}

/// Where a vendor's service is, for this user.
#[derive(Clone, Default)]
pub(super) struct Address {
    /// Its own base URL, if the environment says enough to make one.
    pub base_url: Option<String>,
    /// What to set if it does not.
    pub needs: &'static str,
    /// Goes between any base URL and the API's path.
    pub path: String,
    /// Empty for a vendor that has none.
    pub region: String,
    /// For AWS, the service that requests are signed for.
    pub aws_service: Option<&'static str>,
}

impl Address {
    pub(super) fn at(base_url: &str) -> Address {
        Address {
            base_url: Some(base_url.into()),
            ..Address::default()
        }
    }
}

/// A variable that may hold a key, and how that key is sent.
pub(super) struct KeySpec {
    pub variable: &'static str,
    pub header: KeyHeader,
    /// Whether other programs want it too, so that children lose it only while it is the key in
    /// use.
    pub has_other_uses: bool,
}

pub(super) const fn key(variable: &'static str, header: KeyHeader) -> KeySpec {
    KeySpec {
        variable,
        header,
        has_other_uses: false,
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct KeyHeader {
    /// In lower case, so that a header in the settings can replace it.
    pub name: &'static str,
    /// What precedes the key in its value.
    pub prefix: &'static str,
}

pub(super) const BEARER: KeyHeader = KeyHeader {
    name: "authorization",
    prefix: "Bearer ",
};
pub(super) const X_API_KEY: KeyHeader = KeyHeader {
    name: "x-api-key",
    prefix: "",
};

/// Checks a name that goes into a host's, where any other character could lead elsewhere. `source`
/// is where it came from.
pub(super) fn host_label<'a>(text: &'a str, source: &str) -> Result<&'a str, Error> {
    let text = text.trim();
    if !text
        .bytes()
        .all(|it| it.is_ascii_alphanumeric() || it == b'-')
    {
        let message = format!("{source} may have only letters, digits and dashes");
        return Err(Error::invalid(message));
    }
    Ok(text)
}
