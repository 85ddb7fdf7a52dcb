//! Claude on Microsoft Foundry. The model is the name of a deployment, which by default is its id.

use super::vendor::{Address, Chosen, USUAL, Vendor, X_API_KEY, host_label, key};
use super::{Builtin, Setup};
use crate::lookup::Suspend;
use crate::model::api;
use crate::prelude::*;

const HOSTS: &str = ".services.ai.azure.com";
const RESOURCE: &str = "ANTHROPIC_FOUNDRY_RESOURCE";

static VENDOR: Vendor = Vendor {
    chosen: Chosen::BySwitch("CLAUDE_CODE_USE_FOUNDRY"),
    base_url_variable: Some("ANTHROPIC_FOUNDRY_BASE_URL"),
    locate,
    hosts: &[HOSTS],
    keys: &[key("ANTHROPIC_FOUNDRY_API_KEY", X_API_KEY)],
    key_header: X_API_KEY,
    default_model: Some("opus"),
    serves_claude: true,
    ..USUAL
};

pub(super) const CLAUDE: Builtin = Builtin {
    name: "foundry",
    label: "Microsoft Foundry",
    vendor: &VENDOR,
    api: |_| &api::anthropic::API,
    next_api: None,
};

fn locate(setup: Setup) -> Result<Address, Suspend> {
    let resource = setup.environment.value(RESOURCE);
    let resource = resource.map(|it| host_label(it, RESOURCE)).transpose()?;
    Ok(Address {
        base_url: resource.map(|it| format!("https://{it}{HOSTS}/anthropic")),
        needs: "ANTHROPIC_FOUNDRY_RESOURCE or ANTHROPIC_FOUNDRY_BASE_URL",
        ..Address::default()
    })
}
