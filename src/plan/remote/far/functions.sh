# shellcheck shell=sh
# What hpcshim does to a call, for a host that has only a POSIX shell. script.rs sends this file,
# less its comment lines and indentation, and then calls these functions.
#
# POSIX has no local variables. The prefix keeps these apart from the user's.

# Lists are split by leaving their variables unquoted, which must not expand a `*` in them.
set -f
hpcshim_others=
hpcshim_split=
hpcshim_unset=
hpcshim_count=0
hpcshim_script=

# STATUS MESSAGE
hpcshim_fail() {
    printf '%s\n' "$2" >&2
    exit "$1"
}

# Without a terminal, sshd tells nobody that the caller has gone: it only closes the output. GNU tail
# notices that, and dies of SIGPIPE. It ends by itself with the program, which takes over this pid.
hpcshim_end_with_connection() {
    (
        {
            tail -f -s 0.05 --pid=$$ /dev/null
            [ $? != 141 ] || kill -s HUP -- -$$ || kill -s HUP $$
        } </dev/null 2>/dev/null &
    )
}

# PATH ENCODED_TEXT MESSAGE: the file lies in a directory of its own, until the program has ended.
hpcshim_place_script() {
    mkdir -m 700 "${1%/*}" || hpcshim_fail 125 "$3"
    hpcshim_script=$1
    trap 'unset LD_PRELOAD LD_LIBRARY_PATH; command -p rm -rf "${hpcshim_script%/*}"' EXIT
    trap 'exit 129' HUP INT PIPE TERM
    printf %b "$2" >"$1" || hpcshim_fail 125 "$3"
}

# MESSAGE: takes the variables of a login shell. csh is one only if it has no other option, so the
# command goes on its input. What the start-up files print is dropped.
hpcshim_log_in() {
    hpcshim_login=$(
        echo "exec /bin/sh -c 'echo hpcshim_variables; export -p'" | "${SHELL:-/bin/sh}" -l 2>/dev/null
    )
    case $hpcshim_login in
        *hpcshim_variables*) eval "${hpcshim_login#*hpcshim_variables}" ;;
        *) hpcshim_fail 125 "$1" ;;
    esac
}

# LETTERS VALUE: a soft limit, or as near to it as the hard one allows.
# shellcheck disable=SC3045 # Every /bin/sh on Linux has these options.
hpcshim_limit() {
    for hpcshim_letter in $1; do
        ulimit -S "-$hpcshim_letter" "$2" && return
        ulimit -S "-$hpcshim_letter" "$(ulimit -H "-$hpcshim_letter")" && return
    done 2>/dev/null
}

# DIRECTORY [MESSAGE]: without a message, a directory that is missing does not matter.
hpcshim_enter() {
    cd "$1" 2>/dev/null || [ $# = 1 ] || hpcshim_fail 125 "$2"
}

# FILE MESSAGE
hpcshim_need_file() {
    { [ -f "$1" ] && [ -r "$1" ]; } || hpcshim_fail 125 "$2"
}

# NAME QUOTED_NAME VALUE, with a name that a shell cannot hold, as bash gives exported functions. The
# value is kept in a numbered variable, for env(1) to set at the end.
hpcshim_export_other() {
    hpcshim_count=$((hpcshim_count + 1))
    hpcshim_carrier=hpcshim_value$hpcshim_count
    export "$hpcshim_carrier=$3"
    eval "hpcshim_name$hpcshim_count=\$1"
    hpcshim_unset="$hpcshim_unset -u $hpcshim_carrier"
    hpcshim_split="$hpcshim_split $2=\${$hpcshim_carrier}"
    hpcshim_others="$hpcshim_others \"\$hpcshim_name$hpcshim_count=\$$hpcshim_carrier\""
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

# [TEXT PATTERN]...: moves the first entry of hpcshim_old to hpcshim_entry. hpcshim_is_out says
# whether that is one of the texts, which may span several entries, or matches one of the patterns.
hpcshim_take_entry() {
    hpcshim_entry=${hpcshim_old%%"$hpcshim_separator"*}
    hpcshim_entry=${hpcshim_entry%%"$hpcshim_other"*}
    hpcshim_is_out=
    while [ $# != 0 ]; do
        case $hpcshim_old in "$1$hpcshim_separator"* | "$1$hpcshim_other"*)
            hpcshim_entry=$1 hpcshim_is_out=yes
            break
            ;;
        esac
        # shellcheck disable=SC2254 # It is meant as a pattern.
        case $hpcshim_entry in $2) hpcshim_is_out=yes ;; esac
        shift 2
    done
    hpcshim_old=${hpcshim_old#"$hpcshim_entry"?}
}

# NAME SEPARATOR OTHER_SEPARATOR FRONT BACK [TEXT PATTERN]...: as ListEdit::apply in src/base/list.rs,
# with the texts and patterns to take out. In FRONT, BACK and the new list, a separator goes before
# each entry.
hpcshim_edit_list() {
    hpcshim_name=$1 hpcshim_separator=$2 hpcshim_other=$3 hpcshim_new=$4 hpcshim_back=$5
    hpcshim_changed=$4$5
    shift 5
    # In the old list, one goes behind each entry.
    eval "hpcshim_old=\${$hpcshim_name:+\$$hpcshim_name\$hpcshim_separator}"
    case $hpcshim_name in
        MANPATH) hpcshim_old=${MANPATH-}: hpcshim_for_loader= ;;
        LD_LIBRARY_PATH | LD_PRELOAD) hpcshim_for_loader=yes ;;
        *) hpcshim_for_loader= ;;
    esac
    while [ "$hpcshim_old" ]; do
        hpcshim_take_entry "$@"
        if [ "$hpcshim_for_loader" ] && [ -z "$hpcshim_entry" ]; then continue; fi
        if [ "$hpcshim_is_out" ]; then
            hpcshim_changed=yes
        else
            hpcshim_new=$hpcshim_new$hpcshim_separator$hpcshim_entry
        fi
    done
    hpcshim_new=$hpcshim_new$hpcshim_back
    if [ -z "$hpcshim_changed" ]; then return; fi
    if [ "$hpcshim_for_loader" ] && [ -z "$hpcshim_new" ]; then
        unset "$hpcshim_name"
    else
        export "$hpcshim_name=${hpcshim_new#?}"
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
    if [ "$hpcshim_others" ]; then
        # With -S, env fetches the values itself, and none is on a command line. It has that option
        # from coreutils 8.30.
        if /usr/bin/env -S '' >/dev/null 2>&1; then
            set -- /usr/bin/env -S "$hpcshim_unset -- $hpcshim_split" "$@"
        else
            eval "set -- /usr/bin/env $hpcshim_unset -- $hpcshim_others \"\$@\""
        fi
    fi
    [ "$hpcshim_script" ] || exec "$@"
    "$@"
    exit
}
