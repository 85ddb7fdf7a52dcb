//! Which credentials go with a provider's requests.
//!
//! The core never holds a key. It has the name of the key's variable, or a placeholder from the
//! runtime, and puts that in a [`Text::Template`].

use super::anthropic::AUTH_TOKEN;
use super::vendor::{BEARER, KeyHeader, Vendor};
use super::{ANTHROPIC, Named, Setup};
use crate::frame::{Code, Error};
use crate::io::{KeyCommand, KeyFile, Op, Text};
use crate::lookup::Suspend;
use crate::prelude::*;
use crate::process::ChildEnv;
use crate::util::text::{clip, one_line};

/// An access key's id, its secret and its session token, as `aws` prints them.
pub(super) const AWS_FIELDS: [&str; 3] = ["AccessKeyId", "SecretAccessKey", "SessionToken"];

/// What is sent, or else what the user could set to send something.
#[derive(Clone)]
pub(super) enum Credentials {
    /// The key in a variable.
    Variable { name: String, header: KeyHeader },
    /// The access key in AWS's variables, as an object of [`AWS_FIELDS`].
    Aws(Value),
    /// What a program prints, or a file holds.
    Program(KeyProgram),
    /// Without this the server would refuse, so no request is made.
    Missing(String),
    /// None are sent, since a local server needs none. This variable or setting could give some.
    Optional(String),
}

/// Where a key that may expire comes from. It is asked before the first request, and again when its
/// key is refused.
#[derive(Clone, PartialEq)]
pub(crate) struct KeyProgram {
    /// What messages call it.
    name: String,
    source: Source,
    /// The names of a key's parts, if it gives no bare key.
    fields: &'static [&'static str],
    /// What the user can do if it fails.
    advice: String,
}

#[derive(Clone, PartialEq)]
enum Source {
    Command(Vec<Text>),
    /// Tools that refresh temporary keys write them there.
    File(KeyFile),
}

/// Whose server a base URL leads to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Destination {
    /// The vendor's own.
    Vendor,
    /// Another, which the vendor's variable names.
    Redirected,
    /// Another, which only the settings name. It gets nothing that was meant for the vendor.
    Unrelated,
}

impl Credentials {
    pub(super) fn choose(
        setup: Setup,
        name: &str,
        entry: &Named,
        vendor: &Vendor,
        destination: Destination,
    ) -> Result<Credentials, Suspend> {
        let environment = setup.environment;
        let if_set = |name: &str, header| {
            let name = String::from(name);
            environment
                .is_set(&name)
                .then_some(Credentials::Variable { name, header })
        };
        if let Some(line) = &entry.api_key_helper {
            return Ok(KeyProgram::helper(
                &format!("providers.{name}.apiKeyHelper"),
                line,
            ));
        }
        if let Some(variable) = &entry.api_key_env {
            return Ok(if_set(variable, vendor.key_header)
                .unwrap_or(Credentials::Missing(variable.clone())));
        }
        if destination == Destination::Unrelated {
            // A signature gives nothing away, so a private endpoint gets one.
            let has_key = vendor.keys.iter().any(|it| environment.is_set(it.variable));
            let is_gateway = vendor.gateway_switch.map(|it| environment.is_on(it));
            let may_sign = vendor.signs && !has_key && is_gateway.transpose()? != Some(true);
            return match vendor.log_in.filter(|_| may_sign) {
                Some(log_in) => log_in(setup),
                None => Ok(Credentials::Optional(format!("providers.{name}.apiKeyEnv"))),
            };
        }
        if let Some(switch) = vendor.gateway_switch
            && environment.is_on(switch)?
        {
            if destination == Destination::Vendor {
                let variable = vendor.base_url_variable.unwrap_or_default();
                return Err(Error::invalid(format!(
                    "{switch} needs the gateway's address in {variable}"
                ))
                .into());
            }
            return Ok(
                if_set(AUTH_TOKEN, BEARER).unwrap_or(Credentials::Optional(AUTH_TOKEN.into()))
            );
        }
        if let Some(key) = vendor
            .keys
            .iter()
            .find_map(|it| if_set(it.variable, it.header))
        {
            return Ok(key);
        }
        if let Some(line) = setup.key_helper.filter(|_| name == ANTHROPIC) {
            return Ok(KeyProgram::helper("apiKeyHelper", line));
        }
        if let Some(log_in) = vendor.log_in {
            return log_in(setup);
        }
        let usual = vendor.keys.iter().find(|it| it.header == vendor.key_header);
        let usual = usual.map_or("", |it| it.variable).into();
        Ok(
            match vendor.is_imitated && destination != Destination::Vendor {
                true => Credentials::Optional(usual),
                false => Credentials::Missing(usual),
            },
        )
    }

    /// What to tell the user when the server refuses them.
    pub(super) fn advice(&self) -> String {
        match self {
            Credentials::Variable { name, .. } => format!("Check the key in {name}"),
            Credentials::Aws(_) => "Check the key in AWS_ACCESS_KEY_ID".into(),
            Credentials::Program(program) => {
                format!("The key came from {}. {}", program.name, program.advice)
            }
            Credentials::Missing(variable) | Credentials::Optional(variable) => {
                format!("No key was sent: set {variable}")
            }
        }
    }
}

impl KeyProgram {
    /// A cloud's own program. It needs no shell.
    pub(super) fn of_cloud(
        line: &str,
        fields: &'static [&'static str],
        advice: &str,
    ) -> KeyProgram {
        KeyProgram {
            name: format!("`{line}`"),
            source: Source::Command(line.split(' ').map(Text::from).collect()),
            fields,
            advice: advice.into(),
        }
    }

    /// An AWS profile. `fields` are the file's names for [`AWS_FIELDS`].
    pub(super) fn of_file(file: KeyFile, fields: &'static [&'static str]) -> KeyProgram {
        KeyProgram {
            name: file.path.clone(),
            source: Source::File(file),
            fields,
            advice: "Check the keys of the profile there".into(),
        }
    }

    fn helper(setting: &str, line: &str) -> Credentials {
        let shell = ["bash", "-c", "--"].map(Text::from).into_iter();
        Credentials::Program(KeyProgram {
            name: setting.into(),
            source: Source::Command(shell.chain([Text::Template(line.into())]).collect()),
            fields: &[],
            advice: "Check that command".into(),
        })
    }

    /// It works for bingo and not for the session, so the `env` of the settings is not for it.
    pub(crate) fn op(&self, env: &ChildEnv) -> Op {
        let mut spawn = match &self.source {
            Source::Command(argv) => env.spawn(argv.clone()),
            Source::File(file) => return Op::ReadKeyFile(file.clone()),
        };
        spawn.env.clear();
        spawn.piped = true;
        let fields = self.fields.iter().map(|&it| it.into()).collect();
        Op::RunKeyCommand(KeyCommand { spawn, fields })
    }

    /// Checks what the runtime gave for its output.
    pub(crate) fn check(&self, key: Value) -> Result<Value, Error> {
        match self.fields.iter().take(2).find(|it| !key[**it].is_string()) {
            Some(field) => Err(self.error(&format!("it gave no {field}"))),
            None if self.fields.is_empty() => Ok(key),
            None => {
                let parts = self.fields.iter().map(|it| key[*it].clone());
                Ok(AWS_FIELDS.into_iter().zip(parts).collect())
            }
        }
    }

    pub(crate) fn error(&self, why: &str) -> Error {
        let why = one_line(&clip(why, 2000));
        let message = format!(
            "no key came from {}: {}. {}",
            self.name,
            why.trim_end_matches('.'),
            self.advice
        );
        Error::new(Code::AuthRequired, message)
    }
}
