# shellcheck shell=sh
# What hpcshim does to a call, for a host that has only a POSIX shell. script.rs sends this file,
# less its comment lines and indentation, and then calls these functions.
#
# POSIX has no local variables. The prefix keeps these apart from the user's.

# Lists are split by leaving their variables unquoted, which must not expand a `*` in them.
set -f
hpcshim_others=
hpcshim_count=0

# STATUS MESSAGE
hpcshim_fail() {
    printf '%s\n' "$2" >&2
    exit "$1"
}

# DIRECTORY [MESSAGE]: without a message, a directory that is missing does not matter.
hpcshim_enter() {
    cd "$1" 2>/dev/null || [ $# = 1 ] || hpcshim_fail 125 "$2"
}

# FILE MESSAGE
hpcshim_need_file() {
    { [ -f "$1" ] && [ -r "$1" ]; } || hpcshim_fail 125 "$2"
}

# NAME=VALUE, with a name that a shell cannot hold, as bash gives exported functions. It is kept in
# a numbered variable, for env(1) to set at the end.
hpcshim_export_other() {
    hpcshim_count=$((hpcshim_count + 1))
    eval "hpcshim_other$hpcshim_count=\$1"
    hpcshim_others="$hpcshim_others \"\$hpcshim_other$hpcshim_count\""
}

# NAME VALUE
hpcshim_default() {
    eval "[ \"\${$1+set}\" ]" || export "$1=$2"
}

# PATTERN
hpcshim_unset_matching() {
    for hpcshim_name in $(/usr/bin/env); do
        hpcshim_name=${hpcshim_name%%=*}
        # shellcheck disable=SC2254 # It is meant as a pattern.
        case $hpcshim_name in
            '' | [0-9]* | *[!A-Za-z0-9_]*) ;;
            $1) unset "$hpcshim_name" ;;
        esac
    done
}

# ENTRY [TEXT PATTERN]...: whether the entry is one of the texts, or matches one of the patterns.
hpcshim_matches() {
    hpcshim_tested=$1
    shift
    while [ $# != 0 ]; do
        # shellcheck disable=SC2254 # It is meant as a pattern.
        case $hpcshim_tested in "$1" | $2) return 0 ;; esac
        shift 2
    done
    return 1
}

# NAME SEPARATORS FRONT BACK [TEXT PATTERN]...: as ListEdit::apply in src/base/list.rs, with the
# texts and patterns to remove. In FRONT, BACK and the new list, a colon goes before each entry.
hpcshim_edit_list() {
    hpcshim_name=$1 IFS=$2 hpcshim_new=$3 hpcshim_back=$4 hpcshim_added=$3$4
    hpcshim_changed=$hpcshim_added
    shift 4
    # Splitting drops one separator at the end, so one is added, and an empty last entry stays.
    eval "hpcshim_old=\${$hpcshim_name:+\$$hpcshim_name:}"
    case $hpcshim_name in
        MANPATH) hpcshim_old=${MANPATH-}: hpcshim_for_loader= ;;
        LD_LIBRARY_PATH | LD_PRELOAD) hpcshim_for_loader=yes ;;
        *) hpcshim_for_loader= ;;
    esac
    for hpcshim_entry in $hpcshim_old; do
        if [ "$hpcshim_for_loader" ] && [ -z "$hpcshim_entry" ]; then continue; fi
        case $hpcshim_added: in *:"$hpcshim_entry":*) continue ;; esac
        if hpcshim_matches "$hpcshim_entry" "$@"; then
            hpcshim_changed=yes
        else
            hpcshim_new=$hpcshim_new:$hpcshim_entry
        fi
    done
    unset IFS
    hpcshim_new=$hpcshim_new$hpcshim_back
    if [ -z "$hpcshim_changed" ]; then return; fi
    if [ "$hpcshim_for_loader" ] && [ -z "$hpcshim_new" ]; then
        unset "$hpcshim_name"
    else
        export "$hpcshim_name=${hpcshim_new#:}"
    fi
}

# PATH: takes that file for the real program, unless it is a link beside an hpcshim.toml. On a
# shared disk such a link would lead back to ssh.
hpcshim_try() {
    if [ -h "$1" ] && [ -e "${1%/*}/hpcshim.toml" ]; then return 1; fi
    [ -f "$1" ] && [ -x "$1" ] && hpcshim_program=$1
}

# NAME
hpcshim_try_on_path() {
    IFS=:
    # shellcheck disable=SC2086 # It is meant to be split.
    set -- "$1" $PATH
    unset IFS
    hpcshim_name=$1
    shift
    for hpcshim_directory; do
        if hpcshim_try "${hpcshim_directory:-.}/$hpcshim_name"; then return 0; fi
    done
    return 1
}

# PATH: takes a program that the profile names exactly.
hpcshim_take() {
    [ -e "$1" ] && hpcshim_program=$1
}

# ARGUMENT...
hpcshim_exec() {
    set -- "$hpcshim_program" "$@"
    if [ "$hpcshim_others" ]; then eval "set -- /usr/bin/env -- $hpcshim_others \"\$@\""; fi
    exec "$@"
}
