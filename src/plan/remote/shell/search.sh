# shellcheck shell=sh
# These functions find the program on the remote host. They accept the host's own links to hpcshim,
# as `ssh HOST sbatch` would. They skip a link whose profile has already been applied to the call,
# because on a shared disk that link would apply the profile again, and run ssh again.
#
# script.rs sets hpcshim_hops, which hops.rs describes, and defines hpcshim_has_same_includes.
# shellcheck disable=SC2034,SC2154 # The rest of the setup script shares these variables.

hpcshim_passed_link=

# Arguments: COMMAND [ARGUMENT]...
# Runs one of the host's own tools. The profile's variables are set by now, and might break it.
hpcshim_tool() (
    unset LD_PRELOAD LD_LIBRARY_PATH
    export LC_ALL=C
    command -p "$@"
)

# Arguments: FILE
# Prints the file's checksum, a space and its size.
hpcshim_checksum() {
    hpcshim_tool tr -d '\r' <"$1" | hpcshim_tool cksum
}

# Arguments: [FILE CHECKSUM]...
# Fails if one of the files exists here with another text.
hpcshim_files_agree() {
    while [ $# != 0 ]; do
        if [ -f "$1" ]; then
            case $(hpcshim_checksum "$1") in "$2 "*) ;; *) return 1 ;; esac
        fi
        shift 2
    done
}

# Arguments: PATH
# Sets hpcshim_profile to the file that hpcshim would read if it were called by this path, as in
# src/profile/lookup.rs. Fails if there is none.
hpcshim_find_profile() {
    while :; do
        hpcshim_profile=${1%/*}/hpcshim.toml
        if [ -f "$hpcshim_profile" ]; then return 0; fi
        [ -h "$1" ] || break
        hpcshim_next=$(hpcshim_tool readlink -- "$1") || break
        case $hpcshim_next in
            /*) set -- "$hpcshim_next" ;;
            *) set -- "${1%/*}/$hpcshim_next" ;;
        esac
        [ -h "$1" ] || break
    done
    for hpcshim_profile in "${HPCSHIM_PROFILE-}" \
        "${XDG_CONFIG_HOME:-$HOME/.config}/hpcshim/hpcshim.toml" /etc/hpcshim/hpcshim.toml; do
        if [ -f "$hpcshim_profile" ]; then return 0; fi
    done
    return 1
}

# Arguments: PATH
# Succeeds if the file has the mark by which src/base/elf.rs recognises hpcshim.
hpcshim_is_hpcshim() {
    case $(hpcshim_tool head -c 2048 <"$1" | hpcshim_tool tr -cd 'A-Za-z ') in
        ELF*'hpcshim wrapper'*) ;;
        *) return 1 ;;
    esac
}

# Succeeds if hpcshim_profile has been applied to the call. The included files are compared too,
# because two hosts may have the same main file and differ in a file that it includes.
hpcshim_is_applied() {
    hpcshim_sum=$(hpcshim_checksum "$hpcshim_profile")
    case :${hpcshim_hops#*:}: in
        *":${hpcshim_sum%% *}:"*) hpcshim_has_same_includes ;;
        *) return 1 ;;
    esac
}

# Arguments: PATH
# Selects this file as the program if it exists, unless it is a link to hpcshim whose profile has
# been applied already.
hpcshim_take() {
    [ -e "$1" ] || return 1
    hpcshim_is_link=
    if hpcshim_find_profile "$1" && hpcshim_is_hpcshim "$1"; then
        if hpcshim_is_applied; then
            hpcshim_passed_link=yes
            return 1
        fi
        hpcshim_is_link=yes
    fi 2>/dev/null
    hpcshim_program=$1
}

# Arguments: PATH
# Works like hpcshim_take, but also passes over a file that cannot be executed.
hpcshim_try() {
    [ -f "$1" ] && [ -x "$1" ] && hpcshim_take "$1"
}

# Arguments: NAME
# Searches PATH for the program.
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

# Arguments: STATUS MESSAGE MESSAGE_IF_A_LINK_WAS_PASSED_OVER
hpcshim_not_found() {
    [ "$hpcshim_passed_link" ] || hpcshim_fail "$1" "$2"
    hpcshim_fail "$1" "$3"
}

# Exports HPCSHIM_HOPS if the selected program is a link or a script, which may run ssh again.
hpcshim_export_hops() {
    hpcshim_line=
    [ "$hpcshim_is_link" ] || read -r hpcshim_line 2>/dev/null <"$hpcshim_program"
    case $hpcshim_is_link$hpcshim_line in
        yes | '#!'*) export "HPCSHIM_HOPS=$$:$hpcshim_hops" ;;
    esac
}
