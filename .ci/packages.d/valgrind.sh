#!/bin/bash
# Valgrind, under which the loader's scenarios run.
source "$(dirname "$0")/../provide.sh"

debian valgrind
