# shellcheck shell=sh
# Runs the setup script from standard input: empty lines, a header, and one line that is encoded as
# for decode.sh. `read` consumes no more, so the job script after it remains for the real program.
#
# The login shell's start-up files may have read some of the input already. If the header is gone,
# the next line might be a fragment of the setup script or of the job's script, and must not be run.
while IFS= read -r hpcshim_line && [ -z "$hpcshim_line" ]; do :; done
case $hpcshim_line in *'# hpcshim_setup')
    IFS= read -r hpcshim_line && eval "$(printf %b "$hpcshim_line")"
    ;;
esac
echo 'hpcshim: a start-up file on the remote host, such as .bashrc, has read the input of ssh.' \
    'Fix: let it read only in an interactive shell, or from /dev/null' >&2
exit 125
