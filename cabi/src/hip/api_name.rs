//! The names behind the numbers by which AMD's profilers know HIP's functions.

use std::ffi::CStr;

/// The names in the order of `hip_api_id_t` in HIP 7.2, with a dash for a number that has none.
const LIST: &[u8; include_bytes!("api_ids.txt").len()] = include_bytes!("api_ids.txt");

/// The list with each name terminated. An array of names would cost a relocation for each at load.
static TERMINATED: [u8; LIST.len()] = {
    let (mut bytes, mut at) = (*LIST, 0);
    while at < bytes.len() {
        if bytes[at].is_ascii_whitespace() {
            bytes[at] = 0;
        }
        at += 1;
    }
    bytes
};

pub fn api_name(id: u32) -> &'static CStr {
    let name = TERMINATED.split_inclusive(|&byte| byte == 0).nth(id as usize);
    name.and_then(|name| CStr::from_bytes_with_nul(name).ok())
        .filter(|&name| name != c"-")
        .unwrap_or(c"unknown")
}
