// What calls.hip measures. Each function checks its results, and gives seconds.
#pragma once

#include <cstddef>

constexpr size_t LARGEST_COPY = size_t{512} << 20;

struct RoundTrip {
  double upload, download;
};

// Each launch is of one block, which adds 1 to a counter in device memory.
struct Ticking {
  unsigned* counter;
  unsigned threads;
  bool waits_for_each;
};

struct Calls {
  // Of pageable memory.
  RoundTrip (*round_trip)(size_t bytes);
  unsigned* (*allocate_words)(size_t count);
  // These two give the time for one, of a hundred in a row.
  double (*launch)(Ticking, bool on_null_stream);
  double (*replay)(Ticking, int kernels);
};
