# shellcheck shell=sh
# Keeps standard input in a private file named $2, for collect.sh. The home directory comes first,
# because the second connection may reach another host behind the same name.
umask 077
set -C
for directory in "$HOME" /tmp; do
    # What an interrupted call has left.
    find "$directory/" -maxdepth 1 -name '.hpcshim-call-*' -mmin +10 -exec rm -f {} + 2>/dev/null
    if [ -w "$directory" ]; then
        cat >"$directory/.$2" && exit
        rm -f "$directory/.$2"
        exit 1
    fi
done
exit 1
