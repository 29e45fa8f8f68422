//! What native code does to the process. Each test runs in a process of its own, where no other maps any code.

use lazyhip_test_support::in_own_process;

use super::{COUNT, count_to, has_native_code};
use crate::device::Device;
use crate::llvm;

/// The permissions of each executable mapping that has no file or name.
fn anonymous_code() -> Vec<String> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let fields = maps.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    fields
        .filter(|fields| fields.len() == 5 && fields[1].contains('x'))
        .map(|fields| fields[1].to_owned())
        .collect()
}

#[test]
#[ignore = "needs llvm-19"]
fn code_is_never_writable_and_goes_with_its_module() {
    in_own_process(
        "alone",
        |_| {},
        || {
            let (kernel, _) = count_to(&Device::best(), &llvm::assemble(COUNT), 100_000);
            assert_eq!(anonymous_code(), vec!["r-xp"; has_native_code().into()]);
            drop(kernel);
            assert_eq!(anonymous_code(), [""; 0]);
        },
    );
}

#[test]
#[ignore = "needs llvm-19"]
fn the_interpreter_runs_where_executable_memory_is_refused() {
    in_own_process("refused", |_| {}, count_without_executable_memory);
}

fn count_without_executable_memory() {
    let code = llvm::assemble(COUNT);
    // As systemd's MemoryDenyWriteExecute does, it makes `mprotect` fail if that asks for PROT_EXEC.
    let rule = |code: u32, k: u32, jf: u8| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut rules = [
        rule(
            libc::BPF_LD | libc::BPF_W | libc::BPF_ABS,
            std::mem::offset_of!(libc::seccomp_data, nr) as u32,
            0,
        ),
        rule(libc::BPF_JMP | libc::BPF_JEQ, libc::SYS_mprotect as u32, 3),
        rule(
            libc::BPF_LD | libc::BPF_W | libc::BPF_ABS,
            std::mem::offset_of!(libc::seccomp_data, args) as u32 + 16,
            0,
        ),
        rule(libc::BPF_JMP | libc::BPF_JSET, libc::PROT_EXEC as u32, 1),
        rule(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0),
        rule(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let filter = libc::sock_fprog { len: rules.len() as u16, filter: rules.as_mut_ptr() };
    // SAFETY: the filter is read during the call, and binds only this thread and those that it starts.
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
        assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &raw const filter), 0);
    }
    for _ in 0..2 {
        assert!(!count_to(&Device::best(), &code, 100_000).1);
    }
    assert_eq!(anonymous_code(), [""; 0]);
}
