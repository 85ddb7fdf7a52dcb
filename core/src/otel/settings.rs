//! OpenTelemetry's standard variables.

use percent_encoding::percent_decode_str;

use crate::VERSION;
use crate::config::Environment;
use crate::io::{Http, Text};
use crate::prelude::*;
use crate::util::text::public_url;

/// The most that a collector may delay a run. A little is left for the exit itself.
const TIMEOUT_MS: u64 = 1800;

pub(super) struct Settings {
    url: String,
    /// The variable with the headers. They may hold a key, so only the runtime reads it.
    headers: Option<String>,
    pub timeout_ms: u64,
    /// The attributes of the resource, as an object.
    pub resource: Value,
    pub parent: Option<Parent>,
    /// The share of traces that are sent.
    pub share: f64,
}

/// The span of whoever started the run.
#[derive(Clone)]
pub(super) struct Parent {
    pub trace: u128,
    pub span: u64,
    pub state: String,
    is_sampled: bool,
}

impl Settings {
    /// `None` if nothing is to be sent.
    pub(super) fn read(environment: &Environment, notices: &mut Vec<String>) -> Option<Settings> {
        let value = |name: &str| environment.value(name).map(str::trim);
        // A variable for traces beats the one for every signal.
        let variable = |name: &str| {
            let names = ["TRACES_", ""].map(|signal| format!("OTEL_EXPORTER_OTLP_{signal}{name}"));
            names.into_iter().find(|name| environment.is_set(name))
        };
        let option = |name| value(&variable(name)?);
        if value("OTEL_SDK_DISABLED").is_some_and(|it| it.eq_ignore_ascii_case("true")) {
            return None;
        }
        let exporters = value("OTEL_TRACES_EXPORTER").unwrap_or("otlp");
        if option("PROTOCOL") == Some("grpc") || !exporters.contains("otlp") {
            let why = "no trace is sent: the OTEL_ variables ask for gRPC or another exporter, and \
                bingo has only OTLP over HTTP";
            notices.extend((exporters != "none").then(|| why.into()));
            return None;
        }
        for name in ["CERTIFICATE", "CLIENT_CERTIFICATE"]
            .into_iter()
            .filter_map(variable)
        {
            notices.push(format!(
                "{name} is passed over; SSL_CERT_FILE names the certificates to trust"
            ));
        }
        let base = value("OTEL_EXPORTER_OTLP_ENDPOINT").unwrap_or("http://localhost:4318");
        let url = value("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").map(String::from);
        let parent = value("TRACEPARENT").and_then(|text| {
            let parent = Parent::parse(text, value("TRACESTATE").unwrap_or_default());
            notices.extend(
                parent
                    .is_none()
                    .then(|| "TRACEPARENT is not valid, so it is passed over".into()),
            );
            parent
        });
        let timeout_ms = option("TIMEOUT")
            .and_then(|it| it.parse().ok())
            .filter(|it| *it > 0);
        Some(Settings {
            url: url.unwrap_or_else(|| format!("{}/v1/traces", base.trim_end_matches('/'))),
            headers: variable("HEADERS"),
            timeout_ms: timeout_ms.unwrap_or(TIMEOUT_MS).min(TIMEOUT_MS),
            resource: resource(environment),
            share: share(environment, parent.as_ref(), notices),
            parent,
        })
    }

    pub(super) fn request(&self, body: Vec<u8>) -> Http {
        Http {
            method: "POST".into(),
            url: Text::Plain(self.url.clone()),
            headers: vec![("content-type".into(), "application/json".into())],
            headers_variable: None,
            hides_token: false,
            pairs_variable: self.headers.clone(),
            body,
        }
    }

    pub(super) fn shown_url(&self) -> String {
        public_url(&self.url)
    }
}

fn resource(environment: &Environment) -> Value {
    let mut resource = json!({"service.name": "bingo", "service.version": VERSION});
    let pairs = environment
        .value("OTEL_RESOURCE_ATTRIBUTES")
        .unwrap_or_default();
    for (name, value) in pairs.split(',').filter_map(|pair| pair.split_once('=')) {
        resource[name.trim()] = percent_decode_str(value.trim()).decode_utf8_lossy().into();
    }
    if let Some(name) = environment.value("OTEL_SERVICE_NAME") {
        resource["service.name"] = name.into();
    }
    resource
}

fn share(environment: &Environment, parent: Option<&Parent>, notices: &mut Vec<String>) -> f64 {
    let sampler = environment
        .value("OTEL_TRACES_SAMPLER")
        .unwrap_or("parentbased_always_on");
    let own = sampler.strip_prefix("parentbased_");
    let ratio = environment
        .value("OTEL_TRACES_SAMPLER_ARG")
        .and_then(|it| it.trim().parse().ok());
    match (own.and(parent), own.unwrap_or(sampler)) {
        (Some(parent), _) => u8::from(parent.is_sampled).into(),
        (None, "always_on") => 1.0,
        (None, "always_off") => 0.0,
        (None, "traceidratio") => ratio.unwrap_or(1.0),
        (None, _) => {
            notices.push(format!(
                "the sampler {sampler} is not known, so every trace is sent"
            ));
            1.0
        }
    }
}

impl Parent {
    /// W3C's form: a version, a trace, a span and flags, in hex with dashes between.
    fn parse(text: &str, state: &str) -> Option<Parent> {
        let mut parts = text.split('-');
        let mut next = |digits| {
            let is_hex =
                |part: &&str| part.len() == digits && part.bytes().all(|it| it.is_ascii_hexdigit());
            u128::from_str_radix(parts.next().filter(is_hex)?, 16).ok()
        };
        let (version, trace, span, flags) = (next(2)?, next(32)?, next(16)? as u64, next(2)?);
        (version != 0xff && trace != 0 && span != 0).then(|| Parent {
            trace,
            span,
            state: state.into(),
            is_sampled: flags & 1 == 1,
        })
    }
}
