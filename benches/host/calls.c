// calls COUNT: prints the mean nanoseconds of so many calls of runtime.c's hipGetDevice, made with no pause.

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "clock.h"

int hipGetDevice(int *device);

int main(int count, char **arguments) {
    int wanted = count == 2 ? atoi(arguments[1]) : 0, first = 0, last = 0;
    if (wanted <= 0) errx(2, "usage: calls COUNT");
    int failed = hipGetDevice(&first);
    double began = nanoseconds();
    for (int call = 0; call < wanted; call++) failed |= hipGetDevice(&last);
    double ended = nanoseconds();
    if (failed || last - first != wanted) errx(1, "%d of %d calls arrived", last - first, wanted);
    printf("%.2f\n", (ended - began) / wanted);
}
