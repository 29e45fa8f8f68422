// Timing launches by the device's events, for HIP and CUDA.
#pragma once

#include <algorithm>
#include <vector>

#include "gpu_turn.h"
#include "kernels/either_api.h"

// The median microseconds of launches that follow each other in the null stream.
template <typename Launch>
float median_microseconds(Launch launch) {
  constexpr int WARM_UPS = 3, SAMPLES = 15;
  GpuTurn turn(GpuTurn::ALONE);
  std::vector<API(Event_t)> marks(SAMPLES + 1);
  for (auto& mark : marks) OK(API(EventCreate)(&mark));
  for (int i = -WARM_UPS; i <= SAMPLES; i++) {
    launch();
    if (i >= 0) OK(API(EventRecord)(marks[i]));
  }
  OK(API(DeviceSynchronize)());
  std::vector<float> times(SAMPLES);
  for (int i = 0; i < SAMPLES; i++) OK(API(EventElapsedTime)(&times[i], marks[i], marks[i + 1]));
  std::sort(times.begin(), times.end());
  return 1000 * times[SAMPLES / 2];
}
