"""Run nvidia-smi. Only its table gives the newest CUDA, and only its query gives whole names and capabilities."""

from __future__ import annotations

from jaxfix.detection import children, parsers
from jaxfix.detection.parsers import Smi, SmiError
from jaxfix.system import process

_OLD_COLUMNS = ("name", "driver_version", "memory.total", "memory.free", "uuid")
_COLUMNS = (*_OLD_COLUMNS, "compute_cap")  # from driver 510
_MAX_COMPLAINT = 200


def ask(tool: str) -> Smi:
    commands = [[tool], _query_command(tool, _COLUMNS)]
    table_run, query_run = process.in_parallel(lambda command: children.run(*command), commands)
    table = parsers.smi(table_run.out + table_run.err)
    query = parsers.smi_query(query_run.out + query_run.err, _COLUMNS)
    if query.error is SmiError.UNKNOWN_FIELD:
        query_run = children.run(*_query_command(tool, _OLD_COLUMNS))
        query = parsers.smi_query(query_run.out, _OLD_COLUMNS)

    smi = table._replace(driver=query.driver or table.driver, devices=query.devices or table.devices)
    if smi.devices:
        return smi
    if smi.error:
        first_line = (table_run.out + table_run.err).strip().partition("\n")[0]
        complaint = first_line[:_MAX_COMPLAINT].rstrip(". ")
        return smi._replace(failure=f"nvidia-smi says: {complaint}")
    if table_run.code != 0:
        return smi._replace(failure=f"nvidia-smi {table_run.ending}")
    return smi


def _query_command(tool: str, columns: tuple[str, ...]) -> list[str]:
    return [tool, f"--query-gpu={','.join(columns)}", "--format=csv"]
