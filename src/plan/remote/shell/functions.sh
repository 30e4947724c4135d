# shellcheck shell=sh
# These functions do hpcshim's work on a remote host that has only a POSIX shell. script.rs sends
# this file without its comment lines and indentation, followed by calls to the functions.
#
# POSIX has no local variables, so the prefix hpcshim_ keeps ours apart from the user's.

# Lists are split by leaving their variables unquoted. Turn off globbing, so that a `*` in a list is
# not expanded.
set -f
hpcshim_others=
hpcshim_split=
hpcshim_unset=
hpcshim_count=0
hpcshim_script=
hpcshim_program=

# Arguments: STATUS MESSAGE
# Prints the message and exits with the status.
hpcshim_fail() {
    printf '%s\n' "$2" >&2
    exit "$1"
}

# Sends SIGHUP to the program when the connection closes. Without a terminal, sshd sends no signal
# and only closes the output. GNU tail notices that and dies of SIGPIPE. Otherwise tail exits
# together with the program, which takes over this shell's pid.
hpcshim_end_with_connection() {
    (
        {
            tail -f -s 0.05 --pid=$$ /dev/null
            [ $? != 141 ] || kill -s HUP -- -$$ || kill -s HUP $$
        } </dev/null 2>/dev/null &
    )
}

# Arguments: PATH ENCODED_TEXT MESSAGE
# Writes the job script into a new private directory, which is removed when the program has ended.
hpcshim_place_script() {
    mkdir -m 700 "${1%/*}" || hpcshim_fail 125 "$3"
    hpcshim_script=$1
    trap 'unset LD_PRELOAD LD_LIBRARY_PATH; command -p rm -rf "${hpcshim_script%/*}"' EXIT
    trap 'exit 129' HUP INT PIPE TERM
    printf %b "$2" >"$1" || hpcshim_fail 125 "$3"
}

# Arguments: MESSAGE
# Imports the variables of a login shell, discarding whatever its start-up files print. csh only
# acts as a login shell if -l is its only option, so the command is passed on standard input. The
# empty lines before it are for a start-up file that asks a question.
hpcshim_log_in() {
    hpcshim_login=$(
        printf '\n\n\n\n\n\n\n\n%s\n' "exec /bin/sh -c 'echo hpcshim_variables; export -p'" |
            "${SHELL:-/bin/sh}" -l 2>/dev/null
    )
    case $hpcshim_login in
        *hpcshim_variables*) eval "${hpcshim_login#*hpcshim_variables}" ;;
        *) hpcshim_fail 125 "$1" ;;
    esac
}

# Arguments: LETTERS VALUE
# Sets a soft limit to the value, or to the hard limit if that is lower.
# shellcheck disable=SC3045 # Every /bin/sh on Linux has these options.
hpcshim_limit() {
    for hpcshim_letter in $1; do
        ulimit -S "-$hpcshim_letter" "$2" && return
        ulimit -S "-$hpcshim_letter" "$(ulimit -H "-$hpcshim_letter")" && return
    done 2>/dev/null
}

# Arguments: DIRECTORY [MESSAGE]
# Changes to the directory. A failure is fatal only if a message is given.
hpcshim_enter() {
    cd "$1" 2>/dev/null || [ $# = 1 ] || hpcshim_fail 125 "$2"
}

# Arguments: FILE MESSAGE
# Fails with the message unless the file is regular and readable.
hpcshim_need_file() {
    { [ -f "$1" ] && [ -r "$1" ]; } || hpcshim_fail 125 "$2"
}

# Arguments: NAME QUOTED_NAME VALUE
# Exports a variable whose name is not a shell identifier, such as a function exported by bash. The
# value is kept in a numbered variable, and hpcshim_exec has env(1) set the real name.
hpcshim_export_other() {
    hpcshim_count=$((hpcshim_count + 1))
    hpcshim_carrier=hpcshim_value$hpcshim_count
    export "$hpcshim_carrier=$3"
    eval "hpcshim_name$hpcshim_count=\$1"
    hpcshim_unset="$hpcshim_unset -u $hpcshim_carrier"
    hpcshim_split="$hpcshim_split $2=\${$hpcshim_carrier}"
    hpcshim_others="$hpcshim_others \"\$hpcshim_name$hpcshim_count=\$$hpcshim_carrier\""
}

# Arguments: NAME VALUE
# Exports the variable with this value, unless it is already set.
hpcshim_default() {
    eval "[ \"\${$1+set}\" ]" || export "$1=$2"
}

# Arguments: PATTERN
# Unsets every exported variable whose name matches the pattern.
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

# Arguments: [TEXT PATTERN]...
# Moves the first entry of hpcshim_old into hpcshim_entry. Sets hpcshim_is_out if the entry is to be
# removed, because it equals a TEXT or matches a PATTERN. A TEXT may span several entries.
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

# Arguments: NAME SEPARATOR OTHER_SEPARATOR FRONT BACK [TEXT PATTERN]...
# Edits a list variable as ListEdit::apply in src/base/list.rs does. The texts and patterns select
# the entries to remove. In FRONT, BACK and hpcshim_new, a separator precedes each entry.
hpcshim_edit_list() {
    hpcshim_name=$1 hpcshim_separator=$2 hpcshim_other=$3 hpcshim_new=$4 hpcshim_back=$5
    hpcshim_changed=$4$5
    shift 5
    # In hpcshim_old, a separator follows each entry.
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

# Arguments: ARGUMENT...
# Runs the selected program. It replaces this shell, unless a job script must be removed afterwards.
hpcshim_exec() {
    set -- "$hpcshim_program" "$@"
    if [ "$hpcshim_others" ]; then
        # With -S, env reads the values from the environment, so they do not appear on a command
        # line. The option needs coreutils 8.30 or later.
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
