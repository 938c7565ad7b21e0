"""The child process of `schema`: a line of JSON in, a line out. It dies if a check takes too long."""

import json
import signal
import sys
from typing import Any, NoReturn

import jsonschema_rs

CPU_SECONDS = 0.25


def _refuse_to_fetch(uri: str) -> NoReturn:
    raise ValueError("only parts of the same schema can be referred to")


def _first_problem(schema: dict[str, Any], instances: list[Any]) -> str | None:
    try:
        validator = jsonschema_rs.validator_for(schema, validate_formats=False, retriever=_refuse_to_fetch)
        for instance in instances:
            validator.validate(instance)
    except jsonschema_rs.ValidationError as error:
        path = ".".join(map(str, error.instance_path))
        return f"{path}: {error.message}" if path else error.message
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        return str(error)
    return None


if __name__ == "__main__":
    for line in sys.stdin.buffer:
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        print(json.dumps(_first_problem(*json.loads(line))), flush=True)
