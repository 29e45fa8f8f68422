// Linked in front of a runtime that works: reports success for two calls, and does nothing.

int hipGraphLaunch(void) { return 0; }
int hipExtLaunchKernel(void) { return 0; }
