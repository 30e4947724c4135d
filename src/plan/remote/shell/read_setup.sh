# shellcheck shell=sh
# Runs the setup script on the first line of standard input, which is encoded as for decode.sh.
# `read` consumes only that line, so the job script after it remains for the real program.
IFS= read -r hpcshim_line || exit 125
eval "$(printf %b "$hpcshim_line")"
