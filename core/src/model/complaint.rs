//! The errors that say how a request must differ for this server to take it.

use super::classify::number_after;

/// What comes just before the most output that a model gives, in a lower-case error.
const BEFORE_THE_OUTPUT_LIMIT: [&str; 2] = ["supports at most ", "range of max_tokens is [1, "];
/// What comes just before the index of a tool whose schema is refused.
const BEFORE_THE_TOOL: [&str; 3] = ["function_declarations[", "tools.", "tools["];

/// What a server finds wrong with a request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Complaint {
    /// The model gives no more than this many tokens.
    OutputLimit(u64),
    /// The model takes tools only on the Responses API.
    UseResponses,
    /// A call lacks the `reasoning_content` that led to it.
    MissingReasoning,
    /// A call lacks its `thought_signature`.
    MissingSignature,
    /// A signature was made for another key or route.
    BadSignature,
    /// The schema of a tool, at this place in the list if the error says.
    Schema(Option<usize>),
}

impl Complaint {
    /// Reads the lower-case body of a 400.
    pub(super) fn in_body(body: &str) -> Option<Complaint> {
        let mentions = |words: &[&str]| words.iter().any(|word| body.contains(word));
        if mentions(&[
            "input_schema",
            "invalid schema for function",
            "function_declarations[",
        ]) {
            let index = BEFORE_THE_TOOL.iter().find_map(|it| number_after(body, it));
            return Some(Complaint::Schema(index.map(|it| it as usize)));
        }
        if mentions(&["use /v1/responses"]) {
            return Some(Complaint::UseResponses);
        }
        if mentions(&["reasoning_content"]) && mentions(&["passed back", "missing"]) {
            return Some(Complaint::MissingReasoning);
        }
        if mentions(&["thought_signature", "thought signature"]) {
            return Some(match mentions(&["missing"]) {
                true => Complaint::MissingSignature,
                false => Complaint::BadSignature,
            });
        }
        let is_about_output = mentions(&["max_tokens", "max_output_tokens", "completion"]);
        let in_anthropics_words =
            number_after(body, " > ").filter(|_| mentions(&["which is the maximum"]));
        let mut in_others = BEFORE_THE_OUTPUT_LIMIT.iter().filter(|_| is_about_output);
        let limit = in_anthropics_words.or_else(|| in_others.find_map(|it| number_after(body, it)));
        limit.filter(|&it| it > 0).map(Complaint::OutputLimit)
    }
}

#[cfg(test)]
mod tests {
    use super::Complaint::*;
    use super::*;

    #[test]
    fn each_vendors_words_are_understood() {
        for (body, complaint) in [
            (
                "max_tokens: 32000 > 8192, which is the maximum allowed",
                Some(OutputLimit(8192)),
            ),
            (
                "this model supports at most 16384 completion tokens",
                Some(OutputLimit(16_384)),
            ),
            (
                "the valid range of max_tokens is [1, 8192]",
                Some(OutputLimit(8192)),
            ),
            (
                "input length and `max_tokens` exceed context limit: 9 + 9 > 300",
                None,
            ),
            ("this model supports at most 8 images", None),
            (
                "tools.12.custom.input_schema: json schema is invalid",
                Some(Schema(Some(12))),
            ),
            (
                r#"invalid schema for function 'a'","param":"tools[0].parameters"#,
                Some(Schema(Some(0))),
            ),
            (
                "`reasoning_content` must be passed back",
                Some(MissingReasoning),
            ),
            ("property 'reasoning_content' is unsupported", None),
            (
                "function call is missing a thought_signature",
                Some(MissingSignature),
            ),
            ("corrupted thought signature.", Some(BadSignature)),
        ] {
            assert_eq!(Complaint::in_body(body), complaint, "{body}");
        }
    }
}
