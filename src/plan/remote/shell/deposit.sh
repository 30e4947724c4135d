# shellcheck shell=sh
# Stores standard input in a private file named after $2, for collect.sh to run. The home directory
# is preferred to /tmp, because the same host name may lead the second connection to another host.
#
# The first line must be HEADER from transport.rs. If a start-up file has read any of it, that file
# would also read the caller's own input on the second connection. The script then exits with 125,
# for which run_prelude in src/execute/exec.rs prints the message.
IFS= read -r header
case $header in '/bin/sh '*'# hpcshim_setup') ;; *) exit 125 ;; esac
umask 077
set -C
for directory in "$HOME" /tmp; do
    # Remove old files that interrupted calls have left.
    find "$directory/" -maxdepth 1 -name '.hpcshim-call-*' -mmin +10 -exec rm -f {} + 2>/dev/null
    if [ -w "$directory" ]; then
        cat >"$directory/.$2" && exit
        rm -f "$directory/.$2"
        exit 1
    fi
done
exit 1
