//! Azure OpenAI, by its v1 API. The model is the name of a deployment, so there is no default.

use super::Builtin;
use super::vendor::{Address, BEARER, Chosen, KeyHeader, USUAL, Vendor, key};
use crate::model::api;

pub(super) const HOSTS: &str = ".openai.azure.com";
const ENDPOINT: &str = "AZURE_OPENAI_ENDPOINT";
const API_KEY: KeyHeader = KeyHeader {
    name: "api-key",
    prefix: "",
};

static VENDOR: Vendor = Vendor {
    chosen: Chosen::ByAnyOf(&[ENDPOINT]),
    base_url_variable: Some(ENDPOINT),
    locate: |_| {
        Ok(Address {
            needs: ENDPOINT,
            path: "/openai/v1".into(),
            ..Address::default()
        })
    },
    hosts: &[
        HOSTS,
        ".services.ai.azure.com",
        ".cognitiveservices.azure.com",
    ],
    keys: &[
        key("AZURE_OPENAI_AD_TOKEN", BEARER),
        key("AZURE_OPENAI_API_KEY", API_KEY),
    ],
    key_header: API_KEY,
    ..USUAL
};

pub(super) const OPENAI: Builtin = Builtin {
    name: "azure",
    label: "Azure OpenAI",
    vendor: &VENDOR,
    api: |_| &api::responses::API,
    next_api: None,
};
