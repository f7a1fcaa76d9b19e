#!/bin/sh
# Runs a command on the first of the CPUs that this process may use.
exec taskset --cpu-list "$(sed -n 's/^Cpus_allowed_list:[[:space:]]*\([0-9]*\).*/\1/p' /proc/self/status)" "$@"
