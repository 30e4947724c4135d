#!/bin/bash
# hpcshim's job submission verifier (JSV) for Grid Engine, printed by `hpcshim enforce`.
#
# qmaster keeps one copy of this script running for each worker thread. The script passes each job
# to hpcshim and the answer back. The policy is in the profile, which hpcshim reads for each job.

judge=(/opt/hpcshim/bin/hpcshim judge gridengine /opt/hpcshim/site.toml)
on_error=refuse

set -f
LC_ALL=C
unset TMOUT
# qmaster rejects a job if anything is written to standard error, so only `restart` may do that.
exec 3>&2 2>/dev/null

nl=$'\n'
format='hpcshim-jsv 1'
well_formed="(^|$nl)$format$nl(((PARAM|LOG) [^$nl]+$nl)*)"
well_formed+="(RESULT STATE (CORRECT|REJECT [^$nl]+))$nl"

# Reads qmaster's lines into $job, up to the line BEGIN that ends a job. Fails if more input
# follows, because that BEGIN was then part of a user's value: qmaster does not escape newlines.
read_job() {
    local line size=0 starts=()
    job=
    until [[ ${line-} == BEGIN ]]; do
        IFS= read -r line || exit
        job+=$line$nl
        starts[size % 4096]=1
        size=$((size + ${#line} + 1))
    done
    # qmaster writes a long value in blocks of 4096 bytes. If this BEGIN ends a whole number of
    # blocks after the start of some line, more input may still be on its way, so wait for it.
    [[ -z ${starts[size % 4096]} ]] || sleep 0.2
    ! read -r -t 0
}

# Prints hpcshim's answer for $job, and a dot that keeps $(...) from stripping the last newline.
# hpcshim has a deadline of its own, but may hang before it starts. The timeout here applies to the
# reader, because a process that waits for a disk may survive SIGKILL.
ask_hpcshim() {
    exec 4< <(exec "${judge[@]}" < <(printf '%s\n%s' "$format" "$job") 2>&1 3>&-)
    timeout --foreground -s KILL 1.8 head -c 65536 <&4 || { kill -KILL $!; echo 'timed out'; }
    echo .
}

# Sends qmaster the changes to $job, and leaves the last line of the answer in $result.
send_changes() {
    local IFS=$nl output lines=() remarks line
    output=$(ask_hpcshim)
    output=${output%.}
    remarks=$output result=
    if [[ $output =~ $well_formed ]]; then
        remarks=${output/"${BASH_REMATCH[0]}"/} result=${BASH_REMATCH[5]}
        # shellcheck disable=SC2206
        lines=(${BASH_REMATCH[2]})
    fi
    # A longer line could arrive in two parts, or overflow qmaster's buffer.
    for line in "${lines[@]}" "$result"; do
        ((${#line} < 4096)) || lines=() result='' remarks='a line of the answer is too long'
    done

    remarks=${remarks:0:1000}
    remarks=${remarks//[^[:print:]]/ }
    remarks=${remarks#hpcshim: }
    if [[ -z $result ]]; then
        local fault="hpcshim: the site's policy could not be applied: ${remarks:-no answer}"
        lines=("LOG ERROR $fault") result="RESULT STATE REJECT $fault"
        # `hpcshim doctor` asks for this queue to see whether the hook works.
        [[ $on_error != accept || $job == *qname=hpcshim-doctor* ]] || result='RESULT STATE ACCEPT'
    elif [[ $remarks ]]; then
        lines+=("LOG WARNING hpcshim: $remarks")
    fi
    for line in "${lines[@]}"; do printf '%s\n' "$line"; done
}

# Makes qmaster reject the job and start a new copy of this script, with empty pipes.
restart() {
    local why='hpcshim: a text of the job has the line BEGIN, or qmaster has lost its place'
    echo "$why" >&3
    while IFS= read -r line; do [[ $line != START ]] || echo "$why" >&3; done
    exit
}

while IFS= read -r line && [[ $line != QUIT ]]; do
    [[ $line == START ]] || restart
    printf 'SEND ENV\nSTARTED\n'
    read_job || restart
    judged=$job
    send_changes
    # A second STARTED makes qmaster send the job again, once it has taken every change. If the same
    # lines come, the first BEGIN was qmaster's own, and the result cannot reach another job.
    echo STARTED
    read_job || restart
    [[ $job == "$judged" ]] || restart
    printf '%s\n' "$result"
done
