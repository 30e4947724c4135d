# shellcheck shell=sh
# The first thing that runs on the far host: it decodes its argument, and runs that.
#
# The login shell, which may be csh or fish, sees this between single quotes. So it must stay one
# line, without a single quote, a backslash or an exclamation mark.
eval "$(printf %b "$1")"
