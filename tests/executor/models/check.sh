#!/bin/sh
# check.sh MODEL: checks a model with spin, and prints TAP. It must pass unchanged, and fail with each FAULT_* injected.
set -eu
model=$(readlink -f "$1")
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
cd "$work_directory"

spin -a "$model" >&2
cc -O1 -w -DSAFETY -DNOCLAIM -DCOLLAPSE -o verifier pan.c

# verify_model FAULT EXPECTED TITLE
verify_model() {
  FAULT=$1 ./verifier -n -b -m1000000 -w22 >report
  sed -n 's/^ *\([0-9]* states\), stored.*/# \1/p' report
  if grep -q "$2" report && ! grep -qE 'depth limit|too small|out of memory' report; then
    echo "ok - $3"
  else
    echo "not ok - $3"
    sed 's/^/# /' report
  fi
}

sed -n 's/^#define FAULT_\([A-Z_]*\) \([0-9]*\)$/\2 \1/p' "$model" | tr 'A-Z_' 'a-z ' >faults
echo "1..$(($(wc -l <faults) + 1))"
verify_model 0 'errors: 0$' holds
while read -r number description; do verify_model "$number" '^pan:1: assertion violated' "fails if broken: $description"; done <faults
