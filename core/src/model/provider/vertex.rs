//! Claude on Google Vertex. `gcloud` gives the token, so every way of logging in that it has works.

use super::credentials::{Credentials, KeyProgram};
use super::url::path_segment;
use super::vendor::{Address, Chosen, USUAL, Vendor, host_label};
use super::{Builtin, Setup};
use crate::frame::Error;
use crate::lookup::Suspend;
use crate::model::api;
use crate::prelude::*;

const REGION: &str = "CLOUD_ML_REGION";
const PROJECT: &str = "ANTHROPIC_VERTEX_PROJECT_ID";

static VENDOR: Vendor = Vendor {
    chosen: Chosen::BySwitch("CLAUDE_CODE_USE_VERTEX"),
    base_url_variable: Some("ANTHROPIC_VERTEX_BASE_URL"),
    locate,
    hosts: &[".googleapis.com"],
    log_in: Some(|_| {
        let line = "gcloud auth application-default print-access-token";
        let advice =
            "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS";
        Ok(Credentials::Program(KeyProgram::of_cloud(
            line,
            &[],
            advice,
        )))
    }),
    gateway_switch: Some("CLAUDE_CODE_SKIP_VERTEX_AUTH"),
    default_model: Some("opus"),
    serves_claude: true,
    ..USUAL
};

pub(super) const CLAUDE: Builtin = Builtin {
    name: "vertex",
    label: "Google Vertex",
    vendor: &VENDOR,
    api: |_| &api::anthropic::ON_VERTEX,
    next_api: None,
};

fn locate(setup: Setup) -> Result<Address, Suspend> {
    let needed = |what: &str, variable: &str| {
        let missing = || Error::invalid(format!("Vertex needs a {what}: set {variable}"));
        setup.environment.value(variable).ok_or_else(missing)
    };
    let region = host_label(needed("region", REGION)?, REGION)?;
    let project = path_segment(needed("project", PROJECT)?.trim());
    let host = match region {
        "global" => "aiplatform".into(),
        "us" | "eu" => format!("aiplatform.{region}.rep"),
        _ => format!("{region}-aiplatform"),
    };
    Ok(Address {
        path: format!("/projects/{project}/locations/{region}"),
        ..Address::at(&format!("https://{host}.googleapis.com/v1"))
    })
}
