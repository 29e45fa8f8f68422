// Lets measurements start side by side, since compiling and checking take far longer than timing does.
// gpu/measuring.py does the same for Python.
#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdlib>

// While it lives the process may use the GPU, beside others or alone. A turn that outlasts LIMIT_SECONDS ends the process.
class GpuTurn {
 public:
  enum Kind { SHARED = LOCK_SH, ALONE = LOCK_EX };

  explicit GpuTurn(Kind kind) {
    if (const char* path = std::getenv("GPU_LOCK")) flock(lock = open(path, O_RDONLY | O_CLOEXEC), kind);
    if (const char* limit = std::getenv("LIMIT_SECONDS")) alarm(std::atoi(limit));
  }
  GpuTurn(const GpuTurn&) = delete;
  ~GpuTurn() { alarm(0), close(lock); }

 private:
  int lock = -1;
};
