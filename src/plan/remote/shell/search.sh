# shellcheck shell=sh
# These functions find the program on the remote host. They accept the host's own links to hpcshim,
# as `ssh HOST sbatch` would. They skip a link whose profile has already been applied to the call,
# because on a shared disk that link would apply the profile again, and run ssh again.
#
# script.rs sets hpcshim_hops, which hops.rs describes, and defines hpcshim_are_includes_applied.
# shellcheck disable=SC2034,SC2154 # The rest of the setup script shares these variables.
# shellcheck disable=SC2030,SC2031 # hpcshim_is_applied recurses in subshells.

hpcshim_skipped_link=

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

# Arguments: FILE DEPTH
# Succeeds if this file of a profile has been applied to the call, and so have the files that it
# includes on this host. Two profiles may have the same main file and differ in an included one.
# The limit on the depth is above that of src/profile/include.rs, and ends a circle of includes.
hpcshim_is_applied() (
    { [ -f "$1" ] && [ "$2" -lt 16 ]; } || exit 1
    hpcshim_file=$1 hpcshim_depth=$2
    hpcshim_sum=$(hpcshim_checksum "$1")
    hpcshim_sum=${hpcshim_sum%% *}
    case :${hpcshim_hops#*:}: in
        *":$hpcshim_sum:"*) hpcshim_are_includes_applied ;;
        *) exit 1 ;;
    esac
)

# Arguments: CHECKSUM PATH
# Follows an item of `include`, if hpcshim_file has this checksum and therefore has the item. Fails
# if the item leads to a file that has not been applied.
hpcshim_is_include_applied() {
    [ "$1" = "$hpcshim_sum" ] || return 0
    hpcshim_included=$2
    case $2 in /*) ;; *)
        hpcshim_included=$(hpcshim_tool readlink -f -- "$hpcshim_file")
        hpcshim_included=${hpcshim_included%/*}/$2
        ;;
    esac
    if [ -d "$hpcshim_included" ]; then hpcshim_included=$hpcshim_included/hpcshim.toml; fi
    hpcshim_is_applied "$hpcshim_included" $((hpcshim_depth + 1))
}

# Arguments: PATH
# Selects this file as the program if it exists, unless it is a link to hpcshim whose profile has
# been applied already.
hpcshim_take() {
    [ -e "$1" ] || return 1
    hpcshim_is_link=
    if hpcshim_find_profile "$1" && hpcshim_is_hpcshim "$1"; then
        if hpcshim_is_applied "$hpcshim_profile" 0; then
            hpcshim_skipped_link=yes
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

# Arguments: STATUS MESSAGE MESSAGE_IF_A_LINK_WAS_SKIPPED
hpcshim_not_found() {
    [ "$hpcshim_skipped_link" ] || hpcshim_fail "$1" "$2"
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
