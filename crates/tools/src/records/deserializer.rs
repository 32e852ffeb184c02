//! Fields as text, in the way of Kafka's stock deserializers.

use std::io::Write;

use super::simple_name;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Deserializer {
    /// The bytes as they are, whether or not they are UTF-8.
    #[default]
    Raw,
    /// Printable ASCII as it is, and the rest as `\xNN`.
    Escaped,
    Boolean,
    Short,
    Integer,
    Long,
    Float,
    Double,
}

impl Deserializer {
    pub(super) const CURE: &str = "Kampa runs no Java, and has the Deserializer of String, ByteArray, Bytes, UUID, \
                                   Boolean, Short, Integer, Long, Float and Double";

    pub(super) fn of_class(class: &str) -> Option<Self> {
        Some(match simple_name(class).strip_suffix("Deserializer")? {
            "String" | "ByteArray" | "UUID" => Self::Raw,
            "Bytes" => Self::Escaped,
            "Boolean" => Self::Boolean,
            "Short" => Self::Short,
            "Integer" => Self::Integer,
            "Long" => Self::Long,
            "Float" => Self::Float,
            "Double" => Self::Double,
            _ => return None,
        })
    }

    #[inline]
    pub(super) fn write(self, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
        if self == Self::Raw {
            out.extend_from_slice(bytes);
            return Ok(());
        }
        let text = self.text(bytes).ok_or_else(|| format!("its {} bytes are no {self:?}", bytes.len()))?;
        out.write_all(text.as_bytes()).map_err(|error| error.to_string())
    }

    fn text(self, bytes: &[u8]) -> Option<String> {
        let escaped = |&byte: &u8| match byte {
            b' '..=b'~' if byte != b'\\' => char::from(byte).to_string(),
            _ => format!("\\x{byte:02X}"),
        };
        Some(match (self, bytes) {
            (Self::Raw | Self::Escaped, _) => bytes.iter().map(escaped).collect(),
            (Self::Boolean, [byte @ (0 | 1)]) => (*byte == 1).to_string(),
            (Self::Boolean, _) => return None,
            (Self::Short, _) => i16::from_be_bytes(bytes.try_into().ok()?).to_string(),
            (Self::Integer, _) => i32::from_be_bytes(bytes.try_into().ok()?).to_string(),
            (Self::Long, _) => i64::from_be_bytes(bytes.try_into().ok()?).to_string(),
            (Self::Float, _) => as_in_java(f32::from_be_bytes(bytes.try_into().ok()?)),
            (Self::Double, _) => as_in_java(f64::from_be_bytes(bytes.try_into().ok()?)),
        })
    }
}

/// Java always shows a fraction, and an exponent outside 0.001 to 10,000,000.
fn as_in_java<F: Into<f64> + Copy + std::fmt::Debug + std::fmt::UpperExp>(number: F) -> String {
    let size = number.into().abs();
    if size == 0.0 || !size.is_finite() || (1e-3..1e7).contains(&size) {
        return format!("{number:?}").replace("inf", "Infinity");
    }
    let text = format!("{number:E}");
    if text.contains('.') { text } else { text.replace('E', ".0E") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_as_in_java() {
        let cases = [(1.0, "1.0"), (1e7, "1.0E7"), (-1.5e-4, "-1.5E-4"), (f64::NEG_INFINITY, "-Infinity")];
        for (number, text) in cases {
            assert_eq!(Deserializer::Double.text(&f64::to_be_bytes(number)).unwrap(), text);
        }
        assert_eq!(Deserializer::Long.text(&[0; 4]), None);
    }
}
