//! How the library prints, for an interpreter that must print the same.

use std::io::{self, Write};

/// What `print_i64` prints: the number in decimal.
pub fn write_i64(out: &mut dyn Write, value: i64) -> io::Result<()> {
    write!(out, "{value}")
}

/// What `print_f64` prints: as C's `%.*f`, where a negative count means 6 digits. A NaN has no
/// sign, and the count is capped at 1074, beyond which every digit would be zero.
pub fn write_f64(out: &mut dyn Write, value: f64, digits: i32) -> io::Result<()> {
    if value.is_nan() {
        return out.write_all(b"nan");
    }
    let digits = usize::try_from(digits).map_or(6, |digits| digits.min(1074));
    write!(out, "{value:.digits$}")
}

/// What `print_char` prints: a Unicode scalar value in UTF-8, or U+FFFD for any other number.
pub fn write_char(out: &mut dyn Write, code: i32) -> io::Result<()> {
    let character = char::from_u32(code.cast_unsigned()).unwrap_or(char::REPLACEMENT_CHARACTER);
    out.write_all(character.encode_utf8(&mut [0; 4]).as_bytes())
}
