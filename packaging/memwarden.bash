# Completion of memwarden(8) for bash.
# shellcheck shell=bash

_memwarden() {
  local current=$2 previous=$3 words index
  COMPREPLY=()

  # The word after "--" is a command. Its arguments, like option values, get bash's own completion of files.
  for ((index = 2; index < COMP_CWORD; index++)); do
    if [[ ${COMP_WORDS[index]} == -- ]]; then
      if ((index == COMP_CWORD - 1)); then mapfile -t COMPREPLY < <(compgen -c -- "$current"); fi
      compopt -o default
      return
    fi
  done
  case $previous in
    --policy | --record | -o | --output | =)
      compopt -o default
      return
      ;;
    --request | --memory | --grace | --soft | --hard | --since | --constraint | --owner | --batch-name) return ;;
  esac

  if ((COMP_CWORD == 1)); then
    words="run check status override explain advise replay report exec doctor release publish --version"
  else
    case ${COMP_WORDS[1]} in
      run) words="--policy --dry-run" ;;
      check)
        [[ $current == -* ]] || { compopt -o default; return; }
        words="--quiet --reload"
        ;;
      status) words="--json --pool" ;;
      override) words="--grace --soft --hard --clear" ;;
      explain) words="--record --policy --pool" ;;
      advise) words="--batch-name --owner --since --constraint --json" ;;
      replay) words="--policy --memory --json --record --pool --since --constraint" ;;
      report) words="-o --output --json --record --policy --pool --since --constraint" ;;
      exec) words="--request --policy --" ;;
      doctor) words="--policy" ;;
    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words --help" -- "$current")
}

complete -F _memwarden memwarden
