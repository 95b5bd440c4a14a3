//! What the library prints.

use std::ffi::CStr;

use rootwise_runtime::reference::format::{write_char, write_f64};

fn fixed(value: f64, digits: i32) -> String {
    let mut out = Vec::new();
    write_f64(&mut out, value, digits).unwrap();
    String::from_utf8(out).unwrap()
}

fn printf(value: f64, digits: i32) -> String {
    let mut text = [0u8; 2048];
    // SAFETY: the format matches the arguments, and the length is the buffer's.
    unsafe {
        libc::snprintf(text.as_mut_ptr().cast(), text.len(), c"%.*f".as_ptr(), digits, value)
    };
    CStr::from_bytes_until_nul(&text).unwrap().to_str().unwrap().into()
}

#[test]
fn floats_print_as_in_c() {
    let mut rng = fastrand::Rng::with_seed(1);
    let edges = [
        0.0,
        -0.0,
        0.5,
        1.5,
        2.5,
        0.125,
        -1e-9,
        5e-324,
        f64::MAX,
        f64::INFINITY,
        f64::NEG_INFINITY,
    ];
    let random = (0..300).map(|_| f64::from_bits(rng.u64(..))).filter(|value| !value.is_nan());
    for value in edges.into_iter().chain(random) {
        for digits in [-1, 0, 1, 2, 9, 17, 1074] {
            assert_eq!(fixed(value, digits), printf(value, digits));
        }
    }
}

#[test]
fn a_nan_has_no_sign_and_digits_are_capped() {
    assert_eq!(fixed(-f64::NAN, 3), "nan");
    assert_eq!(fixed(1.0, i32::MAX), printf(1.0, 1074));
}

#[test]
fn characters_are_unicode() {
    let mut out = Vec::new();
    [10, 0xe9, 0xd800, -1].into_iter().for_each(|code| write_char(&mut out, code).unwrap());
    assert_eq!(out, "\né\u{fffd}\u{fffd}".as_bytes());
}
