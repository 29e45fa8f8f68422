// wall PROGRAM ...: prints the nanoseconds from starting a program until it has ended well.

#include <err.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

#include "clock.h"

int main(int count, char **arguments, char **environment) {
    if (count < 2) errx(2, "usage: wall PROGRAM ...");
    pid_t child;
    int status;
    double began = nanoseconds();
    if (posix_spawn(&child, arguments[1], NULL, NULL, arguments + 1, environment) || waitpid(child, &status, 0) < 0 || status)
        errx(1, "%s failed", arguments[1]);
    printf("%.0f\n", nanoseconds() - began);
}
