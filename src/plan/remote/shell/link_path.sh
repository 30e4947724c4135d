# shellcheck shell=sh
# These functions arrange PATH for a call that a link on the remote host takes. The job must have
# the caller's PATH, to find the caller's tools. But the link and the job must also find this host's
# links and its scheduler, as they would after `ssh HOST sbatch`.
#
# shellcheck disable=SC2154 # search.sh sets hpcshim_program.

# Arguments: KIND
# Sets hpcshim_holder to the first directory on PATH that has a program with the link's name, and
# fails if there is none. If KIND is `real`, links to hpcshim do not count.
hpcshim_find_holder() {
    hpcshim_rest=$PATH:
    while [ "$hpcshim_rest" ]; do
        hpcshim_holder=${hpcshim_rest%%:*} hpcshim_rest=${hpcshim_rest#*:}
        hpcshim_file=${hpcshim_holder:-.}/${hpcshim_program##*/}
        if [ -f "$hpcshim_file" ] && [ -x "$hpcshim_file" ]; then
            [ "$1" = real ] && hpcshim_is_hpcshim "$hpcshim_file" 2>/dev/null || return 0
        fi
    done
    return 1
}

# Arguments: DIRECTORY KIND
# Moves the directory forward on PATH, to just before the one that hpcshim_find_holder finds. It
# goes no further, because a directory such as /usr/bin would hide the caller's own tools.
hpcshim_move_before_holder() {
    hpcshim_find_holder "$2" && [ "$hpcshim_holder" != "$1" ] || return 0
    hpcshim_front=:$PATH:
    hpcshim_front=${hpcshim_front%%":$hpcshim_holder:"*}
    PATH=${PATH#"${hpcshim_front#:}${hpcshim_front:+:}"}
    hpcshim_edit_list PATH : : "$hpcshim_front:$1" '' "$1" :
}

# Runs while PATH is still this host's own, and notes where a link without `bin` would find the real
# program.
hpcshim_note_real_directory() {
    hpcshim_real_directory=
    if hpcshim_find_holder real; then hpcshim_real_directory=$hpcshim_holder; fi
}

# Runs when the caller's entries are on PATH, and keeps them from hiding the real program or the
# link. A link directory has nothing but links, so it can come first.
hpcshim_restore_precedence() {
    [ -z "$hpcshim_real_directory" ] || hpcshim_move_before_holder "$hpcshim_real_directory" real
    hpcshim_directory=${hpcshim_program%/*}
    case $hpcshim_directory in '' | *:*) return ;; esac
    if [ -f "$hpcshim_directory/hpcshim.toml" ]; then
        hpcshim_edit_list PATH : : ":$hpcshim_directory" '' "$hpcshim_directory" :
    else
        hpcshim_move_before_holder "$hpcshim_directory" any
    fi
}
