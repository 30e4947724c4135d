# shellcheck shell=sh
# Runs the first line of standard input, which is encoded as for decode.sh. `read` takes no more
# than that line, and the job's script behind it is left for the client.
IFS= read -r hpcshim_line || exit 125
eval "$(printf %b "$hpcshim_line")"
