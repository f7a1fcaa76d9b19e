#!/usr/bin/env bash
# fuzz.sh BUILD [SECONDS [PARSER…]]: fuzzes each parser. Its corpus, log and crash files are kept in BUILD/PARSER.
set -euo pipefail
script_directory=$(dirname "$(readlink -f "$0")")
build=$1
seconds=${2:-600}
shift 2 || shift
[ $# -gt 0 ] || mapfile -t all_parsers < <(basename -s .txt "$script_directory"/seeds/*.txt)
status=0

# Build libFuzzer's dictionary from the names of the steps, options and functions in the manual.
grep -ohE '\b[a-zA-Z][a-zA-Z.-]{2,30}\b' <(grep -ohE "^## \w+|\`[^\`]+\`" "$script_directory"/../../docs/{reference,languages}.md) |
  sort -u | sed 's/.*/"&"/' >"$build/dictionary"

for parser in "$@" "${all_parsers[@]}"; do
  mkdir -p "$build/$parser/corpus"
  cd "$build/$parser"
  count=0
  while IFS= read -r seed; do
    count=$((count + 1))
    printf "%b" "$seed" >"corpus/seed-$count"
  done <"$script_directory/seeds/$parser.txt"
  find "$script_directory/../camel/cases" -maxdepth 1 -name "*.$parser" -exec cp {} corpus \;
  echo "== $parser"
  DROVER_FUZZ_TARGET=$parser DROVER_ALWAYS_MALLOC=1 G_SLICE=always-malloc G_DEBUG=fatal-warnings UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 \
    "$build/tests/fuzz/fuzzer" corpus -dict="$build/dictionary" -max_len=4096 -timeout=25 -max_total_time="$seconds" \
    >log 2>&1 || { status=1 && tail -n 60 log; }
  tail -n 1 log
done
exit $status
