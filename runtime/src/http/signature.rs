//! AWS's Signature Version 4.

use std::time::SystemTime;

use bingo_core::io::{Failure, SignedHttp};
use hmac::{Hmac, KeyInit, Mac};
use isahc::http::Uri;
use sha2::Sha256;

use crate::secrets::Secrets;
use crate::{hex, invalid, sha256_hex};

const ALGORITHM: &str = "AWS4-HMAC-SHA256";

/// Who signs, and for what.
pub(crate) struct Signer {
    key_id: String,
    secret: String,
    pub token: Option<String>,
    region: String,
    service: String,
}

impl Signer {
    pub(crate) fn new(request: &SignedHttp, secrets: &Secrets) -> Signer {
        let expand = |text| secrets.expand(text).trim().to_owned();
        Signer {
            key_id: expand(&request.key_id),
            secret: expand(&request.secret),
            token: request.token.as_ref().map(expand),
            region: request.region.clone(),
            service: request.service.clone(),
        }
    }

    /// The headers that are signed, and then `authorization`.
    pub(super) fn headers(
        &self,
        method: &str,
        url: &Uri,
        body: &[u8],
        now: SystemTime,
    ) -> Result<Vec<(&'static str, String)>, Failure> {
        let seconds = now
            .duration_since(SystemTime::UNIX_EPOCH)
            .map_err(invalid)?
            .as_secs();
        let now = jiff::Timestamp::from_second(seconds as i64).map_err(invalid)?;
        let [day, time] = ["%Y%m%d", "%Y%m%dT%H%M%SZ"].map(|it| now.strftime(it).to_string());
        let authority = url.authority().map_or("", |it| it.as_str());
        let host = authority.rsplit('@').next().unwrap_or_default();
        let mut headers = vec![("host", host.to_owned()), ("x-amz-date", time.clone())];
        headers.extend(self.token.clone().map(|it| ("x-amz-security-token", it)));

        let names = Vec::from_iter(headers.iter().map(|(name, _)| *name)).join(";");
        let lines: String = headers
            .iter()
            .map(|(name, value)| format!("{name}:{value}\n"))
            .collect();
        let mut query: Vec<&str> = url.query().unwrap_or_default().split('&').collect();
        query.sort_by_key(|pair| pair.split_once('='));
        let (path, query) = (encoded(url.path()), query.join("&"));
        let canonical = format!(
            "{method}\n{path}\n{query}\n{lines}\n{names}\n{}",
            sha256_hex(body)
        );
        let scope = format!("{day}/{}/{}/aws4_request", self.region, self.service);
        let signed = format!(
            "{ALGORITHM}\n{time}\n{scope}\n{}",
            sha256_hex(canonical.as_bytes())
        );

        // Each part of the scope derives the key for the next, and the last key signs.
        let mut key = format!("AWS4{}", self.secret).into_bytes();
        for text in scope.split('/').chain([signed.as_str()]) {
            let mac = Hmac::<Sha256>::new_from_slice(&key).map_err(invalid)?;
            key = mac.chain_update(text).finalize().into_bytes().to_vec();
        }
        let (id, signature) = (&self.key_id, hex(&key));
        let authorization = format!(
            "{ALGORITHM} Credential={id}/{scope}, SignedHeaders={names}, Signature={signature}"
        );
        headers.push(("authorization", authorization));
        Ok(headers)
    }
}

/// A path is signed with one more round of percent-encoding than it is sent with.
fn encoded(path: &str) -> String {
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() || b"/-_.~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    path.bytes().map(encode).collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_request_is_signed_as_botocore_signs_it() {
        let signer = Signer {
            key_id: "AKIDEXAMPLE".into(),
            secret: "secret".into(),
            token: None,
            region: "us-east-1".into(),
            service: "bedrock".into(),
        };
        let url = "https://bedrock-runtime.us-east-1.amazonaws.com/anthropic/v1/messages";
        let noon = SystemTime::UNIX_EPOCH + Duration::from_secs(1_796_126_400);
        let headers = signer
            .headers("POST", &url.parse().unwrap(), b"{}", noon)
            .unwrap();
        assert_eq!(headers[1].1, "20261201T120000Z");
        assert_eq!(
            headers[2].1,
            "AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20261201/us-east-1/bedrock/aws4_request, \
            SignedHeaders=host;x-amz-date, \
            Signature=af40c22dc132195c100043982795cf2fcb8343941dddd9fd7a30c45e768b5ca6"
        );
    }

    #[test]
    fn a_path_is_encoded_once_more() {
        assert_eq!(encoded("/model/a%3Ab:0"), "/model/a%253Ab%3A0");
    }
}
