//! The environment variables. They are read at each start, never at load.

use std::ffi::OsString;
use std::time::Duration;

use lazyhip_object::gpu::Gpu;

use crate::error::{Error, Result, Status};

/// What follows `LAZYHIP_` in each variable that lazyhip reads. An array of names would need relocating at load.
const NAMES: &str = "ABI ARCH BACKEND CACHE_MB CHECK CHECK_IGNORE CHECK_JSON COMPILE_THREADS DEVICES FAIL \
                     FORBID_INIT KERNEL_TIMEOUT LEAKS LOG NATIVE NO_COOPERATIVE ON_FAULT RUNTIME SIMD \
                     STANDBY_MB STRICT SUMMARY THREADS TRACE TRACE_PAUSED VERDICT_FILE";

/// The variable that `typed` is a misspelling of, if any. Other names are left to the user's own scripts.
pub fn misspelt(typed: &str) -> Option<String> {
    const PREFIX: &str = "LAZYHIP_";
    let capitals = typed.to_uppercase();
    // Most names are nothing like ours, and a start must not pay for comparing them.
    if !capitals.starts_with('L') || capitals.len() > 32 {
        return None;
    }
    let known = NAMES.split(' ').map(|name| format!("{PREFIX}{name}"));
    let (edits, meant) = known.map(|known| (strsim::osa_distance(&capitals, &known), known)).min()?;
    // Two edits turn one short word into another.
    let allowed = if meant.len() - PREFIX.len() > 4 { 2 } else { 1 };
    (typed != meant && edits <= allowed).then_some(meant)
}

/// A variable's value. An empty one counts as unset, and so does every one in a setuid process.
pub fn variable(name: &str) -> Option<OsString> {
    debug_assert!(
        name.strip_prefix("LAZYHIP_").is_none_or(|name| NAMES.split(' ').any(|known| known == name))
    );
    if crate::os::is_privileged() {
        return None;
    }
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// A variable that holds words, in lower case and without the spaces or quotes around them.
pub fn words(name: &str) -> Option<String> {
    let value = variable(name)?.to_string_lossy().to_lowercase();
    let value = value.trim_matches(|c: char| c.is_whitespace() || "\"'“”‘’\u{feff}".contains(c));
    (!value.is_empty()).then(|| value.to_owned())
}

/// The error for a variable whose `value` is none of the `expected` ones.
pub fn refuse(name: &str, value: &str, expected: &str) -> Error {
    Status::Configuration.because(format!("{name} holds {value:?}; expected {expected}"))
}

/// A variable that is on or off, by default off.
pub fn switch(name: &str) -> Result<bool> {
    match words(name).as_deref() {
        None | Some("0" | "off" | "no" | "false") => Ok(false),
        Some("1" | "on" | "yes" | "true") => Ok(true),
        Some(other) => Err(refuse(name, other, "1 or 0")),
    }
}

/// A variable that holds a number of MiB, as bytes.
pub fn mebibytes(name: &str, default: u64) -> Result<u64> {
    let parse = |text: String| text.parse().map_err(|_| refuse(name, &text, "a number of megabytes"));
    Ok(words(name).map_or(Ok(default), parse)?.saturating_mul(1 << 20))
}

/// The GPU that `LAZYHIP_ARCH` asks the `cpu` and `nvidia` backends to report.
pub fn named_gpu() -> Result<Option<Gpu>> {
    let parse =
        |id: String| id.parse().map_err(|expected| refuse("LAZYHIP_ARCH", &id, &format!("{expected}")));
    words("LAZYHIP_ARCH").map(parse).transpose()
}

/// The time that `LAZYHIP_KERNEL_TIMEOUT` gives a kernel. 0 is no limit.
pub fn kernel_timeout() -> Result<Option<Duration>> {
    const NAME: &str = "LAZYHIP_KERNEL_TIMEOUT";
    let parse =
        |text: String| duration(&text).ok_or_else(|| refuse(NAME, &text, "a time, such as 30, 500ms or 2m"));
    Ok(words(NAME).map(parse).transpose()?.filter(|limit| !limit.is_zero()))
}

/// A number without a unit counts seconds.
fn duration(text: &str) -> Option<Duration> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = match &text[number.len()..] {
        "ms" => 0.001,
        "" | "s" | "sec" => 1.0,
        "m" | "min" => 60.0,
        "h" => 3600.0,
        _ => return None,
    };
    Duration::try_from_secs_f64(number.trim_end().parse::<f64>().ok()? * unit).ok()
}

/// The items of a list, however they are separated.
pub fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(|c: char| c.is_whitespace() || ",;:".contains(c)).filter(|item| !item.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_in_seconds_unless_it_has_a_unit() {
        let milliseconds = |text| duration(text).map(|time| time.as_millis());
        let times = ["30", "0.5", "250ms", "2 s", "1.5m", "1h"].map(milliseconds);
        assert_eq!(times, [30_000, 500, 250, 2000, 90_000, 3_600_000].map(Some));
        assert_eq!(["-1", "s", "inf", "1,5", "3 days", "1e30"].map(milliseconds), [None; 6]);
    }
}
