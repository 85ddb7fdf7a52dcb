//! Writes JSON, and checks what comes from outside before it is stored.

use crate::prelude::*;

/// Compact JSON, with no error for the caller to handle.
pub(crate) fn to_json(value: &(impl Serialize + ?Sized)) -> Vec<u8> {
    // Serializing fails only on a map whose keys are not strings, and the core has none.
    serde_json::to_vec(value).unwrap_or_default()
}

/// Whether a value can go into a frame. A reader stops at 128 levels, and may refuse a number that
/// no float can hold, so either would spoil the journal.
pub(crate) fn is_storable(value: &Value) -> bool {
    fn within(value: &Value, levels: u32) -> bool {
        match value {
            Value::Array(list) => levels > 0 && list.iter().all(|inner| within(inner, levels - 1)),
            Value::Object(map) => levels > 0 && map.values().all(|inner| within(inner, levels - 1)),
            Value::Number(number) => number.as_f64().is_some(),
            _ => true,
        }
    }
    within(value, 64)
}

/// JSON has one kind of number, so `5.0` must do wherever `5` does. This looks at a value and at
/// its own fields.
pub(crate) fn with_whole_numbers(mut value: Value) -> Value {
    drop_point(&mut value);
    if let Value::Object(fields) = &mut value {
        for field in fields.values_mut() {
            drop_point(field);
        }
    }
    value
}

/// Makes a float an unsigned integer, if that is what it equals.
fn drop_point(value: &mut Value) {
    if value.is_f64()
        && let Some(number) = value.as_f64()
        && number == number as u64 as f64
    {
        *value = (number as u64).into();
    }
}

/// Appends one line of JSON. U+2028 and U+2029 are escaped, since some readers take them for line
/// ends.
pub(crate) fn push_json_line(out: &mut Vec<u8>, value: &impl Serialize) {
    let json = to_json(value);
    let mut copied = 0;
    for at in memchr::memchr_iter(0xe2, &json) {
        let escape: &[u8] = match json.get(at + 1..at + 3) {
            Some([0x80, 0xa8]) => br"\u2028",
            Some([0x80, 0xa9]) => br"\u2029",
            _ => continue,
        };
        out.extend_from_slice(&json[copied..at]);
        out.extend_from_slice(escape);
        copied = at + 3;
    }
    out.extend_from_slice(&json[copied..]);
    out.push(b'\n');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_number_may_be_written_with_a_point() {
        assert_eq!(
            with_whole_numbers(json!({"a": 5.0, "b": 5.5, "c": -1.0})).to_string(),
            r#"{"a":5,"b":5.5,"c":-1.0}"#
        );
    }
}
