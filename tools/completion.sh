# shellcheck shell=bash
# Bash completion for drover. Subcommands and flags are parsed from its --help output.

# Prints column $1 (default 1) of a table. Names with special characters are omitted, since compgen would expand them.
_drover_list_names() {
  awk -v column="${1:-1}" 'NR > 1 && $column ~ /^[[:alnum:]][[:alnum:]_.-]*$/ { print $column }'
}

# _drover_complete_ctl COMMAND INSTANCE [VERB [WORD…]]
_drover_complete_ctl() {
  local ctl=("$1" ctl "$2")

  case "$#:${3:-}" in
    2:) "$1" ctl --help | awk '/^  [a-z]/ && $1 != "drover" { print $1 }' ;;
    3:route) echo start stop suspend resume ;;
    4:route) "${ctl[@]}" routes | _drover_list_names ;;
    3:[gs]et)
      echo context shutdown
      "${ctl[@]}" pools | _drover_list_names | sed 's|^|pool/|'
      "${ctl[@]}" pools | _drover_list_names 2 | sed 's|^|factory/|'
      "${ctl[@]}" routes | _drover_list_names | sed 's|^|route/|'
      ;;
    *:[gs]et) { echo && "${ctl[@]}" get "$4"; } | _drover_list_names ;;
  esac 2>/dev/null
}

_drover() {
  local current=${COMP_WORDS[COMP_CWORD]} command=${COMP_WORDS[0]} words
  local path=("${COMP_WORDS[@]:1:COMP_CWORD-1}")

  case "${path[*]}:$current" in
    :-*) words="--help --version" ;;
    :*) words=$("$command" --help | awk '/^  [a-z]/ { print $1 }') ;;
    store:[!-]* | store:) words="list show replay remove" ;;
    plugin:*) words="new test" ;;
    "plugin new:"*) words="pool strategy component processor" ;;
    "plugin test"*:-*) words=$("$command" plugin test --help | grep -o -- ' --[a-z-]\+') ;;
    *:-*) words=$("$command" "${path[0]}" --help 2>/dev/null | grep -o -- ' --[a-z-]\+') ;;
    ctl:* | top:*) words=$("$command" ps 2>/dev/null | _drover_list_names 2) ;;
    "ctl "*) words=$(_drover_complete_ctl "$command" "${path[@]:1}") ;;
    inspect:*) words=$("$command" inspect 2>/dev/null | awk '{ print $2 }' | grep -x '[[:alnum:]-]*') ;;
    *) words= ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _drover drover
