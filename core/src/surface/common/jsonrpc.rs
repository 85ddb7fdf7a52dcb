//! JSON-RPC 2.0, apart from any method.

use crate::prelude::*;

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct RpcError {
    pub code: i32,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<ErrorData>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct ErrorData {
    pub code: crate::frame::Code,
}

impl RpcError {
    pub(crate) const PARSE_ERROR: i32 = -32700;
    pub(crate) const INVALID_REQUEST: i32 = -32600;
    pub(crate) const METHOD_NOT_FOUND: i32 = -32601;
    pub(crate) const INVALID_PARAMS: i32 = -32602;

    pub(crate) fn new(code: i32, message: impl core::fmt::Display) -> RpcError {
        RpcError {
            code,
            message: crate::util::text::head(&message.to_string(), 2000).into(),
            data: None,
        }
    }
}

impl From<crate::frame::Error> for RpcError {
    fn from(error: crate::frame::Error) -> RpcError {
        RpcError {
            data: Some(ErrorData { code: error.code }),
            ..RpcError::new(-32000, error.message)
        }
    }
}

/// A request's id, and its method and parameters.
pub(crate) fn parse_request(
    mut request: Value,
) -> (Option<Value>, Result<(String, Value), RpcError>) {
    let id = request.get("id").cloned();
    let has_good_id = id
        .as_ref()
        .is_none_or(|id| id.is_string() || id.is_number() || id.is_null());
    let params = match request.get_mut("params").map(Value::take) {
        None | Some(Value::Null) => Some(json!({})),
        Some(Value::Array(list)) if list.is_empty() => Some(json!({})),
        structured => structured.filter(|params| params.is_object() || params.is_array()),
    };
    match (request["method"].as_str(), params) {
        (Some(method), Some(params)) if has_good_id && request["jsonrpc"] == "2.0" => {
            (id, Ok((method.into(), params)))
        }
        _ => (
            Some(id.filter(|_| has_good_id).unwrap_or_default()),
            Err(RpcError::new(
                RpcError::INVALID_REQUEST,
                "this is not a JSON-RPC 2.0 request",
            )),
        ),
    }
}
