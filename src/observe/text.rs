//! The words that reports share.

pub use lazyhip_object::text::printable;

/// The program's file name, without its folder.
pub fn program_name() -> String {
    std::env::current_exe().unwrap_or_default().file_name().unwrap_or_default().display().to_string()
}

/// Tells apart the reports of a run's processes, which share a stderr.
pub fn this_process() -> String {
    format!("process {} ({})", std::process::id(), printable(&program_name()))
}

/// Such as "1 leak" and "2 leaks".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
