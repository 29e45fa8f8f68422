#!/bin/bash
# Open MPI, under which an example runs as several ranks.
source "$(dirname "$0")/../provide.sh"

debian libopenmpi-dev openmpi-bin
