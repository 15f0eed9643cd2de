# bash completion for lanewise, which itself says what may come next: see src/cli/completion.h.
# shellcheck shell=bash

_lanewise() {
  # shellcheck disable=SC2034  # _init_completion sets them all
  local cur prev words cword kind choice index
  _init_completion -n =:@ || return
  # bash replaces only what follows the last = or :.
  local kept=${cur%"$2"}
  {
    read -r kind
    while IFS=$'\t' read -r choice _; do COMPREPLY+=("${choice#"$kept"}"); done
  } < <("${1/#\~/$HOME}" __complete "${words[@]:1:cword-1}" "$cur" 2>/dev/null)

  case $kind in
    files)
      if [[ $2 == @* ]]; then mapfile -t COMPREPLY < <(compgen -f -P @ -- "${2#@}"); fi
      compopt -o default -o filenames
      ;;
    folders) compopt -o dirnames ;;
    program)
      for index in "${!COMP_WORDS[@]}"; do [[ ${COMP_WORDS[index]} == -- ]] && break; done
      _command_offset $((index + 1))
      ;;
  esac
}

complete -F _lanewise lanewise
