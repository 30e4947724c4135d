# shellcheck shell=sh
# This is the first code to run on the remote host. It decodes its argument and runs the result.
#
# The login shell, which may be csh or fish, sees this code between single quotes. The code must
# therefore stay on one line, without a single quote, a backslash or an exclamation mark.
eval "$(printf %b "$1")"
