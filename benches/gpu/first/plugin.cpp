#include <lazyhip.h>

#include "../../require.h"

int main() {
  float terms[] = {40, 2};
  SUCCEED(lazyhip_add(&terms[0], &terms[1], &terms[0], 1));
  std::printf("%g\n", terms[0]), std::fflush(stdout);
}
