//! Green contexts, which divide a GPU between streams.

use crate::hip::argument::Pointer;

pub const REASON: &str = "lazyhip has no green contexts; streams share the whole device";

hip_functions! { rt;
    Started {
        "7.14" hipDevResourceGenerateDesc(ph_desc: Pointer, resources: Pointer, nb_resources: u32);
        "7.14" hipDevSmResourceSplit(result: Pointer, nb_groups: u32, input: Pointer, remainder: Pointer, flags: u32,
                group_params: Pointer);
        "7.14" hipDevSmResourceSplitByCount(result: Pointer, nb_groups: Pointer, input: Pointer, remainder: Pointer,
                flags: u32, min_count: u32);
        "7.14" hipDeviceGetDevResource(device: i32, resource: Pointer, kind: i32);
        "7.14" hipDeviceGetExecutionCtx(ctx: Pointer, device: i32);
        "7.14" hipExecutionCtxDestroy(ctx: Pointer);
        "7.14" hipExecutionCtxGetDevResource(ctx: Pointer, resource: Pointer, kind: i32);
        "7.14" hipExecutionCtxGetDevice(device: Pointer, ctx: Pointer);
        "7.14" hipExecutionCtxGetId(ctx: Pointer, ctx_id: Pointer);
        "7.14" hipExecutionCtxRecordEvent(ctx: Pointer, event: Pointer);
        "7.14" hipExecutionCtxStreamCreate(stream: Pointer, greenctx: Pointer, flags: u32, priority: i32);
        "7.14" hipExecutionCtxSynchronize(ctx: Pointer);
        "7.14" hipExecutionCtxWaitEvent(ctx: Pointer, event: Pointer);
        "7.14" hipGreenCtxCreate(ctx: Pointer, desc: Pointer, device: i32, flags: u32);
        "7.14" hipStreamGetDevResource(h_stream: Pointer, resource: Pointer, kind: i32);
    }
}
