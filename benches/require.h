// A benchmark stops at the first thing that goes wrong.
#pragma once

#include <cstdio>
#include <cstdlib>

inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "failed: %s\n", what);
  std::exit(1);
}

inline void require_success(int status, const char* call) {
  if (status == 0) return;
  std::fprintf(stderr, "failed with status %d: %s\n", status, call);
  std::exit(1);
}

// For the calls of lazyhip, HIP, CUDA and OpenCL, which all return 0 on success.
#define SUCCEED(call) require_success(call, #call)
