// CuPy's wheel links to AMD's profiler, which Debian does not package, and so cannot be imported without a library of
// that name. Only cupyx.profiler calls these, and no case uses it.
#include <stdlib.h>

void roctracer_start(void) { abort(); }
void roctracer_stop(void) { abort(); }
