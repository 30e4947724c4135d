# Usage: TEXT SHELL_OPTIONS [NAME=VALUE | NAME]...
# Exports each NAME=VALUE, unsets each NAME, and runs TEXT between two dumps of the environment.
# Only builtins are used, because the text may leave PATH or LD_PRELOAD in any state.
# A dump is a series of NUL-terminated NAME=VALUE records, and an empty record ends it.
exec {hpcshim_out}>&1 1>&2
hpcshim_text=$1 hpcshim_options=$2 hpcshim_differences=("${@:3}")
set --

hpcshim_dump() {
    local IFS=$'\n' hpcshim_name
    for hpcshim_name in $(builtin compgen -e); do
        builtin printf '%s=%s\0' "$hpcshim_name" "${!hpcshim_name-}"
    done
    builtin printf '\0'
} >&"$hpcshim_out"

for hpcshim_init in ${MODULESHOME:+"$MODULESHOME/init/bash"} \
    /etc/profile.d/{modules,lmod,z00_lmod}.sh /usr/share/{lmod/lmod,modules,Modules}/init/bash; do
    declare -F module >/dev/null && break
    [[ -r $hpcshim_init ]] && . "$hpcshim_init" &>/dev/null
done

for hpcshim_item in "${hpcshim_differences[@]}"; do
    if [[ $hpcshim_item == *=* ]]; then export "$hpcshim_item"; else unset "$hpcshim_item"; fi
done
# A traced run has made-up variables, so a command such as `rm -r "$DIR"/*` must do nothing.
if [[ $hpcshim_options == -* ]]; then
    for hpcshim_item in {,/bin/,/usr/bin/}{rm,rmdir,mv,cp,ln,mkdir,touch,chmod,chown,chgrp,rsync,kill,pkill}; do
        eval "function $hpcshim_item { :; }"
    done
fi
# PS4 marks each traced command. The other two settings stop the module systems disabling the trace.
export -n PS4
PS4=$'\1 ' LMOD_SH_DBG_ON=1 MODULES_SILENT_SHELL_DEBUG=0
hpcshim_dump
# Exit if a command of the text itself fails. Commands in a sourced script often fail harmlessly.
trap 'hpcshim_status=$?; [[ ${BASH_SOURCE[0]-} ]] || exit "$hpcshim_status"' ERR
eval "set $hpcshim_options
$hpcshim_text"
{ hpcshim_status=$?; set +vx; } 2>/dev/null
((hpcshim_status == 0)) || exit "$hpcshim_status"
hpcshim_dump
