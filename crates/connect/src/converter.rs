//! Between a connector's data and a topic's bytes.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::Data;

/// How the envelope of a string begins. Nearly all records have it, so it is neither built nor parsed.
const TEXT_ENVELOPE: &[u8] = br#"{"schema":{"type":"string","optional":false},"payload":"#;

/// One of Kafka Connect's stock converters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Converter {
    /// `JsonConverter`.
    Json {
        /// Whether each payload is in an envelope with its schema.
        schemas: bool,
    },
    /// `StringConverter`.
    String,
    /// `ByteArrayConverter`.
    ByteArray,
}

/// The converters of one connector.
#[derive(Clone, Copy, Debug)]
pub struct Converters {
    /// For keys.
    pub key: Converter,
    /// For values.
    pub value: Converter,
}

impl Converter {
    /// Appends `data`, which for null is nothing.
    pub(crate) fn encode(self, data: &Data<'_>, out: &mut Vec<u8>) {
        let Self::Json { schemas } = self else {
            return match data {
                Data::Null => {}
                Data::Text(bytes) | Data::Bytes(bytes) => out.extend_from_slice(bytes),
                Data::Structured { payload, .. } => write_json(payload, out),
            };
        };
        let whole = |schema: &Value, payload: &Value| match schemas {
            true => json!({"schema": schema, "payload": payload}),
            false => payload.clone(),
        };
        match data {
            Data::Null => {}
            Data::Text(text) => {
                out.extend_from_slice(if schemas { TEXT_ENVELOPE } else { b"" });
                write_json(&str::from_utf8(text).map_or_else(|_| String::from_utf8_lossy(text), Cow::from), out);
                out.extend(schemas.then_some(b'}'));
            }
            Data::Bytes(bytes) => {
                let schema = json!({"type": "bytes", "optional": false});
                write_json(&whole(&schema, &BASE64_STANDARD.encode(bytes).into()), out);
            }
            Data::Structured { schema, payload } => write_json(&whole(schema, payload), out),
        }
    }

    /// The data, or the cause and the cure.
    pub(crate) fn decode(self, bytes: Option<&[u8]>) -> Result<Data<'_>, String> {
        match (self, bytes) {
            (_, None) => Ok(Data::Null),
            (Self::String, Some(bytes)) => Ok(Data::Text(bytes.into())),
            (Self::ByteArray, Some(bytes)) => Ok(Data::Bytes(bytes.into())),
            (Self::Json { schemas }, Some(bytes)) => decode_json(bytes, schemas),
        }
    }
}

fn write_json(value: &impl serde::Serialize, out: &mut Vec<u8>) {
    serde_json::to_writer(out, value).expect("strings and JSON values can always be written to memory");
}

fn decode_json(bytes: &[u8], schemas: bool) -> Result<Data<'_>, String> {
    let payload =
        if schemas { bytes.strip_prefix(TEXT_ENVELOPE).and_then(|rest| rest.strip_suffix(b"}")) } else { Some(bytes) };
    if let Some(payload) = payload {
        if let Ok(unescaped) = serde_json::from_slice::<&str>(payload) {
            return Ok(Data::Text(unescaped.as_bytes().into()));
        } else if let Ok(escaped) = serde_json::from_slice::<String>(payload) {
            return Ok(Data::Text(escaped.into_bytes().into()));
        }
    }
    if bytes.is_empty() {
        return Ok(Data::Null);
    }
    let value = serde_json::from_slice(bytes)
        .map_err(|error| format!("it is not JSON ({error}); read plain text with StringConverter"))?;
    let (schema, payload) = match value {
        value if !schemas => (Value::Null, value),
        Value::Object(mut fields)
            if fields.len() == 2 && fields.contains_key("schema") && fields.contains_key("payload") =>
        {
            (fields["schema"].take(), fields["payload"].take())
        }
        _ => {
            return Err("it is no envelope of \"schema\" and \"payload\"; \
                        read plain JSON with the converter's schemas.enable=false"
                .into());
        }
    };
    Ok(match payload {
        Value::Null => Data::Null,
        Value::String(text) if schema["type"] == "bytes" => Data::Bytes(
            BASE64_STANDARD.decode(text).map_err(|error| format!("its bytes are not base64: {error}"))?.into(),
        ),
        Value::String(text) => Data::Text(text.into_bytes().into()),
        payload => Data::Structured { schema, payload },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_gives_back_what_it_was_given() {
        let text = |text: &'static str| Data::Text(text.as_bytes().into());
        let number = Data::Structured { schema: json!({"type": "int32"}), payload: json!(7) };
        let cases = [
            (true, text("中文"), r#"{"schema":{"type":"string","optional":false},"payload":"中文"}"#),
            (false, text("a\t\"b\""), r#""a\t\"b\"""#),
            (true, Data::Bytes(vec![255].into()), r#"{"schema":{"type":"bytes","optional":false},"payload":"/w=="}"#),
            (true, number, r#"{"schema":{"type":"int32"},"payload":7}"#),
        ];
        for (schemas, data, json) in cases {
            let (converter, mut bytes) = (Converter::Json { schemas }, Vec::new());
            converter.encode(&data, &mut bytes);
            assert_eq!(String::from_utf8_lossy(&bytes), json);
            assert_eq!(converter.decode(Some(&bytes)), Ok(data));
        }
    }

    #[test]
    fn what_is_no_envelope_gets_its_cure() {
        for (bytes, cure) in [("plain", "StringConverter"), (r#"{"a":1}"#, "schemas.enable=false")] {
            assert!(Converter::Json { schemas: true }.decode(Some(bytes.as_bytes())).unwrap_err().contains(cure));
        }
    }
}
