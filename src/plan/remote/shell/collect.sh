# shellcheck shell=sh
# Reads the setup script that deposit.sh stored under the name $2, deletes the file, and then runs
# the script.
for hpcshim_file in "$HOME/.$2" "/tmp/.$2"; do
    # shellcheck disable=SC3067 # Every /bin/sh on Linux has it.
    if [ -O "$hpcshim_file" ] && ! [ -h "$hpcshim_file" ]; then
        hpcshim_setup=$(cat "$hpcshim_file") || exit 125
        rm -f "$hpcshim_file"
        eval "$hpcshim_setup"
    fi
done
echo 'hpcshim: the second connection did not find what the first had left.' \
    'Fix: name one host in remote.host, or give the hosts behind that name one home directory' >&2
exit 125
