// What the files of the fake libcuda share.

#pragma once

#include "device.h"

enum { THREADS_PER_MULTIPROCESSOR = 2048, REGISTERS_PER_MULTIPROCESSOR = 64 << 10 };

// The device whose context is current.
int current(void);
// Runs all that is left on a stream, or with 0 on every stream.
void run_pending(uint64_t stream);
// The work of cuEventRecord, for a caller that holds the lock.
void record(uint64_t event, uint64_t stream);
// An event that another process has recorded, and never reaches.
uint64_t create_foreign_event(void);
// The clock that events read.
extern uint64_t device_milliseconds;
// Uses the compiler.
void compile(void);

struct translated_launch {
    uint64_t function;
    struct shape shape;
    unsigned char parameters[512];
};

// These take a function that was translated from AMD's code.
int translated_registers(uint64_t function);
int translated_max_threads(uint64_t function);
int translated_resident_blocks(uint64_t function, int threads);
size_t translated_parameter_bytes(uint64_t function);
int launch_translated(uint64_t function, uint64_t stream, struct shape, const void *parameters);
void run_translated(const struct translated_launch *);

// Work that a graph can hold.
struct node {
    enum { LAUNCH_NODE, FILL_NODE, RECORD_NODE } kind;
    union {
        struct translated_launch launch;
        struct { uint64_t to, count; unsigned value, width; } fill;
        uint64_t event;
    };
};

// Adds it to the stream's capture, or else runs it after the stream's other work.
int submit(uint64_t stream, const struct node *);
