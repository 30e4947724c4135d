"""A PBS hook for queuejob, modifyjob and movejob, printed by `hpcshim enforce`.

It hands each job to hpcshim and applies the answer. The policy is in the profile, not here.
"""

# The servers of PBS embed Python 3.6 or later.
import contextlib
import json
import os
import signal
import subprocess
import time
from typing import Any, Dict, Optional

import pbs

COMMAND = [b"/opt/hpcshim/bin/hpcshim", b"judge", b"pbs", b"/opt/hpcshim/site.toml"]
ACCEPTS_ON_ERROR = True

VERSION = 1
# The whole server waits for a hook. hpcshim gives up by itself before this many seconds.
DEADLINE = 1.8
# `hpcshim doctor` submits to this queue. It must see a fault even under `--on-error accept`.
PROBE_QUEUE = "hpcshim-doctor"
# PBS's daemons make their requests under these names.
PRIVILEGED = ("root", "Scheduler", "PBS_Server", "pbs_mom")
EVENTS = {pbs.QUEUEJOB: "queuejob", pbs.MODIFYJOB: "modifyjob", pbs.MOVEJOB: "movejob"}


def plain(value: Any) -> Any:
    """Converts a job, its list of resources or one of their values to JSON's types."""
    if isinstance(value, pbs.pbs_resource):
        members = {name: value[name] for name in type(value).attributes}
    elif hasattr(value, "Resource_List"):
        members = {name: getattr(value, name) for name in type(value).attributes}
    elif isinstance(value, pbs.pbs_bool) and str(value) in ("0", "1"):
        return str(bool(value))
    else:
        return None if value is None else str(value)
    return {name: plain(it) for name, it in members.items() if it is not None and name[0] != "_"}


def question(event: Any) -> bytes:
    return json.dumps(
        {
            "version": VERSION,
            "event": EVENTS[event.type],
            "requestor": event.requestor,
            "requestor_host": event.requestor_host,
            "job": plain(event.job),
            "job_o": plain(event.job_o) if event.type == pbs.MODIFYJOB else None,
            "src_queue": plain(event.src_queue) if event.type == pbs.MOVEJOB else None,
        }
    ).encode()


def run(text: bytes) -> bytes:
    """Runs hpcshim and returns its output, or raises an exception by the deadline."""
    # Popen has no timeout for the exec itself, which hangs if hpcshim's disk does. So a shell
    # does that exec. It gets none of the job's text.
    words = [b"/bin/sh", b"-c", b'exec "$@"', b"sh", *COMMAND]
    pipe = subprocess.PIPE
    child = subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)
    try:
        output, errors = child.communicate(text, DEADLINE)
    except subprocess.TimeoutExpired:
        # Waiting for the child could hang too. The server reaps it.
        os.killpg(child.pid, signal.SIGKILL)
        raise RuntimeError(f"no answer within {DEADLINE} seconds") from None
    finally:
        for stream in (child.stdin, child.stdout, child.stderr):
            if stream:
                stream.close()
    if child.returncode != 0:
        why = errors[:2000].decode(errors="replace").replace("\0", "").strip()
        raise RuntimeError(why or f"the program ended with status {child.returncode}")
    return output


def parse(output: bytes) -> Dict[str, Any]:
    try:
        answer: Dict[str, Any] = json.loads(output)
        texts = [*answer["attributes"].values(), *answer["resources"].values()]
        texts += [answer["refusal"] or "", *answer["warnings"]]
        if answer["version"] == VERSION and all(isinstance(it, str) for it in texts):
            return answer
    except (AttributeError, LookupError, TypeError, ValueError):
        pass
    raise RuntimeError("the program's answer is incomplete or malformed")


def assign(owner: Any, name: str, text: str) -> None:
    """Sets an attribute or a resource. PBS ignores the case of its name, but checks its type."""
    name = {known.lower(): known for known in type(owner).attributes}[name.lower()]
    if name == "queue":
        value = pbs.server().queue(text)
        if value is None:
            raise LookupError("no such queue")
    else:
        # Only the descriptor knows the type of a resource that the site has defined.
        value = getattr(type(owner), name)._value_type[0](text) if text else None
    setattr(owner, name, value)


def apply(answer: Dict[str, Any], job: Any) -> Optional[str]:
    """Changes the job, and returns why that is impossible if it is.

    Such a failure refuses the job even under `--on-error accept`, because the value may be
    computed from the user's request, and a user must not be able to cause a fault.
    """
    for owner, values in (job, answer["attributes"]), (job.Resource_List, answer["resources"]):
        for name, text in values.items():
            try:
                assign(owner, name, text)
            except Exception as error:
                log(f"cannot set {name} to {text!r}: {error!r}")
                return f"hpcshim: the site's profile sets {name} to {text!r}, which PBS rejects"
    return None


def log(message: str) -> None:
    """Writes one line to the server's log. A failure to do so must not decide about a job."""
    line = " ".join(message.split())
    with contextlib.suppress(Exception):
        try:
            pbs.logmsg(pbs.LOG_WARNING, line)
        except SystemError:
            # That call always fails in OpenPBS 23.06 if it is built with Python 3.10 or later.
            path = os.path.join(pbs.pbs_conf["PBS_HOME"], "server_logs", time.strftime("%Y%m%d"))
            start = time.strftime("%m/%d/%Y %H:%M:%S;0006;Server;Hook;hpcshim;")
            with open(path, "ab") as file:
                file.write(f"{start}{line}\n".encode())


def refusal(event: Any) -> Optional[str]:
    """Returns the message with which to reject the request, or None to accept it."""
    try:
        # The server itself reports a job that does not exist.
        if event.job is None:
            return None
        # A new job has an ID only if another server hands it over.
        if event.requestor in PRIVILEGED and (event.type != pbs.QUEUEJOB or event.job.id):
            return None
        answer = parse(run(question(event)))
    except Exception as error:
        why = str(error) if isinstance(error, RuntimeError) else repr(error)
        message = why if why.startswith("hpcshim:") else f"hpcshim: {why}"
        accepts = ACCEPTS_ON_ERROR and str(event.job.queue) != PROBE_QUEUE
        log(f"{message} ({'accepted' if accepts else 'refused'} for {event.requestor})")
        return None if accepts else message
    if answer["refusal"] is not None:
        return str(answer["refusal"])
    for warning in answer["warnings"]:
        log(f"{warning} (for {event.requestor})")
    return apply(answer, event.job)


def main() -> None:
    event = pbs.event()
    message = refusal(event)
    if message is None:
        event.accept()
    else:
        event.reject(message)


main()
