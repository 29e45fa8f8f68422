//! The hooks for AMD's profilers, and its runtime's log.

use crate::hip::argument::{Pointer, Text};

pub const REASON: &str = "AMD's profilers and log need AMD's runtime; lazyhip run --trace records every call";

hip_functions! { rt;
    Started {
        "4.2" hipEnableActivityCallback(op: u32, enable: bool) -> bool;
        "7.2" hipExtDisableLogging();
        "7.2" hipExtEnableLogging();
        "7.2" hipExtSetLoggingParams(log_level: u64, log_size: u64, log_mask: u64);
        "4.2" hipGetCmdName(id: u32) -> Text;
        "4.2" hipInitActivityCallback(id_callback: Pointer, op_callback: Pointer, arg: Pointer) -> ();
        "profiler_ext" hipProfilerDisableExt(end_record_id: Pointer);
        "profiler_ext" hipProfilerEnableExt(start_record_id: Pointer, state: u64);
        "profiler_ext" hipProfilerGetRecordsExt(chunks: Pointer, chunk_count: Pointer, chunk_size: Pointer,
                total_count: Pointer);
        "profiler_ext" hipProfilerRegisterChunkCallbackExt(callback: Pointer, user_data: Pointer);
        "4.2" hipRegisterActivityCallback(id: u32, fun: Pointer, arg: Pointer);
        "4.2" hipRegisterApiCallback(id: u32, fun: Pointer, arg: Pointer);
        "5.3" hipRegisterTracerCallback(function: Pointer) -> ();
        "4.2" hipRemoveActivityCallback(id: u32);
        "4.2" hipRemoveApiCallback(id: u32);
    }
}
