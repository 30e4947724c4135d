#!/bin/sh
# An esub for LSF, printed by `hpcshim enforce`. It hands each job and each bmod to hpcshim, which
# applies the site's profile. There is no policy in this file.
#
# It runs inside bsub, as the user. Its standard input is the job's, and its standard output would
# go to eexec, so it uses neither. Every status but LSB_SUB_ABORT_VALUE lets the job in.

set -- /opt/hpcshim/bin/hpcshim judge lsf /opt/hpcshim/site.toml
on_error=accept

# A user can export shell options and a locale, and these must not change what follows.
set +aeu -f
LC_ALL=C
IFS='
'
format='hpcshim-esub 1'
refused=10

# lsrun starts an esub too, without a job.
[ -n "$LSB_SUB_PARM_FILE" ] || exit 0

# The file is never sourced, because LSF leaves a user's $(...) in it as it is.
print_job() {
    echo "$format"
    command -p cat -- "$LSB_SUB_PARM_FILE" && echo end
}

# Asks hpcshim, and acts on the answer only once all of it is found to be well-formed. Messages for
# the user go to descriptor 3. Any status but 0 and $refused is a fault.
judge() {
    answer=$(print_job | command -p timeout -s KILL 2 "$@" 3>&-) || {
        echo "$1 ended with status $?"
        return 1
    }
    verdict='' messages='' changes='' state=start
    for line in $answer; do
        case $state:$line in
            "start:$format accept") state=body verdict=0 ;;
            "start:$format refuse") state=body verdict=$refused ;;
            'body:say '*) messages=$messages${line#say }$IFS ;;
            body:LSB_SUB*=*) changes=$changes$line$IFS ;;
            body:end) state=end ;;
            *) state=malformed ;;
        esac
    done
    if [ $state != end ]; then
        echo "$1 gave no complete answer"
        return 1
    fi
    # Another esub may have written to the file already.
    [ -z "$changes" ] || printf %s "$changes" >>"$LSB_SUB_MODIFY_FILE" || return 1
    printf %s "$messages" >&3
    return "$verdict"
}

{ complaints=$(judge "$@" 2>&1); } 3>&2 </dev/null
case $? in
    0)
        [ -z "$complaints" ] || printf '%s\n' "$complaints" >&2
        exit 0
        ;;
    "$refused") exit "$LSB_SUB_ABORT_VALUE" ;;
esac

has_line() { command -p grep -qxF "$1" "$LSB_SUB_PARM_FILE" 2>/dev/null; }
# `hpcshim doctor` submits a job to this queue, and must see a fault even if others are accepted.
if has_line 'LSB_SUB_QUEUE="hpcshim-doctor"'; then on_error=refuse; fi
# Root must be able to mend jobs while hpcshim is broken.
if has_line LSB_SUB_MODIFY=Y && [ "$(command -p id -u)" = 0 ]; then on_error=accept; fi
case $on_error in
    accept) outcome='goes ahead unchecked' status=0 ;;
    *) outcome='is refused' status=$LSB_SUB_ABORT_VALUE ;;
esac
report="hpcshim: the request $outcome, as the site's rules failed: ${complaints#hpcshim: }"
# An esub cannot write to the server's log, so the reason goes to this host's syslog.
printf '%s\n' "$report" | PATH=$PATH:/usr/bin:/bin logger -t esub -p user.err >/dev/null 2>&1
printf '%s\n' "$report" >&2
exit "$status"
