//! A stream of the Chat Completions API. The bytes are the body of the model's first response.

#![no_main]

use bingo_proptests::{fuzz, model::Api};

libfuzzer_sys::fuzz_target!(|body: &[u8]| fuzz::model_stream(Api::Chat, body));
