"""A stand-in for the module that the server of PBS gives its hooks.

It reads the event from standard input, in the form in which the hook sends one. When the hook
accepts or rejects, it prints the outcome as JSON.
"""

import json
import os
import sys
from collections.abc import Callable
from typing import Any, ClassVar, NoReturn

QUEUEJOB, MODIFYJOB, MOVEJOB = "queuejob", "modifyjob", "movejob"
LOG_WARNING = 4
pbs_conf = {"PBS_HOME": "."}

QUEUES = ("workq", "gpu", "long", "small")
TEXTS = """id queue Job_Name Account_Name project Checkpoint Hold_Types Join_Path Keep_Files
    Mail_Points Mail_Users Priority Remove_Files Rerunable Shell_Path_List group_list sandbox
    umask"""
RESOURCES = """select place walltime min_walltime max_walltime cput mem ncpus ngpus scratch_local
    software other Colour disk big ratio tags clcgridworker"""

sent: dict[str, Any] = json.load(sys.stdin)
assigned: dict[str, str] = {}
logged: list[str] = []


class Descriptor:
    def __init__(self, kind: Callable[[str], Any]) -> None:
        self._value_type = (kind,)

    def __get__(self, owner: Any, _: Any) -> Any:
        return self if owner is None else None


class Record:
    """A job or a list of resources. Its class has a descriptor for each name in `attributes`."""

    attributes: ClassVar[dict[str, None]]

    def __init__(self, values: dict[str, Any]) -> None:
        for name, value in values.items():
            self.define(name, str)
            vars(self)[name] = pbs_resource(value) if isinstance(value, dict) else value

    @classmethod
    def define(cls, name: str, kind: Callable[[str], Any]) -> None:
        if name not in cls.attributes:
            cls.attributes[name] = None
            setattr(cls, name, Descriptor(kind))

    def __setattr__(self, name: str, value: Any) -> None:
        assigned[name.lower()] = "" if value is None else str(value)


class pbs_resource(Record):
    attributes: ClassVar[dict[str, None]] = {}

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)


class Job(Record):
    attributes: ClassVar[dict[str, None]] = {}


class pbs_bool:
    pass


class server:
    def queue(self, name: str) -> str | None:
        return name if name in QUEUES else None


class event:
    def __init__(self) -> None:
        self.type, self.src_queue = sent["event"], sent["src_queue"]
        self.requestor, self.requestor_host = sent["requestor"], sent["requestor_host"]
        self.job, self.job_o = (sent[name] and Job(sent[name]) for name in ("job", "job_o"))

    def accept(self) -> NoReturn:
        self.reject(None)

    def reject(self, message: str | None) -> NoReturn:
        json.dump({"refusal": message, "assigned": assigned, "log": logged}, sys.stdout)
        raise SystemExit


def logmsg(_level: int, message: str) -> None:
    if "LOGMSG_FAILS" in os.environ:
        raise SystemError
    logged.append(message)


pbs_resource.define("lic", int)
for known in RESOURCES.split():
    pbs_resource.define(known, str)
for known in TEXTS.split():
    Job.define(known, str)
