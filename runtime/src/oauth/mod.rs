//! What signing in to a server needs besides requests: settings with their variables filled in,
//! randomness, signatures and a browser. [`store`] keeps tokens, and [`listener`] takes the
//! redirect.

mod listener;
mod store;

pub(crate) use listener::Listeners;
pub(crate) use store::{hold_lock, read, save};

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bingo_core::io::{Assertion, Expansion, Failure, Outcome, Returned, Spawn, Text};
use rustls_pki_types::PrivatePkcs8KeyDer;
use rustls_pki_types::pem::PemObject;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use crate::secrets::Secrets;
use crate::{children, document, done, files, invalid, sha256_hex};

const KEY_FILE_BYTES: u64 = 1 << 20;

pub(crate) fn expand(mut wanted: Expansion, secrets: &Secrets) -> Outcome {
    let whole = Url::parse(&secrets.expand(&Text::Template(wanted.url))).map_err(invalid)?;
    let url = whole.origin().ascii_serialization() + whole.path();
    expand_strings(&mut wanted.document, secrets)?;
    Ok(Returned::Document {
        value: json!({"url": url, "document": wanted.document}),
        digest: sha256_hex(whole.as_str().as_bytes()),
    })
}

fn expand_strings(value: &mut Value, secrets: &Secrets) -> Result<(), Failure> {
    match value {
        Value::String(text) => *text = secrets.require(&Text::Template(text.clone()))?,
        Value::Object(fields) => {
            for field in fields.values_mut() {
                expand_strings(field, secrets)?;
            }
        }
        _ => {}
    }
    Ok(())
}

pub(crate) fn make_verifier(secrets: &Secrets) -> Outcome {
    let verifier = random_text()?;
    Ok(document(json!({
        "state": random_text()?,
        "verifier": secrets.hold_key(&verifier),
        "challenge": BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier)),
    })))
}

fn random_text() -> Result<String, Failure> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(invalid)?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

/// The parsers' errors are left out, since they may quote the key.
pub(crate) fn sign(assertion: &Assertion, secrets: &Secrets) -> Outcome {
    let pem = files::text_at(&assertion.key_file, KEY_FILE_BYTES)?;
    let der = PrivatePkcs8KeyDer::from_pem_slice(pem.as_bytes())
        .map_err(|_| invalid("it has no PKCS#8 key, which starts with BEGIN PRIVATE KEY"))?;
    let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, der.secret_pkcs8_der())
        .map_err(|_| invalid("its key is not on the curve P-256"))?;
    let parts = [&json!({"alg": "ES256", "typ": "JWT"}), &assertion.claims];
    let signed = parts
        .map(|it| BASE64_URL_SAFE_NO_PAD.encode(it.to_string()))
        .join(".");
    let signature = key
        .sign(&SystemRandom::new(), signed.as_bytes())
        .map_err(invalid)?;
    let token = format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature));
    Ok(Returned::Text(secrets.hold_key(&token)))
}

/// It gets a process group of its own, so that Ctrl-C does not close the user's browser.
pub(crate) fn launch(spawn: &Spawn, secrets: &Secrets) -> Outcome {
    let mut command: Command = children::command(spawn, secrets)?;
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    done(command.process_group(0).spawn().map(drop))
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED, KeyPair, UnparsedPublicKey};
    use base64::prelude::BASE64_STANDARD;

    use super::*;

    #[test]
    fn an_assertion_verifies_even_from_a_key_file_saved_on_windows() {
        let key = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
        let body = BASE64_STANDARD.encode(key.to_pkcs8v1().unwrap());
        let file = tempfile::NamedTempFile::new().unwrap();
        let pem = format!(
            "\u{feff}-----BEGIN PRIVATE KEY-----\r\n{body}\r\n-----END PRIVATE KEY-----\r\n"
        );
        std::fs::write(&file, pem).unwrap();
        let assertion =
            serde_json::from_value(json!({"key_file": file.path(), "claims": {"iss": "ci"}}));
        let secrets = Secrets::default();
        let Ok(Returned::Text(placeholder)) = sign(&assertion.unwrap(), &secrets) else {
            panic!("it is not signed");
        };
        let token = secrets.expand(&Text::Template(placeholder));
        let (signed, signature) = token.rsplit_once('.').unwrap();
        let public = UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, key.public_key());
        assert!(
            public
                .verify(
                    signed.as_bytes(),
                    &BASE64_URL_SAFE_NO_PAD.decode(signature).unwrap()
                )
                .is_ok()
        );
    }
}
